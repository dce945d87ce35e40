"""Scores of whole forecasts. Each is a sum of pinball losses, and lower is better."""

from functools import partial
from typing import Any

import numpy as np

from taufit import _core
from taufit._base.arguments import as_flag, as_levels
from taufit._base.memory import allocate
from taufit._base.types import Floats
from taufit._sample.forecasts import Forecasts, Scored, drops_missing
from taufit._sample.loss import mean_of


def crps(
    y: Any,
    quantiles: Any,
    tau: Any,
    *,
    weights: Any = None,
    missing: str = "raise",
    average: bool = True,
) -> Any:
    """Return the continuous ranked probability score of predicted quantiles. Lower is better.

    The CRPS of a distribution is twice the integral of its quantiles' pinball loss over all levels.
    Each given level stands for those that are nearer to it than to any other, so the levels need
    not be evenly spaced. With the levels 0.01 to 0.99, a normal law's score is right to 0.1%.

    Parameters
    ----------
    y : array-like of shape (n,)
        The observed values. These, the quantiles and the weights may be Dask collections.
    quantiles : array-like or data frame of shape (n, k)
        Any model's predictions, with one column for each level.
    tau : sequence of k floats
        The levels, in any order.
    weights : array-like of shape (n,), optional
        Non-negative weights for the mean.
    missing : {"raise", "drop"}, default "raise"
        Whether a row with a NaN is an error, or is left out.
    average : bool, default True
        If false, return each row's score: NaN for one that is left out, and lazy on Dask.

    Returns
    -------
    float, or ndarray of shape (n,)
        In the units of y. For a forecast of one value at all levels, it is the absolute error.

    Examples
    --------
    >>> import taufit as tf
    >>> tf.crps([1, 4], [[0, 2], [0, 2]], [0.25, 0.75])
    1.5
    >>> tf.crps([1, 4], [[0, 2], [0, 2]], [0.25, 0.75], average=False)
    array([0.5, 2.5])
    """
    levels = as_levels(tau)[0]
    forecasts = Forecasts(y, {"quantiles": quantiles}, levels, weights, drops_missing(missing))
    return _combined(forecasts, levels, 2 * _shares(levels), (), _averages(average, weights))


def interval_score(
    y: Any,
    lower: Any,
    upper: Any,
    level: Any,
    *,
    weights: Any = None,
    missing: str = "raise",
    average: bool = True,
) -> Any:
    """Return the interval score of central prediction intervals. Lower is better.

    A row's score is ``upper - lower + 2 / (1 - level) * miss``, where ``miss`` is the distance from
    y to the interval. The true quantiles at ``(1 - level) / 2`` and ``(1 + level) / 2`` have the
    least expected score.

    Parameters
    ----------
    y : array-like of shape (n,)
        The observed values. These, the bounds and the weights may be Dask collections.
    lower, upper : float, or array-like of shape (n,) or (n, k)
        The finite ends of the intervals, with one column for each level.
    level : float or sequence of k floats
        The coverage that the intervals claim, such as 0.9.
    weights, missing, average
        As in `crps`.

    Returns
    -------
    float, or ndarray of shape (n,)
        A sequence of levels adds a last axis.

    Examples
    --------
    >>> import taufit as tf
    >>> tf.interval_score([1, 5], [0, 0], [4, 4], 0.5, average=False)
    array([4., 8.])
    """
    levels, single = as_levels(level, "level")
    tail = (1 - np.array(levels)) / 2
    bounds = {"lower": lower, "upper": upper}
    forecasts = Forecasts(y, bounds, levels, weights, drops_missing(missing))
    taus, shape = [*tail.tolist(), *(1 - tail).tolist()], () if single else (len(levels),)
    return _combined(forecasts, taus, np.tile(1 / tail, 2), shape, _averages(average, weights))


def _shares(levels: list[float]) -> Floats:
    """Return the share of (0, 1) that is nearest to each level. Equal levels divide theirs."""
    distinct, places, counts = np.unique(levels, return_inverse=True, return_counts=True)
    edges = np.concatenate([[0.0], (distinct[:-1] + distinct[1:]) / 2, [1.0]])
    return np.asarray((np.diff(edges) / counts)[places])


def _averages(average: object, weights: Any) -> bool:
    if not as_flag(average, "average") and weights is not None:
        raise ValueError(
            "weights do not apply with average=False, since each row has its own score"
        )
    return bool(average)


def _combined(
    forecasts: Forecasts, taus: list[float], factors: Floats, shape: tuple[int, ...], average: bool
) -> Any:
    """Return the sums of ``factors`` times the losses. The columns go to the scores in turn."""
    count = shape[0] if shape else 1
    if not average:
        return forecasts.by_row(partial(_row_scores, taus, factors.tolist(), count), shape)
    scores = (factors * mean_of(forecasts, taus)).reshape(-1, count).sum(axis=0)
    return scores if shape else float(scores[0])


def _row_scores(taus: list[float], factors: list[float], count: int, scored: Scored) -> Floats:
    out = allocate((len(scored.data.y), count), "the scores")
    scored.call(_core.pinball_rows, taus, factors, out)
    return out
