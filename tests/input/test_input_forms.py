"""Every form of input gives the result of the clean float64 array, without a needless copy."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import taufit as tf
from forms import FORMS
from support import METHODS, assert_same_bits, noisy_plane, run_python

# Small whole numbers, which every type holds exactly.
X, Y, W = (
    np.random.default_rng(seed).integers(0, 100, shape).astype(float)
    for seed, shape in enumerate([(80, 3), 80, 80])
)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_bits(form):
    clean = tf.quantile_regression(X, Y, 0.3, weights=W)
    fit = tf.quantile_regression(form(X), form(Y), 0.3, weights=form(W))
    assert_same_bits(fit, clean)
    assert_array_equal(fit.predict(form(X)), clean.predict(X), strict=True)
    assert tf.quantile(form(Y), 0.3, weights=form(W)) == tf.quantile(Y, 0.3, weights=W)
    assert tf.pinball_loss(form(Y), form(W), 0.3) == tf.pinball_loss(Y, W, 0.3)


@pytest.mark.parametrize(
    "form",
    [np.array, list, pd.Series, pd.Index, pd.array, pl.Series, pa.array],
    ids=lambda form: f"{form.__module__}.{form.__name__}",
)
@pytest.mark.parametrize("x", [X[:, 0], X[:, 0] > 50], ids=["float", "bool"])
def test_one_dimension_is_one_column(x, form):
    clean = tf.quantile_regression(x[:, None].astype(float), Y)
    assert_same_bits(tf.quantile_regression(form(x), Y), clean)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_may_mix_types(frame):
    columns = {"a": X[:, 0], "b": X[:, 1].astype("i8"), "c": X[:, 2] > 50, "d": W.astype("u1")}
    fit = tf.quantile_regression(frame(columns), Y)
    assert fit.names == ["Intercept", *columns]
    assert_same_bits(fit, tf.quantile_regression(np.column_stack([*columns.values()]), Y))


def test_a_broadcast_weight():
    fit = tf.quantile_regression(X, Y, weights=np.broadcast_to(2.0, 80))
    assert_same_bits(fit, tf.quantile_regression(X, Y, weights=np.full(80, 2.0)))


def test_a_read_only_memory_map(tmp_path):
    np.save(tmp_path / "X.npy", X)
    fit = tf.quantile_regression(np.load(tmp_path / "X.npy", mmap_mode="r"), Y)
    assert_same_bits(fit, tf.quantile_regression(X, Y))


@pytest.mark.parametrize("method", ["fn", "pfn"])
@pytest.mark.parametrize("form", ["f4", "fortran", "negative strides", "pandas", "arrow"])
def test_layout_does_not_change_the_bits_of_a_large_fit(form, method):
    x, y = (a.astype("f4").astype("f8") for a in noisy_plane(60_001, 5))
    fit = tf.quantile_regression(FORMS[form](x), FORMS[form](y), method=method)
    assert_same_bits(fit, tf.quantile_regression(x, y, method=method))


@pytest.mark.parametrize("method", METHODS)
def test_inputs_are_not_modified(method):
    arrays = X.copy(), Y.copy(), W.copy()
    fit = tf.quantile_regression(*arrays[:2], [0.2, 0.6], weights=arrays[2], method=method)
    assert fit.residuals.shape == fit.dual.shape == fit.predict(arrays[0]).T.shape
    for array, original in zip(arrays, (X, Y, W), strict=True):
        assert_array_equal(array, original)
        assert array.flags.writeable


@pytest.mark.parametrize(
    "form",
    ["f4", "i8", "fortran", "every other row", "read-only", "pandas Float32", "polars", "arrow"],
)
@pytest.mark.parametrize("fit", [tf.quantile_regression, tf.QuantileRegressor().fit])
def test_nothing_is_copied(fit, form):
    x, y = (FORMS[form](np.round(1000 * a)) for a in noisy_plane(200_000, 2))
    fit(x, y)  # the first call may import modules
    tracemalloc.start()
    try:
        fit(x, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 100_000


@pytest.mark.parametrize("mixed", [False, True])
def test_a_long_pandas_frame_is_read_in_place(mixed):
    x, y = noisy_plane(5000, 3)
    frame = pd.DataFrame(x).astype({1: "i8"} if mixed else float)
    values = tf.quantile_regression(frame, y)._training.data.x.values
    assert all(np.shares_memory(values[j] if mixed else values, frame[j].values) for j in frame)


def test_polars_needs_neither_pandas_nor_arrow():
    code = """
        import sys
        sys.modules["pandas"] = sys.modules["pyarrow"] = None
        import polars as pl, taufit as tf
        frame = pl.DataFrame({"a": [1, 2, 4, 3], "b": [True, False, True, True], "g": list("aabb")})
        print(tf.quantile_regression(frame["a", "b"], frame["a"], absorb=frame["g"]).names)
    """
    assert run_python(code) == "['a', 'b']"


def test_a_frame_of_one_block_keeps_its_columns_in_order():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 4)), columns=list("abcd"))
    grown = frame[["b"]].copy()
    grown.insert(0, "d", frame.d)
    for X in (frame[["c", "a"]], frame.iloc[::-1, ::-2], frame[["b"]], grown, grown.copy()):
        fit = tf.quantile_regression(X, y := np.arange(50.0) ** 2)
        assert fit.names[1:] == list(X)
        assert fit.coef.tolist() == tf.quantile_regression(np.array(X), y).coef.tolist()
