"""Fits on Dask agree with fits in memory, on a cluster of processes and on the local scheduler."""

import os
import pickle
import signal
import threading
import warnings
from functools import partial
from itertools import pairwise
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import Bounds, LinearConstraint

import taufit as tf
from hard_cases import CASES
from oracle import check_loss, loss_tolerance
from support import fit_quietly, noisy_plane, run_python, survey

# So little that bands of these sizes are thinned, as those of a billion rows are by default.
LITTLE = {"taufit.transfer": "256 KiB"}
# Where partitions end, as shares of the rows: uneven, with empty ones first, last and between.
ENDS = [0, 0, 0.003, 0.41, 0.41, 0.5, 1, 1]


@pytest.fixture(autouse=True)
def locally():
    with dask.config.set(LITTLE, scheduler="sync"):
        yield


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    # Without a dashboard the scheduler still serves health checks, by default on a fixed port.
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def on_cluster(locally, client):
    # These arrays are in the graphs, which Dask would warn of.
    settings = {"scheduler": client, "distributed.admin.large-graph-warning-threshold": "1 GB"}
    with dask.config.set(settings), client.as_current():
        yield client


def cut(array):
    if array is None:
        return None
    rows = tuple(np.diff(np.rint(np.multiply(ENDS, len(array))).astype(int)).tolist())
    return da.from_array(array, (rows, *array.shape[1:]), name=False)


def cut_frame(frame):
    ends = np.rint(np.multiply(ENDS, len(frame))).astype(int)
    pieces = [frame.iloc[start:end] for start, end in pairwise(ends)]
    return dd.from_map(pd.DataFrame.copy, pieces, meta=frame.iloc[:0])


def assert_same_fit(fit, expected):
    assert_allclose(fit.loss, expected.loss, rtol=1e-12)
    assert_allclose(fit.coef, expected.coef, rtol=1e-9, atol=1e-12)
    assert fit.names == expected.names
    assert fit.rows == expected.rows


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


def test_a_worker_that_is_killed_changes_no_bit(on_cluster, tmp_path):
    X, y = noisy_plane(100_000, 3)
    expected = tf.quantile_regression(cut(X), cut(y), [0.3, 0.8])
    mark = tmp_path / "workers"

    def dying(block, block_id=None):
        """Kill the worker that computes one block for the second pass."""
        if block_id[0] == 2:
            with mark.open("a") as file:
                file.write(f"{os.getpid()}\n")
            if len(mark.read_text().split()) == 2:
                os.kill(os.getpid(), signal.SIGKILL)
        return block

    fit = tf.quantile_regression(cut(X), cut(y).map_blocks(dying, meta=y[:0]), [0.3, 0.8])
    workers = mark.read_text().split()
    assert workers[1] not in workers[2:]
    assert len(workers) > fit.passes[0]
    for name in ("coef", "loss", "basis"):
        assert_array_equal(getattr(fit, name), getattr(expected, name))
    assert_same_fit(fit, tf.quantile_regression(X, y, [0.3, 0.8]))
    on_cluster.wait_for_workers(2)


@pytest.mark.skipif(not os.path.isdir("/proc/self/task"), reason="needs /proc")
def test_persisted_collections(on_cluster):
    X, y = noisy_plane(5000, 3)
    block, frame = (
        cut(np.column_stack([X, y])),
        cut_frame(pd.DataFrame(X).add_prefix("x").assign(y=y)),
    )
    block, frame = map(on_cluster.persist, (block, frame))
    expected = tf.quantile_regression(X, y)
    assert_same_fit(tf.quantile_regression(block[:, :-1], block[:, -1]), expected)
    assert_same_fit(tf.quantile_regression(frame.drop(columns="y"), frame["y"]), expected)


def test_a_block_is_made_once_a_read_and_a_shared_task_is_not_repeated():
    made = []

    def block(offset, block_id):
        made.append(block_id)
        return offset + np.random.default_rng(block_id).normal(size=(500, 3))

    offset = da.from_delayed(dask.delayed(lambda: made.append("shared") or 1.0)(), (), float)
    data = da.map_blocks(block, offset, chunks=((500,) * 4, (3,)), meta=np.empty((0, 0)))
    made.clear()
    tf.quantile_regression(data[:, :-1], data[:, -1])
    assert made.count("shared") == made.count((0, 0)) == made.count((3, 0)) > 0


def test_tasks_start_no_threads_unless_asked(on_cluster):
    def count():
        names = Path("/proc/self/task").glob("*/comm")
        return sum(name.read_text().startswith("taufit") for name in names)

    X, y = (da.from_array(own, 150_000, name=False) for own in noisy_plane(300_000, 2))
    fit = tf.quantile_regression(X, y)
    fit.predict(X).sum().compute()
    assert not any(on_cluster.run(count).values())
    assert_array_equal(tf.quantile_regression(X, y, threads=2).coef, fit.coef)
    assert max(on_cluster.run(count).values()) == 2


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
    assert fit._training[0].received < 0.25 * (X.nbytes + y.nbytes)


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


