"""Standard errors and rank intervals, against R's summaries, pyfixest and the fit itself."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from ..ours import AUTO
from ..peers.r import in_r
from ..problem import Array, Problem, synthetic
from ..real_data import REAL_DATA
from ..row import Row
from ..runner import Runner, Suite
from ..side import Side, in_python
from ..tables import score_table
from ..timing import Call

_CLUSTERS = 500


def _clusters(problem: Problem) -> Any:
    return np.arange(len(problem.y)) % _CLUSTERS


def _ours(name: str, options: Callable[[Problem], dict[str, Any]]) -> Side[Problem]:
    def prepare(tf: ModuleType, problem: Problem) -> Call:
        fit, given = tf.quantile_regression(problem.X, problem.y, problem.tau), options(problem)
        return lambda: fit.summary(**given).coef

    return Side(name, in_python("taufit", prepare), is_peer=False)


def _r(se: str, method: str) -> Side[Problem]:
    setup = f'fit <- rq(y ~ X - 1, tau, method = "{method}")'
    call = f'summary(fit, se = "{se}")$coefficients[, 1]'
    return Side(f"R {method}", in_r("quantreg", call, setup=setup))


def _prepare_pyfixest(pyfixest: ModuleType, problem: Problem) -> Call:
    frame = import_module("pandas").DataFrame(problem.X).add_prefix("x")
    formula = f"y ~ {' + '.join(frame.columns)}"
    frame["y"], frame["group"] = problem.y, _clusters(problem)
    fit = pyfixest.quantreg(formula, frame, vcov="iid", quantile=problem.tau)

    def call() -> Array:
        fit.vcov({"CRV1": "group"})
        return np.asarray(fit.coef())

    return call


def _real(name: str) -> Problem:
    return Problem(*REAL_DATA[name]())


def _against_r(
    se: str, name: str, problem: Callable[[], Problem], target: float | None = None
) -> Row[Problem]:
    ours = _ours("taufit", lambda _: {"se": se, "level": 0.9})
    # Only nid refits by the method of the fit. Rank intervals always use the simplex.
    rivals = [_r(se, method) for method in (("fn", "pfn") if se == "nid" else ("fn",))]
    return Row(f"{se}, {name}", problem, [ours], rivals, target)


def _run(runner: Runner) -> str:
    def sized(n: int, p: int) -> tuple[str, Callable[[], Problem]]:
        return f"{n:,} x {p}", partial(synthetic, n, p)

    against_r = [
        _against_r("nid", *sized(235, 2)),
        _against_r("nid", *sized(50_000, 20), 25),
        _against_r("nid", "diamonds", partial(_real, "diamonds")),
        _against_r("ker", *sized(50_000, 20), 10),
        _against_r("rank", *sized(235, 2)),
        _against_r("rank", *sized(1_000, 5), 5),
        _against_r("rank", *sized(10_000, 10)),
    ]
    name, problem = sized(1_000_000, 10)
    default = _ours("summary", lambda _: {})
    rank = _ours("summary", lambda _: {"se": "rank"})
    against_fit = [
        Row(f"default, {name}", problem, [default], [AUTO], 0.5),
        Row(f"rank, {name}", problem, [rank], [AUTO]),
    ]
    name, problem = sized(50_000, 20)
    clustered = _ours("taufit", lambda problem: {"cluster": _clusters(problem)})
    # Its fit is outside the time, so how close that comes to the optimum is beside the point.
    pyfixest = Side("pyfixest", in_python("pyfixest", _prepare_pyfixest), "yardstick")
    against_pyfixest = [Row(f"{_CLUSTERS} clusters, {name}", problem, [clustered], [pyfixest])]
    tables = (score_table(runner.run(rows)) for rows in (against_r, against_fit, against_pyfixest))
    return "\n\n".join(filter(None, tables))


SUITE = Suite("inference", "Inference", _run)
