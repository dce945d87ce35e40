"""The result of a rolling fit."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit._base.arguments import as_flag, as_levels
from taufit._base.cached import cached_property
from taufit._base.display import read_only
from taufit._base.memory import allocate
from taufit._base.public import public
from taufit._base.records import require_shape
from taufit._base.types import Floats, Integers, Labels, Mask
from taufit._estimators.rolling.solve import WindowFits
from taufit._estimators.rolling.windows import Schedule
from taufit._fit.base import Fit
from taufit._input.keys import Keys, key_columns
from taufit._input.labels import allows_unseen
from taufit._model.prediction import predict_by_group
from taufit._model.schema import Schema
from taufit._report.frames import coefficient_frame, with_keys
from taufit._report.paths import plot_over_time
from taufit._report.subject import subject_lines
from taufit._sample.pit import pit_of_fit


class Backtest(NamedTuple):
    """The fits of the distinct windows, and what they forecast."""

    tau: float | list[float]
    schedule: Schedule
    fits: WindowFits
    # The window that forecasts each row, and the latest of each series; -1 where there is none.
    of_row: Integers
    latest: Integers
    # Rows x levels.
    forecast: Floats
    times: Labels | None
    keys: Keys | None
    groups: Integers


@public
class RollingFit(Fit):
    """The fits and forecasts that `rolling_quantile_regression` returns.

    Each array has a row for each of the n rows of the data, in their own order, and describes the
    window that forecasts that row. It is NaN where there is none. Shapes are given for one level;
    with k levels, `forecast`, `coef` and `loss` gain a second axis.

    Examples
    --------
    >>> import taufit as tf
    >>> x, y = range(8), [0, 2, 1, 4, 4, 7, 5, 8]
    >>> fit = tf.rolling_quantile_regression(x, y, [0.25, 0.75], window=4)
    >>> fit
    RollingFit: 4 of 8 rows forecast, window 4, step 1, horizon 1, 2 level(s)
    >>> fit.forecast.shape, fit.coef.shape
    ((8, 2), (8, 2, 2))
    """

    _saved: ClassVar = {"schema": Schema, "backtest": Backtest}
    _instead = "for a rolling fit, which holds no training rows; fit the one window by itself"
    _schema: Schema
    _backtest: Backtest
    _threads: int | None = None

    def __init__(self, schema: Schema, backtest: Backtest, threads: int | None) -> None:
        vars(self).update(_schema=schema, _backtest=backtest, _threads=threads)

    @property
    def tau(self) -> Any:
        """The level as a float, or the k levels as an array."""
        tau = self._backtest.tau
        return read_only(np.array(tau)) if isinstance(tau, list) else tau

    @property
    def forecast(self) -> Floats:
        """Each row's quantile, of shape (n,), from rows before it. NaN if it lacks its X."""
        return self._by_level(self._backtest.forecast)

    @cached_property
    def coef(self) -> Floats:
        """The coefficients behind each forecast, of shape (n, p), with any intercept first."""
        return self._by_level(self._by_row(self._backtest.fits.coef))

    @property
    def loss(self) -> Floats:
        """The weighted sum of check losses within each row's window, of shape (n,)."""
        return self._by_level(self._by_row(self._backtest.fits.loss))

    @property
    def aliased(self) -> Mask:
        """A mask of shape (n, p): the coefficients set to 0 as collinear in their window."""
        of_row = self._backtest.of_row
        return read_only(self._backtest.fits.aliased[of_row] & (of_row >= 0)[:, None])

    def predict(
        self, X: Any, *, by: Any = None, rearrange: bool = True, unseen: str = "raise"
    ) -> Floats:
        """Return the quantiles at new rows, from the window that ends at the last complete row.

        Parameters
        ----------
        X : array-like or data frame with m rows
        by : array-like of shape (m,), or several, optional
            The rows' series, if the fit has several and they are not columns of ``X``. A series
            that is too short for a window gives NaN.
        rearrange, unseen
            As in `GroupedFits.predict`.

        Returns
        -------
        ndarray of shape (m,), or (m, k) with the levels in the order given
        """
        backtest, schema, lenient = self._backtest, self._schema, allows_unseen(unseen)
        keys, groups = backtest.keys, None
        if (keys is None) != (by is None) and not (keys and schema.formula):
            raise ValueError("predict needs by if the fit had it, and only then")
        if keys is not None and schema.formula:
            from taufit._formula.groups import routed

            X, groups = routed(X, by, keys, schema.formula, lenient)
        new = schema.read(X, lenient)
        if groups is None:
            groups = np.zeros(new.rows, np.int64)
            groups = groups if keys is None else keys.find(key_columns(by, new.rows), lenient)
        (levels, single), windows = as_levels(backtest.tau), np.append(backtest.latest, -1)[groups]
        lines = backtest.fits.coef, schema.intercept, levels
        out = predict_by_group(new, windows, *lines, as_flag(rearrange, "rearrange"), self._threads)
        return out[:, 0] if single else out

    def pit(self, X: Any, y: Any, *, by: Any = None) -> Floats:
        """Return `taufit.pit` of `predict`. For the backtest, call that on `forecast`."""
        return pit_of_fit(X, y, self.predict(X, by=by, rearrange=False), self.tau)

    def to_frame(self) -> Any:
        """Return a pandas frame with a row for each forecast row, level and term.

        Its columns are any keys, row, time if that is known, tau, term and coef.
        """
        backtest = self._backtest
        rows = np.flatnonzero(backtest.of_row >= 0)
        coef = backtest.fits.coef[backtest.of_row[rows]]
        frame = coefficient_frame(coef, self.names, row=rows, tau=np.ravel(backtest.tau))
        rows = frame["row"].to_numpy()
        if backtest.times is not None:
            frame.insert(1, "time", backtest.times[rows])
        return with_keys(frame, backtest.keys, backtest.groups[rows]) if backtest.keys else frame

    def plot(self, terms: Any = None, *, key: Any = None, ax: Any = None) -> NDArray[Any]:
        """Draw each coefficient against time, in a panel of its own. Needs the ``plot`` extra.

        Parameters
        ----------
        terms : str or list of str, optional
            The coefficients to draw; by default all.
        key : optional
            The series to draw, if there are several.
        ax : array of matplotlib.axes.Axes, optional
            One for each panel. By default, those of a new figure.

        Returns
        -------
        ndarray of matplotlib.axes.Axes
        """
        backtest, keys = self._backtest, self._backtest.keys
        if (keys is None) != (key is None):
            raise ValueError("plot needs the key of one series if the fit had by, and only then")
        group = 0 if keys is None else keys.position(key)
        rows = np.flatnonzero((backtest.groups == group) & (backtest.of_row >= 0))
        times = rows if backtest.times is None else backtest.times[rows]
        order = np.argsort(times, kind="stable")
        coef = backtest.fits.coef[backtest.of_row[rows[order]]]
        return plot_over_time(times[order], coef, self.names, as_levels(self.tau)[0], terms, ax)

    def __repr__(self) -> str:
        backtest = self._backtest
        (window, _, step, horizon), (n, k) = backtest.schedule, backtest.forecast.shape
        facts = [
            f"{np.count_nonzero(~np.isnan(backtest.forecast[:, 0])):,} of {n:,} rows forecast",
            *([f"{len(backtest.latest):,} series"] if backtest.keys else []),
            "expanding window" if window is None else f"window {window:,}",
            f"step {step:,}, horizon {horizon:,}, {k:,} level(s)",
        ]
        return "\n".join([f"RollingFit: {', '.join(facts)}", *subject_lines(self._schema)])

    @property
    def _variables(self) -> Schema:
        return self._schema

    def _by_row(self, by_window: Floats) -> Floats:
        of_row = self._backtest.of_row
        out = allocate((len(of_row), *by_window.shape[1:]), "the results for each row")
        by_window.take(of_row, axis=0, out=out, mode="clip")
        out[of_row < 0] = np.nan
        return out

    def _by_level(self, array: Floats) -> Floats:
        return read_only(array.view() if isinstance(self._backtest.tau, list) else array[:, 0])

    def _check(self) -> None:
        own, k, p = self._backtest, len(as_levels(self._backtest.tau)[0]), len(self.names)
        m, n, series = (
            len(own.fits.coef),
            len(own.of_row),
            own.keys.count_of_groups if own.keys else 1,
        )
        arrays = {"coef": (m, k, p), "loss": (m, k), "aliased": (m, p), "forecast": (n, k)}
        arrays |= {"of_row": (n,), "groups": (n,), "latest": (series,)}
        found = own._asdict() | own.fits._asdict()
        for name, shape in (arrays | ({} if own.times is None else {"times": (n,)})).items():
            require_shape(found[name], shape, name)
        for name, end in {"of_row": m, "latest": m, "groups": series}.items():
            if not ((found[name] >= -1) & (found[name] < end)).all():
                raise ValueError(f"{name} refers to a window or a series that does not exist")
