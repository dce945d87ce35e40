"""A data frame of any library, read one column at a time."""

import difflib
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from taufit._formula.columns import Column, Rows, read_column
from taufit._formula.series import to_held
from taufit._input.arrays import as_array, is_instance, refuse_dask
from taufit._input.data import require_same_index
from taufit._input.frames import library_of, native, pandas_labels, unwrapped, without_views
from taufit._input.labels import one_column

# From the names of a frame's columns, to those that will be read.
Needs = Callable[[list[str]], list[str]]


class Frame:
    """A frame's columns. If it is to be ``kept``, later changes to the frame do not reach them.

    A lazy frame is collected once, for those of its columns that ``needs`` picks.

    Attributes
    ----------
    name : str
        The argument that it came from, for errors.
    names : dict
        The position of each column, by name.
    rows : int
    added : dict
        The values that were given to `add`, by name.
    """

    def __init__(self, data: Any, name: str, kept: bool = True, needs: Needs = list) -> None:
        self.name = name
        if kept and isinstance(data := unwrapped(data), pd.DataFrame):
            data = data.copy(deep=False)
        self._opened = data if isinstance(data, _Opened) else _open(data, name, needs)
        self.rows, self._labels = self._opened.rows, list(map(str, self._opened.labels))
        # The first pandas object among the frame and what is given beside it, by its name.
        self._indexed = {} if self._opened.indexed is None else {name: self._opened.indexed}
        self.names = {label: position for position, label in enumerate(self._labels)}
        if self.rows == 0:
            raise ValueError(f"{name} has no rows")
        self._natives: dict[str, Any] = {}
        self._read: dict[tuple[str, bool], Column] = {}
        self._held: dict[str, Any] = {}
        self.added: dict[str, Any] = {}

    @classmethod
    def of(cls, data: Any, name: str, kept: bool = True, needs: Needs = list) -> "Frame":
        """Return the frame of an argument, which may have been opened already."""
        return data if isinstance(data, Frame) else cls(data, name, kept, needs)

    @classmethod
    def of_names(cls, labels: list[str], name: str) -> "Frame":
        """Return a frame whose rows are elsewhere. Nothing has a value for each of them."""
        return cls(_Opened(labels, labels.__getitem__, -1), name)

    def take(self, rows: NDArray[Any]) -> "Frame":
        """Return the frame of some rows. A column is copied only when it is read."""
        opened = self._opened

        def column_at(position: int) -> Any:
            return taken(self._native(self._labels[position]), rows)

        indexed = None if opened.indexed is None else opened.indexed.index[rows].to_series()
        own = opened._replace(column_at=column_at, rows=len(rows), indexed=indexed)
        return Frame(own, self.name)

    def column(self, name: str, labels: bool = False) -> Column:
        """Return `read_column` of a column of the frame, or of one given to `add`."""
        if (key := (name, labels)) not in self._read:
            data, what = self._native(name), self.describe(name)
            self._read[key] = read_column(data, what, labels, self._opened.keep_order)
        return self._read[key]

    def held(self, name: str) -> Any:
        """Return `to_held` of a column of the frame, or of one given to `add`."""
        if name not in self._held:
            data, what = self._native(name), self.describe(name)
            self._held[name] = to_held(data, what, self._opened.keep_order)
        return self._held[name]

    def is_arrow(self, name: str) -> bool:
        """Say whether polars or Arrow holds a column."""
        return library_of(self._native(name)) in ("polars", "pyarrow")

    def describe(self, name: str) -> str:
        """Return what an error calls a column."""
        return f"column {name!r} of {self.name}"

    def add(self, name: str, values: Any) -> None:
        """Take values from outside the frame, one for each row, as one of its columns."""
        self.require_index(values, repr(name))
        self._natives[name] = self.added[name] = _column(values, repr(name))

    def variable(self, value: Any, name: str, kept: Rows = None, labels: bool = False) -> Column:
        """Return the argument ``name``: a column's name, or a value for each row or each kept."""
        if isinstance(value, str):
            return self.column(value, labels)
        column = read_column(_column(value, name), name, labels)
        rows = len(getattr(column, "codes", column))
        if rows != self.rows and (kept is None or rows != len(kept)):
            raise ValueError(f"{name} has {rows} rows, but {self.name} has {self.rows}")
        self.require_index(value, name, None if rows == self.rows else kept)
        return column

    def require_index(self, value: Any, name: str, rows: Rows = None) -> None:
        """Raise if a pandas object labels the rows, or these ``rows``, unlike those before it."""
        value = unwrapped(value)
        if not isinstance(value, (pd.Series, pd.DataFrame)):
            return
        for first, data in self._indexed.items():
            known = data if rows is None else pd.DataFrame(index=data.index[rows])
            require_same_index({first: known, name if name != first else f"the new {name}": value})
        if rows is None and not self._indexed:
            self._indexed[name] = value

    def no_column(self, name: str, more: str = "") -> ValueError:
        """Return the error for a name that is not a column."""
        close = difflib.get_close_matches(name, self._labels, 1)
        hint = f"; did you mean {close[0]!r}?" if close else ""
        return ValueError(f"{self.name} has no column {name!r}{more}{hint}")

    def _native(self, name: str) -> Any:
        if name in self._natives:
            return self._natives[name]
        if name not in self.names:
            raise self.no_column(name)
        if len(self.names) < len(self._labels) and Counter(self._labels)[name] > 1:
            raise ValueError(f"{self.name} has more than one column named {name!r}")
        return self._natives.setdefault(name, self._opened.column_at(self.names[name]))


