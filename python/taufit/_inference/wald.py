"""Wald tests of linear restrictions, at one level or across several."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit._base.stepwise import lengths, product, unit_rows, whitened
from taufit._base.types import Floats
from taufit._inference.estimate import Errors
from taufit._inference.freedom import shares_of
from taufit._inference.hypothesis import HypothesisTest, f_test, level_labels
from taufit._inference.restrictions import as_restrictions
from taufit._model.model import Model

# Restrictions whose correlations have a singular value below this are dependent.
_DEPENDENT = 1e-13


class _Statistic(NamedTuple):
    """A statistic that has an F distribution, with the degrees of freedom of its denominator."""

    value: float
    df: float


@dataclass
class Wald:
    """The tests of one summary."""

    model: Model
    errors: Errors

    def linear(self, restrictions: Any, values: Any, joint: bool) -> HypothesisTest:
        """Test ``R b = values``; see `Summary.wald_test`."""
        model = self.model
        count, width = model.coef.shape
        matrix, right = as_restrictions(restrictions, values, model.names, count)
        if joint and matrix.shape[1] == width:
            matrix, right = np.kron(np.eye(count), matrix).astype(float), np.tile(right, count)
        used = matrix.any(axis=0).reshape(-1, width)
        self._require(used)
        covariance, df = self.errors.covariance, self.errors.df
        errors, rows = lengths(covariance.roots), len(matrix)
        if len(used) > 1:
            columns = used.any(axis=0)
            root = covariance.joint_root(model.levels, columns)
            root = product(matrix[:, np.tile(columns, count)], root.reshape(-1, root.shape[2]))
            shares = shares_of(matrix.reshape(rows, count, width), errors)
            found = self._test(matrix @ model.coef.ravel() - right, root, count, shares, df)
            return _result("Wald test", [found], rows, None)
        each = []
        for k, (coef, root) in enumerate(zip(model.coef, covariance.roots, strict=True)):
            shares = np.zeros((rows, count, width))
            shares[:, k] = shares_of(matrix, errors[k])
            each.append(self._test(matrix @ coef - right, product(matrix, root), 1, shares, df))
        return _result("Wald test", each, rows, None if joint else level_labels(model))

    def equal_slopes(self, chosen: list[int], joint: bool) -> HypothesisTest:
        """Test the differences between adjacent levels. A classical ``df`` is that of R."""
        model, count = self.model, len(self.model.levels)
        slopes = ~model.aliased_mask & np.isin(np.arange(len(model.names)), chosen)
        slopes[0] &= not model.schema.intercept
        if count < 2 or not slopes.any():
            raise ValueError("a test of equal slopes needs a fit with a slope and several levels")
        self._require(slopes[None], " Choose the slopes to test with terms.")
        steps = np.diff(model.coef[:, slopes], axis=0)
        root = np.diff(self.errors.covariance.joint_root(model.levels, slopes), axis=0)
        tested, errors = steps.size if joint else count - 1, self.errors
        df = errors.df if errors.clusters else errors.observations * count - tested
        columns, sizes = np.flatnonzero(slopes).tolist(), lengths(errors.covariance.roots)

        def shares(j: int) -> Floats:
            contrasts = np.zeros((count - 1, *sizes.shape))
            contrasts[..., j] = np.diff(np.eye(count), axis=0)
            return shares_of(contrasts, sizes)

        name = "Wald test of equal slopes"
        if joint:
            together = np.stack([*map(shares, columns)], axis=1).reshape(tested, *sizes.shape)
            found = self._test(steps.ravel(), root.reshape(tested, -1), count, together, df)
            return _result(name, [found], tested, None)
        each = [
            self._test(steps[:, i], root[:, i], count, shares(j), df) for i, j in enumerate(columns)
        ]
        return _result(name, each, tested, [model.names[j] for j in columns])

    def _test(
        self, departures: Floats, root: Floats, levels: int, shares: Floats, df: float
    ) -> _Statistic:
        """Return Wald's statistic, scaled for the noise in its covariance as in Hotelling's test.

        ``root`` is from one for so many ``levels``. ``df`` holds if the covariance has no noise.
        """
        errors, count, factor = self.errors, len(departures), 1.0
        correlated, deviations = unit_rows(root)
        # A restriction without variance has a row of zeros, and is among the dependent ones.
        t_values = departures / np.where(deviations > 0, deviations, 1)
        statistic = _statistic(t_values, correlated)
        if errors.noise is not None:
            of_meat = np.sum(correlated[:, : -errors.covariance.added(levels)] ** 2) / count
            factor, df = errors.noise.of_test(shares, t_values, float(of_meat))
        for spread in errors.spreads:
            factor, df = factor * max(spread - count + 1, 0) / spread, min(df, spread - count + 1)
        if factor == 0 or count >= min(errors.clusters, default=count + 1):
            raise ValueError(
                f"{count} restrictions cannot be tested together: too few rows, clusters or draws "
                "determine their covariance"
            )
        return _Statistic(factor * statistic, df)

    def _require(self, used: NDArray[np.bool_], advice: str = "") -> None:
        """Raise unless the coefficients in this mask have errors."""
        self.errors.covariance.require_joint()
        if (lacking := (used & self.errors.findings.missing).any(axis=0)).any():
            j = np.argmax(lacking)
            why = (
                "It is aliased."
                if j in self.model.aliased
                else " ".join(self.errors.findings.reasons())
            )
            raise ValueError(f"{self.model.names[j]!r} cannot be tested. {why}{advice}")


def _result(
    name: str, found: list[_Statistic], count: int, labels: list[str] | None
) -> HypothesisTest:
    values, df = zip(*found, strict=True)
    return f_test(name, values, (count, df[0] if len(set(df)) == 1 else np.array(df)), labels)


def _statistic(t_values: Floats, correlated: Floats) -> float:
    """Return ``t' C^-1 t / q`` for q restrictions, with a root of their correlations ``C``."""
    scores = whitened(t_values, correlated, _DEPENDENT)
    if (rank := len(scores)) < len(t_values):
        raise ValueError(
            f"only {rank} of the {len(t_values)} restrictions can be tested: the others repeat "
            "them, or there are too few clusters or draws"
        )
    return float(np.mean(scores**2))
