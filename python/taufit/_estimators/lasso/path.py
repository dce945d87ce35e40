"""The lasso at one penalty after another."""

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._base.arguments import as_count, as_level, as_threads
from taufit._base.display import aligned, read_only, shown
from taufit._base.extras import PLAIN, axes_or_new
from taufit._base.memory import allocate
from taufit._base.options import Options
from taufit._base.progress import reporting
from taufit._base.public import public
from taufit._base.records import require_shape
from taufit._base.types import Floats
from taufit._estimators.linear.reweighting import Descent
from taufit._estimators.linear.terms import as_penalties, summed, total_weight
from taufit._fit.base import Fit
from taufit._fit.exact import log_likelihood
from taufit._fit.given import Given, read, warn_of_aliased
from taufit._input.arrays import as_array, as_numbers
from taufit._input.data import Data
from taufit._input.labels import allows_unseen
from taufit._input.sparse import SparseTable
from taufit._model.penalty import TITLES, as_kind
from taufit._model.prediction import predict
from taufit._model.schema import Schema
from taufit._report.frames import coefficient_frame
from taufit._report.subject import subject_lines
from taufit._training.memory import totals
from taufit._training.sparse_proof import SparseRows, sparse_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The default path ends at this many times p / n of its first penalty, within these limits. With
# many columns, smaller penalties fit only noise and take most of the time.
_RATIO, _RATIO_LIMITS = 0.2, (1e-3, 0.05)
# The first penalty is this much above the least that gives zeros, where that optimum is not unique.
_MARGIN = 1 + 1e-9
_PRINTED_PENALTIES = 12
_LABELLED_COLUMNS = 10


class Path(NamedTuple):
    """The fits of a `LassoPath`, with the rows of positive weight and the sum of their weights."""

    tau: float
    l1: Floats
    coef: Floats
    loss: Floats
    observations: int
    weight: float


@public
class LassoPath(Fit):
    """The exact lasso at m penalties, as `lasso_path` returns it. It holds no training rows."""

    _saved: ClassVar = {"schema": Schema, "path": Path, "penalty_kind": str}
    _instead = "for a lasso path; choose a penalty, and fit it with quantile_regression"
    _schema: Schema
    _path: Path
    _penalty_kind = "lasso"

    def __init__(self, schema: Schema, path: Path, penalty_kind: str) -> None:
        vars(self).update(_schema=schema, _path=path, _penalty_kind=penalty_kind)

    @property
    def penalty_kind(self) -> str:
        """The argument ``penalty``: "lasso", "scad", "mcp" or "adaptive"."""
        return self._penalty_kind

    @property
    def tau(self) -> float:
        """The level."""
        return self._path.tau

    @property
    def l1(self) -> Floats:
        """The penalties, of shape (m,), from the largest to the smallest."""
        return read_only(self._path.l1.view())

    @property
    def coef(self) -> Floats:
        """The coefficients, of shape (m, p); the intercept is first if one was fitted."""
        return read_only(self._path.coef.view())

    @property
    def loss(self) -> Floats:
        """The weighted sums of check losses without the penalty, of shape (m,)."""
        return read_only(self._path.loss.view())

    @property
    def nonzero(self) -> NDArray[np.intp]:
        """The number of slopes that are not 0, at each penalty."""
        return np.asarray(np.count_nonzero(self.coef[:, self._schema.intercept :], axis=1))

    @property
    def aic(self) -> Floats:
        """As `QuantileFit.aic`, counting the coefficients that are not 0."""
        return self._criterion(2.0)

    @property
    def bic(self) -> Floats:
        """As `QuantileFit.bic`, counting the coefficients that are not 0."""
        return self._criterion(np.log(self._path.observations))

    def predict(self, X: Any, *, unseen: str = "raise") -> Floats:
        """Return the fitted quantile at each row of ``X`` and each penalty, as rows x m.

        ``unseen`` is as in `QuantileFit.predict`.
        """
        new = self._schema.read(X, allows_unseen(unseen))
        lines = self.coef, self._schema.intercept, [self.tau]
        return new.filled(lambda x: predict(x, *lines, False, None), len(self.l1))

    def to_frame(self) -> Any:
        """Return a pandas frame with the columns l1, term and coef, and a row for each pair."""
        return coefficient_frame(self.coef, self.names, l1=self.l1)

    def plot(self, *, ax: "Axes | None" = None) -> "Axes":
        """Draw the slopes against the penalty, and name the first ten to leave 0.

        This needs the ``plot`` extra. It returns ``ax``, by default the axes of a new figure.
        """
        ax = axes_or_new(ax, "l1", "coefficient")
        slopes, names = self.coef[:, self._schema.intercept :], self.names[self._schema.intercept :]
        used = np.flatnonzero(slopes.any(axis=0))
        used = used[np.argsort((slopes[:, used] != 0).argmax(axis=0), kind="stable")]
        named, others = used[:_LABELLED_COLUMNS], used[_LABELLED_COLUMNS:]
        if others.size:
            ax.plot(self.l1, slopes[:, others], color="0.75", linewidth=0.6)
        if named.size:
            # Named afterwards: before 3.10, matplotlib drops the labels that start with "_".
            legend = ax.legend(ax.plot(self.l1, slopes[:, named]), list(map(str, named)))
            for text, j in zip(legend.get_texts(), named, strict=True):
                text.set(text=names[j], **PLAIN)
        ax.set_xscale("log")
        ax.xaxis.set_inverted(True)
        return ax

    def __repr__(self) -> str:
        table, nonzero = [["l1", "nonzero", "loss"]], self.nonzero
        for k in shown(len(self.l1), _PRINTED_PENALTIES):
            cells = () if k is None else (self.l1[k], nonzero[k], self.loss[k])
            table.append([f"{cell:.6g}" for cell in cells] or ["..."] * 3)
        title = f"LassoPath: tau {self.tau:g}, {len(self.l1)} penalties"
        title += f", with {TITLES[self._penalty_kind]} penalty" * (self._penalty_kind != "lasso")
        return "\n".join([title, *subject_lines(self._schema), *aligned(table)])

    @property
    def _variables(self) -> Schema:
        return self._schema

    def _check(self) -> None:
        as_kind(self._penalty_kind)
        require_shape(self.coef, (len(self.l1), len(self.names)), "coef")
        require_shape(self.loss, (len(self.l1),), "loss")

    def _criterion(self, price: float) -> Floats:
        loglik = log_likelihood(self.loss, [self.tau], self._path.observations, self._path.weight)
        return np.asarray(price * np.count_nonzero(self.coef, axis=1) - 2 * loglik)


