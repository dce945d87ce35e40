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

    taus: list[float]
    # Levels x 1 x p x p for the rows' shares of H. Levels x sources x p x p for the shares of the
    # meat: by rows, then by each clustering variable or by runs of time. The noisiest counts.
    bread: Floats
    meat: Floats
    # Levels x p: the part of each coefficient's meat that is a sum of products of scores.
    summed: Floats

    def of_coefficients(self) -> Floats:
        """Return the degrees of freedom of each coefficient, as levels x p."""
        return _reciprocal(_diagonal(self.bread)[:, 0] + _diagonal(self.meat).max(axis=1))

    def of_each(self, shares: Floats) -> Floats:
        """Return those of combinations with these `shares_of`."""
        bread, meat = self._across_levels(_single(self.bread, shares), _single(self.meat, shares))
        return _reciprocal(bread + meat)

    def of_test(self, shares: Floats, t_values: Floats, of_meat: float) -> tuple[float, float]:
        """Return the factor on a Wald statistic, and its denominator's degrees of freedom.

        The restrictions have these `shares_of` and ``t_values``, and the part ``of_meat`` of their
        covariance comes from the meat. As in Hotelling's test, each after the first uses up a
        degree of freedom of what is `summed`. The factor is 0 if none is left.
        """
        count, mean = len(shares), shares.mean(axis=0)
        pooled = (_pooled(noise, mean, count) for noise in (self.bread, self.meat))
        (bread,), (meat,) = self._across_levels(*pooled)
        left = 1 / meat - (count - 1) * of_meat * np.sum(mean * self.summed)
        if count > 1 and left < 1:
            return 0.0, FEWEST
        # A statistic that is large through one noisy restriction has the tail of that one's t.
        departing = np.sum(unit_rows(t_values)[0] ** 2 / self.of_each(shares))
        return float(left * meat), float(max(1 / max(bread + 1 / left, departing), FEWEST))

    def _across_levels(self, bread: Floats, meat: Floats) -> tuple[Floats, Floats]:
        """Return the noise of each combination, from its roots as combinations x sources x levels.

        The rows near two fits are the same by about the square of the correlation of the levels'
        scores. A row weighs most in the meat of a level if it lies in that level's tail, so two
        meats share their rows by about that correlation. Other sources are the same at every level.
        """
        odds = np.divide(self.taus, np.subtract(1, self.taus))
        overlap = np.minimum.outer(odds, odds) / np.maximum.outer(odds, odds)
        by_rows = (meat[:, 0] @ np.sqrt(overlap) * meat[:, 0]).sum(axis=1)
        by_others = meat[:, 1:].sum(axis=2).max(axis=1, initial=0.0) ** 2
        return (bread @ overlap * bread).sum(axis=(1, 2)), np.maximum(by_rows, by_others)


def shares_of(contrasts: Floats, errors: Floats) -> Floats:
    """Return what each coefficient adds to each of combinations x levels x p, as shares of 1."""
    terms = (contrasts * errors).reshape(len(contrasts), errors.size)
    return (unit_rows(terms)[0] ** 2).reshape(contrasts.shape)


def _diagonal(noise: Floats) -> Floats:
    return np.diagonal(noise, axis1=2, axis2=3)


def _reciprocal(noise: Floats) -> Floats:
    return np.maximum(1 / np.maximum(noise, np.finfo(np.float64).eps), FEWEST)


def _single(noise: Floats, shares: Floats) -> Floats:
    """Return the roots of the noise of combinations, were their terms to rest on the same rows."""
    return np.asarray(np.einsum("ckj,ksj->csk", shares, np.sqrt(_diagonal(noise))))


def _pooled(noise: Floats, shares: Floats, count: int) -> Floats:
    """Return the same for the mean of ``count`` combinations, which is less noisy than one."""
    mixed = np.einsum("ki,ksij,kj->sk", shares, noise, shares)
    return np.asarray(np.sqrt(mixed + (_single(noise, shares[None]) ** 2 - mixed) / count))
