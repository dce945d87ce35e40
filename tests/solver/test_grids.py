"""Grids of levels and warm starts give what single cold fits give."""

import pickle
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf
from hard_cases import CASES, Case
from oracles.linear import check_loss, loss_tolerance, optimal_loss
from support import (
    METHODS,
    assert_certified,
    assert_same_bits,
    fit_case,
    fit_quietly,
    noisy_plane,
    tied_counts,
    with_ones,
)

GRIDS = {
    "percents": np.arange(1, 100) / 100,
    "unsorted": np.random.default_rng(0).uniform(0.01, 0.99, 12),
    "repeated": [0.5, 0.2, 0.5, 0.5, 0.8, 0.2],
    "dense": np.r_[0.5 + np.arange(-8, 8) * 1e-5, np.nextafter(0.5, 1)],
    "extreme": [1 - 1e-9, 1e-9, 1e-4, 0.5, 0.9999, 0.001],
}


def level_of(fit, k):
    fields = ("coef", "loss", "basis", "residuals", "dual")
    return SimpleNamespace(aliased=fit.aliased, **{name: getattr(fit, name)[k] for name in fields})


def assert_same_optimum(fit, coef, loss, unique):
    assert_allclose(fit.loss, loss, rtol=1e-10, atol=1e-10)
    assert_allclose(fit.coef, coef, rtol=1e-8, atol=1e-9)
    assert_array_equal(fit.unique, unique)


def assert_equals_cold_fits(fit, X, y, **options):
    cold = [tf.quantile_regression(X, y, tau, **options) for tau in np.atleast_1d(fit.tau)]
    fields = (np.array([getattr(one, name) for one in cold]) for name in ("coef", "loss", "unique"))
    assert_same_optimum(fit, *(field if np.ndim(fit.tau) else field[0] for field in fields))


@pytest.mark.parametrize("make", [noisy_plane, tied_counts])
@pytest.mark.parametrize("grid", GRIDS)
@pytest.mark.parametrize(
    ("n", "method"), [*((600, method) for method in METHODS), (8000, "auto"), (60_000, "auto")]
)
def test_a_grid_equals_single_fits(n, method, grid, make):
    X, y = make(n, 4)
    w = None if grid == "percents" else 1.0 + np.arange(n) % 3
    fit = tf.quantile_regression(X, y, GRIDS[grid], weights=w, method=method)
    assert_array_equal(fit.tau, GRIDS[grid])
    assert_equals_cold_fits(fit, X, y, weights=w)


@pytest.mark.parametrize("name", CASES)
def test_small_hard_grids_are_certified_and_match_the_oracle(name):
    case = CASES[name](300, 5)
    levels = [0.9, case.tau, 0.02, 0.48, 0.5, 0.52, 0.9]
    last = replace(case, tau=0.9)
    optimum = optimal_loss(last)
    for method in METHODS:
        fit = fit_case(replace(case, tau=levels), method)
        for k, tau in enumerate(levels):
            assert_certified(replace(case, tau=tau), level_of(fit, k))
        excess = check_loss(case.X, case.y, fit.coef[-1], 0.9, case.weights) - optimum
        assert abs(excess) <= loss_tolerance(last, fit.coef[-1])


@pytest.mark.large
@pytest.mark.parametrize("name", CASES)
def test_large_hard_grids_are_certified(name):
    case = CASES[name](60_001, 6)
    # Checking a wide design in long double is slow, so it gets the first levels only.
    levels = [0.52, case.tau, 0.01, 0.51, 0.02, 0.95][: 2 if case.X.shape[1] > 50 else None]
    fit = fit_case(replace(case, tau=levels), "auto", bool(np.all(case.X[:, 0] == 1)))
    for k, tau in enumerate(levels):
        assert_certified(replace(case, tau=tau), level_of(fit, k))


@pytest.mark.parametrize("make", [noisy_plane, tied_counts])
@pytest.mark.parametrize("n", [3000, 60_000])
def test_a_grid_has_the_same_bits_on_any_thread_count(n, make):
    X, y = make(n, 6)
    levels = np.arange(1, 34) / 34
    for start in (None, np.ones(7)):
        one = tf.quantile_regression(X, y, levels, start=start, threads=1)
        for threads in (2, 5):
            fit = tf.quantile_regression(X, y, levels, start=start, threads=threads)
            assert_same_bits(fit, one)


