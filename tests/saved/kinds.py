"""One result of every kind that users can save, and what is asked of it once it is opened.

In `tests`, `python -m saved` writes the files of the installed version, in a folder of that name.
Run it once for each release, with the oldest dependencies (`make test-lowest` installs them), so
that every supported pandas can read the pickles. The files of a release never change afterwards.
"""

import datetime
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint

import taufit as tf

FOLDER = Path(__file__).parent
TAUS = [0.75, 0.25, 0.5]


def table(n):
    # Unlike Generator, RandomState gives the same numbers in every version of NumPy.
    rng = np.random.RandomState(0)
    x, z, k = rng.uniform(1, 5, n), rng.normal(size=n), np.arange(n) % 3
    g = np.array(["south", "north", "west", "east"])[np.arange(n) % 4]
    y = np.log(x) + z + k + (g == "west") + x * rng.normal(size=n) / 3
    days = pd.to_timedelta(rng.randint(700, size=n), unit="D")
    return pd.DataFrame(
        {
            **{"y": y, "x": x, "z": z, "k": k, "g": g, "w": rng.uniform(0.5, 2, n)},
            "firm": rng.randint(30, size=n),
            "net pay": np.exp(z),
            "flag": z > 0,
            "small": x.astype(np.float32),
            "size": pd.Categorical.from_codes(k, ["small", "medium", "large"], ordered=True),
            "day": datetime.datetime(2020, 1, 1) + days,
            "month": pd.to_datetime([f"2020-{1 + row % 5:02}-01" for row in range(n)]),
            "event": rng.uniform(size=n) < 0.8,
        }
    )


DATA = table(150)
NEW = DATA[1:7]
X, Y, NEW_X = DATA[["x", "z"]], DATA.y, NEW[["x", "z"]]
GAPS = DATA.assign(x=DATA.x.where(DATA.index % 17 > 0))
CUTS = np.array([2.0, 3.0])


def cube(x):
    return x**3


def linear(tau=TAUS, x=X, **options):
    return tf.quantile_regression(x, Y, tau, **options)


def formula(terms, tau=TAUS, **options):
    return tf.rq(f"y ~ {terms}", GAPS, tau, **options)


def censored(method, **options):
    capped = np.minimum(Y, 3.5) if "upper" in options else Y
    return tf.censored_quantile_regression(X, capped, [0.25, 0.5, 0.99], method=method, **options)


def bayesian(*data, **options):
    return tf.bayesian_quantile_regression(*data, chains=2, draws=20, seed=1, **options)


def on_dask():
    import dask.dataframe as dd

    frame = dd.from_pandas(DATA, npartitions=2)
    return tf.quantile_regression(frame[["x", "z"]], frame.y, TAUS)


def predicts(*new, **options):
    return lambda model: [model.predict(*new, **options)]


def tests_and_intervals(new):
    def ask(summary):
        test = summary.wald_test("z")
        return [test.statistic, test.p_value, *summary.quantile_interval(new)]

    return ask


def slope_test(summary):
    return [summary.wald_test("z").statistic]


def nothing(_):
    return []


AT_X, AT_FRAME, AT_ARRAY = predicts(NEW_X), predicts(NEW), predicts(NEW_X.to_numpy())
TESTS = tests_and_intervals(NEW_X)
FORMULAS = {
    "factors": "x * g + C(k) + flag + size",
    "splines": "bs(x, df=5) + cr(z, df=3, constraints='center') + cc(w, df=3)",
    "transforms": "poly(x, 2) + scale(z) + center(np.log(w)) + standardize(firm) - 1",
    "contrasts": "C(k, contr.sum) + C(g, Treatment('west')) + x:C(size, contr.poly)",
    "summaries": "I(z - z.mean()) + I(x / np.max(x)) + I(w > w.median()) + g.isin(['west'])",
    "names": "log(`net pay`) + I(x**2) + C(np.digitize(x, CUTS)) + I(small + k // 2)",
    "dates": "I(day.dt.month) + C(month) + I(g == 'north')",
    "text": "I(g.str.len() * z) + I(size > 'small')",
    "own-function": "cube(x) + z",
}

