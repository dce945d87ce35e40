"""Many quantile regressions in one call: several responses, or groups of rows."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._input.arguments import as_flag, as_levels, as_threads
from taufit._input.data import Table, bad_value, require_rows, require_same_index
from taufit._input.labels import as_labels
from taufit._input.sparse import as_design
from taufit._memory import allocate
from taufit._progress import reporting
from taufit._quantile.many_result import QuantileFits
from taufit._quantile.regression import collinearity_warning, require_columns

# A warning gives the reasons of at most this many failures; `status` has them all.
_LISTED_FAILURES = 3


class FailedFitWarning(UserWarning):
    """Some problems of a batch could not be fitted, and their coefficients are NaN."""


def quantile_regression_many(
    X: Any,
    y: Any,
    tau: Any = 0.5,
    *,
    groups: Any = None,
    weights: Any = None,
    fit_intercept: bool = True,
    threads: int | None = None,
    progress: bool | None = None,
) -> QuantileFits:
    """Fit one exact quantile regression for each column of ``y``, or for each group of rows.

    Each problem has the loss that `quantile_regression` gives it alone. The problems run in
    parallel, and one that cannot be fitted does not stop the rest.

    Parameters
    ----------
    X : array-like, data frame or SciPy sparse matrix of shape (n, p) or (n,)
        The covariates, without a column of ones.
    y : array-like or data frame of shape (n, m), or (n,) with ``groups``
        One response in each column.
    tau : float or sequence of float, default 0.5
        Levels strictly between 0 and 1, the same for every problem.
    groups : array-like of shape (n,), optional
        A label for each row, such as a number, a string or a date. Groups may differ in size and
        their rows may be in any order. The results are in the sorted order of the labels.
    weights : array-like of shape (n,) or (n, m), optional
        Non-negative weights: for each row, or for each entry of ``y``.
    fit_intercept : bool, default True
        Whether to fit an intercept, which is then the first coefficient.
    threads : int, optional
        The most threads to use. The result has the same bits for any count.
    progress : bool, optional
        Whether to show a progress bar. By default long work shows one in a terminal or notebook.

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
    levels, single = as_levels(tau)
    intercept, count = as_flag(fit_intercept, "fit_intercept"), as_threads(threads)
    x, responses = as_design(X, "X").dense(), Table(y, "y")
    masses = None if weights is None else Table(weights, "weights")
    codes, labels = (None, None) if groups is None else as_labels(groups, "groups")
    if not intercept:
        require_columns(x)
    _require_shapes(x, responses, masses, None if codes is None else len(codes))
    require_same_index({"X": X, "y": y, "weights": weights, "groups": groups})
    if labels is None:
        names = responses.names
        labels = np.arange(responses.columns) if names is None else np.array(names, dtype=object)

    m, k, p = len(labels), len(levels), intercept + x.columns
    coef, loss = allocate((m, k, p), "the coefficients"), allocate((m, k), "the losses")
    unique, aliased = np.empty((m, k), np.bool_), np.empty((m, p), np.bool_)
    weight_values = None if masses is None else masses.values
    problem = (x.values, responses.values, weight_values, codes, levels, intercept)
    outputs = (coef.ravel(), loss.ravel(), unique.ravel(), aliased.ravel())
    unit = "response" if codes is None else "group"
    try:
        with reporting(progress, m, unit) as report:
            failures = _core.fit_many(*problem, *outputs, count, report)
    except _core.BadValue as error:
        raise _explain(error, x) from None

    reasons = {position: str(_explain(error, x)) for position, error in failures}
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
        warnings.warn(_failure_warning(reasons, labels, unit), stacklevel=2)
    if np.count_nonzero(aliased):
        where = f" in {aliased.any(axis=1).sum():,} of {m:,} {unit}s (see .aliased)"
        positions = np.flatnonzero(aliased.any(axis=0)).tolist()
        warnings.warn(collinearity_warning(x, positions, intercept, where), stacklevel=2)
    return QuantileFits(
        _coef=coef,
        _loss=loss,
        _unique=unique,
        _aliased=aliased,
        _reasons=reasons,
        _labels=labels,
        _grouped=codes is not None,
        _column_names=x.names,
        _levels=levels,
        _single=single,
        _intercept=intercept,
        _threads=count,
    )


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
