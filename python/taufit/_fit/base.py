"""The contract of every model: what it has, and how it declines the rest."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from taufit._base.refusal import refuse
from taufit._base.saved import Saved
from taufit._model.schema import Schema


class Fit(Saved, ABC):
    """A fitted model. Each has ``coef``, ``tau``, ``predict`` and ``to_frame``, and saves itself.

    It overrides the methods below that it can, and ``_instead`` explains the others.
    """

    # The words after "is not offered".
    _instead: ClassVar[str]

    @property
    def names(self) -> list[str]:
        """The names of the coefficients: "Intercept", then the frame's columns or "x0", "x1"..."""
        return self._variables.names

    @property
    def response(self) -> str | None:
        """The left side of the formula, or the name of y; None if it has none."""
        return self._variables.response

    @property
    def formula(self) -> str | None:
        """The formula that was fitted, or None."""
        formula = self._variables.formula
        return None if formula is None else formula.formula

    @property
    def rows(self) -> int:
        """The number of rows fitted, n."""
        return self._variables.rows

    @property
    def incomplete_rows(self) -> int:
        """The number of rows that a formula left out for their missing values."""
        return self._variables.incomplete_rows

    @abstractmethod
    def to_frame(self) -> Any:
        """Return the coefficients as a pandas frame, with a row for each."""

    def summary(self, *arguments: Any, **options: Any) -> Any:
        """Raise `NotOfferedError`: this model has no standard errors."""
        refuse("summary", self._instead)

    def bootstrap(self, *arguments: Any, **options: Any) -> Any:
        """Raise `NotOfferedError`: this model cannot be resampled."""
        refuse("bootstrap", self._instead)

    def pit(self, *arguments: Any, **options: Any) -> Any:
        """Raise `NotOfferedError`: this model has no one set of quantiles for a row."""
        refuse("pit", "here, where a row has many predictions; choose some, and call tf.pit")

    def plot(self, *arguments: Any, **options: Any) -> Any:
        """Raise `NotOfferedError`: this model has no plot of its coefficients."""
        refuse("plot", self._instead)

    def plot_curves(self, *arguments: Any, **options: Any) -> Any:
        """Raise `NotOfferedError`: this model has no plot of its quantiles."""
        refuse("plot_curves", self._instead)

    @property
    @abstractmethod
    def _variables(self) -> Schema:
        """The model's schema."""
