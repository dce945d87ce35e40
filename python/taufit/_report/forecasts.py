"""Pictures of any model's predicted quantiles: a fan chart, and coverage against level."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from taufit._base.arguments import as_level, as_levels
from taufit._base.extras import axes_or_new
from taufit._base.types import Floats
from taufit._input.alignment import require_same_order
from taufit._input.arrays import is_instance
from taufit._input.data import (
    Table,
    as_vector,
    require_level_for_each_column,
    require_same_index,
    response_name,
)
from taufit._input.finite import columns_of
from taufit._input.frames import unwrapped
from taufit._input.labels import one_column, plain_times
from taufit._report.curves import label_dates
from taufit._report.look import Look
from taufit._sample.coverage import shares

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# All the bands of a fan together are this opaque where they overlap.
_DARKEST = 0.75
# The legend of a fan names at most this many of its bands.
_LISTED_BANDS = 3


def plot_fan(
    quantiles: Any,
    tau: Any,
    *,
    x: Any = None,
    y: Any = None,
    label: str | None = None,
    color: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw predicted quantiles as nested bands, darkest in the middle. Needs the ``plot`` extra.

    The lowest level is paired with the highest, and so on inwards. A level that is left over in
    the middle is a line. A row with a missing value leaves a gap.

    Parameters
    ----------
    quantiles : array-like or data frame of shape (n, k)
        Any model's predictions, with one column for each level. Each row is sorted.
    tau : sequence of k floats
        The levels, in any order.
    x : array-like of shape (n,), optional
        Each row's time or position, in any order. The default is the index of a pandas argument,
        or else 0, 1, 2...
    y : array-like of shape (n,), optional
        The observed values, which are drawn over the fan.
    label, color : optional
        A name in the legend and a colour, to tell the model from others on the same axes.
    ax : matplotlib.axes.Axes, optional
        By default, the axes of a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import taufit as tf
    >>> ax = tf.plot_fan([[1, 2, 3], [1, 3, 5]], [0.05, 0.5, 0.95], y=[2.5, 2])
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['5% to 95%', 'median', 'observed']
    """
    table, levels = Table(quantiles, "quantiles"), as_levels(tau)[0]
    require_level_for_each_column(table, levels)
    require_same_order(quantiles, "quantiles", levels, "tau")
    places, observed = _places(x, [y, quantiles], table.rows), None
    if y is not None:
        observed = as_vector(y, "y")
    for name, values in (("x", places), ("y", observed)):
        if values is not None and len(values) != table.rows:
            raise ValueError(f"{name} has {len(values)} rows, but quantiles has {table.rows}")
    require_same_index({"quantiles": quantiles, "x": x, "y": y})

    order = np.argsort(places, kind="stable")
    curves = np.sort(np.column_stack(columns_of(table)).astype(np.float64)[order], axis=1)
    curves[~np.isfinite(curves).all(axis=1)] = np.nan
    ax = axes_or_new(ax, response_name(x) or "", response_name(y) or "")
    _draw_fan(ax, places[order], curves, sorted(levels), Look(label, color))
    if observed is not None:
        ax.plot(places[order], observed[order], ".", color="black", markersize=4, label="observed")
    label_dates(ax, places)
    ax.legend(fontsize="small")
    return ax


def _places(x: Any, others: list[Any], rows: int) -> NDArray[Any]:
    if x is None:
        pandas = (
            one
            for one in map(unwrapped, others)
            if is_instance(one, "pandas", "Series", "DataFrame")
        )
        indexes = (one.index for one in pandas if one.index.nlevels == 1)
        x = next(indexes, np.arange(rows))
    return plain_times(np.asarray(one_column(x, "x")))


def _draw_fan(ax: "Axes", x: NDArray[Any], curves: Floats, levels: list[float], look: Look) -> None:
    bands, colour = len(levels) // 2, "C0" if look.color is None else look.color
    alpha = 1 - (1 - _DARKEST) ** (1 / (bands + 1))
    listed = np.linspace(0, bands - 1, min(bands, _LISTED_BANDS + 1), dtype=int)
    for k in range(bands):
        name = f"{100 * levels[k]:g}% to {100 * levels[-1 - k]:g}%"
        style: dict[str, Any] = {"color": colour, "linewidth": 0}
        ax.fill_between(x, curves[:, k], curves[:, -1 - k], alpha=alpha, **style)
        if k in listed[:_LISTED_BANDS]:
            # An empty band carries the name, in the shade that the overlapping ones make.
            shade = 1 - (1 - alpha) ** (k + 1)
            ax.fill_between(x[:0], [], [], alpha=max(shade, 0.1), label=look.named(name), **style)
    if len(levels) % 2:
        name = "median" if np.isclose(levels[bands], 0.5) else f"{100 * levels[bands]:g}%"
        ax.plot(x, curves[:, bands], color=colour, linewidth=1.2, label=look.named(name))


def plot_coverage(
    y: Any,
    quantiles: Any,
    tau: Any,
    *,
    weights: Any = None,
    missing: str = "raise",
    band: float | None = 0.95,
    label: str | None = None,
    color: Any = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw `coverage` against the level. Right quantiles lie on the diagonal.

    Where y equals a quantile, a bar runs down to the share that is strictly below it. The quantile
    is right if that bar meets the diagonal. This needs the ``plot`` extra.

    Parameters
    ----------
    y, quantiles, tau, weights, missing
        As in `crps`.
    band : float or None, default 0.95
        Shade where right quantiles would fall with this probability, at each level, if the rows
        were independent. The errors of a time series seldom are, and stray further.
    label, color, ax : optional
        As in `plot_fan`.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import taufit as tf
    >>> ax = tf.plot_coverage([1, 2, 3, 4], [[1.5, 2.5]] * 4, [0.25, 0.75])
    >>> ax.lines[-1].get_ydata().tolist()
    [0.25, 0.5]
    """
    levels = as_levels(tau)[0]
    tail = None if band is None else (1 - as_level(band, "band")) / 2
    found, order = shares(y, quantiles, levels, weights, missing), np.argsort(levels)
    taus, below, reached = np.array(levels)[order], found.below[order], found.reached[order]

    ax = axes_or_new(ax, "Level", "Share at or below the quantile")
    ax.plot([0, 1], [0, 1], color="0.4", linewidth=0.8, linestyle="--")
    if tail is not None:
        grid, rows = np.linspace(0, 1, 201), max(round(found.rows), 1)
        counts = import_module("scipy.stats").binom(rows, grid).ppf([[tail], [1 - tail]])
        ax.fill_between(grid, *counts / rows, color="0.5", alpha=0.2, linewidth=0)
    name = Look(label).named()
    (line,) = ax.plot(taus, reached, marker="o", markersize=3, color=color, label=name)
    tied = below < reached
    ax.vlines(taus[tied], below[tied], reached[tied], line.get_color(), alpha=0.5)
    if name is not None:
        ax.legend(fontsize="small")
    return ax
