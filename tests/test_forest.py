"""`QuantileForestRegressor` against the definition of its weights."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestRegressor
from sklearn.utils import estimator_checks

import taufit as tf

RNG = np.random.default_rng(0)
X, NEW = RNG.random((600, 3)), RNG.random((300, 3))
Y = 3 * X[:, 0] + (0.5 + X[:, 1]) * RNG.normal(size=600)
LEVELS = [0.9, 0.1, 0.5, 0.5, 1e-9, 1 - 1e-9]
WEIGHTS = {
    "none": None,
    "counts": np.arange(600) % 3,
    "skewed": RNG.lognormal(0, 2, 600),
    "one huge": np.where(np.arange(600) == 7, 1e8, 1.0),
}


def forest(tau=LEVELS, **options):
    defaults = {"n_estimators": 6, "random_state": 0, "n_jobs": 1}
    return tf.QuantileForestRegressor(tau, **defaults | options)


def by_definition(shared, y, weights, levels):
    """Return one row's quantiles, from whether each training row shares its leaf in each tree."""
    mass = shared * (1.0 if weights is None else weights[:, None])
    order = np.argsort(y)
    cdf = np.cumsum((mass / mass.sum(axis=0)).mean(axis=1)[order])
    return y[order][np.searchsorted(cdf, np.array(levels) * (1 - 1e-13))]


@estimator_checks.parametrize_with_checks([tf.QuantileForestRegressor(n_estimators=8, n_jobs=1)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_scikit_learn_check_of_column_names():
    estimator_checks.check_dataframe_column_names_consistency("ours", forest(0.5))


# One level in leaves of hundreds of rows is found by bisection.
@pytest.mark.parametrize(("depth", "levels"), [(None, LEVELS), (1, [0.3]), (1, LEVELS)])
@pytest.mark.parametrize("weights", WEIGHTS.values(), ids=WEIGHTS)
@pytest.mark.parametrize("y", [Y, Y.round()], ids=["distinct", "tied"])
def test_quantiles_in_and_out_of_bag_follow_the_definition(y, weights, depth, levels):
    model = forest(levels, n_estimators=16, max_depth=depth).fit(X, y, weights)
    leaves, rows = model.apply(X), np.arange(1, 600, 6)
    expected = [by_definition(leaves == row, y, weights, levels) for row in model.apply(NEW[::5])]
    assert_array_equal(model.predict(NEW)[::5], expected)

    drawn = np.empty((600, 16), bool)
    drawn[model._trees.order] = np.unpackbits(model._trees.in_bag, axis=1, bitorder="little").T
    others = [(leaves == leaves[i])[:, ~drawn[i]] & (np.arange(600) != i)[:, None] for i in rows]
    expected = [by_definition(shared, y, weights, levels) for shared in others]
    assert_array_equal(model.oob_predict()[rows], expected)


def test_the_trees_are_scikit_learns():
    y, options = (Y * 64).round(), {"bootstrap": False, "max_features": 2, "min_samples_leaf": 20}
    ours = forest(**options).fit(X, y)
    theirs = RandomForestRegressor(6, random_state=0, **options).fit(X, y)
    assert_array_equal(ours.apply(X), theirs.apply(X))
    assert_allclose(ours.feature_importances_, theirs.feature_importances_)


@pytest.mark.parametrize("rows", [1, 10, 20_000])
def test_without_a_split_it_is_the_sample_quantile(rows):
    y, levels = np.random.default_rng(1).normal(size=rows), np.arange(1, 20) / 20
    model = forest(levels, n_estimators=7).fit(np.zeros((rows, 1)), y)
    assert_array_equal(model.predict([[3]])[0], tf.quantile(y, levels))


def test_a_row_never_sees_its_own_response():
    model = forest(n_estimators=20, min_samples_leaf=1, oob_score=True).fit(X, Y)
    assert not (Y[:, None] == model.oob_prediction_).any()
    assert (Y[:, None] == model.predict(X)).any(axis=1).mean() > 0.3
    losses = tf.pinball_loss(Y, model.oob_prediction_, LEVELS)
    null = tf.pinball_loss(Y, np.tile(tf.quantile(Y, LEVELS), (600, 1)), LEVELS)
    assert model.oob_score_ == pytest.approx(np.mean(1 - losses / null))


def test_rows_drawn_for_every_tree_are_reported():
    with pytest.warns(UserWarning, match="drawn for every tree"):
        model = forest(0.5, n_estimators=1, oob_score=True).fit(X, Y)
    assert 150 < np.isnan(model.oob_prediction_).sum() < 300
    assert np.isfinite(model.oob_score_)


def test_default_quantiles_are_calibrated():
    rng = np.random.default_rng(2)
    x = rng.random((12_000, 3))
    y = 3 * x[:, 0] + (0.5 + x[:, 1]) * rng.normal(size=12_000)
    model = forest([0.05, 0.5, 0.95], n_estimators=30).fit(x[:2000], y[:2000])
    below = (y[2000:, None] <= model.predict(x[2000:])).mean(axis=0)
    assert_allclose(below, [0.05, 0.5, 0.95], atol=0.025)


@pytest.mark.parametrize(("origin", "unit"), [(1.7e9, 60), (0, 1e-12), (0, 1e200)])
def test_units_do_not_matter(origin, unit):
    x, new = (X * 1024).round() / 1024, (NEW * 1024).round() / 1024 + 1e-4
    moved = forest().fit(origin + unit * x, origin + unit * Y).predict(origin + unit * new)
    assert_array_equal(moved, origin + unit * forest().fit(x, Y).predict(new))


def test_row_order_threads_and_zero_weights_do_not_matter():
    y, weights = Y.round(), WEIGHTS["counts"]
    rows = np.random.default_rng(3).permutation(np.flatnonzero(weights))
    whole = forest().fit(X, y, weights).predict(np.tile(NEW, (8, 1)))
    part = forest(n_jobs=2).fit(X[rows], y[rows], 1e-200 * weights[rows])
    assert_array_equal(part.predict(np.tile(NEW, (8, 1))), whole)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_pickles_and_levels_at_prediction(frame):
    x, new = (frame(dict(zip("abc", values.T, strict=True))) for values in (X, NEW))
    saved = pickle.dumps(forest(0.2).fit(x, Y))
    assert not any(value.tobytes() in saved for value in X[:20].ravel())
    model = pickle.loads(saved)
    assert_array_equal(model.predict(new, LEVELS), forest().fit(X, Y).predict(NEW))
    assert model.predict(new).shape == (300,)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_estimators": 0}, "n_estimators"),
        ({"min_samples_leaf": 0}, "min_samples_leaf"),
        ({"max_samples": 1.5}, "max_samples"),
        ({"bootstrap": False, "oob_score": True}, "need bootstrap=True"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"tau": 1.0}, "tau"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        forest(**options).fit(X, Y)


def test_bad_values_are_located():
    bad = X.copy()
    bad[[290, 400], [2, 0]] = np.nan
    for call in (lambda: forest().fit(bad, Y), lambda: forest().fit(X, Y).predict(bad)):
        with pytest.raises(ValueError, match=r"X contains NaN .* row 290, column 2"):
            call()
    with pytest.raises(ValueError, match=r"sample_weight contains a negative value .* row 0"):
        forest().fit(X, Y, -np.ones(600))
