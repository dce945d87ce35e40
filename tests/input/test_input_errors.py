"""Bad input is refused with the argument, and the first bad row or column."""

import datetime
import re
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

import taufit as tf
from support import METHODS, noisy_plane, run_python
from taufit import _core
from taufit._base import memory

X, Y = noisy_plane(6, 2)
FRAME = pd.DataFrame(X, columns=["a", "b"])
GAP = [1, 2, 3, None, 5, None]
MASK = [value is None for value in GAP]


def refused(error, message, **changes):
    with pytest.raises(error, match=message):
        tf.quantile_regression(**{"X": X, "y": Y} | changes)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n", [50, 100_003])
@pytest.mark.parametrize(
    ("value", "word"), [(np.nan, "NaN or a missing value"), (-np.inf, "infinity")]
)
@pytest.mark.parametrize("name", ["X", "y", "weights"])
def test_the_first_non_finite_value_is_named(name, value, word, n, method):
    data = dict(zip(["X", "y", "weights"], (*noisy_plane(n, 3), np.ones(n)), strict=True))
    row = n // 2 + 1
    data[name][(row, 2) if name == "X" else row] = value
    data[name][-1] = value
    place = f"row {row}, column 2" if name == "X" else f"row {row}"
    refused(ValueError, f"^{name} contains {word} at {place}$", method=method, **data)


def test_a_zero_weight_does_not_excuse_a_missing_value():
    refused(ValueError, "^y contains NaN .* row 3$", y=GAP, weights=np.logical_not(MASK))


MISSING = {
    "list": GAP,
    "objects": np.array(GAP, dtype=object),
    "masked": np.ma.array(np.ones(6), mask=MASK),
    "masked integers": np.ma.array(range(6), mask=MASK),
    "masked objects": np.ma.array([1, 2, 3, "?", 5, "?"], mask=MASK, dtype=object),
    "list of masked": list(np.ma.array(np.ones(6), mask=MASK)),
    "decimal NaN": [Decimal("sNaN" if value is None else value) for value in GAP],
    "pandas NA": pd.Series([1, 2, 3, pd.NA, 5, 6], dtype=object),
    "pandas Int64": pd.Series(GAP, dtype="Int64"),
    "pandas Float64": pd.Series(GAP, dtype="Float64"),
    "pandas boolean": pd.Series([True, False, True, None, True, None], dtype="boolean"),
    "pandas arrow": pd.Series(GAP, dtype="int64[pyarrow]"),
    "polars": pl.Series(GAP),
    "polars boolean": pl.Series(GAP) > 2,
    "arrow": pa.array(GAP),
    "arrow chunks": pa.chunked_array([GAP[:2], GAP[2:]]),
}


@pytest.mark.parametrize("name", ["X", "y", "weights"])
@pytest.mark.parametrize("column", MISSING.values(), ids=MISSING)
def test_missing_values(column, name):
    refused(ValueError, f"^{name} contains NaN or a missing value at row 3$", **{name: column})


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_missing_value_in_a_frame_names_its_column(frame):
    columns = {"a": [1.0, 2, 3, 4, np.inf, 6], "b": GAP}
    refused(ValueError, "^X contains NaN .* at row 3, column 'b'$", X=frame(columns))


@pytest.mark.parametrize("form", [np.ma.array, list])
def test_a_masked_matrix(form):
    masked = np.ma.array(X, mask=np.column_stack([np.zeros(6), MASK]))
    refused(ValueError, "^X contains NaN .* at row 3, column 1$", X=form(masked))


@pytest.mark.parametrize("huge", [10**400, Decimal("1e400"), np.longdouble("1e400")], ids=type)
def test_numbers_beyond_float64(huge):
    refused(ValueError, "^y contains infinity at row 2$", y=[1, 2, huge, 4, 5, 6])


DIGITS = list("123456")
DATES = [datetime.date(2020, 1, day) for day in range(1, 7)]
NOT_NUMERIC = {
    "pandas text": FRAME.assign(b=DIGITS),
    "pandas objects": FRAME.assign(b=pd.Series(DIGITS, dtype=object)),
    "pandas category": FRAME.assign(b=pd.Categorical(range(6))),
    "pandas datetime": FRAME.assign(b=pd.to_datetime(DATES)),
    "pandas time zone": FRAME.assign(b=pd.to_datetime(DATES, utc=True)),
    "pandas duration": FRAME.assign(b=pd.to_timedelta(range(6))),
    "pandas arrow text": FRAME.assign(b=pd.Series(DIGITS, dtype=pd.ArrowDtype(pa.string()))),
    "polars text": pl.DataFrame({"a": Y, "b": DIGITS}),
    "polars category": pl.DataFrame({"a": Y, "b": pl.Series(DIGITS, dtype=pl.Categorical)}),
    "polars date": pl.DataFrame({"a": Y, "b": DATES}),
    "polars list": pl.DataFrame({"a": Y, "b": X.tolist()}),
    "arrow text": pa.table({"a": Y, "b": DIGITS}),
    "arrow dictionary": pa.table({"a": Y, "b": pa.array(range(6)).dictionary_encode()}),
    "arrow date": pa.table({"a": Y, "b": DATES}),
    "records": np.rec.fromarrays([Y, DIGITS], names="a,b"),
}


