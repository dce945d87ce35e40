"""Running the chains of each level until they mix."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from taufit import _core
from taufit._base.memory import allocate
from taufit._base.types import Floats
from taufit._estimators.bayes.adjustment import adjusted, spread_root, symmetric_root
from taufit._estimators.bayes.mixing import LEAST_ESS, Mixing, diagnose
from taufit._estimators.bayes.prior import Coordinates
from taufit._training.exact import Dense

# Chains that have not mixed are run again, thinned to give about this share of effective draws,
_WANTED_SHARE = 0.5
# but never more than this many times as thinly as at first. Metropolis starts far slower.
_MOST_GROWTH, _MOST_METROPOLIS_GROWTH = 32, 6
# Gibbs steps shorten towards the tails. The first thinning follows that as far as this level.
_FAR_TAIL = 1e-3
# The Gibbs run that shapes the Metropolis proposals: its chains, draws and warm-up.
_PILOT = 4, 500, 100


class Run(NamedTuple):
    """How a sampler runs its chains."""

    seed: int
    warmup: int
    thin: int
    threads: int | None
    report: "_core.Progress" = None


class Proposal(NamedTuple):
    """A centre, a root of a covariance, and the exact fit in the units of that root."""

    centre: list[float]
    root: Floats
    fit: list[float]


class Settings(NamedTuple):
    """The checked options. A ``thin`` of None is chosen, and so is a ``scale`` of None."""

    empirical: bool
    adjust: bool
    scale: float | None
    sample_scale: bool
    frequency: bool
    chains: int
    draws: int
    warmup: int
    thin: int | None
    seed: int


class Level(NamedTuple):
    """What the chains of one level found. Draws are chains x draws x p."""

    draws: Floats
    raw_draws: Floats
    # Chains x draws, or None for the empirical likelihood.
    scale: Floats | None
    # Roots of the covariance: the draws', and the one that multiplies the rows' scores.
    root: Floats
    bread: Floats
    mixing: Mixing
    thin: int


def require_reachable(levels: list[float], rows: int) -> None:
    """Refuse a level far beyond the data, where a chain takes about ``1 / tau`` steps to mix."""
    for tau in levels:
        if min(tau, 1 - tau) < min(_FAR_TAIL, 1 / rows):
            raise ValueError(
                f"tau = {tau} is too extreme for {rows:,} rows: none is expected beyond it, and "
                "the chains would take too long to mix. Use a level nearer the centre, or give "
                "thin to run them for a set length"
            )


def sample_level(
    exact: Dense,
    level: int,
    coordinates: Coordinates,
    scale: float,
    settings: Settings,
    report: "_core.Progress",
) -> Level:
    """Sample the posterior at one level of the exact fit."""
    model, tau = exact.model, exact.model.levels[level]
    directions, rank = coordinates.directions, model.rank
    posterior = _core.Posterior(
        exact.data, exact.proof, level, coordinates, settings.frequency, exact.threads
    )

    def adjust(states: Floats) -> Floats:
        precision = tau * (1 - tau) / np.mean(states[..., -1] / posterior.unit) ** 2
        return adjusted(states[..., :-1], precision + coordinates.precision)

    sampler: Callable[[Run, Floats], None] = partial(posterior.gibbs, scale, settings.sample_scale)
    first = max(round(0.8 / math.sqrt(max(tau * (1 - tau), _FAR_TAIL))), 1)
    if settings.empirical:
        chains, draws, warmup = _PILOT
        pilot = allocate((chains, max(draws, 10 * rank), rank + 1), "the draws")
        sampler(Run(settings.seed ^ 1, warmup, first, exact.threads), pilot)
        points = adjust(pilot)
        centre, root = points.mean(axis=(0, 1)), spread_root(points)
        fit = np.linalg.lstsq(root, -centre, rcond=None)[0]
        proposal = Proposal(centre.tolist(), root, fit.tolist())
        # A random walk's steps shorten with the dimension.
        sampler, first = partial(posterior.metropolis, proposal), 2 + 2 * rank

    shape = settings.chains, settings.draws
    states, thin = allocate((*shape, rank + 1), "the draws"), settings.thin or first
    # Draws too few to pass are not worth running again.
    most = thin
    if settings.thin is None and math.prod(shape) >= 2 * LEAST_ESS:
        most *= _MOST_METROPOLIS_GROWTH if settings.empirical else _MOST_GROWTH
    while True:
        sampler(Run(settings.seed, settings.warmup, thin, exact.threads, report), states)
        steps = states[..., :-1] @ directions.T
        mixing = diagnose(steps[..., ~model.aliased_mask])
        if mixing.good or thin >= most:
            break
        growth = max(_WANTED_SHARE * math.prod(shape) / mixing.ess.min(), 2)
        thin = min(math.ceil(thin * growth), most)

    points = adjust(states) if settings.adjust else states[..., :-1]
    raw, root = model.coef[level] + steps, spread_root(points)
    return Level(
        draws=model.coef[level] + points @ directions.T if settings.adjust else raw,
        raw_draws=raw,
        scale=None if settings.empirical else states[..., -1].copy(),
        root=directions @ root,
        bread=directions @ symmetric_root(root) / math.sqrt(tau * (1 - tau)),
        mixing=mixing,
        thin=thin,
    )
