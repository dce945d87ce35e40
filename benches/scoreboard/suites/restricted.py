"""The lasso, constraints and non-crossing levels: against peers, and beside plain fits."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
from scipy.optimize import Bounds  # type: ignore[import-untyped]

from ..peers.r import in_r
from ..problem import Array, Problem, synthetic
from ..row import Row
from ..runner import Runner, Suite
from ..side import Kind, Side, in_python
from ..tables import score_table
from ..timing import Call


@dataclass(frozen=True, eq=False)
class _Penalised(Problem):
    l1: float = 0.0

    def loss(self, coef: Array) -> float:
        return super().loss(coef) + self.l1 * len(self.y) * float(np.abs(coef[1:]).sum())


@dataclass(frozen=True, eq=False)
class _Levels(Problem):
    count: int = 1

    @property
    def levels(self) -> Array:
        return np.arange(1, self.count + 1) / (self.count + 1)

    def loss(self, coef: Array) -> float:
        pairs = zip(self.levels, coef.reshape(self.count, -1), strict=True)
        return sum(Problem.loss(replace(self, tau=tau), one) for tau, one in pairs)


def _sparse(n: int, p: int, true: int, l1: float) -> _Penalised:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    return _Penalised(X, X[:, :true].sum(axis=1) + rng.standard_t(3, n), l1=l1)


def _signed(n: int) -> Problem:
    plain = synthetic(n, 10)
    return replace(plain, y=plain.y - 1.2 * plain.X[:, 1::2].sum(axis=1))


def _grid(n: int, count: int) -> _Levels:
    return _Levels(**vars(synthetic(n, 10)), count=count)


def _ours(name: str, options: Callable[[Any], dict[str, Any]], kind: Kind = "exact") -> Side[Any]:
    def prepare(tf: ModuleType, problem: Any) -> Call:
        tau, given = getattr(problem, "levels", problem.tau), options(problem)
        return lambda: tf.quantile_regression(problem.X, problem.y, tau, **given).coef

    return Side(name, in_python("taufit", prepare), kind, is_peer=False)


def _path(tf: ModuleType, problem: Problem) -> Call:
    return lambda: tf.lasso_path(problem.X, problem.y).coef[-1]


def _scikit_learn(linear_model: ModuleType, problem: _Penalised) -> Call:
    model = linear_model.QuantileRegressor(quantile=problem.tau, alpha=problem.l1)
    return lambda: np.append(model.fit(problem.X, problem.y).intercept_, model.coef_)


def _lasso_row(n: int, p: int, true: int, l1: float, target: float | None = None) -> Row[Any]:
    call = f"rq.fit.lasso(X, y, tau, lambda = {2 * n * l1})$coefficients"
    peers: list[Side[Any]] = [
        Side("R", in_r("quantreg", call), max_cells=2e6),
        Side("scikit-learn", in_python("sklearn.linear_model", _scikit_learn), max_cells=2e6),
    ]
    name = f"lasso, {n:,} x {p:,}, l1 {l1}"
    return Row(
        name, partial(_sparse, n, p, true, l1), [_LASSO], peers[: 2 if target else 1], target
    )


_LASSO = _ours("taufit", lambda problem: {"l1": problem.l1})
_BOUNDED = _ours("taufit", lambda _: {"bounds": Bounds([-np.inf] + [0] * 9)})
_JOINT = _ours("taufit", lambda _: {"noncrossing": True})
_PLAIN = _ours("plain fit", lambda _: {}, "yardstick")
_PATH = Side("taufit", in_python("taufit", _path), "yardstick", is_peer=False)
_FNC = "rq.fit.fnc(X, y, diag(ncol(X))[-1, ], rep(0, ncol(X) - 1), tau)$coefficients"

_HEADLINE = _lasso_row(2_000, 500, 10, 0.025, 20)
_AGAINST_PEERS = [
    _HEADLINE,
    _lasso_row(2_000, 500, 10, 0.01),
    Row("path of 100, 2,000 x 500", _HEADLINE.problem, [_PATH], _HEADLINE.rivals[:1], 1),
    _lasso_row(200, 50_000, 5, 0.12),
    Row(
        "bounds, 100,000 x 10",
        partial(_signed, 100_000),
        [_BOUNDED],
        [Side("R", in_r("quantreg", _FNC))],
        5,
    ),
]
_BESIDE_PLAIN: list[Row[Any]] = [
    Row("lasso, 1,000,000 x 10", partial(_sparse, 10**6, 9, 4, 0.01), [_LASSO], [_PLAIN]),
    Row("bounds, 1,000,000 x 10", partial(_signed, 10**6), [_BOUNDED], [_PLAIN]),
    *(
        Row(
            f"non-crossing, {count} levels, {n:,} x 10",
            partial(_grid, n, count),
            [_JOINT],
            [_PLAIN],
        )
        for n, count in ((1_000, 19), (1_000, 99), (100_000, 99))
    ),
]


def _tables(runner: Runner) -> str:
    return "\n\n".join(score_table(runner.run(rows)) for rows in (_AGAINST_PEERS, _BESIDE_PLAIN))


SUITE = Suite("restricted", "The lasso and constraints", _tables)
