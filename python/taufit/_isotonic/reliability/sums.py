"""One pass over the forecasts, once their curve is known: scores, a histogram and a sample."""

from typing import NamedTuple

import numpy as np

from taufit._base.types import Floats
from taufit._input.data import Data
from taufit._isotonic.curve import IsotonicCurve
from taufit._sample.forecasts import Scored
from taufit._sample.loss import mean_losses
from taufit._sample.quantile import quantile

BINS = 40
# The band is simulated on about this many rows, each of which stands for its share of the others.
SAMPLE_ROWS = 10_000


class Sample(NamedTuple):
    """Some rows of positive weight, and how many rows each stands for."""

    forecast: Floats
    y: Floats
    weights: Floats
    copies: Floats


class Sums(NamedTuple):
    """What a run of rows adds to a diagram. The scores are weighted means."""

    rows: int
    weight: float
    # The score of the forecasts, of their recalibration, and of the best constant.
    score: float
    recalibrated: float
    uncertainty: float
    mean: float
    binary: bool
    histogram: Floats
    sample: Sample


def sums_of(curve: IsotonicCurve, tau: float | None, sampled: int, scored: Scored) -> Sums | None:
    """Return the sums of rows that have been checked, or None if they have no weight."""
    data = scored.data
    forecast, y = (np.asarray(one, np.float64) for one in (data.x.only_column(), data.y))
    weights = None if data.weights is None else np.asarray(data.weights, np.float64)
    if weights is not None and not weights.all():
        forecast, y, weights = (one[weights > 0] for one in (forecast, y, weights))
    if not len(y):
        return None
    weight = float(len(y) if weights is None else weights.sum())

    def mean_of(values: Floats) -> float:
        return float(
            values.mean() if weights is None else np.einsum("i,i", values, weights) / weight
        )

    def score_of(prediction: Floats | float) -> float:
        if tau is None:
            errors = y - prediction
            return mean_of(np.square(errors, out=errors))
        return mean_losses(Data(np.broadcast_to(prediction, len(y)), y, weights), [tau])[0]

    mean = mean_of(y) if tau is None else quantile(y, tau, weights=weights)
    return Sums(
        rows=len(y),
        weight=weight,
        score=score_of(forecast),
        recalibrated=score_of(curve(forecast, threads=scored.threads)),
        uncertainty=score_of(mean),
        mean=mean,
        binary=tau is None and bool(((y == 0) | (y == 1)).all()),
        histogram=_histogram(forecast, weights, curve),
        sample=_sample(forecast, y, weights, sampled),
    )


def added(first: Sums | None, second: Sums | None) -> Sums | None:
    """Return the sums of two runs of rows, under squared loss."""
    if first is None or second is None:
        return first or second
    weight = first.weight + second.weight
    share, gap = second.weight / weight, second.mean - first.mean

    def mixed(name: str) -> float:
        return float((1 - share) * getattr(first, name) + share * getattr(second, name))

    return Sums(
        rows=first.rows + second.rows,
        weight=weight,
        score=mixed("score"),
        recalibrated=mixed("recalibrated"),
        uncertainty=mixed("uncertainty") + share * (1 - share) * gap**2,
        mean=mixed("mean"),
        binary=first.binary and second.binary,
        histogram=first.histogram + second.histogram,
        sample=Sample(*map(np.concatenate, zip(first.sample, second.sample, strict=True))),
    )


def _histogram(forecast: Floats, weights: Floats | None, curve: IsotonicCurve) -> Floats:
    """Return the weight in each of `BINS` equal parts of the forecasts' range."""
    low, high = curve.x[0], curve.x[-1]
    places = (forecast - low) / (high - low or 1.0) * BINS
    counts = np.bincount(places.astype(np.intp).clip(0, BINS - 1), weights, BINS)
    return counts.astype(np.float64)


def _sample(forecast: Floats, y: Floats, weights: Floats | None, count: int) -> Sample:
    rows = np.arange(len(y))
    if len(y) > count:
        rows = np.random.default_rng(len(y)).choice(len(y), count, replace=False, shuffle=False)
    own = np.ones(len(rows)) if weights is None else weights[rows]
    return Sample(forecast[rows], y[rows], own, np.full(len(rows), len(y) / len(rows)))
