"""The data of one call: a matrix, a response and weights whose rows are known to correspond."""

import math
import reprlib
import sys
from bisect import bisect_left
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from taufit._core import BadValue
from taufit._input.arrays import as_array, as_numbers, is_instance, is_readable
from taufit._input.frames import native, plain_values, read_block, read_frame, unwrapped


class Table:
    """A matrix in a form that the core reads, from any input; one dimension makes one column.

    Attributes
    ----------
    name : str
        The argument that it came from, for errors.
    values : ndarray or list of ndarray
        A two-dimensional array, or the columns.
    names : list of str or None
        The names of the columns, if the input had any.
    rows, columns : int
    flat : bool
        Whether the input had one dimension.
    """

    __slots__ = ("columns", "flat", "name", "names", "rows", "values")

    values: NDArray[Any] | list[NDArray[Any]]
    names: list[str] | None

    def __init__(self, data: Any, name: str) -> None:
        self.name = name
        if type(data) is np.ndarray and 0 < data.ndim <= 2 and is_readable(data):
            self._hold(data, None)
        elif block := read_block(data := native(data)):
            self._hold(*block)
        elif frame := read_frame(data, name):
            self.values, self.names = frame
            self.flat = len(self.values) == 1 and len(getattr(data, "shape", ())) < 2
            self.rows, self.columns = len(data), len(self.values)
        else:
            self._hold(as_numbers(as_array(data, name), name), None)
        if self.rows == 0:
            raise ValueError(f"{name} has no rows")

    def _hold(self, array: NDArray[Any], names: list[str] | None) -> None:
        self.flat = array.ndim == 1
        self.values, self.names = array[:, None] if self.flat else array, names
        self.rows, self.columns = self.values.shape

    @classmethod
    def of_columns(
        cls, columns: list[NDArray[Any]], names: list[str], rows: int, name: str
    ) -> Self:
        """Return the table of columns that the core can already read; there may be none."""
        table = cls(np.empty((rows, 0)), name)
        table.values, table.names, table.columns = columns or table.values, names, len(columns)
        return table

    def dense(self) -> "Table":
        """Return the table itself; a sparse one returns a dense copy."""
        return self

    def only_column(self) -> NDArray[Any]:
        """Return the table as a one-dimensional array, or raise if it is not one column."""
        if self.columns != 1:
            shape = (self.rows, self.columns)
            raise ValueError(f"{self.name} must be one column, but has shape {shape}")
        return self.values[0] if isinstance(self.values, list) else self.values[:, 0]

    def require_columns(self, count: int, names: list[str] | None) -> None:
        """Raise unless these are the columns that a model was fitted on."""
        if names is not None and self.names is not None and names != self.names:
            raise ValueError(
                f"the columns of {self.name} differ from the fitted ones: "
                f"{_difference(self.names, names)}. Pass {brief(names)}, in that order"
            )
        if self.columns != count:
            hint = f" (a 1-D {self.name} is one column; one row has shape (1, {count}))"
            raise ValueError(
                f"{self.name} has {self.columns} column(s), but the fit has {count}"
                + (hint if self.flat else "")
            )

    def explain(self, error: BadValue) -> ValueError:
        """Return the user's error for a bad value that the core found in this table."""
        _, row, column, value = error.args
        if self.names is not None:
            return bad_value(self.name, f"row {row}, column {self.names[column]!r}", value)
        return bad_value(self.name, f"row {row}" + f", column {column}" * (not self.flat), value)


class Data:
    """A table ``x``, a vector ``y`` and optional ``weights``, with the same rows."""

    __slots__ = ("arguments", "weights", "weights_name", "x", "y")

    def __init__(
        self, x: Any, y: Any, weights: Any, x_name: str = "X", weights_name: str = "weights"
    ) -> None:
        self.x = x if isinstance(x, Table) else Table(x, x_name)
        self.y = as_vector(y, "y")
        self.weights = None if weights is None else as_vector(weights, weights_name)
        self.weights_name = weights_name
        # Kept for their indexes, against which later arguments with a value a row are checked.
        self.arguments = {x_name: x, "y": y, weights_name: weights}
        require_rows(self.x.rows, len(self.y), x_name)
        if self.weights is not None:
            require_rows(len(self.weights), len(self.y), weights_name)
        if type(y) is not np.ndarray or (weights is not None and type(x) is not np.ndarray):
            require_same_index(self.arguments)

    @property
    def arrays(self) -> tuple[Any, NDArray[Any], NDArray[Any] | None]:
        """X, y and the weights, as the core takes them."""
        return self.x.values, self.y, self.weights

    def made_dense(self) -> Self:
        """Return the same rows, with a dense copy of a sparse X."""
        rows = copy(self)
        rows.x = self.x.dense()
        return rows

    def with_weights(self, weights: NDArray[np.float64]) -> Self:
        """Return the same rows under other weights."""
        rows = copy(self)
        rows.weights = weights
        return rows

    def explain(self, error: BadValue) -> ValueError:
        """Return the user's error for a bad value that the core found."""
        argument, row, _, value = error.args
        if argument == "X":
            return self.x.explain(error)
        return bad_value("y" if argument == "y" else self.weights_name, f"row {row}", value)


