"""Many quantile regressions in one call: several responses, or groups of rows."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit._base.arguments import as_levels, as_threads
from taufit._base.options import Options
from taufit._base.progress import reporting
from taufit._estimators.batch.result import Batch, QuantileFits
from taufit._estimators.batch.solve import Problems, solve_batch, warn_of_failures
from taufit._fit.given import read, require_arrays, schema_of, warn_of_aliased
from taufit._input.arrays import as_array, as_numbers
from taufit._input.data import Table, require_rows, require_same_index
from taufit._input.frames import library_of
from taufit._input.labels import Encoded, as_labels, require_column
from taufit._input.sparse import as_design
from taufit._model.schema import Schema
from taufit._sample.forecasts import drops_missing


class _Problems(NamedTuple):
    """The rows of a batch, in which y and the weights may have several columns."""

    schema: Schema
    x: Table
    y: Table
    weights: Table | None
    groups: Encoded | None


def quantile_regression_many(
    X: Any,
    y: Any = None,
    tau: Any = 0.5,
    *,
    data: Any = None,
    groups: Any = None,
    weights: Any = None,
    missing: str = "raise",
    axis: int = 0,
    fit_intercept: bool = True,
    threads: int | None = None,
    progress: bool | None = None,
    context: Mapping[str, Any] | None = None,
) -> QuantileFits:
    """Fit one exact quantile regression for each column of ``y``, or for each group of rows.

    Each problem has the loss that `quantile_regression` gives it alone. The problems run in
    parallel, and one that cannot be fitted does not stop the rest.

    Parameters
    ----------
    X : array-like, data frame or SciPy sparse matrix of shape (n, p) or (n,), or str
        The covariates, without a column of ones.
        Or a formula, as in `rq`, with its data frame as the second argument.
    y : array-like or data frame of shape (n, m) or (n, ...), or (n,) with ``groups``
        One response in each column, or in each cell of a grid. The results have the grid's shape.
    tau : float or sequence of float, default 0.5
        Levels strictly between 0 and 1, the same for every problem.
    groups : array-like of shape (n,), optional
        A label for each row, such as a number, a string or a date. Groups may differ in size and
        their rows may be in any order. The results are in the sorted order of the labels. With a
        formula, a column's name will do.
    weights : array-like of shape (n,), or that of ``y``, optional
        Non-negative weights: for each row, or for each entry of ``y``.
    missing : {"raise", "drop"}, default "raise"
        With "drop", each problem leaves out its own rows that have a NaN, a null or a masked value.
        Otherwise such a row makes its problem fail. A formula always leaves them out.
    axis : int, default 0
        The axis of ``y`` along which its rows lie. ``xarray.apply_ufunc`` puts that last, at -1.
    fit_intercept : bool, default True
        Whether to fit an intercept, which is then the first coefficient.
    threads : int, optional
        The most threads to use. The result has the same bits for any count.
    progress : bool, optional
        Whether to show a progress bar. By default long work shows one in a terminal or notebook.
    data : data frame, optional
        A formula's data, if it is not the second argument.
    context : dict, optional
        Where a formula's names that are not columns are looked up. The default is the caller's.

    Returns
    -------
    QuantileFits

    Raises
    ------
    ValueError, TypeError
        For bad input that all the problems share. A fault in one problem's own data, such as
        fewer rows of positive weight than coefficients, goes to its ``status``.

    Warns
    -----
    FailedFitWarning
        Once, if any problem failed.
    CollinearityWarning
        Once, if any problem has collinear columns.

    Examples
    --------
    >>> import taufit as tf
    >>> tf.quantile_regression_many([1, 2, 3], [[2, 5], [3, 3], [4, 1]]).coef.round(6)
    array([[ 1.,  1.],
           [ 7., -2.]])
    >>> fits = tf.quantile_regression_many([1, 2, 1, 3], [2, 3, 5, 1], groups=list("bbaa"))
    >>> fits.labels.tolist(), fits.predict([2, 2], groups=["b", "a"]).round(6).tolist()
    (['a', 'b'], [3.0, 3.0])
    """
    (levels, single), count = as_levels(tau), as_threads(threads)
    drop, shape = drops_missing(missing), None
    if isinstance(axis, bool) or not isinstance(axis, (int, np.integer)):
        raise TypeError(f"axis must be an integer, not {axis!r}")
    if not isinstance(X, str) and y is not None and not library_of(y):
        y, weights, shape = _as_columns(y, weights, axis)
    elif axis != 0:
        raise ValueError("axis applies only to an array; the rows of a frame are its first axis")
    schema, x, responses, masses, encoded = _read(
        X, y, data, context, weights, fit_intercept, groups
    )
    codes, labels = encoded or (None, _response_labels(schema, responses))

    m, unit = len(labels), "response" if codes is None else "group"
    options = Options(levels, schema.intercept, count)
    with reporting(progress, m, unit) as options.report:
        outputs = solve_batch(Problems(x, responses, masses, codes, None, drop), m, options)

    def label(position: int) -> object:
        return tuple(map(int, np.unravel_index(position, shape))) if shape else labels[position]

    warn_of_failures(outputs.failures, m, unit, label)
    if np.count_nonzero(aliased := outputs.aliased):
        where = f" in {aliased.any(axis=1).sum():,} of {m:,} {unit}s (see .aliased)"
        warn_of_aliased(schema, np.flatnonzero(aliased.any(axis=0)).tolist(), where)
    batch = Batch(
        tau=levels[0] if single else levels,
        outputs=outputs,
        labels=labels,
        shape=list(shape or [m]),
        grouped=codes is not None,
        group_column=groups if isinstance(groups, str) else None,
    )
    return QuantileFits(schema, batch, count)


def _as_columns(y: Any, weights: Any, axis: int) -> tuple[Any, Any, tuple[int, ...] | None]:
    """Return y and the weights with a column for each response, and any grid's shape."""

    def rows_first(values: Any, name: str) -> Any:
        array = as_array(values, name, math.inf)
        if array.ndim < 3 and (axis == 0 or (array.ndim == 1 and name != "y")):
            return array
        if not -array.ndim <= axis < array.ndim:
            raise ValueError(f"axis is {axis}, but {name} has the shape {array.shape}")
        return np.moveaxis(as_numbers(array, name), axis, 0)

    y = rows_first(y, "y")
    if weights is not None and not library_of(weights):
        weights = rows_first(weights, "weights")
    if y.ndim < 3:
        return y, weights, None
    flat = (len(y), math.prod(y.shape[1:]))
    if np.ndim(weights) > 1:
        if weights.shape != y.shape:
            raise ValueError("weights must have one value for each row, or the shape of y")
        weights = weights.reshape(flat)
    return y.reshape(flat), weights, y.shape[1:]


