"""Exact quantile regression and isotonic regression on a Rust core.

Examples
--------
>>> import taufit as tf
>>> engel = tf.datasets.load_engel()
>>> tf.quantile_regression(engel.data, engel.target, 0.5).coef.round(3).tolist()
[81.482, 0.56]
"""

from importlib import import_module
from typing import TYPE_CHECKING

from taufit import datasets
from taufit._bayes.fit import bayesian_quantile_regression
from taufit._bayes.mixing import ConvergenceWarning
from taufit._bayes.result import BayesianFit
from taufit._censored.fit import IdentificationWarning, censored_quantile_regression
from taufit._censored.result import CensoredFit
from taufit._core import SolverError
from taufit._efficient.fit import efficient_quantile_regression
from taufit._efficient.result import EfficientFit
from taufit._inference.findings import InferenceWarning
from taufit._inference.hypothesis import HypothesisTest
from taufit._inference.nested import nested_test
from taufit._inference.summary import Summary
from taufit._isotonic.curve import IsotonicCurve
from taufit._isotonic.curve_fit import isotonic_curve
from taufit._isotonic.dose import DoseResponse, dose_response
from taufit._isotonic.partial import isotonic_regression_dag, isotonic_regression_grid
from taufit._isotonic.partial_surface import IsotonicSurface, isotonic_surface
from taufit._isotonic.regression import isotonic_regression, unimodal_regression
from taufit._quantile.bootstrap import Bootstrap, BootstrapWarning
from taufit._quantile.formula import rq
from taufit._quantile.loss import pinball_loss
from taufit._quantile.many import FailedFitWarning, quantile_regression_many
from taufit._quantile.many_result import QuantileFits
from taufit._quantile.method import PreprocessingSolver
from taufit._quantile.prediction import rearrange
from taufit._quantile.process import QuantileProcess, quantile_process
from taufit._quantile.regression import CollinearityWarning, quantile_regression
from taufit._quantile.result import QuantileFit
from taufit._quantile.sample import quantile
from taufit._restricted.path import LassoPath, lasso_path
from taufit._restricted.pivotal import pivotal_penalty
from taufit._restricted.result import RestrictedFit
from taufit._sparse.effects import Effects
from taufit._sparse.result import SparseFit
from taufit._spline.fit import quantile_spline
from taufit._spline.result import QuantileSpline

__all__ = [
    "BayesianFit",
    "Bootstrap",
    "BootstrapWarning",
    "CensoredFit",
    "CenteredIsotonicRegression",
    "CollinearityWarning",
    "ConformalQuantileRegressor",
    "ConvergenceWarning",
    "DoseResponse",
    "Effects",
    "EfficientFit",
    "FailedFitWarning",
    "HypothesisTest",
    "IdentificationWarning",
    "InferenceWarning",
    "IsotonicCurve",
    "IsotonicRegression",
    "IsotonicSurface",
    "LassoPath",
    "PreprocessingSolver",
    "QuantileFit",
    "QuantileFits",
    "QuantileForestRegressor",
    "QuantileProcess",
    "QuantileRegressor",
    "QuantileRegressorCV",
    "QuantileSpline",
    "RestrictedFit",
    "SolverError",
    "SparseFit",
    "Summary",
    "bayesian_quantile_regression",
    "censored_quantile_regression",
    "datasets",
    "dose_response",
    "efficient_quantile_regression",
    "isotonic_curve",
    "isotonic_regression",
    "isotonic_regression_dag",
    "isotonic_regression_grid",
    "isotonic_surface",
    "lasso_path",
    "nested_test",
    "pinball_loss",
    "pivotal_penalty",
    "quantile",
    "quantile_process",
    "quantile_regression",
    "quantile_regression_many",
    "quantile_spline",
    "rearrange",
    "rq",
    "unimodal_regression",
]

# Estimators load on first use, because scikit-learn takes ten times as long to import as NumPy.
_ESTIMATORS = {
    "CenteredIsotonicRegression": "taufit._isotonic.estimators",
    "ConformalQuantileRegressor": "taufit._conformal.estimator",
    "IsotonicRegression": "taufit._isotonic.estimators",
    "QuantileForestRegressor": "taufit._forest.estimator",
    "QuantileRegressor": "taufit._quantile.estimator",
    "QuantileRegressorCV": "taufit._restricted.validated",
}

if TYPE_CHECKING:
    from taufit._conformal.estimator import ConformalQuantileRegressor
    from taufit._forest.estimator import QuantileForestRegressor
    from taufit._isotonic.estimators import CenteredIsotonicRegression, IsotonicRegression
    from taufit._quantile.estimator import QuantileRegressor
    from taufit._restricted.validated import QuantileRegressorCV
else:

    def __getattr__(name: str) -> type:
        if name not in _ESTIMATORS:
            raise AttributeError(f"module 'taufit' has no attribute {name!r}")
        estimator = globals()[name] = getattr(import_module(_ESTIMATORS[name]), name)
        return estimator


def __dir__() -> list[str]:
    return list(__all__)
