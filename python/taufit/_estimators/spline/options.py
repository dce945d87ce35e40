"""Checks of a spline's shape and penalty."""

import math

import numpy as np

from taufit._base.arguments import as_choice, as_number

# Pairs of opposites: the sign of the slopes, and the sign of their changes.
_PAIRS = (("increasing", "decreasing"), ("convex", "concave"))
_SHAPES = (*_PAIRS[0], *_PAIRS[1])


def as_shape(shape: object) -> tuple[str, ...]:
    """Return the names in ``shape``, the direction first."""
    if shape is None:
        return ()
    given = shape if isinstance(shape, (list, tuple, set, frozenset)) else [shape]
    names = {as_choice(name, "shape", _SHAPES) for name in given}
    for one, other in _PAIRS:
        if one in names and other in names:
            raise ValueError(f"shape cannot be both {one!r} and {other!r}")
    return tuple(name for name in _SHAPES if name in names)


def signs(shape: tuple[str, ...]) -> tuple[int, int]:
    """Return the sign that the slopes must have, and that of their changes; 0 for either."""
    monotone, curvature = ((plus in shape) - (minus in shape) for plus, minus in _PAIRS)
    return monotone, curvature


def as_penalties(penalty: object, levels: int) -> list[float]:
    """Return a penalty for each level, from one number or one for each."""
    given = np.asanyarray(penalty, dtype=object)
    if given.shape not in ((), (levels,)):
        raise ValueError(
            f"penalty must be one number, or one for each of the {levels} level(s), "
            f"but has shape {given.shape}"
        )
    penalties = [as_number(one, "penalty") for one in np.broadcast_to(given, levels)]
    for one in penalties:
        if not 0.0 <= one < math.inf:
            raise ValueError(f"penalty must be finite and not negative, not {one}")
    return penalties
