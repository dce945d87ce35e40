"""Every form of the same group labels gives the same codes."""

from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from taufit._input.labels import as_labels

CODES = [2, 0, 3, 0, 1, 2, 2]
LABELS = {
    "codes": [0, 1, 2, 3],
    "gaps": [-3, 0, 1, 7],
    "far apart": [-(2**63), 2**62, 2**62 + 1, 2**63 - 1],
    "floats": [-1.5, 0.0, 1e-300, 2.0],
    "text": ["", "10", "9", "é"],
    "bytes": [b"a", b"ab", b"b", b"c"],
    "dates": [date(1969, 1, day) for day in (1, 2, 10, 30)],
    "durations": [timedelta(days) for days in (-1, 0, 2, 10)],
    "decimals": [Decimal(text) for text in ("0.1", "0.2", "9.0", "10.0")],
}
FORMS = {
    "list": list,
    "numpy": np.array,
    "objects": lambda a: np.array(a, dtype=object),
    "column": lambda a: np.array(a)[:, None],
    "strided": lambda a: np.repeat(a, 2)[::2],
    "pandas": pd.Series,
    "pandas index": pd.Index,
    "pandas array": pd.array,
    "pandas frame": lambda a: pd.DataFrame({"g": a}),
    "pandas categorical": pd.Categorical,
    "pandas arrow": lambda a: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(a))),
    "polars": pl.Series,
    "polars frame": lambda a: pl.DataFrame({"g": a}),
    "arrow": pa.array,
    "arrow table": lambda a: pa.table({"g": a}),
    "arrow chunks": lambda a: pa.chunked_array([(whole := pa.array(a))[:3], whole[3:]]),
    "arrow dictionary": lambda a: pa.array(a).dictionary_encode(),
}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
every_kind = pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)


def assert_encodes(data, expected_codes, expected_labels):
    codes, labels = as_labels(data, "groups")
    assert_array_equal(codes, np.array(expected_codes, np.int64), strict=True)
    assert codes.flags.c_contiguous
    assert labels.tolist() == np.fromiter(expected_labels, labels.dtype).tolist()


@every_form
@every_kind
def test_codes_index_the_sorted_labels(form, labels):
    assert_encodes(form([labels[code] for code in CODES]), CODES, labels)


@every_form
@pytest.mark.parametrize("kind", ["gaps", "floats", "text", "dates"])
def test_the_first_missing_label_is_named(form, kind):
    first, second, *_ = LABELS[kind]
    with pytest.raises(ValueError, match=r"^groups contains NaN or a missing value at row 2$"):
        as_labels(form([second, first, None, first, None]), "groups")


@pytest.mark.parametrize(
    "data",
    [
        pd.Categorical(list("bab"), categories=list("zba"), ordered=True),
        pl.Series(list("bab"), dtype=pl.Enum(list("zba"))),
        pl.Series(list("zbab"), dtype=pl.Categorical)[1:],
        pa.DictionaryArray.from_arrays([0, 1, 3], ["b", "a", None, "b"]),
        pa.chunked_array([pa.array(list(part)).dictionary_encode() for part in ("b", "ab")]),
        pa.array(list("bab"), pa.string_view()),
    ],
)
def test_only_the_categories_in_use_count(data):
    assert_encodes(data, [1, 0, 1], ["a", "b"])


@pytest.mark.parametrize(
    ("data", "labels"),
    [
        (np.array([True, False, True]), [False, True]),
        (np.int8([127, -128, 127]), [-128, 127]),
        (np.uint64([2**64 - 1, 2**64 - 2, 2**64 - 1]), [2**64 - 2, 2**64 - 1]),
        (np.array([3, 2, 3], ">i4"), [2, 3]),
        (np.array([0.0, -1.0, -0.0]), [-1.0, 0.0]),
        (pl.Series([2**100 + 1, 2**100, 2**100 + 1], dtype=pl.Int128), [2**100, 2**100 + 1]),
        (pd.MultiIndex.from_arrays([list("aaa"), [2, 1, 2]]), [("a", 1), ("a", 2)]),
    ],
)
def test_unusual_types(data, labels):
    assert_encodes(data, [1, 0, 1], labels)


def test_large_integers_in_a_list_stay_apart():
    assert_encodes([2**63 + 1, 2**63, -1], [2, 1, 0], [-1, 2**63, 2**63 + 1])


@pytest.mark.parametrize(("dtype", "span"), [("i1", 128), ("i8", 9000), ("i8", 10**9), ("f8", 50)])
def test_many_rows_match_numpy(dtype, span):
    values = np.random.default_rng(0).integers(-span, span, 20_000).astype(dtype)
    labels, codes = np.unique(values, return_inverse=True)
    assert_encodes(values, codes, labels.tolist())


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        ([1.0, np.nan, np.inf], ValueError, "NaN or a missing value at row 1"),
        ([1.0, np.inf, np.nan], ValueError, "infinity at row 1"),
        (["a", np.nan], ValueError, "missing value at row 1"),
        (["a", pd.NA], ValueError, "missing value at row 1"),
        (pl.Series([1.0, np.nan]), ValueError, "missing value at row 1"),
        (np.array(["2020", "NaT"], "datetime64[D]"), ValueError, "missing value at row 1"),
        (np.ma.array(["a", "b"], mask=[0, 1]), ValueError, "missing value at row 1"),
        ([], ValueError, "groups has no rows"),
        ([[1, 2], [3, 4]], ValueError, "groups must be one column"),
        (pd.DataFrame({"a": [1], "b": [2]}), ValueError, "groups must be one column"),
        (np.array([1j]), ValueError, "Complex data not supported: groups"),
        ("state", TypeError, "groups must be an array"),
        ([1, "1"], TypeError, "groups holds labels that cannot be sorted together"),
        (pd.Series([[1], [2]]), TypeError, "groups must hold one label a row"),
        (pl.Series([[1], [2]]), TypeError, "groups must hold one label a row"),
    ],
)
def test_bad_labels(data, error, message):
    with pytest.raises(error, match=message):
        as_labels(data, "groups")


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["z", "b", "c", "a"])])
@pytest.mark.parametrize("rare", ["a", "b"])
def test_a_rare_label_in_a_long_column_is_found(dtype, rare):
    values = np.random.default_rng(0).choice(["c", "b"], 20_000)
    values[7] = rare
    labels, codes = np.unique(values, return_inverse=True)
    assert_encodes(pl.Series(values.tolist(), dtype=dtype), codes, labels.tolist())
    assert_encodes(codes + 5, codes, list(range(5, 5 + len(labels))))
