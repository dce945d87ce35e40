"""What a formula from a JSON file may spend on one prediction.

Every operation is paid for before it runs, in cells: one cell is a number that is computed or
held. The price comes from the operands alone, which must be plain data. Unless an operation is
known to be cheaper, it pays for every combination of their entries. The allowance is linear in the
rows and the coefficients, so time and memory are too, whatever the file says.
"""

import datetime
import inspect
import math
import operator
import re
from collections.abc import Mapping, Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic.transforms.contrasts import Contrasts

from taufit._formula.functions import FUNCTIONS, SAFE_ATTRIBUTES, is_own

# The allowance: 256 MB of numbers, and for each row enough for long terms and each column's work.
_FIXED, _PER_ROW, _PER_ROW_AND_COLUMN = 2**25, 512, 32
# Calling a function takes as long as this many cells, and handling a Python object this many.
_CALL, _OBJECT = 500, 32
# Matrix products and hash tables get through this many pairs of entries in the time of a cell.
_PAIRS_PER_CELL = 64
# Rounding to more digits than any float has would compute a vast power of ten.
_MOST_DIGITS = 400

# These pay for their operands broadcast together, as operators and ufuncs do.
_BY_ENTRY = {
    *("where", "clip", "between", "fillna", "select", "map", "digitize", "lag", "Categorical"),
    *("identity", "column_stack", "nan_to_num", "interp"),
    *("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"),
}
# Only these take more than numbers. Others could repeat text, or reach Python's unlimited integers.
_ANY_TYPE = {
    *("add", "eq", "ne", "lt", "le", "gt", "ge", "and_", "or_", "invert", "getitem"),
    *("where", "clip", "between", "fillna", "select", "map", "digitize", "lag", "Categorical"),
    *("identity", "column_stack", "shift", "isin", "isna", "isnull", "notna", "notnull"),
    *("astype", "array", "bool", "int", "float", "str", "list", "len", "min", "max"),
    *("lower", "upper", "strip", "startswith", "endswith", "Treatment"),
}
# A type such as "U1000000000" has a size of its own.
_TYPE_NAME = re.compile(r"[A-Za-z_]+(1|2|4|8|16|32|64)?(\[\w+\])?")
_NUMBER_TYPES = ("bool", "int", "int64", "float", "float32", "float64")
_TYPES = (bool, int, float, str, np.float64, np.int64)
_SCALARS = (bool, int, float, np.number, np.bool_, datetime.date, datetime.timedelta, np.datetime64)


class _Size(NamedTuple):
    shape: tuple[int, ...] = ()
    # The cells of the largest entry.
    weight: int = 1
    numeric: bool = True

    @property
    def cells(self) -> int:
        return math.prod(max(length, 1) for length in self.shape) * self.weight


