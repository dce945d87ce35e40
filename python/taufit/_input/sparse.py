"""SciPy's sparse matrices, in the one form that the core reads."""

import sys
from typing import Any

import numpy as np

from taufit._base.memory import allocate
from taufit._core import MAX_COLUMNS
from taufit._input.arrays import as_numbers, is_instance
from taufit._input.data import Table, bad_value

# Column numbers are held in 32 bits.
_MOST_COLUMNS = 2**31 - 1
# With this share of non-zeros, a dense copy takes at most about three times the memory of X, which
# is less than the sparse solver works in.
_FULL_SHARE = 0.2
# A copy is also small and quick to fit with at most this many entries, and a side this short.
_SMALL_ENTRIES, _SHORT_SIDE = 1 << 22, 256


class SparseTable(Table):
    """A `Table` whose ``values`` are float64 CSR, with sorted columns and no duplicates."""

    __slots__ = ()

    values: Any

    def __init__(self, data: Any, name: str) -> None:
        self.name, self.names, self.flat = name, None, len(data.shape) == 1
        if len(data.shape) > 2:
            raise ValueError(f"{name} has too many dimensions: its shape is {data.shape}")
        self.rows, self.columns = (*data.shape, 1)[:2]
        if self.rows == 0:
            raise ValueError(f"{name} has no rows")
        if self.columns > _MOST_COLUMNS:
            raise ValueError(f"{name} has {self.columns:,} columns; the limit is {_MOST_COLUMNS:,}")
        as_numbers(np.empty(0, data.dtype), name)
        try:
            data = _with_own_indices(data)
        except ValueError as error:
            raise ValueError(f"{name} is not a valid sparse matrix: {error}") from None
        data = data.reshape(-1, 1) if self.flat else data
        # Duplicates are summed in the matrix's own type, as its `toarray` does.
        matrix = sys.modules["scipy.sparse"].csr_array(data)
        if not matrix.has_canonical_format:
            matrix = matrix.copy()
            matrix.sum_duplicates()
        with np.errstate(over="ignore"):
            self.values = matrix.astype(np.float64, copy=False)

    def arrays(self) -> tuple[Any, Any, Any, int]:
        """Return the starts of the rows, the columns, the values and the width, for the core."""
        parts = self.values.indptr, self.values.indices, self.values.data
        starts, columns, values = (
            np.require(part, dtype, ["C", "A"])
            for part, dtype in zip(parts, (np.int64, np.int32, np.float64), strict=True)
        )
        return starts, columns, values, self.columns

    def require_finite(self) -> None:
        """Raise for the first NaN or infinity."""
        matrix = self.values
        if not (finite := np.isfinite(matrix.data)).all():
            at = np.argmin(finite)
            row = np.searchsorted(matrix.indptr, at, side="right") - 1
            raise bad_value(self.name, f"row {row}, column {matrix.indices[at]}", matrix.data[at])

    @property
    def suits_dense(self) -> bool:
        """Whether a dense copy is fitted in its place. This is the one rule for every estimator."""
        entries = self.rows * self.columns
        small = entries <= _SMALL_ENTRIES and min(self.rows, self.columns) <= _SHORT_SIDE
        return self.columns < MAX_COLUMNS and (small or self.values.nnz >= _FULL_SHARE * entries)

    def dense(self) -> Table:
        """Return a dense copy."""
        out = allocate((self.rows, self.columns), f"a dense copy of {self.name}")
        return Table(self.values.toarray(out=out), self.name)


def _with_own_indices(data: Any) -> Any:
    """Return a twin with checked copies of the indices, which SciPy's loops and the core trust."""
    if data.format in ("csr", "csc", "bsr"):
        data = type(data)((data.data, data.indices.copy(), data.indptr.copy()), shape=data.shape)
        data.check_format()
        # SciPy checks this only if the last pointer is positive.
        if (data.indptr[1:] < data.indptr[:-1]).any():
            raise ValueError("indptr must be a non-decreasing sequence")
    return data.copy() if data.format == "coo" else data  # a new COO matrix checks itself


def keep_sparse(data: Any, name: str) -> Any:
    """Return the table of a sparse matrix, and anything else as it is."""
    if type(data) is not np.ndarray and is_instance(data, "scipy.sparse", "sparray", "spmatrix"):
        return SparseTable(data, name)
    return data


def as_design(data: Any, name: str) -> Table:
    """Return the table of covariates that may be sparse."""
    data = keep_sparse(data, name)
    return data if type(data) is SparseTable else Table(data, name)


def as_training_design(data: Any, sparse: bool) -> Any:
    """Return X for `Data`. It stays sparse if the estimator can be ``sparse``, and gains."""
    table = keep_sparse(data, "X")
    return table if table is data or (sparse and not table.suits_dense) else table.dense()
