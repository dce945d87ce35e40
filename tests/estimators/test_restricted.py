"""Penalties, bounds and constraints: against HiGHS and R, by their proofs, and in use."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint

import taufit as tf
from oracles.restricted import Problem
from support import ROOT, assert_ctrl_c_stops, fit_quietly, noisy_plane, tied_counts

INF = np.inf
X, Y = noisy_plane(200, 3)
SUM_TO_ONE = LinearConstraint([0, 1, 1, 1], 1, 1)
METHODS = ["auto", "br", "fn", "pfn"]


@st.composite
def problems(draw):
    """Small problems, often with ties, collinear columns, p > n and redundant constraints."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    n, p = draw(st.sampled_from([1, 3, 10, 60])), draw(st.sampled_from([1, 3, 6, 40]))
    x = rng.integers(0, 3, (n, p)) * 1.0 if draw(st.booleans()) else rng.standard_normal((n, p))
    if p > 2 and draw(st.booleans()):
        x[:, 2] = x[:, 0] + x[:, 1] * draw(st.integers(0, 1))
    y = (x[:, :3].sum(axis=1) + rng.standard_t(3, n)).round(draw(st.sampled_from([0, 8])))
    options = {"fit_intercept": draw(st.booleans())}
    width, kinds = p + options["fit_intercept"], draw(st.integers(1, 7))
    if draw(st.booleans()):
        options["weights"] = np.append(1.0, rng.integers(0, 3, n - 1))
    if kinds & 1:
        options["l1"] = 10 ** rng.uniform(-3, -0.5) * rng.choice([0, 1, 1, 2], p)
    if kinds & 2:
        lower = rng.choice([-INF, 0, 0, -1, 0.25], width)
        options["bounds"] = Bounds(lower, rng.choice([INF, INF, 0.25, 1], width))
    if kinds & 4:
        lower = rng.choice([-INF, 0, 1], draw(st.integers(1, 4)))
        upper = np.maximum(lower, 0) + rng.choice([0, 1, INF], len(lower))
        options["constraints"] = LinearConstraint(
            rng.integers(-1, 2, (len(lower), width)), lower, upper
        )
    return x, y, draw(st.sampled_from([0.02, 0.37, 0.5, 0.9])), options


@given(problems(), st.sampled_from(METHODS))
def test_the_optimum_is_that_of_highs(drawn, method):
    x, y, tau, options = drawn
    problem = Problem(x, y, tau, **options)
    if (optimum := problem.optimum()) is None:
        with pytest.raises(ValueError, match="infeasible"):
            fit_quietly(x, y, tau, method=method, **options)
        return
    fit = fit_quietly(x, y, tau, method=method, **options)
    problem.assert_certified(fit)
    assert problem.objective(fit.coef) == pytest.approx(optimum, rel=1e-8, abs=1e-8)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("make", [noisy_plane, tied_counts])
def test_tall_data_is_certified_by_every_method(make, method):
    x, y = make(20_000, 3)
    x = np.column_stack([x, x[:, 0] + x[:, 1]])
    options = {
        "l1": 0.01,
        "bounds": Bounds([-INF, 0, 0, 0, 0], [INF, 0.125, INF, INF, INF]),
        "constraints": LinearConstraint([0, 1, 1, 1, 1], 1, 1),
    }
    Problem(x, y, 0.8, **options).assert_certified(
        tf.quantile_regression(x, y, 0.8, method=method, **options)
    )


@pytest.mark.parametrize(
    "options", [{"l1": 0.05}, {"bounds": Bounds(0), "constraints": SUM_TO_ONE}]
)
def test_preprocessing_keeps_its_narrow_band_and_its_bits(options):
    x, y = noisy_plane(200_000, 3)
    fit, other = (tf.quantile_regression(x, y, threads=k, **options) for k in (1, 2))
    assert fit.method == "pfn"
    assert 0 < fit.band_size < 40_000
    assert fit.passes <= 2
    assert_array_equal(fit.coef, other.coef)


def test_r():
    barro = pd.read_csv(ROOT / "tests/reference/barro.csv")
    x, y = barro.drop(columns="y.net"), barro["y.net"]
    slopes = np.append(0, np.ones(x.shape[1]))
    limits = {
        "bounds": Bounds(np.where(slopes, -0.01, -INF)),
        "constraints": LinearConstraint(slopes, ub=0.05),
    }
    for tau, penalty, *coef in pd.read_csv(ROOT / "tests/reference/restricted.csv").to_numpy():
        options = {"l1": penalty / (2 * len(y))} if penalty else limits
        assert_allclose(tf.quantile_regression(x, y, tau, **options).coef, coef, atol=1e-7)


