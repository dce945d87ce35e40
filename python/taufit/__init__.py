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

from taufit import datasets as datasets
from taufit._core import SolverError as SolverError

# Each name loads its module on first use, so that nobody waits for features that they do not call,
# or for scikit-learn. Type checkers read the first list and Python the second; a test pairs them.
if TYPE_CHECKING:
    from taufit._bayes.fit import bayesian_quantile_regression as bayesian_quantile_regression
    from taufit._bayes.mixing import ConvergenceWarning as ConvergenceWarning
    from taufit._bayes.result import BayesianFit as BayesianFit
    from taufit._censored.fit import IdentificationWarning as IdentificationWarning
    from taufit._censored.fit import censored_quantile_regression as censored_quantile_regression
    from taufit._censored.result import CensoredFit as CensoredFit
    from taufit._conformal.estimator import ConformalQuantileRegressor as ConformalQuantileRegressor
    from taufit._efficient.fit import efficient_quantile_regression as efficient_quantile_regression
    from taufit._efficient.result import EfficientFit as EfficientFit
    from taufit._forest.estimator import QuantileForestRegressor as QuantileForestRegressor
    from taufit._inference.findings import InferenceWarning as InferenceWarning
    from taufit._inference.hypothesis import HypothesisTest as HypothesisTest
    from taufit._inference.nested import nested_test as nested_test
    from taufit._inference.summary import Summary as Summary
    from taufit._isotonic.curve import IsotonicCurve as IsotonicCurve
    from taufit._isotonic.curve_fit import isotonic_curve as isotonic_curve
    from taufit._isotonic.dose import DoseResponse as DoseResponse
    from taufit._isotonic.dose import dose_response as dose_response
    from taufit._isotonic.estimators import CenteredIsotonicRegression as CenteredIsotonicRegression
    from taufit._isotonic.estimators import IsotonicRegression as IsotonicRegression
    from taufit._isotonic.partial import isotonic_regression_dag as isotonic_regression_dag
    from taufit._isotonic.partial import isotonic_regression_grid as isotonic_regression_grid
    from taufit._isotonic.partial_surface import IsotonicSurface as IsotonicSurface
    from taufit._isotonic.partial_surface import isotonic_surface as isotonic_surface
    from taufit._isotonic.regression import isotonic_regression as isotonic_regression
    from taufit._isotonic.regression import unimodal_regression as unimodal_regression
    from taufit._quantile.bootstrap import Bootstrap as Bootstrap
    from taufit._quantile.bootstrap import BootstrapWarning as BootstrapWarning
    from taufit._quantile.estimator import QuantileRegressor as QuantileRegressor
    from taufit._quantile.formula import rq as rq
    from taufit._quantile.loss import pinball_loss as pinball_loss
    from taufit._quantile.many import FailedFitWarning as FailedFitWarning
    from taufit._quantile.many import quantile_regression_many as quantile_regression_many
    from taufit._quantile.many_result import QuantileFits as QuantileFits
    from taufit._quantile.method import PreprocessingSolver as PreprocessingSolver
    from taufit._quantile.prediction import rearrange as rearrange
    from taufit._quantile.process import QuantileProcess as QuantileProcess
    from taufit._quantile.process import quantile_process as quantile_process
    from taufit._quantile.regression import CollinearityWarning as CollinearityWarning
    from taufit._quantile.regression import quantile_regression as quantile_regression
    from taufit._quantile.result import QuantileFit as QuantileFit
    from taufit._quantile.sample import quantile as quantile
    from taufit._restricted.path import LassoPath as LassoPath
    from taufit._restricted.path import lasso_path as lasso_path
    from taufit._restricted.pivotal import pivotal_penalty as pivotal_penalty
    from taufit._restricted.result import RestrictedFit as RestrictedFit
    from taufit._restricted.validated import QuantileRegressorCV as QuantileRegressorCV
    from taufit._sparse.effects import Effects as Effects
    from taufit._sparse.result import SparseFit as SparseFit
    from taufit._spline.fit import quantile_spline as quantile_spline
    from taufit._spline.result import QuantileSpline as QuantileSpline

    __version__: str
else:
    _MODULES = {
        "BayesianFit": "_bayes.result",
        "Bootstrap": "_quantile.bootstrap",
        "BootstrapWarning": "_quantile.bootstrap",
        "CensoredFit": "_censored.result",
        "CenteredIsotonicRegression": "_isotonic.estimators",
        "CollinearityWarning": "_quantile.regression",
        "ConformalQuantileRegressor": "_conformal.estimator",
        "ConvergenceWarning": "_bayes.mixing",
        "DoseResponse": "_isotonic.dose",
        "Effects": "_sparse.effects",
        "EfficientFit": "_efficient.result",
        "FailedFitWarning": "_quantile.many",
        "HypothesisTest": "_inference.hypothesis",
        "IdentificationWarning": "_censored.fit",
        "InferenceWarning": "_inference.findings",
        "IsotonicCurve": "_isotonic.curve",
        "IsotonicRegression": "_isotonic.estimators",
        "IsotonicSurface": "_isotonic.partial_surface",
        "LassoPath": "_restricted.path",
        "PreprocessingSolver": "_quantile.method",
        "QuantileFit": "_quantile.result",
        "QuantileFits": "_quantile.many_result",
        "QuantileForestRegressor": "_forest.estimator",
        "QuantileProcess": "_quantile.process",
        "QuantileRegressor": "_quantile.estimator",
        "QuantileRegressorCV": "_restricted.validated",
        "QuantileSpline": "_spline.result",
        "RestrictedFit": "_restricted.result",
        "SparseFit": "_sparse.result",
        "Summary": "_inference.summary",
        "bayesian_quantile_regression": "_bayes.fit",
        "censored_quantile_regression": "_censored.fit",
        "dose_response": "_isotonic.dose",
        "efficient_quantile_regression": "_efficient.fit",
        "isotonic_curve": "_isotonic.curve_fit",
        "isotonic_regression": "_isotonic.regression",
        "isotonic_regression_dag": "_isotonic.partial",
        "isotonic_regression_grid": "_isotonic.partial",
        "isotonic_surface": "_isotonic.partial_surface",
        "lasso_path": "_restricted.path",
        "nested_test": "_inference.nested",
        "pinball_loss": "_quantile.loss",
        "pivotal_penalty": "_restricted.pivotal",
        "quantile": "_quantile.sample",
        "quantile_process": "_quantile.process",
        "quantile_regression": "_quantile.regression",
        "quantile_regression_many": "_quantile.many",
        "quantile_spline": "_spline.fit",
        "rearrange": "_quantile.prediction",
        "rq": "_quantile.formula",
        "unimodal_regression": "_isotonic.regression",
    }
    __all__ = sorted([*_MODULES, "SolverError", "datasets"])

    def __getattr__(name: str) -> object:
        if name == "__version__":
            return import_module("importlib.metadata").version("taufit")
        if name not in _MODULES:
            raise AttributeError(f"module 'taufit' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"taufit.{_MODULES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
