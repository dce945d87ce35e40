"""Data frames and series as lists of NumPy columns, which share the frame's memory if they can.

The columns of pandas, polars and Arrow are read directly, and any other library's through the Arrow
interface. None of the three is imported for its own objects: a user who passes one has done that.
"""

import re
import sys
from collections.abc import Callable, Iterable
from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit._input.arrays import as_numbers, is_readable, not_numeric

# The columns, and their names if they have any.
Frame = tuple[list[NDArray[Any]], list[str] | None]
# From a library's column and its description in errors, to a NumPy array of any type.
Reader = Callable[[Any, str], NDArray[Any]]

# Copying a column of this many rows takes less time than asking pandas for it.
_COPIED_ROWS = 1000
# Converting this many values, even to objects, takes less time than asking for their types.
_GLANCED_VALUES = 1000
_READ_DIRECTLY = ("pandas", "polars", "pyarrow")
# Arrow and Parquet hold a pandas index that has no name in such a column, which is no variable.
STORED_INDEX = re.compile(r"__index_level_\d+__")


def library_of(data: Any) -> str:
    """Return the library of frames that an object is from, "arrow stream" for another, or ""."""
    kind: Any = type(data)
    return _library_of(kind)


@lru_cache(256)
def _library_of(kind: type) -> str:
    for base in kind.__mro__:
        library = base.__module__.partition(".")[0]
        if library in (*_READ_DIRECTLY, "narwhals"):
            return "arrow stream" if base.__name__ == "RecordBatchReader" else library
    # xarray's stream is a table of a grid's cells and coordinates, and not the array itself.
    is_grid = hasattr(kind, "dims")
    return "arrow stream" if hasattr(kind, "__arrow_c_stream__") and not is_grid else ""


def unwrapped(data: Any) -> Any:
    """Return the frame or series inside a narwhals one, and anything else as it is."""
    if data is None or type(data) is np.ndarray:
        return data
    wrapper = library_of(data) == "narwhals" and hasattr(data, "to_native")
    return data.to_native() if wrapper else data


def native(data: Any) -> Any:
    """Return another library's frame or series as that of pandas, polars or Arrow.

    A DuckDB relation is run. Whatever is not a frame or a series is returned as it is.
    """
    if type(data) is np.ndarray or library_of(data) in _READ_DIRECTLY:
        return data
    if library_of(data := unwrapped(data)) != "arrow stream":
        return data
    arrow = import_module("pyarrow")
    column = arrow.chunked_array(data)
    return arrow.Table.from_struct_array(column) if arrow.types.is_struct(column.type) else column


def plain_values(data: Any) -> NDArray[Any] | None:
    """Return the array of a pandas or polars series if the core can read it as it is, or None."""
    library, values = library_of(data), None
    if library == "pandas":
        if isinstance(data, sys.modules["pandas"].Series) and isinstance(data.dtype, np.dtype):
            values = data.values
    elif library == "polars":
        polars = sys.modules["polars"]
        if isinstance(data, polars.Series) and type(data.dtype) in (polars.Float64, polars.Int64):
            values = None if data.null_count() else data.to_numpy()
    return values if values is not None and is_readable(values) else None


def read_frame(data: Any, name: str) -> Frame | None:
    """Read a frame, a series or a record array; return None for anything else."""
    library = library_of(data := native(data))
    if library == "pandas":
        pandas = sys.modules["pandas"]
        if isinstance(data, (pandas.Series, pandas.Index)):
            return _series(pandas_values(data), data.name, _from_pandas, name)
        if isinstance(data, pandas.DataFrame):
            columns = (pandas_values(column) for _, column in data.items())
            return _table(columns, pandas_labels(data), _from_pandas, name)
        if isinstance(data, pandas.api.extensions.ExtensionArray):
            return _series(data, None, _from_pandas, name)
    if library == "polars":
        polars = sys.modules["polars"]
        if isinstance(data, polars.DataFrame):
            if set(map(type, data.dtypes)) <= {polars.Float64, polars.Float32, polars.Int64}:
                return [column.to_numpy() for column in data.get_columns()], data.columns
            return _table(data.get_columns(), data.columns, _from_polars, name)
        if isinstance(data, polars.Series):
            return _series(data, data.name or None, _from_polars, name)
    if library == "pyarrow":
        arrow = sys.modules["pyarrow"]
        if isinstance(data, (arrow.Table, arrow.RecordBatch)):
            data = _without_index(data)
            return _table(data.columns, data.schema.names, _from_arrow, name)
        if isinstance(data, (arrow.Array, arrow.ChunkedArray)):
            return _series(data, None, _from_arrow, name)
    if isinstance(data, np.ndarray) and data.ndim == 1 and (fields := data.dtype.names):
        return _table([data[field] for field in fields], fields, _from_field, name)
    return None


