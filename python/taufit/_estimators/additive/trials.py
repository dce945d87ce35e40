"""The exact fits at trial penalties from which the smoothing is chosen."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from taufit import _core
from taufit._base.options import Options
from taufit._base.types import Floats, Integers, Mask
from taufit._estimators.linear.terms import Constraints, Limits, Terms, summed
from taufit._fit.given import Given
from taufit._input.data import Data
from taufit._training.sparse_proof import sparse_rows

# A longer grid is represented by this many of its levels.
_TRIAL_LEVELS = 5


class Rows(NamedTuple):
    """Rows as plain arrays, with their labels in each set of effects."""

    x: Floats
    y: Floats
    weights: Floats
    codes: list[Integers]

    @classmethod
    def of(cls, given: Given) -> "Rows":
        """Return the rows of a formula."""
        values, y, weights = given.data.made_dense().arrays
        x = np.array(values, np.float64).T if isinstance(values, list) else values
        weights = np.ones(len(y)) if weights is None else weights.astype(np.float64)
        return cls(x, y.astype(np.float64), weights, [one.codes for one in given.absorbed or ()])

    def take(self, rows: Any) -> "Rows":
        """Return the rows at these positions."""
        codes = [own[rows] for own in self.codes]
        return Rows(self.x[rows], self.y[rows], self.weights[rows], codes)


class Trial(NamedTuple):
    """A fit at each trial level."""

    coef: Floats
    # The number of rows that the fit passes through.
    interpolated: Integers
    # Levels x labels, for each set.
    effects: list[Floats]


class Program(NamedTuple):
    """All of an additive model's linear program but its rows and the penalties of its terms."""

    levels: list[float]
    intercept: bool
    threads: int | None
    # The user's penalty on each column of X.
    linear_l1: Floats
    # Terms x columns of X: where each term's penalty applies.
    rough: Mask
    bounds: Limits | None
    constraints: Constraints | None

    @property
    def trial_levels(self) -> list[float]:
        """The levels that choose the penalties of all."""
        levels = sorted(set(self.levels))
        count = min(len(levels), _TRIAL_LEVELS)
        return [levels[(2 * i + 1) * len(levels) // (2 * count)] for i in range(count)]

    def l1(self, penalties: Floats) -> Floats:
        """Return the penalty on each column of X, from that of each term."""
        return np.asarray(self.linear_l1 + penalties @ self.rough)

    def fit(self, rows: Rows, penalties: Floats, near: Trial | None) -> Trial:
        """Fit the trial levels, each on its own, starting from a fit that is ``near``."""
        data, total = Data(rows.x, rows.y, rows.weights), float(rows.weights.sum())
        options = Options(self.trial_levels, self.intercept, self.threads)
        factors = summed(self.l1(penalties), total, self.intercept)
        found: _core.Fitted[Any]
        effects = []
        if rows.codes:
            sparse = _core.sparse_fit(sparse_rows(data, rows.codes, False, factors), options)
            found, effects = sparse, list(map(sparse.proof.effects, range(len(rows.codes))))
        else:
            options.start = near.coef if near else None
            terms = Terms(factors, self.bounds, self.constraints)
            found, _ = _core.fit_restricted(data, options, terms)
        return Trial(found.coef, np.array([len(level.basis) for level in found.levels]), effects)

    def follow(
        self, rows: Rows, first: Floats, following: Callable[[Trial], Floats | None]
    ) -> None:
        """Fit at the ``first`` penalties, and then at those ``following`` each fit, until None."""
        if rows.codes or self.bounds or self.constraints:
            trial = self.fit(rows, first, None)
            while (penalties := following(trial)) is not None:
                trial = self.fit(rows, penalties, trial)
            return
        # With penalties alone, each level keeps its simplex, and a refit takes a few pivots.
        total, levels = float(rows.weights.sum()), self.trial_levels
        unit = summed(self.l1(first), total, self.intercept)

        def steer(last: tuple[Floats, list[int]] | None) -> tuple[float, Floats] | None:
            if last is None:
                return 1.0, np.ones_like(unit)
            coef, sizes = last
            penalties = following(Trial(coef.reshape(len(levels), -1), np.array(sizes), []))
            if penalties is None:
                return None
            factors = summed(self.l1(penalties), total, self.intercept)
            return 1.0, np.divide(factors, unit, out=np.ones_like(unit), where=unit > 0)

        data = Data(rows.x, rows.y, rows.weights)
        _core.steered_levels(data, Options(levels, self.intercept, self.threads), unit, steer)

    def residuals(self, trial: Trial, rows: Rows) -> Floats:
        """Return rows x trial levels."""
        # BLAS could round differently on another number of threads.
        fitted = np.einsum("ij,kj->ik", rows.x, trial.coef[:, self.intercept :])
        fitted += trial.coef[:, 0] if self.intercept else 0
        for effects, codes in zip(trial.effects, rows.codes, strict=True):
            fitted += effects[:, codes].T
        return np.asarray(rows.y[:, None] - fitted)

    def losses(self, residuals: Floats, weights: Floats) -> Floats:
        """Return the weighted sum of check losses at each trial level."""
        slopes = np.array(self.trial_levels) - (residuals < 0)
        return np.asarray((weights[:, None] * residuals * slopes).sum(axis=0))
