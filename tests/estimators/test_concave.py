"""SCAD, MCP and the adaptive lasso, against HiGHS, their definitions and simulation."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import quad
from scipy.optimize import Bounds, LinearConstraint, linprog
from sklearn.model_selection import KFold

import taufit as tf
from oracles.restricted import Problem
from oracles.sparse import full_design, least_objective

KINDS = ["scad", "mcp", "adaptive"]
each_kind = pytest.mark.parametrize("kind", KINDS)


def draw(n, p, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, p))
    return x, 1 + x[:, :4] @ [2, -1.5, 0.3, 0.15] + 0.5 * rng.standard_t(4, n)


def scattered(n, p, seed=0):
    rng = np.random.default_rng(seed)
    x = sp.csr_array(rng.standard_normal((n, p)) * (rng.random((n, p)) < 0.03))
    return x, x[:, :5] @ np.full(5, 3.0) + 0.1 * rng.standard_normal(n)


def derivative(kind, l1, t):
    if kind == "scad":
        return np.where(t <= l1, l1, np.maximum(3.7 * l1 - t, 0) / 2.7)
    if kind == "mcp":
        return np.maximum(l1 - t / 3, 0)
    return np.where(t > 0, l1 / np.where(t > 0, t, 1), np.where(l1 > 0, np.inf, 0))


def by_definition(kind, x, y, tau, l1):
    """Repeat HiGHS's lasso until its weights stay the same."""
    (n, p), design = x.shape, np.c_[np.ones(len(x)), x]
    matrix, weights = np.c_[design, -design, np.eye(n), -np.eye(n)], np.full(p, l1)
    for step in range(100):
        cost = np.r_[0, np.minimum(weights, 1e3)] * n
        found = linprog(np.r_[cost, cost, [tau] * n, [1 - tau] * n], A_eq=matrix, b_eq=y).x
        coef = found[: p + 1] - found[p + 1 : 2 * p + 2]
        last, weights = weights, derivative(kind, l1, abs(coef[1:]))
        if step == 1 if kind == "adaptive" else np.allclose(last, weights, 0, 1e-10):
            return coef
    raise AssertionError("the weights did not settle")


def finite(l1):
    """Return penalties that HiGHS takes. A thousand holds any of these slopes at 0."""
    return np.minimum(l1, 1e3)


@each_kind
@pytest.mark.parametrize(("n", "p", "tau", "l1"), [(120, 8, 0.5, 0.08), (50, 90, 0.3, 0.1)])
def test_a_fit_follows_the_definition(kind, n, p, tau, l1):
    x, y = draw(n, p)
    fit = tf.quantile_regression(x, y, tau, l1=l1, penalty=kind)
    assert_allclose(fit.coef, by_definition(kind, x, y, tau, l1), atol=1e-8)
    assert (fit.penalty_kind, fit.l1.tolist()) == (kind, [l1] * p)
    sizes = abs(fit.coef[1:][fit.coef[1:] != 0])
    if kind == "adaptive":
        pilot = tf.quantile_regression(x, y, tau, l1=l1).coef[1:][fit.coef[1:] != 0]
        value = l1 * (sizes / abs(pilot)).sum()
    else:
        kinks = [l1, 3 * l1, 3.7 * l1]
        value = sum(quad(lambda t: derivative(kind, l1, t), 0, b, points=kinks)[0] for b in sizes)
    assert fit.penalty == pytest.approx(value, rel=1e-9)


@each_kind
@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("limits", ["none", "bounds", "constraints", "no intercept"])
def test_each_level_is_a_proved_fixed_point(kind, limits, tied):
    x, y = draw(90, 30, seed=1)
    x, y = (x.round(), y.round()) if tied else (x, y)
    l1, levels = np.r_[np.linspace(0.03, 0.1, 29), 0], [0.7, 0.2]
    options = {
        "none": {},
        "bounds": {"bounds": Bounds(-1, 3)},
        "constraints": {"constraints": LinearConstraint(np.r_[0, np.ones(30)], 2, 2)},
        "no intercept": {"fit_intercept": False},
    }[limits] | {"weights": np.random.default_rng(0).integers(0, 4, 90) * 1.0}
    fit = tf.quantile_regression(x, y, levels, l1=l1, penalty=kind, **options)
    lasso = tf.quantile_regression(x, y, levels, l1=l1, **options)
    sizes = abs((lasso if kind == "adaptive" else fit).coef[:, -30:])
    assert_allclose(fit.weighted_l1, derivative(kind, l1, sizes), atol=1e-10)
    assert fit.binding == (limits in ("bounds", "constraints"))
    for k, tau in enumerate(levels):
        one = tf.quantile_regression(x, y, tau, l1=l1, penalty=kind, **options)
        problem = Problem(x, y, tau, l1=finite(one.weighted_l1), **options)
        problem.assert_certified(one)
        assert problem.objective(one.coef) == pytest.approx(problem.optimum(), rel=1e-9)
        for name in ("coef", "dual", "residuals", "bound_multipliers", "penalty", "basis"):
            assert_array_equal(getattr(fit, name)[k], getattr(one, name))


