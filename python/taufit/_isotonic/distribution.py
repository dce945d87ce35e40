"""Isotonic distributional regression: the whole distribution of y at each value of one x."""

from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from taufit import _core
from taufit._base.arguments import as_flag, as_level_array, as_levels, as_seed, as_threads
from taufit._base.display import read_only
from taufit._base.extras import axes_or_new
from taufit._base.memory import allocate
from taufit._base.public import public
from taufit._base.saved import Saved
from taufit._base.types import Floats
from taufit._input.arrays import is_dask
from taufit._input.data import Data, require_same_index
from taufit._input.points import Points
from taufit._isotonic.model import in_memory
from taufit._report.curves import draw_levels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The most x at which a picture reads the quantiles.
_DRAWN_POINTS = 2000


@public
class IsotonicDistribution(Saved):
    """The distribution of y at each x. `isotonic_distribution` fits one.

    Each distribution lies on the responses that were fitted. Between two fitted x it is the mixture
    of theirs, and beyond the ends it is that of the nearest. JSON and pickles hold the training
    rows, which are smaller than any table of the fit, and opening them fits again.

    Attributes
    ----------
    support : ndarray
        The distinct responses, in order.
    increasing : bool

    Examples
    --------
    >>> import taufit as tf
    >>> law = tf.isotonic_distribution([1, 2, 3, 4], [10, 30, 20, 40])
    >>> law.cdf([2, 4], [20, 30])
    array([[0.5, 1. ],
           [0. , 0. ]])
    >>> law.quantile(2.5, 0.9), law.crps(2.5, 25)
    (30.0, 2.5)
    """

    _saved: ClassVar = {"increasing": bool, "x": Floats, "y": Floats, "weights": Floats | None}
    _version, _noun = 1, "distribution"
    _increasing: bool
    _x: Floats
    _y: Floats
    _weights: Floats | None
    _fit: _core.Distribution

    def __init__(self, data: Data, increasing: bool, threads: int | None) -> None:
        x, y = (np.array(column, np.float64) for column in (data.x.only_column(), data.y))
        weights = None if data.weights is None else np.array(data.weights, np.float64)
        vars(self).update(_increasing=increasing, _x=x, _y=y, _weights=weights)
        try:
            self._settle(threads)
        except _core.BadValue as error:
            raise data.explain(error) from None

    @property
    def support(self) -> Floats:
        """The distinct responses of positive weight, in order. Every distribution lies on them."""
        return read_only(self._fit.support())

    @property
    def increasing(self) -> bool:
        """Whether the distribution moves up as x rises."""
        return self._increasing

    def cdf(self, x: Any, thresholds: Any, *, threads: int | None = None) -> Any:
        """Return the probability that y is at most each threshold, at each x.

        Parameters
        ----------
        x : float or array-like of shape (n,)
        thresholds : float or array-like of shape (m,)
            In any order. They may be infinite.
        threads : int, optional
            The most threads to use. The result does not depend on it.

        Returns
        -------
        ndarray of shape (n, m)
            A single number in place of either argument leaves its axis out. For a Dask
            collection, a lazy Dask array.
        """
        points = Points(thresholds, "thresholds")
        if (missing := np.isnan(points.flat)).any():
            raise points.not_finite(int(missing.argmax()))
        return self._table("cdf", np.array(points.flat, np.float64), points.shape, threads, x)

    def quantile(self, x: Any, tau: Any, *, threads: int | None = None) -> Any:
        """Return the least value at which the distribution function reaches each level.

        At a fitted x it is the isotonic fit under the quantile loss. Quantiles never cross.

        Parameters
        ----------
        x : float or array-like of shape (n,)
        tau : float or sequence of k floats
            Strictly between 0 and 1.
        threads : int, optional

        Returns
        -------
        ndarray of shape (n, k)
            A single number in place of either argument leaves its axis out. For a Dask
            collection, a lazy Dask array.
        """
        levels, single = as_level_array(tau)
        return self._table("quantiles", levels, () if single else levels.shape, threads, x)

    def pit(
        self, x: Any, y: Any, *, randomize: bool = True, seed: Any = 0, threads: int | None = None
    ) -> Any:
        """Return the probability integral transform: the level of each y in the distribution at x.

        On new rows it is uniform if the distributions are right.

        Parameters
        ----------
        x, y : float or array-like of shape (n,)
        randomize : bool, default True
            Where y itself has a probability, as a rainfall of zero has, draw the level from within
            that jump. Without this the levels cannot be uniform. False gives ``P(Y <= y | x)``.
        seed : int, Generator or None, default 0
        threads : int, optional

        Returns
        -------
        float or ndarray of shape (n,)
        """
        randomize, random = as_flag(randomize, "randomize"), np.random.default_rng(as_seed(seed))
        points, jumps = self._pairs("jumps", x, y, 2, threads)
        below, through = jumps.T
        shares = random.random(len(jumps)) if randomize else 0.0
        return points.shaped(through - shares * (through - below))

    def crps(self, x: Any, y: Any, *, threads: int | None = None) -> Any:
        """Return the continuous ranked probability score of each y, exactly. Lower is better.

        Parameters
        ----------
        x, y : float or array-like of shape (n,)
            Pass all the rows at once: a call reads the whole fit.
        threads : int, optional

        Returns
        -------
        float or ndarray of shape (n,)
            In the unit of y.
        """
        points, scores = self._pairs("crps", x, y, 1, threads)
        return points.shaped(scores.ravel())

    def plot(self, ax: "Axes | None" = None, *, tau: Any = (0.05, 0.25, 0.5, 0.75, 0.95)) -> "Axes":
        """Draw quantiles against x. This needs the ``plot`` extra.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default, the axes of a new figure.
        tau : float or sequence of floats
            The levels to draw.

        Returns
        -------
        matplotlib.axes.Axes
        """
        levels, places = as_levels(tau)[0], self._oriented(self._fit.places())
        x = places[np.linspace(0, len(places) - 1, min(len(places), _DRAWN_POINTS), dtype=int)]
        ax = axes_or_new(ax, "x", "y")
        draw_levels(ax, x, self.quantile(x, levels), levels, {"marker": "o" if len(x) == 1 else ""})
        return ax

    def __repr__(self) -> str:
        y, way = self._fit.support(), "increasing" if self._increasing else "decreasing"
        return f"IsotonicDistribution: {len(self._y):,} rows, {way}, y from {y[0]:g} to {y[-1]:g}"

    def _oriented(self, x: Floats) -> Floats:
        """Return x as the core takes it, whose distributions always move up."""
        return x if self._increasing else -x

    def _settle(self, threads: int | None) -> None:
        fit = _core.Distribution(self._oriented(self._x), self._y, self._weights, threads)
        vars(self).update(_fit=fit)

    def _check(self) -> None:
        if any(
            column is not None and column.ndim != 1 for column in (self._x, self._y, self._weights)
        ):
            raise ValueError("x, y and the weights must be lists of numbers")
        self._settle(None)

    def _table(
        self, what: str, columns: Floats, shape: tuple[int, ...], threads: int | None, x: Any
    ) -> Any:
        """Return a value for each x and each of the ``columns``, which have this shape."""
        if is_dask(x):
            from taufit._dask.partitions import lazily, stand_in

            read = partial(self._table, what, columns, shape, as_threads(threads) or 1)
            return lazily(read, x, Points(stand_in(x, "x"), "x").shape[1:] + shape)
        points = Points(x, "x")
        out = allocate((len(points.flat) * len(columns),), "the table of the distributions")
        at, columns = self._oriented(points.finite()), np.ascontiguousarray(columns)
        self._fit.read(what, at, columns, out, as_threads(threads))
        return out.reshape(points.shape + shape) if points.shape + shape else float(out[0])

    def _pairs(
        self, what: str, x: Any, y: Any, width: int, threads: int | None
    ) -> tuple[Points, Floats]:
        """Return the argument that gives the result its shape, and ``width`` values a pair."""
        given = in_memory({"x": x, "y": y}, "a score of an isotonic distribution")
        first, second = (Points(column, name) for name, column in given.items())
        if first.shape and second.shape and len(first.flat) != len(second.flat):
            raise ValueError(f"x has {len(first.flat)} rows, but y has {len(second.flat)}")
        require_same_index(given)
        points = second if second.shape else first
        x, y = (np.resize(one.finite(), len(points.flat)) for one in (first, second))
        out = allocate((len(points.flat), width), "the scores")
        self._fit.read(what, self._oriented(x), y, out.ravel(), as_threads(threads))
        return points, out


