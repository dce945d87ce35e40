"""pandas' arithmetic, except that integers never wrap around and booleans count as 0 and 1."""

import ast
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from taufit._formula.series import EXACT_INTEGERS, widened
from taufit._formula.syntax import OPERATORS

# Wrapping moves an integer by a multiple of 2**64, and rounding to a float by far less than this.
_WRAPPED = 2.0**62
# No float is larger than 2 to this power.
_LARGEST_EXPONENT = 1024


def operate(op: ast.AST, *operands: Any) -> Any:
    """Apply a unary or binary operator."""
    function = OPERATORS[type(op)]
    if isinstance(op, (ast.BitAnd, ast.BitOr, ast.Invert)):
        return function(*map(_as_truth, operands))
    if isinstance(op, ast.Pow) and all(isinstance(one, int) for one in operands):
        base, exponent = operands
        if base and exponent * math.log2(abs(base)) > _LARGEST_EXPONENT:
            raise ValueError("a power is too large for a float")
    counts = list(map(_as_count, operands))
    return function(*counts) if _cannot_wrap(op, counts) else unwrapping(function, counts)


def _cannot_wrap(op: ast.AST, operands: list[Any]) -> bool:
    """Say whether the operands' extremes show that no integer overflows, which is quick to see."""
    sizes = []
    for one in operands:
        if type(one) is int:
            low = high = one
        elif isinstance(one, (pd.Series, np.ndarray)) and one.dtype == np.int64 and one.size:
            low, high = int(np.asarray(one).min()), int(np.asarray(one).max())
        else:
            return False
        sizes.append(max(-low, high, 1))
    if isinstance(op, ast.Pow):  # the last extremes are the exponent's
        return low >= 0 and high < 63 and math.log2(sizes[0]) * high < 62
    return math.prod(sizes) < _WRAPPED


def unwrapping(function: Callable[..., Any], operands: Sequence[Any], own: bool = False) -> Any:
    """Call a function, and give its result on floats instead if integers overflow in it.

    The user's ``own`` function may overflow on the way to a result that is small, or is a float.
    """
    if not any(map(is_integer, operands)):
        return function(*operands)
    operands = [widened(one) if _is_narrow(one) else one for one in operands]
    try:
        result = function(*operands)
    except (OverflowError, ValueError):  # NumPy refuses large constants and negative powers
        return function(*map(as_float, operands))
    if not (is_integer(result) or (own and _kind(result) in "bf")):
        return result
    try:
        rounded = function(*map(as_float, operands))
        if np.array_equal(result, rounded):
            return result
        exact, rough = np.asarray(as_float(result), float), np.asarray(rounded, float)
        if (np.abs(exact - rough) > _WRAPPED)[np.isfinite(exact)].any():
            return rounded
    except (TypeError, ValueError, LookupError):  # it needs integers, as an index does
        return result
    return rounded if own and _overflowed(function, operands, exact, rough) else result


def _overflowed(function: Any, operands: Sequence[Any], exact: Any, rough: Any) -> bool:
    """Say whether overflow is why a function's results on integers and on floats differ."""
    if np.allclose(exact, rough, rtol=1e-9, atol=0, equal_nan=True):
        return False
    unlimited = [one.astype(object) if is_integer(one) else one for one in operands]
    try:
        return not np.allclose(exact, np.asarray(function(*unlimited), float), equal_nan=True)
    except (TypeError, AttributeError):  # NumPy's functions do not take Python's integers
        return all(np.abs(one).max() <= EXACT_INTEGERS for one in filter(is_integer, operands))


def _kind(value: Any) -> str:
    return value.dtype.kind if isinstance(value, (pd.Series, np.ndarray, np.generic)) else "O"


def is_integer(value: Any) -> bool:
    """Say whether this holds integers of a fixed width."""
    return _kind(value) in "iu"


def _is_narrow(value: Any) -> bool:
    return is_integer(value) and isinstance(value.dtype, np.dtype) and value.dtype.itemsize < 8


def as_float(value: Any) -> Any:
    """Return integers of a fixed width as floats, and anything else as it is."""
    return value.astype(np.float64) if is_integer(value) else value


def _as_count(value: Any) -> Any:
    # In NumPy, True + True is True.
    return value.astype(np.int64) if getattr(value, "dtype", None) == np.bool_ else value


def _as_truth(value: Any) -> Any:
    # Booleans with a missing value have been read as floats.
    if _kind(value) != "f":
        return value
    if not ((value == 0) | (value == 1) | np.isnan(value)).all():
        raise ValueError("&, | and ~ take true and false; put comparisons in parentheses")
    return value == 1
