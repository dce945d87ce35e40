"""The sample quantile."""

from typing import Any

from taufit import _core
from taufit._base.arguments import as_level_array, as_threads
from taufit._input.data import as_vector, bad_value, require_rows, require_same_index


def quantile(y: Any, tau: Any, *, weights: Any = None, threads: int | None = None) -> Any:
    """Return the ``tau`` quantile of ``y``: the smallest value that minimises the check loss.

    It is always one of the values of ``y``, and is what an intercept-only regression gives.

    Parameters
    ----------
    y : array-like of shape (n,)
        The values, in any order.
    tau : float or sequence of float
        Levels strictly between 0 and 1.
    weights : array-like of shape (n,), optional
        Non-negative weights. A weight of 2 is the same as repeating the value.
    threads : int, optional
        The most threads to use, as in `quantile_regression`.

    Returns
    -------
    float, or ndarray of shape (k,) for a sequence of k levels

    Examples
    --------
    >>> import taufit as tf
    >>> tf.quantile([1, 2, 3, 10], 0.5)
    2.0
    >>> tf.quantile([1, 2, 3, 10], [0.1, 0.5], weights=[1, 1, 1, 5])
    array([ 1., 10.])
    """
    levels, single = as_level_array(tau)
    values = as_vector(y, "y")
    masses = None if weights is None else as_vector(weights, "weights")
    if masses is not None:
        require_rows(len(masses), len(values), "weights")
        require_same_index({"y": y, "weights": weights})
    try:
        quantiles = _core.sample_quantiles(values, masses, levels, as_threads(threads))
    except _core.BadValue as error:
        argument, row, _, value = error.args
        raise bad_value(argument, f"row {row}", value) from None
    return float(quantiles[0]) if single else quantiles
