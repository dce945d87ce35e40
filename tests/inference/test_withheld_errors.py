"""Errors that cannot be estimated are NaN with a reason, never falsely small."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import taufit as tf
from support import fit_quietly, noisy_plane

METHODS = ["nid", "iid", "ker", "rank", "boot"]


def withheld(fit, reason, *args, **options):
    with pytest.warns(tf.InferenceWarning, match=reason):
        summary = fit.summary(*args, **options)
    missing = np.isnan(summary.std_err)
    for other in (summary.lower, summary.upper, summary.p_value, summary.cov.diagonal(0, -2, -1)):
        assert_array_equal(np.isnan(other), missing)
    assert any(reason in note for note in summary.notes)
    return missing.tolist()


@pytest.mark.parametrize("se", METHODS)
def test_a_point_mass(se):
    fit = tf.quantile_regression(range(1, 10), [0] * 8 + [3])
    assert_array_equal(fit.coef, [0, 0])
    assert withheld(fit, "point mass", se) == [True, True]


@pytest.mark.parametrize("se", METHODS)
def test_only_the_level_with_an_empty_tail_is_withheld(se):
    fit = tf.quantile_regression(*noisy_plane(200, 1), [0.5, 0.999])
    assert withheld(fit, "At tau = 0.999, no standard errors: too few rows", se) == [
        [False, False],
        [True, True],
    ]


@pytest.mark.parametrize("se", ["nid", "ker", "boot"])
def test_a_dummy_for_one_row(se):
    X, y = noisy_plane(500, 1)
    fit = tf.quantile_regression(np.c_[X, np.arange(500) == 7], y)
    assert withheld(fit, "for 'x1'", se) == [False, False, True]


def test_a_group_whose_response_is_constant():
    y = noisy_plane(2000, 1)[1]
    group = np.arange(2000) < 30
    fit = tf.quantile_regression(np.c_[group, ~group], np.where(group, 4, y), fit_intercept=False)
    for se in ("nid", "ker", "boot"):
        assert withheld(fit, "for 'x0'", se) == [True, False]


@pytest.mark.parametrize("se", ["nid", "ker", "boot"])
def test_too_few_clusters(se):
    X, y = noisy_plane(600, 1)
    fit, state = tf.quantile_regression(X, y), np.arange(600) % 40
    assert withheld(fit, "too few clusters", se, state % 3) == [True, True]
    assert "only 10 clusters" in fit.summary(se, state % 10).notes[0]
    one_treated = tf.quantile_regression(np.c_[X, state == 0], y)
    assert withheld(one_treated, "too few clusters determine", se, state) == [False, False, True]


def test_a_withheld_coefficient_cannot_be_tested_or_predicted_with():
    X, y = noisy_plane(500, 1)
    with pytest.warns(tf.InferenceWarning):
        summary = tf.quantile_regression(np.c_[X, np.arange(500) == 7], y).summary()
    with pytest.raises(ValueError, match=r"'x1' cannot be tested\. No standard error"):
        summary.wald_test(["x0", "x1"])
    assert summary.wald_test("x0").p_value < 1e-6
    assert np.isnan(summary.quantile_interval([[1, 0], [1, 1]])[0]).tolist() == [False, True]


@pytest.mark.filterwarnings("ignore::taufit.InferenceWarning")
@given(
    seed=st.integers(0, 2**32),
    n=st.integers(1, 60),
    p=st.integers(0, 4),
    tau=st.sampled_from([1e-9, 0.05, 0.3, 0.5, 1 - 1e-15]),
    se=st.sampled_from([*METHODS, None]),
)
def test_small_tied_data_gives_a_real_error_or_a_reason(seed, n, p, tau, se):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(3, size=(n, p)), rng.integers(rng.choice([2, 8, 1000]), size=n)
    fit = fit_quietly(X, y, tau, weights=np.r_[1, rng.integers(3, size=n - 1)])
    summary = fit.summary(se, None if se else rng.integers(9, size=n))
    errors = summary.std_err[~fit.aliased]
    assert np.all(np.isnan(errors) | (errors > 1e-6))
    assert np.isnan(errors).any() == any("No standard" in note for note in summary.notes)


def test_too_few_clusters_for_a_censored_fit():
    X, y = noisy_plane(300, 1)
    fit = tf.censored_quantile_regression(X, np.minimum(y, 3), upper=3)
    options = {"cluster": np.arange(300) % 3, "draws": 20, "seed": 0}
    assert withheld(fit, "too few clusters", **options) == [True, True]
