"""The speed of calibration: Venn-Abers, the growth of a distribution's cost, and every call."""

from collections.abc import Callable
from functools import partial

import numpy as np

import taufit as tf

from .. import peak_memory
from ..features.calibration import CALIBRATION, venn_abers_package
from ..features.ranking import ranked
from ..features.sample import panel_sample
from ..runner import Runner, Suite
from ..tables import duration, table, times
from ..timing import Call, time_in_child

_SCORES, _VENN_TARGET = 300_000, 500
# The scores are uniform numbers to these powers.
_SKEWS = {"uniform scores": 1, "skewed scores": 5}
# The noise of y around x, which is standard normal. Weak noise gives the most distinct fits.
_NOISES = {"noise 0": 0, "noise 0.01": 0.01, "noise 1": 1, "noise 100": 100}
_ROWS, _MOST_GROWTH, _MOST_BYTES = (10_000, 100_000, 1_000_000), 30, 2e9


def _venn_abers(runner: Runner, name: str) -> list[str]:
    rng = np.random.default_rng(0)
    scores = rng.random(_SCORES) ** _SKEWS[name]
    labels = (rng.random(_SCORES) < scores).astype(int)
    ours = time_in_child(lambda: lambda: tf.venn_abers(scores, labels)(scores))
    peer = time_in_child(partial(venn_abers_package, scores, labels))
    lead = peer.seconds / ours.seconds
    verdict = "met" if lead >= _VENN_TARGET else "missed"
    verdict = verdict if np.allclose(ours.answer, peer.answer, rtol=0, atol=1e-9) else "WRONG"
    runner.verdicts[verdict] += 1
    return [name, duration(ours.seconds), duration(peer.seconds), times(lead), verdict]


def _fitting(rows: int, noise: float) -> Call:
    x, errors = np.random.default_rng(0).standard_normal((2, rows))
    y = x + noise * errors
    return lambda: tf.isotonic_distribution(x, y).quantile(0, 0.5)


def _distribution(runner: Runner, name: str) -> list[str]:
    calls: list[Callable[[], Call]] = [partial(_fitting, rows, _NOISES[name]) for rows in _ROWS]
    seconds = np.array([time_in_child(call).seconds for call in calls])
    growth, peak = (seconds[1:] / seconds[:-1]).max(), peak_memory.added_bytes(calls[-1])
    verdict = "met" if growth <= _MOST_GROWTH and peak <= _MOST_BYTES else "missed"
    runner.verdicts[verdict] += 1
    return [name, *map(duration, seconds), times(growth), f"{peak / 1e6:,.0f} MB", verdict]


def _run(runner: Runner) -> str:
    sizes = [f"{rows:,} rows" for rows in _ROWS]
    tables = (
        table(
            [f"Venn-Abers, {_SCORES:,} rows", "taufit", "venn-abers", "Ratio", f"{_VENN_TARGET}x"],
            [
                _venn_abers(runner, name)
                for name in _SKEWS
                if runner.with_peers and runner.selects(name)
            ],
        ),
        table(
            ["Isotonic distribution", *sizes, "Most growth", "Peak memory", "Verdict"],
            [_distribution(runner, name) for name in filter(runner.selects, _NOISES)],
        ),
        ranked(runner, CALIBRATION, panel_sample),
    )
    return "\n\n".join(filter(None, tables))


SUITE = Suite("calibration", "Calibration and distributions", _run)
