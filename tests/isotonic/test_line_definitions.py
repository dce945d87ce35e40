"""Isotonic and unimodal fits against their definitions, linear programs and known answers."""

from fractions import Fraction
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog, lsq_linear

import taufit as tf
from oracles.line import (
    FITS,
    by_definition,
    every_fit,
    max_levels,
    mean_levels,
    peak_levels,
    quantile_levels,
)
from support import EPS

WHOLE = st.integers(-4, 4).map(float)
REAL = st.floats(-100, 100).map(lambda value: round(value, 9))
COUNTS = st.integers(0, 3).map(float)
UNEVEN = st.just(0.0) | st.floats(1e-3, 1e3)
# Powers of two, which change no digit. The largest overflow any sum, and the smallest any product.
SCALES = st.sampled_from([1.0, 1.0, 2.0**-900, 2.0**-500, 2.0**500, 2.0**1013])
# Levels that floats hold exactly, so that ties among optima are the same in any arithmetic.
EXACT_LEVELS = st.sampled_from([0.125, 0.25, 0.5, 0.75, 0.875])
PLACES = st.sampled_from([-1.7e308, -1.0, -5e-324, -0.0, 0.0, 5e-324, 1.0, 1 + EPS, 1.7e308])


@st.composite
def lines(draw, responses=(WHOLE, REAL), weights=(COUNTS, UNEVEN), scales=SCALES):
    """Draw y, x and weights; the last two may be None."""
    n = draw(st.integers(1, 12))

    def column(kinds):
        kind = draw(st.sampled_from(kinds))
        return None if kind is None else np.array(draw(st.lists(kind, min_size=n, max_size=n)))

    y, x, w = column(responses), column((None, WHOLE, REAL, PLACES)), column((None, *weights))
    if w is not None:
        w[draw(st.integers(0, n - 1))] += not w.any()
        w *= draw(scales)
    return y * draw(scales), x, w


UNSCALED = lines(scales=st.just(1.0))


def filled(y, x, w):
    return y, np.arange(len(y)) if x is None else x, np.ones(len(y)) if w is None else w


def assert_matches(fitted, exact, y):
    assert_allclose(fitted, np.array(exact, float), rtol=0, atol=1e-13 * np.abs(y).max())


def assert_ordered(fitted, x, increasing):
    low, high = np.nonzero(x[:, None] <= x)
    assert np.all(fitted[low] <= fitted[high] if increasing else fitted[low] >= fitted[high])


def order_constraints(x, increasing):
    """Return A such that A @ fitted <= 0 says that the fit is monotone."""
    low, high = np.nonzero(x[:, None] <= x)
    return (np.eye(len(x))[low] - np.eye(len(x))[high]) * (1 if increasing else -1)


@pytest.mark.parametrize(("loss", "levels"), [("squared", mean_levels), ("max", max_levels)])
@given(line=lines(), increasing=st.booleans())
def test_squared_and_maximum_loss_match_their_formulas(loss, levels, line, increasing):
    y, x, w = line
    fitted = tf.isotonic_regression(y, x, weights=w, increasing=increasing, loss=loss)
    assert_matches(fitted, by_definition(levels, *filled(*line), 1 if increasing else -1), y)
    assert_ordered(fitted, filled(*line)[1], increasing)


@given(lines(weights=(COUNTS,)), EXACT_LEVELS, st.booleans())
def test_quantile_loss_gives_the_smallest_optimum(line, tau, increasing):
    y, x, w = line
    fitted = tf.isotonic_regression(
        y, x, weights=w, increasing=increasing, loss="quantile", tau=tau
    )
    levels = partial(quantile_levels, tau=tau, increasing=increasing)
    assert fitted.tolist() == by_definition(levels, *filled(*line))


@given(UNSCALED, st.floats(0.01, 0.99), st.booleans(), st.sampled_from([(None, None), (-1, 2)]))
def test_quantile_loss_reaches_the_optimum_of_its_linear_program(line, tau, increasing, bounds):
    y, x, w = line
    options = {"increasing": increasing, "y_min": bounds[0], "y_max": bounds[1]}
    fitted = tf.isotonic_regression(y, x, weights=w, loss="quantile", tau=tau, **options)
    y, x, w = filled(*line)
    n, order = len(y), order_constraints(x, increasing)
    program = linprog(
        np.concatenate([np.zeros(n), tau * w, (1 - tau) * w]),
        np.pad(order, ((0, 0), (0, 2 * n))),
        np.zeros(len(order)),
        np.hstack([np.eye(n), np.eye(n), -np.eye(n)]),
        y,
        [bounds] * n + [(0, None)] * 2 * n,
    )
    loss = w @ ((y - fitted) * (tau - (y < fitted)))
    # The solver's own tolerance is 1e-7 on each constraint.
    assert loss == pytest.approx(program.fun, abs=1e-6 * w.sum())
    assert_ordered(fitted, x, increasing)


