"""Fits along a line at sizes that cross the core's chunks, buckets and threads."""

from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import isotonic_regression as scipy_isotonic

import taufit as tf
from oracles.line import every_fit
from support import EPS

RESPONSES = {
    "noisy": lambda t, rng: 3 * t + rng.normal(size=len(t)),
    "nearly sorted": lambda t, rng: t * len(t) + rng.normal(size=len(t)),
    "noise": lambda t, rng: rng.standard_t(2, len(t)),
    "sorted": lambda t, rng: t,
    "reversed": lambda t, rng: -t,
    "constant": lambda t, rng: np.full(len(t), 0.1),
    "short teeth": lambda t, rng: t - np.arange(len(t)) % 2,
    "long teeth": lambda t, rng: t + np.arange(len(t)) % 1500 / 1500,
    "binary": lambda t, rng: 1.0 * (rng.random(len(t)) < t),
    "ramp then cliff": lambda t, rng: np.append(t[:-1], -0.2 * len(t)),
    "spike then ramp": lambda t, rng: np.append(0.2 * len(t), t[1:]),
    "hill": lambda t, rng: np.sin(4 * t) + 0.1 * rng.normal(size=len(t)),
    "walk": lambda t, rng: rng.normal(0.1, size=len(t)).cumsum(),
    "falling walk": lambda t, rng: rng.normal(-0.05, size=len(t)).cumsum(),
    "offset": lambda t, rng: 1e9 + t + rng.normal(size=len(t)),
}
PLACES = {
    "uniform": lambda n, rng: rng.random(n),
    "float32": lambda n, rng: rng.normal(size=n).astype(np.float32),
    "ten values": lambda n, rng: rng.integers(-5, 5, n),
    "one value": lambda n, rng: np.full(n, 2.5),
    "mostly zeros": lambda n, rng: rng.normal(size=n) * (rng.random(n) < 0.1),
    "skewed": lambda n, rng: rng.random(n) ** 30,
    "every magnitude": lambda n, rng: rng.choice([-1, 1], n) * 10 ** rng.uniform(-320, 308, n),
    "cluster and outlier": lambda n, rng: np.append(1 + rng.integers(0, n, n - 1) * 2e-16, 1e300),
    "sorted with ties": lambda n, rng: np.arange(n) // 700,
    "descending": lambda n, rng: -np.arange(n) // 3,
    "sorted but the last": lambda n, rng: np.roll(np.arange(n), -1),
}
SIZES = [*range(1, 20), 100, *(2**k + d for k in (6, 9, 10, 11, 13) for d in (-1, 0, 1)), 150_001]
every_response = pytest.mark.parametrize("response", RESPONSES)
every_place = pytest.mark.parametrize("place", PLACES)


def draw(n, response="noisy", place=None):
    """Return y, x and whole weights. The response has its shape along x, wherever the rows are."""
    rng = np.random.default_rng(n)
    y, weights = RESPONSES[response](np.arange(n) / n, rng), rng.integers(1, 5, n).astype(float)
    if place is None:
        return y, None, weights
    x = PLACES[place](n, rng)
    y[np.argsort(x)] = y.copy()
    return y, x, weights


def ranks(x, n):
    return np.arange(n) if x is None else np.unique(x, return_inverse=True)[1]


def assert_matches_scipy(y, x=None, weights=None, increasing=True):
    fitted = tf.isotonic_regression(y, x, weights=weights, increasing=increasing)
    rank, w = ranks(x, len(y)), np.ones(len(y)) if weights is None else weights
    # Centred, so that the reference's own sums lose nothing to an offset.
    centre, totals = np.median(y), np.bincount(rank, w)
    kept = totals > 0
    means = np.bincount(rank, w * (y - centre))[kept] / totals[kept]
    levels = scipy_isotonic(means, weights=totals[kept], increasing=increasing).x
    expected = centre + levels[np.maximum(np.cumsum(kept) - 1, 0)][rank]
    # A plain sum over a tie, the reference's too, may lose an ulp a row.
    relative = 1e-13 + EPS * np.bincount(rank).max()
    assert np.all(np.abs(fitted - expected) <= 1e-10 + relative * np.abs(expected))
    by_rank = np.empty(len(totals))
    by_rank[rank] = fitted
    assert np.array_equal(by_rank[rank], fitted)
    assert np.all(np.diff(by_rank) * (1 if increasing else -1) >= 0)


