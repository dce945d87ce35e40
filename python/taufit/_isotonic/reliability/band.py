"""The consistency band: where the curve would lie if the forecasts were calibrated.

Outcomes are drawn so that each forecast is right, and the curve is fitted to each set of them. A
row of the sample that stands for c rows gets the noise of a mean of c outcomes.
"""

import math
from typing import NamedTuple

import numpy as np

from taufit._base.types import Floats
from taufit._isotonic.regression import isotonic_regression
from taufit._isotonic.reliability.sums import Sample
from taufit._sample.quantile import quantile

# The band is read at this many forecasts, or at all if there are fewer.
_POINTS = 200
# The outcomes that are drawn at once.
_BATCH = 1 << 20
# Errors are exchanged among neighbours: enough that this many lie in the tail, or among the root of
# the rows times `_NEIGHBOURS` if that is more.
_TAIL_ROWS, _NEIGHBOURS = 10, 2


class Band(NamedTuple):
    """The ends of the band at some forecasts."""

    x: Floats
    lower: Floats
    upper: Floats


class Simulation(NamedTuple):
    """All that the band is found from. ``binary`` says that the forecasts are probabilities."""

    sample: Sample
    tau: float | None
    binary: bool
    draws: int
    seed: int
    threads: int | None

    def band(self, level: float) -> Band:
        """Return the band that holds this share of the curves at each forecast."""
        order = np.lexsort(self.sample[::-1])
        sample, rng = Sample(*(one[order] for one in self.sample)), np.random.default_rng(self.seed)
        x, weights = sample.forecast, sample.weights * sample.copies
        spread = np.linspace(0, len(x) - 1, _POINTS).astype(np.intp)
        even = np.searchsorted(x, np.linspace(x[0], x[-1], _POINTS)).clip(max=len(x) - 1)
        points, places = np.unique(x[np.r_[spread, even]], return_index=True)
        read = np.r_[spread, even][places]

        errors = None if self.binary else _Errors.of(sample, self.tau)
        loss, step = "squared" if self.tau is None else "quantile", max(_BATCH // len(x), 1)
        curves = []
        for done in range(0, self.draws, step):
            shape = (min(step, self.draws - done), len(x))
            if errors is None:
                trials = np.round(sample.copies).astype(np.int64)
                noise = rng.binomial(trials, x, shape) / trials - x
                y = x + noise * np.sqrt(trials / sample.copies)
            else:
                y = x + errors.draw(rng, shape) / np.sqrt(sample.copies)
            fits = isotonic_regression(
                y, x, weights=weights, axis=1, loss=loss, tau=self.tau, threads=self.threads
            )
            curves.append(fits[:, read])
        # A new curve lies between these ranks with a probability of at least `level`.
        ordered, rank = np.sort(np.vstack(curves), axis=0), int((self.draws + 1) * (1 - level) / 2)
        ends = ordered[[rank - 1, -rank]]
        return Band(points, *(ends.clip(0, 1) if self.binary else ends))


class _Errors(NamedTuple):
    """The forecasts' errors, centred within runs of neighbours, and each row's run."""

    values: Floats
    first: Floats
    size: Floats

    @classmethod
    def of(cls, sample: Sample, tau: float | None) -> "_Errors":
        """Centre the errors, so that the mean or the quantile of each run is 0."""
        errors, rows = sample.y - sample.forecast, len(sample.y)
        tail = 0.5 if tau is None else min(tau, 1 - tau)
        runs = max(int(rows / max(_TAIL_ROWS / tail, _NEIGHBOURS * math.sqrt(rows))), 1)
        starts = np.arange(runs + 1) * rows // runs
        for run in np.split(errors, starts[1:-1]):
            run -= run.mean() if tau is None else quantile(run, tau)
        sizes = np.diff(starts)
        return cls(errors, np.repeat(starts[:-1], sizes), np.repeat(sizes, sizes))

    def draw(self, rng: np.random.Generator, shape: tuple[int, int]) -> Floats:
        """Give each row the error of one of its neighbours."""
        return self.values[(self.first + self.size * rng.random(shape)).astype(np.intp)]
