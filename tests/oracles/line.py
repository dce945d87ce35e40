"""Every kind of fit along a line, and its definition in exact arithmetic, for small inputs.

Each ``*_levels`` function takes the ties in order of x, each a list of (response, weight) with
positive weights, and returns one value a tie.
"""

from fractions import Fraction
from functools import partial
from itertools import accumulate, chain

import numpy as np
import pytest

import taufit as tf

FITS = {
    "squared": tf.isotonic_regression,
    "decreasing": partial(tf.isotonic_regression, increasing=False),
    "absolute": partial(tf.isotonic_regression, loss="absolute"),
    "quantile": partial(tf.isotonic_regression, loss="quantile", tau=0.75),
    "max": partial(tf.isotonic_regression, loss="max"),
    "peak": tf.unimodal_regression,
    "valley": partial(tf.unimodal_regression, peak=False),
}
every_fit = pytest.mark.parametrize("fit", FITS.values(), ids=FITS)


def by_definition(levels, y, x, weights, sign=1):
    """Fit ``sign * y`` with ``levels``, and spread the result to the rows as exact fractions."""
    kept = [row for row in zip(x, y, weights, strict=True) if row[2] > 0]
    places = sorted({at for at, _, _ in kept})
    ties = [[(sign * Fraction(v), Fraction(w)) for at, v, w in kept if at == p] for p in places]
    values = levels(ties)
    before = np.maximum(np.searchsorted(places, x, side="right") - 1, 0)
    return [sign * values[index] for index in before]


def _max_min(ties, centre):
    count = len(ties)
    spans = {
        (first, last): centre(list(chain(*ties[first : last + 1])))
        for first in range(count)
        for last in range(first, count)
    }
    return [
        max(min(spans[first, last] for last in range(at, count)) for first in range(at + 1))
        for at in range(count)
    ]


def mean_levels(ties):
    return _max_min(ties, lambda rows: sum(v * w for v, w in rows) / sum(w for _, w in rows))


def quantile_levels(ties, tau, increasing=True):
    """The pointwise smallest optimum: the max-min formula over lower quantiles."""

    def lower_quantile(rows):
        values, weights = zip(*sorted(rows), strict=True)
        needed = Fraction(tau) * sum(weights)
        return next(v for v, w in zip(values, accumulate(weights), strict=True) if w >= needed)

    step = 1 if increasing else -1
    return _max_min(ties[::step], lower_quantile)[::step]


def max_levels(ties):
    """The mean of the smallest and largest optimum, kept among the responses it is compared to."""
    sides = [(list(chain(*ties[: at + 1])), list(chain(*ties[at:]))) for at in range(len(ties))]
    error = max(
        (high - low) * u * w / (u + w)
        for tie, (up_to, _) in zip(ties, sides, strict=True)
        for high, u in up_to
        for low, w in tie
    )
    levels = []
    for up_to, onward in sides:
        smallest = max(v - error / w for v, w in up_to)
        largest = min(v + error / w for v, w in onward)
        levels.append(min(max((smallest + largest) / 2, min(onward)[0]), max(up_to)[0]))
    return levels


def peak_levels(ties):
    """The best rise followed by a fall; of equally good splits, the first."""

    def squared_error(levels):
        pairs = zip(ties, levels, strict=True)
        return sum(w * (v - level) ** 2 for tie, level in pairs for v, w in tie)

    splits = range(len(ties) + 1)
    fits = (mean_levels(ties[:k]) + mean_levels(ties[k:][::-1])[::-1] for k in splits)
    return min(fits, key=squared_error)
