"""Smooth terms: the linear program against HiGHS, the tuning against known curves."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import Bounds, linprog
from scipy.stats import norm
from sklearn.model_selection import KFold

import taufit as tf
from taufit._fit.given import read


def sample(n=400, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.random((n, 3)), columns=["x", "z", "u"])
    data["g"], data["firm"] = rng.choice(["a", "b"], n), rng.integers(8, size=n)
    data["w"] = rng.integers(1, 4, n)
    return data.assign(y=np.sin(6 * data.x) + data.z + 0.3 * rng.normal(size=n))


DATA = sample()
GRID = sample(301, 1).assign(x=np.linspace(-0.5, 1.5, 301), z=0.5, g="a")
FORMULAS = [
    "y ~ s(x) + z",
    "y ~ s(x, period=1) + s(z)",
    "y ~ g + s(x, by=g)",
    "y ~ s(x) + s(x, by=C(w))",
    "y ~ s(x) + s(u, by=z)",
    "y ~ te(x, z)",
    "y ~ z + s(x, period=1) + te(x, z)",
    "y ~ s(np.log(x + 1), k=8, penalty=0.001)",
    "y ~ s(x, shape='decreasing') + s(z, by=g, shape=('increasing', 'concave'))",
    "y ~ s(x) | firm",
]


@pytest.mark.parametrize("formula", FORMULAS)
def test_the_objective_is_that_of_highs(formula):
    tau, w = 0.3, DATA.w.to_numpy()
    fit = tf.rq(formula, DATA, tau, weights="w")
    given = read(formula, DATA, None, {}, w, True, effects=True, smooths=True)
    constants = np.eye(8)[DATA.firm] if fit.effects else np.ones((len(DATA), 1))
    x, first = np.column_stack([constants, *given.data.x.values]), constants.shape[1]
    shapes = [np.zeros((0, x.shape[1]))]
    for term in given.smooths:
        if term.limits is not None:
            shapes.append(term.limits @ np.eye(x.shape[1])[first:][term.columns])
    a, l1, eye = np.vstack(shapes), np.pad(fit.l1, (first, 0)) * w.sum(), np.eye(len(x))
    best = linprog(
        np.concatenate([l1, l1, tau * w, (1 - tau) * w]),
        np.hstack([-a, a, np.zeros((len(a), 2 * len(x)))]),
        np.zeros(len(a)),
        np.hstack([x, -x, eye, -eye]),
        DATA.y,
    )
    assert fit.loss + w.sum() * fit.penalty == pytest.approx(best.fun, rel=1e-7)
    assert_allclose(DATA.y - fit.predict(DATA), fit.residuals, atol=1e-9)


@pytest.mark.parametrize("formula", FORMULAS)
def test_a_saved_fit_predicts_the_same(formula):
    fit = tf.rq(formula, DATA, [0.2, 0.7])
    for again in (tf.from_json(fit.to_json()), pickle.loads(pickle.dumps(fit))):
        assert (type(again), again.smooths) == (tf.AdditiveFit, fit.smooths)
        assert_array_equal(again.predict(GRID), fit.predict(GRID))


@pytest.mark.parametrize(("n", "error"), [(400, 0.07), (50_000, 0.01)])
def test_the_curve_is_found(n, error):
    data, taus = sample(n), [0.1, 0.5, 0.9]
    truth = (np.sin(6 * data.x) + data.z).to_numpy()[:, None] + 0.3 * norm.ppf(taus)
    assert np.abs(tf.rq("y ~ s(x) + s(z)", data, taus).predict(data) - truth).mean() < error


def test_a_term_without_effect_is_usually_a_line():
    fits = [tf.rq("y ~ s(x) + z + s(u)", sample(seed=seed)) for seed in range(20)]
    assert sum(not fit.coef[fit.smooths["s(u)"].positions[1:]].any() for fit in fits) > 10


@pytest.mark.parametrize("formula", ["y ~ s(x) + s(u, by=z)", "y ~ te(x, z)", "y ~ s(x) | firm"])
def test_copies_order_and_units_change_nothing(formula):
    expected = tf.rq(formula, DATA).predict(DATA)
    for data in (pd.concat([DATA] * 3), DATA[::-1]):
        assert_allclose(tf.rq(formula, data).predict(DATA), expected, atol=1e-7)
    scaled = DATA.assign(x=1e4 + 1e6 * DATA.x, z=1e-5 * DATA.z, y=1e3 * DATA.y)
    assert_allclose(tf.rq(formula, scaled).predict(scaled), 1e3 * expected, atol=1e-4)
    repeated = tf.rq(formula, DATA.loc[DATA.index.repeat(DATA.w - 1)])
    weighted = tf.rq(formula, DATA, weights=DATA.w - 1)
    assert_allclose(weighted.predict(DATA), repeated.predict(DATA), atol=1e-7)


def test_the_sample_of_many_tied_rows_ignores_order_and_units():
    data = sample(30_000).round({"y": 1})
    other = data[::-1].assign(x=7 * data.x + 3, z=data.z / 1000)
    first, second = (tf.rq("y ~ s(x) + z", one).smooths["s(x)"].penalty for one in (data, other))
    assert first == pytest.approx(second, rel=1e-6)


def test_outliers_do_not_smooth():
    wild = DATA.assign(y=DATA.y + 1e6 * (DATA.index < 8))
    assert np.abs(tf.rq("y ~ s(x) + z", wild).predict(DATA) - DATA.y).mean() < 0.26


def test_a_curve_without_noise_is_followed():
    for y in (np.sin(6 * DATA.x), 2 * DATA.x, 0 * DATA.x):
        assert_allclose(tf.rq("y ~ s(x)", DATA.assign(y=y)).predict(DATA), y, atol=1e-3)


def test_coarse_data_are_not_taken_for_copies():
    data = sample(20_000).round(1).assign(y=lambda d: (np.sin(20 * d.x) + d.u).round(1))
    assert np.abs(tf.rq("y ~ s(x)", data).predict(data) - np.sin(20 * data.x) - 0.5).max() < 0.11


@pytest.mark.parametrize("direction", [None, "increasing", "decreasing"])
@pytest.mark.parametrize("curvature", [None, "convex", "concave"])
def test_shapes_hold_everywhere(direction, curvature):
    shape = [one for one in (direction, curvature) if one]
    curve = tf.rq(f"y ~ s(x, shape={shape})", DATA).predict(GRID)
    signs = {None: 0, "increasing": 1, "decreasing": -1, "convex": 1, "concave": -1}
    assert (signs[direction] * np.diff(curve)).min() > -1e-9
    assert (signs[curvature] * np.diff(curve, 2)).min() > -1e-9
    assert_allclose(np.diff(curve[:70], 2), 0, atol=1e-10)
    assert_allclose(np.diff(curve[-70:], 2), 0, atol=1e-10)


def test_a_cyclic_curve_repeats():
    data = DATA.assign(y=DATA.y - np.sin(6 * DATA.x) + np.sin(2 * np.pi * DATA.x) - DATA.z)
    fit = tf.rq("y ~ s(x, period=1)", data)
    assert_allclose(fit.predict(GRID.assign(x=GRID.x - 3)), fit.predict(GRID), atol=1e-9)
    assert np.abs(fit.predict(GRID) - np.sin(2 * np.pi * GRID.x)).max() < 0.15


def test_a_chosen_penalty_can_be_fixed():
    fit = tf.rq("y ~ s(x)", DATA)
    fixed = tf.rq(f"y ~ s(x, penalty={fit.smooths['s(x)'].penalty})", DATA)
    assert_array_equal(fixed.coef, fit.coef)


def test_blocked_folds_smooth_dependent_rows_more():
    rng = np.random.default_rng(0)
    noise = np.convolve(rng.normal(size=1039), np.ones(40), "valid")
    data = {"t": np.arange(1000), "y": noise}
    plain, blocked = (tf.rq("y ~ s(t)", data, cv=cv) for cv in (None, 5))
    bends = [np.abs(np.diff(fit.predict(data), 2)).sum() for fit in (plain, blocked)]
    assert bends[1] < bends[0] / 10
    for cv in (KFold(5), KFold(5).split(noise)):
        assert_array_equal(tf.rq("y ~ s(t)", data, cv=cv).coef, blocked.coef)
    assert tf.rq("y ~ s(x) + s(z) | firm", DATA, cv=3).predict(DATA).std() > 0.5


def test_gaps_and_options_of_linear_terms():
    gaps = DATA.assign(x=DATA.x.mask(DATA.index == 1), g=DATA.g.mask(DATA.index == 2))
    fit = tf.rq("y ~ z + s(x, by=g)", gaps, bounds=Bounds(0, 0.5))
    assert (fit.incomplete_rows, fit.coef[1]) == (2, 0.5)
    assert fit.coef[2:].min() < 0
    assert np.isnan(fit.predict(gaps[:4])).tolist() == [False, True, True, False]
    assert tf.rq("y ~ z + s(x)", DATA, l1=1).coef[1] == 0


def test_the_users_own_names_come_first():
    line = tf.rq("y ~ x", DATA).coef
    assert_array_equal(tf.rq("y ~ s(x)", DATA, context={"s": lambda x: x}).coef, line)
    assert_array_equal(tf.rq("y ~ te", DATA, context={"te": DATA.x}).coef, line)
    assert_array_equal(tf.rq("y ~ s(s)", DATA.assign(s=DATA.x)).coef, tf.rq("y ~ s(x)", DATA).coef)


@pytest.mark.parametrize(
    "estimator",
    [
        tf.quantile_process,
        tf.lasso_path,
        tf.efficient_quantile_regression,
        tf.bayesian_quantile_regression,
        tf.quantile_regression_many,
        tf.quantile_spline,
    ],
)
def test_other_estimators_refuse(estimator):
    with pytest.raises(tf.NotOfferedError, match="smooth term"):
        estimator("y ~ s(x)", DATA)


@pytest.mark.parametrize(
    ("terms", "options", "message"),
    [
        ("s(g)", {}, "must be numeric"),
        ("s(x):g", {}, "interaction"),
        ("I(s(x))", {}, "term of its own"),
        ("s(x, shape='up')", {}, "shape must be"),
        ("s(x, shape=('convex', 'concave'))", {}, "one curvature"),
        ("s(x, period=0)", {}, "period must be"),
        ("s(x, period=1, shape='convex')", {}, "cannot be convex"),
        ("s(x, penalty=-1)", {}, "penalty must be"),
        ("s(x, k=2)", {}, "k must be"),
        ("s(0 * x)", {}, "3 distinct"),
        ("s(x, shape='convex') | firm", {}, "shape cannot be combined"),
        ("s(x)", {"cv": 1}, "cv must be"),
        ("x", {"cv": 5}, "cv applies only"),
        ("s(x)", {"weights": 0 * DATA.w}, "weights"),
    ],
)
def test_bad_input(terms, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tf.rq(f"y ~ {terms}", DATA, **options)
