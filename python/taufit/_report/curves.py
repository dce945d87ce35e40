"""Curves of quantiles, and the cloud of rows beneath them."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from taufit._base.extras import import_extra
from taufit._input.data import Data
from taufit._report.look import DEFAULT_LOOK, Look

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# More points than this only make the cloud solid and the file large.
_MOST_POINTS = 20_000
_LISTED_LEVELS = 9
# In one colour, a curve is fainter the further its level is from the median, down to this.
_FAINTEST = 0.35


def draw_rows(ax: "Axes", x: NDArray[Any], data: Data) -> None:
    """Draw the rows of positive weight as a cloud, or a sample of them."""
    rows = np.arange(len(x)) if data.weights is None else np.flatnonzero(data.weights)
    if len(rows) > _MOST_POINTS:
        rows = np.random.default_rng(0).choice(rows, _MOST_POINTS, replace=False)
    fade = min(1.0, (300 / len(rows)) ** 0.35)
    ax.scatter(
        x[rows], data.y[rows], 14 * fade, "0.45", alpha=0.7 * fade, linewidths=0, rasterized=True
    )


def draw_levels(
    ax: "Axes",
    grid: NDArray[Any],
    curves: NDArray[np.float64],
    levels: list[float],
    style: dict[str, Any],
    look: Look = DEFAULT_LOOK,
    band: tuple[NDArray[np.float64], NDArray[np.float64]] | None = None,
) -> None:
    """Draw a column of ``curves`` for each level, over its ``band``, with a legend.

    Each level has a colour, unless ``look`` marks them as one model among several.
    """
    colours = import_extra("matplotlib", "plot", "Plotting").colormaps["viridis"]
    # From the top down, as the curves lie.
    order = np.argsort(levels)[::-1]
    listed = np.linspace(0, len(order) - 1, min(len(order), _LISTED_LEVELS)).round()
    distances = np.abs(np.array(levels) - 0.5)
    colour = look.color
    for place, k in enumerate(order):
        label, alpha = f"tau = {levels[k]:g}" if place in listed else None, 1.0
        if look == DEFAULT_LOOK:
            colour = colours(0.9 * levels[k])
        else:
            alpha = 1 - 2 * (1 - _FAINTEST) * (distances[k] - distances.min())
            if look.label is not None:
                label = look.named() if k == distances.argmin() else None
        (line,) = ax.plot(grid, curves[:, k], color=colour, alpha=alpha, label=label, **style)
        colour = line.get_color()
        if band is not None:
            lower, upper = band[0][:, k], band[1][:, k]
            if "marker" in style:
                ax.vlines(grid, lower, upper, colour, alpha=0.25, linewidth=6)
            else:
                ax.fill_between(grid, lower, upper, color=colour, alpha=0.2, linewidth=0)
    ax.legend(fontsize="small")


def label_dates(ax: "Axes", x: NDArray[Any]) -> None:
    """If x holds dates, label its axis so that they do not run into each other."""
    if x.dtype.kind == "M":
        dates = import_extra("matplotlib.dates", "plot", "Plotting")
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))
