"""The same numbers in each form that users hold them in."""

from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

DTYPES = ["f2", "f4", "g", "i1", "i2", "i4", "i8", "q", "u1", "u4", "u8", ">f8", ">f4", ">i8", "O"]


def read_only(a):
    a = a.copy()
    a.flags.writeable = False
    return a


def unaligned(a):
    packed = np.zeros(a.shape, dtype=[("pad", "u1"), ("value", "f8")])
    packed["value"] = a
    return packed["value"]


def pandas(a):
    return pd.DataFrame(a) if a.ndim == 2 else pd.Series(a)


def polars(a, dtype=pl.Float64):
    return (pl.DataFrame(a, orient="row") if a.ndim == 2 else pl.Series(a)).cast(dtype)


def arrow(a, convert=pa.array):
    return pa.table({str(j): convert(c) for j, c in enumerate(a.T)}) if a.ndim == 2 else convert(a)


def records(a):
    return np.rec.fromarrays(a.reshape(len(a), -1).T.astype("i2"))


FORMS = {
    **{dtype: lambda a, dtype=dtype: a.astype(dtype) for dtype in DTYPES},
    "fortran": np.asfortranarray,
    "every other row": lambda a: np.repeat(a, 2, axis=0)[::2],
    "every other column": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "negative strides": lambda a: np.flip(np.flip(a).copy()),
    "unaligned": unaligned,
    "read-only": read_only,
    "two dimensions": lambda a: a.reshape(len(a), -1),
    "matrix": lambda a: a.reshape(len(a), -1).view(np.matrix),
    "nothing masked": lambda a: np.ma.array(a, mask=False),
    "records": records,
    "list": lambda a: a.tolist(),
    "tuple of rows": tuple,
    "decimals": np.frompyfunc(Decimal, 1, 1),
    "fractions": lambda a: np.frompyfunc(Fraction, 1, 1)(a).tolist(),
    "pandas": pandas,
    "pandas frame": pd.DataFrame,
    **{
        f"pandas {dtype}": lambda a, dtype=dtype: pandas(a).astype(dtype)
        for dtype in ["int32", "Int64", "UInt8", "Float32", "object", "double[pyarrow]", "Sparse"]
    },
    "polars": polars,
    "polars int16": lambda a: polars(a, pl.Int16),
    "polars int128": lambda a: polars(a, pl.Int128),
    "polars decimal": lambda a: polars(a, pl.Decimal(10, 2)),
    "arrow": arrow,
    "arrow chunks": lambda a: arrow(a, lambda c: pa.chunked_array([c[:7], c[7:]])),
    "arrow slice": lambda a: arrow(a, lambda c: pa.array([None, *c], pa.float32())[1:]),
    "arrow decimal": lambda a: arrow(a, lambda c: pa.array(map(Decimal, c))),
    "arrow batch": lambda a: arrow(a.reshape(len(a), -1)).to_batches()[0],
}
