"""Fits on a Dask cluster of two small workers, beside one plain pass over the same data."""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import taufit as tf

from .. import peak_memory
from ..problem import Array
from ..runner import Runner, Suite
from ..tables import duration, table

_WORKERS = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "512MB"}
_PRIVATE = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
_TARGET, _MOST_READS = 4.0, 4
# The rows of a partition, the partitions, and the columns with y.
_FILES, _GENERATED = (250_000, 156, 10), (1_000_000, 1000, 3)


def _block(rows: int, columns: int, seed: int) -> Array:
    """Return uniform columns, and last a response with skewed noise of unequal spread."""
    rng = np.random.default_rng(seed)
    block = rng.random((columns, rows))
    response = block[-1]
    response *= response
    response *= 1 + block[0]
    for column in block[:-1]:
        response += column
    return block.T


def _write(folder: Path, seed: int) -> None:
    names = [*(f"x{column}" for column in range(_FILES[2] - 1)), "y"]
    frame = import_module("pandas").DataFrame(_block(_FILES[0], _FILES[2], seed), columns=names)
    frame.to_parquet(folder / f"{seed:04}.parquet", compression=None, use_dictionary=False)


def _parquet(folder: Path) -> Any:
    if not any(folder.iterdir()):
        for seed in range(_FILES[1]):
            _write(folder, seed)
    return import_module("dask.dataframe").read_parquet(folder)


def _generated(_: Path) -> Any:
    rows, count, columns = _GENERATED
    return import_module("dask.array").map_blocks(
        lambda block_id: _block(rows, columns, block_id[0]),
        chunks=((rows,) * count, (columns,)),
        meta=np.empty((0, 0)),
    )


_ROWS: dict[str, tuple[Callable[[Path], Any], list[float]]] = {
    "Parquet, 39,000,000 x 10": (_parquet, [0.5]),
    "Generated, 1,000,000,000 x 3": (_generated, [0.5]),
}


def _evidence(piece: Any, coef: Array, taus: list[float]) -> list[tuple[float, Array, Array]]:
    """Return for each level the loss, X'd of the rows off the fit, and the rows on it."""
    block, found = np.asarray(piece), []
    x = block[:, :-1]
    for own, tau in zip(coef, taus, strict=True):
        residuals = block[:, -1] - own[0] - x @ own[1:]
        on_fit = np.abs(residuals) < 1e-14
        duals = np.where(on_fit, 0.0, tau - (residuals < 0))
        found.append((float(duals @ residuals), np.append(duals.sum(), duals @ x), x[on_fit]))
    return found


def _is_optimal(data: Any, fit: tf.QuantileFit) -> bool:
    """Check the losses, and that the rows on each fit can balance the others, in NumPy."""
    dask = import_module("dask")
    pieces = np.ravel(data.to_delayed()) if hasattr(data, "chunks") else data.to_delayed()
    parts = dask.compute(*(dask.delayed(_evidence)(own, fit.coef, list(fit.tau)) for own in pieces))
    for level, tau, loss in zip(zip(*parts, strict=True), fit.tau, fit.loss, strict=True):
        losses, sums, rows = zip(*level, strict=True)
        basis = np.vstack(rows)
        basis = np.column_stack([np.ones(len(basis)), basis])
        if len(basis) != fit.coef.shape[1] or abs(sum(losses) / loss - 1) > 1e-9:
            return False
        duals = np.linalg.solve(basis.T, -np.sum(sums, axis=0))
        if np.abs(duals - tau + 0.5).max() > 0.5 + 1e-4:
            return False
    return True


def _measure(name: str, folder: Path) -> tuple[list[str], str]:
    (make, taus), distributed = _ROWS[name], import_module("distributed")
    options = {"host": "127.0.0.1", "scheduler_kwargs": _PRIVATE, "silence_logs": 40, **_WORKERS}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        data = make(folder)
        is_array = hasattr(data, "chunks")
        X, y = (data[:, :-1], data[:, -1]) if is_array else (data.drop(columns="y"), data["y"])
        # The workers import their libraries here.
        tf.quantile_regression(X.partitions[:2], y.partitions[:2])
        started = time.perf_counter()
        data.sum(axis=0).compute()
        plain = time.perf_counter() - started
        client.run(peak_memory.reset)
        peak_memory.reset()
        started = time.perf_counter()
        fit = tf.quantile_regression(X, y, taus, progress=False)
        taken = time.perf_counter() - started
        peaks = [max(client.run(peak_memory.peak_bytes).values()), peak_memory.peak_bytes()]
        optimal = _is_optimal(data, fit)
    training: Any = fit._training
    reads, sizes = fit.passes[0], [training.collections.received, *peaks]
    verdict = "met" if taken <= _TARGET * plain and reads <= _MOST_READS else "missed"
    line = [name, f"{8 * fit.rows * len(fit.names) / 1e9:.1f} GB", str(reads)]
    line += [*(f"{size / 1e6:,.0f} MB" for size in sizes), duration(plain), duration(taken)]
    return [*line, f"{taken / plain:.1f}x"], verdict if optimal else "WRONG"


def _run(runner: Runner) -> str:
    lines = []
    with TemporaryDirectory() as folder:
        for name in filter(runner.selects, _ROWS if peak_memory.AVAILABLE else ()):
            # A fresh client each time, whose peak memory is that of one fit.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                line, verdict = pool.submit(_measure, name, Path(folder)).result()
            runner.verdicts[verdict] += 1
            lines.append([*line, verdict])
    heads = ["Data", "Size", "Reads", "To the client", "Worker's peak", "Client's peak"]
    return table([*heads, "Plain pass", "Fit", "Fit / pass", "Verdict"], lines)


SUITE = Suite("dask", "On Dask", _run)
