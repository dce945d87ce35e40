"""The result of a batch of quantile regressions."""

import math
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit._base.arguments import as_flag, as_levels
from taufit._base.display import read_only
from taufit._base.public import public
from taufit._base.refusal import refuse
from taufit._base.types import Floats, Integers, Labels, Mask
from taufit._estimators.batch.solve import Outputs, statuses
from taufit._fit.base import Fit
from taufit._input.data import require_same_index
from taufit._input.labels import allows_unseen, find_labels, require_column
from taufit._model.prediction import predict, predict_by_group
from taufit._model.schema import Schema
from taufit._report.frames import coefficient_frame
from taufit._report.subject import subject_lines


class Batch(NamedTuple):
    """The results of m problems; `QuantileFits` describes each field."""

    tau: float | list[float]
    outputs: Outputs
    labels: Labels
    # That of a grid of responses, or else [m].
    shape: list[int]
    # Whether the problems are groups of rows, and the column of a formula's frame that labels them.
    grouped: bool
    group_column: str | None


@public
class QuantileFits(Fit):
    """The m fits that `quantile_regression_many` returns, each with p coefficients.

    Shapes are given for one level. If ``tau`` was a sequence of k levels, `coef`, `loss` and
    `unique` gain a second axis of length k. For a grid of responses, the grid's axes take the place
    of m. The arrays are read-only. No training rows are held.

    Examples
    --------
    >>> import taufit as tf
    >>> fits = tf.quantile_regression_many([1, 2, 3], [[2, 5], [3, 3], [4, 1]], [0.1, 0.5, 0.9])
    >>> fits
    QuantileFits: 2 responses (0 failed), 3 level(s), 2 coefficient(s)
    >>> fits.coef.shape, fits.status.tolist()
    ((2, 3, 2), ['ok', 'ok'])
    """

    _saved: ClassVar = {"schema": Schema, "batch": Batch}
    _instead = "for a batch, which holds no training rows; fit the one problem by itself"
    _schema: Schema
    _batch: Batch
    _threads: int | None = None

    def __init__(self, schema: Schema, batch: Batch, threads: int | None) -> None:
        vars(self).update(_schema=schema, _batch=batch, _threads=threads)

    @property
    def tau(self) -> Any:
        """The level as a float, or the k levels as an array."""
        tau = self._batch.tau
        return read_only(np.array(tau)) if isinstance(tau, list) else tau

    @property
    def coef(self) -> Floats:
        """The coefficients, of shape (m, p), with any intercept first; NaN for a failed problem."""
        return self._view(self._batch.outputs.coef)

    @property
    def status(self) -> NDArray[Any]:
        """Strings, of shape (m,): "ok", or the reason why the problem could not be fitted."""
        return self._shaped(statuses(self._batch.outputs.failures, len(self)))

    @property
    def observations(self) -> Integers:
        """The number of rows of positive weight that each problem used, of shape (m,)."""
        if (counts := self._batch.outputs.observations) is None:
            refuse("observations", "for a batch that taufit 0.1.0 saved, which did not count them")
        return self._shaped(counts)

    @property
    def labels(self) -> NDArray[Any]:
        """The m problems: the sorted group labels, or the names or positions of y's columns."""
        return self._shaped(self._batch.labels)

    @property
    def loss(self) -> Floats:
        """The weighted sums of check losses, of shape (m,); NaN for a failed problem."""
        return self._view(self._batch.outputs.loss)

    @property
    def unique(self) -> Mask:
        """Of shape (m,): whether no other coefficients have the same loss, aliased ones apart."""
        return self._view(self._batch.outputs.unique)

    @property
    def aliased(self) -> Mask:
        """A mask of shape (m, p): the coefficients set to 0 because their column is collinear."""
        return self._shaped(self._batch.outputs.aliased)

    def predict(
        self, X: Any, *, groups: Any = None, rearrange: bool = True, unseen: str = "raise"
    ) -> Floats:
        """Return the fitted quantiles at the rows of ``X``. A failed problem predicts NaN.

        Parameters
        ----------
        X : array-like or data frame with n rows
            If both this and the fitted X have column names, they must be the same, in order.
        groups : array-like of shape (n,)
            The label of each row, if and only if the fits were by group.
            After a formula whose groups were a column, the default is that column of ``X``.
        rearrange : bool, default True
            Sort each problem's predictions for a row so that they rise with the level.
        unseen : {"raise", "nan"}, default "raise"
            Whether a group or a level that was not fitted is an error, or makes its row NaN.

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
        batch, schema, (levels, single) = self._batch, self._schema, as_levels(self._batch.tau)
        groups = batch.group_column if groups is None else groups
        if batch.grouped and groups is None:
            raise ValueError("these fits are by group, so predict needs groups: a label a row")
        if groups is not None and not batch.grouped:
            raise ValueError("groups does not apply: these fits are one for each column of y")
        rising, lenient = as_flag(rearrange, "rearrange"), allows_unseen(unseen)
        if isinstance(groups, str) and schema.formula:
            from taufit._formula.frame import Frame

            needed = [*schema.formula.variables, groups]
            X = Frame(X, "X", kept=False, needs=lambda _: needed)
            groups = X.held(groups)
        new, coef = schema.read(X, lenient), batch.outputs.coef
        options = schema.intercept, levels, rising, self._threads
        if groups is None:
            lines = coef.reshape(-1, coef.shape[2])
            out = new.filled(lambda x: predict(x.dense(), lines, *options), len(lines))
            return out.reshape(-1, *batch.shape, *[len(levels)] * (not single))
        require_column(groups, "groups")
        codes = find_labels(groups, batch.labels, "groups", lenient)
        if len(codes) != new.rows:
            raise ValueError(f"groups has {len(codes)} rows, but X has {new.rows}")
        require_same_index({"X": X, "groups": groups})
        out = predict_by_group(new, codes, coef, *options)
        return out[:, 0] if single else out

    def to_frame(self) -> Any:
        """Return a pandas frame with the columns group or response, tau, term and coef."""
        batch = self._batch
        axes = {"group" if batch.grouped else "response": batch.labels, "tau": np.ravel(batch.tau)}
        return coefficient_frame(batch.outputs.coef, self.names, **axes)

    def __len__(self) -> int:
        return len(self._batch.labels)

    def __repr__(self) -> str:
        m, k, p = self._batch.outputs.coef.shape
        title = (
            f"QuantileFits: {m:,} {'group' if self._batch.grouped else 'response'}{'s' * (m > 1)} "
            f"({len(self._batch.outputs.failures):,} failed), {k:,} level(s), {p:,} coefficient(s)"
        )
        return "\n".join([title, *subject_lines(self._schema)])

    @property
    def _variables(self) -> Schema:
        return self._schema

    def _check(self) -> None:
        batch = self._batch
        batch.outputs.require_shapes(len(self), len(as_levels(batch.tau)[0]), len(self.names))
        if math.prod(batch.shape) != len(self) or min(batch.shape) < 1:
            raise ValueError("shape must have a cell for each label")

    def _shaped(self, by_problem: NDArray[Any]) -> NDArray[Any]:
        return read_only(by_problem.reshape(*self._batch.shape, *by_problem.shape[1:]))

    def _view(self, by_level: NDArray[Any]) -> NDArray[Any]:
        return self._shaped(by_level if isinstance(self._batch.tau, list) else by_level[:, 0])
