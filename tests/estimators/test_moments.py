"""Location-scale and unconditional regression, against their definitions and by simulation."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.stats import norm

import taufit as tf

location_scale = tf.location_scale_quantile_regression
unconditional = tf.unconditional_quantile_regression
TAUS = [0.213, 0.507, 0.861]
EFFECTS = {"": [], " | id": ["id"], " | id + year": ["id", "year"]}
EFFECTS[" | id + year + town"] = ["id", "year", "town"]


def panel(groups=60, length=8, seed=0):
    rng, rows = np.random.default_rng(seed), groups * length
    unit = np.arange(rows) // length
    effect = rng.uniform(size=groups)[unit]
    x, z = effect + 2 * rng.uniform(size=rows), rng.normal(size=rows)
    y = effect + x - z + (1 + effect + 0.5 * x) * rng.normal(size=rows)
    labels = {"id": unit, "year": np.arange(rows) % length, "town": rng.integers(7, size=rows)}
    return pd.DataFrame({"y": y, "x": x, "z": z, "w": rng.integers(1, 4, rows), **labels})


DATA = panel()


@pytest.fixture(params=[location_scale, unconditional])
def function(request):
    return request.param


def least_squares(data, effects, response, weights):
    """Return the reported coefficients and the fitted values, with effects as dummies."""
    dummies = [pd.get_dummies(data[name]).to_numpy(float) for name in effects]
    X = np.column_stack([np.ones(len(data))] * (not effects) + [data.x, data.z, *dummies])
    root = np.sqrt(weights)
    coef = np.linalg.lstsq(X * root[:, None], response * root, rcond=None)[0]
    return coef[: 2 + (not effects)], X @ coef


def quantile(values, tau, weights):
    order = np.argsort(values)
    return values[order][np.searchsorted(np.cumsum(weights[order]), tau * weights.sum())]


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("bar", EFFECTS)
def test_location_scale_is_its_definition(bar, weights):
    y, w = DATA.y.to_numpy(), DATA.w.to_numpy() if weights else np.ones(len(DATA))
    b, mean = least_squares(DATA, EFFECTS[bar], y, w)
    g, scale = least_squares(DATA, EFFECTS[bar], np.abs(y - mean), w)
    q = np.array([quantile((y - mean) / scale, tau, w) for tau in TAUS])
    fit = location_scale("y ~ x + z" + bar, DATA, TAUS, weights=weights)
    assert_allclose([fit.location, fit.scale], [b, g], atol=1e-8)
    assert_allclose(fit.coef, b + np.outer(q, g), atol=1e-8)
    expected = mean[:, None] + np.outer(scale, q)
    assert_allclose(fit.predict(DATA, rearrange=False), expected, atol=1e-7)
    assert fit.nonpositive_scales == (scale <= 0).sum()


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("bar", EFFECTS)
def test_unconditional_is_its_definition(bar, weights):
    data = DATA.assign(y=DATA.y.round(1))
    y, w = data.y.to_numpy(), data.w.to_numpy() if weights else np.ones(len(data))
    fit = unconditional("y ~ x + z" + bar, data, TAUS, weights=weights, bandwidth=0.7)
    for k, tau in enumerate(TAUS):
        q = quantile(y, tau, w)
        density = np.average(norm.pdf(y, q, 0.7), weights=w)
        coef, fitted = least_squares(data, EFFECTS[bar], q + (tau - (y <= q)) / density, w)
        assert_allclose([fit.quantile[k], fit.density[k]], [q, density])
        assert_allclose(fit.coef[k], coef, atol=1e-8)
        assert_allclose(fit.predict(data)[:, k], fitted, atol=1e-7)


@pytest.mark.parametrize("jackknife", [False, True])
def test_location_scale_covers_in_a_short_panel(jackknife):
    taus, errors, hits = [0.1, 0.9], [], []
    truth = 1 + 0.5 * norm.ppf(taus)
    for seed in range(150):
        data = panel(300, 8, seed)
        fit = location_scale(data[["x", "z"]], data.y, taus, absorb=data.id, jackknife=jackknife)
        summary = fit.summary()
        errors.append(fit.coef[:, 0] - truth)
        hits.append((summary.lower[:, 0] <= truth) & (truth <= summary.upper[:, 0]))
    assert np.mean(hits) >= 0.92
    assert np.abs(np.mean(errors, axis=0)).max() < (0.05 if jackknife else 0.2)


@pytest.mark.parametrize("kind", ["skewed", "heaped"])
def test_unconditional_covers(kind):
    rng, taus, hits, errors = np.random.default_rng(0), [0.1, 0.5, 0.9], [], []
    truth = 0.5 * np.exp(np.sqrt(0.5) * norm.ppf(taus) * (kind == "skewed"))
    for _ in range(200):
        x, noise = rng.normal(size=(2, 2000))
        y = (x + noise) / 2
        y = np.exp(y) if kind == "skewed" else np.where(np.arange(2000) % 2, y, np.round(y, 1))
        summary = unconditional(x, y, taus).summary()
        errors.append(summary.coef[:, 1] / truth - 1)
        hits.append((summary.lower[:, 1] <= truth) & (truth <= summary.upper[:, 1]))
    assert np.mean(hits) >= 0.92
    assert np.abs(np.mean(errors, axis=0)).max() < 0.08


@pytest.mark.parametrize("fit", [location_scale, partial(unconditional, bandwidth=0.5)])
def test_the_covariance_across_levels_is_that_of_the_bootstrap(fit):
    fitted = fit("y ~ x + z", panel(400), [0.25, 0.75], weights="w")
    ours, drawn = (
        summary.joint_cov
        for summary in (
            fitted.summary(cluster="id"),
            fitted.summary("boot", cluster="id", draws=600, seed=1),
        )
    )
    sizes = np.sqrt(np.diag(drawn))
    assert np.abs((ours - drawn) / np.outer(sizes, sizes)).max() < 0.25


def test_frequency_weights_repeat_rows():
    fit = partial(unconditional, "y ~ x", tau=TAUS, bandwidth=0.7)
    counted, repeated = fit(DATA, weights="w"), fit(DATA.loc[DATA.index.repeat(DATA.w)])
    assert_allclose(counted.coef, repeated.coef)
    for options in ({}, {"cluster": "id"}):
        ours, theirs = (
            counted.summary(weight_type="frequency", **options),
            repeated.summary(**options),
        )
        assert ours.rows == theirs.rows
        # The window about the quantile follows the rows, however they are counted.
        assert_allclose(ours.std_err, theirs.std_err, rtol=0.05)


@pytest.mark.parametrize("unit", [1e-150, 1e150])
def test_units_and_the_order_of_rows_change_nothing(function, unit):
    expected = function("y ~ x + z | id + year", DATA, TAUS).summary()
    data = DATA.assign(y=DATA.y * unit, z=DATA.z + 1e5).sample(frac=1, random_state=1)
    found = function("y ~ x + z | id + year", data, TAUS).summary()
    assert_allclose(found.coef / unit, expected.coef, rtol=1e-6)
    assert_allclose(found.std_err / unit, expected.std_err, rtol=1e-6)


def test_rows_without_weight_are_left_out(function):
    kept = (DATA.id > 2) & (DATA.index % 9 > 0)
    data = DATA.assign(y=DATA.y.where(kept, 1e9))
    found = function("y ~ x | id + year", data, TAUS, weights=1.0 * kept).summary(cluster="id")
    expected = function("y ~ x | id + year", DATA[kept], TAUS).summary(cluster="id")
    assert (found.rows, found.clusters) == (expected.rows, expected.clusters)
    assert_allclose([found.coef, found.std_err], [expected.coef, expected.std_err], rtol=1e-6)


def test_rows_alone_in_their_groups_change_no_quantile():
    alone = panel(30, 1, 1).assign(id=np.arange(100, 130))
    fit = location_scale("y ~ x | id + town", pd.concat([DATA, alone], ignore_index=True), TAUS)
    expected = location_scale("y ~ x | id + town", DATA, TAUS)
    assert_allclose(fit.coef, expected.coef, rtol=1e-6)
    assert fit.nonpositive_scales == expected.nonpositive_scales


def test_aliased_columns_are_dropped(function):
    data = DATA.assign(fixed=np.sqrt(DATA.id), twice=2 * DATA.x)
    with pytest.warns(tf.CollinearityWarning, match="'fixed', 'twice'"):
        found = function("y ~ fixed + x + twice | id + year", data, TAUS).summary()
    expected = function("y ~ x | id + year", data, TAUS).summary()
    assert_allclose(found.std_err[:, 1:2], expected.std_err, rtol=1e-6)
    assert np.isnan(found.std_err[:, ::2]).all()
    assert not found.coef[:, ::2].any()


@pytest.mark.parametrize(
    "options",
    [
        {"cluster": ["id", "town"]},
        {"cluster": "id", "strata": DATA.id % 3},
        {"strata": "town"},
        {"se": "hac"},
        {"se": "boot", "cluster": "id", "draws": 20, "seed": 1, "kind": "pairs"},
        {"kind": "block", "draws": 20, "seed": 1},
    ],
)
def test_summaries_with_effects_do_everything(function, options):
    fit = function("y ~ x + z | id", DATA, TAUS)
    summary = fit.summary(**options)
    assert np.isfinite([summary.contrast(TAUS[2], TAUS[0]).std_err]).all()
    assert 0 <= summary.equal_slopes_test().p_value <= 1
    mean = least_squares(DATA, ["id"], DATA.y, np.ones(len(DATA)))[0]
    assert_allclose(summary.least_squares().coef, mean)
    summary.plot(band="uniform", ax=Figure().subplots(1, 2))
    assert tf.from_json(summary.to_json()).to_text() == summary.to_text()
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict(DATA), fit.predict(DATA))


def test_effects_may_stand_alone(function):
    assert function("y ~ 1 | id", DATA, TAUS).predict(DATA).shape == (len(DATA), 3)


def test_scales_that_are_not_positive_are_reported():
    x = np.linspace(0, 1, 400)
    fit = location_scale(x, x**6 * np.random.default_rng(0).normal(size=400), 0.8)
    assert fit.nonpositive_scales == (fit.scale[0] + fit.scale[1] * x <= 0).sum() > 0
    assert "not positive" in repr(fit)
    assert "not positive" in " ".join(fit.summary().notes)


def test_groups_of_two_have_no_errors():
    with pytest.warns(tf.InferenceWarning, match="too short"):
        assert np.isnan(location_scale("y ~ x | id", panel(99, 2), 0.8).summary().std_err).all()
    with pytest.raises(ValueError, match="too short"):
        location_scale("y ~ x | id", panel(99, 2), jackknife=True)


def test_the_density_smooths_over_heaps():
    y = np.round(np.random.default_rng(0).normal(size=200_000) * 4) / 4
    fit = unconditional(np.arange(len(y)) % 2, y, TAUS)
    assert_allclose(fit.density, norm.pdf(fit.quantile), rtol=0.05)


def test_a_top_coded_level_has_no_errors():
    with pytest.warns(tf.InferenceWarning, match="no row lies above"):
        summary = unconditional(DATA.x, np.minimum(DATA.y, 4), [0.3, 0.95]).summary()
    assert np.isnan(summary.std_err).tolist() == [[False, False], [True, True]]


def test_bad_input_is_named(function):
    for message, call in {
        "X contains NaN": lambda: function([1, np.nan, 3], [1, 2, 4]),
        "y contains infinity": lambda: function([1, 2, 3], [1, np.inf, 4]),
        "negative": lambda: function([1, 2, 3], [1, 2, 4], weights=[1, -1, 1]),
        "absorb does not apply": lambda: function("y ~ x", DATA, absorb=DATA.id),
        "se='nid' is not offered": lambda: function("y ~ x", DATA).summary("nid"),
        "only with fixed effects": lambda: location_scale("y ~ x", DATA, jackknife=True),
        "bandwidth": lambda: unconditional("y ~ x", DATA, bandwidth=0),
        "constant": lambda: unconditional([1, 2, 3], [1, 1, 1]),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()
