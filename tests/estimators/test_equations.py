"""Constraints that are written in the names of the terms, against the same ones as matrices."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import LinearConstraint

import taufit as tf
from oracles.restricted import Problem

INF = np.inf
RNG = np.random.default_rng(0)
DATA = pd.DataFrame({"a": RNG.normal(size=90), "b": RNG.normal(size=90)})
DATA["g"] = np.array(["a", "b", "c>=1, d"])[np.arange(90) % 3]
DATA["y"] = 2 * DATA.b - DATA.a - np.arange(90) % 3 + RNG.normal(size=90)
X = DATA[["a", "b"]]


@pytest.mark.parametrize(
    ("text", "matrix", "lower", "upper"),
    [
        ("a + b = 2", [0, 1, 1], 2, 2),
        ("a==b", [0, 1, -1], 0, 0),
        ("a >= -0.5", [0, 1, 0], -0.5, INF),
        ("-a <= 1e-1", [0, -1, 0], -INF, 0.1),
        ("2 * (a - 1) >= b / 4 + -Intercept", [1, 2, -0.25], 2, INF),
        ("a / -2 + b * -3 = -1.5E+1", [0, -0.5, -3], -15, -15),
        ("-0.5 <= a <= b", [[0, -1, 0], [0, 1, -1]], -INF, [0.5, 0]),
        (["a + b = 1", "a >= 0"], [[0, 1, 1], [0, 1, 0]], [1, 0], [1, INF]),
        ("a + b = 1, a >= 0", [[0, 1, 1], [0, 1, 0]], [1, 0], [1, INF]),
        ((LinearConstraint([0, 1, 1], 1, 1), "a >= 0"), [[0, 1, 1], [0, 1, 0]], [1, 0], [1, INF]),
    ],
)
def test_text_is_the_same_as_its_matrix(text, matrix, lower, upper):
    same = LinearConstraint(matrix, lower, upper)
    problem = Problem(X.to_numpy(), DATA.y, 0.3, constraints=same)
    for fit in (
        tf.rq("y ~ a + b", DATA, 0.3, constraints=text),
        tf.quantile_regression(X, DATA.y, 0.3, constraints=text),
    ):
        assert fit.binding
        assert fit.loss == pytest.approx(problem.optimum(), rel=1e-9)
        problem.assert_certified(fit)


def test_the_columns_of_an_array_are_x0_and_so_on():
    fit = tf.quantile_regression(X.to_numpy(), DATA.y, fit_intercept=False, constraints="x0 = x1")
    assert_allclose(fit.coef[0], fit.coef[1])


def test_awkward_names():
    limits = ["g[T.b] = 1", "b:a >= 3", "`g[T.c>=1, d]` <= -4"]
    fit = tf.rq("y ~ a:b + g", DATA, constraints=limits)
    coef = dict(zip(fit.names, fit.coef, strict=True))
    assert_allclose([coef["g[T.b]"], coef["a:b"], coef["g[T.c>=1, d]"]], [1, 3, -4])
    fit = tf.rq("y ~ g + I(1 * (a >= 0))", DATA, constraints="I(1 * (a >= 0)) = 2 * g[T.b]")
    coef = dict(zip(fit.names, fit.coef, strict=True))
    assert_allclose(coef["I(1 * (a >= 0))"], 2 * coef["g[T.b]"])
    frame = X.set_axis(["price ($)", "b"], axis=1)
    fit = tf.quantile_regression(frame, DATA.y, constraints="`price ($)` >= 0")
    assert_allclose(fit.coef[1], 0, atol=1e-14)


def test_a_factor_stands_for_each_of_its_columns():
    fit = tf.rq("y ~ g", DATA, constraints="g >= 1")
    same = tf.rq("y ~ g", DATA, constraints=LinearConstraint(np.eye(3)[1:], 1))
    assert_array_equal(fit.coef, same.coef)
    assert_array_equal(fit.constraint_multipliers, same.constraint_multipliers)


def test_a_wald_test_reads_the_same_signs_and_exponents():
    summary = tf.rq("y ~ a + b", DATA).summary()
    text, matrix = summary.wald_test("a = -1e0, -b = -2"), summary.wald_test(np.eye(3)[1:], [-1, 2])
    assert text.statistic == pytest.approx(matrix.statistic)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a + b", "must compare its sides"),
        ("", "must compare its sides"),
        ("a > 0", "must compare its sides"),
        ("a != 0", "must compare its sides"),
        ("a >=", "lacks a side"),
        (",", "names no coefficient"),
        ("z >= 0", "'z'"),
        ("a * b = 1", "linear"),
        ("a / 0 = 1", "linear"),
        ("(a >= 1", "linear"),
        ("a >= 1e999", "constraints"),
        ("1 = 2", "infeasible"),
        ("1 <= a <= 0", "infeasible"),
    ],
)
def test_bad_text_is_named(text, message):
    with pytest.raises(ValueError, match=message):
        tf.rq("y ~ a + b", DATA, constraints=text)
