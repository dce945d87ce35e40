"""Time features at three sizes of real data, and rank them by the lead over their peers."""

import contextlib
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module

import numpy as np

from ..peers.r import in_r
from ..problem import Problem
from ..row import EXACT_WITHIN
from ..runner import Runner
from ..tables import duration, table, times
from ..timing import MAX_SECONDS, MIN_CALLS, MIN_SECONDS, Call, NoResultError, Timing, time_in_child
from .models import R_SETUP
from .sample import Feature, Prepare, Sample

_SIZES = (100, 10_000, 1_000_000)
_TARGET = 2
# There are hundreds of calls, so each repeats for this share of the usual time.
_PATIENCE = 0.2
# Imported once here, and not in every child.
_MODULES = (
    "pandas polars pinball pyqreg quantile_forest scipy.stats formulaic "
    "model_diagnostics._utils.isotonic model_diagnostics.scoring scoringrules venn_abers"
)
# R takes a second to start, so one process times all its calls, each after an untimed one.
_R_TIMER = f"""
timed <- function(call) tryCatch({{
  call()
  spent <- numeric()
  limit <- function() if (length(spent) < {MIN_CALLS}) {MAX_SECONDS} else {MIN_SECONDS}
  while (sum(spent) < {_PATIENCE} * limit()) {{
    start <- unclass(Sys.time())
    call()
    spent[length(spent) + 1] <- unclass(Sys.time()) - start
  }}
  sort(spent)[ceiling(length(spent) / 2)]
}}, error = function(error) NaN)
"""


@dataclass(frozen=True)
class _Cell:
    """One feature at one size. A call of ours that failed or missed the loss has no time."""

    seconds: float | None
    peer: str
    peer_seconds: float | None

    @property
    def lead(self) -> float | None:
        return self.seconds and self.peer_seconds and self.peer_seconds / self.seconds

    def __str__(self) -> str:
        if self.seconds is None:
            return "WRONG"
        return duration(self.seconds) + (f", {times(self.lead)} {self.peer}" if self.lead else "")


def _in_python(name: str, prepare: Prepare, data: Sample, small: Sample) -> Timing | None:
    def warmed() -> Call:
        prepare(small)()
        call = prepare(data)
        return lambda: (
            answer
            if isinstance(answer := call(), np.ndarray) and answer.size == data.shape[1]
            else ()
        )

    try:
        return time_in_child(warmed, _PATIENCE)
    except NoResultError as error:
        print(f"  {name}, {len(data.y):,} rows, failed: {error}", file=sys.stderr)
        return None


def _in_r(calls: Sequence[str], data: Sample) -> dict[str, float]:
    if not calls:
        return {}
    timed = ", ".join(f"timed(function() {call})" for call in calls)
    labelled = np.column_stack([data.y, np.resize(data.labels, len(data.y))])
    setup = f"{{labels <- y[, 2]; y <- y[, 1]\n{R_SETUP}{_R_TIMER} found <- c({timed})}}"
    try:
        seconds = in_r("quantreg", "found", setup=setup)(Problem(data.X, labelled)).answer
    except NoResultError as error:
        print(f"  R, {len(data.y):,} rows, failed: {error}", file=sys.stderr)
        return {}
    return {call: one for call, one in zip(calls, seconds, strict=True) if math.isfinite(one)}


def _cells(
    runner: Runner, chosen: Sequence[Feature], data: Sample, small: Sample
) -> Iterator[tuple[str, _Cell]]:
    rows = len(data.y)
    chosen = [feature for feature in chosen if rows <= feature.most_rows]
    peers = {
        feature.name: {
            name: peer.call
            for name, peer in feature.peers.items()
            if runner.with_peers and peer.least_rows <= rows <= peer.most_rows
        }
        for feature in chosen
    }
    calls = {call: name for some in peers.values() for name, call in some.items()}
    in_r_calls = _in_r([call for call in calls if isinstance(call, str)], data)
    timings: dict[Prepare | str, Timing | None] = {
        call: _in_python(name, call, data, small) for call, name in calls.items() if callable(call)
    }
    timings.update((call, Timing(seconds, np.empty(0))) for call, seconds in in_r_calls.items())
    for feature in chosen:
        ours = _in_python(feature.name, feature.ours, data, small)
        rivals = {
            name: one for name, call in peers[feature.name].items() if (one := timings.get(call))
        }
        if ours and feature.solves:
            problem = feature.solves(data)
            losses = [problem.loss(one.answer) for one in rivals.values() if one.answer.size]
            lowest = min(filter(math.isfinite, losses), default=math.inf)
            if not problem.loss(ours.answer) <= lowest * (1 + EXACT_WITHIN):
                ours = None
        peer = min(rivals, key=lambda name: rivals[name].seconds, default="")
        yield (
            feature.name,
            _Cell(ours.seconds if ours else None, peer, rivals[peer].seconds if peer else None),
        )


def ranked(runner: Runner, listed: Sequence[Feature], sample: Callable[[int], Sample]) -> str:
    """Return the table of the selected features, with the least lead first."""
    chosen = [feature for feature in listed if runner.selects(feature.name)]
    if not chosen:
        return ""
    for module in _MODULES.split():
        with contextlib.suppress(ImportError):
            import_module(module)
    found: dict[str, dict[int, _Cell]] = {feature.name: {} for feature in chosen}
    small = sample(_SIZES[0])
    for rows in _SIZES:
        for name, cell in _cells(runner, chosen, sample(rows), small):
            found[name][rows] = cell

    def least_lead(name: str) -> float:
        return min((cell.lead for cell in found[name].values() if cell.lead), default=math.inf)

    lines = []
    for name in sorted(found, key=least_lead):
        cells, lead = found[name], least_lead(name)
        verdict = "" if lead == math.inf else "met" if lead >= _TARGET else "missed"
        verdict = "WRONG" if any(cell.seconds is None for cell in cells.values()) else verdict
        runner.verdicts[verdict] += 1
        lines.append([name, *(str(cells.get(rows, "")) for rows in _SIZES), verdict])
    return table(["Work", *(f"{rows:,} rows" for rows in _SIZES), f"{_TARGET}x"], lines)
