"""Fits on dense X with a penalty, bounds, constraints, or levels that must not cross."""

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from taufit import _core
from taufit._input.data import Data
from taufit._progress import reporting
from taufit._quantile.goodness import totals
from taufit._quantile.loss import mean_losses
from taufit._quantile.regression import collinearity_warning, require_columns
from taufit._quantile.start import as_start
from taufit._restricted.result import RestrictedFit, Restriction
from taufit._restricted.terms import Floats, as_bounds, as_constraints, as_penalties

if TYPE_CHECKING:
    from taufit._quantile.structure import Request, Structure

# Those of a plain fit in the core, from X to the start.
_Arguments = tuple[Any, Any, Any, list[float], bool, str, Any, int | None, Floats | None]
# No penalty on the summed loss is larger, so none overflows.
_LARGEST = 1e308


def solve_restricted(structure: "Structure", request: "Request", stacklevel: int) -> RestrictedFit:
    """Fit with any of ``l1``, ``bounds`` and ``constraints``, or with ``noncrossing``."""
    data, levels, single, intercept, method, settings, threads, start, progress = request
    if structure.noncrossing and len(structure.given) > 1:
        raise ValueError(f"noncrossing=True cannot be combined with {structure.given[0]}")
    if not intercept:
        require_columns(data.x)
    coef = None if start is None else as_start(start, data.x, levels, intercept)
    arguments = data.x.values, data.y, data.weights, levels, intercept, method, settings, threads
    solve = _joint if structure.noncrossing else _each_level
    try:
        with reporting(progress, len(levels), "level") as report:
            solution, restriction = solve(structure, request, (*arguments, coef), report)
    except _core.BadValue as error:
        raise data.explain(error) from None
    if aliased := solution[1]:
        warnings.warn(collinearity_warning(data.x, aliased, intercept), stacklevel=stacklevel)
    fit = RestrictedFit(data, levels, single, intercept, threads, solution)
    fit._restriction = restriction
    return fit


def total_weight(data: Data) -> float:
    """Return the sum of the weights, by which ``l1`` becomes a penalty on the summed loss."""
    if data.weights is None:
        return float(len(data.y))
    # This names a bad weight, which would otherwise spoil the penalties.
    zeros = np.broadcast_to(0.0, len(data.y))
    mean_losses(Data(zeros, data.y, data.weights, weights_name=data.weights_name), [0.5])
    with np.errstate(over="ignore"):
        total = totals(data).weight
    if total == np.inf:
        raise ValueError(f"the sum of {data.weights_name} overflows float64: rescale them")
    return total


def summed(l1: Floats, total: float, intercept: bool) -> Floats:
    """Return the factor on the size of each coefficient, beside the summed loss."""
    factors = np.zeros(intercept + len(l1))
    factors[intercept:] = np.minimum(l1, _LARGEST / max(total, 1.0)) * total
    return factors


def _each_level(
    structure: "Structure", request: "Request", arguments: _Arguments, report: "_core.Progress"
) -> tuple[Any, Restriction]:
    x, intercept = request.data.x, request.intercept
    l1 = np.zeros(x.columns) if structure.l1 is None else as_penalties(structure.l1, x)
    bounds = as_bounds(structure.bounds, x, intercept)
    constraints = as_constraints(structure.constraints, x, intercept)
    penalties = summed(l1, total_weight(request.data), intercept) if np.count_nonzero(l1) else None
    (*solution, proofs), binding, of_bounds, of_constraints = _core.fit_restricted(
        *arguments, penalties, bounds, constraints, report
    )
    restriction = Restriction(l1, binding, of_bounds, of_constraints, of_bounds[:0])
    return (*solution, _Proofs(intercept, proofs)), restriction


def _joint(
    structure: "Structure", request: "Request", arguments: _Arguments, report: "_core.Progress"
) -> tuple[Any, Restriction]:
    levels = request.levels
    if len(levels) < 2:
        raise ValueError("noncrossing=True needs two or more levels in tau")
    solution, crossing, active, binding = _core.fit_noncrossing(*arguments, report)
    coef, l1 = solution[0], np.zeros(request.data.x.columns)
    return solution, Restriction(l1, binding, np.zeros_like(coef), coef[:, :0], crossing, active)


class _Proofs:
    """Stands for one `Proof`, given that of each level on the columns that it was solved for."""

    def __init__(self, intercept: bool, proofs: list[tuple[list[int], _core.Proof]]) -> None:
        self._intercept, self._proofs = intercept, proofs

    def require_unchanged(self, x: Any, y: Any, weights: Any, threads: int | None) -> None:
        for positions, proof in self._proofs:
            proof.require_unchanged(self._selected(x, positions), y, weights, threads)

    def residuals(self, x: Any, y: Any, weights: Any, out: Floats, threads: int | None) -> None:
        for level, (positions, proof) in enumerate(self._proofs):
            proof.residuals(self._selected(x, positions), y, weights, out[level, None], threads)

    def dual(self, x: Any, y: Any, weights: Any, out: Floats, threads: int | None) -> None:
        for level, (positions, proof) in enumerate(self._proofs):
            proof.dual(self._selected(x, positions), y, weights, out[level, None], threads)

    def _selected(self, x: Any, positions: list[int]) -> Any:
        columns, first = x if isinstance(x, list) else x.T, int(self._intercept)
        if len(positions) == first + len(columns):
            return x
        return [columns[position - first] for position in positions[first:]]
