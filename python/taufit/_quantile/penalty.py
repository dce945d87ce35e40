"""An L1 penalty as extra rows of an ordinary quantile regression."""

import numpy as np
from numpy.typing import NDArray

from taufit._input.arguments import as_levels
from taufit._input.data import Data, column_names
from taufit._memory import allocate
from taufit._quantile.loss import mean_losses
from taufit._quantile.method import as_method
from taufit._quantile.regression import solve
from taufit._quantile.sample import quantile


def solve_penalised(
    data: Data, tau: object, alpha: float, intercept: bool, method: object
) -> NDArray[np.float64]:
    """Return the coefficients that minimise the weighted mean loss plus ``alpha * sum(|slopes|)``.

    The check losses of u and -u add up to ``abs(u)``, so each slope gets two rows with response 0.
    Those rows have no intercept, which therefore becomes a column.
    """
    levels, single = as_levels(tau)
    as_method(method)
    # This pass names any bad value while the rows and columns are still the user's.
    mean_losses(data, [0.5] * data.x.columns)
    penalised, kept, centres = _with_penalty_rows(data, alpha, intercept)
    coef = np.zeros((len(levels), intercept + data.x.columns))
    if kept:
        fit = solve(penalised, levels, False, method, None, stacklevel=4)
        slopes = fit.coef[:, intercept:].copy()
        # A slope whose penalty row is interpolated is 0, whatever rounding left of it.
        level, place = np.nonzero(fit.basis >= data.x.rows)
        slopes[level, (fit.basis[level, place] - data.x.rows) % len(kept)] = 0.0
        coef[:, np.add(kept, intercept)] = slopes
        if intercept:
            coef[:, 0] = fit.coef[:, 0] - slopes @ centres
    elif intercept:
        coef[:, 0] = quantile(data.y, levels, weights=data.weights)
    return coef[0] if single else coef


def _with_penalty_rows(
    data: Data, alpha: float, intercept: bool
) -> tuple[Data, list[int], list[float]]:
    """Return the ordinary problem, the columns of X that it holds, and their centres.

    Columns are centred on their medians, or one far from 0 would look like the intercept. A slope
    changes the mean loss at a rate below its column's mean absolute value, so a column whose mean
    is at most ``alpha`` has slope 0 and is left out. That caps the penalty too.
    """
    rows, columns, values = data.x.rows, data.x.columns, data.x.values
    weights = np.ones(rows) if data.weights is None else data.weights.astype(np.float64)
    weights = np.ldexp(weights, -np.frexp(weights.max())[1])
    total = weights.sum()
    shares = weights / total

    x = allocate((intercept + columns, rows + 2 * columns), "X with the rows of the penalty").T
    x[:rows, :intercept] = 1.0
    kept: list[int] = []
    centres, sizes = [], []
    for position, column in enumerate(values if isinstance(values, list) else values.T):
        copy = x[:rows, intercept + len(kept)]
        copy[:] = column
        centre = quantile(copy, 0.5, weights=data.weights) if intercept else 0.0
        copy -= centre
        if (size := np.einsum("i,i", np.abs(copy), shares)) > alpha:
            kept.append(position)
            centres.append(centre)
            sizes.append(size)

    # A penalty row is as large as its column's other entries, and its weight makes up for that.
    x = x[: rows + 2 * len(kept), : intercept + len(kept)]
    axes = np.diag(sizes)
    x[rows:, :intercept] = 0.0
    x[rows:, intercept:] = np.vstack([axes, -axes])
    penalties = np.tile(alpha / np.array(sizes) * total, 2)
    y = np.concatenate([data.y, np.zeros(len(penalties))])
    penalised = Data(x, y, np.concatenate([weights, penalties]))
    names = column_names(data.x.names, columns)
    penalised.x.names = ["Intercept"] * intercept + [names[position] for position in kept]
    return penalised, kept, centres