@pytest.mark.parametrize("frame", NOT_NUMERIC.values(), ids=NOT_NUMERIC)
def test_a_column_that_is_not_numeric_is_named(frame):
    refused(TypeError, "^column 'b' of X ", X=frame)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": np.array(DIGITS)}, "^y must be numeric, but its type is text"),
        ({"y": np.array(DIGITS, dtype="S")}, "^y must be numeric, but its type is text"),
        ({"y": np.array(DATES, dtype="M8[D]")}, "^y must be numeric, but its type is datetime64"),
        ({"y": pd.Series(range(6), dtype="category")}, "^y must be numeric.*category"),
        ({"y": [1, 2, "3", 4, 5, 6]}, r"^y contains '3' \(str\) at row 2;"),
        ({"y": [1, 2, 3j, 4, 5, 6]}, r"^y contains 3j \(complex\) at row 2;"),
        ({"y": np.array([1.5, np.timedelta64(1, "D")] * 3, object)}, "^y contains .* at row 1;"),
        ({"X": [[1, 2]] * 5 + [[1, "2"]]}, r"^X contains '2' \(str\) at row 5, column 1;"),
        ({"weights": "w"}, r"^weights must be an array, .* not 'w' \(str\)"),
        ({"weights": 2.0}, "^weights must be an array"),
        ({"X": None}, "^X must be an array, .* not None"),
        ({"X": {"a": Y}}, r"^X must be an array, .*\(dict\)"),
        ({"X": pl.DataFrame({"a": Y}).lazy()}, r"^X must be an array, .*\(LazyFrame\)"),
        ({"y": (value for value in Y)}, r"^y must be an array, .*\(generator\)"),
        ({"y": scipy.sparse.csr_array(X[:, :1])}, "^y is sparse"),
        ({"weights": scipy.sparse.csc_matrix(X[:, :1])}, "^weights is sparse"),
        ({"tau": "0.5"}, "^tau must be a number, not '0.5'"),
        ({"tau": None}, "^tau must be a number"),
        ({"tau": True}, "^tau must be a number"),
        ({"tau": {0.1, 0.9}}, "^tau must be a number"),
        ({"tau": [0.5, "0.9"]}, r"^tau\[1\] must be a number"),
        ({"tau": np.ma.array([0.5, 0.9], mask=[0, 1])}, r"^tau\[1\] must be a number"),
        ({"fit_intercept": "False"}, "^fit_intercept must be True or False"),
        ({"method": tf.PreprocessingSolver}, r"^method must be .* PreprocessingSolver\(\)"),
        ({"threads": 2.0}, "^threads must be an integer"),
        ({"quantile": 0.9}, "unexpected keyword argument 'quantile'"),
    ],
)
def test_wrong_types(changes, message):
    refused(TypeError, message, **changes)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"X": X + 0j}, "^Complex data not supported: X"),
        ({"X": FRAME.assign(b=Y + 0j)}, "^Complex data not supported: column 'b' of X"),
        ({"X": X[:0], "y": Y[:0]}, "^X has no rows"),
        ({"X": FRAME[:0], "y": []}, "^X has no rows"),
        ({"y": Y[:5]}, "^X has 6 rows, but y has 5"),
        ({"weights": np.ones(7)}, "^weights has 7 rows, but y has 6"),
        ({"X": X[None]}, r"^X has too many dimensions: its shape is \(1, 6, 2\)"),
        ({"y": X}, r"^y must be one column, but has shape \(6, 2\)"),
        ({"X": [[1, 2]] * 4 + [[1]] * 2}, "^X is ragged: row 4"),
        ({"X": X[:, :0], "fit_intercept": False}, "nothing to fit"),
        ({"X": np.broadcast_to(1.0, (6, _core.MAX_COLUMNS + 1))}, "^X .* the limit is"),
        ({"weights": [1, 1, -0.5, 1, -1, 1]}, r"^weights contains a negative .*-0.5\) at row 2$"),
        ({"weights": np.zeros(6)}, "weights.*zero"),
        *(({"tau": tau}, "^tau must be strictly between") for tau in (0, 1.0, -0.1, 50, np.nan)),
        ({"tau": [0.5, 1]}, r"^tau\[1\] must be strictly between 0 and 1, not 1"),
        ({"tau": []}, "^tau must be a level or a non-empty sequence"),
        ({"tau": [[0.5]]}, "^tau must be a level or a non-empty sequence"),
        ({"method": "simplex"}, "^method must be 'auto', 'br', 'fn', 'pfn' or .* not 'simplex'"),
        ({"threads": 0}, "^threads must be at least 1"),
    ],
)
def test_wrong_values(changes, message):
    refused(ValueError, message, **changes)


