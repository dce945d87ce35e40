"""Exact quantile regression and isotonic regression on a Rust core.

Examples
--------
>>> import taufit as tf
>>> engel = tf.datasets.load_engel()
>>> tf.quantile_regression(engel.data, engel.target, 0.5).coef.round(3).tolist()
[81.482, 0.56]
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from taufit import _core
from taufit import datasets as datasets
from taufit._base import threads as _threads  # noqa: F401
from taufit._core import SolverError as SolverError

__version__ = _core.VERSION


class _FormerModules:
    """Finds the private modules that pickles from 0.1.0 name. It is asked only after all others."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> Any:
        if name.startswith("taufit._"):
            return import_module("taufit._migration").find_spec(name)
        return None


sys.meta_path.append(_FormerModules)

# Each name loads its module on first use, so that nobody waits for features that they do not call,
# or for scikit-learn. Type checkers read the first list and Python the second; a test pairs them.
if TYPE_CHECKING:
    from taufit._base.refusal import NotOfferedError as NotOfferedError
    from taufit._base.saved import from_json as from_json
    from taufit._base.warnings import BootstrapWarning as BootstrapWarning
    from taufit._base.warnings import CollinearityWarning as CollinearityWarning
    from taufit._base.warnings import ConvergenceWarning as ConvergenceWarning
    from taufit._base.warnings import FailedFitWarning as FailedFitWarning
    from taufit._base.warnings import IdentificationWarning as IdentificationWarning
    from taufit._base.warnings import InferenceWarning as InferenceWarning
    from taufit._base.warnings import SupportWarning as SupportWarning
    from taufit._estimators.additive.result import AdditiveFit as AdditiveFit
    from taufit._estimators.additive.summary import AdditiveSummary as AdditiveSummary
    from taufit._estimators.batch.estimator import (
        quantile_regression_many as quantile_regression_many,
    )
    from taufit._estimators.batch.result import QuantileFits as QuantileFits
    from taufit._estimators.bayes.estimator import (
        bayesian_quantile_regression as bayesian_quantile_regression,
    )
    from taufit._estimators.bayes.result import BayesianFit as BayesianFit
    from taufit._estimators.censored.estimator import CensoredFit as CensoredFit
    from taufit._estimators.censored.estimator import (
        censored_quantile_regression as censored_quantile_regression,
    )
    from taufit._estimators.decomposition.estimator import decompose as decompose
    from taufit._estimators.decomposition.result import Decomposition as Decomposition
    from taufit._estimators.decomposition.result import QuantileEffect as QuantileEffect
    from taufit._estimators.efficient.estimator import EfficientFit as EfficientFit
    from taufit._estimators.efficient.estimator import (
        efficient_quantile_regression as efficient_quantile_regression,
    )
    from taufit._estimators.grouped.member import GroupFit as GroupFit
    from taufit._estimators.grouped.result import GroupedFits as GroupedFits
    from taufit._estimators.instruments.estimator import (
        iv_quantile_regression as iv_quantile_regression,
    )
    from taufit._estimators.instruments.result import IVFit as IVFit
    from taufit._estimators.instruments.weak import ConfidenceSet as ConfidenceSet
    from taufit._estimators.lasso.path import LassoPath as LassoPath
    from taufit._estimators.lasso.path import lasso_path as lasso_path
    from taufit._estimators.lasso.pivotal import pivotal_penalty as pivotal_penalty
    from taufit._estimators.linear.method import PreprocessingSolver as PreprocessingSolver
    from taufit._estimators.linear.restricted import RestrictedFit as RestrictedFit
    from taufit._estimators.linear.sparse import SparseFit as SparseFit
    from taufit._estimators.moments.location_scale import LocationScaleFit as LocationScaleFit
    from taufit._estimators.moments.location_scale import (
        location_scale_quantile_regression as location_scale_quantile_regression,
    )
    from taufit._estimators.moments.unconditional import UnconditionalFit as UnconditionalFit
    from taufit._estimators.moments.unconditional import (
        unconditional_quantile_regression as unconditional_quantile_regression,
    )
    from taufit._estimators.nonlinear.estimator import (
        nonlinear_quantile_regression as nonlinear_quantile_regression,
    )
    from taufit._estimators.nonlinear.result import NonlinearFit as NonlinearFit
    from taufit._estimators.nonlinear.result import NonlinearSummary as NonlinearSummary
    from taufit._estimators.process import QuantileProcess as QuantileProcess
    from taufit._estimators.process import quantile_process as quantile_process
    from taufit._estimators.regression import quantile_regression as quantile_regression
    from taufit._estimators.regression import rq as rq
    from taufit._estimators.rolling.estimator import (
        rolling_quantile_regression as rolling_quantile_regression,
    )
    from taufit._estimators.rolling.result import RollingFit as RollingFit
    from taufit._estimators.spline.estimator import quantile_spline as quantile_spline
    from taufit._estimators.spline.result import QuantileSpline as QuantileSpline
    from taufit._fit.exact import QuantileFit as QuantileFit
    from taufit._fit.nested import nested_test as nested_test
    from taufit._inference.bootstrap import Bootstrap as Bootstrap
    from taufit._inference.hypothesis import HypothesisTest as HypothesisTest
    from taufit._inference.process_tests import ProcessTest as ProcessTest
    from taufit._inference.quantities import Estimate as Estimate
    from taufit._inference.quantities import TableColumn as TableColumn
    from taufit._inference.summary import Summary as Summary
    from taufit._isotonic.band import IsotonicBand as IsotonicBand
    from taufit._isotonic.band import isotonic_band as isotonic_band
    from taufit._isotonic.curve import IsotonicCurve as IsotonicCurve
    from taufit._isotonic.curve_fit import isotonic_curve as isotonic_curve
    from taufit._isotonic.distribution import IsotonicDistribution as IsotonicDistribution
    from taufit._isotonic.distribution import isotonic_distribution as isotonic_distribution
    from taufit._isotonic.dose import DoseResponse as DoseResponse
    from taufit._isotonic.dose import dose_response as dose_response
    from taufit._isotonic.partial import isotonic_regression_dag as isotonic_regression_dag
    from taufit._isotonic.partial import isotonic_regression_grid as isotonic_regression_grid
    from taufit._isotonic.partial_surface import IsotonicSurface as IsotonicSurface
    from taufit._isotonic.partial_surface import isotonic_surface as isotonic_surface
    from taufit._isotonic.proof import IsotonicResult as IsotonicResult
    from taufit._isotonic.regression import isotonic_regression as isotonic_regression
    from taufit._isotonic.reliability.estimator import reliability as reliability
    from taufit._isotonic.reliability.result import Reliability as Reliability
    from taufit._isotonic.unimodal import UnimodalCurve as UnimodalCurve
    from taufit._isotonic.unimodal import unimodal_curve as unimodal_curve
    from taufit._isotonic.unimodal import unimodal_regression as unimodal_regression
    from taufit._isotonic.venn_abers import VennAbers as VennAbers
    from taufit._isotonic.venn_abers import venn_abers as venn_abers
    from taufit._model.effects import Effects as Effects
    from taufit._report.forecasts import plot_coverage as plot_coverage
    from taufit._report.forecasts import plot_fan as plot_fan
    from taufit._report.table import Latex as Latex
    from taufit._sample.coverage import coverage as coverage
    from taufit._sample.loss import pinball_loss as pinball_loss
    from taufit._sample.pit import pit as pit
    from taufit._sample.quantile import quantile as quantile
    from taufit._sample.rearrange import rearrange as rearrange
    from taufit._sample.scores import crps as crps
    from taufit._sample.scores import interval_score as interval_score
    from taufit._sklearn.calibrated.estimator import CalibratedClassifier as CalibratedClassifier
    from taufit._sklearn.conformal.estimator import (
        ConformalQuantileRegressor as ConformalQuantileRegressor,
    )
    from taufit._sklearn.forest.estimator import QuantileForestRegressor as QuantileForestRegressor
    from taufit._sklearn.isotonic import CenteredIsotonicRegression as CenteredIsotonicRegression
    from taufit._sklearn.isotonic import IsotonicRegression as IsotonicRegression
    from taufit._sklearn.linear import QuantileRegressor as QuantileRegressor
    from taufit._sklearn.validated import QuantileRegressorCV as QuantileRegressorCV
