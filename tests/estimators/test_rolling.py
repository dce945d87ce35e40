"""Rolling and expanding windows against a loop of single fits."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import Bounds, LinearConstraint

import taufit as tf

TAUS = [0.9, 0.1, 0.5]
rolling = tf.rolling_quantile_regression


def series(n=260, p=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, X.sum(axis=1) / p + rng.standard_t(3, n), rng.exponential(size=n)


def assert_is_a_loop(X, y, window, step=1, horizon=1, weights=None, same_coef=True, **options):
    schedule = {"window": window, "step": step, "horizon": horizon, "min_rows": window or 20}
    fit = rolling(X, y, TAUS, weights=weights, **schedule, **options)
    first = (window or 20) + horizon - 1
    assert np.isnan(fit.forecast[:first]).all()
    for t in range(first, len(y)):
        end = t - (t - first) % step - horizon + 1
        rows = slice(end - window if window else 0, end)
        own = None if weights is None else weights[rows]
        alone = tf.quantile_regression(X[rows], y[rows], TAUS, weights=own, **options)
        scale = np.abs(y[rows] - np.median(y[rows])).sum()
        assert_allclose(fit.loss[t], alone.loss, rtol=1e-8, atol=1e-9 * scale)
        assert_array_equal(fit.aliased[t], alone.aliased)
        if same_coef:
            assert_allclose(fit.coef[t], alone.coef, atol=1e-8)
            assert_allclose(fit.forecast[t], alone.predict(X[t : t + 1])[0], atol=1e-8)


@pytest.mark.parametrize("window", [None, 8, 150])
@pytest.mark.parametrize(("step", "horizon"), [(1, 1), (7, 3), (60, 1)])
def test_each_window_is_the_single_fit(window, step, horizon):
    X, y, w = series()
    assert_is_a_loop(X, y, window, step, horizon, w if step == 1 else None)


@pytest.mark.parametrize(
    "options",
    [
        {"l1": 0.1},
        {"bounds": Bounds(0, 0.3)},
        {"fit_intercept": False, "bounds": Bounds(0), "constraints": "x0 + x1 + x2 = 1"},
        {"constraints": LinearConstraint([[0, 1, -1, 0]], 0.1, 0.2), "l1": 0.02},
    ],
)
@pytest.mark.parametrize("window", [None, 120])
def test_penalties_and_limits(options, window):
    X, y, w = series()
    assert_is_a_loop(X, y, window, weights=w, **options)


@pytest.mark.filterwarnings("ignore::taufit.CollinearityWarning")
@settings(max_examples=40)
@given(st.integers(0, 10**6), st.sampled_from([None, 6, 40, 90]), st.integers(0, 5))
def test_hard_series(seed, window, kind):
    X, y, _ = series(150, 3, seed)
    if kind == 0:
        X, y = X.round(), y.round()
    elif kind == 1:
        X[:, 0] = np.arange(150) % 70 == 3
    elif kind == 2:
        y[50:110] = 0
    elif kind == 3:
        X[:, 0], y = 1.7e9 + 3600 * np.arange(150), y * np.where(np.arange(150) < 70, 1e6, 1)
    elif kind == 4:
        X[40:100, 2] = X[40:100, 1]
    else:
        X, y = X.cumsum(axis=0), y.cumsum()
    assert_is_a_loop(X, y, window, same_coef=kind in (0, 2, 5))


@pytest.mark.parametrize("horizon", [1, 4])
@pytest.mark.parametrize("window", [None, 100])
def test_no_bit_of_a_forecast_depends_on_a_later_row(window, horizon):
    X, y, _ = series(1500)
    options = {"window": window, "min_rows": 50, "horizon": horizon}
    before = rolling(X, y, TAUS, **options).forecast
    X[901:], y[901 - horizon :] = 1e5 * X[901:], -1e7
    assert_array_equal(rolling(X, y, TAUS, **options, threads=1).forecast[:901], before[:901])


@pytest.fixture(scope="module")
def panel():
    X, y, _ = series(240, 2)
    frame = pd.DataFrame({"x": X[:, 0], "z": X[:, 1], "y": y, "site": list("abc") * 80})
    return frame.assign(t=pd.date_range("2024-01-01", periods=80).repeat(3))


def test_series_by_key_in_any_row_order(panel):
    mixed = panel.sample(frac=1, random_state=0)
    formula = "y ~ x + lag(y, '1D', by=site, time=t)"
    fit = rolling(formula, mixed, TAUS, window=30, on="t", by="site")
    forecast = pd.DataFrame(fit.forecast, mixed.index)
    for _, rows in panel.groupby("site"):
        alone = rolling("y ~ x + lag(y)", rows, TAUS, window=30)
        assert_allclose(forecast.loc[rows.index], alone.forecast)
    assert fit.to_frame().columns.tolist() == ["site", "row", "time", "tau", "term", "coef"]
    assert len(fit.plot(["x"], key="b")[0].lines) == 3


@pytest.mark.parametrize("formula", [True, False])
def test_predict_uses_the_latest_window_of_each_series(panel, formula):
    if formula:
        fit, new, by = rolling("y ~ x", panel, TAUS, window=30, by="site"), panel[:3], None
    else:
        fit = rolling(panel[["x"]], panel.y, TAUS, window=30, by=panel.site)
        new, by = panel[["x"]][:3], panel.site[:3]
    expected = tf.rq("y ~ x", panel[-90:], TAUS, by="site").predict(panel[:3])
    for own in (fit, tf.from_json(fit.to_json()), pickle.loads(pickle.dumps(fit))):
        assert_allclose(own.predict(new, by=by), expected)
        assert_array_equal(own.forecast, fit.forecast)
        assert_array_equal(own.coef, fit.coef)


def test_gaps_keep_their_place_and_tomorrow_is_forecast():
    X, y, _ = series(60)
    X[40, 0], y[[35, 58, 59]] = np.nan, np.nan
    with pytest.raises(ValueError, match=r'y contains NaN.* at row 35; missing="drop"'):
        rolling(X, y, window=30)
    fit = rolling(X, y, window=30, missing="drop")
    rows = np.setdiff1d(np.arange(29, 59), [35, 40, 58])
    assert_allclose(fit.forecast[59], tf.quantile_regression(X[rows], y[rows]).predict(X[59:]))
    assert np.flatnonzero(np.isnan(fit.forecast[30:])).tolist() == [10]
    frame = pd.DataFrame(X, columns=list("abc")).assign(y=y)
    assert_array_equal(rolling("y ~ .", frame, window=30).forecast, fit.forecast)


@pytest.mark.parametrize(
    "term", ["scale(x)", "bs(x, df=4)", "I(x - x.mean())", "lag(y, -1)", "x.rank()"]
)
def test_terms_that_look_ahead_are_refused(panel, term):
    with pytest.raises(tf.NotOfferedError, match="in a rolling fit"):
        rolling(f"y ~ {term}", panel, window=30)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ lag(y)", {"by": "site"}, "another series"),
        ("y ~ x", {"on": "t"}, "neither is earlier"),
        ("y ~ x", {"window": 500}, "no window has enough rows"),
        ("y ~ x", {"window": 5, "min_rows": 6}, "min_rows is 6"),
        ("y ~ x", {"horizon": 0}, "horizon must be at least 1"),
        ("y ~ x", {"constraints": ["x >= 1", "x <= 0"], "window": 30}, "infeasible"),
    ],
)
def test_bad_input(panel, formula, options, message):
    with pytest.raises(ValueError, match=message):
        rolling(formula, panel, **options)


def test_a_time_index_must_be_in_order(panel):
    with pytest.raises(ValueError, match="not in the order of their time index"):
        rolling("y ~ x", panel[::-3].set_index("t"), window=30)


def test_a_start_for_other_columns_is_ignored():
    X, y, _ = series()
    expected = tf.quantile_regression(X, y).coef
    for start in (tf.quantile_regression(X[:, :2], y), np.ones(7), pd.Series({"other": 1.0})):
        assert_allclose(tf.quantile_regression(X, y, start=start).coef, expected)
