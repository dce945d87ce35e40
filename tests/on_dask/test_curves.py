"""Isotonic curves on Dask are those in memory."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf
from on_dask.support import cut, cut_frame


def _scores(n, distinct):
    rng = np.random.default_rng(0)
    x = rng.integers(distinct, size=n) / distinct
    return x, (rng.random(n) < np.clip(1.2 * x - 0.1, 0, 1)).astype(float), rng.integers(4, size=n)


@pytest.mark.parametrize("distinct", [50, 10**6])
@pytest.mark.parametrize(
    "options", [{}, {"increasing": False}, {"strict": True, "y_max": 0.8}, {"centered": True}]
)
def test_isotonic_curves_are_those_in_memory(distinct, options):
    x, y, weights = _scores(150_000, distinct)
    curve = tf.isotonic_curve(cut(x), cut(y), weights=cut(weights), **options)
    expected = tf.isotonic_curve(x, y, weights=weights, **options)
    assert_allclose(curve(cut(x)).compute(), expected(x), rtol=1e-11, atol=1e-14)


def test_an_isotonic_curve_on_a_cluster(on_cluster):
    x, _, weights = _scores(150_000, 10**9)
    frame = pd.DataFrame({"x": x, "y": x + np.cos(1e4 * x) / 50 + weights / 9}).sort_values("y")
    data, expected = cut_frame(frame), tf.isotonic_curve(frame.x, frame.y)
    curve = tf.isotonic_curve(data.x, data.y)
    assert_array_equal(curve.x, expected.x)
    assert_allclose(curve.y, expected.y, rtol=1e-12)
    with pytest.raises(ValueError, match=r"in partition \d, y contains NaN .* at row"):
        tf.isotonic_curve(data.x, data.y.where(data.y < 1))
