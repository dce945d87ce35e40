"""Fitted quantiles against one variable, over the data."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit._base.arguments import as_flag, as_number
from taufit._base.extras import PLAIN, axes_or_new
from taufit._input.data import Data, column_names
from taufit._input.finite import columns_of
from taufit._input.names import Names
from taufit._model.model import Model
from taufit._report.curves import draw_levels, draw_rows
from taufit._sample.quantile import quantile
from taufit._training.base import Training

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from taufit._formula.design import Source

_GRID = 200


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
    model: Model,
    training: Training,
    x: str | int | None,
    at: Mapping[Any, Any] | None,
    points: object,
    ax: "Axes | None",
) -> "Axes":
    """Draw a line for each level, with the other variables fixed."""
    data = training.rows("fit.plot_curves").made_dense()
    encoding: Any = model.schema.formula
    scatter = as_flag(points, "points")
    variables = _variables(encoding, training.source, data)
    names = list(variables)
    if x is None and len(names) != 1:
        raise ValueError(f"x must say which variable to plot against, of {names}")
    # A term in one variable stands for it on the axis. A value is the variable's only in C(g).
    factors = encoding.factors if encoding else []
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
            new[other] = np.repeat(value if encoding else as_number(value, other), len(grid))
    rows = new if encoding else np.column_stack([new[other] for other in names])
    curves = model.predict(rows, None, True, training.threads).reshape(len(grid), -1)

    ax = axes_or_new(ax, name, model.schema.response or "y")
    position, style = along.values, {}
    if along.labels is not None:
        ax.set_xticks(range(len(grid)), list(map(str, new[name])), **PLAIN)
        position, grid = np.searchsorted(grid, position), np.arange(len(grid))
    if along.labels is not None or along.discrete:
        style = {"marker": "o", "markersize": 4, "linestyle": ":"}
    if scatter:
        draw_rows(ax, position, data)
    draw_levels(ax, grid, curves, model.levels, style)
    return ax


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


def _find(key: object, names: list[str], terms: dict[str, str], what: str) -> str:
    if isinstance(key, (int, np.integer)) and 0 <= key < len(names):
        return names[key]
    if isinstance(key, str) and (place := Names([*names, *terms]).find(key)) is not None:
        return [*names, *terms.values()][place]
    raise ValueError(f"{what} must be one of the variables {names} or its position, not {key!r}")
