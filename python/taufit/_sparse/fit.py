"""Fits with fixed effects or a sparse X, by the sparse solver."""

import warnings
from typing import TYPE_CHECKING

import numpy as np

from taufit import _core
from taufit._progress import reporting
from taufit._quantile.regression import collinearity_warning, require_columns
from taufit._restricted.fit import summed, total_weight
from taufit._restricted.terms import as_penalties
from taufit._sparse.columns import solve_columns
from taufit._sparse.effects import Effects, as_absorbed
from taufit._sparse.estimable import null_keys
from taufit._sparse.proof import SparseProof
from taufit._sparse.result import SparseFit

if TYPE_CHECKING:
    from taufit._quantile.structure import Request, Structure


def solve_sparse(structure: "Structure", request: "Request", stacklevel: int) -> SparseFit:
    """Fit with ``absorb``, a sparse X or both, and with ``l1`` if it is given."""
    data, levels, single, intercept, method, _, threads, start, progress = request
    x, absorbing = data.x, structure.absorb is not None
    if refused := structure.beyond_sparse(method, start):
        raise ValueError(f"{refused[0]} cannot be combined with absorb")
    if not (intercept or absorbing):
        require_columns(x)
    others = [("y", data.given_y, x.rows), (x.name, data.given_x, x.rows)]
    sets = as_absorbed(structure.absorb, others, data) if absorbing else []
    intercept = intercept and not absorbing
    l1 = penalties = np.zeros(0)
    if structure.l1 is not None:
        l1 = as_penalties(structure.l1, x)
        penalties = summed(l1, total_weight(data), False)

    proof = SparseProof([one.codes for one in sets], intercept, penalties, levels)
    try:
        with reporting(progress, len(levels), "level") as report:
            solved, aliased, rank, proof.checksum = solve_columns(
                data, proof, method, threads, report
            )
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
    solution = proof.coef, aliased, proof.method, records, proof
    fit = SparseFit(data, levels, single, intercept, threads, solution)  # type: ignore[arg-type]
    fit._parameters, fit._l1 = rank, l1
    fit._effects = {
        one.name: Effects(one.name, one.labels, values, fit.tau)
        for one, values in zip(sets, proof.effects, strict=True)
    }
    if sets:
        # The rows of a basis span all the rows of positive weight, and are far fewer.
        _, _, (basis, *_) = solved[0]
        counts = [len(one.labels) for one in sets]
        fit._keys = null_keys([one.codes[basis] for one in sets], counts)
    return fit
