"""The result of a batch of quantile regressions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit._input.data import column_names, require_same_index
from taufit._input.labels import find_labels
from taufit._input.sparse import as_design
from taufit._quantile.display import read_only
from taufit._quantile.prediction import predict


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class QuantileFits:
    """The m fits that `quantile_regression_many` returns, each with p coefficients.

    Shapes are given for one level. If ``tau`` was a sequence of k levels, `coef`, `loss` and
    `unique` gain a second axis of length k. The arrays are read-only. No training rows are held.

    Examples
    --------
    >>> import taufit as tf
    >>> fits = tf.quantile_regression_many([1, 2, 3], [[2, 5], [3, 3], [4, 1]], [0.1, 0.5, 0.9])
    >>> fits
    QuantileFits: 2 responses (0 failed), 3 level(s), 2 coefficient(s)
    >>> fits.coef.shape, fits.status.tolist()
    ((2, 3, 2), ['ok', 'ok'])
    """

    _coef: NDArray[np.float64]
    _loss: NDArray[np.float64]
    _unique: NDArray[np.bool_]
    _aliased: NDArray[np.bool_]
    _reasons: dict[int, str]
    _labels: NDArray[Any]
    _grouped: bool
    _column_names: list[str] | None
    _levels: list[float]
    _single: bool
    _intercept: bool
    _threads: int | None

    @property
    def tau(self) -> Any:
        """The level as a float, or the k levels as an array."""
        return self._levels[0] if self._single else read_only(np.array(self._levels))

    @property
    def coef(self) -> NDArray[np.float64]:
        """The coefficients, of shape (m, p), with any intercept first; NaN for a failed problem."""
        return self._view(self._coef)

    @property
    def status(self) -> NDArray[Any]:
        """Strings, of shape (m,): "ok", or the reason why the problem could not be fitted."""
        status = np.empty(len(self), dtype=object)
        status[:] = "ok"
        status[list(self._reasons)] = list(self._reasons.values())
        return read_only(status)

    @property
    def labels(self) -> NDArray[Any]:
        """The m problems: the sorted group labels, or the names or positions of y's columns."""
        return read_only(self._labels.view())

    @property
    def names(self) -> list[str]:
        """The names of the coefficients: "Intercept", then the frame's columns or "x0", "x1"..."""
        return ["Intercept"] * self._intercept + column_names(self._column_names, self._columns)

    @property
    def loss(self) -> NDArray[np.float64]:
        """The weighted sums of check losses, of shape (m,); NaN for a failed problem."""
        return self._view(self._loss)

    @property
    def unique(self) -> NDArray[np.bool_]:
        """Of shape (m,): whether no other coefficients have the same loss, aliased ones apart."""
        return self._view(self._unique)

    @property
    def aliased(self) -> NDArray[np.bool_]:
        """A mask of shape (m, p): the coefficients set to 0 because their column is collinear."""
        return read_only(self._aliased.view())

    def predict(self, X: Any, *, groups: Any = None, rearrange: bool = True) -> NDArray[np.float64]:
        """Return the fitted quantiles at the rows of ``X``. A failed problem predicts NaN.

        Parameters
        ----------
        X : array-like or data frame with n rows
            If both this and the fitted X have column names, they must be the same, in order.
        groups : array-like of shape (n,)
            The label of each row, if and only if the fits were by group. Each must have been seen.
        rearrange : bool, default True
            Sort each problem's predictions for a row so that they rise with the level.

        Returns
        -------
        ndarray of shape (n,) for groups, or (n, m) for responses
            A sequence of k levels adds a last axis, in the order given.

        Examples
        --------
        >>> import taufit as tf
        >>> fits = tf.quantile_regression_many([1, 2, 3], [[2, 5], [3, 3], [4, 1]])
        >>> fits.predict([10]).round(6)
        array([[ 11., -13.]])
        """
        if self._grouped and groups is None:
            raise ValueError("these fits are by group, so predict needs groups: a label a row")
        if groups is not None and not self._grouped:
            raise ValueError("groups does not apply: these fits are one for each column of y")
        x = as_design(X, "X").dense()
        x.require_columns(self._columns, self._column_names)
        m, k, p = self._coef.shape
        if groups is None:
            codes, coef, shape = None, self._coef.reshape(m * k, p), [x.rows, m, k]
        else:
            codes, coef, shape = find_labels(groups, self._labels, "groups"), self._coef, [-1, k]
            if len(codes) != x.rows:
                raise ValueError(f"groups has {len(codes)} rows, but X has {x.rows}")
            require_same_index({"X": X, "groups": groups})
        out = predict(x, coef, self._intercept, self._levels, rearrange, self._threads, codes)
        return out.reshape(shape[:-1] if self._single else shape)

    def __len__(self) -> int:
        return len(self._labels)

    def __repr__(self) -> str:
        m, k, p = self._coef.shape
        return (
            f"QuantileFits: {m:,} {'group' if self._grouped else 'response'}{'s' * (m > 1)} "
            f"({len(self._reasons):,} failed), {k:,} level(s), {p:,} coefficient(s)"
        )

    @property
    def _columns(self) -> int:
        return int(self._coef.shape[2]) - self._intercept

    def _view(self, by_level: NDArray[Any]) -> NDArray[Any]:
        return read_only(by_level[:, 0] if self._single else by_level.view())