def as_vector(data: Any, name: str) -> NDArray[Any]:
    """Return one column as a one-dimensional array that the core reads."""
    if type(data) is np.ndarray and data.ndim == 1 and is_readable(data) and len(data):
        return data
    if (values := plain_values(data)) is not None and len(values):
        return values
    return Table(data, name).only_column()


def column_names(names: list[str] | None, count: int) -> list[str]:
    """Return a copy of a table's names, or "x0", "x1"... if it has none."""
    return [f"x{column}" for column in range(count)] if names is None else list(names)


def require_rows(rows: int, expected: int, name: str) -> None:
    """Raise unless the argument ``name`` has as many rows as y."""
    if rows != expected:
        raise ValueError(f"{name} has {rows} rows, but y has {expected}")


def require_level_for_each_column(table: Table, levels: list[float]) -> None:
    """Raise unless a table of predicted quantiles has as many columns as there are levels."""
    if table.columns != len(levels):
        raise ValueError(
            f"{table.name} has {table.columns} column(s), but tau has {len(levels)} level(s)"
        )


def require_same_index(arguments: dict[str, Any]) -> None:
    """Raise if two pandas objects among ``arguments``, of equal length, label rows differently."""
    pandas = sys.modules.get("pandas")
    if pandas is None:
        return
    indexed = (pandas.DataFrame, pandas.Series)
    given = ((name, unwrapped(data)) for name, data in arguments.items() if data is not None)
    indexes = [(name, data.index) for name, data in given if isinstance(data, indexed)]
    for name, index in indexes[1:]:
        first_name, first = indexes[0]
        if index is not first and not index.equals(first):
            row = _first_difference(first, index)
            raise ValueError(
                f"{first_name} and {name} have different indexes: row {row} is labelled "
                f"{first[row]} in {first_name} and {index[row]} in {name}. Align them, or pass "
                f"{name}.to_numpy() to match rows by position"
            )


def _first_difference(first: Any, second: Any) -> int:
    # `equals` on prefixes copes with every kind of index, and with missing labels; `!=` doesn't.
    ends = range(1, len(first))
    return bisect_left(ends, True, key=lambda end: not first[:end].equals(second[:end]))


def bad_value(name: str, place: str, value: float) -> ValueError:
    """Return the error for a NaN, an infinity or a negative weight."""
    if math.isnan(value):
        what = "NaN or a missing value"
    else:
        what = "infinity" if math.isinf(value) else f"a negative value ({value:g})"
    return ValueError(f"{name} contains {what} at {place}")


def _difference(given: list[str], fitted: list[str]) -> str:
    shared = set(given) & set(fitted)
    missing = [name for name in fitted if name not in shared]
    extra = [name for name in given if name not in shared]
    parts = [
        f"{brief(names)} {state}"
        for names, state in ((missing, "missing"), (extra, "not fitted"))
        if names
    ]
    return " and ".join(parts) or f"they are {brief(given)}"


def brief(names: list[Any]) -> str:
    """Return a list as text, cut short if it is long."""
    printer = reprlib.Repr()
    printer.maxlist, printer.maxstring = 20, 100
    return printer.repr(names)


def response_name(y: Any) -> str | None:
    """Return the name of a series, or of a frame's only column, if it has one."""
    # The name of a Dask array is the key of its tasks.
    if type(y) is np.ndarray or is_instance(y, "dask.array", "Array"):
        return None
    # The class is asked, since a pandas series is slow to say that it lacks an attribute.
    if hasattr(type(y), "columns"):
        name = next(iter(getattr(y, "column_names", y.columns)), None)
    else:
        name = getattr(y, "name", None)
    return None if name is None else str(name) or None
