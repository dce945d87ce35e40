"""`QuantileForestRegressor` against its definition, scikit-learn's trees and quantile-forest."""

import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import estimator_checks

import taufit as tf
from reference import forest as peer
from support import ROOT, assert_ctrl_c_stops

RNG = np.random.default_rng(0)
X, NEW = RNG.random((600, 3)), RNG.random((300, 3))
Y = 3 * X[:, 0] + (0.5 + X[:, 1]) * RNG.normal(size=600)
HOLED = np.where(RNG.random(X.shape) < 0.2, np.nan, X)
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


WEIGHTS_AS_REPEATS = "check_sample_weight_equivalence_on_dense_data"


@estimator_checks.parametrize_with_checks(
    [tf.QuantileForestRegressor(n_estimators=8, n_jobs=1)],
    expected_failed_checks=lambda _: {WEIGHTS_AS_REPEATS: "draws count rows, as in scikit-learn"},
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_without_draws_a_weight_is_a_repeat():
    model = forest(0.5, bootstrap=False, min_samples_leaf=1)
    getattr(estimator_checks, WEIGHTS_AS_REPEATS)("ours", model)


def test_scikit_learn_check_of_column_names():
    estimator_checks.check_dataframe_column_names_consistency("ours", forest(0.5))


# One level in leaves of hundreds of rows is found by bisection.
@pytest.mark.parametrize(("depth", "levels"), [(None, LEVELS), (1, [0.3]), (1, LEVELS)])
@pytest.mark.parametrize("weights", WEIGHTS.values(), ids=WEIGHTS)
@pytest.mark.parametrize("y", [Y, Y.round()], ids=["distinct", "tied"])
def test_quantiles_in_and_out_of_bag_follow_the_definition(y, weights, depth, levels):
    model = forest(levels, n_estimators=16, max_depth=depth, max_samples=0.5)
    leaves, rows = model.fit(HOLED, y, weights).apply(HOLED), np.arange(1, 600, 6)
    expected = [by_definition(leaves == row, y, weights, levels) for row in model.apply(NEW[::5])]
    assert_array_equal(model.predict(NEW)[::5], expected)

    drawn = np.empty((600, 16), bool)
    drawn[model._trees.order] = np.unpackbits(model._trees.in_bag, axis=1, bitorder="little").T
    others = [(leaves == leaves[i])[:, ~drawn[i]] & (np.arange(600) != i)[:, None] for i in rows]
    expected = [by_definition(shared, y, weights, levels) for shared in others]
    assert_array_equal(model.oob_predict()[rows], expected)


@pytest.mark.parametrize("limit", [{}, {"max_depth": 3}, {"max_leaf_nodes": 9}], ids=str)
@pytest.mark.parametrize("weights", [None, WEIGHTS["skewed"]], ids=["equal", "skewed"])
@pytest.mark.parametrize(
    "x",
    [X, HOLED, (5 * HOLED).round(), np.maximum(X - 0.6, 0), X > 0.8],
    ids=["distinct", "missing", "tied", "mostly zero", "dummies"],
)
def test_a_tree_parts_the_rows_as_scikit_learns_does(x, weights, limit):
    if np.isnan(x).any():
        pytest.importorskip("sklearn", "1.9")  # Its 1.6 splits missing values differently.
    ours = forest(n_estimators=1, bootstrap=False, min_samples_leaf=15, **limit).fit(x, Y, weights)
    theirs = DecisionTreeRegressor(min_samples_leaf=15, random_state=0, **limit).fit(x, Y, weights)
    assert_array_equal(pd.factorize(ours.apply(x)[:, 0])[0], pd.factorize(theirs.apply(x))[0])
    assert_allclose(ours.feature_importances_, theirs.feature_importances_)


@pytest.mark.parametrize(
    ("features", "share"), [(1, 1 / 4), ("sqrt", 1 / 2), (0.8, 3 / 4), (None, 1)]
)
def test_a_split_chooses_from_max_features_columns(features, share):
    x = np.column_stack([X, Y])
    model = forest(n_estimators=400, bootstrap=False, max_depth=1, max_features=features).fit(x, Y)
    assert model.feature_importances_[3] == pytest.approx(share, abs=0.07)


@pytest.mark.parametrize(("name", "loss"), json.loads(peer.STORED.read_text()).items())
def test_the_defaults_match_quantile_forest_on_real_data(name, loss):
    assert peer.held_out_loss(forest(n_estimators=100), name) < 1.04 * loss


def test_thirty_rows_are_followed():
    x = np.arange(30.0)
    model = tf.QuantileForestRegressor(random_state=0).fit(x[:, None], x)
    assert_allclose(model.predict(x[:, None]), x, atol=1)


def test_a_value_between_two_rows_takes_more_of_the_nearer():
    model = forest([0.6, 0.9], n_estimators=200, bootstrap=False).fit(
        np.c_[[0, 1] * 10], [0, 1] * 10
    )
    assert model.predict([[0], [0.25], [0.75]]).tolist() == [[0, 0], [0, 1], [1, 1]]


def test_noise_gets_large_leaves_and_the_chosen_sizes_give_the_same_forest():
    noisy, exact = (forest(n_estimators=50).fit(X, y) for y in (Y, X[:, 0]))
    assert noisy.min_samples_leaf_ >= 10
    assert (exact.min_samples_leaf_, exact.max_samples_) == (1, 840)
    sizes = {"min_samples_leaf": noisy.min_samples_leaf_, "max_samples": noisy.max_samples_}
    assert_array_equal(forest(n_estimators=50, **sizes).fit(X, Y).predict(NEW), noisy.predict(NEW))


@pytest.mark.parametrize(
    ("given", "leaf", "draws"),
    [
        ({"min_samples_leaf": 2}, 2, 300),
        ({"max_samples": 0.25, "min_samples_leaf": 0.1}, 60, 150),
        ({"max_samples": 77}, 10, 77),
        ({"bootstrap": False}, 10, None),
    ],
    ids=str,
)
def test_given_sizes_are_kept(given, leaf, draws):
    model = forest(n_estimators=50, **given).fit(X, Y)
    assert (model.min_samples_leaf_, model.max_samples_) == (leaf, draws)


def test_being_missing_can_be_the_signal():
    x = np.where(np.arange(400) % 2, np.nan, np.arange(400.0))
    model = forest(0.5).fit(np.c_[x, np.full(400, np.nan)], 10.0 * np.isnan(x))
    assert model.predict([[np.nan, 1], [100, np.nan], [1e300, 1]]).tolist() == [10, 0, 0]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_nan_that_the_fit_never_saw_follows_most_rows(sign):
    model = forest(0.5).fit(sign * X[:, :1], X[:, 0] > 0.2)
    assert model.predict([[np.nan], [sign * 0.1]]).tolist() == [1, 0]


def test_a_nan_follows_most_rows_in_a_forest_saved_by_the_first_release():
    model = pickle.loads((ROOT / "tests/saved/0.1.0/forest.pickle").read_bytes())
    trees, expected = model._trees, []
    for root in trees.roots[:-1]:
        links, spans = trees.links[root:], trees.spans[root:]

        def rows(node, links=links, spans=spans):
            return np.ptp(spans[node]) or sum(map(rows, links[node, 1:]))

        node = 0
        while links[node, 1] != node:
            node = max(links[node, 1:], key=rows)
        expected.append(node)
    missing = pd.DataFrame(np.nan, [0], model.feature_names_in_)
    assert model.apply(missing)[0].tolist() == expected


@pytest.mark.parametrize(
    "missing",
    [pd.DataFrame(HOLED).astype("Float64"), pl.DataFrame(HOLED).fill_nan(None)],
    ids=["pandas", "polars"],
)
def test_the_missing_values_of_frames_are_nan(missing):
    expected = forest().fit(HOLED, Y).predict(HOLED)
    assert_array_equal(forest().fit(missing, Y).predict(missing), expected)


@pytest.mark.parametrize(
    ("setup", "call"),
    [
        ("X = rng.random((500_000, 10))", "model.fit(X, X[:, 0])"),
        (
            "X = rng.random((99, 2)); model.set_params(n_estimators=5000).fit(X, X[:, 0])",
            "model.predict(np.tile(X, (1000, 1)))",
        ),
    ],
    ids=["fitting", "predicting"],
)
def test_ctrl_c(setup, call):
    start = "rng = np.random.default_rng(0); model = tf.QuantileForestRegressor()"
    assert_ctrl_c_stops(f"{start}; {setup}", call, "model.fit(X[:9], X[:9, 0])")


@pytest.mark.parametrize("rows", [1, 10, 20_000])
def test_without_a_split_it_is_the_sample_quantile(rows):
    y, levels = np.random.default_rng(1).normal(size=rows), np.arange(1, 20) / 20
    model = forest(levels, n_estimators=7).fit(np.zeros((rows, 1)), y)
    assert_array_equal(model.predict([[3]])[0], tf.quantile(y, levels))


def test_a_row_never_sees_its_own_response():
    model = forest(n_estimators=20, min_samples_leaf=1, max_samples=0.5, oob_score=True).fit(X, Y)
    assert not (Y[:, None] == model.oob_prediction_).any()
    assert (Y[:, None] == model.predict(X)).any(axis=1).mean() > 0.3
    losses = tf.pinball_loss(Y, model.oob_prediction_, LEVELS)
    null = tf.pinball_loss(Y, np.tile(tf.quantile(Y, LEVELS), (600, 1)), LEVELS)
    assert model.oob_score_ == pytest.approx(np.mean(1 - losses / null))


def test_rows_drawn_for_every_tree_are_reported():
    with pytest.warns(UserWarning, match="drawn for every tree"):
        model = forest(0.5, n_estimators=1, max_samples=0.5, oob_score=True).fit(X, Y)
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


@pytest.mark.parametrize("sizes", [{}, {"min_samples_leaf": 0.1, "max_samples": 0.7}], ids=str)
def test_row_order_threads_and_zero_weights_do_not_matter(sizes):
    y, weights, new = Y.round(), WEIGHTS["counts"], np.tile(NEW, (8, 1))
    rows = np.random.default_rng(3).permutation(np.flatnonzero(weights))
    whole = forest(n_estimators=40, **sizes).fit(HOLED, np.where(weights, y, 1e300), weights)
    part = forest(n_estimators=40, n_jobs=2, **sizes)
    part.fit(HOLED[rows], y[rows], 1e-200 * weights[rows])
    assert_array_equal(part.predict(new), whole.predict(new))
    assert_array_equal(part.feature_importances_, whole.feature_importances_)
    assert_array_equal(whole.oob_predict()[weights == 0], whole.predict(HOLED[weights == 0]))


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
        ({"min_samples_leaf": "best"}, "min_samples_leaf"),
        ({"max_features": "all"}, "max_features"),
        ({"max_depth": 0}, "max_depth"),
        ({"max_leaf_nodes": 1}, "max_leaf_nodes"),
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
    bad[[290, 400], [2, 2]] = np.inf
    for call in (lambda: forest().fit(bad, Y), lambda: forest().fit(X, Y).predict(bad)):
        with pytest.raises(ValueError, match=r"X contains infinity at row 290, column 2"):
            call()
    with pytest.raises(ValueError, match=r"sample_weight contains a negative value .* row 0"):
        forest().fit(X, Y, -np.ones(600))
