"""A model as the sparse solver takes it, and the proof of its fit."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._base.types import Floats
from taufit._input.data import Data
from taufit._input.labels import Codes
from taufit._input.sparse import SparseTable


class SparseRows(NamedTuple):
    """The arrays of a model with a sparse X or effects."""

    # A dense matrix, or what `SparseTable.arrays` returns.
    x: Any
    # Each row's label in each set. An intercept is a set with one label.
    sets: list[Codes]
    y: NDArray[Any]
    weights: NDArray[Any] | None
    # One for each column of X, or none.
    penalties: Floats


def sparse_rows(data: Data, codes: list[Codes], intercept: bool, penalties: Floats) -> SparseRows:
    """Return the arrays of a model with these sets of effects, or with an intercept."""
    x = data.x.arrays() if isinstance(data.x, SparseTable) else data.x.values
    sets = [np.zeros(len(data.y), np.int64)] if intercept else codes
    return SparseRows(x, sets, data.y, data.weights, penalties)


class SparseProof(NamedTuple):
    """The core's proof, with the parts of the model that `Data` does not hold."""

    core: _core.SparseProof
    # Each row's label in each set of effects.
    codes: list[Codes]
    intercept: bool
    penalties: Floats

    def arrays(self, data: Data) -> SparseRows:
        """Return the model as the core takes it."""
        return sparse_rows(data, self.codes, self.intercept, self.penalties)

    def require_same(self, data: Data, threads: int | None) -> None:
        """Raise unless these are the rows that were fitted."""
        self.core.require_unchanged(self.arrays(data), threads)

    def residuals(self, data: Data, out: Floats, threads: int | None) -> None:
        """Fill in levels x rows residuals."""
        self.core.residuals(self.arrays(data), out, threads)

    def dual(self, data: Data, out: Floats, threads: int | None) -> None:
        """Fill in levels x rows duals."""
        self.core.dual(self.arrays(data), out, threads)
