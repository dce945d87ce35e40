"""A quantile regression problem, and the synthetic ones."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Order = Literal["C", "F"]
Columns = Literal["independent", "correlated", "binary"]


@dataclass(frozen=True, eq=False)
class Problem:
    """Minimise ``sum(weights * rho_tau(y - design @ coef))``."""

    X: Array
    y: Array
    tau: float = 0.5
    weights: Array | None = None
    fit_intercept: bool = True

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and coefficients, counting the intercept."""
        return len(self.y), self.X.shape[1] + self.fit_intercept

    @property
    def rounding(self) -> float:
        """A difference in loss that rounding alone can explain: some 50 ulps of each y."""
        weights = 1.0 if self.weights is None else self.weights
        return 1e-14 * float(np.sum(weights * np.abs(self.y)))

    def design(self, order: Order | None = None) -> Array:
        """Return X with the intercept as its first column, by default in X's memory order."""
        design = np.ones(self.shape, order=order or ("F" if np.isfortran(self.X) else "C"))
        design[:, int(self.fit_intercept) :] = self.X
        return design

    def loss(self, coef: Array) -> float:
        """Return the check loss of ``coef``, computed the same way for every side."""
        fitted = coef[0] + self.X @ coef[1:] if self.fit_intercept else self.X @ coef
        residuals = self.y - fitted
        losses = residuals * (self.tau - (residuals < 0))
        return float(np.sum(losses if self.weights is None else self.weights * losses))


def synthetic(
    n: int,
    p: int,
    columns: Columns = "independent",
    order: Order = "C",
    tau: float = 0.5,
    seed: int = 0,
) -> Problem:
    """Draw an intercept, p - 1 columns, and ``y = sum(x) + (1 + 0.5 abs(x1)) t(3)``.

    Columns are standard normal. Correlated ones have a correlation of 0.8 in each pair.
    With ``"binary"``, every second column is 0 or 1, and is on in 50% down to 2% of rows.
    """
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p - 1))
    if columns == "correlated":
        X *= np.sqrt(0.2)
        X += np.sqrt(0.8) * rng.standard_normal((n, 1))
    elif columns == "binary":
        dummies = X[:, 1::2]
        dummies[:] = rng.random(dummies.shape) < np.geomspace(0.5, 0.02, dummies.shape[1])
    y = X.sum(axis=1) + (1 + 0.5 * np.abs(X[:, 0])) * rng.standard_t(3, n)
    return Problem(np.asarray(X, order=order), y, tau)
