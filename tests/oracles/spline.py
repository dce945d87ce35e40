"""The total-variation spline from its definition: as a linear programme, and its certificate."""

import numpy as np
from scipy.optimize import linprog

SHAPES = [
    (*direction, *curvature)
    for direction in ((), ("increasing",), ("decreasing",))
    for curvature in ((), ("convex",), ("concave",))
]


def optimum(x, y, tau, penalty, shape, weights):
    """Return the least objective by HiGHS. The unknowns are the values at the distinct x."""
    knots, at = np.unique(x, return_inverse=True)
    slopes = np.diff(np.eye(len(knots)), axis=0) / np.diff(knots)[:, None]
    bends = np.diff(slopes, axis=0)
    design, half = np.vstack([np.eye(len(knots))[at], bends]), np.full(len(bends), penalty / 2)
    cost = np.r_[np.zeros(len(knots)), weights * tau, half, weights * (1 - tau), half]
    signed = {"increasing": -slopes, "decreasing": slopes, "convex": -bends, "concave": bends}
    upper = np.vstack([np.zeros((1, len(knots))), *(signed[name] for name in shape)])
    result = linprog(
        cost,
        np.hstack([upper, np.zeros((len(upper), 2 * len(design)))]),
        np.zeros(len(upper)),
        np.hstack([design, np.eye(len(design)), -np.eye(len(design))]),
        np.r_[y, np.zeros(len(bends))],
        [(None, None)] * len(knots) + [(0, None)] * (2 * len(design)),
    )
    assert result.status == 0
    return result.fun


def assert_certified(fit, x, y, weights=None):
    """Check the shape, the loss, and that the dual is feasible and leaves no gap."""
    x, y = np.asarray(x, float), np.asarray(y, float)
    weights = np.ones(len(y)) if weights is None else weights
    tau, dual, residuals = fit.tau, fit.dual, y - fit.predict(x)
    rounding = 1e-12 * (weights @ np.abs(y))
    loss = weights @ (residuals * (tau - (residuals < 0)))
    assert abs(fit.loss - loss) <= 1e-10 * loss + rounding
    assert abs(fit.objective - (y - np.median(y)) @ dual) <= 1e-8 * fit.objective + rounding
    assert np.all((weights * (tau - 1) <= dual) & (dual <= weights * tau))
    assert abs(dual.sum()) <= 1e-9 * weights.sum()

    knots, values = fit.knots, fit.values
    share = (knots[1:-1] - knots[:-2]) / (knots[2:] - knots[:-2])
    sag = values[:-2] + share * (values[2:] - values[:-2]) - values[1:-1]
    signed = {"increasing": np.diff(values), "decreasing": -np.diff(values)}
    signed |= {"convex": sag, "concave": -sag}
    assert all(np.all(signed[name] >= -1e-12 * np.abs(y).max()) for name in fit.shape)

    # The moment is the double sum of the dual. A monotone shape lets it drift one way at no cost.
    order = np.argsort(-x if "decreasing" in fit.shape else x)
    moments = np.r_[0, np.cumsum(np.cumsum(dual[order])[:-1] * np.abs(np.diff(x[order])))]
    high = np.full(len(x), np.inf if "concave" in fit.shape else fit.penalty / 2)
    low = np.full(len(x), -np.inf if "convex" in fit.shape else -fit.penalty / 2)
    high[[0, -1]] = low[[0, -1]] = 0
    slack = 1e-9 * weights.sum() * np.ptp(x)
    if {"increasing", "decreasing"} & set(fit.shape):
        moments -= np.maximum.accumulate(moments - high)
    assert np.all((low - slack <= moments) & (moments <= high + slack))
