"""A reliability diagram, with the parts of its score."""

from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from taufit._base.arguments import as_flag
from taufit._base.cached import cached_property
from taufit._base.display import aligned, read_only
from taufit._base.extras import axes_or_new, import_extra
from taufit._base.public import public
from taufit._base.records import require_shape
from taufit._base.saved import Saved
from taufit._base.types import Floats
from taufit._isotonic.curve import IsotonicCurve
from taufit._isotonic.reliability.band import Band, Simulation
from taufit._report.look import Look

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PARTS = ("score", "miscalibration", "discrimination", "uncertainty")
# The tallest bar of the histogram takes this share of the height of the axes.
_HISTOGRAM_HEIGHT = 0.18


class Diagram(NamedTuple):
    """All but the band; `Reliability` describes the fields."""

    kind: str
    tau: float | None
    rows: int
    score: float
    miscalibration: float
    discrimination: float
    uncertainty: float
    curve: IsotonicCurve
    # The forecasts' share of the weight, in equal parts of their range.
    histogram: Floats
    level: float


@public
class Reliability(Saved):
    """How well forecasts are calibrated, as `reliability` returns it.

    ``score = miscalibration - discrimination + uncertainty``, and no part is negative.

    Examples
    --------
    >>> import taufit as tf
    >>> tf.reliability([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9])
    Reliability of probabilities: 4 rows, Brier score
    score           0.185
    miscalibration   0.06
    discrimination  0.125
    uncertainty      0.25
    """

    _saved: ClassVar = {"diagram": Diagram, "band": Band}
    _version, _noun = 1, "reliability diagram"
    _diagram: Diagram
    _simulation: Simulation

    def __init__(self, diagram: Diagram, simulation: Simulation) -> None:
        vars(self).update(_diagram=diagram, _simulation=simulation)

    @property
    def kind(self) -> str:
        """What was forecast: "probability", "mean" or "quantile"."""
        return self._diagram.kind

    @property
    def tau(self) -> float | None:
        """The level of the quantile, or None."""
        return self._diagram.tau

    @property
    def score(self) -> float:
        """The forecasts' mean Brier score, squared error or pinball loss. Lower is better."""
        return self._diagram.score

    @property
    def miscalibration(self) -> float:
        """How much of the score `curve` would remove. It is 0 for calibrated forecasts."""
        return self._diagram.miscalibration

    @property
    def discrimination(self) -> float:
        """How much better than a constant the forecasts would be, once recalibrated."""
        return self._diagram.discrimination

    @property
    def uncertainty(self) -> float:
        """The score of the best constant, which does not depend on the forecasts."""
        return self._diagram.uncertainty

    @property
    def curve(self) -> IsotonicCurve:
        """The isotonic fit of the outcomes on the forecasts. Call it to recalibrate a forecast."""
        return self._diagram.curve

    @property
    def band(self) -> Band:
        """The consistency band, as the arrays ``x``, ``lower`` and ``upper``.

        At each x, the curve of calibrated forecasts lies within it with the probability ``level``.
        It is simulated on first use.
        """
        return Band(*map(read_only, self._band))

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        band: bool = True,
        histogram: bool = True,
        label: str | None = None,
        color: Any = None,
    ) -> "Axes":
        """Draw the curve against the diagonal. This needs the ``plot`` extra.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default, the axes of a new figure.
        band, histogram : bool, default True
            Whether to shade the consistency band, and to show the forecasts along the bottom.
        label, color : optional
            A name in the legend and a colour, to tell the model from others on the same axes.

        Returns
        -------
        matplotlib.axes.Axes
        """
        own, ends = self._diagram, self.curve.x[[0, -1]]
        what = f"{own.tau:g} quantile" if own.tau else own.kind
        observed = "frequency" if own.kind == "probability" else what
        ax, look = axes_or_new(ax, f"Forecast {what}", f"Observed {observed}"), Look(label)
        diagonal = [0, 1] if own.kind == "probability" else ends
        ax.plot(diagonal, diagonal, color="0.4", linewidth=0.8, linestyle="--")
        name = look.named(f"miscalibration {own.miscalibration:.2g}")
        colour = self.curve.plot(ax, color=color, label=name).lines[-1].get_color()
        if as_flag(band, "band"):
            name = None if label else f"{100 * own.level:g}% band, if calibrated"
            shade: Any = ax.fill_between if len(self._band.x) > 1 else ax.vlines
            shade(*self._band, color=colour, alpha=0.18, label=name)
        if as_flag(histogram, "histogram") and ends[0] < ends[1]:
            heights = _HISTOGRAM_HEIGHT * own.histogram / own.histogram.max()
            edges = np.linspace(ends[0], ends[1], len(heights) + 1)
            # Its heights are shares of the axes, whatever the range of the outcomes.
            style: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "linewidth": 0}
            heights = np.append(heights, heights[-1])
            ax.fill_between(edges, heights, step="post", color=colour, alpha=0.3, **style)
        ax.legend(loc="upper left", fontsize="small")
        return ax

    def to_frame(self) -> Any:
        """Return a pandas frame of one row, with the score and its three parts."""
        pandas = import_extra("pandas", "formula", "to_frame")
        return pandas.DataFrame({name: [getattr(self, name)] for name in _PARTS})

    def __repr__(self) -> str:
        own = self._diagram
        what, score = {
            "probability": ("probabilities", "Brier score"),
            "mean": ("means", "squared error"),
        }.get(own.kind, (f"{own.tau} quantiles", "pinball loss"))
        table = aligned([[name, f"{getattr(own, name):.6g}"] for name in _PARTS])
        return "\n".join([f"Reliability of {what}: {own.rows:,} rows, {score}", *table])

    @cached_property
    def _band(self) -> Band:
        return self._simulation.band(self._diagram.level)

    def _check(self) -> None:
        require_shape(self._band, (3, None), "the band")
        require_shape(self._diagram.histogram, (None,), "histogram")
