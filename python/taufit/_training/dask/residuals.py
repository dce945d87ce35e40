"""Lazy residuals, in the form and the partitions of y."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit._dask.partitions import Partitions, as_frame, declared_columns, is_frame
from taufit._dask.pieces import Pieces, Reader
from taufit._dask.sealed import sealed
from taufit._input.arrays import is_instance
from taufit._training.dask.rows import Layout


class Fitted(NamedTuple):
    """What a worker must know of a fit to find its residuals."""

    layout: Layout
    proof: bytes
    levels: list[float]
    # Whether tau was one number.
    single: bool


def lazy_residuals(X: Any, y: Any, fit: Fitted) -> Any:
    """Return a Dask series, or a frame with a column a level, if y has an index; else an array."""
    if not (is_frame(y) or is_instance(y, "pandas", "Series", "DataFrame")):
        shape = () if fit.single else (len(fit.levels),)
        return Partitions({"y": y, "X": X}, keep_divisions=True).as_array(_values, shape, fit).T
    import dask.dataframe as dd

    from taufit._dask.plans import stays_paired

    like = _labelled({"y": dd.utils.make_meta(y)}, 0, fit)
    if is_frame(X) and is_frame(y):
        # As one more step of the user's own expression, the result can be combined with the frame
        # that it came from, whatever its index and however Dask then reads or shuffles it.
        reader = Reader(_labelled, {"y": declared_columns(y), "X": declared_columns(X)})
        task = sealed(partial(_of_frames, reader), fit)
        result = y.map_partitions(
            lambda y, X, partition_info=None: task(y, X, partition_info["number"]),
            X,
            meta=like,
            enforce_metadata=False,
            transform_divisions=False,
        )
        if stays_paired(result, y, X):
            return result
    partitions = Partitions({"y": y, "X": X}, keep_divisions=True)
    divisions = partitions.lead.divisions if is_frame(y) else None
    return as_frame(*partitions.map(_labelled, fit), like, divisions)


def formula_residuals(data: Any, encoder: Any, fit: Fitted) -> Any:
    """Return the same for a formula's frame, with NaN in a row that lacks a variable."""
    import dask.dataframe as dd

    like = _labelled({"y": dd.utils.make_meta(data)}, 0, fit)
    task = sealed(_of_formula, encoder, fit)
    return data.map_partitions(
        lambda piece: task(piece), meta=like, enforce_metadata=False, transform_divisions=False
    )


def _of_formula(data: Any, encoder: Any, fit: Fitted) -> Any:
    pieces = encoder({"data": data.reset_index(drop=True)})
    return _labelled(pieces, 0, fit).reindex(range(len(data))).set_axis(data.index)


def _of_frames(reader: Reader, y: Any, X: Any, place: int, fit: Fitted) -> Any:
    return reader(place, {"y": y, "X": X}, {}, fit)


def _values(pieces: Pieces, _: int, fit: Fitted) -> NDArray[np.float64]:
    """Return the residuals with a row for each row, and a column for each of several levels."""
    out = np.empty((len(fit.levels), len(pieces["y"])))
    if (data := fit.layout.rows(pieces)) is not None:
        proof = fit.layout.proof_of(data, fit.proof)
        proof.residuals(data.x.values, data.y, None, out, fit.layout.threads)
    return out[0] if fit.single else out.T


def _labelled(pieces: Pieces, place: int, fit: Fitted) -> Any:
    import pandas as pd

    values, index = _values(pieces, place, fit), pieces["y"].index
    if fit.single:
        return pd.Series(values, index, name="residuals")
    return pd.DataFrame(values, index, pd.Index(fit.levels, name="tau"))
