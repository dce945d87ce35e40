"""Each kind draws one problem from its generator, solves it, and checks the certificate."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.optimize import Bounds, LinearConstraint

import taufit as tf
from oracles import process as process_oracle
from oracles import sparse as sparse_oracle
from oracles import spline as spline_oracle
from oracles.linear import check_loss, loss_tolerance
from oracles.restricted import Problem
from stress import data, isotonic, partitions
from stress.data import pick
from support import METHODS, assert_certified, with_ones


def _fit(rng, case, tau, **options):
    implied = bool(np.all(case.X[:, 0] == 1) and rng.random() < 0.7)
    X = np.asarray(case.X[:, int(implied) :], order=pick(rng, "C", "F"))
    options |= {"weights": case.weights, "fit_intercept": implied, "threads": 1}
    return tf.quantile_regression(X, case.y, tau, method=pick(rng, *METHODS), **options)


def single(rng):
    case = data.case(rng)
    assert_certified(case, _fit(rng, case, case.tau))


def grid(rng):
    case, taus = data.case(rng), data.levels(rng)
    fit = _fit(rng, case, taus)
    for k, tau in enumerate(taus):
        fields = {f: getattr(fit, f)[k] for f in ("coef", "loss", "basis", "dual", "residuals")}
        assert_certified(replace(case, tau=tau), SimpleNamespace(aliased=fit.aliased, **fields))


def start(rng):
    case = data.case(rng)
    near = _fit(rng, case, data.level(rng)).coef
    guess = near * pick(rng, 0, 1, 1, -1e6, rng.normal(size=len(near)))
    assert_certified(case, _fit(rng, case, case.tau, start=guess))


def batch(rng):
    """Batches keep no duals, so each member is compared with a single fit."""
    case = data.case(rng)
    X, y, w = case.X, case.y, case.weights
    if rng.random() < 0.5:
        groups, given = None, np.column_stack([y, -y])
        members = [(X, y, w), (X, -y, w)]
    else:
        groups, given = rng.integers(2, size=len(y)), y
        parts = [groups == label for label in np.unique(groups)]
        members = [(X[part], y[part], w if w is None else w[part]) for part in parts]
    options = {"fit_intercept": False, "threads": 1}
    fits = tf.quantile_regression_many(X, given, case.tau, groups=groups, weights=w, **options)
    for (X, y, w), coef, status in zip(members, fits.coef, fits.status, strict=True):
        assert (status == "ok") == ((len(y) if w is None else np.count_nonzero(w)) >= X.shape[1]), (
            status
        )
        if status == "ok":
            alone = tf.quantile_regression(X, y, case.tau, weights=w, **options).coef
            ours, best = (check_loss(X, y, b, case.tau, w) for b in (coef, alone))
            assert abs(ours - best) <= 2 * loss_tolerance(data.Case(X, y, case.tau, w), alone)


def process(rng):
    X, y, w = data.regression(rng, most=1000, widest=4)
    X, y = X * data.unit(rng), y * data.unit(rng)
    found = tf.quantile_process(X, y, weights=w, threads=1)
    process_oracle.assert_optimal(found, with_ones(X), y, w, process_oracle.some_pieces(found, 20))


def _sparse(rng, sets):
    X, y, w = data.regression(rng, most=3000)
    X, y = X * [data.unit(rng) for _ in X.T], y * data.unit(rng)
    sets = [rng.integers(1 + data.rows(rng, len(y)) // 2, size=len(y)) for _ in range(sets)]
    if not sets or rng.random() < 0.3:
        X = sp.csr_array(X * (rng.random(X.shape) < rng.random()))
    fit = tf.quantile_regression(X, y, data.level(rng), weights=w, absorb=sets or None, threads=1)
    sparse_oracle.assert_proved(fit, X, sets or [np.zeros(len(y))], y, w)


def sparse(rng):
    _sparse(rng, 0)


def absorb(rng):
    _sparse(rng, rng.integers(1, 4))


def _restricted(rng, X, y, w, **options):
    tau, options = data.level(rng), options | {"weights": w}
    fit = tf.quantile_regression(X, y, tau, method=pick(rng, *METHODS), threads=1, **options)
    Problem(X, y, tau, **options).assert_certified(fit)


def lasso(rng):
    X, y, w = data.regression(rng, most=5000, widest=pick(rng, 8, 8, 30))
    units = np.array([data.unit(rng) for _ in X.T])
    l1 = 10 ** rng.uniform(-4, 0) * np.r_[1, rng.integers(3, size=len(units) - 1)]
    _restricted(rng, X * units, y * data.unit(rng), w, l1=l1 * units)


def constraints(rng):
    """The limits hold at a known point, often with equality, so the problem is feasible."""
    X, y, w = data.regression(rng, most=5000)
    point = rng.integers(-2, 3, X.shape[1] + 1) * pick(rng, 0, 0.25, 1)
    A = rng.integers(-1, 2, (rng.integers(1, 5), len(point)))

    def around(values):
        return [values + sign * rng.choice([0, 1, np.inf, np.inf], len(values)) for sign in (-1, 1)]

    bounds = {"bounds": Bounds(*around(point))}
    linear = {"constraints": LinearConstraint(A, *around(A @ point))}
    options = pick(rng, bounds, linear, bounds | linear, bounds | linear | {"l1": 0.02})
    _restricted(rng, X, y, w, **options)


def path(rng):
    (X, y, w), tau = data.regression(rng, most=1000), data.level(rng)
    penalties = np.sort(10 ** rng.uniform(-4, 0, 5))[::-1]
    found, k = tf.lasso_path(X, y, tau, l1=penalties, weights=w, threads=1), rng.integers(5)
    options = {"l1": penalties[k], "weights": w}
    alone = tf.quantile_regression(X, y, tau, threads=1, **options)
    problem = Problem(X, y, tau, **options)
    problem.assert_certified(alone)
    rounding = 1e-12 * (problem.w @ (abs(y) + abs(problem.X) @ abs(alone.coef)))
    assert_allclose(problem.objective(found.coef[k]), problem.objective(alone.coef), 1e-9, rounding)


def noncrossing(rng):
    (X, y, w), taus = data.regression(rng, most=2000, widest=4), data.levels(rng)
    X, y = X * [data.unit(rng) for _ in X.T], y * data.unit(rng)
    fit = tf.quantile_regression(X, y, taus, weights=w, noncrossing=True, threads=1)
    Problem(X, y, taus, w).assert_jointly_certified(fit)


def spline(rng):
    X, y, w = data.regression(rng, most=2000, widest=1)
    scale = data.unit(rng)
    x, y = X[:, 0] * scale, y * data.unit(rng)
    penalty = scale * pick(rng, 0, 1, *10 ** rng.uniform(-3, 3, 3))
    options = {"penalty": penalty, "shape": pick(rng, *spline_oracle.SHAPES), "weights": w}
    fit = tf.quantile_spline(x, y, data.level(rng), threads=1, **options)
    spline_oracle.assert_certified(fit, x, y, w)


# Each kind is listed as often as it is run in a round.
ROUND = [
    *[single] * 5,
    partitions.partitioned,
    *[start, grid, batch, process, sparse, absorb, lasso, constraints, path, noncrossing, spline],
    *[isotonic.line] * 2,
    isotonic.partial_order,
]
