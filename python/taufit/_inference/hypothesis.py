"""The result of a test."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from taufit._base.display import aligned
from taufit._base.public import public
from taufit._model.model import Model


@public
@dataclass(frozen=True, repr=False, eq=False)
class HypothesisTest:
    """A statistic that has an F distribution if the hypothesis holds.

    Attributes
    ----------
    name : str
        The test, in words.
    statistic, p_value : float, or ndarray with one entry for each of ``labels``
        The F statistic, and the probability of a larger one under the hypothesis.
    df : tuple
        The degrees of freedom of the numerator and of the denominator. With the default errors
        the latter need not be whole, and may be an array with one entry for each of ``labels``.
    labels : list of str or None
        What each entry tests, if there are several.
    """

    name: str
    statistic: Any
    df: tuple[int, Any]
    p_value: Any
    labels: list[str] | None = None

    def __repr__(self) -> str:
        varies = np.ndim(self.df[1]) > 0
        title = f"{self.name}, F({self.df[0]:,}, {'df' if varies else _shown(self.df[1])})"
        if self.labels is None:
            return f"{title} = {self.statistic:.4g}, p = {self.p_value:.3g}"
        lines = zip(self.labels, self.statistic, self.p_value, strict=True)
        table = [["", "F", "p"], *([label, f"{f:.4g}", f"{p:.3g}"] for label, f, p in lines)]
        if varies:
            for line, df in zip(table, ["df", *map(_shown, self.df[1])], strict=True):
                line.insert(2, df)
        return "\n".join([title, *aligned(table)])


def _shown(df: float) -> str:
    return f"{df:,.1f}".removesuffix(".0")


def f_test(
    name: str, statistics: Any, df: tuple[int, Any], labels: list[str] | None = None
) -> HypothesisTest:
    """Return the test of a sequence of statistics: one without ``labels``, or else one for each."""
    values = np.array(statistics, dtype=np.float64)
    tails = import_module("scipy.special").fdtrc(*df, values)
    if labels is None:
        return HypothesisTest(name, values.item(), df, tails.item())
    return HypothesisTest(name, values, df, tails, labels)


def level_labels(model: Model) -> list[str] | None:
    """Return the labels of a test that is made at each level of a fit."""
    return None if model.single else [f"tau = {tau:.6g}" for tau in model.levels]
