"""Levels that cannot cross, with a penalty, limits or smooth terms."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint, linprog
from scipy.stats import norm

import taufit as tf

CENTILES = [0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97]
CHART = "height ~ sex + s(age, by=sex, shape='increasing')"


def highs(X, y, w, taus, l1, bounds, constraint):
    """The least summed objective. A level's unknowns are b, the sizes of b and the residuals."""
    (n, p), k, eye = X.shape, len(taus), sparse.eye_array
    b, size, up, down = (eye(m, 2 * p + 2 * n, k=at) for m, at in
                         [(p, 0), (p, p), (n, 2 * p), (n, 2 * p + n)])  # fmt: skip
    own = sparse.vstack([b - size, -b - size, -(constraint.A @ b)])
    order = sparse.kron(eye(k - 1, k) - eye(k - 1, k, k=1), X[w > 0] @ b)
    limits = np.tile(np.r_[np.zeros(2 * p), -constraint.lb], k)
    return linprog(
        np.concatenate([np.r_[np.zeros(p), l1 * w.sum(), w * t, w * (1 - t)] for t in taus]),
        sparse.vstack([sparse.kron(eye(k), own), order]),
        np.r_[limits, np.zeros(order.shape[0])],
        sparse.kron(eye(k), X @ b + up - down),
        np.tile(y, k),
        ([*zip(bounds.lb, bounds.ub, strict=True)] + [(0, None)] * (p + 2 * n)) * k,
    ).fun


def require_proof(fit, X, y, w, l1, A):
    """The duals are on the right sides, and balance the limits, the order and the penalty."""
    taus, residuals = np.array(fit.tau), y[:, None] - X @ fit.coef.T
    dual = fit.dual.T
    expected, clear = w[:, None] * (taus - (residuals < 0)), np.abs(residuals) > 1e-7
    np.testing.assert_allclose(dual[clear], expected[clear], atol=1e-9)
    assert (np.abs(dual - w[:, None] * (taus - 0.5)) <= w[:, None] / 2 + 1e-8).all()
    forces = np.diff(np.pad(fit.crossing_multipliers, [(1, 1), (0, 0)]), axis=0)
    pull = dual.T @ X + fit.constraint_multipliers @ A + fit.bound_multipliers - forces
    penalty, moved = np.broadcast_to(w.sum() * l1, pull.shape), fit.coef != 0
    np.testing.assert_allclose(pull[moved], (penalty * np.sign(fit.coef))[moved], atol=1e-6)
    assert (np.abs(pull) <= penalty + 1e-6).all()
    assert (np.diff(residuals[w > 0]) <= 1e-8).all()


def problem(seed, n, p):
    rng = np.random.default_rng(seed)
    X = np.c_[np.ones(n), rng.normal(size=(n, p))]
    y = X[:, 1] - X[:, 2] + rng.standard_t(3, n)
    if seed % 3 == 0:
        X, y = X.round(), y.round()
    w = rng.integers(0, 4, n).astype(float) if seed % 2 else np.ones(n)
    l1 = np.r_[0, np.full(p, [0.02, 0.002, 0.0, 0.1][seed % 4])]
    bounds = Bounds(
        np.r_[-np.inf, -1, -0.5, np.zeros(p - 2)], np.r_[np.inf, 0.8, [np.inf] * (p - 1)]
    )
    constraint = LinearConstraint(np.c_[np.zeros(2), rng.normal(size=(2, p))], [0.1, 0.0])
    return X, y, w, l1, bounds, constraint


def fitted(X, y, w, taus, l1, bounds, constraint, **options):
    limits = {"l1": l1[1:], "bounds": bounds, "constraints": constraint}
    return tf.quantile_regression(
        X[:, 1:], y, taus, weights=w, noncrossing=True, **limits, **options
    )


@pytest.mark.parametrize(("n", "p"), [(12, 15), (40, 5), (150, 8)])
@pytest.mark.parametrize("seed", range(8))
def test_the_objective_is_that_of_highs(seed, n, p):
    X, y, w, l1, bounds, constraint = problem(seed, n, p)
    taus = [0.1, 0.2, 0.45, 0.5, 0.55, 0.9]
    fit = fitted(X, y, w, taus, l1, bounds, constraint)
    objective = fit.loss.sum() + w.sum() * (np.abs(fit.coef) @ l1).sum()
    assert objective == pytest.approx(highs(X, y, w, taus, l1, bounds, constraint), 1e-8, 1e-8)
    assert (fit.coef @ constraint.A.T >= constraint.lb - 1e-9).all()
    require_proof(fit, X, y, w, l1, constraint.A)


