"""The search of nonlinear quantile regression, against nlrq, linear fits and direct searches."""

import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import Bounds, minimize_scalar

import taufit as tf
from support import ROOT

nlrq = tf.nonlinear_quantile_regression
ROWS = pd.read_csv(ROOT / "tests/reference/nonlinear-rows.csv")
FITS = pd.read_csv(ROOT / "tests/reference/nonlinear.csv")


def saturation(x, top, half):
    return top * x / (half + x)


def saturation_slopes(x, top, half):
    return np.column_stack([x / (half + x), -top * x / (half + x) ** 2])


def logistic(x, top, middle, width):
    return top / (1 + np.exp((middle - x) / width))


CURVES = {
    "puromycin": saturation,
    "logistic": logistic,
    "chicks": logistic,
    "gompertz": lambda x, a, b, c: a * np.exp(-b * np.exp(-c * x)),
    "biexponential": lambda x, a, b, c, d: a * np.exp(-b * x) + c * np.exp(-d * x),
}


def rows(problem):
    own = ROWS[ROWS.problem == problem]
    return own.x.to_numpy(), own.y.to_numpy()


def numbers(text):
    return np.array(text.split(), float)


def loss(residuals, tau=0.5):
    return residuals @ (tau - (residuals < 0))


CONC, RATE = rows("puromycin")


@pytest.mark.parametrize("r", list(FITS.itertuples()), ids=lambda r: f"{r.problem} {r.tau}")
def test_the_loss_is_no_more_than_that_of_nlrq(r):
    f, (x, y) = CURVES[r.problem], rows(r.problem)
    fit = nlrq(f, x, y, r.tau, start=numbers(r.start))
    assert fit.loss == pytest.approx(loss(y - f(x, *fit.coef), r.tau), rel=1e-12)
    assert fit.loss <= r.loss * (1 + 1e-11)
    if fit.loss > r.loss * (1 - 1e-8):
        assert_allclose(fit.coef, numbers(r.coef), rtol=1e-5)
    moves = 1 + 1e-6 * np.random.default_rng(0).normal(size=(200, len(fit.coef)))
    assert min(loss(y - f(x, *fit.coef * move), r.tau) for move in moves) > fit.loss * (1 - 1e-11)


def test_puromycin():
    fit = nlrq(saturation, CONC, RATE, start=[200, 0.1])
    assert fit.names == ["top", "half"]
    assert_allclose([*fit.coef, fit.loss], [215.448, 0.07168, 43.0019], rtol=1e-4)
    assert np.count_nonzero(fit.residuals == 0) == 2


@pytest.mark.parametrize("problem", ["puromycin", "logistic", "gompertz", "biexponential"])
def test_poor_starts_reach_the_same_loss(problem):
    r = FITS[(FITS.problem == problem) & (FITS.tau == 0.5)].iloc[0]
    start, rng = numbers(r.start), np.random.default_rng(1)
    for poor in [None, *(start * 10 ** rng.uniform(-1, 1, (5, len(start))))]:
        assert nlrq(CURVES[problem], *rows(problem), start=poor).loss <= r.loss * (1 + 1e-9)


@pytest.mark.parametrize("start", [[1, 1], [0, 0]])
def test_a_start_on_a_plateau(start):
    x = np.linspace(80, 800, 14)
    fit = nlrq(lambda x, a, b: a * (1 - np.exp(-b * x)), x, 240 * -np.expm1(-x / 900), start=start)
    assert_allclose(fit.coef, [240, 1 / 900])


@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-12, 1e12), (1e15, 1e-9), (1e-100, 1e100)])
def test_units_change_nothing(x_unit, y_unit):
    units = np.array([y_unit, x_unit])
    plain = nlrq(saturation, CONC, RATE, start=[100, 1])
    fit = nlrq(saturation, CONC * x_unit, RATE * y_unit, start=[100, 1] * units)
    assert_allclose(fit.coef / units, plain.coef, rtol=1e-9)
    assert_allclose(fit.summary().std_err / units, plain.summary().std_err, rtol=1e-5)


@pytest.mark.parametrize("middle", [1e-14, 0.0, 1.7e9])
def test_a_parameters_size_need_not_be_its_scale(middle):
    x, y = rows("logistic")
    plain = nlrq(logistic, x, y, start=[3, 0, 1])
    fit = nlrq(logistic, 100 * x + middle, y, start=[3, middle, 100])
    assert_allclose((fit.coef - [0, middle, 0]) / [1, 100, 100], plain.coef, rtol=1e-6)
    assert_allclose(fit.summary().std_err / [1, 100, 100], plain.summary().std_err, rtol=1e-3)


