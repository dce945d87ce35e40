"""Exact quantiles of the values x'b(u) over rows and levels, which are never all held."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit._base.types import Floats

# The values in a block, and the bins of a histogram. Together they stay in the cache.
_BLOCK, _BINS = 1 << 15, 1 << 14
# With many quantiles there are this many bins for each, so that most bins hold none.
_BINS_A_QUANTILE = 32
# The most values that are sorted at once. More are narrowed down by another histogram.
_HELD = 1 << 19
# A sum of weights that misses its target by this share has reached it, but for rounding.
_ROUNDING = 1e-11


class Weighted(NamedTuple):
    """Values, and the weight of each."""

    values: Floats
    weights: Floats


# Each call yields the same values again, a block at a time.
Stream = Callable[[], Iterator[Weighted]]
# The bin of each value, which never falls as the value rises.
Binning = Callable[[Floats], NDArray[np.intp]]


class Mixture(NamedTuple):
    """The law of x'b, where the row x and the level's coefficients b are drawn independently."""

    # Rows x p, and shares that add up to 1.
    rows: Floats
    row_shares: Floats
    # Levels x p, and shares that add up to 1.
    coef: Floats
    level_shares: Floats

    def quantiles(self, tau: Floats, near: Floats | None = None) -> Floats:
        """Return the least values at which the distribution function reaches each of ``tau``.

        ``near`` are values among which they are expected. They change only the time.
        """
        if near is None:
            near = np.array([(one.values.min(), one.values.max()) for one in self._blocks()])
        bins = max(_BINS, _BINS_A_QUANTILE * len(tau))
        # The bins reach beyond the expected values by half their range on each side.
        width = 2 * np.ptp(near) or 1.0
        start = near.min() - width / 4

        def evenly(values: Floats) -> NDArray[np.intp]:
            places: Floats = values - start
            places /= width / bins
            places.clip(0, bins - 1, out=places)
            return places.astype(np.intp)

        return _select(self._blocks, tau * (1 - _ROUNDING), evenly, bins)

    def _blocks(self) -> Iterator[Weighted]:
        step = max(_BLOCK // len(self.coef), 1)
        for first in range(0, len(self.rows), step):
            run = slice(first, first + step)
            values = self.coef @ self.rows[run].T
            weights = self.level_shares[:, None] * self.row_shares[run]
            yield Weighted(values.ravel(), weights.ravel())


def _select(stream: Stream, targets: Floats, bin_of: Binning, bins: int) -> Floats:
    """Return the least values at which the weights add up to each of ``targets``.

    One pass finds the bin of each target, and a second gathers the values in those bins.
    """
    mass = np.zeros(bins)
    for block in stream():
        mass += np.bincount(bin_of(block.values), block.weights, bins)
    found, wanted = _reaching(mass, targets), np.zeros(bins, np.bool_)
    wanted[found] = True
    remaining = targets - np.where(wanted, 0.0, mass).cumsum()[found]

    def candidates() -> Iterator[Weighted]:
        for block in stream():
            kept = np.flatnonzero(wanted.take(bin_of(block.values)))
            yield Weighted(block.values[kept], block.weights[kept])

    if (held := _gathered(candidates)) is not None:
        # Rounding in the sums must not move a quantile out of its bin.
        places = bin_of(held.values)
        first, last = places.searchsorted(found), places.searchsorted(found, "right") - 1
        return np.asarray(held.values[_reaching(held.weights, remaining).clip(first, last)])
    edges = _edges(candidates, bins)
    return _select(candidates, remaining, edges.searchsorted, max(bins, len(edges) + 1))


def _reaching(weights: Floats, targets: Floats) -> NDArray[np.intp]:
    """Return the first positive weight at which the running sum reaches each target."""
    sums = weights.cumsum()
    return sums.searchsorted(targets.clip(np.nextafter(0, 1), sums[-1]))


def _gathered(stream: Stream) -> Weighted | None:
    """Return the distinct values in order, with their weights; None if they are too many."""
    blocks, count = [], 0
    for block in stream():
        blocks.append(block)
        count += len(block.values)
        if count > _HELD:
            blocks = [_merged(blocks)]
            count = len(blocks[0].values)
            if 2 * count > _HELD:
                return None
    return _merged(blocks)


def _merged(blocks: list[Weighted]) -> Weighted:
    values, places = np.unique(np.concatenate([one.values for one in blocks]), return_inverse=True)
    sums = np.bincount(places, np.concatenate([one.weights for one in blocks]))
    return Weighted(values, np.asarray(sums, np.float64))


def _edges(stream: Stream, bins: int) -> Floats:
    """Return sorted values that cut a stream into bins with about as many distinct values each."""
    step = sum(len(np.unique(block.values)) for block in stream()) // bins + 1
    picked, seen = [], 0
    for block in stream():
        values = np.unique(block.values)
        picked.append(values[-seen % step :: step].copy())
        seen += len(values)
    return np.unique(np.concatenate(picked))
