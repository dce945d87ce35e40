"""Fitting a total-variation spline."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from taufit import _core
from taufit._input.alignment import by_name
from taufit._input.arguments import as_levels, as_threads
from taufit._input.data import Data
from taufit._progress import reporting
from taufit._spline.curve import Curve
from taufit._spline.options import as_penalties, as_shape, signs
from taufit._spline.result import QuantileSpline


def quantile_spline(
    x: Any,
    y: Any,
    tau: Any = 0.5,
    *,
    penalty: Any = None,
    shape: str | Sequence[str] | None = None,
    weights: Any = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> QuantileSpline:
    """Fit a quantile of ``y`` as a curve in ``x``, smoothed by total variation.

    The curve g is linear between the distinct values of ``x``, and exactly minimises::

        sum(weights * rho_tau(y - g(x))) + penalty / 2 * sum(abs(diff(slopes of g)))

    Parameters
    ----------
    x, y : array-like of shape (n,)
        In any order. Ties are allowed.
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
    data = Data(x, y, weights, "x")
    x, y, weights = (
        None if column is None else np.ascontiguousarray(column, np.float64)
        for column in (data.x.only_column(), data.y, data.weights)
    )
    jobs: list[tuple[float, float | None]] = list(zip(levels, penalties, strict=True))
    try:
        with reporting(progress, len(levels), "level") as report:
            fits = _core.quantile_spline(
                x, y, weights, jobs, signs(names), as_threads(threads), report
            )
    except _core.BadValue as error:
        raise data.explain(error) from None
    curves = [Curve(level, *fit[:4]) for level, fit in zip(levels, fits, strict=True)]
    return QuantileSpline(curves, single, names, data, [fit[4] for fit in fits])