class _Opened(NamedTuple):
    labels: list[Any]
    column_at: Callable[[int], Any]
    rows: int
    # A pandas object with the frame's index, if it has one.
    indexed: Any = None
    # Whether Arrow's dictionaries were pandas categoricals, whose order the user chose.
    keep_order: bool = False


def _column(values: Any, name: str) -> Any:
    """Return a library's own column, or else an array."""
    refuse_dask(values, name)
    # A masked value is a gap here, and not the error that it is among group labels.
    if isinstance(values, np.ma.MaskedArray):
        return values[:, 0] if values.shape[1:] == (1,) else values
    return one_column(values, name)


def taken(values: Any, rows: NDArray[Any]) -> Any:
    """Return some rows of a column of any library."""
    column = _column(values, "a column")
    if is_instance(column, "polars", "Series"):
        return column.gather(rows)
    return (without_views(column) if library_of(column) == "pyarrow" else column).take(rows)


def _open(data: Any, name: str, needs: Needs) -> _Opened:
    if is_instance(data := unwrapped(data), "duckdb", "DuckDBPyRelation"):
        data = _with_ordered_enums(native(data))
    data = native(data)
    if isinstance(data, pd.DataFrame):
        return _open_pandas(data)
    if is_instance(data, "polars", "DataFrame"):
        return _Opened(data.columns, data.clone().to_series, len(data))
    if is_instance(data, "polars", "LazyFrame"):
        return _open_lazy(data, name, needs)
    if is_instance(data, "pyarrow", "Table", "RecordBatch"):
        from_pandas = b"pandas" in (data.schema.metadata or {})
        return _Opened(data.schema.names, data.column, len(data), keep_order=from_pandas)
    if isinstance(data, Mapping):
        return _open_mapping(data, name)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return _open_mapping({field: data[field] for field in data.dtype.names}, name)
    refuse_dask(data, name)
    hint = f"; pass {name}.collect()" if hasattr(data, "collect") else ""
    raise TypeError(
        f"with a formula, {name} must be a pandas, polars or Arrow data frame or a dict of "
        f"columns, not {type(data).__name__}{hint}"
    )


def _open_lazy(query: Any, name: str, needs: Needs) -> _Opened:
    labels, polars = query.collect_schema().names(), sys.modules["polars"]
    needed = set(needs(labels))
    first = [label for label in labels if label in needed] or labels[:1]

    def collect(wanted: list[str]) -> Any:
        # A position, unlike a name, is never read as a pattern.
        return query.select(polars.nth([labels.index(label) for label in wanted])).collect()

    collected = collect(first)

    def column_at(position: int) -> Any:
        if (label := labels[position]) in first:
            return collected.get_column(label)
        again = collect([*first, label])
        if not again[:, : len(first)].equals(collected):
            raise ValueError(
                f"{name} is a lazy frame whose rows differ from run to run, so its column "
                f"{label!r} cannot be matched with the fitted rows; fit {name}.collect()"
            )
        return again.get_column(label)

    return _Opened(labels, column_at, len(collected))


def _with_ordered_enums(table: Any) -> Any:
    """Return a table from DuckDB, which does not tell Arrow that its enums have an order."""
    arrow = sys.modules["pyarrow"]
    for j, field in enumerate(table.schema):
        if arrow.types.is_dictionary(field.type):
            ordered = arrow.dictionary(field.type.index_type, field.type.value_type, True)
            table = table.set_column(j, field.name, table.column(j).cast(ordered))
    return table


def _open_pandas(data: pd.DataFrame) -> _Opened:
    labels = pandas_labels(data)

    def column_at(position: int) -> Any:
        # A label finds a column in half the time of a position.
        label = labels[position]
        return data[label] if type(label) is str else data.iloc[:, position]

    return _Opened(labels, column_at, len(data), data)


def _open_mapping(data: Mapping[Any, Any], name: str) -> _Opened:
    labels, is_scalar = list(data), pd.api.types.is_scalar
    if any(isinstance(values, Mapping) for values in data.values()):  # as from DataFrame.to_dict
        data = {k: pd.Series(v) if isinstance(v, Mapping) else v for k, v in data.items()}
    given = [v.item() if isinstance(v, np.ndarray) and not v.ndim else v for v in data.values()]
    columns = {
        position: _column(values, f"{name}[{labels[position]!r}]")
        for position, values in enumerate(given)
        if not is_scalar(values)
    }
    lengths = set(map(len, columns.values())) or {min(len(labels), 1)}
    if len(lengths) > 1:
        raise ValueError(
            f"{name} cannot be read as a data frame: its columns have {sorted(lengths)} rows"
        )
    rows = lengths.pop()
    series = {str(labels[j]): one for j, one in columns.items() if isinstance(one, pd.Series)}
    require_same_index(series)

    def column_at(position: int) -> Any:
        if position in columns:
            return columns[position]
        return as_array([given[position]], name).repeat(rows)

    return _Opened(labels, column_at, rows, next(iter(series.values()), None))
