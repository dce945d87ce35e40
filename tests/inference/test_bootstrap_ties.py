"""Draws on repeated rows, and on a heap of tied rows, solve the problems of their multipliers."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf
from oracles.bootstrap import gradient_optimum, scores
from oracles.linear import check_loss
from support import fit_quietly, with_ones

ROWS = 3000


def repeated():
    """Return some 200 distinct rows, whose fit moves from draw to draw."""
    rng = np.random.default_rng(0)
    X = rng.integers([2, 3], size=(ROWS, 2)).astype(float)
    return X, np.round(X.sum(axis=1) + rng.normal(size=ROWS), 1), 0.4


def heaped(tau):
    """Return distinct X and a score. The flat fit at 0 holds from about the level 0.33."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, 2))
    return X, np.round(0.1 * X[:, 0] + rng.normal(size=ROWS)), tau


DATA = {"repeated": repeated, "firm heap": lambda: heaped(0.5), "loose heap": lambda: heaped(0.33)}


def drawn(data, kind, weighted, clustered, draws):
    X, y, tau = DATA[data]()
    rng = np.random.default_rng(1)
    w = rng.uniform(0.2, 3, ROWS) * (rng.random(ROWS) > 0.1) if weighted else np.ones(ROWS)
    cluster = rng.permutation(ROWS) % 90 if clustered else None
    fit = tf.quantile_regression(X, y, tau, weights=w if weighted else None)
    boot = fit.bootstrap(draws, kind, cluster, seed=4)
    multipliers = [boot.multipliers(k)[cluster if clustered else ...] for k in range(draws)]
    return X, y, w, fit, zip(boot.draws, multipliers, strict=True)


@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("kind", ["exponential", "pairs", "block"])
@pytest.mark.parametrize(("weighted", "clustered"), [(False, False), (True, False), (True, True)])
def test_draws_match_refits_of_the_rows_as_given(data, kind, weighted, clustered):
    X, y, w, fit, draws = drawn(data, kind, weighted, clustered, 30)
    for coef, m in draws:
        refit = tf.quantile_regression(X, y, fit.tau, weights=w * m, method="fn")
        loss = check_loss(with_ones(X), y, coef, fit.tau, w * m)
        assert float(loss) == pytest.approx(refit.loss, rel=1e-12)
        if refit.unique:
            assert_allclose(coef, refit.coef, atol=1e-10)


@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("clustered", [False, True])
def test_gradient_draws_match_highs(data, clustered):
    X, y, w, fit, draws = drawn(data, "gradient", True, clustered, 5)
    X = with_ones(X)
    for coef, m in draws:
        linear = (m * scores(fit.residuals, fit.tau, w)) @ X
        ours = check_loss(X, y, coef, fit.tau, w) + linear @ coef
        assert float(ours) == pytest.approx(gradient_optimum(X, y, fit.tau, w, linear), rel=1e-9)


def test_the_loose_heap_holds_some_draws_and_not_others():
    *_, fit, draws = drawn("loose heap", "exponential", False, False, 30)
    assert 0 < sum(np.array_equal(coef, fit.coef) for coef, _ in draws) < 30


@pytest.mark.parametrize("data", ["repeated", "firm heap"])
def test_pairs_that_miss_a_rare_category_lose_rank(data):
    X, y, tau = DATA[data]()
    rare = np.arange(ROWS) < 2
    X[rare], y[rare] = 0, 0
    fit = fit_quietly(np.column_stack([X, rare]), y, [tau, 0.55])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tf.BootstrapWarning)
        boot = fit.bootstrap(40, "pairs", seed=1)
    missed = [not boot.multipliers(draw)[rare].any() for draw in range(40)]
    assert boot.lost_rank == sum(missed) > 0
    assert_array_equal(np.isnan(boot.draws).all(axis=(1, 2)), missed)


def test_draws_in_several_batches_keep_their_numbers():
    rng = np.random.default_rng(0)
    pick = rng.integers(40_000, size=240_000)
    x, y = rng.normal(size=(2, 40_000))[:, pick]
    boot = tf.quantile_regression(x, y).bootstrap(230, seed=1)
    for draw in (0, 229):
        refit = tf.quantile_regression(x, y, weights=boot.multipliers(draw), method="pfn")
        assert_allclose(boot.draws[draw], refit.coef, atol=1e-12)
