"""The peak memory that a large fit adds to the process, as Linux reports it."""

import importlib
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import get_args

from ..problem import Order, synthetic
from ..runner import Runner, Suite
from ..tables import table

_SHAPE = (10_000_000, 10)
_TARGET = 0.15
_PROCESS = Path("/proc/self")


def _status_bytes(field: str) -> int:
    status = dict(line.split(":", 1) for line in (_PROCESS / "status").read_text().splitlines())
    return 1024 * int(status[field].split()[0])


def _measure(order: Order) -> tuple[int, int]:
    """Return the bytes of X, and the peak bytes that fitting it adds."""
    fit = importlib.import_module("taufit").quantile_regression
    problem = synthetic(*_SHAPE, order=order)
    # Drawing the data set a higher peak than the fit will. Writing 5 resets it.
    (_PROCESS / "clear_refs").write_text("5")
    before = _status_bytes("VmRSS")
    fit(problem.X, problem.y, problem.tau)
    return problem.X.nbytes, _status_bytes("VmHWM") - before


def _run(runner: Runner) -> str:
    lines = []
    for order in get_args(Order):
        name = f"{_SHAPE[0]:,} x {_SHAPE[1]}, {order} order"
        if not runner.selects(name) or not _PROCESS.exists():
            continue
        # A fresh interpreter has no freed pages that the fit could reuse unseen.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            size, added = pool.submit(_measure, order).result()
        verdict = "met" if added <= _TARGET * size else "missed"
        runner.verdicts[verdict] += 1
        megabytes = [f"{size / 1e6:,.0f} MB", f"{added / 1e6:,.1f} MB"]
        lines.append([name, *megabytes, f"{added / size:.1%}", f"{_TARGET:.0%}", verdict])
    return table(["Work", "X", "Added at peak", "Share of X", "Target", "Verdict"], lines)


SUITE = Suite("memory", "Memory", _run)
