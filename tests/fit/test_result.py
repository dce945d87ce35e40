"""The result of a fit: shapes, predictions, printing, copies and pickles."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf
from support import fit_quietly, noisy_plane, with_ones

X, Y = noisy_plane(60, 2)
LEVELS = [0.9, 0.1, 0.5]
COUNTS = ["pivots", "iterations", "passes", "sample_size", "band_size"]


def test_one_level_gives_plain_scalars():
    fit = tf.quantile_regression(X, Y, 0.3)
    assert (fit.tau, type(fit.loss), type(fit.unique)) == (0.3, float, bool)
    assert {type(getattr(fit, name)) for name in COUNTS} == {int}
    assert fit.coef.shape == fit.aliased.shape == fit.basis.shape == (3,)
    assert fit.residuals.shape == fit.dual.shape == fit.predict(X).shape == (60,)


@pytest.mark.parametrize("levels", [[0.5], LEVELS, (0.2, 0.2), np.array(LEVELS), pd.Series(LEVELS)])
def test_a_sequence_of_levels_adds_a_leading_axis(levels):
    fit, k = tf.quantile_regression(X, Y, levels), len(levels)
    assert fit.tau.tolist() == list(levels)
    assert {getattr(fit, name).shape for name in ["loss", "unique", *COUNTS]} == {(k,)}
    assert fit.coef.shape == fit.basis.shape == (k, 3)
    assert fit.residuals.shape == fit.dual.shape == (k, 60)
    assert (fit.aliased.shape, fit.predict(X).shape) == ((3,), (60, k))
    assert_allclose(fit.dual @ Y, fit.loss)


def test_names():
    frame = pd.DataFrame(X, columns=["age", "wage"])
    assert tf.quantile_regression(X, Y).names == ["Intercept", "x0", "x1"]
    assert tf.quantile_regression(frame, Y).names == ["Intercept", "age", "wage"]
    assert tf.quantile_regression(frame, Y, fit_intercept=False).names == ["age", "wage"]
    assert tf.quantile_regression(frame["age"], Y).names == ["Intercept", "age"]
    assert tf.quantile_regression(pd.DataFrame(X), Y).names == ["Intercept", "0", "1"]


@pytest.mark.parametrize("method", ["br", "fn", "pfn"])
def test_the_method_and_its_work_are_reported(method):
    fit = tf.quantile_regression(*noisy_plane(20_000, 3), method=method)
    assert fit.method == method
    assert getattr(fit, {"br": "pivots", "fn": "iterations", "pfn": "passes"}[method]) > 0


def test_auto_reports_what_it_chose():
    assert tf.quantile_regression(X, Y).method in {"br", "fn", "pfn"}
    assert tf.quantile_regression(*noisy_plane(100_000, 3)).method == "pfn"


@pytest.mark.parametrize("intercept", [True, False])
def test_predictions_are_the_fitted_planes(intercept):
    fit = tf.quantile_regression(X, Y, LEVELS, fit_intercept=intercept)
    new = 10 * noisy_plane(50_000, 2, seed=1)[0]
    raw = fit.predict(new, rearrange=False)
    assert_allclose(raw, (with_ones(new) if intercept else new) @ fit.coef.T, atol=1e-12)
    assert_array_equal(fit.predict(new)[:, np.argsort(LEVELS)], np.sort(raw, axis=1))
    assert not np.array_equal(fit.predict(new), raw)


def test_an_intercept_only_fit_predicts():
    fit = tf.quantile_regression(pd.DataFrame(index=range(3)), [3, 1, 2])
    assert fit.predict(np.empty((2, 0))).tolist() == [2, 2]
    assert fit.predict(pd.DataFrame(index=range(2))).tolist() == [2, 2]


def test_one_warning_names_the_collinear_columns_and_points_at_the_caller():
    frame = pd.DataFrame({"a": X[:, 0], "one": 1.0, "b": X[:, 1], "sum": X.sum(axis=1)})
    with pytest.warns(tf.CollinearityWarning, match=r"intercept.*: 'one', 'sum'$") as caught:
        fit = tf.quantile_regression(frame, Y, LEVELS)
    assert [warning.filename for warning in caught] == [__file__]
    assert fit.aliased.tolist() == [False, False, True, False, True]
    assert_allclose(fit.coef[:, ~fit.aliased], tf.quantile_regression(X, Y, LEVELS).coef)


def test_a_long_list_of_collinear_columns_is_cut_short():
    with pytest.warns(tf.CollinearityWarning, match=r"'x20' and 9 more$"):
        tf.quantile_regression(np.repeat(X[:, :1], 30, axis=1), Y)


@pytest.mark.parametrize("tau", [0.5, LEVELS])
@pytest.mark.parametrize("name", ["coef", "residuals", "dual", "basis", "aliased"])
def test_a_fit_cannot_be_changed(name, tau):
    fit = tf.quantile_regression(X, Y, tau)
    with pytest.raises(ValueError, match="read-only"):
        getattr(fit, name)[0] = 0
    with pytest.raises(AttributeError):
        setattr(fit, name, 0)


def test_changing_the_levels_or_names_does_not_reach_the_fit():
    levels = list(LEVELS)
    fit = tf.quantile_regression(pd.DataFrame(X), Y, levels, fit_intercept=False)
    levels.reverse()
    fit.names.reverse()
    assert (fit.tau.tolist(), fit.names) == (LEVELS, ["0", "1"])


@pytest.mark.parametrize("n", [60, 50_000])
@pytest.mark.parametrize("field", ["residuals", "dual"])
@pytest.mark.parametrize("changed", range(3), ids=["X", "y", "weights"])
def test_changed_training_data_is_an_error(changed, field, n):
    arrays = (*noisy_plane(n, 2), np.ones(n))
    fit = tf.quantile_regression(*arrays[:2], weights=arrays[2])
    before = fit.predict(X)
    arrays[changed][n // 3] += 1e-6
    with pytest.raises(ValueError, match=r"changed|differ"):
        getattr(fit, field)
    assert_array_equal(fit.predict(X), before)


def test_training_rows_shuffled_in_place_are_an_error():
    x, y = X.copy(), Y.copy()
    fit = tf.quantile_regression(x, y)
    x[:], y[:] = X[::-1], Y[::-1]
    with pytest.raises(ValueError, match=r"changed|differ"):
        _ = fit.residuals


@pytest.mark.parametrize("tau", [0.5, LEVELS])
def test_a_pickle_holds_no_rows_and_still_predicts(tau):
    x, y = noisy_plane(10_000, 2)
    frame = pd.DataFrame(x, columns=["a", "b"])
    fit = tf.quantile_regression(frame, y, tau, weights=np.ones(10_000))
    assert fit.residuals.shape == fit.dual.shape
    stored = pickle.dumps(fit)
    assert len(stored) < 2000
    loaded = pickle.loads(stored)
    assert_array_equal(loaded.predict(frame), fit.predict(frame))
    assert repr(loaded) == repr(fit)
    assert not loaded.coef.flags.writeable
    with pytest.raises(ValueError, match="pickled"):
        _ = loaded.residuals
    with pytest.raises(ValueError, match="columns of X differ"):
        loaded.predict(frame[["b", "a"]])


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_keeps_the_training_rows(duplicate):
    fit = tf.quantile_regression(X, Y)
    assert_array_equal(duplicate(fit).dual, fit.dual)


def test_repr_is_a_table():
    x = np.arange(1, 10)
    frame = pd.DataFrame({"dose": x, "twice": 2 * x})
    fit = fit_quietly(frame, [2, 1, 5, 4, 9, 6, 8, 15, 10], [0.1, 0.5], method="br")
    assert repr(fit).splitlines() == [
        "QuantileFit: 9 rows, method 'br'",
        "tau                0.1   0.5",
        "Intercept         -1.5     1",
        "dose              1.25     1",
        "twice (aliased)      0     0",
        "loss             1.725     7",
        "unique            True  True",
    ]


def test_repr_of_a_large_fit_is_short():
    lines = repr(tf.quantile_regression(*noisy_plane(200, 50), np.arange(1, 20) / 20)).splitlines()
    assert len(lines) < 40
    assert max(map(len, lines)) <= 100
