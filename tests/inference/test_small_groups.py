"""Dummies for small groups, and skewed weights, do not give falsely small errors by default."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import taufit as tf
from support import noisy_plane

pytestmark = pytest.mark.filterwarnings("ignore::taufit.InferenceWarning")


@pytest.mark.parametrize("se", ["nid", "ker"])
@pytest.mark.parametrize(
    ("levels", "missing"),
    [([0, 1], [False, False, True, False]), ([1, 2], [True, False, True, True])],
)
def test_a_rare_level_or_base_has_no_error(se, levels, missing):
    X, y = noisy_plane(1000, 1)
    level = np.digitize(np.arange(1000), [5, 500])
    summary = tf.quantile_regression(np.c_[X, level[:, None] == levels], y).summary(se)
    assert np.isnan(summary.std_err).tolist() == missing
    assert summary.notes[0].startswith("No standard error for")


def test_a_small_group_is_noted_and_counted_by_its_frequencies():
    X, y = noisy_plane(1000, 1)
    X = np.c_[X, np.arange(1000) < 20]
    assert "'x1' is rough" in tf.quantile_regression(X, y).summary().notes[0]
    fit = tf.quantile_regression(X, y, weights=1 + 9 * X[:, 1])
    assert not any("is rough" in note for note in fit.summary(weight_type="frequency").notes)


def test_other_slopes_can_be_compared_beside_a_rare_level():
    X, y = noisy_plane(1000, 1)
    summary = tf.quantile_regression(np.c_[X, np.arange(1000) < 5], y, [0.3, 0.7]).summary()
    with pytest.raises(ValueError, match="with terms"):
        summary.equal_slopes_test()
    expected = summary.wald_test([[0, 1, 0, 0, -1, 0]]).statistic
    assert_allclose(summary.equal_slopes_test("x0").statistic, expected)


def test_the_default_error_of_a_slope_in_a_short_panel_matches_its_spread():
    rng, dummies = np.random.default_rng(0), np.eye(30).repeat(12, axis=0)[:, 1:]
    found = []
    for x, y in rng.normal(size=(60, 2, 360)):
        summary = tf.quantile_regression(np.c_[dummies, x], y).summary()
        found.append((summary.coef[-1], summary.std_err[-1]))
    slopes, errors = np.transpose(found)
    assert 0.85 < np.median(errors) / slopes.std() < 1.4


def test_clusters_with_unequal_sampling_weights_default_to_refits():
    X, y = noisy_plane(600, 1)
    firm = np.arange(600) % 40
    for weights, se in [(1 + firm, "nid"), (np.full(600, 3), "ker")]:
        assert tf.quantile_regression(X, y, weights=weights).summary(cluster=firm).se == se
