"""Isotonic distributional regression against its definition: one isotonic fit a threshold."""

import json
import pickle
from fractions import Fraction

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn.isotonic import IsotonicRegression

import taufit as tf

WEIGHTS = st.sampled_from([0, 1, 1, 1, 2, 3, 0.25, 0.01, 1e6])
ROWS = st.lists(st.tuples(st.integers(0, 7), st.integers(-3, 6), WEIGHTS), min_size=1, max_size=14)
SOME = ROWS.filter(lambda rows: any(row[2] for row in rows))
LEVELS = np.array([0.013, 0.2113, 0.5017, 0.8731])


def rain(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, n)
    return x, np.maximum(rng.gamma(1 + x / 2) - 1.5, 0)


def defined(rows, at, threshold):
    """The least of the greatest shares of y <= threshold around a fitted x."""

    def share(low, high):
        inside = [(y <= threshold, Fraction(w)) for x, y, w in rows if low <= x <= high]
        return sum(below * w for below, w in inside) / sum(w for _, w in inside)

    ends = {x for x, _, w in rows if w}
    return float(min(max(share(a, b) for b in ends if b >= at) for a in ends if a <= at))


def by_thresholds(x, y, at, weights=None):
    fit = IsotonicRegression(increasing=False, out_of_bounds="clip").fit
    return np.column_stack([fit(x, 1.0 * (y <= z), weights).predict(at) for z in np.unique(y)])


@given(SOME, st.integers(-2, 30), st.integers(-8, 14), st.sampled_from([1, -1]))
def test_each_reading_is_its_definition(rows, quarter, half, sign):
    x, y, weights = map(np.array, zip(*rows, strict=True))
    law = tf.isotonic_distribution(sign * x, y, weights=weights, increasing=sign > 0)
    fitted, at, seen = np.unique(x[weights > 0]), quarter / 4, half / 2
    grid = np.arange(-10, 16) / 2
    cdf = np.array([np.interp(at, fitted, [defined(rows, k, z) for k in fitted]) for z in grid])
    assert_array_equal(law.support, np.unique(y[weights > 0]))
    assert_allclose(law.cdf(sign * at, grid), cdf, atol=1e-12)
    assert_array_equal(law.quantile(sign * at, LEVELS), grid[np.searchsorted(cdf, LEVELS)])
    assert law.crps(sign * at, seen) == pytest.approx(((cdf - (grid >= seen)) ** 2).sum() / 2)
    below, through = cdf[half + 9 : half + 11]
    assert law.pit(sign * at, seen, randomize=False) == pytest.approx(through, abs=1e-12)
    assert below - 1e-12 <= law.pit(sign * at, seen) <= through + 1e-12


@pytest.mark.parametrize("digits", [0, 1, 12])
@pytest.mark.parametrize("noise", [0, 0.01, 1, 100])
def test_many_rows_agree_with_a_fit_for_each_threshold(digits, noise):
    rng = np.random.default_rng(1)
    x, weights, at = rng.normal(size=500), rng.random(500), rng.normal(size=300)
    x, y = x.round(digits + 1), (x + noise * rng.normal(size=500)).round(digits)
    law, cdf = tf.isotonic_distribution(x, y, weights=weights), by_thresholds(x, y, at, weights)
    assert_allclose(law.cdf(at, law.support), cdf, atol=1e-12)
    seen = rng.choice(y, 300)
    gaps = (cdf - (law.support >= seen[:, None]))[:, :-1] ** 2
    assert_allclose(law.crps(at, seen), gaps @ np.diff(law.support), atol=1e-10)


def test_quantiles_are_the_isotonic_quantile_fits_on_any_number_of_threads():
    x, y = rain(60_000)
    fits = [tf.isotonic_regression(y, x, loss="quantile", tau=tau) for tau in LEVELS / 1.0000001]
    one, two = (tf.isotonic_distribution(x, y, threads=threads) for threads in (1, 2))
    assert_array_equal(two.quantile(x, LEVELS / 1.0000001).T, fits)
    assert_array_equal(one.crps(x, y, threads=1), two.crps(x, y, threads=2))


def test_the_pit_of_new_rows_is_uniform_despite_a_mass_at_zero():
    law = tf.isotonic_distribution(*rain(100_000))
    assert stats.kstest(law.pit(*rain(3000, 1)), "uniform").pvalue > 0.01


def test_weights_are_repeats_and_order_dtype_and_unit_do_not_matter():
    x, y = (column.astype(np.float32) for column in rain(200))
    counts = np.arange(200) % 3
    expected = tf.isotonic_distribution(x.astype(float), y.astype(float), weights=counts)
    repeated = tf.isotonic_distribution(x.repeat(counts)[::-1], pd.Series(y.repeat(counts)[::-1]))
    assert_allclose(repeated.cdf(x, y), expected.cdf(x, y), atol=1e-14)
    moved = tf.isotonic_distribution(x, 1e9 + y.astype(float), weights=counts * 1e-200)
    assert_allclose(moved.crps(x, 1e9 + y.astype(float)), expected.crps(x, y), atol=1e-6)


def test_constant_columns():
    assert tf.isotonic_distribution([1, 2, 3], [5, 5, 5]).crps(9, 7) == 2
    assert_array_equal(tf.isotonic_distribution([1, 1], [3, 4]).cdf(0, [2, 3, np.inf]), [0, 0.5, 1])


def test_it_saves_draws_and_takes_dask():
    x, y = rain(300)
    law = tf.isotonic_distribution(x, y)
    on_dask = tf.isotonic_distribution(da.from_array(x, 70), da.from_array(y, 70))
    for other in (tf.from_json(law.to_json()), pickle.loads(pickle.dumps(law)), on_dask):
        assert_array_equal(other.cdf(x, y), law.cdf(x, y))
    lazy = law.quantile(da.from_array(x, 70), LEVELS)
    assert_array_equal(lazy.compute(), law.quantile(x, LEVELS))
    line = law.plot(Figure().subplots(), tau=0.5).lines[0]
    assert_array_equal(line.get_ydata(), law.quantile(line.get_xdata(), 0.5))
    with pytest.raises(ValueError, match=r"length|rows"):
        tf.from_json(json.dumps(json.loads(law.to_json()) | {"y": [1.0]}))


LAW = tf.isotonic_distribution([1, 2], [3, 4])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tf.isotonic_distribution([1, np.nan], [1, 2]), "x contains NaN.* row 1"),
        (lambda: tf.isotonic_distribution([1, 2], [np.inf, 2]), "y contains infinity"),
        (lambda: tf.isotonic_distribution([1, 2], [1, 2], weights=[0, 0]), "all zero"),
        (lambda: tf.isotonic_distribution([1, 2], [1, 2], weights=[1, -1]), "negative"),
        (lambda: tf.isotonic_distribution([], []), "no rows|empty"),
        (lambda: LAW.cdf(1, [np.nan]), "thresholds"),
        (lambda: LAW.quantile(np.nan, 0.5), "x"),
        (lambda: LAW.quantile(1, 1.0), "tau"),
        (lambda: LAW.crps([1, 2], [1, 2, 3]), "x has 2 rows, but y has 3"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