def test_an_optimum_that_is_not_a_vertex():
    # The loss is (a^2 + (b - 1)^2 + 1 + (a - 2)^2 + (b - 3)^2 + 1) / 2: no row is ever on the fit.
    def bowls(x, a, b):
        return (a - x) ** 2 + (b - x - 1) ** 2

    fit = nlrq(bowls, [0, 2], [-1, -1], start=[30, -7])
    assert_allclose(fit.coef, [1, 2], atol=1e-5)
    assert fit.loss == pytest.approx(3, rel=1e-11)


def test_noisy_decays_match_a_profile_of_exact_linear_fits():
    rng, x, off_vertex = np.random.default_rng(0), np.linspace(0, 4, 15), 0
    for y in 3 * np.exp(-x) + rng.normal(0, 0.4, (40, 15)):

        def profile(rate, y=y):
            return tf.quantile_regression(np.exp(-rate * x), y, fit_intercept=False).loss

        fit = nlrq(lambda x, a, rate: a * np.exp(-rate * x), x, y)
        near = fit.coef[1] * np.array([0.999, 1.001])
        assert fit.loss <= minimize_scalar(profile, bounds=near).fun * (1 + 1e-10)
        off_vertex += np.count_nonzero(np.abs(fit.residuals) < 1e-8) < 2
    assert off_vertex


def test_a_kink_in_f():
    x = np.arange(41.0)
    y = 2 + 3 * np.maximum(x - 17.5, 0) + np.where(x % 7 == 3, 20, 0)
    fit = nlrq(lambda x, a, b, knot: a + b * np.maximum(x - knot, 0), x, y, start=[0, 1, 10])
    assert_allclose(fit.coef, [2, 3, 17.5])


def test_an_exact_curve_is_recovered():
    x = np.linspace(0, 10, 50)
    fit = nlrq(
        CURVES["biexponential"], x, 5 * np.exp(-2 * x) + np.exp(-0.1 * x), start=[1, 3, 1, 0]
    )
    assert_allclose(fit.coef, [5, 2, 1, 0.1], rtol=1e-10)


def test_nan_at_a_trial_point_only_shortens_the_step():
    x, seen = np.linspace(1, 5, 60), []
    y = 2 * np.sqrt(x - 0.99) + np.random.default_rng(0).normal(0, 0.01, 60)

    def root(x, a, edge):
        seen.append(edge)
        return a * np.sqrt(x - edge)

    assert_allclose(nlrq(root, x, y, start=[10, -20]).coef, [2, 0.99], rtol=0.01)
    assert max(seen) > 1


def test_an_overflow_in_math_only_shortens_the_step():
    fit = nlrq(lambda x, a: math.exp(a) * x, [1, 2, 3], [1, 2, 3], start=[-12])
    assert fit.coef == pytest.approx([0], abs=1e-12)


def test_an_optimum_at_the_edge_of_f_needs_bounds():
    def root(x, a, b):
        return a + np.sqrt(b) ** 2 * x

    x, y = np.arange(9.0), -np.arange(9.0)
    with pytest.raises(tf.SolverError, match=r"did not converge.*NaN or infinite just beyond"):
        nlrq(root, x, y)
    assert_allclose(nlrq(root, x, y, bounds=([-np.inf, 0], np.inf)).coef, [-4, 0])


@pytest.mark.parametrize("bounds", [([0, 0], [205, 1]), Bounds(0, [205, 1])])
def test_bounds_hold_at_every_call(bounds):
    def guarded(x, top, half):
        assert 0 <= top <= 205
        assert 0 <= half <= 1
        return saturation(x, top, half)

    fit = nlrq(guarded, CONC, RATE, start=[300, 0], bounds=bounds)
    held = nlrq(lambda x, half: saturation(x, 205, half), CONC, RATE, start=0.1)
    assert (fit.coef[0], fit.binding, fit.loss) == (205, True, pytest.approx(held.loss))
    with pytest.raises(tf.NotOfferedError, match="where bounds bind"):
        fit.summary()


def test_equal_bounds_fix_a_parameter():
    x, y = rows("chicks")
    fit = nlrq(logistic, x, y, start=[300, 15, 6], bounds=([300, 0, 0], [300, 99, 99]))
    held = nlrq(lambda x, middle, width: logistic(x, 300, middle, width), x, y, start=[15, 6])
    assert_allclose(fit.coef, [300, *held.coef])
    assert_allclose(fit.summary().std_err, [np.nan, *held.summary().std_err], rtol=1e-6)