def read_block(data: Any) -> tuple[NDArray[Any], list[str]] | None:
    """Return the matrix and names of a numeric pandas frame that is one matrix, or is short."""
    if library_of(data) != "pandas" or not isinstance(data, sys.modules["pandas"].DataFrame):
        return None
    rows, columns = data.shape
    head = data if rows * columns <= _GLANCED_VALUES else data.iloc[:1]
    values = head.to_numpy()
    # pandas 3 locks a view. Before it, two conversions share memory only if neither is a copy.
    # One column could be a categorical.
    one_matrix = (
        columns > 1
        and is_readable(values)
        and (
            not values.flags.writeable
            or (head is not data and np.may_share_memory(values, head.to_numpy()))
        )
    )
    if one_matrix:
        values = values if head is data else data.to_numpy()
    elif rows <= _COPIED_ROWS and all(map(_is_real, set(data.dtypes.values))):
        values = values if head is data and is_readable(values) else data.to_numpy(np.float64)
    else:
        return None
    # A frame that came over a network may not be aligned.
    return as_numbers(values, "the frame"), list(map(str, pandas_labels(data)))


def _without_index(table: Any) -> Any:
    """Return an Arrow table without a pandas index that has no name. A named one is a column."""
    names = enumerate(table.schema.names)
    return table.select([j for j, name in names if not STORED_INDEX.fullmatch(name)])


def _is_real(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf" and dtype.itemsize <= 8


def pandas_labels(frame: Any) -> list[Any]:
    """Return the labels of a frame's columns."""
    index = frame.columns
    # pandas 3 keeps text in Arrow, which lists it in a fifth of the time. It calls a gap None.
    in_arrow = getattr(index.dtype, "storage", None) == "pyarrow" and not index.hasnans
    labels: list[Any] = index.array.__arrow_array__().to_pylist() if in_arrow else index.tolist()
    return labels


def pandas_values(series: Any) -> Any:
    """Return the NumPy array in a series or an index, or else its extension array."""
    return series.values if isinstance(series.dtype, np.dtype) else series.array


def without_views(column: Any) -> Any:
    """Return an Arrow column with its text in a layout that all of Arrow's functions take."""
    arrow, dtype = sys.modules["pyarrow"], column.type
    encoded = arrow.types.is_dictionary(dtype)
    layouts = {arrow.string_view(): arrow.large_string(), arrow.binary_view(): arrow.large_binary()}
    if (plain := layouts.get(dtype.value_type if encoded else dtype)) is None:
        return column
    return column.cast(arrow.dictionary(arrow.int64(), plain, dtype.ordered) if encoded else plain)


def is_arrow_number(dtype: Any) -> bool:
    """Say whether an Arrow type holds real numbers, or nothing but nulls."""
    types = sys.modules["pyarrow"].types
    tests = (types.is_floating, types.is_integer, types.is_boolean, types.is_decimal, types.is_null)
    return any(test(dtype) for test in tests)


def _table(columns: Iterable[Any], labels: Iterable[object], read: Reader, name: str) -> Frame:
    arrays, names = list(columns), list(map(str, labels))
    for j, column in enumerate(arrays):
        if not (type(column) is np.ndarray and column.ndim == 1 and is_readable(column)):
            description = f"column {names[j]!r} of {name}"
            arrays[j] = as_numbers(read(column, description), description)
    return arrays, names


def _series(column: Any, label: object, read: Reader, name: str) -> Frame:
    return [as_numbers(read(column, name), name)], None if label is None else [str(label)]


def _from_field(column: NDArray[Any], name: str) -> NDArray[Any]:
    if column.ndim != 1:
        raise ValueError(f"{name} must hold one number a row, but has shape {column.shape}")
    return column


def _from_pandas(column: Any, name: str) -> NDArray[Any]:
    if isinstance(column, np.ndarray):
        return column
    dtype = column.dtype
    if hasattr(dtype, "pyarrow_dtype"):
        return _from_arrow(column.__arrow_array__(), name)
    if dtype.kind not in "biufc" and dtype.name != "object":
        raise not_numeric(name, dtype)
    # Nullable columns give NaN, or objects, where values are missing.
    return np.asarray(column)


def _from_polars(column: Any, name: str) -> NDArray[Any]:
    polars, dtype = sys.modules["polars"], column.dtype
    if not (dtype.is_numeric() or type(dtype) in (polars.Boolean, polars.Null, polars.Object)):
        raise not_numeric(name, dtype)
    if type(dtype).__name__.endswith("Int128"):  # NumPy has no such type
        column = column.cast(polars.Float64)
    return np.asarray(column.to_numpy())


def _from_arrow(column: Any, name: str) -> NDArray[Any]:
    if not is_arrow_number(column.type):
        raise not_numeric(name, column.type)
    return np.asarray(column.to_numpy(zero_copy_only=False))
