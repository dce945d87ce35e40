"""A confidence band for a monotone mean or quantile, which holds at every x at once."""

from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from taufit import _core
from taufit._base.arguments import as_level, as_threads
from taufit._base.extras import import_extra
from taufit._base.public import public
from taufit._base.records import require_shape
from taufit._base.saved import Saved
from taufit._base.types import Floats
from taufit._input.data import Data
from taufit._input.points import Points
from taufit._isotonic.curve import IsotonicCurve
from taufit._isotonic.curve_fit import fit_curve
from taufit._isotonic.model import as_model, in_memory

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Steps(NamedTuple):
    """A bound that rises along x, or along -x for a falling curve."""

    x: Floats
    y: Floats


@public
class IsotonicBand(Saved):
    """A monotone curve with a confidence band. `isotonic_band` fits one; call it for the bounds.

    Attributes
    ----------
    curve : IsotonicCurve
        The estimate.
    level : float
        The least probability that the band holds the whole of the true curve.

    Examples
    --------
    >>> import numpy as np, taufit as tf
    >>> x = np.linspace(0, 1, 5000)
    >>> band = tf.isotonic_band(x, x + np.random.default_rng(0).normal(0, 0.2, 5000))
    >>> np.round(band(0.5), 1)
    array([0.4, 0.6])
    """

    _saved: ClassVar = {
        "level": float,
        "increasing": bool,
        "curve": IsotonicCurve,
        "bounds": list[Steps],
    }
    _version, _noun = 1, "band"
    _level: float
    _increasing: bool
    _curve: IsotonicCurve
    # The lower and the upper.
    _bounds: list[Steps]

    def __init__(
        self, curve: IsotonicCurve, lower: Steps, upper: Steps, level: float, increasing: bool
    ) -> None:
        vars(self).update(_curve=curve, _level=level, _increasing=increasing)
        vars(self).update(_bounds=[lower, upper])

    @property
    def curve(self) -> IsotonicCurve:
        """The estimate, which is that of `isotonic_curve`."""
        return self._curve

    @property
    def level(self) -> float:
        """The least probability that the band holds the whole of the true curve."""
        return self._level

    def __call__(self, x: Any) -> tuple[Any, Any]:
        """Return the bounds on the curve.

        Parameters
        ----------
        x : float or array-like of any shape

        Returns
        -------
        lower, upper : float or ndarray
            In the shape of ``x``. Near and beyond each end of the data one of them is infinite,
            since a monotone curve may do anything there.
        """
        points = Points(x, "x")
        estimate = self._curve(at := points.finite())
        at = at if self._increasing else -at
        below, above = self._bounds
        lower = np.append(-np.inf, below.y)[np.searchsorted(below.x, at, "right")]
        upper = np.append(above.y, np.inf)[np.searchsorted(above.x, at, "left")]
        lower, upper = np.minimum(lower, estimate), np.maximum(upper, estimate)
        return points.shaped(lower), points.shaped(upper)

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the curve in its band. This needs the ``plot`` extra.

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
        ax = self._curve.plot(ax, **({"label": "Estimate"} | style))
        knots, colour = self._knots(), ax.lines[-1].get_color()
        x = np.sort(np.concatenate([np.nextafter(knots, way) for way in (-np.inf, np.inf)]))
        # The axes keep their view of the curve and the data. Wider bounds run off the edges.
        bounds, view = np.array(self(x)), ax.get_ylim()
        middle = bounds[:, len(x) // 4 : -len(x) // 4]
        shown = np.append(middle[np.isfinite(middle)], view)
        label = f"{100 * self._level:g}% band"
        lower, upper = bounds.clip(shown.min(), shown.max())
        ax.fill_between(x, lower, upper, color=colour, alpha=0.2, linewidth=0, label=label)
        ax.set_ylim(shown.min(), shown.max())
        ax.legend(fontsize="small")
        return ax

    def to_frame(self) -> Any:
        """Return a pandas frame of x, estimate, lower and upper, wherever one of them turns."""
        x = self._knots()
        lower, upper = self(x)
        columns = {"x": x, "estimate": self._curve(x), "lower": lower, "upper": upper}
        return import_extra("pandas", "formula", "to_frame").DataFrame(columns)

    def __repr__(self) -> str:
        x = self._curve.x
        return f"IsotonicBand: {100 * self._level:g}%, simultaneous, x from {x[0]:g} to {x[-1]:g}"

    def _knots(self) -> Floats:
        steps = np.concatenate([bound.x for bound in self._bounds])
        return np.union1d(self._curve.x, steps if self._increasing else -steps)

    def _check(self) -> None:
        as_level(self._level, "level")
        for name, steps in zip(("lower", "upper"), self._bounds, strict=True):
            for values in steps:
                require_shape(values, (len(steps.x),), name)
                if not (values[1:] > values[:-1]).all():
                    raise ValueError(f"the {name} bound must rise")


def isotonic_band(
    x: Any,
    y: Any,
    *,
    level: float = 0.95,
    weights: Any = None,
    increasing: bool = True,
    loss: str = "squared",
    tau: float | None = None,
    threads: int | None = None,
) -> IsotonicBand:
    """Fit a monotone curve, with a confidence band that holds at every x at once.

    It assumes that the rows are independent and the true curve is monotone. The curve may be flat
    or jump, and the noise may be skewed and change with x. For a quantile without weights the
    level is guaranteed in any sample. For events in trials, use `centered_isotonic`.

    Parameters
    ----------
    x, y : array-like of shape (n,)
        In any order, with any ties. Dask collections are read once, into memory.
    level : float, default 0.95
        The least probability that the band holds the whole curve.
    weights : array-like of shape (n,), optional
        Non-negative sampling or precision weights. A row is one observation, whatever its weight.
    increasing : bool, default True
        False makes the curve fall as x rises.
    loss : {"squared", "absolute", "quantile"}, default "squared"
        The curve is the mean of y, its median, or its quantile at ``tau``.
    tau : float, optional
        The level of the quantile loss, strictly between 0 and 1.
    threads : int, optional
        The most threads to use. The result does not depend on it.

    Returns
    -------
    IsotonicBand

    Examples
    --------
    >>> import numpy as np, taufit as tf
    >>> x = np.repeat([1, 2, 3], 20)
    >>> band = tf.isotonic_band(x, 10 * x + np.tile(np.arange(20), 3), loss="absolute")
    >>> band.curve(2), band(2)
    (29.0, (23.0, 36.0))
    """
    model = as_model(increasing, loss, tau, None, None)
    level, threads = as_level(level, "level"), as_threads(threads)
    if loss == "max":
        raise ValueError("a band needs loss='squared', 'absolute' or 'quantile', not 'max'")
    given = in_memory({"x": x, "y": y, "weights": weights}, "a confidence band")
    data = Data(given["x"], given["y"], given["weights"], "x")
    curve = fit_curve(data, model, False, False, "linear", "clip", threads)
    along = data.x.only_column() if increasing else -data.x.only_column().astype(np.float64)
    steps = _core.isotonic_band(along, data.y, data.weights, model, level, threads)
    return IsotonicBand(curve, Steps(*steps[:2]), Steps(*steps[2:]), level, bool(increasing))
