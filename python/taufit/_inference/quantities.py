"""The results that papers report: estimates with their intervals, and columns of tables."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit._base.display import read_only
from taufit._base.extras import import_extra
from taufit._base.public import public
from taufit._base.records import require_shape
from taufit._base.saved import Saved
from taufit._base.types import Floats
from taufit._inference.estimate import Intervals
from taufit._report.coefficients import Estimates
from taufit._report.look import Look
from taufit._report.paths import plot_intervals, plot_paths
from taufit._report.table import Report


class Quantities(NamedTuple):
    """Named estimates and their intervals, as levels x quantities."""

    # The lines above the table.
    title: list[str]
    names: list[str]
    # One level or a list of them, as in a `Model`. None for estimates that belong to no one level.
    tau: float | list[float] | None
    coef: Floats
    intervals: Intervals
    confidence: float
    notes: list[str]
    # Whether results have no axis for the quantities, of which there is then one.
    scalar: bool = False
    # False if the intervals do not come from the standard errors, which tables then leave out.
    has_errors: bool = True


@public
class Estimate(Saved):
    """Estimates with errors, from `Summary.estimate`, `Summary.contrast` or `Summary.margins`.

    The arrays have an axis for the levels if `tau` is a sequence, and then one for the `names`,
    unless a single number was asked for. With neither axis they are floats.

    A value is NaN if it rests on a coefficient that was dropped or has no error; `notes` says why.

    Examples
    --------
    >>> import taufit as tf
    >>> engel = tf.datasets.load_engel()
    >>> summary = tf.quantile_regression(engel.data, engel.target).summary("nid")
    >>> food = summary.estimate("Intercept + 1000 * x0")
    >>> round(food.coef, 1), round(food.lower, 1), round(food.upper, 1)
    (641.7, 619.7, 663.6)
    """

    _saved: ClassVar = {"quantities": Quantities}
    _noun = "estimate"
    _quantities: Quantities

    def __init__(self, quantities: Quantities, **records: Any) -> None:
        vars(self).update({f"_{name}": record for name, record in records.items()})
        vars(self).update(_quantities=quantities)

    @property
    def names(self) -> list[str]:
        """What each estimate is of."""
        return list(self._quantities.names)

    @property
    def tau(self) -> Any:
        """The level or levels; None for a contrast between levels, and for least squares."""
        tau = self._quantities.tau
        return read_only(np.array(tau)) if isinstance(tau, list) else tau

    @property
    def coef(self) -> Any:
        """The estimates."""
        return self._shaped(self._quantities.coef)

    @property
    def std_err(self) -> Any:
        """The standard errors."""
        return self._shaped(self._quantities.intervals.std_err)

    @property
    def t_value(self) -> Any:
        """The estimates divided by their standard errors."""
        return self._shaped(self._table.t_value)

    @property
    def lower(self) -> Any:
        """The lower ends of the confidence intervals."""
        return self._shaped(self._quantities.intervals.lower)

    @property
    def upper(self) -> Any:
        """The upper ends of the confidence intervals."""
        return self._shaped(self._quantities.intervals.upper)

    @property
    def p_value(self) -> Any:
        """The two-sided p-values of each quantity being 0."""
        return self._shaped(self._quantities.intervals.p_value)

    @property
    def level(self) -> float:
        """The confidence level."""
        return self._quantities.confidence

    @property
    def notes(self) -> list[str]:
        """Sentences that say why values are missing or unreliable."""
        return list(self._quantities.notes)

    def to_frame(self) -> Any:
        """Return a pandas frame like that of `Summary.to_frame`, without tau if that is None."""
        frame = self._table.to_frame()
        return frame.drop(columns="tau") if self._quantities.tau is None else frame

    def plot(
        self, terms: Any = None, *, label: str | None = None, color: Any = None, ax: Any = None
    ) -> NDArray[Any]:
        """Draw the estimates with their intervals. This needs the ``plot`` extra.

        With several levels, each is drawn against tau in a panel of its own. Otherwise they are
        drawn one below another in one panel.

        Parameters
        ----------
        terms, label, color, ax
            As in `Summary.plot`.

        Returns
        -------
        ndarray of matplotlib.axes.Axes
        """
        table, look = self._table, Look(label, color)
        if len(table.levels) == 1:
            return plot_intervals(table, terms, ax, look)
        return plot_paths(table, f"{100 * self.level:g}% pointwise band", None, terms, ax, look)

    def __repr__(self) -> str:
        return self._report.text()

    def _repr_html_(self) -> str:
        return self._report.html()

    def _check(self) -> None:
        own = self._quantities
        shape = len(own.tau) if isinstance(own.tau, list) else 1, len(own.names)
        for values in (own.coef, *own.intervals):
            require_shape(values, shape, "a table of estimates")

    def _shaped(self, values: Floats) -> Any:
        levels = slice(None) if isinstance(self._quantities.tau, list) else 0
        chosen: Any = values[levels][..., 0] if self._quantities.scalar else values[levels]
        return read_only(chosen) if chosen.ndim else float(chosen)

    @property
    def _table(self) -> Estimates:
        own = self._quantities
        with np.errstate(divide="ignore", invalid="ignore"):
            t_value = own.coef / own.intervals.std_err
        return Estimates(
            names=own.names,
            levels=np.ravel(np.nan if own.tau is None else own.tau).tolist(),
            coef=own.coef,
            t_value=t_value,
            aliased=np.zeros(len(own.names), np.bool_),
            confidence=own.confidence,
            has_errors=own.has_errors,
            **own.intervals._asdict(),
        )

    @property
    def _report(self) -> Report:
        own, table = self._quantities, self._table
        headings = ["" if own.tau is None else f"tau = {tau:g}" for tau in table.levels]
        return table.by_level(own.title, headings, own.notes)


class Facts(NamedTuple):
    """What a table of several models says of one, besides its coefficients."""

    response: str | None
    effects: list[str]
    se: str
    observations: int
    clusters: tuple[int, ...]
    # Measures of fit, by the keys of maketables.
    measures: dict[str, float]


@public
class TableColumn(Estimate):
    """One model's coefficients, from `Summary.at` or `Summary.least_squares`.

    It is an `Estimate` that ``maketables.ETable`` takes as a model. Its keys for ``model_stats``
    are "quantile", "N", "n_clusters", "se_type", "r1", "r2" and "r2_within". Its tokens for
    ``coef_fmt`` are "b", "se", "t", "p" and, at a confidence level of 95%, "ci95l" and "ci95u".

    Examples
    --------
    >>> import taufit as tf
    >>> engel = tf.datasets.load_engel()
    >>> summary = tf.quantile_regression(engel.data, engel.target, [0.25, 0.75]).summary("nid")
    >>> summary.at(0.75).coef.round(3).tolist(), summary.least_squares().coef.round(3).tolist()
    ([62.397, 0.644], [147.475, 0.485])
    """

    _saved: ClassVar = {"facts": Facts}
    _facts: Facts

    @property
    def __maketables_coef_table__(self) -> Any:
        table, interval = self._table, f"ci{100 * self.level:g}"
        shown = 1.0 if table.has_errors else np.nan
        columns = {"b": table.coef, "se": shown * table.std_err, "t": shown * table.t_value}
        columns |= {"p": table.p_value, f"{interval}l": table.lower, f"{interval}u": table.upper}
        pandas = import_extra("pandas", "formula", "maketables")
        frame = pandas.DataFrame({key: values[0] for key, values in columns.items()}, self.names)
        return frame[frame["b"].notna()].rename_axis("Coefficient")

    def __maketables_stat__(self, key: str) -> Any:
        facts, tau = self._facts, self._quantities.tau
        return {
            "quantile": "Mean" if tau is None else f"{tau:g}",
            "N": facts.observations,
            "n_clusters": " and ".join(f"{count:,}" for count in facts.clusters) or None,
            "se_type": facts.se,
            **facts.measures,
        }.get(key)

    @property
    def __maketables_depvar__(self) -> str:
        return self._facts.response or "y"

    @property
    def __maketables_fixef_string__(self) -> str | None:
        return "+".join(self._facts.effects) or None

    @property
    def __maketables_vcov_info__(self) -> dict[str, Any]:
        return {"vcov_type": self._facts.se, "clustervar": None}

    @property
    def __maketables_stat_labels__(self) -> dict[str, str]:
        return {"quantile": "Quantile", "r1": "Goodness of fit, R1"}

    @property
    def __maketables_default_stat_keys__(self) -> list[str]:
        return [
            "quantile",
            "N",
            *["n_clusters"] * bool(self._facts.clusters),
            *self._facts.measures,
        ]
