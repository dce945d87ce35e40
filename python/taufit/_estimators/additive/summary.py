"""The summary of an additive fit."""

from typing import Any, ClassVar, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from taufit._base.public import public
from taufit._base.records import require_shape
from taufit._base.refusal import refuse
from taufit._base.types import Floats
from taufit._inference import presentation
from taufit._inference.bands import prediction_half_widths
from taufit._inference.presentation import Layout
from taufit._inference.summary import Summary
from taufit._input.data import Table
from taufit._report.table import DASH, Report
from taufit._training.base import Training


class Flexibility(NamedTuple):
    """How freely each smooth term follows the data."""

    names: list[str]
    # Terms x levels effective degrees of freedom.
    edf: Floats
    # The positions of the coefficients that are in no smooth term.
    linear: list[int]


@public
class AdditiveSummary(Summary):
    """The `Summary` of an `AdditiveFit`. Its errors allow for the bias of smoothing.

    Its arrays have every coefficient. Tables and plots leave out those of the smooth terms,
    unless ``terms`` names them.

    Examples
    --------
    >>> import numpy as np, taufit as tf
    >>> x = np.linspace(0, 6, 500)
    >>> y = np.sin(x) + np.random.default_rng(0).normal(0, 0.1, 500)
    >>> 5 < tf.rq("y ~ s(x)", {"x": x, "y": y}).summary().edf["s(x)"] < 12
    True
    """

    _saved: ClassVar = {"flexibility": Flexibility}
    _flexibility: Flexibility

    def __init__(self, summary: Summary, training: Training, flexibility: Flexibility) -> None:
        vars(self).update(vars(summary), _training=training, _flexibility=flexibility)

    @property
    def edf(self) -> dict[str, Any]:
        """The effective degrees of freedom of each smooth term, by name. A line has 1."""
        names, edf, _ = self._flexibility
        return dict(zip(names, map(self._model.each_level, edf.tolist()), strict=True))

    def least_squares(self) -> NoReturn:
        """Raise `NotOfferedError`: least squares is fitted only beside linear models."""
        refuse("least_squares", "for an additive model; write its curves as ns(x, df=5)")

    def plot(
        self, terms: Any = None, *, least_squares: bool | None = None, **options: Any
    ) -> NDArray[Any]:
        """Draw the linear terms against tau, as `Summary.plot` does, without least squares."""
        if least_squares:
            self.least_squares()
        return super().plot(self._or_linear(terms), least_squares=False, **options)

    def _or_linear(self, terms: Any) -> Any:
        return (self._flexibility.linear or None) if terms is None else terms

    def _paper_table(self, layout: Layout) -> Report:
        return super()._paper_table(layout._replace(terms=self._or_linear(layout.terms)))

    def _full_table(self) -> Report:
        names, edf, linear = self._flexibility
        table = presentation.full_table(self._model, self._errors, self._estimates, linear)
        lines = [
            f"Effective degrees of freedom of {name}: "
            + ", ".join(DASH if np.isnan(one) else f"{one:z.1f}" for one in own)
            for name, own in zip(names, edf, strict=True)
        ]
        return table._replace(notes=[*lines, *table.notes])

    def _check(self) -> None:
        super()._check()
        (names, edf, linear), (count, width) = self._flexibility, self._model.coef.shape
        require_shape(edf, (len(names), count), "edf")
        if set(linear) - set(range(width)):
            raise ValueError("the positions of the linear terms do not match the coefficients")


def half_widths(summary: Summary, columns: Floats) -> Floats:
    """Return rows x levels half-widths for rows x p multiples of the coefficients."""
    model, errors = summary._model, summary._errors  # noqa: SLF001
    # The intercept is one of the columns here.
    model = model._replace(schema=model.schema._replace(intercept=False))
    return prediction_half_widths(Table(columns, "the term"), errors, model, None)
