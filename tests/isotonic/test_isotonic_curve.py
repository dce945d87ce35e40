"""Fitted curves: their knots, values, inverse and saved form."""

import copy
import json
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score

import taufit as tf
from support import ROOT, assert_strictly_close

KINDS = [{}, {"centered": True}, {"strict": True}]
each_kind = pytest.mark.parametrize("kind", KINDS, ids=["plain", "centered", "strict"])
small_rows = st.lists(
    st.tuples(st.integers(0, 12), st.integers(-4, 4), st.integers(1, 3)), min_size=1, max_size=20
).map(lambda rows: np.array(rows).T)


def noisy(n=300, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n).round(2)
    return x, x + rng.normal(size=n), rng.integers(1, 4, n)


def assert_same_knots(curve, x, y):
    assert_array_equal(curve.x, x)
    assert_array_equal(curve.y, y)


def centered_by_definition(x, y, weights, flat=()):
    """Pool the leftmost violators, in exact arithmetic; runs at the values in ``flat`` stay."""
    nodes = []
    for at in np.unique(x):
        total = int(weights[x == at].sum())
        nodes.append((Fraction(int(at)), Fraction(int((y * weights)[x == at].sum()), total), total))
    j = 0
    while j + 1 < len(nodes):
        (x0, y0, w0), (x1, y1, w1) = nodes[j : j + 2]
        if y0 > y1 or (y0 == y1 and y0 not in flat):
            total = w0 + w1
            nodes[j : j + 2] = [((w0 * x0 + w1 * x1) / total, (w0 * y0 + w1 * y1) / total, total)]
            j = 0
        else:
            j += 1
    knots = np.array(nodes, dtype=float)
    return lambda points: np.interp(points, knots[:, 0], knots[:, 1])


def test_known_answers():
    assert_array_equal(tf.isotonic_curve([1, 2, 3], [0, 0.5, 1])([0, 4]), [0, 1])
    close = np.float32([1, 2, 3, 4]) * np.float32(1e-7)
    assert_array_equal(tf.isotonic_curve(close, [0, 0, 1, 1])(close), [0, 0, 1, 1])

    scores, labels = np.arange(1, 7), [0, 0, 1, 0, 1, 1]
    calibrated = tf.isotonic_curve(scores, labels, strict=True)(scores)
    assert np.all(np.diff(calibrated) > 0)
    assert roc_auc_score(labels, calibrated) == pytest.approx(8 / 9)

    rates, trials = [0.1, 0.4, 0.2, 0.7], [10, 30, 10, 10]
    curve = tf.isotonic_curve([1, 2, 3, 4], rates, weights=trials, centered=True)
    assert_allclose((curve.x, curve.y), ([1, 2.25, 4], [0.1, 0.35, 0.7]))
    assert curve.inverse(0.3) == pytest.approx(2)


@pytest.mark.parametrize("interpolation", ["linear", "step"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"y_min": -0.5, "y_max": 1},
        {"loss": "absolute"},
        {"loss": "quantile", "tau": 0.8},
        {"loss": "max"},
    ],
)
@pytest.mark.parametrize("sign", [1, -1])
def test_the_curve_passes_through_the_fitted_values(sign, options, interpolation):
    x, y, weights = noisy()
    options = options | {"weights": weights, "increasing": sign > 0}
    curve = tf.isotonic_curve(x, sign * y, interpolation=interpolation, **options)
    assert_array_equal(curve(x), tf.isotonic_regression(sign * y, x, **options))
    points = np.linspace(-4, 4, 500)
    steps = curve.y[np.maximum(np.searchsorted(curve.x, points, "right") - 1, 0)]
    expected = steps if interpolation == "step" else np.interp(points, curve.x, curve.y)
    assert_allclose(curve(points), expected, atol=1e-14)


@given(small_rows, st.booleans())
def test_centered_matches_its_definition(rows, binary):
    x, y, weights = rows
    y = (y > 0).astype(int) if binary else y
    expected = centered_by_definition(x, y, weights, flat=(0, 1) if set(y) <= {0, 1} else ())
    points = np.linspace(-1, 13, 57)
    rising = tf.isotonic_curve(x, y, weights=weights, centered=True)
    falling = tf.isotonic_curve(-x, y, weights=weights, centered=True, increasing=False)
    assert_allclose(rising(points), expected(points), atol=1e-13)
    assert_allclose(falling(-points), expected(points), atol=1e-13)
    assert (rising.x[0], rising.x[-1]) == (x.min(), x.max())


@given(small_rows, st.sampled_from([1e-300, 1e-11, 0.1, 7.3, 1e300]), st.sampled_from([5, 273.15]))
def test_centered_follows_the_units(rows, unit, shift):
    x, y, weights = rows
    points = np.linspace(-1, 13, 57)
    curve = tf.isotonic_curve(x * unit, (y + shift) * unit, weights=weights * unit, centered=True)
    expected = centered_by_definition(x, y, weights)(points)
    assert_allclose(curve(points * unit) / unit - shift, expected, atol=1e-11)


