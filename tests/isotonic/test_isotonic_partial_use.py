"""Partial orders as users meet them: surfaces, forms of input, errors and Ctrl-C."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf
from support import assert_ctrl_c_stops

NAN = np.nan
X = np.array([[0, 0], [0, 2], [2, 0], [2, 2]])
Y = np.array([3, 1, 4, 8])


@pytest.mark.parametrize("loss", ["squared", "absolute", "max"])
@pytest.mark.parametrize("width", [1, 2, 3, 5])
def test_a_surface_lies_midway_between_the_fits_around_each_point(width, loss):
    rng, signs = np.random.default_rng(width), np.resize([-1, 1], width)
    x, new = rng.integers(0, 12, (600, width)), rng.integers(-2, 26, (900, width)) / 2
    y, weights = rng.normal(x @ signs, 2), rng.integers(0, 3, len(x))
    options = {"increasing": signs > 0, "loss": loss, "y_max": 3}
    surface = tf.isotonic_surface(x, y, weights, **options)

    fitted, gaps = surface(x), signs * (new[:, None] - x)
    lower = np.where(np.all(gaps >= 0, axis=2) & (weights > 0), fitted, fitted.min()).max(axis=1)
    upper = np.where(np.all(gaps <= 0, axis=2) & (weights > 0), fitted, fitted.max()).min(axis=1)
    assert_array_equal(surface.bounds(new), [lower, upper])
    assert_array_equal(surface(new), (lower + upper) / 2)
    assert np.all(surface(new + signs * rng.integers(0, 3, new.shape)) >= surface(new))
    if width > 1:
        assert_array_equal(fitted, tf.isotonic_regression(y, x, weights=weights, **options))


def test_a_pickled_surface_holds_only_corners_and_predicts_the_same():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.random((2500, 2)), columns=["age", "dose"])
    surface = tf.isotonic_surface(x, rng.normal(x.age - x.dose), increasing=[True, False])
    loaded, fitted = pickle.loads(pickle.dumps(surface)), surface(x)
    age, dose = x.to_numpy().T
    below = (age[:, None] < age) & (dose[:, None] > dose) & (fitted[:, None] == fitted)
    corners = x[~(below.any(axis=0) & below.any(axis=1))]
    assert_array_equal(loaded.x, corners.sort_values("age"))
    assert_array_equal(loaded(x, threads=1), surface(x, threads=2))
    assert_array_equal(loaded(loaded.x), loaded.y)
    assert "2 dimension(s)" in repr(loaded)
    with pytest.raises(ValueError, match="differ from the fitted ones"):
        loaded(x[["dose", "age"]])
    with pytest.raises(ValueError, match="format 2"):
        loaded.__setstate__((2,))


def test_two_layers_with_every_pair_in_order_need_few_edges():
    """None of the 100 million edges of this order is implied by others."""
    rng, layer = np.random.default_rng(0), np.arange(20_000) % 2
    x, y = (
        rng.dirichlet(np.ones(3), len(layer)) + layer[:, None],
        rng.random(len(layer)) - 2 * layer,
    )
    assert_allclose(tf.isotonic_regression(y, x), y.mean(), atol=1e-14)


@pytest.mark.parametrize(
    "x",
    [
        X.tolist(),
        X.astype(">f4"),
        np.asfortranarray(X, dtype=np.uint8),
        X > 0,
        X * 1e-310,
        pd.DataFrame(X, dtype="Int64"),
        pl.DataFrame(X),
        np.rec.fromarrays(X.T),
    ],
)
def test_forms_of_points(x):
    assert_array_equal(tf.isotonic_regression(pd.Series(Y), x), [2, 2, 4, 8])
    assert_array_equal(tf.isotonic_regression(Y[:, None], x), [[2], [2], [4], [8]], strict=False)
    assert_array_equal(tf.isotonic_surface(x, Y)(x), [2, 2, 4, 8])


@pytest.mark.parametrize(
    "convert",
    [np.ndarray.tolist, np.asfortranarray, np.uint8, np.float32, pd.DataFrame, pl.DataFrame],
)
def test_forms_of_edges_and_grids(convert):
    edges = convert(np.array([[0, 1], [0, 2], [1, 3], [0, 1]]))
    assert_array_equal(tf.isotonic_regression_dag(Y, edges), [2, 2, 4, 8])
    table, weights = convert(np.array([[4, 0, 6], [5, 7, 9]])), np.array([[3, 1, 1], [1, 1, 1]])
    assert_array_equal(tf.isotonic_regression_grid(table, convert(weights)), [[3, 3, 6], [5, 7, 9]])


@pytest.mark.parametrize("edges", [[], np.empty((0, 2)), pd.DataFrame(columns=["from", "to"])])
def test_no_edges(edges):
    assert_array_equal(tf.isotonic_regression_dag(Y, edges), Y)


def test_ways_to_leave_a_cell_empty():
    table, expected = np.array([[1, NAN], [5, 3]]), [[1, 2.5], [4, 4]]
    masked, weights = np.ma.masked_array([[1, 99], [5, 3]], np.isnan(table)), np.ones((2, 2))
    for arguments in [(table, ~np.isnan(table)), (masked,), (masked, weights), (list(masked),)]:
        assert_array_equal(tf.isotonic_regression_grid(*arguments), expected, strict=True)
    assert np.all(weights == 1)
    assert_array_equal(tf.isotonic_regression_dag([3, NAN, 1], [(0, 1), (1, 2)], [1, 0, 1]), 2)


RING = np.column_stack([np.arange(1000), np.roll(np.arange(1000), -1)])
FRAME = pd.DataFrame(X, columns=["a", "b"])
dag, grid, points = tf.isotonic_regression_dag, tf.isotonic_regression_grid, tf.isotonic_regression
ERRORS = {
    "cycle: 1 -> 3 -> 2 -> 1$": lambda: dag(Y, [(3, 2), (2, 1), (1, 3), (2, 0)]),
    "cycle: 2 -> 2$": lambda: dag(Y, [(0, 2), (2, 2)]),
    r"9 -> \(981 more\) -> 991 .* 999 -> 0$": lambda: dag(np.ones(1000), RING),
    "edges contains 4 at row 1, but the nodes are 0 to 3": lambda: dag(Y, [(0, 1), (1, 4)]),
    "edges contains -1 at row 0": lambda: dag(Y, [(-1, 1)]),
    "edges contains 0.5 at row 0": lambda: dag(Y, [(0.5, 1)]),
    "edges contains nan at row 1": lambda: dag(Y, [(0, 1), (None, 1)]),
    r"edges must have shape \(m, 2\)": lambda: dag(Y, [(0, 1, 2), (1, 2, 3)]),
    "edges must hold node numbers": lambda: dag(Y, np.eye(2, dtype=bool)),
    "y contains NaN or a missing value at row 1": lambda: dag([1, NAN], []),
    "weights has 1 rows, but y has 4": lambda: dag(Y, [], [1]),
    "y has no rows": lambda: dag([], []),
    "row 1, column 0; give an empty cell": lambda: grid([[1, 2], [NAN, 3]]),
    r"y contains infinity at index \(0, 1, 0\)": lambda: grid([[[1], [np.inf]]], [[[1], [0]]]),
    r"weights contains a negative value \(-2\) at row 0, column 2": lambda: grid(X.T, -X.T),
    "all weights are zero": lambda: grid(np.ma.masked_all((2, 2))),
    r"weights has shape \(2, 4\), but y has \(4, 2\)": lambda: grid(X, X.T),
    "y and weights have different indexes": lambda: grid(FRAME, FRAME[::-1]),
    "the columns of weights are": lambda: grid(FRAME, FRAME[["b", "a"]]),
    "each of the 2 axes of y": lambda: grid(X, increasing=[True]),
    r"increasing\[1\] must be True or False": lambda: grid(X, increasing=[True, -1]),
    "tau applies only to": lambda: grid(X, tau=0.5),
    "must not exceed y_max": lambda: grid(X, y_min=1, y_max=0),
    "x contains NaN .* row 1, column 'b'": lambda: points(Y, FRAME.replace(2, NAN)),
    "y contains NaN .* row 0": lambda: points([NAN, 1, 2, 3], X, weights=[0, 1, 1, 1]),
    "x has 3 rows, but y has 4": lambda: points(Y, X[:3]),
    "groups applies only": lambda: points(Y, X, groups=Y),
    "axis is 1": lambda: points(Y, X, axis=1),
    "x has no columns": lambda: tf.isotonic_surface(X[:, :0], Y),
    "x contains infinity at row 0, column 1": lambda: tf.isotonic_surface(X, Y)([[0, np.inf]]),
    r"one row has shape \(1, 2\)": lambda: tf.isotonic_surface(X, Y)([1, 1]),
}


@pytest.mark.parametrize("message", ERRORS)
def test_errors(message):
    with pytest.raises((ValueError, TypeError), match=message):
        ERRORS[message]()


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_stops_a_fit(threads):
    assert_ctrl_c_stops(
        "x = np.random.default_rng(0).random((400_000, 7))",
        f"tf.isotonic_regression(x[:, 0], x[:, 1:], threads={threads})",
        "tf.isotonic_regression_grid(x[:100])",
    )
