"""Fitted quantiles against one variable, over the data."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit._base.arguments import as_choice, as_flag, as_number
from taufit._base.extras import PLAIN, axes_or_new
from taufit._inference.summary import Summary
from taufit._input.data import Data, column_names
from taufit._input.finite import columns_of
from taufit._input.names import find_variable
from taufit._model.model import Model
from taufit._report.curves import draw_levels, draw_rows
from taufit._report.labels import labelled_columns
from taufit._report.look import Look
from taufit._report.table import Latex
from taufit._sample.quantile import quantile
from taufit._training.base import Training

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from taufit._formula.design import Source

_GRID = 200
# matplotlib has this many colours in its cycle, and more groups could not be told apart.
_MOST_GROUPS = 10
# Numbers with more distinct values than this are shown at their quartiles.
_FEW_VALUES = 5


class Curves(NamedTuple):
    """What to draw, as the user gave it; see `LinearFit.plot_curves`."""

    x: str | int | None
    at: Mapping[Any, Any] | None
    by: str | int | None
    band: object
    points: object
    label: str | None
    color: Any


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

    def groups(self, weights: NDArray[Any] | None) -> NDArray[Any]:
        """Return the values for which ``by`` draws curves."""
        if self.labels is not None:
            return np.asarray(self.labels[self.grid()])
        present = np.isfinite(self.values)
        if self.discrete or len(np.unique(self.values[present])) <= _FEW_VALUES:
            return np.unique(self.values[present])
        weights = None if weights is None else weights[present]
        return np.unique(quantile(self.values[present], [0.25, 0.5, 0.75], weights=weights))


def plot_curves(
    model: Model,
    training: Training,
    wanted: Curves,
    summarize: Callable[[], Summary],
    ax: "Axes | None",
) -> "Axes":
    """Draw a line for each level and group, with the other variables fixed."""
    data = training.rows("fit.plot_curves").made_dense()
    encoding: Any = model.schema.formula
    x, scatter = wanted.x, as_flag(wanted.points, "points")
    variables = _variables(encoding, training.source, data)
    names = list(variables)
    if x is None and len(names) != 1:
        raise ValueError(f"x must say which variable to plot against, of {names}")
    # A term in one variable stands for it on the axis. A value is the variable's only in C(g).
    factors = encoding.factors if encoding else []
    terms = {factor.name: factor.columns[0] for factor in factors if len(factor.columns) == 1}
    levels = labelled_columns(model.schema)
    name = names[find_variable(0 if x is None else x, names, terms, "x")]
    given = {
        names[find_variable(key, names, levels, "a key of at")]: value
        for key, value in (wanted.at or {}).items()
    }
    if name in given:
        raise ValueError(f"at fixes {name!r}, which is the variable on the axis")
    groups: list[tuple[Look, dict[str, Any]]] = [(Look(wanted.label, wanted.color), {})]
    if wanted.by is not None:
        by = names[find_variable(wanted.by, names, levels, "by")]
        if by == name:
            raise ValueError(f"by is {name!r}, which is the variable on the axis")
        values = np.ravel(given[by]) if by in given else variables[by].groups(data.weights)
        groups = _groups(by, values, wanted)
    summary = band_summary(model, wanted.band, summarize)

    along, grid = variables[name], variables[name].grid()
    ticks = grid if along.labels is None else along.labels[grid]
    others = [other for other in names if other != name]
    fixed = {
        one: variables[one].typical(data.weights) for one in others if one not in given
    } | given
    drawn = []
    for look, group in groups:
        new = {name: ticks}
        for other, value in (fixed | group).items():
            new[other] = np.repeat(value if encoding else as_number(value, other), len(grid))
        rows = new if encoding else np.column_stack([new[other] for other in names])
        curves = model.predict(rows, None, True, training.threads).reshape(len(grid), -1)
        band = None
        if summary is not None:
            lower, upper = summary.quantile_interval(rows)
            band = lower.reshape(curves.shape), upper.reshape(curves.shape)
        drawn.append((curves, look, band))

    ax = axes_or_new(ax, name, model.schema.response or "y")
    position, style = along.values, {}
    if along.labels is not None:
        ax.set_xticks(range(len(grid)), list(map(str, ticks)), **PLAIN)
        position, grid = np.searchsorted(grid, position), np.arange(len(grid))
    if along.labels is not None or along.discrete:
        style = {"marker": "o", "markersize": 4, "linestyle": ":"}
    if scatter:
        draw_rows(ax, position, data)
    for curves, look, band in drawn:
        draw_levels(ax, grid, curves, model.levels, style, look, band)
    return ax


def _groups(by: str, values: NDArray[Any], wanted: Curves) -> list[tuple[Look, dict[str, Any]]]:
    """Return the look of each group's curves, and the value that it fixes."""
    if not 0 < len(values) <= _MOST_GROUPS:
        raise ValueError(
            f"by has {len(values):,} values; choose 1 to {_MOST_GROUPS} with at={{{by!r}: [...]}}"
        )
    colours = [None] * len(values) if wanted.color is None else wanted.color
    if not isinstance(colours, list) or len(colours) != len(values):
        raise ValueError(f"with by, color must be a list of {len(values)} colours")
    groups = []
    for value, colour in zip(values, colours, strict=True):
        text = f"{by} = {value:{'.4g' if isinstance(value, (float, np.floating)) else ''}}"
        groups.append((Look(Latex(Look(wanted.label).named(text)), colour), {by: value}))
    return groups


def band_summary(model: Model, band: object, summarize: Callable[[], Summary]) -> Summary | None:
    """Return the summary whose intervals are the band, if there is to be one."""
    if isinstance(band, Summary):
        if not np.array_equal(np.atleast_2d(band.coef), model.coef, equal_nan=True):
            raise ValueError("band is the summary of another fit")
        return band
    if isinstance(band, str):
        as_choice(band, "band", ("pointwise",))
    elif band is None or not as_flag(band, "band"):
        return None
    return summarize()


def _variables(encoding: Any, source: "Source | None", data: Data) -> dict[str, _Variable]:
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