def test_runs_of_zero_stay_flat_only_in_binomial_data_or_at_a_bound():
    x, counts = [1, 2, 3, 4, 5], np.array([0, 0, 3, 5, 5])
    for unit in (1, 1e-9, 0.2):
        assert_array_equal(
            tf.isotonic_curve(x, counts * unit, centered=True).x, [1, 1.5, 3, 4.5, 5]
        )
    assert_array_equal(tf.isotonic_curve(x, counts, centered=True, y_min=0, y_max=5).x, x)
    for rates in (counts / 5, np.float32(counts / 5)):
        assert_array_equal(tf.isotonic_curve(x, rates, weights=[5] * 5, centered=True).x, x)


def test_centered_bounds_and_extreme_values():
    curve = tf.isotonic_curve(range(6), [-3, -2, -1, 4, 2, 9], centered=True, y_min=0, y_max=5)
    assert_same_knots(curve, [0, 2, 3.5, 5], [0, 0, 3, 5])
    curve = tf.isotonic_curve([1e308, 1.5e308], [1.5e308, 1e308], centered=True)
    assert_same_knots(curve, [1e308, 1.5e308], [1.25e308] * 2)
    curve = tf.isotonic_curve([1, 1, 2, 3], [3, 3, 0, 7], weights=[1e308] * 4, centered=True)
    assert_allclose((curve.x, curve.y), ([1, 4 / 3, 3], [2, 2, 7]))


@given(small_rows, st.booleans())
@example(np.array([(0, 0, 3), (0, 0, 3), (0, 1, 3), (0, 3, 2), (1, 2, 2), (2, 1, 1)]).T, False)
def test_strict_keeps_the_ranking(rows, increasing):
    x, y, weights = rows
    curve = tf.isotonic_curve(x, y, weights=weights, strict=True, increasing=increasing)
    assert np.all(np.diff(curve(np.unique(x))) * (1 if increasing else -1) > 0)


@each_kind
def test_order_type_weights_and_threads_change_nothing(kind):
    x, y, weights = noisy()
    x = x.astype(np.float32)
    expected = tf.isotonic_curve(x.astype(float), y, weights=weights, **kind)
    before = x.copy(), y.copy()
    for curve in (
        tf.isotonic_curve(x[::-1], y[::-1], weights=weights[::-1], **kind),
        tf.isotonic_curve(x.repeat(weights), y.repeat(weights), **kind),
        tf.isotonic_curve([*x, 9.0], [*y, -9.0], weights=[*weights, 0], **kind),
        tf.isotonic_curve(pd.DataFrame({"a": x}), pl.Series(y), weights=weights, **kind),
    ):
        assert_allclose((curve.x, curve.y), (expected.x, expected.y), atol=1e-13)
    assert_array_equal((x, y), before)

    x, y, _ = noisy(100_000)
    one, three = (tf.isotonic_curve(x, y > 0, threads=count, **kind) for count in (1, 3))
    assert_same_knots(one, three.x, three.y)


@each_kind
def test_one_distinct_x(kind):
    curve = tf.isotonic_curve([2, 2], [1, 3], **kind)
    assert_array_equal(curve([1, 2, 3]), [2, 2, 2])
    assert curve.inverse(2) == 2


def test_inverse():
    x, targets = [0, 1, 2, 4], np.array([-1, 0, 0.5, 1, 2, 3, 4])
    y = np.array([0, 1, 1, 3])
    for sign in (1, -1):
        linear, step = (tf.IsotonicCurve(x, sign * y, interpolation=i) for i in ("linear", "step"))
        assert_array_equal(linear.inverse(sign * targets), [np.nan, 0, 0.5, 1, 3, 4, np.nan])
        assert_array_equal(step.inverse(sign * targets), [np.nan, 0, 1, 1, 4, 4, np.nan])


def test_out_of_bounds():
    data = ([0.1, 1], [0, 9])
    curve = tf.isotonic_curve(*data, out_of_bounds="nan")
    assert_array_equal(curve([0, 0.1, 1, 2]), [np.nan, 0, 9, np.nan])
    curve = tf.isotonic_curve(*data, out_of_bounds="raise")
    assert curve(1) == 9
    with pytest.raises(ValueError, match=r"x is 2.0 at row 1, outside the fitted range"):
        curve([0.5, 2])


