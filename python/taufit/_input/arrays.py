"""Conversion of arrays and lists to the element types that the core reads in place."""

import math
import reprlib
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit._base.arguments import is_real_type
from taufit._base.memory import allocate

_READABLE = frozenset(map(np.dtype, (np.float64, np.float32, np.int64, np.bool_)))


def is_readable(array: NDArray[Any]) -> bool:
    """Say whether the core can read this array as it is."""
    return array.dtype in _READABLE and array.flags.aligned


def is_instance(value: object, module: str, *classes: str) -> bool:
    """Test against classes of a library without importing it: if it isn't loaded, no match."""
    library = sys.modules.get(module)
    if library is not None:
        for name in classes:
            if isinstance(value, getattr(library, name)):
                return True
    return False


def is_dask(*values: object) -> bool:
    """Say whether any of these is a Dask collection, without importing Dask."""
    if "dask" not in sys.modules:
        return False
    return any(type(value).__module__.startswith("dask.") for value in values)


def refuse_dask(data: object, name: str) -> None:
    """Raise for a Dask collection, or for something that wraps one, which NumPy would collect."""
    if is_dask(data) or (hasattr(type(data), "__dask_graph__") and data.__dask_graph__()):  # type: ignore[attr-defined]
        raise TypeError(
            f"{name} is a Dask collection, which this function does not take. Dask arrays and data "
            "frames go to quantile_regression, rq, QuantileRegressor, isotonic_curve, reliability "
            f"and the scores; if it fits in memory, pass {name}.compute()"
        )


def as_array(data: Any, name: str, max_dimensions: float = 2) -> NDArray[Any]:
    """Return ``data`` as an array of at least one dimension, with any mask still on it."""
    if isinstance(data, np.ndarray):
        array = data
    elif isinstance(data, (list, tuple)):
        array = _from_sequence(data, name)
    elif is_instance(data, "scipy.sparse", "sparray", "spmatrix"):
        raise TypeError(f"{name} is sparse, and only dense data is read; pass {name}.toarray()")
    else:
        refuse_dask(data, name)
        array = np.asanyarray(data)
    if array.ndim == 0:
        raise TypeError(f"{name} must be an array, a list or a data frame, not {_show(data)}")
    if array.ndim > max_dimensions:
        raise ValueError(f"{name} has too many dimensions: its shape is {array.shape}")
    return array


def as_numbers(array: NDArray[Any], name: str) -> NDArray[Any]:
    """Return a plain array that the core can read, copying only if it must."""
    if type(array) is not np.ndarray:
        return _without_mask(array, name)
    if is_readable(array):
        return array
    kind = array.dtype.kind
    if kind == "O":
        return _from_objects(array, name)
    if kind == "c":
        raise ValueError(f"Complex data not supported: {name} has type {array.dtype}")
    if kind not in "biuf":
        raise not_numeric(name, "text" if kind in "SUT" else array.dtype)
    return _copy(array, name, np.float32 if np.can_cast(array.dtype, np.float32) else np.float64)


def place(index: tuple[int, ...]) -> str:
    """Describe a position in an array, for an error."""
    if len(index) > 2:
        return f"index {tuple(map(int, index))}"
    return f"row {index[0]}" + (f", column {index[1]}" if len(index) == 2 else "")


def not_numeric(name: str, dtype: object) -> TypeError:
    """Return the error for an array or column of the wrong type."""
    return TypeError(f"{name} must be numeric, but its type is {dtype}; encode it as numbers first")


def _copy(array: NDArray[Any], name: str, dtype: type[np.floating[Any]]) -> NDArray[Any]:
    copy = allocate(array.shape, f"converting {name} to floats", dtype)
    # A long double that overflows becomes infinite, and the core then reports its row.
    with np.errstate(over="ignore"):
        copy[...] = array
    return copy


def _without_mask(array: NDArray[Any], name: str) -> NDArray[Any]:
    """Strip a subclass (memory map, matrix, masked array); masked values become NaN."""
    plain = np.asarray(array)
    if not (is_instance(array, "numpy.ma", "MaskedArray") and np.ma.is_masked(array)):
        return as_numbers(plain, name)
    mask = np.ma.getmaskarray(array)
    if plain.dtype.kind == "O":
        plain = np.where(mask, np.nan, plain)
    return np.where(mask, np.nan, as_numbers(plain, name))


def _from_sequence(rows: list[Any] | tuple[Any, ...], name: str) -> NDArray[Any]:
    masked = sys.modules.get("numpy.ma")
    if "dask" in sys.modules:
        for item in dict(zip(map(type, rows), rows, strict=True)).values():
            refuse_dask(item, f"an item of {name}")
    try:
        if masked and any(issubclass(kind, masked.MaskedArray) for kind in set(map(type, rows))):
            return np.ma.stack(rows)
        array = np.asarray(rows)
    except ValueError:
        shapes = [np.asarray(row, dtype=object).shape for row in rows]
        odd = next((i for i, shape in enumerate(shapes) if shape != shapes[0]), None)
        if odd is None:
            return np.asarray(rows, dtype=object)
        raise ValueError(
            f"{name} is ragged: row {odd} has shape {shapes[odd]}, but row 0 has shape {shapes[0]}"
        ) from None
    # One string turns a whole list into text; as objects, the culprit can still be found.
    return np.asarray(rows, dtype=object) if array.dtype.kind in "SUc" else array


def _from_objects(array: NDArray[Any], name: str) -> NDArray[Any]:
    # NumPy would parse "1.5", so the types are checked first.
    if all(map(is_real_type, set(map(type, array.flat)))):
        try:
            return _copy(array, name, np.float64)
        except (OverflowError, ValueError):
            pass
    numbers = allocate(array.shape, f"converting {name} to floats")
    for index, value in np.ndenumerate(array):
        number = _from_object(value)
        if number is None:
            raise TypeError(
                f"{name} contains {_show(value)} at {place(index)}; the argument must be "
                "real-valued, and a string is never read as a number"
            )
        numbers[index] = number
    return numbers


def _from_object(value: Any) -> float | None:
    """Return the value as a float (NaN if it is missing), or None if it is not a real number."""
    if value is None or value is getattr(sys.modules.get("pandas"), "NA", None):
        return math.nan
    if not is_real_type(type(value)):
        return None
    try:
        return float(value)
    except OverflowError:
        return math.inf
    except ValueError:  # a signalling decimal NaN
        return math.nan


def _show(value: object) -> str:
    return "None" if value is None else f"{reprlib.repr(value)} ({type(value).__name__})"


def as_floats(values: Any, name: str) -> NDArray[np.float64]:
    """Return a small argument as doubles. One number makes one dimension."""
    array = as_array(values if np.ndim(values) else [np.asarray(values).item()], name)
    return np.asarray(as_numbers(array, name), dtype=np.float64)
