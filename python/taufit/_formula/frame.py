"""A data frame of any library, read one column at a time."""

import difflib
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from taufit._formula.columns import Column, Rows, read_column
from taufit._input.arrays import is_instance, refuse_dask
from taufit._input.data import require_same_index
from taufit._input.frames import pandas_columns, pandas_labels


class Frame:
    """The columns that a frame had when this was made, whatever is done to it afterwards.

    Attributes
    ----------
    name : str
        The argument that it came from, for errors.
    names : dict
        The position of each column, by name.
    rows : int
    """

    def __init__(self, data: Any, name: str) -> None:
        self.name = name
        labels, self._column_at, self.rows, self._pandas = _open(data, name)
        self._labels = list(map(str, labels))
        self.names = {label: position for position, label in enumerate(self._labels)}
        if self.rows == 0:
            raise ValueError(f"{name} has no rows")
        self._added: dict[str, Any] = {}
        self._read: dict[tuple[str, bool], Column] = {}

    def column(self, name: str, labels: bool = False) -> Column:
        """Return `read_column` of a column of the frame, or of one given to `add`."""
        if (key := (name, labels)) not in self._read:
            what = f"column {name!r} of {self.name}"
            self._read[key] = read_column(self._native(name), what, labels)
        return self._read[key]

    def add(self, name: str, values: Any) -> None:
        """Take values from outside the frame, one for each row, as one of its columns."""
        self._read[name, False] = self.variable(values, repr(name))
        self._added[name] = values

    def variable(self, value: Any, name: str, kept: Rows = None, labels: bool = False) -> Column:
        """Return the argument ``name``: a column's name, or a value for each row or each kept."""
        refuse_dask(value, name)
        if isinstance(value, str):
            return self.column(value, labels)
        column = read_column(value, name, labels)
        rows, data = len(getattr(column, "codes", column)), self._pandas
        if kept is not None and rows == len(kept):
            data = None if data is None else data.iloc[kept, :0]
        elif rows != self.rows:
            raise ValueError(f"{name} has {rows} rows, but {self.name} has {self.rows}")
        require_same_index({self.name: data, name: value})
        return column

    def no_column(self, name: str, more: str = "") -> ValueError:
        """Return the error for a name that is not a column."""
        close = difflib.get_close_matches(name, self._labels, 1)
        hint = f"; did you mean {close[0]!r}?" if close else ""
        return ValueError(f"{self.name} has no column {name!r}{more}{hint}")

    def _native(self, name: str) -> Any:
        if name in self._added:
            return self._added[name]
        if name not in self.names:
            raise self.no_column(name)
        if len(self.names) < len(self._labels) and Counter(self._labels)[name] > 1:
            raise ValueError(f"{self.name} has more than one column named {name!r}")
        return self._column_at(self.names[name])


# A frame's labels, its column at a position, its length, and itself if it has an index.
_Opened = tuple[list[Any], Callable[[int], Any], int, pd.DataFrame | None]


def _open(data: Any, name: str) -> _Opened:
    if isinstance(data, pd.DataFrame):
        data = data.copy(deep=False)
        return pandas_labels(data), pandas_columns(data), len(data), data
    if is_instance(data, "polars", "DataFrame"):
        return data.columns, data.clone().to_series, len(data), None
    if is_instance(data, "pyarrow", "Table", "RecordBatch"):
        return data.schema.names, data.column, len(data), None
    if isinstance(data, Mapping):
        return _open_mapping(data, name)
    if isinstance(data, np.ndarray) and data.dtype.names:
        return _open(pd.DataFrame(data), name)
    refuse_dask(data, name)
    hint = f"; pass {name}.collect()" if hasattr(data, "collect") else ""
    raise TypeError(
        f"with a formula, {name} must be a pandas, polars or Arrow data frame or a dict of "
        f"columns, not {type(data).__name__}{hint}"
    )


def _open_mapping(data: Mapping[Any, Any], name: str) -> _Opened:
    # One record is the usual way to ask for a prediction, and building a frame would cost more.
    if data and all(map(pd.api.types.is_scalar, data.values())):
        return list(data), [[value] for value in data.values()].__getitem__, 1, None
    for label, values in data.items():
        refuse_dask(values, f"{name}[{label!r}]")
    # pandas would align series by their indexes, and fill the gaps.
    require_same_index({str(key): values for key, values in data.items()})
    try:
        one_row = data and not any(isinstance(v, Mapping) or np.ndim(v) for v in data.values())
        frame = pd.DataFrame(dict(data), index=[0] if one_row else None, copy=False)
    except ValueError as error:
        raise ValueError(f"{name} cannot be read as a data frame: {error}") from None
    return _open(frame, name)
