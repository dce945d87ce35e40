"""The lasso and constraints: against peers, and beside plain fits."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from types import ModuleType
from typing import Any

import numpy as np
from scipy.optimize import Bounds  # type: ignore[import-untyped]
from scipy.sparse import csr_array  # type: ignore[import-untyped]

import taufit

from ..mixed import mixed
from ..peers.conquer import CONQUER_LASSO
from ..peers.least_squares import LEAST_SQUARES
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
class _Path(Problem):
    """The default penalties. An answer is the fit at the last."""

    @cached_property
    def penalties(self) -> Array:
        first = taufit.lasso_path(self.X, self.y, l1=1).l1[0]
        ratio = np.clip(self.X.shape[1] / (5 * len(self.y)), 0.001, 0.05)
        return np.asarray(first * np.geomspace(1, ratio, 100))

    def loss(self, coef: Array) -> float:
        return _Penalised(self.X, self.y, l1=self.penalties[-1]).loss(coef)


def _sparse(n: int, p: int, true: int, l1: float) -> _Penalised:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    return _Penalised(X, X[:, :true].sum(axis=1) + rng.standard_t(3, n), l1=l1)


def _mixed(n: int, p: int) -> _Path:
    return _Path(**vars(mixed(n, p + 1, slopes=15)))


def _independent(n: int, p: int, true: int) -> _Path:
    lasso = _sparse(n, p, true, 0)
    return _Path(lasso.X, lasso.y)


def _scattered(n: int, p: int) -> _Path:
    """A sparse X with 20 normal entries a row, whose factors fill in."""
    rng = np.random.default_rng(0)
    places = np.repeat(np.arange(n), 20), rng.integers(p, size=20 * n)
    X = csr_array((rng.standard_normal(20 * n), places), shape=(n, p))
    return _Path(X, X @ (2.0 * (np.arange(p) < 50)) + rng.standard_t(3, n))


def _signed(n: int) -> Problem:
    plain = synthetic(n, 10)
    return replace(plain, y=plain.y - 1.2 * plain.X[:, 1::2].sum(axis=1))


def _ours(name: str, options: Callable[[Any], dict[str, Any]], kind: Kind = "exact") -> Side[Any]:
    def prepare(tf: ModuleType, problem: Any) -> Call:
        given = options(problem)
        return lambda: tf.quantile_regression(problem.X, problem.y, problem.tau, **given).coef

    return Side(name, in_python("taufit", prepare), kind, is_peer=False)


def _path(tf: ModuleType, problem: Problem) -> Call:
    return lambda: tf.lasso_path(problem.X, problem.y).coef[-1]


def _validated(tf: ModuleType, problem: Problem) -> Call:
    model = tf.QuantileRegressorCV()
    return lambda: model.fit(problem.X, problem.y).coef_


def _scikit_learn(linear_model: ModuleType, problem: _Penalised) -> Call:
    model = linear_model.QuantileRegressor(quantile=problem.tau, alpha=problem.l1)
    return lambda: np.append(model.fit(problem.X, problem.y).intercept_, model.coef_)


def _path_row(name: str, problem: Callable[[], _Path], target: float | None = None) -> Row[Any]:
    return Row(f"path, {name}", problem, [_PATH], [LEAST_SQUARES], target)


def _lasso_row(n: int, p: int, true: int, l1: float, target: float | None = None) -> Row[Any]:
    call = f"rq.fit.lasso(X, y, tau, lambda = {2 * n * l1})$coefficients"
    peers: list[Side[Any]] = [
        Side("R", in_r("quantreg", call), max_cells=2e6),
        Side("scikit-learn", in_python("sklearn.linear_model", _scikit_learn), max_cells=2e6),
    ]
    name = f"lasso, {n:,} x {p:,}, l1 {l1}"
    return Row(name, partial(_sparse, n, p, true, l1), [_LASSO], [*peers, CONQUER_LASSO], target)


_LASSO = _ours("taufit", lambda problem: {"l1": problem.l1})
_BOUNDED = _ours("taufit", lambda _: {"bounds": Bounds([-np.inf] + [0] * 9)})
_POSITIVE = _ours("taufit", lambda _: {"bounds": Bounds(0)}, "yardstick")
_PLAIN = _ours("plain fit", lambda _: {}, "yardstick")
_PATH = Side("taufit", in_python("taufit", _path), is_peer=False)
_VALIDATED = Side("taufit", in_python("taufit", _validated), "yardstick", is_peer=False)
_FNC = "rq.fit.fnc(X, y, diag(ncol(X))[-1, ], rep(0, ncol(X) - 1), tau)$coefficients"

_HEADLINE = _lasso_row(2_000, 500, 10, 0.025, 20)
_AGAINST_PEERS = [
    _HEADLINE,
    _lasso_row(2_000, 500, 10, 0.01, 3),
    _lasso_row(500, 2_000, 10, 0.02, 3),
    Row(
        "path of 100, 2,000 x 500",
        _HEADLINE.problem,
        [replace(_PATH, kind="yardstick")],
        _HEADLINE.rivals[:1],
        3,
    ),
    _lasso_row(200, 50_000, 5, 0.12),
    Row(
        "bounds, 100,000 x 10",
        partial(_signed, 100_000),
        [_BOUNDED],
        [Side("R", in_r("quantreg", _FNC))],
        5,
    ),
]
_BESIDE_LEAST_SQUARES: list[Row[Any]] = [
    _path_row("mixed, 2,000 x 500", partial(_mixed, 2_000, 500)),
    _path_row("mixed, 20,000 x 500", partial(_mixed, 20_000, 500), 1 / 60),
    _path_row("mixed, 200,000 x 500", partial(_mixed, 200_000, 500), 1 / 60),
    _path_row("independent, 20,000 x 500", partial(_independent, 20_000, 500, 15), 1 / 60),
    Row("5-fold paths, 2,000 x 500", partial(_mixed, 2_000, 500), [_VALIDATED], [LEAST_SQUARES]),
    Row("bounds, 3,000 x 1,000", partial(_mixed, 3_000, 1_000), [_POSITIVE], [LEAST_SQUARES]),
    Row("path, sparse, 2,000 x 8,000", partial(_scattered, 2_000, 8_000), [_PATH], []),
]
_BESIDE_PLAIN: list[Row[Any]] = [
    Row("lasso, 1,000,000 x 10", partial(_sparse, 10**6, 9, 4, 0.01), [_LASSO], [_PLAIN]),
    Row("bounds, 1,000,000 x 10", partial(_signed, 10**6), [_BOUNDED], [_PLAIN]),
]


def _tables(runner: Runner) -> str:
    tables = _AGAINST_PEERS, _BESIDE_LEAST_SQUARES, _BESIDE_PLAIN
    return "\n\n".join(score_table(runner.run(rows)) for rows in tables)


SUITE = Suite("restricted", "The lasso and constraints", _tables)