def lasso_path(
    X: Any,
    y: Any = None,
    tau: float = 0.5,
    *,
    data: Any = None,
    l1: Any = 100,
    penalty: str = "lasso",
    ratio: float | None = None,
    factors: Any = 1.0,
    weights: Any = None,
    fit_intercept: bool = True,
    threads: int | None = None,
    progress: bool | None = None,
    context: Mapping[str, Any] | None = None,
) -> LassoPath:
    """Fit the lasso exactly at many penalties, each from the solution at the one before.

    The objective is the weighted mean loss plus ``l1 * sum(factors * abs(slopes))``.

    Parameters
    ----------
    X : array-like, data frame or SciPy sparse matrix of shape (n, p), or str
        It is not standardised, and may have more columns than rows.
        Or a formula, as in `rq`, with its data frame as the second argument.
    y : array-like of shape (n,)
        The response.
    tau : float, default 0.5
        The level, strictly between 0 and 1.
    l1 : int or sequence of float, default 100
        The penalties, or their number. They are then evenly spaced on a log scale, down from one
        that leaves every penalised slope at 0.
    penalty : {"lasso", "scad", "mcp", "adaptive"}, default "lasso"
        The kind of penalty. SCAD and MCP go on from the fit at the penalty before, so they may
        reach another local optimum than `quantile_regression` does from the lasso.
    ratio : float, optional
        The last of the spaced penalties over the first. The default is p / (5 n), kept between
        0.001 and 0.05.
    factors : float or array-like of shape (p,), default 1
        Each column's share of the penalty: 0 spares it. For the lasso, its standard deviation
        standardises it.
    weights, fit_intercept, threads, progress
        As in `quantile_regression`.
    data : data frame, optional
        A formula's data, if it is not the second argument.
    context : dict, optional
        Where a formula's names that are not columns are looked up. The default is the caller's.

    Returns
    -------
    LassoPath

    Examples
    --------
    >>> import numpy as np
    >>> import taufit as tf
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((200, 30))
    >>> path = tf.lasso_path(X, 3 * X[:, 4] + rng.standard_normal(200))
    >>> path.coef.shape, path.nonzero[[0, 5]].tolist()
    ((100, 31), [0, 1])
    """
    given = read(X, y, data, context, weights, fit_intercept, sparse=True)
    rows, level, count = given.data, as_level(tau, "tau"), as_threads(threads)
    shares, kind = as_penalties(factors, rows.x, "factors"), as_kind(penalty)
    penalties = as_grid(l1, ratio, "l1", rows, level, given.schema.intercept, shares, count)
    return trace(given, level, shares, penalties, kind, count, progress)