@pytest.mark.parametrize("seed", [0, 1])
def test_bands_of_many_rows_prove_the_fit_on_any_threads(seed):
    X, y, w, l1, bounds, constraint = problem(seed, 30_000, 5)
    y += 3 * X[:, 3] * np.random.default_rng(seed).normal(size=len(y)) * (X[:, 3] > 0)
    taus, l1 = [0.2, 0.5, 0.501, 0.7, 0.9], l1 / 10
    constraint = LinearConstraint(constraint.A, [-1.0, -1.0])
    one, two = (fitted(X, y, w, taus, l1, bounds, constraint, threads=count) for count in (1, 2))
    assert len(one.active)
    np.testing.assert_array_equal(one.coef, two.coef)
    require_proof(one, X, y, w, l1, constraint.A)


def centile(frame, tau):
    middle = 50 + 125 * (frame.age / 18) ** 0.6 + 0.4 * frame.age * (frame.sex == "boy")
    return middle + (1 + frame.age / 3) * norm.ppf(tau)


def children(n, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"age": rng.uniform(0, 18, n), "sex": rng.choice(["boy", "girl"], n)})
    return frame.assign(height=centile(frame, rng.random(n)))


def ages(frame):
    grid = np.linspace(frame.age.min(), frame.age.max(), 2001)
    return pd.DataFrame({"age": np.tile(grid, 2), "sex": np.repeat(["boy", "girl"], len(grid))})


@pytest.mark.parametrize("formula", [CHART, "height ~ 0 + sex + s(np.sqrt(age))"])
@pytest.mark.parametrize(("n", "seed"), [(30, 0), (100, 1), (100, 2), (1000, 3)])
def test_centiles_are_distinct_between_the_rows(formula, n, seed):
    frame = children(n, seed)
    fit = tf.rq(formula, frame, CENTILES, noncrossing=True)
    curves = fit.predict(ages(frame), rearrange=False)
    assert np.diff(curves).min() > 1e-3
    if formula == CHART:
        assert np.diff(np.reshape(curves, (2, -1, 7)), axis=1).min() > -1e-8


def test_the_gaps_leave_the_true_centiles_alone():
    frame = children(20_000)
    new = ages(frame).query("1 < age < 17")
    truth = np.transpose([centile(new, tau) for tau in CENTILES])
    ordered, apart = (
        np.abs(tf.rq(CHART, frame, CENTILES, noncrossing=flag).predict(new) - truth).mean()
        for flag in (True, False)
    )
    assert np.mean(ordered) < 1.02 * np.mean(apart)


def test_a_chart_does_not_depend_on_units_or_on_the_order_of_rows_and_levels():
    frame = children(120)
    fit = tf.rq(CHART, frame, CENTILES, noncrossing=True)
    other = frame[::-1].assign(height=frame.height * 1024 + 1e9)
    again = tf.rq(CHART, other, CENTILES[::-1], noncrossing=True)
    np.testing.assert_allclose(again.loss[::-1] / 1024, fit.loss, 1e-4)


def test_a_chart_saves_its_points_between_rows():
    frame = children(60)
    fit = tf.rq(CHART, frame, CENTILES, noncrossing=True)
    assert (fit.active["row"] == -1).any()
    np.testing.assert_array_equal(type(fit).from_json(fit.to_json()).active, fit.active)


@pytest.mark.parametrize(("seed", "shape"), [(2, "concave"), (9, ("increasing", "concave"))])
def test_a_shape_holds_where_many_of_its_constraints_meet_in_one_point(seed, shape):
    # Whole numbers make long flat stretches, on which only rounding tells the constraints apart.
    frame = children(3000, seed).assign(g=np.random.default_rng(seed).integers(0, 3, 3000))
    frame = frame.assign(age=frame.age.round(), height=(frame.height / 10).round())
    levels = np.arange(1, 10) / 10
    fit = tf.rq(f"height ~ s(age, by=C(g), shape={shape!r})", frame, levels)
    ages = np.linspace(frame.age.min(), frame.age.max(), 200)
    for g in range(3):
        curves = fit.predict({"age": ages, "g": np.full(200, g)}, rearrange=False)
        assert np.diff(curves, 2, axis=0).max() < 1e-10
    residuals = frame.height.to_numpy()[:, None] - fit.predict(frame, rearrange=False)
    assert np.all((residuals < -1e-9).mean(axis=0) <= levels)
    assert np.all((residuals < 1e-9).mean(axis=0) >= levels)
