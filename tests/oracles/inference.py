"""Covariances straight from their formulas, with HiGHS or the fit itself for the refits."""

import numpy as np
from scipy.stats import norm

import taufit as tf


def bandwidth(n, tau, rule="hall-sheather", inside=True):
    z = norm.ppf(tau)
    if rule == "bofinger":
        h = n**-0.2 * (4.5 * norm.pdf(z) ** 4 / (2 * z * z + 1) ** 2) ** 0.2
    else:
        h = (norm.ppf(0.975) ** 2 / n * 1.5 * norm.pdf(z) ** 2 / (2 * z * z + 1)) ** (1 / 3)
    while inside and not h < tau < 1 - h:
        h /= 2
    return h


def hessian(X, y, tau, se, rule="hall-sheather"):
    """Return H and the residuals. X has its column of ones, and weights are multiplied in."""

    def fit(level):
        return tf.quantile_regression(X, y, level, fit_intercept=False)

    (n, p), r = X.shape, fit(tau).residuals
    h = bandwidth(n, tau, rule, inside=se != "iid")
    span = norm.ppf(tau + h) - norm.ppf(tau - h)
    if se == "nid":
        gap = X @ (fit(tau + h).coef - fit(tau - h).coef)
        f = np.where(gap > 1e-9, 2 * h / np.maximum(gap, 1e-9), 0)
    elif se == "ker":
        c = span * min(r.std(ddof=1), np.subtract(*np.quantile(r, [0.75, 0.25])) / 1.34)
        f = norm.pdf(r / c) / c
    elif se == "box":
        c = span * np.median(np.abs(r - np.median(r)))
        f = (np.abs(r) < c) / (2 * c)
    else:
        zeros, count = np.sum(r == 0), max(p + 1, int(np.ceil(n * h))) + 1
        kept = np.sort(r[np.argsort(np.abs(r))][zeros : zeros + count])
        ranks = (zeros + 1 + np.arange(count)) / (n - p)
        f = np.full(n, 1 / tf.quantile_regression(ranks, kept).coef[1])
    return X.T @ (f[:, None] * X), r


def joint_covariance(X, y, taus, se, rule="hall-sheather"):
    breads = [np.linalg.inv(hessian(X, y, tau, se, rule)[0]) for tau in taus]
    pairs = list(zip(taus, breads, strict=True))
    return np.block([[(min(s, t) - s * t) * A @ X.T @ X @ B for t, B in pairs] for s, A in pairs])


def clustered_covariance(X, y, taus, se, ways, w):
    """Return the joint covariance for one or two ways. X and y are not yet multiplied by w."""
    X, y = X * w[:, None], y * w
    influence = []
    for tau in taus:
        H, r = hessian(X, y, tau, se)
        influence.append((tau - (r <= 0))[:, None] * X @ np.linalg.inv(H))
    influence = np.hstack(influence)

    def meat(labels):
        sums = np.array([influence[labels == label].sum(axis=0) for label in np.unique(labels)])
        return sums.T @ sums

    total = sum(map(meat, ways)) - (meat(ways[0] * 10**6 + ways[1]) if len(ways) > 1 else 0)
    (n, p), fewest = X.shape, min(len(np.unique(way)) for way in ways)
    return total * fewest / (fewest - 1) * (n - 1) / (n - p)
