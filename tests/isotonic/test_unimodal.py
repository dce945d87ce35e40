"""Unimodal fits under quantile loss against a linear program for each turn, and their curves."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog

import taufit as tf

ROW = st.tuples(st.integers(0, 5), st.integers(-4, 4), st.sampled_from([0, 1, 1, 2, 0.3]))
ROWS = st.lists(ROW, min_size=1, max_size=10).filter(lambda rows: any(row[2] for row in rows))


def least_loss(x, y, weights, tau, sign, bounds):
    def with_turn(turn):
        signs = sign * np.where(np.arange(5) < turn, -1, 1)
        order = np.c_[signs[:, None] * np.diff(np.eye(6), axis=0), np.zeros((5, 2 * len(y)))]
        equal = np.c_[np.eye(6)[x], np.eye(len(y)), -np.eye(len(y))]
        costs = np.r_[np.zeros(6), tau * weights, (1 - tau) * weights]
        return linprog(costs, order, np.zeros(5), equal, y, [bounds] * 6 + [(0, None)] * 2 * len(y))

    return min(with_turn(turn).fun for turn in range(6))


@given(
    ROWS, st.sampled_from([0.1, 0.5, 0.7]), st.booleans(), st.sampled_from([(None, None), (-1, 2)])
)
def test_the_loss_is_the_least_of_any_turn(rows, tau, peak, bounds):
    x, y, weights = map(np.array, zip(*rows, strict=True))
    options = {"weights": weights, "peak": peak, "y_min": bounds[0], "y_max": bounds[1]}
    fitted = tf.unimodal_regression(y, x, loss="quantile", tau=tau, **options)
    loss = weights @ np.maximum(tau * (y - fitted), (tau - 1) * (y - fitted))
    assert loss == pytest.approx(
        least_loss(x, y, weights, tau, 1 if peak else -1, bounds), abs=1e-9
    )
    # Making the curve checks the shape.
    curve = tf.unimodal_curve(x, y, loss="quantile", tau=tau, **options)
    assert_array_equal(curve(x[weights > 0]), fitted[weights > 0])


@pytest.mark.parametrize("loss", ["squared", "absolute"])
def test_the_curve_finds_the_turn_and_saves(loss):
    rng = np.random.default_rng(0)
    x = rng.random(20_000, np.float32)
    y = abs(x - 0.3) + rng.normal(0, 0.05, len(x))
    curve = tf.unimodal_curve(x, y, peak=False, loss=loss)
    assert curve.mode == pytest.approx(0.3, abs=0.03)
    assert_allclose(curve(x), tf.unimodal_regression(y, x, peak=False, loss=loss))
    for other in (tf.from_json(curve.to_json()), pickle.loads(pickle.dumps(curve))):
        assert (type(other), other.peak) == (tf.UnimodalCurve, False)
        assert_array_equal(other(x), curve(x))


def test_bad_input_names_its_cause():
    with pytest.raises(ValueError, match="rise and then fall, but does not at row 3"):
        tf.UnimodalCurve([1, 2, 3, 4], [1, 5, 2, 3])
    with pytest.raises(ValueError, match="not 'max'"):
        tf.unimodal_curve([1, 2], [1, 2], loss="max")
    with pytest.raises(ValueError, match="y contains NaN"):
        tf.unimodal_curve([1, 2], [1, np.nan])
