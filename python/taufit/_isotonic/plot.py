"""The picture of a dose-response trial."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from taufit._base.extras import axes_or_new
from taufit._base.types import Floats, Integers
from taufit._isotonic.curve import IsotonicCurve

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The area, in square points, of the marker of the dose with the most trials; less if doses crowd.
_LARGEST_MARKER = 160.0
_UNCROWDED_DOSES = 12


class Picture(NamedTuple):
    """What is drawn."""

    curve: IsotonicCurve
    increasing: bool
    doses: Floats
    events: Integers
    trials: Integers
    # The confidence level, and its lower and upper bounds at the curve's knots.
    level: float
    bounds: tuple[Floats, Floats]
    # A rate, and the estimate and bounds of the dose that gives it.
    target: float | None
    found: tuple[float, float, float] | None


def plot_trial(trial: Picture, ax: "Axes | None") -> "Axes":
    """Draw the curve, its bounds, the observed rates by size, and the dose for a target."""
    knots, (lower, upper), level = trial.curve.x, trial.bounds, trial.level
    ax = axes_or_new(ax, "Dose", "Rate of events")
    colour = trial.curve.plot(ax, label="Estimate").lines[-1].get_color()
    band = ax.fill_between if len(knots) > 1 else ax.vlines
    band(knots, lower, upper, color=colour, alpha=0.2, label=f"{100 * level:g}% bounds")
    largest = _LARGEST_MARKER * min(1.0, math.sqrt(_UNCROWDED_DOSES / len(trial.doses)))
    ax.scatter(
        trial.doses,
        trial.events / trial.trials,
        s=largest * trial.trials / trial.trials.max(),
        facecolors="none",
        edgecolors=colour,
        label="Observed (area: trials)",
    )
    if trial.target is not None and trial.found is not None:
        _mark_dose(ax, trial.target, *trial.found)
    ax.set_ylim(-0.05, 1.05)
    ax.legend(loc="upper left" if trial.increasing else "upper right", fontsize="small")
    return ax


def _mark_dose(ax: "Axes", target: float, estimate: float, lower: float, upper: float) -> None:
    if math.isnan(estimate):
        ax.axhline(target, color="grey", linestyle=":", label=f"No dose found for {target:g}")
        return
    # A bound that is infinite on the plot's scale runs to the edge, and has no cap.
    bounds = np.array([lower, upper])
    finite = np.isfinite(bounds) & ((bounds > 0) | (ax.get_xscale() != "log"))
    ends = np.where(finite, bounds, ax.get_xlim())
    ax.plot(ends, [target, target], "k|-", markevery=finite.tolist(), markersize=8)
    label = f"Dose for {target:g}: {estimate:.3g} ({lower:.3g} to {upper:.3g})"
    ax.plot(estimate, target, "kD", markersize=5, label=label)
