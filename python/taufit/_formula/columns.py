"""One variable of a formula: numbers with NaN where they are missing, or labels."""

import datetime
import sys
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from taufit._formula.series import EXACT_INTEGERS, to_array
from taufit._input.arrays import is_instance, is_readable
from taufit._input.data import as_vector, bad_value
from taufit._input.frames import is_arrow_number, pandas_values, plain_values
from taufit._input.labels import as_labels

Mask = NDArray[np.bool_]
# The positions of some rows, or None for all of them.
Rows = NDArray[np.intp] | None
Level = str | int | float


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


def read_column(data: Any, name: str, labels: bool = False, keep_order: bool = False) -> Column:
    """Read a column of any library. Numbers share its memory if they can.

    If ``labels``, numbers are labels too. They never pass through floats, which merge large ones.
    Plain numbers and plain text are read directly, and all else is read from `to_array`.
    """
    if (values := plain_values(data)) is not None:
        data = values
    elif isinstance(data, pd.Series):
        data = pandas_values(data)
    if type(data) is np.ndarray and data.ndim == 1 and is_readable(data):
        return _factorized(data, name) if labels else data
    if not labels and _holds_numbers(data):
        return as_vector(data, name)
    if (text := _complete_text(data)) is not None:
        codes, values = as_labels(text, name)
        return Labels(small_codes(codes, len(values)), values)
    if type(data) is np.ndarray and data.ndim == 1 and pd.api.types.infer_dtype(data) == "string":
        return _factorized(data.astype(object, copy=False), name)
    if not isinstance(data, pd.Categorical):
        data = to_array(data, name, keep_order)
    if isinstance(data, pd.Categorical):
        return Labels(data.codes, data.categories.to_numpy(), True)
    if labels:
        return _factorized(data, name)
    integers = data.dtype == object and pd.api.types.infer_dtype(data) == "integer"
    return (
        as_vector(data, name) if data.dtype.kind in "biuf" or integers else _factorized(data, name)
    )


def _holds_numbers(data: Any) -> bool:
    if is_instance(data, "polars", "Series"):
        return bool(data.dtype.is_numeric() or data.dtype == sys.modules["polars"].Boolean)
    return is_instance(data, "pyarrow", "Array", "ChunkedArray") and is_arrow_number(data.type)


def _complete_text(data: Any) -> Any:
    """Return the polars or Arrow column of text without gaps that ``data`` holds, or None."""
    if is_instance(data, "polars", "Series"):
        polars = sys.modules["polars"]
        plain = isinstance(data.dtype, (polars.String, polars.Categorical))
        return data if plain and not data.null_count() else None
    if isinstance(data, pd.arrays.ArrowStringArray):
        data = data.__arrow_array__()
    if is_instance(data, "pyarrow", "Array", "ChunkedArray") and not data.null_count:
        arrow = sys.modules["pyarrow"]
        return data if data.type in (arrow.string(), arrow.large_string()) else None
    return None


def _factorized(data: Any, name: str) -> Labels:
    if type(data) is np.ndarray and data.dtype.kind in "biu":
        codes, values = as_labels(data, name)
        return Labels(small_codes(codes, len(values)), values)
    try:
        codes, values = pd.factorize(data)
    except TypeError as error:
        raise TypeError(f"{name} must hold one number or label a row ({error})") from None
    values = np.asarray(values)
    if not len(values):
        return Labels(codes, values)
    positions, values = as_labels(values, name)
    return Labels(small_codes([*positions.tolist(), -1], len(values)).take(codes), values)


def small_codes(codes: Any, count: int) -> NDArray[Any]:
    """Return codes from -1 to ``count`` - 1 in the smallest type that holds them."""
    return np.asarray(codes, np.min_scalar_type(-count - 1))


def to_labels(column: Column, name: str) -> Labels:
    """Return a column with its numbers, if it has any, taken as labels."""
    return column if isinstance(column, Labels) else _factorized(column, name)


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
    if isinstance(value, float) and value.is_integer() and abs(value) <= EXACT_INTEGERS:
        return int(value)
    return value if type(value) in (str, int, float, bool) else str(value)


def missing_in(column: Any) -> Mask | None:
    """Return the mask of the missing values of labels or any array, or None if there are none."""
    if isinstance(column, Labels):
        missing = column.codes < 0
    elif type(column) is not np.ndarray or column.dtype.kind not in "biuf":
        missing = np.asarray(pd.isna(column))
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
