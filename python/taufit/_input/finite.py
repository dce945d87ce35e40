"""Checked copies of data that goes to another library, where the core's passes never see it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit._core import BadValue
from taufit._input.data import Data, Table, bad_value

_BLOCK_ROWS = 8192


def columns_of(x: Table) -> list[NDArray[Any]]:
    """Return the columns of a table, as views."""
    return x.values if isinstance(x.values, list) else list(x.values.T)


def copy_columns(x: Table, out: NDArray[np.float64]) -> None:
    """Fill ``out``, which is columns x rows, in blocks of rows that stay in the cache."""
    columns = columns_of(x)
    for first in range(0, out.shape[1], _BLOCK_ROWS):
        rows = slice(first, first + _BLOCK_ROWS)
        for own, column in zip(out, columns, strict=True):
            own[rows] = column[rows]


def finite_columns(x: Table) -> list[NDArray[Any]]:
    """Return the columns of a table, or raise for its first value that is not finite."""
    columns = columns_of(x)
    # One pass is quicker than one for each column of an array that is stored by rows.
    if not isinstance(x.values, list) and np.isfinite(x.values).all():
        return columns
    finite = enumerate(map(np.isfinite, columns))
    if bad := [(int(ok.argmin()), column) for column, ok in finite if not ok.all()]:
        row, column = min(bad)
        raise x.explain(BadValue("X", row, column, float(columns[column][row])))
    return columns


def response_and_weights(data: Data) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return finite responses, and valid weights as shares of the largest."""
    y = data.y.astype(np.float64)
    weights = np.ones(len(y)) if data.weights is None else data.weights.astype(np.float64)
    bad = ~(np.isfinite(y) & np.isfinite(weights) & (weights >= 0))
    if bad.any():
        row = int(bad.argmax())
        name, values = (data.weights_name, weights) if np.isfinite(y[row]) else ("y", y)
        raise bad_value(name, f"row {row}", values[row])
    if not weights.any():
        raise ValueError(f"{data.weights_name} is all zero")
    return y, weights / weights.max()
