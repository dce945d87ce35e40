"""Signs that a response was censored somewhere other than at the limit that was given.

Censoring leaves a heap of rows at the end of the response's range. A limit on another scale, or a
rounded one, misses the heap, so no row counts as censored and the fit is the uncorrected one. That
no row is at its limit proves nothing by itself: only a heap short of the limit does.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# The usual scales of a response, by the name of the function in NumPy.
_SCALES: dict[str, Callable[[Floats], Floats]] = {
    name: getattr(np, name) for name in ("log", "log10", "log2", "log1p", "sqrt", "arcsinh", "exp")
}
# The relative error of a few operations in single precision, and of a number typed to five digits.
_ROUNDED = 1e-6
_TYPED = 1e-4
# A limit is meant for tied rows if it misses them by less than this share of the gap to the next.
_NEAR = 0.01
# A heap is compared with this many neighbouring values: enough to include another round number.
_NEIGHBOURS = 10
# Ratings of up to seven points often pile up at one end without any censoring.
_LEAST_NEIGHBOURS = 7
# A heap has this many times the rows that its neighbours suggest, and two standard deviations more.
_EXCESS = 3
# A smaller share of the rows can be tied by chance, at a round number in a thin tail.
_LEAST_SHARE = 0.005
# Of limits that vary by row, those with the most ties are examined. Each takes a pass.
_EXAMINED_LIMITS = 20


class _End(NamedTuple):
    """The largest of some values, its rows, and what the values below it say of it."""

    value: float
    rows: int
    gap: float
    is_heap: bool


def require_limits_at_heaps(
    name: str, y: NDArray[Any], limits: NDArray[Any], room: Floats, weights: NDArray[Any] | None
) -> None:
    """Raise if y is heaped short of its ``name`` limits, "lower" or "upper".

    ``room`` is each row's distance from its limit, and exactly 0 if the row is censored.
    """
    if _are_all_reached(limits, room):
        return
    used = np.isfinite(room) if weights is None else np.isfinite(room) & (weights > 0)
    if not used.all():
        y, limits, room = y[used], limits[used], room[used]
    if not len(y):
        return
    y, limits = np.asarray(y, np.float64), np.asarray(limits, np.float64)
    reached, varies = not room.all(), bool((limits != limits[0]).any())
    with np.errstate(all="ignore"):
        fault = None if reached else _on_another_scale(name, y, limits, varies)
        for rows in _tied_groups(limits, room) if varies else [slice(None)]:
            fault = fault or _short_of_limit(name, y[rows], limits[rows][0], room[rows], varies)
        if varies and not reached:
            fault = fault or _in_other_units(name, y, limits)
    if fault:
        raise ValueError(
            f"{fault}. A limit must be on the scale of y, which for a formula is its left side. "
            f"If those rows are not censored, their {name} limit is {'-' * (name == 'lower')}np.inf"
        )


def _are_all_reached(limits: NDArray[Any], room: Floats) -> bool:
    """Say quickly if rows are at every limit that rows share, and none is a rounding from one."""
    censored = room == 0
    if not censored.any() or (~censored & (room < _ROUNDED * np.abs(limits))).any():
        return False
    if limits.min() == limits.max():
        return True
    rising = np.sort(limits)
    shared = np.unique(rising[1:][rising[1:] == rising[:-1]])
    return bool(np.isin(shared, limits[censored]).all())


def _on_another_scale(name: str, y: Floats, limits: Floats, varies: bool) -> str | None:
    """Say if a usual function of the limits bounds y, and some rows are at that bound."""
    sign = _sign(name)
    if not varies:
        y = y[y == (y.max() if name == "upper" else y.min())]
    for scale, function in _SCALES.items():
        scaled = function(limits if varies else limits[:1])
        room, rounding = sign * (scaled - y), _ROUNDED * np.abs(y)
        # A round number, such as exp(0) or log10(1000), can end the range of y by coincidence.
        rows = np.count_nonzero((room <= rounding) & (scaled != scaled.round(2)))
        if rows and (room >= -rounding).all():
            given = name if varies else _plain(limits[0])
            return (
                f"y never reaches its {name} limit, but stops at {scale}({given}) in {rows:,} "
                f"row(s). Write {name}=np.{scale}({given})"
            )
    return None


def _short_of_limit(name: str, y: Floats, limit: float, room: Floats, varies: bool) -> str | None:
    """Say if the rows that share one limit are heaped short of it, or a rounding away from it."""
    free = room > 0
    reached, miss = not free.all(), room.min(initial=np.inf, where=free)
    is_close = miss <= (_ROUNDED if reached else _TYPED) * abs(limit)
    if (reached and not is_close) or np.count_nonzero(room == miss) < 2:
        return None
    end = _largest(_sign(name) * y[free])
    # Copies of one row, with a limit of their own, can be close to it by chance.
    is_near = is_close and miss < _NEAR * end.gap and (end.rows < len(y) or not varies)
    if not (is_near or (end.is_heap and not reached)):
        return None
    heap = _plain(_sign(name) * end.value)
    return (
        f"y is heaped at {heap} in {end.rows:,} of {len(y):,} rows, short of their {name} limit of "
        f"{_plain(limit)}, so they would not count as censored. Write {name}={heap}"
        + " for the rows with that limit"
        * varies
    )


def _in_other_units(name: str, y: Floats, limits: Floats) -> str | None:
    """Say if y is heaped at one multiple of limits that vary by row."""
    ratios = y / limits
    extreme = ratios.max() if name == "upper" else ratios.min()
    if not (extreme > 0 and np.isfinite(ratios).all()):
        return None
    end = _largest(_sign(name) * np.round(ratios / extreme / _ROUNDED))
    if not end.is_heap:
        return None
    return (
        f"y never reaches its {name} limit, but is heaped at {extreme:.6g} times it in "
        f"{end.rows:,} rows. Write {name}={extreme:.6g} * {name}"
    )


def _tied_groups(limits: Floats, room: Floats) -> list[Any]:
    """Return the rows of the limits that have the most ties among their nearest uncensored rows."""
    distinct, group = np.unique(limits, return_inverse=True)
    nearest = np.full(len(distinct), np.inf)
    np.minimum.at(nearest, group, np.where(room > 0, room, np.inf))
    ties = np.bincount(group[room == nearest[group]], minlength=len(distinct))
    most = np.argsort(-ties, kind="stable")[:_EXAMINED_LIMITS]
    return [np.flatnonzero(group == one) for one in most[ties[most] > 1]]


def _largest(values: Floats) -> _End:
    distinct, counts = np.unique(values, return_counts=True)
    rows, below = int(counts[-1]), counts[-2::-1][:_NEIGHBOURS].astype(np.float64)
    if len(distinct) == 1:
        return _End(distinct[-1], rows, np.inf, False)
    is_heap = False
    if len(below) >= _LEAST_NEIGHBOURS:
        # Counts often rise steeply toward their least value, so their trend is carried on.
        expected = max(below.max(), below[0] ** 2 / below[1])
        is_heap = rows >= max(_EXCESS * expected + 2 * expected**0.5, _LEAST_SHARE * len(values))
    return _End(distinct[-1], rows, distinct[-1] - distinct[-2], is_heap)


def _sign(name: str) -> int:
    """Return the factor that makes a limit an upper one."""
    return 1 if name == "upper" else -1


def _plain(number: float) -> str:
    """Return the shortest text that Python reads as exactly this number."""
    return repr(float(number) + 0.0).removesuffix(".0")