def isotonic_distribution(
    x: Any, y: Any, *, weights: Any = None, increasing: bool = True, threads: int | None = None
) -> IsotonicDistribution:
    """Estimate the whole distribution of ``y`` at each ``x``, with nothing to tune.

    It assumes only that y tends to be larger where x is. For every threshold z, the probability
    that y is at most z is the decreasing isotonic fit of ``y <= z`` on x. With a point forecast as
    x, this turns it into a calibrated forecast of the distribution.

    Parameters
    ----------
    x, y : array-like of shape (n,)
        In any order, with any ties. At most 200,000,000 rows. Dask collections are read once, into
        memory.
    weights : array-like of shape (n,), optional
        Non-negative weights. A row of zero weight is left out.
    increasing : bool, default True
        False makes the distribution move down as x rises.
    threads : int, optional
        The most threads to use. The result does not depend on it.

    Returns
    -------
    IsotonicDistribution

    References
    ----------
    Henzi, Ziegel and Gneiting (2021), Isotonic distributional regression, Journal of the Royal
    Statistical Society B 83.

    Examples
    --------
    >>> import taufit as tf
    >>> law = tf.isotonic_distribution([1, 1, 2, 2, 3, 3], [0, 4, 1, 3, 5, 9])
    >>> law.quantile([1, 2, 3], [0.25, 0.75])
    array([[0., 3.],
           [1., 3.],
           [5., 9.]])
    """
    increasing, threads = as_flag(increasing, "increasing"), as_threads(threads)
    given = in_memory({"x": x, "y": y, "weights": weights}, "an isotonic distribution")
    data = Data(given["x"], given["y"], given["weights"], "x")
    return IsotonicDistribution(data, increasing, threads)
