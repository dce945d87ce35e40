"""Estimates with their intervals: against tau in a panel each, or one below another."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit._base.extras import PLAIN, axes_or_new, import_extra
from taufit._input.names import find_variable
from taufit._report.coefficients import Estimates
from taufit._report.curves import draw_levels, label_dates
from taufit._report.look import DEFAULT_LOOK, Look, text_style

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# More panels than this are too small to read, and slow to lay out.
_MOST_PANELS = 48
_PANEL_INCHES = (3.1, 2.4)
# With more levels, markers hide the line.
_MOST_MARKERS = 25
_ROW_INCHES, _TALLEST_INCHES = 0.35, 20
# The share of a row by which each model's intervals lie below those of the one before.
_DODGE = 0.15
# These mark the artists that a later plot on the same axes must find.
_LEGEND, _POINTS = "taufit-legend", "taufit-points"


class Comparison(NamedTuple):
    """An estimate of each coefficient that does not depend on tau."""

    label: str
    coef: NDArray[np.float64]
    half_width: NDArray[np.float64]


def plot_paths(
    estimates: Estimates,
    band: str | None,
    comparison: Comparison | None,
    terms: Any,
    ax: Any,
    look: Look = DEFAULT_LOOK,
) -> NDArray[Any]:
    """Draw the panels; ``band`` labels the estimates' bounds, or is None to leave them out."""
    titles = _titles(estimates, terms)
    panels = new_panels(len(titles)) if ax is None else given_panels(ax, len(titles))
    for panel, (j, title) in zip(panels, titles.items(), strict=True):
        colour = _draw_path(panel, estimates, j, band, look)
        if comparison is not None:
            # Among several models, each one's least squares has its colour.
            colour = "C3" if look == DEFAULT_LOOK else colour
            label = look.named(comparison.label)
            centre, half = comparison.coef[j], comparison.half_width[j]
            panel.axhline(centre, color=colour, linestyle="--", linewidth=1, label=label)
            for end in (centre - half, centre + half) if math.isfinite(half) else ():
                panel.axhline(end, color=colour, linestyle=":", linewidth=0.8)
        low, high = panel.get_ylim()
        if low < 0 < high:
            panel.axhline(0, color="0.6", linewidth=0.6, zorder=0)
        panel.set_title(title, fontsize="medium", **text_style(title))
        panel.set_xlabel("tau")
    figure: Any = panels[0].figure
    shared = [legend for legend in figure.legends if legend.get_gid() == _LEGEND]
    if ax is None or shared:
        for legend in shared:
            legend.remove()
        handles, labels = panels[0].get_legend_handles_labels()
        columns = min(3, len(panels))
        figure.legend(
            handles, labels, loc="outside lower center", ncols=columns, frameon=False
        ).set_gid(_LEGEND)
    elif look.label is not None:
        panels[0].legend(fontsize="small")
    return panels


def plot_intervals(estimates: Estimates, terms: Any, ax: Any, look: Look) -> NDArray[Any]:
    """Draw the estimates of one level as points on their intervals, one below another."""
    titles = _titles(estimates, terms)
    if ax is None:
        size = (2 * _PANEL_INCHES[0], min(1.2 + _ROW_INCHES * len(titles), _TALLEST_INCHES))
        pyplot = import_extra("matplotlib.pyplot", "plot", "Plotting")
        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    (panel,) = panels = given_panels(ax, 1)
    earlier = sum(line.get_gid() == _POINTS for line in panel.lines)
    # A later model shares the rows of the names that are there, and is drawn a little lower.
    rows = [tick.get_text() for tick in panel.get_yticklabels()] if earlier else []
    rows += [title for title in dict.fromkeys(titles.values()) if title not in rows]
    shown = list(titles)
    heights = np.array([rows.index(title) for title in titles.values()]) + _DODGE * earlier
    (points,) = panel.plot(
        estimates.coef[0, shown], heights, "o", color=look.color, label=look.named(), gid=_POINTS
    )
    ends = estimates.lower[0, shown], estimates.upper[0, shown]
    panel.hlines(heights, *ends, color=points.get_color())
    if not earlier:
        panel.axvline(0, color="0.6", linewidth=0.6, zorder=0)
    panel.set_yticks(range(len(rows)), rows)
    for tick, title in zip(panel.get_yticklabels(), rows, strict=True):
        if title in titles.values():
            tick.update(text_style(title))
    panel.set_ylim(len(rows) - 0.5 + _DODGE * earlier, -0.5)
    panel.set_xlabel(f"Estimate and {100 * estimates.confidence:g}% interval")
    if look.label is not None:
        panel.legend(fontsize="small")
    return panels


