"""Calibrated probabilities from any classifier, as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.utils import get_tags, indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from taufit._base.arguments import as_choice, as_count
from taufit._base.public import public
from taufit._base.types import Floats, Integers
from taufit._input.data import Data, require_same_index
from taufit._input.finite import response_and_weights
from taufit._input.keys import members
from taufit._input.labels import as_labels, find_labels, places_among
from taufit._sklearn.base import Estimator
from taufit._sklearn.calibrated.maps import evidence, fit_maps, probabilities, scores_of
from taufit._sklearn.folds import cross_folds
from taufit._sklearn.wrapped import fit_weighted, in_memory, labels_beside, pick, row_count


@public
class CalibratedClassifier(ClassifierMixin, MetaEstimatorMixin, Estimator):  # type: ignore[misc]
    """A classifier whose probabilities are calibrated on rows that it was not fitted on.

    Each fold's complement fits a copy of the estimator, and the fold calibrates its scores. The
    folds' probabilities are then combined. With more than two classes, each is calibrated against
    the rest, and each row is scaled to sum to 1.

    Parameters
    ----------
    estimator : classifier, optional
        Anything with ``decision_function`` or ``predict_proba``. X goes to it as it is. By default,
        logistic regression.
    method : {"venn-abers", "isotonic"}, default "venn-abers"
        `venn_abers` never gives 0 or 1, so the log loss is finite. "isotonic" is scikit-learn's
        method of that name, and can give both.
    cv : int, splitter, iterable of (train, test) or "prefit", default 5
        A number makes that many stratified folds, in the order of the rows. With "prefit", or a
        ``FrozenEstimator``, the estimator is already fitted, and all rows calibrate it.
    min_segment_rows : int, default 100
        A segment with fewer rows in a fold takes the calibration of all segments together there.
    n_jobs : int, optional
        The number of folds to fit at once, as in scikit-learn.

    Attributes
    ----------
    classes_ : ndarray
        The labels, in the order of the columns of `predict_proba`.
    estimators_ : list
        The fitted classifier of each fold.
    calibrators_ : list
        For each fold, a `VennAbers` or an `IsotonicCurve` for each class, or for the second of two.
    segments_ : ndarray or None
        The sorted labels of the segments, if any were given.
    segment_calibrators_ : list of dict
        For each fold, the same for each segment that has its own, by its place in ``segments_``.
    n_features_in_ : int
        The number of columns fitted.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if X was a data frame whose columns are all named by strings.

    Examples
    --------
    >>> import taufit as tf
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = load_iris(return_X_y=True)
    >>> model = tf.CalibratedClassifier(GaussianNB()).fit(X, y)
    >>> model.predict(X[[0, 60]]), bool(model.predict_proba(X).min() > 0)
    (array([0, 1]), True)
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        method: str = "venn-abers",
        cv: Any = 5,
        min_segment_rows: int = 100,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.cv = cv
        self.min_segment_rows = min_segment_rows
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, segments: Any = None) -> Self:
        """Fit the estimator and calibrate it.

        Parameters
        ----------
        X : array-like or data frame of shape (n, n_features)
        y : array-like of shape (n,)
            The classes.
        sample_weight : array-like of shape (n,), optional
            Non-negative weights, for the estimator and the calibration. Venn-Abers takes them as
            counts, after scaling them up to a mean of 1 if it is less.
        segments : array-like of shape (n,), optional
            Labels of segments, such as countries, each of which is calibrated by itself. They share
            the estimator. Predictions then need the new rows' segments too.

        Returns
        -------
        self
        """
        method = as_choice(self.method, "method", ("venn-abers", "isotonic"))
        least, estimator = as_count(self.min_segment_rows, "min_segment_rows", 1), self._given()
        X, labels, weights = _labelled(X, y, sample_weight, segments)
        parts, names = labels_beside(segments, "segments", X, len(labels))
        counted = np.ones(len(labels), np.bool_) if weights is None else weights > 0

        prefit = isinstance(self.cv, str) and self.cv == "prefit"
        if prefit or isinstance(estimator, FrozenEstimator):
            check_is_fitted(estimator)
            classes = np.unique(estimator.classes_)
            models, tests = [estimator], [np.flatnonzero(counted)]
        else:
            classes = np.unique(labels)
            folds = cross_folds(self.cv, X, labels, counted, StratifiedKFold)
            fits = (delayed(_fitted)(estimator, X, labels, weights, fold.train) for fold in folds)
            models, tests = Parallel(n_jobs=self.n_jobs)(fits), [fold.test for fold in folds]
        codes = find_labels(labels, classes, "y")

        def maps_of(scores: Floats, rows: Integers) -> list[Any]:
            return fit_maps(method, scores, codes[rows], None if weights is None else weights[rows])

        pooled, by_segment = [], []
        for model, test in zip(models, tests, strict=True):
            scores = scores_of(model, X if len(test) == len(labels) else pick(X, test), classes)
            pooled.append(maps_of(scores, test))
            places = enumerate([] if names is None else members(parts[test], len(names)))
            by_segment.append(
                {k: maps_of(scores[:, own], test[own]) for k, own in places if len(own) >= least}
            )
        validate_data(self, X, skip_check_array=True)
        self.classes_, self.estimators_, self.segments_ = classes, models, names
        self.calibrators_, self.segment_calibrators_ = pooled, by_segment
        self._geometric = method == "venn-abers"
        return self

    def predict_proba(self, X: Any, segments: Any = None) -> Floats:
        """Return the calibrated probability of each class.

        Parameters
        ----------
        X : array-like or data frame of shape (m, n_features)
        segments : array-like of shape (m,), optional
            The rows' segments, if the fit had them. A new one takes the calibration of them all.

        Returns
        -------
        ndarray of shape (m, n_classes)
        """
        check_is_fitted(self)
        X = in_memory(X)
        by_fold = [scores_of(model, X, self.classes_) for model in self.estimators_]
        validate_data(self, X, reset=False, skip_check_array=True)
        if (segments is None) != (self.segments_ is None):
            raise ValueError("predictions need segments if the fit had them, and only then")
        parts, names = labels_beside(segments, "segments", X, by_fold[0].shape[1])
        rows_of = []
        if names is not None:
            rows_of = members(places_among(names, self.segments_)[parts], len(self.segments_))
        total = np.zeros((2, *by_fold[0].shape))
        folds = zip(by_fold, self.calibrators_, self.segment_calibrators_, strict=True)
        for scores, pooled, by_segment in folds:
            found = evidence(pooled, scores)
            for k, maps in by_segment.items():
                if len(rows := rows_of[k]):
                    found[..., rows] = evidence(maps, scores[:, rows])
            total += found
        return probabilities(total / len(by_fold), self._geometric, len(self.classes_))

    def predict(self, X: Any, segments: Any = None) -> Any:
        """Return the most probable class of each row. The arguments are as in `predict_proba`."""
        most_probable = self.predict_proba(X, segments).argmax(axis=1)
        return self.classes_[most_probable]

    def score(self, X: Any, y: Any, sample_weight: Any = None, segments: Any = None) -> float:
        """Return the weighted share of the rows whose class `predict` gets right."""
        X, labels, weights = _labelled(X, y, sample_weight, segments)
        return float(np.average(self.predict(X, segments) == labels, weights=weights))

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), self.estimator
        if inner is None or hasattr(inner, "__sklearn_tags__"):
            inputs = get_tags(LogisticRegression() if inner is None else inner).input_tags
            tags.input_tags.allow_nan, tags.input_tags.sparse = inputs.allow_nan, inputs.sparse
        return tags

    def _given(self) -> Any:
        estimator = LogisticRegression() if self.estimator is None else self.estimator
        if not (hasattr(estimator, "decision_function") or hasattr(estimator, "predict_proba")):
            raise TypeError(
                f"estimator needs decision_function or predict_proba; {estimator!r} has neither"
            )
        if getattr(estimator, "__sklearn_tags__", None) and get_tags(estimator).input_tags.pairwise:
            raise ValueError(
                "estimator takes a precomputed kernel, whose rows cannot be cut into folds"
            )
        return estimator


def _labelled(X: Any, y: Any, sample_weight: Any, segments: Any) -> tuple[Any, Any, Floats | None]:
    """Return X in a form whose rows can be picked, the labels, and checked weights or None."""
    if y is None:
        raise ValueError("CalibratedClassifier requires y to be passed, but the target y is None")
    [X] = indexable(in_memory(X))
    labels = column_or_1d(y, warn=True)
    as_labels(labels, "y")
    check_classification_targets(labels)
    zeros = np.zeros(len(labels))
    data = Data(np.empty((row_count(X), 0)), zeros, sample_weight, weights_name="sample_weight")
    response_and_weights(data)
    require_same_index({"X": X, "y": y, "sample_weight": sample_weight, "segments": segments})
    return X, labels, None if data.weights is None else data.weights.astype(np.float64)


def _fitted(estimator: Any, X: Any, labels: Any, weights: Floats | None, rows: Integers) -> Any:
    """Return a copy that is fitted on some rows. With one class, it has nothing to learn."""
    model = clone(estimator) if (labels[rows] != labels[rows[0]]).any() else DummyClassifier()
    return fit_weighted(
        model, pick(X, rows), labels[rows], None if weights is None else weights[rows]
    )
