"""A data frame of any library, read one column at a time."""

import difflib
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from taufit._formula.columns import Column, Rows, read_column
from taufit._formula.series import to_held
from taufit._input.arrays import as_array, is_instance, refuse_dask
from taufit._input.data import require_same_index
from taufit._input.frames import library_of, native, pandas_labels, unwrapped
from taufit._input.labels import one_column


class Frame:
    """A frame's columns. If it is to be ``kept``, later changes to the frame do not reach them.

    Attributes
    ----------
    name : str
        The argument that it came from, for errors.
    names : dict
        The position of each column, by name.
    rows : int
    """

    def __init__(self, data: Any, name: str, kept: bool = True) -> None:
        self.name = name
        if kept and isinstance(data := unwrapped(data), pd.DataFrame):
            data = data.copy(deep=False)
        self._opened = _open(data, name)
        self.rows, self._labels = self._opened.rows, list(map(str, self._opened.labels))
        # The first pandas object among the frame and what is given beside it, by its name.
        self._indexed = {} if self._opened.indexed is None else {name: self._opened.indexed}
        self.names = {label: position for position, label in enumerate(self._labels)}
        if self.rows == 0:
            raise ValueError(f"{name} has no rows")
        self._natives: dict[str, Any] = {}
        self._read: dict[tuple[str, bool], Column] = {}
        self._held: dict[str, Any] = {}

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
        self._natives[name] = _column(values, repr(name))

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


def _open(data: Any, name: str) -> _Opened:
    if is_instance(data := unwrapped(data), "duckdb", "DuckDBPyRelation"):
        data = _with_ordered_enums(native(data))
    data = native(data)
    if isinstance(data, pd.DataFrame):
        return _open_pandas(data)
    if is_instance(data, "polars", "DataFrame"):
        return _Opened(data.columns, data.clone().to_series, len(data))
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
