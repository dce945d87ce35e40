"""Standard errors, intervals and tests against stored numbers from R quantreg and pyfixest."""

import json
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import taufit as tf
from oracles import rank as rank_oracle
from support import ROOT, with_ones

REFERENCE = ROOT / "tests" / "reference"
R = json.loads((REFERENCE / "inference.json").read_text())
PYFIXEST = json.loads((REFERENCE / "clusters.json").read_text())
LEVELS = {"engel": [0.1, 0.5, 0.75], "barro": [0.25, 0.5, 0.8], "swiss": [0.35, 0.5, 0.65]}

each_set = pytest.mark.parametrize("name", LEVELS)
each_weighting = pytest.mark.parametrize("weighting", ["plain", "weighted"])
each_sandwich = pytest.mark.parametrize("se", ["nid", "ker"])

DEPARTURES = {
    "test_standard_errors[bofinger-iid-weighted-engel]": "the sparsity's fit has several optima",
}


@pytest.fixture(autouse=True)
def _expect_departures(request):
    if reason := DEPARTURES.get(request.node.name):
        request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError))


@cache
def load(name, weighting="plain"):
    if name == "engel":
        engel = tf.datasets.load_engel()
        X, y = engel.data, engel.target
    else:
        table = np.loadtxt(REFERENCE / f"{name}.csv", delimiter=",", skiprows=1)
        X, y = table[:, 1:], table[:, 0]
    return X, y, 1 + 0.8 * np.sin(np.arange(len(y)) + 1) if weighting == "weighted" else None


def fit(name, weighting, smaller=False):
    X, y, w = load(name, weighting)
    return tf.quantile_regression(
        X[:, : X.shape[1] // 2] if smaller else X, y, LEVELS[name], weights=w
    )


def stored(name, weighting, what, columns):
    """Return R's table at each level, as columns by levels by rows."""
    tables = np.array([R[f"{name} {weighting} {tau} {what}"] for tau in LEVELS[name]])
    return tables.reshape(len(tables), columns, -1).swapaxes(0, 1)


def assert_same_test(test, table):
    numerator, denominator, statistic, p_value = np.reshape(table, (4, -1))
    assert test.df == (numerator[0], denominator[0])
    assert_allclose(test.statistic, statistic, rtol=1e-4)
    assert_allclose(test.p_value, p_value, rtol=1e-3, atol=1e-14)


@each_set
@each_weighting
@pytest.mark.parametrize("se", ["iid", "nid", "ker"])
@pytest.mark.parametrize("rule", ["hall-sheather", "bofinger"])
def test_standard_errors(name, weighting, se, rule):
    summary = fit(name, weighting).summary(se, bandwidth=rule)
    coef, std_err, p_value = stored(name, weighting, f"{se} {rule}", 3)
    assert_allclose(summary.coef, coef, rtol=1e-9)
    assert_allclose(summary.std_err, std_err, rtol=1e-4)
    assert_allclose(summary.p_value, p_value, rtol=1e-3, atol=1e-14)


@each_set
@each_weighting
@each_sandwich
def test_covariance_within_and_across_levels(name, weighting, se):
    summary = fit(name, weighting).summary(se)
    width = summary.coef.shape[1]
    for what, k, block in (
        ("cov", 0, summary.cov[0]),
        ("cov", 0, summary.joint_cov[:width, :width]),
        ("cross", 2, summary.joint_cov[:width, -width:]),
    ):
        expected = np.reshape(R[f"{name} {weighting} {se} {what}"], (width, width)).T
        scale = np.outer(summary.std_err[0], summary.std_err[k])
        assert_allclose(block / scale, expected / scale, atol=1e-4)


@each_set
@each_weighting
@pytest.mark.parametrize("errors", ["iid", "nid"])
@pytest.mark.parametrize("level", [0.9, 0.95])
def test_rank_intervals(name, weighting, errors, level):
    summary = fit(name, weighting).summary("rank", level=level, iid=errors == "iid")
    expected = stored(name, weighting, f"rank {errors} {level}", 2)
    expected = np.where(np.abs(expected) > 1e300, np.copysign(np.inf, expected), expected)
    if (name, weighting, errors, level) == ("engel", "weighted", "iid", 0.9):
        # The step before this bound is at two copies of a row, where R leaves the definition.
        X, y, w = load(name, weighting)
        start = -summary.coef[0, 0]
        expected[0, 0, 0] = -rank_oracle.upper_bound(with_ones(X), -y, 0, start, 0.9, w, level, 99)
    assert_allclose([summary.lower, summary.upper], expected, rtol=1e-6)


@each_set
@each_weighting
@pytest.mark.parametrize(
    ("what", "options"),
    [
        ("wald nid", {"se": "nid"}),
        ("wald ker", {"se": "ker"}),
        ("rank-test iid", {"test": "rank"}),
        ("rank-test nid", {"test": "rank", "iid": False}),
    ],
)
def test_nested_models(name, weighting, what, options):
    test = tf.nested_test(fit(name, weighting, smaller=True), fit(name, weighting), **options)
    assert_same_test(test, stored(name, weighting, what, 4))


@each_set
@each_weighting
@each_sandwich
@pytest.mark.parametrize("which", ["joint", "each"])
def test_equal_slopes(name, weighting, se, which):
    test = fit(name, weighting).summary(se).equal_slopes_test(joint=which == "joint")
    assert_same_test(test, R[f"{name} {weighting} {se} slopes {which}"])


@pytest.mark.parametrize("key", PYFIXEST)
def test_clustered_errors(key):
    name, tau = key.split()
    X, y, _ = load(name)
    summary = tf.quantile_regression(X, y, float(tau)).summary("ker", np.arange(len(y)) % 40)
    found = [summary.coef, summary.std_err, summary.p_value]
    assert_allclose(found, np.reshape(PYFIXEST[key], (3, -1)), rtol=1e-6, atol=1e-14)