def _read(
    X: Any, y: Any, data: Any, context: Any, weights: Any, fit_intercept: object, groups: Any
) -> _Problems:
    if isinstance(X, str):
        given = read(X, y, data, context, weights, fit_intercept, reserved=[groups])
        assert given.source is not None
        rows = given.data
        masses = None if rows.weights is None else Table(rows.weights, "weights")
        encoded = None if groups is None else given.source.labels(groups, "groups")
        return _Problems(given.schema, rows.x, Table(rows.y, "y"), masses, encoded)
    require_arrays(y, data, context)
    require_column(groups, "groups")
    x, responses = as_design(X, "X").dense(), Table(y, "y")
    masses = None if weights is None else Table(weights, "weights")
    encoded = None if groups is None else as_labels(groups, "groups")
    schema = schema_of(x, None if groups is None else y, fit_intercept)
    _require_shapes(x, responses, masses, None if encoded is None else len(encoded[0]))
    require_same_index({"X": X, "y": y, "weights": weights, "groups": groups})
    return _Problems(schema, x, responses, masses, encoded)


def _response_labels(schema: Schema, y: Table) -> NDArray[Any]:
    names = [schema.response] if schema.formula else y.names
    return np.arange(y.columns) if names is None else np.array(names, dtype=object)


def _require_shapes(x: Table, y: Table, weights: Table | None, labelled_rows: int | None) -> None:
    require_rows(x.rows, y.rows, "X")
    if weights is not None:
        require_rows(weights.rows, y.rows, "weights")
    if labelled_rows is not None:
        require_rows(labelled_rows, y.rows, "groups")
    if y.columns == 0:
        raise ValueError("y has no columns")
    if labelled_rows is not None and y.columns != 1:
        raise ValueError(f"with groups, y must be one column, but has shape {(y.rows, y.columns)}")
    if weights is None or weights.columns == 1:
        return
    if weights.columns != y.columns:
        raise ValueError(
            f"weights must be one column, or one for each of the {y.columns} of y, "
            f"but has {weights.columns}"
        )
    if weights.names and y.names and weights.names != y.names:
        raise ValueError(
            "y and weights have different column names. Align them, or pass weights.to_numpy() "
            "to match columns by position"
        )
