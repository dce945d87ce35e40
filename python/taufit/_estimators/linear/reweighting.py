"""SCAD, MCP and the adaptive lasso, as repeated weighted lassos.

A concave penalty lies below its tangent at any slopes, and the tangent is a weighted lasso. So the
exact solution of that lasso lowers the objective, until it is the point of its own tangent. Each
solution is one of finitely many vertices, so that comes to pass.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from taufit._base.progress import reporting
from taufit._base.types import Floats
from taufit._estimators.linear.request import Request, Structure
from taufit._estimators.linear.restricted import Multipliers, RestrictedFit
from taufit._estimators.linear.terms import total_weight
from taufit._fit.exact import QuantileFit, Solution, Vertex, mark_reweighted, solved_parts
from taufit._fit.linear import model_of
from taufit._model.penalty import Reweighting, penalty_values, shares_of_l1
from taufit._training.stacked import Stacked

# Factors on l1 that change by less than this differ only by the rounding of the slopes.
_SETTLED = 1e-10
# The adaptive lasso's infinite penalties are given to the solvers as this.
_LARGEST = np.finfo(np.float64).max


class Descent:
    """The weighted lassos that lead from some slopes to a solution under a kind of penalty.

    The caller solves the lasso with ``l1 * shares``, for as long as `goes_on`.
    """

    def __init__(self, kind: str, l1: Floats, slopes: Floats) -> None:
        self._kind, self._l1, self._objective = kind, l1, np.inf
        self.shares = shares_of_l1(kind, l1, slopes)

    def goes_on(self, slopes: Floats, mean_loss: float) -> bool:
        """Take the last lasso's solution. Return whether another follows, with new `shares`."""
        if self._kind == "adaptive":
            return False
        shares = shares_of_l1(self._kind, self._l1, slopes)
        if np.abs(shares - self.shares).max() <= _SETTLED:
            return False
        # But for rounding, the objective falls whenever the shares move. This rules out a cycle.
        objective = mean_loss + float(penalty_values(self._kind, self._l1, slopes))
        if not objective < self._objective:
            return False
        self.shares, self._objective = shares, objective
        return True


def solve_reweighted(
    solver: Callable[[Structure, Request], QuantileFit], structure: Structure, request: Request
) -> QuantileFit:
    """Fit by ``solver``. Under another penalty than the lasso, each level descends from that."""
    if (kind := structure.penalty) is None:
        return solver(structure, request)
    lasso = solver(structure._replace(penalty=None), request._replace(progress=False))
    if not lasso.l1.any():
        return lasso
    pilot, weight = model_of(lasso), total_weight(request.given.data)
    first, fits, last_l1 = pilot.schema.intercept, [], []
    with reporting(request.progress, len(pilot.levels), "level") as report:
        for tau, coef in zip(pilot.levels, pilot.coef, strict=True):
            descent = Descent(kind, lasso.l1, coef[first:])
            options = replace(request.options, levels=[tau], start=coef[None])
            while True:
                with np.errstate(over="ignore"):
                    l1 = lasso.l1 * descent.shares
                weighted = structure._replace(l1=np.minimum(l1, _LARGEST), penalty=None)
                fit = solver(weighted, Request(request.given, options, tau, None, False))
                if not descent.goes_on(fit.coef[first:], fit.loss / weight):
                    break
                options.start = fit.coef[None]
            fits.append(fit)
            last_l1.append(l1)
            if report:
                report(len(fits))
    return mark_reweighted(_joined(lasso, fits), Reweighting(kind, np.array(last_l1)))


def _joined(lasso: QuantileFit, fits: list[QuantileFit]) -> QuantileFit:
    """Return the fit of all the levels of ``lasso``, from a fit of each."""
    pilot = solved_parts(lasso)
    models, trainings, solutions = zip(*map(solved_parts, fits), strict=True)
    effects = tuple(
        one._replace(values=np.vstack([model.effects[position].values for model in models]))
        for position, one in enumerate(pilot.model.effects)
    )
    model = pilot.model._replace(
        coef=np.vstack([model.coef for model in models]),
        aliased=sorted({column for model in models for column in model.aliased}),
        effects=effects,
    )
    training = Stacked(model, trainings)
    vertices = [Vertex.of(solution.levels[0]) for solution in solutions]
    solution = Solution(fits[0].method, vertices, pilot.solution.l1)
    limited = [fit for fit in fits if isinstance(fit, RestrictedFit)]
    if not limited:
        return type(lasso)(model, training, solution)
    multipliers = Multipliers.of_no_limits(model)._replace(
        binding=any(fit.binding for fit in limited),
        bounds=np.array([fit.bound_multipliers for fit in limited]),
        constraints=np.array([fit.constraint_multipliers for fit in limited]),
    )
    return RestrictedFit(model, training, solution, multipliers)
