"""The result of a fit with instruments."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from taufit._base.public import public
from taufit._base.refusal import refuse
from taufit._base.types import Floats
from taufit._estimators.instruments.training import InstrumentedRows, weakness
from taufit._estimators.instruments.weak import ConfidenceSet, confidence_set
from taufit._fit.linear import LinearFit
from taufit._inference.clustering import as_clusters
from taufit._inference.hypothesis import HypothesisTest
from taufit._training.sums import Dependence


class Identification(NamedTuple):
    """What a fit with instruments has beside its model; `IVFit` describes each field."""

    endogenous: list[str]
    instruments: list[str]
    roots: list[Floats]
    bandwidths: list[float]
    # The first stage's F for independent rows, for each endogenous variable.
    strength: list[float]

    def cautions(self, levels: list[float]) -> list[str]:
        """Return a sentence if the instruments are weak, and one if a level has several roots."""
        weak = weakness(np.array(self.strength))
        sentences = [] if weak is None else [f"{weak[0].upper()}{weak[1:]}."]
        pairs = zip(levels, self.roots, strict=True)
        if several := ", ".join(f"{tau:g}" for tau, roots in pairs if len(roots) > 1):
            sentences.append(f"At tau = {several}, there are several roots; see fit.roots.")
        return sentences


@public
class IVFit(LinearFit):
    """A quantile regression with instruments, as `iv_quantile_regression` returns it.

    Shapes are given for one level. With a sequence of k levels, each result gains a leading axis
    of length k. At a level that is not `identified`, the coefficients are NaN. `predict` gives the
    quantiles that would follow from setting the endogenous variables, and needs no instruments.
    """

    _saved: ClassVar = {"identification": Identification}
    _identification: Identification

    @property
    def endogenous(self) -> list[str]:
        """The names of the endogenous variables."""
        return list(self._identification.endogenous)

    @property
    def instruments(self) -> list[str]:
        """The names of the instruments that are not regressors, without any collinear ones."""
        return list(self._identification.instruments)

    @property
    def identified(self) -> Any:
        """Whether a root was found at the level, as a bool."""
        return self._model.each_level(self._model.identified.tolist())

    @property
    def roots(self) -> Any:
        """The endogenous coefficients at each root that was found; for several levels, a list.

        The shape is (roots,) for one endogenous variable, and (roots, m) for m of them. If every
        value in an interval about the estimate is a root, both its ends are listed.
        """
        shape = (-1,) if (count := len(self.endogenous)) == 1 else (-1, count)
        roots = [own.reshape(shape).copy() for own in self._identification.roots]
        return roots[0] if self._model.single else roots

    @property
    def bandwidth(self) -> Any:
        """The deviation of the smoothing kernel in the units of y; 0 where the root is exact."""
        return self._model.each_level(self._identification.bandwidths)

    def first_stage(self, cluster: Any = None) -> HypothesisTest:
        """Test that the instruments do not move the endogenous variables. An F under 10 is weak.

        The F allows for unequal spread. With several endogenous variables there is one for each,
        which counts only what the instruments move apart from the others.

        Parameters
        ----------
        cluster : array-like of shape (n,) or str, or two of them, optional
            As in `summary`.
        """
        rows = self._rows("fit.first_stage")
        return rows.strength(Dependence(self._ways(cluster)))

    def confidence_set(self, level: float = 0.95, cluster: Any = None) -> ConfidenceSet:
        """Return the set for the endogenous coefficient that is valid under weak instruments.

        Parameters
        ----------
        level : float, default 0.95
            The confidence level.
        cluster : array-like of shape (n,) or str, or two of them, optional
            As in `summary`.
        """
        if len(self.endogenous) > 1:
            refuse("confidence_set", "for more than one endogenous variable")
        rows = self._rows("fit.confidence_set")
        codes = [rows.labels(way, "cluster")[0] for way in self._ways(cluster)]
        return confidence_set(rows, codes, level)

    def __repr__(self) -> str:
        return "\n".join([super().__repr__(), *self._identification.cautions(self._model.levels)])

    def _rows(self, what: str) -> InstrumentedRows:
        self._training.rows(what)
        assert isinstance(self._training, InstrumentedRows)
        return self._training

    def _ways(self, cluster: Any) -> list[Any]:
        return [] if cluster is None else as_clusters(cluster, self.rows)

    def _printed_facts(self) -> list[str]:
        return [f"first-stage F {np.min(self._identification.strength):.4g}"]
