"""Penalised, constrained and non-crossing fits as linear programs for HiGHS, and their proofs."""

import numpy as np
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import linprog

from support import with_ones

TIGHT = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}


class Problem:
    """The arguments of a fit, with everything that is optional spelled out."""

    def __init__(self, X, y, tau, weights=None, fit_intercept=True, **options):
        self.X = with_ones(X) if fit_intercept else np.asarray(X, dtype=float)
        self.y, self.tau, p = np.asarray(y, dtype=float), tau, self.X.shape[1]
        self.w = np.ones(len(y)) if weights is None else weights
        self.penalties = np.zeros(p)
        self.penalties[int(fit_intercept) :] = options.get("l1", 0) * self.w.sum()
        bounds, constraints = options.get("bounds"), options.get("constraints")
        limits = (bounds.lb, bounds.ub) if bounds else (-np.inf, np.inf)
        self.bounds = [np.broadcast_to(limit, p).astype(float) for limit in limits]
        for given, limit, none in zip(limits, self.bounds, (-np.inf, np.inf), strict=True):
            if fit_intercept and p > 1 and np.broadcast_to(given, p).strides == (0,):
                limit[0] = none
        self.A = constraints.A if constraints else np.empty((0, p))
        self.limits = [constraints.lb, constraints.ub] if constraints else [np.empty(0)] * 2

    def loss(self, coef, tau=None):
        residuals = self.y - self.X @ coef
        return self.w @ (residuals * ((tau or self.tau) - (residuals < 0)))

    def objective(self, coef):
        return self.loss(coef) + self.penalties @ abs(coef)

    def optimum(self):
        """Return the least objective, or None if the constraints are infeasible."""
        (n, p), eye = self.X.shape, sparse.eye(len(self.y))
        cost = [self.penalties, self.penalties, self.tau * self.w, (1 - self.tau) * self.w]
        rows = np.vstack([self.A, np.eye(p)])
        lower, upper = map(np.concatenate, zip(self.limits, self.bounds, strict=True))
        rows, limits = np.vstack([rows, -rows]), np.append(upper, -lower)
        rows, limits = rows[np.isfinite(limits)], limits[np.isfinite(limits)]
        result = linprog(
            np.concatenate(cost),
            A_ub=np.hstack([rows, -rows, np.zeros((len(rows), 2 * n))]),
            b_ub=limits,
            A_eq=sparse.hstack([self.X, -self.X, eye, -eye]),
            b_eq=self.y,
            options=TIGHT,
        )
        assert result.status in (0, 2), result.message
        return result.fun if result.status == 0 else None

    def joint_optimum(self):
        """Return the least summed loss of levels that cross at no row of positive weight."""
        (n, p), taus = self.X.shape, np.sort(self.tau)
        k = len(taus)
        rises = sparse.kron(sparse.eye(k - 1, k, 1) - sparse.eye(k - 1, k), self.X[self.w > 0])
        fits, eye = sparse.kron(sparse.eye(k), self.X), sparse.eye(k * n)
        result = linprog(
            np.concatenate([np.zeros(k * p), np.kron(taus, self.w), np.kron(1 - taus, self.w)]),
            A_ub=sparse.hstack([-rises, sparse.csr_array((rises.shape[0], 2 * k * n))]),
            b_ub=np.zeros(rises.shape[0]),
            A_eq=sparse.hstack([fits, eye, -eye]),
            b_eq=np.tile(self.y, k),
            bounds=[(None, None)] * (k * p) + [(0, None)] * (2 * k * n),
            options=TIGHT,
        )
        assert result.status == 0, result.message
        return result.fun

    def assert_rows_proved(self, coef, dual, residuals, loss, tau):
        size = abs(self.y) + abs(self.X) @ abs(coef)
        assert np.all(abs(residuals - (self.y - self.X @ coef)) <= 1e-12 * (size + size.max()))
        assert abs(loss - self.loss(coef, tau)) <= 1e-12 * (self.w @ size)
        low, high = self.w * (tau - 1), self.w * tau
        assert np.all((low - 1e-14 * self.w <= dual) & (dual <= high + 1e-14 * self.w))
        assert_allclose(dual[residuals > 0], high[residuals > 0], rtol=1e-14)
        assert_allclose(dual[residuals < 0], low[residuals < 0], rtol=1e-14)

    def assert_certified(self, fit):
        """Check feasibility, complementary slackness and stationarity, which prove optimality."""
        coef, u, v = fit.coef, fit.constraint_multipliers, fit.bound_multipliers
        self.assert_rows_proved(coef, fit.dual, fit.residuals, fit.loss, self.tau)
        lower, upper = self.bounds
        assert np.all((lower <= coef) & (coef <= upper))
        assert np.all((v <= 0) | (coef == lower))
        assert np.all((v >= 0) | (coef == upper))
        values, slack = self.A @ coef, 1e-13 * abs(self.A).sum(axis=1) * abs(coef).max()
        lower, upper = self.limits
        assert np.all((lower - slack <= values) & (values <= upper + slack))
        assert np.all((u <= 0) | (values <= lower + slack))
        assert np.all((u >= 0) | (values >= upper - slack))
        push = fit.dual @ self.X + u @ self.A + v
        slack = 1e-11 * (self.w @ abs(self.X) + abs(u) @ abs(self.A) + self.penalties)
        slack += 1e-11 * ~self.X[self.w > 0].any(axis=0) * (self.w.sum() + abs(u).sum())
        # What is left of a column that is aliased for its rounding is under 1e-7 of it.
        slack += 1e-7 * fit.aliased * np.linalg.norm(self.w) * np.linalg.norm(self.X, axis=0)
        gap = np.where(coef, abs(push - self.penalties * np.sign(coef)), abs(push) - self.penalties)
        assert np.all(gap <= slack)

    def assert_jointly_certified(self, fit):
        """Check the order at the rows, complementary slackness and stationarity."""
        for k, tau in enumerate(self.tau):
            self.assert_rows_proved(fit.coef[k], fit.dual[k], fit.residuals[k], fit.loss[k], tau)
        order, active = np.argsort(self.tau, kind="stable"), fit.active
        coef = fit.coef[order]
        gaps = np.diff(coef, axis=0) @ self.X.T
        rounding = 1e-12 * (abs(self.X[self.w > 0]) @ abs(coef).max(axis=0)).max()
        assert np.all(gaps[:, self.w > 0] >= -rounding)
        assert np.all(abs(gaps[active["level"], active["row"]]) <= rounding)
        assert np.all((active["multiplier"] > 0) & (self.w[active["row"]] > 0))
        multipliers = np.zeros_like(gaps)
        multipliers[active["level"], active["row"]] = active["multiplier"]
        forces = multipliers @ self.X
        slack = 1e-10 * (self.w + multipliers.max(axis=0)) @ abs(self.X)
        assert np.all(abs(forces - fit.crossing_multipliers) <= slack)
        pushes = np.diff(forces, axis=0, prepend=0, append=0)
        assert np.all((abs(fit.dual[order] @ self.X - pushes) <= slack)[:, ~fit.aliased])