@given(lines((WHOLE,), scales=st.just(1.0)), st.booleans(), st.sampled_from([(None, None), (0, 2)]))
def test_maximum_loss_reaches_the_optimum_of_its_linear_program(line, increasing, bounds):
    y, x, w = line
    options = {"increasing": increasing, "y_min": bounds[0], "y_max": bounds[1]}
    fitted = tf.isotonic_regression(y, x, weights=w, loss="max", **options)
    y, x, w = filled(*line)
    n, order = len(y), order_constraints(x, increasing)
    error = np.append(np.zeros(len(order)), -np.ones(2 * n))
    program = linprog(
        np.append(np.zeros(n), 1),
        np.column_stack([np.vstack([order, np.diag(w), -np.diag(w)]), error]),
        np.concatenate([np.zeros(len(order)), w * y, -w * y]),
        bounds=[bounds] * n + [(0, None)],
    )
    assert np.max(w * np.abs(y - fitted)) == pytest.approx(program.fun, abs=1e-6 * w.max())


@given(st.lists(st.tuples(REAL, st.floats(0.1, 10)), min_size=1, max_size=12), WHOLE)
def test_a_lower_bound_gives_the_optimum_of_its_quadratic_program(rows, y_min):
    y, w = np.transpose(rows)
    # The fit is y_min plus a running sum of non-negative steps.
    sums, root = np.tri(len(y)), np.sqrt(w)
    steps = lsq_linear(root[:, None] * sums, root * (y - y_min), (0, np.inf), "bvls", 1e-14).x
    assert_allclose(
        tf.isotonic_regression(y, weights=w, y_min=y_min), y_min + sums @ steps, atol=1e-9
    )


@given(lines(), st.booleans())
def test_a_unimodal_fit_has_the_least_squared_error(line, peak):
    y, x, w = line
    fitted = tf.unimodal_regression(y, x, weights=w, peak=peak)
    y, x, w = filled(*line)
    sign = 1 if peak else -1

    def error(values):
        rows = zip(y, values, w, strict=True)
        return sum(Fraction(weight) * (Fraction(a) - Fraction(b)) ** 2 for a, b, weight in rows)

    excess = error(fitted) - error(by_definition(peak_levels, y, x, w, sign))
    assert excess <= error(np.zeros(len(y))) / 10**13
    top = x[np.argmax(sign * fitted)]
    assert_ordered(fitted[x <= top], x[x <= top], peak)
    assert_ordered(fitted[x >= top], x[x >= top], not peak)


@given(lines((WHOLE,), (COUNTS,)), st.booleans())
def test_a_unimodal_fit_takes_the_earliest_of_equally_good_turns(line, peak):
    y, x, w = line
    fitted = tf.unimodal_regression(y, x, weights=w, peak=peak)
    assert_matches(fitted, by_definition(peak_levels, *filled(*line), 1 if peak else -1), y)


@given(st.lists(st.integers(0, 9), min_size=1, max_size=8))
def test_a_mirrored_series_turns_in_its_first_half(half):
    y = np.array(half + half[::-1], float)
    assert_matches(tf.unimodal_regression(y), by_definition(peak_levels, *filled(y, None, None)), y)


@every_fit
@given(line=UNSCALED, y_min=WHOLE, width=COUNTS)
def test_bounds_clip(fit, line, y_min, width):
    y, x, w = line
    fitted = fit(y, x, weights=w, y_min=y_min, y_max=y_min + width)
    clipped = fit(y, x, weights=w).clip(y_min, y_min + width)
    if getattr(fit, "func", fit) is tf.unimodal_regression:
        # Another turning point may do better; the next test checks that the best is found.
        assert_array_equal(fitted, fitted.clip(y_min, y_min + width))
    else:
        assert_array_equal(fitted, clipped)


