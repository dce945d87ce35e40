"""The settings of `PreprocessingSolver` steer the work, and never the answer."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import taufit as tf
from hard_cases import CASES, Case
from support import assert_certified, assert_same_bits, fit_case, noisy_plane, with_ones

X, Y = noisy_plane(200_000, 4)
BEST = tf.quantile_regression(X, Y, 0.3)


def fit_with(**settings):
    fit = tf.quantile_regression(X, Y, 0.3, method=tf.PreprocessingSolver(**settings))
    assert fit.method == "pfn"
    assert_allclose(fit.coef, BEST.coef, rtol=1e-11)
    return fit


def work(fit):
    return fit.sample_size, fit.band_size, fit.passes, fit.pivots, fit.iterations


def test_the_defaults_are_those_of_pfn():
    fit, plain = fit_with(), tf.quantile_regression(X, Y, 0.3, method="pfn")
    assert_same_bits(fit, plain)
    assert work(fit) == work(plain)


def test_mm_factor_sets_the_size_of_the_band():
    narrow, wide = fit_with(mm_factor=1.0), fit_with(mm_factor=4.0)
    assert narrow.sample_size == wide.sample_size
    assert 2.5 < wide.band_size / narrow.band_size < 6


def test_too_narrow_a_band_costs_more_passes():
    assert fit_with(mm_factor=0.02).passes > fit_with(mm_factor=3.0).passes


def test_the_sample_grows_when_the_fixups_run_out():
    # Whether a band needs repairs, and can be repaired at all, depends on its width.
    impatient, patient = (
        sum(fit_with(mm_factor=k / 20, max_bad_fixups=fixups).sample_size for k in range(1, 11))
        for fixups in (0, 1000)
    )
    assert impatient > patient


def test_a_floor_above_every_leverage_changes_the_band():
    assert work(fit_with(eps=1e6)) != work(fit_with())


@pytest.mark.parametrize(
    "settings", [(1e-9, 0, 1e-300), (0.05, 50, 1e-6), (1e9, 3, 1e-6), (0.8, 3, 1e300)], ids=str
)
@pytest.mark.parametrize("name", ["rare_dummy", "integer_ties", "pareto_leverage", "tau_0.999"])
@pytest.mark.parametrize("n", [200, 30_000])
def test_any_settings_give_an_exact_fit(n, name, settings):
    case = CASES[name](n, 0)
    assert_certified(case, fit_case(case, tf.PreprocessingSolver(*settings)))


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("mm_factor", 0, ValueError),
        ("mm_factor", np.inf, ValueError),
        ("mm_factor", "0.8", TypeError),
        ("max_bad_fixups", -1, ValueError),
        ("max_bad_fixups", 10**30, ValueError),
        ("max_bad_fixups", 2.5, TypeError),
        ("max_bad_fixups", True, TypeError),
        ("eps", -1e-6, ValueError),
        ("eps", np.nan, ValueError),
        ("eps", None, TypeError),
    ],
)
def test_bad_settings_are_refused_by_name(name, value, error):
    with pytest.raises(error, match=f"^{name} must be"):
        tf.PreprocessingSolver(**{name: value})


def test_a_solver_is_an_immutable_value():
    solver = tf.PreprocessingSolver(np.float32(2), np.int64(1))
    assert repr(solver) == "PreprocessingSolver(mm_factor=2.0, max_bad_fixups=1, eps=1e-06)"
    assert pickle.loads(pickle.dumps(solver)) == solver
    with pytest.raises(AttributeError):
        solver.eps = -1


@pytest.mark.parametrize("correlation", [0.0, 0.05, 0.8])
def test_one_pass_proves_the_fit_whether_or_not_columns_are_correlated(correlation):
    X, y = noisy_plane(100_000, 7)
    X = X + np.sqrt(correlation) * X[:, :1] + 2
    fit = tf.quantile_regression(X, y, 0.4)
    assert fit.passes == 1
    assert_certified(Case(with_ones(X), y, 0.4), fit)
