"""Curves of quantiles, and the cloud of rows beneath them."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from taufit._base.extras import import_extra
from taufit._input.data import Data

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# More points than this only make the cloud solid and the file large.
_MOST_POINTS = 20_000
_LISTED_LEVELS = 9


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
) -> None:
    """Draw a column of ``curves`` for each level, with a legend."""
    colours = import_extra("matplotlib", "plot", "Plotting").colormaps["viridis"]
    # From the top down, as the curves lie.
    order = np.argsort(levels)[::-1]
    listed = np.linspace(0, len(order) - 1, min(len(order), _LISTED_LEVELS)).round()
    for place, k in enumerate(order):
        label = f"tau = {levels[k]:g}" if place in listed else None
        ax.plot(grid, curves[:, k], color=colours(0.9 * levels[k]), label=label, **style)
    ax.legend(fontsize="small")
