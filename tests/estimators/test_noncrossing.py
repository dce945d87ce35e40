"""The joint fit of levels that cannot cross."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf
from oracles.restricted import Problem
from support import fit_quietly, noisy_plane, tied_counts

DECILES = np.arange(1, 10) / 10


@settings(max_examples=60)
@given(
    st.integers(0, 2**32),
    st.sampled_from([noisy_plane, tied_counts]),
    st.tuples(st.sampled_from([8, 15, 60]), st.integers(1, 4)),
    st.lists(st.integers(1, 99), min_size=2, max_size=6),
    st.tuples(st.booleans(), st.booleans()),
)
def test_the_optimum_is_that_of_highs(seed, make, shape, percents, flags):
    (x, y), tau = make(*shape, seed), np.array(percents) / 100
    options = {"fit_intercept": flags[0], "weights": np.arange(len(y)) % 4.0 if flags[1] else None}
    fit, problem = (
        fit_quietly(x, y, tau, noncrossing=True, **options),
        Problem(x, y, tau, **options),
    )
    problem.assert_jointly_certified(fit)
    assert fit.loss.sum() == pytest.approx(problem.joint_optimum(), rel=1e-8, abs=1e-8)


@pytest.mark.parametrize(
    ("make", "rows", "count"),
    [(noisy_plane, 500, 450), (noisy_plane, 5000, 99), (tied_counts, 3000, 19)],
)
def test_many_levels_are_certified(make, rows, count):
    (x, y), tau = make(rows, 3), np.arange(1, count + 1) / (count + 1)
    fit = tf.quantile_regression(x, y, tau, noncrossing=True)
    assert fit.binding
    Problem(x, y, tau).assert_jointly_certified(fit)


@pytest.mark.parametrize("make", [noisy_plane, tied_counts])
def test_cuts_that_are_found_on_the_way_give_the_optimum_of_highs(make):
    (x, y), tau = make(60, 3), np.arange(1, 41) / 41
    fit, problem = tf.quantile_regression(x, y, tau, noncrossing=True), Problem(x, y, tau)
    problem.assert_jointly_certified(fit)
    assert fit.loss.sum() == pytest.approx(problem.joint_optimum(), rel=1e-8)


def test_lines_that_truly_cross_move_far_from_the_separate_fits():
    rng = np.random.default_rng(0)
    x = rng.random((30_000, 3))
    y, tau = x.prod(axis=1) * rng.standard_normal(30_000), [0.2, 0.5, 0.8]
    fit = tf.quantile_regression(x, y, tau, noncrossing=True)
    Problem(x, y, tau).assert_jointly_certified(fit)
    assert fit.loss.sum() > tf.quantile_regression(x, y, tau).loss.sum()


def test_units_and_offsets_change_nothing():
    x, y = noisy_plane(100, 3)
    x = np.round(x * 1024) / 1024
    fit = tf.quantile_regression(x, y, DECILES, noncrossing=True)
    moved = x * [1e-30, -1e40, 1] + [0, 0, 1.7e9]
    other = tf.quantile_regression(moved, y * 1e20, DECILES, noncrossing=True)
    assert fit.binding
    assert_allclose(other.loss.sum() / 1e20, fit.loss.sum(), rtol=1e-11)


def test_levels_that_do_not_cross_are_the_separate_fits():
    x, y = noisy_plane(2000, 1)
    fit, plain = (
        tf.quantile_regression(x, y, [0.9, 0.1], noncrossing=flag) for flag in (True, False)
    )
    assert not fit.binding
    assert_array_equal(fit.coef, plain.coef)
    assert_array_equal(fit.summary().std_err, plain.summary().std_err)


# From about six digits on, the last part is aliased.
@pytest.mark.filterwarnings("ignore::taufit.CollinearityWarning")
@pytest.mark.parametrize("digits", [4, 6, 8])
@pytest.mark.parametrize("seed", range(3))
def test_a_rounded_total_beside_its_parts(digits, seed):
    rng = np.random.default_rng(seed)
    parts = rng.lognormal(size=(800, 3))
    x = np.c_[parts.sum(axis=1).round(digits), parts]
    y = x[:, 0] * (1 + 0.2 * rng.standard_normal(800))
    fit = tf.quantile_regression(x, y, DECILES, noncrossing=True)
    assert np.diff(fit.predict(x, rearrange=False)).min() > -1e-6
    fewer = tf.quantile_regression(parts, y, DECILES, noncrossing=True)
    apart = tf.quantile_regression(x, y, DECILES)
    assert (
        apart.loss.sum()
        < fit.loss.sum()
        <= fewer.loss.sum() * (1 + 10.0**-digits * fit.aliased.any())
    )


def test_a_factor_is_left_alone_when_nothing_crosses():
    rng = np.random.default_rng(0)
    group = rng.integers(6, size=6000)
    x, y = np.eye(6)[group, 1:], np.where(group == 0, 5, 1) * rng.normal(size=6000)
    fit = tf.quantile_regression(x, y, [0.05, 0.5, 0.95], noncrossing=True)
    assert (fit.binding, len(fit.active)) == (False, 0)
    assert_array_equal(fit.coef, tf.quantile_regression(x, y, [0.05, 0.5, 0.95]).coef)


def test_the_active_rows_are_saved():
    fit = tf.quantile_regression(*noisy_plane(60, 3), DECILES, noncrossing=True)
    assert len(fit.active)
    assert_array_equal(tf.QuantileFit.from_json(fit.to_json()).active, fit.active)
