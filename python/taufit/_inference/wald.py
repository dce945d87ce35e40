"""Wald tests of linear restrictions, at one level or across several."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit._base.stepwise import product, unit_rows, whitened
from taufit._base.types import Floats
from taufit._inference.estimate import Errors
from taufit._inference.hypothesis import HypothesisTest, f_test, level_labels
from taufit._inference.restrictions import as_restrictions
from taufit._model.model import Model

# Restrictions whose correlations have a singular value below this are dependent.
_DEPENDENT = 1e-13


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
        df = len(matrix), self.errors.df
        if len(used) > 1:
            columns = used.any(axis=0)
            root = self.errors.covariance.joint_root(model.levels, columns)
            root = product(matrix[:, np.tile(columns, count)], root.reshape(-1, root.shape[2]))
            return f_test("Wald test", _statistic(matrix @ model.coef.ravel() - right, root), df)
        each = zip(model.coef, self.errors.covariance.roots, strict=True)
        statistics = [
            _statistic(matrix @ coef - right, product(matrix, root)) for coef, root in each
        ]
        return f_test("Wald test", statistics, df, None if joint else level_labels(model))

    def equal_slopes(self, chosen: list[int], joint: bool) -> HypothesisTest:
        """Test the differences between adjacent levels. Without clusters, ``df`` is that of R."""
        model, count = self.model, len(self.model.levels)
        slopes = ~model.aliased_mask & np.isin(np.arange(len(model.names)), chosen)
        slopes[0] &= not model.schema.intercept
        if count < 2 or not slopes.any():
            raise ValueError("a test of equal slopes needs a fit with a slope and several levels")
        self._require(slopes[None], " Choose the slopes to test with terms.")
        steps = np.diff(model.coef[:, slopes], axis=0)
        root = np.diff(self.errors.covariance.joint_root(model.levels, slopes), axis=0)
        if joint:
            statistics, labels = [_statistic(steps.ravel(), root.reshape(steps.size, -1))], None
        else:
            statistics = list(map(_statistic, steps.T, root.swapaxes(0, 1)))
            labels = [name for name, slope in zip(model.names, slopes, strict=True) if slope]
        tested = steps.size if joint else count - 1
        errors = self.errors
        degrees = tested, errors.df if errors.clusters else errors.observations * count - tested
        return f_test("Wald test of equal slopes", statistics, degrees, labels)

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


def _statistic(departures: Floats, root: Floats) -> float:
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
