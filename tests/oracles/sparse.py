"""Designs with effects written out in full, and what any optimal fit of them must satisfy."""

import numpy as np
import scipy.sparse as sp
from scipy.optimize import linprog


def dummies(labels):
    codes = np.unique(labels, return_inverse=True)[1]
    return sp.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))


def full_design(X, sets):
    """Return the dummies of each set, and then X."""
    return sp.hstack([*map(dummies, sets), sp.csr_array(X)], format="csr")


def least_objective(Z, y, tau, weights, penalties=None):
    """Solve the dual with HiGHS. ``penalties`` are on the last columns of ``Z``."""
    w = np.ones(len(y)) if weights is None else weights
    limits = np.zeros(Z.shape[1])
    if penalties is not None:
        limits[Z.shape[1] - len(penalties) :] = penalties
    bounds = np.c_[np.r_[w * (tau - 1), -limits], np.r_[w * tau, limits]]
    matrix = sp.hstack([Z.T, sp.eye_array(Z.shape[1])])
    found = linprog(np.r_[-y, 0 * limits], A_eq=matrix, b_eq=0 * limits, bounds=bounds)
    assert found.status == 0
    return -found.fun


def assert_proved(fit, X, sets, y, weights=None):
    """Check a fit of one level: its dual is feasible, and matches the loss of its predictions."""
    Z, tau, dual = full_design(X, sets), fit.tau, fit.dual
    w = np.ones(len(y)) if weights is None else weights
    residuals = y - fit.predict(X, **({"absorb": sets} if fit.effects else {}))
    # A row of zero weight may have effects that are not estimable.
    residuals = np.where(np.isnan(residuals) & (w == 0), fit.residuals, residuals)
    size = w @ np.abs(y) + 1e-300
    assert np.abs(fit.residuals - residuals).max() <= 1e-9 * np.abs(y).max()
    assert abs(w @ np.maximum(tau * residuals, (tau - 1) * residuals) - fit.loss) <= 1e-10 * size
    assert (w * (tau - 1) <= dual + 1e-15 * w).all()
    assert (dual <= w * tau + 1e-15 * w).all()
    assert (np.abs(Z.T @ dual) <= 1e-9 * (abs(Z).T @ w)).all()
    assert abs(y @ dual - fit.loss) <= 1e-10 * size
    assert not fit.residuals[fit.basis].any()


def panel(rows, sizes, columns=2, seed=0):
    """Return X, sets of unequal groups, and y. X is correlated with the effects."""
    rng = np.random.default_rng(seed)
    shares = [rng.lognormal(size=size) for size in sizes]
    sets = [rng.choice(len(share), rows, p=share / share.sum()) for share in shares]
    effects = sum(rng.normal(size=size)[codes] for size, codes in zip(sizes, sets, strict=True))
    X = rng.normal(size=(rows, columns)) + 0.5 * effects[:, None]
    return X, sets, X.sum(axis=1) + effects + rng.standard_t(4, rows)