@every_response
def test_squared_loss_matches_scipy(response):
    for n in SIZES:
        y, _, weights = draw(n, response)
        assert_matches_scipy(y)
        assert_matches_scipy(y, weights=weights / 7)
        assert_matches_scipy(y[::-1], increasing=False)


@pytest.mark.parametrize("scale", [1, 1e-100])
@pytest.mark.parametrize("decades", [None, 1, 280])
@pytest.mark.parametrize("ulps", [0, 1])
def test_rows_in_order_between_noisy_stretches_keep_every_bit(ulps, decades, scale):
    rng = np.random.default_rng(0)
    stretch, step = np.divmod(np.arange(20_000), 150)
    calm, level = stretch % 2 == 1, (stretch + 0.1) * scale
    noise = scale * rng.uniform(-0.4, 0.4, len(step))
    y = level + np.where(calm, ulps * step * np.spacing(level), noise)
    weights = None if decades is None else 10 ** rng.uniform(-decades, 0, len(y))
    assert_array_equal(tf.isotonic_regression(y, weights=weights)[calm], y[calm])


def exact_fit(y, weights):
    """Return each row's level in rational arithmetic, and the weighted mean size of its rows."""
    blocks = []
    for value, weight in zip(map(Fraction, y), map(Fraction, weights), strict=True):
        block = np.array([value * weight, weight, abs(value) * weight, 1])
        while blocks and blocks[-1][0] * block[1] > block[0] * blocks[-1][1]:
            block += blocks.pop()
        blocks.append(block)
    sums, totals, sizes, counts = np.transpose(blocks)
    return [np.repeat(part / totals, counts.astype(int)).astype(float) for part in (sums, sizes)]


@pytest.mark.parametrize("seed", [*range(24), 191])
def test_detail_that_single_precision_cannot_see_is_kept(seed):
    rng, n = np.random.default_rng(seed), 1300
    y = rng.normal(size=n) + np.arange(n) * rng.choice([0, 1e-3, 0.03, 0.5])
    stretch, decades = np.arange(n) * 4 // n, rng.choice([4, 7, 12, 45, 100])
    if seed % 3 == 0:
        y += (stretch - 1) * 10.0**decades
    elif seed % 3 == 1:
        y = (y + 5) * 10.0 ** (decades * (stretch - 2))
    else:
        y[[rng.integers(3), -1]] = -(10.0**decades), 10.0**decades
    weights = 10 ** rng.uniform(-rng.choice([1, 8, 50]), 0, n) if seed % 2 else None
    levels, sizes = exact_fit(y, np.ones(n) if weights is None else weights)
    assert np.all(np.abs(tf.isotonic_regression(y, weights=weights) - levels) <= 1e-13 * sizes)


@every_place
@pytest.mark.parametrize("response", ["noisy", "nearly sorted", "binary"])
def test_unsorted_x_matches_scipy(response, place):
    for n in (50, 1025, 9000, 140_001):
        y, x, weights = draw(n, response, place)
        assert_matches_scipy(y, x)
        assert_matches_scipy(-y, x, (weights - 1) / 7, increasing=False)


@pytest.mark.parametrize("place", [None, "uniform", "sorted with ties"])
def test_long_runs_of_zero_weight(place):
    n = 200_000
    y, x, weights = draw(n, "nearly sorted", place)
    order = np.arange(n) if x is None else np.argsort(x)
    for start, end in ((0, 70_000), (80_000, 83_000), (100_000, 170_000), (195_000, n)):
        weights[order[start:end]] = 0
    assert_matches_scipy(y, x, weights)


@pytest.mark.large
@pytest.mark.parametrize(
    ("response", "place"), [("noisy", None), ("ramp then cliff", None), ("binary", "skewed")]
)
def test_millions_of_rows(response, place):
    y, x, _ = draw(3_000_001, response, place)
    assert_matches_scipy(y, x)


@pytest.mark.parametrize("place", [None, "uniform"])
@pytest.mark.parametrize("scale", [2.0**-1000, 2.0**1018])
@every_fit
def test_extreme_units_only_scale_the_fit(fit, scale, place):
    y, x, weights = draw(20_000, "hill", place)
    assert_allclose(fit(y * scale, x) / scale, fit(y, x), rtol=0, atol=1e-12)
    expected = fit(y, x, weights=weights)
    assert_allclose(fit(y, x, weights=weights * scale), expected, rtol=0, atol=1e-12)


