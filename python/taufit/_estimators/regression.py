"""Linear quantile regression."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, overload

from taufit._base.arguments import as_threads
from taufit._estimators.linear.method import PreprocessingSolver
from taufit._estimators.linear.request import as_structure, require_no_cv
from taufit._estimators.linear.solve import solve
from taufit._fit.exact import QuantileFit
from taufit._fit.given import frame_of, read, require_arrays, schema_of, scope_of
from taufit._input.arrays import is_dask

if TYPE_CHECKING:
    from taufit._estimators.grouped.result import GroupedFits


@overload
def quantile_regression(
    X: Any, y: Any = None, tau: Any = 0.5, *, by: None = None, **options: Any
) -> QuantileFit: ...
@overload
def quantile_regression(
    X: Any, y: Any = None, tau: Any = 0.5, *, by: Any, **options: Any
) -> "GroupedFits": ...
def quantile_regression(  # type: ignore[misc]
    X: Any,
    y: Any = None,
    tau: Any = 0.5,
    *,
    data: Any = None,
    by: Any = None,
    weights: Any = None,
    fit_intercept: bool = True,
    method: str | PreprocessingSolver = "auto",
    start: Any = None,
    absorb: Any = None,
    l1: Any = 0.0,
    penalty: str = "lasso",
    bounds: Any = None,
    constraints: Any = None,
    noncrossing: bool = False,
    cv: Any = None,
    threads: int | None = None,
    progress: bool | None = None,
    context: Mapping[str, Any] | None = None,
) -> Any:
    """Fit a linear model for the ``tau`` quantile of ``y`` given ``X``, exactly.

    The coefficients b minimise ::

        sum_i  w_i * max(tau * r_i, (tau - 1) * r_i),      r_i = y_i - x_i'b.

    The solution is a vertex of this linear program, and its dual proves it optimal. If several
    are optimal, the one with the lowest weighted mean fitted value is returned, and among those
    the one with the smallest coefficients, from the last to the first.

    Parameters
    ----------
    X : array-like, data frame or SciPy sparse matrix of shape (n, p) or (n,), or str
        The covariates, without a column of ones. One dimension makes one column. X, y and the
        weights may be Dask arrays or data frames, which are never collected.
        Or a formula, as in `rq`, with its data frame as the second argument.
    y : array-like of shape (n,)
        The response.
    tau : float or sequence of float, default 0.5
        Levels strictly between 0 and 1. With a sequence, the results for each level gain a
        leading axis, in the order given.
    by : str or list of str, optional
        For a formula: fit each group by itself, as in `rq`.
    weights : array-like of shape (n,), optional
        Non-negative weights. A weight of 2 is the same as repeating the row.
    fit_intercept : bool, default True
        Whether to fit an intercept, which is then the first coefficient.
    method : {"auto", "br", "fn", "pfn"} or PreprocessingSolver, default "auto"
        The Barrodale-Roberts simplex, the Frisch-Newton interior point, or Portnoy-Koenker
        preprocessing; "auto" picks by size. The choice changes the time, never the loss.
    start : QuantileFit or array-like, optional
        Where the search begins: an earlier fit, whose nearest level is used, or coefficients in the
        layout of ``coef``, for all levels or for each. It changes the time, never the loss, and is
        ignored if it does not match the columns.
    absorb : array-like of shape (n,), or several, optional
        Group labels, as columns, or in a list or a dict. Each set is fitted exactly as fixed
        effects, which ``fit.effects`` holds. They take the place of the intercept.
    l1 : float or array-like of shape (p,), default 0
        The lasso: the objective is the weighted mean loss plus ``sum(l1 * abs(slopes))``.
    penalty : {"lasso", "scad", "mcp", "adaptive"}, default "lasso"
        The kind of penalty that ``l1`` sizes. The last three shrink large slopes less. They are
        fitted as repeated weighted lassos; SCAD and MCP end at a local optimum.
    bounds : scipy.optimize.Bounds, optional
        Limits on ``coef``. A number limits every slope and spares the intercept. An array has an
        entry for each coefficient, the intercept first.
    constraints : scipy.optimize.LinearConstraint, str or a list of them, optional
        Inequalities and equalities on ``coef``, the intercept included. Text is in the names of
        the coefficients, such as ``"a + b = 1"`` or ``"0 <= a <= b"``.
    noncrossing : bool, default False
        Whether to fit the levels jointly, so that they cannot cross at any row of X.
    cv : int, splitter or iterable of (train, test), optional
        For a formula with smooth terms: choose their penalties by cross-validation. A number makes
        that many blocks of consecutive rows. The default takes the rows to be independent.
    threads : int, optional
        The most threads to use. The default is ``RAYON_NUM_THREADS``, else ``OMP_NUM_THREADS``,
        else the cores available. The result has the same bits for any count. On Dask, it is the
        threads of each task, and 1 by default.
    progress : bool, optional
        Whether to show a progress bar over the levels. By default a long grid shows one in a
        terminal or notebook.
    data : data frame, optional
        A formula's data, if it is not the second argument.
    context : dict, optional
        Where a formula's names that are not columns are looked up. The default is the caller's.

    Returns
    -------
    QuantileFit
        An `AdditiveFit` with smooth terms. Otherwise a `SparseFit` with fixed effects, or a
        `RestrictedFit` with ``l1``, ``bounds``, ``constraints`` or ``noncrossing``. The storage of
        X plays no part in this.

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
    structure = as_structure(absorb, l1, bounds, constraints, noncrossing, penalty)
    if not isinstance(X, str):
        require_no_cv(cv)
        if by is not None:
            raise TypeError(
                "by applies only to a formula; for arrays, call "
                "quantile_regression_many(X, y, groups=...)"
            )
        if is_dask(X, y, weights):
            from taufit._estimators.linear.dask import DaskRows, solve_on_dask

            require_arrays(y, data, context)
            rows = DaskRows(X, y, weights)
            schema = schema_of(rows.x, y, fit_intercept)
            return solve_on_dask(rows, schema, tau, method, threads, start, progress, structure)
        effects = absorb is not None
        given = read(X, y, data, context, weights, fit_intercept, sparse=True, effects=effects)
        return solve(given, tau, method, threads, start, progress, structure)

    if absorb is not None:
        raise ValueError("absorb does not apply to a formula; write the effects after '|'")
    from taufit._estimators.formula import Asked, Call, fit_formula

    call = Call(X, frame_of(y, data), scope_of(context), weights, fit_intercept)
    asked = Asked(tau, method, as_threads(threads), start, progress, structure, cv)
    return fit_formula(call, asked, by)


