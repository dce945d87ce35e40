"""What every fitted linear quantile model has, however it was estimated."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from taufit._input.alignment import require_aligned
from taufit._input.arguments import as_threads
from taufit._input.arrays import is_dask
from taufit._input.data import Data, Table, column_names, require_rows
from taufit._input.labels import Encoded, as_labels, require_column
from taufit._input.sparse import as_design
from taufit._quantile.display import read_only, shown
from taufit._quantile.prediction import predict, predict_lazily, with_gaps
from taufit._report.subject import response_line

if TYPE_CHECKING:
    from taufit._formula.design import Source
    from taufit._formula.encoding import Encoding
    from taufit._sparse.effects import Effects

# Longer tables are printed with their middle left out.
_PRINTED_COEFFICIENTS = 30
_PRINTED_LEVELS = 7


class LinearModel:
    """Named coefficients at one or more levels, and predictions from them."""

    # Levels x coefficients, and the positions of the aliased ones.
    _coef: NDArray[np.float64]
    _aliased: list[int]
    _levels: list[float]
    # Whether tau was one number, so that results have no axis for the levels.
    _single: bool
    _intercept: bool
    _column_names: list[str] | None
    _rows: int
    _threads: int | None
    # Only a formula sets these: how it encodes a frame, and the rows that it left out.
    _encoding: "Encoding | None" = None
    _source: "Source | None" = None
    _incomplete_rows = 0
    # The name of y, if it came as a named series.
    _response: str | None = None
    # What a summary calls the model.
    _title = "Quantile regression"

    @property
    def tau(self) -> Any:
        """The level, as a float."""
        return self._each_level(self._levels)

    @property
    def coef(self) -> NDArray[np.float64]:
        """The coefficients, of shape (p,); the intercept is first if one was fitted."""
        return self._view(self._coef)

    @property
    def names(self) -> list[str]:
        """The names of the coefficients: "Intercept", then the frame's columns or "x0", "x1"..."""
        names = column_names(self._column_names, self._columns)
        return ["Intercept", *names] if self._intercept else names

    @property
    def effects(self) -> "dict[str, Effects]":
        """The sets of fixed effects by name; empty without ``absorb``."""
        return {}

    @property
    def formula(self) -> str | None:
        """The formula given to `rq`, or None."""
        return None if self._encoding is None else self._encoding.formula

    @property
    def response(self) -> str | None:
        """The left side of the formula, or the name of y; None if it has none."""
        return self._response if self._encoding is None else self._encoding.response

    @property
    def rows(self) -> int:
        """The number of rows fitted, n."""
        return int(self._rows)

    @property
    def incomplete_rows(self) -> int:
        """The number of rows that `rq` left out for their missing values."""
        return self._incomplete_rows

    @property
    def aliased(self) -> NDArray[np.bool_]:
        """A mask of shape (p,): the coefficients set to 0 because their column is collinear."""
        mask = np.zeros(self._coef.shape[1], dtype=np.bool_)
        mask[self._aliased] = True
        return read_only(mask)

    def predict(self, X: Any, *, rearrange: bool = True) -> NDArray[np.float64]:
        """Return the fitted quantiles at the rows of ``X``.

        Parameters
        ----------
        X : array-like, data frame or SciPy sparse matrix with m rows
            If both this and the fitted X have column names, they must be the same, in order.
            For a fit from `rq`, a frame with the formula's variables; a row in which one is
            missing gives NaN.
        rearrange : bool, default True
            Lines fitted at different levels can cross. If true, each row's predictions are
            sorted so that they rise with the level.

        Returns
        -------
        ndarray of shape (m,), or (m, k) with the levels in the order given
            For a Dask collection, a lazy Dask array.

        Examples
        --------
        >>> import taufit as tf
        >>> fit = tf.quantile_regression([1, 1, 1, 2, 2, 2], [0, 5, 10, 4, 5, 6], [0.1, 0.5, 0.9])
        >>> fit.predict([3]).round(6)
        array([[2., 5., 8.]])
        >>> fit.predict([3], rearrange=False).round(6)
        array([[8., 5., 2.]])
        """
        model = self._coef, self._intercept, self._levels
        if is_dask(X) and self._encoding is None:
            from taufit._dask.partitions import stand_in

            self._encode(stand_in(X, "X"))
            return cast("NDArray[np.float64]", predict_lazily(X, model, rearrange, self._single))
        return self._at_rows(X, lambda x: predict(x, *model, rearrange, self._threads))

    # Copies would otherwise go through `__getstate__` and lose the training rows.
    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    @property
    def _columns(self) -> int:
        return int(self._coef.shape[1]) - self._intercept

    @property
    def _rank(self) -> int:
        return int(self._coef.shape[1]) - len(self._aliased)

    def _unchanged_rows(self, what: str) -> Data:
        """Return the training rows, which ``fit.what`` needs."""
        raise ValueError(f"fit.{what} needs the training rows, which this fit does not hold")

    def _encode(self, X: Any) -> tuple[Table | None, NDArray[np.bool_] | None]:
        """Return the table of new data's complete rows, if any, and the mask of the others."""
        x, missing = self._encoding.encode(X, "X") if self._encoding else (as_design(X, "X"), None)
        if x is not None:
            x.require_columns(self._columns, self._column_names)
        return x, missing

    def _at_rows(
        self, X: Any, compute: Callable[[Table], NDArray[np.float64]]
    ) -> NDArray[np.float64]:
        """Return rows x levels values for new data, in the shape of `predict`."""
        x, missing = self._encode(X)
        out = with_gaps(np.empty((0, len(self._levels))) if x is None else compute(x), missing)
        return out[:, 0] if self._single else out

    def _labels_of(self, data: Data, value: Any, name: str) -> Encoded:
        """Return `as_labels` of a variable with a value for each of the training rows ``data``."""
        if self._source is not None:
            return self._source.labels(value, name)
        require_column(value, name)
        codes, labels = as_labels(value, name)
        require_rows(len(codes), len(data.y), name)
        require_aligned(data, {name: value})
        return codes, labels

    def _subject(self) -> list[str]:
        """Return the line that says what was fitted: the formula, or else the response."""
        return [self.formula] if self.formula else response_line(self.response)

    def _printed(self, below: dict[str, tuple[Any, str]]) -> list[list[str]]:
        """Return the table of coefficients, and ``below`` it values by level with their format."""
        names, aliased = self.names, self._aliased
        levels = shown(len(self._levels), _PRINTED_LEVELS)

        def line(label: str, values: Any, spec: str = ".6g") -> list[str]:
            return [label, *("..." if k is None else format(values[k], spec) for k in levels)]

        table = [line("tau", self._levels)]
        for j in shown(len(names), _PRINTED_COEFFICIENTS):
            if j is None:
                table.append(["...", *("..." for _ in levels)])
            else:
                table.append(line(names[j] + " (aliased)" * (j in aliased), self._coef[:, j]))
        return table + [line(label, *row) for label, row in below.items()]

    def _workers(self, threads: object) -> int | None:
        """Return the threads for later work on this fit: those asked for, or else its own."""
        return self._threads if threads is None else as_threads(threads)

    def _each_level(self, values: list[Any]) -> Any:
        return values[0] if self._single else read_only(np.array(values))

    def _view(self, by_level: NDArray[Any]) -> NDArray[Any]:
        return read_only(by_level[0] if self._single else by_level.view())
