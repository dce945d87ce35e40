"""Which errors cannot be estimated or trusted, and why."""

from typing import Any, NamedTuple

import numpy as np

from taufit._base.types import Mask
from taufit._input.data import brief
from taufit._model.model import Model


class Findings(NamedTuple):
    """The errors that are withheld, and sentences about them. Its methods add to it."""

    taus: list[float]
    terms: list[str]
    # Levels x p: true where a coefficient is aliased, or its error is withheld.
    missing: Mask
    # The positions of the levels at which each reason to withhold holds, and each remark.
    withheld: dict[str, list[int]]
    cautions: dict[str, list[int]]
    # The remarks that are grave enough for a warning.
    doubts: list[str]

    @classmethod
    def of(cls, model: Model) -> "Findings":
        """Return what the model itself shows: its aliased columns and unidentified levels."""
        missing = np.tile(model.aliased_mask, (len(model.levels), 1))
        findings = cls(model.levels, model.names, missing, {}, {}, [])
        if model.unidentified and (levels := np.flatnonzero(~model.identified).tolist()):
            missing[levels] = True
            findings.withheld[f"the quantile is not identified: {model.unidentified}"] = levels
        return findings

    def withhold(self, level: int | None, columns: Any, reason: str) -> None:
        """Withhold the errors of the ``columns`` in a mask. None is all columns, or levels."""
        for k in range(len(self.taus)) if level is None else [level]:
            new = ~self.missing[k] & (True if columns is None else columns)
            if new.any():
                self.missing[k] |= new
                which = "errors" if columns is None else f"error for {self._listed(new)}"
                self.withheld.setdefault(f"no standard {which}: {reason}", []).append(k)

    def caution(self, level: int | None, remark: str) -> None:
        """Add a remark on the errors that are given."""
        for k in range(len(self.taus)) if level is None else [level]:
            self.cautions.setdefault(remark, []).append(k)

    def doubt(self, level: int | None, columns: Any, reason: str) -> None:
        """Add a warning that errors are given but may be far off. It takes what `withhold` does."""
        for k in range(len(self.taus)) if level is None else [level]:
            given = ~self.missing[k] & (True if columns is None else columns)
            if given.any():
                which = "errors are" if columns is None else f"error for {self._listed(given)} is"
                self.caution(k, remark := f"the {which} in doubt: {reason}")
                self.doubts.extend({remark}.difference(self.doubts))

    def warnings(self) -> list[str]:
        """Return the reasons to withhold, and then the doubts."""
        return self.reasons() + self._remarks(self.doubts)

    def reasons(self) -> list[str]:
        """Return the sentences that say why errors are withheld."""
        return [self._sentence(text, levels) for text, levels in self.withheld.items()]

    def notes(self) -> list[str]:
        """Return the reasons, and then the remarks on levels that have errors."""
        return self.reasons() + self._remarks(list(self.cautions))

    def _remarks(self, texts: list[str]) -> list[str]:
        shown = {
            text: [k for k in self.cautions[text] if not self.missing[k].all()] for text in texts
        }
        return [self._sentence(text, levels) for text, levels in shown.items() if levels]

    def _listed(self, columns: Mask) -> str:
        return brief([self.terms[j] for j in np.flatnonzero(columns)])[1:-1]

    def _sentence(self, text: str, levels: list[int]) -> str:
        if len(levels) == len(self.taus):
            return f"{text[0].upper()}{text[1:]}."
        taus = brief([float(f"{self.taus[k]:.6g}") for k in levels])[1:-1]
        return f"At tau = {taus}, {text}."
