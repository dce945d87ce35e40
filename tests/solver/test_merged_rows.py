"""Merging equal rows changes the time, and nothing else.

A named method never merges, so ``method="fn"`` solves the rows as they are.
"""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf
from hard_cases import CASES, Case
from oracles.linear import check_loss, loss_tolerance, optimal_loss
from oracles.restricted import Problem
from support import assert_certified, assert_same_bits, fit_case, fit_quietly, with_ones

LEVELS = np.arange(1, 20) / 20


def answers(n=12_000, seed=0):
    """Return three factors' codes and a score from 1 to 5: at most 120 distinct rows."""
    rng = np.random.default_rng(seed)
    X = rng.integers([2, 3, 4], size=(n, 3)).astype(float)
    return X, np.clip(np.round(1.5 + X @ [0.7, 0.2, 0.5] + rng.normal(size=n)), 1, 5)


def weights_of(kind, n):
    rng = np.random.default_rng(1)
    varied = rng.lognormal(size=n) * (rng.random(n) > 0.2)
    return {"none": None, "tenths": np.full(n, 0.1), "varied": varied, "huge": 1e200 * varied}[kind]


def by_hand(X, y, weights=None):
    """Return the distinct rows and their total weights."""
    rows, group = np.unique(np.column_stack([X, y]), axis=0, return_inverse=True)
    return rows[:, :-1], rows[:, -1], np.bincount(group.ravel(), weights)


def was_merged(fit):
    """The simplex is chosen only for a few hundred rows."""
    return fit.method == "br"


@pytest.mark.parametrize("kind", ["none", "tenths", "varied", "huge"])
@pytest.mark.parametrize("tau", [0.02, 0.5, 0.7])
@pytest.mark.parametrize("is_sorted", [False, True])
def test_a_fit_is_a_proved_vertex_of_the_callers_rows(kind, tau, is_sorted):
    X, y = answers()
    order = np.lexsort([y, *X.T]) if is_sorted else slice(None)
    case = Case(with_ones(X[order]), y[order], tau, weights_of(kind, len(y)))
    fit, plain = fit_case(case, "auto", fit_intercept=is_sorted), fit_case(case, "fn")
    assert was_merged(fit)
    assert_certified(case, fit)
    assert_allclose(fit.coef, plain.coef, atol=1e-12)
    assert fit.unique == plain.unique
    w = 1.0 if case.weights is None else case.weights
    between = (fit.dual > w * (tau - 1 + 1e-9)) & (fit.dual < w * (tau - 1e-9))
    assert set(np.flatnonzero(between)) <= set(fit.basis)


@pytest.mark.parametrize("kind", ["none", "varied"])
def test_the_loss_is_that_of_highs(kind):
    X, y = answers(9000)
    case = Case(with_ones(X), y, 0.35, weights_of(kind, len(y)))
    fit = fit_case(case, "auto")
    assert was_merged(fit)
    excess = check_loss(case.X, y, fit.coef, case.tau, case.weights) - optimal_loss(case)
    assert abs(excess) <= loss_tolerance(case, fit.coef)


@pytest.mark.parametrize("cells", [5, 400])
def test_a_grid_matches_rows_merged_by_hand_and_has_its_duals(cells):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(cells, 3))[rng.integers(cells, size=30_000)]
    y = np.clip(np.round(0.3 * X[:, 0] + rng.normal(size=len(X))), -2, 2)
    levels = rng.permutation(LEVELS)
    fit = tf.quantile_regression(X, y, levels)
    rows, responses, counts = by_hand(X, y)
    expected = tf.quantile_regression(rows, responses, levels, weights=counts)
    assert_allclose(fit.coef, expected.coef, atol=1e-11)
    assert_allclose(fit.loss, expected.loss, rtol=1e-12)
    assert_array_equal(fit.unique, expected.unique)
    assert_array_equal(fit.passes, 1)
    for tau, dual, loss in zip(levels, fit.dual, fit.loss, strict=True):
        assert np.all((tau - 1 <= dual) & (dual <= tau))
        assert_allclose(dual @ with_ones(X), 0, atol=1e-8)
        assert dual @ y == pytest.approx(loss, rel=1e-11)


@pytest.mark.parametrize("weight", [1.0, 0.1])
def test_of_several_optima_the_lowest_is_chosen(weight):
    # Each group's median is anywhere from 1 to 2, which only exact sums of the weights show.
    x, y = np.tile([0.0, 1.0], 30_000), np.repeat([0.0, 1.0, 2.0], [8000, 22_000, 30_000])
    fit = tf.quantile_regression(x, y, weights=np.full(len(y), weight))
    assert was_merged(fit)
    assert (list(fit.coef), fit.unique) == ([1, 0], False)


def test_rows_that_the_sample_misses_count():
    X, y = answers(40_000)
    X = np.column_stack([X, np.arange(len(y)) == 31_234, X[:, 0] + X[:, 1]])
    X[77, 2], y[31_234] = np.nextafter(1, 2), 40
    X[77, 4] = X[77, 0] + X[77, 1]
    case = Case(with_ones(X), y, 0.6)
    fit = fit_case(case, "auto")
    assert was_merged(fit)
    assert list(np.flatnonzero(fit.aliased)) == [5]
    assert 31_234 in fit.basis
    assert_certified(case, fit)


