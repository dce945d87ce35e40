"""One of the two groups: its grid of fits, and the distribution of its X."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit._base.types import Floats
from taufit._base.warnings import CollinearityWarning, silenced
from taufit._estimators.linear.solve import solve_plain
from taufit._fit.given import Given, of_arrays
from taufit._input.data import Data
from taufit._training.exact import Dense


class Group(NamedTuple):
    """A group's rows of positive weight, with those that have the same X merged into a cell."""

    # What messages call it.
    name: str
    # Its rows among all, with the weight and the cell of each.
    rows: NDArray[np.intp]
    weights: Floats
    cell_of_row: NDArray[np.intp]
    # Cells x coefficients, with the intercept's column.
    cells: Floats
    training: Dense

    def shares(self, multipliers: Floats | float = 1.0) -> Floats:
        """Return each cell's share of the weight, after the rows' weights are multiplied."""
        sums = np.bincount(self.cell_of_row, self.weights * multipliers)
        return np.asarray(sums / sums.sum())


def fitted(given: Given, levels: Floats, threads: int | None) -> Dense:
    """Fit some levels. The caller reports collinear columns, since it knows what they mean."""
    with silenced(CollinearityWarning):
        return solve_plain(given, levels, "auto", threads, None, False)[0]


def fit_group(
    name: str, members: NDArray[np.bool_], given: Given, grid: Floats, threads: int | None
) -> Group:
    """Fit the grid to some of the rows, whose X is one array and whose weights are given."""
    data, intercept = given.data, given.schema.intercept
    assert isinstance(data.x.values, np.ndarray)
    assert data.weights is not None
    rows = np.flatnonzero(members & (data.weights > 0))
    if not len(rows):
        raise ValueError(f"the weights are all zero where {name}")
    x, weights = data.x.values[rows], data.weights[rows]
    own = Data(x, data.y[rows], weights if np.ptp(weights) else None)
    design = np.column_stack([np.ones((len(x), int(intercept))), x])
    # As strings of bytes, rows are sorted several times faster than by `axis=0`.
    keys = np.ascontiguousarray(design).view(f"V{design[0].nbytes}").ravel()
    _, firsts, cell_of_row = np.unique(keys, return_index=True, return_inverse=True)
    training = fitted(of_arrays(own, intercept), grid, threads)
    return Group(name, rows, weights, cell_of_row, design[firsts], training)
