"""The steps of a forecasting pipeline beside their peers, and rolling fits beside our own loop."""

from functools import partial
from types import ModuleType

import numpy as np

from ..batch import Batch
from ..features.forecasts import FORECASTS
from ..features.ranking import ranked
from ..features.sample import panel_sample
from ..problem import Problem, synthetic
from ..row import Row
from ..runner import Runner, Suite
from ..side import Side, in_python
from ..tables import score_table
from ..timing import Call

_WINDOWS = 365
_PERCENTS = np.arange(1, 100) / 100


def _windows(n: int, p: int) -> Batch:
    """Return a year of daily windows, on columns as alike as forecasts of one thing are."""
    whole = synthetic(n + _WINDOWS, p, "correlated")
    rows = [slice(first, first + n) for first in range(_WINDOWS)]
    return Batch([Problem(whole.X[run], whole.y[run]) for run in rows], _PERCENTS, _WINDOWS)


def _rolling(tf: ModuleType, batch: Batch) -> Call:
    # The last row is there to be forecast, and is in no window.
    first, later = batch.problems[0], [*batch.problems[1:], batch.problems[-1]]
    X, y = (
        np.vstack([first.X, *(one.X[-1] for one in later)]),
        np.r_[first.y, *(one.y[-1] for one in later)],
    )
    fit = partial(tf.rolling_quantile_regression, X, y, batch.levels, window=len(first.y))
    return lambda: fit().coef[-_WINDOWS:]


def _loop(tf: ModuleType, batch: Batch) -> Call:
    return lambda: [
        tf.quantile_regression(one.X, one.y, batch.levels).coef for one in batch.problems
    ]


_ROLLING = Side("rolling", in_python("taufit", _rolling), is_peer=False)
_LOOP = Side("Our own loop", in_python("taufit", _loop), is_peer=False)


def _run(runner: Runner) -> str:
    rows = [
        Row(
            f"{_WINDOWS} windows, {n:,} x {p}, 99 levels",
            partial(_windows, n, p),
            [_ROLLING],
            [_LOOP],
            3,
        )
        for n, p in ((728, 6), (182, 3), (2000, 20))
    ]
    tables = (score_table(runner.run(rows)), ranked(runner, FORECASTS, panel_sample))
    return "\n\n".join(filter(None, tables))


SUITE = Suite("forecasts", "Forecasts", _run)
