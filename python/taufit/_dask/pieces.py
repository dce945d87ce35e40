"""The rows of one partition in memory, as a worker receives them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from taufit._base.extras import import_extra
from taufit._base.refusal import NotOfferedError
from taufit._input.data import brief, require_same_index

# One partition: each argument's rows in memory, by the argument's name.
Pieces = dict[str, Any]


@dataclass(frozen=True)
class Reader:
    """Calls ``function(pieces, place, *shared)`` on pieces that are known to correspond.

    An error in the data is raised with the partition's number.
    """

    function: Callable[..., Any]
    # The columns that each argument declares, in the order of the arguments. None if unnamed.
    columns: dict[str, Any]
    prepare: Callable[[Pieces], Pieces] | None = None

    def __call__(self, place: int, frames: Pieces, others: Pieces, *shared: Any) -> Any:
        given = frames | others
        try:
            pieces = {name: _by_name(given[name], own, name) for name, own in self.columns.items()}
            (first, rows), *rest = ((name, len(piece)) for name, piece in pieces.items())
            for name, own in rest:
                if own != rows:
                    raise ValueError(f"{first} has {rows} rows, but {name} has {own}")
            if rows:
                require_same_index(pieces)
            return self.function(self.prepare(pieces) if self.prepare else pieces, place, *shared)
        except (ValueError, TypeError) as error:
            kinds = (NotOfferedError, ValueError, TypeError)
            kind = next(kind for kind in kinds if isinstance(error, kind))
            raise kind(f"in partition {place}, {error}") from None


def rows_of(data: Any, start: int, end: int) -> Any:
    """Return a run of rows, by position."""
    return getattr(data, "iloc", data)[start:end]


def cut(start: int, end: int, pieces: list[Any]) -> Any:
    """Return a run of the rows of consecutive pieces."""
    pieces = [piece for piece in pieces if len(piece)] or pieces[:1]
    if len(pieces) == 1:
        return rows_of(pieces[0], start, end)
    if hasattr(pieces[0], "iloc"):
        return rows_of(import_extra("pandas", "dask", "A data frame").concat(pieces), start, end)
    masked = any(map(np.ma.isMaskedArray, pieces))
    library: Any = np.ma if masked else np
    return library.concatenate(pieces)[start:end]


def _by_name(piece: Any, columns: Any, name: str) -> Any:
    """Return a piece with its columns in the declared order, which Dask does not enforce."""
    if columns is None or not len(piece) or piece.columns.equals(columns):
        return piece
    if len(piece.columns) != len(columns) or set(piece.columns) != set(columns):
        raise ValueError(
            f"{name} has the columns {brief(list(piece.columns))}, not {brief(list(columns))}"
        )
    return piece[columns]