def test_weights_whose_sum_overflows_are_left_apart():
    X, y = answers()
    fit = tf.quantile_regression(X, 1e-10 * y, weights=np.full(len(y), 1e307))
    assert_allclose(1e10 * fit.coef, tf.quantile_regression(X, y).coef, atol=1e-12)


@pytest.mark.parametrize("kind", ["none", "varied"])
def test_layout_dtype_and_threads_change_no_bit(kind):
    X, y = answers(60_000)
    weights = weights_of(kind, len(y))
    expected = tf.quantile_regression(X, y, [0.3, 0.6], weights=weights, threads=1)
    draws = expected.bootstrap(6, seed=1).draws
    for form in (np.asfortranarray(X), X.astype(np.int8), pd.DataFrame(X), np.where(X, X, -0.0)):
        fit = tf.quantile_regression(form, y, [0.3, 0.6], weights=weights, threads=3)
        assert_same_bits(fit, expected)
        assert_array_equal(fit.bootstrap(6, seed=1).draws, draws)


def test_the_first_bad_value_is_named():
    X, y = answers()
    X[[9000, 11_000], 1] = np.nan
    with pytest.raises(ValueError, match=r"9,?000"):
        tf.quantile_regression(X, y)


@pytest.mark.parametrize("value", [1.0, 7.0, np.nan])
def test_changed_rows_are_noticed(value):
    X, y = answers()
    y[5000] = 2
    fit = tf.quantile_regression(X, y)
    y[5000] = value
    for use in (lambda: fit.dual, lambda: fit.residuals, fit.summary, fit.bootstrap):
        with pytest.raises(ValueError, match="changed"):
            use()


@pytest.mark.filterwarnings("ignore::taufit.InferenceWarning")
@pytest.mark.parametrize("se", [None, "nid"])
@pytest.mark.parametrize("clustered", [False, True])
def test_errors_are_those_of_rows_that_cannot_be_merged(se, clustered):
    X, y = answers()
    options = {"cluster": np.arange(len(y)) % 50} if clustered else {}
    merged = tf.quantile_regression(X, y, [0.3, 0.6]).summary(se, **options)
    # Rows of weight 0 change no error, and these are too many distinct ones for merging to pay.
    extra = np.random.default_rng(0).normal(size=(2 * len(y), 4))
    X, y, weights = np.r_[X, extra[:, :3]], np.r_[y, extra[:, 3]], np.repeat([1, 0, 0], len(y))
    options = {"cluster": np.arange(len(y)) % 50} if clustered else {}
    plain = tf.quantile_regression(X, y, [0.3, 0.6], weights=weights)
    assert not was_merged(plain)
    assert_allclose(merged.std_err, plain.summary(se, **options).std_err, rtol=1e-6)


@pytest.mark.parametrize("kind", ["none", "varied"])
def test_the_process_has_scores_for_the_callers_rows(kind):
    X, y = answers(3000)
    weights = weights_of(kind, len(y))
    process = tf.quantile_process(X, y, weights=weights)
    rows, responses, totals = by_hand(X, y, weights)
    expected = tf.quantile_process(rows, responses, weights=totals)
    assert_allclose(process.tau, expected.tau, atol=1e-12)
    assert_allclose(process.coef, expected.coef, atol=1e-11)
    levels, w = np.linspace(0.003, 0.997, 97), np.ones(len(y)) if weights is None else weights
    scores = process.rank_scores(levels).T
    assert np.all((scores >= 0) & (scores <= 1))
    duals = w * (scores - 1 + levels[:, None])
    assert_allclose(duals @ with_ones(X), 0, atol=1e-8)
    assert_allclose(duals @ y, fit_quietly(X, y, levels, weights=weights).loss, rtol=1e-9)


def test_a_lasso_path_is_that_of_single_fits():
    X, y = answers()
    path = tf.lasso_path(X, y, 0.4, l1=8)
    for l1, coef, loss in zip(path.l1, path.coef, path.loss, strict=True):
        single = tf.quantile_regression(X, y, 0.4, l1=l1, method="fn")
        ours, best = (
            value / len(y) + l1 * np.abs(b[1:]).sum()
            for value, b in [(loss, coef), (single.loss, single.coef)]
        )
        assert ours == pytest.approx(best, rel=1e-10)


@pytest.mark.parametrize("kind", ["none", "varied"])
def test_levels_that_cannot_cross_are_certified_on_the_callers_rows(kind):
    X, y = answers(3000)
    weights = weights_of(kind, len(y))
    fit = tf.quantile_regression(X, y, LEVELS, weights=weights, noncrossing=True)
    assert fit.binding
    Problem(X, y, LEVELS, weights=weights).assert_jointly_certified(fit)


@pytest.mark.parametrize("name", CASES)
def test_copies_of_hard_cases_fit_as_they_do_unmerged(name):
    case = CASES[name](100, 0)
    rows = np.random.default_rng(0).integers(len(case.y), size=150 * len(case.y))
    weights = None if case.weights is None else case.weights[rows]
    scaled = case.well_scaled and (
        *(part[rows] for part in case.well_scaled[:2]),
        case.well_scaled[2],
    )
    case = Case(case.X[rows], case.y[rows], case.tau, weights, well_scaled=scaled)
    fit, plain = fit_case(case, "auto"), fit_case(case, "fn")
    assert was_merged(fit)
    assert_certified(case, fit)
    assert_array_equal(fit.aliased, plain.aliased)
    assert fit.unique == plain.unique
