"""A spline's input, prediction, plot and saved forms."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf

X, Y = np.arange(7), np.array([0, 2, 4, 6, 7, 8, 9])


@pytest.fixture(scope="module")
def fan():
    x, y = np.random.default_rng(0).random((2, 5000))
    x, y = pd.Series(x, name="age $"), pd.Series(y * (1.1 - x), name="size")
    return tf.quantile_spline(x, y, [0.9, 0.1, 0.5], penalty=[1, 2, 3], shape="convex")


def test_extrapolation():
    fit = tf.quantile_spline(X, Y, penalty=1)
    assert_allclose(fit.predict([-1, 3, 8]), [-2, 6, 11])
    assert_array_equal(fit.predict([-1, 3, 8], out_of_bounds="clip"), [0, 6, 9])
    assert_array_equal(fit.predict([-1, 6, 8], out_of_bounds="nan"), [np.nan, 9, np.nan])
    with pytest.raises(ValueError, match=r"x is 8.0 at row 1, outside the fitted range"):
        fit.predict([0, 8], out_of_bounds="raise")
    assert tf.quantile_spline([2], [5]).predict(-7) == 5


def test_levels_keep_their_order_and_never_cross(fan):
    raw, ordered = fan.predict([0.5, 9], rearrange=False), fan.predict([0.5, 9])
    assert raw[1, 0] < raw[1, 1]
    assert_array_equal(ordered[:, [1, 2, 0]], np.sort(raw))
    assert_array_equal(fan.penalty, [1, 2, 3])
    assert (fan.predict(0.5).shape, fan.predict([]).shape) == ((3,), (0, 3))
    assert fan.dual.shape == (3, 5000)


@pytest.mark.parametrize(
    "form", [list, np.float32, pd.Series, pl.Series, lambda v: v.astype(">i2")[:, None]]
)
def test_any_form_of_input(form):
    fit = tf.quantile_spline(form(X), form(Y), penalty=1, weights=form(X * 0 + 1))
    assert_array_equal(fit.predict(form(X)), Y)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": [0, 1, np.nan, 3, 4, 5, 6]}, "x contains NaN or a missing value at row 2"),
        ({"y": np.r_[Y[1:], np.inf]}, "y contains infinity at row 6"),
        ({"weights": -X}, r"weights contains a negative value \(-1\) at row 1"),
        ({"weights": 0 * X}, "weights are all zero"),
        ({"x": np.c_[X, X]}, "x must be one column"),
        ({"y": Y[1:]}, "x has 7 rows, but y has 6"),
        ({"tau": 1}, "tau must be strictly between"),
        ({"penalty": -1}, "penalty must be finite and not negative"),
        ({"penalty": np.nan}, "penalty must be finite and not negative"),
        ({"penalty": "auto"}, "penalty must be a number"),
        ({"penalty": [1, 2]}, "one for each of the 1 level"),
        ({"shape": "monotone"}, "shape must be 'increasing', "),
        ({"shape": ["convex", "concave"]}, "cannot be both 'convex' and 'concave'"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tf.quantile_spline(**({"x": X, "y": Y} | change))


def test_bad_points_are_named(fan):
    with pytest.raises(ValueError, match="x contains NaN or a missing value at row 1"):
        fan.predict([0, np.nan])
    with pytest.raises(ValueError, match="x must be one column"):
        fan.predict(np.ones((3, 2)))
    with pytest.raises(ValueError, match="x has the column 'size'"):
        fan.predict(pd.DataFrame({"size": [1.0]}))


def test_saved_fits_predict_and_hold_no_rows(fan):
    assert len(pickle.dumps(fan)) < 2000
    for copy in (pickle.loads(pickle.dumps(fan)), tf.QuantileSpline.from_json(fan.to_json())):
        assert_array_equal(copy.predict(X / 5), fan.predict(X / 5))
        assert repr(copy) == repr(fan)
        assert not copy.plot(Figure().subplots()).collections
        with pytest.raises(ValueError, match="dual needs the training rows"):
            _ = copy.dual


def test_damaged_json_is_refused(fan):
    state = json.loads(fan.to_json())
    backward = state["curves"][0] | {"knots": state["curves"][0]["knots"][::-1]}
    for change, message in [
        ({"version": 3}, "has version 3"),
        ({"curves": []}, "damaged: curves must hold"),
        ({"curves": [backward]}, "damaged: knots must be strictly increasing"),
    ]:
        with pytest.raises(ValueError, match=message):
            tf.QuantileSpline.from_json(json.dumps(state | change))


def test_plot_draws_the_predictions_over_the_rows(fan):
    ax = fan.plot(Figure().subplots())
    assert [line.get_label() for line in ax.lines] == ["tau = 0.9", "tau = 0.5", "tau = 0.1"]
    assert_array_equal(ax.lines[0].get_ydata(), fan.predict(ax.lines[0].get_xdata())[:, 0])
    assert len(ax.collections[0].get_offsets()) == 5000


def test_repr():
    assert repr(tf.quantile_spline(X, Y, penalty=1, shape=["concave", "increasing"])) == (
        "QuantileSpline: 7 rows, increasing, concave\n"
        "tau  penalty  knots  loss\n"
        "0.5        1      3     0"
    )
