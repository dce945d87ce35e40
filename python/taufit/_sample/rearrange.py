"""Sorting predicted quantiles so that they do not cross."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._base.arguments import as_levels, as_threads
from taufit._base.memory import allocate
from taufit._input.alignment import require_same_order
from taufit._input.data import Table, require_level_for_each_column


def rearrange(
    predictions: Any, tau: Any = None, *, threads: int | None = None
) -> NDArray[np.float64]:
    """Return predicted quantiles with each row sorted to rise with the level.

    Models fitted at each level apart can cross. Sorting removes that, and never raises the pinball
    loss summed over the levels.

    Parameters
    ----------
    predictions : array-like or data frame of shape (n, k)
        Any model's output, with one column for each level. It is not changed.
    tau : sequence of k floats, optional
        The level of each column. By default the columns are in rising order.
    threads : int, optional
        The most threads to use, as in `quantile_regression`.

    Returns
    -------
    ndarray of shape (n, k)
        The columns stand for the same levels as before.

    References
    ----------
    Chernozhukov, Fernández-Val and Galichon (2010), Quantile and probability curves without
    crossing, Econometrica.

    Examples
    --------
    >>> import taufit as tf
    >>> tf.rearrange([[1, 3, 2], [4, 5, 6]])
    array([[1., 2., 3.],
           [4., 5., 6.]])
    >>> tf.rearrange([[1, 3, 2]], tau=[0.5, 0.1, 0.9])
    array([[2., 1., 3.]])
    """
    table = Table(predictions, "predictions")
    if table.flat or table.columns == 0:
        raise ValueError(
            "predictions must have two dimensions, with one column for each level; "
            "one row of k levels has shape (1, k)"
        )
    levels = None if tau is None else as_levels(tau)[0]
    require_same_order(predictions, "predictions", levels, "tau")
    if levels is not None:
        require_level_for_each_column(table, levels)
    order = None if levels is None else rising(levels)
    out = allocate((table.rows, table.columns), "the rearranged predictions")
    try:
        _core.rearrange(table.values, order, out, as_threads(threads))
    except _core.BadValue as error:
        raise table.explain(error) from None
    return out


def rising(levels: list[float]) -> list[int]:
    """Return the places of the levels, from the lowest."""
    return sorted(range(len(levels)), key=levels.__getitem__)
