"""Fixed effects and sparse designs, beside R's sparse solver, pyfixest and easier cases."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib import import_module
from types import ModuleType

import numpy as np
import scipy.sparse as sp  # type: ignore[import-untyped]
from numpy.typing import NDArray

from ..peers.r import in_r
from ..problem import Array, Problem, synthetic
from ..row import Row
from ..runner import Runner, Suite
from ..side import Side, in_python
from ..tables import score_table
from ..timing import Call, Timing

# R gets the dense columns and then the codes as one matrix, and makes its sparse one untimed.
_R_DESIGN = """{{
  codes <- X[, -(1:{columns}), drop = FALSE]
  sizes <- apply(codes, 2, max) + 1
  first <- cumsum(c({columns}, sizes - (seq_along(sizes) > 1)))[seq_along(sizes)]
  places <- cbind(col(X)[, 1:{columns}], sweep(codes, 2, first + (seq_along(sizes) == 1), "+"))
  values <- cbind(X[, 1:{columns}], codes > 0 | col(codes) == 1)
  used <- t(values != 0)
  Z <- new("matrix.csr", ra = t(values)[used], ja = as.integer(t(places)[used]),
    ia = as.integer(cumsum(c(1, colSums(used)))), dimension = as.integer(c(n, max(places))))
}}"""
_R_FIT = "rq.fit.sfn(Z, y, tau, control = list(tmpmax = 1e6))$coef"
_SEEDS = 16
_DRAWS = 40


@dataclass(frozen=True, eq=False)
class Panel(Problem):
    """Its coefficients are the slopes, then each set's effects. Later sets lack their first."""

    sets: tuple[NDArray[np.int64], ...] = ()

    def sparse_design(self) -> sp.csr_array:
        """Return the columns of all the coefficients."""
        rows = len(self.y)
        dummies = [sp.csr_array((np.ones(rows), (np.arange(rows), codes))) for codes in self.sets]
        return sp.hstack([self.X, dummies[0], *(one[:, 1:] for one in dummies[1:])], format="csr")

    def loss(self, coef: Array) -> float:
        """Return the check loss of ``coef``."""
        residuals = self.y - self.sparse_design() @ coef
        return float(residuals @ (self.tau - (residuals < 0)))


def _panel(rows: int, sizes: list[int], tau: float = 0.5, whole: bool = False) -> Panel:
    plain, rng = synthetic(rows, 6), np.random.default_rng(1)
    y, sets = plain.y, []
    for size in sizes:
        shares = rng.lognormal(size=size)
        codes = np.r_[:size, rng.choice(size, rows - size, p=shares / shares.sum())]
        sets.append(rng.permutation(codes))
        y = y + rng.normal(size=size)[sets[-1]]
    X, y = (plain.X.round(), y.round()) if whole else (plain.X, y)
    return Panel(X, y, tau, fit_intercept=False, sets=tuple(sets))


def _with_effects(sets: list[NDArray[np.int64]], rng: np.random.Generator) -> Panel:
    """Return two covariates and a response with an effect for each label."""
    sets = [np.unique(labels, return_inverse=True)[1] for labels in sets]
    X = rng.normal(size=(len(sets[0]), 2))
    y = X.sum(axis=1) + rng.normal(size=len(X))
    for codes in sets:
        y += rng.normal(size=codes.max() + 1)[codes]
    return Panel(X, y, 0.5, fit_intercept=False, sets=tuple(sets))


