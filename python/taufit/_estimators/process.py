"""The quantile process: the solution at every level at once."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._base.arguments import as_flag, as_threads
from taufit._base.display import read_only
from taufit._base.memory import allocate
from taufit._base.options import Options
from taufit._base.progress import reporting
from taufit._base.public import public
from taufit._base.records import require_shape
from taufit._base.types import Floats
from taufit._fit.base import Fit
from taufit._fit.given import read, warn_of_aliased
from taufit._input.arrays import as_array, as_numbers
from taufit._input.data import Table, require_rows, require_same_index
from taufit._input.labels import allows_unseen
from taufit._model.prediction import predict
from taufit._model.schema import NewRows, Schema
from taufit._report.coefficients import Estimates
from taufit._report.frames import coefficient_frame
from taufit._report.paths import plot_paths
from taufit._report.subject import subject_lines
from taufit._sample.pit import as_observed, pit_of_fit


class ScoreLog(NamedTuple):
    """Rows, their new rank scores, and how many of those changes lead up to each breakpoint."""

    changed_rows: np.ndarray[Any, np.dtype[np.uint32]]
    changed_scores: Floats
    changes: np.ndarray[Any, np.dtype[np.uint64]]


class Pieces(NamedTuple):
    """The steps of a process; `QuantileProcess` describes each field."""

    tau: Floats
    coef: Floats
    loss: Floats
    aliased: list[int]
    scores: ScoreLog


def quantile_process(
    X: Any,
    y: Any = None,
    *,
    data: Any = None,
    weights: Any = None,
    fit_intercept: bool = True,
    threads: int | None = None,
    progress: bool | None = None,
    context: Mapping[str, Any] | None = None,
) -> "QuantileProcess":
    """Fit a linear quantile regression at every level from 0 to 1, exactly.

    The coefficients are a step function of the level. The parametric simplex finds each step.

    Parameters
    ----------
    X : array-like, data frame or SciPy sparse matrix of shape (n, p) or (n,), or str
        The covariates, without a column of ones. Rows times coefficients may be 100 million.
        Or a formula, as in `rq`, with its data frame as the second argument.
    y : array-like of shape (n,)
        The response.
    weights : array-like of shape (n,), optional
        Non-negative weights. A weight of 2 is the same as repeating the row.
    fit_intercept : bool, default True
        Whether to fit an intercept, which is then the first coefficient.
    threads : int, optional
        The most threads to use. The result has the same bits for any count.
    progress : bool, optional
        Whether to show a progress bar. By default, long work shows one in a terminal or notebook.
    data : data frame, optional
        A formula's data, if it is not the second argument.
    context : dict, optional
        Where a formula's names that are not columns are looked up. The default is the caller's.

    Returns
    -------
    QuantileProcess

    Raises
    ------
    ValueError, TypeError
        For bad input, naming the argument and the first bad row or column, or past the size limit.
    SolverError
        If a solution could not be proved optimal.

    Warns
    -----
    CollinearityWarning
        If columns are combinations of earlier ones. Their coefficients are 0.

    Examples
    --------
    >>> import taufit as tf
    >>> process = tf.quantile_process([1, 2, 4, 7, 9], [3, 2, 7, 8, 6])
    >>> (22 * process.tau).round(6)
    array([ 0. ,  7. , 11. , 16.5, 22. ])
    >>> process.coef.round(3)
    array([[0.857, 0.571],
           [2.625, 0.375],
           [2.167, 0.833],
           [5.667, 0.333]])
    """
    given, count = read(X, y, data, context, weights, fit_intercept), as_threads(threads)
    schema = given.schema
    options = Options([], schema.intercept, count)
    try:
        with reporting(progress, _core.PROCESS_PARTS, "percentile") as options.report:
            found = _core.process(given.data, options)
    except _core.BadValue as error:
        raise given.data.explain(error) from None
    warn_of_aliased(schema, found.aliased)
    scores = ScoreLog(found.changed_rows, found.changed_scores, found.changes)
    coef = found.coef.reshape(len(found.tau) - 1, -1)
    pieces = Pieces(found.tau, coef, found.loss, found.aliased, scores)
    return QuantileProcess(schema, pieces, count)


@public
class QuantileProcess(Fit):
    """The solutions at all levels, as `quantile_process` returns them.

    There are J pieces and J + 1 breakpoints, counting 0 and 1. ``coef[j]`` is optimal at every
    level from ``tau[j]`` to ``tau[j + 1]``, and differs from its neighbours. Exactly at a
    breakpoint both neighbours are optimal, and the methods take the earlier, as a single fit does.

    It holds no training rows, so a pickle can do all that the original can.

    Examples
    --------
    >>> import taufit as tf
    >>> engel = tf.datasets.load_engel()
    >>> process = tf.quantile_process(engel.data, engel.target)
    >>> process
    QuantileProcess: 235 rows, 2 coefficients, 267 pieces
    >>> process.coef_at(0.9).round(3).tolist()
    [67.351, 0.686]
    """

    _saved: ClassVar = {"schema": Schema, "pieces": Pieces}
    _instead = "for a process, which holds no training rows; fit the levels that you need by tf.rq"
    _schema: Schema
    _pieces: Pieces
    _threads: int | None = None

    def __init__(self, schema: Schema, pieces: Pieces, threads: int | None) -> None:
        vars(self).update(_schema=schema, _pieces=pieces, _threads=threads)

    @property
    def tau(self) -> NDArray[np.float64]:
        """The breakpoints, of shape (J + 1,), rising strictly from 0 to 1."""
        return read_only(self._pieces.tau.view())

    @property
    def coef(self) -> NDArray[np.float64]:
        """The coefficients, of shape (J, p); row j holds from ``tau[j]`` to ``tau[j + 1]``."""
        return read_only(self._pieces.coef.view())

    @property
    def loss(self) -> NDArray[np.float64]:
        """The least weighted sum of check losses at each of `tau`; it is linear between them."""
        return read_only(self._pieces.loss.view())

    @property
    def aliased(self) -> NDArray[np.bool_]:
        """A mask of shape (p,): the coefficients set to 0 because their column is collinear."""
        return read_only(np.isin(np.arange(self._pieces.coef.shape[1]), self._pieces.aliased))

    def coef_at(self, tau: Any) -> NDArray[np.float64]:
        """Return the coefficients at a level in [0, 1], of shape (p,), or (k, p) for k levels."""
        starts = self._pieces.tau[1:-1]
        pieces = np.searchsorted(starts, _as_levels(tau) - _core.PROCESS_RESOLUTION)
        return self._pieces.coef.take(pieces, axis=0)

    def loss_at(self, tau: Any) -> Any:
        """Return the least loss at a level in [0, 1], or an array for a sequence of levels."""
        levels = _as_levels(tau)
        loss = np.interp(levels, self._pieces.tau, self._pieces.loss)
        return loss if levels.ndim else float(loss)

    def rank_scores(self, tau: Any = None) -> NDArray[np.float64]:
        """Return the regression rank scores: the dual solution, scaled to lie in [0, 1].

        A row's score a is 1 while it is above the fitted plane and 0 once it is below, and
        ``X'(w a) = (1 - tau) X'w``. Scores are linear between breakpoints. A row of weight 0 gets
        ``1 - tau``.

        Parameters
        ----------
        tau : float or sequence of float, optional
            Levels in [0, 1]. The default is every breakpoint.

        Returns
        -------
        ndarray of shape (n,), or (n, k) for k levels

        Raises
        ------
        MemoryError
            If the matrix cannot fit. For every breakpoint it has more than n * n entries.

        Examples
        --------
        >>> import taufit as tf
        >>> process = tf.quantile_process([1, 2, 4, 7, 9], [3, 2, 7, 8, 6])
        >>> process.rank_scores(0.4).round(3)
        array([0.775, 0.   , 1.   , 1.   , 0.225])
        >>> process.rank_scores().shape
        (5, 5)
        """
        levels = self._pieces.tau if tau is None else _as_levels(tau)
        out = allocate((levels.size, self.rows), "the rank scores at these levels")
        _core.process_scores(self._pieces, levels.ravel(), out)
        return out.T if levels.ndim else out[0]

    def predict(
        self, X: Any, tau: Any = 0.5, *, rearrange: bool = True, unseen: str = "raise"
    ) -> NDArray[np.float64]:
        """Return the conditional quantile function at the rows of ``X``.

        Parameters
        ----------
        X : array-like or data frame with m rows
        tau : float or sequence of float, default 0.5
            Levels in [0, 1].
        rearrange : bool, default True
            Fitted planes can cross. If true, the result is the ``tau`` quantile of ``x'b(U)``
            for a uniform U: it rises with the level and is the inverse of `cdf`. If false, it is
            ``x'b(tau)``.
        unseen : {"raise", "nan"}, default "raise"
            As in `QuantileFit.predict`.

        Returns
        -------
        ndarray of shape (m,), or (m, k) for k levels

        Examples
        --------
        >>> import taufit as tf
        >>> process = tf.quantile_process([1, 1, 1, 2, 2, 2], [0, 5, 10, 4, 5, 6])
        >>> process.predict([3], [0.1, 0.5, 0.9]).round(6)
        array([[2., 5., 8.]])
        >>> process.predict([3], [0.1, 0.5, 0.9], rearrange=False).round(6)
        array([[8., 5., 2.]])
        """
        new, levels = self._schema.read(X, allows_unseen(unseen)), _as_levels(tau)
        if as_flag(rearrange, "rearrange"):
            return self._distribution(new, levels, cdf=False)
        lines = self.coef_at(levels.ravel()), self._schema.intercept, levels.ravel().tolist()
        out = new.filled(lambda x: predict(x.dense(), *lines, False, self._threads), levels.size)
        return out if levels.ndim else out[:, 0]

    def cdf(self, X: Any, y: Any) -> NDArray[np.float64]:
        """Return the conditional CDF: the share of levels whose fitted value is at most ``y``.

        Parameters
        ----------
        X : array-like or data frame with m rows
        y : float, or array-like of shape (k,) or (m, k)
            One value or k values for all rows, or k values for each row. For one value a row,
            pass shape (m, 1).

        Returns
        -------
        ndarray of shape (m,) for one value, and otherwise (m, k)

        Examples
        --------
        >>> import taufit as tf
        >>> process = tf.quantile_process([1, 1, 1, 2, 2, 2], [0, 5, 10, 4, 5, 6])
        >>> process.cdf([1, 2], [3.0, 5.5]).round(3)
        array([[0.333, 0.667],
               [0.   , 0.667]])
        >>> process.cdf([1, 2], [[3.0], [5.5]]).round(3)
        array([[0.333],
               [0.667]])
        """
        new, values = self._schema.read(X), _as_floats(y, "y")
        if values.ndim == 2:
            require_rows(new.rows, len(values), "X")
            require_same_index({"X": X, "y": y})
        if (missing := np.isnan(values)).any():
            raise ValueError(f"{_first('y', missing)} is NaN or a missing value")
        return self._distribution(new, values, cdf=True)

    def pit(self, X: Any, y: Any) -> NDArray[np.float64]:
        """Return the level at which each ``y`` lies at its row of ``X``, strictly inside (0, 1).

        This is `cdf` row by row, and the middle of a step where y is on one. Within p / (n + 1) of
        0 and 1, where the process has no more steps, it has the normal tails of `pit`.

        Examples
        --------
        >>> import taufit as tf
        >>> engel = tf.datasets.load_engel()
        >>> tf.quantile_process(engel.data, engel.target).pit([1000, 1000], [600, 900]).round(3)
        array([0.38 , 0.999])
        """
        new, tail = self._schema.read(X), min(len(self.names) / (self.rows + 1), 0.25)
        values, levels = as_observed(y, new.rows, X, "X"), np.array([tail, 0.5, 1 - tail])
        quantiles = self._distribution(new, levels, cdf=False)
        out = pit_of_fit(None, values, quantiles, levels)
        known = np.nan_to_num(values)
        steps = self._distribution(new, np.c_[np.nextafter(known, -np.inf), known], cdf=True)
        inside = (quantiles[:, 0] <= values) & (values <= quantiles[:, 2])
        out[inside] = steps[inside].mean(axis=1).clip(tail, 1 - tail)
        return out

    def to_frame(self) -> Any:
        """Return a pandas frame with the columns tau (where a piece starts), term and coef."""
        return coefficient_frame(self._pieces.coef, self.names, tau=self._pieces.tau[:-1])

    def plot(self, terms: Any = None, *, ax: Any = None) -> NDArray[Any]:
        """Draw each coefficient against tau, as `Summary.plot` does but without bands."""
        # Each piece is drawn from its start to its end.
        levels, coef = np.repeat(self.tau, 2)[1:-1].tolist(), np.repeat(self.coef, 2, axis=0)
        none = np.full_like(coef, np.nan)
        table = Estimates(self.names, levels, coef, none, none, none, none, none, self.aliased, 0.0)
        return plot_paths(table, None, None, terms, ax)

    def __repr__(self) -> str:
        pieces, width = self._pieces.coef.shape
        title = f"QuantileProcess: {self.rows:,} rows, {width} coefficients, {pieces:,} pieces"
        return "\n".join([title, *subject_lines(self._schema)])

    @property
    def _variables(self) -> Schema:
        return self._schema

    def _check(self) -> None:
        tau, coef, loss, _, (rows, scores, changes) = self._pieces
        require_shape(coef, (len(tau) - 1, len(self.names)), "coef")
        for values in (loss, changes):
            require_shape(values, (len(tau),), "loss or changes")
        require_shape(scores, (len(rows),), "changed_scores")
        in_order = (np.diff(tau) > 0).all() and (changes[1:] >= changes[:-1]).all()
        if not (len(coef) and in_order and changes[-1] <= len(rows) and (rows < self.rows).all()):
            raise ValueError("the breakpoints or the rank scores are out of order")

    def _distribution(self, new: NewRows, at: Floats, cdf: bool) -> Floats:
        model = self._pieces, self._schema.intercept
        count = at.shape[-1] if at.ndim else 1

        def compute(x: Table) -> Floats:
            out = allocate((x.rows, count), "the predictions")
            own = at[~new.missing] if at.ndim == 2 and new.missing is not None else at
            each_row = np.broadcast_to(own, out.shape)
            try:
                _core.process_distribution(
                    x.dense().values, *model, cdf, each_row, out, self._threads
                )
            except _core.BadValue as error:
                raise x.explain(error) from None
            return out

        out = new.filled(compute, count)
        return out if at.ndim else out[:, 0]


def _as_floats(values: Any, name: str) -> NDArray[np.float64]:
    """Return a number, a vector or a matrix as a new array."""
    single = np.ndim(values) == 0
    array = as_numbers(as_array([values] if single else values, name), name).astype(np.float64)
    if array.size == 0:
        raise ValueError(f"{name} is empty")
    return array.reshape(()) if single else array


def _as_levels(tau: Any) -> NDArray[np.float64]:
    """Return one level or a vector of them. Unlike a single fit, the process includes 0 and 1."""
    levels = _as_floats(tau, "tau")
    if levels.ndim > 1:
        raise ValueError(f"tau must be a level or a sequence of levels, not shape {levels.shape}")
    if (outside := ~((levels >= 0) & (levels <= 1))).any():
        raise ValueError(f"{_first('tau', outside)} must be from 0 to 1, not {levels[outside][0]}")
    return levels


def _first(name: str, bad: NDArray[np.bool_]) -> str:
    return f"{name}{np.argwhere(bad)[0].tolist()}" if bad.ndim else name
