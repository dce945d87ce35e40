"""Fitted quantiles against one variable, over the data."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit._extras import PLAIN, axes_or_new, import_extra
from taufit._input.arguments import as_flag, as_number
from taufit._input.data import Data, column_names
from taufit._input.finite import columns_of
from taufit._input.names import Names
from taufit._quantile.sample import quantile

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from taufit._quantile.result import QuantileFit

_GRID = 200
# More points than this only make the cloud solid and the file large.
_MOST_POINTS = 20_000
_LISTED_LEVELS = 9


class _Variable(NamedTuple):
    """A variable on the training rows: numbers, or codes of ``labels``."""

    values: NDArray[Any]
    labels: NDArray[Any] | None = None
    # Whether numbers make a factor, which cannot be evaluated between them.
    discrete: bool = False

    def grid(self) -> NDArray[Any]:
        if self.labels is not None:
            return np.unique(self.values[self.values >= 0])
        present = self.values[np.isfinite(self.values)].astype(np.float64)
        if not self.discrete:
            return np.linspace(present.min(), present.max(), _GRID)
        return np.unique(
            np.quantile(np.unique(present), np.linspace(0, 1, _GRID), method="nearest")
        )

    def typical(self, weights: NDArray[Any] | None) -> Any:
        present = np.isfinite(self.values) if self.labels is None else self.values >= 0
        values, weights = self.values[present], None if weights is None else weights[present]
        if self.labels is None:
            return quantile(values, 0.5, weights=weights)
        return self.labels[np.bincount(values, weights).argmax()]


def plot_curves(
    fit: "QuantileFit",
    x: str | int | None,
    at: Mapping[Any, Any] | None,
    points: object,
    ax: "Axes | None",
) -> "Axes":
    """Draw a line for each level, with the other variables fixed."""
    data = fit._unchanged_rows("plot_curves")
    scatter = as_flag(points, "points")
    variables = _variables(fit, data)
    names = list(variables)
    if x is None and len(names) != 1:
        raise ValueError(f"x must say which variable to plot against, of {names}")
    # A term in one variable stands for it on the axis. A value is the variable's only in C(g).
    factors = fit._encoding.factors if fit._encoding else []
    terms = {factor.name: factor.columns[0] for factor in factors if len(factor.columns) == 1}
    levels = {factor.name: factor.columns[0] for factor in factors if factor.is_labelled_column}
    name = _find(0 if x is None else x, names, terms, "x")
    given = {_find(key, names, levels, "a key of at"): value for key, value in (at or {}).items()}
    if name in given:
        raise ValueError(f"at fixes {name!r}, which is the variable on the axis")
    along, grid = variables[name], variables[name].grid()
    new = {name: grid if along.labels is None else along.labels[grid]}
    for other in names:
        if other != name:
            value = given[other] if other in given else variables[other].typical(data.weights)
            new[other] = np.repeat(value if fit._encoding else as_number(value, other), len(grid))
    rows = new if fit._encoding else np.column_stack([new[other] for other in names])
    curves = fit.predict(rows).reshape(len(grid), -1)

    response = getattr(data.given_y, "name", None) or "y"
    ax = axes_or_new(ax, name, fit._encoding.response if fit._encoding else str(response))
    position, style = along.values, {}
    if along.labels is not None:
        ax.set_xticks(range(len(grid)), list(map(str, new[name])), **PLAIN)
        position, grid = np.searchsorted(grid, position), np.arange(len(grid))
    if along.labels is not None or along.discrete:
        style = {"marker": "o", "markersize": 4, "linestyle": ":"}
    if scatter:
        draw_rows(ax, position, data)
    draw_levels(ax, grid, curves, fit._levels, style)
    return ax


def _variables(fit: "QuantileFit", data: Data) -> dict[str, _Variable]:
    encoding, source = fit._encoding, fit._source
    if encoding is None or source is None:
        x = data.x
        names = column_names(x.names, x.columns)
        names = names if len(set(names)) == len(names) else column_names(None, x.columns)
        return dict(zip(names, map(_Variable, columns_of(x)), strict=True))
    from taufit._formula.columns import Labels, take

    factors = zip(encoding.factors, encoding.levels, strict=True)
    discrete = {name for factor, levels in factors if levels for name in factor.columns}
    variables = {}
    for name in encoding.variables:
        column = source.frame.column(name)
        values, labels = column[:2] if isinstance(column, Labels) else (column, None)
        variables[name] = _Variable(take(values, source.rows), labels, name in discrete)
    return variables


def _find(key: object, names: list[str], terms: dict[str, str], what: str) -> str:
    if isinstance(key, (int, np.integer)) and 0 <= key < len(names):
        return names[key]
    if isinstance(key, str) and (place := Names([*names, *terms]).find(key)) is not None:
        return [*names, *terms.values()][place]
    raise ValueError(f"{what} must be one of the variables {names} or its position, not {key!r}")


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
