"""The errors and t intervals of linear combinations of the coefficients."""

from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple

import numpy as np

from taufit._base.stepwise import lengths, product
from taufit._base.types import Floats, Mask
from taufit._inference.bands import critical_value
from taufit._inference.estimate import Errors, Intervals
from taufit._model.model import Model

# Combinations are spelled out over all levels and coefficients in blocks of about this many values.
_BLOCK_VALUES = 1 << 20


class Combinations(NamedTuple):
    """Named quantities ``matrix @ coef + offset``, with a row of the matrix for each."""

    names: list[str]
    matrix: Floats
    offset: Floats | float = 0.0
    # Whether one number was asked for, so that results have no axis for the quantities.
    scalar: bool = False


class Combined(NamedTuple):
    """Estimates and their intervals, as levels x quantities."""

    coef: Floats
    intervals: Intervals


def at_each_level(model: Model, errors: Errors, wanted: Combinations) -> Combined:
    """Return the quantities at each of the model's levels."""
    errors.covariance.require_joint()
    matrix = wanted.matrix
    std_err = np.array([lengths(product(matrix, root)) for root in errors.covariance.roots])
    std_err[errors.findings.missing @ (matrix != 0).T] = np.nan
    coef = model.coef @ matrix.T + wanted.offset
    df = degrees_by_level(errors, len(matrix), matrix.__getitem__)
    return _combined(model, errors, matrix, coef, std_err, df)


def between_levels(
    model: Model, errors: Errors, wanted: Combinations, first: int, second: int
) -> Combined:
    """Return the quantities at the level in position ``first``, less those at ``second``."""
    matrix, missing = wanted.matrix, errors.findings.missing[[first, second]].any(axis=0)
    std_err, df = np.empty((2, 1, len(matrix)))
    for i, row in enumerate(matrix):
        used = row != 0
        root = errors.covariance.joint_root(model.levels, used)
        spread = lengths(row[used] @ (root[first] - root[second]))
        std_err[0, i] = np.nan if (missing & used).any() else spread
        contrast = np.zeros((1, *model.coef.shape))
        contrast[0, first], contrast[0, second] = row, -row
        df[0, i] = errors.degrees_of_freedom(contrast)[0]
    coef = (model.coef[[first]] - model.coef[[second]]) @ matrix.T
    return _combined(model, errors, matrix, coef, std_err, df)


def degrees_by_level(errors: Errors, count: int, rows: Callable[[slice], Floats]) -> Floats:
    """Return levels x count degrees of freedom. ``rows`` gives a run of the combinations."""
    levels, width = errors.findings.missing.shape
    df = np.empty((levels, count))
    step = max(_BLOCK_VALUES // max(levels * width, 1), 1)
    for start in range(0, count, step):
        run = slice(start, min(start + step, count))
        block = rows(run)
        contrasts = np.zeros((len(block), levels, width))
        for k in range(levels):
            contrasts[:, k] = block
            df[k, run] = errors.degrees_of_freedom(contrasts)
            contrasts[:, k] = 0.0
    return df


def t_intervals(coef: Floats, std_err: Floats, df: Floats, confidence: float) -> Intervals:
    """Return the intervals, and the two-sided p-values of 0."""
    half = critical_value(confidence, df) * std_err
    with np.errstate(divide="ignore", invalid="ignore"):
        tail = import_module("scipy.special").stdtr(df, -np.abs(coef / std_err))
    return Intervals(std_err, coef - half, coef + half, 2 * tail)


def used_by(wanted: Combinations) -> Mask:
    """Return the mask of the coefficients that some quantity depends on."""
    return np.asarray(wanted.matrix.any(axis=0))


def _combined(
    model: Model, errors: Errors, matrix: Floats, coef: Floats, std_err: Floats, df: Floats
) -> Combined:
    # The 0 of a dropped column is a convention, and no estimate.
    coef[:, matrix[:, model.aliased].any(axis=1)] = np.nan
    return Combined(coef, t_intervals(coef, std_err, df, errors.confidence))
