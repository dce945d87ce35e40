"""Covariances that allow any dependence within clusters, in one or two ways."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._inference.covariance import Array, Covariance, unit_rows
from taufit._inference.findings import Findings
from taufit._inference.sandwich import Sandwich
from taufit._inference.stepwise import eigen_root, eigh, product, root_of
from taufit._input.data import Data
from taufit._input.labels import Codes, as_labels, split_columns
from taufit._memory import allocate

if TYPE_CHECKING:
    from taufit._quantile.result import QuantileFit

# The scores sum to zero, so with fewer clusters than this their spread says almost nothing.
_FEWEST = 5
# Likewise for a coefficient, such as a dummy for one cluster, which is a contrast of two.
_FEWEST_EFFECTIVE = 2.5
# Below this many, intervals cover noticeably too little.
_COMFORTABLE = 30
# A two-way covariance is a difference. In no direction may it fall below this share of the sum of
# the one-way covariances; for independent rows it is about half.
_LEAST_SHARE = 0.1


def as_clusters(fit: "QuantileFit", cluster: Any) -> list[Any]:
    """Return each clustering variable: one, or two in a sequence or as columns."""
    if columns := split_columns(cluster, 2):
        ways = columns
    elif isinstance(cluster, (list, tuple)) and _are_variables(cluster, fit._rows):
        ways = list(cluster)
    else:
        ways = [cluster]
    if len(ways) > 2:
        raise ValueError(f"cluster takes one or two variables, not {len(ways)}")
    return ways


def _are_variables(items: Any, rows: int) -> bool:
    """Say whether a sequence holds names or columns, rather than a label for each row."""
    return 0 < len(items) < min(rows, _FEWEST) and all(hasattr(one, "__len__") for one in items)


def require_clusters(counts: list[int], findings: Findings) -> None:
    """Record what so many clusters mean for the errors."""
    if (fewest := min(counts)) < _FEWEST:
        findings.withhold(
            None, None, f"there are too few clusters ({fewest}; {_FEWEST} are needed)"
        )
    elif fewest < _COMFORTABLE:
        findings.caution(None, f"with only {fewest} clusters the errors may be too small")


def sum_by_cluster(
    data: Data,
    level: tuple[_core.Proof, int],
    codes: Codes,
    directions: Array,
    settings: tuple[bool, int | None],
) -> tuple[Array, Array]:
    """Return each cluster's scores at one level, and its squares along ``directions``."""
    count, (frequency, threads) = int(codes.max()) + 1, settings
    scores = allocate((count, directions.shape[1]), "the clusters' scores")
    squares = allocate((count, len(directions)), "the clusters' scores")
    training = data.x.values, data.y, data.weights
    _core.cluster_sums(level, training, (codes, frequency), scores, (directions, squares), threads)
    return scores, squares


