"""The groups of rows that dummies mark, and what small ones mean for an estimated density."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from taufit._inference.findings import Findings

if TYPE_CHECKING:
    from taufit._quantile.result import QuantileFit

# A group needs this many rows between its quantiles at tau - h and tau + h. With fewer, both may be
# the same row, and the error comes out ten times too small.
_FEWEST_NEAR = 2
# With fewer than this, intervals cover noticeably too little.
_COMFORTABLE_NEAR = 5
# A design is like a short panel if this many groups below this size hold this share of the rows.
_PANEL_GROUPS, _PANEL_SIZE, _PANEL_SHARE = 10, 50, 0.2
# The first rows, which show at a glance that most other columns are not dummies.
_GLANCE = 64


class Groups:
    """The rows of each 0/1 column, and the base level of each run of them that do not overlap."""

    def __init__(self, fit: "QuantileFit", frequency: bool) -> None:
        data = fit._training_rows("summary")[0]
        self._weights, self._frequency = data.weights, frequency
        self._width, self._intercept = len(fit.names), fit._intercept
        # For each group: its observations, its effective size, and the coefficients it determines.
        self._groups: list[tuple[float, float, list[int]]] = []
        values = data.x.values
        columns = values if isinstance(values, list) else values.T
        heads = (
            np.array([one[:_GLANCE] for one in columns])
            if isinstance(values, list)
            else values[:_GLANCE].T
        )
        suspects = ((heads == 0) | (heads == 1)).all(axis=-1) & ~fit.aliased[self._intercept :]
        factor: list[int] = []
        marked = np.zeros(data.x.rows, bool)
        self._rows = self._sizes(~marked)[0]
        for j in (np.flatnonzero(suspects) + self._intercept).tolist():
            if (rows := _ones(columns[j - self._intercept])) is None:
                continue
            if (marked & rows).any():
                self._add_base(marked, factor)
                factor, marked = [], np.zeros_like(marked)
            self._add(rows, [j])
            factor.append(j)
            marked |= rows
        self._add_base(marked, factor)

    def are_short_panel(self) -> bool:
        """Say whether much of the data is in small groups, at whose rows refits all but meet."""
        small = [rows for rows, _, _ in self._groups if rows < _PANEL_SIZE]
        if len(small) < _PANEL_GROUPS:
            return False
        return sum(small) >= _PANEL_SHARE * self._rows

    def check(self, bandwidths: list[float], findings: Findings) -> None:
        """Record the coefficients whose groups have too few rows within each level's bandwidth."""
        sizes = np.full(self._width, np.inf)
        for _, size, coefficients in self._groups:
            sizes[coefficients] = np.minimum(sizes[coefficients], size)
        for k, bandwidth in enumerate(bandwidths):
            near = 2 * bandwidth * sizes
            findings.withhold(
                k,
                near < _FEWEST_NEAR,
                "its group, or the base level, has too few rows near the quantile to show a "
                "density; merge rare levels",
            )
            findings.caution(k, "its group, or the base level, is small", near < _COMFORTABLE_NEAR)

    def _add_base(self, marked: NDArray[np.bool_], factor: list[int]) -> None:
        if factor and self._intercept:
            self._add(~marked, [0, *factor])

    def _add(self, rows: NDArray[np.bool_], coefficients: list[int]) -> None:
        if (sizes := self._sizes(rows))[0]:
            self._groups.append((*sizes, coefficients))

    def _sizes(self, rows: NDArray[np.bool_]) -> tuple[float, float]:
        """Return the observations in a mask, and their effective number (Kish)."""
        if self._weights is None:
            return (float(np.count_nonzero(rows)),) * 2
        weights = np.asarray(self._weights[rows], np.float64)
        if self._frequency or not weights.any():
            return (float(weights.sum()),) * 2
        weights /= weights.max()
        return float(np.count_nonzero(weights)), float(
            weights.sum() ** 2 / np.square(weights).sum()
        )


def dummy_rows(column: NDArray[Any]) -> NDArray[np.bool_] | None:
    """Return where a column is 1, or None if it is not 0 elsewhere."""
    return None if _ones(column[:_GLANCE]) is None else _ones(column)


def _ones(column: NDArray[Any]) -> NDArray[np.bool_] | None:
    column = np.ascontiguousarray(column)
    ones: NDArray[np.bool_] = column == 1
    return ones if np.count_nonzero(ones) == np.count_nonzero(column != 0) else None
