"""Random data with ties, heavy tails, dependent columns, uneven weights and extreme units."""

import numpy as np

from hard_cases import CASES, Case


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def rows(rng, most=20_000):
    """Mostly small, where degeneracy is commonest; one in fifty may be large enough for bands."""
    return int(np.exp(rng.uniform(0, np.log(most if rng.random() < 0.02 else min(most, 300)))))


def level(rng):
    return pick(rng, 0.5, 0.5, 0.25, 0.9, 0.005, 0.995, 1e-6, *rng.uniform(0.01, 0.99, 3))


def levels(rng):
    return rng.permutation(np.unique([level(rng) for _ in range(4)] + [0.3, 0.7]))


def unit(rng):
    """A power of two, so that the scaled problem is exactly equivalent."""
    return 2.0 ** pick(rng, 0, 0, rng.integers(-30, 31), rng.integers(-200, 201))


def column(rng, n):
    values = pick(
        rng,
        lambda: rng.normal(size=n),
        lambda: rng.normal(size=n),
        lambda: rng.integers(-2, 3, n),
        lambda: rng.random(n) < pick(rng, 0.03, 0.5),
        lambda: rng.normal(size=n).round(1),
        lambda: rng.standard_cauchy(n),
        lambda: rng.lognormal(0, 2, n),
        lambda: np.arange(n) / n,
    )
    return values().astype(float)


def weights(rng, n):
    kind = rng.integers(6)
    if kind > 2:
        return None
    w = (rng.integers(0, 4, n) * 1.0, rng.uniform(0.5, 2, n), 10 ** rng.uniform(-3, 3, n))[kind]
    w[0] += not w.any()
    return w


def regression(rng, most=20_000, widest=8):
    """Return X without an intercept, y and weights, all in units near one."""
    n, p = rows(rng, most), rng.integers(1, widest + 1)
    X = np.column_stack([column(rng, n) for _ in range(p)])
    if p > 2 and rng.random() < 0.2:
        X[:, rng.integers(2, p)] = pick(rng, 0, 1, X[:, 0], X[:, 0] - 2 * X[:, 1])
    y = X @ rng.integers(-1, 2, p) * pick(rng, 0, 1, 1) + column(rng, n) * pick(rng, 0, *[1] * 9)
    y = pick(rng, y, y, y.round(), np.maximum(y, 0))
    order = pick(rng, slice(None), slice(None), np.argsort(y), rng.integers(1 + n // 3, size=n))
    return X[order], y[order], weights(rng, n)


def case(rng):
    """Return a case in random units, or now and then one of the named hard cases."""
    if rng.random() < 0.02:
        return CASES[pick(rng, *CASES)](200 + rows(rng, 3000), rng.integers(2**32))
    X, y, w = regression(rng)
    if rng.random() < 0.8:
        X = np.column_stack([np.ones(len(y)), X])
    units, factor = [1.0] + [unit(rng) for _ in X.T[1:]], unit(rng)
    return Case(
        X * units, y * factor, level(rng), w if w is None else w * unit(rng), (X, y, factor)
    )
