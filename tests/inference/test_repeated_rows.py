"""Under a heap the default errors merge equal rows, which must not change them."""

import numpy as np
import pytest

import taufit as tf


@pytest.mark.parametrize("weighted", [False, True])
def test_merged_rows_give_the_errors_of_rows_that_differ_by_rounding(weighted):
    rng = np.random.default_rng(0)
    X = rng.integers(-2, 3, (30_000, 3)).astype(float)
    y = np.round(X[:, 0] + rng.normal(size=len(X)))
    weights = rng.integers(1, 4, len(X)).astype(float) if weighted else np.ones(len(X))
    apart = weights * (1 + 1e-11 * rng.random(len(X)))
    merged, each = (
        tf.quantile_regression(X, y, 0.6, weights=own).summary() for own in (weights, apart)
    )
    np.testing.assert_allclose(merged.std_err, each.std_err, rtol=1e-7)
    np.testing.assert_allclose(merged.coef_df, each.coef_df, rtol=1e-7)
