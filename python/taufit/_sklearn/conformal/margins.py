"""Conformal margins: how far each bound must move to hold enough of the calibration rows."""

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

# A level is a rounded decimal: 100 * 0.55 is 55.00000000000001, whose ceiling must be 55.
_ROUNDING = 1.0 - 4 * np.finfo(np.float64).eps


def margins(
    lower: Array, upper: Array, y: Array, weights: Array, level: float, symmetric: bool
) -> tuple[float, float]:
    """Return what to subtract from ``lower`` and add to ``upper``. A new row's weight is 1."""
    below, above = _excess(lower, y), _excess(y, upper)
    if symmetric:
        margin = _ceiling_quantile(np.maximum(below, above), weights, level)
        return margin, margin
    tail = (1.0 + level) / 2
    return _ceiling_quantile(below, weights, tail), _ceiling_quantile(above, weights, tail)


def widened(lower: Array, upper: Array, by: Array, levels: list[float]) -> tuple[Array, Array]:
    """Apply the margins ``by`` (levels x 2) to bounds (rows x levels).

    An empty interval becomes a point, and each is made to hold those of lower levels. Both only
    add to the coverage.
    """
    lower, upper = lower - by[:, 0], upper + by[:, 1]
    empty = lower > upper
    lower[empty] = upper[empty] = lower[empty] / 2 + upper[empty] / 2
    rising = np.argsort(levels)
    lower[:, rising] = np.minimum.accumulate(lower[:, rising], axis=1)
    upper[:, rising] = np.maximum.accumulate(upper[:, rising], axis=1)
    return lower, upper


def _ceiling_quantile(scores: Array, weights: Array, level: float) -> float:
    """Return the quantile of the scores and one at infinity: the ceil((m + 1) level)-th of m."""
    order = np.argsort(scores)
    cumulative = np.cumsum(weights[order])
    rank = np.searchsorted(cumulative, (weights.sum() + 1.0) * level * _ROUNDING)
    return float(scores[order[rank]]) if rank < len(scores) else np.inf


def _excess(a: Array, b: Array) -> Array:
    """Return ``a - b`` rounded up.

    Rounded down, a bound moved by it could stop just short of the response, and with discrete
    data miss every row that ties with it.
    """
    difference = a - b
    # Knuth's two-sum gives the exact error of the subtraction.
    part = difference - a
    error = (a - (difference - part)) - (b + part)
    return np.where(error > 0, np.nextafter(difference, np.inf), difference)
