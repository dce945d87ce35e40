"""Time one call, in a child process so that a crash or a hang costs only that measurement."""

import multiprocessing
import statistics
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection

import numpy as np
from numpy.typing import ArrayLike

from .problem import Array

Call = Callable[[], ArrayLike]

# With five calls the median ignores the cold first one and one unlucky subsample.
MIN_CALLS = 5
# Fast calls repeat for this long, which outlasts thread start-up and a scheduler hiccup.
MIN_SECONDS = 0.25
# Slow calls stop repeating after this long, which keeps a full run to minutes.
MAX_SECONDS = 2.0
# Several times the slowest call that is known to finish.
TIMEOUT_SECONDS = 60.0


class NoResultError(Exception):
    """A side is not installed, raised an error, crashed or ran out of time."""


@dataclass(frozen=True, eq=False)
class Timing:
    """The median time of a call, and what its last repeat returned."""

    seconds: float
    answer: Array


def time_in_child(prepare: Callable[[], Call], patience: float = 1.0) -> Timing:
    """Time the call that ``prepare`` returns. The child is forked, so it shares the data.

    ``patience`` scales the time for which the call repeats.
    """
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_report, args=(prepare, patience, sender))
    child.start()
    sender.close()
    try:
        if not receiver.poll(TIMEOUT_SECONDS):
            raise NoResultError(f"no answer in {TIMEOUT_SECONDS:.0f} s")
        result: Timing | str = receiver.recv()
    except EOFError:
        raise NoResultError("crashed") from None
    finally:
        child.kill()
        child.join()
        receiver.close()
    if isinstance(result, str):
        raise NoResultError(result)
    return result


def _report(prepare: Callable[[], Call], patience: float, sender: Connection) -> None:
    warnings.simplefilter("ignore")
    try:
        sender.send(_repeat(prepare(), patience))
    except Exception as error:
        sender.send(f"{type(error).__name__}: {error}")


def _repeat(call: Call, patience: float) -> Timing:
    """Repeat ``call`` by the same rule as ``peers/timer.R``."""
    times: list[float] = []
    spent = 0.0
    while spent < patience * (MAX_SECONDS if len(times) < MIN_CALLS else MIN_SECONDS):
        start = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - start)
        spent += times[-1]
    return Timing(statistics.median_low(times), np.asarray(answer, dtype=float))
