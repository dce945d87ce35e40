"""Conformal margins: how far each bound must move to hold enough of the calibration rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

# A level is a rounded decimal: 100 * 0.55 is 55.00000000000001, whose ceiling must be 55.
_ROUNDING = 1.0 - 4 * np.finfo(np.float64).eps


def scores_of(
    bounds: Array, y: Array, levels: list[float], symmetric: bool
) -> tuple[Array, list[float]]:
    """Return how far each y is beyond each of its bounds, and the share that each must hold.

    ``bounds`` and the scores are sides x levels x rows. If ``symmetric``, both take the larger.
    """
    scores = np.array([_excess(bounds[0], y), _excess(y, bounds[1])])
    if symmetric:
        scores[:] = scores.max(axis=0)
    return scores, levels if symmetric else [(1.0 + level) / 2 for level in levels]


def needed_weight(total: Any, share: float) -> Any:
    """Return this share of the weight of the held rows and a new one, whose weight is 1."""
    return (total + 1.0) * share * _ROUNDING


def ceiling_quantile(scores: Array, weights: Array, share: float) -> float:
    """Return the quantile of the scores and one at infinity: the ceil((m + 1) share)-th of m."""
    order = np.argsort(scores)
    rank = np.searchsorted(np.cumsum(weights[order]), needed_weight(weights.sum(), share))
    return float(scores[order[rank]]) if rank < len(scores) else np.inf


def tidied(bounds: Array, levels: list[float]) -> tuple[Array, Array]:
    """Return the lower and upper bounds, each as rows x levels.

    An empty interval becomes a point, and each is made to hold those of lower levels. Both only
    add to the coverage.
    """
    lower, upper = bounds.transpose(0, 2, 1).copy()
    empty = lower > upper
    lower[empty] = upper[empty] = lower[empty] / 2 + upper[empty] / 2
    rising = np.argsort(levels)
    lower[:, rising] = np.minimum.accumulate(lower[:, rising], axis=1)
    upper[:, rising] = np.maximum.accumulate(upper[:, rising], axis=1)
    return lower, upper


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
