"""Isotonic fits, checked by the conditions for an optimum.

Every feasible direction is a sum of moves that raise an upper part of one level set, or lower a
lower part. So a monotone fit is optimal if none of those moves reduces the loss.
"""

import numpy as np

import taufit as tf
from stress import data
from stress.data import pick


def _draw(rng, n):
    y = (data.column(rng, n) + pick(rng, 0, 1, -1) * np.arange(n) / n) * data.unit(rng)
    loss = pick(rng, "squared", "squared", "absolute", "quantile", "max")
    options = {"loss": loss, "weights": data.weights(rng, n), "threads": 1}
    return y, options | ({"tau": data.level(rng)} if loss == "quantile" else {})


def _assert_optimal(fitted, y, below, uppers, loss, weights, tau=0.5, **_):
    assert np.all((fitted[:, None] <= fitted)[below])
    w, residuals = np.ones(len(y)) if weights is None else weights, y - fitted
    if loss == "max":
        i, j = np.nonzero(below & (w[:, None] * w > 0))
        least = np.max((y[i] - y[j]) / (1 / w[i] + 1 / w[j]))
        assert np.max(w * abs(residuals)) <= least + 1e-13 * np.max(w * (abs(y) + abs(fitted)))
        return
    if loss == "squared":
        up, down, slack = -w * residuals, w * residuals, 1e-13 * (w @ abs(y))
    else:
        up, down = w * ((residuals <= 0) - tau), w * (tau - (residuals < 0))
        slack = 1e-9 * w.sum()
    level_sets = fitted[:, None] == np.unique(fitted)
    assert np.all((uppers * up) @ level_sets >= -slack)
    assert np.all((~uppers * down) @ level_sets >= -slack)


def line(rng):
    n, sign = data.rows(rng, 600), pick(rng, 1, -1)
    (y, options), x = _draw(rng, n), pick(rng, None, data.column(rng, n) * data.unit(rng))
    fitted = tf.isotonic_regression(y, x, increasing=sign > 0, **options)
    places = sign * (np.arange(n) if x is None else x)
    below = places[:, None] <= places
    _assert_optimal(fitted, y, below, np.vstack([below, np.zeros(n, bool)]), **options)


def partial_order(rng):
    shape = pick(rng, (2, 2), (2, 5), (3, 3), (2, 2, 2))
    n, kind = np.prod(shape), pick(rng, "grid", "points", "graph")
    y, options = _draw(rng, n)
    x = np.indices(shape).reshape(-1, n).T
    if kind != "grid":
        x = np.column_stack([data.column(rng, n) for _ in range(rng.integers(2, 5))])
    below = np.all(x[:, None] <= x, axis=2)
    if kind == "grid":
        w = options["weights"]
        table = options | {"weights": w if w is None else w.reshape(shape)}
        fitted = tf.isotonic_regression_grid(y.reshape(shape), **table).ravel()
    elif kind == "points":
        fitted = tf.isotonic_regression(y, x, **options)
    else:
        below &= ~below.T
        fitted = tf.isotonic_regression_dag(y, np.argwhere(below), **options)
        below |= np.eye(n, dtype=bool)
    subsets = (np.arange(2**n)[:, None] >> np.arange(n)) % 2 == 1
    closed = ~np.any((subsets @ below) & ~subsets, axis=1)
    _assert_optimal(fitted, y, below, subsets[closed], **options)
