"""Any library's column as pandas would hold it."""

import datetime
import sys
from typing import Any

import numpy as np
import pandas as pd

from taufit._base.extras import import_extra
from taufit._input.arrays import as_array, as_numbers, is_instance, is_readable
from taufit._input.frames import pandas_values, without_views

# The name of the index of every column inside a term. A table by group has another.
ROW = "row of the frame"
# Every integer up to here is a float.
EXACT_INTEGERS = 2**53

_DAY = pd.Timedelta(days=1).value
# What pandas infers for objects that are all numbers, or that may be.
_NUMBERS = ("floating", "mixed-integer-float", "decimal", "empty")
_MIXED = ("mixed", "mixed-integer")


def row_index(rows: int) -> pd.RangeIndex:
    """Return the index of every column inside a term."""
    return pd.RangeIndex(rows, name=ROW)


def as_series(array: Any, index: Any = None, name: str | None = None) -> pd.Series:
    """Return an array as a series, without a guess at the type of its objects."""
    if isinstance(array, np.ndarray) and array.dtype == object and not array.flags.writeable:
        array = array.copy()  # pandas 2.2 cannot compare objects that are read-only
    return pd.Series(array, index, object if array.dtype == object else None, name, copy=False)


def to_held(column: Any, name: str, keep_order: bool) -> Any:
    """Return `to_array`, except that gaps make floats of booleans, and of integers that fit."""
    array = to_array(column, name, keep_order)
    if array.dtype.kind in "biu" and not isinstance(array, np.ndarray):
        floats = array.to_numpy(np.float64, na_value=np.nan)
        array = array if (np.abs(floats) >= EXACT_INTEGERS).any() else floats
    return array


def to_array(column: Any, name: str, keep_order: bool) -> Any:
    """Return one column in NumPy's types, where pandas has several types for one thing.

    Integers have 64 bits, and are nullable only if they have gaps. An Arrow dictionary that is not
    ordered has sorted categories, unless ``keep_order``.
    """
    if isinstance(column, (pd.Series, pd.Index)):
        column = pandas_values(column)
    if type(column) is np.ndarray and column.ndim == 1 and is_readable(column):
        return column
    if isinstance(getattr(column, "dtype", None), pd.ArrowDtype):
        column = column.__arrow_array__()
    if is_instance(column, "polars", "Series"):
        column = _from_polars(column)
    if is_instance(column, "pyarrow", "Array", "ChunkedArray"):
        column = _from_arrow(column, keep_order)
    if isinstance(column, pd.api.extensions.ExtensionArray):
        return _from_extension(column, name)
    return _from_numpy(column, name)


def _from_polars(column: Any) -> Any:
    polars, dtype = sys.modules["polars"], column.dtype
    if dtype == polars.Object or type(dtype).__name__.endswith("Int128"):  # Arrow has neither
        return np.fromiter(column, object, len(column))
    if dtype.is_float() or (dtype.is_integer() and not column.null_count()):
        return column.to_numpy()
    if dtype == polars.Enum:  # not every release tells Arrow that it has an order
        codes = column.to_physical().cast(polars.Int64).fill_null(-1).to_numpy()
        return pd.Categorical.from_codes(codes, dtype.categories.to_list(), ordered=True)
    import_extra("pyarrow", "formula", "This column of polars in a formula")
    return column.to_arrow()


def _from_arrow(column: Any, keep_order: bool) -> Any:
    arrow, column = sys.modules["pyarrow"], without_views(column)
    if arrow.types.is_interval(column.type):  # DuckDB's durations, unless they count months
        spans = column.to_pylist()
        if not any(span and span.months for span in spans):
            return pd.to_timedelta([s and s.days * _DAY + s.nanoseconds for s in spans]).array
    if not arrow.types.is_dictionary(column.type):
        nullable = _nullable if column.null_count and _nullable(column.type) else None
        return pandas_values(column.to_pandas(date_as_object=False, types_mapper=nullable))
    # Each chunk has its own dictionary, in which an entry may be null or repeated.
    chunks = getattr(column, "chunks", [column])
    dictionaries = [chunk.dictionary for chunk in chunks]
    entries = _from_arrow(arrow.chunked_array(dictionaries), False)
    places, categories = pd.factorize(entries, sort=not (keep_order or column.type.ordered))
    parts = np.split(places, np.cumsum(list(map(len, dictionaries)))[:-1])
    codes = arrow.chunked_array(
        [arrow.array(part).take(chunk.indices) for part, chunk in zip(parts, chunks, strict=True)]
    )
    return pd.Categorical.from_codes(
        codes.fill_null(-1).to_numpy(), categories, column.type.ordered
    )


