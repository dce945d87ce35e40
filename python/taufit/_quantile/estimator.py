"""The scikit-learn estimator over `quantile_regression`."""

from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from taufit._input.arguments import as_flag, as_levels, as_number
from taufit._input.arrays import is_dask
from taufit._input.data import Data
from taufit._input.sparse import as_design, keep_sparse
from taufit._quantile.estimator_base import QuantileEstimator, explained_share, require_matrix
from taufit._quantile.method import PreprocessingSolver
from taufit._quantile.prediction import predict, predict_lazily, predictor
from taufit._quantile.regression import solve
from taufit._quantile.structure import as_structure


def _in_memory(X: Any) -> Any:
    """Return X, or made-up rows with the same columns if it is a Dask collection."""
    if not is_dask(X):
        return X
    from taufit._dask.partitions import stand_in

    return stand_in(X, "X")


class LinearEstimator(QuantileEstimator):
    """What the estimators of linear quantiles share."""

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
        x, single = self._new_rows(_in_memory(X), as_design), np.ndim(self.coef_) == 1
        if is_dask(X):
            return cast("NDArray[np.float64]", predict_lazily(X, self._model, rearrange, single))
        out = predict(x, *self._model, rearrange, None)
        return out[:, 0] if single else out

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return D², the share of the pinball loss that the model explains, over all levels.

        1 is perfect, and 0 is no better than the sample quantile of ``y``.
        """
        if not is_dask(X, y, sample_weight):
            return super().score(X, y, sample_weight)
        from taufit._dask.prediction import losses
        from taufit._dask.rows import DaskRows

        self._new_rows(_in_memory(X))
        rows = DaskRows(X, y, sample_weight, "sample_weight")
        return explained_share(*losses(rows, predictor(self._model, True), self._levels))

    @property
    def _model(self) -> tuple[NDArray[np.float64], bool, list[float]]:
        coef = np.empty((len(self._levels), 1 + self.n_features_in_))
        coef[:, 0], coef[:, 1:] = self.intercept_, self.coef_
        return coef, True, self._levels

    def _record(self, X: Any, data: Data, coef: NDArray[np.float64], fit_intercept: bool) -> None:
        """Set the fitted attributes. This comes last, so a failed fit leaves them as they were."""
        self._record_columns(X, data.x)
        self._levels = as_levels(self.tau)[0]
        intercept = coef[..., 0].copy() if fit_intercept else np.zeros(coef.shape[:-1])
        self.coef_ = coef[..., -data.x.columns :].copy()
        self.intercept_ = intercept if intercept.ndim else float(intercept)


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
        fit_intercept: bool = True,
    ) -> None:
        self.tau = tau
        self.method = method
        self.alpha = alpha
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
        fit_intercept = as_flag(self.fit_intercept, "fit_intercept")
        if is_dask(X, y, sample_weight):
            return self._fit_on_dask(X, y, sample_weight, alpha)
        data = self._training_data(keep_sparse(X, "X"), y, sample_weight)
        structure = as_structure(None, alpha, None, None, False)
        fit = solve(data, self.tau, fit_intercept, self.method, None, structure=structure)
        self._record(X, data, fit.coef, fit_intercept)
        return self

    def _fit_on_dask(self, X: Any, y: Any, sample_weight: Any, alpha: float) -> Self:
        from taufit._dask.regression import solve_on_dask
        from taufit._dask.rows import DaskRows

        if alpha:
            raise ValueError("alpha is not offered on Dask collections")
        self._require_target(y)
        rows = DaskRows(X, y, sample_weight, "sample_weight")
        require_matrix(rows.x)
        fit = solve_on_dask(rows, self.tau, self.fit_intercept, self.method)
        self._record(_in_memory(X), cast("Data", rows), fit.coef, fit._intercept)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