@pytest.mark.parametrize("tau", [np.float32(0.25), np.array(0.25), Decimal("0.25")], ids=type)
def test_any_real_number_is_a_level(tau):
    fit = tf.quantile_regression(X, Y, tau, fit_intercept=np.True_, threads=np.int32(1))
    assert (fit.tau, fit.coef.shape) == (0.25, (3,))


def test_options_are_keyword_only():
    with pytest.raises(TypeError, match="positional"):
        tf.quantile_regression(X, Y, 0.5, np.ones(6))


def test_indexes_that_disagree_are_refused():
    y, moved = pd.Series(Y), pd.Series(np.abs(Y), index=[0, 1, 2, 4, 3, 5])
    where = "have different indexes: row 3 is labelled 3 in"
    refused(ValueError, f"^X and y {where} X and 4 in y", X=FRAME, y=moved)
    refused(ValueError, f"^X and weights {where}", X=FRAME, weights=moved)
    refused(ValueError, f"^y and weights {where}", y=y, weights=moved)
    pairs = pd.MultiIndex.from_product([[0, 1], [0, 1, 2]])
    refused(ValueError, "different indexes: row 0", X=FRAME.set_index(pairs), y=y)


def test_equal_indexes_and_plain_arrays_match_by_position():
    labels = list("fedcba")
    frame, expected = FRAME.set_axis(labels), tf.quantile_regression(X, Y).coef.tolist()
    assert tf.quantile_regression(frame, pd.Series(Y, index=labels)).coef.tolist() == expected
    assert tf.quantile_regression(frame, Y).coef.tolist() == expected


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (FRAME[["b", "a"]], r"they are \['b', 'a'\]. Pass \['a', 'b'\], in that order"),
        (FRAME.rename(columns={"b": "c"}), r"\['b'\] missing and \['c'\] not fitted"),
        (FRAME.assign(c=1), r"\['c'\] not fitted"),
        (pl.DataFrame({"b": Y, "a": Y}), "differ from the fitted ones"),
        (pa.table({"a": Y}), r"\['b'\] missing"),
        (np.ones((4, 3)), r"^X has 3 column\(s\), but the fit has 2$"),
        ([1.0, 2.0], r"one row has shape \(1, 2\)"),
        (np.ones((0, 2)), "^X has no rows"),
        ([[1, 2], [3, np.nan]], "^X contains NaN .* at row 1, column 1$"),
        (FRAME.assign(a=np.inf), "^X contains infinity at row 0, column 'a'$"),
    ],
)
def test_bad_rows_to_predict(new, message):
    with pytest.raises(ValueError, match=message):
        tf.quantile_regression(FRAME, Y).predict(new)


def test_names_are_compared_only_when_both_sides_have_them():
    named, plain = tf.quantile_regression(FRAME, Y), tf.quantile_regression(X, Y)
    expected = plain.predict(X).tolist()
    assert named.predict(X).tolist() == plain.predict(FRAME).tolist() == expected
    assert named.predict(pl.from_pandas(FRAME)).tolist() == expected


def test_predictions_that_cannot_fit_in_memory_are_refused_with_their_size():
    fit = tf.quantile_regression(X, Y, [0.1, 0.9])
    with pytest.raises(MemoryError, match=r"^the predictions would take 16,000\.0 GB"):
        fit.predict(np.broadcast_to(1.0, (10**12, 2)))


def test_a_conversion_that_cannot_fit_in_memory_is_refused_with_its_size():
    huge = np.broadcast_to(np.int32(1), (10**12, 2))
    refused(MemoryError, r"^converting X to floats would take 16,000\.0 GB", X=huge)


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's process statistics")
@pytest.mark.parametrize("method", METHODS)
def test_a_fit_that_cannot_fit_in_memory_is_refused_before_the_work_starts(method):
    # A fit that does start is stopped before it exhausts the machine. A resource limit would hide
    # the fault, by failing allocations that Linux otherwise grants.
    code = f"""
        import os, threading, time
        from pathlib import Path
        import numpy as np
        import taufit as tf

        def watch():
            status = Path("/proc/self/status")
            while int(status.read_text().split("VmHWM:")[1].split()[0]) < 500_000:
                time.sleep(0.005)
            print("the fit started to fill memory", flush=True)
            os._exit(0)

        threading.Thread(target=watch, daemon=True).start()
        huge = np.broadcast_to(1.0, 10**13)
        try:
            tf.quantile_regression(huge, huge, method={method!r})
        except MemoryError as error:
            print(error)
    """
    assert re.search(r"\d [GT]i?B", run_python(code))


def test_a_result_is_refused_only_while_it_exceeds_the_memory_available(monkeypatch):
    fit = tf.quantile_regression(*noisy_plane(200_000, 1), np.arange(1, 51) / 51)
    monkeypatch.setattr(memory, "available_bytes", lambda: 7e7)
    with pytest.raises(MemoryError, match=r"^fit.dual would take 0.1 GB \(50 x 200,000 values\)"):
        _ = fit.dual
    monkeypatch.undo()
    assert fit.dual.shape == (50, 200_000)
