"""Batches of quantile regressions, against single fits and the oracle."""

import datetime
import pickle
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf
from hard_cases import CASES, Case
from oracles.linear import check_loss, loss_tolerance, optimal_loss
from support import (
    assert_ctrl_c_stops,
    assert_strictly_close,
    fit_quietly,
    noisy_plane,
    tied_counts,
    with_ones,
)

LEVELS = [0.9, 0.25, 0.5, 0.25]
many = tf.quantile_regression_many


def many_quietly(*args, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tf.CollinearityWarning)
        return many(*args, **options)


def responses(make, n, p, m):
    X, y = make(n, p)
    return X, y[:, None] + np.column_stack([make(n, p, seed + 1)[1] for seed in range(m)])


def ragged(make, sizes, p=3):
    groups = np.random.default_rng(5).permutation(np.repeat(np.arange(len(sizes)), sizes))
    return *make(len(groups), p), groups


def assert_matches(fits, position, alone):
    assert fits.status[position] == "ok"
    assert_allclose(fits.loss[position], alone.loss, rtol=1e-11, atol=1e-11)
    assert_strictly_close(fits.coef[position], alone.coef, rtol=1e-8, atol=1e-9)
    assert_array_equal(fits.unique[position], alone.unique)
    assert_array_equal(fits.aliased[position], alone.aliased)


@pytest.mark.parametrize("make", [noisy_plane, tied_counts])
@pytest.mark.parametrize("weights", [None, "shared", "own"])
@pytest.mark.parametrize("tau", [0.3, LEVELS])
@pytest.mark.parametrize(
    ("n", "m", "intercept"), [(90, 40, True), (31, 9, False), (20_000, 2, True)]
)
def test_each_response_gets_its_own_fit(n, m, intercept, tau, weights, make):
    X, Y = responses(make, n, 3, m)
    own = np.random.default_rng(1).integers(0, 4, (n, m))
    w = {None: None, "shared": own[:, 0], "own": own}[weights]
    fits = many(X, Y, tau, weights=w, fit_intercept=intercept)
    assert fits.labels.tolist() == list(range(m))
    for j in range(m):
        w_j = own[:, j] if weights == "own" else w
        assert_matches(fits, j, fit_quietly(X, Y[:, j], tau, weights=w_j, fit_intercept=intercept))


@pytest.mark.parametrize("make", [noisy_plane, tied_counts])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("tau", [0.3, LEVELS])
def test_each_group_gets_its_own_fit(tau, weighted, make):
    X, y, groups = ragged(make, [4, 4, 4, 5, 30, 257, 730, 30_000])
    w = np.random.default_rng(1).exponential(size=len(y)) if weighted else None
    fits = many_quietly(X, y, tau, groups=10 * groups - 30, weights=w)
    assert fits.labels.tolist() == list(range(-30, 50, 10))
    predictions = fits.predict(X, groups=10 * groups - 30)
    for group in range(8):
        rows = groups == group
        alone = fit_quietly(X[rows], y[rows], tau, weights=w[rows] if weighted else None)
        assert_matches(fits, group, alone)
        assert_strictly_close(predictions[rows], alone.predict(X[rows]), atol=1e-8)


@pytest.mark.parametrize("name", CASES)
def test_hard_cases_match_the_oracle(name):
    case = CASES[name](200, 0)
    optimum, options = optimal_loss(case), {"fit_intercept": False}
    Y = np.column_stack([case.y[::-1], case.y, case.y])
    by_column = many_quietly(case.X, Y, case.tau, weights=case.weights, **options)
    X, y = np.repeat(case.X, 2, axis=0), np.repeat(case.y, 2)
    w = None if case.weights is None else np.repeat(case.weights, 2)
    by_group = many_quietly(X, y, case.tau, groups=np.arange(400) % 2, weights=w, **options)
    for coef in (*by_column.coef[1:], *by_group.coef):
        excess = check_loss(case.X, case.y, coef, case.tau, case.weights) - optimum
        assert abs(excess) <= loss_tolerance(case, coef)


