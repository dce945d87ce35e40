"""Coefficients against tau, a panel each, with bands and a line of comparison."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit._base.extras import PLAIN, axes_or_new, import_extra
from taufit._report.coefficients import Estimates

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# More panels than this are too small to read, and slow to lay out.
_MOST_PANELS = 48
_PANEL_INCHES = (3.1, 2.4)
# With more levels, markers hide the line.
_MOST_MARKERS = 25


class Comparison(NamedTuple):
    """An estimate of each coefficient that does not depend on tau."""

    label: str
    coef: NDArray[np.float64]
    half_width: NDArray[np.float64]


def plot_paths(
    estimates: Estimates, band: str | None, comparison: Comparison | None, terms: Any, ax: Any
) -> NDArray[Any]:
    """Draw the panels; ``band`` labels the estimates' bounds, or is None to leave them out."""
    titles = {j: title for j, title in estimates.select(terms).items() if not estimates.aliased[j]}
    if not titles:
        raise ValueError("every one of terms was dropped as collinear")
    panels = _new_panels(len(titles)) if ax is None else _given_panels(ax, len(titles))
    for panel, (j, title) in zip(panels, titles.items(), strict=True):
        _draw_path(panel, estimates, j, band)
        if comparison is not None:
            centre, half = comparison.coef[j], comparison.half_width[j]
            panel.axhline(centre, color="C3", linestyle="--", linewidth=1, label=comparison.label)
            for end in (centre - half, centre + half) if math.isfinite(half) else ():
                panel.axhline(end, color="C3", linestyle=":", linewidth=0.8)
        low, high = panel.get_ylim()
        if low < 0 < high:
            panel.axhline(0, color="0.6", linewidth=0.6, zorder=0)
        panel.set_title(title, fontsize="medium", **PLAIN)
        panel.set_xlabel("tau")
    if ax is None:
        handles, labels = panels[0].get_legend_handles_labels()
        columns = min(3, len(panels))
        panels[0].figure.legend(
            handles, labels, loc="outside lower center", ncols=columns, frameon=False
        )
    return panels


def _draw_path(panel: "Axes", estimates: Estimates, j: int, band: str | None) -> None:
    order = np.argsort(estimates.levels)
    tau = np.array(estimates.levels)[order]
    marker = "o" if len(tau) <= _MOST_MARKERS else None
    (line,) = panel.plot(
        tau, estimates.coef[order, j], marker=marker, markersize=3, label="Quantile regression"
    )
    if len(tau) == 1:
        panel.set_xlim(0, 1)
    if band is None:
        return
    lower, upper, colour = estimates.lower[order, j], estimates.upper[order, j], line.get_color()
    known = np.isfinite(lower) & np.isfinite(upper)
    panel.fill_between(
        tau, lower, upper, known.tolist(), color=colour, alpha=0.25, linewidth=0, label=band
    )
    # A level without a known neighbour would have a band of no width.
    padded = np.pad(known, 1)
    if (alone := known & ~padded[:-2] & ~padded[2:]).any():
        panel.vlines(tau[alone], lower[alone], upper[alone], colour, alpha=0.25, linewidth=6)


def _new_panels(count: int) -> NDArray[Any]:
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


def _given_panels(ax: Any, count: int) -> NDArray[Any]:
    panels = np.ravel(np.array(ax, dtype=object))
    for panel in panels:
        axes_or_new(panel, "", "")
    if len(panels) < count:
        raise ValueError(f"ax has {len(panels)} axes for {count} coefficients; choose with terms")
    return panels[:count]
