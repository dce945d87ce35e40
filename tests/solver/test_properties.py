"""Equivariance and invariance, on smooth, tied and degenerate data of every size."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import taufit as tf
from hard_cases import Case
from support import METHODS, assert_certified, fit_quietly, noisy_plane, tied_counts, with_ones

# From this many rows up, "pfn" must set most rows aside rather than solve them all.
PREPROCESSED_ROWS = 30_000


def small_integers(n, p, seed):
    rng = np.random.default_rng(seed)
    return rng.integers(-2, 3, (n, p)).astype(float), rng.integers(-3, 4, n).astype(float)


def repeated_rows(n, p, seed):
    X, y = noisy_plane(4 * p + 4, p, seed)
    rows = np.random.default_rng(seed).integers(len(y), size=n)
    return X[rows], y[rows]


def mostly_on_a_plane(n, p, seed):
    X, noise = small_integers(n, p, seed)
    return X, X.sum(axis=1) + noise * (np.random.default_rng(seed + 1).random(n) < 0.3)


@dataclass(frozen=True)
class Problem:
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    tau: float
    method: str

    def fit(self, **changes):
        new = replace(self, **changes)
        return fit_quietly(new.X, new.y, new.tau, weights=new.weights, method=new.method)


def make_problem(make, n, p, seed, weighted, tau, method):
    weights = None
    if weighted:
        weights = np.random.default_rng(seed + 2).integers(0, 4, n).astype(float)
        weights[0] = 1
    if method == "br":
        n = min(n, 3000)
    return Problem(*make(n, p, seed), weights if weights is None else weights[:n], tau, method)


seeds = st.integers(0, 2**32)
problems = st.builds(
    make_problem,
    st.sampled_from([noisy_plane, tied_counts, small_integers, repeated_rows, mostly_on_a_plane]),
    st.integers(1, 30) | st.integers(31, 1000) | st.integers(PREPROCESSED_ROWS, 40_000),
    st.integers(1, 5),
    seeds,
    st.booleans(),
    # Levels with few bits make exact ties between optima common, and 1 - tau exact.
    st.sampled_from([0.25, 0.5, 0.75]) | st.integers(1, 1023).map(lambda k: k / 1024),
    st.sampled_from(METHODS),
)
factors = st.sampled_from([2.0**-30, 1e-7, 0.3, 7.0, 1e9])


def assert_close(actual, expected):
    """Compare values on the scale of the data, which is about 1."""
    assert_allclose(actual, expected, rtol=1e-9, atol=1e-9)


def assert_same_solution(fit, expected):
    assert_close(fit.coef, expected.coef)
    assert_close(fit.loss, expected.loss)
    assert fit.unique == expected.unique
    assert fit.aliased.tolist() == expected.aliased.tolist()


def test_the_large_problems_are_really_preprocessed():
    fit = tf.quantile_regression(*noisy_plane(PREPROCESSED_ROWS, 5), method="pfn")
    assert 0 < fit.band_size < PREPROCESSED_ROWS / 2


@given(problems)
def test_every_fit_is_certified(problem):
    case = Case(with_ones(problem.X), problem.y, problem.tau, problem.weights)
    assert_certified(case, problem.fit())


@given(problems, st.sampled_from(["auto", "fn", "pfn"]))
def test_methods_agree(problem, method):
    assert_same_solution(problem.fit(method=method), problem.fit())


@given(problems, factors)
def test_scaling_y_scales_the_fit(problem, factor):
    fit, scaled = problem.fit(), problem.fit(y=problem.y * factor)
    assert_close(scaled.coef / factor, fit.coef)
    assert_close(scaled.loss / factor, fit.loss)


@given(problems, st.lists(factors, min_size=5, max_size=5))
def test_scaling_columns_scales_their_coefficients(problem, scales):
    scales = scales[: problem.X.shape[1]]
    fit, scaled = problem.fit(), problem.fit(X=problem.X * scales)
    assert_close(scaled.coef * [1, *scales], fit.coef)
    assert_close(scaled.loss, fit.loss)


@given(problems, factors)
def test_scaling_weights_scales_only_the_loss(problem, factor):
    weights = np.ones(len(problem.y)) if problem.weights is None else problem.weights
    fit, scaled = problem.fit(), problem.fit(weights=weights * factor)
    assert_close(scaled.coef, fit.coef)
    assert_close(scaled.loss / factor, fit.loss)


@given(problems, seeds)
def test_adding_a_plane_to_y_shifts_the_coefficients(problem, seed):
    fit = problem.fit()
    shift = np.random.default_rng(seed).integers(-50, 51, len(fit.coef)) * ~fit.aliased
    shifted = problem.fit(y=problem.y + with_ones(problem.X) @ shift)
    assert_close(shifted.coef - shift, fit.coef)
    assert_close(shifted.loss, fit.loss)


@given(problems, seeds)
def test_reparametrising_keeps_the_fitted_values(problem, seed):
    rng, p = np.random.default_rng(seed), problem.X.shape[1]
    lower, upper = np.tril(rng.integers(-2, 3, (p, p)), -1), np.triu(rng.integers(-2, 3, (p, p)), 1)
    X = problem.X @ (np.eye(p) + lower) @ (np.eye(p) + upper) + rng.integers(-9, 10, p)
    fit, mixed = problem.fit(), problem.fit(X=X)
    assert_close(mixed.loss, fit.loss)
    assert mixed.aliased.sum() == fit.aliased.sum()
    assert mixed.unique == fit.unique
    if fit.unique:
        used = slice(None) if problem.weights is None else problem.weights > 0
        assert_close(mixed.predict(X[used]), fit.predict(problem.X[used]))


@given(problems)
def test_negating_y_reflects_the_level(problem):
    fit, reflected = problem.fit(), problem.fit(y=-problem.y, tau=1 - problem.tau)
    assert_close(reflected.loss, fit.loss)
    assert reflected.unique == fit.unique
    if fit.unique:
        assert_close(-reflected.coef, fit.coef)


@given(problems, seeds, st.booleans())
def test_row_order_does_not_matter(problem, seed, by_y):
    rows = (
        np.argsort(problem.y) if by_y else np.random.default_rng(seed).permutation(len(problem.y))
    )
    weights = None if problem.weights is None else problem.weights[rows]
    moved = problem.fit(X=problem.X[rows], y=problem.y[rows], weights=weights)
    assert_same_solution(moved, problem.fit())


@given(problems, seeds)
def test_weights_are_repeats(problem, seed):
    counts = np.random.default_rng(seed).integers(0, 4, len(problem.y))
    counts[0] += 1
    rows = np.repeat(np.arange(len(counts)), counts)
    repeated = problem.fit(X=problem.X[rows], y=problem.y[rows], weights=None)
    assert_same_solution(problem.fit(weights=counts), repeated)


@given(problems, seeds)
def test_moving_rows_away_from_the_fit_leaves_it(problem, seed):
    fit = problem.fit()
    push = np.sign(fit.residuals) * np.random.default_rng(seed).exponential(100, len(problem.y))
    assert_close(problem.fit(y=problem.y + push).coef, fit.coef)


@given(problems)
def test_at_most_a_share_tau_lies_below_the_fit(problem):
    residuals = problem.fit().residuals
    weights = np.ones(len(residuals)) if problem.weights is None else problem.weights
    assert weights @ (residuals < 0) <= problem.tau * weights.sum() <= weights @ (residuals <= 0)


@given(problems, st.lists(st.sampled_from([0.01, 0.25, 0.5, 0.52, 0.9]), min_size=1, max_size=3))
def test_several_levels_are_the_single_fits(problem, levels):
    fit = problem.fit(tau=levels)
    for k, tau in enumerate(levels):
        single = problem.fit(tau=tau)
        assert_close(fit.coef[k], single.coef)
        assert_close(fit.loss[k], single.loss)
        assert_close(fit.residuals[k], single.residuals)
        assert fit.unique[k] == single.unique


@pytest.mark.parametrize("method", METHODS)
def test_rows_with_zero_weight_are_ignored_however_wild(method):
    X, y = noisy_plane(5000, 3)
    used = np.arange(5000) % 3 > 0
    wild_X, wild_y = np.where(used[:, None], X, 1e100), np.where(used, y, -1e100)
    fit = tf.quantile_regression(wild_X, wild_y, weights=used, method=method)
    assert_same_solution(fit, tf.quantile_regression(X[used], y[used]))
