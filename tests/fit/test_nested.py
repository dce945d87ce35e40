"""Tests of nested models: what counts as nested, and the rank-score test by its definition."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import lsq_linear

import taufit as tf
from support import fit_quietly, noisy_plane, tied_counts, with_ones

each_test = pytest.mark.parametrize(
    "options",
    [{"se": "nid"}, {"se": "ker"}, {"test": "rank"}, {"test": "rank", "iid": False}],
    ids=str,
)


@each_test
def test_only_the_spans_of_the_models_matter(options):
    X, y = noisy_plane(400, 4)
    y -= X[:, 2:].sum(axis=1)

    def statistic(smaller, larger, intercepts=(True, True)):
        fits = [
            fit_quietly(x, y, [0.31, 0.62], fit_intercept=intercept)
            for x, intercept in zip((smaller, larger), intercepts, strict=True)
        ]
        test = tf.nested_test(*fits, **options)
        assert test.df == (2, 395)
        return test.statistic

    expected = statistic(X[:, :2], X)
    mixed = X @ np.random.default_rng(0).normal(size=(4, 4)) * [1e-30, 1, 1e5, 1e40]
    for arguments in (
        (X[:, [1, 0]], X[:, [3, 0, 2, 1]]),
        (X[:, [0, 0, 1]], X[:, [0, 1, 1, 2, 3]]),
        (X[:, :2], mixed),
        (X[:, :2] * [1, 1e-9] + [0, 1e-8], X + np.array([0, 0, 1e4, 0])),
        (3 * with_ones(X[:, :2]), X, (False, True)),
        (X[:, :2], with_ones(X)[:, ::-1], (True, False)),
    ):
        assert_allclose(statistic(*arguments), expected, rtol=1e-6)


@each_test
def test_a_coarse_factor_is_nested_in_a_fine_one(options):
    rng = np.random.default_rng(0)
    group, y = rng.integers(0, 4, 501), rng.normal(size=501)
    coarse = tf.quantile_regression(group >= 2, y, 0.413)
    fine = tf.quantile_regression(group[:, None] == [1, 2, 3], y, 0.413)
    added = tf.quantile_regression(np.column_stack([group >= 2, group == 1, group == 3]), y, 0.413)
    found, expected = (tf.nested_test(coarse, larger, **options) for larger in (fine, added))
    assert_allclose(found.statistic, expected.statistic, rtol=1e-8)


def test_the_wald_test_takes_clusters():
    X, y = noisy_plane(600, 3)
    smaller, larger = tf.quantile_regression(X[:, :1], y), tf.quantile_regression(X, y)
    cluster = np.arange(600) % 50
    test = tf.nested_test(smaller, larger, cluster=cluster)
    expected = larger.summary(cluster=cluster).wald_test(["x1", "x2"])
    assert (test.statistic, test.df) == (expected.statistic, expected.df)
    assert test.df[1] < 50


@pytest.mark.parametrize("seed", range(6))
def test_with_ties_the_statistic_is_the_least_of_any_optimal_dual(seed):
    X, y = tied_counts(300, 4, seed)
    w, tau = np.random.default_rng(seed).integers(1, 4, 300), 0.3 + 0.1 * seed
    smaller, larger = (tf.quantile_regression(x, y, tau, weights=w) for x in (X[:, :1], X))
    design, tied, dual = with_ones(X), smaller.residuals == 0, smaller.dual
    # The first two scores must be zero, which a heavy penalty enforces.
    axes = np.linalg.qr(design * w[:, None])[0].T / w * np.array([[1e4], [1e4], [1], [1], [1]])
    bounds = w[tied] * (tau - 1), w[tied] * tau
    least = lsq_linear(axes[:, tied], -axes[:, ~tied] @ dual[~tied], bounds, "bvls", tol=1e-14)
    found = tf.nested_test(smaller, larger, "rank").statistic
    assert_allclose(found, 2 * least.cost / (3 * tau * (1 - tau)), rtol=1e-5, atol=1e-10)


def test_a_restriction_that_the_larger_fit_meets_is_not_rejected():
    rng = np.random.default_rng(0)
    X, y = rng.random((5000, 3)) < 0.5, rng.poisson(2, 5000)
    smaller, larger = tf.quantile_regression(X[:, :0], y), tf.quantile_regression(X, y)
    assert not larger.coef[1:].any()
    assert tf.nested_test(smaller, larger, "rank").p_value == 1


def test_the_rank_test_holds_its_level():
    rng, p_values = np.random.default_rng(0), []
    for _ in range(400):
        X = rng.normal(size=(80, 3))
        y = X[:, 0] + rng.standard_cauchy(80)
        fits = (tf.quantile_regression(x, y, 0.7) for x in (X[:, :1], X))
        p_values.append(tf.nested_test(*fits, "rank").p_value)
    assert 0.06 < np.mean(np.array(p_values) < 0.1) < 0.14


@pytest.mark.parametrize("test", ["wald", "rank"])
def test_fits_that_are_not_nested_are_refused(test):
    X, y = noisy_plane(60, 3)
    fit, x = tf.quantile_regression, X[:, :1].copy()
    larger, stale = fit(X, y), fit(x, y)
    x[0] += 1
    for smaller, message in (
        (fit(X[:, :1], y, 0.4), "different levels"),
        (fit(X[1:, :1], y[1:]), "different rows: 59 and 60"),
        (fit(X[:, :1], y + (np.arange(60) == 7)), "different responses, first at row 7"),
        (fit(X[:, :1], y, weights=np.arange(1, 61)), "different weights, first at row 1"),
        (fit(X[:, :1] ** 2, y), "not nested: column 'x0'"),
        (fit(X[:, :1] + 1e-6 * y[:, None], y), "not nested"),
        (fit(np.column_stack([X, X**2]), y), "smaller fit first"),
        (fit(2 * X, y), "same model"),
        (pickle.loads(pickle.dumps(fit(X[:, :1], y))), "training rows"),
        (stale, "changed"),
    ):
        with pytest.raises(ValueError, match=message):
            tf.nested_test(smaller, larger, test)


def test_options_that_do_not_apply_are_refused():
    X, y = noisy_plane(60, 2)
    fits = tf.quantile_regression(X[:, :1], y), tf.quantile_regression(X, y)
    with pytest.raises(ValueError, match="cluster does not apply to test='rank'"):
        tf.nested_test(*fits, "rank", cluster=np.arange(60))
    with pytest.raises(ValueError, match="iid does not apply"):
        tf.nested_test(*fits, iid=False)
    with pytest.raises(ValueError, match="test must be"):
        tf.nested_test(*fits, "score")
    with pytest.raises(TypeError, match="smaller must be a QuantileFit"):
        tf.nested_test(X, fits[1])
