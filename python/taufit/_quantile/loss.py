"""The pinball (check) loss of predictions."""

from typing import Any

import numpy as np

from taufit import _core
from taufit._input.arguments import as_levels, is_real_type
from taufit._input.data import Data, as_vector


def pinball_loss(y: Any, prediction: Any, tau: Any, *, weights: Any = None) -> Any:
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

    Returns
    -------
    float, or ndarray of shape (k,) for a sequence of levels
        A mean, where `QuantileFit.loss` is a sum.

    Examples
    --------
    >>> import taufit as tf
    >>> tf.pinball_loss([1, 2, 3, 10], 2, 0.5)
    1.25
    >>> tf.pinball_loss([1, 2], [[0, 3], [0, 3]], [0.25, 0.5])
    array([0.375, 0.75 ])
    """
    levels, single = as_levels(tau)
    if isinstance(prediction, np.ndarray) and prediction.ndim == 0:
        prediction = prediction.item()
    if is_real_type(type(prediction)):
        rows = len(as_vector(y, "y"))
        prediction = np.broadcast_to(float(prediction), (rows, len(levels)))
    losses = mean_losses(Data(prediction, y, weights, "prediction"), levels)
    return losses[0] if single else np.array(losses)


def mean_losses(data: Data, levels: list[float]) -> list[float]:
    """Return the mean loss of each column of ``data.x``, as a prediction at its level."""
    x = data.x
    if x.columns != len(levels):
        raise ValueError(f"{x.name} has {x.columns} column(s), but tau has {len(levels)} level(s)")
    try:
        return _core.pinball_loss(x.values, data.y, data.weights, levels, None)
    except _core.BadValue as error:
        raise data.explain(error) from None
