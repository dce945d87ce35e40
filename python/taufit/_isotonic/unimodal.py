"""Fits that rise and then fall, as fitted values and as a curve that predicts."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._base.arguments import as_choice, as_flag, as_threads
from taufit._base.public import public
from taufit._input.data import Data
from taufit._isotonic.curve import INTERPOLATIONS, OUT_OF_BOUNDS, Curve
from taufit._isotonic.model import Model, as_bounds, as_loss, in_memory
from taufit._isotonic.series import Series, fit_short


@public
class UnimodalCurve(Curve):
    """A function that rises and then falls, or the reverse. `unimodal_curve` fits one.

    Parameters
    ----------
    x, y : array-like of shape (k,)
        The knots, with ``x`` strictly increasing.
    peak : bool, default True
        False for a valley.
    interpolation, out_of_bounds : str
        As in `IsotonicCurve`.

    Attributes
    ----------
    x, y : ndarray of shape (k,)
        The knots, read-only.
    mode : float
        Where the curve turns.
    peak : bool
    interpolation, out_of_bounds : str

    Examples
    --------
    >>> import taufit as tf
    >>> curve = tf.UnimodalCurve([0, 1, 3], [0, 4, 2])
    >>> curve([0.5, 2]), curve.mode
    (array([2., 3.]), 1.0)
    """

    _saved: ClassVar = {"peak": bool}
    _peak: bool

    def __init__(
        self,
        x: Any,
        y: Any,
        *,
        peak: bool = True,
        interpolation: str = "linear",
        out_of_bounds: str = "clip",
    ) -> None:
        vars(self).update(_peak=as_flag(peak, "peak"))
        super().__init__(x, y, interpolation=interpolation, out_of_bounds=out_of_bounds)

    @property
    def peak(self) -> bool:
        """Whether the curve rises first."""
        return self._peak

    @property
    def mode(self) -> float:
        """The x of the highest knot, or of a valley's lowest. Of several, their middle."""
        top = self._x[self._y == (self._y.max() if self._peak else self._y.min())]
        return float(top[0] / 2 + top[-1] / 2)

    def _require_shape(self, y: NDArray[np.float64]) -> None:
        y = y if self._peak else -y
        if (
            wrong := np.where(np.arange(len(y) - 1) < y.argmax(), y[1:] < y[:-1], y[1:] > y[:-1])
        ).any():
            shape = "rise and then fall" if self._peak else "fall and then rise"
            raise ValueError(f"y must {shape}, but does not at row {wrong.argmax() + 1}")


def unimodal_regression(
    y: Any,
    x: Any = None,
    *,
    weights: Any = None,
    peak: bool = True,
    loss: str = "squared",
    tau: float | None = None,
    y_min: float | None = None,
    y_max: float | None = None,
    axis: int = -1,
    groups: Any = None,
    threads: int | None = None,
) -> NDArray[np.float64]:
    """Return the values closest to ``y`` that rise and then fall.

    The turning point is the best one; of equally good ones, the earliest in x.

    Parameters
    ----------
    y, x, weights : array-like
        As in `isotonic_regression`, with one value of x for each response.
    peak : bool, default True
        False gives a valley: a fit that falls and then rises.
    loss : {"squared", "absolute", "quantile"}, default "squared"
        Of equally good fits with that turning point, absolute and quantile loss give the smallest.
    tau : float, optional
        The level of the quantile loss, strictly between 0 and 1.
    y_min, y_max : float, optional
        Bounds on the fitted values.
    axis, groups, threads
        As in `isotonic_regression`.

    Returns
    -------
    ndarray
        The fitted values, as float64 in the shape and order of ``y``.

    Examples
    --------
    >>> import taufit as tf
    >>> tf.unimodal_regression([1, 3, 2, 5, 1, 2])
    array([1. , 2.5, 2.5, 5. , 1.5, 1.5])
    >>> tf.unimodal_regression([4, 1, 2, 0, 5], peak=False)
    array([4. , 1.5, 1.5, 0. , 5. ])
    >>> tf.unimodal_regression([1, 3, 2, 5, 1, 2], loss="absolute")
    array([1., 2., 2., 5., 1., 1.])
    """
    model, threads = _as_model(peak, loss, tau, y_min, y_max), as_threads(threads)
    if groups is None and (fitted := fit_short(y, x, weights, axis, model, threads)) is not None:
        return fitted
    return Series(y, x, weights, groups, axis).fit(model, threads)


def unimodal_curve(
    x: Any,
    y: Any,
    *,
    weights: Any = None,
    peak: bool = True,
    loss: str = "squared",
    tau: float | None = None,
    y_min: float | None = None,
    y_max: float | None = None,
    interpolation: str = "linear",
    out_of_bounds: str = "clip",
    threads: int | None = None,
) -> UnimodalCurve:
    """Fit a curve that rises and then falls, and that can be read at new points.

    It passes through the values of `unimodal_regression`.

    Parameters
    ----------
    x, y : array-like of shape (n,)
        In any order. Rows with equal ``x`` share one value. Dask collections are read once, into
        memory.
    weights, peak, loss, tau, y_min, y_max
        As in `unimodal_regression`.
    interpolation, out_of_bounds, threads
        As in `isotonic_curve`.

    Returns
    -------
    UnimodalCurve
        It holds the knots, and no training rows.

    Examples
    --------
    >>> import taufit as tf
    >>> curve = tf.unimodal_curve([1, 2, 3, 4, 5], [1, 3, 2, 6, 2])
    >>> curve([2, 3.5]), curve.mode
    (array([2.5 , 4.25]), 4.0)
    """
    model = _as_model(peak, loss, tau, y_min, y_max)
    interpolation = as_choice(interpolation, "interpolation", INTERPOLATIONS)
    out_of_bounds = as_choice(out_of_bounds, "out_of_bounds", OUT_OF_BOUNDS)
    given = in_memory({"x": x, "y": y, "weights": weights}, "a unimodal curve")
    data = Data(given["x"], given["y"], given["weights"], "x")
    try:
        columns = (data.x.only_column(), data.y, data.weights)
        x, y = _core.isotonic_knots(*columns, model, False, as_threads(threads))
    except _core.BadValue as error:
        raise data.explain(error) from None
    return UnimodalCurve(x, y, peak=peak, interpolation=interpolation, out_of_bounds=out_of_bounds)


def _as_model(peak: object, loss: object, tau: object, y_min: object, y_max: object) -> Model:
    shape, (kind, level) = "peak" if as_flag(peak, "peak") else "valley", as_loss(loss, tau)
    if kind == "max":
        raise ValueError("a unimodal fit needs loss='squared', 'absolute' or 'quantile', not 'max'")
    return (shape, kind, level, *as_bounds(y_min, y_max))
