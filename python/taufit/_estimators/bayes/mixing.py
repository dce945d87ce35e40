"""Rank-normalised split R-hat and effective sample size.

They are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).
"""

from importlib import import_module
from typing import NamedTuple

import numpy as np

from taufit._base.types import Floats

# The limits that those authors advise.
MOST_R_HAT, LEAST_ESS = 1.01, 400


class Mixing(NamedTuple):
    """R-hat and the bulk effective sample size of each quantity."""

    r_hat: Floats
    ess: Floats

    @property
    def good(self) -> bool:
        """Whether every quantity is within the limits."""
        return bool((self.r_hat <= MOST_R_HAT).all() and (self.ess >= LEAST_ESS).all())


def diagnose(draws: Floats) -> Mixing:
    """Return the diagnostics of chains x draws x quantities."""
    half = draws.shape[1] // 2
    split = np.concatenate([draws[:, :half], draws[:, -half:]]).transpose(2, 0, 1).copy()
    # The normal score of each rank; ties have ranks that end in a half.
    size = split[0].size
    scores = import_module("scipy.special").ndtri(
        (np.arange(2 * size + 1) / 2 - 0.375) / (size + 0.25)
    )
    ordered, ranks = _doubled_ranks(split)
    median = (ordered[:, size // 2 - 1] / 2 + ordered[:, size // 2] / 2)[:, None, None]
    bulk, folded = scores[ranks], scores[_doubled_ranks(np.abs(split - median))[1]]
    with np.errstate(divide="ignore", invalid="ignore"):
        r_hat, ess = np.fmax(_r_hat(bulk), _r_hat(folded)), _ess(bulk)
    # A quantity that never moved has no mixing to show.
    still = ordered[:, 0] == ordered[:, -1]
    return Mixing(np.where(still, np.inf, r_hat), np.where(still, 1.0, ess))


def _doubled_ranks(split: Floats) -> tuple[Floats, Floats]:
    """Return each quantity's sorted draws, and twice the rank of each draw among them.

    ``scipy.stats.rankdata`` would take longer to import than most chains take to run.
    """
    flat = split.reshape(len(split), -1)
    ordered, ranks = np.empty(flat.shape), np.empty(flat.shape, np.intp)
    for values, rising, out in zip(flat, ordered, ranks, strict=True):
        distinct, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
        rising[:], out[:] = distinct.repeat(counts), (2 * counts.cumsum() - counts + 1)[inverse]
    return ordered, ranks.reshape(split.shape)  # type: ignore[return-value]


def _variances(chains: Floats) -> tuple[Floats, Floats]:
    """Return the variance within chains, and the estimate of the posterior's."""
    within = chains.var(axis=2, ddof=1).mean(axis=1)
    return within, within * (1 - 1 / chains.shape[2]) + chains.mean(axis=2).var(axis=1, ddof=1)


def _r_hat(chains: Floats) -> Floats:
    within, total = _variances(chains)
    return np.sqrt(total / within)


def _ess(chains: Floats) -> Floats:
    _, count, length = chains.shape
    within, total = _variances(chains)
    spectrum = np.fft.rfft(chains - chains.mean(axis=2, keepdims=True), 2 * length)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=1)
    covariances = np.fft.irfft(power)[:, : length - length % 2] / length
    correlations = 1 - (within[:, None] - covariances) / total[:, None]
    correlations[:, 0] = 1
    # Geyer's sequence: sums of pairs, made to fall, up to the first that is not positive.
    pairs = np.minimum.accumulate(correlations[:, ::2] + correlations[:, 1::2], axis=1)
    kept = np.count_nonzero(pairs > 0, axis=1)
    following = np.pad(correlations, [(0, 0), (0, 1)])[np.arange(len(kept)), 2 * kept]
    time = 2 * pairs.clip(0).sum(axis=1) - 1 + following.clip(0)
    ess: Floats = count * length / np.maximum(time, 1 / np.log10(count * length))
    return ess
