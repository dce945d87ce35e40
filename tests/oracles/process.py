"""The certificate of a quantile process."""

import numpy as np


def assert_optimal(process, X, y, w=None, pieces=slice(None)):
    """At both ends of each piece the scores are feasible and agree with the residuals' signs."""
    w = np.ones(len(y)) if w is None else w
    assert (process.tau[0], process.tau[-1]) == (0, 1)
    assert np.all(np.diff(process.tau) > 0)
    assert np.all(np.diff(process.coef, axis=0).any(axis=1))
    coef = process.coef[pieces].T
    residuals = (y[:, None] - X @ coef) * (w > 0)[:, None]
    slack = 1e-13 * (np.abs(y)[:, None] + np.abs(X) @ np.abs(coef))
    for ends in (slice(None, -1), slice(1, None)):
        levels = process.tau[ends][pieces]
        scores = process.rank_scores(levels)
        assert np.all((scores >= 0) & (scores <= 1))
        imbalance = np.abs(X.T @ (w[:, None] * (scores - 1 + levels)))
        # A level has a rounding error, which moves the dual by that share of the total weight.
        rounding = np.finfo(float).eps * w.sum() * np.abs(X).max(axis=0)
        assert np.all(imbalance <= (1e-10 * (np.abs(X).T @ w) + rounding)[:, None])
        misplaced = np.where(residuals > slack, 1 - scores, 0) + (residuals < -slack) * scores
        assert np.max(w @ misplaced) <= 1e-9 * w.sum()
        loss = w @ (residuals * (levels - (residuals < 0)))
        error = np.abs(process.loss[ends][pieces] - loss)
        assert np.all(error <= 1e-11 * process.loss.max() + w @ slack)


def some_pieces(process, count):
    return np.unique(np.linspace(0, len(process.coef) - 1, count).astype(int))
