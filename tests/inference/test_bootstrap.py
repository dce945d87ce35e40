"""The bootstrap's result, arguments and behaviour at run time."""

import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf
from support import assert_ctrl_c_stops, fit_quietly, noisy_plane, run_python

KINDS = ["exponential", "pairs", "wild", "gradient", "multiplier"]


@pytest.fixture
def fit():
    return tf.quantile_regression(*noisy_plane(300, 2))


def test_summaries_are_those_of_the_draws(fit):
    boot = fit.bootstrap(seed=0)
    assert boot.draws.shape == (200, 3)
    assert_allclose(boot.std_err, boot.draws.std(axis=0, ddof=1))
    assert_allclose(boot.cov, np.cov(boot.draws.T))
    assert_allclose(boot.interval(0.8), np.percentile(boot.draws, [10, 90], axis=0))
    assert (boot.kind, boot.seed, boot.tau, boot.clusters) == ("exponential", 0, 0.5, None)
    assert not boot.draws.flags.writeable


@pytest.mark.parametrize("levels", [[0.5], [0.2, 0.7]])
def test_a_sequence_of_levels_adds_an_axis(levels):
    _, y = noisy_plane(100, 1)
    boot = tf.quantile_regression(np.empty((100, 0)), y, levels).bootstrap(9, "wild", seed=0)
    k = len(levels)
    assert (boot.draws.shape, boot.cov.shape) == ((9, k, 1), (k, 1, 1))
    assert boot.std_err.shape == boot.interval()[0].shape == (k, 1)
    assert boot.multipliers(0).shape == (k, 100)
    assert_allclose(boot.cov[:, 0], boot.std_err**2)


@pytest.mark.parametrize("kind", KINDS)
def test_a_seed_gives_the_same_bits_on_any_threads_and_layout(kind):
    X, y = noisy_plane(30_000, 4)
    cluster = np.arange(30_000) % 700 if kind == "gradient" else None
    first, *others = (
        tf.quantile_regression(x, y, 0.3).bootstrap(20, kind, cluster, 8, threads=threads).draws
        for x, threads in [(X, 1), (np.asfortranarray(X), 2), (pd.DataFrame(X), 5)]
    )
    for draws in others:
        assert_array_equal(draws, first)


def test_a_chosen_seed_is_kept_and_repeats_the_draws(fit):
    first, second = fit.bootstrap(5), fit.bootstrap(5)
    assert not np.array_equal(first.draws, second.draws)
    assert_array_equal(fit.bootstrap(5, seed=first.seed).draws, first.draws)
    assert_allclose(fit.bootstrap(9, seed=first.seed).draws[:5], first.draws, rtol=1e-12)
    seeds = [fit.bootstrap(2, seed=np.random.default_rng(k)).seed for k in (1, 1, 2)]
    assert seeds[0] == seeds[1] != seeds[2]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("x_unit", "y_unit", "w_unit"), [(1e-90, 1e90, 1e40), (1e20, 1e-150, 1e-9)]
)
def test_units_do_not_matter(kind, x_unit, y_unit, w_unit):
    X, y = noisy_plane(2000, 2)
    w = np.linspace(1, 2, 2000)
    plain = tf.quantile_regression(X, y, weights=w).bootstrap(8, kind, seed=0)
    scaled = tf.quantile_regression(X * x_unit, y * y_unit, weights=w * w_unit)
    errors = scaled.bootstrap(8, kind, seed=0).std_err
    assert_allclose(errors * [1, x_unit, x_unit] / y_unit, plain.std_err, rtol=1e-8)


@pytest.mark.parametrize("kind", KINDS)
def test_aliased_columns_stay_zero_and_have_no_error(kind):
    X, y = noisy_plane(500, 2)
    boot = fit_quietly(X[:, [0, 0, 1]], y).bootstrap(10, kind, seed=0)
    expected = fit_quietly(X, y).bootstrap(10, kind, seed=0).draws
    assert_allclose(boot.draws, np.insert(expected, 2, 0, axis=1), rtol=1e-9)
    aliased = np.arange(4) == 2
    assert_array_equal(np.isnan([boot.std_err, *boot.interval()]), [aliased] * 3)
    assert_array_equal(np.isnan(boot.cov), aliased | aliased[:, None])
    nothing = fit_quietly(np.zeros(500), y, fit_intercept=False).bootstrap(3, kind)
    assert_array_equal(nothing.draws, 0)


@pytest.mark.parametrize("kind", ["exponential", "wild"])
def test_a_fit_through_every_row_never_moves(kind):
    for x, y in [([1, 2], [3, 5]), (np.arange(900), 1 + 2 * np.arange(900))]:
        assert_allclose(tf.quantile_regression(x, y).bootstrap(3, kind).draws, [[1, 2]] * 3)


def test_the_approximation_refuses_residuals_without_a_density():
    with pytest.raises(ValueError, match="needs a density"):
        tf.quantile_regression([1, 2], [3, 5]).bootstrap(kind="multiplier")


@pytest.mark.parametrize(("kind", "what"), [("pairs", "lost rank"), ("gradient", "are unbounded")])
def test_draws_without_a_solution_are_reported_and_left_out(kind, what):
    X, y = noisy_plane(100, 1)
    fit = tf.quantile_regression(np.column_stack([X, np.arange(100) == 3]), y)
    with pytest.warns(tf.BootstrapWarning, match=f"of 50 draws {what}") as caught:
        boot = fit.bootstrap(50, kind, seed=0)
    assert [warning.filename for warning in caught] == [__file__]
    assert np.isnan(boot.draws).all(axis=1).sum() == boot.lost_rank + boot.unbounded > 0
    assert_allclose(boot.std_err, np.nanstd(boot.draws, axis=0, ddof=1))
    assert what in repr(boot)


