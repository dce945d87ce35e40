"""Columns that must come to the client whole, as for an exact quantile of many things at once."""

from typing import Any

import numpy as np

from taufit._dask.partitions import Partitions, joined
from taufit._dask.pieces import Pieces
from taufit._input.data import as_vector

# The most bytes that may come: 130 million numbers.
MOST_BYTES = 1 << 30


def collected(columns: dict[str, Any], purpose: str) -> dict[str, Any]:
    """Return numeric columns in memory, from one read. One that is None stays so."""
    parts: list[Pieces] = Partitions(columns).reduce(_read, _merge, purpose)
    return {
        name: None if given is None else np.concatenate([[], *(part[name] for part in parts)])
        for name, given in columns.items()
    }


def _read(pieces: Pieces, _: int, __: str) -> list[Pieces]:
    if not len(next(iter(pieces.values()))):
        return []
    return [{name: as_vector(piece, name) for name, piece in pieces.items()}]


def _merge(results: list[list[Pieces]], purpose: str) -> list[Pieces]:
    parts: list[Pieces] = joined(results)
    if sum(column.nbytes for part in parts for column in part.values()) > MOST_BYTES:
        raise ValueError(
            f"{purpose} needs its columns in memory, and they may take at most "
            f"{MOST_BYTES >> 30} GiB; pass a sample of the rows"
        )
    return parts
