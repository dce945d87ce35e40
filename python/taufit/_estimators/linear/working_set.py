"""A lasso by the sparse solver, on only the columns that come near the model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._base.memory import allocate
from taufit._base.types import Floats
from taufit._input.data import Data
from taufit._input.sparse import SparseTable
from taufit._training.sparse_proof import Solved, SparseProof

# A lasso on more columns than this starts from this many, and adds at most half more a round.
FIRST_COLUMNS = 200
# This many near misses enter too. A set with this share of the columns takes all the rest.
_SPARE = 16
_NEARLY_ALL = 0.6
# A column that is not in use leaves the working set below this share of its penalty.
_SLACK_PULL = 0.8
# A pull this close to its penalty may belong to another optimum.
_AT_PENALTY = 1e-9


class WorkingSet:
    """Some columns, which others join until the dual shows that the rest are 0."""

    def __init__(self, data: Data, proof: SparseProof, threads: int | None) -> None:
        self._data, self._proof, self._threads = data, proof, threads
        self._checksum = _core.sparse_checksum(proof.arrays(data), threads)
        values: Any = data.x.values
        self._matrix = self._centred = np.column_stack(values) if type(values) is list else values
        if not isinstance(data.x, SparseTable):
            # A dense X comes with effects, so the duals sum to 0 and an offset only adds rounding.
            self._centred = np.subtract(self._matrix, self._matrix[0], dtype=np.float64)
        self._marks = self._pulls_of(np.random.default_rng(0).random((1, data.x.rows)))[:, 0]
        self._chosen = proof.penalties == 0
        # At the last solution: each column's pull over its penalty by level, and the chosen at 0.
        self._pulls = np.zeros((data.x.columns, 1))
        self._idle = np.empty(0, np.intp)

    def solve(self, scale: float) -> Solved:
        """Solve with the penalties multiplied by ``scale``, from the columns of the last call."""
        data, chosen, threads = self._data, self._chosen, self._threads
        duals = allocate((len(self._proof.levels), data.x.rows), "the duals")
        # Each column may leave once, so the search ends.
        may_leave = self._proof.penalties > 0
        self._exchange(scale, may_leave)
        while True:
            columns = np.flatnonzero(chosen)
            part = Data(type(data.x)(self._matrix[:, columns], "X"), data.y, data.weights)
            with np.errstate(over="ignore"):
                penalties = np.minimum(scale * self._proof.penalties[columns], np.finfo(float).max)
            own = self._proof.with_penalties(penalties)
            solved, aliased, rank, _ = own.solve(part, threads)
            own.record(solved)
            own.dual(part, duals, threads)
            self._pulls = self._pulls_of(duals)
            self._idle = columns[~own.coef[:, own.intercept :].any(axis=0)]
            if not self._exchange(scale, may_leave):
                break
        tied = (self._pulls[~chosen] >= scale * (1 - _AT_PENALTY)).any(axis=0)
        for k, ((constant, slopes, effects), (loss, unique, *effort), rows) in enumerate(solved):
            spread = np.zeros(data.x.columns)
            spread[columns] = slopes
            solved[k] = (constant, spread, effects), (loss, unique and not tied[k], *effort), rows
        return solved, columns[aliased].tolist(), rank, self._checksum

    def _pulls_of(self, duals: Floats) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(np.abs(self._centred.T @ duals.T) / self._proof.penalties[:, None])

    def _exchange(self, scale: float, may_leave: NDArray[np.bool_]) -> bool:
        """Add the columns that pull harder than their penalty, and return whether there are any."""
        chosen, idle = self._chosen, self._idle
        with np.errstate(over="ignore"):
            pulls = self._pulls.max(axis=1) / scale
        if not len(entering := _entering(pulls, chosen, self._marks)):
            return False
        leaving = idle[may_leave[idle] & (pulls[idle] < _SLACK_PULL)]
        # With few columns in use, ties in y are moving the dual about, and the idle ones hold it.
        if 2 * len(idle) > chosen.sum() or chosen.sum() + len(entering) == len(chosen):
            leaving = leaving[:0]
        chosen[entering], chosen[leaving], may_leave[leaving] = True, False, False
        return True


def _entering(pulls: Floats, chosen: NDArray[np.bool_], marks: Floats) -> NDArray[np.intp]:
    """Return the columns to add, if any pulls harder than its penalty. Copies have equal marks."""
    outside = np.flatnonzero(~chosen)
    if not (pulls[outside] > 1 + _AT_PENALTY).any():
        return outside[:0]
    outside = outside[np.argsort(-pulls[outside], kind="stable")]
    outside = outside[np.sort(np.unique(marks[outside], return_index=True)[1])]
    held, wanted = np.count_nonzero(chosen), np.count_nonzero(pulls[outside] > 1)
    count = min(wanted + _SPARE, FIRST_COLUMNS + held // 2)
    return outside if held + count >= _NEARLY_ALL * (held + len(outside)) else outside[:count]
