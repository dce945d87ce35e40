"""The lasso's path, and the two ways to choose its penalty."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, GroupKFold

import taufit as tf
from oracles.restricted import Problem
from support import noisy_plane, tied_counts

RNG = np.random.default_rng(0)
X = RNG.standard_normal((120, 40))
Y = 2 * X[:, 3] - X[:, 30] + RNG.standard_t(3, 120)
W = 1.0 + np.arange(120) % 3


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("x", "y"), [(X, Y), (X[:25], Y[:25]), tied_counts(80, 30), (X[:, :4], Y)])
def test_each_point_is_the_optimum_of_highs(x, y, intercept):
    options = {"weights": W[: len(y)], "fit_intercept": intercept}
    factors = np.arange(x.shape[1]) % 7 / 3
    path = tf.lasso_path(x, y, 0.7, l1=30, factors=factors, **options)
    assert not path.coef[0, intercept:][factors > 0].any()
    for k in 0, 9, 19, 29:
        problem = Problem(x, y, 0.7, l1=path.l1[k] * factors, **options)
        assert problem.objective(path.coef[k]) == pytest.approx(problem.optimum(), rel=1e-9)
        assert problem.loss(path.coef[k]) == pytest.approx(path.loss[k], abs=1e-9)


def test_the_path_starts_where_the_first_slope_leaves_zero():
    first = tf.lasso_path(X + 1e6, Y, 0.31, l1=1).l1[0]
    assert tf.lasso_path(X, Y, 0.31, l1=[first * 0.9999, first * 1.0001]).nonzero.tolist() == [0, 1]


def test_a_tall_path_agrees_with_single_fits():
    x, y = noisy_plane(30_000, 3)
    path = tf.lasso_path(x, y, l1=4)
    fits = [tf.quantile_regression(x, y, l1=l1) for l1 in path.l1]
    assert_allclose(path.coef, [fit.coef for fit in fits], rtol=1e-10)
    assert_allclose(path.bic, [fit.bic for fit in fits], rtol=1e-12)
    assert_allclose(
        pickle.loads(pickle.dumps(path)).predict(x)[:, 2], fits[2].predict(x), atol=1e-10
    )


def test_the_plot_names_the_first_columns_to_enter():
    path = tf.lasso_path(pd.DataFrame(X).add_prefix("_$c"), Y)
    ax = path.plot(ax=Figure().subplots())
    ax.figure.canvas.draw()
    assert [text.get_text() for text in ax.get_legend().get_texts()[:2]] == ["_$c3", "_$c30"]
    assert len(ax.lines) == path.coef[:, 1:].any(axis=0).sum()
    assert "100 penalties" in repr(path)


@pytest.mark.parametrize(
    "options", [{"l1": 0.1}, {"l1": [0.1, 0]}, {"ratio": 2}, {"factors": 0}, {"tau": [0.1, 0.5]}]
)
def test_bad_options_are_refused_by_name(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        tf.lasso_path(X, Y, **options)


def test_cross_validation_agrees_with_a_grid_search():
    alphas, groups = [0.3, 0.1, 0.03, 0.003], np.arange(120) // 7
    model = tf.QuantileRegressorCV(0.7, alphas=alphas, cv=GroupKFold(3)).fit(X, Y, groups=groups)
    search = GridSearchCV(
        tf.QuantileRegressor(0.7),
        {"alpha": alphas},
        scoring=lambda fitted, x, y: -tf.pinball_loss(y, fitted.predict(x), 0.7),
        cv=GroupKFold(3),
    ).fit(X, Y, groups=groups)
    assert_allclose(model.loss_path_.mean(axis=1), -search.cv_results_["mean_test_score"])
    assert model.alpha_ == search.best_params_["alpha"]
    assert_allclose(model.coef_, search.best_estimator_.coef_, atol=1e-12)


def test_levels_are_tuned_one_by_one():
    both = tf.QuantileRegressorCV([0.9, 0.5], alphas=10).fit(X, Y, W)
    alone = tf.QuantileRegressorCV(0.9, alphas=10).fit(X, Y, W)
    assert both.alpha_[0] == alone.alpha_
    assert_array_equal(both.coef_[0], alone.coef_)


def test_the_grid_goes_on_until_a_column_in_small_units_is_in():
    model = tf.QuantileRegressorCV(alphas=10).fit(X[:, [3, 30]] * [1e4, 1], Y)
    assert model.coef_[1] < -0.5


def test_the_pivotal_penalty_of_one_column_is_a_normal_quantile():
    x = 5 + 3 * np.random.default_rng(1).standard_normal(2000)
    l1 = tf.pivotal_penalty(x, 0.3, multiplier=2, draws=4000)
    assert_allclose(l1, [2 * 1.645 * x.std() * np.sqrt(0.21 / 2000)], rtol=0.04)


def test_the_pivotal_penalty_selects_in_any_units():
    x = np.column_stack([X * np.geomspace(1e-100, 1e100, 40), np.ones(120)])
    fit = tf.quantile_regression(x, Y, weights=W, l1=tf.pivotal_penalty(x, weights=W))
    assert np.flatnonzero(fit.coef[1:]).tolist() == [3, 30]


@pytest.fixture(params=["copied", "kept sparse"])
def sparse_x(request, monkeypatch):
    if request.param == "kept sparse":
        monkeypatch.setattr("taufit._input.sparse._SMALL_ENTRIES", 0)
    return sp.coo_matrix(X * (np.random.default_rng(1).random(X.shape) < 0.15))


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("y", [Y, Y.round()])
@pytest.mark.parametrize("factors", [np.ones(40), np.arange(40) % 7])
def test_a_sparse_path_is_the_dense_one(sparse_x, y, factors, intercept):
    options = {"l1": 8, "factors": factors, "weights": W - 1, "fit_intercept": intercept}
    path = tf.lasso_path(sparse_x, y, 0.3, **options)
    if factors.all():
        assert_allclose(path.l1, tf.lasso_path(sparse_x.toarray(), y, 0.3, **options).l1)
    dense = tf.lasso_path(sparse_x.toarray(), y, 0.3, **options | {"l1": path.l1})

    def objective(one):
        residuals = y[:, None] - one.predict(sparse_x)
        assert_allclose((W - 1) @ (residuals * (0.3 - (residuals < 0))), one.loss)
        return one.loss / (W - 1).sum() + one.l1 * (np.abs(one.coef[:, intercept:]) @ factors)

    assert_allclose(objective(path), objective(dense), rtol=1e-11)
    assert not (path.coef[0, intercept:] * factors).any()


def test_cross_validation_takes_a_sparse_x(sparse_x):
    model, dense = (
        tf.QuantileRegressorCV(0.31, alphas=5, cv=3).fit(x, Y)
        for x in (sparse_x, sparse_x.toarray())
    )
    assert_allclose(model.loss_path_, dense.loss_path_)
    assert_allclose(model.predict(sparse_x), dense.predict(sparse_x.toarray()))


def test_a_bad_value_in_a_sparse_x_is_named(sparse_x):
    x = sparse_x.tolil()
    x[5, 7] = np.nan
    for call in (lambda: tf.lasso_path(x, Y), lambda: tf.pivotal_penalty(x)):
        with pytest.raises(ValueError, match=r"X contains NaN .* row 5, column 7"):
            call()


@pytest.mark.parametrize("intercept", [True, False])
def test_the_pivotal_penalty_of_a_sparse_x_is_the_dense_one(intercept):
    x = np.c_[X * (X > 1) * 1e-200, 1.7e12 + X[:, 0], np.full(120, 0.1), np.zeros(120), W == 1]
    options = {"weights": W - 1, "fit_intercept": intercept}
    found = tf.pivotal_penalty(sp.csr_array(x), 0.3, **options)
    assert_allclose(found, tf.pivotal_penalty(x, 0.3, **options), rtol=1e-5)


def test_a_long_step_among_many_columns_reaches_the_single_fit():
    rng = np.random.default_rng(2)
    x, y = rng.standard_normal((300, 120)), rng.standard_normal(300)
    path = tf.lasso_path(x, y, l1=[1e-2, 1e-3, 1e-4, 9e-5])
    for l1, coef in zip(path.l1, path.coef, strict=True):
        assert_allclose(coef, tf.quantile_regression(x, y, l1=l1).coef, atol=1e-10)
