"""Rank-score intervals, against their definition and under changes that must not matter."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import taufit as tf
from oracles import rank as rank_oracle
from oracles.rank import rank_intervals
from support import assert_ctrl_c_stops, fit_quietly, noisy_plane, tied_counts, with_ones


def intervals(X, y, tau=0.5, level=0.9, iid=True, threads=None, **options):
    """Return lower bounds, upper bounds and p-values: three by levels by coefficients."""
    return np.array(rank_intervals(fit_quietly(X, y, tau, **options), level, iid, threads))


@pytest.mark.parametrize(
    ("n", "p", "tau", "weighted"),
    [(31, 0, 0.3, False), (40, 1, 0.51, False), (45, 2, 0.75, True), (12, 1, 0.13, False)],
)
def test_bounds_and_p_values_are_those_of_a_walk_over_refits(n, p, tau, weighted):
    X, y = noisy_plane(n, max(p, 1), seed=n)
    X = X[:, :p]
    w = np.random.default_rng(1).uniform(0.2, 3, n) if weighted else np.ones(n)
    fit = tf.quantile_regression(X, y, tau, weights=w)
    lower, upper, p_value = np.array(rank_intervals(fit, 0.9, True))[:, 0]
    design = with_ones(X)
    for j, coef in enumerate(fit.coef):
        for sign, found in ((1, upper[j]), (-1, lower[j])):
            level = tau if sign > 0 else 1 - tau
            reach = 2 * abs(found - coef) + 1 if np.isfinite(found) else 1e3
            bound = rank_oracle.upper_bound(design, sign * y, j, sign * coef, level, w, 0.9, reach)
            assert_allclose(found, sign * bound, rtol=1e-6)
        statistic = rank_oracle.statistic(design, y, j, 0.0, tau, w)
        assert_allclose(p_value[j], 2 * stats.t.sf(abs(statistic), n - p - 1), rtol=1e-6)


@pytest.mark.parametrize("tau", [0.5, 0.03])
def test_bounds_from_a_band_lie_within_a_step_of_the_cutoff(tau):
    X, y = noisy_plane(30_000, 3)
    X[:, 2] = X[:, 2] > 2
    design, w = with_ones(X), np.ones(len(y))
    for j, bounds in enumerate(intervals(X, y, tau)[:2, 0].T):
        others, deviation = np.delete(design, j, axis=1), rank_oracle.deviation(design, j, tau, w)
        for sign, bound in zip((1, -1), bounds, strict=True):
            refit = tf.quantile_regression(
                others, y - bound * design[:, j], tau, fit_intercept=False
            )
            short = rank_oracle.cutoff(design, 0.9) * deviation - sign * design[:, j] @ refit.dual
            assert 0 <= short < 3


def test_copies_of_rows_share_one_step():
    X, y = noisy_plane(25, 1)
    X, y, w = np.tile(X, (2, 1)), np.tile(y, 2), np.random.default_rng(0).uniform(1, 2, 50)
    fit = tf.quantile_regression(X, y, 0.4, weights=w)
    for j, found in enumerate(rank_intervals(fit, 0.9, True)[1][0]):
        bound = rank_oracle.upper_bound(with_ones(X), y, j, fit.coef[j], 0.4, w, 0.9, 3)
        assert_allclose(found, bound, rtol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_on_point_masses_the_bounds_are_the_last_values_accepted(seed):
    X, y = tied_counts(150, 2, seed)
    X[:, 0] = np.random.default_rng(seed).integers(0, 5, len(y))
    design, w = with_ones(X), np.ones(len(y))
    lower, upper, p_value = intervals(X, y, 0.4)[:, 0]
    limit = rank_oracle.cutoff(design, 0.9)
    for j in range(3):

        def at(value, j=j):
            return rank_oracle.statistic(design, y, j, value, 0.4, w)

        assert at(upper[j] - 1e-4) < limit <= at(upper[j] + 1e-4)
        assert at(lower[j] - 1e-4) <= -limit < at(lower[j] + 1e-4)
        least = max(at(-1e-4), -at(1e-4), 0)
        assert_allclose(p_value[j], 2 * stats.t.sf(least, len(y) - 3), rtol=1e-6)


@pytest.mark.parametrize("iid", [True, False])
@pytest.mark.parametrize("data", [noisy_plane, tied_counts])
@pytest.mark.parametrize("n", [200, 6000])
def test_row_order_units_and_threads_do_not_matter(n, data, iid):
    X, y = data(n, 3)
    taus, order = [0.5, 0.2], np.random.default_rng(0).permutation(n)
    expected = intervals(X, y, taus, iid=iid, threads=1)
    assert_array_equal(intervals(X, y, taus, iid=iid, threads=3), expected)
    assert_array_equal(intervals(X, y, 0.2, iid=iid)[:, 0], expected[:, 1])
    assert_allclose(intervals(X[order], y[order], taus, iid=iid), expected, 1e-7, 1e-12)

    units = np.array([1e-40, 1.0, 3e25])
    scaled = intervals(X * units, y * 1e-60, taus, iid=iid, weights=np.full(n, 1e90))
    scaled[:2] *= np.append(1, units) / 1e-60
    assert_allclose(scaled, expected, 1e-7, 1e-12)


def test_offsets_move_only_the_intercept():
    X, y = noisy_plane(300, 2)
    X, y = np.round(X * 1024) / 1024, np.round(y * 2**20) / 2**20
    moved, shift = X + np.array([1.7e9, 0]), 2.0**30
    assert_allclose(intervals(moved, y + shift)[..., 1:], intervals(X, y)[..., 1:], rtol=1e-6)
    # With the ones last, nothing is centred.
    plain = intervals(np.column_stack([X + 100, np.ones(300)]), y, fit_intercept=False)
    assert_allclose(intervals(X + 100, y), np.roll(plain, 1, axis=2), rtol=1e-6)


@pytest.mark.parametrize("iid", [True, False])
def test_aliased_columns_and_weightless_rows_are_left_out(iid):
    X, y = noisy_plane(120, 2)
    expected = intervals(X[:100], y[:100], 0.4, iid=iid)
    wider = np.column_stack([X[:, 0], 2 * X[:, 0] + 1, X[:, 1]])
    found = intervals(wider, y, 0.4, iid=iid, weights=np.arange(120) < 100)
    assert np.isnan(found[..., 2]).all()
    assert_allclose(found[..., [0, 1, 3]], expected, rtol=1e-9)
    assert np.isnan(intervals(np.zeros(9), y[:9], iid=iid, fit_intercept=False)).all()


@pytest.mark.parametrize("n", [50, 20_000])
def test_a_dummy_for_two_rows_has_no_bounds(n):
    X, y = noisy_plane(n, 2)
    X[:, 1] = np.arange(n) < 2
    lower, upper, _ = intervals(X, y)[:, 0]
    assert (lower[2], upper[2]) == (-np.inf, np.inf)
    assert np.isfinite([lower[:2], upper[:2]]).all()


def test_an_exact_fit_has_point_intervals():
    x = np.arange(40.0)
    lower, upper, p_value = intervals(x, 3 * x, iid=False)[:, 0]
    assert lower.tolist() == upper.tolist() == [0, 3]
    assert p_value[0] == 1
    assert p_value[1] < 1e-5


@pytest.mark.parametrize("iid", [True, False])
def test_tied_decimals_give_the_same_in_any_order(iid):
    rng = np.random.default_rng(0)
    for _ in range(150):
        n, p, tau = rng.choice([6, 15, 40, 200]), rng.integers(1, 4), rng.choice([0.25, 0.5, 0.9])
        X, y, order = rng.integers(0, 4, (n, p)) * 0.1, rng.poisson(2, n) * 0.1, rng.permutation(n)
        expected = intervals(X, y, tau, iid=iid)
        assert_allclose(intervals(X[order], y[order], tau, iid=iid), expected, 1e-6, 1e-8)


def test_what_cannot_be_computed_is_refused():
    X, y = noisy_plane(30, 2)
    with pytest.raises(ValueError, match="more rows than coefficients"):
        intervals(X[:3], y[:3])
    fit = tf.quantile_regression(X, y)
    with pytest.raises(ValueError, match="training rows"):
        rank_intervals(pickle.loads(pickle.dumps(fit)), 0.9, True)
    y[3] += 1
    with pytest.raises(ValueError, match="changed"):
        rank_intervals(fit, 0.9, True)


def test_ctrl_c_stops_the_intervals():
    assert_ctrl_c_stops(
        "import scipy.special; from oracles.rank import rank_intervals; "
        "fit = tf.quantile_regression(*noisy_plane(20_000, 100))",
        "rank_intervals(fit, 0.9, True)",
        "rank_intervals(tf.quantile_regression(*noisy_plane(50, 2)), 0.9, True)",
    )
