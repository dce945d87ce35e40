"""Confidence intervals for fitted quantiles."""

from typing import Any

import numpy as np

from taufit._base.refusal import refuse
from taufit._base.types import Floats
from taufit._inference.bands import prediction_errors
from taufit._inference.combinations import (
    critical_values,
    degrees_by_level,
    degrees_of_coefficients,
)
from taufit._inference.estimate import Errors
from taufit._input.data import Table
from taufit._input.finite import columns_of
from taufit._model.model import Model


def quantile_interval(
    model: Model, errors: Errors, X: Any, threads: int | None
) -> tuple[Floats, Floats]:
    """Return the lower and upper ends; see `Summary.quantile_interval`."""
    errors.covariance.require_joint()
    if model.effects:
        refuse("quantile_interval", "with fixed effects, whose own errors are not estimated")
    intercept, withheld = model.schema.intercept, errors.findings.missing & ~model.aliased_mask

    def half_widths(x: Table) -> Floats:
        x = x.dense()
        half = prediction_errors(x, errors.covariance.roots, withheld, intercept, threads)
        half *= critical_values(errors.confidence, _degrees(errors, x, intercept)).T
        return half

    new, count = model.schema.read(X), len(model.levels)
    centre = new.filled(lambda x: model.at(x, False, threads), count)
    half = new.filled(half_widths, count)
    levels = 0 if model.single else slice(None)
    return (centre - half)[:, levels], (centre + half)[:, levels]


def _degrees(errors: Errors, x: Table, intercept: bool) -> Floats:
    """Return levels x rows degrees of freedom, or levels x 1 if the method has one for all rows."""
    own = degrees_of_coefficients(errors)
    if (own == own[:, :1]).all():
        return own[:, :1]
    columns = [np.broadcast_to(1.0, x.rows)] * intercept + columns_of(x)
    return degrees_by_level(
        errors, x.rows, lambda run: np.array([column[run] for column in columns], np.float64).T
    )
