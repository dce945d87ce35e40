"""Other libraries' models and tools, used with ours as the manual shows."""

import warnings

import duckdb
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from lightgbm import LGBMRegressor
from mapie.regression import ConformalizedQuantileRegressor
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize
from sklearn import isotonic, linear_model, metrics
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBRegressor

import taufit as tf

Conformal = tf.ConformalQuantileRegressor
RNG = np.random.default_rng(0)
X = RNG.random((3000, 2))
Y = 3 * X[:, 0] + (0.5 + X[:, 1]) * RNG.normal(size=3000)
W = 1 + RNG.random(200)
TRAIN, HELD, TEST = (X[:200], Y[:200]), (X[200:1000], Y[200:1000]), (X[1000:], Y[1000:])


def lightgbm(**options):
    return LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1, **options)


def xgboost(**options):
    return XGBRegressor(n_estimators=5, max_depth=2, n_jobs=1, **options)


@pytest.mark.parametrize(
    "model",
    [
        tf.QuantileRegressor(),
        tf.QuantileRegressorCV(alphas=3),
        tf.QuantileForestRegressor(n_estimators=3, n_jobs=1, random_state=0),
    ],
)
def test_quantile_is_another_name_for_tau(model):
    named = clone(clone(model).set_params(quantile=0.1))
    assert named.tau == named.quantile == 0.1
    expected = clone(model).set_params(tau=0.1).fit(*TRAIN).predict(X)
    assert_array_equal(named.fit(*TRAIN).predict(X), expected)
    assert named.set_params(tau=0.3).quantile == 0.3
    with pytest.raises(ValueError, match="only one"):
        named.set_params(tau=0.2, quantile=0.4)


def test_a_search_sets_quantile_through_a_pipeline():
    scorer = metrics.make_scorer(metrics.mean_pinball_loss, alpha=0.9, greater_is_better=False)
    grid = {"quantileregressor__quantile": [0.1, 0.9, 0.5]}
    search = GridSearchCV(make_pipeline(tf.QuantileRegressor()), grid, scoring=scorer).fit(*TRAIN)
    assert search.best_estimator_[-1].tau == 0.9


@pytest.mark.parametrize("wrap", [clone, lambda model: make_pipeline(StandardScaler(), model)])
def test_mapie_gives_the_intervals_that_it_gives_with_scikit_learn(wrap):
    ours, theirs = (
        ConformalizedQuantileRegressor(wrap(model), confidence_level=0.83)
        .fit(*TRAIN)
        .conformalize(*HELD)
        .predict_interval(TEST[0])[1]
        for model in (tf.QuantileRegressor(), linear_model.QuantileRegressor(alpha=0))
    )
    assert_allclose(ours, theirs, atol=1e-6)


def test_mapie_takes_fitted_forests():
    forest = tf.QuantileForestRegressor(n_estimators=10, n_jobs=1, random_state=0)
    fitted = [clone(forest).set_params(quantile=tau).fit(*TRAIN) for tau in (0.05, 0.95, 0.5)]
    mapie = ConformalizedQuantileRegressor(fitted, prefit=True).conformalize(*HELD)
    lower, upper = mapie.predict_interval(TEST[0])[1][..., 0].T
    assert np.mean((lower <= TEST[1]) & (TEST[1] <= upper)) == pytest.approx(0.9, abs=0.04)


# LightGBM names the columns of an array, and scikit-learn then misses the names.
@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        (clone, lambda model: model),
        (lambda model: make_pipeline(StandardScaler(), make_pipeline(model)), lambda p: p[-1][-1]),
        (TransformedTargetRegressor, lambda model: model.regressor_),
    ],
)
@pytest.mark.parametrize(
    ("model", "level", "penalty"),
    [
        (lightgbm(objective="quantile", reg_alpha=0.25), "alpha", "reg_alpha"),
        (lightgbm(objective="quantile", alpha=0.5, reg_alpha=0.25), "alpha", "reg_alpha"),
        (xgboost(objective="reg:quantileerror", alpha=0.25), "quantile_alpha", "alpha"),
        (
            xgboost(objective="reg:quantileerror", quantile_alpha=0.5, alpha=0.25),
            "quantile_alpha",
            "alpha",
        ),
    ],
)
def test_conformal_sets_the_level_of_boosted_trees(model, level, penalty, wrap, unwrap):
    fitted = Conformal(wrap(model), random_state=0).fit(*HELD)
    parameters = [unwrap(one).get_params() for one in fitted.estimators_]
    assert [one[level] for one in parameters] == pytest.approx([0.05, 0.95])
    assert [one[penalty] for one in parameters] == [0.25, 0.25]
    lower, upper = (np.mean(TEST[1] < one.predict(TEST[0])) for one in fitted.estimators_)
    assert lower < 0.15 < 0.85 < upper
    assert fitted.coverage(*TEST) == pytest.approx(0.9, abs=0.05)


class Penalised(RegressorMixin, BaseEstimator):
    def __init__(self, loss="quantile", alpha=1.0, q=0.5):
        self.loss, self.alpha, self.q = loss, alpha, q

    def predict(self, X):
        raise NotImplementedError


class Trimmer(BaseEstimator):
    def __init__(self, quantile=0.99):
        self.quantile = quantile


@pytest.mark.parametrize(
    "model",
    [
        lightgbm(),
        lightgbm(objective="huber", alpha=0.9),
        lightgbm(metric="quantile", alpha=0.9),
        xgboost(alpha=0.5),
        xgboost(quantile_alpha=0.5),
        Penalised(),
        make_pipeline(Trimmer(), linear_model.Ridge()),
    ],
)
def test_conformal_sets_nothing_that_is_not_the_level(model):
    with pytest.raises(ValueError, match="cannot find the quantile level"):
        Conformal(model).fit(*TRAIN)


