"""Each check fits a real model in one way. It may return the fit's `Choice` among the optima."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from scipy.optimize import Bounds, LinearConstraint, linprog

import taufit as tf
from oracles import sparse as sparse_oracle
from oracles import spline as spline_oracle
from oracles.restricted import TIGHT, Problem
from stress.data import pick
from support import EPS, METHODS, with_ones

# The largest design, in entries, that is given to HiGHS or whose whole process is traced.
SMALL = 6000


@dataclass
class Choice:
    """What must not depend on the order of the rows, on the method or on the SIMD level."""

    aliased: list[bool]
    unique: bool
    fitted: np.ndarray
    tolerance: float

    def assert_same(self, other):
        assert self.aliased == other.aliased, "other columns are aliased"
        assert self.unique == other.unique, "unique differs"
        gap = abs(self.fitted - other.fitted).max()
        assert gap <= self.tolerance, f"fitted values differ by {gap:.1e}"


def _choice(fit, y, order=slice(None)):
    fitted = np.empty(len(y))
    fitted[order] = y[order] - fit.residuals
    return Choice(fit.aliased.tolist(), bool(fit.unique), fitted, 1e-6 * abs(y).max())


def _level(rng):
    return pick(rng, 0.5, 0.5, 0.25, 0.1, 0.9, 0.05, 0.75, 0.99)


def _weights(rng, model):
    n = len(model.y)
    return pick(rng, None, None, None, 1.0 + rng.integers(4, size=n), rng.lognormal(size=n))


def _fit(X, y, tau, **options):
    return tf.quantile_regression(X, y, tau, threads=1, **options)


def _assert_optimal(Z, y, tau, w, coef, dual, sizes=None):
    """A feasible dual that leaves no gap proves `coef` optimal on the columns of `Z`.

    The gap may be the rounding of the terms, with coefficients of these `sizes` or of their own.
    """
    sizes = abs(coef) if sizes is None else sizes
    w = np.ones(len(y)) if w is None else w
    assert np.all((w * (tau - 1 - 4 * EPS) <= dual) & (dual <= w * (tau + 4 * EPS))), "dual outside"
    assert np.all(abs(dual @ Z) <= 1e-9 * (w @ abs(Z))), "dual not balanced"
    residuals = y - Z @ coef
    loss = w @ np.maximum(tau * residuals, (tau - 1) * residuals)
    rounding = 1e-13 * (w @ (abs(y) + abs(Z) @ sizes))
    assert loss - dual @ residuals <= rounding, "duality gap"


def _assert_uniqueness(Z, tau, w, fit):
    """The optimum is unique just if some dual is strictly inside its interval on every tied row."""
    w = np.ones(len(Z)) if w is None else w
    size = np.linalg.norm(Z, axis=0)
    left, values, _ = np.linalg.svd(Z / np.where(size, size, 1), full_matrices=False)
    rank = len(fit.basis)
    tied, typical = fit.residuals == 0, abs(fit.residuals).mean()
    if values[rank - 1] < 1e-6 or np.any(abs(fit.residuals[~tied]) < 1e-9 * typical):
        return  # rounding decides
    Q, count = left[:, :rank], tied.sum()
    eye, ones = sp.eye_array(count), np.ones((count, 1))
    found = linprog(
        np.r_[np.zeros(count), -1],
        A_ub=sp.block_array([[eye, ones], [-eye, ones]]),
        b_ub=np.r_[tau * w[tied], (1 - tau) * w[tied]],
        A_eq=np.c_[Q[tied].T, np.zeros(rank)],
        b_eq=-fit.dual[~tied] @ Q[~tied],
        bounds=(None, None),
        options=TIGHT,
    )
    if found.status == 0 and not 1e-11 < -found.fun < 1e-7:
        assert fit.unique == (-found.fun >= 1e-7), f"unique is wrongly {fit.unique}"


def methods(rng, model):
    X, y, tau, w = model.X, model.y, _level(rng), _weights(rng, model)
    Z, first = with_ones(X), None
    for method in METHODS:
        order = rng.permutation(len(y)) if first else np.arange(len(y))
        weights = None if w is None else w[order]
        fit = _fit(X[order], y[order], tau, weights=weights, method=method)
        kept = ~fit.aliased
        _assert_optimal(Z[order][:, kept], y[order], tau, weights, fit.coef[kept], fit.dual)
        if not first and Z.size <= SMALL:
            _assert_uniqueness(Z[:, kept], tau, w, fit)
        first = first or _choice(fit, y)
        first.assert_same(_choice(fit, y, order))
    return first


def grid(rng, model):
    taus, w = np.arange(1, 10) / 10, _weights(rng, model)
    fit = _fit(model.X, model.y, taus, weights=w, method=pick(rng, *METHODS))
    Z = with_ones(model.X)[:, ~fit.aliased]
    for tau, coef, dual in zip(taus, fit.coef, fit.dual, strict=True):
        _assert_optimal(Z, model.y, tau, w, coef[~fit.aliased], dual)
    k = rng.integers(len(taus))
    alone = _choice(_fit(model.X, model.y, taus[k], weights=w), model.y)
    alone.assert_same(Choice(fit.aliased.tolist(), fit.unique[k], model.y - fit.residuals[k], 0))


def _with_effects(rng, model, X, sets):
    y, tau, w = model.y, _level(rng), _weights(rng, model)
    fit = _fit(X, y, tau, weights=w, absorb=sets or None)
    kept = ~fit.aliased[-X.shape[1] :]
    Z = sparse_oracle.full_design(X[:, kept], sets or [np.zeros(len(y))])
    w1 = np.ones(len(y)) if w is None else w
    assert np.all(abs(Z.T @ fit.dual) <= 1e-8 * (abs(Z).T @ w1)), "dual not balanced"
    assert np.all(abs(fit.dual - w1 * (tau - 0.5)) <= w1 * (0.5 + 4 * EPS)), "dual outside"
    residuals = y - fit.predict(X, **({"absorb": sets} if sets else {}))
    loss = w1 @ np.maximum(tau * residuals, (tau - 1) * residuals)
    size = w1 @ (abs(y) + abs(X) @ abs(fit.coef[-X.shape[1] :]))
    assert loss - fit.dual @ residuals <= 1e-11 * size, "duality gap"
    if np.prod(Z.shape) <= SMALL:
        _assert_uniqueness(Z.toarray(), tau, w, fit)
    order = rng.permutation(len(y))
    options = {"weights": w1[order], "absorb": [labels[order] for labels in sets] or None}
    choice = _choice(fit, y)
    choice.assert_same(_choice(_fit(X[order], y[order], tau, **options), y, order))
    return choice


def effects(rng, model):
    return _with_effects(rng, model, model.X, model.sets) if model.sets else None


def sparse(rng, model):
    return _with_effects(rng, model, sp.csr_array(model.X), [])


def _restricted(rng, model, **options):
    tau, options = _level(rng), options | {"weights": _weights(rng, model)}
    fit = _fit(model.X, model.y, tau, method=pick(rng, *METHODS), **options)
    Problem(model.X, model.y, tau, **options).assert_certified(fit)
    return _choice(fit, model.y)


def bounds(rng, model):
    p = model.X.shape[1]
    lower = pick(rng, np.zeros(p), rng.choice([0, -np.inf], p))
    upper = pick(rng, np.full(p, np.inf), rng.choice([1, np.inf], p))
    return _restricted(rng, model, bounds=Bounds(np.r_[-np.inf, lower], np.r_[np.inf, upper]))


def constraints(rng, model):
    """The slopes sum to one, or are in order."""
    slopes = np.eye(1 + model.X.shape[1])[1:]
    total = LinearConstraint(slopes.sum(axis=0, keepdims=True), 1, 1)
    ordered = LinearConstraint(np.diff(slopes, axis=0, prepend=0), 0, np.inf)
    return _restricted(rng, model, constraints=pick(rng, total, ordered))


def lasso(rng, model):
    return _restricted(rng, model, l1=10 ** rng.uniform(-4, -1) * pick(rng, 1, model.X.std(axis=0)))


def path(rng, model):
    X, y, tau, penalties = model.X, model.y, _level(rng), np.geomspace(0.3, 1e-4, 6)
    found = tf.lasso_path(X, y, tau, l1=penalties, threads=1)
    problem, alone = Problem(X, y, tau, l1=penalties[-1]), _fit(X, y, tau, l1=penalties[-1]).coef
    rounding = 1e-12 * np.sum(abs(y) + abs(problem.X) @ abs(alone))
    assert abs(problem.objective(found.coef[-1]) - problem.objective(alone)) <= rounding


def rank_intervals(rng, model):
    if model.X.size <= SMALL:
        fit = _fit(model.X, model.y, _level(rng), weights=_weights(rng, model))
        summary = fit.summary("rank", iid=pick(rng, True, True, False))
        assert not np.any((summary.lower > summary.coef) | (summary.upper < summary.coef))


def summaries(rng, model):
    sets = pick(rng, None, None, model.sets or None)
    fit = _fit(model.X, model.y, _level(rng), weights=_weights(rng, model), absorb=sets)
    if not fit.aliased[-model.X.shape[1] :].all():
        fit.summary(*[] if sets else [pick(rng, "nid", "ker", "iid")])


def bootstrap(rng, model):
    sets = pick(rng, None, None, None, model.sets or None)
    _fit(model.X, model.y, _level(rng), absorb=sets).bootstrap(5, seed=0, threads=1)


def process(rng, model):
    if model.X.size <= SMALL:
        w, tau = _weights(rng, model), rng.uniform(0.01, 0.99)
        found = tf.quantile_process(model.X, model.y, weights=w, threads=1)
        piece, kept = np.searchsorted(found.tau, tau) - 1, ~found.aliased
        dual = (found.rank_scores([tau])[:, 0] - 1 + tau) * (1 if w is None else w)
        # A breakpoint's scores are shared by its two fits, b and c. If its level is off by d,
        # their losses there differ by up to d w'|Z||b - c|. As d is some tens of eps, that is
        # within the gap allowed to a single fit with the larger coefficients of the two.
        sizes = abs(found.coef[max(piece - 1, 0) : piece + 2, kept]).max(axis=0)
        Z = with_ones(model.X)[:, kept]
        _assert_optimal(Z, model.y, tau, w, found.coef[piece, kept], dual, sizes)


def spline(rng, model):
    x, w = model.X[:, 0], _weights(rng, model)
    options = {"penalty": np.ptp(x) * 10 ** rng.uniform(-3, 1), "weights": w, "threads": 1}
    shape = pick(rng, *spline_oracle.SHAPES)
    fit = tf.quantile_spline(x, model.y, _level(rng), shape=shape, **options)
    spline_oracle.assert_certified(fit, x, model.y, w)


def censored(rng, model):
    """These fits keep no dual, so they only have to finish."""
    method = pick(rng, "powell", "three-step", "portnoy", "peng-huang")
    if method in ("powell", "three-step"):
        end = np.quantile(model.y, 0.85)
        options = {"upper": end}
    else:
        end = rng.permutation(model.y) + model.y.std()
        options = {"event": model.y <= end}
    y = np.minimum(model.y, end)
    if model.X.size <= SMALL:
        tf.censored_quantile_regression(model.X, y, 0.3, method=method, threads=1, **options)


CHECKS = {
    check.__name__: check
    for check in [
        *[methods, grid, effects, sparse, bounds, constraints, lasso, path, rank_intervals],
        *[summaries, bootstrap, process, spline, censored],
    ]
}