def test_a_forecasters_grid_matches_the_oracle():
    X, y, groups = ragged(noisy_plane, [730] * 3, 14)
    levels = np.arange(1, 100) / 100
    fits = many(X, y, levels, groups=groups)
    for group, level in [(0, 0), (1, 36), (2, 98)]:
        case = Case(with_ones(X[groups == group]), y[groups == group], levels[level])
        excess = fits.loss[group, level] - optimal_loss(case)
        assert abs(excess) <= loss_tolerance(case, fits.coef[group, level])


@pytest.mark.parametrize("grouped", [False, True])
def test_the_second_of_three_problems_is_all_nan(grouped):
    x = np.arange(5.0)
    Y = np.column_stack([1 + 2 * x, np.full(5, np.nan), 3 - x])
    data = (np.tile(x, 3), Y.T.ravel()) if grouped else (x, Y)
    with pytest.warns(tf.FailedFitWarning, match=r"^1 of 3 .* 1: y contains NaN") as caught:
        fits = many(*data, groups=np.repeat([0, 1, 2], 5) if grouped else None)
    assert [warning.filename for warning in caught] == [__file__]
    reason = f"y contains NaN or a missing value at row {5 * grouped}"
    assert fits.status.tolist() == ["ok", reason, "ok"]
    assert_allclose(fits.coef, [[1, 2], [np.nan, np.nan], [3, -1]])
    assert_allclose(fits.loss, [0, np.nan, 0], atol=1e-12)
    predictions = fits.predict([9] * 3, groups=[0, 1, 2]) if grouped else fits.predict([9])[0]
    assert_allclose(predictions, [19, np.nan, -6])


@pytest.mark.parametrize("tau", [0.3, LEVELS])
def test_a_group_with_fewer_rows_than_coefficients_fails(tau):
    X, y, groups = ragged(noisy_plane, [1, 3, 4, 30, 30])
    w = np.ones(len(y))
    w[np.flatnonzero(groups == 3)[2:]] = 0
    with pytest.warns(tf.FailedFitWarning, match="^3 of 5 groups.* 0: too few rows"):
        fits = many(X, y, tau, groups=groups, weights=w)
    reasons = [f"too few rows: {n} row(s) of positive weight for 4 coefficients" for n in (1, 3, 2)]
    assert fits.status.tolist() == [*reasons[:2], "ok", reasons[2], "ok"]
    failed = fits.status != "ok"
    for values in (fits.coef, fits.loss, fits.predict(X[:5], groups=range(5))):
        assert np.isnan(values[failed]).all()
        assert np.isfinite(values[~failed]).all()
    assert not fits.unique[failed].any()
    with pytest.warns(tf.FailedFitWarning, match=r"^2 of 5 .* 3 row\(s\) for 4"):
        many(X, y, tau, groups=groups)


@pytest.mark.parametrize("form", [np.asarray, pl.DataFrame])
def test_a_response_with_fewer_rows_than_coefficients_fails(form):
    X, Y = responses(noisy_plane, 20, 3, 2)
    w = 1.0 * (np.arange(20)[:, None] < [3, 4])
    with pytest.warns(tf.FailedFitWarning, match="^1 of 2 responses"):
        assert many(X, Y, weights=form(w)).status[1] == "ok"
    for rows, weights in ((20, w[:, 0]), (3, None)):
        with pytest.warns(tf.FailedFitWarning, match="^2 of 2 responses.* too few rows: 3"):
            many(X[:rows], Y[:rows], weights=weights)


