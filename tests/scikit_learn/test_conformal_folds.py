"""CV+ against its definition, and the coverage of it and of groups by simulation."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold, LeaveOneOut, ShuffleSplit, TimeSeriesSplit

import taufit as tf

Conformal = tf.ConformalQuantileRegressor


def draw(rng, n):
    X, groups = rng.random((n, 2)), rng.choice(["calm", "wild"], n, p=[0.75, 0.25])
    return X, X[:, 0] + np.where(groups == "wild", 5, 1) * rng.normal(size=n), groups


@pytest.mark.parametrize("cv", [KFold(4), LeaveOneOut(), TimeSeriesSplit(3)])
@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("kind", ["plain", "weighted", "tied", "grouped"])
def test_cv_plus_by_definition(cv, symmetric, kind):
    rng = np.random.default_rng(1)
    (X, y, groups), (new, _, new_groups) = draw(rng, 120), draw(rng, 9)
    X, y = (X.round(), y.round()) if kind == "tied" else (X, y)
    w = 1 + rng.random(120) if kind == "weighted" else np.ones(120)
    groups, new_groups = (groups, new_groups) if kind == "grouped" else (None, None)
    model = Conformal(level=0.5, cv=cv, symmetric=symmetric).fit(X, y, w, groups)
    ends, rows = [], []
    for train, test in cv.split(X):
        fit = tf.quantile_regression(X[train], y[train], [0.25, 0.75], weights=w[train])
        scores = (y[test, None] - fit.predict(X[test])) * [-1, 1]
        scores = scores.max(axis=1, keepdims=True) if symmetric else scores
        ends.append(fit.predict(new) * [-1, 1] + scores[:, None])
        rows.extend(test)
    ends, rows, expected = np.concatenate(ends), np.array(rows), np.empty((2, 9))
    for side, j in np.ndindex(2, 9):
        own = slice(None) if groups is None else groups[rows] == new_groups[j]
        values, weights = ends[own, j, side], w[rows][own] / w[rows][own].max()
        needed = (weights.sum() + 1) * (0.5 if symmetric else 0.75)
        expected[side, j] = min(v for v in values if weights[values <= v].sum() >= needed)
    for one in (model, pickle.loads(pickle.dumps(model))):
        assert_allclose(one.predict_interval(new, new_groups), expected * [[-1], [1]], atol=1e-9)


@pytest.mark.parametrize("cv", [None, 5])
def test_coverage_holds_within_each_group(cv):
    rng, shares = np.random.default_rng(0), []
    for seed in range(60):
        (X, y, groups), (new, truth, labels) = draw(rng, 400), draw(rng, 500)
        model = Conformal(level=0.8, cv=cv, random_state=seed)
        pooled = model.fit(X, y).coverage(new, truth, labels == "wild")
        model.fit(X, y, groups=groups)
        within = [model.coverage(new, truth, labels == own, labels) for own in model.groups_]
        shares.append([pooled, *within])
    pooled, *within = np.mean(shares, axis=0)
    assert pooled < 0.5
    assert 0.78 < min(within) <= max(within) < 0.85


@pytest.mark.parametrize("cv", [None, 3])
def test_a_new_group_has_infinite_intervals(cv):
    X, y, groups = draw(np.random.default_rng(0), 400)
    model = Conformal(level=[0.8, 0.5], cv=cv, random_state=0).fit(X, y, groups=groups)
    assert model.margins_.shape == (2, 2, 2)
    with pytest.warns(tf.InferenceWarning, match="rows of a group are too few"):
        lower, _ = model.predict_interval(X[:2], ["new", "calm"])
    assert_array_equal(np.isinf(lower), [[True, True], [False, False]])
    with pytest.raises(ValueError, match="intervals need groups"):
        model.predict_interval(X)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cv": 1}, "cv must be at least 2"),
        ({"cv": 500}, "needs 500 rows"),
        ({"cv": ShuffleSplit(5, test_size=0.5, random_state=0)}, "at most once"),
        ({"cv": [(np.arange(30), np.arange(20, 40))]}, "also fits"),
        ({"cv": 3, "prefit": True}, "neither prefit nor calibrate"),
    ],
)
def test_bad_folds(options, message):
    with pytest.raises(ValueError, match=message):
        Conformal(**options).fit(*draw(np.random.default_rng(0), 40)[:2])
