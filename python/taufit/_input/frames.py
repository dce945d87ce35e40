"""Data frames and series as lists of NumPy columns, which share the frame's memory if they can.

The columns of pandas, polars and Arrow are read directly, and any other library's through the Arrow
interface. None of the three is imported for its own objects: a user who passes one has done that.
"""

import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit._input.arrays import as_numbers, is_instance, is_readable, not_numeric

# The columns, and their names if they have any.
Frame = tuple[list[NDArray[Any]], list[str] | None]

# Copying this many values takes less time than asking pandas for a few columns one by one.
_COPIED_VALUES = 20_000


def unwrapped(data: Any) -> Any:
    """Return the frame or series inside a narwhals one, and anything else as it is."""
    wrapper = is_instance(data, "narwhals", "DataFrame", "LazyFrame", "Series")
    return data.to_native() if wrapper else data


def native(data: Any) -> Any:
    """Return another library's frame or series as that of pandas, polars or Arrow.

    A DuckDB relation is run. Whatever is not a frame or a series is returned as it is.
    """
    data = unwrapped(data)
    if (
        not hasattr(type(data), "__arrow_c_stream__")
        or is_instance(data, "pandas", "DataFrame", "Series")
        or is_instance(data, "polars", "DataFrame", "Series", "LazyFrame")
        or is_instance(data, "pyarrow", "Table", "RecordBatch", "ChunkedArray")
    ):
        return data
    arrow = import_module("pyarrow")
    column = arrow.chunked_array(data)
    return arrow.Table.from_struct_array(column) if arrow.types.is_struct(column.type) else column


def read_frame(data: Any, name: str) -> Frame | None:
    """Read a frame, a series or a record array; return None for anything else."""
    data = native(data)
    if pandas := sys.modules.get("pandas"):
        if isinstance(data, (pandas.Series, pandas.Index)):
            return _series(pandas_values(data), data.name, name)
        if isinstance(data, pandas.DataFrame):
            return _table((pandas_values(c) for _, c in data.items()), pandas_labels(data), name)
        if isinstance(data, pandas.api.extensions.ExtensionArray):
            return _series(data, None, name)
    if polars := sys.modules.get("polars"):
        if isinstance(data, polars.DataFrame):
            return _table(data.get_columns(), data.columns, name)
        if isinstance(data, polars.Series):
            return _series(data, data.name or None, name)
    if arrow := sys.modules.get("pyarrow"):
        if isinstance(data, (arrow.Table, arrow.RecordBatch)):
            return _table(data.columns, data.schema.names, name)
        if isinstance(data, (arrow.Array, arrow.ChunkedArray)):
            return _series(data, None, name)
    if isinstance(data, np.ndarray) and data.ndim == 1 and (fields := data.dtype.names):
        return _table([data[field] for field in fields], fields, name)
    return None


def read_block(data: Any) -> tuple[NDArray[Any], list[str]] | None:
    """Return the matrix and names of a numeric pandas frame that is one matrix, or is small."""
    if not is_instance(data, "pandas", "DataFrame"):
        return None
    dtypes = set(data.dtypes.values)
    if not all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in dtypes):
        return None
    labels = pandas_labels(data)
    if len(data) * len(labels) > _COPIED_VALUES:
        # Two conversions share memory only if neither is a copy.
        head = data.iloc[:1]
        if len(dtypes) > 1 or not np.may_share_memory(head.to_numpy(), head.to_numpy()):
            return None
    values = data.to_numpy()
    return (values, list(map(str, labels))) if is_readable(values) else None


def pandas_labels(frame: Any) -> list[Any]:
    """Return the labels of a frame's columns."""
    labels: list[Any] = frame.columns.tolist()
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


def _table(columns: Iterable[Any], labels: Iterable[object], name: str) -> Frame:
    names = list(map(str, labels))
    pairs = zip(columns, names, strict=True)
    return [_numbers(column, f"column {label!r} of {name}") for column, label in pairs], names


def _series(column: Any, label: object, name: str) -> Frame:
    return [_numbers(column, name)], None if label is None else [str(label)]


def _numbers(column: Any, name: str) -> NDArray[Any]:
    if isinstance(column, np.ndarray):
        if column.ndim != 1:
            raise ValueError(f"{name} must hold one number a row, but has shape {column.shape}")
    elif is_instance(column, "polars", "Series"):
        column = _from_polars(column, name)
    elif is_instance(column, "pyarrow", "Array", "ChunkedArray"):
        column = _from_arrow(column, name)
    else:
        column = _from_pandas(column, name)
    return as_numbers(column, name)


def _from_pandas(column: Any, name: str) -> NDArray[Any]:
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
    elif column.null_count() and dtype.is_integer():  # narrow ones would become float32
        column = column.cast(polars.Float64)
    return np.asarray(column.to_numpy())


def _from_arrow(column: Any, name: str) -> NDArray[Any]:
    if not is_arrow_number(column.type):
        raise not_numeric(name, column.type)
    return np.asarray(column.to_numpy(zero_copy_only=False))
