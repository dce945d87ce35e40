"""Tests on the whole process: their definition, invariance, size and power."""

import numpy as np
import pytest
from scipy import stats

import taufit as tf

LEVELS = [0.1, 0.3, 0.5, 0.7, 0.9]
NULLS = ["no effect", "location", "location-scale", "dominance"]


def sample(rows=800, seed=0):
    rng = np.random.default_rng(seed)
    return np.c_[rng.random(rows) < 0.5, rng.normal(size=rows)], rng.normal(size=rows)


def test_the_p_value_is_the_chance_of_a_larger_t():
    summary = tf.quantile_regression(*sample(), LEVELS).summary("ker")
    cov, slopes = summary.joint_cov[1::3, 1::3], summary.coef[:, 1]
    for null, across in ("no effect", np.eye(5)), ("location", np.eye(5) - 0.2):
        own = across @ cov @ across
        deviations = np.sqrt(own.diagonal())
        t = np.abs(across @ slopes / deviations)
        normals = np.random.default_rng(1).multivariate_normal(np.zeros(5), own, 100_000)
        test = summary.process_test(null, "x0")
        assert (test.statistic, test.tau) == (pytest.approx(t.max()), LEVELS[t.argmax()])
        larger = np.abs(normals / deviations).max(axis=1) > t.max()
        assert test.p_value == pytest.approx(larger.mean(), abs=0.02)


def test_one_level_gives_the_t_test():
    summary = tf.quantile_regression(*sample()).summary("ker", np.arange(800) % 40)
    each = summary.process_test("no effect", joint=False)
    np.testing.assert_allclose(each.p_value, summary.p_value[1:])
    assert each.labels == ["x0", "x1"]
    assert "largest t" in repr(each)
    one_sided = summary.process_test("dominance", joint=False).p_value
    np.testing.assert_allclose(one_sided, stats.t.cdf(summary.t_value[1:], 39))


@pytest.mark.parametrize("null", NULLS)
def test_units_origins_the_order_of_levels_and_saving_change_nothing(null):
    X, y = sample()
    plain = tf.quantile_regression(X, y, LEVELS).summary("ker")
    moved = tf.quantile_regression((X + 50) * [1e-6, 1e6], 1e9 * y, LEVELS[::-1]).summary("ker")
    expected = plain.process_test(null)
    for summary in plain, moved, tf.from_json(plain.to_json()):
        test = summary.process_test(null)
        assert test.statistic == pytest.approx(expected.statistic, rel=1e-6)
        assert test.p_value == pytest.approx(expected.p_value, abs=2e-4)


@pytest.mark.parametrize("options", [{}, {"se": "boot", "seed": 1}])
def test_each_test_rejects_what_it_should(options):
    X, noise = sample(5000)

    def rejected(effect):
        summary = tf.quantile_regression(X, noise + X[:, 0] * effect, LEVELS).summary(**options)
        return [null for null in NULLS if summary.process_test(null).p_value < 0.01]

    assert rejected(0) == []
    assert rejected(1) == ["no effect"]
    assert rejected(-1) == ["no effect", "dominance"]
    assert rejected(3 + noise) == ["no effect", "location"]
    assert rejected(0.8 * np.abs(noise)) == ["no effect", "location", "location-scale"]


def test_the_size_holds_with_twenty_clusters():
    codes, rejections = np.arange(800) % 20, np.zeros(len(NULLS))
    for seed in range(100):
        X, noise = sample(seed=seed)
        y = noise + 0.5 * np.random.default_rng(seed + 100).normal(size=20)[codes]
        summary = tf.quantile_regression(X, y, LEVELS).summary(cluster=codes)
        rejections += [summary.process_test(null).p_value < 0.05 for null in NULLS]
    assert rejections.mean() <= 8


def test_what_cannot_be_tested_is_named():
    X, y = sample()
    two = tf.quantile_regression(X, y, [0.3, 0.7])
    with pytest.raises(ValueError, match="at least 3"):
        two.summary().process_test("location-scale")
    with pytest.raises(ValueError, match="a slope"):
        two.summary().process_test("location", "Intercept")
    with pytest.raises(ValueError, match="null must be"):
        two.summary().process_test("scale")
    with pytest.raises(tf.NotOfferedError, match="intervals alone"):
        two.summary("rank").process_test("location")
    within = tf.quantile_regression(X, y, LEVELS, absorb=np.arange(800) % 4).summary()
    assert within.process_test("location").p_value > 0.01
    with pytest.raises(tf.NotOfferedError, match="fixed effects"):
        within.process_test("location-scale")
