"""The rows of an estimator that knows each row's influence on its coefficients."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, ClassVar, NamedTuple, NoReturn

import numpy as np

from taufit._base.refusal import refuse
from taufit._base.stepwise import product, triangle_of, unit_rows
from taufit._base.types import Floats, Integers
from taufit._input.data import Data
from taufit._input.labels import Codes
from taufit._model.model import Model
from taufit._training.meat import automatic_lags, meat
from taufit._training.refitted import Refit, Refitted
from taufit._training.scores import GroupedScores, require_countable, side_by_side
from taufit._training.sums import Dependence, require_whole
from taufit._training.within import less_effects

if TYPE_CHECKING:
    from taufit._formula.design import Source


class Bias(NamedTuple):
    """An estimate of bias as levels x p, whose square the errors include, and its name."""

    values: Floats
    name: str


class Influence(NamedTuple):
    """An estimator's linear approximation. Arrays are coefficients x rows, without aliased ones."""

    # The columns whose variation determines the coefficients, less any effects. They give the
    # coordinates of the sums, and show which rows and clusters each coefficient rests on.
    columns: Floats
    # From a level's position to values whose weighted mean is about the estimate less the truth.
    # Or else to the reason why that level has no errors.
    at_level: Callable[[int], Floats | str]
    bias: Bias | None = None
    # What the summary's notes should say of the fit.
    remarks: Sequence[str] = ()


class Influenced(Refitted):
    """All that an estimator needs for a sandwich with any dependence, and for the bootstrap.

    ``sets`` has the rows' codes in each set of effects.
    """

    methods: ClassVar[tuple[str, ...]] = ("smooth", "hac", "boot")

    def __init__(
        self,
        model: Model,
        data: Data,
        source: "Source | None",
        threads: int | None,
        refit: Refit | None,
        influence: Callable[[], Influence],
        sets: Sequence[Codes] = (),
        no_least_squares: str | None = None,
    ) -> None:
        super().__init__(model, data, source, threads, refit)
        self.influence, self.sets, self.no_least_squares = influence, list(sets), no_least_squares

    def refuse(self, what: str) -> NoReturn:
        """Raise; see `Training`."""
        refuse(what, "for this estimator; its errors are the default, se='hac' or se='boot'")

    def for_least_squares(self, clusters: tuple[Integers, ...]) -> tuple[Data, float]:
        """Return the rows less their effects; see `Training`."""
        plain = super().for_least_squares(clusters)
        return less_effects(self, self.sets, clusters) if self.sets else plain


class InfluenceScores(GroupedScores):
    """The rows' influences by cluster, in coordinates in which the columns are orthonormal."""

    def __init__(self, training: Influenced, dependence: Dependence, frequency: bool) -> None:
        data, model = training.rows("fit.summary"), training.model
        weights = np.ones(len(data.y)) if data.weights is None else data.weights.astype(np.float64)
        if frequency:
            require_whole(weights)
            if dependence.needs_scores:
                require_countable(dependence)
        super().__init__(training, len(weights), dependence)
        self._training, self.influence, self.noise = training, training.influence(), {}
        # The observations that each row stands for.
        self.copies = weights if frequency else 1.0 * (weights > 0)
        self._shares = weights / weights.max()
        self._shares /= self._shares.sum()
        # The copies of a row are independent, unless they share a cluster.
        self._repeats = np.maximum(weights, 1.0) if frequency and not self.codes else 1.0
        self.withheld: dict[int, str] = {}

        scaled, sizes = unit_rows(self.influence.columns * np.sqrt(self._shares))
        triangle = triangle_of(scaled.T)
        # Scores are in units of y, so that their squares neither overflow nor underflow.
        unit = float(np.abs(data.y[weights > 0].astype(np.float64)).max()) or 1.0
        inverse = np.asarray(np.linalg.inv(triangle), np.float64)
        self._whitening = triangle * (sizes / unit)
        self._axes = unit_rows(inverse)[0]
        self.bread = np.zeros((model.coef.shape[1], len(sizes)))
        self.bread[~model.aliased_mask] = inverse * (unit / sizes[:, None])

        # What each row adds to the variance of each coefficient, if all have the same spread.
        parts = product(self._axes @ inverse.T, scaled) ** 2 * self._shares
        self.counts = [int(np.count_nonzero(np.bincount(own, self.copies))) for own in self.codes]
        by_way = [self._overlaps(self._summed(parts, own)) for own in self.codes]
        self.effective = [1 / np.where(own.diagonal() > 0, own.diagonal(), 1.0) for own in by_way]
        self._of_design = np.max(by_way, axis=0) if by_way else self._overlaps(parts)
        # The coefficients that depend on a row of leverage 1, whose residual is always 0.
        alone = (product(inverse.T, scaled) ** 2).sum(axis=0) > (1 - 1e-9) * self._repeats
        self.lone = np.zeros(len(self.bread), np.bool_)
        self.lone[~model.aliased_mask] = parts[:, alone].sum(axis=1) > 1e-9 * parts.sum(axis=1)

        self._by_way = lru_cache(1)(self._scores_by_way)
        if dependence.serial and dependence.lags is None:
            self.lags = max(automatic_lags(self._by_way(k)[0]) for k in range(len(model.levels)))

    def products(self, levels: list[int]) -> list[Floats]:
        """Return the variances; see `Scores`."""
        ways = side_by_side(map(self._by_way, levels), len(levels))
        return [meat(own, self.stratum_of_cluster, self.lags) for own in ways]

    def _scores_by_way(self, k: int) -> list[Floats]:
        """Return one level's scores as clusters x coordinates, and note their `noise`."""
        self._training.require_unchanged()
        values = self.influence.at_level(k)
        if isinstance(values, str):
            self.withheld[k], values = values, np.zeros_like(self.influence.columns)
        scores = product(self._whitening, values)
        scores *= self._shares
        grouped = bool(self.codes or self.strata)
        ways = [self._summed(scores, own) for own in self.ways] if grouped else [scores]
        if k not in self.noise:
            # Normal scores overlap three times as much as the columns that they come from.
            seen = [self._overlaps(product(self._axes, own) ** 2) / 3 for own in ways[:2]]
            self.noise[k] = [np.max([self._of_design, *seen], axis=0)]
        return [(own / np.sqrt(self._repeats)).T for own in ways]

    def _overlaps(self, parts: Floats) -> Floats:
        """Return the sums of products of two coefficients' shares, as `Noise` has them."""
        parts = parts / self._repeats
        totals = parts.sum(axis=1, keepdims=True)
        parts /= np.where(totals > 0, totals, 1.0)
        free = ~self._training.model.aliased_mask
        overlaps = np.zeros((len(free), len(free)))
        overlaps[np.ix_(free, free)] = product(parts / self._repeats, parts.T)
        return overlaps

    @staticmethod
    def _summed(values: Floats, codes: Integers) -> Floats:
        return np.array([np.bincount(codes, row) for row in values])
