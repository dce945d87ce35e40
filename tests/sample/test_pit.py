"""The level at which y lies, against closed forms, a slow definition and uniformity."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import taufit as tf

LEVELS = [0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97]


@pytest.mark.parametrize("tau", [LEVELS, [0.9, 0.1], [0.6, 0.99, 0.8, 0.6]])
def test_a_normal_law_is_exact_inside_and_in_the_tails(tau):
    rng = np.random.default_rng(0)
    law = stats.norm(rng.normal(size=(70_000, 1)), rng.lognormal(size=(70_000, 1)))
    y, quantiles = law.rvs((70_000, 1), rng), law.ppf(tau)
    before = quantiles.copy()
    for held in quantiles, np.asfortranarray(quantiles), pd.DataFrame(quantiles):
        assert_allclose(tf.pit(y[:, 0], held, tau), law.cdf(y)[:, 0], rtol=1e-9)
    assert_array_equal(quantiles, before)


def test_crossed_quantiles_are_sorted_and_interpolated_as_normal_scores():
    rng = np.random.default_rng(0)
    quantiles = rng.exponential(size=(200, 7))
    y = rng.uniform(quantiles.min(axis=1), quantiles.max(axis=1))
    scores = [np.interp(y[i], np.sort(quantiles[i]), stats.norm.ppf(LEVELS)) for i in range(200)]
    assert_allclose(tf.pit(y, quantiles, LEVELS), stats.norm.cdf(scores))


@pytest.mark.parametrize("row", [[0, 0, 0, 0, 1, 2, 2], [0, 1, 2, 2, 2, 2, 2], [1] * 7])
def test_with_heaps_it_rises_with_y_and_has_finite_z_scores(row):
    y = np.r_[-1e300, np.arange(-20, 40) / 10, 1e300]
    found = tf.pit(y, [row] * len(y), LEVELS)
    assert (np.diff(found) >= 0).all()
    assert np.isfinite(stats.norm.ppf(found)).all()
    tied = np.array(LEVELS)[np.equal(row, row[0])]
    assert found[y == row[0]] == pytest.approx((tied[0] + tied[-1]) / 2)


def test_missing_values_give_nan_and_bad_input_is_named():
    found = tf.pit([np.nan, 1, 1], [[0, 2], [0, np.nan], [0, 2]], [0.25, 0.75])
    assert_array_equal(found, [np.nan, np.nan, 0.5])
    for arguments, message in [
        (([1], [[0, 2]], [0.5, 0.5]), "two or more"),
        (([1], [[0, 2]], LEVELS), "2 column"),
        (([1, 2], [[0, 2]], [0.1, 0.9]), "1 rows, but y has 2"),
        (([1, 1], [[0, 2], [0, np.inf]], [0.1, 0.9]), "quantiles.*row 1"),
        (([np.inf], [[0, 2]], [0.1, 0.9]), "y .*row 0"),
        ((pd.Series([1], [7]), pd.DataFrame([[0, 2]]), [0.1, 0.9]), "different indexes"),
    ]:
        with pytest.raises(ValueError, match=message):
            tf.pit(*arguments)


@pytest.mark.parametrize(
    "fit",
    [
        lambda data: tf.rq("y ~ x", data, LEVELS),
        lambda data: tf.rq("y ~ s(x)", data, LEVELS),
        lambda data: tf.quantile_spline("y ~ x", data, LEVELS),
        lambda data: tf.quantile_process("y ~ x", data),
    ],
    ids=["linear", "additive", "spline", "process"],
)
def test_new_rows_of_a_fit_are_uniform(fit):
    rng = np.random.default_rng(0)
    x = rng.random(8000)
    data = pd.DataFrame({"x": x, "y": x + (1 + x) * rng.logistic(size=8000)})
    fitted, new = fit(data[:4000]), data[4000:]
    assert stats.kstest(fitted.pit(new, new.y), "uniform").statistic < 0.04
    y = np.r_[np.linspace(-25, 25, 500), np.nan, 0]
    found = fitted.pit({"x": [0.5] * 501 + [None]}, y)
    assert 0 < found[0] < 1e-6 < 1 - 1e-6 < found[499] < 1
    assert (np.diff(found[:500]) >= 0).all()
    assert np.isnan(found[500:]).all()


def test_inside_its_tails_the_process_gives_its_cdf():
    engel = tf.datasets.load_engel()
    process, y = tf.quantile_process(engel.data, engel.target), np.arange(480.0, 780, 20)
    assert_allclose(process.pit(np.full(len(y), 1000), y), process.cdf([1000], y)[0])


def test_one_level_and_a_path_have_none():
    engel = tf.datasets.load_engel()
    with pytest.raises(ValueError, match="two or more"):
        tf.quantile_regression(engel.data, engel.target).pit([1000], [600])
    with pytest.raises(tf.NotOfferedError):
        tf.lasso_path(engel.data, engel.target).pit([1000], [600])
