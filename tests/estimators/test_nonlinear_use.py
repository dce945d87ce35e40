"""A nonlinear fit's errors, predictions, forms of x and saved forms."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf

nlrq = tf.nonlinear_quantile_regression
RNG = np.random.default_rng(0)
X = RNG.uniform(0, 4, 400)
Z = RNG.normal(size=400)
Y = 5 + X + (1 + X / 4) * RNG.normal(size=400)
GROUPS = np.arange(400) % 40
TAUS = [0.75, 0.25]


def line(x, log_intercept, log_slope):
    return np.exp(log_intercept) + np.exp(log_slope) * x


def decay(x, size, rate):
    return size * np.exp(-rate * x)


@pytest.mark.parametrize("weights", [None, 1 + np.arange(400) % 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weight_type": "frequency"},
        {"cluster": GROUPS},
        {"cluster": [GROUPS, np.arange(400) // 20]},
        {"strata": GROUPS % 4},
        {"se": "hac", "lags": 3},
    ],
)
def test_a_line_in_other_parameters_has_the_errors_of_the_delta_method(options, weights):
    fit = nlrq(line, X, Y, TAUS, weights=weights)
    linear = tf.quantile_regression(X, Y, TAUS, weights=weights)
    assert_allclose(np.exp(fit.coef), linear.coef, rtol=1e-9)
    ours, theirs, slopes = fit.summary(**options), linear.summary(**options), linear.coef.ravel()
    assert_allclose(ours.joint_cov * np.outer(slopes, slopes), theirs.joint_cov, rtol=1e-5)
    assert_allclose(ours.coef_df, theirs.coef_df, rtol=1e-5)
    assert_allclose(ours.quantile_interval([0, 2]), theirs.quantile_interval([0, 2]), rtol=1e-6)


@pytest.mark.parametrize(
    "options", [{}, {"kind": "pairs"}, {"cluster": GROUPS}, {"kind": "block"}], ids=str
)
def test_the_bootstrap_of_a_line_is_that_of_the_linear_fit(options):
    fit, linear = nlrq(line, X, Y, 0.303), tf.quantile_regression(X, Y, 0.303)
    ours, theirs = (one.bootstrap(10, seed=1, **options) for one in (fit, linear))
    assert_allclose(np.exp(ours.draws), theirs.draws, rtol=1e-8)
    assert_allclose(fit.summary("boot", draws=10, seed=1, **options).std_err, ours.std_err)


def test_intervals_cover_and_levels_are_linked():
    # The rate differs by level, so the levels' Jacobians span different spaces.
    rng, taus, covered, gaps, errors = np.random.default_rng(0), np.array([0.3, 0.7]), [], [], []
    truth = np.column_stack([1 + 2 * taus, 2 - 1.5 * taus])
    for _ in range(250):
        x, u = rng.uniform(0, 2, 300), rng.random(300)
        summary = nlrq(decay, x, decay(x, 1 + 2 * u, 2 - 1.5 * u), taus, start=[2, 1]).summary()
        covered.append((summary.lower < truth) & (truth < summary.upper))
        gap = summary.contrast(0.7, 0.3)
        gaps.append(gap.coef)
        errors.append(gap.std_err)
    assert (np.mean(covered, axis=0) >= 0.92).all()
    assert_allclose(np.mean(errors, axis=0), np.std(gaps, axis=0), rtol=0.15)


def test_the_link_between_levels_is_that_of_their_own_scores():
    rng = np.random.default_rng(0)
    x, u = rng.uniform(0, 6, 20_000), rng.random(20_000)
    y = decay(x, 1 + u, 3 * np.exp(-4 * u)) + 0.2 * (u - 0.5)
    fit = nlrq(decay, x, y, [0.3, 0.7])
    found = [fit.summary(cluster=own).joint_cov for own in (None, np.arange(20_000))]
    correlations = [cov / np.sqrt(np.outer(np.diag(cov), np.diag(cov))) for cov in found]
    assert_allclose(*correlations, atol=0.03)


def test_what_does_not_hold_is_refused():
    fit = nlrq(line, X, Y)
    summary = fit.summary()
    calls = [lambda se=se: fit.summary(se) for se in ("nid", "iid", "ker", "rank", "stata")]
    calls += [summary.least_squares, lambda: summary.margins(0)]
    for call in [*calls, lambda: summary.plot(least_squares=True)]:
        with pytest.raises(tf.NotOfferedError, match="for a nonlinear model"):
            call()


@pytest.mark.parametrize(
    ("x", "columns"),
    [
        (np.column_stack([X, Z]), np.transpose),
        (np.array([X, Z]), tuple),
        ((X, Z), tuple),
        (pd.DataFrame({"x": X, "z": Z}), lambda x: (x.x, x.z)),
        (pl.DataFrame({"x": X, "z": Z}), lambda x: (x["x"], x["z"])),
    ],
)
def test_f_takes_x_in_the_form_in_which_it_was_given(x, columns):
    def plane(x, *b):
        first, second = columns(x)
        return b[0] + b[1] * first + b[2] * second

    fit, linear = nlrq(plane, x, Y, start=[0, 0, 0]), tf.quantile_regression(np.c_[X, Z], Y)
    assert fit.names == ["b0", "b1", "b2"]
    assert_allclose(fit.predict(x), linear.predict(np.c_[X, Z]))
    ax = fit.plot_curves(0, band=True, ax=Figure().subplots())
    grid, curve = ax.lines[0].get_data()
    assert_allclose(curve, linear.predict(np.c_[grid, 0 * grid + tf.quantile(Z, 0.5)]))


def test_integers_reach_f_as_floats_and_defaults_may_stay():
    fit = nlrq(lambda x, a, power=-2: a * x**power, [1, 2, 4], [16, 4, 1], start=[1])
    assert (fit.names, fit.coef.tolist()) == (["a"], [pytest.approx(16)])


def test_predictions_are_rearranged_and_nan_beyond_the_domain():
    fit = nlrq(lambda x, a, b: a + b * np.sqrt(9 - x) ** 2, X, Y, TAUS)
    raw = fit.predict([-1000, 10], rearrange=False)
    assert raw[0, 0] < raw[0, 1]
    assert_array_equal(fit.predict([-1000, 10]), raw[:, ::-1])
    lower, upper = fit.summary().quantile_interval([2, 10])
    assert (lower[0] < upper[0]).all()
    assert np.isnan([lower[1], upper[1]]).all()


def test_a_fit_and_its_summary_are_saved_with_their_function():
    fit = nlrq(line, "y ~ x", {"x": X, "y": Y}, TAUS)
    summary, new = fit.summary(), {"x": [1, np.nan]}
    for saved, ask in [(fit, "predict"), (summary, "quantile_interval")]:
        text = saved.to_json()
        for opened in tf.from_json(text, context={"line": line}), pickle.loads(pickle.dumps(saved)):
            assert repr(opened) == repr(saved)
            assert_array_equal(getattr(opened, ask)(new), getattr(saved, ask)(new))
        with pytest.raises(ValueError, match=r"pass context=\{'line': line\}"):
            tf.from_json(text)
    nameless = nlrq(lambda x, a, b: line(x, a, b), X, Y, TAUS).to_json()
    assert_array_equal(
        tf.from_json(nameless, context={"f": line}).predict(X), fit.predict({"x": X})
    )


def test_changed_rows_are_noticed():
    y = Y.copy()
    fit = nlrq(line, X, y)
    y[0] += 1
    with pytest.raises(ValueError, match="have changed"):
        fit.summary()
