"""Fits on Dask agree with fits in memory, on a cluster and on the local scheduler."""

import os

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import taufit as tf
from hard_cases import CASES
from on_dask.support import assert_same_fit, cut, cut_frame
from oracles.linear import check_loss, loss_tolerance
from support import fit_quietly, noisy_plane, run_python, survey


@pytest.mark.parametrize("name", CASES)
def test_hard_cases_have_the_loss_of_the_fit_in_memory(name, on_cluster):
    case = CASES[name](20_000 if name in ("many_columns", "zipf_categories") else 60_000, 5)
    options = {"tau": case.tau, "fit_intercept": False}
    expected = fit_quietly(case.X, case.y, weights=case.weights, **options)
    fit = fit_quietly(cut(case.X), cut(case.y), weights=cut(case.weights), **options)
    losses = [
        check_loss(case.X, case.y, own.coef, case.tau, case.weights) for own in (fit, expected)
    ]
    tolerance = loss_tolerance(case, expected.coef, 1e-12)
    assert abs(losses[0] - losses[1]) <= tolerance
    assert abs(fit.loss - expected.loss) <= tolerance
    assert_array_equal(fit.aliased, expected.aliased)


def test_levels_share_few_reads_and_little_comes_back():
    X, y = noisy_plane(1_000_000, 3)
    reads = []
    counted = cut(y).map_blocks(lambda y: reads.append(len(y)) or y, meta=y[:0])
    taus = [0.9, 0.1, 0.5, 0.25]
    with dask.config.set({"taufit.transfer": "2 MiB"}):
        fit = tf.quantile_regression(cut(X), counted, taus)
    assert_same_fit(fit, tf.quantile_regression(X, y, taus))
    assert sum(reads) == fit.passes[0] * len(y)
    assert fit.passes[0] <= 4
    assert fit._training.collections.received < 0.25 * (X.nbytes + y.nbytes)


def test_many_levels_and_many_partitions():
    X, y = noisy_plane(40_000, 2)
    taus = np.linspace(0.02, 0.98, 41)
    fit = tf.quantile_regression(da.from_array(X, (1000, 1)), da.from_array(y, 7001), taus)
    assert_same_fit(fit, tf.quantile_regression(X, y, taus))


@pytest.mark.parametrize("n", [3, 300, 3000])
def test_small_data(n):
    X, y = noisy_plane(n, 2)
    fit = tf.quantile_regression(cut(X), cut(y), [0.2, 0.5])
    assert_same_fit(fit, tf.quantile_regression(X, y, [0.2, 0.5]))


