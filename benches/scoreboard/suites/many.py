"""Grids of levels, and batches."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from types import ModuleType

import numpy as np

from ..batch import Batch
from ..peers.r import in_r
from ..problem import Array, Problem, synthetic
from ..real_data import REAL_DATA
from ..row import Row
from ..runner import Runner, Suite
from ..side import Side, in_python
from ..tables import fastest_rival_table
from ..timing import Call, Timing

_PERCENTS = np.arange(1, 100) / 100
# On flights R takes seconds for each level, so it is compared on these three of the 99.
_MIDDLE = _PERCENTS[48:51]
_MEDIAN = np.array([0.5])
# The peers fit this many of the forecaster's series, and their time is scaled up to all of them.
_SAMPLED_SERIES = 2


def _grid(problem: Callable[[], Problem], levels: Array) -> Callable[[], Batch]:
    return lambda: Batch([problem()], levels, 1)


def _real(name: str) -> Problem:
    return Problem(*REAL_DATA[name]())


def _responses() -> Batch:
    X = synthetic(90, 4).X
    noise = np.random.default_rng(1).standard_t(3, (5000, len(X)))
    Y = X.sum(axis=1) + (1 + 0.5 * np.abs(X[:, 0])) * noise
    return Batch([Problem(X, y) for y in Y], _MEDIAN, len(Y))


def _forecaster() -> Batch:
    series = [synthetic(730, 15, seed=seed) for seed in range(5000)]
    return Batch(series, _PERCENTS, _SAMPLED_SERIES)


def _all_levels(tf: ModuleType, batch: Batch) -> Call:
    (one,) = batch.problems
    return lambda: [tf.quantile_regression(one.X, one.y, batch.levels).coef]


def _by_column(tf: ModuleType, batch: Batch) -> Call:
    X, Y = batch.problems[0].X, batch.responses()
    return lambda: tf.quantile_regression_many(X, Y, batch.levels).coef


def _by_group(tf: ModuleType, batch: Batch) -> Call:
    X = np.vstack([problem.X for problem in batch.problems])
    y = np.concatenate([problem.y for problem in batch.problems])
    groups = np.repeat(np.arange(len(batch.problems)), batch.shape[0])
    return lambda: tf.quantile_regression_many(X, y, batch.levels, groups=groups).coef


def _ours(prepare: Callable[[ModuleType, Batch], Call]) -> Side[Batch]:
    return Side("taufit", in_python("taufit", prepare), is_peer=False)


def _pinball_loop(pinball: ModuleType, batch: Batch) -> Call:
    solve = pinball.get_solver("br").solve
    data = [(problem.design(), problem.y) for problem in batch.problems[: batch.scored]]
    return lambda: [solve(X, y, tau).coefficients for X, y in data for tau in batch.levels]


def _in_r(call: str) -> Callable[[Batch], Timing]:
    """Time an R expression in ``X``, ``y`` and ``taus`` on each scored problem, and add up."""

    def time(batch: Batch) -> Timing:
        taus = ", ".join(map(str, batch.levels))
        time_one = in_r("quantreg", f"{{ taus <- c({taus}); {call} }}")
        timings = [time_one(problem) for problem in batch.problems[: batch.scored]]
        answers = np.concatenate([timing.answer for timing in timings])
        return Timing(sum(timing.seconds for timing in timings), answers)

    return time


def _time_rqs(batch: Batch) -> Timing:
    problem = Problem(batch.problems[0].X, batch.responses())
    return in_r("quantreg", "t(rqs.fit(X, y, tau))")(problem)


def _scaled_up(name: str, time: Callable[[Batch], Timing]) -> Side[Batch]:
    def scaled(batch: Batch) -> Timing:
        timing = time(batch)
        return replace(timing, seconds=timing.seconds * len(batch.problems) / batch.scored)

    return Side(f"{name}, scaled up from {_SAMPLED_SERIES} series", scaled)


_GRID = _ours(_all_levels)
_PFNB = Side("R rq.fit.pfnb", _in_r("rq.fit.pfnb(X, y, taus)$coefficients"))
_LOOPS = [
    _scaled_up("pinball br", in_python("pinball", _pinball_loop)),
    _scaled_up("R br", _in_r("sapply(taus, function(tau) rq.fit.br(X, y, tau)$coefficients)")),
    _scaled_up(_PFNB.name, _PFNB.time),
]


def _run(runner: Runner) -> str:
    synthetic_grid = _grid(partial(synthetic, 50_000, 20), _PERCENTS)
    rows = [
        Row("99 levels, 50,000 x 20", synthetic_grid, [_GRID], [_PFNB], target=25),
        Row("99 levels, diamonds", _grid(partial(_real, "diamonds"), _PERCENTS), [_GRID], [_PFNB]),
        Row("3 levels, flights", _grid(partial(_real, "flights"), _MIDDLE), [_GRID], [_PFNB]),
        Row("99 levels, flights", _grid(partial(_real, "flights"), _PERCENTS), [_GRID], []),
        Row(
            "5,000 responses, 90 x 4",
            _responses,
            [_ours(_by_column)],
            [Side("R rqs.fit", _time_rqs)],
            target=5,
        ),
        Row("5,000 series, 730 x 15, 99 levels", _forecaster, [_ours(_by_group)], _LOOPS, 20),
    ]
    return fastest_rival_table(runner.run(rows))


SUITE = Suite("many", "Many fits at once", _run)
