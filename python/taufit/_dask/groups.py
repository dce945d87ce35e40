"""The sizes of the groups that dummies mark, and the range of the weights, in one read."""

from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit._dask.partitions import Pieces
from taufit._dask.rows import DaskRows, Layout
from taufit._inference.frequency import require_whole
from taufit._inference.groups import Groups, dummy_rows
from taufit._input.finite import columns_of
from taufit._quantile.model import LinearModel


class Marks(NamedTuple):
    """What adds up over partitions. Group 0 is all the rows, and then each column has one."""

    is_dummy: NDArray[np.bool_]
    overlap: NDArray[np.bool_]
    # 3 x groups: the rows that have weight, and the sums of the weights and their squares, in units
    # of the heaviest.
    sums: NDArray[np.float64]
    lightest: float
    heaviest: float


def count_marks(
    rows: DaskRows, layout: Layout, columns: NDArray[np.intp], frequency: bool
) -> Marks:
    """Read the rows for the marks of these columns of X."""
    marks: Marks = rows.partitions.reduce(
        _marks, _merge, layout, columns, frequency, rows.checksums
    )
    return marks


class DaskGroups(Groups):
    """`Groups` from the marks of the columns that are not aliased."""

    def __init__(self, fit: LinearModel, marks: Marks, frequency: bool) -> None:
        self._width, self._intercept, self._groups = len(fit.names), fit._intercept, []
        self._marks, self._frequency = marks, frequency
        self._rows = self._sizes_of(marks.sums[:, 0])[0]
        # The coefficient of each group, of which the first has none.
        coefficients = [0, *np.flatnonzero(~fit.aliased[fit._intercept :]) + fit._intercept]
        factors: list[list[int]] = []
        for group in np.flatnonzero(marks.is_dummy)[1:]:
            if not factors or marks.overlap[group, factors[-1]].any():
                factors.append([])
            factors[-1].append(group)
            self._add_sums(marks.sums[:, group], [coefficients[group]])
        for factor in factors if self._intercept else []:
            base = marks.sums[:, 0] - marks.sums[:, factor].sum(axis=1)
            self._add_sums(base, [0, *(coefficients[group] for group in factor)])

    def _add_sums(self, sums: NDArray[np.float64], coefficients: list[int]) -> None:
        if sums[0]:
            self._groups.append((*self._sizes_of(sums), coefficients))

    def _sizes_of(self, sums: NDArray[np.float64]) -> tuple[float, float]:
        rows, weight, squares = map(float, sums)
        if self._frequency:
            return (float(round(weight * self._marks.heaviest)),) * 2
        # A base level's sums are differences, in which rounding can be all that is left.
        return rows, min(max(weight**2 / squares, 1.0), rows) if squares > 0 else rows


def _marks(
    pieces: Pieces,
    place: int,
    layout: Layout,
    columns: NDArray[np.intp],
    frequency: bool,
    checksums: dict[int, int],
) -> Marks | None:
    if (data := layout.data(pieces, place)) is None:
        return None
    layout.require_unchanged(data, checksums[place])
    weights = None if data.weights is None else np.asarray(data.weights, np.float64)
    if frequency:
        require_whole(weights)
    heaviest = 1.0 if weights is None else float(weights.max())
    lightest = 1.0 if weights is None else float(weights.min(initial=np.inf, where=weights > 0))
    every = columns_of(data.x)
    groups = [np.ones(len(data.y), bool), *(dummy_rows(every[column]) for column in columns)]
    bits = {group: np.packbits(rows) for group, rows in enumerate(groups) if rows is not None}
    overlap, sums = np.zeros((len(groups),) * 2, bool), np.zeros((3, len(groups)))
    for group, rows in enumerate(groups):
        if rows is None:
            continue
        for other in range(1, group):
            overlap[group, other] = other in bits and (bits[group] & bits[other]).any()
        if weights is None:
            sums[:, group] = np.count_nonzero(rows)
        elif heaviest:
            own = weights[rows] / heaviest
            sums[:, group] = np.count_nonzero(own), own.sum(), np.square(own).sum()
    is_dummy = np.array([rows is not None for rows in groups])
    return Marks(is_dummy, overlap, sums, lightest, heaviest)


def _merge(results: list[Marks | None], *_: object) -> Marks | None:
    given = [marks for marks in results if marks is not None]
    return reduce(_add, given) if given else None


def _add(one: Marks, other: Marks) -> Marks:
    heaviest = max(one.heaviest, other.heaviest)
    first, second = (
        marks.sums * (marks.heaviest / (heaviest or 1.0)) ** np.arange(3)[:, None]
        for marks in (one, other)
    )
    is_dummy, overlap = one.is_dummy & other.is_dummy, one.overlap | other.overlap
    return Marks(is_dummy, overlap, first + second, min(one.lightest, other.lightest), heaviest)
