"""The order of the rows in time, which alone keeps a forecast from seeing the future."""

from typing import Any, NamedTuple

import numpy as np

from taufit._base.refusal import refuse
from taufit._base.types import Integers, Labels
from taufit._fit.given import Given
from taufit._input.alignment import require_aligned
from taufit._input.arrays import is_instance
from taufit._input.data import require_rows
from taufit._input.frames import unwrapped
from taufit._input.labels import Encoded, as_labels, plain_times, require_column


class Order(NamedTuple):
    """The positions of the rows by group and then by time, and each row's time if it is known."""

    rows: Integers
    times: Labels | None


def in_time(given: Given, on: Any, frames: list[Any], groups: Integers) -> Order:
    """Return the order that ``on`` gives, or else the rows' own. A row in the group -1 has none.

    That must agree with the time index of any of the caller's ``frames``.
    """
    keyless = np.count_nonzero(groups < 0)
    by_group = np.argsort(groups, kind="stable")[keyless:]
    same_group = np.diff(groups[by_group]) == 0
    if on is None:
        if (index := _time_index(frames)) is None:
            return Order(by_group, None)
        codes, labels = as_labels(index, "the time index")
        if (falls := same_group & (np.diff(codes[by_group]) < 0)).any():
            before, row = by_group[falls.argmax() :][:2]
            raise ValueError(
                f"the rows are not in the order of their time index: row {row} is at {index[row]}, "
                f"and row {before} at {index[before]}. Sort them, pass the times as on=, or name "
                "the series with by="
            )
        return Order(by_group, plain_times(labels)[codes])

    codes, labels = _read_times(given, on, len(groups))
    rows = np.lexsort((codes, groups))[keyless:]
    if (repeats := same_group & (np.diff(codes[rows]) == 0)).any():
        first, second = rows[repeats.argmax() :][:2]
        raise ValueError(
            f"on has the time {labels[codes[first]]} in both row {first} and row {second}, so "
            "neither is earlier. If they belong to different series, name those with by="
        )
    if given.source is not None and not np.array_equal(rows, by_group):
        _require_timed_lags(given)
    return Order(rows, plain_times(labels)[codes])


def _read_times(given: Given, on: Any, rows: int) -> Encoded:
    if given.source is not None:
        frame = given.source.frame
        frame.require_index(on, "on")
        on = frame.held(on) if isinstance(on, str) else on
    require_column(on, "on")
    codes, labels = as_labels(on, "on")
    require_rows(len(codes), rows, "on")
    if given.source is None:
        require_aligned(given.data, {"on": on})
    if isinstance(labels[0], (str, bytes)):
        raise TypeError(
            f"on holds text, such as {labels[0]!r}, whose order need not be that of time; convert "
            "it to dates or numbers"
        )
    return codes, labels


def _time_index(frames: list[Any]) -> Any:
    """Return the dates that label the rows of a pandas object, if its index has any."""
    for frame in map(unwrapped, frames):
        if is_instance(frame, "pandas", "DataFrame", "Series"):
            levels = map(frame.index.get_level_values, range(frame.index.nlevels))
            kinds = ("datetime64", "datetime", "date", "period", "timedelta64")
            timed = [level for level in levels if level.inferred_type in kinds]
            return timed[0] if len(timed) == 1 else None
    return None


def _require_timed_lags(given: Given) -> None:
    from taufit._formula.causal import counts_rows
    from taufit._formula.encoding import Encoding

    formula = given.schema.formula
    for term in filter(counts_rows, formula.factors if isinstance(formula, Encoding) else []):
        refuse(
            f"the term {term.text}",
            "in a rolling fit whose rows are not sorted by time, since it counts rows in the "
            "frame's order. Sort the frame, or write lag(x, k, by=..., time=...)",
        )
