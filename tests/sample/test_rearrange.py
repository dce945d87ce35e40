"""Rearranging any model's predicted quantiles."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import taufit as tf
from support import noisy_plane


@pytest.mark.parametrize("form", [np.array, np.asfortranarray, np.float32, pd.DataFrame])
@pytest.mark.parametrize("shape", [(1, 1), (3, 999), (2, 2049), (70_001, 7)])
def test_each_row_is_sorted_along_the_levels(shape, form):
    rng = np.random.default_rng(0)
    values = rng.integers(-50, 50, shape) / 4
    predictions, levels = form(values), rng.uniform(0.01, 0.99, shape[1])
    assert_array_equal(tf.rearrange(predictions), np.sort(values), strict=True)
    assert_array_equal(tf.rearrange(predictions, levels)[:, np.argsort(levels)], np.sort(values))
    assert_array_equal(predictions, values)


def test_any_count_of_levels_with_some_rows_in_order():
    rng = np.random.default_rng(0)
    for levels in range(2, 70):
        values = rng.normal(size=(300, levels))
        values[::3].sort()
        assert_array_equal(tf.rearrange(values), np.sort(values))


def test_it_is_what_predict_does_and_lowers_the_loss():
    levels = [0.6, 0.4, 0.5, 0.45]
    fit = tf.quantile_regression(*noisy_plane(30, 4), levels)
    X, y = noisy_plane(1000, 4, seed=1)
    crossing, ordered = fit.predict(X, rearrange=False), fit.predict(X)
    assert_array_equal(tf.rearrange(crossing, levels), ordered)
    assert tf.pinball_loss(y, ordered, levels).sum() < tf.pinball_loss(y, crossing, levels).sum()


@pytest.mark.parametrize(
    ("predictions", "tau", "message"),
    [
        ([3, 1, 2], None, r"two dimensions"),
        (np.empty((2, 0)), None, r"one column for each level"),
        ([[1, 2], [3, np.nan]], None, r"^predictions contains NaN .* row 1, column 1$"),
        ([[1, 2]], [0.1, 0.5, 0.9], r"2 column\(s\), but tau has 3"),
        ([[1, 2]], [0.1, 1.0], r"tau\[1\] must be strictly between"),
    ],
)
def test_bad_input_is_refused(predictions, tau, message):
    with pytest.raises(ValueError, match=message):
        tf.rearrange(predictions, tau)
