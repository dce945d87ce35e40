"""One variable of a formula: numbers with NaN where they are missing, or labels."""

import datetime
import sys
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from taufit._input.arrays import as_array, is_instance, is_readable
from taufit._input.data import as_vector, bad_value
from taufit._input.frames import arrow_text, pandas_values
from taufit._input.labels import as_labels, one_column

Mask = NDArray[np.bool_]
# The positions of some rows, or None for all of them.
Rows = NDArray[np.intp] | None
Level = str | int | float

# What pandas infers for a column of objects that holds only numbers.
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")
# Every integer up to here is a float.
_EXACT_INTEGERS = 2**53


class Labels(NamedTuple):
    """A column as ``values[codes]``, with the code -1 where it is missing."""

    codes: NDArray[Any]
    values: NDArray[Any]
    # Whether the column's type lists its categories, whose order is then that of `values`.
    declared: bool = False

    @property
    def dates(self) -> bool:
        """Whether these are dates or durations that nobody has declared to be categories."""
        kinds = (datetime.date, datetime.timedelta, np.datetime64, np.timedelta64)
        return not self.declared and len(self.values) > 0 and isinstance(self.values[0], kinds)


Column = NDArray[Any] | Labels


def read_column(data: Any, name: str, labels: bool = False) -> Column:
    """Read a column of any library. Numbers share its memory if they can.

    If ``labels``, numbers are labels too. They never pass through floats, which merge large ones.
    """
    if type(data) is np.ndarray and data.ndim == 1 and is_readable(data) and not labels:
        return data
    if len(getattr(data, "shape", ())) == 2:
        data = one_column(data, name)
    if is_instance(data, "polars", "Series"):
        return _from_polars(data, name, labels)
    if isinstance(data, (pd.Series, pd.Index)):
        data = pandas_values(data)
    if (text := arrow_text(data)) is not None:
        return _with_nulls(text, None, None, name)
    if isinstance(data, pd.Categorical):
        return Labels(data.codes, data.categories.to_numpy(), True)
    if isinstance(data, pd.api.extensions.ExtensionArray):
        if pd.api.types.is_numeric_dtype(data.dtype) and not labels:
            return as_vector(data, name)
        naive = isinstance(data.dtype, np.dtype)  # dates or durations without a time zone
        return _factorized(data.to_numpy() if naive else data, name)
    if is_instance(data, "pyarrow", "Array", "ChunkedArray"):
        return _from_arrow(data, name, labels)
    array = as_array(data, name)
    kind = array.dtype.kind
    numeric = kind in "biufc" or pd.api.types.infer_dtype(array) in _NUMBERS
    if array.ndim > 1 or (numeric and not labels):
        return as_vector(array, name)
    if np.ma.is_masked(array):
        array = np.where(np.ma.getmaskarray(array), np.array(None), array)
    array = np.asarray(array, object if kind in "SUT" else array.dtype.newbyteorder("="))
    return _factorized(array, name)


def _factorized(data: Any, name: str) -> Labels:
    try:
        codes, values = pd.factorize(data)
    except TypeError as error:
        raise TypeError(f"{name} must hold one number or label a row ({error})") from None
    if len(values) == 1 and codes.max() < 0:  # pandas 2 gives a column of Arrow nulls one value
        values = values[:0]
    return _sorted(codes, np.asarray(values), name)


def _sorted(codes: NDArray[Any], values: NDArray[Any], name: str) -> Labels:
    if not len(values):
        return Labels(codes, values)
    positions, values = as_labels(values, name)
    return Labels(small_codes([*positions.tolist(), -1], len(values)).take(codes), values)


def small_codes(codes: Any, count: int) -> NDArray[Any]:
    """Return codes from -1 to ``count`` - 1 in the smallest type that holds them."""
    return np.asarray(codes, np.min_scalar_type(-count - 1))


def _from_polars(series: Any, name: str, labels: bool) -> Column:
    polars, dtype = sys.modules["polars"], series.dtype
    if isinstance(dtype, (polars.Float64, polars.Float32)):
        return as_vector(series.to_numpy(), name)
    if dtype.is_float() or (not labels and (dtype.is_numeric() or dtype == polars.Boolean)):
        return as_vector(series, name)
    order = dtype.categories.to_list() if isinstance(dtype, polars.Enum) else None
    if not series.null_count():
        return _with_nulls(series, None, order, name)
    return _with_nulls(series.drop_nulls(), series.is_null().to_numpy(), order, name)


