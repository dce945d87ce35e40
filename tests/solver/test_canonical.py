"""Among equal optima every method returns the same one, and `unique` says if there are others."""

from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import taufit as tf
from support import METHODS, fit_quietly, tied_counts, with_ones


def solve_exactly(A, b):
    """Solve A x = b in rational arithmetic; return None if A is singular."""
    rows = [[Fraction(int(v)) for v in (*row, value)] for row, value in zip(A, b, strict=True)]
    for j in range(len(rows)):
        pivot = next((i for i in range(j, len(rows)) if rows[i][j]), None)
        if pivot is None:
            return None
        rows[j], rows[pivot] = rows[pivot], rows[j]
        top = [v / rows[j][j] for v in rows[j]]
        rows = [[v - row[j] * t for v, t in zip(row, top, strict=True)] for row in rows]
        rows[j] = top
    return tuple(row[-1] for row in rows)


def optimal_vertices(X, y, w, tau):
    """Return every optimal vertex, the canonical one first, by trying every basis."""
    bases = map(list, combinations(np.flatnonzero(w), X.shape[1]))
    vertices = {solve_exactly(X[rows], y[rows]) for rows in bases} - {None}
    X, y, w, tau = X.astype(object), y.astype(object), w.astype(object), Fraction(tau)
    losses = {b: w @ [max(tau * r, (tau - 1) * r) for r in y - X @ b] for b in vertices}
    best = min(losses.values())
    optima = [b for b in vertices if losses[b] == best]
    return sorted(optima, key=lambda b: (w @ X @ b, *reversed(b)))


def independent_columns(X):
    ranks = [np.linalg.matrix_rank(X[:, : j + 1]) for j in range(X.shape[1])]
    return np.diff([0, *ranks]) > 0


@st.composite
def tiny_problems(draw):
    n, p = draw(st.integers(1, 8)), draw(st.integers(1, 2))

    def integers(shape, low, high):
        return draw(arrays(np.int64, shape, elements=st.integers(low, high), fill=st.nothing()))

    w = integers(n, 0, 2) if draw(st.booleans()) else np.ones(n, dtype=np.int64)
    w[0] += not w.any()
    return integers((n, p), -1, 2), integers(n, -2, 3), w


@pytest.mark.parametrize("method", METHODS)
@given(tiny_problems(), st.sampled_from([0.25, 0.5, 0.75]), st.booleans())
def test_against_every_vertex(method, problem, tau, intercept):
    X, y, w = problem
    fit = fit_quietly(X, y, tau, weights=w, fit_intercept=intercept, method=method)
    design = with_ones(X).astype(np.int64) if intercept else X
    kept = independent_columns(design[w > 0])
    assert fit.aliased.tolist() == (~kept).tolist()
    if kept.any():
        optima = optimal_vertices(design[:, kept], y, w, tau)
        assert_allclose(fit.coef[kept], np.array(optima[0], dtype=float), atol=1e-12)
        assert fit.unique == (len(optima) == 1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("X", "y", "tau", "intercept"),
    [
        ([0, 1, 1, 2], [0, 1, 1, 2], 0.75, True),
        ([[0, -1], [-1, 0], [-1, 1]], [0, -1, -1], 0.75, False),
        ([[0, 0], [1, 0], [0, -1], [1, -1], [0, 0]], [0, 0, -1, -1, 0], 0.25, False),
    ],
)
def test_a_perfect_fit_is_unique_though_degenerate(X, y, tau, intercept, method):
    fit = tf.quantile_regression(X, y, tau, fit_intercept=intercept, method=method)
    assert (fit.loss, fit.unique) == (0, True)


def canonical_by_lp(X, y, tau):
    """Return the canonical solution, and whether it is the only one, from HiGHS.

    The optimal set is the b whose residuals have the signs that any optimal dual allows.
    """
    dual = linprog(-y, A_eq=X.T, b_eq=np.zeros(X.shape[1]), bounds=(tau - 1, tau)).x
    not_above, not_below = dual < tau - 1e-7, dual > tau - 1 + 1e-7
    A, b = np.vstack([-X[not_above], X[not_below]]), np.r_[-y[not_above], y[not_below]]

    def lowest(cost):
        result = linprog(cost, A_ub=A, b_ub=b, bounds=(None, None))
        assert result.success
        return result

    axes = np.eye(X.shape[1])
    unique = all(lowest(axis).fun + lowest(-axis).fun > -1e-6 for axis in axes)
    for cost in (X.mean(axis=0), *axes[::-1]):
        result = lowest(cost)
        A, b = np.vstack([A, cost]), np.r_[b, result.fun + 1e-11]
    return result.x, unique


def balanced_groups(n, p, seed):
    """Groups of equal, even size: the median of each is a whole interval."""
    rng = np.random.default_rng(seed)
    group = rng.permutation(n) % (p + 1)
    return (group[:, None] == np.arange(1, p + 1)).astype(float), group + rng.normal(size=n)


def crossed_factors(n, p, seed):
    """A balanced design of signs: the optimal set has edges along which the mean fit is level."""
    rng = np.random.default_rng(seed)
    X = 2.0 * (rng.permutation(n)[:, None] >> np.arange(p) & 1) - 1
    return X, rng.integers(0, n, n).astype(float)


@pytest.mark.parametrize("make", [tied_counts, balanced_groups, crossed_factors])
@pytest.mark.parametrize(
    ("n", "tau", "seed"), [*((48, 0.5, s) for s in range(6)), (320, 0.25, 6), (4000, 0.5, 7)]
)
def test_against_a_linear_program(make, n, tau, seed):
    X, y = make(n, 3, seed)
    coef, unique = canonical_by_lp(with_ones(X), y, tau)
    for method in METHODS:
        fit = tf.quantile_regression(X, y, tau, method=method)
        assert_allclose(fit.coef, coef, atol=1e-6, err_msg=method)
        assert fit.unique == unique, method


@pytest.mark.large
@pytest.mark.parametrize("method", ["auto", "fn", "pfn"])
def test_each_large_group_gets_its_lower_median(method):
    X, y = balanced_groups(250_000, 4, 0)
    fit = tf.quantile_regression(X, y, method=method)
    group = X @ np.arange(1, 5)
    lower = [np.quantile(y[group == g], 0.5, method="lower") for g in range(5)]
    assert_allclose(fit.predict(np.eye(5)[:, 1:]), lower, atol=1e-12)
    assert not fit.unique
