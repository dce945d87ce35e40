"""Any library's quantile models: setting their levels, fitting them and reading their bounds."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from taufit._base.types import Floats
from taufit._input.data import Table
from taufit._input.finite import finite_columns
from taufit._sample.rearrange import rearrange
from taufit._sklearn.base import QuantileEstimator, fitted_levels_of
from taufit._sklearn.conformal.levels import LevelParameter
from taufit._sklearn.wrapped import fit_weighted


def at_levels(estimator: Any, parameter: LevelParameter, taus: list[float]) -> list[Any]:
    """Return unfitted copies that predict the levels between them: one if it takes several."""
    several = len(taus) > 1 and isinstance(_last_step(estimator), QuantileEstimator)
    values = [taus] if several else taus
    return [clone(estimator).set_params(**parameter.at(value)) for value in values]


def fit_all(models: list[Any], X: Any, y: Any, weights: Any) -> list[Any]:
    """Fit each model, with the weights if there are any."""
    for model in models:
        fit_weighted(model, X, y, weights)
    return models


def fitted_levels(models: list[Any]) -> list[float] | None:
    """Return the rising levels that fitted models predict, if they are all taufit's."""
    steps = [_last_step(model) for model in models]
    if all(isinstance(step, QuantileEstimator) for step in steps):
        return sorted(tau for step in steps for tau in fitted_levels_of(step))
    return None


def quantiles(models: list[Any], X: Any) -> NDArray[np.float64]:
    """Return the models' predictions side by side, with each row sorted."""
    tables = [Table(model.predict(X), "the estimator's prediction") for model in models]
    return rearrange(np.column_stack([one for table in tables for one in finite_columns(table)]))


def _last_step(model: Any) -> Any:
    if isinstance(model, FrozenEstimator):
        return _last_step(model.estimator)
    return _last_step(model[-1]) if isinstance(model, Pipeline) else model


def bounds_of(predicted: Floats, taus: list[float] | None, levels: list[float]) -> Floats:
    """Return sides x levels x rows: the columns nearest each level's tails.

    They are the outermost if the columns' ``taus`` are unknown.
    """
    if taus is None or len(taus) <= 3:
        columns = np.repeat([[0], [-1]], len(levels), axis=1)
    else:
        columns = np.abs((1 + np.outer([-1, 1], levels))[..., None] / 2 - taus).argmin(axis=-1)
    return predicted.T.take(columns, axis=0)


def held_bounds(
    models: list[Any], X: Any, rows: int, taus: list[float] | None, levels: list[float]
) -> Floats:
    """Return `bounds_of` the models' predictions at X, which has this many rows or none."""
    if not rows:
        return np.empty((2, len(levels), 0))
    if len(predicted := quantiles(models, X)) != rows:
        raise ValueError(f"the estimator predicted {len(predicted)} rows, but y has {rows}")
    return bounds_of(predicted, taus, levels)
