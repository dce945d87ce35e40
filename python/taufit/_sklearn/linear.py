"""The scikit-learn estimator over `quantile_regression`."""

from functools import partial
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from taufit._base.arguments import as_flag, as_levels, as_number
from taufit._base.public import public
from taufit._base.refusal import refuse
from taufit._estimators.linear.method import PreprocessingSolver
from taufit._estimators.linear.request import as_structure
from taufit._estimators.linear.solve import solve
from taufit._fit.given import of_arrays, schema_of
from taufit._input.arrays import is_dask
from taufit._input.data import Table
from taufit._input.sparse import as_design, as_training_design
from taufit._model.model import Model
from taufit._model.penalty import as_kind
from taufit._model.prediction import predict
from taufit._model.schema import Schema
from taufit._sklearn.base import QuantileEstimator, explained_share, require_matrix


def _in_memory(X: Any) -> Any:
    """Return X, or made-up rows with the same columns if it is a Dask collection."""
    if not is_dask(X):
        return X
    from taufit._dask.partitions import stand_in

    return stand_in(X, "X")


class LinearEstimator(QuantileEstimator):
    """What the estimators of linear quantiles share."""

    # An estimator that 0.1.0 pickled has no such attribute of its own.
    penalty = "lasso"

    def predict(self, X: Any, *, rearrange: bool = True) -> NDArray[np.float64]:
        """Return the fitted quantiles at the rows of ``X``.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (m, n_features)
        rearrange : bool, default True
            With several levels, sort each row's predictions so that they rise with the level.

        Returns
        -------
        ndarray of shape (m,), or (m, k) with the levels in the order given
            For a Dask collection, a lazy Dask array.
        """
        x = self._new_rows(_in_memory(X), as_design)
        if is_dask(X):
            return cast("NDArray[np.float64]", self._model.predict(X, None, rearrange, None))
        out = predict(x, self._coef, True, self._levels, as_flag(rearrange, "rearrange"), None)
        return out[:, 0] if np.ndim(self.coef_) == 1 else out

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return D², the share of the pinball loss that the model explains, over all levels.

        1 is perfect, and 0 is no better than the sample quantile of ``y``.
        """
        if not is_dask(X, y, sample_weight):
            return super().score(X, y, sample_weight)
        from taufit._training.dask.rows import DaskRows
        from taufit._training.dask.training import null_losses, summed_losses

        self._new_rows(_in_memory(X))
        rows = DaskRows(X, y, sample_weight, "sample_weight")
        at = partial(self._model.predict, absorb=None, rearrange=True, threads=1)
        losses = summed_losses(rows, at, self._levels)
        return explained_share(losses, null_losses(rows, self._levels, None))

    @property
    def _coef(self) -> NDArray[np.float64]:
        coef = np.empty((len(self._levels), 1 + self.n_features_in_))
        coef[:, 0], coef[:, 1:] = self.intercept_, self.coef_
        return coef

    @property
    def _model(self) -> Model:
        schema = Schema(True, self.n_features_in_, None, response=None, rows=0)
        tau = self._levels[0] if np.ndim(self.coef_) == 1 else self._levels
        return Model(schema, tau, self._coef, [])

    def _record(self, X: Any, x: Table, coef: NDArray[np.float64], fit_intercept: bool) -> None:
        """Set the fitted attributes. This comes last, so a failed fit leaves them as they were."""
        self._record_columns(X, x)
        self._levels = as_levels(self.tau)[0]
        intercept = coef[..., 0].copy() if fit_intercept else np.zeros(coef.shape[:-1])
        self.coef_ = coef[..., -x.columns :].copy()
        self.intercept_ = intercept if intercept.ndim else float(intercept)


@public
class QuantileRegressor(LinearEstimator):
    """Exact linear quantile regression, as a scikit-learn estimator.

    Input is read as by `quantile_regression`, except that X must have two dimensions and at least
    one column, as scikit-learn requires. A fitted estimator holds no training rows.

    Parameters
    ----------
    tau : float or sequence of float, default 0.5
        Levels strictly between 0 and 1. ``set_params`` also takes it as ``quantile``.
    method : {"auto", "br", "fn", "pfn"} or PreprocessingSolver, default "auto"
        The solver. The choice changes the time, never the loss.
    alpha : float, default 0.0
        The L1 penalty: the objective is the weighted mean loss plus ``alpha * sum(abs(coef_))``.
    penalty : {"lasso", "scad", "mcp", "adaptive"}, default "lasso"
        The kind of penalty that ``alpha`` sizes, as in `quantile_regression`.
    fit_intercept : bool, default True
        Whether to fit an intercept.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,), or (k, n_features) for k levels
        The slopes.
    intercept_ : float, or ndarray of shape (k,)
        The intercept; 0 if none was fitted.
    n_features_in_ : int
        The number of columns fitted.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X was a data frame whose columns are all named by strings.

    Examples
    --------
    >>> import taufit as tf
    >>> engel = tf.datasets.load_engel()
    >>> model = tf.QuantileRegressor(tau=0.9).fit(engel.data, engel.target)
    >>> model.predict([[1000.0]]).round(2)
    array([753.65])
    >>> round(model.score(engel.data, engel.target), 3)
    0.765
    """

    def __init__(
        self,
        tau: Any = 0.5,
        *,
        method: str | PreprocessingSolver = "auto",
        alpha: float = 0.0,
        penalty: str = "lasso",
        fit_intercept: bool = True,
    ) -> None:
        self.tau = tau
        self.method = method
        self.alpha = alpha
        self.penalty = penalty
        self.fit_intercept = fit_intercept

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n, n_features)
        y : array-like of shape (n,)
        sample_weight : array-like of shape (n,), optional
            Non-negative weights. A weight of 2 is the same as repeating the row.

        Returns
        -------
        self
        """
        alpha = as_number(self.alpha, "alpha")
        if not 0.0 <= alpha < np.inf:
            raise ValueError(f"alpha must be finite and not negative, not {alpha}")
        fit_intercept, kind = as_flag(self.fit_intercept, "fit_intercept"), as_kind(self.penalty)
        if is_dask(X, y, sample_weight):
            return self._fit_on_dask(X, y, sample_weight, alpha)
        data = self._training_data(as_training_design(X, sparse=True), y, sample_weight)
        # A search over alpha may include 0, where every kind of penalty vanishes.
        structure = as_structure(None, alpha, None, None, False, kind) if alpha else None
        fit = solve(of_arrays(data, fit_intercept), self.tau, self.method, structure=structure)
        self._record(X, data.x, fit.coef, fit_intercept)
        return self

    def _fit_on_dask(self, X: Any, y: Any, sample_weight: Any, alpha: float) -> Self:
        from taufit._estimators.linear.dask import solve_on_dask
        from taufit._training.dask.rows import DaskRows

        if alpha:
            refuse("alpha", "on Dask collections")
        self._require_target(y)
        rows = DaskRows(X, y, sample_weight, "sample_weight")
        require_matrix(rows.x)
        fit = solve_on_dask(rows, schema_of(rows.x, y, self.fit_intercept), self.tau, self.method)
        self._record(_in_memory(X), rows.x, fit.coef, self.fit_intercept)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
