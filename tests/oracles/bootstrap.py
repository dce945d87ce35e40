"""Each bootstrap draw's problem, written from its definition. X includes any intercept."""

import numpy as np
from scipy.optimize import linprog
from scipy.stats import norm

DENSITY_POINTS = 512


def scores(residuals, tau, weights):
    return weights * (tau - (residuals < 0))


def density_at_zero(values):
    """Silverman's adaptive kernel estimate, from evenly spaced order statistics."""
    count = min(len(values), DENSITY_POINTS)
    r = np.sort(values)[(2 * np.arange(count) + 1) * len(values) // (2 * count)]
    quarter = -(-count // 4)
    bandwidth = 0.9 * count**-0.2 * min(r.std(), (r[-quarter] - r[quarter - 1]) / 1.34)
    if bandwidth == 0:
        return np.inf
    pilot = norm.pdf(r[:, None], r, bandwidth).mean(axis=1)
    return norm.pdf(0, r, bandwidth * np.sqrt(np.exp(np.log(pilot).mean()) / pilot)).mean()


def wild_sizes(X, residuals, tau, weights):
    """Return the sizes of the corrected residuals. Weights scale the rows first."""
    used = weights > 0
    leverage = np.sum(np.linalg.qr((X * weights[:, None])[used])[0] ** 2, axis=1)
    scaled = (weights * residuals)[used]
    sizes = np.zeros(len(X))
    sizes[used] = abs(scaled + leverage * (tau - (scaled < 0)) / density_at_zero(scaled))
    return sizes / np.where(used, weights, 1)


def gradient_optimum(X, y, tau, weights, linear):
    """Return the minimum of ``loss(b) + linear @ b`` by HiGHS on the dual, or None if unbounded."""
    bounds = np.column_stack([weights * (tau - 1), weights * tau])
    result = linprog(-y, A_eq=X.T, b_eq=linear, bounds=bounds, options={"presolve": False})
    assert result.status in (0, 2), result.message
    return -result.fun if result.status == 0 else None


def kernel_hessian(X, residuals, tau, weights):
    """Return Powell's estimate, with Hall and Sheather's bandwidth."""
    X, r = (X * weights[:, None])[weights > 0], (residuals * weights)[weights > 0]
    z = norm.ppf(tau)
    h = (norm.ppf(0.975) ** 2 * 1.5 * norm.pdf(z) ** 2 / (2 * z**2 + 1) / len(r)) ** (1 / 3)
    while h > min(tau, 1 - tau):
        h /= 2
    spread = min(r.std(ddof=1), np.subtract(*np.quantile(r, [0.75, 0.25])) / 1.34)
    return X.T * norm.pdf(r, scale=(norm.ppf(tau + h) - norm.ppf(tau - h)) * spread) @ X
