"""Confidence intervals by inverting the rank-score test."""

from importlib import import_module

import numpy as np

from taufit import _core
from taufit._base.progress import reporting
from taufit._base.types import Floats
from taufit._inference.bands import critical_value
from taufit._input.data import Data
from taufit._model.model import Model
from taufit._training.base import Training
from taufit._training.memory import totals


def rank_intervals(
    model: Model, training: Training, level: float, iid: bool, threads: int | None, progress: object
) -> tuple[Floats, Floats, Floats]:
    """Return the lower bounds, upper bounds and p-values, each of shape (levels, coefficients).

    A bound is infinite if the test rejects no value on that side. The p-value is that of the same
    test at 0. All three are NaN for an aliased column.
    """
    data, proof = training.solved("fit.summary")
    df = residual_df(model, data)
    cutoff = critical_value(level, df)
    with reporting(progress, model.coef.size, "coefficient") as report:
        table = _core.rank_intervals(proof, *data.arrays, cutoff, iid, threads, report)
    lower, upper, squares = table.reshape(3, *model.coef.shape)
    return lower, upper, 2.0 * import_module("scipy.special").stdtr(df, -np.sqrt(squares))


def residual_df(model: Model, data: Data) -> int:
    """Return the rows of positive weight less the free coefficients, or raise if none are left."""
    if (rows := totals(data).rows) <= model.rank:
        raise ValueError(
            f"rank scores need more rows than coefficients, but the fit has {rows} row(s) of "
            f"positive weight and {model.rank} coefficient(s)"
        )
    return rows - model.rank
