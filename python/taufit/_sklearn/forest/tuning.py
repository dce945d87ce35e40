"""Choosing a forest's leaf and draw sizes by the out-of-bag pinball loss of small trial forests."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from taufit._core import ForestSample
from taufit._sklearn.forest.settings import Settings


class Sizes(NamedTuple):
    """The fewest distinct drawn rows in a leaf, and the draws for each row of the data."""

    leaf: int
    share: float


# The usual random forest. It is kept unless the data speak clearly for another.
USUAL = Sizes(1, 1.0)
# For data with little noise: fewer rows are left out, so the trees follow them more closely.
CLOSER = (Sizes(1, 1.4),)
# For noisy data. Larger leaves than these gain little, and slow prediction.
SMOOTHER = (Sizes(1, 0.5), Sizes(3, 0.5), Sizes(10, 0.5), Sizes(30, 0.5))

# A forest predicts at any level, so it is judged at the centre and in both tails, whatever its own.
_LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]
# A trial has _TRIAL_WORK / rows trees, within these bounds, so small data get the most trees.
_TRIAL_WORK, _FEWEST_TREES, _MOST_TREES = 30_000, 32, 100
# A forest of very few trees still has trials of this many, so that most rows are out of bag twice.
_ENOUGH_TREES = 8
# Trials are scored on at most this many rows, which tells apart losses that differ by about 1%.
_SCORED_ROWS = 3000
# No more steps are tried after one that raises the least loss so far by this share.
_HOPELESS = 0.02
# Other sizes than the usual must lower the loss by this share of it, and by a standard error more.
_LEAST_GAIN = 0.002
# Few rows understate that error, so it is multiplied by 1 + _FEW_ROWS / rows.
_FEW_ROWS = 60


def choose(
    sample: ForestSample, rows: int, settings: Callable[[Sizes], Settings], seeds: list[int]
) -> Settings:
    """Return the settings for a forest with a tree for each of these ``seeds``.

    ``settings`` puts in the sizes that the user gave, so some or all of its results may be equal.
    """
    count = min(max(_TRIAL_WORK // rows, _FEWEST_TREES), _MOST_TREES)
    count = min(count, max(len(seeds), _ENOUGH_TREES))
    # All trials share their seeds, so that chance has less part in their differences.
    trial_seeds = [seeds[0] + tree for tree in range(count)]

    @cache
    def losses(trial: Settings) -> NDArray[np.float64]:
        return sample.trial(trial, trial_seeds, _LEVELS, _SCORED_ROWS, len(seeds))

    usual = settings(USUAL)
    for steps in (SMOOTHER, CLOSER):
        best = usual
        for step in map(settings, steps):
            if step == best:
                continue
            change = _Change.between(losses(best), losses(step))
            if change.mean > _HOPELESS:
                break
            if change.mean < 0:
                best = step
        if best != usual:
            change = _Change.between(losses(usual), losses(best))
            if change.mean + change.error * (1 + _FEW_ROWS / rows) < -_LEAST_GAIN:
                return best
    return usual


class _Change(NamedTuple):
    """A rise in the loss, as a share of it, and its standard error."""

    mean: float
    error: float

    @classmethod
    def between(cls, old: NDArray[np.float64], new: NDArray[np.float64]) -> Self:
        """Compare two trials at the rows that both could score."""
        known = ~np.isnan(old) & ~np.isnan(new)
        total = old[known].sum()
        if not total > 0:
            return cls(np.inf, 0.0)
        rises = (new[known] - old[known]) / total
        return cls(rises.sum(), rises.std() * np.sqrt(len(rises)))
