"""Linear quantile regression."""

from typing import Any

from taufit import _core
from taufit._input.arguments import as_flag, as_levels, as_threads
from taufit._input.arrays import is_dask
from taufit._input.data import Data, Table, column_names
from taufit._input.sparse import SparseTable, keep_sparse
from taufit._progress import reporting
from taufit._quantile.method import PreprocessingSolver, as_method
from taufit._quantile.result import QuantileFit
from taufit._quantile.start import as_start
from taufit._quantile.structure import Request, Structure, as_structure
from taufit._warnings import warn

# A warning lists at most this many columns; `aliased` has them all.
_LISTED_COLUMNS = 20


class CollinearityWarning(UserWarning):
    """Some columns are combinations of earlier ones, and their coefficients were set to 0."""


def quantile_regression(
    X: Any,
    y: Any,
    tau: Any = 0.5,
    *,
    weights: Any = None,
    fit_intercept: bool = True,
    method: str | PreprocessingSolver = "auto",
    start: Any = None,
    absorb: Any = None,
    l1: Any = 0.0,
    bounds: Any = None,
    constraints: Any = None,
    noncrossing: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
) -> QuantileFit:
    """Fit a linear model for the ``tau`` quantile of ``y`` given ``X``, exactly.

    The coefficients b minimise ::

        sum_i  w_i * max(tau * r_i, (tau - 1) * r_i),      r_i = y_i - x_i'b.

    The solution is a vertex of this linear program, and its dual proves it optimal. If several
    are optimal, the one with the lowest weighted mean fitted value is returned, and among those
    the one with the smallest coefficients, from the last to the first.

    Parameters
    ----------
    X : array-like, data frame or SciPy sparse matrix of shape (n, p) or (n,)
        The covariates, without a column of ones. One dimension makes one column. X, y and the
        weights may be Dask arrays or data frames, which are never collected.
    y : array-like of shape (n,)
        The response.
    tau : float or sequence of float, default 0.5
        Levels strictly between 0 and 1. With a sequence, the results for each level gain a
        leading axis, in the order given.
    weights : array-like of shape (n,), optional
        Non-negative weights. A weight of 2 is the same as repeating the row.
    fit_intercept : bool, default True
        Whether to fit an intercept, which is then the first coefficient.
    method : {"auto", "br", "fn", "pfn"} or PreprocessingSolver, default "auto"
        The Barrodale-Roberts simplex, the Frisch-Newton interior point, or Portnoy-Koenker
        preprocessing; "auto" picks by size. The choice changes the time, never the loss.
    start : QuantileFit or array-like, optional
        Where the search begins: an earlier fit on the same columns, whose nearest level is used,
        or coefficients in the layout of ``coef``, for all levels or for each. It changes the time,
        never the loss.
    absorb : array-like of shape (n,), or several, optional
        Group labels, as columns, or in a list or a dict. Each set is fitted exactly as fixed
        effects, which ``fit.effects`` holds. They take the place of the intercept.
    l1 : float or array-like of shape (p,), default 0
        The lasso: the objective is the weighted mean loss plus ``sum(l1 * abs(slopes))``.
    bounds : scipy.optimize.Bounds, optional
        Limits on ``coef``. A number limits every slope and spares the intercept. An array has an
        entry for each coefficient, the intercept first.
    constraints : scipy.optimize.LinearConstraint or a list of them, optional
        Inequalities and equalities on ``coef``, the intercept included.
    noncrossing : bool, default False
        Whether to fit the levels jointly, so that they cannot cross at any row of X.
    threads : int, optional
        The most threads to use. The default is ``RAYON_NUM_THREADS``, else ``OMP_NUM_THREADS``,
        else the cores available. The result has the same bits for any count. On Dask, it is the
        threads of each task, and 1 by default.
    progress : bool, optional
        Whether to show a progress bar over the levels. By default a long grid shows one in a
        terminal or notebook.

    Returns
    -------
    QuantileFit
        A `SparseFit` with ``absorb`` or a sparse X, unless the options call for a dense copy of
        that. Otherwise a `RestrictedFit` with ``l1``, ``bounds``, ``constraints`` or
        ``noncrossing``.

    Raises
    ------
    ValueError, TypeError
        For bad input, naming the argument and the first bad row or column.
    SolverError
        If the solution could not be proved optimal.

    Warns
    -----
    CollinearityWarning
        If columns are combinations of earlier ones. Their coefficients are 0.

    Examples
    --------
    >>> import taufit as tf
    >>> x, y = range(1, 10), [2, 1, 5, 4, 9, 6, 8, 15, 10]
    >>> fit = tf.quantile_regression(x, y, 0.5)
    >>> fit.coef.round(6), round(fit.loss, 6)
    (array([1., 1.]), 7.0)
    >>> tf.quantile_regression(x, y, [0.1, 0.75]).coef.round(6)
    array([[-1.5 ,  1.25],
           [ 0.25,  1.75]])
    """
    structure = as_structure(absorb, l1, bounds, constraints, noncrossing)
    if is_dask(X, y, weights):
        from taufit._dask.regression import solve_on_dask
        from taufit._dask.rows import DaskRows

        rows = DaskRows(X, y, weights)
        return solve_on_dask(rows, tau, fit_intercept, method, threads, start, progress, structure)
    data = Data(keep_sparse(X, "X"), y, weights)
    return solve(data, tau, fit_intercept, method, threads, start, progress, structure)


