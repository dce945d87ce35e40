"""The argument ``by``: groups that are told apart by one key or by several."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from taufit._base.records import Reading
from taufit._base.types import Integers, Labels
from taufit._input.data import response_name
from taufit._input.labels import (
    as_labels,
    not_fitted,
    places_among,
    plain_times,
    require_column,
    shown_label,
    split_columns,
)


class KeyColumn(NamedTuple):
    """One key of some rows, as ``values[codes]``. The code is -1 where the key is missing."""

    name: str
    codes: Any
    values: Labels


class Key(NamedTuple):
    """One key of the groups: its distinct values in order, and the place of each group's."""

    name: str
    values: Labels
    places: Integers


class Keys(NamedTuple):
    """The groups, sorted by their first key, then by their second, and so on."""

    keys: list[Key]
    # Whether the keys are columns of a formula's frame, where new rows will have them too.
    named: bool

    @property
    def count_of_groups(self) -> int:
        """The number of groups."""
        return len(self.keys[0].places)

    @property
    def names(self) -> list[str]:
        """The names of the keys."""
        return [key.name for key in self.keys]

    def columns(self) -> dict[str, Labels]:
        """Return each key's value in each group."""
        return {key.name: key.values[key.places] for key in self.keys}

    def labels(self) -> list[Any]:
        """Return the label of each group: its key, or a tuple of its keys."""
        parts = [list(c) if c.dtype.kind in "mM" else c.tolist() for c in self.columns().values()]
        return parts[0] if len(parts) == 1 else list(zip(*parts, strict=True))

    def describe(self, group: int) -> str:
        """Return a group's label for a message."""
        return _joined([key.values[key.places[group]] for key in self.keys])

    def position(self, label: Any) -> int:
        """Return the group that has a label, or raise a KeyError."""
        parts = label if isinstance(label, tuple) else (label,)
        try:
            columns = [KeyColumn("", *as_labels([part], "the key")) for part in parts]
            return int(self.find(columns, lenient=False)[0])
        except (ValueError, TypeError):
            raise KeyError(label) from None

    def find(self, columns: Sequence[KeyColumn], lenient: bool) -> Integers:
        """Return each row's group: -1 if a key is missing or, if ``lenient``, was not fitted."""
        if len(columns) != len(self.keys):
            raise ValueError(
                f"by must have {len(self.keys)} key(s), as in the fit, not {len(columns)}"
            )
        groups, fitted = np.zeros(1, np.int64), np.zeros(self.count_of_groups, np.int64)
        for key, column in zip(self.keys, columns, strict=True):
            places = _of_rows(places_among(_like(column.values, key.values), key.values), column)
            size = len(key.values)
            known, fitted = np.unique(fitted * size + key.places, return_inverse=True)
            combined = np.where((groups < 0) | (places < 0), -1, groups * size + places)
            groups = places if key is self.keys[0] else places_among(combined, known)
        if not lenient and (unseen := (groups < 0) & _are_present(columns)).any():
            row = int(unseen.argmax())
            raise not_fitted("by", _joined([one.values[one.codes[row]] for one in columns]), row)
        return groups

    def unpacked(self, reading: Reading) -> "Keys":
        """Return the keys that were saved, having checked them."""
        shapes = {key.places.shape for key in self.keys}
        inside = (((key.places >= 0) & (key.places < len(key.values))).all() for key in self.keys)
        if len(shapes) != 1 or len(shapes.pop()) != 1 or not all(inside):
            raise ValueError("each key must have one of its values for each group")
        return self


class Grouping(NamedTuple):
    """The groups of some rows, and each row's group: -1 where a key is missing."""

    keys: Keys
    codes: Integers


def grouping(columns: Sequence[KeyColumn], named: bool) -> Grouping:
    """Return the groups that occur among rows with these keys."""
    present = _are_present(columns)
    if not present.any():
        raise ValueError("by is missing in every row")
    rows = slice(None) if present.all() else np.flatnonzero(present)
    codes, keys = np.zeros(1, np.int64), list[Key]()
    for column in columns:
        own, used = as_labels(column.codes[rows], column.name)
        order, values = as_labels(plain_times(column.values[used]), column.name)
        codes, pairs = as_labels(codes * len(values) + order[own], column.name)
        earlier, places = np.divmod(pairs, len(values))
        keys = [key._replace(places=key.places[earlier]) for key in keys]
        keys.append(Key(column.name, values, places))
    every = np.full(len(present), -1)
    every[rows] = codes
    return Grouping(Keys(keys, named), every)


def key_arguments(by: Any) -> dict[str, Any]:
    """Return the keys that are given as data, by name: a column, or several in any container."""
    if isinstance(by, dict):
        return {str(name): values for name, values in by.items()}
    if isinstance(by, list) and by and all(np.ndim(one) == 1 for one in by[:1]):
        parts = by
    else:
        parts = split_columns(by, 2) or [by]
    unnamed = ["group"] if len(parts) == 1 else [f"group{j}" for j in range(len(parts))]
    names = [response_name(part) or name for part, name in zip(parts, unnamed, strict=True)]
    return dict(zip(names if len(set(names)) == len(names) else unnamed, parts, strict=True))


def key_columns(by: Any, rows: int) -> list[KeyColumn]:
    """Return the keys of rows that came without a formula. None may be missing."""
    columns = []
    for name, values in key_arguments(by).items():
        require_column(values, "by")
        columns.append(column := KeyColumn(name, *as_labels(values, "by")))
        if len(column.codes) != rows:
            raise ValueError(f"by has {len(column.codes)} rows, but X has {rows}")
    return columns


def members(codes: Integers, count: int) -> list[Integers]:
    """Return the rows, in order, that have each of the codes from 0 to ``count`` - 1."""
    order = np.argsort(codes.astype(np.min_scalar_type(-count)), kind="stable")
    ends = np.cumsum(np.bincount(codes + 1, minlength=count + 1)).tolist()
    return [order[start:end] for start, end in pairwise(ends)]


def _are_present(columns: Sequence[KeyColumn]) -> Any:
    return np.logical_and.reduce([column.codes >= 0 for column in columns])


def _of_rows(places: Integers, column: KeyColumn) -> Integers:
    return np.asarray(np.append(places, -1)[column.codes])


def _like(values: Labels, fitted: Labels) -> Labels:
    """Return new values in a form that compares with the fitted ones. A date may be text."""
    values = plain_times(values)
    if fitted.dtype.kind == "M" and values.dtype == object:
        with suppress(ValueError, TypeError):
            return values.astype(str).astype("datetime64")
    return values


def _joined(parts: list[Any]) -> str:
    text = ", ".join(map(shown_label, parts))
    return text if len(parts) == 1 else f"({text})"