@overload
def rq(
    formula: str, data: Any, tau: Any = 0.5, *, by: None = None, **options: Any
) -> QuantileFit: ...
@overload
def rq(formula: str, data: Any, tau: Any = 0.5, *, by: Any, **options: Any) -> "GroupedFits": ...
def rq(  # type: ignore[misc]
    formula: str,
    data: Any,
    tau: Any = 0.5,
    *,
    by: Any = None,
    weights: Any = None,
    fit_intercept: bool = True,
    method: str | PreprocessingSolver = "auto",
    start: Any = None,
    l1: Any = 0.0,
    penalty: str = "lasso",
    bounds: Any = None,
    constraints: Any = None,
    noncrossing: bool = False,
    cv: Any = None,
    threads: int | None = None,
    progress: bool | None = None,
    context: Mapping[str, Any] | None = None,
) -> Any:
    """Fit `quantile_regression` to the columns that a formula makes. Needs the ``formula`` extra.

    Rows with a missing value in a variable of the formula or in the weights are left out, and
    counted in ``fit.incomplete_rows``. ``fit.predict`` takes a frame, and encodes it with the
    levels, knots and centres of the fit.

    Parameters
    ----------
    formula : str
        Such as ``"log(wage) ~ education * region + bs(experience, df=5)"``. Its terms are Python
        expressions that can call any function in scope, so it must come from a source you trust.
        Fixed effects follow a bar: ``"y ~ x | firm + state:year"``. ``s(x)`` and ``te(x, z)``
        are smooth terms, which make an `AdditiveFit`.
    data : pandas, polars, Arrow or Dask data frame, or dict of columns
        The formula's variables. Of a Dask frame or a polars LazyFrame, only they are read.
    tau : float or sequence of float, default 0.5
        Levels strictly between 0 and 1.
    by : str, list of str or array-like, optional
        Keys that divide the rows into groups: names of columns, or a label for each row. Each group
        is fitted as if its rows were the whole frame. One that fails does not stop the rest.
    weights : str or array-like, optional
        A column's name, or a non-negative weight for each row of ``data``.
    fit_intercept : bool, default True
        False is the same as ``- 1`` in the formula.
    method, start, l1, penalty, bounds, constraints, noncrossing, cv, threads, progress
        As in `quantile_regression`.
    context : dict, optional
        Where names that are not columns are looked up. The default is the caller's scope.

    Returns
    -------
    QuantileFit
        Or `GroupedFits`, with ``by``.

    Raises
    ------
    ValueError, TypeError
        For a bad formula or bad data, naming the term and the row of ``data``.

    Warns
    -----
    CollinearityWarning
        If columns are combinations of earlier ones. Their coefficients are 0.

    Examples
    --------
    >>> import taufit as tf
    >>> data = {"y": [1, 2, 3, 6, 7, 8, 9], "x": [1, 2, 3, 1, 2, 3, None], "g": list("aaabbbb")}
    >>> fit = tf.rq("y ~ x + g", data)
    >>> fit.names, fit.coef.round(6).tolist(), fit.incomplete_rows
    (['Intercept', 'x', 'g[T.b]'], [0.0, 1.0, 5.0], 1)
    >>> fit.predict({"x": [10, None], "g": ["b", "a"]}).round(6)
    array([15., nan])
    """
    if not isinstance(formula, str):
        raise TypeError(f"formula must be a string such as 'y ~ x', not {type(formula).__name__}")
    return quantile_regression(
        formula,
        data,
        tau,
        by=by,
        weights=weights,
        fit_intercept=fit_intercept,
        method=method,
        start=start,
        l1=l1,
        penalty=penalty,
        bounds=bounds,
        constraints=constraints,
        noncrossing=noncrossing,
        cv=cv,
        threads=threads,
        progress=progress,
        context=context,
    )
