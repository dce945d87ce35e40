"""The quantile process: the solution at every level at once."""

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._input.arguments import as_flag, as_threads
from taufit._input.arrays import as_array, as_numbers
from taufit._input.data import Data, Table, column_names, require_rows, require_same_index
from taufit._input.sparse import as_design, made_dense
from taufit._memory import allocate
from taufit._progress import reporting
from taufit._quantile.display import read_only
from taufit._quantile.prediction import predict
from taufit._quantile.regression import collinearity_warning, require_columns

if TYPE_CHECKING:
    from taufit._core import ProcessSolution


def quantile_process(
    X: Any,
    y: Any,
    *,
    weights: Any = None,
    fit_intercept: bool = True,
    threads: int | None = None,
    progress: bool | None = None,
) -> "QuantileProcess":
    """Fit a linear quantile regression at every level from 0 to 1, exactly.

    The coefficients are a step function of the level. The parametric simplex finds each step.

    Parameters
    ----------
    X : array-like, data frame or SciPy sparse matrix of shape (n, p) or (n,)
        The covariates, without a column of ones. Rows times coefficients may be 100 million.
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
    data = Data(made_dense(X, "X"), y, weights)
    intercept, count = as_flag(fit_intercept, "fit_intercept"), as_threads(threads)
    if not intercept:
        require_columns(data.x)
    try:
        with reporting(progress, _core.PROCESS_PARTS, "percentile") as report:
            solution = _core.process(data.x.values, data.y, data.weights, intercept, count, report)
    except _core.BadValue as error:
        raise data.explain(error) from None
    if aliased := solution[3]:
        warnings.warn(collinearity_warning(data.x, aliased, intercept), stacklevel=2)
    return QuantileProcess(data.x, intercept, count, solution)


class QuantileProcess:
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

    def __init__(
        self, x: Table, intercept: bool, threads: int | None, solution: "ProcessSolution"
    ) -> None:
        self._tau, coef, self._loss, self._aliased, self._scores = solution
        self._coef = coef.reshape(-1, x.columns + intercept)
        self._rows, self._columns, self._column_names = x.rows, x.columns, x.names
        self._intercept = intercept
        self._threads = threads

    @property
    def tau(self) -> NDArray[np.float64]:
        """The breakpoints, of shape (J + 1,), rising strictly from 0 to 1."""
        return read_only(self._tau.view())

    @property
    def coef(self) -> NDArray[np.float64]:
        """The coefficients, of shape (J, p); row j holds from ``tau[j]`` to ``tau[j + 1]``."""
        return read_only(self._coef.view())

    @property
    def loss(self) -> NDArray[np.float64]:
        """The least weighted sum of check losses at each of `tau`; it is linear between them."""
        return read_only(self._loss.view())

    @property
    def names(self) -> list[str]:
        """The names of the coefficients: "Intercept", then the frame's columns or "x0", "x1"..."""
        return ["Intercept"] * self._intercept + column_names(self._column_names, self._columns)

    @property
    def aliased(self) -> NDArray[np.bool_]:
        """A mask of shape (p,): the coefficients set to 0 because their column is collinear."""
        return read_only(np.isin(np.arange(self._coef.shape[1]), self._aliased))

    def coef_at(self, tau: Any) -> NDArray[np.float64]:
        """Return the coefficients at a level in [0, 1], of shape (p,), or (k, p) for k levels."""
        starts = self._tau[1:-1]
        pieces = np.searchsorted(starts, _as_levels(tau) - _core.PROCESS_RESOLUTION)
        return self._coef.take(pieces, axis=0)

    def loss_at(self, tau: Any) -> Any:
        """Return the least loss at a level in [0, 1], or an array for a sequence of levels."""
        levels = _as_levels(tau)
        loss = np.interp(levels, self._tau, self._loss)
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
        levels = self._tau if tau is None else _as_levels(tau)
        out = allocate((levels.size, self._rows), "the rank scores at these levels")
        _core.process_scores(self._tau, self._scores, levels.ravel(), out)
        return out.T if levels.ndim else out[0]

    def predict(self, X: Any, tau: Any, *, rearrange: bool = True) -> NDArray[np.float64]:
        """Return the conditional quantile function at the rows of ``X``.

        Parameters
        ----------
        X : array-like or data frame with m rows
        tau : float or sequence of float
            Levels in [0, 1].
        rearrange : bool, default True
            Fitted planes can cross. If true, the result is the ``tau`` quantile of ``x'b(U)``
            for a uniform U: it rises with the level and is the inverse of `cdf`. If false, it is
            ``x'b(tau)``.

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
        x, levels = self._table(X), _as_levels(tau)
        if as_flag(rearrange, "rearrange"):
            return self._distribution(x, levels, cdf=False)
        flat = levels.ravel()
        out = predict(x, self.coef_at(flat), self._intercept, flat.tolist(), False, self._threads)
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
        x, values = self._table(X), _as_floats(y, "y")
        if values.ndim == 2:
            require_rows(x.rows, len(values), "X")
            require_same_index({"X": X, "y": y})
        if (missing := np.isnan(values)).any():
            raise ValueError(f"{_first('y', missing)} is NaN or a missing value")
        return self._distribution(x, values, cdf=True)

    def __repr__(self) -> str:
        pieces, width = self._coef.shape
        return f"QuantileProcess: {self._rows:,} rows, {width} coefficients, {pieces:,} pieces"

    def _table(self, X: Any) -> Table:
        x = as_design(X, "X").dense()
        x.require_columns(self._columns, self._column_names)
        return x

    def _distribution(self, x: Table, at: NDArray[np.float64], cdf: bool) -> NDArray[np.float64]:
        out = allocate((x.rows, at.shape[-1] if at.ndim else 1), "the predictions")
        model, each_row = (self._tau, self._coef, self._intercept), np.broadcast_to(at, out.shape)
        try:
            _core.process_distribution(x.values, *model, cdf, each_row, out, self._threads)
        except _core.BadValue as error:
            raise x.explain(error) from None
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
