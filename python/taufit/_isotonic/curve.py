"""A curve through knots: evaluation, inverse, and the saved form."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._base.arguments import as_choice, as_threads
from taufit._base.extras import axes_or_new, import_extra
from taufit._base.memory import allocate
from taufit._base.public import public
from taufit._base.saved import Saved
from taufit._base.types import Floats
from taufit._input.arrays import is_dask
from taufit._input.data import as_vector, require_rows, require_same_index
from taufit._input.points import Points
from taufit._isotonic.log_scale import from_log, to_log

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INTERPOLATIONS = ("linear", "step")
OUT_OF_BOUNDS = ("clip", "nan", "raise")


class Curve(Saved):
    """A function of one variable through knots. A subclass says what shape they must have."""

    _saved: ClassVar = {"interpolation": str, "out_of_bounds": str, "x": Floats, "y": Floats}
    _version, _noun = 1, "curve"
    _x: Floats
    _y: Floats
    _interpolation: str
    _out_of_bounds: str

    def __init__(
        self, x: Any, y: Any, *, interpolation: str = "linear", out_of_bounds: str = "clip"
    ) -> None:
        _hold(
            self,
            *_as_knots(x, y),
            as_choice(interpolation, "interpolation", (*INTERPOLATIONS, "log")),
            as_choice(out_of_bounds, "out_of_bounds", OUT_OF_BOUNDS),
        )
        self._require_shape(self._y)
        if self._interpolation == "log" and self._x[0] <= 0:
            raise ValueError(f"x must be positive for interpolation='log', not {self._x[0]:g}")

    @property
    def x(self) -> NDArray[np.float64]:
        """The positions of the knots, strictly increasing."""
        return self._x

    @property
    def y(self) -> NDArray[np.float64]:
        """The values at the knots."""
        return self._y

    @property
    def interpolation(self) -> str:
        """How the knots are joined: "linear", "step" or "log"."""
        return self._interpolation

    @property
    def out_of_bounds(self) -> str:
        """What a point beyond the knots gives: "clip", "nan" or "raise"."""
        return self._out_of_bounds

    def __call__(self, x: Any, *, threads: int | None = None) -> Any:
        """Return the curve's values.

        Parameters
        ----------
        x : float or array-like of any shape
        threads : int, optional
            The most threads to use. The result does not depend on it.

        Returns
        -------
        float or ndarray
            In the shape of ``x``; one dimension for a data frame, which must have one column.
            For a Dask collection, a lazy Dask array.
        """
        if is_dask(x):
            from taufit._dask.partitions import lazily, stand_in

            shape = Points(stand_in(x, "x"), "x").shape[1:]
            return lazily(partial(self, threads=as_threads(threads) or 1), x, shape)
        return evaluate(self, Points(x, "x"), self._out_of_bounds, threads)

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the curve. This needs the ``plot`` extra.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default, the axes of a new figure.
        **style
            Passed to ``Axes.plot``.

        Returns
        -------
        matplotlib.axes.Axes
        """
        ax = axes_or_new(ax, "x", "y")
        defaults: dict[str, Any] = {"marker": "o"} if len(self._x) == 1 else {}
        if self._interpolation == "step":
            defaults["drawstyle"] = "steps-post"
        elif self._interpolation == "log":
            ax.set_xscale("log")
        ax.plot(self._x, self._y, **(defaults | style))
        return ax

    def _check(self) -> None:
        options = {"interpolation": self._interpolation, "out_of_bounds": self._out_of_bounds}
        Curve.__init__(self, self._x, self._y, **options)

    def _require_shape(self, y: NDArray[np.float64]) -> None:
        raise NotImplementedError

    def to_frame(self) -> Any:
        """Return a pandas frame with the columns x and y, and a row for each knot."""
        return import_extra("pandas", "formula", "to_frame").DataFrame({"x": self._x, "y": self._y})

    def __repr__(self) -> str:
        x, y = self._x, self._y
        return (
            f"{type(self).__name__}: {len(x):,} knot{'s' * (len(x) > 1)}, {self._interpolation}, "
            f"from ({x[0]:g}, {y[0]:g}) to ({x[-1]:g}, {y[-1]:g})"
        )