def test_negating_a_column_negates_its_coefficient_and_nothing_else():
    fit = tf.quantile_regression(X, Y, 0.9, l1=0.03)
    flipped = tf.quantile_regression(X * [-1, 1, 1], Y, 0.9, l1=0.03)
    assert fit.coef[1] != 0
    assert_allclose(flipped.coef, fit.coef * [1, -1, 1, 1], rtol=1e-13)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    "options", [{"l1": 0.1}, {"l1": 0.02, "bounds": Bounds(0)}, {"bounds": Bounds(0)}]
)
def test_more_columns_than_any_square_matrix_could_hold(options, order):
    rng = np.random.default_rng(1)
    x = np.asarray(rng.standard_normal((40, 6000)), order=order)
    y = 3 * x[:, 5000] + rng.standard_normal(40)
    fit = tf.quantile_regression(x, y, **options)
    Problem(x, y, 0.5, **options).assert_certified(fit)
    assert 0 < np.count_nonzero(fit.coef) <= 40
    x[7, 5999] = np.nan
    with pytest.raises(ValueError, match="NaN or a missing value at row 7, column 5999"):
        tf.quantile_regression(x, y, **options)


@pytest.mark.parametrize("scale", [1e-150, 1e-7, 1e9, 1e150])
def test_units_change_nothing(scale):
    def fit(units, of_y, weight):
        per = np.append(1, units) / of_y
        options = {
            "l1": 0.02 * units,
            "bounds": Bounds(np.array([0.5, 0.4, 0, -INF]) / per),
            "constraints": LinearConstraint(SUM_TO_ONE.A * per * weight, weight, weight),
        }
        weights = np.full(len(Y), weight)
        return (
            tf.quantile_regression(X * units, Y * of_y, 0.3, weights=weights, **options).coef * per
        )

    expected = fit(np.ones(3), 1.0, 1.0)
    assert_allclose(fit(np.array([scale, 1, 1 / scale]), 1.0, scale), expected, rtol=1e-11)
    assert_allclose(fit(np.ones(3), scale, 1 / scale), expected, rtol=1e-11)


def test_a_constraint_identifies_the_last_dummy():
    groups = np.arange(201) % 3
    y = np.append(Y, 0) + groups
    fit = tf.quantile_regression(
        np.eye(3)[groups], y, constraints=LinearConstraint([0, 1, 1, 1], 0, 0)
    )
    medians = np.array([np.median(y[groups == group]) for group in range(3)])
    assert_allclose(fit.coef, [medians.mean(), *(medians - medians.mean())], rtol=1e-12)
    assert fit.unique
    assert not fit.aliased.any()


def test_a_column_that_nothing_identifies_is_aliased():
    with pytest.warns(tf.CollinearityWarning, match="'x3'$") as caught:
        fit = tf.quantile_regression(X[:, [0, 1, 2, 0]], Y, l1=[0, 0.1, 0.1, 0])
    assert caught[0].filename == __file__
    assert_allclose(fit.coef[:4], tf.quantile_regression(X, Y, l1=[0, 0.1, 0.1]).coef)


def test_a_multiplier_is_the_price_of_its_limit():
    def fit(total):
        rows = [
            LinearConstraint(sparse.csr_array([[1, 0, 0, 0]]), ub=99),
            LinearConstraint(SUM_TO_ONE.A, ub=total),
        ]
        return tf.quantile_regression(X, Y, constraints=rows)

    assert_allclose(
        fit(1).constraint_multipliers, [0, (fit(1 + 1e-6).loss - fit(1).loss) / 1e-6], 1e-6
    )


def test_levels_a_formula_and_a_start():
    frame = pd.DataFrame(X, columns=list("abc")).assign(y=Y)
    options = {"l1": [0.0, 0.05, 1.0], "bounds": Bounds(ub=[INF, 0.5, INF, INF])}
    fit = tf.rq("y ~ a + b + c", frame, [0.8, 0.3], start=np.ones(4), **options)
    for level, tau in enumerate(fit.tau):
        alone = tf.quantile_regression(X, Y, tau, **options)
        assert (alone.coef[1], alone.coef[3]) == (0.5, 0)
        assert_allclose(fit.coef[level], alone.coef, rtol=1e-12)
        assert_allclose(fit.dual[level], alone.dual, atol=1e-11)
        assert_array_equal(fit.basis[level], alone.basis)
        assert fit.penalty[level] == pytest.approx(0.05 * abs(alone.coef[2]))
    assert_allclose(fit.predict(frame, rearrange=False), Y[:, None] - fit.residuals.T, atol=1e-12)


def test_the_criteria_count_free_coefficients():
    for options, count in ({"l1": [0, 0, 9]}, 3), ({"constraints": SUM_TO_ONE}, 3), ({"l1": 9}, 1):
        fit = tf.quantile_regression(X, Y, **options)
        assert fit.aic == pytest.approx(2 * count - 2 * fit.loglik)
        assert fit.bic == pytest.approx(np.log(200) * count - 2 * fit.loglik)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"l1": 0.01}, "with l1.*chosen columns"),
        ({"constraints": SUM_TO_ONE}, "constraints bind"),
        ({"tau": [0.5, 0.51], "noncrossing": True}, "noncrossing binds"),
    ],
)
def test_standard_errors_are_refused_also_after_saving(options, reason):
    fit = tf.quantile_regression(X, Y, **options)
    for copy in fit, pickle.loads(pickle.dumps(fit)), tf.QuantileFit.from_json(fit.to_json()):
        assert_array_equal(copy.predict(X), fit.predict(X))
        assert_array_equal(copy.constraint_multipliers, fit.constraint_multipliers)
        assert_array_equal(copy.crossing_multipliers, fit.crossing_multipliers)
        assert_array_equal(copy.bic, fit.bic)
        assert repr(copy) == repr(fit)
        for inference in copy.summary, copy.bootstrap:
            with pytest.raises(ValueError, match=reason):
                inference()
    with pytest.raises(ValueError, match="damaged"):
        tf.QuantileFit.from_json(fit.to_json().replace('"l1": [', '"l1": [1, '))