def test_summaries_are_nan_when_no_draw_is_solved():
    fit = tf.quantile_regression(np.eye(20), np.arange(20), fit_intercept=False)
    with pytest.warns(tf.BootstrapWarning, match="5 of 5"):
        boot = fit.bootstrap(5, "pairs", seed=0)
    assert np.isnan([boot.std_err, *boot.interval(), *boot.cov]).all()


def test_any_form_of_the_labels_gives_the_same_draws(fit):
    codes = np.arange(300) % 9
    expected = fit.bootstrap(5, cluster=codes, seed=0).draws
    names = [f"firm {code}" for code in codes]
    for labels in (names, pd.Categorical(names), 1.5 * codes - 4):
        assert_array_equal(fit.bootstrap(5, cluster=labels, seed=0).draws, expected)


def test_repr_labels_the_approximation(fit):
    boot = fit.bootstrap(10, "multiplier", np.arange(300) % 9, seed=2)
    lines = repr(boot).splitlines()
    assert lines[0] == "Bootstrap: 10 multiplier draws (approximate), 9 clusters, seed 2"
    assert lines[3].split() == ["x0", f"{fit.coef[1]:.6g}", f"({boot.std_err[1]:.3g})"]
    assert boot.approximate
    assert not fit.bootstrap(2).approximate


def test_a_result_can_be_pickled_but_a_pickled_fit_cannot_draw(fit):
    boot = fit.bootstrap(5)
    assert repr(pickle.loads(pickle.dumps(boot))) == repr(boot)
    with pytest.raises(ValueError, match="bootstrap needs the training rows"):
        pickle.loads(pickle.dumps(fit)).bootstrap()


@pytest.mark.parametrize("value", [7.0, np.nan])
@pytest.mark.parametrize("changed", range(3))
def test_changed_training_data_is_an_error(changed, value):
    X, y, w = arrays = (*noisy_plane(1000, 2), np.ones(1000))
    fit = tf.quantile_regression(X, y, weights=w)
    arrays[changed][500] = value
    for kind in KINDS:
        with pytest.raises(ValueError, match="have changed"):
            fit.bootstrap(kind=kind)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"draws": 1}, ValueError, "draws must be at least 2"),
        ({"draws": 2.5}, TypeError, "draws must be an integer"),
        ({"kind": "xy"}, ValueError, "kind must be 'exponential'"),
        ({"seed": -1}, ValueError, "seed must be from 0"),
        ({"seed": 0.5}, TypeError, "seed must be an integer"),
        ({"threads": 0}, ValueError, "threads must be at least 1"),
        ({"progress": "yes"}, TypeError, "progress must be True or False"),
        ({"cluster": [1, 2]}, ValueError, "cluster has 2 rows, but y has 300"),
        ({"cluster": [1] * 300}, ValueError, "at least 2 distinct"),
        ({"cluster": [1.0] * 299 + [np.nan]}, ValueError, "cluster contains NaN.* row 299"),
        ({"cluster": range(300), "kind": "wild"}, ValueError, "not defined for clusters"),
    ],
)
def test_bad_arguments(fit, options, error, message):
    with pytest.raises(error, match=message):
        fit.bootstrap(**options)


def test_bad_arguments_of_the_result(fit):
    boot = fit.bootstrap(4)
    with pytest.raises(ValueError, match="level must be strictly between"):
        boot.interval(95)
    with pytest.raises(ValueError, match="draw must be below 4"):
        boot.multipliers(4)


def test_too_many_draws_are_refused():
    fit = tf.quantile_regression(*noisy_plane(100, 20), np.linspace(0.1, 0.9, 50))
    with pytest.raises(MemoryError, match="the draws"):
        fit.bootstrap(2_000_000_000)


def test_clusters_in_another_order_than_y_are_refused():
    X, y = noisy_plane(50, 1)
    with pytest.raises(ValueError, match="y and cluster have different indexes"):
        tf.quantile_regression(X, pd.Series(y)).bootstrap(cluster=pd.Series(range(50))[::-1])


def test_progress_counts_draws_at_each_level(capsys):
    tf.quantile_regression(*noisy_plane(100, 1), [0.3, 0.6]).bootstrap(7, progress=True)
    assert "14/14" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory in Linux's units")
def test_memory_does_not_grow_as_rows_times_draws():
    growth = run_python("""
        from resource import RUSAGE_SELF, getrusage
        import taufit as tf
        from support import noisy_plane
        fit = tf.quantile_regression(*noisy_plane(100_000, 1))
        before = getrusage(RUSAGE_SELF).ru_maxrss
        fit.bootstrap(1000, threads=2)
        print(getrusage(RUSAGE_SELF).ru_maxrss - before)
    """)
    assert 1024 * int(growth) < 100_000 * 1000


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_stops_the_draws():
    setup = "fit = tf.quantile_regression(*noisy_plane(50_000, 9))"
    assert_ctrl_c_stops(setup, "fit.bootstrap(1_000_000)", "fit.bootstrap(2)")
