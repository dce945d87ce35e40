"""Degrees of freedom from the noise of a sandwich, which few rows or clusters may dominate.

If the rows have the shares ``u`` of a sum, it is as noisy as the mean of ``1 / sum u^2`` of them.
A combination of coefficients is taken to draw on the rows as those coefficients do, in proportion
to what each adds to its variance. That is exact for one coefficient, and needs no rows.
"""

from typing import NamedTuple

import numpy as np

from taufit._base.stepwise import unit_rows
from taufit._base.types import Floats

# With fewer degrees of freedom, t has tails so heavy that an interval says nothing.
FEWEST = 2.0


class Noise(NamedTuple):
    """For two coefficients at one level, the sum of the products of their shares."""

    # Levels x 1 x p x p for the rows' shares of H. Levels x sources x p x p for the shares of the
    # meat, by rows and by each clustering variable; the noisiest of these sources counts.
    bread: Floats
    meat: Floats

    def of_coefficients(self) -> Floats:
        """Return the degrees of freedom of each coefficient, as levels x p."""
        return _reciprocal(_diagonal(self.bread)[:, 0] + _diagonal(self.meat).max(axis=1))

    def of_each(self, shares: Floats) -> Floats:
        """Return those of combinations with these `shares_of`."""
        return _reciprocal(_single(self.bread, shares) + _single(self.meat, shares))

    def of_test(self, shares: Floats, count: int, summed: float) -> tuple[float, float]:
        """Return the factor on a Wald statistic, and its denominator's degrees of freedom.

        The ``count`` restrictions have these mean shares. As in Hotelling's test, each after the
        first uses up a degree of freedom, but only for the part ``summed`` of the covariance that
        is a sum of products of scores. The factor is 0 if none is left.
        """
        bread, meat = (_pooled(noise, shares, count) for noise in self)
        left = 1 / meat - (count - 1) * summed
        if count > 1 and left < 1:
            return 0.0, FEWEST
        return left * meat, max(1 / (bread + 1 / left), FEWEST)


def shares_of(contrasts: Floats, errors: Floats) -> Floats:
    """Return what each coefficient adds to each of combinations x levels x p, as shares of 1."""
    terms = (contrasts * errors).reshape(len(contrasts), errors.size)
    return (unit_rows(terms)[0] ** 2).reshape(contrasts.shape)


def _diagonal(noise: Floats) -> Floats:
    return np.diagonal(noise, axis1=2, axis2=3)


def _reciprocal(noise: Floats) -> Floats:
    return np.maximum(1 / np.maximum(noise, np.finfo(np.float64).eps), FEWEST)


def _single(noise: Floats, shares: Floats) -> Floats:
    """Return the noise of each combination, were its coefficients to rest on the same rows."""
    roots: Floats = np.einsum("ckj,ksj->cs", shares, np.sqrt(_diagonal(noise)))
    return np.asarray(roots.max(axis=1) ** 2)


def _pooled(noise: Floats, shares: Floats, count: int) -> float:
    """Return the noise of the mean of ``count`` combinations, which is less than that of one."""
    mixed = np.sqrt(np.einsum("ki,ksij,kj->ks", shares, noise, shares)).sum(axis=0).max() ** 2
    return float(mixed + (_single(noise, shares[None])[0] - mixed) / count)