def test_each_failure_has_its_reason_and_the_batch_one_warning_of_each_kind():
    X, y = noisy_plane(120, 2)
    w, groups = np.ones(120), np.repeat(list("abcdef"), 20)
    X[5, 1], y[27], w[44], w[60:80], X[80:100, 1] = np.inf, np.nan, -2, 0, 7
    with pytest.warns((tf.FailedFitWarning, tf.CollinearityWarning)) as caught:
        fits = many(pd.DataFrame(X, columns=["u", "v"]), y, LEVELS, groups=groups, weights=w)
    failed, collinear = (str(warning.message) for warning in caught)
    assert failed.startswith("4 of 6 groups")
    assert failed.endswith("and 1 more")
    assert "in 1 of 6 groups" in collinear
    assert collinear.endswith(": 'v'")
    assert fits.status.tolist() == [
        "X contains infinity at row 5, column 'v'",
        "y contains NaN or a missing value at row 27",
        "weights contains a negative value (-2) at row 44",
        "too few rows: 0 row(s) of positive weight for 3 coefficients",
        "ok",
        "ok",
    ]
    assert np.argwhere(fits.aliased).tolist() == [[4, 2]]
    assert not fits.unique[:4].any()
    assert_matches(fits, 5, tf.quantile_regression(X[100:], y[100:], LEVELS))


@pytest.mark.parametrize("make", [noisy_plane, tied_counts])
def test_any_thread_count_gives_the_same_bits(make):
    X, y, groups = ragged(make, [50, 200, 700] * 60 + [40_000])
    for data, labels in ((X, y), groups), (responses(make, 90, 3, 1500), None):
        one = many(*data, LEVELS, groups=labels, threads=1)
        expected = one.predict(data[0], groups=labels)
        for threads in (2, 5):
            fits = many(*data, LEVELS, groups=labels, threads=threads)
            for name in ("coef", "loss", "unique", "aliased"):
                assert_array_equal(getattr(fits, name), getattr(one, name))
            assert_array_equal(fits.predict(data[0], groups=labels), expected)


def test_predictions_rise_with_the_level_within_each_problem():
    X, Y = responses(noisy_plane, 20, 3, 6)
    levels, new = [0.6, 0.4, 0.5], 10 * noisy_plane(300, 3, 9)[0]
    fits = many(X, Y, levels)
    raw = np.einsum("np,mkp->nmk", with_ones(new), fits.coef)
    ordered = np.sort(raw)[..., [2, 0, 1]]
    assert not np.allclose(raw, ordered)
    assert_allclose(fits.predict(new, rearrange=False), raw, atol=1e-10)
    assert_allclose(fits.predict(new), ordered, atol=1e-10)

    stacked = many(np.tile(X, (6, 1)), Y.T.ravel(), levels, groups=np.repeat(np.arange(6), 20))
    rows, groups = np.arange(300), np.arange(300) % 4 + 2
    assert_allclose(stacked.predict(new, groups=groups), ordered[rows, groups], atol=1e-8)
    crossing = stacked.predict(new, groups=groups, rearrange=False)
    assert_allclose(crossing, raw[rows, groups], atol=1e-8)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_give_names_and_labels(frame):
    X, Y = responses(tied_counts, 60, 2, 2)
    columns = frame({"a": X[:, 0].astype(bool), "b": X[:, 1].astype(np.float32)})
    fits = many(columns, frame({"north": Y[:, 0].astype(int), "east": Y[:, 1]}))
    assert (fits.names, fits.labels.tolist()) == (["Intercept", "a", "b"], ["north", "east"])
    assert_array_equal(fits.coef, many(X, Y).coef)
    with pytest.raises(ValueError, match="columns of X differ"):
        fits.predict(columns[["b", "a"]])


DAYS = [datetime.date(2020, 1, day) for day in (3, 1, 2)]


