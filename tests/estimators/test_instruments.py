"""Quantile regression with instruments, against its definition and a known truth."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog
from scipy.stats import norm

import taufit as tf

iv = tf.iv_quantile_regression
FORMULA = "y ~ x | d ~ z"
lenient = pytest.mark.filterwarnings(
    "ignore::taufit.IdentificationWarning", "ignore::taufit.InferenceWarning"
)


def sample(rows=600, seed=0, strength=1.0, size=1):
    """Every slope is 1 at every level. Rows in a cluster share part of z and of the error."""
    rng, g = np.random.default_rng(seed), np.arange(rows) // size
    own, shared = rng.normal(size=(2, 3, rows))
    z, z2, u = (own + shared[:, g]) / np.sqrt(2)
    x, v, v2 = rng.normal(size=(3, rows))
    d, d2 = strength * z + 0.8 * u + 0.6 * v, z2 - 0.5 * u + v2
    columns = {"x": x, "d": d, "d2": d2, "z": z, "z2": z2, "g": g, "w": rng.integers(1, 4, rows)}
    return pd.DataFrame({"y": x + d + u, "y2": x + d + d2 + u, **columns})


def by_highs(X, y, tau, weights):
    bounds = np.column_stack([(tau - 1) * weights, tau * weights])
    return -linprog(-y, A_eq=X.T, b_eq=np.zeros(X.shape[1]), bounds=bounds).eqlin.marginals


@pytest.mark.parametrize(("tau", "instruments"), [(0.5, ["z"]), (0.2, ["z", "z2"])])
def test_the_root_is_that_of_the_definition(tau, instruments):
    data = sample(150)
    y, d, w = (data[name].to_numpy(float) for name in "ydw")
    X = np.column_stack([np.ones(150), data.x])
    both = np.column_stack([X, data[instruments]])
    e = both @ np.linalg.lstsq(both * np.sqrt(w)[:, None], d * np.sqrt(w), rcond=None)[0]

    def profile(a):
        return by_highs(np.column_stack([X, e]), y - a * d, tau, w)

    fit = iv(f"y ~ x | d ~ {' + '.join(instruments)}", data, tau, weights="w")
    assert_allclose(profile(fit.coef[2]), [*fit.coef[:2], 0], atol=1e-9)
    grid = np.linspace(0, 2, 101)
    best = grid[np.argmin([abs(profile(a)[2]) for a in grid])]
    assert abs(best - fit.coef[2]) < 0.02
    assert (fit.roots.tolist(), fit.instruments) == ([fit.coef[2]], instruments)


def test_an_exogenous_variable_gives_the_plain_fit():
    data = sample().assign(copy=lambda data: 3 * data.d)
    fit, plain = iv("y ~ x | d ~ copy", data, [0.3, 0.6]), tf.rq("y ~ x + d", data, [0.3, 0.6])
    assert_allclose(fit.coef, plain.coef, atol=1e-10)
    assert_allclose(fit.summary().std_err, plain.summary().std_err, rtol=0.2)


@pytest.mark.parametrize("formula", [FORMULA, "y2 ~ x | d + d2 ~ z + z2"])
@pytest.mark.parametrize("unit", [1e-150, 1e9, 1e150])
def test_units_order_and_rows_without_weight_change_nothing(formula, unit):
    data = sample()
    fit = iv(formula, data)
    other = pd.concat([data[::-1].assign(w=5), sample(20, 1).assign(w=0)], ignore_index=True)
    other = other.assign(y=other.y * unit, y2=other.y2 * unit, d=other.d / 1e6, z=other.z + 1e4)
    scaled, units = iv(formula, other, weights="w"), unit * np.array([1, 1, 1e6, 1])
    units = units[: len(fit.coef)]
    assert_allclose(scaled.coef / units, fit.coef, rtol=1e-6)
    assert_allclose(scaled.summary().std_err / units, fit.summary().std_err, rtol=1e-2)


def test_frequency_weights_repeat_rows():
    data = sample()
    fit, repeated = iv(FORMULA, data, weights="w"), iv(FORMULA, data.loc[data.index.repeat(data.w)])
    assert_allclose(fit.coef, repeated.coef)
    # The kernel's width is chosen for sampling weights.
    errors = fit.summary(weight_type="frequency").std_err
    assert_allclose(errors, repeated.summary().std_err, rtol=0.1)


def test_a_formula_drops_the_gaps_of_every_part_and_takes_effects():
    data = sample(size=200)
    data.loc[3, "z"], data.loc[5, "d"] = np.nan, np.nan
    fit = iv("y ~ x:z2 | g | d ~ I((z > 0) | (z > 9))", data)
    expected = iv("y ~ x:z2 + C(g) | d ~ above", data.dropna().assign(above=data.z > 0).dropna())
    assert (fit.names, fit.endogenous) == (expected.names, ["d"])
    assert iv(FORMULA, data).incomplete_rows == 2
    assert_allclose(iv(FORMULA, data).coef, iv(FORMULA, data.dropna()).coef)
    assert fit.coef[fit.names.index("d")] == fit.roots[0]


def test_smoothed_moments_are_zero():
    data = sample()
    fit = iv("y2 ~ x | d + d2 ~ z + z2", data, 0.3, weights="w")
    scores = data.w * (0.3 - norm.cdf((fit.predict(data) - data.y2) / fit.bandwidth))
    assert_allclose(scores @ data[["x", "z", "z2"]].assign(one=1), 0, atol=1e-6)
    with pytest.raises(tf.NotOfferedError, match="more than one"):
        fit.confidence_set()


@lenient
@pytest.mark.parametrize(
    ("formula", "size"), [(FORMULA, 1), (FORMULA, 15), ("y2 ~ x | d + d2 ~ z + z2", 1)]
)
def test_bias_and_coverage(formula, size):
    errors, hits = [], []
    for seed in range(200):
        fit = iv(formula, sample(seed=seed, size=size), 0.3)
        summary = fit.summary(cluster="g" if size > 1 else None)
        errors.append(fit.coef[1:] - 1)
        hits.append((summary.lower[1:] <= 1) & (summary.upper[1:] >= 1))
    assert (np.abs(np.mean(errors, axis=0)) < 0.25 * np.std(errors, axis=0)).all()
    assert 0.92 <= np.mean(hits) <= 0.985


@lenient
def test_the_set_covers_under_a_weak_instrument():
    fits = (iv(FORMULA, sample(300, seed, strength=0.05)) for seed in range(50))
    sets = [fit.confidence_set().intervals for fit in fits]
    assert np.mean([any(low <= 1 <= high for low, high in own) for own in sets]) >= 0.92
    assert np.mean([np.isinf(own).any() for own in sets]) > 0.5


@pytest.mark.parametrize("cluster", [None, "g"])
def test_the_set_is_where_the_instruments_have_no_effect(cluster):
    data = sample(size=10)
    found = iv("y ~ x | d ~ z + z2", data).confidence_set(0.9, cluster)
    ((low, high),) = found.intervals
    for a, inside in [(low - 1e-3, 0), (low + 1e-3, 1), (high - 1e-3, 1), (high + 1e-3, 0)]:
        summary = tf.rq("left ~ x + z + z2", data.assign(left=data.y - a * data.d)).summary
        assert (summary(cluster=cluster).wald_test(["z", "z2"]).p_value > 0.1) == inside
    assert found.to_frame().to_numpy().tolist() == [[0.5, low, high]]
    assert len(found.plot(Figure().subplots()).lines) == 2
    for opened in (tf.from_json(found.to_json()), pickle.loads(pickle.dumps(found))):
        assert_array_equal(opened.intervals, found.intervals)


def test_an_invalid_instrument_empties_the_set():
    data = sample().assign(y=lambda data: data.y + 2 * data.z2)
    found = iv("y ~ x | d ~ z + z2", data).confidence_set()
    assert found.intervals.shape == (0, 2)
    assert "empty" in repr(tf.from_json(found.to_json()))


@pytest.mark.parametrize("size", [1, 20])
def test_the_first_stage_is_a_robust_f(size):
    data = sample(size=size)
    X = np.column_stack([np.ones(600), data.x, data.z, data.z2])
    bread = np.linalg.inv(X.T @ X)
    coef = bread @ X.T @ data.d
    sums = pd.DataFrame(X * (data.d - X @ coef).to_numpy()[:, None]).groupby(data.g).sum().values
    cov = bread @ sums.T @ sums @ bread * len(sums) / (len(sums) - 1) * 599 / 596
    test = iv("y ~ x | d ~ z + z2", data).first_stage("g" if size > 1 else None)
    assert_allclose(test.statistic, coef[2:] @ np.linalg.solve(cov[2:, 2:], coef[2:]) / 2)


def test_weak_instruments_are_reported():
    with pytest.warns(tf.IdentificationWarning) as caught:
        fit = iv(FORMULA, sample(strength=0.08))
    assert any("are weak" in str(one.message) for one in caught)
    with pytest.warns(tf.InferenceWarning, match="are weak"):
        assert "are weak" in str(fit.summary())
    # Each variable has a strong first stage of its own, but it is the same one.
    data = sample().assign(d2=lambda data: data.d + data.x**2)
    with pytest.warns(tf.IdentificationWarning) as caught:
        iv("y2 ~ x | d + d2 ~ z + z2", data)
    assert any("are weak" in str(one.message) for one in caught)


def test_no_root_is_reported():
    # y - a d is 10 higher at the median where z is 1, whatever a is: too few rows take d.
    z, d = np.repeat([0, 1], 101), np.arange(202) > 180
    y = 10 * z + np.sin(np.arange(202))
    with pytest.warns(tf.IdentificationWarning, match="no root"):
        fit = iv(np.empty((202, 0)), y, endogenous=d, instruments=z)
    assert (np.isnan(fit.coef).all(), fit.identified, len(fit.roots)) == (True, False, 0)
    assert np.isnan(fit.summary().std_err).all()
    assert "no root" in fit.summary().notes[0]
    assert repr(tf.from_json(fit.to_json())) == repr(fit)


def test_several_roots_are_reported():
    # g(a) is the median of 3 - a, 2 a - 12 and 2 - a / 4, which is 0 at 3, 6 and 8.
    y, d, z = [0, 0, 0, 3, -12, 2], [0, 0, 0, 1, -2, 0.25], [0, 0, 0, 1, 1, 1]
    with pytest.warns(tf.IdentificationWarning) as caught:
        fit = iv(np.empty((6, 0)), y, endogenous=d, instruments=z)
    assert any("several roots" in str(one.message) for one in caught)
    assert_allclose(fit.roots, [3, 6, 8])


def test_an_interval_of_roots_is_reported():
    # The median of 1 - a, 0 and 2 - a / 4 is 0 from 1 to 8.
    y, d, z = [0, 0, 0, 1, 0, 2], [0, 0, 0, 1, 0, 0.25], [0, 0, 0, 1, 1, 1]
    with pytest.warns(tf.IdentificationWarning):
        assert_allclose(iv(np.empty((6, 0)), y, endogenous=d, instruments=z).roots, [1, 8])


def test_collinear_columns_are_dropped():
    data = sample().assign(twice=lambda data: 2 * data.x, same=lambda data: data.z + 1)
    with pytest.warns(tf.CollinearityWarning) as caught:
        fit = iv("y ~ x + twice | d ~ z + same", data)
    assert (len(caught), fit.instruments) == (2, ["z"])
    assert_allclose(fit.summary().std_err[~fit.aliased], iv(FORMULA, data).summary().std_err)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x + d", "must be 'y ~ x | d ~ z'"),
        ("y ~ | d ~ z", "must be"),
        ("y ~ . | d ~ z", "name its terms"),
        ("y ~ x + d | d ~ z", "d is endogenous"),
        ("y ~ x | 1 ~ z", "no endogenous"),
        ("y ~ x | d + d2 ~ z", "too few instruments: 1"),
        ("y ~ x | d ~ x", "too few instruments: 0"),
        ("y ~ x | d ~ I(2 * x)", "too few instruments: 0"),
        ("y ~ x | I(2 * x) ~ z", "combination of other regressors"),
    ],
)
def test_a_bad_formula_is_explained(formula, message):
    with pytest.raises(ValueError, match=message):
        iv(formula, sample())


def test_bad_arrays_are_explained():
    data = sample()
    with pytest.raises(TypeError, match="both endogenous"):
        iv(data.x, data.y, endogenous=data.d)
    with pytest.raises(ValueError, match="instruments has 5 rows"):
        iv(data.x, data.y, endogenous=data.d, instruments=data.z[:5])
    with pytest.raises(ValueError, match=r"instruments .*row 0"):
        iv(data.x, data.y, endogenous=data.d, instruments=data.z.shift())
    with pytest.raises(ValueError, match="uncorrelated"):
        iv(np.empty((8, 0)), data.y[:8], endogenous=[0, 1] * 4, instruments=[0, 0, 1, 1] * 2)


def test_the_bootstrap_agrees_with_the_sandwich():
    fit = iv(FORMULA, sample(2000))
    assert_allclose(fit.summary("boot", draws=100, seed=1).std_err, fit.summary().std_err, rtol=0.3)
