"""Lags in a panel and R's natural splines, which formulaic lacks, and the call of a transform."""

from typing import Any

import numpy as np
import pandas as pd
from formulaic.materializers.types import FactorValues
from formulaic.transforms import TRANSFORMS
from formulaic.utils.stateful_transforms import stateful_transform
from numpy.typing import NDArray
from scipy.interpolate import BSpline  # type: ignore[import-untyped]

from taufit._formula.arithmetic import as_float

# An interior knot that falls on a boundary moves this part of the way to the next knot, as in R.
_NUDGE = 1 / 8


def lag(x: Any, k: Any = 1, by: Any = None, time: Any = None, *, offset: Any = None) -> pd.Series:
    """Return ``x`` at ``time - k`` in the same unit ``by``, or missing if there is no such row.

    Without ``time``, rows are counted in the frame's order. ``offset`` is formulaic's name for k.
    """
    x, k = pd.Series(x), k if offset is None else offset
    units = [] if by is None else list(by) if isinstance(by, (list, tuple)) else [by]
    if any(np.shape(one) != x.shape for one in (*units, *([] if time is None else [time]))):
        raise ValueError("by and time must be columns, without quotes: lag(x, by=unit, time=year)")
    unit, known = np.zeros(len(x), np.int64), np.ones(len(x), bool)
    for column in units:
        codes, labels = pd.factorize(pd.Series(column))
        known &= codes >= 0
        unit = pd.factorize(unit * (len(labels) + 1) + codes + 1)[0]
    if time is None:
        return x.groupby(unit).shift(k).where(known) if units else x.shift(k)
    now, before = _times(pd.Series(time), k)
    rows = np.flatnonzero(known & now.notna().to_numpy())
    keys = pd.MultiIndex.from_arrays([unit[rows], now.array[rows]])
    if not keys.is_unique:
        raise ValueError(
            f"row {rows[keys.duplicated().argmax()]} repeats the unit and time of an earlier one; "
            "by and time must tell the rows apart"
        )
    found = keys.get_indexer(pd.MultiIndex.from_arrays([unit[rows], before.array[rows]]))
    source = np.full(len(x), -1)
    source[rows] = np.where(found < 0, -1, rows[found])
    return x.reset_index(drop=True).reindex(source).set_axis(x.index)


def _times(time: pd.Series, k: Any) -> tuple[pd.Series, pd.Series]:
    """Return each row's time, and the time k before it."""
    if isinstance(time.dtype, pd.CategoricalDtype):
        time = pd.Series(np.asarray(time))
    if pd.api.types.infer_dtype(time) == "date":
        time = pd.to_datetime(time)
    if time.dtype.kind in "mM":
        if isinstance(k, (int, float, np.number)) and not isinstance(k, np.timedelta64):
            raise ValueError("with dates, k must say how long the lag is, such as '7D' or '1MS'")
        before = time - (step := pd.tseries.frequencies.to_offset(k))
        # From any other day, "1W" goes back only to Sunday, and "1MS" to the first of the month.
        if isinstance(k, str) and (between := (before + step != time) & time.notna()).any():
            raise ValueError(
                f"{time[between].iloc[0]} is not one of the times that {k!r} steps through; write "
                "days such as '7D', k=pd.DateOffset(months=1), or time=t.dt.to_period('M')"
            )
        return time, before
    periods = isinstance(time.dtype, pd.PeriodDtype)
    whole = periods or (time.dtype.kind in "iuf" and not (time % 1 > 0).any())
    if not whole or k != int(k):
        raise ValueError("time and k must be whole numbers, such as 12 * year + month, or dates")
    return time, time - int(k)


@stateful_transform  # type: ignore[untyped-decorator]
def ns(
    x: Any,
    df: int | None = None,
    knots: Any = None,
    intercept: bool = False,
    lower_bound: float | None = None,
    upper_bound: float | None = None,
    _state: Any = None,
) -> Any:
    """Return a basis of the cubic splines that are linear beyond the boundary knots.

    The interior knots are ``knots``, or ``df - 1 - intercept`` quantiles of x.
    """
    x = np.asarray(x, np.float64)
    if "knots" not in _state:
        low = x.min() if lower_bound is None else lower_bound
        high = x.max() if upper_bound is None else upper_bound
        inner = _interior_knots(x, df, knots, intercept, low, high)
        _state["knots"] = [float(knot) for knot in (low, *inner, high)]
    low, *_, high = _state["knots"]
    padded = np.pad(_state["knots"], 3, mode="edge")
    splines = np.eye(len(padded) - 4)[:, 0 if intercept else 1 :]
    # The combinations of B-splines whose second derivative is 0 at both ends.
    curvature = BSpline(padded, splines, 3)([low, high], 2)
    natural = BSpline(padded, splines @ np.linalg.qr(curvature.T, "complete")[0][:, 2:], 3)
    nearest = x.clip(low, high)
    basis = natural(nearest)
    beyond = x != nearest
    basis[beyond] += (x - nearest)[beyond, None] * natural(nearest[beyond], 1)
    columns = dict(enumerate(np.ascontiguousarray(basis.T), 1))
    return FactorValues(columns, spans_intercept=bool(intercept), drop_field=1)


def _interior_knots(
    x: NDArray[np.float64], df: int | None, knots: Any, intercept: bool, low: float, high: float
) -> NDArray[np.float64]:
    if not low < high:
        raise ValueError("a spline needs at least two distinct values")
    if knots is not None:
        if df is not None:
            raise ValueError("give df or knots, not both")
        inner = np.sort(np.asarray(knots, np.float64), axis=None)
    else:
        count = 0 if df is None else df - 1 - intercept
        if not 0 <= count < len(x):
            raise ValueError(f"df must be from {1 + intercept} to the number of rows")
        inner = np.quantile(x[(low <= x) & (x <= high)], np.linspace(0, 1, count + 2)[1:-1])
        if (inner == low).any() and (inner > low).any():
            inner[inner == low] += _NUDGE * (inner[inner > low].min() - low)
        if (inner == high).any() and (inner < high).any():
            inner[inner == high] -= _NUDGE * (high - inner[inner < high].max())
    if not ((low < inner) & (inner < high)).all():
        raise ValueError(f"the knots must lie strictly between {low:g} and {high:g}; give knots")
    return inner


def transform(function: Any, arguments: list[Any], options: dict[str, Any], state: Any) -> Any:
    """Apply a transform that learns from the data, so that one bad row spoils no other."""
    data, *others = arguments
    data = as_float(data)
    x = np.asarray(data)
    if x.ndim != 1 or x.dtype.kind != "f" or (finite := np.isfinite(x)).all():
        value = function(data, *others, _state=state, **options)
    elif not finite.any():
        return x
    else:

        def spread(part: Any) -> Any:
            whole = np.empty((len(x), *np.shape(part)[1:]), np.result_type(np.asarray(part), x))
            whole.T[...] = x
            whole[finite] = part
            return whole

        part = function(x[finite], *others, _state=state, **options)
        whole = {k: spread(v) for k, v in part.items()} if isinstance(part, dict) else spread(part)
        value = FactorValues(whole, getattr(part, "__formulaic_metadata__", None))
    if function in (TRANSFORMS["cr"], TRANSFORMS["cc"]) and state["constraints"] is None:
        # These columns sum to 1, so one must go beside an intercept.
        return FactorValues(value, spans_intercept=True, drop_field=1)
    return value
