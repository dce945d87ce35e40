"""Tall data with correlated, skewed and binary columns, and unequal noise."""

import numpy as np
import pytest

import taufit as tf
from hard_cases import Case
from support import assert_certified, assert_same_bits, with_ones


def draw(n, p):
    rng = np.random.default_rng(p)
    X = 0.7 * (rng.standard_normal((n, p - 1)) + rng.standard_normal((n, 1)))
    X[:, ::3] = np.exp(0.7 * X[:, ::3])
    X[:, 2::3] = X[:, 2::3] > 0.5
    return X, X.sum(axis=1) + (1 + X[:, 0]) * rng.standard_normal(n)


@pytest.mark.parametrize("p", range(2, 14))
def test_each_narrow_width_is_proved_alike_in_both_orders(p):
    X, y = draw(40_003, p)
    fit = tf.quantile_regression(X, y, 0.3)
    assert_certified(Case(with_ones(X), y, 0.3), fit)
    assert_same_bits(tf.quantile_regression(np.asfortranarray(X), y, 0.3, threads=1), fit)


@pytest.mark.parametrize("rare", [False, True])
def test_many_correlated_columns_take_two_passes(rare):
    X, y = draw(300_000, 36)
    if rare:
        # These rows stand out in no single column, which a cheap reach must allow for.
        X[:, 4] = X[:, 1] + (np.arange(len(y)) % 200 == 0)
    fit = tf.quantile_regression(X, y, 0.2)
    assert_certified(Case(with_ones(X), y, 0.2), fit)
    assert fit.passes <= 2


def test_a_long_tail_in_a_column_does_not_swell_the_band():
    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((2, 2_000_000))
    plain, skewed = (tf.quantile_regression(column, y) for column in (x, np.exp(1.5 * x)))
    assert skewed.band_size < 1.4 * plain.band_size