# For each kind: how to make it, and the calls whose results it must still give.
KINDS = {
    "fit": (lambda: linear(0.3, X.to_numpy()), AT_ARRAY),
    "fit-levels": (lambda: linear(weights=DATA.w, method="fn"), AT_X),
    "fit-no-intercept": (lambda: linear([0.5], fit_intercept=False), AT_X),
    "fit-aliased": (lambda: linear(x=X.assign(copy=X.x)), predicts(NEW_X.assign(copy=1.0))),
    "fit-dask": (on_dask, AT_X),
    **{f"rq-{name}": (lambda t=terms: formula(t), AT_FRAME) for name, terms in FORMULAS.items()},
    "lasso": (lambda: linear(l1=[0.3, 0.01]), AT_X),
    "bounds": (lambda: linear(0.5, bounds=Bounds(ub=[9, 0.1, 9])), AT_X),
    "constraints": (lambda: linear(constraints=LinearConstraint([0, 1, 1], 1, 1)), AT_X),
    "noncrossing": (lambda: linear([0.5, 0.51, 0.52, 0.53], noncrossing=True), AT_X),
    "rq-lasso": (lambda: formula("x + g", l1=0.01), AT_FRAME),
    "sparse": (lambda: linear(x=sparse.csr_array(X.to_numpy())), AT_ARRAY),
    "sparse-lasso": (lambda: linear(x=sparse.csr_array(X.to_numpy()), l1=[0.3, 0.01]), AT_ARRAY),
    "absorb": (
        lambda: linear(0.5, absorb=DATA[["g", "month"]]),
        predicts(NEW_X, absorb=NEW[["g", "month"]]),
    ),
    "rq-effects": (lambda: formula("x + z | firm + g:k"), AT_FRAME),
    "rq-effects-lasso": (lambda: formula("x + z | g", l1=0.01), AT_FRAME),
    "rq-only-effects": (lambda: formula("1 | g", 0.5), AT_FRAME),
    "effects": (lambda: formula("x | g").effects["g"], lambda effects: [effects["west"]]),
    "efficient": (lambda: tf.efficient_quantile_regression(X, Y, TAUS), AT_X),
    "rq-efficient": (lambda: tf.efficient_quantile_regression("y ~ x + g", GAPS), AT_FRAME),
    "powell": (lambda: censored("powell", upper=3.5), AT_X),
    "three-step": (lambda: censored("three-step", upper=3.5), AT_X),
    "portnoy": (lambda: censored("portnoy", event=DATA.event), AT_X),
    "peng-huang": (lambda: censored("peng-huang", event=DATA.event), AT_X),
    "wang-wang": (lambda: censored("wang-wang", event=DATA.event), AT_X),
    "rq-censored": (
        lambda: tf.censored_quantile_regression("y ~ x + g", GAPS, event="event"),
        AT_FRAME,
    ),
    "bayesian": (
        lambda: bayesian(X, Y, [0.25, 0.5], weights=DATA.w),
        lambda fit: [fit.predict(NEW_X), fit.summary().joint_cov],
    ),
    "bayesian-prior": (
        lambda: bayesian(X, Y, prior_sd=2.0, scale="sampled", adjust=False),
        lambda fit: [fit.predict(NEW_X), fit.summary().lower],
    ),
    "rq-bayesian": (lambda: bayesian("y ~ x + g", GAPS, likelihood="empirical"), AT_FRAME),
    "responses": (lambda: tf.quantile_regression_many(X, GAPS[["y", "x", "w"]], TAUS), AT_X),
    "groups": (
        lambda: tf.quantile_regression_many(X, Y, groups=DATA.g),
        predicts(NEW_X, groups=NEW.g),
    ),
    "process": (
        lambda: tf.quantile_process(X[:40], Y[:40]),
        lambda fit: [fit.predict(NEW_X, TAUS), fit.cdf(NEW_X, 2.0), fit.rank_scores(0.4)],
    ),
    "lasso-path": (lambda: tf.lasso_path(X, Y, l1=8), AT_X),
    "spline": (lambda: tf.quantile_spline(DATA.x, Y, TAUS, shape="increasing"), predicts(NEW.x)),
    "summary": (lambda: linear().summary(), TESTS),
    "summary-iid": (lambda: linear(0.5).summary("iid", level=0.9), TESTS),
    "summary-frequency": (
        lambda: linear(weights=DATA.k).summary("ker", weight_type="frequency"),
        TESTS,
    ),
    "summary-rank": (lambda: linear().summary("rank"), nothing),
    "summary-boot": (lambda: linear().summary("boot", draws=20, seed=1), TESTS),
    "summary-cluster": (lambda: linear().summary(cluster=DATA.firm), TESTS),
    "summary-two-way": (lambda: linear(0.5).summary(cluster=DATA[["firm", "month"]]), TESTS),
    "summary-withheld": (lambda: linear([0.005, 0.5]).summary(), nothing),
    "summary-formula": (lambda: formula("log(x) + z + g").summary(), tests_and_intervals(NEW)),
    "summary-effects": (lambda: formula("x + z | g").summary(cluster="firm"), slope_test),
    "summary-dask": (lambda: on_dask().summary("ker", cluster=DATA.firm), TESTS),
    "summary-efficient": (lambda: tf.efficient_quantile_regression(X, Y).summary(), TESTS),
    "summary-censored": (lambda: censored("powell", upper=3.5).summary(draws=20, seed=1), nothing),
    "summary-bayesian": (lambda: bayesian(X, Y, [0.25, 0.5]).summary(), TESTS),
    "bootstrap": (
        lambda: linear().bootstrap(20, cluster=DATA.firm, seed=1),
        lambda boot: [*boot.interval(0.8), boot.multipliers(3)],
    ),
    "bootstrap-censored": (
        lambda: censored("portnoy", event=DATA.event).bootstrap(20, seed=1),
        lambda boot: list(boot.interval()),
    ),
    "test": (lambda: linear().summary().wald_test("z"), nothing),
    "solver": (lambda: tf.PreprocessingSolver(mm_factor=2.0), nothing),
    "curve": (
        lambda: tf.isotonic_curve(DATA.x, Y, interpolation="step", out_of_bounds="nan"),
        lambda curve: [curve([0.0, 2.5, 4.0]), curve.inverse(2.0)],
    ),
    "curve-centered": (
        lambda: tf.isotonic_curve(DATA.x, -Y, centered=True, increasing=False),
        lambda curve: [curve(NEW.x)],
    ),
    "surface": (
        lambda: tf.isotonic_surface(X, Y),
        lambda surface: [surface(NEW_X), *surface.bounds(NEW_X)],
    ),
    "dose-response": (
        lambda: tf.dose_response([1, 2, 3, 4], [1, 9, 8, 17], [20] * 4, shrink_to=0.5),
        lambda trial: [*trial.interval(), *trial.dose(0.5), trial.curve(2.5)],
    ),
    "regressor": (lambda: tf.QuantileRegressor(TAUS, alpha=0.01).fit(X, Y), AT_X),
    "regressor-unfitted": (
        lambda: tf.QuantileRegressor(0.3, method=tf.PreprocessingSolver()),
        lambda estimator: [estimator.fit(X, Y).predict(NEW_X)],
    ),
    "regressor-cv": (lambda: tf.QuantileRegressorCV(alphas=5, cv=3).fit(X, Y), AT_X),
    "forest": (
        lambda: tf.QuantileForestRegressor(TAUS, n_estimators=20, random_state=0).fit(X, Y),
        lambda forest: [forest.predict(NEW_X), forest.oob_predict(0.5), forest.apply(NEW_X)],
    ),
    "conformal": (
        lambda: tf.ConformalQuantileRegressor(level=[0.5, 0.8], random_state=0).fit(X, Y),
        lambda estimator: [estimator.predict(NEW_X), *estimator.predict_interval(NEW_X)],
    ),
    "isotonic": (lambda: tf.IsotonicRegression(out_of_bounds="nan").fit(X.x, Y), predicts(NEW.x)),
    "rq-by": (lambda: formula("x + z", by="g"), AT_FRAME),
    "rolling": (lambda: tf.rolling_quantile_regression(X, Y, TAUS, window=100, step=10), AT_X),
    "additive": (lambda: formula("s(x) + z"), AT_FRAME),
    "location-scale": (lambda: tf.location_scale_quantile_regression(X, Y, TAUS), AT_X),
    "unconditional": (lambda: tf.unconditional_quantile_regression(X, Y, TAUS), AT_X),
    "instruments": (
        lambda: tf.iv_quantile_regression(X.x, Y, endogenous=X.z, instruments=DATA["net pay"]),
        nothing,
    ),
    "decomposition": (lambda: tf.decompose(X, Y, by=DATA.event, draws=5, seed=1), nothing),
    "reliability": (lambda: tf.reliability(Y, X.z, draws=50), nothing),
    "venn-abers": (lambda: tf.venn_abers(Y, DATA.flag), lambda va: [*va.interval(NEW.y)]),
    "distribution": (lambda: tf.isotonic_distribution(X.z, Y), lambda law: [law.crps(NEW.z, 1)]),
    "band": (lambda: tf.isotonic_band(X.z, Y), lambda band: [*band(NEW.z)]),
    "unimodal-curve": (lambda: tf.unimodal_curve(X.x, Y), lambda curve: [curve(NEW.x)]),
    "calibrated": (
        lambda: tf.CalibratedClassifier(cv=3).fit(X, DATA.k),
        lambda estimator: [estimator.predict_proba(NEW_X)],
    ),
    "conformal-cv": (
        lambda: tf.ConformalQuantileRegressor(cv=3, random_state=0).fit(X, Y),
        lambda estimator: [*estimator.predict_interval(NEW_X)],
    ),
    "centered-isotonic": (lambda: tf.CenteredIsotonicRegression().fit(X.x, Y), predicts(NEW.x)),
}


