"""Fits on partial orders against their definitions, an LP solver, and each other."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import isotonic_regression as scipy_isotonic
from scipy.optimize import linprog

import taufit as tf

LOSSES = [{}, {"loss": "absolute"}, {"loss": "quantile", "tau": 0.1}, {"loss": "max"}]
RESPONSES = st.integers(-3, 3).map(float) | st.floats(-100, 100, width=32)
WEIGHTS = st.sampled_from([0.0, 1.0, 1.0, 1.0, 2.0, 9.0, 0.25])


def dominance(x, increasing=True):
    """Return the matrix whose entry (i, j) says that row i of x is at or below row j."""
    x = np.where(increasing, x, -x)
    return np.all(x[:, None] <= x[None], axis=2)


def cells(shape):
    return np.indices(shape).reshape(len(shape), -1).T


def grid_edges(shape):
    number = np.arange(np.prod(shape)).reshape(shape)
    along = (np.moveaxis(number, axis, 0) for axis in range(len(shape)))
    return np.concatenate([np.column_stack([a[:-1].ravel(), a[1:].ravel()]) for a in along])


def by_definition(y, weights, below, loss="squared", tau=0.5):
    """Apply the max-min formula over all upper and lower sets, in exact arithmetic."""
    kept = np.flatnonzero(weights)
    order = below[np.ix_(kept, kept)]
    rows = [(Fraction(y[i]), Fraction(weights[i])) for i in kept]

    def centre(members):
        chosen = sorted(itertools.compress(rows, members))
        total = sum(w for _, w in chosen)
        if loss == "squared":
            return sum(value * w for value, w in chosen) / total
        running = zip(chosen, itertools.accumulate(w for _, w in chosen), strict=True)
        return next(value for (value, _), w in running if w >= Fraction(str(tau)) * total)

    if loss == "max":
        pairs = [(rows[i], rows[j]) for i, j in np.argwhere(order)]
        error = max((a - b) / (1 / v + 1 / w) for (a, v), (b, w) in pairs)
        values = []
        for i in range(len(kept)):
            before, after = (list(itertools.compress(rows, m)) for m in (order[:, i], order[i]))
            ends = max(a - error / w for a, w in before) + min(a + error / w for a, w in after)
            values.append(min(max(ends / 2, min(after)[0]), max(before)[0]))
    else:
        subsets = map(np.array, itertools.product([False, True], repeat=len(kept)))
        uppers = [s for s in subsets if not order[s][:, ~s].any()]
        between = {tuple(u & ~v) for u in uppers for v in uppers}
        centres = {members: centre(members) for members in between if any(members)}
        values = [
            max(min(centres[tuple(u & ~v)] for v in uppers if not v[i]) for u in uppers if u[i])
            for i in range(len(kept))
        ]
    values = np.array(values, dtype=float)
    floor = np.where(below[kept].T, values, values.min()).max(axis=1)
    return (floor + np.where(below[:, kept], values, values.max()).min(axis=1)) / 2


def assert_as_defined(fitted, y, weights, below, options):
    expected = by_definition(y, weights, below, **options)
    assert_allclose(fitted, expected, rtol=0, atol=1e-14 * np.abs(y).max())
    assert np.all((fitted[:, None] <= fitted)[below])


@st.composite
def observations(draw, count):
    weights = draw(arrays(float, count, elements=WEIGHTS, fill=st.nothing()).filter(np.any))
    return draw(arrays(float, count, elements=RESPONSES, fill=st.nothing())), weights


@given(st.data(), st.integers(1, 6), st.sampled_from(LOSSES))
def test_graphs_match_the_definition(data, count, options):
    y, weights = data.draw(observations(count))
    labels = data.draw(st.permutations(range(count)))
    pairs = list(itertools.combinations(labels, 2))
    edges = data.draw(st.lists(st.sampled_from(pairs), max_size=10)) if pairs else []
    below = np.eye(count, dtype=bool)
    for edge in edges:
        below[edge] = True
    fitted = tf.isotonic_regression_dag(y, edges, weights, **options)
    assert_as_defined(fitted, y, weights, np.linalg.matrix_power(below, count), options)


@given(
    st.data(),
    array_shapes(max_dims=3, max_side=4).filter(lambda shape: np.prod(shape) <= 9),
    st.sampled_from(LOSSES),
)
def test_grids_match_the_definition(data, shape, options):
    y, weights = data.draw(observations(int(np.prod(shape))))
    increasing = data.draw(arrays(bool, len(shape)))
    table = np.where(weights > 0, y, np.nan).reshape(shape)
    fitted = tf.isotonic_regression_grid(
        table, weights.reshape(shape), increasing=increasing, **options
    )
    assert_as_defined(fitted.ravel(), y, weights, dominance(cells(shape), increasing), options)


@given(st.data(), st.integers(1, 7), st.integers(2, 4), st.sampled_from(LOSSES))
def test_points_match_the_definition(data, count, width, options):
    y, weights = data.draw(observations(count))
    x = data.draw(arrays(float, (count, width), elements=st.sampled_from([-1.0, -0.0, 0.0, 2.0])))
    increasing = data.draw(arrays(bool, width))
    fitted = tf.isotonic_regression(y, x, weights=weights, increasing=increasing, **options)
    assert_as_defined(fitted, y, weights, dominance(x, increasing), options)


def draw_responses(kind, trend, rng):
    noise = rng.normal(size=trend.shape)
    trend = (trend - trend.mean()) / trend.std()
    kinds = {"noisy": trend + noise, "calm": trend + noise / 30, "falling": noise - trend / 5}
    return (trend + noise > 0).astype(float) if kind == "binary" else kinds[kind]


def incidence(edges, count):
    """Return the matrix that gives ``fitted[lower] - fitted[upper]`` for each edge."""
    identity = sparse.eye_array(count, format="csr")
    return identity[edges[:, 0]] - identity[edges[:, 1]]


KINDS = ["noisy", "calm", "falling", "binary"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("reach", [4, 400])
def test_graphs_are_optimal_by_linear_programming(kind, reach):
    rng, count = np.random.default_rng(reach), 400
    edges = np.cumsum(rng.integers([0, 1], [count, reach], (3 * count, 2)), axis=1)
    edges = edges[edges[:, 1] < count]
    y, weights = draw_responses(kind, np.arange(count), rng), rng.integers(0, 4, count)
    falls, identity = incidence(edges, count), sparse.eye_array(count)

    # A projection on a cone: the residual is orthogonal to the fit, and no member gains on it.
    fitted = tf.isotonic_regression_dag(y, edges, weights)
    pull = weights * (y - fitted)
    assert np.all(falls @ fitted <= 0)
    assert abs(pull @ fitted) < 1e-11
    assert linprog(-pull, falls, np.zeros(len(edges)), bounds=(0, 1)).fun > -1e-11

    fitted = tf.isotonic_regression_dag(y, edges, weights, loss="quantile", tau=0.3, y_max=0.8)
    best = linprog(
        np.concatenate([np.zeros(count), 0.3 * weights, 0.7 * weights]),
        sparse.hstack([falls, sparse.csr_array((len(edges), 2 * count))]),
        np.zeros(len(edges)),
        sparse.hstack([identity, identity, -identity]),
        y,
        [(None, 0.8)] * count + [(0, None)] * (2 * count),
    )
    assert np.all(falls @ fitted <= 0)
    assert fitted.max() <= 0.8
    assert weights @ ((y - fitted) * (0.3 - (y < fitted))) == pytest.approx(best.fun, rel=1e-10)


@pytest.mark.parametrize("noise", [0.2, 0.5, 2])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_grid_that_is_nearly_in_order_is_the_same_as_a_graph(axis, noise):
    shape, rng = (40, 50), np.random.default_rng(0)
    x = cells(shape)
    y = x.sum(axis=1) + 3 * x[:, axis] + rng.normal(0, noise, len(x))
    fitted = tf.isotonic_regression_grid(y.reshape(shape))
    assert_allclose(fitted.ravel(), tf.isotonic_regression_dag(y, grid_edges(shape)), atol=1e-12)


@pytest.mark.parametrize("options", LOSSES)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(70, 90), (9, 12, 10)])
def test_a_grid_is_the_same_as_a_graph_and_as_points(shape, kind, options):
    rng, x = np.random.default_rng(0), cells(shape)
    y, weights = draw_responses(kind, x.sum(axis=1), rng), rng.integers(0, 3, len(x))
    fitted = tf.isotonic_regression_grid(y.reshape(shape), weights.reshape(shape), **options)
    as_graph = tf.isotonic_regression_dag(y, grid_edges(shape), weights, **options)
    assert_allclose(as_graph, fitted.ravel(), atol=1e-13)
    as_points = tf.isotonic_regression(y, x, weights=weights, **options)
    assert_allclose(as_points, fitted.ravel(), atol=1e-13)


@pytest.mark.parametrize("options", LOSSES)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("width", [2, 3, 6])
def test_points_are_the_same_as_the_graph_of_all_their_pairs(width, kind, options):
    rng = np.random.default_rng(width)
    x = rng.random((500, width)) + rng.random((500, 1))
    y, weights = draw_responses(kind, x.sum(axis=1), rng), rng.exponential(size=len(x))
    edges = np.argwhere(dominance(x) & ~np.eye(len(x), dtype=bool))
    expected = tf.isotonic_regression_dag(y, edges, weights, **options)
    assert_allclose(tf.isotonic_regression(y, x, weights=weights, **options), expected, atol=1e-13)


def on_a_chain(y, weights=None, **options):
    """Fit one total order by each of the four ways of cutting."""
    steps = np.arange(len(y))
    edges = np.column_stack([steps[:-1], steps[1:]])
    yield tf.isotonic_regression_dag(y, edges, weights, **options)
    yield tf.isotonic_regression_grid(y, weights, **options)
    for width in (2, 3):
        yield tf.isotonic_regression(y, np.tile(steps, (width, 1)).T, weights=weights, **options)


@pytest.mark.parametrize(
    "y",
    [
        np.random.default_rng(0).normal(size=9000) + np.linspace(0, 1, 9000),
        np.linspace(1, 0, 9000),
        np.tile([0.7, 0.1, 0.2], 3000),
        2.0 ** np.linspace(-400, 400, 3000) * np.tile([3, 1], 1500),
    ],
    ids=["noisy", "reversed", "tied", "exponential"],
)
def test_long_chains_match_scipy(y):
    for fitted in on_a_chain(y):
        assert_allclose(fitted, scipy_isotonic(y).x, rtol=1e-12, atol=1e-15 * (y.min() < 0))


@pytest.mark.parametrize(
    ("y", "weights", "expected"),
    [
        ([1.5e308, 1e308], None, [1.25e308] * 2),
        ([1.5e308, -1.5e308], [1e308, 1e308], [0, 0]),
        ([3e-320, 1e-320], [5e-324, 5e-324], [2e-320] * 2),
        ([0, 1], [1, 1e20], [0, 1]),
        ([-5, 0.7, 0.1, 0.2, 9], [1, 1e20, 2e20, 1e20, 1], [-5, 0.275, 0.275, 0.275, 9]),
        ([-1e18, 1e-3, 3e-3, 2e-3, 1e18], None, [-1e18, 1e-3, 2.5e-3, 2.5e-3, 1e18]),
        (2.0**52 + np.array([0, 3, 1, 3]), None, 2.0**52 + np.array([0, 2, 2, 3])),
        ([1, 9, 3], [1, 0, 1], [1, 2, 3]),
    ],
)
def test_extreme_values_and_weights(y, weights, expected):
    for fitted in on_a_chain(y, weights):
        assert_allclose(fitted, expected, rtol=np.finfo(float).eps)


def test_a_tie_upset_by_rounding_gives_the_smaller_quantile():
    for fitted in on_a_chain(np.arange(10.0, 0, -1), loss="quantile", tau=0.1):
        assert_array_equal(fitted, 1)


@pytest.mark.parametrize("options", LOSSES)
def test_monotone_data_comes_back_bit_for_bit(options):
    rng = np.random.default_rng(0)
    y = np.sort(rng.normal(size=300).round(1) / 3)
    for fitted in on_a_chain(y, rng.random(300), **options):
        assert_array_equal(fitted, y)


@pytest.mark.parametrize("options", LOSSES)
def test_a_chain_gives_the_fit_on_a_line(options):
    rng = np.random.default_rng(0)
    y, weights = draw_responses("noisy", np.arange(300), rng), rng.integers(1, 4, 300)
    options = {"y_min": -1, "y_max": 1, **options}
    for fitted in on_a_chain(y, weights, **options):
        assert_allclose(fitted, tf.isotonic_regression(y, weights=weights, **options), atol=1e-14)


def test_known_grid():
    assert_array_equal(tf.isotonic_regression_grid([[3, 1], [2, 4]]), [[2, 2], [2, 4]])


@pytest.mark.parametrize("width", [2, 3])
def test_bits_depend_on_neither_threads_nor_row_order(width):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 40, (8000, width))
    y, weights = draw_responses("noisy", x.sum(axis=1), rng), rng.random(len(x))
    fitted, rows = tf.isotonic_regression(y, x, weights=weights, threads=1), rng.permutation(len(x))
    shuffled = tf.isotonic_regression(y[rows], x[rows], weights=weights[rows], threads=3)
    assert_array_equal(shuffled, fitted[rows])
