"""Fixed effects and sparse designs, beside R's sparse solver."""

from dataclasses import dataclass, replace
from functools import partial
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


def _run(runner: Runner) -> str:
    absorb = [Side("taufit", in_python("taufit", _absorbed), is_peer=False)]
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
    return score_table(runner.run(rows))


SUITE = Suite("effects", "Fixed effects and sparse designs", _run)
