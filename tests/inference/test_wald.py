"""Wald tests, uniform bands and intervals for predictions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import taufit as tf
from support import fit_quietly, noisy_plane, with_ones


@pytest.fixture(scope="module")
def summary():
    return tf.quantile_regression(*noisy_plane(500, 3), [0.2, 0.5, 0.9]).summary("nid")


def statistic(R, r, coef, cov):
    return (R @ coef - r) @ np.linalg.solve(R @ cov @ R.T, R @ coef - r) / len(R)


def test_restrictions_at_each_level_and_at_all(summary):
    R, r = np.array([[0, 1, -1, 0], [0, 0, 0, 2]]), np.array([0, 2])
    each = summary.wald_test(R, r)
    expected = [statistic(R, r, summary.coef[k], summary.cov[k]) for k in range(3)]
    assert_allclose(each.statistic, expected)
    assert_allclose(each.p_value, stats.f.sf(expected, 2, 496))
    assert each.labels == ["tau = 0.2", "tau = 0.5", "tau = 0.9"]
    assert_allclose(summary.wald_test("x0 = x1, 2 * x2 = 2").statistic, expected)

    R, r = np.kron(np.eye(3), R), np.tile(r, 3)
    expected = statistic(R, r, summary.coef.ravel(), summary.joint_cov)
    for test in (summary.wald_test(R, r), summary.wald_test(R[:2, :4], r[:2], joint=True)):
        assert (test.statistic, test.df) == (pytest.approx(expected), (6, 496))


@pytest.mark.parametrize("options", [{}, {"se": "nid"}, {"cluster": np.arange(500) % 40}])
def test_one_name_is_the_t_test(options):
    summary = tf.quantile_regression(*noisy_plane(500, 3), [0.2, 0.5, 0.9]).summary(**options)
    assert_allclose(summary.wald_test("Intercept").p_value, summary.p_value[:, 0])


def test_equal_slopes(summary):
    steps = np.diff(np.eye(3), axis=0)
    coef, cov = summary.coef.ravel(), summary.joint_cov
    test = summary.equal_slopes_test()
    assert_allclose(test.statistic, statistic(np.kron(steps, np.eye(4)[1:]), 0, coef, cov))
    assert test.df == (6, 1494)
    each = [statistic(np.kron(steps, row), 0, coef, cov) for row in np.eye(4)[1:]]
    assert_allclose(summary.equal_slopes_test(joint=False).statistic, each)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 0, 0],), "4 columns, or 12"),
        (([[0, 1, 0, 0], [0, 2, 0, 0]],), "only 1 of the 2"),
        (([0, 0, 0, 0],), "only 0 of the 1"),
        (([0, np.nan, 0, 0],), "NaN"),
        (("x0", [1, 2]), "values must be"),
        (("income",), "neither among"),
        (("x0 * x1 = 1",), "neither among"),
    ],
)
def test_bad_restrictions_are_named(summary, arguments, message):
    with pytest.raises(ValueError, match=message):
        summary.wald_test(*arguments)


def test_what_cannot_be_tested_says_why():
    X, y = noisy_plane(200, 1)
    with pytest.raises(ValueError, match="several levels"):
        tf.quantile_regression(X, y).summary().equal_slopes_test()
    with pytest.raises(ValueError, match="intervals alone"):
        tf.quantile_regression(X, y).summary("rank").wald_test("x0")
    aliased = fit_quietly(np.c_[X, X], y, [0.3, 0.6]).summary()
    with pytest.raises(ValueError, match="aliased"):
        aliased.wald_test("x1")
    assert aliased.equal_slopes_test().df[0] == 1


def test_the_uniform_band_holds_its_share_of_the_joint_distribution(summary):
    lower, upper = summary.uniform_band()
    assert np.all((lower < summary.lower) & (summary.upper < upper))
    rng = np.random.default_rng(0)
    draws = rng.multivariate_normal(summary.coef.ravel(), summary.joint_cov, 40_000)
    draws = draws.reshape(-1, 3, 4)
    assert_allclose(((lower < draws) & (draws < upper)).all(axis=1).mean(axis=0), 0.95, atol=0.006)


def test_at_one_level_the_band_is_the_interval():
    one = tf.quantile_regression(*noisy_plane(200, 1)).summary()
    assert_allclose(one.uniform_band(), [one.lower, one.upper])


def test_intervals_for_predictions(summary):
    new = np.random.default_rng(1).normal(size=(300, 3))
    rows = with_ones(new)
    half = stats.t.ppf(0.975, 496) * np.sqrt(np.einsum("ip,kpq,iq->ik", rows, summary.cov, rows))
    centre = rows @ summary.coef.T
    assert_allclose(summary.quantile_interval(new), [centre - half, centre + half])


def test_default_intervals_for_predictions_follow_the_coefficients_that_they_use():
    X, y = noisy_plane(500, 1)
    rare = np.arange(500) < 6
    summary = tf.quantile_regression(np.c_[rare, ~rare, X], y, fit_intercept=False).summary()
    assert_allclose(summary.quantile_interval(np.eye(3)), [summary.lower, summary.upper], 1e-3)


@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_intervals_for_predictions_keep_their_digits_on_timestamps(unit):
    X, y = noisy_plane(500, 1)
    X = np.round(X * 100)
    lower, upper = tf.quantile_regression(X, y).summary("nid").quantile_interval(X)
    moved = tf.quantile_regression(X + 1.7e9, y * unit).summary("nid").quantile_interval(X + 1.7e9)
    assert_allclose((moved[1] - moved[0]) / unit, upper - lower, rtol=1e-6)


def test_the_default_finds_that_engels_slopes_differ():
    engel = tf.datasets.load_engel()
    fit = tf.quantile_regression(engel.data, engel.target, [0.1, 0.25, 0.5, 0.75, 0.9])
    assert fit.summary().equal_slopes_test().p_value < 0.05


def test_default_tests_and_contrasts_across_levels_hold_their_size_and_have_power():
    rng, found = np.random.default_rng(0), []
    for _ in range(300):
        x = rng.lognormal(0, 0.7, 200)
        fit = tf.quantile_regression(x, (1 + x) * rng.normal(size=200), [0.1, 0.5, 0.9])
        summary, gap = fit.summary(), stats.norm.ppf(0.9)
        true = summary.wald_test(np.kron(np.diff(np.eye(3), axis=0), [0, 1]), gap)
        contrast = summary.contrast(0.9, 0.1, "x0")
        covered = contrast.lower < 2 * gap < contrast.upper
        found.append([true.p_value < 0.05, summary.equal_slopes_test().p_value < 0.05, covered])
    size, power, coverage = np.mean(found, axis=0)
    assert size <= 0.08
    assert power >= 0.6
    assert coverage >= 0.9


def test_one_noisy_coefficient_does_not_make_a_joint_test_reject():
    rng, rejected = np.random.default_rng(0), []
    steps = np.kron(np.diff(np.eye(3), axis=0), np.eye(4)[1:])
    true_steps = np.tile([0, 9 * stats.norm.ppf(0.9), 0], 2)
    for _ in range(400):
        X = np.c_[rng.random((300, 2)) < [0.3, 0.1], rng.normal(size=300)]
        fit = tf.quantile_regression(X, (1 + 9 * X[:, 1]) * rng.normal(size=300), [0.1, 0.5, 0.9])
        rejected.append(fit.summary().wald_test(steps, true_steps).p_value < 0.05)
    assert np.mean(rejected) <= 0.08
