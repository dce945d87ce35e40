"""Labelled arguments, which are never read by position against what their labels say.

One with a value for each row must have the index of the others. One with a value for each column,
coefficient or level is matched by name.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from taufit._input.arrays import is_instance
from taufit._input.data import Data, Table, brief, require_same_index
from taufit._input.names import Names


def require_aligned(data: Data, others: dict[str, Any]) -> None:
    """Raise unless ``others``, with a value for each row, have the index of the data's rows."""
    require_same_index(data.arguments | others)


def add_aligned(data: Data, others: dict[str, Any]) -> None:
    """Check further arguments of a fit, and keep them to check later ones, such as clusters."""
    require_aligned(data, others)
    data.arguments |= others


def by_name(values: Any, name: str, names: Sequence[Any], rows: Sequence[Any] = ()) -> Any:
    """Return a series, or the columns of a frame, as an array in the order of ``names``.

    The index of a pandas frame is matched to ``rows``, if they are given. A list is taken row by
    row, and anything without labels is returned as it is.
    """
    if isinstance(values, (list, tuple)):
        if any(hasattr(row, "axes") for row in values):
            return [by_name(row, name, names) for row in values]
        return values
    if is_instance(values, "pandas", "Series"):
        return values.iloc[_positions(_texts(values.index), names, name)].to_numpy()
    if _column_labels(values) is None:
        return values
    table = Table(values, name)
    matrix = np.column_stack(table.values) if isinstance(table.values, list) else table.values
    if len(rows) and is_instance(values, "pandas", "DataFrame"):
        matrix = matrix[_positions(_texts(values.index), rows, f"the rows of {name}")]
    return matrix[:, _positions(table.names or [], names, name)]


def require_same_order(values: Any, name: str, names: Sequence[Any] | None, other: str) -> None:
    """Raise if a frame's columns are ``names`` in another order. They may have other names."""
    if names is None or (labels := _column_labels(values)) is None:
        return
    given, wanted = _texts(labels), _texts(names)
    if given != wanted and sorted(given) == sorted(wanted):
        raise ValueError(
            f"the columns of {name} are {brief(given)}, but {other} has the order {brief(wanted)}. "
            "Put them in that order"
        )


def require_same_columns(values: Any, name: str, frame: Any, other: str) -> None:
    """Raise if two frames that go cell by cell have the same columns in different orders."""
    require_same_order(values, name, _column_labels(frame), other)


def _column_labels(values: Any) -> Any:
    """Return the labels of the columns of any library's frame or of a record array, or None."""
    if isinstance(values, np.ndarray):
        return values.dtype.names
    if is_instance(values, "pandas", "Series"):  # its labels are attributes too
        return None
    if is_instance(values, "pyarrow", "Table", "RecordBatch"):
        return values.schema.names
    return getattr(values, "columns", None)


def _texts(labels: Any) -> list[str]:
    return list(map(str, labels))


def _positions(labels: list[str], names: Sequence[Any], what: str) -> list[int]:
    """Return where each of ``names`` is among ``labels``. pandas' 0, 1, 2... are no labels."""
    wanted, places = _texts(names), {label: j for j, label in enumerate(labels)}
    if len(places) == len(labels) == len(wanted) and places.keys() == set(wanted):
        return [places[label] for label in wanted]
    if labels in (wanted, _texts(range(len(labels)))):
        return list(range(len(labels)))
    spelled = list(map(Names(labels).find, wanted))
    if len(labels) == len(wanted) and set(spelled) == set(range(len(labels))):
        return [place for place in spelled if place is not None]
    raise ValueError(
        f"the labels of {what} must be {brief(wanted)}, but are {brief(labels)}. To go by "
        "position, pass an array"
    )
