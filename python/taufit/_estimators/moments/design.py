"""Weighted least squares within fixed effects, for many responses on one design."""

from typing import Any, NamedTuple

import numpy as np

from taufit._base.memory import allocate
from taufit._base.stepwise import lengths, product, triangle_of
from taufit._base.types import Floats, Mask
from taufit._fit.given import Given
from taufit._input.absorb import Absorbed, as_absorbed
from taufit._input.data import Data
from taufit._input.finite import copy_columns, finite_columns, response_and_weights
from taufit._input.labels import Codes
from taufit._model.schema import Schema
from taufit._training.within import partial_out

# A column is collinear if the effects and earlier columns leave less than this share of it.
_COLLINEAR = 1e-7
# A variable is constant if its spread is less than this share of its size.
_ROUNDING = 1e-14


class Rows(NamedTuple):
    """Checked data, with its effects."""

    data: Data
    schema: Schema
    absorbed: list[Absorbed]
    threads: int | None

    @classmethod
    def of(cls, given: Given, absorb: Any, threads: int | None) -> "Rows":
        """Return the rows, having checked their values. Effects take the intercept's place."""
        if absorb is not None and given.source is not None:
            raise ValueError("absorb does not apply to a formula; write the effects after '|'")
        absorbed = (given.absorbed or []) if absorb is None else as_absorbed(absorb, given.data)
        finite_columns(given.data.x)
        schema = given.schema._replace(intercept=given.schema.intercept and not absorbed)
        return cls(given.data, schema, absorbed, threads)

    @property
    def sets(self) -> list[Codes]:
        """The rows' codes in each set of effects."""
        return [one.codes for one in self.absorbed]

    @property
    def weights(self) -> Floats:
        """The weights, having checked them and y."""
        return response_and_weights(self.data)[1]


class Design:
    """The columns of X under some weights. Rows without weight are 0 in every array of rows.

    Attributes
    ----------
    shares : ndarray of shape (n,)
        The weights, which sum to 1.
    free : ndarray of shape (p,)
        The mask of the coefficients that are not aliased.
    basis : ndarray of shape (free, n)
        Combinations of the columns less their effects, orthonormal under the weights.
    """

    def __init__(self, rows: Rows, weights: Floats) -> None:
        self.rows, self.shares, self.used = rows, weights / weights.sum(), weights > 0
        intercept, self._root = rows.schema.intercept, np.sqrt(self.shares)
        self._unused = np.flatnonzero(~self.used)
        self._has_constant = intercept or bool(rows.absorbed)
        columns = allocate((intercept + rows.schema.width, len(weights)), "the columns of X")
        columns[:intercept] = self.used
        means, sizes = np.zeros(len(columns)), np.ones(len(columns))
        copy_columns(rows.data.x, columns[intercept:])
        for j in range(intercept, len(columns)):
            means[j], sizes[j] = self._standardise(columns[j])
        if rows.absorbed and len(columns):
            partial_out(rows.sets, self.shares, columns, rows.threads)

        triangle = triangle_of((columns * self._root).T)
        self.free = _independent(triangle)
        inverse = np.asarray(np.linalg.inv(triangle_of(triangle[:, self.free])), np.float64)
        self.basis = product(inverse.T, columns if self.free.all() else columns[self.free])
        # From coordinates in the basis to coefficients, which are 0 if they are aliased.
        self._to_coef = np.zeros((len(columns), len(inverse)))
        self._to_coef[self.free] = inverse / sizes[self.free, None]
        self._to_coef[:intercept] -= means @ self._to_coef

    def fit(self, response: Any) -> "Solution":
        """Return the least squares of a value for each row."""
        left = np.array(response, np.float64)
        mean, size = self._standardise(left)
        if self.rows.absorbed:
            partial_out(self.rows.sets, self.shares, left[None], self.rows.threads)
        coordinates = self.basis @ (self.shares * left)
        coef = self._to_coef @ coordinates * size
        coef[: self.rows.schema.intercept] += mean
        left -= coordinates @ self.basis
        return Solution(coef, left * size)

    def coef(self, response: Floats) -> Floats:
        """Return the coefficients alone, which need no pass over the effects."""
        return np.asarray(self._to_coef @ (self.basis @ (self.shares * response)))

    def influence(self, residuals: Floats) -> Floats:
        """Return ``A x r`` as coefficients x rows, where ``A`` inverts the mean of ``x x'``."""
        values = product(self._to_coef, self.basis)
        values *= residuals
        return values

    def columns(self) -> Floats:
        """Return the columns that are not aliased, less their effects."""
        from_coef = np.asarray(np.linalg.inv(self._to_coef[self.free]), np.float64)
        return product(from_coef.T, self.basis)

    def _standardise(self, values: Floats) -> tuple[float, float]:
        """Centre the values if there is a constant, and scale them. Return the mean and size."""
        values[self._unused] = 0.0
        mean = float(self.shares @ values) if self._has_constant else 0.0
        values[self._unused] = mean
        values -= mean
        size = float(lengths(values * self._root))
        if size <= _ROUNDING * abs(mean):
            values[:], size = 0.0, 1.0
        values /= size
        return mean, size


class Solution(NamedTuple):
    """One least-squares fit."""

    coef: Floats
    residuals: Floats


def _independent(triangle: Floats) -> Mask:
    """Return the mask of the columns, of length 1 at most, that earlier ones do not explain."""
    left, free = triangle.copy(), np.zeros(triangle.shape[1], np.bool_)
    for j in range(len(free)):
        if (length := np.linalg.norm(left[:, j])) > _COLLINEAR:
            free[j], direction = True, left[:, j] / length
            left[:, j:] -= np.outer(direction, direction @ left[:, j:])
    return free
