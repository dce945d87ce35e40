"""Rank-score statistics and intervals from their definitions, by refits with HiGHS."""

import numpy as np
from scipy import stats
from scipy.optimize import linprog

from taufit._fit.linear import parts_of
from taufit._inference import rank


def best_dual(X, y, tau, w):
    """Return the least loss of y on X, and a dual that proves it."""
    bounds = np.column_stack([w * (tau - 1), w * tau])
    equalities = {"A_eq": X.T, "b_eq": np.zeros(X.shape[1])} if X.shape[1] else {}
    result = linprog(-y, bounds=bounds, **equalities)
    return -result.fun, result.x


def deviation(X, j, tau, w):
    """Return the standard deviation of column j's score, for iid errors."""
    weighted = X * w[:, None]
    return np.sqrt(tau * (1 - tau) / np.linalg.inv(weighted.T @ weighted)[j, j])


def cutoff(X, level):
    return stats.t.ppf(0.5 + level / 2, X.shape[0] - X.shape[1])


def profile(X, y, j, value, tau, w):
    """Return the least loss with coefficient j held at ``value``, and its slope there."""
    loss, dual = best_dual(np.delete(X, j, axis=1), y - value * X[:, j], tau, w)
    return loss, -X[:, j] @ dual


def statistic(X, y, j, value, tau, w):
    """Return the statistic for coefficient j, positive above the estimate."""
    return profile(X, y, j, value, tau, w)[1] / deviation(X, j, tau, w)


def kinks(X, y, j, tau, w, low, high):
    """Return the profile's kinks between two values, and the slopes on either side of each."""

    def between(a, at_a, b, at_b):
        if at_b[1] - at_a[1] < 1e-8:
            return []
        middle = (at_a[0] - at_b[0] + at_b[1] * b - at_a[1] * a) / (at_b[1] - at_a[1])
        at_middle = profile(X, y, j, middle, tau, w)
        if at_middle[0] < at_a[0] + at_a[1] * (middle - a) + 1e-10:
            return [(middle, at_a[1], at_b[1])]
        return between(a, at_a, middle, at_middle) + between(middle, at_middle, b, at_b)

    return between(low, profile(X, y, j, low, tau, w), high, profile(X, y, j, high, tau, w))


def upper_bound(X, y, j, estimate, tau, w, level, reach):
    """Return Koenker's interpolated bound, from a walk over the kinks within ``reach``."""
    limit = cutoff(X, level) * deviation(X, j, tau, w)
    before = estimate
    for value, left, right in kinks(X, y, j, tau, w, estimate - 1e-6, estimate + reach):
        if right >= limit:
            return before + (value - before) * (limit - left) / (right - left)
        before = value
    return np.inf


def rank_intervals(fit, level, iid, threads=None):
    """Return taufit's own bounds and p-values, with none withheld as a summary might."""
    return rank.rank_intervals(*parts_of(fit, "summary"), level, iid, threads, None)
