"""Small real data sets, for examples and tests."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

__all__ = ["Dataset", "load_engel"]


@dataclass(frozen=True, eq=False)
class Dataset:
    """Covariates ``data`` of shape (n, p), a response ``target`` of shape (n,), and their names."""

    data: NDArray[np.float64]
    target: NDArray[np.float64]
    feature_names: list[str]
    target_name: str


def load_engel() -> Dataset:
    """Load Engel's data on the income and food expenditure of 235 Belgian households.

    Both are in francs a year. Ernst Engel published the data in 1857, and it is in the public
    domain. These are the values of Koenker and Bassett (1982), Robust tests for
    heteroscedasticity based on regression quantiles, Econometrica 50, 43-61, as statsmodels and
    R's quantreg distribute them.

    Returns
    -------
    Dataset
        ``data`` is the income, of shape (235, 1), and ``target`` the food expenditure.

    Examples
    --------
    >>> from taufit.datasets import load_engel
    >>> engel = load_engel()
    >>> engel.data.shape, engel.feature_names, engel.target_name
    ((235, 1), ['income'], 'foodexp')
    """
    table = np.loadtxt(Path(__file__).with_name("engel.csv"), delimiter=",", skiprows=1)
    return Dataset(table[:, :1].copy(), table[:, 1].copy(), ["income"], "foodexp")