else:
    _MODULES = {
        "AdditiveFit": "_estimators.additive.result",
        "AdditiveSummary": "_estimators.additive.summary",
        "BayesianFit": "_estimators.bayes.result",
        "Bootstrap": "_inference.bootstrap",
        "BootstrapWarning": "_base.warnings",
        "CalibratedClassifier": "_sklearn.calibrated.estimator",
        "CensoredFit": "_estimators.censored.estimator",
        "CenteredIsotonicRegression": "_sklearn.isotonic",
        "CollinearityWarning": "_base.warnings",
        "ConfidenceSet": "_estimators.instruments.weak",
        "ConformalQuantileRegressor": "_sklearn.conformal.estimator",
        "ConvergenceWarning": "_base.warnings",
        "Decomposition": "_estimators.decomposition.result",
        "DoseResponse": "_isotonic.dose",
        "Effects": "_model.effects",
        "EfficientFit": "_estimators.efficient.estimator",
        "Estimate": "_inference.quantities",
        "FailedFitWarning": "_base.warnings",
        "GroupFit": "_estimators.grouped.member",
        "GroupedFits": "_estimators.grouped.result",
        "HypothesisTest": "_inference.hypothesis",
        "IVFit": "_estimators.instruments.result",
        "IdentificationWarning": "_base.warnings",
        "InferenceWarning": "_base.warnings",
        "IsotonicBand": "_isotonic.band",
        "IsotonicCurve": "_isotonic.curve",
        "IsotonicDistribution": "_isotonic.distribution",
        "IsotonicRegression": "_sklearn.isotonic",
        "IsotonicResult": "_isotonic.proof",
        "IsotonicSurface": "_isotonic.partial_surface",
        "LassoPath": "_estimators.lasso.path",
        "Latex": "_report.table",
        "LocationScaleFit": "_estimators.moments.location_scale",
        "NonlinearFit": "_estimators.nonlinear.result",
        "NonlinearSummary": "_estimators.nonlinear.result",
        "NotOfferedError": "_base.refusal",
        "PreprocessingSolver": "_estimators.linear.method",
        "ProcessTest": "_inference.process_tests",
        "QuantileEffect": "_estimators.decomposition.result",
        "QuantileFit": "_fit.exact",
        "QuantileFits": "_estimators.batch.result",
        "QuantileForestRegressor": "_sklearn.forest.estimator",
        "QuantileProcess": "_estimators.process",
        "QuantileRegressor": "_sklearn.linear",
        "QuantileRegressorCV": "_sklearn.validated",
        "QuantileSpline": "_estimators.spline.result",
        "Reliability": "_isotonic.reliability.result",
        "RestrictedFit": "_estimators.linear.restricted",
        "RollingFit": "_estimators.rolling.result",
        "SparseFit": "_estimators.linear.sparse",
        "Summary": "_inference.summary",
        "SupportWarning": "_base.warnings",
        "TableColumn": "_inference.quantities",
        "UnconditionalFit": "_estimators.moments.unconditional",
        "UnimodalCurve": "_isotonic.unimodal",
        "VennAbers": "_isotonic.venn_abers",
        "bayesian_quantile_regression": "_estimators.bayes.estimator",
        "censored_quantile_regression": "_estimators.censored.estimator",
        "coverage": "_sample.coverage",
        "crps": "_sample.scores",
        "decompose": "_estimators.decomposition.estimator",
        "dose_response": "_isotonic.dose",
        "efficient_quantile_regression": "_estimators.efficient.estimator",
        "from_json": "_base.saved",
        "interval_score": "_sample.scores",
        "isotonic_band": "_isotonic.band",
        "isotonic_curve": "_isotonic.curve_fit",
        "isotonic_distribution": "_isotonic.distribution",
        "isotonic_regression": "_isotonic.regression",
        "isotonic_regression_dag": "_isotonic.partial",
        "isotonic_regression_grid": "_isotonic.partial",
        "isotonic_surface": "_isotonic.partial_surface",
        "iv_quantile_regression": "_estimators.instruments.estimator",
        "lasso_path": "_estimators.lasso.path",
        "location_scale_quantile_regression": "_estimators.moments.location_scale",
        "nested_test": "_fit.nested",
        "nonlinear_quantile_regression": "_estimators.nonlinear.estimator",
        "pinball_loss": "_sample.loss",
        "pit": "_sample.pit",
        "pivotal_penalty": "_estimators.lasso.pivotal",
        "plot_coverage": "_report.forecasts",
        "plot_fan": "_report.forecasts",
        "quantile": "_sample.quantile",
        "quantile_process": "_estimators.process",
        "quantile_regression": "_estimators.regression",
        "quantile_regression_many": "_estimators.batch.estimator",
        "quantile_spline": "_estimators.spline.estimator",
        "rearrange": "_sample.rearrange",
        "reliability": "_isotonic.reliability.estimator",
        "rolling_quantile_regression": "_estimators.rolling.estimator",
        "rq": "_estimators.regression",
        "unconditional_quantile_regression": "_estimators.moments.unconditional",
        "unimodal_curve": "_isotonic.unimodal",
        "unimodal_regression": "_isotonic.unimodal",
        "venn_abers": "_isotonic.venn_abers",
    }
    __all__ = sorted([*_MODULES, "SolverError", "datasets"])

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'taufit' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"taufit.{_MODULES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
