"""R1, the log-likelihood, AIC and BIC, from their definitions. test_formula.py has R's values."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf
from support import fit_quietly, noisy_plane

LEVELS = np.array([0.8, 0.25])


def measures(fit):
    return np.array([fit.r1, fit.loglik, fit.aic, fit.bic])


def test_weighted_by_definition():
    X, y = noisy_plane(200, 2)
    w = np.arange(200) % 4
    fit = tf.quantile_regression(X, y, LEVELS, weights=w)
    null = tf.quantile_regression(X[:, :0], y, LEVELS, weights=w)
    scale = fit.loss / w.sum()
    losses = fit.residuals * (LEVELS[:, None] - (fit.residuals < 0))
    density = np.log(LEVELS * (1 - LEVELS) / scale)[:, None] - losses / scale[:, None]
    loglik = density @ (w / 2)
    expected = [1 - fit.loss / null.loss, loglik, 6 - 2 * loglik, 3 * np.log(150) - 2 * loglik]
    assert_allclose(measures(fit), expected, rtol=1e-12)
    kept = w > 0
    twice = np.column_stack([X, X])[kept]
    same = fit_quietly(twice, y[kept], LEVELS, weights=1e-9 * w[kept])
    assert_allclose(measures(same), expected, rtol=1e-12)


def test_perfect_fits():
    line = tf.quantile_regression([1, 2], [3, 5])
    assert (line.r1, line.loglik, line.aic) == (1.0, np.inf, -np.inf)
    assert np.isnan(tf.quantile_regression([1, 2, 3], [4, 4, 4]).r1)


def test_they_survive_a_pickle_and_never_use_changed_rows():
    X, y = noisy_plane(100, 2)
    loaded = pickle.loads(pickle.dumps(tf.quantile_regression(X, y)))
    assert_array_equal(measures(loaded), measures(tf.quantile_regression(X, y)))
    fit = tf.quantile_regression(X, y)
    y[0] += 1
    with pytest.raises(ValueError, match="changed"):
        _ = fit.r1
    assert_array_equal(pickle.loads(pickle.dumps(fit)).coef, fit.coef)
