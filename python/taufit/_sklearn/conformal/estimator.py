"""Conformalised quantile regression, as a scikit-learn estimator."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold
from sklearn.utils import get_tags, indexable
from sklearn.utils.validation import check_is_fitted, validate_data

from taufit._base.arguments import as_flag, as_level
from taufit._base.public import public
from taufit._base.warnings import InferenceWarning, warn
from taufit._input.data import Data, require_same_index
from taufit._input.finite import response_and_weights
from taufit._input.labels import places_among
from taufit._sample.scores import interval_score
from taufit._sklearn.base import Regressor
from taufit._sklearn.conformal import models
from taufit._sklearn.conformal.calibration import (
    HeldOut,
    Runs,
    cross_bounds,
    margins_by_group,
    runs_of,
)
from taufit._sklearn.conformal.levels import LevelParameter, level_parameter
from taufit._sklearn.conformal.margins import Array, tidied
from taufit._sklearn.conformal.split import held_out
from taufit._sklearn.folds import cross_folds
from taufit._sklearn.linear import QuantileRegressor
from taufit._sklearn.wrapped import in_memory, labels_beside, pick, row_count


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
    cv : int, splitter or iterable of (train, test), optional
        Fit the bounds on each fold's complement, and calibrate on all rows, by CV+. A number makes
        that many folds at random. Coverage is then about ``level``, and provably at least about
        ``2 * level - 1``. ``calibration_size`` does not apply.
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
        The fitted models of the bounds; with ``cv``, such a list for each fold.
    median_estimator_ : estimator or None
        The model behind `predict`, if one estimator was given to fit. It needs no calibration, so
        it is fitted on all rows.
    margins_ : ndarray of shape (2,), or (k, 2) for k levels
        What is subtracted from the lower bound and added to the upper. A margin is negative if the
        estimator's intervals were too wide, and infinite if there were too few rows. With groups
        it has a first axis for them. With ``cv`` it is that of the pooled scores, as a guide.
    groups_ : ndarray or None
        The sorted labels of the groups that were calibrated, if any were given.
    n_calibration_ : int
        The number of calibration rows with a positive weight.
    n_features_in_ : int
        The number of columns fitted.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X was a data frame whose columns are all named by strings.

    References
    ----------
    Romano, Patterson and Candès (2019), Conformalized quantile regression, NeurIPS.
    Barber, Candès, Ramdas and Tibshirani (2021), Predictive inference with the jackknife+, Annals
    of Statistics.

    Examples
    --------
    >>> import taufit as tf
    >>> engel = tf.datasets.load_engel()
    >>> model = tf.ConformalQuantileRegressor(level=0.8, random_state=0)
    >>> lower, upper = model.fit(engel.data, engel.target).predict_interval([[1000.0]])
    >>> lower.round(-2), upper.round(-2)
    (array([500.]), array([800.]))
    """

    # An estimator that 0.1.0 pickled has no such attributes of its own.
    cv = None
    _groups: Any = None
    _runs: dict[str, Any] | None = None

    def __init__(
        self,
        estimator: Any = None,
        *,
        level: Any = 0.9,
        symmetric: bool = True,
        calibration_size: float = 0.25,
        cv: Any = None,
        prefit: bool = False,
        level_parameter: str | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.level = level
        self.symmetric = symmetric
        self.calibration_size = calibration_size
        self.cv = cv
        self.prefit = prefit
        self.level_parameter = level_parameter
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Fit the bounds on some rows, and calibrate them on the rest.

        Parameters
        ----------
        X : array-like or data frame of shape (n, n_features)
        y : array-like of shape (n,)
        sample_weight : array-like of shape (n,), optional
            Non-negative weights, passed to the estimator and used as in `calibrate`.
        groups : array-like of shape (n,), optional
            Labels of groups, within each of which the coverage must hold; see `calibrate`.

        Returns
        -------
        self
        """
        if as_flag(self.prefit, "prefit"):
            return self.calibrate(X, y, sample_weight, groups)
        coverages, given = self._coverages(), self._given()
        as_flag(self.symmetric, "symmetric")
        X, data = self._labelled(X, y, sample_weight)
        codes, labels = labels_beside(groups, "groups", X, len(data.y))
        y, weights = response_and_weights(data)
        if self.cv is None:
            folds = [held_out(self.calibration_size, weights > 0, codes, self.random_state)]
        else:
            at_random = partial(KFold, shuffle=True, random_state=self.random_state)
            folds = cross_folds(self.cv, X, y, weights > 0, at_random)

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
            taus, bounds = None, given

        def fitted_on(rows: Any) -> list[Any]:
            own = None if data.weights is None else data.weights[rows]
            return models.fit_all([clone(one) for one in bounds], pick(X, rows), y[rows], own)

        fitted = [fitted_on(fold.train) for fold in folds]
        if self.cv is not None or self.calibration_size:
            tests = [fold.test for fold in folds]
            rows, owners = (
                np.concatenate(tests),
                np.repeat(range(len(tests)), list(map(len, tests))),
            )
            parts = (
                models.held_bounds(own, pick(X, test), len(test), taus, coverages)
                for own, test in zip(fitted, tests, strict=True)
            )
            held = np.concatenate(list(parts), axis=2)
            self._set_margins(HeldOut(held, y[rows], weights[rows], codes[rows], owners), labels)
        else:
            for stale in ("margins_", "n_calibration_", "_runs", "_groups"):
                self.__dict__.pop(stale, None)
        self._record(X, fitted[0] if self.cv is None else fitted, taus, median)
        return self

    def calibrate(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Find the margins afresh, on rows that the estimator was not fitted on.

        Parameters
        ----------
        X : array-like or data frame of shape (m, n_features)
        y : array-like of shape (m,)
        sample_weight : array-like of shape (m,), optional
            Sampling weights: coverage is for the population that the weighted rows stand for. Only
            their ratios matter. A new row is taken to have the largest of them.
        groups : array-like of shape (m,), optional
            Labels of groups, such as regions. Each gets its own margins, so that the coverage holds
            within it. Intervals then need the new rows' groups too.

        Returns
        -------
        self
        """
        prefit = as_flag(self.prefit, "prefit")
        if self.cv is not None:
            raise ValueError(
                "cv calibrates as it fits, so it goes with neither prefit nor calibrate"
            )
        X, data = self._labelled(X, y, sample_weight)
        codes, labels = labels_beside(groups, "groups", X, len(data.y))
        y, weights = response_and_weights(data)
        if prefit:
            bounds = self._given()
            taus = models.fitted_levels(bounds)
        else:
            self._require_names(X)
            bounds, taus = self.estimators_, self._taus
        held = models.held_bounds(bounds, X, len(y), taus, self._coverages())
        self._set_margins(HeldOut(held, y, weights, codes, np.zeros_like(codes)), labels)
        if prefit:
            self._record(X, bounds, taus, None)
        return self

    @property
    def groups_(self) -> Any:
        """The sorted labels of the groups that were calibrated, or None."""
        check_is_fitted(self)
        return self._groups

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
            return models.quantiles([self.median_estimator_], self._checked(X))[:, 0]
        predicted: Array = np.mean(self._quantiles(X), axis=0)
        if self._taus is not None and 0.5 in self._taus:
            return predicted[:, self._taus.index(0.5)]
        last = predicted.shape[1] - 1
        return predicted[:, last // 2] / 2 + predicted[:, (last + 1) // 2] / 2

    def predict_interval(self, X: Any, groups: Any = None) -> tuple[Array, Array]:
        """Return the intervals at the rows of ``X``, which include their ends.

        Parameters
        ----------
        X : array-like or data frame of shape (m, n_features)
        groups : array-like of shape (m,), optional
            The rows' groups, if the calibration had them. A new group has no calibration rows.

        Returns
        -------
        lower, upper : ndarray of shape (m,), or (m, k) with the levels in the order given
            Infinite, with a warning, at a level that the calibration rows are too few to support.
        """
        predicted = self._quantiles(X)
        if not hasattr(self, "margins_"):
            raise NotFittedError("with calibration_size=0, call calibrate before asking intervals")
        levels, codes = self._calibrated, self._codes(X, groups, len(predicted[0]))
        by_fold = [models.bounds_of(one, self._taus, levels) for one in predicted]
        if self._runs is None:
            margins = self.margins_.reshape(-1, len(levels), 2) * [-1, 1]
            bounds = by_fold[0] + margins[codes if len(margins) > 1 else [0]].T
        else:
            bounds = cross_bounds(Runs(**self._runs), np.stack(by_fold, -1), np.maximum(codes, 0))
        bounds[0][:, codes < 0], bounds[1][:, codes < 0] = -np.inf, np.inf
        self._warn_if_infinite(bounds)
        lower, upper = tidied(bounds, levels)
        single = self.margins_.ndim == 1 + (self._groups is not None)
        return (lower[:, 0], upper[:, 0]) if single else (lower, upper)

    def coverage(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Any:
        """Return the weighted share of ``y`` within its intervals: a float, or one for each level.

        Parameters
        ----------
        X : array-like or data frame of shape (m, n_features)
        y : array-like of shape (m,)
        sample_weight, groups : array-like of shape (m,), optional
        """
        X, data = self._labelled(X, y, sample_weight)
        y, weights = response_and_weights(data)
        lower, upper = self.predict_interval(X, groups)
        share = np.average((y >= lower.T) & (y <= upper.T), axis=-1, weights=weights)
        return share if share.ndim else float(share)

    def score(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> float:
        """Return minus the mean interval score, so that greater is better.

        A row's interval score is ``upper - lower + 2 / (1 - level) * miss``, where ``miss`` is the
        distance from ``y`` to the interval. The true quantiles have the least expected score.

        Parameters
        ----------
        X : array-like or data frame of shape (m, n_features)
        y : array-like of shape (m,)
        sample_weight, groups : array-like of shape (m,), optional

        Returns
        -------
        float
            In the units of ``y``, averaged over the levels. It is ``-inf`` for infinite intervals.
        """
        X, data = self._labelled(X, y, sample_weight)
        y, weights = response_and_weights(data)
        counted = weights > 0
        intervals = self.predict_interval(X, groups)
        lower, upper = (bound.reshape(len(y), -1)[counted] for bound in intervals)
        if np.isinf(upper - lower).any():
            return -np.inf
        scores = interval_score(
            y[counted], lower, upper, self._calibrated, weights=weights[counted]
        )
        return -float(scores.mean())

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

    def _labelled(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, Data]:
        """Return X in a form whose rows can be picked, and the responses and weights for it."""
        self._require_target(y)
        [X] = indexable(in_memory(X))
        data = Data(np.empty((row_count(X), 0)), y, sample_weight, weights_name="sample_weight")
        require_same_index({"X": X, "y": y, "sample_weight": sample_weight})
        return X, data

    def _checked(self, X: Any) -> Any:
        self._require_names(X := in_memory(X))
        return X

    def _quantiles(self, X: Any) -> list[Array]:
        """Return the predictions of each fold's models."""
        X = self._checked(X)
        by_fold = [self.estimators_] if self._runs is None else self.estimators_
        return [models.quantiles(fitted, X) for fitted in by_fold]

    def _codes(self, X: Any, groups: Any, rows: int) -> Any:
        """Return the position of each new row's group, or -1 if it was not calibrated."""
        if (groups is None) != (self._groups is None):
            raise ValueError("intervals need groups if the calibration had them, and only then")
        codes, labels = labels_beside(groups, "groups", X, rows)
        return codes if labels is None else places_among(labels, self._groups)[codes]

    def _warn_if_infinite(self, bounds: Array) -> None:
        if (infinite := np.isinf(bounds).any(axis=(0, 2))).any():
            level = np.min(self._calibrated, where=infinite, initial=1.0)
            rows = f"{self.n_calibration_} calibration row(s)"
            rows = rows if self._groups is None else "the calibration rows of a group"
            reason = f"{rows} are too few, or too unequal in weight, for level {level:g}"
            warn(InferenceWarning(f"{reason}, so its intervals are infinite"))

    def _set_margins(self, held: HeldOut, labels: Any) -> None:
        options = self._coverages(), as_flag(self.symmetric, "symmetric")
        count = 1 if labels is None else len(labels)
        margins = margins_by_group(held, count, *options)
        margins = margins if np.ndim(self.level) else margins[:, 0]
        self.margins_ = margins[0] if labels is None else margins
        self.n_calibration_ = int(np.count_nonzero(held.weights))
        self._calibrated, self._groups, self._runs = options[0], labels, None
        if self.cv is not None:
            self._runs = runs_of(held, count, int(held.folds.max()) + 1, *options)._asdict()

    def _record(self, X: Any, bounds: list[Any], taus: list[float] | None, median: Any) -> None:
        validate_data(self, X, skip_check_array=True)
        self.estimators_, self.median_estimator_ = bounds, median
        self._taus = taus