def test_an_error_in_a_task_reaches_the_caller_of_several_levels():
    X, y = noisy_plane(20_000, 2)
    reads = []

    def failing(block):
        reads.append(threading.current_thread())
        if len(reads) > 10:
            raise KeyboardInterrupt
        return block

    with pytest.raises(KeyboardInterrupt):
        tf.quantile_regression(cut(X), cut(y).map_blocks(failing, meta=y[:0]), [0.2, 0.5, 0.8])
    assert set(reads) == {threading.main_thread()}


@pytest.fixture(scope="module")
def panel():
    frame = survey(30_000)
    rows = np.arange(len(frame))
    return frame.assign(
        a=frame.k == 1,
        b=frame.k == 2,
        rare=rows % 1000 == 1,
        count=rows % 4,
        person=[f"p{row % 7001}" for row in rows],
    )


def _summaries(frame, options, weights):
    for data in (cut_frame(frame), frame):
        own = options | ({"cluster": data[options["cluster"]]} if "cluster" in options else {})
        X = data[["x", "z", "a", "b", "rare"]]
        fit = tf.quantile_regression(X, data.y, [0.25, 0.6], weights=weights and data[weights])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", tf.InferenceWarning)
            yield fit.summary(**own)


def assert_same_summary(summary, expected):
    assert_allclose(summary.std_err, expected.std_err, rtol=1e-8)
    assert_allclose(summary.joint_cov, expected.joint_cov, rtol=1e-7, atol=1e-12)
    for name in ("description", "notes", "rows", "df"):
        assert getattr(summary, name) == getattr(expected, name)


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({}, None),
        ({"se": "ker"}, None),
        ({"se": "ker", "bandwidth": "bofinger"}, "w"),
        ({"se": "ker", "weight_type": "frequency"}, "count"),
        ({"cluster": "firm"}, "w"),
        ({"cluster": "person"}, None),
    ],
)
def test_standard_errors_are_those_in_memory(panel, options, weights):
    assert_same_summary(*_summaries(panel, options, weights))


def test_two_way_clusters_on_a_cluster(panel, on_cluster):
    assert_same_summary(*_summaries(panel, {"se": "ker", "cluster": ["firm", "person"]}, "count"))


def test_a_fit_is_saved_without_its_rows(panel):
    data, expected = cut_frame(panel), tf.quantile_regression(panel.x, panel.y, weights=panel.w)
    fit = tf.quantile_regression(data.x, data.y, weights=data.w)
    assert_allclose([fit.r1, fit.aic, fit.bic], [expected.r1, expected.aic, expected.bic], 1e-10)
    summary = fit.summary(cluster=panel.firm)
    assert_array_equal(pickle.loads(saved := pickle.dumps(summary)).std_err, summary.std_err)
    assert len(saved) < 10_000
    assert b"dask" not in pickle.dumps(fit)
    for copy in (pickle.loads(pickle.dumps(fit)), tf.QuantileFit.from_json(fit.to_json())):
        assert copy.r1 == fit.r1
        assert_array_equal(copy.predict(panel.x), fit.predict(panel.x))


def never(*_, **__):
    raise AssertionError("something was computed")


@pytest.mark.parametrize("tau", [0.5, [0.9, 0.1]])
def test_the_estimator_and_lazy_predictions(tau):
    frame = survey(20_000)
    X, data = frame[["x", "z"]], cut_frame(frame)
    model = tf.QuantileRegressor(tau).fit(data[["x", "z"]], data.y, data.w)
    expected = tf.QuantileRegressor(tau).fit(X, frame.y, frame.w)
    assert_allclose(model.coef_, expected.coef_, rtol=1e-10)
    assert model.feature_names_in_.tolist() == ["x", "z"]
    score = model.score(data[["x", "z"]], data.y, data.w)
    assert score == pytest.approx(expected.score(X, frame.y, frame.w), rel=1e-10)
    fit = tf.quantile_regression(X, frame.y, tau)
    with dask.config.set(scheduler=never):
        lazy = model.predict(data[["x", "z"]]), fit.predict(cut(X.to_numpy()))
        with pytest.raises(ValueError, match="differ from the fitted"):
            fit.predict(data[["z", "x"]])
    assert lazy[1].shape == fit.predict(X).shape
    assert_array_equal(lazy[0].compute(), model.predict(X))
    assert_array_equal(lazy[1].compute(), fit.predict(X))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("absorb", np.arange(100) % 3),
        ("l1", 0.1),
        ("bounds", Bounds(0, 1)),
        ("constraints", LinearConstraint([[1, 1, 1]], 0, 1)),
        ("noncrossing", True),
        ("method", "br"),
        ("method", "fn"),
    ],
)
def test_other_options_are_refused_by_name(name, value):
    X, y = map(cut, noisy_plane(100, 2))
    with dask.config.set(scheduler=never), pytest.raises(ValueError, match=f"^{name}.* Dask"):
        tf.quantile_regression(X, y, [0.2, 0.5], **{name: value})


