"""An L1 penalty as extra rows of an ordinary quantile regression."""

import numpy as np

from taufit._input.data import Data
from taufit._memory import allocate


def with_penalty_rows(data: Data, alpha: float, intercept: bool) -> Data:
    """Return a copy whose loss gains ``alpha * sum(weights) * sum(abs(slopes))`` at every level.

    The check losses of u and -u add up to ``abs(u)``, so each slope gets two rows with response 0.
    Those rows have no intercept, which therefore becomes a column: the last, so that an error names
    the rows and columns as the user has them.
    """
    rows, columns = data.x.rows, data.x.columns
    shape = (columns + intercept, rows + 2 * columns)
    x = allocate(shape, "X with the rows of the penalty").T
    values = data.x.values
    for position, column in enumerate(values if isinstance(values, list) else values.T):
        x[:rows, position] = column
    x[:rows, columns:] = 1.0
    axes = np.eye(columns, columns + intercept)
    x[rows:] = np.vstack([axes, -axes])

    weights = np.ones(len(x))
    if data.weights is not None:
        weights[:rows] = data.weights
    with np.errstate(invalid="ignore"):  # the core names the bad weight
        weights[rows:] = alpha * weights[:rows].sum()
    y = np.concatenate([data.y, np.zeros(2 * columns)])
    penalised = Data(x, y, weights, weights_name=data.weights_name)
    penalised.x.names = data.x.names
    return penalised
