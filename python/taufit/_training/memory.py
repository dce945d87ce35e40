"""Training rows in memory: what is the same for every solver and estimator."""

from abc import abstractmethod
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._base.display import read_only
from taufit._input.alignment import require_aligned
from taufit._input.data import Data, require_rows
from taufit._input.labels import Encoded, as_labels, require_column
from taufit._model.model import Model
from taufit._sample.forecasts import Scored
from taufit._sample.loss import summed_losses
from taufit._training.base import Goodness, Remains, Training

if TYPE_CHECKING:
    from taufit._formula.design import Source


class InMemory(Training):
    """The arrays that a model was fitted to, and the frame that a formula made them from.

    They are not copied, so `rows` checks that they have not changed.
    """

    def __init__(
        self, model: Model, data: Data, source: "Source | None", threads: int | None
    ) -> None:
        self.model, self.data, self.source, self.threads = model, data, source, threads

    @abstractmethod
    def require_unchanged(self) -> None:
        """Raise unless the arrays are those that were fitted."""

    def rows(self, what: str) -> Data:
        """Return the rows; see `Training`."""
        self.require_unchanged()
        return self.data

    def kept(self) -> NDArray[np.intp]:
        """Return the rows of the frame; see `Training`."""
        assert self.source is not None
        return read_only(np.asarray(self.source.rows).view())

    def labels(self, value: Any, name: str) -> Encoded:
        """Return the codes and labels; see `Training`."""
        return row_labels(self.data, self.source, value, name)

    def packed(self, as_text: bool) -> Remains:
        """Return what is saved. If the rows have changed, only the goodness of fit is lost."""
        with suppress(ValueError):
            self.goodness("saving")
        return super().packed(as_text)

    def _measure(self, what: str) -> Goodness:
        data = self.rows(what)
        return Goodness(*totals(data), null_losses(data, self.model.levels, self.threads))


def row_labels(data: Data, source: "Source | None", value: Any, name: str) -> Encoded:
    """Return `as_labels` of a value for each row, or of a column of a formula's frame."""
    if source is not None:
        return source.labels(value, name)
    require_column(value, name)
    codes, labels = as_labels(value, name)
    require_rows(len(codes), len(data.y), name)
    require_aligned(data, {name: value})
    return codes, labels


class Totals(NamedTuple):
    """The number of rows with positive weight, and the sum of the weights."""

    rows: int
    weight: float


def totals(data: Data) -> Totals:
    """Count and weigh the rows."""
    if data.weights is None:
        return Totals(len(data.y), float(len(data.y)))
    return Totals(int(np.count_nonzero(data.weights)), float(data.weights.sum(dtype=np.float64)))


def null_losses(data: Data, levels: list[float], threads: int | None) -> list[float]:
    """Return the weighted sum of check losses about each level's sample quantile."""
    quantiles = _core.sample_quantiles(data.y, data.weights, np.array(levels), threads)
    constant = np.broadcast_to(quantiles, (len(data.y), len(levels)))
    scored = Scored(Data(constant, data.y, data.weights), False, threads)
    return list(summed_losses(levels, scored)["sums"])