@pytest.mark.parametrize(
    "f",
    [
        lambda x, top, half, extra: saturation(x, top * extra, half),
        lambda x, top, half, extra: saturation(x, top, half + extra),
        lambda x, top, half, extra: saturation(x, top, half),
    ],
)
def test_an_unidentified_parameter_is_named(f):
    with pytest.warns(tf.CollinearityWarning, match="do not determine 'extra'"):
        fit = nlrq(f, CONC, RATE, start=[200, 0.1, 0.5])
    assert fit.loss == pytest.approx(43.0019, abs=1e-4)
    assert fit.aliased.tolist() == np.isnan(fit.summary().std_err).tolist() == [False, False, True]


def test_weights_are_repeats():
    (x, y), start = rows("chicks"), [300, 15, 6]
    counts = np.arange(len(x)) % 4
    fit = nlrq(logistic, x, y, 0.7, start=start, weights=counts)
    repeated = nlrq(logistic, x.repeat(counts), y.repeat(counts), 0.7, start=start)
    assert_allclose([*fit.coef, fit.loss], [*repeated.coef, repeated.loss])


def test_levels_are_separate_fits_in_the_order_given():
    fit = nlrq(saturation, CONC, RATE, [0.8, 0.3], start={"half": 0.1, "top": 200})
    for tau, coef in zip(fit.tau, fit.coef, strict=True):
        assert_array_equal(coef, nlrq(saturation, CONC, RATE, tau, start=[200, 0.1]).coef)
    for start in (fit, fit.coef):
        assert_allclose(nlrq(saturation, CONC, RATE, [0.8, 0.3], start=start).loss, fit.loss)


def test_a_given_jacobian_is_used_and_checked():
    fit = nlrq(saturation, CONC, RATE, start=[200, 0.1], jac=saturation_slopes)
    assert_allclose(fit.coef, nlrq(saturation, CONC, RATE, start=[200, 0.1]).coef)
    for change, message in [
        (lambda found: found * [1, -1], "not the derivative of f by 'half'"),
        (np.transpose, r"jac must return shape \(12, 2\)"),
        (lambda found: found * [np.nan, 1], "jac is not finite at row 0 for 'top'"),
    ]:
        with pytest.raises(ValueError, match=message):
            nlrq(saturation, CONC, RATE, jac=lambda *at, g=change: g(saturation_slopes(*at)))


def test_too_few_steps_are_an_error():
    with pytest.raises(tf.SolverError, match=r"tau = 0.5 did not converge.*after 2 steps"):
        nlrq(logistic, *rows("chicks"), start=[30, 5, 20], max_steps=2)


def test_what_f_raises_is_passed_on_with_the_parameters():
    def broken(x, a):
        raise KeyError("dose")

    with pytest.raises(KeyError) as caught:
        nlrq(broken, CONC, RATE, start=[2])
    assert caught.value.__notes__ == ["f raised this at a = 2"]


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"f": 3}, TypeError, "f must be a function"),
        ({"f": lambda x: x, "start": None}, ValueError, "no parameter"),
        ({"f": lambda x, *b: x, "start": None}, TypeError, "start is needed"),
        ({"f": lambda x, a, b: None}, TypeError, "real numbers, but returned None"),
        ({"f": lambda x, a, b: 1j * x}, TypeError, "complex128"),
        ({"f": lambda x, a, b: x[1:]}, ValueError, r"12 rows, but returned shape \(11,\)"),
        ({"f": lambda x, a, b: np.log(b - x)}, ValueError, "NaN at row 4 for the start a = 200"),
        ({"f": lambda x, a, b: x.__imul__(a)}, ValueError, "read-only"),
        ({"start": [1]}, ValueError, r"start has 1 value\(s\), but f takes \['top', 'half'\]"),
        ({"start": {"top": 1, "k": 1}}, ValueError, "start has the keys"),
        ({"start": [1, np.nan]}, ValueError, "start contains NaN"),
        ({"start": np.ones((3, 2))}, ValueError, "start must have shape"),
        ({"bounds": 1}, TypeError, "bounds must be a pair"),
        ({"bounds": ([0, 0, 0], 1)}, ValueError, "each side of bounds"),
        ({"bounds": ([0, 2], 1)}, ValueError, "no value of 'half'"),
        ({"jac": "2-point"}, TypeError, "jac must be a function"),
        ({"x": CONC[1:]}, ValueError, "11 rows"),
        ({"x": CONC * np.nan}, ValueError, "X contains NaN"),
        ({"y": RATE * np.inf}, ValueError, "y contains infinity"),
        ({"weights": -RATE}, ValueError, "weights contains a negative"),
    ],
)
def test_bad_input_is_named(changes, error, message):
    with pytest.raises(error, match=message):
        nlrq(**{"f": saturation, "x": CONC, "y": RATE, "start": [200, 0.1]} | changes)
