"""The rows of a fit with instruments: their influences, refits, and the first stage's strength."""

from copy import copy
from functools import partial

import numpy as np

from taufit._base.progress import reporting
from taufit._base.types import Floats
from taufit._base.warnings import InferenceWarning, silenced
from taufit._estimators.instruments.exact import solve_exactly
from taufit._estimators.instruments.problem import Problem, Solution, is_relevant
from taufit._estimators.instruments.smoothed import solve_smoothed
from taufit._fit.given import Given
from taufit._fit.linear import LinearFit
from taufit._inference.hypothesis import HypothesisTest, f_test
from taufit._model.model import Model
from taufit._model.schema import Schema
from taufit._training.exact import DenseSums
from taufit._training.influence import Influence, Influenced
from taufit._training.sums import Dependence

# Staiger and Stock's rule of thumb for the first stage's F.
_WEAK = 10
# A residual below this share of their spread is that of a row on the fit.
_ON_FIT = 1e-9


def solve(problem: Problem, levels: list[float], progress: object = False) -> list[Solution] | None:
    """Return the solution at each level, or None if the columns do not determine one."""
    plain = problem.fit(problem.y, problem.d, levels)
    if plain.aliased or not is_relevant(problem, first := problem.first_stage()):
        return None
    at_level = solve_exactly if problem.d.shape[1] == 1 else solve_smoothed
    solutions = []
    with reporting(progress, len(levels), "level") as report:
        for tau, start in zip(levels, plain.coef, strict=True):
            solutions.append(at_level(problem, first, tau, start))
            if report:
                report(len(solutions))
    return solutions


def coefficients(solutions: list[Solution], positions: list[int], width: int) -> Floats:
    """Return levels x coefficients, given the position of each column of a `Problem`."""
    coef = np.zeros((len(solutions), width))
    coef[:, positions] = [one.coef for one in solutions]
    coef[np.isnan(coef).any(axis=1)] = np.nan
    return coef


class InstrumentedRows(Influenced):
    """A `Problem`, with the position among the coefficients of each of its columns."""

    def __init__(self, model: Model, given: Given, problem: Problem, positions: list[int]) -> None:
        self.problem, self._positions, self.first = problem, positions, problem.first_stage()
        self.endogenous = positions[-problem.d.shape[1] :]
        reason = "it ignores the instruments"
        rows = model, given.data, given.source, problem.threads
        super().__init__(*rows, self._refitted, self._influence, no_least_squares=reason)
        self.plain_strength = self.strength(Dependence([]))

    def doubt(self, dependence: Dependence) -> str | None:
        """Return that the instruments are weak, if they are; see `Training`."""
        test = self.strength(dependence) if dependence.needs_scores else self.plain_strength
        return weakness(test.statistic)

    def strength(self, dependence: Dependence) -> HypothesisTest:
        """Return each endogenous variable's robust F, given the others (Sanderson, Windmeijer)."""
        problem, first = self.problem, self.first
        count, instruments = first.d.shape[1], first.z.shape[1]
        basis, root = np.column_stack([first.x, first.z]), np.sqrt(problem.weights)[:, None]
        sizes, tests = problem.deviations(first.d), []
        d, scaled = first.d / sizes, first.e / sizes * root
        for j in range(count):
            others = np.arange(count) != j
            slopes = np.linalg.lstsq(scaled[:, others], scaled[:, j], None)[0]
            fit = self._least_squares(d[:, j] - d[:, others] @ slopes, basis)
            with silenced(InferenceWarning):
                summary = fit.summary(
                    "hac" if dependence.serial else None,
                    dependence.ways or None,
                    strata=dependence.strata,
                    lags=dependence.lags,
                )
                known = np.isfinite(summary.std_err[-instruments:]).all()
            # Wald's statistic is used as it is, since that is what the rule of thumb is for.
            coef, cov = summary.coef[-instruments:], summary.cov[-instruments:, -instruments:]
            tests.append(coef @ np.linalg.pinv(cov, hermitian=True) @ coef if known else np.nan)
        free = instruments - count + 1
        labels = [self.model.names[j] for j in self.endogenous] if count > 1 else None
        return f_test("First stage", np.array(tests) / free, (free, summary.df), labels)

    def _least_squares(self, response: Floats, basis: Floats) -> LinearFit:
        """Return the fit on orthonormal columns, with the labels of the training rows."""
        weights = self.problem.weights
        coef = (basis.T * weights) @ response
        influences = basis.T * (response - basis @ coef) * weights.sum()
        data = copy(self.data)
        data.y = response
        model = Model(Schema(False, len(coef), None, None, len(response)), 0.5, coef[None], [])
        influence = partial(Influence, basis.T, lambda _: influences)
        return LinearFit(model, Influenced(model, data, self.source, self.threads, None, influence))

    def _refitted(self, weights: Floats) -> Floats:
        problem, model = self.problem._replace(weights=weights / weights.max()), self.model
        usable = not problem.fit(problem.y, problem.z, [0.5]).aliased
        if not usable or (solutions := solve(problem, model.levels)) is None:
            return np.full(model.coef.shape, np.nan)
        return coefficients(solutions, self._positions, model.coef.shape[1])

    def _influence(self) -> Influence:
        problem, first = self.problem, self.first
        projected = np.column_stack([problem.exogenous, problem.d - first.d + first.e])
        columns = np.column_stack([problem.exogenous, problem.d])
        instruments = np.column_stack([first.x, problem.basis(first.e)])
        at_level = partial(self._influence_at, columns, instruments)
        return Influence(projected.T[np.argsort(self._positions)], at_level)

    def _influence_at(self, columns: Floats, instruments: Floats, k: int) -> Floats | str:
        """Return ``K^-1 P psi``, with the densities of the default errors in ``K``."""
        problem, first, tau = self.problem, self.first, self.model.levels[k]
        coef, count = self.model.coef[k, self._positions], problem.d.shape[1]
        if np.isnan(coef).any():
            return "there is no estimate"
        training, _ = problem.quantile_fit(coef[-count:], first.e, tau)
        sums = DenseSums(training, False, self.threads)
        found = sums.smoothed(Dependence([]), None)
        if (level := found.levels[0]) is None:
            return "too few rows lie near the fit without lying on it"
        near = sums.near(0, level.window)
        # The core's densities are in its own unit of y, which its coordinates show.
        fitted = np.column_stack([columns[near.ids, :-count], first.e[near.ids]])
        unit = np.abs(fitted @ found.directions).max() / np.abs(near.values[:, 2:]).max()
        shares = near.values[:, 1] / (near.values[:, 1].sum() * level.sparsity * unit)
        try:
            inverse = np.linalg.inv((instruments[near.ids].T * shares) @ columns[near.ids])
        except np.linalg.LinAlgError:
            return "the instruments do not move the rows near the fit"
        residuals = problem.y - columns @ coef
        signs = np.sign(residuals) * (np.abs(residuals) > _ON_FIT * problem.spread(residuals))
        psi = tau - (1 - signs) / 2
        return np.asarray(inverse[np.argsort(self._positions)] @ instruments.T * psi)


def weakness(statistics: Floats | float) -> str | None:
    """Return the words for a first stage whose least F is too small, if it is."""
    if not (least := np.min(statistics)) < _WEAK:
        return None
    words = f"the instruments are weak (the first stage's F is {least:.3g}, under {_WEAK})"
    return words + "; fit.confidence_set() allows for that" * (np.size(statistics) == 1)
