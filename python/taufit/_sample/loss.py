"""The pinball (check) loss of predictions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._base.arguments import as_flag, as_levels, is_real_type
from taufit._base.memory import allocate
from taufit._input.alignment import require_same_order
from taufit._input.data import Data, as_vector, require_level_for_each_column
from taufit._input.finite import columns_of, response_and_weights


def pinball_loss(
    y: Any, prediction: Any, tau: Any, *, weights: Any = None, gradient: bool = False
) -> Any:
    """Return the weighted mean of ``max(tau * r, (tau - 1) * r)``, where ``r = y - prediction``.

    Parameters
    ----------
    y : array-like of shape (n,)
        The observed values.
    prediction : float, or array-like of shape (n,) or (n, k)
        The predicted quantiles, one column for each level. A number predicts every row.
    tau : float or sequence of k floats
        Levels strictly between 0 and 1.
    weights : array-like of shape (n,), optional
        Non-negative weights.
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
    levels, single = as_levels(tau)
    if isinstance(prediction, np.ndarray) and prediction.ndim == 0:
        prediction = prediction.item()
    if constant := is_real_type(type(prediction)):
        rows = len(as_vector(y, "y"))
        prediction = np.broadcast_to(float(prediction), (rows, len(levels)))
    data = Data(prediction, y, weights, "prediction")
    if data.x.names is not None:
        require_same_order(prediction, "prediction", levels, "tau")
    losses = mean_losses(data, levels)
    loss = losses[0] if single else np.array(losses)
    if not as_flag(gradient, "gradient"):
        return loss
    slopes = _gradient(data, levels)
    return loss, float(slopes.sum()) if constant else slopes[:, 0] if data.x.flat else slopes


def _gradient(data: Data, levels: list[float]) -> NDArray[np.float64]:
    y, weights = response_and_weights(data)
    weights /= weights.sum()
    slopes = allocate((len(y), len(levels)), "the gradient")
    for out, column, tau in zip(slopes.T, columns_of(data.x), levels, strict=True):
        np.multiply(weights, (column > y) - tau * (column != y), out=out)
    return slopes


def mean_losses(data: Data, levels: list[float], threads: int | None = None) -> list[float]:
    """Return the mean loss of each column of ``data.x``, as a prediction at its level."""
    x = data.x
    require_level_for_each_column(x, levels)
    try:
        return _core.pinball_loss(x.values, data.y, data.weights, levels, threads)
    except _core.BadValue as error:
        raise data.explain(error) from None
