"""The lasso's path on a sparse X."""

from typing import Any

import numpy as np

from taufit import _core
from taufit._base.types import Floats
from taufit._estimators.linear.working_set import WorkingSet
from taufit._input.data import Data
from taufit._input.sparse import SparseTable
from taufit._training.sparse_proof import SparseProof


def largest_penalty(
    data: Data, tau: float, intercept: bool, penalties: Floats, threads: int | None
) -> float:
    """Return a multiple of the columns' ``penalties`` from which all penalised slopes are 0."""
    matrix: Any = data.x.values
    proof, free = SparseProof([], intercept, np.empty(0), [tau]), penalties == 0
    _core.sparse_checksum(proof.arrays(data), threads)
    part = Data(SparseTable(matrix[:, free], "X"), data.y, data.weights)
    duals, residuals = np.empty((2, 1, len(data.y)))
    proof.record(proof.solve(part, threads)[0])
    proof.dual(part, duals, threads)
    proof.residuals(part, residuals, threads)
    # As on a dense X, tied rows share their duals by weight, so that their order plays no part.
    shares = (residuals == 0) * (1.0 if data.weights is None else data.weights.astype(np.float64))
    if not free.any() and shares.any():
        tied = shares > 0
        duals[tied] = intercept * duals[tied].sum() * (shares[tied] / shares.sum())
    return float((np.abs(matrix.T @ duals[0])[~free] / penalties[~free]).max())


def lasso_path(
    data: Data,
    tau: float,
    intercept: bool,
    penalties: Floats,
    scales: list[float],
    out: Floats,
    threads: int | None,
    report: "_core.Progress",
) -> tuple[list[float], list[int]]:
    """Fill ``out`` with the coefficients at each scale. Return the losses and the aliased ones."""
    proof = SparseProof([], intercept, penalties, [tau])
    columns, losses = WorkingSet(data, proof, threads), []
    for coef, scale in zip(out, scales, strict=True):
        solved, aliased, *_ = columns.solve(scale)
        proof.record(solved)
        coef[:] = proof.coef[0]
        losses.append(solved[0][1][0])
        if report is not None:
            report(len(losses))
    return losses, [column + intercept for column in aliased]