def as_grid(
    l1: Any,
    ratio: object,
    name: str,
    data: Data,
    tau: float,
    intercept: bool,
    factors: Floats,
    threads: int | None,
) -> Floats:
    """Return decreasing penalties, from a sequence of them or from their number."""
    if np.ndim(l1):
        if ratio is not None:
            raise ValueError(f"ratio applies only if {name} is the number of penalties")
        given = as_numbers(as_array(l1, name, 1), name).astype(np.float64)
        if not (given.size and ((given > 0) & (given < np.inf)).all()):
            raise ValueError(f"{name} must hold one or more penalties, all positive and finite")
        return np.sort(given)[::-1].copy()
    count = as_count(l1, f"{name}, unless it is a sequence of penalties,", 1)
    if not factors.any():
        raise ValueError("no column is penalised: X has none, or factors are all 0")
    unit = summed(factors, total_weight(data), intercept)
    if ratio is None:
        ratio = np.clip(_RATIO * data.x.columns / totals(data).rows, *_RATIO_LIMITS)
    last = as_level(ratio, "ratio")
    try:
        options = Options([tau], intercept, threads)
        first = _core.largest_penalty(_for_core(data, intercept), options, unit)
    except _core.BadValue as error:
        raise data.explain(error) from None
    grid = allocate((count,), "the penalties")
    grid[:] = (first * _MARGIN or 1.0) * np.geomspace(1.0, last, count)
    return grid


def trace(
    given: Given,
    tau: float,
    factors: Floats,
    l1: Floats,
    kind: str,
    threads: int | None,
    progress: object,
) -> LassoPath:
    """Fit checked arguments."""
    data, intercept = given.data, given.schema.intercept
    coef, losses = allocate((len(l1), intercept + data.x.columns), "the path"), np.empty(len(l1))
    path = Path(tau, l1, coef, losses, weight=total_weight(data), observations=totals(data).rows)
    rows, unit = _for_core(data, intercept), summed(factors, path.weight, intercept)
    options = Options([tau], intercept, threads)
    try:
        with reporting(progress, len(l1), "penalty") as report:
            if kind in ("lasso", "adaptive"):
                counted = replace(options, report=report if kind == "lasso" else None)
                found = _core.lasso_path(rows, counted, unit, l1.tolist(), coef)
                losses[:], aliased = found.losses, found.aliased
            if kind != "lasso":
                steer = _Steering(kind, path, np.r_[[0.0] * intercept, factors], report)
                aliased = _core.steered_lassos(rows, options, unit, len(l1), steer)
    except _core.BadValue as error:
        raise data.explain(error) from None
    warn_of_aliased(given.schema, aliased)
    return LassoPath(given.schema, path, kind)


class _Steering:
    """Tells the core's one simplex which weighted lasso to solve next, and fills in a path.

    SCAD and MCP descend from the solution at the penalty before, which takes a few short steps. The
    adaptive lasso takes its pilots from the lasso's solutions, which ``path`` must hold at first.
    """

    def __init__(self, kind: str, path: Path, factors: Floats, report: "_core.Progress") -> None:
        self._kind, self._path, self._factors, self._report = kind, path, factors, report
        self._place = 0
        self._descent = self._starting_from(np.zeros(len(factors)))

    def __call__(self, last: tuple[Floats, float] | None) -> tuple[float, Floats] | None:
        path = self._path
        if last is not None:
            coef, loss = last
            if not self._descent.goes_on(coef, loss / path.weight):
                path.coef[self._place], path.loss[self._place] = coef, loss
                self._place += 1
                if self._report:
                    self._report(self._place)
                if self._place == len(path.l1):
                    return None
                self._descent = self._starting_from(coef)
        return path.l1[self._place], self._descent.shares

    def _starting_from(self, before: Floats) -> Descent:
        start = self._path.coef[self._place] if self._kind == "adaptive" else before
        return Descent(self._kind, self._path.l1[self._place] * self._factors, start)


def _for_core(data: Data, intercept: bool) -> Data | SparseRows:
    sparse = isinstance(data.x, SparseTable)
    return sparse_rows(data, [], intercept, np.empty(0)) if sparse else data
