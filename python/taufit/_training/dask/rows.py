"""The rows of a regression on Dask, as the core's remote source reads them."""

from bisect import bisect_right
from itertools import accumulate
from typing import Any, NamedTuple

import dask
import numpy as np
from dask.utils import parse_bytes

from taufit import _core
from taufit._dask.partitions import Partitions, joined, stand_in
from taufit._dask.pieces import Pieces
from taufit._input.data import Data, Table, as_vector
from taufit._input.labels import require_column

# A read should bring back this share of the data for a level, within these bytes. The least suits
# workers with 512 MB, and with the most a billion rows take three reads.
_SHARE, _LEAST, _MOST = 1 / 1024, 32 << 20, 64 << 20
CHANGED = "X, y or the weights have changed since they were first read"

# The checksum of each partition by its place, and the answer to each request.
_Answers = tuple[list[tuple[int, int]], list[bytes] | None]


class Layout(NamedTuple):
    """What a worker must know to read its partition."""

    # The number of each partition's first row, and then the number of rows.
    starts: list[int]
    intercept: bool
    weights_name: str
    threads: int

    def data(self, pieces: Pieces, place: int) -> Data | None:
        """Return a partition's rows, or None if it has none."""
        if len(pieces["y"]) != self.starts[place + 1] - self.starts[place]:
            raise ValueError(CHANGED)
        return self.rows(pieces)

    def rows(self, pieces: Pieces) -> Data | None:
        """Return the same for a partition that need not be one of the fit's."""
        if not (rows := len(pieces["y"])):
            return None
        x = pieces["X"] if "X" in pieces else np.empty((rows, 0))
        return Data(x, pieces["y"], pieces.get(self.weights_name), weights_name=self.weights_name)

    def proof_of(self, data: Data, proof: bytes) -> _core.Proof:
        """Return what gives the residuals and the scores of these rows, from a fit's proof."""
        checksum = self.answer(data, 0, [])[0]
        return _core.Proof.of_partition(proof, self.intercept, len(data.y), checksum)

    def answer(self, data: Data, first: int, requests: list[bytes]) -> tuple[int, list[bytes]]:
        """Return the checksum of rows that are numbered from ``first``, and their answers."""
        rows = data.x.values, data.y, data.weights
        try:
            return _core.answer_requests(requests, rows, self.intercept, first, self.threads)
        except _core.BadValue as error:
            raise data.explain(error) from None


class DaskRows:
    """X, y and weights of which one or more is a Dask collection. X may be None, for no columns.

    Attributes
    ----------
    x : Table
        The columns and the number of rows. Its values are made up.
    arguments : dict
        The data as it was given, by name.
    checksums : dict
        That of each partition that has rows, by its place, once it has been read.
    received : int
        The bytes of all the answers so far.
    """

    def __init__(self, X: Any, y: Any, weights: Any, weights_name: str = "weights") -> None:
        self.x = Table(np.empty((1, 0)) if X is None else stand_in(X, "X"), "X")
        as_vector(stand_in(y, "y"), "y")
        if weights is not None:
            as_vector(stand_in(weights, weights_name), weights_name)
        self.arguments = {"X": X, "y": y, weights_name: weights}
        self.weights, self.weights_name = weights, weights_name
        self.partitions = Partitions(self.arguments)
        self.checksums: dict[int, int] = {}
        self.received = 0

    @property
    def lengths(self) -> list[int]:
        """The rows of each partition."""
        return self.partitions.lengths

    def beside(self, labels: dict[str, Any]) -> Partitions:
        """Return the partitions with further arguments, which have a label for each row."""
        for column in labels.values():
            require_column(column, "cluster")
        return Partitions(self.arguments | labels)

    def without_x(self) -> "DaskRows":
        """Return the same rows, with no columns."""
        return DaskRows(None, self.arguments["y"], self.weights, self.weights_name)

    def layout(self, intercept: bool, threads: int | None) -> Layout:
        """Return what the workers need. Dask runs a task a core, so one thread is the default."""
        starts = list(accumulate(self.lengths, initial=0))
        if not starts[-1]:
            raise ValueError("X has no rows")
        self.x.rows = starts[-1]
        return Layout(starts, intercept, self.weights_name, threads or 1)

    def remote(self, layout: Layout) -> _core.Remote:
        """Return the core's view of the rows."""
        share = int(_SHARE * 8 * self.x.rows * (self.x.columns + 1))
        transfer = dask.config.get("taufit.transfer", min(max(share, _LEAST), _MOST))
        try:
            size = parse_bytes(transfer)
        except (ValueError, TypeError, AttributeError):
            size = 0
        if size <= 0:
            raise ValueError(f"taufit.transfer must be a size such as '64 MiB', not {transfer!r}")
        shape = self.x.rows, self.x.columns
        return _core.Remote(shape, size, lambda requests, rows: self.read(layout, requests, rows))

    def read(self, layout: Layout, requests: list[bytes], rows: list[int] | None) -> list[bytes]:
        """Answer the core's requests, from the partitions that hold ``rows`` or from all."""
        places = rows and sorted({bisect_right(layout.starts, row) - 1 for row in rows})
        checksums, answers = self.partitions.reduce(
            _answer, _merge, layout, requests, places=places or None
        )
        for place, checksum in checksums:
            if self.checksums.setdefault(place, checksum) != checksum:
                raise ValueError(f"in partition {place}, {CHANGED}")
        self.received += sum(map(len, answers))
        return list(answers)


def _answer(pieces: Pieces, place: int, layout: Layout, requests: list[bytes]) -> _Answers:
    if (data := layout.data(pieces, place)) is None:
        return [], None
    checksum, answers = layout.answer(data, layout.starts[place], requests)
    return [(place, checksum)], answers


def _merge(results: list[_Answers], _: Layout, requests: list[bytes]) -> _Answers:
    checksums = joined([checksums for checksums, _ in results])
    given = [answers for _, answers in results if answers is not None]
    if len(given) < 2:
        return checksums, given[0] if given else None
    return checksums, list(map(_core.merge_answers, requests, zip(*given, strict=True)))
