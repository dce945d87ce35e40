"""The probability integral transform: the level at which each y lies among its quantiles."""

from importlib import import_module
from typing import Any

import numpy as np

from taufit._base.arguments import as_levels
from taufit._base.types import Floats
from taufit._input.alignment import require_same_order
from taufit._input.data import (
    Table,
    as_vector,
    bad_value,
    require_level_for_each_column,
    require_rows,
    require_same_index,
)
from taufit._input.finite import columns_of

# The numbers that are sorted at once, so that they stay in the cache and Ctrl-C is heard.
_CHUNK = 1 << 17
# No level is closer to 0 or 1 than the last double below 1 is, so a z-score is within 8.21.
_LEAST_TAIL = 2.0**-53


def pit(y: Any, quantiles: Any, tau: Any) -> Floats:
    """Return the level at which each ``y`` lies among its predicted quantiles.

    Each row's quantiles are sorted. The normal score of the level is linear in y between them, so
    a normal law is exact. Beyond the outer quantiles it goes on with the slope that it has from
    the middle one. A y that equals several quantiles gets the middle of their levels.

    Parameters
    ----------
    y : array-like of shape (n,)
        The observed values.
    quantiles : array-like or data frame of shape (n, k)
        Any model's predictions, with one column for each level.
    tau : sequence of k floats
        Two or more different levels, in any order.

    Returns
    -------
    ndarray of shape (n,)
        Strictly between 0 and 1, or NaN where y or a quantile is missing. They are uniform if the
        quantiles are right, and ``scipy.special.ndtri`` makes them z-scores.

    Examples
    --------
    >>> import taufit as tf
    >>> tf.pit([10, 11, 14], [[8, 10, 12]] * 3, [0.1, 0.5, 0.9]).round(3)
    array([0.5  , 0.739, 0.995])
    """
    table, levels = Table(quantiles, "quantiles"), as_levels(tau)[0]
    require_level_for_each_column(table, levels)
    require_same_order(quantiles, "quantiles", levels, "tau")
    return levels_among(as_observed(y, table.rows, quantiles, "quantiles"), table, levels)


def as_observed(y: Any, rows: int, beside: Any, name: str) -> Floats:
    """Return y as floats, one for each of the ``rows`` of the argument ``beside``."""
    values = as_vector([y] if np.isscalar(y) else y, "y").astype(np.float64)
    require_rows(rows, len(values), name)
    require_same_index({name: beside, "y": y})
    _require_no_infinity(values, "y", 0)
    return values


def pit_of_fit(X: Any, y: Any, predictions: Floats, tau: Any) -> Floats:
    """Return `pit` of a fit's predictions at ``X``, without the levels that it could not fit."""
    levels = np.atleast_1d(tau)
    quantiles = np.reshape(predictions, (-1, len(levels)))
    values, known = as_observed(y, len(quantiles), X, "X"), ~np.isnan(quantiles).all(axis=0)
    if known.any() and not known.all():
        quantiles, levels = quantiles[:, known], levels[known]
    return levels_among(values, Table(quantiles, "the predictions"), levels.tolist())


def levels_among(y: Floats, quantiles: Table, levels: list[float]) -> Floats:
    """Return `pit`, for arguments that have been read."""
    distinct, first = np.unique(levels, return_index=True)
    if len(distinct) < 2:
        raise ValueError("pit needs two or more different levels in tau")
    out, step, values = np.empty(len(y)), max(_CHUNK // len(distinct), 1), quantiles.values
    for start in range(0, len(y), step):
        rows = slice(start, start + step)
        if isinstance(values, list):
            chunk = np.column_stack([column[rows] for column in columns_of(quantiles)])
        else:
            chunk = values[rows]
        chunk = chunk.take(first, axis=1).astype(np.float64, copy=False)
        chunk.sort(axis=1)
        _require_no_infinity(chunk, quantiles.name, start)
        out[rows] = _interpolated(y[rows], chunk, distinct)
    return out.clip(_LEAST_TAIL, 1 - _LEAST_TAIL)


def _require_no_infinity(values: Floats, name: str, first_row: int) -> None:
    if (infinite := np.isinf(values)).any():
        place = tuple(np.argwhere(infinite)[0])
        raise bad_value(name, f"row {first_row + place[0]}", values[place])


def _interpolated(y: Floats, quantiles: Floats, levels: Floats) -> Floats:
    """Return the levels of y, where the quantiles of each row rise and any NaN is last."""
    special = import_module("scipy.special")
    scores, last, rows = special.ndtri(levels), len(levels) - 1, np.arange(len(y))
    below = np.count_nonzero(quantiles < y[:, None], axis=1)
    reached = np.count_nonzero(quantiles <= y[:, None], axis=1)
    low, high = (below - 1).clip(0, last - 1), below.clip(1, last)
    # The outermost gap alone is noisy, and is 0 where two levels touch.
    middle = int(np.abs(scores).argmin())
    high[below == 0], low[below > last] = max(middle, 1), min(middle, last - 1)
    # A heap from the middle to one end leaves only the other side to give a scale.
    heaped = quantiles[rows, low] == quantiles[rows, high]
    low[heaped], high[heaped] = 0, last
    start, end = quantiles[rows, low], quantiles[rows, high]
    with np.errstate(all="ignore"):
        share = (y - start) / (end - start)
        out: Floats = special.ndtr(scores[low] + share * (scores[high] - scores[low]))
    tied = reached > below
    out[tied] = (levels[below[tied]] + levels[reached[tied] - 1]) / 2
    out[np.isnan(quantiles[:, -1])] = np.nan
    return out
