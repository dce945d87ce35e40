"""Wald tests of linear restrictions, at one level or across several."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from taufit._inference.covariance import Array, Covariance, unit_rows
from taufit._inference.findings import Findings
from taufit._inference.hypothesis import HypothesisTest, f_test, level_labels
from taufit._inference.restrictions import as_restrictions
from taufit._inference.stepwise import product, whitened

if TYPE_CHECKING:
    from taufit._quantile.model import LinearModel

# Restrictions whose correlations have a singular value below this are dependent.
_DEPENDENT = 1e-13


@dataclass
class Wald:
    """The tests of one summary, whose t statistics have ``df`` degrees of freedom."""

    fit: "LinearModel"
    covariance: Covariance
    findings: Findings
    df: int

    def linear(self, restrictions: Any, values: Any, joint: bool) -> HypothesisTest:
        """Test ``R b = values``; see `Summary.wald_test`."""
        fit = self.fit
        count, width = fit._coef.shape
        matrix, right = as_restrictions(restrictions, values, fit.names, count)
        if joint and matrix.shape[1] == width:
            matrix, right = np.kron(np.eye(count), matrix).astype(float), np.tile(right, count)
        used = matrix.any(axis=0).reshape(-1, width)
        self._require(used)
        df = len(matrix), self.df
        if len(used) > 1:
            columns = used.any(axis=0)
            root = self.covariance.joint_root(columns)
            root = product(matrix[:, np.tile(columns, count)], root.reshape(-1, root.shape[2]))
            return f_test("Wald test", _statistic(matrix @ fit._coef.ravel() - right, root), df)
        each = zip(fit._coef, self.covariance.roots, strict=True)
        statistics = [
            _statistic(matrix @ coef - right, product(matrix, root)) for coef, root in each
        ]
        return f_test("Wald test", statistics, df, None if joint else level_labels(fit))

    def equal_slopes(
        self, chosen: list[int], joint: bool, rows: int, df: int | None
    ) -> HypothesisTest:
        """Test the differences between adjacent levels. By default ``df`` is that of R."""
        fit, count = self.fit, len(self.fit._levels)
        slopes = ~fit.aliased & np.isin(np.arange(len(fit.names)), chosen)
        slopes[0] &= not fit._intercept
        if count < 2 or not slopes.any():
            raise ValueError("a test of equal slopes needs a fit with a slope and several levels")
        self._require(slopes[None], " Choose the slopes to test with terms.")
        steps = np.diff(fit._coef[:, slopes], axis=0)
        root = np.diff(self.covariance.joint_root(slopes), axis=0)
        if joint:
            statistics, labels = [_statistic(steps.ravel(), root.reshape(steps.size, -1))], None
        else:
            statistics = list(map(_statistic, steps.T, root.swapaxes(0, 1)))
            labels = [name for name, slope in zip(fit.names, slopes, strict=True) if slope]
        tested = steps.size if joint else count - 1
        degrees = tested, rows * count - tested if df is None else df
        return f_test("Wald test of equal slopes", statistics, degrees, labels)

    def _require(self, used: NDArray[np.bool_], advice: str = "") -> None:
        """Raise unless the coefficients in this mask have errors."""
        self.covariance.require_joint()
        if (lacking := (used & self.findings.missing).any(axis=0)).any():
            j = np.argmax(lacking)
            why = "It is aliased." if self.fit.aliased[j] else " ".join(self.findings.reasons())
            raise ValueError(f"{self.fit.names[j]!r} cannot be tested. {why}{advice}")


def _statistic(departures: Array, root: Array) -> float:
    """Return ``d' C^-1 d / q`` for q departures from a hypothesis, with a root of their ``C``."""
    correlated, deviations = unit_rows(root)
    # A restriction without variance has a row of zeros, and is among the dependent ones.
    scores = whitened(departures / np.where(deviations > 0, deviations, 1), correlated, _DEPENDENT)
    if (rank := len(scores)) < len(departures):
        raise ValueError(
            f"only {rank} of the {len(departures)} restrictions can be tested: the others repeat "
            "them, or there are too few clusters or draws"
        )
    return float(np.mean(scores**2))