def _nullable(dtype: Any) -> Any:
    """Return the type in which pandas holds Arrow's integers or booleans with gaps, or None."""
    types = sys.modules["pyarrow"].types
    if types.is_integer(dtype):
        return pd.UInt64Dtype() if types.is_uint64(dtype) else pd.Int64Dtype()
    return pd.BooleanDtype() if types.is_boolean(dtype) else None


def _from_extension(column: Any, name: str) -> Any:
    dtype = column.dtype
    if isinstance(dtype, (pd.SparseDtype, np.dtype)):
        return _from_numpy(np.asarray(column), name)
    if isinstance(dtype, pd.StringDtype) and dtype.na_value is pd.NA:
        return _from_numpy(column.to_numpy(object, na_value=np.nan), name)
    if dtype.kind not in "biuf":
        return column
    if dtype.kind == "f":
        return column.to_numpy(dtype.numpy_dtype, na_value=np.nan)
    if not column.isna().any():
        return _from_numpy(column.to_numpy(dtype.numpy_dtype), name)
    return column.astype("Int64") if dtype.kind in "iu" and dtype.itemsize < 8 else column


def _from_numpy(column: Any, name: str) -> Any:
    array = as_array(column, name)
    if array.ndim != 1:
        raise ValueError(f"{name} must be one column, but has shape {array.shape}")
    if type(array) is not np.ndarray:
        mask, array = np.ma.getmaskarray(array), np.asarray(array)
        if mask.any():
            return _from_numpy(pd.Series(array).astype(object).mask(mask).to_numpy(), name)
    kind = array.dtype.kind
    if kind in "SUTO":
        return _from_objects(array.astype(object, copy=False), name)
    if kind in "iu":
        return widened(array)
    if kind == "c" or (kind == "f" and array.itemsize not in (4, 8)):
        return as_numbers(array, name)
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    return pd.array(array) if kind in "mM" else array


def _from_objects(array: Any, name: str) -> Any:
    kind = pd.api.types.infer_dtype(array)
    if kind == "string":
        return pandas_values(pd.Series(array))
    gaps = pd.isna(array)
    if gaps.all():
        return np.full(len(array), np.nan)
    present = array[~gaps]
    kind = pd.api.types.infer_dtype(present)
    if kind in ("integer", "boolean"):
        if kind == "integer" and not -(2**63) <= present.min() <= present.max() < 2**63:
            return array
        return _from_extension(pd.array(np.where(gaps, None, array)), name)
    if kind in _NUMBERS or kind in _MIXED:
        try:
            return as_numbers(np.where(gaps, np.nan, array), name)
        except TypeError:  # they are not all numbers, so they are labels
            return array
    if kind in ("date", "interval"):
        return array
    return pandas_values(pd.Series(np.where(gaps, None, array)).infer_objects())


def widened(integers: Any) -> Any:
    """Return integers as int64, unless they are too large for it."""
    unsigned = integers.dtype.kind == "u" and integers.dtype.itemsize == 8
    if unsigned and integers.size and integers.max() >= 2**63:
        return integers.astype(np.uint64)
    return integers if integers.dtype == np.int64 else integers.astype(np.int64)


def beside_times(operands: list[Any]) -> list[Any]:
    """Return operands with their dates as times if one holds times, as Arrow's dates are held."""
    if not any(isinstance(one, pd.Series) and one.dtype.kind == "M" for one in operands):
        return operands

    def as_time(value: Any) -> Any:
        if type(value) in (list, tuple, set):
            return type(value)(map(as_time, value))
        return pd.Timestamp(value) if type(value) is datetime.date else value

    return list(map(as_time, operands))
