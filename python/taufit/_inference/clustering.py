"""Covariances that allow any dependence within clusters, in one or two ways."""

from typing import Any

import numpy as np

from taufit._base.stepwise import eigen_root, eigh, product, root_of
from taufit._base.types import Floats
from taufit._inference.doubts import Findings
from taufit._inference.roots import Covariance, Later
from taufit._input.labels import split_columns
from taufit._training.sums import Scores

# The scores sum to zero, so with fewer clusters than this their spread says almost nothing.
_FEWEST = 5
# Likewise for a coefficient, such as a dummy for one cluster, which is a contrast of two.
_FEWEST_EFFECTIVE = 2.5
# Below this many, intervals cover noticeably too little.
_COMFORTABLE = 30
# A two-way covariance is a difference. In no direction may it fall below this share of the sum of
# the one-way covariances; for independent rows it is about half.
_LEAST_SHARE = 0.1

FEW_CLUSTERS = "too few clusters determine it (in effect one or two)"


def as_clusters(cluster: Any, rows: int) -> list[Any]:
    """Return each clustering variable: one, or two in a sequence or as columns."""
    if columns := split_columns(cluster, 2):
        ways = columns
    elif isinstance(cluster, (list, tuple)) and _are_variables(cluster, rows):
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
    if (fewest := min(counts)) < 2:
        findings.withhold(None, None, "one cluster shows no spread")
    elif fewest < _FEWEST:
        findings.doubt(None, None, f"there are too few clusters ({fewest}; {_FEWEST} are needed)")
    elif fewest < _COMFORTABLE:
        findings.caution(None, f"with only {fewest} clusters the errors may be too small")


def require_spread(scores: Scores, findings: Findings) -> None:
    """Record the coefficients that rest on only one or two of the clusters."""
    too_few = np.min(scores.effective, axis=0) < _FEWEST_EFFECTIVE
    findings.doubt(None, too_few, FEW_CLUSTERS)


def small_sample_factor(scores: Scores, rows: int, rank: int) -> float:
    """Return Stata's factor on clustered errors. Strata have a factor of their own."""
    if scores.strata:
        return 1.0
    fewest = min(scores.counts)
    return float(np.sqrt(fewest / max(fewest - 1, 1) * (rows - 1) / max(rows - rank, 1)))


def clustered(
    breads: Floats, scores: Scores, findings: Findings, least_share: float = _LEAST_SHARE
) -> Covariance:
    """Return ``H^-1 A H^-1``, where ``A`` is the variance of the sum of the scores.

    Two ways add their ``A`` and subtract that of their crossings (Cameron, Gelbach and Miller).
    """
    levels, _, rank = breads.shape
    roots = np.empty_like(breads)
    for k in range(levels):
        root, raised = meat_root(scores.products([k]), least_share)
        roots[k] = breads[k] @ root
        if raised:
            findings.caution(k, "the two-way covariance was raised to keep it positive")

    def joint() -> Floats:
        root, _ = meat_root(scores.products(list(range(levels))), least_share)
        return np.asarray(breads @ root.reshape(levels, rank, -1))

    return Covariance(roots, later=Later(joint))


def meat_root(products: list[Floats], least_share: float = _LEAST_SHARE) -> tuple[Floats, bool]:
    """Return a root of ``A``, and whether it had to be raised from almost nothing."""
    if len(products) == 1:
        return root_of(products[0]), False
    root = eigen_root(products[0] + products[1])
    squares = (root**2).sum(axis=0)
    inverse = (root / np.where(squares > 0, squares, 1.0)).T
    shared, vectors = eigh(product(product(inverse, products[2]), inverse.T))
    shares = 1 - shared
    root = product(root, vectors)
    return root * np.sqrt(shares.clip(least_share)), bool(shares.min() < _LEAST_SHARE)
