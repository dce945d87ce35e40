"""Rows without weight leave gaps in the blocks of rows, which are then joined out of order."""

import numpy as np
from numpy.testing import assert_allclose

import taufit as tf


def test_a_process_ignores_many_rows_without_weight():
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(12_000, 6)), rng.normal(size=12_000), rng.poisson(1, 12_000)
    kept, levels = weights > 0, np.linspace(0.013, 0.987, 30)
    whole = tf.quantile_process(X, y, weights=weights)
    plain = tf.quantile_regression(X[kept], y[kept], levels, weights=weights[kept])
    assert_allclose(whole.coef_at(levels), plain.coef, atol=1e-9)
