"""Replicate weights, against separate fits under each."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.linalg import hadamard

import taufit as tf

NAMES = [f"w{number}" for number in range(16)]


def survey(size=20):
    """Return 12 strata of two units, with the signs of 16 balanced half-samples."""
    rng, unit = np.random.default_rng(0), np.arange(24).repeat(size)
    x, noise = rng.normal(size=(2, len(unit))) + rng.normal(size=(2, 24))[:, unit]
    halves = hadamard(16)[1 + unit // 2] * (1 - 2 * (unit % 2))[:, None]
    return x, x + noise, rng.uniform(1, 3, len(unit)), halves


def by_definition(refit, weights, replicates, scale):
    changes = np.array([(refit(one).coef - refit(weights).coef).ravel() for one in replicates.T])
    return changes.T * scale @ changes


@pytest.mark.parametrize("size", [20, 1000])
@pytest.mark.parametrize("shrink", [1, 0.5])
@pytest.mark.parametrize("effects", [False, True])
def test_the_covariance_is_that_of_separate_fits(size, shrink, effects):
    x, y, weights, halves = survey(size)
    absorb = np.arange(len(y)) % 5 if effects else None
    replicates, scale = weights[:, None] * (1 + shrink * halves), 1 / (16 * shrink**2)

    def refit(w):
        return tf.quantile_regression(x, y, [0.25, 0.6], weights=w, absorb=absorb)

    expected = by_definition(refit, weights, replicates, scale)
    for given in scale, None:
        summary = refit(weights).summary(replicates=replicates, scale=given)
        np.testing.assert_allclose(summary.joint_cov, expected, 1e-7)
        assert (summary.df, summary.se, summary.notes) == (12, "replicates", [])


def test_the_jackknife_has_its_scale_and_may_have_one_for_each_replicate():
    x, y, _, _ = survey()
    kept, scales = np.arange(24).repeat(20)[:, None] != np.arange(24), np.linspace(0.5, 1, 24)

    def refit(w):
        return tf.quantile_regression(x[1:], y[1:], 0.37, weights=w)

    for given, scale in (None, 23 / 24), (scales, scales):
        summary = refit(None).summary(replicates=kept[1:], scale=given)
        np.testing.assert_allclose(summary.cov, by_definition(refit, None, kept[1:], scale), 1e-7)
        assert summary.df == 23


def test_a_censored_fit_takes_replicates():
    x, y, weights, halves = survey()
    replicates = weights[:, None] * (1 + halves / 2)

    def refit(w):
        return tf.censored_quantile_regression(x, y.clip(-4), lower=-4, weights=w)

    expected = by_definition(refit, weights, replicates, 0.25)
    np.testing.assert_allclose(refit(weights).summary(replicates=replicates).cov, expected, 1e-6)


def test_a_formula_takes_names_frames_and_matrices_around_dropped_rows():
    x, y, weights, halves = survey()
    data = pd.DataFrame(weights[:, None] * (1 + halves), columns=NAMES).assign(x=x, y=y, w=weights)
    data.index += 100
    data.loc[[103, 200], ["x", "w3"]] = np.nan
    kept = data.dropna()
    plain = tf.quantile_regression(kept.x, kept.y, weights=kept.w)
    expected = plain.summary(replicates=kept[NAMES]).std_err
    fit = tf.rq("y ~ x", data, weights="w")
    matrix = data[NAMES].to_numpy()
    for given in NAMES, data.columns[:16], data[NAMES], kept[NAMES], matrix, pl.DataFrame(matrix):
        np.testing.assert_allclose(fit.summary(replicates=given).std_err, expected)
    for model, frame in (fit, data), (fit, kept), (plain, kept):
        with pytest.raises(ValueError, match="different indexes"):
            model.summary(replicates=frame[NAMES][::-1])
    with pytest.raises(TypeError, match="only after a formula"):
        plain.summary(replicates=NAMES)


def test_replicates_that_lose_a_category_are_noted():
    x, y, _, _ = survey()
    unit = np.arange(24).repeat(20)
    fit = tf.quantile_regression(np.c_[x, unit == 0], y)
    summary = fit.summary(replicates=unit[:, None] != np.arange(24))
    assert summary.notes == ["1 replicates without a solution are left out."]


def test_replicates_of_other_weights_are_noted():
    x, y, weights, halves = survey()
    replicates = weights[:, None] ** 2 * (1 + halves / 2)
    assert "not centred" in tf.quantile_regression(x, y).summary(replicates=replicates).notes[0]


def changed(value):
    replicates = 1.0 + survey()[3]
    replicates[7, 2] = value
    return replicates


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"replicates": changed(np.nan)}, "NaN or a missing value at row 7, column 2"),
        ({"replicates": changed(-1)}, "negative value"),
        ({"replicates": changed(1)[1:]}, "has 479 rows"),
        ({"replicates": np.ones(480)}, "at least 2"),
        ({"replicates": np.ones((480, 3))}, "do not differ"),
        ({"replicates": changed(1) * (np.arange(16) > 0)}, "column 0 of replicates is zero"),
        ({"scale": -1}, "scale must be positive"),
        ({"scale": [1, 2]}, "each of the 16"),
        ({"cluster": np.arange(480)}, "cluster does not apply"),
        ({"se": "nid"}, "does not apply to se='nid'"),
        ({"replicates": None, "scale": 1}, "need replicates"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        tf.quantile_regression(*survey()[:2]).summary(**{"replicates": changed(1)} | options)
