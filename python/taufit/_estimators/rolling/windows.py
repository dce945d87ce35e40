"""Which rows each window holds, and which window forecasts each row."""

from typing import NamedTuple

import numpy as np

from taufit._base.arguments import as_count
from taufit._base.types import Integers, Mask


class Schedule(NamedTuple):
    """How the windows move; `rolling_quantile_regression` describes each field."""

    window: int | None
    min_rows: int | None
    step: int
    horizon: int

    def needs(self, width: int) -> int:
        """Return the rows that a window with ``width`` coefficients must span."""
        return self.min_rows or self.window or width


def as_schedule(window: object, min_rows: object, step: object, horizon: object) -> Schedule:
    """Return the options, checked."""
    length = None if window is None else as_count(window, "window", 1)
    least = None if min_rows is None else as_count(min_rows, "min_rows", 1)
    if length is not None and least is not None and least > length:
        raise ValueError(f"min_rows is {least}, but a window has only {length} rows")
    return Schedule(length, least, as_count(step, "step", 1), as_count(horizon, "horizon", 1))


class Windows(NamedTuple):
    """The distinct windows in order, as ranges of the usable rows, and who uses which."""

    starts: Integers
    ends: Integers
    # The window that forecasts each row, and the latest of each group; -1 where there is none.
    of_row: Integers
    latest: Integers


def plan(schedule: Schedule, groups: Integers, usable: Mask, width: int) -> Windows:
    """Return the windows of rows that are sorted by their ``groups``, from 0, and then by time.

    A window spans rows whether or not they are ``usable``, and holds those that are. It fits
    ``width`` coefficients.
    """
    window, min_rows, step, horizon = schedule
    count, rows = len(groups), np.arange(len(groups))
    firsts = np.flatnonzero(np.diff(groups, prepend=-1))
    usable_before = np.concatenate([[0], np.cumsum(usable)])

    def ending_at(end: Integers, first: Integers) -> Integers:
        """Return the key of each window that stops short of ``end``, or -1 if it is too small."""
        end = np.maximum(end, first)
        start = first if window is None else np.maximum(end - window, first)
        low, high = usable_before[start], usable_before[end]
        enough = high - low >= (min_rows or min(width, window or width))
        if window is not None and min_rows is None:
            enough &= end - start == window
        return np.where(enough, low * (count + 1) + high, -1)

    keys = ending_at(rows - horizon + 1, firsts[groups])
    if step > 1:
        # Refits are counted from a group's first forecast, so later rows never move them.
        opening = np.minimum.reduceat(np.where(keys >= 0, rows, count), firsts)[groups]
        refit = (keys >= 0) & ((rows - opening) % step == 0)
        last = np.maximum.accumulate(np.where(refit, rows, -1))
        keys = np.where((last >= opening) & (rows - last < step), keys[last], -1)
    latest = ending_at(np.maximum.reduceat(np.where(usable, rows + 1, 0), firsts), firsts)

    distinct, codes = np.unique(np.concatenate([[-1], keys, latest]), return_inverse=True)
    starts, ends = np.divmod(distinct[1:], count + 1)
    return Windows(starts, ends, codes[1 : count + 1] - 1, codes[count + 1 :] - 1)
