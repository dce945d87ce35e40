"""A prediction is NaN exactly where the fitted rows do not determine the sum of its effects."""

import itertools
import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import null_space
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import taufit as tf

pytestmark = pytest.mark.filterwarnings("ignore::taufit.CollinearityWarning")


def dummies(labels):
    return np.hstack([np.eye(6)[column] for column in labels.T])


@pytest.mark.parametrize("sets", [1, 2, 3, 4])
@pytest.mark.parametrize("seed", range(24))
def test_against_the_null_space_of_the_dummies(sets, seed):
    rng = np.random.default_rng(seed)
    distinct = rng.integers(0, 6, (rng.integers(3, 7 * sets), sets))
    if seed % 4 == 0:
        distinct[:, -1] = distinct[:, 0] // 2
    labels = distinct[rng.integers(len(distinct), size=40)]
    X, y = rng.normal(size=(40, 2)), rng.normal(size=40)
    w = rng.integers(0, 2, 40) if seed % 2 else np.ones(40)
    l1 = 0.05 * (seed % 3 == 0)
    fit = tf.quantile_regression(X, y, [0.3, 0.6], absorb=labels, weights=w, l1=l1)

    new = np.array(list(itertools.product(*map(np.unique, labels.T))))
    expected = np.abs(dummies(new) @ null_space(dummies(labels[w > 0]))).sum(axis=1) > 1e-8
    for one in (fit, pickle.loads(pickle.dumps(fit)), tf.QuantileFit.from_json(fit.to_json())):
        predicted = one.predict(np.ones((len(new), 2)), absorb=new)
        assert_array_equal(np.isnan(predicted), np.c_[expected, expected])
    fitted = fit.predict(X, absorb=labels, rearrange=False)
    assert_allclose(fitted[w > 0], (y - fit.residuals).T[w > 0], atol=1e-9)


def test_many_workers_and_firms_against_connected_components():
    rng = np.random.default_rng(0)
    worker, firm = np.arange(6000) // 2, np.arange(6000) % 1500
    firm = np.where(rng.random(6000) < 0.2, rng.permutation(firm), firm)
    worker, firm = (np.unique(one, return_inverse=True)[1] for one in (worker, firm))
    data = {"y": rng.normal(size=6000), "worker": worker, "firm": firm}
    part = connected_components(coo_array((np.ones(6000), (worker, 3000 + firm)), (4500, 4500)))[1]
    moved = rng.permutation(firm)
    predicted = tf.rq("y ~ 1 | worker + firm", data).predict({"worker": worker, "firm": moved})
    assert_array_equal(np.isnan(predicted), part[worker] != part[3000 + moved])
    assert 0 < np.isnan(predicted).sum() < 6000


def test_a_lasso_on_many_columns():
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, (60, 2)) + 2 * (np.arange(60) % 2)[:, None]
    X = rng.normal(size=(60, 1500))
    fit = tf.quantile_regression(X, X[:, 0] + rng.normal(size=60), absorb=labels, l1=0.1)
    predicted = fit.predict(X[:3], absorb=np.array([[0, 1], [0, 2], [3, 2]]))
    assert np.isnan(predicted).tolist() == [False, True, False]


@pytest.mark.parametrize("keys", [[[1, 2]], [[1], [2]], [[1, -2], [3, 4]], [[1, 2**70], [3, 4]], 7])
def test_damaged_keys_are_refused(keys):
    fit = tf.rq("y ~ 1 | a + b", {"y": [1, 2], "a": [0, 1], "b": [0, 1]})
    with pytest.raises(ValueError, match="damaged"):
        tf.QuantileFit.from_json(json.dumps({**json.loads(fit.to_json()), "keys": keys}))
