"""The quantile regression forest, as a scikit-learn estimator."""

import math
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted, check_random_state

from taufit import _core
from taufit._base.arguments import as_count, as_flag, as_levels
from taufit._base.memory import allocate
from taufit._base.public import public
from taufit._input.data import Data, Table
from taufit._input.finite import response_and_weights
from taufit._sklearn.base import QuantileEstimator, explained_loss
from taufit._sklearn.forest.settings import Settings, feature_count, given_size, optional_limit
from taufit._sklearn.forest.trees import Trees, grow
from taufit._sklearn.forest.tuning import Sizes, choose

# Ranks and a tree's nodes, of which there are fewer than two for each row, are 32-bit integers.
_MAX_ROWS = 2**31 - 1
# Without a bootstrap no row is out of bag, and the trees are alike, so a leaf needs many rows.
_UNBAGGED_LEAF = 10
# Forests of fewer rows times trees are small enough to grow without asking what memory is free.
_ALWAYS_FITS = 10**6
# Numbers that NumPy moves in one step, which Ctrl-C cannot interrupt.
_MOVED_AT_ONCE = 10**7


@public
class QuantileForestRegressor(QuantileEstimator):
    """A quantile regression forest: conditional quantiles at any level, with no model.

    Each tree shares one unit of mass among all the training rows in the leaf that holds x, in
    proportion to their weights. The prediction is the smallest response at which the forest's
    mass reaches the level, so quantiles never cross. A fitted forest keeps the responses, but no X.
    X may hold NaN.

    Parameters
    ----------
    tau : float or sequence of float, default 0.5
        The levels that `predict` gives unless it is asked for others.
    n_estimators : int, default 100
        The number of trees.
    min_samples_leaf : int, float or "auto", default "auto"
        The fewest distinct drawn rows in a leaf, or their share of the rows. "auto" chooses it by
        out-of-bag pinball loss, or is 10 if ``bootstrap=False``.
    max_features : int, float, {"sqrt", "log2"} or None, default 1.0
        The number or share of columns that each split chooses from.
    max_depth, max_leaf_nodes : int, optional
        Limits on the size of a tree.
    bootstrap : bool, default True
        Whether each tree is grown on rows drawn with replacement, rather than on all.
    max_samples : int, float or "auto", default "auto"
        The number of draws, or their share of the rows. "auto" or None chooses it likewise.
    oob_score : bool, default False
        Whether `fit` sets ``oob_prediction_`` and ``oob_score_``.
    n_jobs : int or None, default -1
        Threads, counted as in scikit-learn; -1 uses every core. The result does not depend on it.
    random_state : int, RandomState or None, default None
        Seeds the draws of rows and columns.

    Attributes
    ----------
    min_samples_leaf_, max_samples_ : int
        The sizes that were given or chosen, in rows. ``max_samples_`` is None without a bootstrap.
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
        min_samples_leaf: float | str = "auto",
        max_features: float | str | None = 1.0,
        max_depth: int | None = None,
        max_leaf_nodes: int | None = None,
        bootstrap: bool = True,
        max_samples: float | str | None = "auto",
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
        """Choose the sizes that were not given, and grow the trees.

        Parameters
        ----------
        X : array-like or data frame of shape (n, n_features)
            May hold NaN. Each split sends those rows to the side where they fit best.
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
        y, weights = response_and_weights(data)
        rows = int(np.count_nonzero(weights))
        settings = self._settings(rows, data.x.columns)
        seeds = check_random_state(self.random_state).randint(2**31 - 1, size=count).tolist()
        room = math.inf if len(y) * count < _ALWAYS_FITS else _core.available_bytes()
        try:
            sample = _core.ForestSample(data.x.values, y, weights, room, self._threads())
        except _core.BadValue as error:
            raise data.x.explain(error) from None
        chosen = choose(sample, rows, settings, seeds)
        self._trees = grow(sample, chosen, seeds)

        self._record_columns(X, data.x)
        self._levels, self._single, self._bagged = levels, single, chosen.draws is not None
        self.min_samples_leaf_, self.max_samples_ = chosen.min_leaf, chosen.draws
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
        step = max(_MOVED_AT_ONCE // by_rank[0].size, 1)
        for first in range(0, len(out), step):
            out[self._trees.order[first : first + step]] = by_rank[first : first + step]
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

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return state | {"_trees": vars(self._trees)} if "_trees" in state else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_trees" in state:
            self._trees = Trees.of_pickle(state["_trees"])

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

    def _settings(self, rows: int, columns: int) -> Callable[[Sizes], Settings]:
        """Check the parameters, and return what fills those left open from some `Sizes`."""
        leaf = given_size(self.min_samples_leaf, "min_samples_leaf", rows, math.ceil)
        draws = given_size(self.max_samples, "max_samples", rows, round)
        limits = (
            feature_count(self.max_features, columns),
            optional_limit(self.max_depth, "max_depth", 1),
            optional_limit(self.max_leaf_nodes, "max_leaf_nodes", 2),
        )
        if as_flag(self.bootstrap, "bootstrap"):
            return lambda sizes: Settings(
                draws or math.ceil(sizes.share * rows), leaf or sizes.leaf, *limits
            )
        if draws is not None or self.oob_score:
            raise ValueError("max_samples and oob_score need bootstrap=True")
        return lambda _: Settings(None, leaf or _UNBAGGED_LEAF, *limits)

    def _threads(self) -> int | None:
        jobs = optional_limit(self.n_jobs, "n_jobs", -(2**31))
        if jobs == 0:
            raise ValueError("n_jobs must not be 0")
        # The core's own default also follows OMP_NUM_THREADS, which joblib sets in its workers.
        return None if jobs == -1 else int(effective_n_jobs(jobs))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
