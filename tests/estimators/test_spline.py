"""`quantile_spline` finds the optimum: against HiGHS, R, its own dual and known answers."""

import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf
from oracles.spline import SHAPES, assert_certified, optimum
from support import ROOT, assert_ctrl_c_stops


def wave(n, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    return x, np.sin(6 * x) + 0.3 * rng.standard_normal(n)


@pytest.mark.parametrize("tied", [True, False])
@given(
    rows=st.lists(
        st.tuples(st.integers(0, 25), st.integers(-3, 3), st.integers(0, 3)), max_size=40
    ),
    tau=st.sampled_from([0.03, 0.25, 0.5, 0.7]),
    penalty=st.sampled_from([0, 0.1, 1, 2, 7.3, 40, 1e4]),
    shape=st.sampled_from(SHAPES),
)
def test_objective_is_that_of_highs(tied, rows, tau, penalty, shape):
    x, y, weights = np.array([(3, 1, 1), *rows], float).T
    if not tied:
        x, y = np.array([x, y]) + np.random.default_rng(len(x)).random((2, len(x))).round(2)
    fit = tf.quantile_spline(x, y, tau, penalty=penalty, shape=shape, weights=weights)
    assert fit.objective == pytest.approx(optimum(x, y, tau, penalty, shape, weights), 1e-8, 1e-8)
    assert_certified(fit, x, y, weights)


def test_agrees_with_rqss():
    engel = tf.datasets.load_engel()
    with (ROOT / "tests/reference/spline.csv").open() as file:
        rows = list(csv.reader(file))[1:]
    assert len(rows) == 42
    for tau, penalty, shape, objective, *predictions in rows:
        options = {"penalty": float(penalty), "shape": shape.split()}
        fit = tf.quantile_spline(engel.data, engel.target, float(tau), **options)
        assert fit.objective == pytest.approx(float(objective), 1e-6)
        assert_allclose(fit.predict([500, 1000, 2000]), np.array(predictions, float), 1e-4)


HARD_X = {
    "uniform": lambda rng, n: rng.random(n),
    "few values": lambda rng, n: rng.integers(0, 9, n),
    "tiny gaps": lambda rng, n: rng.integers(0, 40, n) + 1e-12 * rng.integers(0, 3, n),
    "timestamps": lambda rng, n: 1_700_000_000_000 + rng.integers(0, 10**6, n),
    "skewed": lambda rng, n: rng.lognormal(0, 3, n),
}
HARD_Y = {
    "counts": lambda rng, u: rng.poisson(1 + 3 * u),
    "cauchy": lambda rng, u: np.sin(6 * u) + rng.standard_cauchy(len(u)),
    "no noise": lambda rng, u: np.abs(u - 0.4),
}


@pytest.mark.parametrize("kind_of_y", HARD_Y)
@pytest.mark.parametrize("kind_of_x", HARD_X)
def test_hard_data_is_certified(kind_of_x, kind_of_y):
    rng = np.random.default_rng(1)
    x = HARD_X[kind_of_x](rng, 3000)
    y = HARD_Y[kind_of_y](rng, (x - x.min()) / np.ptp(x))
    for shape, share in zip(SHAPES, [1e-5, 0, 1e-2, 1e-3, 1, 0, 0.1, 1e-4, 30], strict=True):
        fit = tf.quantile_spline(x, y, 0.8, penalty=share * np.ptp(x), shape=shape)
        assert_certified(fit, x, y)


@pytest.mark.parametrize("shape", [None, "increasing", "concave"])
def test_many_rows_are_certified(shape):
    x, y = wave(60_000)
    weights = np.random.default_rng(1).exponential(size=len(x))
    fit = tf.quantile_spline(x, y, 0.3, penalty=1, shape=shape, weights=weights)
    assert_certified(fit, x, y, weights)


def test_no_penalty_interpolates_or_is_isotonic():
    x, y = wave(2000)
    assert_allclose(tf.quantile_spline(x, y, penalty=0).predict(x), y, atol=1e-12)
    steps = tf.isotonic_regression(y, x, increasing=False, loss="quantile", tau=0.3)
    fit = tf.quantile_spline(x, y, 0.3, penalty=0, shape="decreasing")
    assert fit.loss == pytest.approx(len(x) * tf.pinball_loss(y, steps, 0.3), 1e-12)


def test_close_knots_without_a_bend_leave_the_others():
    x = np.add.outer(np.arange(20), [0, 1e-12, 2e-12]).ravel()
    assert_allclose(tf.quantile_spline(x, x * x, penalty=0).predict(x), x * x, 1e-11, 1e-10)


@pytest.mark.parametrize("penalty", [1e4, 1e300])
def test_huge_penalty_gives_the_regression_line(penalty):
    x, y = wave(3000)
    fit, line = tf.quantile_spline(x, y, 0.3, penalty=penalty), tf.quantile_regression(x, y, 0.3)
    assert_array_equal(fit.knots, [x.min(), x.max()])
    assert_allclose(fit.predict([-1, 2]), line.predict([-1, 2]), 1e-12)
    assert fit.objective == pytest.approx(line.loss, 1e-12)


@pytest.mark.parametrize("distinct", [1, 2, 3])
def test_few_distinct_x_give_each_groups_quantile(distinct):
    x = np.repeat(np.arange(distinct), 21)
    y = np.tile(np.arange(21), distinct) + 100 * (x == 1)
    medians = [10, 110, 10][:distinct]
    assert_array_equal(tf.quantile_spline(x, y, penalty=0).values, medians)
    # A chosen penalty may pull a group by a row or so.
    assert_allclose(tf.quantile_spline(x, y).values, medians, atol=2)


def test_an_outlier_counts_only_by_its_side():
    x, y = wave(500)
    fits = [tf.quantile_spline(x, np.where(y > 1.3, far, y), penalty=0.5) for far in (50, 1e20)]
    assert_allclose(fits[0].predict(x), fits[1].predict(x), atol=1e-12)


def test_a_huge_weight_only_pins_its_row():
    x, y = wave(500)
    light, heavy = (
        tf.quantile_spline(x, y, penalty=1, weights=np.r_[weight, np.ones(499)])
        for weight in (1e4, 1e15)
    )
    assert_allclose(heavy.predict(x), light.predict(x), atol=1e-12)


@pytest.mark.parametrize("tau", [1e-12, 1e-4])
def test_an_extreme_level_runs_below_the_rows(tau):
    x, y = wave(2000)
    x[:3] = 0, 5e-324, 1e-310
    fit = tf.quantile_spline(x, y, tau, penalty=tau)
    assert (y - fit.predict(x)).min() == pytest.approx(0, abs=1e-12)
    assert fit.objective == pytest.approx(y @ fit.dual, 1e-9, 0)


def test_weights_are_repeats():
    x, y = wave(200)
    counts = np.random.default_rng(2).integers(0, 4, len(x))
    weighted = tf.quantile_spline(x, y, 0.37, penalty=0.3, weights=counts)
    repeated = tf.quantile_spline(x.repeat(counts), y.repeat(counts), 0.37, penalty=0.3)
    assert_allclose(weighted.predict(x), repeated.predict(x), atol=1e-12)


@pytest.mark.parametrize(("x_unit", "y_unit", "weight"), [(1e-90, 3e70, 1), (86_400, 1e-9, 7e20)])
def test_default_does_not_depend_on_units(x_unit, y_unit, weight):
    x, y = wave(700)
    fit = tf.quantile_spline(x, y, 0.9)
    moved = tf.quantile_spline(
        (x + 5) * x_unit, (y - 9) * y_unit, 0.9, weights=np.full(700, weight)
    )
    assert moved.penalty == pytest.approx(fit.penalty * x_unit * weight, 1e-6)
    assert_allclose(moved.predict((x + 5) * x_unit) / y_unit + 9, fit.predict(x), atol=1e-9)


def test_same_bits_for_any_order_or_threads():
    x, y = wave(3000)
    x, order = x.round(2), np.random.default_rng(3).permutation(len(x))
    fit = tf.quantile_spline(x, y, [0.2, 0.5], threads=1)
    assert tf.quantile_spline(x[order], y[order], [0.2, 0.5], threads=3).to_json() == fit.to_json()


@pytest.mark.parametrize(("tau", "shift", "error"), [(0.5, 0, 0.04), (0.95, 0.3 * 1.645, 0.06)])
def test_default_recovers_the_curve(tau, shift, error):
    x, y = wave(3000)
    fit = tf.quantile_spline(x, y, tau)
    assert np.sqrt(np.mean((fit.predict(x) - np.sin(6 * x) - shift) ** 2)) < error
    again = tf.quantile_spline(x, y, tau, penalty=fit.penalty)
    assert_allclose(again.predict(x), fit.predict(x), atol=1e-12)


def test_default_follows_data_without_noise():
    x = np.random.default_rng(5).random(1000)
    assert_allclose(tf.quantile_spline(x, x * x).predict(x), x * x, atol=1e-4)


def test_default_finds_fine_detail():
    x, noise = np.random.default_rng(4).random((2, 4000))
    fit = tf.quantile_spline(x, np.sin(150 * x) + noise - 0.5)
    assert np.sqrt(np.mean((fit.predict(x) - np.sin(150 * x)) ** 2)) < 0.15


def test_ctrl_c_stops_a_search():
    setup = "x, y = np.random.default_rng(0).random((2, 300_000))"
    call = "tf.quantile_spline(x, y, np.linspace(0.1, 0.9, 40))"
    assert_ctrl_c_stops(setup, call, "tf.quantile_spline(x[:50], y[:50])")
