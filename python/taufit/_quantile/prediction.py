"""Linear predictions at one or more levels, and their rearrangement."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._input.alignment import require_same_order
from taufit._input.arguments import as_flag, as_levels, as_threads
from taufit._input.data import Table
from taufit._input.sparse import SparseTable
from taufit._memory import allocate


def predict(
    x: Table,
    coef: NDArray[np.float64],
    intercept: bool,
    levels: list[float],
    rearrange: object,
    threads: int | None,
    groups: NDArray[np.int64] | None = None,
) -> NDArray[np.float64]:
    """Return rows x fits predictions from ``coef`` (fits x coefficients).

    The fits are the levels, for one response after another. With ``groups``, a code for each row,
    ``coef`` has a leading axis that the codes index.
    """
    order = rising_order(levels, rearrange)
    if isinstance(x, SparseTable):
        return predict_with_effects(x, coef, intercept, [], order, threads)
    return _predict_dense(x, coef, intercept, order, threads, groups)


def predict_lazily(
    X: Any, model: tuple[NDArray[np.float64], bool, list[float]], rearrange: object, single: bool
) -> Any:
    """Return `predict` of a Dask collection with the fitted columns, as a Dask array."""
    from taufit._dask.prediction import lazily

    return lazily(predictor(model, rearrange), X, () if single else (len(model[2]),))


def predictor(
    model: tuple[NDArray[np.float64], bool, list[float]], rearrange: object
) -> Callable[[Any], NDArray[np.float64]]:
    """Return `predict` of one partition, on one thread. It pickles without a fit."""
    return partial(_predict_partition, model, as_flag(rearrange, "rearrange"))


def _predict_partition(
    model: tuple[NDArray[np.float64], bool, list[float]], rearrange: bool, X: Any
) -> NDArray[np.float64]:
    return predict(Table(X, "X"), *model, rearrange, 1)


def rising_order(levels: list[float], rearrange: object) -> list[int] | None:
    """Return the places of the levels from the lowest, if predictions are to be sorted."""
    return _rising(levels) if as_flag(rearrange, "rearrange") and len(levels) > 1 else None


def predict_with_effects(
    x: Table,
    coef: NDArray[np.float64],
    intercept: bool,
    effects: list[tuple[NDArray[np.float64], NDArray[np.int64]]],
    order: list[int] | None,
    threads: int | None,
) -> NDArray[np.float64]:
    """Return rows x levels predictions for a dense or a sparse table, sorted if there is an order.

    Each set of ``effects`` is its levels x labels values, and each row's label.
    """
    if isinstance(x, SparseTable) or not coef.size:
        out = allocate((x.rows, len(coef)), "the predictions")
        out[:] = coef[:, 0] if intercept else 0.0
        if isinstance(x, SparseTable):
            x.require_finite()
            out += x.values @ coef[:, intercept:].T
    else:
        out = _predict_dense(x, coef, intercept, None, threads)
    for values, codes in effects:
        out += values.T[codes]
    if order is not None:
        out[:, order] = np.sort(out, axis=1)
    return out


def _predict_dense(
    x: Table,
    coef: NDArray[np.float64],
    intercept: bool,
    order: list[int] | None,
    threads: int | None,
    groups: NDArray[np.int64] | None = None,
) -> NDArray[np.float64]:
    out = allocate((x.rows, coef.shape[-2]), "the predictions")
    try:
        if groups is None:
            _core.predict(x.values, coef, intercept, order, out, threads)
        else:
            _core.predict_groups(x.values, coef, groups, intercept, order, out, threads)
    except _core.BadValue as error:
        raise x.explain(error) from None
    return out


def with_gaps(
    values: NDArray[np.float64], missing: NDArray[np.bool_] | None
) -> NDArray[np.float64]:
    """Return the results for complete rows in their places, with NaN for the missing rows."""
    if missing is None:
        return values
    out = allocate((len(missing), *values.shape[1:]), "the predictions")
    out[missing], out[~missing] = np.nan, values
    return out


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
    order = None if levels is None else _rising(levels)
    if order is not None and len(order) != table.columns:
        raise ValueError(
            f"predictions has {table.columns} column(s), but tau has {len(order)} level(s)"
        )
    out = allocate((table.rows, table.columns), "the rearranged predictions")
    try:
        _core.rearrange(table.values, order, out, as_threads(threads))
    except _core.BadValue as error:
        raise table.explain(error) from None
    return out


def _rising(levels: list[float]) -> list[int]:
    return sorted(range(len(levels)), key=levels.__getitem__)
