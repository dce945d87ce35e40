"""The peak memory that one call adds to a process, as Linux reports it."""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

Prepare = Callable[[], Callable[[], object]]

_PROCESS = Path("/proc/self")
AVAILABLE = _PROCESS.exists()


def added_bytes(prepare: Prepare) -> int:
    """Measure the call that ``prepare`` returns. ``prepare`` must pickle."""
    # A fresh interpreter has no freed pages that the call could reuse unseen.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, prepare).result()


def _measure(prepare: Prepare) -> int:
    call = prepare()
    # Drawing the data may have set a higher peak than the call will.
    reset()
    before = _status_bytes("VmRSS")
    call()
    return peak_bytes() - before


def reset() -> None:
    """Forget this process's peak so far."""
    (_PROCESS / "clear_refs").write_text("5")


def peak_bytes() -> int:
    """Return the most memory that this process has held since `reset`."""
    return _status_bytes("VmHWM")


def _status_bytes(field: str) -> int:
    status = dict(line.split(":", 1) for line in (_PROCESS / "status").read_text().splitlines())
    return 1024 * int(status[field].split()[0])
