"""The default errors by their definition, on all the rows, with any effects as dense dummies."""

from types import SimpleNamespace

import numpy as np
from scipy.special import ndtr, ndtri


def phi(z):
    return np.exp(-0.5 * z * z) / np.sqrt(2 * np.pi)


def check(r, tau):
    return r * (tau - (r < 0))


def indicators(labels):
    return 1.0 * (np.unique(labels)[:, None] == labels)


class Gram:
    """Least squares under the weights w. `X` is the design less its effects."""

    def __init__(self, X, sets, w):
        self.w, self.sets = w, [indicators(labels) for labels in sets]
        self.dummies = np.vstack([np.empty((0, len(w))), *self.sets])
        self.spread = np.linalg.pinv(self.dummies * w @ self.dummies.T, 1e-13, hermitian=True)
        self.X = X - self.effects(w[:, None] * X)
        self.inverse = np.linalg.inv(self.X.T * w @ self.X)

    def effects(self, v):
        return self.dummies.T @ (self.spread @ (self.dummies @ v))

    def solve(self, v):
        """Return the slopes and the fitted values of the response v / w."""
        slopes = self.inverse @ (self.X.T @ v)
        return slopes, self.X @ slopes + self.effects(v)

    def leverage(self):
        effects = sum(1 / (own @ self.w) @ own for own in self.sets)
        overlap = max(len(self.sets) - 1, 0) / self.w.sum()
        return (self.X @ self.inverse * self.X).sum(axis=1) + effects - overlap


def smoothed_fit(X, sets, W, r, tau, s):
    """Minimise the check loss smoothed by N(0, s^2). Return the change of slopes, and r."""

    def state(r):
        f, psi = phi(r / s) / s, tau - ndtr(-r / s)
        return f, psi, W @ (r * psi + s * s * f)

    shift, damping, (f, psi, loss) = 0.0, 1e-3, state(r)
    while True:
        step, move = Gram(X, sets, W * (f + damping * phi(ndtri(tau)) / s)).solve(W * psi)
        if (W * psi) @ move <= 1e-8 * (W * f) @ s**2:
            return shift + step, r - move
        if (trial := state(r - move))[2] < loss:
            shift, r, (f, psi, loss) = shift + step, r - move, trial
            damping = max(damping / 10, 1e-8)
        else:
            damping *= 10


def level(X, y, residuals, tau, sets, w):
    """Return the pieces of the sandwich. The weights add up to the sum of their squares."""
    G, N, top = Gram(X, sets, w), w.sum(), phi(ndtri(tau))
    p = X.shape[1] + sum(len(own) - 1 for own in G.sets) + bool(sets)
    leverage, loss = G.leverage(), w @ check(residuals, tau) / N
    tied = abs(residuals) <= 1e-9 * loss
    heap = max(tied.sum() - 2 * p, 0)

    capped = np.minimum(leverage, 1)
    on_fit = capped * phi(ndtri(np.minimum(min(tau, 1 - tau) / capped, 0.5)))
    if heap:
        place = np.clip((tau * N - w @ ((residuals < 0) & ~tied)) / (w @ tied), 0, 1)
        on_fit = np.maximum(on_fit, heap / tied.sum() * (w @ tied) / N * phi(ndtri(place)))
    e = capped / (tau * (1 - tau))
    share = np.minimum(np.minimum(1, np.cbrt(e)), (50 + 2000 / p) * e) / 2
    target, own = on_fit + share * (top - on_fit), share / (share + 10 * capped)

    r, shift, widths = residuals, 0.0, target * (1 - np.minimum(target / top, 0.6)) * loss / top**2
    change, wider = np.inf, None
    for _ in range(30):
        s = widths
        step, r = smoothed_fit(X, sets, w, r, tau, s)
        shift, f = shift + step, phi(r / s) / s
        sparsity = N / (w @ f)
        H = Gram(X, sets, w * (f + 1e-8 / sparsity))
        widths = target * sparsity * np.minimum(H.leverage() / leverage / sparsity, 1e3) ** own
        last, was_wider, growth = change, wider, np.log(widths / s)
        change, wider = np.average(abs(growth), weights=w * f), (w * f) @ growth > 0
        if change < 0.1:
            break
        if wider != was_wider and change > last / 2:
            widths = np.sqrt(widths * s)

    A, below = H.X @ H.inverse, ndtr(-r / s)
    added = np.outer(shift, shift) + A.T * (w * w * (below * (1 - below) + heap / 12 * tied)) @ A
    values, which = np.unique(y, return_inverse=True)
    mass = np.bincount(which, w * f)
    if mass.max() > mass.sum() / 2:
        away, move = G.solve(w * (y - residuals - values[mass.argmax()]))
        extra = check(residuals + move, tau) - check(residuals, tau)
        noise = np.sqrt(w**2 @ (extra - w @ extra / N) ** 2)
        if noise > 1e-9 * loss:
            added += np.outer(away, away) / max(w @ extra / noise, 1.5) ** 2
    return SimpleNamespace(X=H.X, A=A, f=f, below=below, added=added)


def errors(X, y, residuals, tau, weights=None, sets=(), clusters=(), strata=None, lags=0):
    """Return the covariance at one level, and each coefficient's degrees of freedom."""
    n = len(y)
    w = np.ones(n) if weights is None else weights * weights.sum() / (weights @ weights)
    k = level(X, y, residuals, tau, sets, w)
    scores = k.A * (w * (tau - k.below))[:, None]

    def one_way(labels):
        D = indicators(labels)
        sums = D @ scores
        sums += D @ (k.A * (w * k.f * (k.X * (D.T @ sums)).sum(axis=1))[:, None])
        if strata is None:
            return sums.T @ sums
        of_cluster = (D * strata).max(axis=1)
        groups = [sums[of_cluster == stratum] for stratum in np.unique(strata)]
        return sum(len(own) * np.cov(own.T) for own in groups)

    if clusters:
        V = sum(map(one_way, clusters))
    else:
        V = scores.T @ scores
        for lag in range(1, lags + 1):
            term = (1 - lag / (lags + 1)) * scores[lag:].T @ scores[:-lag]
            V += term + term.T
    if len(clusters) == 2:
        root, crossed = np.linalg.cholesky(V), one_way(clusters[0] * n + clusters[1])
        values, vectors = np.linalg.eigh(np.linalg.solve(root, np.linalg.solve(root, crossed).T))
        V = V - (root @ vectors * np.minimum(values, 0.5)) @ (root @ vectors).T

    u = (w * k.f)[:, None] * k.A**2
    v = (w**2 * (tau**2 * (1 - k.below) + (1 - tau) ** 2 * k.below))[:, None] * k.A**2
    u, v = u / u.sum(axis=0), v / v.sum(axis=0)
    meat = (v**2).sum(axis=0) + 2 / 3 * lags / n
    for D in map(indicators, clusters):
        left = len(D) - (0 if strata is None else len(np.unique(strata)))
        meat = np.maximum(meat, ((D @ u) ** 2).sum(axis=0) * len(D) / left)
    return V + k.added, np.maximum(1 / ((u**2).sum(axis=0) + meat), 2)
