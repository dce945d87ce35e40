"""Calibration, distributions and the rest of the isotonic family, beside their peers."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

import taufit as tf

from ..problem import Array
from .sample import Feature, Peer, Prepare, Sample, calling

_LEVELS = np.arange(1, 20) / 20


def venn_abers_package(scores: Array, labels: Any) -> Callable[[], Any]:
    """Return the call that calibrates with the package venn-abers, and predicts the same scores."""
    both, model = np.column_stack([1 - scores, scores]), import_module("venn_abers").VennAbers()

    def call() -> Any:
        model.fit(both, labels)
        return model.predict_proba(both)[0][:, 1]

    return call


def _predicted(d: Sample) -> tuple[Array, Array]:
    """Return a point forecast, and y."""
    return np.asarray(d.fit().predict(d.X)), d.y


def _classified(d: Sample) -> tuple[Array, Array]:
    """Return a probability that y is above its median, and whether it is."""
    forecast, middle = _predicted(d)[0], np.median(d.y)
    return 1 / (1 + np.exp(3 * (middle - forecast))), (d.y > middle).astype(float)


def _reliability(name: str, pairs: Callable[[Sample], Any], tau: float | None) -> Feature:
    def peer(d: Sample) -> Callable[[], object]:
        scoring = import_module("model_diagnostics.scoring")
        score = scoring.SquaredError() if tau is None else scoring.PinballLoss(tau)
        return partial(scoring.decompose, *pairs(d)[::-1], scoring_function=score)

    ours = calling("taufit", "reliability", lambda d: pairs(d)[::-1], tau=tau)
    return Feature(
        f"reliability, {name}", ours, {"model-diagnostics": Peer(peer, 1e4 if tau else 1e6)}
    )


def _with_band(d: Sample) -> Callable[[], object]:
    forecast, y = _classified(d)
    return lambda: tf.reliability(y, forecast).band


def _venn_abers(d: Sample) -> Callable[[], object]:
    scores, labels = _classified(d)
    return lambda: tf.venn_abers(scores, labels)(scores)


def _classifier(module: str, name: str, **options: Any) -> Prepare:
    """Calibrate a fitted classifier and predict, so that its training is not in the time."""

    def prepare(d: Sample) -> Callable[[], object]:
        labels = d.y > np.median(d.y)
        fitted = import_module("sklearn.linear_model").RidgeClassifier().fit(d.X, labels)
        frozen = import_module("sklearn.frozen").FrozenEstimator(fitted)
        model = getattr(import_module(module), name)(frozen, **options)
        return lambda: model.fit(d.X, labels).predict_proba(d.X)

    return prepare


def _read(method: str, second: Callable[[Sample], Any], d: Sample) -> Callable[[], object]:
    x, y = _predicted(d)
    return partial(getattr(tf.isotonic_distribution(x, y), method), x, second(d))


def _peer_quantiles(d: Sample) -> Callable[[], object]:
    x, y = _predicted(d)
    return partial(import_module("isodistrreg").IDR(y, x).quantile, x[:, None], _LEVELS)


CALIBRATION = [
    _reliability("probabilities", _classified, None),
    _reliability("a quantile", _predicted, 0.9),
    Feature("reliability, with its band", _with_band),
    Feature(
        "Venn-Abers",
        _venn_abers,
        {"venn-abers": Peer(lambda d: venn_abers_package(*_classified(d)), 1e4)},
    ),
    Feature(
        "calibrated classifier",
        _classifier("taufit", "CalibratedClassifier"),
        {
            "scikit-learn": Peer(
                _classifier("sklearn.calibration", "CalibratedClassifierCV", method="isotonic")
            )
        },
    ),
    Feature(
        "distribution, fit",
        calling("taufit", "isotonic_distribution", _predicted),
        {"isodistrreg": Peer(calling("isodistrreg", "IDR", lambda d: _predicted(d)[::-1]), 1e4)},
    ),
    Feature(
        "distribution, 19 quantiles",
        partial(_read, "quantile", lambda _: _LEVELS),
        {"isodistrreg": Peer(_peer_quantiles, 1e4)},
    ),
    Feature("distribution, CRPS", partial(_read, "crps", lambda d: d.y)),
    Feature("distribution, PIT", partial(_read, "pit", lambda d: d.y)),
    Feature("band of a mean", calling("taufit", "isotonic_band", _predicted)),
    Feature("band of a median", calling("taufit", "isotonic_band", _predicted, loss="absolute")),
    Feature("unimodal curve", calling("taufit", "unimodal_curve", _predicted)),
    Feature("unimodal median", calling("taufit", "unimodal_curve", _predicted, loss="absolute")),
    Feature(
        "isotonic, full output",
        calling("taufit", "isotonic_regression", lambda d: [d.rising], full_output=True),
        {"SciPy": Peer(calling("scipy.optimize", "isotonic_regression", lambda d: [d.rising]))},
    ),
]
