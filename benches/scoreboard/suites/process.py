"""The whole quantile process, against R's parametric simplex."""

from dataclasses import dataclass, replace
from functools import partial
from types import ModuleType

import numpy as np

from ..peers.r import in_r
from ..problem import Array, Problem, synthetic
from ..row import Row
from ..runner import Suite
from ..side import Side, in_python
from ..tables import score_table
from ..timing import Call

# Each side's answer is its coefficients at this many evenly spaced levels.
_CHECKED = 19
_LEVELS = np.arange(1, _CHECKED + 1) / (_CHECKED + 1)
# The matrix layer of rq(tau = -1). It holds 3 n * n numbers, so it is left out of the large rows.
_R_CALL = (
    "{colnames(X) <- seq_len(ncol(X)); sol <- rq.fit.br(X, y, tau = -1)$sol;"
    f" sol[-(1:3), findInterval(1:{_CHECKED} / {_CHECKED + 1}, sol[1, ])]}}"
)


@dataclass(frozen=True, eq=False)
class _EveryLevel(Problem):
    def loss(self, coef: Array) -> float:
        pairs = zip(_LEVELS, coef.reshape(_CHECKED, -1), strict=True)
        return sum(Problem.loss(replace(self, tau=tau), one) for tau, one in pairs)


def _problem(n: int, p: int) -> Problem:
    return _EveryLevel(**vars(synthetic(n, p)))


def _prepare(tf: ModuleType, problem: Problem) -> Call:
    return lambda: tf.quantile_process(problem.X, problem.y).coef_at(_LEVELS)


_OURS = [Side("taufit", in_python("taufit", _prepare), is_peer=False)]
_R = [Side("R br", in_r("quantreg", _R_CALL), max_cells=20_000)]
_SIZES = ((200, 2), (2_000, 5), (2_000, 10), (4_000, 5), (100_000, 5), (20_000, 20), (10**6, 5))
_ROWS = [
    Row(f"process, {n:,} x {p}", partial(_problem, n, p), _OURS, _R, 5 if n == 2_000 else None)
    for n, p in _SIZES
]

SUITE = Suite("process", "The quantile process", lambda runner: score_table(runner.run(_ROWS)))
