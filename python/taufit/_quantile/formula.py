"""Quantile regression from a formula and a data frame."""

import sys
from collections import ChainMap
from collections.abc import Mapping
from typing import Any

from taufit._input.arguments import as_threads
from taufit._quantile.given import Given
from taufit._quantile.method import PreprocessingSolver
from taufit._quantile.regression import solve
from taufit._quantile.result import QuantileFit
from taufit._quantile.structure import as_structure


def rq(
    formula: str,
    data: Any,
    tau: Any = 0.5,
    *,
    weights: Any = None,
    fit_intercept: bool = True,
    method: str | PreprocessingSolver = "auto",
    start: Any = None,
    l1: Any = 0.0,
    bounds: Any = None,
    constraints: Any = None,
    noncrossing: bool = False,
    threads: int | None = None,
    progress: bool | None = None,
    context: Mapping[str, Any] | None = None,
) -> QuantileFit:
    """Fit `quantile_regression` to the columns that a formula makes. Needs the ``formula`` extra.

    Rows with a missing value in a variable of the formula or in the weights are left out, and
    counted in ``fit.incomplete_rows``. ``fit.predict`` takes a frame, and encodes it with the
    levels, knots and centres of the fit.

    Parameters
    ----------
    formula : str
        Such as ``"log(wage) ~ education * region + bs(experience, df=5)"``. Its terms are Python
        expressions that can call any function in scope, so it must come from a source you trust.
        Fixed effects follow a bar: ``"y ~ x | firm + state:year"``.
    data : pandas, polars or Arrow data frame, or dict of columns
        The formula's variables.
    tau : float or sequence of float, default 0.5
        Levels strictly between 0 and 1.
    weights : str or array-like, optional
        A column's name, or a non-negative weight for each row of ``data``.
    fit_intercept : bool, default True
        False is the same as ``- 1`` in the formula.
    method, start, l1, bounds, constraints, noncrossing, threads, progress
        As in `quantile_regression`.
    context : dict, optional
        Where names that are not columns are looked up. The default is the caller's scope.

    Returns
    -------
    QuantileFit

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
    from taufit._formula.design import design

    if context is None:
        caller = sys._getframe(1)
        context = ChainMap(caller.f_locals, caller.f_globals)
    elif not isinstance(context, Mapping):
        raise TypeError(f"context must be a dict or None, not {type(context).__name__}")
    count = as_threads(threads)
    for hopeful in (True, False):
        made = design(formula, data, weights, fit_intercept, context, None, count, hopeful)
        structure = as_structure(made.absorbed or None, l1, bounds, constraints, noncrossing)
        try:
            fit = solve(made.data, tau, made.intercept, method, count, start, progress, structure)
            break
        except ValueError:
            # The core may have met a gap, whose row the second round leaves out.
            if not made.unchecked:
                raise
    Given(made.data, made.intercept, made).attach(fit)
    return fit