def _from_arrow(array: Any, name: str, labels: bool) -> Column:
    types, dtype = sys.modules["pyarrow"].types, array.type
    exact = types.is_integer(dtype) or types.is_decimal(dtype) or types.is_boolean(dtype)
    if types.is_floating(dtype) or (exact and not labels):
        return as_vector(array, name)
    order = None
    if types.is_dictionary(dtype) and dtype.ordered:
        parts = (chunk.dictionary.drop_null() for chunk in getattr(array, "chunks", [array]))
        order = list(dict.fromkeys(level for part in parts for level in part.to_pylist()))
    if not array.null_count:
        return _with_nulls(array, None, order, name)
    return _with_nulls(array.drop_null(), np.asarray(array.is_null()), order, name)


def _with_nulls(present: Any, nulls: Mask | None, order: list[Any] | None, name: str) -> Column:
    """Return a column from its values that are not null, and any declared ``order`` of them."""
    if not len(present):
        return np.full(0 if nulls is None else len(nulls), np.nan)
    codes, values = as_labels(present, name)
    if order is not None:
        categories = pd.Index(order)
        codes, values = categories.get_indexer(values).take(codes), categories.to_numpy()
    codes = small_codes(codes, len(values))
    if nulls is not None:
        codes, known = np.full(len(nulls), -1, codes.dtype), codes
        codes[~nulls] = known
    return Labels(codes, values, order is not None)


def to_labels(column: Column, name: str) -> Labels:
    """Return a column with its numbers, if it has any, taken as labels."""
    return column if isinstance(column, Labels) else _factorized(column, name)


def to_operand(column: Column, bare: bool) -> Any:
    """Return the pandas series that an expression sees, whatever library the column came from.

    If ``bare``, floats and booleans stay arrays, on which arithmetic is the same and starts sooner.
    """
    if not isinstance(column, Labels):
        # Powers and products of integers would wrap around in silence.
        large = column.dtype.kind == "i" and max(-int(column.min()), column.max()) > _EXACT_INTEGERS
        as_is = large or column.dtype.kind == "b"
        view = (column if as_is else column.astype(np.float64, copy=False)).view()
        view.setflags(write=False)
        return view if bare and not large else pd.Series(view, copy=False)
    if column.declared:
        return pd.Series(pd.Categorical.from_codes(column.codes, column.values, ordered=True))
    return pd.Series(pd.Index(column.values).array.take(column.codes, allow_fill=True))


def as_level(value: Any) -> Level:
    """Return a label in the one form that all libraries' types for it share, and JSON can hold."""
    if type(value) is str:
        return value
    if isinstance(value, (datetime.date, np.datetime64)):
        moment = pd.Timestamp(value)
        moment = moment if moment.tz is None else moment.tz_convert(None)
        return str(moment).removesuffix(" 00:00:00")
    if isinstance(value, (datetime.timedelta, np.timedelta64)):
        return str(pd.Timedelta(value))
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and value.is_integer() and abs(value) <= _EXACT_INTEGERS:
        return int(value)
    return value if type(value) in (str, int, float, bool) else str(value)


def missing_in(column: Column) -> Mask | None:
    """Return the mask of the missing values, or None if there are none."""
    if isinstance(column, Labels):
        missing = column.codes < 0
    elif column.dtype.kind == "f":
        missing = np.isnan(column)
    else:
        return None
    return missing if np.count_nonzero(missing) else None


def either(first: Mask | None, second: Mask | None) -> Mask | None:
    """Return the union of two masks."""
    return first if second is None else second if first is None else first | second


def take(values: NDArray[Any], rows: Rows) -> NDArray[Any]:
    """Return the values at some rows."""
    return values if rows is None else values.take(rows)


def require_none(bad: Mask, values: NDArray[Any], rows: Rows, name: str) -> None:
    """Raise for the first bad one of the values at some rows, with its row in the whole frame."""
    if bad.any():
        first = int(bad.argmax())
        raise bad_value(name, f"row {first if rows is None else rows[first]}", values[first])