class Budget:
    """The cells that are left for encoding ``rows`` rows into ``width`` columns."""

    def __init__(self, rows: int, width: int) -> None:
        self._width = width
        self._left = _FIXED + (rows + _CALL) * (_PER_ROW + _PER_ROW_AND_COLUMN * width)
        # The series whose .str or .dt was taken last.
        self._accessed = _Size()

    def spend(self, cells: float) -> None:
        """Raise unless this many cells are left."""
        if not cells + _CALL <= self._left:
            raise ValueError("it asks for more time or memory than a saved formula may use")
        self._left -= int(cells) + _CALL

    def credit(self, column: Any) -> None:
        """Allow for the work on a column of long text, which is the user's own."""
        if column.dtype.kind == "O":
            self._left += _PER_ROW_AND_COLUMN * len(column) * _text_weight(column)

    def require_width(self, width: int) -> None:
        """Raise if the formula makes more columns than the fit has coefficients for."""
        if width > self._width:
            raise ValueError(f"the saved formula makes {width:,} columns for {self._width:,}")

    def admit_attribute(self, owner: Any, name: str) -> None:
        """Pay for ``owner.name``."""
        if name not in SAFE_ATTRIBUTES:
            raise ValueError(f"a saved formula may not use .{name}")
        if isinstance(owner, pd.Series) and name in ("str", "dt"):
            self._accessed = self._size(owner)
        self.spend(0 if _is_namespace(owner) else self._size(owner).cells)

    def admit(
        self,
        function: Any,
        arguments: Sequence[Any],
        options: Mapping[str, Any],
        owners: Sequence[Any] = (),
        state: Mapping[str, Any] | None = None,
    ) -> None:
        """Pay for a call, or for a method of ``owners[0]``. A transform has a ``state``."""
        name = getattr(function, "__name__", "")
        owners = [owner for owner in owners if not _is_namespace(owner)]
        operands = [*owners, *arguments, *options.values()]
        sizes = list(map(self._size, operands))
        ufunc = isinstance(function, np.ufunc) and function.signature is None
        symbol = getattr(operator, name, None) is function
        pairs = math.prod(size.cells for size in sizes)
        if function is FUNCTIONS["s"] or function is FUNCTIONS["te"]:
            # These only hand their arguments on. The basis is paid for when it is made.
            return self.spend(sum(size.cells for size in sizes))
        if state is not None:
            return self.spend(self._transform(function, arguments, options, state))
        if _is_contrast(function) or any(map(_is_accessor, owners)):
            return self.spend(_broadcast(sizes) if _is_contrast(function) else pairs)
        if function is operator.mul and (repeated := _repetitions(operands)):
            return self.spend(_OBJECT * repeated * pairs)
        if name in ("astype", "array"):
            _require_type_names(operands[1:])
        if ufunc or name not in _ANY_TYPE:
            data = [v for key, v in options.items() if not _is_setting(key, v)]
            if not all(self._size(one).numeric for one in (*owners, *arguments, *data)):
                raise ValueError(f"a saved formula may apply {name} only to numbers")
        if function is operator.getitem and len(sizes[0].shape) > 1:
            return self.spend(pairs)
        if ufunc or symbol or name in _BY_ENTRY:
            return self.spend(_broadcast(sizes))
        if name == "isin":
            return self.spend(_broadcast(sizes) + pairs // _PAIRS_PER_CELL // _OBJECT)
        return self.spend(pairs * _made(name, [*owners, *arguments], options))

    def _transform(self, function: Any, arguments: Any, options: Any, state: Any) -> float:
        """Return the price of a basis or a scaling, which has a column for each knot or degree."""
        given = inspect.signature(function).bind(*arguments, **options).arguments
        data = self._size(arguments[0])
        if not data.numeric or any(name.startswith("_") for name in options):
            raise ValueError("a saved formula may transform only numbers")
        sizes = {name: self._size(value) for name, value in [*given.items(), *state.items()]}
        if function in (FUNCTIONS["scale"], FUNCTIONS["center"], FUNCTIONS["standardize"]):
            return _broadcast(list(sizes.values()))
        degree = abs(float(given.get("degree", 3)))
        knots = max(sizes.get("knots", _Size()).cells, self._size(given.get("knots")).cells)
        columns = max(abs(float(given.get("df") or 0)), knots) + 2 * degree
        return (data.cells + _CALL) * columns * (degree + 1) + columns**3 / _PAIRS_PER_CELL

    def _size(self, value: Any) -> _Size:
        """Return the size of plain data, and raise for anything else."""
        value = getattr(value, "__wrapped__", value) if not callable(value) else value
        if (
            value is None
            or value is pd.NaT
            or isinstance(value, (slice, pd.Period, pd.Interval, *_SCALARS))
        ):
            return _Size(numeric=type(value) is not int or abs(value) < 2**63)
        if isinstance(value, str):
            return _Size((), _letters(len(value)), False)
        if isinstance(value, range):
            return _Size((len(value),))
        if isinstance(value, (list, tuple, dict)):
            return self._size_of_items(
                [*value, *value.values()] if isinstance(value, dict) else value
            )
        if isinstance(value, (np.ndarray, pd.Index, pd.Series)) and value.ndim <= 2:
            # Repeated labels would multiply the rows of two series that are aligned.
            if not isinstance(value, pd.Series) or value.index.is_unique:
                numeric = value.dtype.kind in "biufmM"
                return _Size(value.shape, 1 if numeric else _text_weight(value), numeric)
        elif _is_accessor(value):
            return self._accessed
        elif _is_harmless(value):
            return _Size()
        raise ValueError(f"a saved formula may not compute with this {type(value).__name__}")

    def _size_of_items(self, items: Any) -> _Size:
        self.spend(_OBJECT * len(items) - _CALL)
        sizes = list(map(self._size, items))
        if any(len(size.shape) > 1 for size in sizes):
            raise ValueError("a saved formula may not use more than two dimensions")
        inner = max((size.shape for size in sizes), default=())
        weight = max((size.weight for size in sizes), default=1)
        # A list of numbers with None or a date in it would make an array of Python's objects.
        plain = all(
            isinstance(v, (int, float, np.number, list, np.ndarray, pd.Series)) for v in items
        )
        return _Size((len(items), *inner), weight, plain and all(size.numeric for size in sizes))


def _letters(count: int) -> int:
    # NumPy holds two letters in the space of a number.
    return 1 + count // 2


def _text_weight(values: Any) -> int:
    """Return the cells of the longest text in an array, which may hold no containers."""
    if values.dtype.kind in "SUV":
        return int(1 + values.dtype.itemsize // 8)
    distinct = pd.unique(values.ravel() if isinstance(values, np.ndarray) else values)
    if not all(map(pd.api.types.is_scalar, distinct)):
        raise ValueError("a saved formula may not compute with columns of containers")
    return _letters(max((len(one) for one in distinct if isinstance(one, (str, bytes))), default=0))


def _broadcast(sizes: list[_Size]) -> int:
    """Return the cells of the operands, and of the largest result that broadcasting could give."""
    shapes = [size.shape for size in sizes if size.shape]
    longest = max((shape[-1] for shape in shapes), default=1)
    longest *= max((shape[0] for shape in shapes if len(shape) > 1), default=1)
    return longest * sum(size.weight for size in sizes) + sum(size.cells for size in sizes)


def _repetitions(operands: list[Any]) -> float:
    """Return how often a product repeats a list or a text, or 0 if it does not."""
    for sequence, count in (operands, operands[::-1]):
        if isinstance(sequence, (str, list, tuple)) and isinstance(count, (int, np.integer)):
            return max(float(count), 1.0)
    return 0


def _made(name: str, arguments: list[Any], options: Mapping[str, Any]) -> float:
    """Return the cells that a function makes from the value, and not the size, of its operands."""
    if name in ("range", "arange"):
        names = ("start", "stop", "step") if len(arguments) > 1 or "stop" in options else ("stop",)
        given = {"start": 0, "step": 1, **dict(zip(names, arguments, strict=False)), **options}
        count = (float(given["stop"]) - float(given["start"])) / float(given["step"])
        return _OBJECT * abs(count)
    if name == "linspace":
        return _OBJECT * abs(float(arguments[2] if len(arguments) > 2 else options.get("num", 50)))
    if name == "round":
        digits = [*arguments[1:], *options.values()]
        return 1 if all(abs(float(one or 0)) <= _MOST_DIGITS for one in digits) else math.inf
    return _OBJECT if name in ("list", "str") else 1


def _require_type_names(values: Any) -> None:
    for value in values:
        if isinstance(value, (dict, list, tuple)):
            if isinstance(value, dict) or not all(isinstance(one, (int, float)) for one in value):
                raise ValueError("a saved formula may not use a compound type")
        elif isinstance(value, str) and not _TYPE_NAME.fullmatch(value):
            raise ValueError(f"a saved formula may not use the type {value[:20]!r}")


def _is_namespace(owner: Any) -> bool:
    return isinstance(owner, ModuleType) or owner is FUNCTIONS["contr"]


def _is_setting(key: str, value: Any) -> bool:
    """Say whether a keyword's text only chooses a method or a type of numbers."""
    return isinstance(value, str) and (
        key == "method" or (key == "dtype" and value in _NUMBER_TYPES)
    )


def _is_accessor(value: Any) -> bool:
    return type(value).__module__.startswith(("pandas.core.strings", "pandas.core.indexes.acc"))


def _is_contrast(value: Any) -> bool:
    return issubclass(value if isinstance(value, type) else type(value), Contrasts)


def _is_harmless(value: Any) -> bool:
    """Say whether this is a contrast, or a function that costs little on any one entry."""
    contrast = _is_contrast(value)
    ufunc = isinstance(value, np.ufunc) and value.nin == 1
    return (
        contrast
        or ufunc
        or any(value is kind for kind in (*_TYPES, abs, len, round))
        or is_own(value)
    )