def solve(
    data: Data,
    tau: object,
    fit_intercept: object,
    method: object,
    threads: object,
    start: object = None,
    progress: object = None,
    structure: Structure | None = None,
    stacklevel: int = 3,
) -> QuantileFit:
    """Check the options and fit. By default, warnings point at the caller of the caller."""
    levels, single = as_levels(tau)
    intercept = as_flag(fit_intercept, "fit_intercept")
    name, settings = as_method(method)
    count = as_threads(threads)
    if type(data.x) is SparseTable and (structure or Structure()).wants_dense(data.x, name, start):
        data.x = data.x.dense()
    x = data.x
    if structure is not None or type(x) is SparseTable:
        request = Request(data, levels, single, intercept, name, settings, count, start, progress)
        return (structure or Structure()).solve(request, stacklevel + 1)
    if not intercept:
        require_columns(x)
    coef = None if start is None else as_start(start, x, levels, intercept)
    arguments = (x.values, data.y, data.weights, levels, intercept, name, settings, count, coef)
    try:
        # One level has no parts to count, and even an idle context would show in a small fit.
        if single and progress is None:
            solution = _core.fit(*arguments)
        else:
            with reporting(progress, len(levels), "level") as report:
                solution = _core.fit(*arguments, report)
    except _core.BadValue as error:
        raise data.explain(error) from None
    if aliased := solution[1]:
        warn(collinearity_warning(x, aliased, intercept), stacklevel=stacklevel)
    return QuantileFit(data, levels, single, intercept, count, solution)


def require_columns(x: Table) -> None:
    """Raise if a model without an intercept would have no coefficients."""
    if not x.columns:
        raise ValueError("X has no columns and fit_intercept is False, so there is nothing to fit")


def collinearity_warning(
    x: Table, aliased: list[int], intercept: bool, where: str = "", absorbing: bool = False
) -> CollinearityWarning:
    """Return the warning that names the columns at these positions among the coefficients."""
    names = column_names(x.names, x.columns)
    listed = ", ".join(repr(names[position - intercept]) for position in aliased[:_LISTED_COLUMNS])
    if len(aliased) > _LISTED_COLUMNS:
        listed += f" and {len(aliased) - _LISTED_COLUMNS} more"
    earlier = "the intercept and earlier columns" if intercept else "earlier columns"
    earlier = "the fixed effects and earlier columns" if absorbing else earlier
    return CollinearityWarning(
        f"X has collinear columns{where}. Dropped as combinations of {earlier}, "
        f"with coefficient 0: {listed}"
    )
