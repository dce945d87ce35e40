"""Over random formulas, column types and libraries: pandas is the truth, and rows stand alone."""

import pickle

import duckdb
import formulaic
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import taufit as tf

pytestmark = pytest.mark.filterwarnings("ignore::taufit.CollinearityWarning")

ROWS = 90
ORDER = ["low", "mid", "high"]
TERMS = [
    *("x", "log(x)", "I(x**2)", "scale(x)", "poly(x, 2)", "bs(x, df=4)", "I(x - x.mean())"),
    *("r", "I(r <= 0.2)", "C(r)", "I(r * 3)", "I(r == r.max())"),
    *("k", "C(k)", "I(k // 2)", "I(k % 2 == 0)", "C(k.astype('str'))", "I(k / k.max())"),
    *("b", "I(~b)", "I(b & (x > 2))", "np.where(b, x, 0)"),
    *("g", "I(g == 'b')", "g.isin(['a', 'c'])", "C(g, contr.sum)", "C(g.str.upper())"),
    *("I(g.map(g.value_counts()))", "I(g.map(x.groupby(g).median()))", "I(g == g.mode()[0])"),
    *("o", "I(o > 'low')", "I(o == o.max())", "C(o, contr.poly)"),
    *("I(t.dt.hour)", "I((t - t.mean()) / t.std())", "I(t > t.median())", "C(t.dt.month)"),
    *("I((t - t.min()).dt.days)", "I(d / d.max())", "I(d.dt.total_seconds() / 3600)"),
]


def string_views(frame):
    """Older polars exports an enum as unordered, so the ordered column is built by hand."""
    table = pa.table(pl.from_pandas(frame.drop(columns="o")))
    levels = pa.array(ORDER, pa.string_view())
    ordered = pa.DictionaryArray.from_arrays(frame.o.cat.codes.to_numpy(), levels, ordered=True)
    return table.append_column("o", ordered)


LIBRARIES = {
    "pandas": lambda frame: frame,
    "reversed index": lambda frame: frame.set_axis(range(len(frame), 0, -1)),
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow-backed": lambda frame: pa.table(frame).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": lambda frame: pl.from_pandas(frame).with_columns(pl.col("o").cast(pl.Enum(ORDER))),
    "arrow": pa.table,
    "string_view": string_views,
    "narwhals": lambda frame: nw.from_native(LIBRARIES["polars"](frame)),
    "series": lambda frame: dict(frame.items()),
}
# These lose a type, so they give new data and not a fit.
RETYPED = {
    "lists": lambda frame: frame.to_dict("list"),
    "objects": lambda frame: frame.astype(object),
    "duckdb": lambda frame: duckdb.from_arrow(pa.table(frame)),
    "other types": lambda frame: frame.assign(
        t=frame.t.dt.tz_convert("Asia/Tokyo").dt.as_unit("ns"),
        d=frame.d.dt.as_unit("ms"),
        k=frame.k.astype(float),
        r=frame.r.astype(float),
        g=pd.Categorical(frame.g, ["z", "c", "b", "a"]),
        o=frame.o.cat.reorder_categories(ORDER[::-1]),
    ),
}


def random_frame(rng):
    zone = rng.choice(["America/New_York", "Asia/Kolkata", "UTC"])
    hours = pd.to_timedelta(rng.integers(0, 2000, ROWS), unit="h")
    return pd.DataFrame(
        {
            "x": rng.uniform(1, 5, ROWS),
            "r": rng.choice([0.1, 0.2, 0.3], ROWS).astype(rng.choice(["f4", "f8"])),
            "k": rng.integers(0, 4, ROWS).astype(rng.choice(["i1", "u2", "i4", "i8"])),
            "b": rng.random(ROWS) < 0.5,
            "g": rng.choice(list("abc"), ROWS),
            "o": pd.Categorical(rng.choice(ORDER, ROWS), ORDER, ordered=True),
            "t": (pd.Timestamp("2024", tz=str(zone)) + hours).as_unit(
                ["ms", "us"][rng.integers(2)]
            ),
            "d": hours[::-1].as_unit("us"),
            "y": rng.normal(size=ROWS),
        }
    )


def random_terms(rng, seed):
    first, second, third = TERMS[seed % len(TERMS)], *rng.choice(TERMS, 2, replace=False)
    return f"{first} + {second}{rng.choice([' + ', ':', ' * '])}{third}"


@pytest.mark.parametrize("seed", range(len(TERMS)))
def test_the_matrix_is_formulaics_and_a_row_stands_alone(seed):
    rng = np.random.default_rng(seed)
    frame, terms = random_frame(rng), random_terms(rng, seed)
    matrix = formulaic.model_matrix(terms, frame)
    for library in rng.choice(list(LIBRARIES), 3, replace=False):
        fit = tf.rq(f"y ~ {terms}", LIBRARIES[library](frame))
        assert fit.names == list(matrix.columns), library
        ours = np.column_stack(fit._training.data.x.values)
        assert_allclose(ours, matrix.to_numpy(float)[:, 1:], rtol=2e-7, atol=1e-12, err_msg=library)
    expected = fit.predict(frame)
    assert_allclose(expected, frame.y - fit.residuals, atol=1e-7)
    copies = [fit, pickle.loads(pickle.dumps(fit)), tf.QuantileFit.from_json(fit.to_json())]
    for turn, (library, convert) in enumerate((LIBRARIES | RETYPED).items()):
        rows = rng.choice(ROWS, rng.choice([1, 2, 7]))
        new = convert(frame.iloc[rows].reset_index(drop=True))
        found = copies[(seed + turn) % 3].predict(new)
        assert_allclose(found, expected[rows], rtol=1e-9, atol=1e-9, err_msg=library)
    record = frame.iloc[3:4].to_dict("records")[0]
    beside_a_gap = {name: [None, value] for name, value in record.items()}
    assert_allclose(fit.predict(beside_a_gap), [np.nan, expected[3]], atol=1e-9)
    assert_allclose(fit.predict(record), expected[3:4], atol=1e-9)
    assert np.isnan(fit.predict(dict.fromkeys(record))).all()
