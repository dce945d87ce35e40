"""The default errors of a sparse X, whose costly parts wait until a test or a file needs them.

Each coefficient's error and degrees of freedom cost little. The link between the levels takes an
eigendecomposition for each, and the noise that two coefficients share takes a dense pass.
"""

from collections.abc import Callable
from functools import cache
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

from taufit._base.types import Floats, Integers
from taufit._inference import smoothed
from taufit._inference.doubts import Findings
from taufit._inference.freedom import Noise
from taufit._inference.roots import Covariance
from taufit._training.sums import Scores

if TYPE_CHECKING:
    from taufit._training.sparse_sums import SparseSmoothed


class _LaterBreads:
    """`Covariance.breads`, computed when they are first indexed."""

    def __init__(self, compute: Callable[[], Any]) -> None:
        self._compute = cache(compute)

    def __getitem__(self, index: Any) -> Any:
        return self._compute()[index]


class _DiagonalNoise(Noise):
    """A `Noise` that is right on the diagonal, which is all that single estimates read."""

    among: Callable[[Integers], Noise]

    def of_test(self, shares: Floats, *others: Any, **named: Any) -> tuple[float, float]:
        used = np.flatnonzero(shares.reshape(-1, shares.shape[-1]).any(axis=0))
        return self.among(used).of_test(shares[..., used], *others, **named)

    def packed(self, as_text: bool) -> Noise:
        """Return the whole noise, since what is saved has no rows to find it from."""
        return self.among(np.arange(self.summed.shape[1]))


def covariance_of(
    found: "SparseSmoothed", scores: Scores | None, findings: Findings, common: bool
) -> Covariance:
    """Return `smoothed.covariance_of`."""
    covariance = smoothed.covariance_of(found, scores, findings, common)
    if (own := found.own_terms(scores is not None)) is not None:
        assert covariance.shift is not None
        without_terms = covariance._replace(roots=covariance.roots[..., :-1])
        covariance = without_terms.with_terms(covariance.shift, own)
    if scores or len(found.levels) == 1:
        return covariance
    breads: Any = _LaterBreads(
        lambda: smoothed.covariance_of(found.whitened(), None, findings, common).breads
    )
    return covariance._replace(breads=breads)


def noise_of(found: "SparseSmoothed", scores: Scores | None, taus: list[float]) -> Noise:
    """Return `smoothed.noise_of`."""
    count, width = len(taus), len(found.lone)
    if scores:
        noise = _DiagonalNoise(*smoothed.noise_of(found, scores, taus))
    else:
        diagonals = np.zeros((2, count, 1, 1, width))
        for k, level in enumerate(found.levels):
            if level:
                diagonals[:, k, 0, 0] = level.bread_noise[0], level.meat_noise[0]
        bread, meat = np.broadcast_to(diagonals, (2, count, 1, width, width))
        noise = _DiagonalNoise(taus, bread, meat, np.ones((count, width)))

    @cache
    def among(columns: tuple[int, ...]) -> Noise:
        chosen = np.array(columns, np.int64)
        return smoothed.noise_of(found.with_noise(chosen), scores and _among(scores, chosen), taus)

    noise.among = lambda columns: among(tuple(columns.tolist()))
    return noise


def _among(scores: Scores, columns: Integers) -> Any:
    """Return what `smoothed.noise_of` reads of the scores, for some of the coefficients."""
    block = np.ix_(columns, columns)
    noise = {k: [own[block] for own in ways] for k, ways in scores.noise.items()}
    return SimpleNamespace(
        counts=scores.counts, strata=scores.strata, lags=scores.lags, noise=noise
    )
