"""The block bootstrap: its counts, its refits for every kind of fit, and its coverage."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.signal import lfilter

import taufit as tf
from taufit._fit.linear import LinearFit, model_of
from taufit._input.data import Data
from taufit._training.refitted import Refitted


def series(rows, r=0.8, seed=0):
    x, noise = lfilter([1], [1, -r], np.random.default_rng(seed).normal(size=(2, rows + 50)))
    return x[50:], (x + noise)[50:]


@pytest.mark.parametrize(("rows", "block"), [(30, 1), (30, 15), (1003, 40), (5000, 1700)])
def test_counts_are_those_of_circular_blocks(rows, block):
    boot = tf.quantile_regression(*series(rows)).bootstrap(300, "block", seed=1, block=block)
    counts = np.array([boot.multipliers(draw) for draw in range(300)])
    assert boot.block == block
    assert (counts.sum(axis=1) == rows).all()
    assert counts.min() >= 0
    assert np.abs(counts.mean(axis=0) - 1).max() < 0.3
    # Each block has one start and one end, also where it runs past the last row.
    steps = np.abs(counts - np.roll(counts, 1, axis=1)).sum(axis=1)
    assert steps.max() <= 2 * np.ceil(rows / block)
    lag = -(-block // 2)
    products = np.mean((counts - 1) * np.roll(counts - 1, lag, axis=1))
    assert products == pytest.approx(1 - lag / block - block / rows, abs=0.08)


def fitters(rows):
    x, y = series(rows)
    wide = sparse.hstack([x[:, None], sparse.csr_array(np.eye(110)[np.arange(rows) % 110][:, 1:])])
    return {
        "dense": lambda w: tf.quantile_regression(x, y, [0.3, 0.8], weights=w),
        "sparse": lambda w: tf.quantile_regression(wide.tocsr(), y, [0.3], weights=w),
        "effects": lambda w: tf.quantile_regression(
            x, y, [0.3, 0.8], weights=w, absorb=np.arange(rows) % 7
        ),
    }


@pytest.mark.parametrize("name", ["dense", "sparse", "effects"])
def test_a_draw_is_the_refit_under_its_counts(name):
    weights = np.random.default_rng(1).uniform(1, 2, 3000)
    refit = fitters(3000)[name]
    boot = refit(weights).bootstrap(4, "block", seed=2)
    for number, draw in enumerate(boot.draws):
        np.testing.assert_allclose(draw, refit(weights * boot.multipliers(number)).coef, atol=1e-8)
    again = refit(weights).bootstrap(4, "block", seed=2, block=boot.block, threads=1)
    np.testing.assert_array_equal(again.draws, boot.draws)


def test_any_estimator_that_can_be_refitted_takes_blocks_and_replicates():
    x, y = series(300)
    fit = tf.quantile_regression(x, y, [0.3, 0.6])
    model = model_of(fit)

    def refit(weights):
        return tf.quantile_regression(x, y, fit.tau, weights=weights).coef

    other = LinearFit(model, Refitted(model, Data(x, y, None), None, None, refit))
    replicates = np.random.default_rng(0).exponential(size=(300, 8))
    for options in {"kind": "block", "block": 9, "draws": 8, "seed": 1}, {"replicates": replicates}:
        np.testing.assert_allclose(other.summary(**options).cov, fit.summary(**options).cov)
    assert other.bootstrap(2, "block").block > 5


def test_censored_errors_grow_with_dependence():
    x, y = series(1000)
    fit = tf.censored_quantile_regression(x, y.clip(-3), lower=-3)
    blocks = fit.summary(kind="block", draws=60, seed=1)
    assert blocks.std_err[1] > 1.2 * fit.summary(draws=60, seed=1).std_err[1]


def test_blocks_of_clusters_are_runs_of_periods():
    x, y = series(600)
    period = np.arange(600) // 5
    order = np.random.default_rng(0).permutation(600)
    a, b = (
        tf.quantile_regression(x[rows], y[rows]).summary(
            "boot", period[rows], kind="block", draws=20, seed=1
        )
        for rows in (slice(None), order)
    )
    np.testing.assert_allclose(a.std_err, b.std_err)
    assert a.clusters == (120,)


def test_the_length_follows_the_dependence_and_not_the_units():
    def length(x, y):
        return tf.quantile_regression(x, y).bootstrap(2, "block").block

    x, y = series(2000)
    assert length(*series(2000, 0)) < 8 < length(x, y) < length(*series(2000, 0.95))
    assert length(1e9 * (x + 1000), 1e-9 * y) == length(x, y)


def test_intervals_cover_on_a_dependent_series():
    hits = 0
    for seed in range(150):
        fit = tf.quantile_regression(*series(400, seed=seed))
        summary = fit.summary("boot", kind="block", draws=60, seed=seed)
        hits += summary.lower[1] <= 1 <= summary.upper[1]
    assert hits >= 135


def test_the_length_is_shown_and_saved():
    fit = tf.quantile_regression(*series(200))
    boot = fit.bootstrap(5, "block", seed=1, block=40)
    assert "blocks of 40" in repr(boot)
    for opened in pickle.loads(pickle.dumps(boot)), tf.from_json(boot.to_json()):
        np.testing.assert_array_equal(opened.multipliers(3), boot.multipliers(3))
    summary = fit.summary("boot", kind="block", block=40, seed=1)
    assert "blocks of 40" in summary.description
    assert summary.df == 4
    assert "only about 5 blocks" in summary.notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "block", "block": 0}, "block must be"),
        ({"kind": "block", "block": 51}, "at most half of the 100 rows"),
        ({"block": 5}, "does not apply to kind='exponential'"),
        ({"kind": "block", "bandwidth": "bofinger"}, "bandwidth does not apply"),
        ({"kind": "block", "se": "nid"}, "does not apply to se='nid'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        tf.quantile_regression(*series(100)).summary(**{"se": "boot"} | options)