@each_kind
@pytest.mark.parametrize("storage", ["sparse", "effects"])
def test_the_sparse_solver_ends_at_a_fixed_point(kind, storage):
    x, y = scattered(400, 300) if storage == "sparse" else draw(400, 10)
    l1, sets = (0.003, [np.zeros(400)]) if storage == "sparse" else (0.05, [np.arange(400) % 9])
    options = {"absorb": sets} if storage == "effects" else {}
    fit = tf.quantile_regression(x, y, [0.4, 0.6], l1=l1, penalty=kind, **options)
    lasso = tf.quantile_regression(x, y, [0.4, 0.6], l1=l1, **options)
    assert type(fit) is type(lasso)
    slopes, pilot = fit.coef[:, -x.shape[1] :], lasso.coef[:, -x.shape[1] :]
    sizes = abs(pilot if kind == "adaptive" else slopes)
    assert_allclose(fit.weighted_l1, derivative(kind, l1, sizes), atol=1e-10)
    assert_allclose(fit.residuals, y - fit.predict(x, rearrange=False, **options).T, atol=1e-10)
    for k, tau in enumerate(fit.tau):
        penalties = 400 * finite(fit.weighted_l1[k])
        least = least_objective(full_design(x, sets), y, tau, None, penalties)
        assert fit.loss[k] + penalties @ abs(slopes[k]) == pytest.approx(least, rel=1e-8)
        assert fit.dual[k] @ y == pytest.approx(least, rel=1e-8)
        assert (abs(fit.dual[k] @ x) <= penalties + 1e-9).all()


@each_kind
@pytest.mark.parametrize("shape", ["narrow", "tall", "wide", "sparse", "banded"])
def test_a_path_descends_at_each_penalty(kind, shape):
    if shape == "banded":
        x = sp.csr_array(sp.kron(sp.eye(300), np.random.default_rng(0).random((7, 1))))
        y = x @ (5.0 * (np.arange(300) < 9)) + draw(2100, 4)[0][:, 0]
    elif shape == "sparse":
        x, y = scattered(300, 300)
    else:
        x, y = draw(*{"narrow": (100, 6), "tall": (500, 30), "wide": (60, 150)}[shape])
    factors = np.r_[0, np.linspace(0.8, 1.2, x.shape[1] - 1)]
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    path = tf.lasso_path(
        x, y, 0.4, l1=10, ratio=0.1, factors=factors, weights=weights, penalty=kind
    )
    assert not path.coef[0, 2:].any()
    for k in (3, 6, 9):
        l1 = path.l1[k] * factors
        if kind == "adaptive":
            fit = tf.quantile_regression(x, y, 0.4, l1=l1, weights=weights, penalty=kind)
        else:
            coef = path.coef[k - 1]
            for _ in range(100):
                last, tangent = coef, derivative(kind, l1, abs(coef[1:]))
                fit = tf.quantile_regression(x, y, 0.4, l1=tangent, weights=weights)
                if np.allclose(last, coef := fit.coef, 0, 1e-11):
                    break
        assert_allclose(path.coef[k], fit.coef, atol=1e-8)
        assert_array_equal(path.coef[k] == 0, fit.coef == 0)
        assert path.loss[k] == pytest.approx(fit.loss, rel=1e-9, abs=1e-9)


@each_kind
@pytest.mark.parametrize("intercept", [False, True])
def test_a_path_with_ties_is_optimal_for_its_weights_on_any_threads(kind, intercept):
    x, y = (values.round() for values in draw(300, 120, seed=2))
    options = {"l1": 30, "fit_intercept": intercept}
    path = tf.lasso_path(x, y, penalty=kind, threads=1, **options)
    assert_array_equal(tf.lasso_path(x, y, penalty=kind, threads=2, **options).coef, path.coef)
    pilot = tf.lasso_path(x, y, **options) if kind == "adaptive" else path
    for k in (10, 29):
        l1 = finite(derivative(kind, path.l1[k], abs(pilot.coef[k, intercept:])))
        problem = Problem(x, y, 0.5, fit_intercept=intercept, l1=l1)
        assert problem.objective(path.coef[k]) == pytest.approx(problem.optimum(), rel=1e-9)


