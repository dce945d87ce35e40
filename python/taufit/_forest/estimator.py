"""The quantile regression forest, as a scikit-learn estimator."""

import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted, check_random_state

from taufit import _core
from taufit._forest.trees import grow
from taufit._input.arguments import as_count, as_flag, as_levels, as_number
from taufit._input.data import Data, Table
from taufit._input.finite import finite_columns, response_and_weights
from taufit._memory import allocate
from taufit._quantile.estimator_base import QuantileEstimator, explained_loss

# Ranks and a tree's nodes, of which there are fewer than two for each row, are 32-bit integers.
_MAX_ROWS = 2**31 - 1
# The share of rows drawn for a tree. The rows that chose a leaf's splits are too alike, so the
# more of the others it holds, the better its tails are calibrated.
_DRAWN = 0.5


class QuantileForestRegressor(QuantileEstimator):
    """A quantile regression forest: conditional quantiles at any level, with no model.

    Each tree shares one unit of mass among all the training rows in the leaf that holds x, in
    proportion to their weights. The prediction is the smallest response at which the forest's
    mass reaches the level, so quantiles never cross. A fitted forest keeps the responses, but no X.

    Parameters
    ----------
    tau : float or sequence of float, default 0.5
        The levels that `predict` gives unless it is asked for others.
    n_estimators : int, default 100
        The number of trees.
    min_samples_leaf : int or float, default 10
        The fewest distinct drawn rows in a leaf, or their share of all rows. Smaller leaves follow
        the centre more closely, and give tails that are too short.
    max_features : int, float, {"sqrt", "log2"} or None, default 1.0
        The number or share of columns that each split chooses from.
    max_depth, max_leaf_nodes : int, optional
        Limits on the size of a tree.
    bootstrap : bool, default True
        Whether each tree is grown on rows drawn with replacement, rather than on all.
    max_samples : int or float, optional
        The number of draws, or their share of the rows. By default, half.
    oob_score : bool, default False
        Whether `fit` sets ``oob_prediction_`` and ``oob_score_``.
    n_jobs : int or None, default -1
        Threads, counted as in scikit-learn; -1 uses every core. The result does not depend on it.
    random_state : int, RandomState or None, default None
        Seeds the draws of rows and columns.

    Attributes
    ----------
    feature_importances_ : ndarray of shape (n_features,)
        Each column's share of the fall in squared error, averaged over the trees.
    oob_prediction_ : ndarray of shape (n,), or (n, k) for k levels
        What `oob_predict` returns.
    oob_score_ : float
        D² of those predictions, as in `score`.
    n_features_in_ : int
        The number of columns fitted.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X was a data frame whose columns are all named by strings.

    References
    ----------
    Meinshausen (2006), Quantile regression forests, Journal of Machine Learning Research.

    Examples
    --------
    >>> import taufit as tf
    >>> engel = tf.datasets.load_engel()
    >>> forest = tf.QuantileForestRegressor([0.1, 0.9], random_state=0)
    >>> forest.fit(engel.data, engel.target).predict([[1000.0]]).round(-2)
    array([[500., 800.]])
    >>> forest.predict([[1000.0]], tau=0.5).round(-2)
    array([700.])
    """

    def __init__(
        self,
        tau: Any = 0.5,
        *,
        n_estimators: int = 100,
        min_samples_leaf: float = 10,
        max_features: float | str | None = 1.0,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool = False,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.tau = tau
        self.n_estimators = n_estimators
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.max_depth = max_depth
        self.max_leaf_nodes = max_leaf_nodes
        self.bootstrap = bootstrap
        self.max_samples = max_samples
        self.oob_score = oob_score
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees, and record the training rows in each leaf.

        Parameters
        ----------
        X : array-like or data frame of shape (n, n_features)
        y : array-like of shape (n,)
        sample_weight : array-like of shape (n,), optional
            Non-negative weights, for the splits and within the leaves. Only their ratios matter,
            and a weight of zero is the same as leaving the row out.

        Returns
        -------
        self
        """
        levels, single = as_levels(self.tau)
        count = as_count(self.n_estimators, "n_estimators", 1)
        oob_score = as_flag(self.oob_score, "oob_score")
        data = self._training_data(X, y, sample_weight)
        if data.x.rows > _MAX_ROWS:
            raise ValueError(f"X has {data.x.rows:,} rows, and a forest's limit is {_MAX_ROWS:,}")
        columns = finite_columns(data.x)
        y, weights = response_and_weights(data)
        draws = self._draws(int(np.count_nonzero(weights)))
        names = ("min_samples_leaf", "max_features", "max_depth", "max_leaf_nodes")
        limits = {name: getattr(self, name) for name in names}
        seeds = check_random_state(self.random_state).randint(2**31 - 1, size=count).tolist()
        self._trees = grow(limits, seeds, draws, columns, y, weights, self._jobs())

        self._record_columns(X, data.x)
        self._levels, self._single, self._bagged = levels, single, draws is not None
        self.feature_importances_ = self._trees.importances
        for stale in ("oob_prediction_", "oob_score_"):
            self.__dict__.pop(stale, None)
        if oob_score:
            self.oob_prediction_ = self.oob_predict()
            known = ~np.isnan(self.oob_prediction_.reshape(len(y), -1)[:, 0]) & (weights > 0)
            self.oob_score_ = np.nan
            if known.any():
                scored = Data(self.oob_prediction_[known], y[known], weights[known])
                self.oob_score_ = explained_loss(scored, levels)
        return self

    def predict(self, X: Any, tau: Any = None) -> NDArray[np.float64]:
        """Return the quantiles at the rows of ``X``. For the training rows, use `oob_predict`.

        Parameters
        ----------
        X : array-like or data frame of shape (m, n_features)
        tau : float or sequence of float, optional
            Any levels strictly between 0 and 1. By default, those that the forest was fitted with.

        Returns
        -------
        ndarray of shape (m,), or (m, k) with the levels in the order given
        """
        return self._quantiles(self._new_rows(X), tau)

    def oob_predict(self, tau: Any = None) -> NDArray[np.float64]:
        """Return the out-of-bag quantiles at the training rows, in their order.

        A row uses only the trees that were grown without it, and is left out of its own leaves.

        Parameters
        ----------
        tau : float or sequence of float, optional
            As in `predict`.

        Returns
        -------
        ndarray of shape (n,), or (n, k) with the levels in the order given
            NaN, with a warning, for a row that every tree was grown on.
        """
        check_is_fitted(self)
        if not self._bagged:
            raise ValueError("out-of-bag quantiles need a forest fitted with bootstrap=True")
        by_rank = self._quantiles(None, tau)
        out = allocate(by_rank.shape, "the predictions")
        out[self._trees.order] = by_rank
        if missing := np.isnan(out.reshape(len(out), -1)[:, 0]).sum():
            warnings.warn(
                f"{missing} row(s) were drawn for every tree, so their out-of-bag quantiles are "
                "NaN; raise n_estimators",
                stacklevel=2,
            )
        return out

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Return the leaf in which each row ends, as an array of shape (m, n_estimators)."""
        x = self._new_rows(X)
        out = allocate((x.rows, len(self._trees.members)), "the leaves", np.intp)
        try:
            _core.forest_apply(self._trees, x.values, out, self._threads())
        except _core.BadValue as error:
            raise x.explain(error) from None
        return out

    def _quantiles(self, x: Table | None, tau: Any) -> NDArray[np.float64]:
        """Return the quantiles at ``x``, or out of bag in the order of the responses."""
        levels, single = (self._levels, self._single) if tau is None else as_levels(tau)
        rows = len(self._trees.responses) if x is None else x.rows
        out = allocate((rows, len(levels)), "the predictions")
        values = None if x is None else x.values
        try:
            _core.forest_quantiles(self._trees, values, levels, out, self._threads())
        except _core.BadValue as error:
            raise (error if x is None else x.explain(error)) from None
        return out[:, 0] if single else out

    def _draws(self, rows: int) -> int | None:
        """Return how many rows are drawn for each tree, or None if it is grown on all."""
        if not as_flag(self.bootstrap, "bootstrap"):
            if self.max_samples is not None or self.oob_score:
                raise ValueError("max_samples and oob_score need bootstrap=True")
            return None
        if isinstance(self.max_samples, Integral):
            return as_count(self.max_samples, "max_samples", 1)
        share = _DRAWN if self.max_samples is None else as_number(self.max_samples, "max_samples")
        if not 0.0 < share <= 1.0:
            raise ValueError(f"max_samples must be an integer or a share in (0, 1], not {share}")
        return max(round(share * rows), 1)

    def _jobs(self) -> int:
        jobs = None if self.n_jobs is None else as_count(self.n_jobs, "n_jobs", -(2**31))
        if jobs == 0:
            raise ValueError("n_jobs must not be 0")
        return int(effective_n_jobs(jobs))

    def _threads(self) -> int | None:
        # The core's own default also follows OMP_NUM_THREADS, which joblib sets in its workers.
        return None if self.n_jobs == -1 else self._jobs()
