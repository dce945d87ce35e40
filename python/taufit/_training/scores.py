"""The scores of rows in memory, summed by cluster."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from taufit import _core
from taufit._base.memory import allocate
from taufit._base.refusal import refuse
from taufit._base.types import Floats, Integers
from taufit._input.data import Data
from taufit._input.labels import as_labels
from taufit._training.base import Training
from taufit._training.meat import automatic_lags, meat
from taufit._training.sums import Dependence, Scores, Scoring, Sums, require_whole


class ClusterSums(NamedTuple):
    """For each cluster: its score, and its share of the information along some directions."""

    scores: Floats
    squares: Floats


class Near(NamedTuple):
    """The rows near the fit at one level."""

    ids: Integers
    # For each: what it adds to its score in `ClusterSums`, its weighted density, and its x.
    values: Floats


class SumsInMemory(Sums):
    """`Sums` of rows that are at hand, whose clusters are codes."""

    def __init__(self, training: Training, data: Data, frequency: bool) -> None:
        self.training, self.data = training, data
        self.weighted = data.weights is not None
        self.frequency = frequency and self.weighted
        if self.frequency:
            require_whole(data.weights)

    @abstractmethod
    def by_cluster(
        self, scoring: Scoring, codes: Integers, level: int, axes: Floats
    ) -> ClusterSums:
        """Return one level's sums without smoothing, in the coordinates of the sandwich."""

    @abstractmethod
    def near(self, level: int, window: bytes) -> Near:
        """Return the rows whose scores are smoothed."""

    def scores(self, scoring: Scoring, dependence: Dependence) -> Scores:
        """Return the scores; see `Sums`."""
        if self.frequency and not dependence.ways:
            refuse("weight_type='frequency'", "with se='hac', or with strata but no cluster")
        return _ScoresInMemory(self, scoring, dependence)


class _ScoresInMemory(Scores):
    def __init__(self, sums: SumsInMemory, scoring: Scoring, dependence: Dependence) -> None:
        self._sums, self._scoring, self.noise = sums, scoring, {}
        given = [sums.training.labels(way, "cluster")[0] for way in dependence.ways]
        self._ways, self._strata = given or [np.arange(len(sums.data.y))], None
        if dependence.strata is not None:
            strata = sums.training.labels(dependence.strata, "strata")[0]
            # Surveys often number their clusters afresh in each stratum.
            self._ways = [_crossed(strata, self._ways[0])]
            self._strata = np.empty(self._ways[0].max() + 1, np.int64)
            self._strata[self._ways[0]] = strata
            self.strata = int(strata.max()) + 1
        self.codes = tuple(self._ways[: len(given)])
        first = [sums.by_cluster(scoring, own, 0, scoring.axes) for own in self.codes]
        self._first = [own.scores for own in first]
        self.counts = [int(np.count_nonzero(own.squares.any(axis=1))) for own in first]
        with np.errstate(invalid="ignore"):
            self.effective = [
                own.squares.sum(axis=0) ** 2 / np.einsum("gj,gj->j", own.squares, own.squares)
                for own in first
            ]
        if len(given) == 2:
            self._ways.append(_crossed(*given))
        if dependence.lags is not None:
            self.lags = dependence.lags
        elif dependence.serial:
            self.lags = max(automatic_lags(self._pooled(k)[0]) for k in range(len(scoring.levels)))

    def products(self, levels: list[int]) -> list[Floats]:
        rank = self._scoring.axes.shape[1]
        shapes = [(codes.max() + 1, len(levels), rank) for codes in self._ways]
        ways = [allocate(shape, "the clusters' scores") for shape in shapes]
        for place, level in enumerate(levels):
            for scores, own in zip(ways, self._pooled(level), strict=True):
                scores[:, place] = own
        return [meat(own.reshape(len(own), -1), self._strata, self.lags) for own in ways]

    def _pooled(self, k: int) -> list[Floats]:
        """Return one level's scores by each way."""
        scoring, level = self._scoring, self._scoring.levels[k]
        ways = [scores.copy() for scores in self._first if k == 0]
        for codes in self._ways[len(ways) :]:
            ways.append(self._sums.by_cluster(scoring, codes, k, scoring.axes[:0]).scores)
        if level:
            near, inverse = self._sums.near(k, level.window), level.inverse if self.codes else None
            for scores, codes in zip(ways, self._ways, strict=True):
                _core.pool_scores(near.values, codes[near.ids], inverse, scores)
            if k not in self.noise:
                self.noise[k] = [
                    meat(_core.pool_shares(near.values, codes[near.ids], len(scores), level.axes))
                    for scores, codes in zip(ways, self.codes, strict=False)
                ]
        return ways


def _crossed(first: Integers, second: Integers) -> Integers:
    return as_labels(first * (second.max() + 1) + second, "cluster")[0]


def sum_by_cluster(
    data: Data,
    proof: _core.Proof,
    level: int,
    codes: Integers,
    directions: Floats,
    frequency: bool,
    threads: int | None,
) -> ClusterSums:
    """Return one level's sums over dense rows, in the coordinates of the proof."""
    count = int(codes.max()) + 1
    scores = allocate((count, directions.shape[1]), "the clusters' scores")
    squares = allocate((count, len(directions)), "the clusters' scores")
    clusters = codes, frequency
    _core.cluster_sums(
        (proof, level), data.arrays, clusters, scores, (directions, squares), threads
    )
    return ClusterSums(scores, squares)
