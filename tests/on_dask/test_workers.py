"""What happens on the workers: lost ones, threads, shared tasks and versions."""

import os
import signal
import threading
from functools import partial
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import taufit as tf
from on_dask.support import assert_same_fit, cut, cut_frame
from support import noisy_plane, survey
from taufit._dask import VERSION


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


def test_a_worker_with_another_version_is_named(on_cluster):
    def set_version(version):
        import taufit._dask

        taufit._dask.VERSION = version

    data = cut_frame(survey(500))
    fit = tf.quantile_regression(data.x, data.y)
    calls = [
        partial(tf.quantile_regression, data.x, data.y),
        partial(tf.isotonic_curve, data.x, data.y),
        fit.summary,
        fit.predict(data.x).compute,
        fit.residuals.compute,
    ]
    on_cluster.run(set_version, "99.0")
    try:
        for call in calls:
            with pytest.raises(RuntimeError, match=r"but a worker has taufit 99\.0; install"):
                call()
    finally:
        on_cluster.run(set_version, VERSION)


def test_the_barrier_of_a_shuffle_into_one_partition_is_not_fused(on_cluster):
    data = dd.from_pandas(survey(2000), npartitions=1)
    with dask.config.set({"dataframe.shuffle.method": "p2p"}):
        summary = tf.quantile_regression(data.x, data.y).summary("ker", cluster=data.firm)
    assert summary.clusters == (40,)
