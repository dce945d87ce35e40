"""The held-out log loss of calibrated classifiers on real data, which chooses the default."""

import warnings
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

import taufit as tf

from ..problem import Array
from ..real_data import CLASSIFICATIONS
from ..runner import Runner, Suite
from ..tables import table

_SPLITS, _MOST_ROWS = 3, 6000
# An infinite loss has no mean, so probabilities are raised to this, and such runs are counted.
_FLOOR = 1e-15


def _sklearn(module: str, name: str, **options: Any) -> Any:
    return getattr(import_module(f"sklearn.{module}"), name)(**options)


def _classifiers() -> list[Any]:
    scaled = import_module("sklearn.pipeline").make_pipeline
    return [
        _sklearn("naive_bayes", "GaussianNB"),
        scaled(_sklearn("preprocessing", "StandardScaler"), _sklearn("svm", "LinearSVC")),
        _sklearn("ensemble", "RandomForestClassifier", n_estimators=50, random_state=0),
    ]


def _in_sklearn(method: str) -> Callable[[Any], Any]:
    return lambda model: _sklearn(
        "calibration", "CalibratedClassifierCV", estimator=model, method=method
    )


_METHODS: dict[str, Callable[[Any], Any]] = {
    "Venn-Abers (default)": tf.CalibratedClassifier,
    "Isotonic": lambda model: tf.CalibratedClassifier(model, method="isotonic"),
    "scikit-learn isotonic": _in_sklearn("isotonic"),
    "scikit-learn sigmoid": _in_sklearn("sigmoid"),
}


def _runs(name: str) -> Array:
    """Return runs x methods x 2: the log loss on half the rows, and whether it was infinite."""
    X, y = CLASSIFICATIONS[name]()
    half, found = min(len(y), _MOST_ROWS) // 2, []
    sizes = {"train_size": half, "test_size": half, "random_state": 0, "n_splits": _SPLITS}
    for train, test in _sklearn("model_selection", "StratifiedShuffleSplit", **sizes).split(X, y):
        for model in _classifiers():
            fits = [calibrated(model).fit(X[train], y[train]) for calibrated in _METHODS.values()]
            given = [fit.predict_proba(X[test])[y[test, None] == fit.classes_] for fit in fits]
            found.append([(-np.log(p.clip(_FLOOR)).mean(), (p == 0).any()) for p in given])
    return np.array(found)


def _run(runner: Runner) -> str:
    with warnings.catch_warnings(action="ignore"):
        runs = {name: _runs(name) for name in filter(runner.selects, CLASSIFICATIONS)}
    if not runs:
        return ""
    runs["Mean"] = every = np.concatenate(list(runs.values()))
    lines = [[name, *map("{:.4f}".format, own[..., 0].mean(axis=0))] for name, own in runs.items()]
    infinite = map("{:.0f}".format, every[..., 1].sum(axis=0))
    return table(["Log loss", *_METHODS], [*lines, [f"Infinite, of {len(every)} runs", *infinite]])


SUITE = Suite("classifiers", "Calibrated classifiers", _run)
