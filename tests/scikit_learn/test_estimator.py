"""`QuantileRegressor` as a scikit-learn estimator."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import QuantileRegressor as LinearProgram
from sklearn.metrics import d2_pinball_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.utils import estimator_checks

import taufit as tf
from support import noisy_plane

X, Y = noisy_plane(300, 2)
W = np.arange(300) % 3
FRAME = pd.DataFrame(X, columns=["a", "b"])
LEVELS = [0.9, 0.1, 0.5]


@pytest.mark.filterwarnings("ignore::taufit.CollinearityWarning")
@estimator_checks.parametrize_with_checks(
    [
        tf.QuantileRegressor(),
        tf.QuantileRegressor(0.4, method=tf.PreprocessingSolver()),
        tf.QuantileRegressor(alpha=0.01),
        tf.QuantileRegressorCV(alphas=8, cv=3),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_scikit_learn_check_of_column_names():
    estimator_checks.check_dataframe_column_names_consistency("ours", tf.QuantileRegressor())


@pytest.mark.parametrize("tau", [0.3, [0.3], LEVELS])
@pytest.mark.parametrize("intercept", [True, False])
def test_the_estimator_is_the_function(tau, intercept):
    model = tf.QuantileRegressor(tau, fit_intercept=intercept).fit(X, Y, sample_weight=W)
    fit = tf.quantile_regression(X, Y, tau, weights=W, fit_intercept=intercept)
    assert_array_equal(model.coef_, fit.coef[..., -2:], strict=True)
    assert_array_equal(model.intercept_, fit.coef[..., 0] * intercept, strict=True)
    for rearrange in (True, False):
        expected = fit.predict(20 * X, rearrange=rearrange)
        assert_array_equal(model.predict(20 * X, rearrange=rearrange), expected, strict=True)


def test_predictions_follow_the_fitted_attributes_and_not_the_parameters():
    model = tf.QuantileRegressor().fit(X, Y).set_params(tau=LEVELS, fit_intercept=False)
    model.coef_[:] = [1, 0]
    model.intercept_ = 5
    assert_allclose(model.predict(X), 5 + X[:, 0])


@pytest.mark.parametrize("weights", [None, W])
def test_score_is_the_share_of_pinball_loss_explained(weights):
    model = tf.QuantileRegressor(LEVELS).fit(X[:100], Y[:100])
    expected = [
        d2_pinball_score(Y, column, alpha=tau, sample_weight=weights)
        for column, tau in zip(model.predict(X).T, LEVELS, strict=True)
    ]
    assert_allclose(model.score(X, Y, sample_weight=weights), np.mean(expected))


def test_score_on_a_constant_response():
    model = tf.QuantileRegressor().fit(X, np.zeros(300))
    assert (model.score(X, np.zeros(300)), model.score(X, np.ones(300))) == (1, 0)


def test_a_pipeline_passes_weights_and_scaling_changes_nothing():
    pipeline = make_pipeline(StandardScaler(), tf.QuantileRegressor(0.8))
    pipeline.set_output(transform="pandas").fit(FRAME, Y, quantileregressor__sample_weight=W)
    assert_allclose(
        pipeline.predict(FRAME), tf.quantile_regression(X, Y, 0.8, weights=W).predict(X)
    )


@pytest.mark.parametrize("tau", [0.9, LEVELS])
def test_a_grid_search_finds_the_curvature(tau):
    pipeline = make_pipeline(PolynomialFeatures(include_bias=False), tf.QuantileRegressor(tau))
    grid = {
        "polynomialfeatures__degree": [1, 2],
        "quantileregressor__method": ["br", tf.PreprocessingSolver(mm_factor=2)],
    }
    search = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(X, Y + 3 * X[:, 0] ** 2)
    assert search.best_params_["polynomialfeatures__degree"] == 2


def test_a_clone_keeps_the_solver():
    model = tf.QuantileRegressor(LEVELS, method=tf.PreprocessingSolver(2.0, 1, 1e-3))
    assert clone(model).get_params() == model.get_params()


@pytest.mark.parametrize("frame", [FRAME, pl.from_pandas(FRAME)], ids=["pandas", "polars"])
def test_feature_names(frame):
    model = tf.QuantileRegressor().fit(frame, Y)
    assert (model.feature_names_in_.tolist(), model.n_features_in_) == (["a", "b"], 2)
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[["b", "a"]])
    assert not hasattr(model.fit(X, Y), "feature_names_in_")


def test_reordered_integer_labels_are_refused():
    model = tf.QuantileRegressor().fit(pd.DataFrame(X), Y)
    with pytest.raises(ValueError, match="differ from the fitted ones"):
        model.predict(pd.DataFrame(X)[[1, 0]])


@pytest.mark.parametrize("call", ["fit", "score"])
def test_errors_use_the_estimator_s_argument_names(call):
    run = getattr(tf.QuantileRegressor().fit(FRAME, Y), call)
    with pytest.raises(ValueError, match=r"^sample_weight contains a negative .* row 0$"):
        run(FRAME, Y, sample_weight=W - 1)
    with pytest.raises(ValueError, match=r"^X and y have different indexes"):
        run(FRAME, pd.Series(Y)[::-1])
    with pytest.raises(ValueError, match=r"^X has 300 rows, but y has 299"):
        run(FRAME, Y[1:])


@pytest.mark.parametrize(
    ("name", "value"), [("alpha", -0.1), ("alpha", np.nan), ("tau", 1.5), ("method", "highs")]
)
def test_bad_parameters_are_refused_by_name_and_leave_no_fit(name, value):
    model = tf.QuantileRegressor(**{name: value})
    with pytest.raises(ValueError, match=f"^{name} must be"):
        model.fit(FRAME, Y)
    with pytest.raises(NotFittedError):
        model.predict(FRAME)


def test_a_pickle_holds_no_rows_and_still_predicts():
    model = tf.QuantileRegressor(LEVELS).fit(*noisy_plane(10_000, 2))
    stored = pickle.dumps(model)
    assert len(stored) < 2000
    assert_array_equal(pickle.loads(stored).predict(X), model.predict(X))


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("rows", "columns"), [(300, 6), (20, 30)])
def test_alpha_is_the_penalty_of_scikit_learn(rows, columns, intercept):
    x, y = noisy_plane(rows, columns)
    weights = np.linspace(0.5, 2, rows)
    options = {"alpha": 0.11, "fit_intercept": intercept}
    ours = tf.QuantileRegressor(0.7, **options).fit(x * np.linspace(0.1, 2, columns), y, weights)
    theirs = LinearProgram(quantile=0.7, **options)
    theirs.fit(x * np.linspace(0.1, 2, columns), y, weights)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-9)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-9)
    assert 0 < np.count_nonzero(ours.coef_) == np.sum(abs(theirs.coef_) > 1e-9) < columns


def test_a_penalised_fit_names_the_bad_value():
    with pytest.raises(ValueError, match="X contains NaN or a missing value at row 7, column 'b'"):
        tf.QuantileRegressor(alpha=0.1).fit(FRAME.assign(b=FRAME.b.where(FRAME.index != 7)), Y)


@pytest.mark.parametrize("frame", [False, True])
@pytest.mark.parametrize("tau", [0.5, [0.9, 0.2]])
def test_a_penalised_fit_keeps_its_intercept_beside_a_timestamp(frame, tau):
    X, y = noisy_plane(400, 2)
    X = np.round(X * 1024) / 1024
    offset = np.array([1.7e12, 0])
    shifted = pd.DataFrame(X + offset, columns=["time", "b"]) if frame else X + offset
    model = tf.QuantileRegressor(tau, alpha=0.01).fit(shifted, y + 50)
    plain = tf.QuantileRegressor(tau, alpha=0.01).fit(X, y + 50)
    assert np.all(plain.coef_ > 0.5)
    assert_allclose(model.coef_, plain.coef_, rtol=1e-12)
    assert_allclose(model.predict(shifted), plain.predict(X), atol=2e-3)


@pytest.mark.parametrize("alpha", [10, 1e16, 1e308])
@pytest.mark.parametrize("intercept", [True, False])
def test_a_huge_penalty_leaves_the_sample_quantile(alpha, intercept):
    X, y = noisy_plane(301, 3)
    model = tf.QuantileRegressor([0.3, 0.8], alpha=alpha, fit_intercept=intercept).fit(X, y)
    assert not model.coef_.any()
    expected = np.quantile(y, [0.3, 0.8], method="inverted_cdf") * intercept
    assert model.intercept_.tolist() == expected.tolist()


def test_a_penalty_removes_small_and_useless_columns_exactly():
    X, y = noisy_plane(300, 3)
    X = np.column_stack([X[:, 0] * 1e-20, X[:, 1] * 1e20, np.ones(300), noisy_plane(300, 1, 9)[0]])
    model = tf.QuantileRegressor(alpha=0.2).fit(X, y)
    alone = tf.quantile_regression(X[:, 1], y)
    assert model.coef_[[0, 2, 3]].tolist() == [0, 0, 0]
    assert_allclose([model.intercept_, model.coef_[1]], alone.coef, rtol=1e-9)


def test_a_penalty_tells_collinear_columns_apart():
    X, y = noisy_plane(300, 1)
    frame = pd.DataFrame({"flat": 1.0, "a": X[:, 0], "double": 2 * X[:, 0]})
    model = tf.QuantileRegressor(alpha=1e-6).fit(frame, y)
    assert_allclose(model.coef_, [0, 0, tf.quantile_regression(X, y).coef[1] / 2], rtol=1e-12)