def test_a_dummy_and_a_weight_in_one_partition_only():
    X, y = noisy_plane(200_000, 2)
    X = np.column_stack([X, np.arange(len(y)) == 17, np.arange(len(y)) > len(y) - 6])
    weights = np.where(np.arange(len(y)) // 1000 % 100 < 50, 0.0, 1.0)
    weights[[17, 150_000]] = 2, 1e9
    fit = tf.quantile_regression(cut(X), cut(y), 0.7, weights=cut(weights))
    assert_same_fit(fit, tf.quantile_regression(X, y, 0.7, weights=weights))


def test_a_parquet_folder_on_the_default_scheduler(tmp_path):
    frame = survey(50_000).astype({"z": np.float32, "k": "Int32"}).sort_values("y")
    cut_frame(frame).to_parquet(tmp_path)
    data, frame = dd.read_parquet(tmp_path), frame[frame.x > 2]
    data = data[data.x > 2]
    with dask.config.set(scheduler=None):
        fit = tf.quantile_regression(data[["x", "z", "k"]], data.y, 0.9, weights=data.w)
        predicted = fit.predict(data[["x", "z", "k"]]).compute()
    X = frame[["x", "z", "k"]]
    assert_same_fit(fit, tf.quantile_regression(X, frame.y, 0.9, weights=frame.w))
    assert_array_equal(predicted, fit.predict(X))


def test_arguments_that_are_cut_differently():
    frame = survey(30_000)
    X, data = frame[["x", "z"]], cut_frame(frame)
    expected = tf.quantile_regression(X, frame.y, weights=frame.w)
    even = dd.from_pandas(frame, npartitions=3)
    for own, y, weights in [
        (data[["x", "z"]], even.y, da.from_array(frame.w.to_numpy(), 4286)),
        (X, data.y, frame.w.to_numpy()),
        (data[["x", "z"]], data.y.to_dask_array(), frame.w),
    ]:
        assert_same_fit(tf.quantile_regression(own, y, weights=weights), expected)
    with pytest.raises(ValueError, match="X has 30000 rows, but y has 29999"):
        tf.quantile_regression(cut(X.to_numpy()), cut(frame.y.to_numpy()[1:]))
    with pytest.raises(ValueError, match="in partition 1, X and y have different indexes"):
        tf.quantile_regression(data[["x", "z"]], cut_frame(frame[::-1]).y)
    with pytest.raises(ValueError, match=r"in partition 1, X has 90 rows, but y has \d+"):
        tf.quantile_regression(data[["x", "z"]], data.y[data.x > 2])


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("z", np.nan, "X contains NaN or a missing value at row 7, column 'z'"),
        ("y", np.inf, "y contains infinity at row 7"),
        ("w", -1.0, r"weights contains a negative value \(-1\) at row 7"),
    ],
)
def test_the_first_bad_value_is_named_with_its_partition(column, value, message):
    frame = survey(20_000)
    frame.loc[[8207, 8300, 19_000], column] = value
    data = cut_frame(frame)
    with pytest.raises(ValueError, match=f"in partition 4, {message}"):
        tf.quantile_regression(data[["x", "z"]], data.y, weights=data.w)


def test_data_without_rows_weight_or_numbers():
    data = cut_frame(survey(1000))
    with pytest.raises(ValueError, match="has no rows"):
        tf.quantile_regression(data.x[data.x < 0], data.y[data.x < 0])
    with pytest.raises(ValueError, match="weights are all zero"):
        tf.quantile_regression(data.x, data.y, weights=0 * data.w)
    with pytest.raises(TypeError, match="column 'g' of X must be numeric"):
        tf.quantile_regression(data[["x", "g"]], data.y)


def test_data_that_changes_is_an_error():
    X, y = noisy_plane(20_000, 2)
    reads = []

    def drifting(block):
        reads.append(len(block))
        return block + 1e-9 * (len(block) == 1800 and reads.count(1800) > 1)

    with pytest.raises(ValueError, match=r"in partition 4, .* have changed"):
        tf.quantile_regression(cut(X), cut(y).map_blocks(drifting, meta=y[:0]))
    shift = [0.0]
    fit = tf.quantile_regression(cut(X), cut(y).map_blocks(lambda y: y + shift[0], meta=y[:0]))
    shift[0] = 1.0
    with pytest.raises(ValueError, match="have changed"):
        fit.summary("ker")


@pytest.mark.skipif(not os.path.isfile("/proc/self/status"), reason="needs /proc")
def test_a_memory_map_is_not_copied_and_needs_no_dask(tmp_path):
    X, y = noisy_plane(2_000_000, 8)
    np.save(tmp_path / "rows.npy", np.column_stack([X, y]))
    code = f"""
        import resource, sys
        import numpy as np
        import taufit as tf
        rows = np.load({str(tmp_path / "rows.npy")!r}, mmap_mode="r")
        rows.sum()
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        fit = tf.quantile_regression(rows[:, :-1], rows[:, -1], threads=1)
        grown = 1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before)
        held = fit._training.data
        assert np.shares_memory(held.x.values, rows) and np.shares_memory(held.y, rows)
        assert grown < 0.5 * rows.nbytes and "dask" not in sys.modules
        print(repr(fit.loss))
    """
    assert float(run_python(code)) == tf.quantile_regression(X, y).loss
