"""Designs and weights whose scale or conditioning is at the edge of what doubles can hold."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf
from hard_cases import Case
from oracles.linear import optimal_loss
from support import fit_quietly, noisy_plane, with_ones

every_method = pytest.mark.parametrize("method", ["auto", "br", "fn", "pfn"])


@every_method
@pytest.mark.parametrize("basis", ["radial", "powers"])
def test_a_smooth_basis_fits_as_its_orthonormal_form_does(basis, method):
    rng = np.random.default_rng(0)
    t = rng.random((3000, 1))
    y = np.sin(5 * t[:, 0]) + rng.normal(size=3000)
    X = (
        np.exp(-(((t - np.linspace(0, 1, 20)) / 0.3) ** 2))
        if basis == "radial"
        else t ** range(1, 21)
    )
    fit = fit_quietly(X, y, method=method)
    assert 12 <= np.sum(~fit.aliased) < 21
    orthonormal = np.linalg.qr(with_ones(X)[:, ~fit.aliased])[0]
    # At a condition of 1e11, the two spans agree to about five digits.
    assert fit.loss == pytest.approx(float(optimal_loss(Case(orthonormal, y))), rel=1e-6)


@every_method
def test_fill_values_in_a_column_give_the_optimum(method):
    X, y = noisy_plane(5000, 3)
    X[:3, 0] = 1e20
    scaled = with_ones(X / [1e20, 1, 1])
    scaled[3:, 1] = 0
    expected = float(optimal_loss(Case(scaled, y)))
    assert tf.quantile_regression(X, y, method=method).loss == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize("rows", [400, 5000])
def test_one_huge_row_aliases_nothing_wherever_it_lies(rows):
    X, y = noisy_plane(rows, 3)
    X[0] = 1e12
    fits = [tf.quantile_regression(np.roll(X, k, axis=0), np.roll(y, k)) for k in range(30)]
    assert not any(fit.aliased.any() for fit in fits)
    assert_allclose([fit.loss for fit in fits], fits[0].loss, rtol=1e-9)


@every_method
@pytest.mark.parametrize("seed", range(15, 21))
def test_a_dummy_held_by_weights_too_small_to_count(seed, method):
    rng = np.random.default_rng(seed)
    t = rng.random(2000)
    y, weights = t + rng.normal(size=2000), np.exp(-0.5 * ((t - 0.2) / 0.05) ** 2)
    fit = tf.quantile_regression(np.c_[t, t > 0.8], y, weights=weights, method=method)
    assert_allclose(fit.coef[:2], tf.quantile_regression(t, y, weights=weights).coef, rtol=1e-9)
    assert not fit.unique


def test_any_byte_but_zero_is_true():
    X, y = noisy_plane(1000, 5)
    odd = ((X > 0).astype(np.uint8) * 255).view(bool)
    assert_array_equal(tf.quantile_regression(odd, y).coef, tf.quantile_regression(X > 0, y).coef)


@pytest.mark.parametrize("method", ["auto", "pfn"])
def test_promotions_that_undo_the_narrowing_end(method):
    rng = np.random.default_rng(76)
    X = rng.integers(0, 30, (11000, 2)) / 10
    y = X @ [1, -2] + 10.0 ** rng.uniform(-16, -11) * rng.normal(size=11000)
    options = {"weights": 10 ** rng.uniform(-6, 6, 11000), "method": method}
    fit = tf.quantile_regression(X, y, [0.3, 0.32, 0.34, 0.5], **options)
    assert_allclose(fit.coef, [[0, 1, -2]] * 4, atol=1e-10)
