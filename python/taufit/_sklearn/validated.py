"""The lasso with its penalty chosen by cross-validation, as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import check_cv

from taufit._base.arguments import as_flag, as_levels
from taufit._base.public import public
from taufit._base.types import Floats
from taufit._estimators.lasso.path import as_grid, trace
from taufit._estimators.linear.terms import total_weight
from taufit._fit.given import of_arrays
from taufit._input.data import Data, Table, require_rows, require_same_index
from taufit._input.sparse import as_training_design
from taufit._model.penalty import as_kind
from taufit._sample.loss import mean_losses
from taufit._sklearn.linear import LinearEstimator

# A default grid is continued by half its length, at most this often, while its last loss is within
# this share of the best. Columns in small units may be yet to enter.
_EXTENSIONS, _PLATEAU = 4, 0.01
# Mean losses that agree to this share are tied.
_ROUNDING = 1e-10


@public
class QuantileRegressorCV(LinearEstimator):
    """The exact quantile lasso, with ``alpha`` chosen by cross-validated pinball loss.

    Each fold is one `lasso_path`. Several levels are tuned one by one, and the attributes then
    have a leading axis for the level. Columns are not standardised.

    Parameters
    ----------
    tau : float or sequence of float, default 0.5
        Levels strictly between 0 and 1.
    alphas : int or sequence of float, default 100
        The penalties to try, or their number as in `lasso_path`. That grid is continued if the
        held-out loss has not begun to rise by its end.
    penalty : {"lasso", "scad", "mcp", "adaptive"}, default "lasso"
        The kind of penalty, as in `quantile_regression`.
    rule : {"min", "1se"}, default "min"
        Whether to take the penalty with the least mean loss over the folds, or the largest whose
        mean is within one standard error of that least one, which gives a sparser model.
    ratio : float, optional
        As in `lasso_path`. A grid with a given ratio is not continued.
    cv : int, scikit-learn splitter or iterable of (train, test), default 5
        A number makes that many folds of consecutive rows, as in scikit-learn.
    fit_intercept : bool, default True
        Whether to fit an intercept, which is not penalised.

    Attributes
    ----------
    alpha_ : float
        The penalty that ``rule`` chose; of several that tie, the largest.
    alphas_ : ndarray of shape (m,)
        The penalties tried, from the largest.
    loss_path_ : ndarray of shape (m, folds)
        The weighted mean pinball loss on each fold's held-out rows.
    coef_, intercept_, n_features_in_, feature_names_in_
        As in `QuantileRegressor`, fitted to all the rows with ``alpha_``.

    Examples
    --------
    >>> import numpy as np
    >>> import taufit as tf
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((200, 30))
    >>> model = tf.QuantileRegressorCV().fit(X, 3 * X[:, 4] + rng.standard_normal(200))
    >>> model.loss_path_.shape, model.coef_.argmax().item()
    ((100, 5), 4)
    """

    alphas_: Floats
    loss_path_: Floats
    # An estimator that 0.1.0 pickled has no such attribute of its own.
    rule = "min"

    def __init__(
        self,
        tau: Any = 0.5,
        *,
        alphas: Any = 100,
        penalty: str = "lasso",
        rule: str = "min",
        ratio: float | None = None,
        cv: Any = 5,
        fit_intercept: bool = True,
    ) -> None:
        self.tau = tau
        self.alphas = alphas
        self.penalty = penalty
        self.rule = rule
        self.ratio = ratio
        self.cv = cv
        self.fit_intercept = fit_intercept

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose the penalty, and fit with it.

        Parameters
        ----------
        X : array-like, data frame or sparse matrix of shape (n, n_features)
        y : array-like of shape (n,)
        sample_weight : array-like of shape (n,), optional
            They weight the held-out loss too.
        groups : array-like of shape (n,), optional
            Labels for a splitter such as ``GroupKFold``.

        Returns
        -------
        self
        """
        levels, single = as_levels(self.tau)
        intercept, kind = as_flag(self.fit_intercept, "fit_intercept"), as_kind(self.penalty)
        if not (isinstance(self.rule, str) and self.rule in ("min", "1se")):
            raise ValueError(f"rule must be 'min' or '1se', not {self.rule!r}")
        data = self._training_data(as_training_design(X, sparse=True), y, sample_weight)
        if groups is not None:
            require_rows(len(groups), len(data.y), "groups")
            require_same_index({"X": X, "y": y, "sample_weight": sample_weight, "groups": groups})
        factors = np.ones(data.x.columns)
        grids = np.array(
            [
                as_grid(self.alphas, self.ratio, "alphas", data, tau, intercept, factors, None)
                for tau in levels
            ]
        )
        splits = list(check_cv(self.cv).split(X, data.y, groups))
        folds = _Folds(data, splits, levels, intercept, kind)
        if self.rule == "1se" and len(splits) < 2:
            raise ValueError("rule='1se' needs two or more folds, but cv gives one")
        losses, count = folds.losses(grids), grids.shape[1]
        automatic = np.ndim(self.alphas) == 0 and self.ratio is None and count > 1
        for _ in range(_EXTENSIONS * automatic):
            means = losses.mean(axis=2)
            if (folds.exhausted | (means[:, -1] > (1 + _PLATEAU) * means.min(axis=1))).all():
                break
            more = grids[:, -1:] * grids[:, 1 : 1 + count // 2] / grids[:, :1]
            grids, losses = np.hstack([grids, more]), np.hstack([losses, folds.losses(more)])

        best = grids[np.arange(len(levels)), _chosen(losses, self.rule)]
        coef = np.empty((len(levels), intercept + data.x.columns))
        given = of_arrays(data, intercept)
        for level, tau in enumerate(levels):
            path = trace(given, tau, factors, best[level, None], kind, None, False)
            coef[level] = path.coef[0]
        self._record(X, data.x, coef[0] if single else coef, intercept)
        self.alpha_ = float(best[0]) if single else best
        self.alphas_, self.loss_path_ = (grids[0], losses[0]) if single else (grids, losses)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class _Folds:
    """The splits. A fold trains on all of X, with weight 0 elsewhere, so X is not copied."""

    # For each level, whether the last paths ended with every column in and nothing left to gain.
    exhausted: NDArray[np.bool_]

    def __init__(
        self, data: Data, splits: Any, levels: list[float], intercept: bool, kind: str
    ) -> None:
        self._data, self._levels, self._intercept, self._kind = data, levels, intercept, kind
        total_weight(data)
        rows = np.arange(len(data.y))
        self._weights = np.ones(len(rows)) if data.weights is None else data.weights
        self._splits = [(rows[train], rows[test]) for train, test in splits]
        if not self._splits:
            raise ValueError("cv gives no folds")
        for fold, (train, test) in enumerate(self._splits):
            if not (self._weights[train].any() and self._weights[test].any()):
                raise ValueError(f"fold {fold} of cv has no weight to train or to test on")

    def losses(self, grids: Floats) -> Floats:
        """Return the held-out mean loss, levels x penalties x folds."""
        x, y, weights = self._data.x, self._data.y, self._weights
        self.exhausted = np.ones(len(grids), dtype=np.bool_)
        losses = np.empty((*grids.shape, len(self._splits)))
        for fold, (train, test) in enumerate(self._splits):
            training = of_arrays(
                Data(x, y, weights * np.bincount(train, minlength=len(y))), self._intercept
            )
            for level, (tau, grid) in enumerate(zip(self._levels, grids, strict=True)):
                path = trace(training, tau, np.ones(x.columns), grid, self._kind, None, False)
                self.exhausted[level] &= (
                    path.nonzero[-1] == x.columns
                    and path.loss[-1] >= (1 - _PLATEAU**2) * path.loss[max(len(grid) - 2, 0)]
                )
                held_out = Data(path.predict(_rows(x, test)), y[test], weights[test])
                losses[level, :, fold] = mean_losses(held_out, [tau] * len(grid))
        return losses


def _chosen(losses: Floats, rule: str) -> NDArray[np.intp]:
    """Return the place of each level's penalty, from losses as levels x penalties x folds."""
    means = losses.mean(axis=2)

    def first_within(limits: Floats) -> NDArray[np.intp]:
        return np.asarray((means <= limits[:, None] * (1 + _ROUNDING)).argmax(axis=1))

    least = first_within(means.min(axis=1))
    if rule == "min":
        return least
    folds = losses[np.arange(len(losses)), least]
    return first_within(folds.mean(axis=1) + folds.std(axis=1, ddof=1) / np.sqrt(folds.shape[1]))


def _rows(x: Table, rows: NDArray[np.intp]) -> NDArray[Any]:
    if isinstance(x.values, list):
        return np.column_stack([column[rows] for column in x.values])
    return x.values[rows]
