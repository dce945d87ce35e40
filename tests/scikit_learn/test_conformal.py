"""`ConformalQuantileRegressor`, and the gradient of the pinball loss."""

import pickle
import runpy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import GradientBoostingRegressor, HistGradientBoostingRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import QuantileRegressor as LinearProgram
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils import estimator_checks

import taufit as tf
from support import ROOT

Conformal = tf.ConformalQuantileRegressor
RNG = np.random.default_rng(0)
X = RNG.random((4400, 2))
Y = 3 * X[:, 0] + (0.5 + X[:, 1]) * RNG.exponential(size=4400)
TRAIN, TEST = (X[:400], Y[:400]), (X[400:], Y[400:])


class Given:
    """Predicts X itself."""

    def predict(self, X):
        return X


def around(bounds, y, weights=None, **options):
    model = Conformal(Given(), prefit=True, **options)
    return model.calibrate(np.tile(bounds, (len(y), 1)), y, weights)


@pytest.mark.filterwarnings("ignore::taufit.CollinearityWarning")
@estimator_checks.parametrize_with_checks([Conformal()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_scikit_learn_check_of_column_names():
    estimator_checks.check_dataframe_column_names_consistency("ours", Conformal())


@pytest.mark.parametrize("rows", [1, 9, 19, 20, 99, 199])
def test_the_margin_is_the_exact_order_statistic(rows):
    ranks = np.array([-(-(rows + 1) * percent // 100) for percent in range(1, 100)])
    model = around([0, 0], np.arange(rows, 0, -1), level=np.arange(1, 100) / 100)
    assert_array_equal(model.margins_[:, 0], np.where(ranks > rows, np.inf, ranks))


@pytest.mark.parametrize(("symmetric", "covered"), [(True, 24), (False, 26)])
def test_each_row_left_out_in_turn_is_covered_at_the_stated_rate(symmetric, covered):
    # Of 30 exchangeable rows, ceil(0.8 * 30) = 24; by tail, all but floor(0.075 * 30) on each side.
    y, options = Y[:30], {"level": 0.8 if symmetric else 0.85, "symmetric": symmetric}
    models = [around([1, 2], np.delete(y, row), **options) for row in range(30)]
    assert sum(one.coverage([[1, 2]], y[[row]]) for row, one in enumerate(models)) == covered


def test_too_few_rows_give_an_infinite_interval():
    model = around([0, 1], Y[:8], level=[0.9, 0.5])
    with pytest.warns(tf.InferenceWarning, match=r"8 calibration row.* level 0.9"):
        lower, upper = model.predict_interval([[0, 1]])
    assert (lower[0, 0], upper[0, 0]) == (-np.inf, np.inf)
    assert np.isfinite([lower[0, 1], upper[0, 1]]).all()


def test_rounding_loses_no_tied_response():
    for value in np.arange(-20, 20) / 10:
        assert around([0.3, 0.7], [value] * 20).coverage([[0.3, 0.7]], [value]) == 1


def test_wide_bounds_shrink_but_never_cross():
    model = around([-10, 10], np.linspace(-1, 1, 19))
    assert_array_equal(model.predict_interval([[10, -10], [2, 4]]), [[-1, 3], [1, 3]])


def test_weights_count_as_shares_of_the_largest():
    y, weights = [1, 2, 3, 4, 50], np.array([2, 2, 1, 1, 0])
    for scale in (1, 1e-300):
        margins = around([0, 0], y, scale * weights, level=[0.5, 0.6, 0.75, 0.8]).margins_
        assert_array_equal(margins[:, 0], [2, 3, 4, np.inf])


def boosted(**options):
    return GradientBoostingRegressor(loss="quantile", n_estimators=5, **options)


@pytest.mark.parametrize(
    ("estimator", "count"),
    [
        (None, 1),
        (tf.QuantileForestRegressor(n_estimators=5, random_state=0), 1),
        (boosted(random_state=0), 4),
        (LinearProgram(alpha=0), 4),
        (DummyRegressor(strategy="quantile"), 4),
        ((tf.QuantileRegressor(0.3), tf.QuantileRegressor(0.6)), 2),
        ([tf.QuantileRegressor(tau) for tau in (0.1, 0.5, 0.9)], 3),
    ],
)
def test_any_estimator_is_calibrated(estimator, count):
    model = Conformal(estimator, level=[0.9, 0.5], calibration_size=0).fit(*TRAIN)
    with pytest.raises(NotFittedError, match="calibrate"):
        model.predict_interval(X)
    model = pickle.loads(pickle.dumps(model.calibrate(X[400:2400], Y[400:2400])))
    assert len(model.estimators_) == count
    assert_allclose(model.coverage(X[2400:], Y[2400:]), [0.9, 0.5], atol=0.04)
    lower, upper = model.predict_interval(X)
    assert (np.diff([lower[:, 0], lower[:, 1], upper[:, 1], upper[:, 0]], axis=0) >= 0).all()
    assert np.mean(Y[:400] <= model.predict(X[:400])) == pytest.approx(0.5, abs=0.08)


def test_fit_holds_rows_out_of_the_bounds_but_not_of_the_median():
    model = Conformal(random_state=0).fit(*TRAIN)
    held, kept = np.split(np.random.RandomState(0).permutation(400), [100])
    fit = tf.quantile_regression(X[kept], Y[kept], [0.05, 0.95])
    low, high = fit.predict(X[held]).T
    margin = np.sort(np.maximum(low - Y[held], Y[held] - high))[90]
    assert_allclose(model.predict_interval(X), fit.predict(X).T + np.c_[[-margin, margin]])
    assert_allclose(model.predict(X), tf.quantile_regression(*TRAIN).predict(X))


def test_a_prefit_model_lends_the_columns_of_each_level():
    fitted = tf.QuantileRegressor([0.95, 0.5, 0.05, 0.25, 0.75]).fit(*TRAIN)
    model = Conformal(fitted, level=0.5, symmetric=False, prefit=True).fit(*TEST)
    expected = fitted.predict(X)[:, 3:] + model.margins_ * [-1, 1]
    assert_allclose(np.transpose(model.predict_interval(X)), expected)
    assert_array_equal(model.predict(X), fitted.predict(X)[:, 1])


def test_a_pipeline_takes_text_gaps_and_weights():
    frame = pd.DataFrame({"x": X[:, 0], "kind": np.where(X[:, 1] > 0.5, "a", "b")})
    frame.loc[::9, "x"] = np.nan
    encode = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    pipeline = make_pipeline(encode, HistGradientBoostingRegressor(loss="quantile", max_iter=2))
    weights = 1 + X[:, 0]
    model = Conformal(pipeline, random_state=0).fit(frame[:2400], Y[:2400], weights[:2400])
    assert [one[-1].quantile for one in model.estimators_] == pytest.approx([0.05, 0.95])
    assert model.coverage(frame[2400:], Y[2400:], weights[2400:]) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": Ridge()}, "cannot find the quantile level of Ridge"),
        ({"estimator": GradientBoostingRegressor()}, "loss='quantile'"),
        ({"estimator": HistGradientBoostingRegressor()}, "loss='quantile'"),
        ({"estimator": [Ridge()]}, "has 1 item"),
        ({"estimator": [Ridge(), Ridge()], "level_parameter": "alpha"}, "applies only"),
        ({"prefit": True}, "needs a fitted estimator"),
        ({"level": 90}, "level must be strictly between"),
        ({"calibration_size": 400}, "leaves none"),
        ({"calibration_size": 1.0}, "calibration_size"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        Conformal(**options).fit(*TRAIN)


def test_the_score_is_minus_the_interval_score():
    # An interval's score is 2 / (1 - level) times the pinball losses of its two ends.
    levels, weights = np.array([0.9, 0.5]), np.arange(4000) % 3
    model = Conformal(level=levels, random_state=0).fit(*TRAIN)
    lower, upper = model.predict_interval(TEST[0])
    losses = tf.pinball_loss(TEST[1], lower, (1 - levels) / 2, weights=weights)
    losses += tf.pinball_loss(TEST[1], upper, (1 + levels) / 2, weights=weights)
    assert model.score(*TEST, weights) == pytest.approx(-np.mean(2 / (1 - levels) * losses))


def test_infinite_intervals_score_worst():
    model = Conformal(calibration_size=4, random_state=0).fit(*TRAIN)
    with pytest.warns(tf.InferenceWarning, match="infinite"):
        assert model.score(*TEST, np.arange(4000) % 2) == -np.inf


def test_a_prediction_that_is_not_a_number_is_refused():
    with pytest.raises(ValueError, match="prediction contains NaN"):
        around([0, np.nan], Y[:20])


@pytest.mark.parametrize("weights", [None, np.arange(6)])
@pytest.mark.parametrize(("shape", "tau"), [((), 0.3), ((6,), 0.3), ((6, 2), [0.9, 0.2])])
def test_the_gradient_is_the_slope_of_the_pinball_loss(shape, tau, weights):
    prediction = np.random.default_rng(1).normal(2, size=shape)
    loss, gradient = tf.pinball_loss(Y[:6], prediction, tau, weights=weights, gradient=True)
    assert np.shape(gradient) == shape
    for index in np.ndindex(shape):
        moved = np.array(prediction)
        moved[index] += 1e-6
        rise = np.sum(tf.pinball_loss(Y[:6], moved, tau, weights=weights) - loss)
        assert np.asarray(gradient)[index] == pytest.approx(rise / 1e-6, abs=1e-8)
    assert not tf.pinball_loss(Y, Y, 0.3, gradient=True)[1].any()


def test_the_example_calibrates_both_models():
    compare = runpy.run_path(str(ROOT / "examples/conformal.py"))["compare"]
    for scores in compare(rows=1500, rounds=15).values():
        assert scores["rearranged loss"] <= scores["loss"] < 0.95 * scores["constant's loss"]
        assert scores["conformal coverage"] == pytest.approx(0.9, abs=0.04)
