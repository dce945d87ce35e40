"""A fitted spline: prediction, the plot, and the saved form."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from taufit._base.arguments import as_choice, as_flag
from taufit._base.display import aligned, read_only, shown
from taufit._base.extras import axes_or_new
from taufit._base.memory import allocate
from taufit._base.public import public
from taufit._base.refusal import NotOfferedError
from taufit._estimators.spline.curve import Curve
from taufit._estimators.spline.options import as_shape
from taufit._fit.base import Fit
from taufit._input.data import Data
from taufit._input.points import Points
from taufit._model.schema import Schema
from taufit._report.curves import draw_levels, draw_rows
from taufit._report.frames import coefficient_frame
from taufit._report.subject import subject_lines
from taufit._sample.pit import pit_of_fit
from taufit._sample.rearrange import rearrange as rearranged

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_OUT_OF_BOUNDS = ("linear", "clip", "nan", "raise")
_PRINTED_LEVELS = 12
# Points of a plot besides the knots, for the corners at which rearranged curves meet.
_PLOT_GRID = 400


@public
class QuantileSpline(Fit):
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

    _saved: ClassVar = {
        "schema": Schema,
        "curves": list[Curve],
        "single": bool,
        "shape": tuple[str, ...],
    }
    _noun = "spline"
    _instead = (
        "for a spline: its penalty chooses the knots, so the usual standard errors do not hold. "
        "For errors, fit a formula with bs(x) or ns(x)"
    )
    _schema: Schema
    _curves: list[Curve]
    _single: bool
    _shape: tuple[str, ...]
    # The training rows and each level's dual, which are not saved.
    _data: Data | None = None
    _duals: list[NDArray[np.float64]] | None = None

    def __init__(
        self,
        schema: Schema,
        curves: list[Curve],
        single: bool,
        shape: tuple[str, ...],
        data: Data,
        duals: list[NDArray[np.float64]],
    ) -> None:
        vars(self).update(_schema=schema, _curves=curves, _single=single, _shape=shape)
        vars(self).update(_data=data, _duals=duals)

    def _numbers(self, numbers: list[Any]) -> Any:
        return numbers[0] if self._single else read_only(np.array(numbers))

    def _arrays(self, arrays: list[NDArray[np.float64]]) -> Any:
        return read_only(arrays[0]) if self._single else list(map(read_only, arrays))

    @property
    def tau(self) -> Any:
        """The level or levels."""
        return self._numbers([curve.tau for curve in self._curves])

    @property
    def coef(self) -> NDArray[np.float64]:
        """The curves' values at the knots of all the levels, which `names` lists."""
        return read_only(self._numbers([one.at(self._all_knots, True) for one in self._curves]))

    @property
    def names(self) -> list[str]:
        """The names of the coefficients, such as "x=2.5"."""
        return [f"{self._x_name}={knot!r}" for knot in self._all_knots.tolist()]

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
            raise NotOfferedError(
                "dual needs the training rows, which a saved spline does not hold"
            )
        return read_only(self._numbers(self._duals))

    def predict(self, x: Any, *, out_of_bounds: str = "linear", rearrange: bool = True) -> Any:
        """Return the fitted quantiles at ``x``.

        Parameters
        ----------
        x : float or array-like of shape (m,) or (m, 1)
            After a formula, a frame with its variables.
        out_of_bounds : {"linear", "clip", "nan", "raise"}, default "linear"
            What a point beyond the fitted range gives: the end segment continued, which keeps any
            shape; the value at the nearest end; NaN; or a ValueError.
        rearrange : bool, default True
            Sort each point's predictions to rise with the level, so that the curves never cross.

        Returns
        -------
        float or ndarray of shape (m,)
            For a sequence of k levels there is a last axis of length k.
        """
        out_of_bounds = as_choice(out_of_bounds, "out_of_bounds", _OUT_OF_BOUNDS)
        rearrange = as_flag(rearrange, "rearrange")
        if self._schema.formula:
            new, count = self._schema.read(x), len(self._curves)
            out = new.filled(
                lambda x: self._at(Points(x.only_column(), "x"), out_of_bounds, rearrange), count
            )
            return out[:, 0] if self._single else out
        points = Points(x, "x")
        if points.shape[1:] not in ((), (1,)):
            raise ValueError(f"x must be one column, but has shape {points.shape}")
        self._require_column(getattr(x, "columns", None))
        out = self._at(points, out_of_bounds, rearrange)
        if self._single:
            return out[:, 0] if points.shape else float(out[0, 0])
        return out if points.shape else out[0]

    def pit(self, x: Any, y: Any) -> NDArray[np.float64]:
        """Return the level at which each ``y`` lies among the curves at its ``x``; see `pit`."""
        return pit_of_fit(x, y, self.predict(x), self.tau)

    def to_frame(self) -> Any:
        """Return a pandas frame with the columns tau, term and coef, and a row for each pair."""
        return coefficient_frame(np.atleast_2d(self.coef), self.names, tau=np.ravel(self.tau))

    def _at(self, points: Points, out_of_bounds: str, rearrange: bool) -> NDArray[np.float64]:
        """Return points x levels values."""
        at, (low, high) = points.finite(), self._curves[0].knots[[0, -1]]
        outside = (at < low) | (at > high)
        if out_of_bounds == "raise" and outside.any():
            row = int(outside.argmax())
            raise ValueError(
                f"x is {at[row]} at row {row}, outside the fitted range from {low} to {high}"
            )
        out = allocate((len(at), len(self._curves)), "the predictions")
        for column, curve in zip(out.T, self._curves, strict=True):
            column[:] = curve.at(at, out_of_bounds == "linear")
        if rearrange and len(self._curves) > 1 and len(at):
            out = rearranged(out, self.tau)
        if out_of_bounds == "nan":
            out[outside] = np.nan
        return out

    def _require_column(self, columns: Any) -> None:
        """Refuse a data frame whose one column has another name than the fitted one."""
        name, fitted = None if columns is None else columns[0], self._x_name
        if isinstance(name, str) and self._schema.columns and name != fitted:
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
        points = as_flag(points, "points")
        ax = axes_or_new(ax, self._x_name, self.response or "y")
        if points and self._data is not None:
            draw_rows(ax, self._data.x.only_column(), self._data)
        knots = self._all_knots
        grid = np.union1d(knots, np.linspace(knots.min(), knots.max(), _PLOT_GRID))
        curves, levels = self._at(Points(grid, "x"), "linear", True), np.ravel(self.tau).tolist()
        draw_levels(ax, grid, curves, levels, {"marker": "o"} if len(grid) == 1 else {})
        return ax

    def plot_curves(
        self, x: object = None, *, points: bool = True, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw what `plot` does. There is only one variable, so ``x`` is not needed."""
        if x not in (None, 0, self._x_name):
            raise ValueError(f"x must be the variable {self._x_name!r} or its position, not {x!r}")
        return self.plot(ax, points=points)

    @property
    def _variables(self) -> Schema:
        return self._schema

    @property
    def _x_name(self) -> str:
        return self._schema.columns[0] if self._schema.columns else "x"

    @property
    def _all_knots(self) -> NDArray[np.float64]:
        return np.unique(np.concatenate([curve.knots for curve in self._curves]))

    def _check(self) -> None:
        if not self._curves or (self._single and len(self._curves) > 1):
            raise ValueError("curves must hold one curve for each level")
        as_shape(self._shape)

    def __repr__(self) -> str:
        table = [["tau", "penalty", "knots", "loss"]]
        for place in shown(len(self._curves), _PRINTED_LEVELS):
            if place is None:
                table.append(["..."] * 4)
            else:
                tau, knots, _, penalty, loss = self._curves[place]
                table.append([f"{tau:g}", f"{penalty:.4g}", f"{len(knots):,}", f"{loss:.6g}"])
        facts = ", ".join([f"{self.rows:,} row{'s' * (self.rows != 1)}", *self._shape])
        return "\n".join(
            [f"QuantileSpline: {facts}", *subject_lines(self._schema), *aligned(table)]
        )