@pytest.mark.parametrize(
    ("fitted", "asked"),
    [
        (["c", "a", "b"], pd.Categorical(["b", "c"], categories=["z", "c", "b"])),
        (pl.Series(["c", "a", "b"]), np.array(["b", "c"])),
        ([30, 10, 20], [20.0, 30.0]),
        (np.array(DAYS, "M8[ns]"), np.array([DAYS[2], DAYS[0]], "M8[D]")),
        (pl.Series(DAYS), [DAYS[2], DAYS[0]]),
    ],
)
def test_labels_are_matched_by_value(fitted, asked):
    fits = many(np.empty((3, 0)), [3, 1, 2], groups=fitted)
    assert fits.predict(np.empty((2, 0)), groups=asked).tolist() == [2, 3]


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([2, 9, 0], r"^groups has the label 9 at row 1, which was not fitted"),
        ([1, 2, 1.5], r"label 1.5 at row 2"),
        (["1", "2", "1"], r"label '1' at row 0"),
        ([1, 2], r"groups has 2 rows, but X has 3"),
        ([1, None, 2], r"groups contains NaN .* row 1"),
        (None, r"predict needs groups"),
    ],
)
def test_predict_refuses_bad_groups(groups, message):
    fits = many([1, 2, 1, 2], [1, 2, 3, 4], groups=[1, 1, 2, 2])
    with pytest.raises(ValueError, match=message):
        fits.predict([1, 2, 3], groups=groups)


def test_predict_refuses_groups_for_responses():
    with pytest.raises(ValueError, match="groups does not apply"):
        many([1, 2], [[1, 2], [3, 4]]).predict([1], groups=[0])


GOOD = {"X": [1, 2, 3], "y": [[1, 2], [3, 5], [4, 4]]}
FRAME = pd.DataFrame(GOOD["y"], columns=["a", "b"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"X": [1, np.nan, 3]}, r"^X contains NaN .* at row 1$"),
        ({"X": [1, 2]}, r"X has 2 rows, but y has 3"),
        ({"X": np.empty((3, 0)), "fit_intercept": False}, r"nothing to fit"),
        ({"y": np.empty((3, 0))}, r"y has no columns"),
        ({"weights": [1, 1, -1]}, r"^weights contains a negative .* at row 2$"),
        ({"weights": [1, 1]}, r"weights has 2 rows"),
        ({"weights": np.ones((3, 3))}, r"weights must be one column, or one for each"),
        ({"y": FRAME, "weights": FRAME[["b", "a"]]}, r"different column names"),
        ({"y": FRAME, "X": FRAME.a[::-1]}, r"different indexes"),
        ({"groups": [1, 1, 2]}, r"with groups, y must be one column"),
        ({"y": [1, 2, 3], "groups": [1, 1]}, r"groups has 2 rows"),
        ({"tau": [0.5, 1]}, r"tau\[1\]"),
    ],
)
def test_faults_that_all_problems_share_are_errors(changes, message):
    with pytest.raises(ValueError, match=message):
        many(**GOOD | changes)


def test_a_result_too_large_for_memory_is_refused():
    Y = np.broadcast_to(1.0, (3, 10**6))
    with pytest.raises(MemoryError, match="the coefficients would take"):
        many(np.ones((3, 999)), Y, np.linspace(0.1, 0.9, 10_000))


def test_a_pickle_predicts_and_holds_no_rows():
    X, y, groups = ragged(noisy_plane, [3000, 4000])
    fits = many(X, y, LEVELS, groups=groups)
    saved = pickle.dumps(fits)
    assert len(saved) < 2000
    loaded = pickle.loads(saved)
    assert_array_equal(loaded.predict(X, groups=groups), fits.predict(X, groups=groups))
    for name in ("coef", "loss", "unique", "aliased", "status", "labels", "tau"):
        assert_array_equal(getattr(loaded, name), getattr(fits, name))
        assert not getattr(loaded, name).flags.writeable


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize(("threads", "groups"), [(1, "None"), (2, "np.arange(len(y)) % 300")])
def test_ctrl_c_stops_a_batch_within_a_second(threads, groups):
    assert_ctrl_c_stops(
        f"X, y = noisy_plane(300_000, 40); g = {groups}; t = np.linspace(0.01, 0.99, 2000); "
        "X, y = (X[:300], y.reshape(300, -1)) if g is None else (X, y)",
        f"tf.quantile_regression_many(X, y, t, groups=g, threads={threads}, progress=True)",
        then=f"tf.quantile_regression_many(X[:, :2], y, groups=g, threads={threads})",
    )
