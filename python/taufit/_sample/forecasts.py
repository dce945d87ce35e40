"""The arguments of a score: responses, predictions and weights, in memory or on Dask."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from taufit import _core
from taufit._base.arguments import as_choice, is_real_type
from taufit._base.types import Floats
from taufit._input.alignment import require_same_order
from taufit._input.arrays import is_dask
from taufit._input.data import (
    Data,
    Table,
    as_vector,
    require_level_for_each_column,
    require_rows,
    require_same_index,
)
from taufit._input.finite import columns_of

T = TypeVar("T")


class Scored(NamedTuple):
    """Rows in memory as the core scores them. The columns of ``data.x`` are the predictions."""

    data: Data
    drop_missing: bool = False
    threads: int | None = None

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Return the result of one of the core's scores."""
        try:
            return function(self, *arguments)
        except _core.BadValue as error:
            raise self.data.explain(error) from None


def drops_missing(missing: object) -> bool:
    """Say whether the argument ``missing`` asks to leave out the rows that have a NaN."""
    return as_choice(missing, "missing", ("raise", "drop")) == "drop"


@dataclass(frozen=True)
class _Layout:
    """How to read the arguments, or one partition of them."""

    # The arguments that hold predictions, each with a column for each level.
    names: list[str]
    levels: list[float]
    # Those of them that are one number for every row.
    constants: dict[str, float]
    drop_missing: bool

    def read(self, given: dict[str, Any], threads: int | None) -> Scored:
        y = given["y"]
        tables = [self._table(name, given) for name in self.names]
        if len(tables) == 1:
            x = tables[0]
        else:
            for table in tables:
                require_rows(table.rows, len(as_vector(y, "y")), table.name)
            columns = [column for table in tables for column in columns_of(table)]
            names = [name for name in self.names for _ in self.levels]
            x = Table.of_columns(columns, names, tables[0].rows, "the predictions")
        data = Data(x, y, given.get("weights"), x.name)
        require_same_index(given)
        return Scored(data, self.drop_missing, threads)

    def _table(self, name: str, given: dict[str, Any]) -> Table:
        if name in self.constants:
            shape = (len(as_vector(given["y"], "y")), len(self.levels))
            return Table(np.broadcast_to(self.constants[name], shape), name)
        table = Table(given[name], name)
        if table.names is not None:
            require_same_order(given[name], name, self.levels, "tau")
        require_level_for_each_column(table, self.levels)
        return table


class Forecasts:
    """Responses with their predictions at some levels. A number predicts every row."""

    def __init__(
        self,
        y: Any,
        predictions: dict[str, Any],
        levels: list[float],
        weights: Any = None,
        drop_missing: bool = False,
    ) -> None:
        constants = {name: float(one) for name, one in predictions.items() if _is_number(one)}
        self._layout = _Layout(list(predictions), levels, constants, drop_missing)
        varying = {name: one for name, one in predictions.items() if name not in constants}
        self._given = {**varying, "y": y, "weights": weights}
        self.drop_missing = drop_missing
        self.on_dask = is_dask(*self._given.values())

    def in_memory(self) -> Scored:
        """Return the rows, which must not be on Dask."""
        return self._layout.read(self._given, None)

    def summed(self, sums: Callable[[Scored], T], add: Callable[[T, T], T]) -> T:
        """Return ``sums`` of all the rows. On Dask, ``add`` joins those of two runs of rows."""
        if not self.on_dask:
            return sums(self.in_memory())
        from taufit._dask.partitions import Partitions

        total: T | None = Partitions(self._given).reduce(_sums, _added, self._layout, sums, add)
        if total is None:
            raise ValueError("y has no rows")
        return total

    def by_row(self, values: Callable[[Scored], Floats], shape: tuple[int, ...]) -> Any:
        """Return ``values``, which have this shape for each row. On Dask they are lazy."""
        if not self.on_dask:
            return values(self.in_memory()).reshape(-1, *shape)
        from taufit._dask.partitions import Partitions

        partitions = Partitions(self._given, keep_divisions=True)
        return partitions.as_array(_values, shape, self._layout, values, shape)


def require_weight(weight: float, drop_missing: bool) -> float:
    """Return the total weight of the rows that were scored, which must be positive."""
    if weight > 0:
        return weight
    if drop_missing:
        raise ValueError("no row has a response, all its predictions and a positive weight")
    raise ValueError("weights are all zero")


def _is_number(value: Any) -> bool:
    return is_real_type(type(value)) or (isinstance(value, np.ndarray) and value.ndim == 0)


def _sums(pieces: dict[str, Any], _: int, layout: _Layout, sums: Any, __: Any) -> Any:
    return sums(layout.read(pieces, 1)) if len(pieces["y"]) else None


def _added(results: list[Any], _: _Layout, __: Any, add: Any) -> Any:
    found = [result for result in results if result is not None]
    return reduce(add, found) if found else None


def _values(
    pieces: dict[str, Any], _: int, layout: _Layout, values: Any, shape: tuple[int, ...]
) -> Any:
    if not len(pieces["y"]):
        return np.empty((0, *shape))
    return values(layout.read(pieces, 1)).reshape(-1, *shape)