def _jobs(rows: int, firms: int, links: str = "random") -> Panel:
    """Each worker has ten rows, and spends a fifth of them at a second firm."""
    rng, worker = np.random.default_rng(0), np.arange(rows) // 10
    shares = rng.pareto(1.1, firms) + 0.1 if links == "skewed" else np.ones(firms)
    first, second = rng.choice(firms, (2, rows // 10), p=shares / shares.sum())
    if links == "few":
        second = np.where(rng.random(len(first)) < 0.15, second, first)
    firm = np.where(rng.random(rows) < 0.2, second[worker], first[worker])
    return _with_effects([worker, firm], rng)


def _trade(seed: int = 0, by_year: bool = True) -> Panel:
    """Return flows between 60 countries in 10 years."""
    origin, to, year = np.indices((60, 60, 10)).reshape(3, -1)
    sets = [60 * origin + to, 10 * origin + year, 10 * to + year] if by_year else [origin, to, year]
    return _with_effects(sets, np.random.default_rng(seed))


def _pairs_of_zeros(tau: float) -> Panel:
    rng, rows = np.random.default_rng(0), 40_000
    X = rng.normal(size=(rows, 2))
    y = np.where(rng.random(rows) < 0.95, 0, rng.exponential(size=rows))
    return Panel(X, y, tau, fit_intercept=False, sets=(np.arange(rows) // 2,))


def _absorbed(tf: ModuleType, panel: Panel) -> Call:
    def call() -> Array:
        fit = tf.quantile_regression(panel.X, panel.y, panel.tau, absorb=list(panel.sets))
        first, *later = (effects.values for effects in fit.effects.values())
        constant = sum(one[0] for one in later)
        return np.concatenate([fit.coef, first + constant, *(one[1:] - one[0] for one in later)])

    return call


def _sparse(tf: ModuleType, panel: Panel) -> Call:
    design = panel.sparse_design()
    return lambda: tf.quantile_regression(design, panel.y, panel.tau, fit_intercept=False).coef


def _time_r(panel: Panel) -> Timing:
    setup = _R_DESIGN.format(columns=panel.X.shape[1])
    return in_r("quantreg", _R_FIT, False, setup)(replace(panel, X=np.c_[panel.X, *panel.sets]))


def _least_squares(pyfixest: ModuleType, panel: Panel) -> Call:
    frame = import_module("pandas").DataFrame(panel.X).add_prefix("x")
    formula = f"y ~ {' + '.join(frame.columns)} | worker + firm"
    frame["y"], frame["worker"], frame["firm"] = panel.y, *panel.sets
    return lambda: pyfixest.feols(formula, frame).coef()


def _summary(tf: ModuleType, panel: Panel) -> Call:
    fit = tf.quantile_regression(panel.X, panel.y, panel.tau, absorb=list(panel.sets))
    return lambda: fit.summary().coef


def _time_draw(panel: Panel) -> Timing:
    def prepare(tf: ModuleType, panel: Panel) -> Call:
        fit = tf.quantile_regression(panel.X, panel.y, panel.tau, absorb=list(panel.sets))
        pair = 60 * panel.sets[0] + panel.sets[1]
        return lambda: fit.bootstrap(_DRAWS, kind="pairs", cluster=pair, seed=0).draws

    timing = in_python("taufit", prepare)(panel)
    return replace(timing, seconds=timing.seconds / _DRAWS)


def _time_fit(panel: Panel) -> Timing:
    return in_python("taufit", _absorbed)(panel)


def _own(name: str, time: Callable[[Panel], Timing]) -> list[Side[Panel]]:
    """Return a side of ours whose answer is not the optimum of the row's problem."""
    return [Side(name, time, "yardstick", is_peer=False)]


def _hard_cases() -> list[list[Row[Panel]]]:
    """Return the rows of each table whose yardstick is least squares or an easier fit of ours."""
    fit = [Side("taufit", _time_fit, is_peer=False)]
    feols = [Side("pyfixest feols", in_python("pyfixest", _least_squares), "yardstick")]
    jobs, name = partial(_jobs, 10**6), "1,000,000 rows, 100,000 workers"
    against_least_squares = [
        Row(f"{name}, 10,000 firms", partial(jobs, 10_000), fit, feols, target=1 / 3),
        Row("the same with 2,500 firms", partial(jobs, 2500), fit, feols),
        Row("the same with 40,000 firms", partial(jobs, 40_000), fit, feols),
        Row("10,000 firms of skewed sizes", partial(jobs, 10_000, "skewed"), fit, feols),
        Row("10,000 firms, 15% movers", partial(jobs, 10_000, "few"), fit, feols),
    ]

    @cache
    def by_seed() -> list[Timing]:
        return sorted((_time_fit(_trade(seed)) for seed in range(_SEEDS)), key=lambda t: t.seconds)

    def against(
        name: str,
        problem: Callable[[], Panel],
        hard: Callable[[Panel], Timing],
        easy: Callable[[Panel], Timing],
        target: float | None,
    ) -> Row[Panel]:
        return Row(name, problem, _own("first", hard), _own("second", easy), target)

    against_ourselves = [
        against(
            f"60 x 60 x 10 grid: slowest of {_SEEDS} seeds; median seed",
            _trade,
            lambda _: by_seed()[-1],
            lambda _: by_seed()[_SEEDS // 2],
            1 / 4,
        ),
        against(
            "95% zeros in groups of two: tau = 0.999; tau = 0.5",
            partial(_pairs_of_zeros, 0.999),
            _time_fit,
            lambda panel: _time_fit(replace(panel, tau=0.5)),
            1 / 4,
        ),
        against(
            "36,000 rows, 60 + 60 + 10: a cluster draw; a fit",
            partial(_trade, by_year=False),
            _time_draw,
            _time_fit,
            4,
        ),
        against(
            "300,000 rows, 30,000 + 10,000: the summary; the fit",
            partial(_jobs, 300_000, 10_000),
            in_python("taufit", _summary),
            _time_fit,
            None,
        ),
    ]
    return [against_least_squares, against_ourselves]


def _run(runner: Runner) -> str:
    absorb = [Side("taufit", _time_fit, is_peer=False)]
    sparse = [Side("taufit", in_python("taufit", _sparse), is_peer=False)]
    sfn, usual = [Side("R rq.fit.sfn", _time_r)], partial(_panel, 200_000, [2000])
    rows = [
        Row("200,000 rows, 2,000 effects", usual, absorb, sfn, target=8),
        Row("the same at tau = 0.9", partial(usual, 0.9), absorb, sfn),
        Row("the same in whole numbers", partial(usual, whole=True), absorb, sfn),
        Row("the same as a sparse X", usual, sparse, sfn),
        Row("200,000 rows, 20,000 + 1,000", partial(_panel, 200_000, [20_000, 1000]), absorb, []),
        Row("1,000,000 rows, 100,000 effects", partial(_panel, 10**6, [100_000]), absorb, []),
        Row("3,000,000 rows, 50 + 30 + 500", partial(_panel, 3 * 10**6, [50, 30, 500]), absorb, []),
    ]
    tables = (score_table(runner.run(table)) for table in (rows, *_hard_cases()))
    return "\n\n".join(filter(None, tables))


SUITE = Suite("effects", "Fixed effects and sparse designs", _run)
