"""Plots of monotone curves and of dose-response trials."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from taufit._extras import axes_or_new

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from taufit._isotonic.curve import IsotonicCurve
    from taufit._isotonic.dose import DoseResponse

# The area, in square points, of the marker of the dose with the most trials; less if doses crowd.
_LARGEST_MARKER = 160.0
_UNCROWDED_DOSES = 12


def plot_curve(curve: "IsotonicCurve", ax: "Axes | None", style: dict[str, Any]) -> "Axes":
    """Draw a line through the knots."""
    ax = axes_or_new(ax, "x", "y")
    defaults: dict[str, Any] = {"marker": "o"} if len(curve.x) == 1 else {}
    if curve.interpolation == "step":
        defaults["drawstyle"] = "steps-post"
    elif curve.interpolation == "log":
        ax.set_xscale("log")
    ax.plot(curve.x, curve.y, **(defaults | style))
    return ax


def plot_trial(
    trial: "DoseResponse", ax: "Axes | None", target: float | None, level: float, method: str
) -> "Axes":
    """Draw the curve, its bounds, the observed rates by size, and the dose for a target."""
    knots = trial.curve.x
    lower, upper = trial.interval(knots, level=level)
    found = None if target is None else trial.dose(target, level=level, method=method)

    ax = axes_or_new(ax, "Dose", "Rate of events")
    colour = plot_curve(trial.curve, ax, {"label": "Estimate"}).lines[-1].get_color()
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
    if target is not None and found is not None:
        _mark_dose(ax, target, *found)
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
