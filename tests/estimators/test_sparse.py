"""A sparse X gives the fit of the dense one, without becoming dense."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import Bounds

import taufit as tf
from oracles.sparse import assert_proved, full_design, least_objective
from support import fit_quietly


@pytest.fixture(autouse=True, params=["by the rule", "kept sparse"])
def storage(request, monkeypatch):
    """A small X is fitted as a dense copy, so each test also runs with that turned off."""
    if request.param == "kept sparse":
        monkeypatch.setattr("taufit._input.sparse._SMALL_ENTRIES", 0)
        monkeypatch.setattr("taufit._input.sparse._FULL_SHARE", 0.9)


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    X = rng.integers(1, 9, (400, 6)) * (rng.random((400, 6)) < 0.3)
    return X, X.sum(axis=1) + rng.normal(size=400)


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr"])
@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.float64])
@pytest.mark.parametrize("kind", [sp.coo_array, sp.coo_matrix])
def test_every_form_equals_dense(data, form, dtype, kind):
    X, y = data
    matrix = kind(X.astype(dtype)).asformat(form)
    fit, dense = (tf.quantile_regression(one, y, [0.63, 0.21]) for one in (matrix, X))
    np.testing.assert_allclose(fit.coef, dense.coef, rtol=1e-11)
    for model in fit, dense:
        np.testing.assert_allclose(model.predict(matrix), dense.predict(X), atol=1e-11)


def test_duplicates_unsorted_indices_and_stored_zeros(data):
    X, y = data
    columns = np.tile([5, 4, 3, 2, 1, 0] * 2, len(y))
    matrix = sp.csr_array((np.tile(X[:, ::-1] / 2, 2).ravel(), columns, 12 * np.arange(401)))
    fit = tf.quantile_regression(matrix, y, 0.31, fit_intercept=False)
    wanted = tf.quantile_regression(X, y, 0.31, fit_intercept=False)
    np.testing.assert_allclose(fit.coef, wanted.coef, rtol=1e-11)
    assert np.array_equal(matrix.indices, columns)


def test_wide_banded_design_with_an_aliased_column():
    rng = np.random.default_rng(1)
    knots, share = rng.integers(0, 5999, 60_000), rng.random(60_000)
    parts = np.c_[share, 1 - share].ravel(), np.c_[knots, knots + 1].ravel()
    X, y = sp.csr_array((*parts, 2 * np.arange(60_001))), rng.poisson(3, 60_000).astype(float)
    with pytest.warns(tf.CollinearityWarning, match="'x5999'$"):
        fit = tf.quantile_regression(X, y)
    assert_proved(fit, X, [np.zeros(len(y))], y)
    with pytest.raises(ValueError, match=r"summary works on a dense copy.*bootstrap"):
        fit.summary("ker")


def test_inference_equals_dense(data):
    X, y = data
    fit, dense = (tf.quantile_regression(one, y, 0.43) for one in (sp.csr_array(X), X))
    for options in {}, {"cluster": np.arange(400) % 40}, {"se": "boot", "seed": 1}:
        np.testing.assert_allclose(fit.summary(**options).std_err, dense.summary(**options).std_err)


def test_bootstrap_of_many_columns_stays_sparse():
    rng = np.random.default_rng(2)
    X, y = sp.random_array((2000, 120), density=0.03, random_state=rng), rng.normal(size=2000)
    boot = tf.quantile_regression(X, y).bootstrap(2, seed=3)
    refit = tf.quantile_regression(X.toarray(), y, weights=boot.multipliers(1))
    np.testing.assert_allclose(boot.draws[1], refit.coef, atol=1e-10)


def test_bad_input(data):
    X, y = data
    fit, bad = tf.quantile_regression(sp.csr_array(X), y), X.astype(float)
    bad[7, 2] = np.nan
    for call in fit.predict, lambda matrix: tf.quantile_regression(matrix, y):
        with pytest.raises(ValueError, match=r"X contains NaN.* row 7, column 2"):
            call(sp.csc_array(bad))
        with pytest.raises(ValueError, match="Complex"):
            call(sp.csr_array(X * 1j))
    for part, value in ("indices", 99), ("indptr", 0), ("indptr", -1):
        broken = sp.csr_array(X)
        getattr(broken, part)[-1] = value
        with pytest.raises(ValueError, match="not a valid sparse matrix"):
            tf.quantile_regression(broken, y)


@pytest.mark.parametrize(
    "call",
    [
        lambda X, y: tf.quantile_regression(X, y, method="pfn"),
        lambda X, y: tf.quantile_regression(X, y, start=np.ones(5)),
        lambda X, y: tf.quantile_regression(X, y, l1=0.01),
        lambda X, y: tf.quantile_regression(X, y, bounds=Bounds(0, 0.5)),
        lambda X, y: tf.quantile_regression(X, y, [0.4, 0.5], noncrossing=True),
        lambda X, y: tf.quantile_regression_many(X, np.c_[y, -y]),
    ],
)
@pytest.mark.parametrize("storage", ["by the rule"], indirect=True)
def test_other_options_and_functions_take_a_dense_copy(call):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 4)) * (rng.random((6000, 4)) < 0.5)
    y = X.sum(axis=1) + rng.normal(size=6000)
    sparse, dense = call(sp.csr_array(X), y), call(X, y)
    assert np.array_equal(sparse.coef, dense.coef)
    np.testing.assert_allclose(sparse.predict(sp.csr_array(X)), dense.predict(X), atol=1e-12)


def test_the_process_takes_a_dense_copy():
    X = np.random.default_rng(0).poisson(0.5, (60, 2)) * 1.0
    y = np.sin(np.arange(60))
    sparse, dense = tf.quantile_process(sp.csr_array(X), y), tf.quantile_process(X, y)
    assert np.array_equal(sparse.coef, dense.coef)


@pytest.mark.parametrize(("rows", "columns"), [(200, 15), (40, 90), (150, 700)])
@pytest.mark.parametrize("absorbing", [False, True])
@pytest.mark.parametrize("whole", [False, True])
def test_lasso_against_highs(rows, columns, absorbing, whole):
    rng = np.random.default_rng(4)
    X = sp.csr_array(rng.integers(1, 4, (rows, columns)) * (rng.random((rows, columns)) < 0.1))
    y, weights = X[:, :5].sum(axis=1) + rng.normal(size=rows), rng.integers(0, 3, rows)
    y, sets = y.round() if whole else y, [rng.integers(0, 1 + 7 * absorbing, rows)]
    l1 = np.r_[0, np.full(columns - 1, 0.02)]
    options = {"weights": weights, "l1": l1, "absorb": sets if absorbing else None}
    for given in [X, X.toarray()][: 1 + absorbing]:
        fit = tf.quantile_regression(given, y, [0.3, 0.5], **options)
        penalties = l1 * weights.sum()
        wanted = [least_objective(full_design(X, sets), y, t, weights, penalties) for t in fit.tau]
        np.testing.assert_allclose(fit.loss + weights.sum() * fit.penalty, wanted, rtol=1e-8)
        inside = np.abs(fit.dual @ X) < penalties - 1e-7
        assert inside.any()
        assert not fit.coef[:, -columns:][inside].any()
        assert np.array_equal(tf.QuantileFit.from_json(fit.to_json()).aic, fit.aic)
        for call in fit.summary, fit.bootstrap:
            with pytest.raises(ValueError, match="not offered for a fit with l1"):
                call()


@pytest.mark.parametrize("alpha", [0.0, 0.05])
def test_estimator(data, alpha):
    X, y = data
    model, dense = (tf.QuantileRegressor(0.43, alpha=alpha) for _ in range(2))
    predictions = model.fit(sp.csc_matrix(X), y).predict(sp.coo_array(X))
    np.testing.assert_allclose(predictions, dense.fit(X, y).predict(X), atol=1e-10)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("case", ["all", "reference", "weightless", "spanned", "spanning"])
def test_a_run_of_dummies_equals_dense(case, intercept):
    rng = np.random.default_rng(5)
    labels, x = rng.integers(0, 60, 900), rng.normal(size=(900, 2))
    y, weights = x.sum(axis=1) + labels + rng.normal(size=900), rng.random(900)
    weights[np.isin(labels, [7, 59])] *= case != "weightless"
    if case.startswith("spann"):
        x[:, int(case == "spanned")] = labels % 7
    X = np.c_[x[:, 0], np.eye(60)[labels][:, int(case == "reference") :], x[:, 1]]
    options = {"weights": weights, "fit_intercept": intercept}
    fit, dense = (fit_quietly(one, y, 0.37, **options) for one in (sp.csr_array(X), X))
    assert np.array_equal(fit.aliased, dense.aliased)
    assert fit.aic == pytest.approx(dense.aic)
    for name in "coef", "dual", "residuals":
        np.testing.assert_allclose(getattr(fit, name), getattr(dense, name), atol=1e-9)


def test_more_dummies_than_rows():
    rng = np.random.default_rng(8)
    X, y = np.eye(80)[rng.integers(0, 80, 40)], rng.normal(size=40)
    fit, dense = (fit_quietly(one, y, 0.37) for one in (sp.csr_array(X), X))
    np.testing.assert_allclose(fit.coef, dense.coef, atol=1e-12)


def tied_design(kind, rng, rows=600):
    """Return an X of zeros and ones, with which whole responses have many optima."""
    few, many = (np.eye(count)[rng.integers(0, count, rows)] for count in (8, 70))
    scattered = 1.0 * (rng.random((rows, 90)) < 0.03)
    return {
        "one factor": many,
        "dummies last": np.c_[few[:, 1:4], many],
        "dummies first": np.c_[many[:, 1:], few[:, 1:4]],
        "dummies between": np.c_[few[:, :2], many, few[:, 5]],
        "two factors": np.c_[few, many],
        "scattered": scattered,
    }[kind]


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("storage", ["kept sparse"], indirect=True)
@pytest.mark.parametrize(
    "kind",
    ["one factor", "dummies last", "dummies first", "dummies between", "two factors", "scattered"],
)
def test_of_several_optima_it_is_the_dense_one(kind, intercept):
    several = 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X, y = tied_design(kind, rng), rng.normal(size=600) * 3
        y, weights = y.round() if seed % 2 else y, rng.integers(0, 3, 600) if seed > 3 else None
        options = {"tau": [0.25, 0.5], "weights": weights, "fit_intercept": intercept}
        fit, dense = (fit_quietly(one, y, **options) for one in (sp.csr_array(X), X))
        np.testing.assert_allclose(fit.coef, dense.coef, atol=1e-9)
        np.testing.assert_allclose(fit.aic, dense.aic)
        assert np.array_equal(fit.unique, dense.unique)
        assert np.array_equal(fit.aliased, dense.aliased)
        several += np.count_nonzero(~dense.unique)
    assert several


@pytest.mark.parametrize("storage", ["kept sparse"], indirect=True)
@pytest.mark.parametrize(
    "options",
    [
        {"absorb": np.arange(600) % 30},
        {"absorb": [np.arange(600) % 8, np.arange(600) % 15]},
        {"l1": 1 / 1200},
    ],
)
def test_effects_or_a_penalty_choose_the_same_optimum_in_either_storage(options):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X, y = tied_design("scattered", rng)[:, :20], rng.poisson(4, 600)
        fit, dense = (fit_quietly(one, y, 0.5, **options) for one in (sp.csr_array(X), X))
        np.testing.assert_allclose(fit.coef, dense.coef, atol=1e-9)
        np.testing.assert_allclose(fit.residuals, dense.residuals, atol=1e-9)


@pytest.mark.parametrize("storage", ["kept sparse"], indirect=True)
@pytest.mark.parametrize("value", [np.nan, 7.0])
@pytest.mark.parametrize("name", ["residuals", "dual"])
def test_rows_that_have_changed_are_refused(data, name, value):
    X, y = data
    fit = tf.quantile_regression(sp.csr_array(X), y)
    y[3] = value
    with pytest.raises(ValueError, match="have changed since"):
        getattr(fit, name)


@pytest.mark.parametrize("l1", [0.0, 0.001])
def test_a_timestamp_is_not_taken_for_the_intercept(data, l1):
    X, y = data
    X = np.c_[X, np.arange(400) % 64 - 1.7e12]
    y = y + np.arange(400) % 64
    fit, dense = (tf.quantile_regression(one, y, 0.43, l1=l1) for one in (sp.csr_array(X), X))
    np.testing.assert_allclose(fit.coef, dense.coef, rtol=1e-9)


def test_lasso_with_effects_on_more_columns_than_can_be_factored():
    rng = np.random.default_rng(6)
    X, labels = rng.normal(size=(60, 5000)), np.arange(60) % 3
    y = 3 * X[:, 4321] + labels + rng.normal(size=60)
    fit = tf.quantile_regression(X, y, l1=0.15, absorb=labels)
    dummies, l1 = np.eye(3)[labels], np.r_[np.full(5000, 0.15), 0, 0, 0]
    dense = tf.quantile_regression(np.c_[X, dummies], y, l1=l1, fit_intercept=False)
    assert fit.loss + 60 * fit.penalty == pytest.approx(dense.loss + 60 * dense.penalty, rel=1e-10)


def test_a_copy_of_a_column_in_use_makes_the_lasso_not_unique():
    rng = np.random.default_rng(7)
    X = rng.normal(size=(101, 900))
    y = 3 * X[:, 0] + rng.normal(size=101)
    assert tf.quantile_regression(sp.csr_array(X), y, l1=0.15).unique
    assert not tf.quantile_regression(sp.csr_array(np.c_[X, X[:, 0]]), y, l1=0.15).unique


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("storage", ["by the rule"], indirect=True)
def test_a_tall_and_nearly_full_matrix_is_solved_as_dense(intercept):
    rng = np.random.default_rng(7)
    X = rng.integers(0, 3, (6000, 4)).astype(float)
    X[:, 2] = X[:, 1]
    y, weights = X.sum(axis=1) + rng.integers(0, 5, 6000), rng.integers(0, 3, 6000)
    options = {"weights": weights, "fit_intercept": intercept}
    fit, kept = (fit_quietly(sp.csr_array(X), y, 0.3, method=m, **options) for m in ("auto", "fn"))
    assert (fit.method, kept.method) == ("pfn", "fn")
    assert np.array_equal(fit.aliased, kept.aliased)
    assert fit.aic == pytest.approx(kept.aic)
    assert_proved(fit, X, [], y, weights)
    X[4000, 3] = np.nan
    with pytest.raises(ValueError, match="row 4000, column 3"):
        tf.quantile_regression(sp.csr_array(X), y)
