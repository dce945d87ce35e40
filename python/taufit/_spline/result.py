"""A fitted spline: prediction, the plot, and the saved form."""

import json
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from taufit._extras import axes_or_new
from taufit._input.arguments import as_choice, as_flag
from taufit._input.data import Data
from taufit._isotonic.curve_points import Points
from taufit._memory import allocate
from taufit._quantile import prediction
from taufit._quantile.display import aligned, read_only, shown
from taufit._report.subject import response_line, response_name
from taufit._saved import contents, from_text, listed, typed
from taufit._spline.curve import Curve
from taufit._spline.options import as_shape

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FORMAT = "taufit.QuantileSpline"
_VERSION = 1
_FIELDS = ("curves", "single", "shape", "rows", "x_name", "y_name")
_EXTRAPOLATIONS = ("linear", "clip", "nan", "raise")
_PRINTED_LEVELS = 12
# Points of a plot besides the knots, for the corners at which rearranged curves meet.
_PLOT_GRID = 400


class QuantileSpline:
    """Piecewise-linear quantile curves, as `quantile_spline` returns them.

    With a sequence of k levels, the numbers below become arrays of shape (k,), ``knots`` and
    ``values`` lists of k arrays, and ``dual`` has shape (k, n).

    Attributes
    ----------
    tau : float
    shape : tuple of str
    penalty : float
        As given, or as chosen.
    knots, values : ndarray
        The two ends of the curve and the points at which it bends, and its values there.
    loss, objective : float
        The weighted sum of check losses, without and with the penalty term.
    dual : ndarray of shape (n,)
        The proof of optimality: ``w (tau - 1) <= dual <= w tau`` and ``y @ dual == objective``.
        A saved fit does not have it.
    """

    __slots__ = ("_curves", "_data", "_duals", "_names", "_rows", "_shape", "_single")

    def __init__(
        self,
        curves: list[Curve],
        single: bool,
        shape: tuple[str, ...],
        data: Data,
        duals: list[NDArray[np.float64]],
    ) -> None:
        self._curves, self._single, self._shape, self._rows = curves, single, shape, len(data.y)
        y_name = response_name(data.given_y) or "y"
        self._names = (data.x.names[0] if data.x.names else None, y_name)
        self._data: Data | None = data
        self._duals: list[NDArray[np.float64]] | None = duals

    def _numbers(self, numbers: list[Any]) -> Any:
        return numbers[0] if self._single else read_only(np.array(numbers))

    def _arrays(self, arrays: list[NDArray[np.float64]]) -> Any:
        return read_only(arrays[0]) if self._single else list(map(read_only, arrays))

    @property
    def tau(self) -> Any:
        """The level or levels."""
        return self._numbers([curve.tau for curve in self._curves])

    @property
    def shape(self) -> tuple[str, ...]:
        """The constraints on the curves' shape."""
        return self._shape

    @property
    def penalty(self) -> Any:
        """The penalty, as given or as chosen."""
        return self._numbers([curve.penalty for curve in self._curves])

    @property
    def knots(self) -> Any:
        """The ends of the curve and the points at which it bends, in increasing order."""
        return self._arrays([curve.knots for curve in self._curves])

    @property
    def values(self) -> Any:
        """The curve's values at its knots."""
        return self._arrays([curve.values for curve in self._curves])

    @property
    def loss(self) -> Any:
        """The weighted sum of check losses."""
        return self._numbers([curve.loss for curve in self._curves])

    @property
    def objective(self) -> Any:
        """The loss with the penalty term: what the fit minimises."""
        return self._numbers([curve.objective() for curve in self._curves])

    @property
    def dual(self) -> Any:
        """The dual of each row, which proves the fit optimal."""
        if self._duals is None:
            raise ValueError("dual needs the training rows, which a saved spline does not hold")
        return read_only(self._numbers(self._duals))

    def predict(self, x: Any, *, extrapolate: str = "linear", rearrange: bool = True) -> Any:
        """Return the fitted quantiles at ``x``.

        Parameters
        ----------
        x : float or array-like of shape (m,) or (m, 1)
        extrapolate : {"linear", "clip", "nan", "raise"}, default "linear"
            What a point beyond the fitted range gives: the end segment continued, which keeps any
            shape; the value at the nearest end; NaN; or a ValueError.
        rearrange : bool, default True
            Sort each point's predictions to rise with the level, so that the curves never cross.

        Returns
        -------
        float or ndarray of shape (m,)
            For a sequence of k levels there is a last axis of length k.
        """
        extrapolate = as_choice(extrapolate, "extrapolate", _EXTRAPOLATIONS)
        rearrange = as_flag(rearrange, "rearrange")
        points = Points(x, "x")
        if points.shape[1:] not in ((), (1,)):
            raise ValueError(f"x must be one column, but has shape {points.shape}")
        self._require_column(getattr(x, "columns", None))
        at, (low, high) = points.finite(), self._curves[0].knots[[0, -1]]
        outside = (at < low) | (at > high)
        if extrapolate == "raise" and outside.any():
            row = int(outside.argmax())
            raise ValueError(
                f"x is {at[row]} at row {row}, outside the fitted range from {low} to {high}"
            )
        out = allocate((len(at), len(self._curves)), "the predictions")
        for column, curve in zip(out.T, self._curves, strict=True):
            column[:] = curve.at(at, extrapolate == "linear")
        if rearrange and len(self._curves) > 1 and len(at):
            out = prediction.rearrange(out, self.tau)
        if extrapolate == "nan":
            out[outside] = np.nan
        if self._single:
            return out[:, 0] if points.shape else float(out[0, 0])
        return out if points.shape else out[0]

    def _require_column(self, columns: Any) -> None:
        """Refuse a data frame whose one column has another name than the fitted one."""
        name, fitted = None if columns is None else columns[0], self._names[0]
        if isinstance(name, str) and fitted is not None and name != fitted:
            raise ValueError(f"x has the column {name!r}, but the spline was fitted on {fitted!r}")

    def plot(self, ax: "Axes | None" = None, *, points: bool = True) -> "Axes":
        """Draw the curves, rearranged, over the data. This needs the ``plot`` extra.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default, the axes of a new figure.
        points : bool, default True
            Whether to draw the training rows, or 20,000 of them. A saved fit has none to draw.

        Returns
        -------
        matplotlib.axes.Axes
        """
        from taufit._report.curves import draw_levels, draw_rows

        points = as_flag(points, "points")
        ax = axes_or_new(ax, self._names[0] or "x", self._names[1])
        if points and self._data is not None:
            draw_rows(ax, self._data.x.only_column(), self._data)
        knots = np.concatenate([curve.knots for curve in self._curves])
        grid = np.union1d(knots, np.linspace(knots.min(), knots.max(), _PLOT_GRID))
        curves, levels = self.predict(grid).reshape(len(grid), -1), np.ravel(self.tau).tolist()
        draw_levels(ax, grid, curves, levels, {"marker": "o"} if len(grid) == 1 else {})
        return ax

    def to_json(self) -> str:
        """Return the curves as JSON text, from which `from_json` restores every bit.

        Examples
        --------
        >>> import taufit as tf
        >>> text = tf.quantile_spline([0, 1, 2], [0, 2, 3], penalty=0).to_json()
        >>> tf.QuantileSpline.from_json(text).predict(1.5)
        2.5
        """
        return json.dumps(self.__getstate__(), allow_nan=False)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Return the spline that `to_json` saved, or raise a ValueError that says what is wrong."""
        spline = cls.__new__(cls)
        spline.__setstate__(from_text(text))
        return spline

    def __getstate__(self) -> dict[str, Any]:
        curves = [curve.saved() for curve in self._curves]
        values = (curves, self._single, list(self._shape), self._rows, *self._names)
        return {"format": _FORMAT, "version": _VERSION, **dict(zip(_FIELDS, values, strict=True))}

    def __setstate__(self, state: object) -> None:
        saved = contents(state, "spline", _FORMAT, _VERSION, _FIELDS)
        try:
            self._curves = list(map(Curve.restored, listed(saved["curves"], dict, "curves")))
            self._single = typed(saved["single"], bool, "single")
            if not self._curves or (self._single and len(self._curves) > 1):
                raise ValueError("curves must hold one curve for each level")
            self._shape, self._rows = as_shape(saved["shape"]), typed(saved["rows"], int, "rows")
            x_name = typed(saved["x_name"], (str, type(None)), "x_name")
            self._names = (x_name, typed(saved["y_name"], str, "y_name"))
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"the saved spline is damaged: {error}") from None
        self._data = self._duals = None

    def __repr__(self) -> str:
        table = [["tau", "penalty", "knots", "loss"]]
        for place in shown(len(self._curves), _PRINTED_LEVELS):
            if place is None:
                table.append(["..."] * 4)
            else:
                tau, knots, _, penalty, loss = self._curves[place]
                table.append([f"{tau:g}", f"{penalty:.4g}", f"{len(knots):,}", f"{loss:.6g}"])
        facts = ", ".join([f"{self._rows:,} row{'s' * (self._rows != 1)}", *self._shape])
        response = response_line(None if self._names[1] == "y" else self._names[1])
        return "\n".join([f"QuantileSpline: {facts}", *response, *aligned(table)])
