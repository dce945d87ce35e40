"""Small problems whose answers are known, and R's fits of the Engel data."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose

import taufit as tf
from support import METHODS, ROOT

X = np.arange(1.0, 10.0)
Y = np.array([2.0, 1, 5, 4, 9, 6, 8, 15, 10])
R_FITS = np.loadtxt(ROOT / "tests/reference/engel.csv", delimiter=",", skiprows=1).tolist()

assert_close = partial(assert_allclose, rtol=1e-12)


@pytest.fixture(params=METHODS)
def regress(request):
    return partial(tf.quantile_regression, method=request.param)


@pytest.mark.parametrize(
    ("tau", "coef"),
    [
        (0.1, (-3 / 2, 5 / 4)),
        (0.25, (-11 / 7, 9 / 7)),
        (0.5, (1, 1)),
        (0.75, (1 / 4, 7 / 4)),
        (0.9, (1 / 7, 13 / 7)),
    ],
)
def test_each_level(regress, tau, coef):
    assert_close(regress(X, Y, tau).coef, coef)


def test_median_loss_and_residual_signs(regress):
    fit = regress(X, Y)
    assert_close(fit.loss, 7)
    assert np.sort(np.sign(fit.residuals)).tolist() == [-1] * 3 + [0] * 3 + [1] * 3


def test_tiny_response(regress):
    assert_close(regress(X, Y * 1e-8).coef, [1e-8, 1e-8])


def test_timestamp_covariate(regress):
    fit = regress(X + 1.7e9, Y)
    assert_close([fit.coef[1], fit.loss], [1, 7])


def test_one_heavy_weight(regress):
    fit = regress(X, Y, weights=np.where(X == 8, 9, 1))
    assert_close([*fit.coef, fit.loss], [-1, 2, 11.5])


def test_the_later_of_two_collinear_columns_is_aliased(regress):
    doubled = np.column_stack([X, 2 * X])
    with pytest.warns(tf.CollinearityWarning, match=r": 'x1'$"):
        fit = regress(doubled, Y)
    assert fit.aliased.tolist() == [False, False, True]
    assert_close(fit.predict(doubled), 1 + X)


def test_the_estimator_has_no_penalty_by_default():
    model = tf.QuantileRegressor().fit(X[:, None] / 10, Y)
    assert_close([model.intercept_, *model.coef_], [1, 10])


def test_intercept_only_gives_the_smallest_median(regress):
    fit = regress(np.empty((4, 0)), [1, 2, 3, 10])
    assert fit.coef.tolist() == [2]
    assert fit.unique is False


def test_year_and_year_squared(regress):
    i = np.arange(300)
    year = 1995 + i % 30
    y = 0.02 * (year - 2010) ** 2 + np.sin(i**2)
    assert regress(np.column_stack([year, year**2]), y).loss == pytest.approx(94.2065, abs=5e-5)


def test_crossing_lines_are_rearranged(regress):
    fit = regress([1, 1, 1, 2, 2, 2], [0, 5, 10, 4, 5, 6], [0.1, 0.5, 0.9])
    assert_close(fit.predict([3]), [[2, 5, 8]])
    assert_close(fit.predict([3], rearrange=False), [[8, 5, 2]])


def test_point_mass_at_the_quantile(regress):
    assert regress(X, [0] * 8 + [3]).coef.tolist() == [0, 0]


def test_one_row(regress):
    with pytest.warns(tf.CollinearityWarning):
        fit = regress([2.0], [5.0])
    assert (fit.coef.tolist(), fit.loss) == ([5, 0], 0)


def test_more_columns_than_rows(regress):
    wide = np.random.default_rng(0).normal(size=(4, 7))
    with pytest.warns(tf.CollinearityWarning):
        fit = regress(wide, Y[:4])
    assert fit.aliased.tolist() == [False] * 4 + [True] * 4
    assert_close(fit.predict(wide), Y[:4])


def test_only_a_column_of_zeros(regress):
    with pytest.warns(tf.CollinearityWarning):
        fit = regress(np.zeros(9), Y, fit_intercept=False)
    assert (fit.coef.tolist(), fit.loss, fit.basis.size) == ([0], Y.sum() / 2, 0)


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_extreme_units(regress, scale):
    assert_close(regress(X, Y * scale).coef, [scale, scale])
    assert_close(regress(X * scale, Y).coef, [1, 1 / scale])
    assert_close(regress(X, Y, weights=np.full(9, scale)).coef, [1, 1])


@pytest.mark.parametrize(("tau", "coef"), [(1e-15, (-3 / 2, 5 / 4)), (1 - 1e-15, (1 / 7, 13 / 7))])
def test_extreme_levels_give_the_envelopes(regress, tau, coef):
    assert_close(regress(X, Y, tau).coef, coef)


@pytest.mark.parametrize("stored", R_FITS, ids=lambda row: "-".join(f"{v:g}" for v in row[:3]))
def test_engel_agrees_with_r(regress, stored):
    tau, weighted, has_intercept, intercept, slope, loss = stored
    engel = tf.datasets.load_engel()
    weights = 1000 / engel.data[:, 0] if weighted else None
    fit = regress(engel.data, engel.target, tau, weights=weights, fit_intercept=bool(has_intercept))
    assert_close(fit.loss, loss)
    assert fit.unique
    assert_allclose(fit.coef, [intercept, slope] if has_intercept else [slope], rtol=1e-10)
