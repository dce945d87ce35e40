"""Censored quantile regression: the estimates, against definitions and against R."""

import json
from itertools import combinations

import numpy as np
import pytest

import taufit as tf
from support import ROOT

fit_censored = tf.censored_quantile_regression
REFERENCE = json.loads((ROOT / "tests/reference/censored.json").read_text())
UIS = np.genfromtxt(ROOT / "tests/reference/uis.csv", delimiter=",", names=True)
FOR_LIMITS, FOR_EVENTS = ("powell", "three-step"), ("portnoy", "peng-huang", "wang-wang")
METHODS = (*FOR_LIMITS, *FOR_EVENTS)
quietly = pytest.mark.filterwarnings("ignore::taufit.IdentificationWarning")


def sample(method, n, seed=0):
    """Return X, y and the censoring. The median is 1 + x0 - x1, and a third of y is censored."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.uniform(0, 3, n), rng.integers(2, size=n)])
    latent = 1 + X @ [1, -1] + (0.5 + 0.2 * X[:, 0]) * rng.normal(size=n)
    if method in FOR_LIMITS:
        return X, np.clip(latent, 0.5, 3), {"lower": 0.5, "upper": 3, "method": method}
    end = 2 + 0.5 * X[:, 0] + 1.5 * rng.normal(size=n)
    return X, np.minimum(latent, end), {"event": latent <= end, "method": method}


def powell_loss(X, y, tau, coef, lower=-np.inf, upper=np.inf):
    residuals = y - np.clip(coef[..., :1] + coef[..., 1:] @ X.T, lower, upper)
    return (residuals * (tau - (residuals < 0))).sum(axis=-1)


def kaplan_meier(y, event, weights, taus):
    times = np.unique(y[event])
    hazards = [weights[event & (y == t)].sum() / weights[y >= t].sum() for t in times]
    reached = 1 - np.cumprod(1 - np.array(hazards))
    return np.append(times, np.nan)[np.searchsorted(reached, taus)]


@pytest.mark.parametrize("method", FOR_LIMITS)
@pytest.mark.parametrize("sign", [1, -1])
def test_top_coded_groups(method, sign):
    group, y = [0] * 5 + [1] * 5, sign * np.array([1, 2, 5, 5, 5, 2, 3, 5, 5, 5])
    limit = {"upper": 5} if sign > 0 else {"lower": -5}
    with pytest.warns(tf.IdentificationWarning, match="tau = 0.5, the quantile is not identified"):
        fit = fit_censored(group, y, [0.5 - sign * 0.2, 0.5], method=method, **limit)
    np.testing.assert_array_equal(fit.coef, [[2 * sign, sign], [np.nan, np.nan]])
    np.testing.assert_array_equal(fit.predict([1]), [[3 * sign, np.nan]])
    assert fit.identified.tolist() == [True, False]
    assert "not identified" in repr(fit)


@quietly
@pytest.mark.parametrize("method", FOR_EVENTS)
@pytest.mark.parametrize("decimals", [0, 8])
@pytest.mark.parametrize("groups", [1, 3])
def test_groups_are_kaplan_meier(method, decimals, groups):
    rng, taus = np.random.default_rng(1), np.arange(0.0131, 1, 0.02)
    time, end = (
        rng.exponential(5, 300).round(decimals),
        rng.uniform(0, 9, 300).clip(0, 7).round(decimals),
    )
    y, event, weights = np.minimum(time, end), time <= end, rng.uniform(0.5, 2, 300)
    group, dummies = rng.integers(groups, size=300), np.eye(groups)[:, 1:]
    fit = fit_censored(dummies[group], y, taus, event=event, weights=weights, method=method)
    each = [
        kaplan_meier(*(v[group == g] for v in (y, event, weights)), taus) for g in range(groups)
    ]
    expected = np.where(np.isnan(each).any(axis=0), np.nan, each)
    assert 0 < fit.identified.sum() < len(taus)
    np.testing.assert_allclose(fit.predict(dummies, rearrange=False), expected, atol=1e-12)


@pytest.mark.parametrize("method", FOR_EVENTS[:2])
def test_walk_is_kaplan_meier_for_tied_times(method):
    """Three copies of a sample, shifted in line with x, are not groups: they take the grid."""
    rng, taus = np.random.default_rng(2), np.arange(0.0131, 0.75, 0.02)
    time, end = rng.geometric(0.25, 2000), rng.geometric(0.15, 2000)
    y, event, x = np.minimum(time, end), time <= end, np.repeat([0, 1, 2], 2000)
    fit = fit_censored(
        x, np.tile(y, 3) + x, taus, event=np.tile(event, 3), method=method, steps=400
    )
    low, high = (kaplan_meier(y, event, np.ones(2000), taus + step) for step in (-0.003, 0.003))
    assert ((low - 1e-9 <= fit.coef[:, 0]) & (fit.coef[:, 0] <= high + 1e-9)).all()
    np.testing.assert_allclose(fit.coef[low == high, 1], 1)


@pytest.mark.parametrize(("method", "name"), [("portnoy", "Portnoy"), ("peng-huang", "PengHuang")])
def test_uis_agrees_with_r(method, name):
    X = np.column_stack([*(UIS[c] for c in UIS.dtype.names[2:]), UIS["AGE"] * UIS["SITE"]])
    fit = fit_censored(X, np.log(UIS["TIME"]), REFERENCE["tau"], event=UIS["CENSOR"], method=method)
    gaps = np.abs(fit.coef - np.reshape(REFERENCE[name], fit.coef.shape))
    gaps /= fit.summary(draws=30, seed=0).std_err
    # R interpolates between the points of its grid, so the two agree to within the grid.
    assert gaps.mean() < 0.15
    assert gaps.max() < 0.75


def test_powell_is_no_worse_than_r():
    X = np.column_stack([UIS[name] for name in ("ND1", "TREAT", "FRAC", "AGE")])
    for limit, tau, theirs in np.reshape(REFERENCE["Powell"], (-1, 3)):
        y = np.maximum(np.log(UIS["TIME"]), limit)
        fit = fit_censored(X, y, tau, lower=limit)
        assert fit.loss == pytest.approx(powell_loss(X, y, tau, fit.coef, limit), rel=1e-12)
        assert fit.loss <= theirs * (1 + 1e-10)


@quietly
def test_powell_finds_the_global_minimum():
    rng, bases, compared = np.random.default_rng(3), np.array([*combinations(range(40), 3)]), 0
    for tau in np.tile([0.3, 0.5, 0.7], 8):
        X, limits = rng.normal(size=(40, 2)), (rng.uniform(-2, -1, 40), 1.5)
        y = np.clip(X.sum(axis=1) + rng.normal(size=40), *limits)
        vertices = np.linalg.solve(np.insert(X, 0, 1, axis=1)[bases], y[bases, None])[..., 0]
        fit = fit_censored(X, y, tau, lower=limits[0], upper=limits[1])
        if fit.identified:
            compared += 1
            assert fit.loss <= powell_loss(X, y, tau, vertices, *limits).min() * (1 + 1e-10)
    assert compared >= 20


def test_wang_wang_follows_its_definition():
    X, y, options = sample("wang-wang", 150)
    event, tau, scaled = options["event"], 0.6, X / X.std(axis=0)
    times = (y - tf.quantile_regression(X[event], y[event]).predict(X)).round(10)
    shares = np.ones(150)
    for i in np.flatnonzero(~event):
        near = np.prod(np.maximum(1 - ((scaled - scaled[i]) / 0.8) ** 2, 0) ** 2, axis=1)
        earlier = np.unique(times[event & (times <= times[i]) & (near > 0)])
        left = np.prod(
            [1 - near[event & (times == t)].sum() / near[times >= t].sum() for t in earlier]
        )
        shares[i] = max(1 - (1 - tau) / left, 0)
    split = np.vstack([X, X]), np.append(y, np.full(150, 1e4))
    expected = tf.quantile_regression(*split, tau, weights=np.append(shares, 1 - shares))
    np.testing.assert_allclose(
        fit_censored(X, y, tau, bandwidth=0.8, **options).coef, expected.coef
    )


@pytest.mark.parametrize("method", METHODS)
def test_recovers_known_coefficients(method):
    X, y, options = sample(method, 12_000)
    expected = [[1, 1, -1], [1 - 0.5 * 0.6745, 1 - 0.2 * 0.6745, -1]]
    np.testing.assert_allclose(fit_censored(X, y, [0.5, 0.25], **options).coef, expected, atol=0.08)
    assert np.abs(tf.quantile_regression(X, y).coef - expected[0]).max() > 0.12


@pytest.mark.parametrize("method", ["powell", *FOR_EVENTS])
def test_without_censoring_it_is_the_ordinary_fit(method):
    X, y, _ = sample("portnoy", 1500)
    options = {"upper": 1e3} if method == "powell" else {"event": np.ones(1500)}
    fit, taus = fit_censored, [0.002, 0.333, 0.997]
    expected = tf.quantile_regression(X, y, taus).coef
    np.testing.assert_allclose(fit(X, y, taus, method=method, **options).coef, expected, atol=1e-10)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("scale", "shift"), [(1e-30, 0), (1e25, 0), (1, 1e7)])
def test_units_and_row_order(method, scale, shift):
    X, y, options = sample(method, 400)
    expected = fit_censored(X, y, 0.43, **options).predict(X)
    order, moved = np.random.default_rng(0).permutation(400), X * [1e-15, 1e18] + [1e-12, 0]
    for name in options.keys() - {"method"}:
        value = options[name]
        options[name] = value[order] if name == "event" else value * scale + shift
    fit = fit_censored(moved[order], y[order] * scale + shift, 0.43, **options)
    np.testing.assert_allclose((fit.predict(moved) - shift) / scale, expected, atol=1e-6)


def tied_sample(seed, n=100):
    """Return few rows of many small counts, with many ties and some repeated rows."""
    rng = np.random.default_rng(seed)
    X = rng.integers(3, size=(n, 7))[rng.integers(n, size=n)]
    return X, (X[:, :3].sum(axis=1) + rng.integers(5, size=n)).astype(float), rng


@quietly
@pytest.mark.parametrize("method", ["powell", *FOR_EVENTS[:2]])
def test_row_order_and_units_do_not_steer_a_search_among_ties(method):
    identified = 0
    for seed in range(20):
        X, y, rng = tied_sample(seed)
        event, order, taus = rng.random(100) < 0.75, rng.permutation(100), [0.213, 0.437]
        y = np.minimum(y, 6) if method == "powell" else y
        given = {"upper": 6} if method == "powell" else {"event": event}
        moved = {"upper": 6 * 0.37} if method == "powell" else {"event": event[order]}
        expected = fit_censored(X, y, taus, method=method, **given)
        fit = fit_censored(X[order] * 1.1, y[order] * 0.37, taus, method=method, **moved)
        np.testing.assert_allclose(fit.predict(X * 1.1) / 0.37, expected.predict(X), atol=1e-9)
        identified += fit.identified.sum()
    assert identified > 25


@quietly
@pytest.mark.parametrize("method", FOR_EVENTS[:2])
@pytest.mark.parametrize("wild", [0, -1e20])
def test_few_rows_are_walked_as_many_are(method, wild):
    """Few rows keep one simplex all the way, and eight copies of them are solved afresh."""
    for seed in range(3):
        X, y, rng = tied_sample(seed)
        event, rows, taus = rng.random(100) < 0.75, np.tile(np.arange(100), 8), [0.213, 0.437]
        y[0], event[0] = wild, True
        many = fit_censored(X[rows], y[rows], taus, event=event[rows], method=method)
        few = fit_censored(X, y, taus, event=event, method=method)
        assert few.identified.all()
        np.testing.assert_allclose(few.coef, many.coef, atol=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_weights_are_repeats(method):
    X, y, options = sample(method, 300)
    options |= {"bandwidth": 0.7} if method == "wang-wang" else {}
    counts = np.random.default_rng(0).integers(4, size=300)
    weighted = fit_censored(X, y, 0.43, weights=counts * 1e-20, **options)
    rows = np.repeat(np.arange(300), counts)
    options = {name: one[rows] if name == "event" else one for name, one in options.items()}
    np.testing.assert_allclose(weighted.coef, fit_censored(X[rows], y[rows], 0.43, **options).coef)


@pytest.mark.parametrize("method", METHODS)
def test_a_level_does_not_depend_on_the_others(method):
    X, y, options = sample(method, 500)
    together = fit_censored(X, y, [0.61, 0.2, 0.437, 0.431], **options).coef
    np.testing.assert_allclose(together[2], fit_censored(X, y, 0.437, **options).coef)


@quietly
@pytest.mark.parametrize("method", METHODS)
def test_a_quantile_that_is_censored_at_every_x_is_not_identified(method):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(600, 2)), np.minimum(rng.random(600), 0.4)
        options = {"upper": 0.4} if method in FOR_LIMITS else {"event": y < 0.4}
        fit = fit_censored(X, y, [0.25, 0.55, 0.9], method=method, **options)
        assert fit.identified.tolist() == [True, False, False]


@quietly
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("everyone", [False, True])
def test_a_group_that_is_all_censored_is_not_identified(method, everyone):
    X, y, options = sample(method, 300)
    hidden = (X[:, 1] == 1) | everyone
    y[hidden] = 3
    if "event" in options:
        options["event"] &= ~hidden
    assert not fit_censored(X, y, [0.2, 0.5], **options).identified.any()


@quietly
@pytest.mark.parametrize("method", FOR_EVENTS)
def test_an_arm_whose_median_is_not_reached(method):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        age, arm = rng.normal(size=800), rng.integers(2, size=800)
        time = rng.exponential(np.where(arm, 3, 0.5) * np.exp(0.05 * age))
        X, end = np.column_stack([age, arm]), rng.uniform(0.5, 1, 800)
        fit = fit_censored(X, np.minimum(time, end), [0.1, 0.5], event=time <= end, method=method)
        assert fit.identified.tolist() == [True, False]
