"""Group labels as integer codes.

Each library's own hash table does the pass over the rows. Only the distinct labels are then
checked and sorted, so that every form of the same labels gives the same codes.
"""

import datetime
import math
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit._base.arguments import as_choice
from taufit._input.arrays import as_array, is_instance
from taufit._input.data import bad_value
from taufit._input.frames import native, without_views

Codes = NDArray[np.int64]
# A code for each row, and the values that the codes index.
Encoded = tuple[Codes, NDArray[Any]]

# A table with a slot for each integer in the labels' range beats sorting them while it has at most
# this many slots a row.
_SLOTS_PER_ROW = 4
_LARGEST_CODE = 2**63 - 1
# Python hashes this many labels in the time that each library takes to start.
_POLARS_FROM, _ARROW_FROM = 2000, 100
# Nearly always, this many rows spread over a column hold all of a factor's levels.
_GLANCE_ROWS = 4096


def as_labels(data: Any, name: str) -> Encoded:
    """Return contiguous int64 codes from 0, and the sorted distinct labels: ``labels[codes]``.

    No other thread can change the codes. Text labels come back as Python strings. A categorical
    counts as its values: neither the order of its categories nor unused ones matter.
    """
    column = one_column(data, name)
    if len(column) == 0:
        raise ValueError(f"{name} has no rows")
    if isinstance(column, np.ndarray):
        codes, labels = _from_numpy(column, name)
    elif is_instance(column, "polars", "Series"):
        codes, labels = _from_polars(column, name)
    elif is_instance(column, "pyarrow", "Array", "ChunkedArray"):
        codes, labels = _from_arrow(column, name)
    else:
        codes, labels = _from_pandas(column, name)
    _require_present(codes, labels, name)
    # Numbers from NumPy come back in order.
    if labels.dtype.kind == "O" or not isinstance(column, np.ndarray):
        codes, labels = _in_order(codes, labels, name)
    return codes.astype(np.int64, "C", copy=not codes.flags.aligned), labels


def _in_order(codes: Codes, labels: NDArray[Any], name: str) -> Encoded:
    try:
        order = labels.argsort(kind="stable")
    except TypeError as error:
        raise TypeError(f"{name} holds labels that cannot be sorted together: {error}") from None
    if np.count_nonzero(order[1:] < order[:-1]):
        return order.argsort().take(codes), labels[order]
    return codes, labels


