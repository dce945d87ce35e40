"""Large sets of effects that link each other, and panels whose optima are many or heavily tied."""

import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import linprog
from scipy.sparse.linalg import lsqr

import taufit as tf
from oracles.sparse import assert_proved, dummies, full_design, least_objective
from taufit._training.within import partial_out


def jobs(links="random", workers=4000, firms=1000, spell=4, seed=0):
    """Return X, workers and firms, and y. At this size the firms' factor would fill in."""
    rng = np.random.default_rng(seed)
    shares = rng.pareto(2.0, firms) + 0.5 if links == "skewed" else np.ones(firms)
    first, second = rng.choice(firms, (2, workers), p=shares / shares.sum())
    if links == "regions":
        second = np.where(np.arange(workers) < 3, second, second // 2 * 2 + first % 2)
    if links == "chain":
        second = np.where(first < 200, first + 1, np.maximum(second, 200))
    worker = np.repeat(np.arange(workers), spell)
    firm = np.where(rng.random(len(worker)) < 0.4, second[worker], first[worker])
    X = rng.normal(size=(len(worker), 2))
    effects = rng.normal(size=workers)[worker] + rng.normal(size=firms)[firm]
    return X, [worker, firm], X.sum(axis=1) + effects + rng.normal(size=len(worker))


def test_workers_and_firms_against_highs():
    X, sets, y = jobs(workers=3000, spell=3)
    fit = tf.quantile_regression(X, y, 0.3, absorb=sets)
    assert fit.loss == pytest.approx(least_objective(full_design(X, sets), y, 0.3, None), rel=1e-9)


@pytest.mark.parametrize("links", ["random", "skewed", "regions", "chain"])
@pytest.mark.parametrize("case", ["median", "tail", "whole", "weights", "years"])
def test_workers_and_firms_are_proved(links, case):
    X, sets, y = jobs(links, workers=8000, firms=1600)
    rng = np.random.default_rng(1)
    weights = (
        rng.lognormal(0, 2, len(y)) * (rng.random(len(y)) < 0.9) if case == "weights" else None
    )
    sets += [np.arange(len(y)) % 4] if case == "years" else []
    y = y.round() if case == "whole" else y
    fit = tf.quantile_regression(
        X, y, 0.95 if case == "tail" else 0.5, weights=weights, absorb=sets
    )
    assert_proved(fit, X, sets, y, weights)


def test_threads_and_the_order_of_the_rows_do_not_change_the_optimum():
    X, sets, y = jobs(workers=8000, firms=1600)
    one, many = (tf.quantile_regression(X, y, absorb=sets, threads=t) for t in (1, 3))
    np.testing.assert_array_equal(one.residuals, many.residuals)
    order = np.random.default_rng(0).permutation(len(y))
    other = tf.quantile_regression(X[order], y[order], absorb=[codes[order] for codes in sets])
    np.testing.assert_allclose(other.residuals, one.residuals[order], atol=1e-9)


def test_of_many_optima_the_lowest_mean_is_chosen():
    X, sets, y = jobs(workers=1000, firms=300)
    fit, Z = tf.quantile_regression(X, y, absorb=sets), full_design(X, sets)
    # The optima are the fits that leave each row on the side that its dual allows.
    above, below = fit.dual > 0.5 - 1e-9, fit.dual < 1e-9 - 0.5
    on = ~above & ~below
    sides, limits = sp.vstack([Z[above], -Z[below]]), np.r_[y[above], -y[below]]
    lowest = linprog(Z.sum(axis=0), sides, limits, Z[on], y[on], bounds=(None, None))
    assert not fit.unique
    assert (y - fit.residuals).sum() == pytest.approx(lowest.fun, abs=1e-6)


def test_of_many_optima_the_dense_fits_is_chosen():
    X, sets, y = jobs(workers=400, firms=100)
    Z = sp.hstack([dummies(sets[0]), dummies(sets[1])[:, 1:], X]).toarray()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tf.CollinearityWarning)
        dense = tf.quantile_regression(Z, y, fit_intercept=False)
    fit = tf.quantile_regression(X, y, absorb=sets)
    np.testing.assert_allclose(fit.residuals, dense.residuals, atol=1e-8)


@pytest.mark.parametrize("links", ["random", "regions", "chain"])
def test_partialling_out_is_least_squares(links):
    X, sets, y = jobs(links, workers=8000, firms=1600)
    sets.append(np.arange(len(y)) % 4)
    weights = np.random.default_rng(1).lognormal(size=len(y))
    codes = [np.unique(labels, return_inverse=True)[1] for labels in sets]
    left = partial_out(codes, weights, y[None].copy(), None)[0]
    Z, root = full_design(X[:, :0], sets), np.sqrt(weights)
    Z = Z @ sp.diags_array((Z.T @ weights) ** -0.5)
    effects = lsqr(sp.diags_array(root) @ Z, root * y, atol=1e-14, btol=1e-14, conlim=0)[0]
    np.testing.assert_allclose(left, y - Z @ effects, atol=1e-8)


@pytest.mark.parametrize("seed", range(8))
def test_trade_flows_take_few_pivots_on_every_seed(seed):
    rng, (origin, to, year) = np.random.default_rng(seed), np.indices((24, 24, 10)).reshape(3, -1)
    sets = [24 * origin + to, 10 * origin + year, 10 * to + year]
    X = rng.normal(size=(len(to), 2))
    y = X.sum(axis=1) + sum(rng.normal(size=576)[s] for s in sets) + rng.normal(size=len(to))
    fit = tf.quantile_regression(X, y, absorb=sets)
    assert_proved(fit, X, sets, y)
    assert fit.pivots < 100


@pytest.mark.parametrize("tau", [0.001, 0.999, 0.9999])
def test_pairs_of_zeros_take_few_pivots_in_the_tails(tau):
    rng = np.random.default_rng(0)
    X, sets = rng.normal(size=(40_000, 2)), [np.arange(40_000) // 2]
    y = np.where(rng.random(len(X)) < 0.95, 0, rng.exponential(size=len(X)))
    fit = tf.quantile_regression(X, y, tau, absorb=sets)
    assert_proved(fit, X, sets, y)
    assert fit.pivots < 40