def test_results_take_the_shape_of_the_points():
    curve = tf.IsotonicCurve([0, 100], [0, 100])
    for number in (3, 3.0, np.float32(3), np.uint8(3), np.array(3), Fraction(3)):
        assert type(curve(number)) is float
        assert curve(number) == 3
    for shape in [(0,), (5, 1), (2, 3, 4)]:
        points = np.arange(np.prod(shape)).reshape(shape).T
        assert_strictly_close(curve(points), points.astype(float))
    assert_strictly_close(curve(pd.DataFrame({"a": [1, 2]})), np.array([1.0, 2.0]))


def test_knots_cannot_be_changed():
    x = np.array([0.0, 1.0])
    curve = tf.IsotonicCurve(x, x)
    x[1] = -1
    assert curve(1) == 1
    for held in (curve, tf.isotonic_curve(x, x), pickle.loads(pickle.dumps(curve))):
        with pytest.raises(ValueError, match="read-only"):
            held.x[0] = 5


@pytest.mark.parametrize("options", [*KINDS, {"interpolation": "step", "out_of_bounds": "nan"}])
def test_saved_curves_predict_the_same_bits(options):
    x, y, _ = noisy()
    curve, points = tf.isotonic_curve(x / 3, y * 1e-200, **options), np.linspace(-2, 2, 999)
    text = curve.to_json()
    for saved in (
        tf.IsotonicCurve.from_json(text),
        tf.IsotonicCurve.from_json(text.encode()),
        pickle.loads(pickle.dumps(curve)),
        copy.deepcopy(curve),
    ):
        assert saved(points).tobytes() == curve(points).tobytes()
        assert saved.to_json() == text


def test_a_stored_file_of_version_1_still_loads():
    text = (ROOT / "tests/reference/curve-v1.json").read_text()
    curve = tf.IsotonicCurve.from_json(text)
    assert curve([-9, 0.1, 0.75, 2, 9]).tolist() == [1 / 30, 1 / 3, 0.625, 0.875, 1]
    assert json.loads(curve.to_json()) == json.loads(text)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "version 2, and this taufit reads version 1"),
        ({"version": True}, "version True"),
        ({"format": "other"}, "not a saved curve"),
        ({"scale": 2}, r"unknown fields: \['scale'\]"),
        ({"x": [0, 1, 1]}, "strictly increasing, but is not at row 2"),
        ({"y": [0, 2, 1]}, "monotone, but is not at row 2"),
        ({"y": [0, None, 1]}, "y contains NaN .* row 1"),
        ({"y": [0, "1", 2]}, "damaged"),
        ({"y": [0, 1]}, "x has 3 rows, but y has 2"),
        ({"x": [], "y": []}, "no rows"),
        ({"interpolation": "cubic"}, "interpolation must be"),
    ],
)
def test_damaged_json(change, message):
    state = json.loads(tf.IsotonicCurve([0, 1, 2], [0, 1, 2]).to_json())
    with pytest.raises(ValueError, match=message):
        tf.IsotonicCurve.from_json(json.dumps(state | change))


@pytest.mark.parametrize("text", ["", "curve.json", "[]", "[" * 100_000], ids=len)
def test_text_that_is_no_curve(text):
    with pytest.raises(ValueError, match=r"not JSON|not a saved curve"):
        tf.IsotonicCurve.from_json(text)


@each_kind
@pytest.mark.parametrize(
    ("x", "y", "weights", "message"),
    [
        ([1, 2, 3], [3, np.nan, 1], None, "y contains NaN .* row 1"),
        ([1, 2, np.inf], [3, 2, 1], None, "x contains infinity at row 2"),
        (pd.Series([1, None], name="a"), [3, 2], None, "x contains NaN .* row 1"),
        ([1, 2], [3, 2], [1, -1], "weights contains a negative value .* row 1"),
        ([1, 2], [3, 2], [0, 0], "weights are all zero"),
        ([1, 2], [3], None, "x has 2 rows, but y has 1"),
        ([[1, 2]], [3], None, "x must be one column"),
    ],
)
def test_bad_data(x, y, weights, message, kind):
    with pytest.raises(ValueError, match=message):
        tf.isotonic_curve(x, y, weights=weights, **kind)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"centered": True, "strict": True}, "choose one"),
        ({"centered": True, "loss": "absolute"}, "centered needs loss"),
        ({"strict": True, "interpolation": "step"}, "strict needs interpolation"),
        ({"out_of_bounds": "wrap"}, "out_of_bounds must be 'clip', 'nan' or 'raise'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        tf.isotonic_curve([1, 2], [1, 2], **options)


def test_bad_points():
    curve = tf.IsotonicCurve([0, 1], [0, 1])
    with pytest.raises(ValueError, match=r"x contains NaN .* row 1, column 0"):
        curve([[0, 1], [np.nan, 1]])
    with pytest.raises(ValueError, match="y contains infinity at row 0"):
        curve.inverse(np.inf)
    with pytest.raises(TypeError, match="x must be"):
        curve("0.5")
