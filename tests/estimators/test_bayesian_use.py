"""Bayesian fits as users meet them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import taufit as tf
from support import assert_ctrl_c_stops, noisy_plane

bayes = tf.bayesian_quantile_regression
X, Y = noisy_plane(300, 2)
BOTH = pytest.mark.parametrize("likelihood", ["laplace", "empirical"])


@BOTH
def test_the_defaults_mix_in_the_tails(likelihood):
    levels = [0.95, 0.05, 0.5]
    fit = bayes(X, Y, levels, likelihood=likelihood, seed=0)
    assert fit.converged
    assert fit.draws.shape == (4, 1000, 3, 3)
    assert fit.r_hat.shape == fit.ess.shape == (3, 3)
    exact = tf.quantile_regression(X, Y, levels).coef
    assert (np.abs(fit.coef - exact) < 1.5 * fit.summary().std_err).all()
    np.testing.assert_allclose(
        fit.predict(X, rearrange=False), fit.coef[:, 0] + X @ fit.coef[:, 1:].T
    )


@BOTH
@pytest.mark.filterwarnings("ignore::taufit.ConvergenceWarning")
def test_a_seed_gives_the_same_bits_on_any_threads(likelihood):
    options = {"likelihood": likelihood, "draws": 10, "warmup": 2, "thin": 1}
    x, y = noisy_plane(5000, 1)
    first = bayes(x, y, threads=1, **options)
    assert np.array_equal(bayes(x, y, seed=first.seed, threads=3, **options).draws, first.draws)
    assert not np.array_equal(first.draws[0], first.draws[1])
    assert not np.array_equal(bayes(X, Y, **options).draws, bayes(X, Y, **options).draws)


def test_chains_that_have_not_mixed_warn():
    with pytest.warns(tf.ConvergenceWarning, match="have not mixed at tau = 0.1:"):
        fit = bayes(X, Y, 0.1, draws=30, thin=1, seed=0)
    assert not fit.converged
    assert "have not mixed" in fit.summary().notes[-1]


@BOTH
@pytest.mark.parametrize(("unit", "offset"), [(1e-100, 0), (1e100, 0), (1, 1e9)])
def test_any_units(likelihood, unit, offset):
    plain = bayes(X, Y, likelihood=likelihood, seed=0).summary()
    moved = bayes(X * [1e-30, 1] + [0, offset], Y * unit + offset, likelihood=likelihood, seed=0)
    back = np.array([1e-30, 1]) / unit
    assert (np.abs(moved.coef[1:] * back - plain.coef[1:]) < 0.15 * plain.std_err[1:]).all()
    np.testing.assert_allclose(moved.summary().std_err[1:] * back, plain.std_err[1:], rtol=0.12)


def test_a_wild_response_changes_nothing():
    tame, wild = (bayes(X, np.append(Y[:-1], last), 0.7, seed=0) for last in (100, 1e200))
    assert (np.abs(wild.coef - tame.coef) < 0.15 * tame.summary().std_err).all()


def test_a_tight_prior_far_from_the_data_holds():
    fit = bayes(X, Y, prior_mean=[0, 0, 7], prior_sd=[np.inf, np.inf, 1e-9], seed=0)
    assert fit.coef[2] == pytest.approx(7, abs=1e-9)
    assert fit.summary().std_err[2] == pytest.approx(1e-9, rel=0.15)
    rest = tf.quantile_regression(X[:, 0], Y - 7 * X[:, 1])
    assert (np.abs(fit.coef[:2] - rest.coef) < rest.summary().std_err).all()


def test_aliased_columns():
    with pytest.warns(tf.CollinearityWarning, match="x2"):
        fit = bayes(np.column_stack([X, X.sum(axis=1)]), Y, prior_cov=9 * np.eye(4), seed=0)
    assert not fit.draws[..., 3].any()
    assert np.isnan([fit.r_hat[3], fit.summary().std_err[3]]).all()
    assert list(fit.to_dict()) == ["Intercept", "x0", "x1"]
    np.testing.assert_allclose(fit.coef[:3], bayes(X, Y, prior_sd=3, seed=0).coef, atol=0.02)


def test_frequency_weights_are_repeats():
    counts = np.arange(300) % 4
    weighted = bayes(X, Y, weights=counts, weight_type="frequency", seed=0).summary()
    repeated = bayes(X.repeat(counts, axis=0), Y.repeat(counts), seed=0).summary()
    assert weighted.rows == repeated.rows
    np.testing.assert_allclose(weighted.std_err, repeated.std_err, rtol=0.12)


def test_formula_tables_plot_and_pickle():
    frame = pd.DataFrame({"y": Y, "x": X[:, 0], "g": np.where(X[:, 1] > 0, "a", "b")})
    frame.loc[0, "x"] = np.nan
    fit = bayes("y ~ x + g", frame, [0.25, 0.75], seed=0)
    summary = fit.summary()
    assert (fit.names, fit.incomplete_rows) == (["Intercept", "x", "g[T.b]"], 1)
    assert repr(fit).startswith("Bayesian quantile regression: y ~ x + g")
    assert "Yang-Wang-He" in summary.to_latex()
    assert summary.equal_slopes_test().p_value > 0.01
    lower, upper = summary.quantile_interval(frame[1:4])
    assert (lower < fit.predict(frame[1:4])).all()
    assert (upper > fit.predict(frame[1:4])).all()
    assert len(fit.plot(band="uniform", ax=Figure().subplots(3))) == 3
    saved = pickle.dumps(fit)
    assert Y[5].tobytes() not in saved
    assert repr(pickle.loads(saved)) == repr(fit)
    np.testing.assert_array_equal(pickle.loads(saved).predict(frame), fit.predict(frame))


def test_unadjusted_intervals_are_quantiles_of_the_draws():
    fit = bayes(X, Y, [0.3, 0.6], adjust=False, seed=0)
    np.testing.assert_array_equal(fit.draws, fit.raw_draws)
    np.testing.assert_allclose(fit.summary(0.8).upper, np.quantile(fit.draws, 0.9, axis=(0, 1)))
    with pytest.raises(ValueError, match="sampled apart"):
        fit.summary().equal_slopes_test()


def test_a_point_mass_gives_no_false_errors():
    fit = bayes(np.empty((300, 0)), np.arange(300) % 3, seed=0)
    assert fit.coef[0] == pytest.approx(1, abs=0.02)
    with pytest.warns(tf.InferenceWarning, match="point mass"):
        assert np.isnan(fit.summary().std_err).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"likelihood": "normal"}, "likelihood must be"),
        ({"likelihood": "empirical", "scale": 1}, "scale does not apply"),
        ({"likelihood": "empirical", "adjust": True}, "adjust does not apply"),
        ({"scale": 0}, "scale must be positive"),
        ({"scale": "free"}, "scale must be a positive number"),
        ({"prior_mean": 1}, "needs prior_sd"),
        ({"prior_sd": [1, 1]}, r"prior_sd must have shape \(3,\)"),
        ({"prior_sd": np.nan}, "prior_sd must be positive"),
        ({"prior_sd": pd.Series(1, ["x0", "x1", "constant"])}, "labels of prior_sd"),
        ({"prior_sd": 1, "prior_cov": np.eye(3)}, "not both"),
        ({"prior_cov": 2 - np.eye(3)}, "positive definite"),
        ({"draws": 3}, "draws must be at least 8"),
        ({"weights": np.full(300, 0.5), "weight_type": "frequency"}, "must be whole"),
        ({"y": 2 * X[:, 0]}, "passes through every row"),
        ({"y": np.append(Y[1:], np.nan)}, "y contains NaN"),
        ({"X": np.eye(300, 1), "likelihood": "empirical"}, "empirical likelihood is zero"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        bayes(**{"X": X, "y": Y, "seed": 0, **options})


def test_too_many_draws_are_refused():
    with pytest.raises(MemoryError, match="the draws"):
        bayes(X, Y, chains=10**4, draws=10**9)


def test_progress(capsys):
    bayes(X, Y, [0.4, 0.6], seed=0, progress=True)
    assert "9600/9600" in capsys.readouterr().err


def test_ctrl_c():
    assert_ctrl_c_stops(
        "X, y = noisy_plane(300, 2)",
        "tf.bayesian_quantile_regression(X, y, thin=10**6)",
        "tf.quantile_regression(X, y)",
    )


@pytest.mark.parametrize("tau", [1e-9, 1 - 1e-5])
def test_a_level_far_beyond_the_data_is_refused_unless_the_length_is_set(tau):
    with pytest.raises(ValueError, match=f"tau = {tau} is too extreme"):
        bayes(X, Y, [0.5, tau])
    with pytest.warns(tf.ConvergenceWarning):
        assert bayes(X, Y, tau, thin=1, seed=0).thin == 1
