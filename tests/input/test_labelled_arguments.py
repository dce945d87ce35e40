"""No argument with labels is read by position against what they say."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import Bounds
from sklearn.model_selection import GroupKFold

import taufit as tf
from taufit._estimators.linear.start import as_start
from taufit._input.data import Table

pytestmark = pytest.mark.filterwarnings(
    "ignore::taufit.InferenceWarning", "ignore::taufit.ConvergenceWarning"
)

N = 240
RNG = np.random.default_rng(0)
INDEX = pd.Index(RNG.permutation(N) + 1000)
X = pd.DataFrame(RNG.random((N, 2)), INDEX, ["b", "a"])
Y = (X.b - 2 * X.a + RNG.normal(size=N)).rename("y")
TAUS = [0.25, 0.75]
NAMES = ["Intercept", "b", "a"]


def column(values):
    return pd.Series(values, INDEX)


ROWS = {
    "X": X,
    "x": column(np.arange(N) / N),
    "y": Y,
    "ys": pd.DataFrame({"u": Y, "v": -Y}),
    "rising": column(np.arange(N)),
    "w": column(1 + RNG.random(N)),
    "ws": pd.DataFrame(1 + RNG.random((N, 2)), INDEX, ["u", "v"]),
    "g": column(np.arange(N) % 3),
    "h": column(np.arange(N) % 4),
    "c": column(np.arange(N) // 4),
    "event": column(np.arange(N) % 7 > 0),
    "lower": Y.clip(upper=-2).rename(None),
    "upper": Y.clip(lower=1).rename(None),
    "trials": column(np.full(N, 5)),
}


def fit(X, y, w=None, **options):
    return tf.quantile_regression(X, y, weights=w, **options)


def censored(X, y, w, **options):
    return tf.censored_quantile_regression(X, y, weights=w, **options)


def conformal():
    return tf.ConformalQuantileRegressor(random_state=0)


def bayesian(X=X, y=Y, w=None, **options):
    settings = {"chains": 2, "draws": 10, "warmup": 10, "seed": 0}
    return tf.bayesian_quantile_regression(X, y, TAUS, weights=w, **settings, **options)


def axes():
    return Figure().subplots()


def forest():
    return tf.QuantileForestRegressor(n_estimators=2, n_jobs=1, random_state=0)


def validated(**options):
    return tf.QuantileRegressorCV(alphas=[0.01], **options)


# Each call takes the entries of ROWS that its parameters name.
BY_ROW = {
    "quantile_regression": lambda X, y, w: fit(X, y, w),
    "absorb": lambda X, y, w, g, h: fit(X, y, w, absorb={"g": g, "h": h}),
    "predict absorb": lambda X, g, h: fit(ROWS["X"], Y, absorb=[ROWS["g"], ROWS["h"]]).predict(
        X, absorb=[g, h]
    ),
    "summary": lambda X, y, w, c: fit(X, y, w).summary(cluster=c),
    "summary absorb": lambda X, y, w, g, c: fit(X, y, w, absorb=g).summary(cluster=c),
    "bootstrap": lambda X, y, w, c: fit(X, y, w).bootstrap(4, cluster=c, seed=0),
    "restricted bootstrap": lambda X, y, w, c: fit(X, y, w, bounds=Bounds(-9)).bootstrap(
        4, cluster=c, seed=0
    ),
    "nested_test": lambda X, y, w, c: tf.nested_test(
        fit(np.asarray(X)[:, 0], y, w), fit(X, y, w), test="wald", cluster=c
    ),
    "bayesian_quantile_regression": lambda X, y, w: bayesian(X, y, w),
    "censored_quantile_regression": lambda X, y, w, lower, upper: censored(
        X, y, w, lower=lower, upper=upper
    ),
    "censored bootstrap": lambda X, y, w, event, c: censored(X, y, w, event=event).bootstrap(
        2, cluster=c, seed=0
    ),
    "decompose": lambda X, y, w, event, c: tf.decompose(
        X, y, by=event, weights=w, cluster=c, grid=5, draws=0
    ),
    "efficient_quantile_regression": lambda X, y, w, x, c: tf.efficient_quantile_regression(
        X, y, weights=w, spread_by=x
    ).summary(cluster=c),
    "quantile_regression_many": lambda X, y, w, g: tf.quantile_regression_many(
        X, y, weights=w, groups=g
    ),
    "many responses": lambda X, ys, w: tf.quantile_regression_many(X, ys, weights=w),
    "predict groups": lambda X, g: tf.quantile_regression_many(
        ROWS["X"], Y, groups=ROWS["g"]
    ).predict(X, groups=g),
    "quantile_process": lambda X, y, w: tf.quantile_process(X, y, weights=w),
    "cdf": lambda X, ys: tf.quantile_process(ROWS["X"], Y).cdf(X, ys),
    "quantile_spline": lambda x, y, w: tf.quantile_spline(x, y, penalty=1, weights=w),
    "lasso_path": lambda X, y, w: tf.lasso_path(X, y, l1=[0.01], weights=w),
    "pivotal_penalty": lambda X, w: tf.pivotal_penalty(X, weights=w, seed=0),
    "quantile": lambda y, w: tf.quantile(y, 0.5, weights=w),
    "pinball_loss": lambda y, ys, w: tf.pinball_loss(y, ys, TAUS, weights=w),
    "pit": lambda y, ys: tf.pit(y, ys, TAUS),
    "crps": lambda y, ys, w: tf.crps(y, ys, TAUS, weights=w),
    "interval_score": lambda y, lower, upper, w: tf.interval_score(y, lower, upper, 0.8, weights=w),
    "coverage": lambda y, ys, w: tf.coverage(y, ys, TAUS, weights=w),
    "plot_coverage": lambda y, ys, w: tf.plot_coverage(y, ys, TAUS, weights=w, ax=axes()),
    "plot_fan": lambda ys, x, y: tf.plot_fan(ys, TAUS, x=x, y=y, ax=axes()),
    "rolling_quantile_regression": lambda X, y, w, g, x: tf.rolling_quantile_regression(
        X, y, window=30, weights=w, by=g, on=x
    ),
    "reliability": lambda y, x, w: tf.reliability(y, x, weights=w),
    "venn_abers": lambda x, event, w: tf.venn_abers(x, event, weights=w),
    "isotonic_distribution": lambda x, y, w: tf.isotonic_distribution(x, y, weights=w),
    "crps of a distribution": lambda x, y: tf.isotonic_distribution(ROWS["x"], Y).crps(x, y),
    "isotonic_band": lambda x, y, w: tf.isotonic_band(x, y, weights=w),
    "unimodal_curve": lambda x, y, w: tf.unimodal_curve(x, y, weights=w),
    "CalibratedClassifier": lambda X, event, w, g: tf.CalibratedClassifier(cv=2).fit(
        X, event, w, segments=g
    ),
    "pit of a fit": lambda X, y: tf.quantile_regression(ROWS["X"], Y, TAUS).pit(X, y),
    "pit of a process": lambda X, y: tf.quantile_process(ROWS["X"], Y).pit(X, y),
    "nonlinear_quantile_regression": lambda x, y, w: tf.nonlinear_quantile_regression(
        lambda x, a, b: a + b * x, x, y, start=[0, 1], weights=w
    ),
    "iv_quantile_regression": lambda X, y, w, x: tf.iv_quantile_regression(
        X, y, weights=w, endogenous=x, instruments=np.asarray(x)
    ),
    "instruments": lambda X, y, x: tf.iv_quantile_regression(
        X, y, endogenous=np.asarray(x), instruments=x
    ),
    "location_scale_quantile_regression": lambda X, y, w, g: tf.location_scale_quantile_regression(
        X, y, weights=w, absorb=g
    ),
    "unconditional_quantile_regression": lambda X, y, w, g: tf.unconditional_quantile_regression(
        X, y, weights=w, absorb=g
    ),
    "isotonic_regression": lambda y, x, w, g: tf.isotonic_regression(y, x=x, weights=w, groups=g),
    "isotonic columns": lambda ys, x, ws: tf.isotonic_regression(ys, x=x, weights=ws, axis=0),
    "unimodal_regression": lambda y, x, w, g: tf.unimodal_regression(y, x=x, weights=w, groups=g),
    "isotonic_regression_dag": lambda y, w: tf.isotonic_regression_dag(y, [(0, 1)], weights=w),
    "isotonic_regression_grid": lambda ys, ws: tf.isotonic_regression_grid(ys, weights=ws),
    "isotonic_surface": lambda X, y, w: tf.isotonic_surface(X, y, weights=w),
    "isotonic_curve": lambda x, y, w: tf.isotonic_curve(x, y, weights=w),
    "IsotonicCurve": lambda x, rising: tf.IsotonicCurve(x, rising),
    "dose_response": lambda x, g, trials: tf.dose_response(x, g, trials),
    "QuantileRegressor": lambda X, y, w: tf.QuantileRegressor().fit(X, y, w),
    "QuantileRegressorCV": lambda X, y, w, g: validated(cv=GroupKFold(2)).fit(X, y, w, g),
    "QuantileForestRegressor": lambda X, y, w: forest().fit(X, y, w),
    "IsotonicRegression": lambda x, y, w: tf.IsotonicRegression().fit(x, y, w),
    "CenteredIsotonicRegression": lambda x, y, w: tf.CenteredIsotonicRegression().fit(x, y, w),
    "ConformalQuantileRegressor": lambda X, y, w: conformal().fit(X, y, w),
    "score": lambda X, y, w: tf.QuantileRegressor().fit(X, np.asarray(y)).score(X, y, w),
    "forest score": lambda X, y, w: forest().fit(X, np.asarray(y)).score(X, y, w),
    "isotonic score": lambda x, y, w: tf.IsotonicRegression().fit(x, np.asarray(y)).score(x, y, w),
    "calibrate": lambda X, y, w: conformal().fit(X, np.asarray(y)).calibrate(X, y, w),
    "conformal coverage": lambda X, y, w: conformal().fit(X, np.asarray(y)).coverage(X, y, w),
    "conformal score": lambda X, y, w: conformal().fit(X, np.asarray(y)).score(X, y, w),
}


def test_the_table_has_every_function_and_estimator():
    takes_rows = {
        name for name in tf.__all__ if name.islower() or hasattr(getattr(tf, name), "fit")
    }
    assert takes_rows - set(BY_ROW) == {"datasets", "from_json", "rearrange", "rq"}


@pytest.mark.parametrize("call", BY_ROW.values(), ids=BY_ROW)
def test_any_two_arguments_with_an_index_must_agree(call):
    names = call.__code__.co_varnames[: call.__code__.co_argcount]
    call(**{name: ROWS[name] for name in names})
    plain = {name: ROWS[name].to_numpy() for name in names}
    for k, one in enumerate(names):
        for other in names[:k]:
            labelled = {one: ROWS[one].set_axis(INDEX[::-1]), other: ROWS[other]}
            with pytest.raises(ValueError, match="different indexes"):
                call(**plain | labelled)


def test_a_cluster_is_not_held_against_the_next():
    fitted = fit(X.to_numpy(), Y.to_numpy())
    first = fitted.summary(cluster=ROWS["c"]).std_err
    assert_array_equal(fitted.summary(cluster=ROWS["c"].reset_index(drop=True)).std_err, first)


def wald(*arguments):
    return fit(X, Y).summary().wald_test(*arguments).statistic


def surface(increasing):
    return tf.isotonic_surface(X, Y, increasing=increasing).y


def spline(penalty):
    return tf.quantile_spline(X.a, Y, TAUS, penalty=penalty).predict([0.2, 0.7])


def start(given):
    return as_start(given, Table(X, "X"), TAUS, True)  # a start changes no result


SLOPES = pd.Series([0.001, 0.5], ["b", "a"])
COEF = pd.Series([0.5, 0.01, 2.0], NAMES)
BY_LEVEL = pd.DataFrame([[0.0, 1, 2], [3, 5, 9]], TAUS, NAMES)
COV = pd.DataFrame([[1.0, 0.1, 0], [0.1, 0.5, 0], [0, 0, 0.01]], NAMES, NAMES)

BY_NAME = {
    "l1": (lambda v: fit(X, Y, l1=v).coef, SLOPES),
    "l1 with effects": (lambda v: fit(X, Y, l1=v, absorb=ROWS["g"]).coef, SLOPES),
    "l1 in a formula": (lambda v: tf.rq("y ~ b + a", X.assign(y=Y), l1=v).coef, SLOPES),
    "factors": (lambda v: tf.lasso_path(X, Y, l1=[0.5], factors=v).coef, SLOPES),
    "prior_mean": (lambda v: bayesian(prior_mean=v, prior_sd=0.1).coef, COEF),
    "prior_mean by level": (lambda v: bayesian(prior_mean=v, prior_sd=0.1).coef, BY_LEVEL),
    "prior_sd": (lambda v: bayesian(prior_sd=v).coef, COEF),
    "prior_cov": (lambda v: bayesian(prior_cov=v).coef, COV),
    "one restriction": (wald, COEF),
    "a list of restrictions": (lambda v: wald([v, [0, 1, 0]]), COEF),
    "restrictions": (wald, BY_LEVEL),
    "values of names": (lambda v: wald(["b", "a"], v), SLOPES),
    "values of restrictions": (lambda v: wald(BY_LEVEL, v), pd.Series([1.0, 2], TAUS)),
    "increasing": (surface, pd.Series([True, False], ["b", "a"])),
    "penalty": (spline, pd.Series([0.01, 10], TAUS)),
}


@pytest.mark.parametrize("given", [COEF, BY_LEVEL])
def test_a_start_is_matched_by_name(given):
    assert_array_equal(start(given.iloc[::-1]), start(given.to_numpy()))
    assert start(given.rename(lambda label: f"{label}?", axis=given.ndim - 1)) is None


@pytest.mark.parametrize(("call", "values"), BY_NAME.values(), ids=BY_NAME)
def test_values_are_matched_by_name(call, values):
    expected = call(values.to_numpy())
    backwards = values.iloc[::-1] if values.ndim == 1 else values.iloc[::-1, ::-1]
    for same in (values, backwards, type(values)(values.to_numpy())):
        assert_allclose(call(same), expected, rtol=1e-10)
    with pytest.raises(ValueError, match="labels of"):
        call(values.rename(lambda label: f"{label}?", axis=values.ndim - 1))
    with pytest.raises((TypeError, ValueError)):
        call(backwards.to_dict())


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.table, lambda f: f.to_records(index=False)])
def test_any_frame_is_matched_by_name(convert):
    backwards = convert(BY_LEVEL[NAMES[::-1]].reset_index(drop=True))
    assert wald(backwards) == pytest.approx(wald(BY_LEVEL.to_numpy()))
    assert_array_equal(start(backwards), BY_LEVEL)


@pytest.mark.parametrize("name", ["bounds", "constraints"])
@pytest.mark.parametrize("values", [COEF, COEF.to_dict(), BY_LEVEL])
def test_labelled_limits_are_refused(name, values):
    with pytest.raises(TypeError, match=r"must be a scipy\.optimize"):
        fit(X, Y, **{name: values})


@pytest.mark.parametrize(
    "call",
    [
        lambda ws: tf.quantile_regression_many(X, ROWS["ys"], weights=ws),
        lambda ws: tf.isotonic_regression(ROWS["ys"], weights=ws, axis=0),
        lambda ws: tf.isotonic_regression(ROWS["ys"], x=ws, axis=1),
        lambda ws: tf.unimodal_regression(ROWS["ys"], weights=ws, axis=0),
        lambda ws: tf.isotonic_regression_grid(ROWS["ys"], weights=ws),
        lambda ws: tf.pinball_loss(Y, ws.rename(columns={"u": 0.25, "v": 0.75}), TAUS),
        lambda ws: tf.rearrange(ws.rename(columns={"u": 0.25, "v": 0.75}), tau=TAUS),
    ],
)
def test_the_same_columns_in_another_order_are_refused(call):
    call(ROWS["ws"])
    with pytest.raises(ValueError, match=r"the order|different column names"):
        call(ROWS["ws"][["v", "u"]])
