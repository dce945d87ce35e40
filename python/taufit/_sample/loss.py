"""The pinball (check) loss of predictions."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._base.arguments import as_flag, as_levels
from taufit._base.memory import allocate
from taufit._base.types import Floats
from taufit._input.data import Data, require_level_for_each_column
from taufit._input.finite import columns_of, response_and_weights
from taufit._sample.forecasts import Forecasts, Scored, drops_missing, require_weight


def pinball_loss(
    y: Any,
    prediction: Any,
    tau: Any,
    *,
    weights: Any = None,
    missing: str = "raise",
    gradient: bool = False,
) -> Any:
    """Return the weighted mean of ``max(tau * r, (tau - 1) * r)``, where ``r = y - prediction``.

    Parameters
    ----------
    y : array-like of shape (n,)
        The observed values. These, the prediction and the weights may be Dask collections.
    prediction : float, or array-like of shape (n,) or (n, k)
        The predicted quantiles, one column for each level. A number predicts every row.
    tau : float or sequence of k floats
        Levels strictly between 0 and 1.
    weights : array-like of shape (n,), optional
        Non-negative weights.
    missing : {"raise", "drop"}, default "raise"
        Whether a row with a NaN is an error, or is left out.
    gradient : bool, default False
        Whether to return the gradient too, as `scipy.optimize.minimize` takes with ``jac=True``.

    Returns
    -------
    loss : float, or ndarray of shape (k,) for a sequence of levels
        A mean, where `QuantileFit.loss` is a sum.
    gradient : float, or ndarray shaped as ``prediction``
        Only if asked for: the derivative of the loss, summed over the levels, by each prediction.
        It is the row's share of the weight times ``-tau`` below ``y``, ``1 - tau`` above it, and
        0 at it.

    Examples
    --------
    >>> import taufit as tf
    >>> tf.pinball_loss([1, 2, 3, 10], 2, 0.5)
    1.25
    >>> tf.pinball_loss([1, 2], [[0, 3], [0, 3]], [0.25, 0.5])
    array([0.375, 0.75 ])
    >>> tf.pinball_loss([1, 2], [0, 3], 0.25, gradient=True)
    (0.5, array([-0.125,  0.375]))
    """
    (levels, single), drop = as_levels(tau), drops_missing(missing)
    forecasts = Forecasts(y, {"prediction": prediction}, levels, weights, drop)
    if as_flag(gradient, "gradient") and (drop or forecasts.on_dask):
        raise ValueError("gradient=True needs complete rows in memory")
    losses = mean_of(forecasts, levels)
    loss = float(losses[0]) if single else losses
    if not gradient:
        return loss
    data = forecasts.in_memory().data
    slopes = _gradient(data, levels)
    if np.ndim(prediction) == 0:
        return loss, float(slopes.sum())
    return loss, slopes[:, 0] if data.x.flat else slopes


def _gradient(data: Data, levels: list[float]) -> NDArray[np.float64]:
    y, weights = response_and_weights(data)
    weights /= weights.sum()
    slopes = allocate((len(y), len(levels)), "the gradient")
    for out, column, tau in zip(slopes.T, columns_of(data.x), levels, strict=True):
        np.multiply(weights, (column > y) - tau * (column != y), out=out)
    return slopes


def mean_of(forecasts: Forecasts, levels: list[float]) -> Floats:
    """Return the mean loss of each column of the forecasts, at its level."""
    total = forecasts.summed(partial(summed_losses, levels), _added)
    sums: Floats = np.array(total["sums"])
    return sums / require_weight(total["weight"], forecasts.drop_missing)


def mean_losses(data: Data, levels: list[float], threads: int | None = None) -> list[float]:
    """Return the same for the columns of ``data.x``."""
    require_level_for_each_column(data.x, levels)
    total = summed_losses(levels, Scored(data, False, threads))
    weight = require_weight(total["weight"], False)
    return [loss / weight for loss in total["sums"]]


def summed_losses(levels: list[float], scored: Scored) -> dict[str, Any]:
    """Return the weighted "sums" of each column's loss, and the total "weight"."""
    return scored.call(_core.pinball_sums, levels)


def _added(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    return {key: np.add(first[key], second[key]) for key in first}