@pytest.mark.parametrize("se", ["nid", "rank"])
def test_limits_that_do_not_bind_leave_the_standard_errors(se):
    fit = tf.quantile_regression(X, Y, bounds=Bounds(-50, 1e300))
    assert not fit.binding
    assert_allclose(
        fit.summary(se).upper, tf.quantile_regression(X, Y).summary(se).upper, rtol=1e-9
    )


def test_changed_rows_are_noticed():
    x = X.copy()
    fit = tf.quantile_regression(x, Y, l1=0.01)
    x[3, 0] += 1
    with pytest.raises(ValueError, match="changed"):
        _ = fit.dual


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"l1": -1}, "l1 must be finite and not negative"),
        ({"l1": [0, np.nan, 0]}, r"l1\[1\]"),
        ({"l1": [1, 1, 1, 1]}, "each of the 3 column"),
        ({"l1": "big"}, "l1"),
        ({"l1": 1, "weights": np.full(200, np.nan)}, "weights contains NaN"),
        ({"l1": 1, "weights": np.zeros(200)}, "all zero"),
        ({"bounds": (0, 1)}, "scipy.optimize.Bounds"),
        ({"bounds": Bounds([0, 0, 0])}, "the intercept is the first"),
        ({"bounds": Bounds(np.nan)}, "NaN"),
        ({"bounds": Bounds([0, 0, 2, 0], 1)}, "infeasible: no value of 'x1'"),
        ({"constraints": {"type": "eq"}}, "LinearConstraint"),
        ({"constraints": LinearConstraint([1, 1, 1], 0)}, "4 coefficient"),
        ({"constraints": LinearConstraint([1, 1, 1, INF], 0)}, "A contains infinity"),
        ({"constraints": LinearConstraint([0, 0, 0, 0], 1)}, "infeasible"),
        ({"constraints": SUM_TO_ONE, "bounds": Bounds(0.34)}, r"within the bounds meet row\(s\) 0"),
        (
            {"constraints": [SUM_TO_ONE, LinearConstraint([[1, 0, 0, 0], [0, 2, 2, 2]], 2 + 1e-9)]},
            r"infeasible: no coefficients meet row\(s\) 0, 2",
        ),
        ({"noncrossing": True}, "two or more levels"),
        ({"noncrossing": True, "tau": [0.2, 0.5], "l1": 1, "penalty": "mcp"}, "with penalty"),
    ],
)
def test_bad_options_are_refused_by_name(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tf.quantile_regression(X, Y, **options)


def test_ctrl_c():
    call = "tf.lasso_path(X, y, l1=2000, ratio=1e-5, threads=1)"
    assert_ctrl_c_stops(
        "X, y = noisy_plane(4000, 1000)", call, "tf.quantile_regression(X[:, 0], y, l1=1)"
    )


@pytest.mark.parametrize("rows", [80, 400])
def test_a_dense_solution_with_many_bounds(rows):
    x, y = noisy_plane(rows, 120)
    options = {"l1": 1e-4, "bounds": Bounds(-0.25, 0.5)}
    Problem(x, y, 0.2, **options).assert_certified(tf.quantile_regression(x, y, 0.2, **options))


def test_tracking_an_index_of_more_assets_than_days_takes_few_pivots():
    returns = 0.02 * np.random.default_rng(0).standard_normal((50, 200))
    limits = {"bounds": Bounds(0, 0.1), "constraints": LinearConstraint(np.ones(200), 1, 1)}
    fit = tf.quantile_regression(returns, returns.mean(axis=1), fit_intercept=False, **limits)
    assert fit.loss < 1e-13
    assert fit.coef.sum() == pytest.approx(1, rel=1e-12)
    assert fit.pivots < 1000


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        (Bounds(0), Bounds([-INF, 0, 0, 0])),
        (Bounds(0, 1), Bounds([-INF, 0, 0, 0], [INF, 1, 1, 1])),
        (Bounds(0, [-60, 1, 1, 1]), Bounds([-INF, 0, 0, 0], [-60, 1, 1, 1])),
    ],
)
def test_one_bound_for_all_spares_the_intercept(given, meant):
    fit, full = (tf.quantile_regression(X, Y - 50, [0.1, 0.9], bounds=b) for b in (given, meant))
    assert fit.coef.tolist() == full.coef.tolist()
    assert np.all(fit.coef[:, 0] < 0)


def test_a_bound_for_each_coefficient_includes_the_intercept():
    assert tf.quantile_regression(X, Y - 50, bounds=Bounds(np.zeros(4))).coef[0] == 0
