"""Which values inside a term have an entry for each row, and which summarise the rows."""

from typing import Any

import numpy as np
import pandas as pd
from formulaic.materializers.types import FactorValues

from taufit._formula.columns import Labels
from taufit._formula.functions import Categorical
from taufit._formula.series import ROW

_ARRAYS = (np.ndarray, pd.Index, pd.api.extensions.ExtensionArray)
_LABELLED = (pd.Series, pd.DataFrame)


def bare(value: Any) -> Any:
    """Return a value without what formulaic or ``C(...)`` has wrapped it in."""
    value = value.data if isinstance(value, Categorical) else value
    return value.__wrapped__ if type(value) is FactorValues else value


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
    if isinstance(value, (dict, pd.DataFrame)):
        return {key: bare(column) for key, column in value.items()}
    return {None: value}


def is_in_order(column: Any, rows: int) -> bool:
    """Say whether this is one column, with the rows of the frame in their order."""
    ordered = not isinstance(column, pd.Series) or column.index.is_monotonic_increasing
    return bool(ordered and np.shape(bare(column)) == (rows,))
