"""Where each library's quantile models keep their level."""

import re
from typing import Any, NamedTuple

from sklearn.pipeline import Pipeline

from taufit._input.arrays import is_instance

# Names that mean the level wherever they appear. "alpha" is not one: it is more often a penalty.
_LEVEL_NAMES = ("tau", "quantile", "quantile_alpha", "default_quantiles")
_LOSS_NAMES = ("loss", "objective", "strategy")
_LIGHTGBM_LOSS_NAMES = ("objective", "objective_type", "app", "application", "loss")
_CATBOOST_LOSS_NAMES = ("loss_function", "objective")


class LevelParameter(NamedTuple):
    """The name that ``set_params`` takes, and the text around the level if it is set as text."""

    name: str
    template: str | None = None

    def at(self, tau: Any) -> dict[str, Any]:
        """Return the argument of ``set_params`` for this level."""
        return {self.name: tau if self.template is None else self.template.format(tau)}


def level_parameter(estimator: Any) -> LevelParameter:
    """Return the one parameter that sets the level of what the estimator predicts."""
    found = _candidates(estimator)
    if len(found) > 1:
        names = [one.name for one in found]
        raise ValueError(f"any of {names} could set the level; name one with level_parameter")
    if not found:
        while isinstance(estimator, Pipeline):
            estimator = estimator[-1]
        raise ValueError(
            f"cannot find the quantile level of {type(estimator).__name__}. Give it a quantile "
            "loss if it has one (loss='quantile', or objective='quantile' in LightGBM and "
            "'reg:quantileerror' in XGBoost), name its level with level_parameter, pass a "
            "(lower, upper) pair of estimators, or set prefit=True if it is fitted"
        )
    return found[0]


def _candidates(estimator: Any) -> list[LevelParameter]:
    """Return the model's own, or else those of the models that it wraps; never a transformer's."""
    if isinstance(estimator, Pipeline):
        inner = dict(estimator.steps[-1:])
    else:
        inner = estimator.get_params(deep=False)
        if own := _own(estimator, inner):
            return own
    return [
        found._replace(name=f"{key}__{found.name}")
        for key, model in inner.items()
        if hasattr(model, "get_params") and hasattr(model, "predict")
        for found in _candidates(model)
    ]


def _own(model: Any, parameters: dict[str, Any]) -> list[LevelParameter]:
    def losses(names: tuple[str, ...]) -> list[str]:
        return [str(parameters[name]) for name in names if parameters.get(name) is not None]

    # The boosting libraries list their level among the parameters only once it has been set.
    if is_instance(model, "lightgbm", "LGBMModel"):
        return [LevelParameter("alpha")] * (set(losses(_LIGHTGBM_LOSS_NAMES)) == {"quantile"})
    if is_instance(model, "xgboost", "XGBModel"):
        return [LevelParameter("quantile_alpha")] * (losses(_LOSS_NAMES) == ["reg:quantileerror"])
    if is_instance(model, "catboost", "CatBoost"):
        return _in_catboost_loss(parameters)
    if (named := losses(_LOSS_NAMES)) and not any("quantile" in loss for loss in named):
        return []
    if is_instance(model, "sklearn.ensemble", "GradientBoostingRegressor"):
        return [LevelParameter("alpha")]
    return [LevelParameter(name) for name in _LEVEL_NAMES if name in parameters]


def _in_catboost_loss(parameters: dict[str, Any]) -> list[LevelParameter]:
    """Return the level in a loss such as "Quantile:alpha=0.1;delta=0.01", with the rest kept."""
    found = []
    for name in _CATBOOST_LOSS_NAMES:
        loss, *options = re.split("[:;]", str(parameters.get(name)))
        if loss in ("Quantile", "MultiQuantile"):
            kept = [option for option in options if not option.startswith("alpha=")]
            found.append(LevelParameter(name, ";".join(["Quantile:alpha={}", *kept])))
    return found
