"""Batches, forms of input and errors of the fits along a line."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf
from forms import FORMS
from oracles.line import every_fit

# Small whole numbers, which every type holds exactly.
Y, X, W = np.random.default_rng(0).integers(1, 30, (3, 4, 5, 40)).astype(float)
y, x, w = Y[0, 0], X[0, 0], W[0, 0]
assert_close = partial(assert_allclose, rtol=1e-14)


def with_value(array, index, value):
    array = array.astype(type(value) if isinstance(value, float) else object)
    array[index] = value
    return array


@every_fit
@pytest.mark.parametrize("axis", [0, 1, 2, -1, -3])
@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("grouped", [False, True])
def test_each_series_along_an_axis_is_fitted_alone(fit, axis, shared, grouped):
    length = Y.shape[axis]
    groups = np.arange(length) % 2 if grouped else None
    given = (x[:length], w[:length]) if shared else (X, W)
    fitted = fit(Y, given[0], weights=given[1], axis=axis, groups=groups)
    assert fitted.shape == Y.shape
    fitted, ys, xs, ws = (np.moveaxis(array, axis, -1) for array in (fitted, Y, X, W))
    for index in np.ndindex(ys.shape[:-1]):
        places, weights = given if shared else (xs[index], ws[index])
        assert_close(fitted[index], fit(ys[index], places, weights=weights, groups=groups))


@every_fit
@pytest.mark.parametrize("with_x", [False, True])
@pytest.mark.parametrize("contiguous", [False, True])
def test_each_group_is_fitted_alone(fit, with_x, contiguous):
    rng = np.random.default_rng(1)
    groups = rng.zipf(1.5, 30_000) % 200
    groups = np.sort(groups) if contiguous else groups
    y, x, w = rng.integers(1, 1000, (3, len(groups))).astype(float)
    fitted = fit(y, x if with_x else None, weights=w, groups=groups)
    for rows in (groups == label for label in np.unique(groups)):
        assert_close(fitted[rows], fit(y[rows], x[rows] if with_x else None, weights=w[rows]))


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_bits(name):
    form = FORMS[name]
    fitted = tf.isotonic_regression(form(y), form(x), weights=form(w))
    assert_array_equal(fitted.ravel(), tf.isotonic_regression(y, x, weights=w), strict=True)
    assert type(fitted) is np.ndarray
    tables = [array[0].T for array in (Y, X, W)]
    clean = tf.unimodal_regression(*tables[:2], weights=tables[2], axis=0)
    fitted = tf.unimodal_regression(*map(form, tables[:2]), weights=form(tables[2]), axis=0)
    assert_array_equal(fitted, clean, strict=True)


@every_fit
@pytest.mark.parametrize("name", ["f4", "i8", "every other row", "negative strides"])
def test_layout_does_not_change_the_bits_of_a_long_fit(fit, name):
    form = FORMS[name]
    y, w = np.random.default_rng(2).integers(1, 999, (2, 5000)) + np.arange(5000.0) // 9
    assert_array_equal(fit(form(y), weights=form(w)), fit(y, weights=w))


def test_nested_lists_booleans_and_memory_maps(tmp_path):
    assert_array_equal(tf.isotonic_regression(Y.tolist()), tf.isotonic_regression(Y))
    assert_array_equal(tf.isotonic_regression(y > 9), tf.isotonic_regression(1.0 * (y > 9)))
    np.save(tmp_path / "y.npy", Y)
    mapped = np.load(tmp_path / "y.npy", mmap_mode="r")
    assert_array_equal(tf.isotonic_regression(mapped), tf.isotonic_regression(Y))


def test_a_single_column_is_one_series_if_anything_says_so():
    column, expected = y[:, None], tf.isotonic_regression(y)[:, None]
    for options in ({"axis": 0}, {"x": np.arange(40)}, {"weights": [1] * 40}, {"groups": [0] * 40}):
        assert_array_equal(tf.isotonic_regression(column, **options), expected, strict=True)
    for frame in (pd.DataFrame, pl.DataFrame, pa.table):
        assert_array_equal(tf.isotonic_regression(frame({"y": y})), expected, strict=True)
    assert_array_equal(tf.isotonic_regression(column, axis=1), column)
    with pytest.warns(UserWarning, match="Pass axis=0") as caught:
        assert_array_equal(tf.isotonic_regression(column), column)
    assert caught[0].filename == __file__


@every_fit
def test_inputs_are_not_modified_or_returned(fit):
    arrays = [y.copy(), x.copy(), w.copy(), np.arange(40) % 3]
    before = [array.copy() for array in arrays]
    for groups in (None, arrays[3]):
        fitted = fit(arrays[0], arrays[1], weights=arrays[2], groups=groups)
        assert not np.shares_memory(fitted, arrays[0])
    assert_array_equal(arrays, before)


@pytest.mark.parametrize("shape", [(400_000,), (200_000, 2)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_python_allocates_only_the_result(shape, dtype):
    y, x = np.ones(shape, dtype), np.arange(shape[0], dtype=dtype)
    tracemalloc.start()
    try:
        fitted = tf.isotonic_regression(y, x, weights=y, axis=0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.05 * fitted.nbytes


@every_fit
@pytest.mark.parametrize("n", [3, 200_000])
@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("y", np.nan, "NaN or a missing value"),
        ("y", -np.inf, "infinity"),
        ("x", np.nan, "NaN or a missing value"),
        ("x", np.inf, "infinity"),
        ("weights", np.inf, "infinity"),
        ("weights", -2.0, r"a negative value \(-2\)"),
    ],
)
def test_the_first_bad_row_is_named(fit, n, name, value, words):
    falling = np.arange(n, 0, -1.0)
    # A bad response is an error even in a row of zero weight.
    data = {"y": falling, "x": falling, "weights": with_value(falling, n // 2, 0.0)}
    data[name] = with_value(falling, [n // 2, n - 1], value)
    calls = [data, data | {"groups": np.arange(n)[::-1] * 2 // n}, {"y": falling, name: data[name]}]
    for arguments in calls:
        with pytest.raises(ValueError, match=f"^{name} contains {words} at row {n // 2}$"):
            fit(**arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": [3, np.nan, 1]}, "y contains NaN or a missing value at row 1$"),
        ({"y": [3, None, 1]}, "y contains NaN or a missing value at row 1$"),
        ({"y": pd.Series([3, None], dtype="Int64")}, "y contains NaN .* at row 1$"),
        ({"y": pl.DataFrame({"y": [3, None]})}, "y contains NaN .* at row 1$"),
        ({"y": np.ma.array(Y, mask=with_value(0 * Y, (1, 2, 3), 1.0))}, r"index \(1, 2, 3\)"),
        ({"y": with_value(Y[0], (3, 7), np.inf)}, "y contains infinity at row 3, column 7"),
        ({"y": with_value(Y[0], (3, 7), np.inf), "axis": 0}, "at row 3, column 7"),
        ({"y": Y, "x": with_value(X, (1, 2, 3), np.nan), "axis": 1}, r"x .* index \(1, 2, 3\)"),
        ({"y": Y, "weights": with_value(w, 6, -1.0)}, "weights contains a negative .* row 6$"),
        ({"y": with_value(Y, (1, 2, 3), np.nan), "groups": x}, r"index \(1, 2, 3\)"),
        ({"y": []}, "y has no rows"),
        ({"y": np.empty(0)}, "y has no rows"),
        ({"y": np.empty((3, 0))}, "y has no columns"),
        ({"y": [[1, 2], [3]]}, "y is ragged: row 1"),
        ({"y": y + 1j}, "Complex data not supported: y"),
        ({"x": x[1:]}, "x has 39 rows, but y has 40"),
        ({"weights": [1]}, "weights has 1 rows, but y has 40"),
        ({"groups": x[1:]}, "groups has 39 rows, but y has 40"),
        ({"weights": W[0].T}, r"weights must be one column of 40 rows, but has shape \(40, 5\)"),
        ({"y": Y, "x": X[0]}, r"x has shape \(5, 40\), but needs 40 values along axis 2"),
        ({"weights": 0 * w}, "weights are all zero$"),
        ({"y": Y, "weights": 0 * w}, "weights are all zero$"),
        ({"y": Y, "weights": with_value(W, np.s_[2, :, 3], 0.0), "axis": 1}, r"y\[2, :, 3\]"),
        ({"y": [1, 2, 3], "weights": [1, 0, 0], "groups": list("bab")}, "zero in group 'a'"),
        ({"groups": with_value(x, 4, np.nan)}, "groups contains NaN or a missing value at row 4"),
        ({"axis": 1}, "axis is 1, but y has 1 dimension"),
        ({"y_min": 2, "y_max": 1}, "y_min .* must not exceed y_max"),
        ({"y_min": np.nan}, "y_min must be finite"),
        ({"y_max": -np.inf}, "y_max must be finite"),
        ({"threads": 0}, "threads must be at least 1"),
    ],
)
@pytest.mark.parametrize("fit", [tf.isotonic_regression, tf.unimodal_regression])
def test_bad_values(fit, arguments, message):
    with pytest.raises(ValueError, match=message):
        fit(**{"y": y} | arguments)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"loss": "huber"}, ValueError, "loss must be 'squared', 'absolute', 'quantile' or 'max'"),
        ({"loss": np.array(["max"] * 2)}, TypeError, "loss must be"),
        ({"loss": "quantile"}, ValueError, "needs tau"),
        ({"loss": "quantile", "tau": 1}, ValueError, "tau must be strictly between 0 and 1"),
        ({"loss": "quantile", "tau": [0.1, 0.9]}, TypeError, "tau must be a number"),
        ({"tau": 0.5}, ValueError, "tau applies only to loss='quantile'"),
        ({"loss": "absolute", "tau": 0.5}, ValueError, "tau applies only to loss='quantile'"),
        ({"increasing": "False"}, TypeError, "increasing must be True or False"),
        ({"y_min": "0"}, TypeError, "y_min must be a number"),
        ({"axis": None}, TypeError, "axis must be an integer"),
        ({"axis": 0.0}, TypeError, "axis must be an integer"),
        ({"y": 3.0}, TypeError, "y must be an array"),
        ({"y": [1, "2"]}, TypeError, "y contains '2' .* at row 1"),
        ({"y": with_value(Y, (1, 2, 3), "a")}, TypeError, r"at index \(1, 2, 3\)"),
        ({"x": x.astype("datetime64[D]")}, TypeError, "x must be numeric"),
        ({"y": np.broadcast_to(1.0, (10**6, 10**6))}, MemoryError, "8,000.0 GB"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        tf.isotonic_regression(**{"y": y} | arguments)


def test_unimodal_regression_refuses_what_does_not_apply():
    with pytest.raises(TypeError, match="peak must be True or False"):
        tf.unimodal_regression(y, peak="valley")
    with pytest.raises(ValueError, match="x must be one column"):
        tf.unimodal_regression(y, X[0].T)


@pytest.mark.parametrize("name", ["x", "weights", "groups"])
def test_pandas_indexes_must_agree(name):
    along, frame = pd.Series(x), pd.DataFrame(Y[0])
    for data, axis in ((pd.Series(y), 0), (frame.T, 0), (frame, 1)):
        expected = tf.isotonic_regression(data.to_numpy(), axis=axis, **{name: x})
        assert_array_equal(tf.isotonic_regression(data, axis=axis, **{name: along}), expected)
        with pytest.raises(ValueError, match=f"y and {name} have different indexes: row 0"):
            tf.isotonic_regression(data, axis=axis, **{name: along[::-1]})


def test_a_frame_of_weights_must_have_the_index_of_y():
    with pytest.raises(ValueError, match="y and weights have different indexes"):
        tf.isotonic_regression(pd.DataFrame(Y[0]), weights=pd.DataFrame(W[0])[::-1])