def test_what_needs_all_the_rows_is_refused_by_name():
    X, y = map(cut, noisy_plane(1000, 2))
    fit = tf.quantile_regression(X, y)
    calls = {
        **{se: partial(fit.summary, se) for se in ("iid", "rank", "boot")},
        **{name: partial(getattr, fit, name) for name in ("residuals", "dual")},
        "bootstrap": fit.bootstrap,
        "alpha": partial(tf.QuantileRegressor(alpha=1.0).fit, X, y),
        "loss": partial(tf.isotonic_curve, y, y, loss="absolute"),
    }
    for name, call in calls.items():
        with dask.config.set(scheduler=never), pytest.raises(ValueError, match=name) as error:
            call()
        assert "Dask" in str(error.value)


@pytest.mark.parametrize("kind", ["array", "frame"])
def test_other_functions_refuse_a_collection(kind):
    frame = survey(100)
    data, fit = cut_frame(frame), tf.quantile_regression(frame[["x", "z"]], frame.y)
    X, y = data[["x", "z"]], data.y
    if kind == "array":
        X, y = cut(frame[["x", "z"]].to_numpy()), cut(frame.y.to_numpy())
    calls = [
        partial(tf.quantile_process, X, y),
        partial(tf.quantile_regression_many, X, X),
        partial(tf.lasso_path, X, y),
        partial(tf.censored_quantile_regression, X, y, 0.5, lower=0),
        partial(tf.bayesian_quantile_regression, X, y),
        partial(tf.efficient_quantile_regression, X, y),
        partial(tf.quantile_spline, y, y),
        partial(tf.quantile, y, 0.5),
        partial(tf.quantile, [y, y], 0.5),
        partial(tf.pinball_loss, y, y, 0.5),
        partial(tf.rearrange, X),
        partial(tf.rq, "y ~ x", data),
        partial(tf.rq, "y ~ x", {"x": y, "y": y}),
        partial(tf.rq, "y ~ x", frame, weights=y),
        partial(tf.isotonic_regression, y),
        partial(tf.isotonic_regression, frame.y, groups=y),
        partial(tf.unimodal_regression, y),
        partial(tf.isotonic_regression_grid, X),
        partial(tf.isotonic_regression_dag, y, [[0, 1]]),
        partial(tf.isotonic_surface, X, y),
        partial(tf.dose_response, y, y, y),
        partial(tf.quantile_regression, frame.x, frame.y, absorb=y),
        partial(fit.summary, cluster=y),
        partial(fit.bootstrap, cluster=y),
        partial(tf.IsotonicRegression().fit, y, y),
        partial(tf.QuantileRegressorCV().fit, X, y),
        partial(tf.QuantileForestRegressor().fit, X, y),
        partial(tf.ConformalQuantileRegressor().fit, X, y),
    ]
    for call in calls:
        with dask.config.set(scheduler=never), pytest.raises(TypeError, match="is a Dask coll"):
            call()


def _scores(n, distinct):
    rng = np.random.default_rng(0)
    x = rng.integers(distinct, size=n) / distinct
    return x, (rng.random(n) < np.clip(1.2 * x - 0.1, 0, 1)).astype(float), rng.integers(4, size=n)


@pytest.mark.parametrize("distinct", [50, 10**6])
@pytest.mark.parametrize(
    "options", [{}, {"increasing": False}, {"strict": True, "y_max": 0.8}, {"centered": True}]
)
def test_isotonic_curves_are_those_in_memory(distinct, options):
    x, y, weights = _scores(150_000, distinct)
    curve = tf.isotonic_curve(cut(x), cut(y), weights=cut(weights), **options)
    expected = tf.isotonic_curve(x, y, weights=weights, **options)
    assert_allclose(curve(cut(x)).compute(), expected(x), rtol=1e-11, atol=1e-14)


def test_an_isotonic_curve_on_a_cluster(on_cluster):
    x, _, weights = _scores(150_000, 10**9)
    frame = pd.DataFrame({"x": x, "y": x + np.cos(1e4 * x) / 50 + weights / 9}).sort_values("y")
    data, expected = cut_frame(frame), tf.isotonic_curve(frame.x, frame.y)
    curve = tf.isotonic_curve(data.x, data.y)
    assert_array_equal(curve.x, expected.x)
    assert_allclose(curve.y, expected.y, rtol=1e-12)
    with pytest.raises(ValueError, match=r"in partition \d, y contains NaN .* at row"):
        tf.isotonic_curve(data.x, data.y.where(data.y < 1))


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
        held = fit._training[0]
        assert np.shares_memory(held.x.values, rows) and np.shares_memory(held.y, rows)
        assert grown < 0.5 * rows.nbytes and "dask" not in sys.modules
        print(repr(fit.loss))
    """
    assert float(run_python(code)) == tf.quantile_regression(X, y).loss
