"""The sums over the training rows from which standard errors are made."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np

from taufit import _core
from taufit._base.memory import allocate
from taufit._base.stepwise import product, unit_rows
from taufit._base.types import Floats, Integers
from taufit._input.data import Data
from taufit._input.labels import as_labels

# Beyond this, doubles no longer count one by one.
_MOST_OBSERVATIONS = 2.0**52


class Groups(NamedTuple):
    """The observations, and the groups of rows that dummies mark."""

    rows: float
    weight: float
    # The number of equally weighted rows that they are worth.
    effective_rows: float
    # The effective size of each coefficient's smallest group.
    sizes: list[float]
    # Whether the dummies are many and their groups small.
    short_panel: bool


class LevelSums(NamedTuple):
    """What a `Sandwich` has for each level."""

    # H, its part from the rows on the fit, and a ceiling on it where refits cross.
    hessian: Floats
    on_fit: Floats
    ceiling: Floats | None
    bandwidth: float
    # The share of the rows that lie on the fit, and the observations at which refits cross.
    tied: float
    crossed: float


class Sandwich(NamedTuple):
    """The parts of ``H^-1 J H^-1``, in coordinates in which ``J`` is the identity."""

    rows: int
    effective_rows: float
    # The change along each coordinate: in the proof's coordinates, and in the coefficients.
    transform: Floats
    directions: Floats
    levels: list[LevelSums]
    # The estimate of the density that was used.
    density: str
    # With fixed effects, the rows for each effect of the largest set.
    group_length: float | None = None

    @classmethod
    def of_core(cls, found: Any, density: str) -> "Sandwich":
        """Return what `_core.sandwich` found."""
        (rows, effective_rows), (transform, directions), levels = found
        each = [LevelSums._make([*squares, *numbers]) for squares, *numbers in levels]
        return cls(round(rows), effective_rows, transform, directions, each, density)

    @property
    def coefficient_axes(self) -> Floats:
        """The direction of each coefficient, in the coordinates of the fit's proof."""
        return np.asarray(unit_rows(self.directions)[0] @ self.transform.T)


class ClusterSums(NamedTuple):
    """For each cluster: its score, and its share of the information along some directions."""

    scores: Floats
    squares: Floats


class Scores(ABC):
    """The sums of a fit's scores over each cluster, in the coordinates of its `Sandwich`."""

    # For each clustering variable: the clusters with any weight, each coefficient's effective
    # number of clusters, and each row's cluster if the rows are in memory.
    counts: list[int]
    effective: list[Floats]
    codes: tuple[Integers, ...] = ()

    @abstractmethod
    def products(self, levels: list[int]) -> list[Floats]:
        """Return the sum of ``s s'`` over each variable's clusters, then over their crossings."""


class Sums(ABC):
    """The source of the sums for one summary."""

    weighted: bool
    # Whether there are weights that count observations.
    frequency: bool

    @abstractmethod
    def groups(self) -> Groups | None:
        """Return the groups that dummies mark, or None if the sandwich allows for them."""

    @abstractmethod
    def sandwich(self, density: str, bofinger: bool, report: "_core.Progress") -> Sandwich:
        """Return the sums at every level; `_core.sandwich` lists the densities."""

    @abstractmethod
    def scores(self, sandwich: Sandwich, ways: list[Any]) -> Scores:
        """Return the scores by one or two clustering variables, as the user gave them."""


class SumsInMemory(Sums):
    """`Sums` of rows that are at hand, whose clusters are codes."""

    @abstractmethod
    def codes(self, way: Any) -> Integers:
        """Return each row's cluster by a variable as the user gave it."""

    @abstractmethod
    def by_cluster(
        self, sandwich: Sandwich, codes: Integers, level: int, directions: Floats
    ) -> ClusterSums:
        """Return one level's sums, with the scores in the coordinates of the sandwich."""

    def scores(self, sandwich: Sandwich, ways: list[Any]) -> Scores:
        """Return the scores; see `Sums`."""
        return _ScoresInMemory(self, sandwich, tuple(map(self.codes, ways)))


class _ScoresInMemory(Scores):
    def __init__(self, sums: SumsInMemory, sandwich: Sandwich, codes: tuple[Integers, ...]) -> None:
        self._sums, self._sandwich, self.codes = sums, sandwich, codes
        self._ways = list(codes)
        first = [sums.by_cluster(sandwich, own, 0, sandwich.coefficient_axes) for own in codes]
        self._first = [own.scores for own in first]
        self.counts = [int(np.count_nonzero(own.squares.any(axis=1))) for own in first]
        with np.errstate(invalid="ignore"):
            self.effective = [
                own.squares.sum(axis=0) ** 2 / np.einsum("gj,gj->j", own.squares, own.squares)
                for own in first
            ]

    def products(self, levels: list[int]) -> list[Floats]:
        if len(self._ways) == 2:
            first, second = self._ways
            self._ways.append(as_labels(first * (second.max() + 1) + second, "cluster")[0])
        sandwich, products = self._sandwich, []
        rank = len(sandwich.transform)
        for way, codes in enumerate(self._ways):
            scores = allocate((codes.max() + 1, len(levels), rank), "the clusters' scores")
            for place, level in enumerate(levels):
                if level == 0 and way < len(self._first):
                    scores[:, place] = self._first[way]
                else:
                    found = self._sums.by_cluster(sandwich, codes, level, np.empty((0, rank)))
                    scores[:, place] = found.scores
            flat = scores.reshape(len(scores), -1)
            products.append(product(flat.T, flat))
        return products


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


def require_whole(weights: Any) -> None:
    """Raise unless the weights are counts."""
    if weights.dtype.kind == "f" and (fractional := weights != np.rint(weights)).any():
        row = np.argmax(fractional)
        raise ValueError(f"frequency weights must be whole, but row {row} has {weights[row]}")
    if weights.sum(dtype=np.float64) > _MOST_OBSERVATIONS:
        raise ValueError(f"frequency weights must add up to at most {_MOST_OBSERVATIONS:.3g}")