def glance(column: Any) -> Any:
    """Return a few thousand rows spread over a column, or all of a shorter one."""
    return column[:: 1 + len(column) // _GLANCE_ROWS]


def used_codes(codes: NDArray[Any], count: int) -> NDArray[np.bool_]:
    """Return which of the codes from 0 to ``count`` - 1 occur."""
    used = np.zeros(count, dtype=bool)
    used[glance(codes)] = True
    if len(codes) >= _GLANCE_ROWS and not used.all():
        used[codes] = True
    return used


def places_among(labels: NDArray[Any], fitted: NDArray[Any]) -> Codes:
    """Return the position of each label among the sorted ones that were ``fitted``, or else -1."""
    try:
        positions = np.searchsorted(fitted, labels).clip(max=len(fitted) - 1)
        return np.where(fitted[positions] == labels, positions, -1).astype(np.int64, copy=False)
    except TypeError:  # labels of another kind, such as text for numbers
        return np.full(len(labels), -1)


def find_labels(data: Any, fitted: NDArray[Any], name: str, lenient: bool = False) -> Codes:
    """Return `places_among` for each row. Unless ``lenient``, every label must have been fitted."""
    codes, labels = as_labels(data, name)
    positions = places_among(labels, fitted)
    if not lenient and positions.min() < 0:
        row = int(positions[codes].argmin())
        raise not_fitted(name, shown_label(labels[codes[row]]), row)
    return positions[codes]


def not_fitted(name: str, label: str, row: int) -> ValueError:
    """Return the error for a label that a fit has not seen."""
    return ValueError(f"{name} has the label {label} at row {row}, which was not fitted")


def shown_label(label: Any) -> str:
    """Return a label for a message, with quotes if it is text."""
    return repr(str(label)) if isinstance(label, str) else str(label)


def allows_unseen(unseen: object) -> bool:
    """Say whether the argument ``unseen`` asks for NaN at a level that was not fitted."""
    return as_choice(unseen, "unseen", ("raise", "nan")) == "nan"


def plain_times(times: NDArray[Any]) -> NDArray[Any]:
    """Return times in a type of NumPy's own, which can be saved and drawn. Zones become UTC."""
    if times.dtype != object or not len(times):
        return times
    if is_instance(times[0], "pandas", "Period"):
        times = np.array([period.start_time for period in times])
    if isinstance(times[0], datetime.datetime):
        naive = [one.astimezone(datetime.UTC) if one.tzinfo else one for one in times]
        return np.array([one.replace(tzinfo=None) for one in naive], "datetime64[us]")
    return times.astype("datetime64[D]") if isinstance(times[0], datetime.date) else times


def require_column(value: Any, name: str) -> None:
    """Raise for the name of a column, where there is no frame to find it in."""
    if isinstance(value, str):
        raise TypeError(
            f"{name} is the name {value!r}, but only a fit from tf.rq has a data frame to find "
            "it in; pass the column itself"
        )


def split_columns(data: Any, fewest: int) -> list[Any] | None:
    """Return the columns of a matrix or a frame, if it is one and has at least this many."""
    data = native(data)
    shape: tuple[int, ...] = getattr(data, "shape", ())
    if len(shape) != 2 or shape[1] < fewest:
        return None
    if hasattr(data, "iloc"):
        return [column for _, column in data.items()]
    if hasattr(data, "get_columns"):
        return list(data.get_columns())
    return list(data.columns if hasattr(data, "columns") else data.T)


def one_column(data: Any, name: str) -> Any:
    """Return a NumPy array of one dimension, or a library's own column."""
    if type(data) is np.ndarray and data.ndim == 1:
        return data
    data = native(data)
    shape: tuple[int, ...] = getattr(data, "shape", ())
    if len(shape) == 2 and shape[1] != 1:
        raise ValueError(f"{name} must be one column, but has shape {shape}")
    if is_instance(data, "pandas", "DataFrame"):
        return data.iloc[:, 0]
    if is_instance(data, "polars", "DataFrame"):
        return data.to_series()
    if is_instance(data, "pyarrow", "Table", "RecordBatch"):
        return data.column(0)
    if (
        is_instance(data, "pandas", "Series", "Index")
        or is_instance(data, "pandas.api.extensions", "ExtensionArray")
        or is_instance(data, "polars", "Series")
        or is_instance(data, "pyarrow", "Array", "ChunkedArray")
    ):
        return data
    array = as_array(data, name)
    if array.ndim == 2 and array.shape[1] != 1:
        raise ValueError(f"{name} must be one column, but has shape {array.shape}")
    if type(array) is not np.ndarray and np.ma.is_masked(array):
        raise _missing(name, np.ma.getmaskarray(array))
    if isinstance(data, (list, tuple)) and array.dtype.kind == "f":
        # NumPy rounds a list of very large integers to floats, which could merge two labels.
        objects = np.asarray(data, dtype=object)
        array = array if np.array_equal(objects, array) else objects
    return np.asarray(array).reshape(-1)


def _from_pandas(column: Any, name: str) -> Encoded:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biu":
        return _from_integers(column.to_numpy())
    if isinstance(column.dtype, np.dtype) and not column.dtype.isnative:  # pandas cannot hash it
        column = column.astype(column.dtype.newbyteorder("="))
    if hasattr(column.dtype, "pyarrow_dtype"):
        return _from_arrow(getattr(column, "array", column).__arrow_array__(), name)
    try:
        codes, labels = column.factorize()
    except TypeError as error:
        raise _unhashable(name, error) from None
    if codes.min() < 0:
        raise _missing(name, codes < 0)
    return codes, np.asarray(labels)


def _from_polars(column: Any, name: str) -> Encoded:
    polars = sys.modules["polars"]
    if column.null_count():
        raise _missing(name, column.is_null().to_numpy())
    if isinstance(column.dtype, (polars.String, polars.Categorical, polars.Enum)):
        if len(column) < _POLARS_FROM:
            return _from_objects(column.to_list(), name)
        return _from_polars_text(column, polars)
    if column.dtype.is_nested() or type(column.dtype).__name__.endswith("Int128"):
        return _from_objects(column.to_list(), name)
    return _from_numpy(column.to_numpy(), name)


def _from_polars_text(column: Any, polars: Any) -> Encoded:
    """Hash text once if a glance finds all its labels, and a categorical not at all."""
    labels = glance(column).unique()
    if isinstance(column.dtype, polars.String):
        coded = column.cast(polars.Enum(labels := labels.sort()), strict=False)
        if coded.null_count():
            coded = column.cast(polars.Enum(labels := column.unique().sort()))
        return coded.to_physical().to_numpy(), labels.to_numpy()
    codes, found = _from_integers(column.to_physical().to_numpy())
    labels = labels if len(labels) == len(found) else column.unique()
    return codes, labels.cast(polars.String).to_numpy()[labels.to_physical().to_numpy().argsort()]


def _from_arrow(column: Any, name: str) -> Encoded:
    arrow, column = sys.modules["pyarrow"], without_views(column)
    if arrow.types.is_dictionary(column.type):
        # Its chunks may each have their own dictionary, with repeated, unused or null entries.
        column = column.cast(column.type.value_type)
    if column.null_count:
        raise _missing(name, np.asarray(column.is_null()))
    if column.type not in (arrow.string(), arrow.large_string()):
        return _from_numpy(column.to_numpy(zero_copy_only=False), name)
    if len(column) < _ARROW_FROM:
        return _from_objects(column.to_pylist(), name)
    encoded = column.dictionary_encode()
    if isinstance(encoded, arrow.ChunkedArray):
        encoded = encoded.combine_chunks()
    return encoded.indices.to_numpy(), encoded.dictionary.to_numpy(zero_copy_only=False)


def _from_numpy(values: NDArray[Any], name: str) -> Encoded:
    kind = values.dtype.kind
    if kind in "biu":
        return _from_integers(values)
    if kind in "fmM":
        return _by_sorting(values)
    if kind == "c":
        raise ValueError(f"Complex data not supported: {name} has type {values.dtype}")
    return _from_objects(values.tolist(), name)


def _from_integers(values: NDArray[Any]) -> Encoded:
    values = values.copy()  # the core indexes by the codes, so no other thread may change them
    # These start faster than `min` and `max`.
    low, high = int(values[values.argmin()]), int(values[values.argmax()])
    if high - low > _SLOTS_PER_ROW * len(values) or high > _LARGEST_CODE:
        return _by_sorting(values)
    slots = values.astype(np.int64, copy=False)
    if low:
        slots -= low
    used = used_codes(slots, high - low + 1)
    labels = (used.nonzero()[0] + low).astype(values.dtype, copy=False)
    return (slots if len(labels) == len(used) else (used.cumsum() - 1).take(slots)), labels


def _by_sorting(values: NDArray[Any]) -> Encoded:
    labels, codes = np.unique(values, return_inverse=True)
    return codes, labels


def _from_objects(values: list[Any], name: str) -> Encoded:
    try:
        code_of = {label: code for code, label in enumerate(dict.fromkeys(values))}
    except TypeError as error:
        raise _unhashable(name, error) from None
    codes = np.fromiter(map(code_of.__getitem__, values), np.int64, len(values))
    return codes, np.fromiter(code_of, object, len(code_of))


def _require_present(codes: Codes, labels: NDArray[Any], name: str) -> None:
    """Raise for the first row whose label is missing or infinite."""
    if labels.dtype.kind == "O":
        if set(map(type, labels)) == {str}:
            return
        absent = (None, getattr(sys.modules.get("pandas"), "NA", None))
        missing = np.array([any(one is it for it in absent) or one != one for one in labels])
        infinite = np.array([isinstance(one, float) and math.isinf(one) for one in labels])
    elif labels.dtype.kind in "fmM":
        missing, infinite = np.isnan(labels), np.isinf(labels)
    else:
        return
    if (bad := missing | infinite).any():
        row = np.argmax(bad[codes])
        raise bad_value(name, f"row {row}", math.nan if missing[codes[row]] else math.inf)


def _missing(name: str, mask: NDArray[np.bool_]) -> ValueError:
    return bad_value(name, f"row {np.argmax(mask)}", math.nan)


def _unhashable(name: str, error: TypeError) -> TypeError:
    return TypeError(f"{name} must hold one label a row, such as a number or a string ({error})")
