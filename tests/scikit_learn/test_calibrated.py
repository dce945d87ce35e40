"""`CalibratedClassifier` against its formulas, scikit-learn's isotonic method and its checks."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import gmean
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

import taufit as tf

Calibrated = tf.CalibratedClassifier


def problem(classes=2, n=600):
    return make_classification(n, 6, n_informative=4, n_classes=classes, random_state=0)


@pytest.mark.filterwarnings("ignore:The least populated class", "ignore:lbfgs failed")
@parametrize_with_checks([Calibrated(cv=3), Calibrated(method="isotonic", cv=3)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("classes", [2, 4])
def test_folds_combine_by_geometric_means(classes):
    X, y = problem(classes)
    intervals = []
    for train, test in StratifiedKFold(5).split(X, y):
        scores = GaussianNB().fit(X[train], y[train]).predict_proba(X).T
        maps = [tf.venn_abers(scores[k, test], y[test] == k) for k in range(classes)]
        intervals.append([one.interval(own) for one, own in zip(maps, scores, strict=True)])
    p0, p1 = np.moveaxis(intervals, 2, 0)
    p = (gmean(p1) / (gmean(1 - p0) + gmean(p1))).T
    expected = np.c_[1 - p[:, 1], p[:, 1]] if classes == 2 else p / p.sum(axis=1, keepdims=True)
    model = Calibrated(GaussianNB()).fit(X, y)
    assert_allclose(pickle.loads(pickle.dumps(model)).predict_proba(X), expected)
    assert 0 < expected.min() <= expected.max() < 1


def test_of_several_classes_each_is_calibrated_on_its_probability():
    X, y = problem(3)
    fitted = LogisticRegression().fit(X, y)
    columns = enumerate(fitted.predict_proba(X).T)
    curves = np.column_stack([tf.isotonic_regression(y == k, p) for k, p in columns])
    model = Calibrated(fitted, method="isotonic", cv="prefit").fit(X, y)
    assert_allclose(model.predict_proba(X), curves / curves.sum(axis=1, keepdims=True), atol=1e-9)


@pytest.mark.parametrize("classes", [2, 3])
def test_isotonic_is_scikit_learns(classes):
    (X, y), weights = problem(classes), np.random.default_rng(0).random(600)
    ours, theirs = (
        kind(RidgeClassifier(), method="isotonic").fit(X, y, weights).predict_proba(X)
        for kind in (Calibrated, CalibratedClassifierCV)
    )
    assert_allclose(ours, theirs, atol=1e-9)


def test_a_fitted_estimator_is_only_calibrated():
    X, y = problem()
    labels = np.array(["no", "yes"])[y]
    fitted = LogisticRegression().fit(X[:300], labels[:300])
    scores = fitted.decision_function(X)
    for model in (Calibrated(fitted, cv="prefit"), Calibrated(FrozenEstimator(fitted))):
        found = model.fit(X[300:], labels[300:]).predict_proba(X)[:, 1]
        assert_allclose(found, tf.venn_abers(scores[300:], y[300:])(scores))
        shrunk = model.fit(X[300:], labels[300:], np.full(300, 1e-6)).predict_proba(X)[:, 1]
        assert_allclose(shrunk, found)
        one_class = model.fit(X[y == 0], labels[y == 0]).predict_proba(X)
        assert np.isfinite(log_loss(labels, one_class))
        with pytest.raises(ValueError, match="y has the label 'maybe'"):
            model.fit(X[:2], ["no", "maybe"])


def test_each_segment_is_calibrated_by_itself():
    rng = np.random.default_rng(0)
    X, segment = rng.normal(size=(9000, 1)), rng.choice(["high", "low"], 9000)
    y = rng.logistic(size=9000) < X[:, 0] + np.where(segment == "high", 1.5, -1.5)
    segment[:20] = "few"
    pooled = Calibrated().fit(X[:5000], y[:5000]).predict_proba(X[5000:])
    model = Calibrated().fit(X[:5000], y[:5000], segments=segment[:5000])
    apart = model.predict_proba(X[5000:], segment[5000:])
    for own in (segment[5000:] == "high", segment[5000:] == "low"):
        rate = y[5000:][own].mean()
        assert abs(apart[own, 1].mean() - rate) < 0.03 < 0.2 < abs(pooled[own, 1].mean() - rate)
    assert_array_equal(model.predict_proba(X[5000:5002], ["few", "new"]), pooled[:2])
    with pytest.raises(ValueError, match="need segments"):
        model.predict(X)


@pytest.mark.filterwarnings("ignore:The least populated class")
def test_text_columns_a_rare_class_and_one_class():
    X, y = problem()
    frame, y[0] = pd.DataFrame({"x": X[:, 0], "kind": np.where(X[:, 1] > 0, "a", "b")}), 2
    encode = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    model = Calibrated(make_pipeline(encode, LogisticRegression())).fit(frame, y, np.ones(600))
    assert_allclose(model.predict_proba(frame).sum(axis=1), 1)
    assert np.median(model.predict_proba(frame)[:, 2]) < 0.05
    assert Calibrated().fit(X, ["a"] * 600).predict_proba(X[:2]).tolist() == [[1], [1]]
