"""The parts of a gap, as estimates with bands over all their levels."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit._base.arguments import as_choice
from taufit._base.display import read_only
from taufit._base.public import public
from taufit._base.records import require_shape
from taufit._base.types import Floats
from taufit._inference.estimate import Intervals
from taufit._inference.quantities import Estimate
from taufit._report.look import Look
from taufit._report.paths import plot_paths
from taufit._report.table import Report

PARTS = ("total", "composition", "structure")


class Bands(NamedTuple):
    """The half-width of each quantity's uniform band, in standard errors."""

    critical: Floats


class Distributions(NamedTuple):
    """What the parts are differences of."""

    # Levels x 3: the earlier group, the counterfactual and the later group.
    quantiles: Floats
    seed: int


@public
class QuantileEffect(Estimate):
    """One part of a `Decomposition`: an `Estimate` at each level, with a uniform band.

    Examples
    --------
    >>> import numpy as np, taufit as tf
    >>> x, noise = np.random.default_rng(0).normal(size=(2, 400))
    >>> treated = np.arange(400) % 2
    >>> parts = tf.decompose(x, x + 2 * treated + noise, [0.25, 0.75], by=treated, seed=1)
    >>> lower, upper = parts.structure.uniform_band()
    >>> bool((lower < 2).all() and (2 < upper).all())
    True
    """

    _saved: ClassVar = {"bands": Bands}
    _bands: Bands

    def uniform_band(self) -> tuple[Any, Any]:
        """Return lower and upper bounds that cover a part at all the levels at once."""
        lower, upper = self._band
        return self._shaped(lower), self._shaped(upper)

    def to_frame(self) -> Any:
        """Return the frame of `Estimate.to_frame`, with "band_lower" and "band_upper" added."""
        lower, upper = self._band
        return super().to_frame().assign(band_lower=lower.ravel(), band_upper=upper.ravel())

    def plot(
        self,
        terms: Any = None,
        *,
        band: str | None = "uniform",
        label: str | None = None,
        color: Any = None,
        ax: Any = None,
    ) -> NDArray[Any]:
        """Draw each part against tau, on one scale. This needs the ``plot`` extra.

        Parameters
        ----------
        band : {"uniform", "pointwise"} or None, default "uniform"
        terms, label, color, ax
            As in `Summary.plot`.

        Returns
        -------
        ndarray of matplotlib.axes.Axes
        """
        kind = None if band is None else as_choice(band, "band", ("uniform", "pointwise"))
        table = self._table
        if len(table.levels) == 1:
            return super().plot(terms, label=label, color=color, ax=ax)
        if kind == "uniform":
            lower, upper = self._band
            table = table._replace(lower=lower, upper=upper)
        legend = f"{100 * self.level:g}% {kind} band" if kind and table.has_errors else None
        panels = plot_paths(table, legend, None, terms, ax, Look(label, color))
        if ax is None:
            for panel in panels[1:]:
                panel.sharey(panels[0])
            panels[0].autoscale(axis="y")
        return panels

    def _check(self) -> None:
        super()._check()
        require_shape(self._bands.critical, (len(self.names),), "critical")

    @property
    def _band(self) -> tuple[Floats, Floats]:
        own = self._quantities
        half = self._bands.critical * own.intervals.std_err
        return own.coef - half, own.coef + half

    @property
    def _report(self) -> Report:
        """A section for each part, with a row for each level."""
        own, table = self._quantities, self._table
        turned = table._replace(
            names=[f"tau = {tau:g}" for tau in table.levels],
            levels=[np.nan] * len(own.names),
            coef=table.coef.T,
            t_value=table.t_value.T,
            aliased=np.zeros(len(table.levels), np.bool_),
            **{name: values.T for name, values in own.intervals._asdict().items()},
        )
        return turned.by_level(own.title, own.names, own.notes)


@public
class Decomposition(QuantileEffect):
    """A gap between two groups' quantiles, from `decompose`: total = composition + structure.

    It is itself an `Estimate` of the three parts, so it prints, plots and makes a frame of all.

    Examples
    --------
    >>> import taufit as tf
    >>> data = {"x": [0, 0, 1, 0, 1, 1], "y": [1, 1, 3, 2, 4, 4], "year": [1, 1, 1, 2, 2, 2]}
    >>> parts = tf.decompose("y ~ x", data, 0.5, by="year", draws=0)
    >>> parts.names, parts.coef.round(6).tolist()
    (['total', 'composition', 'structure'], [3.0, 2.0, 1.0])
    """

    _saved: ClassVar = {"distributions": Distributions}
    _noun = "decomposition"
    _distributions: Distributions

    @property
    def total(self) -> QuantileEffect:
        """The later group's quantiles less the earlier group's."""
        return self._part("total")

    @property
    def composition(self) -> QuantileEffect:
        """The part that is due to the groups' different X."""
        return self._part("composition")

    @property
    def structure(self) -> QuantileEffect:
        """The part that is due to their different coefficients: the quantile treatment effect."""
        return self._part("structure")

    @property
    def quantiles(self) -> Floats:
        """The quantiles of the earlier group, the counterfactual and the later group.

        The shape is that of `coef`.
        """
        return read_only(self._distributions.quantiles.reshape(self.coef.shape))

    @property
    def seed(self) -> int:
        """The seed that repeats the draws, whether it was given or chosen."""
        return self._distributions.seed

    def _check(self) -> None:
        super()._check()
        if tuple(self.names) != PARTS:
            raise ValueError(f"its parts are {self.names}")
        require_shape(self._distributions.quantiles, self._quantities.coef.shape, "quantiles")

    def _part(self, name: str) -> QuantileEffect:
        own, column = self._quantities, [PARTS.index(name)]
        intervals = Intervals(*(values[:, column] for values in own.intervals))
        part = own._replace(
            names=[name], coef=own.coef[:, column], intervals=intervals, scalar=True
        )
        return QuantileEffect(part, bands=Bands(self._bands.critical[column]))
