"""Conformalised quantile regression, as a scikit-learn estimator."""

import math
import warnings
from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import get_tags, indexable
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from taufit._base.arguments import as_count, as_flag, as_level, as_number
from taufit._base.public import public
from taufit._base.warnings import InferenceWarning
from taufit._input.data import Data, require_same_index
from taufit._input.finite import response_and_weights
from taufit._sklearn.base import Regressor
from taufit._sklearn.conformal import models
from taufit._sklearn.conformal.levels import LevelParameter, level_parameter
from taufit._sklearn.conformal.margins import Array, margins, widened
from taufit._sklearn.conformal.rows import in_memory, pick
from taufit._sklearn.linear import QuantileRegressor


@public
class ConformalQuantileRegressor(Regressor):
    """Prediction intervals around any quantile estimator, with coverage in finite samples.

    A lower and an upper quantile are fitted on some rows, and moved by a margin found on the rest.
    If those rows and a new one are exchangeable, the interval holds the new response with a
    probability of at least ``level``, however poor the estimator. That is an average over X, not a
    promise at each x. X goes to the estimator as it is, so it may hold whatever that can read.

    Parameters
    ----------
    estimator : estimator, or a pair or triple of them, optional
        One estimator or pipeline is copied and set to the levels that are needed. A pair (lower,
        upper) or a triple (lower, median, upper) keeps its own levels. By default,
        `QuantileRegressor`.
    level : float or sequence of float, default 0.9
        The coverage of the intervals.
    symmetric : bool, default True
        Whether both bounds move by one margin. If not, each has its own, and each tail is missed
        with a probability of at most ``(1 - level) / 2``.
    calibration_size : float or int, default 0.25
        The share or number of rows that `fit` holds out at random. With 0, call `calibrate` next.
    prefit : bool, default False
        Whether the estimator is already fitted. It then needs only a ``predict`` method, which may
        give several columns, and `fit` is the same as `calibrate`.
    level_parameter : str, optional
        The estimator's parameter that sets its quantile, such as "model__q". It is found by itself
        for the estimators of taufit, scikit-learn, LightGBM, XGBoost and CatBoost.
    random_state : int, RandomState or None, default None
        Seeds the choice of rows to hold out.

    Attributes
    ----------
    estimators_ : list
        The fitted models of the bounds.
    median_estimator_ : estimator or None
        The model behind `predict`, if one estimator was given to fit. It needs no calibration, so
        it is fitted on all rows.
    margins_ : ndarray of shape (2,), or (k, 2) for k levels
        What is subtracted from the lower bound and added to the upper. A margin is negative if the
        estimator's intervals were too wide, and infinite if there were too few rows.
    n_calibration_ : int
        The number of calibration rows with a positive weight.
    n_features_in_ : int
        The number of columns fitted.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X was a data frame whose columns are all named by strings.

    References
    ----------
    Romano, Patterson and Candès (2019), Conformalized quantile regression, NeurIPS.

    Examples
    --------
    >>> import taufit as tf
    >>> engel = tf.datasets.load_engel()
    >>> model = tf.ConformalQuantileRegressor(level=0.8, random_state=0)
    >>> lower, upper = model.fit(engel.data, engel.target).predict_interval([[1000.0]])
    >>> lower.round(-2), upper.round(-2)
    (array([500.]), array([800.]))
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        level: Any = 0.9,
        symmetric: bool = True,
        calibration_size: float = 0.25,
        prefit: bool = False,
        level_parameter: str | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.level = level
        self.symmetric = symmetric
        self.calibration_size = calibration_size
        self.prefit = prefit
        self.level_parameter = level_parameter
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the bounds on some rows, and calibrate them on the rest.

        Parameters
        ----------
        X : array-like or data frame of shape (n, n_features)
        y : array-like of shape (n,)
        sample_weight : array-like of shape (n,), optional
            Non-negative weights, passed to the estimator and used as in `calibrate`.

        Returns
        -------
        self
        """
        if as_flag(self.prefit, "prefit"):
            return self.calibrate(X, y, sample_weight)
        coverages, given = self._coverages(), self._given()
        as_flag(self.symmetric, "symmetric")
        X, data = self._labelled(X, y, sample_weight)
        y, weights = response_and_weights(data)
        rows = check_random_state(self.random_state).permutation(np.flatnonzero(weights))
        held, kept = map(np.sort, np.split(rows, [self._held_out(len(rows))]))

        median = None
        if len(given) == 1:
            named = self.level_parameter
            parameter = LevelParameter(named) if named else level_parameter(given[0])
            taus = sorted({(1 + side * level) / 2 for level in coverages for side in (-1, 1)})
            # All rows go first, so that an error names a row as the caller counts them.
            middle = models.at_levels(given[0], parameter, [0.5])
            [median] = models.fit_all(middle, X, y, data.weights)
            bounds = models.at_levels(given[0], parameter, taus)
        else:
            taus, bounds = None, [clone(one) for one in given]
        kept_weights = None if data.weights is None else data.weights[kept]
        models.fit_all(bounds, pick(X, kept), y[kept], kept_weights)
        if self.calibration_size:
            held_x = pick(X, held)
            predicted = models.quantiles(bounds, held_x) if len(held) else np.empty((0, 1))
            self._set_margins(predicted, taus, y[held], weights[held])
        else:
            for stale in ("margins_", "n_calibration_"):
                self.__dict__.pop(stale, None)
        self._record(X, bounds, taus, median)
        return self

    def calibrate(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the margins afresh, on rows that the estimator was not fitted on.

        Parameters
        ----------
        X : array-like or data frame of shape (m, n_features)
        y : array-like of shape (m,)
        sample_weight : array-like of shape (m,), optional
            Sampling weights: coverage is for the population that the weighted rows stand for. Only
            their ratios matter. A new row is taken to have the largest of them.

        Returns
        -------
        self
        """
        X, data = self._labelled(X, y, sample_weight)
        y, weights = response_and_weights(data)
        if as_flag(self.prefit, "prefit"):
            bounds = self._given()
            predicted, taus = models.quantiles(bounds, X), models.fitted_levels(bounds)
            self._set_margins(predicted, taus, y, weights)
            self._record(X, bounds, taus, None)
        else:
            self._set_margins(self._quantiles(X), self._taus, y, weights)
        return self

    def predict(self, X: Any) -> Array:
        """Return the median at the rows of ``X``; if no model gives it, the middle of the bounds.

        Parameters
        ----------
        X : array-like or data frame of shape (m, n_features)

        Returns
        -------
        ndarray of shape (m,)
        """
        check_is_fitted(self)
        if self.median_estimator_ is not None:
            return self._quantiles(X, [self.median_estimator_])[:, 0]
        predicted = self._quantiles(X)
        if self._taus is not None and 0.5 in self._taus:
            return predicted[:, self._taus.index(0.5)]
        last = predicted.shape[1] - 1
        return predicted[:, last // 2] / 2 + predicted[:, (last + 1) // 2] / 2

    def predict_interval(self, X: Any) -> tuple[Array, Array]:
        """Return the intervals at the rows of ``X``, which include their ends.

        Parameters
        ----------
        X : array-like or data frame of shape (m, n_features)

        Returns
        -------
        lower, upper : ndarray of shape (m,), or (m, k) with the levels in the order given
            Infinite, with a warning, at a level that the calibration rows are too few to support.
        """
        predicted = self._quantiles(X)
        if not hasattr(self, "margins_"):
            raise NotFittedError("with calibration_size=0, call calibrate before asking intervals")
        by, levels = self.margins_.reshape(-1, 2), self._calibrated
        if np.isinf(by).any():
            level = np.min(levels, where=np.isinf(by).any(axis=1), initial=1.0)
            warnings.warn(
                f"{self.n_calibration_} calibration row(s) are too few, or too unequal in weight, "
                f"for level {level:g}, so its intervals are infinite",
                InferenceWarning,
                stacklevel=2,
            )
        lower, upper = widened(*_bounds(predicted, self._taus, levels), by, levels)
        return (lower[:, 0], upper[:, 0]) if self.margins_.ndim == 1 else (lower, upper)

    def coverage(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Return the weighted share of ``y`` within its intervals: a float, or one for each level.

        Parameters
        ----------
        X : array-like or data frame of shape (m, n_features)
        y : array-like of shape (m,)
        sample_weight : array-like of shape (m,), optional
        """
        X, data = self._labelled(X, y, sample_weight)
        y, weights = response_and_weights(data)
        lower, upper = self.predict_interval(X)
        share = np.average((y >= lower.T) & (y <= upper.T), axis=-1, weights=weights)
        return share if share.ndim else float(share)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return minus the mean interval score, so that greater is better.

        A row's interval score is ``upper - lower + 2 / (1 - level) * miss``, where ``miss`` is the
        distance from ``y`` to the interval. The true quantiles have the least expected score.

        Parameters
        ----------
        X : array-like or data frame of shape (m, n_features)
        y : array-like of shape (m,)
        sample_weight : array-like of shape (m,), optional

        Returns
        -------
        float
            In the units of ``y``, averaged over the levels. It is ``-inf`` for infinite intervals.
        """
        X, data = self._labelled(X, y, sample_weight)
        y, weights = response_and_weights(data)
        counted = weights > 0  # a weight of zero times an infinite width would be NaN
        lower, upper = (bound.reshape(len(y), -1)[counted] for bound in self.predict_interval(X))
        observed = y[counted, None]
        miss = np.abs(observed - np.clip(observed, lower, upper))
        scores = upper - lower + 2 / (1 - np.array(self._calibrated)) * miss
        return -float(np.average(scores.mean(axis=1), weights=weights[counted]))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.regressor_tags.poor_score = True  # the checks expect an R², and `score` is negative
        given = self.estimator if isinstance(self.estimator, (tuple, list)) else [self.estimator]
        given = [QuantileRegressor() if one is None else one for one in given]
        if all(hasattr(one, "__sklearn_tags__") for one in given):
            inputs = [get_tags(one).input_tags for one in given]
            tags.input_tags.allow_nan = all(one.allow_nan for one in inputs)
            tags.input_tags.sparse = all(one.sparse for one in inputs)
        return tags

    def _given(self) -> list[Any]:
        """Return the one, two or three estimators."""
        several = isinstance(self.estimator, (tuple, list))
        if self.level_parameter is not None and (several or self.prefit):
            raise ValueError("level_parameter applies only to one estimator that is not prefit")
        if self.estimator is None:
            if self.prefit:
                raise ValueError("prefit=True needs a fitted estimator")
            return [QuantileRegressor()]
        given = list(self.estimator) if several else [self.estimator]
        if several and len(given) not in (2, 3):
            raise ValueError(
                "estimator must be one estimator, (lower, upper) or (lower, median, upper), "
                f"but has {len(given)} item(s)"
            )
        for one in given:
            if not hasattr(one, "predict"):
                raise TypeError(f"estimator must have a predict method, and {one!r} has none")
        return given

    def _coverages(self) -> list[float]:
        levels = np.asarray(self.level, dtype=object)
        if levels.ndim > 1 or levels.size == 0:
            raise ValueError(f"level must be a number or a sequence of them, not {self.level!r}")
        return [as_level(level, "level") for level in levels.ravel()]

    def _held_out(self, rows: int) -> int:
        if isinstance(self.calibration_size, Integral):
            count = as_count(self.calibration_size, "calibration_size", 0)
            if count >= rows:
                raise ValueError(f"calibration_size={count} leaves none of {rows} row(s) to fit")
            return count
        share = as_number(self.calibration_size, "calibration_size")
        if not 0.0 <= share < 1.0:
            raise ValueError(f"calibration_size must be an integer or in [0, 1), not {share}")
        return min(math.ceil(round(share * rows, 6)), rows - 1)

    def _labelled(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Data]:
        """Return X in a form whose rows can be picked, and the responses and weights for it."""
        self._require_target(y)
        [X] = indexable(in_memory(X))
        if X is None:
            raise TypeError("X must be an array, a list or a data frame, not None")
        rows = X.shape[0] if hasattr(X, "shape") else len(X)
        data = Data(np.empty((rows, 0)), y, sample_weight, weights_name="sample_weight")
        require_same_index({"X": X, "y": y, "sample_weight": sample_weight})
        return X, data

    def _quantiles(self, X: Any, fitted: list[Any] | None = None) -> Array:
        X = in_memory(X)
        self._require_names(X)
        return models.quantiles(fitted or self.estimators_, X)

    def _set_margins(
        self, predicted: Array, taus: list[float] | None, y: Array, weights: Array
    ) -> None:
        levels, symmetric = self._coverages(), as_flag(self.symmetric, "symmetric")
        if len(predicted) != len(y):
            raise ValueError(f"the estimator predicted {len(predicted)} rows, but y has {len(y)}")
        lower, upper = _bounds(predicted, taus if len(y) else None, levels)
        found = [
            margins(lower[:, k], upper[:, k], y, weights, level, symmetric)
            for k, level in enumerate(levels)
        ]
        self.margins_ = np.array(found if np.ndim(self.level) else found[0])
        self.n_calibration_ = int(np.count_nonzero(weights))
        self._calibrated = levels

    def _record(self, X: Any, bounds: list[Any], taus: list[float] | None, median: Any) -> None:
        validate_data(self, X, skip_check_array=True)
        self.estimators_, self.median_estimator_ = bounds, median
        self._taus = taus


def _bounds(predicted: Array, taus: list[float] | None, levels: list[float]) -> tuple[Array, Array]:
    """Return the columns nearest each level's tails; the outermost if ``taus`` are unknown."""
    if taus is None or len(taus) <= 3:
        return predicted[:, [0] * len(levels)], predicted[:, [-1] * len(levels)]
    tails = (1 + np.outer([-1, 1], levels)) / 2
    lower, upper = np.abs(tails[..., None] - taus).argmin(axis=-1)
    return predicted[:, lower], predicted[:, upper]
