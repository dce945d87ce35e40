"""Nonlinear quantile regression: from the user's arguments to a search at each level."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from taufit import _core
from taufit._base.arguments import as_count, as_levels, as_threads
from taufit._base.progress import reporting
from taufit._base.types import Floats
from taufit._base.warnings import CollinearityWarning, warn
from taufit._estimators.nonlinear.function import Evaluator, Function
from taufit._estimators.nonlinear.jacobian import Jacobian
from taufit._estimators.nonlinear.parameters import as_parameters
from taufit._estimators.nonlinear.result import Minima, NonlinearFit
from taufit._estimators.nonlinear.search import Outcome, Search
from taufit._estimators.nonlinear.training import Linearised
from taufit._fit.given import Given, read
from taufit._input.finite import response_and_weights
from taufit._model.model import Model


def nonlinear_quantile_regression(
    f: Callable[..., Any],
    x: Any,
    y: Any = None,
    tau: Any = 0.5,
    *,
    start: Any = None,
    bounds: Any = None,
    jac: Callable[..., Any] | None = None,
    weights: Any = None,
    max_steps: int = 500,
    data: Any = None,
    threads: int | None = None,
    progress: bool | None = None,
    context: Mapping[str, Any] | None = None,
) -> NonlinearFit:
    """Fit the quantiles of y by a function that is not linear in its parameters.

    It finds a local minimum of ``sum(w * rho_tau(y - f(x, *parameters)))``. Each step is an exact
    linear quantile regression within a trust region.

    Parameters
    ----------
    f : callable
        ``f(x, *parameters)`` returns a value for each row, as for ``scipy.optimize.curve_fit``.
    x : array-like, data frame or str
        f gets it as float64 in the same shape, which is (n,), (n, k) or (k, n); or as a pandas
        frame, if it is a frame. After a formula, f gets the one column, or a frame of several.
    y : array-like of shape (n,)
        The response, or the data frame of a formula.
    tau : float or sequence of float, default 0.5
        Levels strictly between 0 and 1.
    start : array-like, dict or NonlinearFit, optional
        A value for each parameter, or a row of them for each level. By default each is 1. A value
        beyond a bound is moved to it.
    bounds : pair or scipy.optimize.Bounds, optional
        ``(lower, upper)``, each a number or one for each parameter. f is called only within them.
        Equal bounds fix a parameter.
    jac : callable, optional
        ``jac(x, *parameters)`` returns the derivatives of f, of shape (n, p). By default they are
        found by differences.
    weights : array-like of shape (n,), optional
        Non-negative weights of the rows. With a formula, a column's name will do.
    max_steps : int, default 500
        The most steps of a search from the start.
    data : data frame, optional
        A formula's data, if it is not the third argument.
    threads, progress : optional
        As in `quantile_regression`.
    context : dict, optional
        Where a formula's names that are not columns are looked up. The default is the caller's.

    Returns
    -------
    NonlinearFit

    Raises
    ------
    ValueError, TypeError
        For bad input; if f is not finite at the start or returns the wrong shape; or if ``jac`` is
        not its derivative. What f itself raises is passed on, with a note of the parameters.
    SolverError
        If the search does not converge.

    Warns
    -----
    CollinearityWarning
        If the data do not determine some parameters. They stay where the search left them.

    Examples
    --------
    >>> import taufit as tf
    >>> conc = [0.02, 0.02, 0.06, 0.06, 0.11, 0.11, 0.22, 0.22, 0.56, 0.56, 1.1, 1.1]
    >>> rate = [76, 47, 97, 107, 123, 139, 159, 152, 191, 201, 207, 200]
    >>> def michaelis_menten(conc, top, half):
    ...     return top * conc / (half + conc)
    >>> fit = tf.nonlinear_quantile_regression(michaelis_menten, conc, rate, start=[200, 0.1])
    >>> fit.names, round(fit.loss, 2)
    (['top', 'half'], 43.0)
    """
    if not callable(f):
        raise TypeError(f"f must be a function f(x, *parameters), not {type(f).__name__}")
    if not (jac is None or callable(jac)):
        raise TypeError(f"jac must be a function or None, not {type(jac).__name__}")
    (levels, single), workers = as_levels(tau), as_threads(threads)
    most_steps = as_count(max_steps, "max_steps", 1)
    names, starts, limits = as_parameters(f, start, bounds, levels)
    given, layout = _read(x, y, data, context, weights)
    function = Function(f, layout, [given.schema])
    response, shares = response_and_weights(given.data)
    jacobian = Jacobian(function.on(given.data.x, names), limits, jac)

    def search(level: float, shares: Floats) -> Search:
        return Search(jacobian, response, shares, level, most_steps, workers)

    found: list[Outcome] = []
    with reporting(progress, len(levels), "level") as report:
        for level, first in zip(levels, starts, strict=True):
            _require_finite(jacobian.evaluator, first)
            found.append(search(level, shares).run(first))
            _require_minimum(jacobian, found[-1], level)
            if report:
                report(len(found))
    coef = np.array([one.point.parameters for one in found])
    held, fixed = np.array([one.held for one in found]), limits.lower == limits.upper
    if lost := np.compress(held.any(axis=0) & ~fixed, names).tolist():
        warn(
            CollinearityWarning(
                f"the data do not determine {', '.join(map(repr, lost))}: at the fit, f does not "
                "change with them, or only as it does with other parameters. Simplify f, or try "
                "another start"
            )
        )

    def refit(drawn: Floats) -> Floats:
        draws = np.full(coef.shape, np.nan)
        for k, level in enumerate(levels if drawn.any() else []):
            again = search(level, drawn / drawn.max()).nearest(coef[k])
            if not again.failure and again.held.sum() <= held[k].sum():
                draws[k] = again.point.parameters
        return draws

    model = Model(
        schema=given.schema._replace(
            intercept=False, width=len(names), columns=names, formula=None
        ),
        tau=levels[0] if single else levels,
        coef=coef,
        aliased=np.flatnonzero(held.any(axis=0)).tolist(),
        title="Nonlinear quantile regression",
        unidentified="the search finds no minimum",
    )
    largest = 1.0 if given.data.weights is None else float(given.data.weights.max())
    minima = Minima(
        losses=[one.point.loss * largest for one in found],
        steps=[one.steps for one in found],
        held=held,
        binding=bool((((coef == limits.lower) | (coef == limits.upper)) & ~fixed).any()),
    )
    training = Linearised(model, given.data, given.source, workers, refit, jacobian)
    return NonlinearFit(model, training, function=function, bounds=limits, minima=minima)


def _read(
    x: Any, y: Any, data: Any, context: Mapping[str, Any] | None, weights: Any
) -> tuple[Given, str]:
    """Return the rows, and the layout in which f takes them."""
    plain = isinstance(x, (tuple, list, np.ndarray)) and np.ndim(y) > 0 and len(x) != len(y)
    turned = plain and len(x) > 0 and np.shape(x[0]) == (len(y),)
    given = read(np.transpose(x) if turned else x, y, data, context, weights, True)
    table = given.data.x
    if not table.columns:
        raise ValueError("x has no columns")
    if turned:
        return given, "columns"
    if table.columns == 1 if given.source else table.flat:
        return given, "vector"
    return given, "rows" if table.names is None else "frame"


def _require_finite(evaluator: Evaluator, start: Floats) -> None:
    values = evaluator.values(start)
    if (bad := np.flatnonzero(~np.isfinite(values))).size:
        raise ValueError(
            f"f returns {'NaN' if np.isnan(values[bad[0]]) else 'infinity'} at row {bad[0]} for "
            f"the start {evaluator.described(start)}; choose a start at which it is finite"
        )


def _require_minimum(jacobian: Jacobian, found: Outcome, tau: float) -> None:
    jacobian.require_right(found.point.parameters, found.point.values)
    if found.failure:
        raise _core.SolverError(
            f"the fit at tau = {tau:g} did not converge. It ended at "
            f"{jacobian.evaluator.described(found.point.parameters)}, and {found.failure}"
        )
