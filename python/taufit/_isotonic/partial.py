"""Monotone fits on graphs, grids and points, as arrays of fitted values."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._base.arguments import as_threads
from taufit._input.arrays import place
from taufit._input.data import Data, as_vector, bad_value, require_rows, require_same_index
from taufit._isotonic.model import as_model
from taufit._isotonic.partial_input import as_cells, as_directions, as_edges


def isotonic_regression_dag(
    y: Any,
    edges: Any,
    weights: Any = None,
    *,
    loss: str = "squared",
    tau: float | None = None,
    y_min: float | None = None,
    y_max: float | None = None,
    threads: int | None = None,
) -> NDArray[np.float64]:
    """Return the values closest to ``y`` that never fall along an edge of a directed graph.

    Parameters
    ----------
    y : array-like of shape (n,)
        The response at each node. It may be missing where the weight is zero.
    edges : array-like of shape (m, 2)
        Positions in ``y``: the row ``(i, j)`` requires ``fitted[i] <= fitted[j]``. Edges may be
        repeated or implied by others. A cycle is an error that shows it.
    weights : array-like of shape (n,), optional
        Non-negative weights. A node of zero weight still passes the order on, and gets the midpoint
        of the highest fit before it and the lowest after it.
    loss, tau, y_min, y_max, threads
        As in `isotonic_regression`.

    Returns
    -------
    ndarray of shape (n,)

    Examples
    --------
    >>> import taufit as tf
    >>> tf.isotonic_regression_dag([4, 2, 9, 5], [(0, 1), (0, 2), (1, 3), (2, 3)])
    array([3., 3., 7., 7.])
    """
    model, threads = as_model(True, loss, tau, y_min, y_max), as_threads(threads)
    values = as_vector(y, "y")
    counts = None if weights is None else as_vector(weights, "weights")
    if counts is not None:
        require_rows(len(counts), len(values), "weights")
    require_same_index({"y": y, "weights": weights})
    try:
        return _core.isotonic_dag((values, counts, model, threads), as_edges(edges, len(values)))
    except _core.BadValue as error:
        raise _explain(error, values.shape, "give an empty node a weight of zero") from None


def isotonic_regression_grid(
    y: Any,
    weights: Any = None,
    *,
    increasing: bool | Sequence[bool] = True,
    loss: str = "squared",
    tau: float | None = None,
    y_min: float | None = None,
    y_max: float | None = None,
    threads: int | None = None,
) -> NDArray[np.float64]:
    """Return the array closest to ``y`` that is monotone along every axis.

    A cell is empty if its weight is zero, in which case its response may be NaN, or if it is masked
    in ``y``. It gets the midpoint of the highest fit before it and the lowest after it.

    Parameters
    ----------
    y : array-like
        The response in each cell, with any number of axes.
    weights : array-like, optional
        Non-negative weights in the shape of ``y``, such as the number of cases in each cell.
    increasing : bool or sequence of bool, default True
        The direction along all axes, or along each.
    loss, tau, y_min, y_max, threads
        As in `isotonic_regression`.

    Returns
    -------
    ndarray
        The fitted values, in the shape of ``y``.

    Examples
    --------
    >>> import numpy as np
    >>> import taufit as tf
    >>> tf.isotonic_regression_grid([[3, 1], [2, 4]])
    array([[2., 2.],
           [2., 4.]])
    >>> tf.isotonic_regression_grid(np.ma.masked_invalid([[1, np.nan], [5, 3]]))
    array([[1. , 2.5],
           [4. , 4. ]])
    """
    model, threads = as_model(True, loss, tau, y_min, y_max), as_threads(threads)
    values, counts = as_cells(y, weights)
    directions = as_directions(increasing, values.ndim, "axes of y")
    request = (values.reshape(-1), None if counts is None else counts.reshape(-1), model, threads)
    try:
        return _core.isotonic_grid(request, values.shape, directions).reshape(values.shape)
    except _core.BadValue as error:
        advice = "give an empty cell a weight of zero, or pass numpy.ma.masked_invalid(y)"
        raise _explain(error, values.shape, advice) from None


def regression_on_points(
    y: Any,
    x: Any,
    weights: Any,
    increasing: object,
    settings: tuple[object, object, object, object],
    axis: object,
    groups: Any,
    threads: object,
) -> NDArray[np.float64]:
    """Do `isotonic_regression` for an x of several columns; ``settings`` are loss, tau, bounds."""
    model, data = as_model(True, *settings), Data(x, y, weights, "x")
    if groups is not None:
        raise ValueError("groups applies only to an x of one column; fit each group in turn")
    if isinstance(axis, bool) or not isinstance(axis, (int, np.integer)) or axis not in (-1, 0):
        raise ValueError(f"axis is {axis!r}, but with several columns in x, y is one series")
    directions = as_directions(increasing, data.x.columns, "columns of x")
    request = (data.y, data.weights, model, as_threads(threads))
    try:
        return _core.isotonic_points(request, data.x.values, directions).reshape(np.shape(y))
    except _core.BadValue as error:
        raise data.explain(error) from None


def _explain(error: _core.BadValue, shape: tuple[int, ...], advice: str) -> ValueError:
    name, position, _, value = error.args
    problem = bad_value(name, place(tuple(map(int, np.unravel_index(position, shape)))), value)
    return ValueError(f"{problem}; {advice}") if name == "y" and np.isnan(value) else problem
