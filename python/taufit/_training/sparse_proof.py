"""What the sparse solver leaves of a fit's rows: two bits each, and the duals of the basis."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._base.types import Floats
from taufit._input.data import Data, Table
from taufit._input.labels import Codes
from taufit._input.sparse import SparseTable
from taufit._model.prediction import predict

# Each level's solution, the aliased columns, the rank and the checksum.
Solved = tuple[list[Any], list[int], int, int]


class SparseProof:
    """The labels and the solution of a sparse fit, from which residuals and duals are rebuilt.

    Attributes
    ----------
    codes : list of ndarray
        Each row's label in each set of effects.
    coef : ndarray of shape (levels, p)
    effects : list of ndarray of shape (levels, labels)
    """

    checksum: int

    def __init__(
        self, codes: list[Codes], intercept: bool, penalties: Floats, levels: list[float]
    ) -> None:
        self.codes, self.intercept = codes, intercept
        self.penalties, self.levels = penalties, levels

    def with_penalties(self, penalties: Floats) -> "SparseProof":
        """Return an unsolved proof of the same effects and levels, for other columns."""
        return SparseProof(self.codes, self.intercept, penalties, self.levels)

    def arrays(self, data: Data) -> "_core.SparseModel":
        """Return the model as the core takes it, where an intercept is a set with one label."""
        x = data.x.arrays() if isinstance(data.x, SparseTable) else data.x.values
        sets = [np.zeros(len(data.y), np.int64)] if self.intercept else self.codes
        return x, sets, data.y, data.weights, self.penalties

    def solve(self, data: Data, threads: int | None, report: Any = None) -> Solved:
        """Return the core's solutions on all the columns at once."""
        return _core.sparse_fit(self.arrays(data), self.levels, threads, report)

    def record(self, solved: list[Any]) -> None:
        """Keep the core's solutions. With effects, the first set takes the constant."""
        constants, slopes, effects = zip(*(level[0] for level in solved), strict=True)
        self.coef = np.column_stack([constants] * self.intercept + [np.array(slopes)])
        self.effects = [np.array(one) for one in zip(*effects, strict=True) if self.codes]
        for first in self.effects[:1]:
            first += np.array(constants)[:, None]
        self._rows = [level[2] for level in solved]

    def require_same(self, data: Data, threads: int | None) -> None:
        """Raise unless these are the rows that were fitted."""
        try:
            same = _core.sparse_checksum(self.arrays(data), threads) == self.checksum
        except ValueError:
            same = False
        if not same:
            raise ValueError(
                "X, y, the weights or the labels have changed since they were first read"
            )

    def residuals(self, data: Data, out: Floats, threads: int | None) -> None:
        """Fill in levels x rows residuals."""
        np.subtract(data.y, self._fitted(data.x, threads).T, out=out)
        for row, (*_, on_fit) in zip(out, self._rows, strict=True):
            row[_unpacked(on_fit, len(row))] = 0.0

    def dual(self, data: Data, out: Floats, threads: int | None) -> None:
        """Fill in levels x rows duals."""
        for row, tau, (basis, duals, above, _) in zip(out, self.levels, self._rows, strict=True):
            row[:] = np.where(_unpacked(above, len(row)), tau, tau - 1)
            if data.weights is not None:
                row *= data.weights
            row[basis] = duals

    def _fitted(self, x: Table, threads: int | None) -> Floats:
        effects = list(zip(self.effects, self.codes, strict=True))
        return predict(x, self.coef, self.intercept, self.levels, False, threads, effects=effects)


def _unpacked(bits: NDArray[np.uint8], count: int) -> NDArray[np.bool_]:
    return np.unpackbits(bits, count=count, bitorder="little").view(np.bool_)
