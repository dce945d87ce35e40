"""The blocks are SciPy's, and the dual is a proof: its bound on every fit's loss is reached."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize

import taufit as tf

ROW = st.tuples(
    st.integers(0, 4), st.integers(-3, 3), st.sampled_from([0, 1, 1, 2, 0.3]), st.integers(0, 1)
)
ROWS = st.lists(ROW, min_size=1, max_size=12)
LOSSES = st.sampled_from([("squared", None), ("quantile", 0.3), ("quantile", 0.5), ("max", None)])


@pytest.mark.parametrize("increasing", [True, False])
def test_the_blocks_are_scipys(increasing):
    rng = np.random.default_rng(0)
    y, weights = rng.normal(size=500) + np.sin(np.arange(500) / 90), rng.random(500)
    ours = tf.isotonic_regression(y, weights=weights, increasing=increasing, full_output=True)
    theirs = optimize.isotonic_regression(y, weights=weights, increasing=increasing)
    assert_array_equal(ours.blocks, theirs.blocks)
    assert_allclose(ours.weights, theirs.weights)
    assert_allclose(ours.fitted, theirs.x)
    assert ours.loss == pytest.approx(weights @ (y - theirs.x) ** 2)


@settings(max_examples=400)
@given(ROWS, LOSSES, st.sampled_from([1, -1]), st.sampled_from([(-9, 9), (-1, 1), (0, 0), (1, 9)]))
def test_the_dual_bounds_every_loss_by_that_of_the_fit(rows, kind, sign, bounds):
    (loss, tau), (low, high) = kind, bounds
    x, y, w, groups = map(np.array, zip(*rows, (0, 0, 1, 0), (4, 1, 1, 1), strict=True))
    options = {"weights": w, "groups": groups, "y_min": low, "y_max": high, "tau": tau}
    result = tf.isotonic_regression(
        y, x, loss=loss, increasing=sign > 0, full_output=True, **options
    )
    d, residuals = result.dual, y - result.fitted
    assert_array_equal(d[w == 0], 0)
    # The loss of any values f is at least d'(y - f) less this, if d is within its limits.
    conjugate = 0
    if loss == "squared":
        value, conjugate = w @ residuals**2, (d[w > 0] ** 2 / w[w > 0]).sum() / 4
    elif loss == "quantile":
        value = w @ np.maximum(tau * residuals, (tau - 1) * residuals)
        assert (abs(d - (tau - 0.5) * w) <= w / 2 + 1e-12).all()
    else:
        value = abs(w * residuals).max()
        assert abs(d[w > 0] / w[w > 0]).sum() <= 1 + 1e-12
    # A linear function of monotone values is greatest at a step between the bounds.
    steps = [np.where(sign * (x - cut) > 0, high, low) for cut in np.arange(6) - 0.5]
    most = sum(max(d[groups == g] @ step[groups == g] for step in steps) for g in (0, 1))
    assert result.loss == pytest.approx(value, abs=1e-12)
    assert d @ y - most - conjugate == pytest.approx(value, abs=1e-9)


def test_several_series_are_refused():
    with pytest.raises(ValueError, match="full_output needs one series"):
        tf.isotonic_regression(np.ones((3, 4)), full_output=True)
