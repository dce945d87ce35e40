"""Kozumi and Kobayashi's Gibbs sampler with a flat prior and a fixed scale, in vectorised NumPy."""

import numpy as np

from ..problem import Array


def gibbs(X: Array, y: Array, tau: float, scale: float, steps: int, seed: int) -> Array:
    """Return one chain from the least-squares fit, as steps x coefficients."""
    rng, share = np.random.default_rng(seed), tau * (1 - tau)
    columns = np.vstack([np.ones(len(y)), X.T])
    coef = np.linalg.solve(columns @ columns.T, columns @ y)
    skew = (1 - 2 * tau) / (2 * scale) * columns.sum(axis=1)
    chain = np.empty((steps, len(coef)))
    for step in range(steps):
        inverse = rng.wald(1 / (share * np.abs(y - coef @ columns)), 1 / (2 * scale * share))
        weighted = columns * (inverse * (share / (2 * scale)))
        precision = weighted @ columns.T
        noise = np.linalg.cholesky(precision) @ rng.standard_normal(len(coef))
        chain[step] = coef = np.linalg.solve(precision, weighted @ y - skew + noise)
    return chain