def test_float32_scores_with_boolean_labels():
    y, x, _ = draw(300_000, "binary", "float32")
    assert_array_equal(
        tf.isotonic_regression(y.astype(bool), x), tf.isotonic_regression(y, x.astype(float))
    )


@every_response
@pytest.mark.parametrize("place", [None, "mostly zeros"])
@pytest.mark.parametrize(("tau", "weighted"), [(0.5, False), (0.875, False), (0.25, True)])
def test_quantile_loss_is_optimal_at_each_threshold(tau, weighted, place, response):
    """The rows fitted above t are the shortest suffix that best separates y > t from the rest."""
    y, x, weights = draw(10_001, response, place)
    weights = weights if weighted else None
    fitted = tf.isotonic_regression(y, x, weights=weights, loss="quantile", tau=tau)
    assert np.isin(fitted, y).all()
    rank = ranks(x, len(y))
    values = np.unique(np.quantile(fitted, np.linspace(0, 1, 20), method="lower"))
    for threshold in (*values, *np.nextafter(values, -np.inf)):
        gains = np.bincount(rank, (tau - (y <= threshold)) * (weights if weighted else 1))
        length = np.argmax(np.append(0, np.cumsum(gains[::-1])))
        assert np.array_equal(fitted > threshold, rank >= len(gains) - length)


@every_response
@pytest.mark.parametrize("weighted", [False, True])
def test_maximum_loss_matches_a_bisection_on_the_error(response, weighted):
    y, _, w = draw(10_001, response)
    w = w * np.linspace(0.1, 10, len(y)) if weighted else np.ones(len(y))

    def envelopes(error):
        return np.maximum.accumulate(y - error / w), np.minimum.accumulate((y + error / w)[::-1])

    low, high = 0.0, np.ptp(y) * w.max()
    for _ in range(80):
        middle = (low + high) / 2
        smallest, largest = envelopes(middle)
        low, high = (low, middle) if np.all(smallest <= largest[::-1]) else (middle, high)
    (smallest, largest), (greatest, least) = envelopes(high), envelopes(0)
    expected = np.clip((smallest + largest[::-1]) / 2, least[::-1], greatest)
    fitted = tf.isotonic_regression(y, weights=w if weighted else None, loss="max")
    assert_allclose(fitted, expected, rtol=0, atol=1e-12 * np.abs(y).max())


def prefix_errors(y, weights):
    """Return the squared error of the increasing fit to each prefix, the empty one included."""
    blocks, errors = [], [0.0]
    for mean, weight in zip(y.tolist(), weights.tolist(), strict=True):
        error = errors[-1]
        while blocks and blocks[-1][0] >= mean:
            other, other_weight = blocks.pop()
            share = other_weight / (weight + other_weight)
            error += weight * share * (other - mean) ** 2
            mean, weight = mean + share * (other - mean), weight + other_weight
        blocks.append((mean, weight))
        errors.append(error)
    return np.array(errors)


@every_response
def test_a_unimodal_fit_reaches_the_best_split(response):
    y, _, w = draw(20_001, response)
    centred = y - np.median(y)
    best = np.min(prefix_errors(centred, w) + prefix_errors(centred[::-1], w[::-1])[::-1])
    order = np.random.default_rng(0).permutation(len(y))
    shuffled = tf.unimodal_regression(y[order], order, weights=w[order])
    for fitted in (tf.unimodal_regression(y, weights=w), shuffled[np.argsort(order)]):
        assert w @ (y - fitted) ** 2 == pytest.approx(best, rel=1e-9, abs=1e-20)
        top = np.argmax(fitted)
        assert np.all(np.diff(fitted[: top + 1]) >= 0)
        assert np.all(np.diff(fitted[top:]) <= 0)


@every_fit
@pytest.mark.parametrize("layout", ["sorted", "unsorted", "groups", "batch"])
def test_any_thread_count_gives_the_same_bits(fit, layout):
    y, x, weights = draw(300_000, "hill", None if layout == "sorted" else "mostly zeros")
    groups = np.arange(len(y)) ** 2 % 1009 // 300 if layout == "groups" else None
    if layout == "batch":
        y, x, weights = (array.reshape(300, -1) for array in (y, x, weights))
    one, *others = (
        fit(y, x, weights=weights / 7, groups=groups, threads=threads) for threads in (1, 2, 5)
    )
    assert all(np.array_equal(other, one) for other in others)