class Scores:
    """The sums of a fit's scores over each cluster, in the coordinates of its `Sandwich`.

    Attributes
    ----------
    counts : list of int
        The clusters with any weight, for each variable.
    """

    def __init__(
        self,
        fit: "QuantileFit",
        sandwich: Sandwich,
        ways: list[Any],
        settings: tuple[bool, int | None],
        findings: Findings,
    ) -> None:
        self._fit, self._transform = fit, sandwich.transform
        self._frequency, self._threads = settings
        self._ways = [self._codes_of(way) for way in ways]
        self._first: list[Array] = []
        self.counts: list[int] = []
        directions = self._directions(sandwich)
        effective = []
        for codes in self._ways:
            scores, squares = self._sum(codes, 0, directions)
            self._first.append(scores)
            self.counts.append(int(np.count_nonzero(squares.any(axis=1))))
            with np.errstate(invalid="ignore"):
                effective.append(squares.sum(axis=0) ** 2 / np.einsum("gj,gj->j", squares, squares))
        self._check("rows" if ways[0] is None else "clusters", effective, findings)

    @staticmethod
    def _directions(sandwich: Sandwich) -> Array:
        """Return the direction of each coefficient, in the coordinates of the fit's proof."""
        directions: Array = unit_rows(sandwich.directions)[0] @ sandwich.transform.T
        return directions

    def _check(self, unit: str, effective: list[Array], findings: Findings) -> None:
        """Record what the counts mean, and each coefficient's ``effective`` number by each way."""
        if unit == "clusters":
            require_clusters(self.counts, findings)
        findings.withhold(
            None,
            np.min(effective, axis=0) < _FEWEST_EFFECTIVE,
            f"too few {unit} determine it (in effect one or two)",
        )

    @property
    def codes(self) -> tuple[Codes, ...]:
        """Each row's cluster, by each variable."""
        return tuple(self._ways[: len(self.counts)])

    def products(self, levels: list[int]) -> list[Array]:
        """Return the sum of ``s s'`` over each variable's clusters, then over their crossings."""
        if len(self._ways) == 2:
            first, second = self._ways
            self._ways.append(as_labels(first * (second.max() + 1) + second, "cluster")[0])
        rank, products = len(self._transform), []
        for way, codes in enumerate(self._ways):
            scores = allocate((codes.max() + 1, len(levels), rank), "the clusters' scores")
            for place, level in enumerate(levels):
                known = level == 0 and way < len(self._first)
                scores[:, place] = self._first[way] if known else self._sum(codes, level)[0]
            flat = scores.reshape(len(scores), -1)
            products.append(product(flat.T, flat))
        return products

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_ways": [np.zeros(1, np.int64)], "_first": []}

    def _codes_of(self, way: Any) -> Codes:
        return self._fit._row_labels(way, "cluster")[0]

    def _sum(
        self, codes: Codes, level: int, directions: Array | None = None
    ) -> tuple[Array, Array]:
        data, proof = self._fit._training_rows("summary")
        directions = np.empty((0, len(self._transform))) if directions is None else directions
        settings = self._frequency, self._threads
        scores, squares = sum_by_cluster(data, (proof, level), codes, directions, settings)
        return product(scores, self._transform), squares


class Clustered(Covariance):
    """``H^-1 A H^-1``, where ``A`` sums ``s s'`` over the clusters' scores ``s``.

    Two ways add their ``A`` and subtract that of their crossings (Cameron, Gelbach and Miller).
    """

    def __init__(self, breads: Array, scores: Scores, rows: int, findings: Findings) -> None:
        fewest, (levels, _, rank) = min(scores.counts), breads.shape
        factor = fewest / max(fewest - 1, 1) * (rows - 1) / max(rows - rank, 1)
        self._breads, self._scores = breads * np.sqrt(factor), scores
        self._joint: Array | None = None
        self.roots = np.empty_like(breads)
        for k in range(levels):
            root, raised = _meat_root(scores.products([k]))
            self.roots[k] = self._breads[k] @ root
            if raised:
                findings.caution(k, "the two-way covariance was raised to keep it positive")

    def joint_root(self, columns: Any) -> Array:
        """Return the root. For several levels the rows are read again, the first time."""
        levels, _, rank = self._breads.shape
        if levels == 1:
            return self.roots[:, columns]
        if self._joint is None:
            root = _meat_root(self._scores.products(list(range(levels))))[0]
            self._joint = root.reshape(levels, rank, -1)
        joint: Array = self._breads[:, columns] @ self._joint
        return joint


def _meat_root(products: list[Array]) -> tuple[NDArray[np.float64], bool]:
    """Return a root of ``A``, and whether it had to be raised."""
    if len(products) == 1:
        return root_of(products[0]), False
    root = eigen_root(products[0] + products[1])
    squares = (root**2).sum(axis=0)
    inverse = (root / np.where(squares > 0, squares, 1.0)).T
    shared, vectors = eigh(product(product(inverse, products[2]), inverse.T))
    shares = 1 - shared
    root = product(root, vectors)
    return root * np.sqrt(shares.clip(_LEAST_SHARE)), bool(shares.min() < _LEAST_SHARE)
