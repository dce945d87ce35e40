"""Exact bootstrap draws with exponential weights, against R and against a loop of refits."""

from dataclasses import replace
from functools import partial
from importlib import import_module
from types import ModuleType

from ..peers.r import in_r
from ..problem import Array, Problem, synthetic
from ..real_data import REAL_DATA
from ..row import Row
from ..runner import Runner, Suite
from ..side import Side, in_python
from ..tables import score_table
from ..timing import Call, Timing

_DRAWS = 200
_SEED = 0


class _FirstDraw(Problem):
    """Sides that share our multipliers answer with their first draw, and are scored on it."""

    def loss(self, coef: Array) -> float:
        fit = import_module("taufit").quantile_regression(self.X, self.y, self.tau)
        weights = fit.bootstrap(2, seed=_SEED).multipliers(0)
        return Problem(self.X, self.y, self.tau, weights).loss(coef)


def _synthetic(n: int, p: int) -> Problem:
    problem = synthetic(n, p)
    return _FirstDraw(problem.X, problem.y)


def _real(name: str) -> Problem:
    return _FirstDraw(*REAL_DATA[name]())


def _prepare_draws(tf: ModuleType, problem: Problem) -> Call:
    fit = tf.quantile_regression(problem.X, problem.y, problem.tau)
    return lambda: fit.bootstrap(_DRAWS, seed=_SEED).draws[0]


def _prepare_refits(tf: ModuleType, problem: Problem) -> Call:
    fit = partial(tf.quantile_regression, problem.X, problem.y, problem.tau)
    weights = fit().bootstrap(_DRAWS, seed=_SEED).multipliers

    def call() -> Array:
        draws: list[Array] = [fit(weights=weights(draw)).coef for draw in range(_DRAWS)]
        return draws[0]

    return call


def _time_pwxy(problem: Problem) -> Timing:
    # Like ours, R's time leaves out the fit that the draws start from.
    coef = import_module("taufit").quantile_regression(problem.X, problem.y, problem.tau).coef
    start = ",".join(map(repr, coef.tolist()))
    return in_r("quantreg", f"boot.rq.pwxy(X, y, tau, c({start}), R = {_DRAWS})$B")(problem)


_OURS = Side("taufit", in_python("taufit", _prepare_draws), is_peer=False)
_REFITS = Side("taufit refits", in_python("taufit", _prepare_refits), is_peer=False)
# R draws its own weights, so its losses cannot be compared with ours.
_PWXY = Side("R pwxy", _time_pwxy, "yardstick")
_WXY = Side(
    "R wxy",
    in_r("quantreg", f'boot.rq(X, y, tau, R = {_DRAWS}, bsmethod = "wxy")$B'),
    "yardstick",
    max_cells=1e5,
)

_PROBLEMS = {
    "235 x 2": (partial(_synthetic, 235, 2), None),
    "1,000 x 5": (partial(_synthetic, 1_000, 5), None),
    "50,000 x 20": (partial(_synthetic, 50_000, 20), 30),
    "diamonds": (partial(_real, "diamonds"), 30),
    "flights": (partial(_real, "flights"), 30),
}


def _run(runner: Runner) -> str:
    rows = [
        Row(f"{_DRAWS} draws, {name}", problem, [_OURS], [_PWXY, _WXY], target)
        for name, (problem, target) in _PROBLEMS.items()
    ]
    against_r = runner.run(rows)
    against_refits = runner.run(replace(row, rivals=[_REFITS], target=None) for row in rows)
    return f"{score_table(against_r)}\n\n{score_table(against_refits)}".strip()


SUITE = Suite("bootstrap", "The bootstrap", _run)