def plain(value):
    """Return numbers, text and lists of them. Anything else is None."""
    if isinstance(value, (np.ndarray, np.generic)):
        value = (value.astype(str) if value.dtype.kind in "mM" else value).tolist()
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return [[key, plain(item)] for key, item in value.items()]
    if isinstance(value, tf.Effects):
        return plain([value.labels, value.values])
    return value if isinstance(value, (bool, int, float, str)) else None


def assert_same(actual, expected, what, rel=1e-9, abs=1e-12):
    """Compare two `plain` values."""
    if isinstance(expected, list):
        assert len(actual) == len(expected), what
        for own, other in zip(actual, expected, strict=True):
            assert_same(own, other, what, rel, abs)
    elif isinstance(expected, float):
        assert actual == pytest.approx(expected, rel=rel, abs=abs, nan_ok=True), what
    else:
        assert actual == expected, what


def attributes(result):
    """Return each public attribute that needs no training rows."""
    found = {}
    for name in dir(result):
        try:
            if not name.startswith("_") and not callable(value := getattr(result, name)):
                found[name] = plain(value)
        except (ValueError, AttributeError):
            continue
    return {name: value for name, value in found.items() if value is not None}


def save_all(folder):
    folder.mkdir()
    expected = []
    for name, (make, ask) in KINDS.items():
        result = make()
        (folder / f"{name}.pickle").write_bytes(pickled := pickle.dumps(result, protocol=4))
        # 0.1.0 refuses to save the methods of text as JSON.
        if hasattr(result, "to_json") and name != "rq-text":
            (folder / f"{name}.json").write_text(result.to_json())
        opened = pickle.loads(pickled)
        public = next(kind for kind in type(opened).__mro__ if kind.__name__ in tf.__all__)
        found = {"class": public.__name__, "attributes": attributes(opened)}
        expected.append(f'"{name}": {json.dumps({**found, "calls": plain(ask(opened))})}')
    (folder / "expected.json").write_text("{\n" + ",\n".join(expected) + "\n}\n")
