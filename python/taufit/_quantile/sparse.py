"""Fits with fixed effects or a sparse X, by the sparse solver."""

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from taufit import _core
from taufit._input.data import Data
from taufit._input.sparse import SparseTable
from taufit._memory import allocate
from taufit._progress import reporting
from taufit._quantile.effects import Effects, as_absorbed
from taufit._quantile.regression import collinearity_warning, require_columns
from taufit._quantile.restricted import summed, total_weight
from taufit._quantile.sparse_proof import SparseProof
from taufit._quantile.sparse_result import SparseFit
from taufit._quantile.terms import as_penalties

if TYPE_CHECKING:
    from taufit._quantile.structure import Request, Structure

# Each level's solution, the aliased columns, the rank and the checksum.
Solved = tuple[list[Any], list[int], int, int]
# A lasso on more sparse columns than this starts from this many, and at most doubles them a round.
_FIRST_COLUMNS = 200


def solve_sparse(structure: "Structure", request: "Request", stacklevel: int) -> SparseFit:
    """Fit with ``absorb``, a sparse X or both, and with ``l1`` if it is given."""
    data, levels, single, intercept, method, _, threads, start, progress = request
    x, absorbing = data.x, structure.absorb is not None
    what = "absorb" if absorbing else "a sparse X"
    refused = [name for name in structure.given if name not in ("absorb", "l1")]
    refused += ["start"] * (start is not None) + [f"method={method!r}"] * (method in ("br", "pfn"))
    if refused:
        hint = "; pass X.toarray()" * (isinstance(x, SparseTable) and not absorbing)
        raise ValueError(f"{refused[0]} cannot be combined with {what}{hint}")
    if not (intercept or absorbing):
        require_columns(x)
    others = [("y", data.given_y, x.rows), (x.name, data.given_x, x.rows)]
    sets = as_absorbed(structure.absorb, others) if absorbing else []
    intercept = intercept and not absorbing
    l1 = penalties = np.zeros(0)
    if structure.l1 is not None:
        l1 = as_penalties(structure.l1, x)
        penalties = summed(l1, total_weight(data), False)

    proof = SparseProof([one.codes for one in sets], intercept, penalties, levels)
    try:
        with reporting(progress, len(levels), "level") as report:
            wide = isinstance(x, SparseTable) and np.count_nonzero(penalties) > _FIRST_COLUMNS
            solve = _by_working_set if wide else _at_once
            solved, aliased, rank, proof.checksum = solve(data, proof, threads, report)
    except _core.BadValue as error:
        raise data.explain(error) from None
    aliased = [column + intercept for column in aliased]
    if aliased:
        warning = collinearity_warning(x, aliased, intercept, absorbing=absorbing)
        warnings.warn(warning, stacklevel=stacklevel)

    proof.record(solved)
    records = [
        (loss, unique, basis.tolist(), pivots, iterations, iterations, 0, 0)
        for _, (loss, unique, pivots, iterations), (basis, *_) in solved
    ]
    solution = proof.coef, aliased, "fn", records, proof
    fit = SparseFit(data, levels, single, intercept, threads, solution)  # type: ignore[arg-type]
    fit._parameters, fit._l1 = rank, l1
    fit._effects = {
        one.name: Effects(one.name, one.labels, values, fit.tau)
        for one, values in zip(sets, proof.effects, strict=True)
    }
    return fit


def _at_once(data: Data, proof: SparseProof, threads: int | None, report: Any) -> Solved:
    return _core.sparse_fit(proof.arrays(data), proof.levels, threads, report)


def _by_working_set(data: Data, proof: SparseProof, threads: int | None, _: Any) -> Solved:
    """Solve a lasso on some columns, and add others until the dual shows that the rest are 0."""
    checksum = _core.sparse_checksum(proof.arrays(data), threads)
    matrix: Any = data.x.values
    chosen, duals = proof.penalties == 0, allocate((len(proof.levels), data.x.rows), "the duals")
    while True:
        columns = np.flatnonzero(chosen)
        part = Data(SparseTable(matrix[:, columns], "X"), data.y, data.weights)
        own = proof.with_penalties(proof.penalties[columns])
        solved, aliased, rank, _ = _at_once(part, own, threads, None)
        own.record(solved)
        own.dual(part, duals, threads)
        with np.errstate(all="ignore"):
            pulls = np.where(chosen, 0.0, np.abs(matrix.T @ duals.T).max(axis=1) / proof.penalties)
        if not (wanted := np.count_nonzero(pulls > 1)):
            break
        chosen[np.argsort(-pulls, kind="stable")[: min(wanted, _FIRST_COLUMNS + len(columns))]] = (
            True
        )
    for k, ((constant, slopes, effects), *rest) in enumerate(solved):
        spread = np.zeros(data.x.columns)
        spread[columns] = slopes
        solved[k] = (constant, spread, effects), *rest
    return solved, columns[aliased].tolist(), rank, checksum
