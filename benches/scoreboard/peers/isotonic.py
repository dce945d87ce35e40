"""The peers for isotonic regression along a line."""

from types import ModuleType
from typing import Any

from ..line import Line
from ..side import Side, in_python
from ..timing import Call


def _prepare_scipy(optimize: ModuleType, line: Line) -> Call:
    fit, y, weights = optimize.isotonic_regression, line.y, line.weights
    return lambda: fit(y, weights=weights).x


def _prepare_median(isotonic: ModuleType, line: Line) -> Call:
    return lambda: isotonic.isotonic_regression(line.y, functional="median")[0]


def prepare_fit(module: ModuleType, line: Line) -> Call:
    """Fit the module's ``IsotonicRegression``, whether it is scikit-learn's or ours."""
    estimator = module.IsotonicRegression

    def call() -> Any:
        model = estimator(out_of_bounds="clip").fit(line.x, line.y)
        return model.X_thresholds_, model.y_thresholds_

    return call


def prepare_predict(module: ModuleType, line: Line) -> Call:
    """Predict at the training x with the module's ``IsotonicRegression``."""
    model = module.IsotonicRegression(out_of_bounds="clip").fit(line.x, line.y)
    return lambda: model.predict(line.x)


SCIPY = Side("SciPy", in_python("scipy.optimize", _prepare_scipy))
SKLEARN_FIT = Side("scikit-learn", in_python("sklearn.isotonic", prepare_fit))
SKLEARN_PREDICT = Side("scikit-learn", in_python("sklearn.isotonic", prepare_predict))
MODEL_DIAGNOSTICS = Side(
    "model-diagnostics", in_python("model_diagnostics._utils.isotonic", _prepare_median)
)
