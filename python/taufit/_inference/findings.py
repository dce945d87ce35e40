"""Which errors cannot be estimated or trusted, and why."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit._input.data import brief


class InferenceWarning(UserWarning):
    """Some standard errors cannot be estimated. They are NaN, and the summary's notes say why."""


class Findings:
    """The errors that are withheld, and sentences about them.

    Attributes
    ----------
    missing : ndarray of shape (levels, p)
        True where a coefficient is aliased, or its error is withheld.
    """

    def __init__(self, levels: list[float], names: list[str], aliased: NDArray[np.bool_]) -> None:
        self.missing = np.tile(aliased, (len(levels), 1))
        self._levels, self._names = levels, names
        self._reasons: dict[str, list[int]] = {}
        self._cautions: dict[str, list[int]] = {}

    def withhold(self, level: int | None, columns: Any, reason: str) -> None:
        """Withhold the errors of the ``columns`` in a mask. None is all columns, or levels."""
        for k in range(len(self._levels)) if level is None else [level]:
            new = ~self.missing[k] & (True if columns is None else columns)
            if new.any():
                self.missing[k] |= new
                which = "errors" if columns is None else f"error for {self._listed(new)}"
                self._reasons.setdefault(f"no standard {which}: {reason}", []).append(k)

    def exclude(self, level: int, reason: str) -> None:
        """Record that a level has no estimates, and so no errors."""
        self.missing[level] = True
        self._reasons.setdefault(reason, []).append(level)

    def caution(self, level: int | None, remark: str, columns: Any = None) -> None:
        """Add a remark on the errors that are given, or on those of the ``columns`` in a mask."""
        for k in range(len(self._levels)) if level is None else [level]:
            if columns is None:
                self._cautions.setdefault(remark, []).append(k)
            elif (given := columns & ~self.missing[k]).any():
                self.caution(k, f"the error for {self._listed(given)} is rough: {remark}")

    def reasons(self) -> list[str]:
        """Return the sentences that say why errors are withheld."""
        return [self._sentence(text, levels) for text, levels in self._reasons.items()]

    def notes(self) -> list[str]:
        """Return the reasons, and then the remarks on levels that have errors."""
        notes = self.reasons()
        for text, levels in self._cautions.items():
            if shown := [k for k in levels if not self.missing[k].all()]:
                notes.append(self._sentence(text, shown))
        return notes

    def _listed(self, columns: NDArray[np.bool_]) -> str:
        return brief([self._names[j] for j in np.flatnonzero(columns)])[1:-1]

    def _sentence(self, text: str, levels: list[int]) -> str:
        if len(levels) == len(self._levels):
            return f"{text[0].upper()}{text[1:]}."
        taus = brief([float(f"{self._levels[k]:.6g}") for k in levels])[1:-1]
        return f"At tau = {taus}, {text}."