@pytest.mark.parametrize("peak", [True, False])
@given(line=UNSCALED, y_min=WHOLE, width=COUNTS)
def test_a_bounded_unimodal_fit_is_the_best_over_all_turns(peak, line, y_min, width):
    y, bounds = np.asarray(line[0], float), {"y_min": y_min, "y_max": y_min + width}

    def error(part, increasing):
        if not len(part):
            return 0.0
        return np.sum((part - tf.isotonic_regression(part, increasing=increasing, **bounds)) ** 2)

    best = min(error(y[:turn], peak) + error(y[turn:], not peak) for turn in range(len(y) + 1))
    fitted = tf.unimodal_regression(y, peak=peak, **bounds)
    assert np.sum((y - fitted) ** 2) == pytest.approx(best, rel=1e-12)


@every_fit
@given(data=st.data())
def test_rows_that_are_not_pooled_come_back_bit_for_bit(fit, data):
    values = st.floats(-1e250, 1e250)
    y = np.sort(data.draw(st.lists(values, min_size=1, max_size=12, unique=True)))
    y = y[::-1] if fit is FITS["decreasing"] else y
    w = np.array(data.draw(st.lists(st.floats(1e-3, 1e3), min_size=len(y), max_size=len(y))))
    order = np.array(data.draw(st.permutations(range(len(y)))))
    assert_array_equal(fit(y), y)
    assert_array_equal(fit(y[order], order, weights=w), y[order])


def test_a_huge_response_leaves_a_tiny_one_alone():
    assert tf.isotonic_regression([1e-300, 1e300]).tolist() == [1e-300, 1e300]


def test_a_huge_response_does_not_move_the_turn():
    fitted = tf.unimodal_regression([-1e200, 1, 3, 2, 5, 1, 2])
    assert fitted.tolist() == [-1e200, 1, 2.5, 2.5, 5, 1.5, 1.5]


@pytest.mark.parametrize("name", ["squared", "absolute", "quantile"])
@given(line=lines((WHOLE,), (COUNTS,), st.just(1.0)))
def test_whole_weights_are_repeats(name, line):
    y, x, w = filled(*line)
    rows = np.repeat(np.arange(len(y)), w.astype(int))
    assert_matches(FITS[name](y, x, weights=w)[rows], FITS[name](y[rows], x[rows]), y)


@pytest.mark.parametrize(
    ("y", "options", "expected"),
    [
        ([0, 0, 1, 1], {"x": np.float32([1, 2, 3, 4]) * np.float32(1e-7)}, [0, 0, 1, 1]),
        ([4, 4, 4, 0], {"x": [1, 1, 1, 2]}, [3, 3, 3, 3]),
        ([30, 10, 20], {"x": [3, 1, 2]}, [30, 10, 20]),
        ([1, 9, 3], {"weights": [1, 0, 1]}, [1, 1, 3]),
        ([9, 1, 3], {"weights": [0, 1, 1]}, [1, 1, 3]),
        ([1.5e308, 1e308], {}, [1.25e308, 1.25e308]),
        ([1.5e308, -1.5e308], {}, [0, 0]),
        ([1.5e308, -1.5e308], {"loss": "max"}, [0, 0]),
        ([3, 1], {"weights": [1e308, 1e308]}, [2, 2]),
        ([3, 1], {"weights": [5e-324, 5e-324]}, [2, 2]),
        ([3, 1, 9, 7], {"weights": [1e300, 1e300, 1e-300, 1e-300]}, [2, 2, 8, 8]),
        ([-1e20, 3, 1, 1e20], {}, [-1e20, 2, 2, 1e20]),
        ([3, 1], {"weights": [3, 1], "loss": "absolute"}, [3, 3]),
        ([3, 1], {"loss": "absolute"}, [1, 1]),
        ([3, 1], {"loss": "absolute", "increasing": False, "x": [2, 1]}, [1, 1]),
        ([3, 1], {"loss": "quantile", "tau": 1 - EPS}, [3, 3]),
        ([3, 1], {"loss": "quantile", "tau": 1e-300}, [1, 1]),
        ([4, 0], {"weights": [3, 1], "loss": "max"}, [3, 3]),
    ],
)
def test_known_isotonic_answers(y, options, expected):
    assert_allclose(tf.isotonic_regression(y, **options), expected, rtol=2 * EPS)


def test_the_known_unimodal_answer():
    y, expected = np.array([1, 3, 2, 5, 1, 2]), np.array([1, 2.5, 2.5, 5, 1.5, 1.5])
    assert_array_equal(tf.unimodal_regression(y), expected)
    assert_array_equal(tf.unimodal_regression(-y, peak=False), -expected)
