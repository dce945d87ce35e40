"""Fits with many columns are exact, and leave few pivots to the simplex."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import Bounds, LinearConstraint

import taufit as tf
from hard_cases import Case
from oracles.linear import loss_tolerance, optimal_loss
from oracles.restricted import Problem
from support import assert_certified, assert_same_bits, fit_case


def mixed(n, p, tau=0.5, seed=0):
    """Correlated, skewed and binary columns, with heavy-tailed noise of unequal scale."""
    rng = np.random.default_rng(seed)
    X = 0.7 * (rng.normal(size=(n, p)) + rng.normal(size=(n, 1)))
    X[:, 1::3] = np.exp(X[:, 1::3])
    X[:, 2::3] = rng.random(X[:, 2::3].shape) < 0.2
    X[:, 0] = 1
    return Case(X, X.sum(axis=1) + (1 + X[:, 1]) * rng.standard_t(3, n), tau)


def grouped(n, p):
    """Dummies for groups of four, each with its own noise: the median of each is not unique."""
    rng = np.random.default_rng(1)
    group = np.arange(n) // 4 % p
    return Case(1.0 * (group[:, None] == np.arange(p)), rng.normal(size=n) * 1.05**group)


def rounded(n, p):
    case = mixed(n, p)
    return Case(case.X, np.round(np.clip(case.y - case.X.sum(axis=1), -4, 4) / 3))


def weighted(n, p):
    case, rng = mixed(n, p), np.random.default_rng(2)
    return Case(case.X, case.y, 0.3, rng.lognormal(0, 2, n) * (rng.random(n) < 0.9))


def on_a_plane(n, p):
    X = np.round(3 * mixed(n, p).X)
    return Case(X, X.sum(axis=1))


def nearly_collinear(n, p):
    """Pairs of columns that differ by 2^-16 of their size: too little for single precision."""
    case = mixed(n, p)
    plain = np.round(16 * case.X)
    X = plain.copy()
    X[:, 3::3] += 2.0**16 * plain[:, 1:-2:3]
    return Case(X, case.y, 0.6, well_scaled=(plain, case.y, 1.0))


def in_odd_units(n, p):
    case = mixed(n, p)
    X = case.X * 2.0 ** np.linspace(-200, 200, p).round()
    return Case(X, case.y * 2.0**-150, 0.6, well_scaled=(case.X, case.y, 2.0**-150))


@pytest.mark.parametrize("n", [130, 640])
@pytest.mark.parametrize(
    "make", [mixed, rounded, weighted, on_a_plane, nearly_collinear, in_odd_units]
)
def test_the_loss_is_that_of_a_linear_program(make, n):
    case = make(n, 80)
    fit = fit_case(case, "fn")
    assert fit.iterations > 0
    assert_certified(case, fit)
    assert abs(fit.loss - optimal_loss(case)) <= loss_tolerance(case, fit.coef)


@pytest.mark.parametrize("n", [320, 1920])
def test_of_several_optima_it_is_the_one_that_the_simplex_chooses(n):
    case = grouped(n, 80)
    fit = fit_case(case, "fn")
    assert_certified(case, fit)
    assert not fit.unique
    assert_allclose(fit.coef, fit_case(case, "br").coef, rtol=1e-12)


@pytest.mark.parametrize("tau", [0.02, 0.5, 0.9])
@pytest.mark.parametrize("n", [330, 900, 6000])
def test_few_pivots_are_left(n, tau):
    case = mixed(n, 300, tau)
    fit = fit_case(case, "auto")
    assert_certified(case, fit)
    assert fit.method == "fn"
    assert fit.iterations < 30
    assert fit.pivots < 100


def test_values_beyond_single_precision_change_nothing():
    case = mixed(800, 80)
    fit = fit_case(case, "fn")
    y = np.where(fit.residuals > np.quantile(fit.residuals, 0.99), 1e200, case.y)
    assert_allclose(fit_case(Case(case.X, y), "fn").coef, fit.coef, rtol=1e-9)


def test_an_aliased_column_is_found_among_many():
    case = mixed(600, 150)
    case.X[:, 100] = case.X[:, 7] - case.X[:, 98]
    fit = fit_case(case, "auto")
    assert np.flatnonzero(fit.aliased).tolist() == [100]
    assert_certified(case, fit)


def test_threads_change_no_bit():
    case = mixed(2500, 300)
    one, two = (tf.quantile_regression(case.X[:, 1:], case.y, 0.8, threads=k) for k in (1, 2))
    assert_same_bits(one, two)


@pytest.mark.parametrize(("levels", "method"), [(3, "fn"), (99, "br")])
def test_only_close_levels_are_swept_by_the_simplex(levels, method):
    case, taus = mixed(500, 128), np.arange(1, levels + 1) / (levels + 1)
    fit = tf.quantile_regression(case.X[:, 1:], case.y, taus)
    assert fit.method == method
    assert_allclose(fit.loss[levels // 2], float(optimal_loss(case)), rtol=1e-9)


@pytest.mark.parametrize(
    "terms",
    [
        {"l1": 1e-3},
        {"bounds": Bounds(0.5, 1.2)},
        {"constraints": LinearConstraint(np.eye(110)[1:4] - np.eye(110)[5:8], 2, np.inf)},
    ],
    ids=["penalty", "bounds", "constraints"],
)
def test_pinned_rows_give_the_optimum_of_a_linear_program(terms):
    case = mixed(300, 110)
    fit = tf.quantile_regression(case.X[:, 1:], case.y, method="fn", **terms)
    problem = Problem(case.X[:, 1:], case.y, 0.5, **terms)
    assert fit.iterations > 0
    assert_allclose(problem.objective(fit.coef), problem.optimum(), rtol=1e-9)
