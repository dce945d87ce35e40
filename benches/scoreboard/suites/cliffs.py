"""The search for cliffs: every feature on random data sets, ranked by how unusual its cost is.

A call's cost is its processor time over that of least squares on the same data. Its rank is by that
cost over the feature's median cost. ``--rows`` matches names such as "spline #7", and the
environment variable ``CLIFF_CASES``, such as ``100:160``, chooses other cases.
"""

import contextlib
import os
import signal
import statistics
import sys
import time
from dataclasses import dataclass
from functools import partial
from importlib import import_module

import numpy as np

from ..features.cases import Case, draw_case
from ..features.models import FEATURES
from ..features.sample import Prepare, Sample
from ..runner import Runner, Suite
from ..tables import duration, table, times
from ..timing import Call, NoResultError, time_in_child

_CASES = "0:24"
# A call is stopped after this much processor time, with its preparation, and counts as that much.
_CAP_SECONDS = 2.0
# A call that is shorter than this runs again, since a forked child starts with cold memory.
_REPEAT_SECONDS = 0.05
# A cost from this many times the usual is a cliff, unless the call is too short to matter.
_CLIFF, _NOTICED_SECONDS = 10, 0.05
_SHOWN = 25
# Imported once here, and not in every child.
_MODULES = "pandas formulaic scipy.stats scipy.sparse sklearn.base"


@dataclass(frozen=True)
class _Timed:
    feature: str
    case: str
    seconds: float
    # The same as a multiple of least squares.
    cost: float


def _least_squares(data: Sample) -> Call:
    X, y = data.design(), data.y
    return lambda: np.linalg.lstsq(X.T @ X, X.T @ y, rcond=None)[0]


def _capped(prepare: Prepare, data: Sample) -> Call:
    """Return a call whose answer is the processor time of the prepared one, or the cap."""

    def look(*_: object) -> None:
        # The clock of a forked child starts at zero.
        if time.process_time() > _CAP_SECONDS:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    def measure() -> float:
        # A timer of processor time would make Linux count that time in coarse ticks.
        signal.signal(signal.SIGALRM, look)
        signal.setitimer(signal.ITIMER_REAL, _CAP_SECONDS, _CAP_SECONDS / 10)
        spent: list[float] = []
        try:
            call = prepare(data)
        except KeyboardInterrupt:
            raise TimeoutError("its preparation reached the cap") from None
        with contextlib.suppress(KeyboardInterrupt):
            while len(spent) < 3 and min(spent, default=0) < _REPEAT_SECONDS:
                start = time.process_time()
                call()
                spent.append(time.process_time() - start)
        signal.setitimer(signal.ITIMER_REAL, 0)
        return min(spent, default=_CAP_SECONDS)

    return measure


def _seconds(runner: Runner, name: str, prepare: Prepare, case: Case) -> float | None:
    try:
        return float(time_in_child(partial(_capped, prepare, case.data), sys.float_info.min).answer)
    except NoResultError as error:
        print(f"  {name} {case.name} gave no result: {error}", file=sys.stderr)
        # Some features rightly refuse some data, but none may crash.
        runner.verdicts["WRONG"] += str(error) == "crashed"
        return None


def _run(runner: Runner) -> str:
    for module in _MODULES.split():
        import_module(module)
    found: list[_Timed] = []
    for seed in range(*map(int, os.environ.get("CLIFF_CASES", _CASES).split(":"))):
        if not (chosen := [one for one in FEATURES if runner.selects(f"{one.name} #{seed}")]):
            continue
        case = draw_case(seed)
        yardstick = _seconds(runner, "least squares", _least_squares, case)
        for feature in chosen:
            if yardstick and (seconds := _seconds(runner, feature.name, feature.ours, case)):
                print(f"  {feature.name} {case.name}: {duration(seconds)}", file=sys.stderr)
                found.append(_Timed(feature.name, case.name, seconds, seconds / yardstick))
    usual = {
        name: statistics.median(one.cost for one in found if one.feature == name)
        for name in {one.feature for one in found}
    }
    noticed = [one for one in found if one.seconds >= _NOTICED_SECONDS]
    lines = []
    for one in sorted(noticed, key=lambda one: -one.cost / usual[one.feature]):
        excess, capped = one.cost / usual[one.feature], one.seconds >= _CAP_SECONDS
        runner.verdicts["missed" if excess >= _CLIFF else "met"] += 1
        spent = "over " * capped + duration(one.seconds)
        lines.append([f"{one.feature} {one.case}", spent, times(one.cost), times(excess)])
    return table(["Work", "Processor time", "Least squares", "The usual"], lines[:_SHOWN])


SUITE = Suite("cliffs", "The search for cliffs", _run)
