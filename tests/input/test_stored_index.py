import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from taufit._input.frames import read_frame


@pytest.mark.parametrize("name", [None, "id"])
@pytest.mark.parametrize("convert", [pa.table, pa.RecordBatch.from_pandas])
def test_a_pandas_index_in_arrow_is_no_covariate_unless_it_has_a_name(convert, name):
    frame = pd.DataFrame({"x": [1.0, 2.0, 4.0]}, index=pd.Index([7, 3, 5], name=name))
    columns, names = read_frame(convert(frame), "X")
    assert names == ["x"] + [name] * bool(name)
    np.testing.assert_array_equal(columns[0], frame["x"])
