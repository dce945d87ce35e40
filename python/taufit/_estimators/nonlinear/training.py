"""The rows of a nonlinear fit. Its sandwich is that of a linear fit to each level's Jacobian."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from taufit import _core
from taufit._base.cached import cached_property
from taufit._base.refusal import refuse
from taufit._base.stepwise import eigh, product, root_of
from taufit._base.types import Floats, Integers
from taufit._estimators.nonlinear.jacobian import Jacobian
from taufit._input.data import Data
from taufit._model.model import Model
from taufit._training.exact import Dense, DenseSums, Exact, plain_fit
from taufit._training.refitted import Refitted
from taufit._training.scores import ClusterSums, Pool, SumsInMemory
from taufit._training.sums import Dependence, Sandwich, Scoring, Smoothed, Sums

if TYPE_CHECKING:
    from taufit._formula.design import Source

# A residual below this share of y is 0, but for rounding and the tolerance of the search.
_ON_FIT = 1e-12


class Linearised(Refitted, Exact):
    """Rows that are refitted for the bootstrap, and linearised at the fit for the sandwich."""

    methods = ("ker", "boot")

    def __init__(
        self,
        model: Model,
        data: Data,
        source: "Source | None",
        threads: int | None,
        refit: Callable[[Floats], Floats],
        jacobian: Jacobian,
    ) -> None:
        super().__init__(model, data, source, threads, refit)
        self._jacobian = jacobian

    def refuse(self, what: str) -> NoReturn:
        """Raise; see `Training`."""
        refuse(
            what,
            "for a nonlinear model, whose errors are the default, se='hac', or se='boot' without "
            "frequency weights",
        )

    def fill_residuals(self, out: Floats) -> None:
        """Fill in the residuals."""
        y = self.rows("fit.residuals").y
        for own, parameters in zip(out, self.model.coef, strict=True):
            own[:] = y - self._jacobian.evaluator.values(parameters)
            own[np.abs(own) <= _ON_FIT * np.abs(y)] = 0.0

    def fill_dual(self, out: Floats) -> None:
        """Raise, since a local minimum has no proof."""
        self.refuse("fit.dual")

    def sums(self, frequency: bool, threads: int | None) -> Sums:
        """Return the source of the sums; see `Training`."""
        self.require_unchanged()
        return _SumsByLevel(self, self._tangents, frequency, threads)

    @cached_property
    def _tangents(self) -> list[Dense]:
        """For each level, the linear fit of its residuals to its Jacobian."""
        model, fits = self.model, []
        for tau, coef, residuals in zip(model.levels, model.coef, self.all_residuals, strict=True):
            slopes = self._jacobian.at(coef, self._jacobian.evaluator.values(coef))
            slopes[model.aliased] = 0.0
            rows = Data(slopes.T, residuals, self.data.weights)
            fits.append(plain_fit(model._replace(tau=tau), rows, self.threads))
            if fits[-1].model.aliased != model.aliased:
                refuse("fit.summary", "where the parameters are all but unidentified")
        return fits


class _SumsByLevel(SumsInMemory):
    """The sums of levels that each have their own columns, and so their own coordinates."""

    def __init__(
        self, training: Linearised, tangents: list[Dense], frequency: bool, threads: int | None
    ) -> None:
        super().__init__(training, training.data, frequency)
        self._levels = [DenseSums(one, frequency, threads) for one in tangents]
        self._scorings: list[Scoring] = []

    def smoothed(self, dependence: Dependence, report: "_core.Progress") -> Smoothed:
        parts = [sums.smoothed(dependence, None) for sums in self._levels]
        self._scorings = [part.scoring for part in parts]
        levels = [
            level and level._replace(directions=part.directions)
            for part in parts
            for level in part.levels
        ]
        lone = np.logical_or.reduce([part.lone for part in parts])
        links = self._links(parts) if parts[1:] and not dependence.needs_scores else None
        return parts[0]._replace(levels=levels, lone=lone, links=links)

    def sandwich(self, density: str, bofinger: bool, report: "_core.Progress") -> Sandwich:
        # The bootstrap asks for these sums, only to see where it is in doubt.
        if density != "unit":
            self.training.refuse("se='ker'")
        parts = [sums.sandwich(density, bofinger, None) for sums in self._levels]
        self._scorings = [part.scoring for part in parts]
        return parts[0]._replace(levels=[part.levels[0] for part in parts])

    def by_cluster(
        self, scoring: Scoring, codes: Integers, level: int, axes: Floats
    ) -> ClusterSums:
        return self._levels[level].by_cluster(self._scorings[level], codes, 0, axes)

    def near(self, level: int, window: bytes) -> Pool:
        return self._levels[level].near(0, window)

    def _links(self, parts: list[Smoothed]) -> Floats:
        """Return `Smoothed.links`, from the correlations between the levels' Jacobians."""
        weights = np.ones(1) if self.data.weights is None else self.data.weights.astype(np.float64)
        factors = (weights / weights.max())[:, None] ** (0.5 if self.frequency else 1.0)
        whitened = []
        for sums, part in zip(self._levels, parts, strict=True):
            scores = product(np.asarray(sums.data.x.values), part.directions) * factors
            scores /= np.abs(scores).max()
            values, vectors = eigh(product(scores.T, scores))
            whitened.append(product(scores, vectors / np.sqrt(values) @ vectors.T))
        together = np.hstack(whitened)
        root = root_of(product(together.T, together))
        return root.reshape(len(parts), -1, root.shape[1])
