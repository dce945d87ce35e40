"""Censored quantile regression: inference, formulas, pickles and bad input."""

import pickle

import numpy as np
import pandas as pd
import pytest
from test_censored import METHODS, fit_censored, quietly, sample

import taufit as tf


@pytest.mark.parametrize("method", ["three-step", "portnoy", "peng-huang"])
@pytest.mark.parametrize("kind", ["exponential", "pairs"])
def test_a_draw_is_a_weighted_fit(method, kind):
    X, y, options = sample(method, 400)
    cluster = np.arange(400) % 50
    boot = fit_censored(X, y, [0.52, 0.31], **options).bootstrap(3, kind, cluster, seed=1)
    refit = fit_censored(X, y, [0.52, 0.31], weights=boot.multipliers(2)[cluster], **options)
    np.testing.assert_allclose(boot.draws[2], refit.coef)


@pytest.mark.parametrize("method", METHODS)
def test_errors_match_the_spread_of_fits_on_any_threads(method):
    fits = [fit_censored(X, y, **o) for X, y, o in (sample(method, 400, s) for s in range(24))]
    spread = np.std([fit.coef for fit in fits], axis=0, ddof=1)
    errors = np.mean([fit.summary(draws=20, seed=0).std_err for fit in fits[:4]], axis=0)
    np.testing.assert_allclose(np.log(errors / spread), 0, atol=0.55)
    one, two = (fits[0].bootstrap(8, seed=5, threads=count).draws for count in (1, 2))
    np.testing.assert_array_equal(one, two)


@quietly
def test_summary_with_a_level_that_is_not_identified():
    X, y, _ = sample("powell", 500)
    y = np.minimum(y + np.random.default_rng(0).exponential(3, 500), 5)
    fit = fit_censored(X, y, [0.1, 0.2, 0.97], upper=5)
    summary = fit.summary(draws=20, seed=0)
    assert np.isfinite(summary.std_err).all(axis=1).tolist() == [True, True, False]
    for text in (repr(summary), summary.to_text(), summary.to_latex(), summary._repr_html_()):
        assert "not identified" in text
        assert "nan" not in text
    assert "Censored quantile regression (Powell)" in repr(summary)
    np.testing.assert_allclose(summary.joint_cov[:3, :3], summary.cov[0])
    for lower, upper in (summary.uniform_band(), [end.T for end in summary.quantile_interval(X)]):
        assert (lower < upper).all(axis=1).tolist() == [True, True, False]
    assert [panel.get_title() for panel in summary.plot()] == fit.names
    with pytest.raises(ValueError, match="least_squares does not apply"):
        summary.plot(least_squares=True)


def test_clusters_of_copies_widen_the_errors():
    X, y, options = sample("three-step", 300)
    fit = fit_censored(np.repeat(X, 9, axis=0), np.repeat(y, 9), **options)
    summary = fit.summary(cluster=np.arange(2700) // 9, draws=60, seed=0)
    assert (summary.clusters, summary.df) == ((300,), 299)
    assert (summary.std_err > 1.8 * fit.summary(draws=60, seed=0).std_err).all()


def test_formula_drops_incomplete_rows():
    X, y, options = sample("portnoy", 200)
    frame = pd.DataFrame({"y": y, "x": X[:, 0], "g": np.where(X[:, 1], "b", "a")})
    frame["died"] = pd.array(options["event"], dtype="boolean")
    frame.loc[0, "died"], frame.loc[1, "x"] = pd.NA, np.nan
    fit = fit_censored("y ~ .", frame, event="died")
    expected = fit_censored(X[2:], y[2:], event=options["event"][2:])
    assert (fit.names, fit.incomplete_rows) == (["Intercept", "x", "g[T.b]"], 2)
    np.testing.assert_allclose(fit.predict(frame)[2:], expected.predict(X[2:]))
    assert fit.summary(cluster="x", draws=5).clusters == (198,)

    frame["cap"] = np.where(y > 2.5, y, np.inf)
    fit = fit_censored("y ~ x", frame, 0.3, upper="cap", lower=-50)
    assert fit.censored_rows == (y > 2.5).sum() - (y[1] > 2.5)
    frame.loc[7, "cap"] = -20
    with pytest.raises(ValueError, match="at row 7, which is beyond its upper limit"):
        fit_censored("y ~ x", frame, upper="cap")
    with pytest.raises(ValueError, match="fixed effects"):
        fit_censored("y ~ x | g", frame, event="died")


def test_single_precision_keeps_rows_at_their_limit():
    X, y, _ = sample("powell", 300)
    for limit in (2.1, 2.2):
        capped = np.minimum(y, limit).astype(np.float32)
        assert fit_censored(X, capped, 0.3, upper=limit).censored_rows == (y >= limit).sum()


@pytest.mark.parametrize("method", METHODS)
def test_collinear_column(method):
    X, y, options = sample(method, 300)
    with pytest.warns(tf.CollinearityWarning, match="x2"):
        fit = fit_censored(np.column_stack([X, X.sum(axis=1)]), y, 0.43, **options)
    np.testing.assert_allclose(fit.coef, [*fit_censored(X, y, 0.43, **options).coef, 0])


def test_pickles_hold_no_rows_and_changed_rows_are_noticed():
    X, y, options = sample("portnoy", 5000)
    fit = fit_censored(X, y, **options)
    saved = pickle.dumps(fit)
    assert len(saved) < 2000
    assert len(pickle.dumps(fit.summary(draws=3))) < 4000
    np.testing.assert_array_equal(pickle.loads(saved).predict(X), fit.predict(X))
    with pytest.raises(ValueError, match="pickled fit"):
        pickle.loads(saved).summary()
    y[17] += 1
    with pytest.raises(ValueError, match="have changed"):
        fit.summary()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "give either event"),
        ({"event": [1, 1, 0], "upper": 3}, "but not both"),
        ({"event": [1, 1, 0], "method": "powell"}, "'powell' needs lower or upper"),
        ({"upper": 3, "method": "portnoy"}, "'portnoy' needs event"),
        ({"upper": 3, "method": "tobit"}, "method must be"),
        ({"upper": 3, "steps": 50}, "steps does not apply"),
        ({"event": [1, 1, 0], "bandwidth": 1}, "bandwidth does not apply"),
        ({"event": [1, 2, 0]}, "is 2 at row 1"),
        ({"event": [1, np.nan, 0]}, "event contains NaN"),
        ({"event": [1, 0]}, "event has 2 rows"),
        ({"event": "died"}, "needs a formula"),
        ({"upper": 2}, "y is 3 at row 2"),
        ({"lower": [0, np.nan, 0]}, "lower is NaN at row 1"),
        ({"lower": [0, 2, 0], "upper": [5, 2, 5]}, "lower must be below upper"),
        ({"upper": 3, "weights": [1, np.nan, 1]}, "weights contains NaN"),
        ({"upper": 3, "weights": [0, 0, 0]}, "all zero"),
        ({"event": pd.Series([1, 1, 0], [2, 1, 0])}, "different indexes"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fit_censored([1, 2, 4], pd.Series([1, 2, 3]), **options)
