"""The arguments of a fit on a partial order, checked and put in the form that the core takes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit._base.arguments import as_flag
from taufit._input.arrays import as_array, is_instance
from taufit._input.data import Table, require_same_index
from taufit._isotonic.series import Series


def as_directions(increasing: object, count: int, what: str) -> list[bool]:
    """Return a direction for each of ``count`` axes or columns, from one for all or one each."""
    given = np.asarray(increasing, dtype=object)
    if given.ndim == 0:
        return [as_flag(increasing, "increasing")] * count
    if given.shape != (count,):
        raise ValueError(
            f"increasing must be True, False, or one of them for each of the {count} {what}, "
            f"but has shape {given.shape}"
        )
    return [as_flag(flag, f"increasing[{k}]") for k, flag in enumerate(given.tolist())]


def as_edges(edges: Any, nodes: int) -> NDArray[np.int64]:
    """Return an (m, 2) array of whole numbers. The core checks that integers name nodes."""
    is_empty_list = isinstance(edges, (list, tuple)) and not edges
    if is_empty_list or getattr(edges, "shape", None) in ((0,), (0, 2)):
        return np.empty((0, 2), np.int64)
    table = Table(edges, "edges")
    if table.columns != 2:
        shape = (table.rows,) if table.flat else (table.rows, table.columns)
        raise ValueError(f"edges must have shape (m, 2), a pair in each row, but has shape {shape}")
    pairs = np.column_stack(table.values) if isinstance(table.values, list) else table.values
    if pairs.dtype == np.int64:
        return pairs
    if pairs.dtype == np.bool_:
        raise TypeError("edges must hold node numbers, but its type is bool")
    valid = (pairs >= 0) & (pairs < np.float64(nodes)) & (pairs == np.floor(pairs))
    if not valid.all():
        row, column = np.unravel_index(np.argmin(valid), valid.shape)
        raise ValueError(
            f"edges contains {pairs[row, column]:.15g} at row {row}, but the nodes are 0 to "
            f"{nodes - 1}"
        )
    return pairs.astype(np.int64)


def as_cells(y: Any, weights: Any) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """Return responses and weights of one shape, with no weight where ``y`` is masked."""
    if isinstance(y, (list, tuple)):
        y = as_array(y, "y", np.inf)
    series = Series(y, None, weights, None, axis=0)
    if series.weights is not None and series.weights.shape != series.y.shape:
        raise ValueError(f"weights has shape {series.weights.shape}, but y has {series.y.shape}")
    if is_instance(y, "pandas", "DataFrame") and is_instance(weights, "pandas", "DataFrame"):
        require_same_index({"a row of y": y.iloc[0], "a row of weights": weights.iloc[0]})
    if is_instance(y, "numpy.ma", "MaskedArray") and np.ma.is_masked(y):
        return series.y, np.where(y.mask, 0.0, 1.0 if series.weights is None else series.weights)
    return series.y, series.weights


def holds_points(y: Any, x: Any) -> bool:
    """Say whether ``y`` is one column and ``x`` has several, without converting either."""
    return _row_shape(x) not in ((), (1,)) and _row_shape(y) in ((), (1,))


def _row_shape(data: Any) -> tuple[int, ...]:
    if isinstance(data, (list, tuple)):
        return np.asarray(data[0], dtype=object).shape if data else ()
    if isinstance(data, np.ndarray) and data.dtype.names:
        return (len(data.dtype.names),)
    return tuple(getattr(data, "shape", ())[1:])
