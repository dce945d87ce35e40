"""The moment conditions ``sum w (tau - [y < x'b + d'a]) (x, e) = 0``, and the first stage.

e is the least-squares projection of d on the instruments, with x partialled out of both.
"""

from typing import NamedTuple

import numpy as np

from taufit import _core
from taufit._base.options import Options
from taufit._base.stepwise import lengths
from taufit._base.types import Floats
from taufit._estimators.linear.solve import solve_plain
from taufit._fit.given import of_arrays
from taufit._input.data import Data, Table, column_names
from taufit._training.exact import Dense

# What is left of a column beside others is rounding, below this share of its length.
_DEPENDENT = 1e-9
# The interquartile range of a standard normal variable.
_NORMAL_RANGE = 1.349


class Problem(NamedTuple):
    """Finite rows. The columns of x are independent, and so are those of (x, d) and of (x, z)."""

    y: Floats
    # Without the intercept's column.
    x: Floats
    d: Floats
    z: Floats
    weights: Floats
    intercept: bool
    threads: int | None

    @property
    def exogenous(self) -> Floats:
        """The columns of x, after the intercept's."""
        return np.column_stack([np.ones((len(self.y), int(self.intercept))), self.x])

    def basis(self, columns: Floats) -> Floats:
        """Return columns with the same span, orthonormal under the weights."""
        triangle = np.linalg.qr(columns * np.sqrt(self.weights)[:, None], mode="r")
        return np.asarray(columns @ np.linalg.inv(triangle))

    def projected(self, values: Floats, basis: Floats) -> Floats:
        """Return the least-squares fit of each column of ``values`` on a `basis`."""
        return np.asarray(basis @ ((basis.T * self.weights) @ values))

    def first_stage(self) -> "FirstStage":
        """Partial x out of d and z, and project the one on the other."""
        basis = self.basis(np.column_stack([self.exogenous, self.z]))
        x, z = np.hsplit(basis, [self.intercept + self.x.shape[1]])
        d = self.d - self.projected(self.d, x)
        return FirstStage(x, z, d, self.projected(d, z))

    def fit(
        self, response: Floats, extra: Floats, levels: list[float]
    ) -> "_core.Fitted[_core.Proof]":
        """Return the exact fit of a response on x and ``extra`` columns."""
        options = Options(levels, self.intercept, self.threads)
        return _core.fit(self.rows(response, extra), options)

    def rows(self, response: Floats, extra: Floats) -> Data:
        """Return the data of that fit."""
        columns = [*self.x.T, *extra.T]
        table = Table.of_columns(columns, column_names(None, len(columns)), len(response), "X")
        return Data(table, response, None if np.ptp(self.weights) == 0 else self.weights)

    def quantile_fit(
        self, a: Floats, extra: Floats, tau: float
    ) -> "tuple[Dense, _core.Fitted[_core.Proof]]":
        """Return the fit of y - d a on x and ``extra`` columns, ready for its standard errors."""
        given = of_arrays(self.rows(self.y - self.d @ a, extra), self.intercept)
        return solve_plain(given, tau, "auto", self.threads, None, None)

    def spread(self, residuals: Floats) -> float:
        """Return a standard deviation that outliers do not move, and that is never 0."""
        low, high = _core.sample_quantiles(residuals, self.weights, np.array([0.25, 0.75]), 1)
        mean = np.average(np.abs(residuals), weights=self.weights)
        return float((high - low) / _NORMAL_RANGE if high - low > _DEPENDENT * mean else mean) or 1

    def deviations(self, columns: Floats) -> Floats:
        """Return the root mean square of each column."""
        return lengths(columns.T * np.sqrt(self.weights / self.weights.sum()))


class FirstStage(NamedTuple):
    """The least-squares regression of d on x and the instruments."""

    # Orthonormal bases of x with the intercept, and of what the instruments add to it.
    x: Floats
    z: Floats
    # What x leaves of d, and the part of that which the instruments explain.
    d: Floats
    e: Floats


def is_relevant(problem: Problem, first: FirstStage) -> bool:
    """Return whether the instruments move every combination of the endogenous variables."""
    correlations = (first.z.T * problem.weights) @ problem.basis(first.d)
    return bool(np.linalg.svd(correlations, compute_uv=False).min() > _DEPENDENT)


class Solution(NamedTuple):
    """What was found at one level."""

    # The coefficients of the intercept, x and d, or NaN.
    coef: Floats
    # Roots x endogenous variables.
    roots: Floats
    bandwidth: float = 0.0
