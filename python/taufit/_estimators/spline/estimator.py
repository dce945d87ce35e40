"""Fitting a total-variation spline."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from taufit import _core
from taufit._base.arguments import as_levels, as_threads
from taufit._base.options import Options
from taufit._base.progress import reporting
from taufit._base.types import Floats
from taufit._estimators.spline.curve import Curve
from taufit._estimators.spline.options import as_penalties, as_shape, signs
from taufit._estimators.spline.result import QuantileSpline
from taufit._fit.given import of_arrays, read, require_arrays
from taufit._input.alignment import by_name
from taufit._input.data import Data


class Problem(NamedTuple):
    """Contiguous columns, each level's penalty or None to choose it, and the `signs` of a shape."""

    x: Floats
    y: Floats
    weights: Floats | None
    penalties: Sequence[float | None]
    monotone: int
    curvature: int


def quantile_spline(
    x: Any,
    y: Any = None,
    tau: Any = 0.5,
    *,
    data: Any = None,
    penalty: Any = None,
    shape: str | Sequence[str] | None = None,
    weights: Any = None,
    threads: int | None = None,
    progress: bool | None = None,
    context: Mapping[str, Any] | None = None,
) -> QuantileSpline:
    """Fit a quantile of ``y`` as a curve in ``x``, smoothed by total variation.

    The curve g is linear between the distinct values of ``x``, and exactly minimises::

        sum(weights * rho_tau(y - g(x))) + penalty / 2 * sum(abs(diff(slopes of g)))

    Parameters
    ----------
    x, y : array-like of shape (n,), or str
        In any order. Ties are allowed.
        Or a formula, as in `rq`, with its data frame as the second argument.
    tau : float or sequence of floats, default 0.5
        Levels strictly between 0 and 1. Each is fitted by itself.
    penalty : float or sequence of floats, optional
        One for all levels or one for each, in the units of ``x`` times those of the weights. It is
        ``lambda`` in R's ``rqss``. Zero does no smoothing, and a large one gives a line. By
        default each level's is chosen by five-fold cross-validation of the check loss.
    shape : {"increasing", "decreasing", "convex", "concave"} or a pair of them, optional
        For example ``("increasing", "concave")``. None of them is strict.
    weights : array-like of shape (n,), optional
        Non-negative weights. A row of zero weight is left out.
    threads : int, optional
        The most threads to use, for levels and folds. The result does not depend on it.
    progress : bool, optional
        Whether to show a bar that counts levels. By default, long work in a terminal shows one.
    data : data frame, optional
        A formula's data, if it is not the second argument.
    context : dict, optional
        Where a formula's names that are not columns are looked up. The default is the caller's.

    Returns
    -------
    QuantileSpline

    Raises
    ------
    SolverError
        If the curve could not be proved optimal.

    References
    ----------
    Koenker, Ng and Portnoy (1994), Quantile smoothing splines, Biometrika.

    Examples
    --------
    >>> import taufit as tf
    >>> fit = tf.quantile_spline([0, 1, 2, 3, 4, 5, 6], [0, 2, 4, 6, 7, 8, 9], penalty=1)
    >>> fit.knots, fit.values
    (array([0., 3., 6.]), array([0., 6., 9.]))
    >>> fit.predict([1.5, 8])
    array([ 3., 11.])
    """
    levels, single = as_levels(tau)
    names = as_shape(shape)
    penalty = by_name(penalty, "penalty", levels)
    penalties = [None] * len(levels) if penalty is None else as_penalties(penalty, len(levels))
    if isinstance(x, str):
        given = read(x, y, data, context, weights, fit_intercept=True)
    else:
        require_arrays(y, data, context)
        given = of_arrays(Data(x, y, weights, "x"), fit_intercept=True)
    rows = given.data
    if rows.x.columns != 1 and given.source:
        raise ValueError(f"a spline's formula must make one column, not {rows.x.names}")
    x, y, weights = (
        None if column is None else np.ascontiguousarray(column, np.float64)
        for column in (rows.x.only_column(), rows.y, rows.weights)
    )
    problem = Problem(x, y, weights, penalties, *signs(names))
    options = Options(levels, False, as_threads(threads))
    try:
        with reporting(progress, len(levels), "level") as options.report:
            fits = _core.quantile_spline(problem, options)
    except _core.BadValue as error:
        raise rows.explain(error) from None
    curves = [
        Curve(level, fit.knots, fit.values, fit.penalty, fit.loss)
        for level, fit in zip(levels, fits, strict=True)
    ]
    schema, duals = given.schema._replace(intercept=False), [fit.dual for fit in fits]
    return QuantileSpline(schema, curves, single, names, rows, duals)
