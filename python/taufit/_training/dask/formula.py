"""The complete rows of a formula on a Dask frame, which each read encodes afresh."""

from copy import copy
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from taufit._dask.partitions import Partitions, only_columns
from taufit._dask.pieces import Pieces
from taufit._input.data import Table
from taufit._training.dask.rows import DaskRows

if TYPE_CHECKING:
    from taufit._formula.dask import DaskDesign, Encoder


class FormulaRows(DaskRows):
    """`DaskRows` whose partitions the workers turn into X, y and weights."""

    def __init__(self, design: "DaskDesign", frame: Any) -> None:
        self.x = Table(np.zeros((1, len(design.names))), "the design")
        self.x.names = design.names
        self.arguments = {"data": design.data, "weights": design.weights}
        self.weights, self.weights_name = design.weights, "weights"
        self.encoder, self._lengths, self._frame = design.encoder, design.lengths, frame
        self.partitions = Partitions(self.arguments, prepare=self.encoder)
        self.partitions.reads = 1
        self.checksums, self.received = {}, 0

    @property
    def lengths(self) -> list[int]:
        """The complete rows of each partition."""
        return self._lengths

    def beside(self, labels: dict[str, Any]) -> Partitions:
        """Return the partitions with further arguments, which may be the names of columns."""
        named = {
            name: only_columns(self._frame, [value], "data").iloc[:, 0]
            for name, value in labels.items()
            if isinstance(value, str)
        }
        return Partitions(self.arguments | labels | named, prepare=self.encoder)

    def without_x(self) -> DaskRows:
        """Return the same rows, with no columns."""
        rows = copy(self)
        rows.x, rows.checksums = Table(np.empty((1, 0)), "X"), {}
        rows.partitions = Partitions(self.arguments, prepare=partial(_without_x, self.encoder))
        return rows


def _without_x(encoder: "Encoder", pieces: Pieces) -> Pieces:
    return {name: piece for name, piece in encoder(pieces).items() if name != "X"}
