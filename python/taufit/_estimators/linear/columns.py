"""Routes to a sparse fit: a lasso's working set, or a run of dummies as effects."""

from typing import Any

import numpy as np

from taufit import _core
from taufit._estimators.linear.working_set import FIRST_COLUMNS, WorkingSet
from taufit._input.data import Data, Table
from taufit._input.sparse import SparseTable
from taufit._training.sparse_proof import Solved, SparseProof

# Dummies become effects from this many, if the rest as a dense matrix has at most this many entries
# for each non-zero of X.
_LEAST_DUMMIES = 50
_DENSE_GROWTH = 2


def solve_columns(data: Data, proof: SparseProof, threads: int | None, report: Any) -> Solved:
    """Solve the model of ``proof`` by the quickest route."""
    if np.count_nonzero(proof.penalties) > FIRST_COLUMNS:
        return WorkingSet(data, proof, threads).solve(1.0)
    plain = isinstance(data.x, SparseTable) and not proof.codes and not proof.penalties.any()
    solved = _with_dummies_absorbed(data, proof, threads, report) if plain else None
    return solved or proof.solve(data, threads, report)


def _with_dummies_absorbed(
    data: Data, proof: SparseProof, threads: int | None, report: Any
) -> Solved | None:
    """Solve with a run of dummies as effects, or return None if X does not suit that."""
    matrix: Any = data.x.values
    rows, width = matrix.shape
    most_others = _DENSE_GROWTH * matrix.nnz // rows
    if width < max(_LEAST_DUMMIES, 2 * most_others) or most_others > _core.MAX_COLUMNS:
        return None
    run = _longest_dummies(matrix)
    count, others = len(run), np.r_[: run.start, run.stop : width]
    if len(others) > most_others:
        return None
    checksum = _core.sparse_checksum(proof.arrays(data), threads)
    # The rows without a dummy have a label of their own, the last.
    numbers = np.zeros(width)
    numbers[run.start : run.stop] = np.arange(-count, 0)
    codes = (matrix @ numbers).astype(np.int64) + count
    present = np.bincount(codes, None if data.weights is None else data.weights > 0, count + 1) > 0
    if not present.any() or (present[count] and not proof.intercept):
        return None
    part = Data(Table(matrix[:, others].toarray(), "X"), data.y, data.weights)
    own = SparseProof([codes], False, np.zeros(0), proof.levels)
    solved, aliased, rank, _ = own.solve(part, threads, report)
    if (others[aliased] < run.start).any():
        # The later columns are the ones to drop, and those may be dummies.
        return None

    base = np.flatnonzero(present)[-1]
    present[base] = not proof.intercept
    kept = np.flatnonzero(present[:count])
    for k, ((constant, slopes, (effects,)), *rest) in enumerate(solved):
        shift = effects[base] if proof.intercept else -constant
        spread = np.zeros(width)
        spread[others], spread[run.start + kept] = slopes, effects[kept] - shift
        solved[k] = (constant + shift, spread, []), *rest
    dropped = np.r_[run.start + np.flatnonzero(~present[:count]), others[aliased]]
    return solved, dropped.tolist(), rank, checksum


def _longest_dummies(matrix: Any) -> range:
    """Return the longest run of columns that hold only ones, at most one in each row."""
    columns, width = matrix.indices, matrix.shape[1]
    # For each entry, the first column that a run through it may start at.
    firsts = np.empty(len(columns) + 1, columns.dtype)
    np.add(columns, 1, out=firsts[1:])
    firsts[matrix.indptr] = 0
    starts = np.zeros(width, columns.dtype)
    np.maximum.at(starts, columns, np.where(matrix.data == 1, firsts[:-1], columns + 1))
    starts = np.maximum.accumulate(starts)
    last = int(np.argmax(np.arange(width) - starts))
    return range(starts[last], last + 1)
