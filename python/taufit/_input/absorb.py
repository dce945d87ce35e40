"""The labels of fixed effects, from the argument ``absorb``."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from taufit._base.types import Integers, Labels
from taufit._input.alignment import add_aligned
from taufit._input.data import Data, require_same_index
from taufit._input.frames import native
from taufit._input.labels import as_labels, split_columns


class Absorbed(NamedTuple):
    """One set of effects: its name, a code for each row, and the sorted labels."""

    name: str
    codes: Integers
    labels: Labels


class LabelColumn(NamedTuple):
    """One column of labels as it was given, its own name if it has one, and its name in errors."""

    values: Any
    name: str | None
    argument: str


def label_columns(absorb: Any) -> list[LabelColumn]:
    """Return each column of labels in ``absorb``."""
    if isinstance(absorb, str):
        raise TypeError(
            f"absorb is the name {absorb!r}, but there is no data frame to find it in; pass the "
            f"column itself, or write tf.rq('y ~ x | {absorb}', data)"
        )
    absorb = native(absorb)
    items = list(absorb[:1]) if isinstance(absorb, (list, tuple)) else []
    if isinstance(absorb, Mapping):
        columns = list(absorb.values())
    elif items and hasattr(items[0], "__len__") and not isinstance(items[0], (str, bytes)):
        columns = list(absorb)
    else:
        columns = split_columns(absorb, 1) or [absorb]
    names = list(absorb) if isinstance(absorb, Mapping) else getattr(absorb, "column_names", None)
    names = names or [getattr(column, "name", None) for column in columns]
    found = []
    for position, (column, given) in enumerate(zip(columns, names, strict=True)):
        name = None if given is None or given == "" else str(given)
        argument = "absorb" if len(columns) == 1 else f"absorb[{name or position!r}]"
        found.append(LabelColumn(column, name, argument))
    return found


def require_rows(column: LabelColumn, count: int, other: str, rows: int) -> None:
    """Raise unless a column of ``count`` labels has the rows of the ``other`` argument."""
    if count != rows:
        raise ValueError(
            f"{column.argument} has {count} rows, but {other} has {rows}. A list of lists is read "
            "as one list of labels for each set"
        )


def require_index(columns: list[LabelColumn], X: Any) -> None:
    """Raise unless the columns and new rows ``X`` have one index."""
    require_same_index({"X": X} | {column.argument: column.values for column in columns})


def as_absorbed(absorb: Any, data: Data) -> list[Absorbed]:
    """Return the sets in ``absorb``, whose rows must be those of the data."""
    columns, sets = label_columns(absorb), dict[str, Absorbed]()
    if not columns:
        raise ValueError("absorb has no columns; pass None for no fixed effects")
    for position, column in enumerate(columns):
        codes, labels = as_labels(column.values, column.argument)
        require_rows(column, len(codes), "y", len(data.y))
        name = f"absorb{position}" if column.name is None else column.name
        if name in sets:
            raise ValueError(f"absorb has more than one column named {name!r}")
        sets[name] = Absorbed(name, codes, labels)
    add_aligned(data, {column.argument: column.values for column in columns})
    return list(sets.values())
