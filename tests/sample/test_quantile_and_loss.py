"""The sample quantile and the pinball loss."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import mean_pinball_loss

import taufit as tf
from support import noisy_plane

weighted_values = st.lists(
    st.tuples(st.integers(-5, 5) | st.floats(-1e6, 1e6, width=32), st.integers(0, 3)),
    min_size=1,
    max_size=40,
).filter(lambda pairs: any(weight for _, weight in pairs))


@given(weighted_values, st.integers(1, 19))
def test_quantile_is_the_first_value_whose_cumulative_weight_reaches_tau(pairs, twentieths):
    y, w = zip(*pairs, strict=True)
    needed = Fraction(twentieths, 20) * sum(w)
    expected = min(v for v in y if sum(weight for u, weight in pairs if u <= v) >= needed)
    assert tf.quantile(y, twentieths / 20, weights=w) == expected


@pytest.mark.parametrize("n", [1, 64, 1001, 320_000])
def test_quantile_agrees_with_numpy_and_an_intercept_only_fit(n):
    y, levels = noisy_plane(n, 1)[1], [0.75, 1 / 64, 0.5]
    quantiles = tf.quantile(y, levels)
    assert_array_equal(quantiles, np.quantile(y, levels, method="inverted_cdf"))
    assert_array_equal(tf.quantile_regression(np.empty((n, 0)), y, levels).coef[:, 0], quantiles)


@pytest.mark.parametrize(
    "y", [[1e-200, 3e-200, 2e-200, 1, 2, 3, 4], [1, 2, 3, 1e300, 2e300, 3e300, 4e300]]
)
@pytest.mark.parametrize("copies", [1, 10_000])
def test_quantile_is_exact_over_any_range(y, copies):
    assert tf.quantile(y * copies, 0.1) == min(y)
    assert tf.quantile(y * copies, (np.arange(7) + 0.5) / 7).tolist() == sorted(y)


SAMPLES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "sorted": lambda rng, n: np.arange(n),
    "falling": lambda rng, n: np.sort(rng.normal(size=n).astype(np.float32))[::-1],
    "counts": lambda rng, n: rng.poisson(3, n),
    "mostly_zero": lambda rng, n: rng.normal(size=n) * (rng.random(n) < 0.3),
    "constant": lambda rng, n: np.full(n, np.finfo(float).max),
    "neighbours": lambda rng, n: 1 + rng.integers(0, 50, n) * 2.0**-52,
    "any_exponent": lambda rng, n: rng.normal(size=n) * 10.0 ** rng.integers(-320, 300, n),
}
WEIGHTS = {
    "none": lambda rng, n: None,
    "small": lambda rng, n: rng.integers(0, 4, n),
    "few_rows": lambda rng, n: rng.permutation(n) < 5,
    "one_heavy": lambda rng, n: np.where(rng.permutation(n) == 0, n, 1),
}


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("sample", SAMPLES)
@pytest.mark.parametrize("n", [777, 2**15, 150_001])
def test_quantile_agrees_with_sorting(n, sample, weights):
    rng = np.random.default_rng(n)
    y, w = SAMPLES[sample](rng, n), WEIGHTS[weights](rng, n)
    order = np.argsort(y)
    cumulative = np.cumsum(np.ones(n) if w is None else w[order])
    for count in (1, 5, 40, 3000):
        # These levels times the total weight are exact.
        levels = rng.integers(1, 4096, count) / 4096
        levels[1:3] = [2.0**-1074, 1 - 2.0**-40][: count - 1]
        expected = y[order[np.searchsorted(cumulative, levels * cumulative[-1])]]
        for threads in (1, 3):
            assert_array_equal(tf.quantile(y, levels, weights=w, threads=threads), expected)


@pytest.mark.parametrize("weight", [None, 0.1, 1e-320, 1e308])
@pytest.mark.parametrize("n", [100, 40_000])
def test_a_level_that_is_reached_but_for_rounding_gives_the_lower_value(n, weight):
    y, percents = np.random.default_rng(0).permutation(n) + 1.0, np.arange(1, 100)
    w = None if weight is None else np.full(n, weight)
    assert_array_equal(tf.quantile(y, percents / 100, weights=w), percents * n // 100)
    if weight in (None, 0.1):
        fit = tf.quantile_regression(np.empty((n, 0)), y, percents / 100, weights=w)
        assert_array_equal(fit.coef[:, 0], percents * n // 100)


@pytest.mark.parametrize("dtype", [np.int64, np.float32, np.uint8, np.bool_])
def test_quantile_returns_floats(dtype):
    y = np.array([0, 1, 1], dtype)
    assert type(tf.quantile(y, 0.5)) is float
    assert_array_equal(tf.quantile(y, [0.1, 0.5]), np.array([0.0, 1.0]), strict=True)


@pytest.mark.parametrize("n", [1, 100, 100_000])
@pytest.mark.parametrize("weighted", [False, True])
def test_pinball_loss_agrees_with_scikit_learn(n, weighted):
    predictions, y = noisy_plane(n, 3)
    w = np.random.default_rng(1).exponential(size=n) if weighted else None
    levels = [0.9, 0.2, 0.5]
    expected = [
        mean_pinball_loss(y, column, alpha=tau, sample_weight=w)
        for column, tau in zip(predictions.T, levels, strict=True)
    ]
    assert_allclose(tf.pinball_loss(y, predictions, levels, weights=w), expected, rtol=1e-12)
    single = tf.pinball_loss(y, predictions[:, 0], 0.9, weights=w)
    assert type(single) is float
    assert_allclose(single, expected[0], rtol=1e-12)


@pytest.mark.parametrize("constant", [2, 2.0, np.float32(2), np.array(2.0)])
def test_a_number_predicts_every_row(constant):
    assert tf.pinball_loss([1, 2, 3, 10], constant, 0.5) == 1.25
    assert tf.pinball_loss([1, 2, 3, 10], constant, [0.5, 0.25]).tolist() == [1.25, 0.75]


def test_the_loss_of_a_fit_is_the_total_weight_times_its_pinball_loss():
    X, y = noisy_plane(500, 2)
    w = np.arange(500) % 4
    fit = tf.quantile_regression(X, y, 0.3, weights=w)
    assert_allclose(w.sum() * tf.pinball_loss(y, fit.predict(X), 0.3, weights=w), fit.loss)


FORWARD, BACKWARD = pd.Series([1.0, 2.0]), pd.Series([1.0, 2.0], index=[1, 0])


@pytest.mark.parametrize(
    ("y", "prediction", "options", "message"),
    [
        ([1, 2], [1, np.nan], {}, r"^prediction contains NaN .* at row 1$"),
        ([1, 2], np.inf, {}, r"^prediction contains infinity at row 0"),
        ([np.inf, 2], [1, 2], {}, r"^y contains infinity at row 0$"),
        ([1, 2], [1, 2, 3], {}, r"prediction has 3 rows, but y has 2"),
        ([1, 2], [[1, 2], [1, 2]], {}, r"prediction has 2 column\(s\), but tau has 1"),
        ([1, 2], [1, 2], {"weights": [1, -1]}, r"^weights contains a negative .* row 1$"),
        ([1, 2], [1, 2], {"weights": [0, 0]}, r"weights.*zero"),
        ([], 1.0, {}, r"y has no rows"),
        (FORWARD, BACKWARD, {}, r"prediction and y have different indexes"),
    ],
)
def test_pinball_loss_refuses_bad_input(y, prediction, options, message):
    with pytest.raises(ValueError, match=message):
        tf.pinball_loss(y, prediction, 0.5, **options)


@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        ([1, np.nan], None, r"^y contains NaN .* at row 1$"),
        ([], None, r"y has no rows"),
        ([[1, 2], [3, 4]], None, r"y must be one column"),
        ([1, 2, np.inf], [1, -1, 1], r"^weights contains a negative .* at row 1$"),
        ([1, 2], [0, 0], r"weights are all zero"),
        (np.r_[np.ones(99_999), np.nan, np.inf], None, r"^y contains NaN .* at row 99999$"),
        ([1, 2], [1], r"weights has 1 rows, but y has 2"),
        (FORWARD, BACKWARD, r"y and weights have different indexes"),
    ],
)
def test_quantile_refuses_bad_input(y, weights, message):
    with pytest.raises(ValueError, match=message):
        tf.quantile(y, 0.5, weights=weights)


@pytest.mark.parametrize("bad", [0.0, 1.0, np.nan])
def test_a_bad_level_in_an_array_is_named(bad):
    with pytest.raises(ValueError, match=r"^tau\[1\] must be strictly between"):
        tf.quantile([1, 2], np.array([0.2, bad, 0.7]))


@pytest.mark.parametrize("rows", [2048, 10_001, 70_000])
def test_one_level_of_a_long_sample_is_an_order_statistic(rows):
    rng = np.random.default_rng(rows)
    smooth = rng.standard_cauchy(rows)
    for y in smooth, np.sort(smooth), smooth.round(1), smooth.round() * 0.0, smooth.clip(0):
        ordered = np.sort(y)
        for tau in 2.0**-30, 1 / 256, 0.25, 0.5, 255 / 256, 1 - 2.0**-30:
            assert tf.quantile(y, tau) == ordered[int(np.ceil(tau * rows)) - 1]