def test_they_find_the_support_with_less_bias_than_the_lasso():
    errors, recovered = {}, {}
    for kind in ["lasso", *KINDS]:
        slopes = []
        for seed in range(20):
            rng = np.random.default_rng(seed)
            x = rng.standard_normal((200, 100))
            y = 2 * x[:, :3].sum(axis=1) + rng.standard_normal(200)
            slopes.append(tf.quantile_regression(x, y, l1=0.13, penalty=kind).coef[1:])
        errors[kind] = abs(np.mean(slopes, axis=0)[:3].mean() - 2)
        recovered[kind] = ((np.array(slopes) != 0) == (np.arange(100) < 3)).all(axis=1).mean()
    for kind in KINDS:
        assert recovered[kind] >= 0.9
        assert errors[kind] < errors["lasso"] * (0.6 if kind == "adaptive" else 0.1)


@each_kind
def test_results_save_and_print_their_penalty(kind):
    x, y = draw(80, 5)
    frame = dict(zip("abcde", x.T, strict=True)) | {"y": y, "g": np.arange(80) % 3}
    for formula in ("y ~ a + b + c + d + e", "y ~ a + b + e | g"):
        fit = tf.rq(formula, frame, [0.3, 0.6], l1=0.1, penalty=kind)
        assert kind in repr(fit).lower()
        for copy in (tf.from_json(fit.to_json()), pickle.loads(pickle.dumps(fit))):
            assert repr(copy) == repr(fit)
            for name in ("penalty_kind", "penalty", "weighted_l1", "coef", "bic"):
                assert_array_equal(getattr(copy, name), getattr(fit, name))
        with pytest.raises(ValueError, match="shrinks and selects"):
            fit.summary()
    path = tf.lasso_path(x, y, l1=3, penalty=kind)
    assert tf.from_json(path.to_json()).penalty_kind == kind
    assert kind in repr(path).lower()


@pytest.mark.parametrize("kind", ["lasso", *KINDS])
def test_cross_validation_and_its_rules(kind):
    x, y = draw(100, 8)
    alphas, levels = np.geomspace(0.3, 0.005, 8), [0.3, 0.5]
    least = tf.QuantileRegressorCV(levels, alphas=alphas, penalty=kind, cv=3).fit(x, y)
    sparser = tf.QuantileRegressorCV(levels, alphas=alphas, penalty=kind, cv=3, rule="1se")
    sparser.fit(x, y)
    for k, tau in enumerate(levels):
        losses = np.empty((8, 3))
        for fold, (train, test) in enumerate(KFold(3).split(x)):
            path = tf.lasso_path(x[train], y[train], tau, l1=alphas, penalty=kind)
            r = y[test, None] - path.predict(x[test])
            losses[:, fold] = np.maximum(tau * r, (tau - 1) * r).mean(axis=0)
        assert_allclose(least.loss_path_[k], losses, rtol=1e-9)
        means = losses.mean(axis=1)
        best = means.round(10).argmin()
        limit = means[best] + losses[best].std(ddof=1) / np.sqrt(3)
        assert (least.alpha_[k], sparser.alpha_[k]) == (alphas[best], alphas[means <= limit].max())
        fit = tf.quantile_regression(x, y, tau, l1=sparser.alpha_[k], penalty=kind)
        assert_allclose(sparser.coef_[k], fit.coef[1:], atol=1e-10)
        model = tf.QuantileRegressor(tau, alpha=sparser.alpha_[k], penalty=kind).fit(x, y)
        assert_array_equal(model.coef_, fit.coef[1:])


def test_bad_options_are_named():
    x, y = draw(30, 4)
    for call in (
        lambda: tf.quantile_regression(x, y, l1=0.1, penalty="ridge"),
        lambda: tf.lasso_path(x, y, penalty="SCAD"),
        lambda: tf.QuantileRegressor(penalty="l2").fit(x, y),
        lambda: tf.QuantileRegressorCV(penalty="l2").fit(x, y),
    ):
        with pytest.raises(ValueError, match="penalty must be one of"):
            call()
    with pytest.raises(TypeError, match="separate argument"):
        tf.quantile_regression(x, y, penalty=0.1)
    with pytest.raises(ValueError, match="pass a positive l1"):
        tf.quantile_regression(x, y, penalty="mcp")
    with pytest.raises(ValueError, match="rule must be"):
        tf.QuantileRegressorCV(rule="best").fit(x, y)
    with pytest.raises(ValueError, match="two or more folds"):
        tf.QuantileRegressorCV(rule="1se", cv=[(range(20), range(20, 30))]).fit(x, y)