def test_conformal_sets_the_level_in_the_loss_of_catboost():
    catboost = pytest.importorskip("catboost")
    options = {"iterations": 5, "verbose": 0, "thread_count": 1, "allow_writing_files": False}
    model = catboost.CatBoostRegressor(loss_function="Quantile:alpha=0.3;delta=0.01", **options)
    fitted = Conformal(model, level=0.5, random_state=0).fit(*HELD)
    losses = [one.get_params()["loss_function"] for one in fitted.estimators_]
    assert losses == ["Quantile:alpha=0.25;delta=0.01", "Quantile:alpha=0.75;delta=0.01"]
    assert fitted.coverage(*TEST) == pytest.approx(0.5, abs=0.1)


@pytest.mark.parametrize(
    "convert",
    [
        pa.table,
        pa.RecordBatch.from_pandas,
        pl.from_pandas,
        nw.from_native,
        lambda frame: nw.from_native(pa.table(frame)),
        duckdb.from_df,
        lambda frame: frame.to_records(index=False),
    ],
)
def test_conformal_takes_any_frame(convert):
    frame, y = pd.DataFrame(TRAIN[0], columns=["a", "b"]), TRAIN[1]
    expected = Conformal(random_state=0).fit(frame, y)
    model = Conformal(random_state=0).fit(convert(frame), y)
    assert_allclose(model.predict_interval(convert(frame)), expected.predict_interval(frame))
    assert_allclose(model.predict(convert(frame)), expected.predict(frame))
    assert model.score(convert(frame), y) == pytest.approx(expected.score(frame, y))
    with pytest.raises(ValueError, match="order"):
        model.predict(convert(frame[["b", "a"]]))


@pytest.mark.parametrize("tau", [0.5, [0.25, 0.75]])
def test_arviz_reads_the_draws(tau):
    with warnings.catch_warnings(action="ignore"):  # 0.x announces 1.0 as it loads
        import arviz
    fit = tf.bayesian_quantile_regression(*TRAIN, tau, seed=0)
    posterior = arviz.convert_to_dataset(fit.to_dict())
    assert list(posterior) == fit.names
    means = arviz.summary(posterior, round_to="none")["mean"]
    assert_allclose(means, fit.draws.mean(axis=(0, 1)).T.ravel())
    assert len(arviz.summary(fit.draws)) == fit.coef.size


def test_the_calls_of_scikit_learn_and_scipy_translate_as_the_manual_says():
    x, y = TRAIN
    model = tf.QuantileRegressor(0.3).fit(x, y)
    predicted = model.predict(x)
    assert_allclose(model.score(x, y), metrics.d2_pinball_score(y, predicted, alpha=0.3))
    loss = metrics.mean_pinball_loss(y, predicted, alpha=0.3)
    assert_allclose(tf.pinball_loss(y, predicted, 0.3), loss)
    pooled = tf.isotonic_regression(y, weights=W)
    assert_allclose(pooled, isotonic.isotonic_regression(y, sample_weight=W))
    assert_allclose(pooled, optimize.isotonic_regression(y, weights=W).x)

    fit, design = tf.quantile_regression(x, y, 0.3), np.c_[np.ones(200), x]
    program = optimize.linprog(
        np.r_[np.zeros(3), np.full(200, 0.3), np.full(200, 0.7)],
        A_eq=np.c_[design, np.eye(200), -np.eye(200)],
        b_eq=y,
        bounds=[(None, None)] * 3 + [(0, None)] * 400,
    )
    assert_allclose(program.fun, fit.loss)
    assert_allclose(program.eqlin.marginals, fit.dual, atol=1e-7)
    least = optimize.minimize(
        lambda at: tf.pinball_loss(y, at[0], 0.3, gradient=True), [0.0], jac=True
    )
    assert least.fun == pytest.approx(tf.pinball_loss(y, tf.quantile(y, 0.3), 0.3), rel=1e-4)


def test_the_calls_of_statsmodels_translate_as_the_manual_says():
    smf = pytest.importorskip("statsmodels.formula.api")
    data = pd.DataFrame(HELD[0], columns=["a", "b"]).assign(y=HELD[1])
    theirs, fit = smf.quantreg("y ~ a + b", data).fit(q=0.3), tf.rq("y ~ a + b", data, 0.3)
    assert fit.names == theirs.params.index.tolist()
    assert_allclose(np.r_[fit.coef, fit.r1], np.r_[theirs.params, theirs.prsquared], atol=1e-3)
    assert_allclose(fit.residuals, theirs.resid, atol=1e-3)
    assert_allclose(fit.summary().std_err, theirs.bse, rtol=0.25)


@pytest.mark.parametrize("kind", [tf.IsotonicRegression, tf.CenteredIsotonicRegression])
def test_out_of_bounds_can_be_set_after_the_fit(kind):
    model = kind(out_of_bounds="nan").fit([1, 2, 3], [1, 2, 3])
    assert model.set_params(out_of_bounds="clip").predict([0, 4]).tolist() == [1, 3]
    assert_array_equal(model.set_params(out_of_bounds="nan").transform([0, 2]), [np.nan, 2])
    with pytest.raises(ValueError, match="outside"):
        model.set_params(out_of_bounds="raise").predict([0])
    with pytest.raises(ValueError, match="out_of_bounds must be"):
        model.set_params(out_of_bounds="wrap").predict([2])
