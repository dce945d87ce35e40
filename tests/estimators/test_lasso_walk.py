"""Paths and wide fits that one simplex walks to, against HiGHS and against the dual's proof."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import Bounds

import taufit as tf
from oracles.restricted import Problem

COLUMNS = {
    "normal": lambda x: x,
    "correlated": lambda x: x.cumsum(axis=1),
    "skewed": lambda x: np.exp(2 * x),
    "binary": lambda x: (x > 0.5) * 1.0,
    "rare": lambda x: (x > 2.3) * 1.0,
    "decimal": lambda x: (x + 100).round(1),
    "copies": lambda x: np.hstack([x[:, ::2], x[:, ::2]]),
}


def draw(columns, n, p, seed=0):
    rng = np.random.default_rng(seed)
    x = COLUMNS[columns](rng.standard_normal((n, p)))
    return x, x[:, :3].sum(axis=1) + (1 + (x[:, 0] > x[:, 0].mean())) * rng.standard_t(3, n)


def assert_optimal(path, x, y, points, **options):
    for k in points:
        problem = Problem(x, y, path.tau, l1=path.l1[k], **options)
        assert problem.objective(path.coef[k]) == pytest.approx(problem.optimum(), rel=1e-9)
        assert problem.loss(path.coef[k]) == pytest.approx(path.loss[k], rel=1e-10, abs=1e-9)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize(("n", "p", "tau"), [(700, 24, 0.5), (50, 120, 0.2)])
@pytest.mark.parametrize("columns", COLUMNS)
def test_a_path_is_optimal(columns, n, p, tau, tied):
    x, y = draw(columns, n, p)
    y, weights = (y.round(), np.arange(n) % 3 * 1.0) if tied else (y, None)
    path = tf.lasso_path(x, y, tau, l1=25, weights=weights)
    assert_optimal(path, x, y, [6, 24], weights=weights)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.int16])
def test_of_several_optima_a_path_has_that_of_a_single_fit(dtype, order):
    x, y = draw("binary", 512, 20)
    # Whole numbers of rows can balance these penalties exactly.
    penalties = np.array([40, 20, 12, 8, 5, 3, 2, 1, 0.5]) / 512
    path = tf.lasso_path(x.astype(dtype, order=order), y, l1=penalties)
    fits = [tf.quantile_regression(x, y, l1=l1) for l1 in path.l1]
    assert not all(fit.unique for fit in fits)
    assert_allclose(path.coef, [fit.coef for fit in fits], atol=1e-12)
    assert_array_equal(path.nonzero, [np.count_nonzero(fit.coef[1:]) for fit in fits])


def test_penalties_may_be_far_apart_or_equal():
    x, y = draw("correlated", 300, 40)
    path = tf.lasso_path(x, y, l1=[1e300, 0.3, 0.3, 1e-4, 1e-15])
    assert_optimal(path, x, y, range(1, 4))
    # HiGHS can fail on costs this small, which move the optimum by less than its tolerance.
    plain = Problem(x, y, path.tau)
    assert [plain.loss(path.coef[4]), path.loss[4]] == pytest.approx([plain.optimum()] * 2, 1e-10)


@pytest.mark.parametrize("unit", [1e-200, 1e-30, 1e30, 1e200])
def test_a_path_has_the_units_of_the_response(unit):
    x, y = draw("normal", 200, 30)
    assert_allclose(tf.lasso_path(x, y * unit, l1=8).coef / unit, tf.lasso_path(x, y, l1=8).coef)


def test_spared_columns_that_are_collinear_are_aliased():
    x, y = draw("normal", 200, 30)
    x[:, 2] = x[:, 0] - x[:, 1]
    factors = 1.0 * (np.arange(30) > 2)
    with pytest.warns(tf.CollinearityWarning):
        path = tf.lasso_path(x, y, l1=5, factors=factors)
    assert not path.coef[:, 3].any()
    problem = Problem(x, y, 0.5, l1=path.l1[-1] * factors)
    assert problem.objective(path.coef[-1]) == pytest.approx(problem.optimum(), rel=1e-9)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("n", "p", "entries"), [(150, 600, 8), (3000, 300, 1)])
def test_a_sparse_path_is_optimal(n, p, entries, intercept):
    rng = np.random.default_rng(0)
    places = np.repeat(np.arange(n), entries), rng.integers(p, size=entries * n)
    x = sp.csr_matrix((1 + rng.poisson(0.5, entries * n), places), shape=(n, p), dtype=float)
    y = x @ rng.standard_normal(p) + rng.standard_t(3, n)
    path = tf.lasso_path(x, y, 0.4, l1=20, fit_intercept=intercept)
    assert_optimal(path, x.toarray(), y, [5, 19], fit_intercept=intercept)


@pytest.mark.parametrize("columns", ["normal", "binary", "copies"])
@pytest.mark.parametrize(
    "options",
    [
        {"l1": 0.004},
        {"bounds": Bounds(0)},
        {"bounds": Bounds(-np.inf, 0), "l1": 0.002},
        {"bounds": Bounds(0, 0.1)},
    ],
)
def test_a_fit_with_many_slopes_is_optimal(columns, options):
    x, y = draw(columns, 300, 260)
    fit, problem = tf.quantile_regression(x, y, 0.6, **options), Problem(x, y, 0.6, **options)
    assert problem.objective(fit.coef) == pytest.approx(problem.optimum(), rel=1e-9)
    problem.assert_certified(fit)


def test_a_path_has_the_same_bits_on_any_number_of_threads():
    x, y = draw("normal", 3000, 300)
    one, several = (tf.lasso_path(x, y, l1=15, threads=threads) for threads in (1, 3))
    assert one.nonzero[-1] > 128
    assert_array_equal(one.coef, several.coef)
    assert_array_equal(one.loss, several.loss)
