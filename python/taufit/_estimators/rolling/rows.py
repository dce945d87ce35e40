"""The rows of a rolling fit: their series, their order in time, and which can be fitted."""

from typing import Any, NamedTuple

import numpy as np

from taufit import _core
from taufit._base.memory import allocate
from taufit._base.refusal import refuse
from taufit._base.types import Floats, Integers, Labels, Mask
from taufit._estimators.rolling.order import in_time
from taufit._fit.given import Given
from taufit._input.alignment import require_aligned
from taufit._input.data import Data, Table, require_same_index
from taufit._input.finite import columns_of
from taufit._input.keys import Grouping, Keys, grouping, key_arguments, key_columns
from taufit._model.schema import NewRows


class Rows(NamedTuple):
    """Every row of the data, in the caller's order. A value that is missing is NaN."""

    x: Floats
    y: Floats
    weights: Floats | None
    has_x: Mask
    # Whether it is complete and has a positive weight.
    usable: Mask
    # Its series from 0, or -1 if it lacks a key.
    groups: Integers
    keys: Keys | None
    # The rows of all series, one after another, each in the order of time.
    order: Integers
    times: Labels | None

    def to_fit(self) -> tuple[Floats, Floats, Floats | None]:
        """Return X, y and the weights of the usable rows, in `order`."""
        rows = self.order[self.usable[self.order]]
        return self.x[rows], self.y[rows], None if self.weights is None else self.weights[rows]

    def to_forecast(self) -> NewRows:
        """Return the rows that have their X."""
        if self.has_x.all():
            return NewRows(Table(self.x, "X"), None, [])
        return NewRows(Table(self.x[self.has_x], "X"), ~self.has_x, [])


def read_rows(given: Given, on: Any, by: Any, frames: list[Any], drop: bool) -> Rows:
    """Return the rows, having checked them. ``frames`` are the arguments that may have an index."""
    data, source = given.data, given.source
    count = len(data.y) if source is None else source.frame.rows
    kept = slice(None) if source is None or source.rows is None else source.rows
    weighted = [] if data.weights is None else [data.weights]
    columns = [*columns_of(data.x), data.y, *weighted]
    values = allocate((count, len(columns)), "the rows of the windows")
    values[:] = np.nan
    for position, column in enumerate(columns):
        values[kept, position] = column
    x, y = values[:, : data.x.columns], values[:, data.x.columns]
    weights = values[:, -1] if weighted else None
    _require_valid(data, values, drop)

    has_x = np.zeros(count, np.bool_)
    has_x[kept] = ~np.isnan(x[kept]).any(axis=1)
    keys, groups = (None, np.zeros(count, np.int64)) if by is None else _series(given, by, count)
    usable = has_x & ~np.isnan(y) & (groups >= 0) & (weights is None or weights > 0)
    if source is None and by is not None:
        require_same_index({"on": on} | {f"by ({k})": one for k, one in key_arguments(by).items()})
    order, times = in_time(given, on, frames, groups)
    return Rows(x, y, weights, has_x, usable, groups, keys, order, times)


def _require_valid(data: Data, values: Floats, drop: bool) -> None:
    bad, width = np.isinf(values) if drop else ~np.isfinite(values), data.x.columns
    if data.weights is not None:
        bad[:, -1] |= values[:, -1] < 0
    if bad.any():
        row, column = divmod(int(bad.argmax()), values.shape[1])
        argument = "X" if column < width else "y" if column == width else "weights"
        error = data.explain(_core.BadValue(argument, row, column, values[row, column]))
        hint = '; missing="drop" leaves such rows out of the fits'
        raise ValueError(f"{error}{hint if np.isnan(values[row, column]) else ''}")


def _series(given: Given, by: Any, count: int) -> Grouping:
    if given.source is None:
        columns = key_columns(by, count)
        require_aligned(
            given.data, {f"by ({name})": one for name, one in key_arguments(by).items()}
        )
        return grouping(columns, named=False)
    from taufit._formula.causal import crosses_groups
    from taufit._formula.groups import key_names, keys_in

    formula: Any = given.schema.formula
    for term in filter(crosses_groups, formula.factors):
        refuse(
            f"the term {term.text}",
            "with by=, since it would take values from another series; write lag(x, 1, by=key)",
        )
    return grouping(keys_in(given.source.frame, by), key_names(by) is not None)
