"""The columns of a formula as a sparse matrix, which is how large factors are held."""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack  # type: ignore[import-untyped]

from taufit._base.memory import allocate
from taufit._input.data import Table
from taufit._input.sparse import SparseTable


class SparseTerms(SparseTable):
    """A formula's columns, with their names."""

    __slots__ = ()

    def __init__(self, terms: list[list[Any]], names: list[str], name: str) -> None:
        """Multiply out each of the ``terms``, which is a sparse matrix for each of its factors."""
        matrix = hstack([reduce(_interact, factors) for factors in terms], format="csr")
        matrix.eliminate_zeros()
        super().__init__(matrix, name)
        self.names = names

    def dense(self) -> Table:
        """Return a dense copy, in which dummies take a byte a row."""
        matrix, what = self.values.tocsc(), f"a dense copy of {self.name}"
        numeric = np.diff((matrix != matrix.astype(np.bool_)).indptr) > 0
        blocks = {
            False: iter(allocate((int((~numeric).sum()), self.rows), what, np.bool_)),
            True: iter(allocate((int(numeric.sum()), self.rows), what)),
        }
        columns = [next(blocks[kind]) for kind in numeric.tolist()]
        for column, start, end in zip(columns, matrix.indptr, matrix.indptr[1:], strict=False):
            column[:] = 0
            column[matrix.indices[start:end]] = matrix.data[start:end]
        return Table.of_columns(columns, self.names or [], self.rows, self.name)


def of_columns(columns: list[NDArray[Any]]) -> Any:
    """Return the sparse matrix that holds every entry of these columns, zeros included."""
    values = np.stack(columns, axis=1, dtype=np.float64)
    rows, width = values.shape
    places = np.tile(np.arange(width), rows), np.arange(rows + 1) * width
    return csr_array((values.ravel(), *places), shape=values.shape)


def _interact(first: Any, second: Any) -> Any:
    """Return every product of a column from each matrix; the first varies fastest."""
    # Each entry of the second takes a copy of its row of the first.
    counts = np.diff(second.indptr)
    copies = first[np.repeat(np.arange(len(counts)), counts)]
    sizes, width = np.diff(copies.indptr), first.shape[1]
    # The core reports a product that overflows.
    with np.errstate(all="ignore"):
        values = copies.data * np.repeat(second.data, sizes)
    columns = copies.indices + width * np.repeat(second.indices.astype(np.int64), sizes)
    shape = len(counts), width * second.shape[1]
    return csr_array((values, columns, copies.indptr[second.indptr]), shape=shape)
