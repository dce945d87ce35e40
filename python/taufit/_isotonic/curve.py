"""A monotone curve through knots: evaluation, inverse, and the saved form."""

import json
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._input.arguments import as_choice, as_threads
from taufit._input.arrays import is_dask
from taufit._input.data import as_vector, require_rows, require_same_index
from taufit._isotonic.curve_points import Points
from taufit._isotonic.log_scale import from_log, to_log
from taufit._isotonic.plot import plot_curve
from taufit._memory import allocate
from taufit._saved import contents, from_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INTERPOLATIONS = ("linear", "step")
OUT_OF_BOUNDS = ("clip", "nan", "raise")

_FORMAT = "taufit.IsotonicCurve"
_VERSION = 1
_FIELDS = ("interpolation", "out_of_bounds", "x", "y")


class IsotonicCurve:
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

    __slots__ = ("_interpolation", "_out_of_bounds", "_x", "_y")

    def __init__(
        self, x: Any, y: Any, *, interpolation: str = "linear", out_of_bounds: str = "clip"
    ) -> None:
        self._hold(
            *_as_knots(x, y),
            as_choice(interpolation, "interpolation", (*INTERPOLATIONS, "log")),
            as_choice(out_of_bounds, "out_of_bounds", OUT_OF_BOUNDS),
        )
        if self._interpolation == "log" and self._x[0] <= 0:
            raise ValueError(f"x must be positive for interpolation='log', not {self._x[0]:g}")

    @classmethod
    def _fitted(
        cls, x: NDArray[np.float64], y: NDArray[np.float64], interpolation: str, out_of_bounds: str
    ) -> Self:
        """Wrap the core's knots, which need no copy and no check."""
        curve = cls.__new__(cls)
        curve._hold(x, y, interpolation, out_of_bounds)
        return curve

    def _hold(
        self, x: NDArray[np.float64], y: NDArray[np.float64], interpolation: str, out_of_bounds: str
    ) -> None:
        x.flags.writeable = y.flags.writeable = False
        self._x, self._y = x, y
        self._interpolation, self._out_of_bounds = interpolation, out_of_bounds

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
            from taufit._dask.partitions import stand_in
            from taufit._dask.prediction import lazily

            shape = Points(stand_in(x, "x"), "x").shape[1:]
            return lazily(partial(self, threads=as_threads(threads) or 1), x, shape)
        return self._evaluate(Points(x, "x"), threads)

    def _evaluate(self, points: Points, threads: int | None) -> Any:
        values = self._map(_core.interpolate, points, threads)
        if self._out_of_bounds != "clip":
            # Arrays, since NumPy 1 would round a scalar to compare it with float32 points.
            outside = (points.flat < self._x[:1]) | (points.flat > self._x[-1:])
            if self._out_of_bounds == "nan":
                values[outside] = np.nan
            elif outside.any():
                first = int(outside.argmax())
                raise ValueError(
                    f"{points.name} is {points.flat[first]} at {points.place(first)}, outside the "
                    f"fitted range from {self._x[0]} to {self._x[-1]}"
                )
        return points.shaped(values)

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
        return points.shaped(self._map(_core.invert, points, threads))

    def _map(
        self, read: Callable[..., None], points: Points, threads: int | None
    ) -> NDArray[np.float64]:
        out = allocate(points.flat.shape, "the curve's values")
        step = self._interpolation == "step"
        knots, at, log = self._x, points.flat, self._interpolation == "log"
        if log:
            knots, at = to_log(knots), at if read is _core.invert else to_log(points.finite())
        try:
            read(knots, self._y, step, at, out, as_threads(threads))
        except _core.BadValue as error:
            raise points.not_finite(error.args[1]) from None
        return from_log(out, self._x) if log and read is _core.invert else out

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
        return plot_curve(self, ax, style)

    def to_json(self) -> str:
        """Return the curve as JSON text, from which `from_json` restores every bit.

        Examples
        --------
        >>> import taufit as tf
        >>> text = tf.isotonic_curve([1, 2, 3], [0.3, 0.1, 0.7]).to_json()
        >>> tf.IsotonicCurve.from_json(text)(2.5)
        0.4...
        """
        return json.dumps(self.__getstate__(), default=np.ndarray.tolist, allow_nan=False)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Return the curve that `to_json` saved, or raise a ValueError that says what is wrong."""
        curve = cls.__new__(cls)
        curve.__setstate__(from_text(text))
        return curve

    def __getstate__(self) -> dict[str, Any]:
        fields = {field: getattr(self, field) for field in _FIELDS}
        return {"format": _FORMAT, "version": _VERSION, **fields}

    def __setstate__(self, state: object) -> None:
        saved = contents(state, "curve", _FORMAT, _VERSION, _FIELDS)
        try:
            IsotonicCurve.__init__(self, **saved)
        except (TypeError, ValueError) as error:
            raise ValueError(f"the saved curve is damaged: {error}") from None

    def __repr__(self) -> str:
        x, y = self._x, self._y
        return (
            f"IsotonicCurve: {len(x):,} knot{'s' * (len(x) > 1)}, {self._interpolation}, "
            f"from ({x[0]:g}, {y[0]:g}) to ({x[-1]:g}, {y[-1]:g})"
        )


def _as_knots(x: Any, y: Any) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return private copies of knots that a user gave."""
    given = {"x": x, "y": y}
    x, y = (Points(as_vector(data, name), name).finite().copy() for name, data in given.items())
    require_rows(len(x), len(y), "x")
    require_same_index(given)
    if (wrong := x[1:] <= x[:-1]).any():
        raise ValueError(f"x must be strictly increasing, but is not at row {wrong.argmax() + 1}")
    if (wrong := y[1:] < y[:-1] if y[0] <= y[-1] else y[1:] > y[:-1]).any():
        raise ValueError(f"y must be monotone, but is not at row {wrong.argmax() + 1}")
    return x, y
