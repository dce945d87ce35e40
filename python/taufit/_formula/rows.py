"""Which values inside a term have an entry for each row, and which summarise the rows."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from taufit._formula.columns import Labels
from taufit._formula.functions import Categorical
from taufit._formula.series import ROW

_ARRAYS = (np.ndarray, pd.Index, pd.api.extensions.ExtensionArray)
_LABELLED = (pd.Series, pd.DataFrame)
# Vector instructions may round a function of a long column differently from that of a short one.
_ROUNDING = 1e-5


def bare(value: Any) -> Any:
    """Return a value without what formulaic or ``C(...)`` has wrapped it in."""
    value = value.data if isinstance(value, Categorical) else value
    return getattr(value, "__wrapped__", value)


def is_by_row(value: Any, rows: int) -> bool:
    """Say whether a value has an entry for each row, or holds a value that has."""
    value = bare(value)
    if isinstance(value, _LABELLED):
        index = value.index
        unlabelled = index.name is None and isinstance(index, pd.RangeIndex)
        return index.name == ROW or (unlabelled and len(index) == rows)
    if isinstance(value, _ARRAYS):
        return bool(value.shape[:1] == (rows,))
    if isinstance(value, (dict, list, tuple)):
        items = value.values() if isinstance(value, dict) else value
        listed = isinstance(value, list) and len(value) == rows
        return listed or any(is_by_row(item, rows) for item in items)
    return False


def is_data(value: Any) -> bool:
    """Say whether this is a value, and not a step to one such as ``x.str`` or ``x.groupby(g)``."""
    kinds = (*_ARRAYS, *_LABELLED, dict, list, tuple, set, frozenset, range)
    return pd.api.types.is_scalar(value) or (isinstance(value, kinds) and bare(value) is value)


def columns_of(value: Any) -> dict[Any, Any]:
    """Return the columns of a term's value, by key."""
    value = bare(value)
    if isinstance(value, Labels):
        return {}
    if isinstance(value, np.ndarray) and value.ndim == 2:
        return dict(enumerate(value.T))
    return dict(value.items()) if isinstance(value, (dict, pd.DataFrame)) else {None: value}


def agree(whole: dict[Any, Any], part: dict[Any, Any], rows: NDArray[np.intp]) -> bool:
    """Say whether columns computed from some rows are those rows of the ``whole`` columns."""
    if list(whole) != list(part):
        return False
    for key, column in whole.items():
        expected = column.iloc[rows] if isinstance(column, pd.Series) else np.asarray(column)[rows]
        expected, found = np.asarray(expected), np.asarray(part[key])
        if expected.shape != found.shape or (pd.isna(expected) != pd.isna(found)).any():
            return False
        present = ~pd.isna(expected)
        expected, found = expected[present], found[present]
        if expected.dtype.kind == found.dtype.kind == "f":
            size = np.abs(expected[np.isfinite(expected)]).max(initial=0)
            tolerance = _ROUNDING if found.itemsize < 8 else _ROUNDING**2
            same = np.allclose(found, expected, rtol=0, atol=tolerance * size)
        else:
            same = expected.tolist() == found.tolist()
        if not same:
            return False
    return True


def telling_rows(columns: list[Any], rows: int) -> list[NDArray[np.intp]]:
    """Return sets of rows on which a term that mixes rows shows it.

    They are a sample in reverse, and single rows: the last, and each column's extremes and first
    gap, which are all that trimming or filling changes. Each is there twice, to stay a column.
    """
    singles = {rows - 1}
    for column in columns:
        singles.add(int(np.argmax(np.asarray(pd.isna(column)))))
        if np.shape(column) == (rows,) and np.asarray(column[:1]).dtype.kind in "biuf":
            values = pd.Series(np.asarray(column, np.float64))
            singles |= {values.argmin(), values.argmax()} if values.notna().any() else set()
    sample = np.unique([*singles, *np.linspace(0, rows - 1, 32).astype(int)])[::-1]
    return [sample, *(np.array([row, row]) for row in sorted(singles))]