@public
class IsotonicCurve(Curve):
    """A monotone function of one variable. `isotonic_curve` fits one; call it to predict.

    Parameters
    ----------
    x, y : array-like of shape (k,)
        The knots: ``x`` strictly increasing, and ``y`` never falling or never rising.
    interpolation : {"linear", "step", "log"}, default "linear"
        A step holds from its knot up to the next. "log" is linear in log x, for positive knots.
    out_of_bounds : {"clip", "nan", "raise"}, default "clip"
        What a point beyond the knots gives: the value at the nearest end, NaN or a ValueError.

    Attributes
    ----------
    x, y : ndarray of shape (k,)
        The knots, read-only.
    interpolation, out_of_bounds : str

    Examples
    --------
    >>> import taufit as tf
    >>> curve = tf.IsotonicCurve([1, 2, 3], [0, 0.5, 1])
    >>> curve([0, 1.5, 4])
    array([0.  , 0.25, 1.  ])
    >>> curve.inverse(0.75)
    2.5
    """

    def inverse(self, y: Any, *, threads: int | None = None) -> Any:
        """Return the least x in the fitted range at which the curve reaches or passes ``y``.

        Parameters
        ----------
        y : float or array-like of any shape
        threads : int, optional

        Returns
        -------
        float or ndarray
            In the shape of ``y``; NaN where it is outside the range of the curve's values.
        """
        points = Points(y, "y")
        return points.shaped(_map(self, _core.invert, points, threads))

    def _require_shape(self, y: NDArray[np.float64]) -> None:
        if (wrong := y[1:] < y[:-1] if y[0] <= y[-1] else y[1:] > y[:-1]).any():
            raise ValueError(f"y must be monotone, but is not at row {wrong.argmax() + 1}")


def _as_knots(x: Any, y: Any) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return private copies of knots that a user gave."""
    given = {"x": x, "y": y}
    x, y = (Points(as_vector(data, name), name).finite().copy() for name, data in given.items())
    require_rows(len(x), len(y), "x")
    require_same_index(given)
    if (wrong := x[1:] <= x[:-1]).any():
        raise ValueError(f"x must be strictly increasing, but is not at row {wrong.argmax() + 1}")
    return x, y


def evaluate(curve: Curve, points: Points, out_of_bounds: str, threads: int | None) -> Any:
    """Return the curve's values in the shape of the points."""
    values = _map(curve, _core.interpolate, points, threads)
    if out_of_bounds != "clip":
        # Arrays, since NumPy 1 would round a scalar to compare it with float32 points.
        outside = (points.flat < curve.x[:1]) | (points.flat > curve.x[-1:])
        if out_of_bounds == "nan":
            values[outside] = np.nan
        elif outside.any():
            first = int(outside.argmax())
            raise ValueError(
                f"{points.name} is {points.flat[first]} at {points.place(first)}, outside the "
                f"fitted range from {curve.x[0]} to {curve.x[-1]}"
            )
    return points.shaped(values)


def _map(
    curve: Curve, read: Callable[..., None], points: Points, threads: int | None
) -> NDArray[np.float64]:
    out = allocate(points.flat.shape, "the curve's values")
    step = curve.interpolation == "step"
    knots, at, log = curve.x, points.flat, curve.interpolation == "log"
    if log:
        knots, at = to_log(knots), at if read is _core.invert else to_log(points.finite())
    try:
        read(knots, curve.y, step, at, out, as_threads(threads))
    except _core.BadValue as error:
        raise points.not_finite(error.args[1]) from None
    return from_log(out, curve.x) if log and read is _core.invert else out


def fitted_curve(x: Floats, y: Floats, interpolation: str, out_of_bounds: str) -> IsotonicCurve:
    """Wrap the core's knots, which need no copy and no check."""
    curve = IsotonicCurve.__new__(IsotonicCurve)
    _hold(curve, x, y, interpolation, out_of_bounds)
    return curve


def _hold(curve: Curve, x: Floats, y: Floats, interpolation: str, out_of_bounds: str) -> None:
    x.flags.writeable = y.flags.writeable = False
    vars(curve).update(_x=x, _y=y, _interpolation=interpolation, _out_of_bounds=out_of_bounds)
