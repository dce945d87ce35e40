"""``s`` and ``te`` as a formula calls them: they check their options, and hand their data on."""

import math
from numbers import Integral, Real
from typing import Any, NamedTuple

from taufit._formula.basis import SHAPES

# The default knots of a curve, and of each side of a surface. The penalty decides how many bend.
_CURVE_KNOTS, _SURFACE_KNOTS = 20, 6
_MOST_KNOTS = 1000


class Settings(NamedTuple):
    """The options of a smooth term. ``knots`` and ``periods`` have an item for each variable."""

    knots: list[int]
    periods: list[float | None]
    shapes: list[str]
    penalty: float | None


class SmoothCall(dict[str, Any]):
    """The columns "x", "z" and "by" of a smooth term, as far as it has them, and its settings."""

    def __init__(self, settings: Settings, **columns: Any) -> None:
        super().__init__({key: one for key, one in columns.items() if one is not None})
        self.settings = settings


def s(
    x: Any,
    *,
    by: Any = None,
    period: Any = None,
    shape: Any = None,
    penalty: Any = None,
    k: Any = _CURVE_KNOTS,
) -> SmoothCall:
    """Ask for a smooth curve in ``x``."""
    shapes = _as_shapes(shape)
    if shapes and period is not None:
        raise ValueError(f"a curve with a period cannot be {shapes[0]}")
    settings = Settings([_as_count(k)], [_as_period(period)], shapes, _as_penalty(penalty))
    return SmoothCall(settings, x=x, by=by)


def te(
    x: Any,
    z: Any,
    *,
    by: Any = None,
    period: Any = (None, None),
    penalty: Any = None,
    k: Any = _SURFACE_KNOTS,
) -> SmoothCall:
    """Ask for a smooth surface in ``x`` and ``z``."""
    counts = k if isinstance(k, (list, tuple)) else (k, k)
    if not isinstance(period, (list, tuple)) or len(period) != 2 or len(counts) != 2:
        raise ValueError("period must be a pair such as (None, 24), and k a number or a pair")
    knots, periods = list(map(_as_count, counts)), list(map(_as_period, period))
    return SmoothCall(Settings(knots, periods, [], _as_penalty(penalty)), x=x, z=z, by=by)


def _as_count(k: Any) -> int:
    if not isinstance(k, Integral) or not 3 <= int(k) <= _MOST_KNOTS:
        raise ValueError(f"k must be a whole number from 3 to {_MOST_KNOTS:,}, not {k!r}")
    return int(k)


def _as_period(period: Any) -> float | None:
    if period is not None and not (_is_size(period) and period > 0):
        raise ValueError(f"period must be a positive number, not {period!r}")
    return None if period is None else float(period)


def _as_penalty(penalty: Any) -> float | None:
    if penalty is not None and not _is_size(penalty):
        raise ValueError(f"penalty must be a finite number that is not negative, not {penalty!r}")
    return None if penalty is None else float(penalty)


def _is_size(value: Any) -> bool:
    return not isinstance(value, bool) and isinstance(value, Real) and 0 <= float(value) < math.inf


def _as_shapes(shape: Any) -> list[str]:
    shapes = [] if shape is None else list(shape) if isinstance(shape, (list, tuple)) else [shape]
    if not all(isinstance(one, str) and one in SHAPES for one in shapes):
        raise ValueError(
            f"shape must be one of {', '.join(map(repr, SHAPES))}, or a pair such as "
            f"('increasing', 'concave'), not {shape!r}"
        )
    if len({SHAPES[one][0] for one in shapes}) < len(shapes):
        raise ValueError(f"shape may have one direction and one curvature, not {shape!r}")
    return shapes
