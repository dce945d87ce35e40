"""Data frames and series as lists of NumPy columns, which share the frame's memory if they can.

None of the libraries is imported here: a user who passes one of their objects has done that.
"""

import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit._input.arrays import as_numbers, is_instance, is_readable, not_numeric

# The columns, and their names if they have any.
Frame = tuple[list[NDArray[Any]], list[str] | None]
# From a library's column and its description in errors, to a NumPy array of any type.
Reader = Callable[[Any, str], NDArray[Any]]


def read_frame(data: Any, name: str) -> Frame | None:
    """Read a pandas, polars or Arrow object, or a record array; return None for anything else."""
    if pandas := sys.modules.get("pandas"):
        if isinstance(data, pandas.DataFrame):
            labels = pandas_labels(data)
            return _table(map(pandas_columns(data), range(len(labels))), labels, _from_pandas, name)
        if isinstance(data, (pandas.Series, pandas.Index)):
            return _series(pandas_values(data), data.name, _from_pandas, name)
        if isinstance(data, pandas.api.extensions.ExtensionArray):
            return _series(data, None, _from_pandas, name)
    if polars := sys.modules.get("polars"):
        if isinstance(data, polars.DataFrame):
            return _table(_polars_columns(data, polars), data.columns, _from_polars, name)
        if isinstance(data, polars.Series):
            return _series(data, data.name or None, _from_polars, name)
    if arrow := sys.modules.get("pyarrow"):
        if isinstance(data, (arrow.Table, arrow.RecordBatch)):
            return _table(data.columns, data.schema.names, _from_arrow, name)
        if isinstance(data, (arrow.Array, arrow.ChunkedArray)):
            return _series(data, None, _from_arrow, name)
    if isinstance(data, np.ndarray) and data.ndim == 1 and (fields := data.dtype.names):
        return _table([data[field] for field in fields], fields, _from_field, name)
    return None


def read_block(data: Any) -> tuple[NDArray[Any], list[str]] | None:
    """Return the matrix and names of a pandas frame that is one matrix which the core can read."""
    if not is_instance(data, "pandas", "DataFrame"):
        return None
    try:
        (block,) = data._mgr.blocks
        values, places = block.values, block.mgr_locs.as_slice
    except (AttributeError, TypeError, ValueError):  # blocks are private, and may be several
        return None
    if type(values) is np.ndarray and is_readable(values) and places == slice(0, len(values), 1):
        return values.T, list(map(str, pandas_labels(data)))
    return None


def pandas_labels(frame: Any) -> list[Any]:
    """Return the labels of a frame's columns."""
    labels = frame.columns
    text = arrow_text(labels.values)
    found: list[Any] = labels.tolist() if text is None else text.to_pylist()
    return found


def arrow_text(values: Any) -> Any:
    """Return the Arrow array under pandas text without gaps, or None. It is quicker to read."""
    if not isinstance(values, sys.modules["pandas"].arrays.ArrowStringArray):
        return None
    array = values.__arrow_array__()
    return None if array.null_count else array


def pandas_columns(frame: Any) -> Callable[[int], Any]:
    """Return a function from a column's position to its `pandas_values`."""
    # The private method is ten times faster than building a Series for each column.
    return getattr(frame, "_get_column_array", None) or (lambda j: pandas_values(frame.iloc[:, j]))


def pandas_values(series: Any) -> Any:
    """Return the NumPy array in a series or an index, or else its extension array."""
    return series.values if isinstance(series.dtype, np.dtype) else series.array


def _table(columns: Iterable[Any], labels: Iterable[object], read: Reader, name: str) -> Frame:
    arrays, names = list(columns), list(map(str, labels))
    for j, column in enumerate(arrays):
        if not (type(column) is np.ndarray and column.ndim == 1 and is_readable(column)):
            description = f"column {names[j]!r} of {name}"
            arrays[j] = as_numbers(read(column, description), description)
    return arrays, names


def _series(column: Any, label: object, read: Reader, name: str) -> Frame:
    return [as_numbers(read(column, name), name)], None if label is None else [str(label)]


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


def _polars_columns(frame: Any, polars: Any) -> Any:
    """Return arrays if the core reads every column's type, or else series."""
    if set(map(type, frame.dtypes)) <= {polars.Float64, polars.Float32, polars.Int64}:
        # The private columns take half the time of a Series for each.
        try:
            columns = frame._df.get_columns()
            return [column.to_numpy(writable=False, allow_copy=True) for column in columns]
        except (AttributeError, TypeError):
            pass
    return frame.get_columns()


def _from_polars(column: Any, name: str) -> NDArray[Any]:
    if isinstance(column, np.ndarray):
        return column
    polars = sys.modules["polars"]
    dtype = column.dtype
    if not (dtype.is_numeric() or type(dtype) in (polars.Boolean, polars.Null, polars.Object)):
        raise not_numeric(name, dtype)
    if type(dtype).__name__.endswith("Int128"):  # NumPy has no such type
        column = column.cast(polars.Float64)
    return np.asarray(column.to_numpy())


def _from_arrow(column: Any, name: str) -> NDArray[Any]:
    types = sys.modules["pyarrow"].types
    tests = (types.is_floating, types.is_integer, types.is_boolean, types.is_decimal, types.is_null)
    dtype = column.type
    if not any(test(dtype) for test in tests):
        raise not_numeric(name, dtype)
    return np.asarray(column.to_numpy(zero_copy_only=False))


def _from_field(column: NDArray[Any], name: str) -> NDArray[Any]:
    if column.ndim != 1:
        raise ValueError(f"{name} must hold one number a row, but has shape {column.shape}")
    return column
