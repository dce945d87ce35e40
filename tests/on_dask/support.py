"""Ways to cut data into partitions, and to compare fits."""

from itertools import pairwise

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

# Where partitions end, as shares of the rows: uneven, with empty ones first, last and between.
ENDS = [0, 0, 0.003, 0.41, 0.41, 0.5, 1, 1]


def cut(array):
    if array is None:
        return None
    rows = tuple(np.diff(np.rint(np.multiply(ENDS, len(array))).astype(int)).tolist())
    return da.from_array(array, (rows, *array.shape[1:]), name=False)


def cut_frame(frame):
    ends = np.rint(np.multiply(ENDS, len(frame))).astype(int)
    pieces = [frame.iloc[start:end] for start, end in pairwise(ends)]
    return dd.from_map(pd.DataFrame.copy, pieces, meta=frame.iloc[:0])


def assert_same_fit(fit, expected):
    assert_allclose(fit.loss, expected.loss, rtol=1e-12)
    assert_allclose(fit.coef, expected.coef, rtol=1e-9, atol=1e-12)
    assert fit.names == expected.names
    assert fit.rows == expected.rows


def never(*_, **__):
    raise AssertionError("something was computed")