def plot_over_time(
    times: NDArray[Any], coef: Any, names: list[str], levels: list[float], terms: Any, ax: Any
) -> NDArray[Any]:
    """Draw times x levels x coefficients, with a panel for each coefficient and a line a level."""
    wanted = names if terms is None else terms if isinstance(terms, (list, tuple)) else [terms]
    chosen = [find_variable(term, names, {}, "each of terms") for term in wanted]
    panels = new_panels(len(chosen)) if ax is None else given_panels(ax, len(chosen))
    for panel, j in zip(panels, chosen, strict=True):
        draw_levels(panel, times, coef[:, :, j], levels, {"linewidth": 1})
        panel.set_title(names[j], fontsize="medium", **PLAIN)
        label_dates(panel, times)
        if panel is not panels[0]:
            panel.get_legend().remove()
    return panels


def _titles(estimates: Estimates, terms: Any) -> dict[int, str]:
    titles = {j: title for j, title in estimates.select(terms).items() if not estimates.aliased[j]}
    if not titles:
        raise ValueError("every one of terms was dropped as collinear")
    return titles


def _draw_path(panel: "Axes", estimates: Estimates, j: int, band: str | None, look: Look) -> Any:
    """Draw one coefficient, and return its colour."""
    order = np.argsort(estimates.levels)
    tau = np.array(estimates.levels)[order]
    marker = "o" if len(tau) <= _MOST_MARKERS else None
    coef, label = estimates.coef[order, j], look.named() or "Quantile regression"
    (line,) = panel.plot(tau, coef, marker=marker, markersize=3, color=look.color, label=label)
    colour = line.get_color()
    if len(tau) == 1:
        panel.set_xlim(0, 1)
    if band is None:
        return colour
    band = band if look.label is None else None
    lower, upper = estimates.lower[order, j], estimates.upper[order, j]
    known = np.isfinite(lower) & np.isfinite(upper)
    panel.fill_between(
        tau, lower, upper, known.tolist(), color=colour, alpha=0.25, linewidth=0, label=band
    )
    # A level without a known neighbour would have a band of no width.
    padded = np.pad(known, 1)
    if (alone := known & ~padded[:-2] & ~padded[2:]).any():
        panel.vlines(tau[alone], lower[alone], upper[alone], colour, alpha=0.25, linewidth=6)
    return colour


def new_panels(count: int) -> NDArray[Any]:
    if count > _MOST_PANELS:
        raise ValueError(f"{count:,} panels are too many; choose at most {_MOST_PANELS} with terms")
    columns = count if count <= 3 else math.ceil(math.sqrt(count))
    rows = math.ceil(count / columns)
    size = (_PANEL_INCHES[0] * columns + (count == 1), _PANEL_INCHES[1] * rows + 0.6)
    pyplot = import_extra("matplotlib.pyplot", "plot", "Plotting")
    grid = pyplot.subplots(rows, columns, figsize=size, squeeze=False, layout="constrained")[1]
    panels: NDArray[Any] = grid.ravel()
    for spare in panels[count:]:
        spare.remove()
    return panels[:count]


def given_panels(ax: Any, count: int) -> NDArray[Any]:
    panels = np.ravel(np.array(ax, dtype=object))
    for panel in panels:
        axes_or_new(panel, "", "")
    if len(panels) < count:
        raise ValueError(f"ax has {len(panels)} axes for {count} coefficients; choose with terms")
    return panels[:count]
