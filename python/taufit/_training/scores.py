"""The scores of rows in memory, summed by cluster."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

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

    # An array, or a sparse matrix if X is one.
    scores: Any
    squares: Floats


class Pool(Protocol):
    """The rows whose scores are smoothed at one level. ``codes`` has every row's cluster."""

    def completed(self, scores: Any, codes: Integers, inverse: Floats | None) -> Any:
        """Add these rows to the clusters' scores. ``H^-1`` undoes their pulls on the fit."""

    def shares(self, codes: Integers, count: int, axes: Floats) -> Floats:
        """Return each of ``count`` clusters' share of H along each of the axes."""


class Near(NamedTuple):
    """The `Pool` of dense rows near the fit."""

    ids: Integers
    # For each: what it adds to its score in `ClusterSums`, its weighted density, and its x.
    values: Floats

    def completed(self, scores: Floats, codes: Integers, inverse: Floats | None) -> Floats:
        """Return the scores, changed in place; see `Pool`."""
        _core.pool_scores(self.values, codes[self.ids], inverse, scores)
        return scores

    def shares(self, codes: Integers, count: int, axes: Floats) -> Floats:
        """Return the shares; see `Pool`."""
        return _core.pool_shares(self.values, codes[self.ids], count, axes)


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
    def near(self, level: int, window: bytes) -> Pool:
        """Return the rows whose scores are smoothed."""

    def side_by_side(self, levels: Iterator[list[Any]], count: int) -> list[Any]:
        """Return the scores of ``count`` levels as one matrix for each way."""
        return side_by_side(levels, count)

    def scores(self, scoring: Scoring, dependence: Dependence) -> Scores:
        """Return the scores; see `Sums`."""
        if self.frequency:
            require_countable(dependence)
        return _ScoresInMemory(self, scoring, dependence)


def require_countable(dependence: Dependence) -> None:
    """Raise unless rows that depend on each other in this way can have frequency weights."""
    if not dependence.ways:
        refuse("weight_type='frequency'", "with se='hac', or with strata but no cluster")


def side_by_side(levels: Iterator[list[Floats]], count: int) -> list[Floats]:
    """Return the dense scores of ``count`` levels as one matrix for each way."""
    ways: list[Floats] = []
    for place, level in enumerate(levels):
        shapes = [(len(own), count, own.shape[1]) for own in level]
        ways = ways or [allocate(shape, "the clusters' scores") for shape in shapes]
        for scores, own in zip(ways, level, strict=True):
            scores[:, place] = own
    return [own.reshape(len(own), -1) for own in ways]


class GroupedScores(Scores):
    """`Scores` of rows in memory, with the groups that they are summed in."""

    def __init__(self, training: Training, rows: int, dependence: Dependence) -> None:
        given = [training.labels(way, "cluster")[0] for way in dependence.ways]
        # Each row's cluster by each variable, and then by their crossings.
        self.ways = list(given) or [np.arange(rows)]
        self.stratum_of_cluster: Integers | None = None
        if dependence.strata is not None:
            strata = training.labels(dependence.strata, "strata")[0]
            # Surveys often number their clusters afresh in each stratum.
            self.ways = [_crossed(strata, self.ways[0])]
            self.stratum_of_cluster = np.empty(self.ways[0].max() + 1, np.int64)
            self.stratum_of_cluster[self.ways[0]] = strata
            self.strata = int(strata.max()) + 1
        self.codes = tuple(self.ways[: len(given)])
        if len(given) == 2:
            self.ways.append(_crossed(*given))
        self.lags = dependence.lags or 0


class _ScoresInMemory(GroupedScores):
    def __init__(self, sums: SumsInMemory, scoring: Scoring, dependence: Dependence) -> None:
        super().__init__(sums.training, len(sums.data.y), dependence)
        self._sums, self._scoring, self.noise = sums, scoring, {}
        first = [sums.by_cluster(scoring, own, 0, scoring.axes) for own in self.codes]
        self._first = [own.scores for own in first]
        self.counts = [int(np.count_nonzero(own.squares.any(axis=1))) for own in first]
        with np.errstate(invalid="ignore"):
            self.effective = [
                own.squares.sum(axis=0) ** 2 / np.einsum("gj,gj->j", own.squares, own.squares)
                for own in first
            ]
        if dependence.serial and dependence.lags is None:
            self.lags = max(automatic_lags(self._pooled(k)[0]) for k in range(len(scoring.levels)))

    def products(self, levels: list[int]) -> list[Floats]:
        ways = self._sums.side_by_side(map(self._pooled, levels), len(levels))
        return [meat(own, self.stratum_of_cluster, self.lags) for own in ways]

    def _pooled(self, k: int) -> list[Any]:
        """Return one level's scores by each way."""
        scoring, level = self._scoring, self._scoring.levels[k]
        ways = [scores.copy() for scores in self._first if k == 0]
        for codes in self.ways[len(ways) :]:
            ways.append(self._sums.by_cluster(scoring, codes, k, scoring.axes[:0]).scores)
        if level:
            near, inverse = self._sums.near(k, level.window), level.inverse if self.codes else None
            ways = [near.completed(*way, inverse) for way in zip(ways, self.ways, strict=True)]
            if k not in self.noise:
                self.noise[k] = [
                    meat(near.shares(codes, scores.shape[0], level.axes))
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
