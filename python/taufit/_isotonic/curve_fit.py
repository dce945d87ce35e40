"""Fitting a monotone curve that can be read at new points."""

from typing import Any

from taufit import _core
from taufit._base.arguments import as_choice, as_flag, as_threads
from taufit._input.arrays import is_dask
from taufit._input.data import Data
from taufit._isotonic.curve import INTERPOLATIONS, OUT_OF_BOUNDS, IsotonicCurve, fitted_curve
from taufit._isotonic.model import Model, as_model


def isotonic_curve(
    x: Any,
    y: Any,
    *,
    weights: Any = None,
    centered: bool = False,
    strict: bool = False,
    increasing: bool = True,
    loss: str = "squared",
    tau: float | None = None,
    y_min: float | None = None,
    y_max: float | None = None,
    interpolation: str = "linear",
    out_of_bounds: str = "clip",
    threads: int | None = None,
) -> IsotonicCurve:
    """Fit a monotone curve to ``y`` against ``x``.

    By default the curve passes through the values of `isotonic_regression`, and has a knot at the
    first and the last x of each of their levels.

    Parameters
    ----------
    x, y : array-like of shape (n,)
        In any order. Rows with equal ``x`` share one value. For squared loss they and the weights
        may be Dask collections, which are never collected.
    weights : array-like of shape (n,), optional
        Non-negative weights. A row of zero weight is left out.
    centered : bool, default False
        Centered isotonic regression: each level becomes one knot at its weighted mean x. The curve
        is then flat only beyond the outer levels' centres and at a bound; for binomial data, 0 and
        1 are bounds. It needs squared loss.
    strict : bool, default False
        Make the curve strictly monotone over the whole fitted range, so that calibration keeps the
        ranking of the scores. Each level becomes one knot, and the outer two lie at the ends.
    increasing : bool, default True
        False makes the curve fall as x rises.
    loss : {"squared", "absolute", "quantile", "max"}, default "squared"
        As in `isotonic_regression`.
    tau : float, optional
        The level of the quantile loss, strictly between 0 and 1.
    y_min, y_max : float, optional
        Bounds on the curve's values.
    interpolation : {"linear", "step"}, default "linear"
        A step holds from its knot up to the next. Centered and strict curves are linear.
    out_of_bounds : {"clip", "nan", "raise"}, default "clip"
        What a point beyond the fitted range gives: the value at the nearest end, NaN or an error.
    threads : int, optional
        The most threads to use. The result does not depend on it.

    Returns
    -------
    IsotonicCurve
        It holds the knots, and no training rows.

    Examples
    --------
    >>> import taufit as tf
    >>> curve = tf.isotonic_curve([1, 2, 3, 4], [1, 4, 2, 7])
    >>> curve.x, curve.y
    (array([1., 2., 3., 4.]), array([1., 3., 3., 7.]))
    >>> curve([0, 3.5])
    array([1., 5.])
    >>> tf.isotonic_curve([1, 2, 3, 4], [1, 4, 2, 7], centered=True).inverse(3)
    2.5
    """
    model = as_model(increasing, loss, tau, y_min, y_max)
    data = (x, y, weights) if is_dask(x, y, weights) else Data(x, y, weights, "x")
    return fit_curve(data, model, centered, strict, interpolation, out_of_bounds, threads)


def fit_curve(
    data: Data | tuple[Any, Any, Any],
    model: Model,
    centered: bool,
    strict: bool,
    interpolation: str,
    out_of_bounds: str,
    threads: int | None,
) -> IsotonicCurve:
    """Check the options of `isotonic_curve` against each other, and fit.

    A tuple holds x, y and the weights, of which one or more is a Dask collection.
    """
    centered, strict = as_flag(centered, "centered"), as_flag(strict, "strict")
    interpolation = as_choice(interpolation, "interpolation", INTERPOLATIONS)
    out_of_bounds = as_choice(out_of_bounds, "out_of_bounds", OUT_OF_BOUNDS)
    if centered and strict:
        raise ValueError("centered and strict place the knots differently: choose one")
    if (centered or strict) and interpolation != "linear":
        raise ValueError(f"{'centered' if centered else 'strict'} needs interpolation='linear'")
    if centered and model[1] != "squared":
        raise ValueError("centered needs loss='squared'")
    binomial = None
    if isinstance(data, tuple):
        from taufit._isotonic.dask import reduced

        data, binomial = reduced(*data, model, centered, as_threads(threads))
    columns = (data.x.only_column(), data.y, data.weights)
    try:
        if centered:
            x, y = _core.centered_knots(*columns, model, binomial, as_threads(threads))
        else:
            x, y = _core.isotonic_knots(*columns, model, strict, as_threads(threads))
    except _core.BadValue as error:
        raise data.explain(error) from None
    return fitted_curve(x, y, interpolation, out_of_bounds)
