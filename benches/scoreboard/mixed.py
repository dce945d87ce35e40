"""Synthetic problems with the kinds of columns that real data mixes."""

import numpy as np

from .problem import Order, Problem


def mixed(n: int, p: int, order: Order = "C", slopes: int | None = None) -> Problem:
    """Draw an intercept, p - 1 columns, and ``y = sum(x) + (0.5 + 0.5 x1) t(3)``.

    The columns come from normal ones with a correlation of 0.5 in each pair. They are in turn
    lognormal, normal, and 0 or 1. With ``slopes``, only that many columns are in the sum.
    """
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p - 1))
    X += rng.standard_normal((n, 1))
    X *= np.sqrt(0.5)
    X[:, ::3] = np.exp(0.7 * X[:, ::3])
    X[:, 2::3] = X[:, 2::3] > 0.5
    y = X[:, :slopes].sum(axis=1) + (0.5 + 0.5 * X[:, 0]) * rng.standard_t(3, n)
    return Problem(np.asarray(X, order=order), y)
