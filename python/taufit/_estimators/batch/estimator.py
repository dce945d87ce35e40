"""Many quantile regressions in one call: several responses, or groups of rows."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._base.arguments import as_levels, as_threads
from taufit._base.memory import allocate
from taufit._base.options import Options
from taufit._base.progress import reporting
from taufit._base.types import Floats, Integers, Mask
from taufit._base.warnings import FailedFitWarning, warn
from taufit._estimators.batch.result import Batch, Failure, QuantileFits
from taufit._fit.given import read, require_arrays, schema_of, warn_of_aliased
from taufit._input.data import Table, bad_value, require_rows, require_same_index
from taufit._input.labels import Encoded, as_labels, require_column
from taufit._input.sparse import as_design
from taufit._model.schema import Schema

# A warning gives the reasons of at most this many failures; `status` has them all.
_LISTED_FAILURES = 3


class _Problems(NamedTuple):
    """The rows of a batch, in which y and the weights may have several columns."""

    schema: Schema
    x: Table
    y: Table
    weights: Table | None
    groups: Encoded | None


class Problems(NamedTuple):
    """Each column of ``y``, or each group of the rows of its one column."""

    x: Table
    y: Table
    # One column, or one for each of y.
    weights: Table | None
    # Codes from 0, each in use.
    groups: Integers | None


class Outputs(NamedTuple):
    """The arrays of a `Batch` that the core fills."""

    coef: Floats
    loss: Floats
    unique: Mask
    aliased: Mask


def quantile_regression_many(
    X: Any,
    y: Any = None,
    tau: Any = 0.5,
    *,
    data: Any = None,
    groups: Any = None,
    weights: Any = None,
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
    y : array-like or data frame of shape (n, m), or (n,) with ``groups``
        One response in each column.
    tau : float or sequence of float, default 0.5
        Levels strictly between 0 and 1, the same for every problem.
    groups : array-like of shape (n,), optional
        A label for each row, such as a number, a string or a date. Groups may differ in size and
        their rows may be in any order. The results are in the sorted order of the labels. With a
        formula, a column's name will do.
    weights : array-like of shape (n,) or (n, m), optional
        Non-negative weights: for each row, or for each entry of ``y``.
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
    schema, x, responses, masses, encoded = _read(
        X, y, data, context, weights, fit_intercept, groups
    )
    codes, labels = encoded or (None, _response_labels(schema, responses))

    m, k, p = len(labels), len(levels), schema.intercept + x.columns
    coef, loss = allocate((m, k, p), "the coefficients"), allocate((m, k), "the losses")
    unique, aliased = np.empty((m, k), np.bool_), np.empty((m, p), np.bool_)
    problems, outputs = Problems(x, responses, masses, codes), Outputs(coef, loss, unique, aliased)
    options = Options(levels, schema.intercept, count)
    unit = "response" if codes is None else "group"
    try:
        with reporting(progress, m, unit) as options.report:
            errors = _core.fit_many(problems, options, outputs)
    except _core.BadValue as error:
        raise _explain(error, x) from None

    reasons = {position: str(_explain(error, x)) for position, error in errors}
    # A problem with too few rows has aliased columns, so most batches need no count.
    if np.count_nonzero(aliased):
        rows = _rows_with_weight(x.rows, masses, codes, m)
        short = np.flatnonzero((rows < p) & aliased.any(axis=1))
        coef[short], loss[short], unique[short], aliased[short] = np.nan, np.nan, False, False
        kind = "row(s)" if masses is None else "row(s) of positive weight"
        for position in short.tolist():
            reasons[position] = f"too few rows: {rows[position]} {kind} for {p} coefficients"
        reasons = dict(sorted(reasons.items()))
    if reasons:
        warn(_failure_warning(reasons, labels, unit))
    if np.count_nonzero(aliased):
        where = f" in {aliased.any(axis=1).sum():,} of {m:,} {unit}s (see .aliased)"
        warn_of_aliased(schema, np.flatnonzero(aliased.any(axis=0)).tolist(), where)
    batch = Batch(
        tau=levels[0] if single else levels,
        coef=coef,
        loss=loss,
        unique=unique,
        aliased=aliased,
        failures=list(map(Failure._make, reasons.items())),
        labels=labels,
        grouped=codes is not None,
        group_column=groups if isinstance(groups, str) else None,
    )
    return QuantileFits(schema, batch, count)


def _read(
    X: Any, y: Any, data: Any, context: Any, weights: Any, fit_intercept: object, groups: Any
) -> _Problems:
    if isinstance(X, str):
        given = read(X, y, data, context, weights, fit_intercept)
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


def _rows_with_weight(
    rows: int, weights: Table | None, groups: NDArray[np.int64] | None, problems: int
) -> NDArray[np.intp]:
    """Return the number of rows of positive weight in each problem."""
    if groups is not None:
        used = groups if weights is None else groups[weights.only_column() > 0]
        return np.bincount(used, minlength=problems)
    if weights is None:
        return np.full(problems, rows)
    columns = weights.values if isinstance(weights.values, list) else weights.values.T
    return np.broadcast_to([np.count_nonzero(column) for column in columns], problems)


def _explain(error: Exception, x: Table) -> Exception:
    if not isinstance(error, _core.BadValue):
        return error
    argument, row, _, value = error.args
    return x.explain(error) if argument == "X" else bad_value(argument, f"row {row}", value)


def _failure_warning(reasons: dict[int, str], labels: Any, unit: str) -> FailedFitWarning:
    listed = [f"{unit} {labels[at]}: {reasons[at]}" for at in list(reasons)[:_LISTED_FAILURES]]
    if len(reasons) > len(listed):
        listed.append(f"and {len(reasons) - len(listed):,} more")
    return FailedFitWarning(
        f"{len(reasons):,} of {len(labels):,} {unit}s could not be fitted, and have NaN "
        f"coefficients (see .status): {'; '.join(listed)}"
    )