@pytest.mark.parametrize("make", [noisy_plane, tied_counts])
@pytest.mark.parametrize("tau", [0.7, [0.9, 0.1, 0.5]])
@pytest.mark.parametrize("n", [200, 40_000])
def test_a_sliding_window_equals_cold_fits(n, tau, make):
    X, y = make(2 * n, 4)
    fit = None
    for first in (0, 0, 1, n // 50, n // 2, n):
        window = X[first : first + n], y[first : first + n]
        fit = tf.quantile_regression(*window, tau, start=fit)
        assert_equals_cold_fits(fit, *window)


@pytest.mark.parametrize("make", [noisy_plane, tied_counts])
@pytest.mark.parametrize("size", [0, 1e-300, 1e3, 1e30, 1.7e308])
@pytest.mark.parametrize(("n", "method"), [*((500, m) for m in METHODS), (60_000, "auto")])
def test_a_terrible_start_changes_nothing(n, method, size, make):
    X, y = make(n, 3)
    start = size * np.array([1, -1, 1, 1])
    for tau in (0.3, [0.8, 0.3]):
        assert_equals_cold_fits(tf.quantile_regression(X, y, tau, start=start, method=method), X, y)


@pytest.mark.parametrize("n", [300, 20_000])
@pytest.mark.parametrize("name", CASES)
def test_hard_cases_are_certified_from_the_fit_of_other_data(name, n):
    case, other = CASES[name](n, 7), CASES[name](n, 8)
    options = {"weights": case.weights, "fit_intercept": False, "start": fit_case(other, "auto")}
    assert_certified(case, fit_quietly(case.X, case.y, case.tau, **options))


def test_a_start_at_other_levels_is_matched_to_the_nearest():
    X, y = noisy_plane(2000, 5)
    earlier = pickle.loads(pickle.dumps(tf.quantile_regression(X, y, [0.9, 0.1, 0.5])))
    levels = [0.12, 0.99, 0.6, 0.1]
    fit = tf.quantile_regression(X, y, levels, start=earlier)
    explicit = tf.quantile_regression(X, y, levels, start=earlier.coef[[1, 0, 2, 1]])
    assert_array_equal(fit.pivots, explicit.pivots)
    assert_equals_cold_fits(fit, X, y)
    again = tf.quantile_regression(X, y, 0.9, start=earlier, method="br")
    assert again.pivots < tf.quantile_regression(X, y, 0.9, method="br").pivots
    assert_certified(Case(with_ones(X), y, 0.9), again)


FRAME = pd.DataFrame({"a": [1, 2, 4, 3], "b": [0, 1, 1, 5]})
Y = [1, 3, 2, 7]


@pytest.mark.parametrize(
    ("start", "error", "message"),
    [
        ([[1, 2, 3], [1, np.nan, 3]], ValueError, r"^start contains NaN .* row 1, column 1$"),
        (["1", "2", "3"], TypeError, r"^start contains '1'"),
        ("warm", TypeError, r"^start must be"),
    ],
)
def test_a_bad_start_is_refused(start, error, message):
    with pytest.raises(error, match=message):
        tf.quantile_regression(FRAME, Y, [0.2, 0.5], start=start)


@pytest.mark.parametrize(
    "start",
    [
        [1, 2],
        np.ones((3, 3)),
        pd.Series([1, 2, 3], ["u", "v", "w"]),
        tf.quantile_regression(FRAME[["b", "a"]], Y),
        tf.quantile_regression([1, 2, 3, 4], Y),
        tf.quantile_regression(FRAME, Y, fit_intercept=False),
    ],
)
def test_a_start_for_other_columns_is_only_a_hint(start):
    started = tf.quantile_regression(FRAME, Y, [0.2, 0.5], start=start)
    assert started.loss == pytest.approx(tf.quantile_regression(FRAME, Y, [0.2, 0.5]).loss)
