"""Formulas: R's numbers, the same fit from every library, missing values and new frames."""

import json
import pickle

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf
from support import ROOT, run_python, survey

R = json.loads((ROOT / "tests/reference/formula.json").read_text())
LIBRARIES = {
    "pandas": lambda frame: frame,
    "nullable": lambda frame: frame.convert_dtypes(),
    "objects": lambda frame: frame.astype(object),
    "arrow-backed": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "one label": lambda frame: frame.set_axis([7] * len(frame)),
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "batch": pa.RecordBatch.from_pandas,
    "dict": lambda frame: frame.to_dict("list"),
}


@pytest.fixture
def data():
    return survey(300)


def with_holes(frame):
    frame = frame.astype({"k": float})
    for row, name in enumerate(["y", "x", "g", "k", "w"]):
        frame.loc[10 * row + 3, name] = None
    return frame


@pytest.mark.parametrize("formula", R)
def test_against_r(formula):
    engel = tf.datasets.load_engel()
    row = np.arange(235)
    frame = {
        "income": engel.data[:, 0],
        "foodexp": engel.target,
        "g": np.where(row % 50 == 11, None, np.array(["b", "a", "c"])[row % 3]),
        "z": np.where(row % 20 == 7, np.nan, np.sin(row)),
    }
    fit, expected = tf.rq(formula, frame, 0.37), R[formula]
    assert (fit.rows, fit.incomplete_rows) == (expected["rows"], 235 - expected["rows"])
    assert_allclose(fit.coef, expected["coef"], rtol=1e-9)
    new = {"income": [500, 1000, 2000], "z": [-0.5, 0, 0.9], "g": ["c", "a", "b"]}
    assert_allclose(fit.predict(new), expected["predict"], rtol=1e-10)
    assert_allclose([fit.r1, fit.loglik, fit.aic, fit.bic], expected["goodness"], rtol=1e-11)


@pytest.mark.parametrize(
    "terms",
    [
        "1",
        "x * g * C(k)",
        "g:C(k)",
        "0 + g:x + C(k)",
        "(x + z + g)**2",
        "g / x",
        "C(g, contr.sum) * z + C(k, contr.helmert)",
        "C(g, Treatment('south')) + C(k, contr.poly)",
        "C(g, levels=['west', 'north', 'south'])",
        "bs(x, df=4, include_intercept=True) + poly(z, 3):g",
        "cr(x, df=4, constraints='center') + center(z) + {x * z}",
    ],
)
def test_columns_are_formulaics(data, terms):
    matrix = formulaic.model_matrix(terms, data)
    fit = tf.rq(f"y ~ {terms}", data, 0.3)
    assert fit.names == list(matrix.columns)
    expected = tf.quantile_regression(matrix, data.y, 0.3, fit_intercept=False)
    assert_allclose(fit.coef, expected.coef, rtol=1e-8, atol=1e-10)
    assert_allclose(fit.predict(data[5:7]), expected.predict(matrix[5:7]), rtol=1e-9)


@pytest.mark.parametrize("library", LIBRARIES)
def test_every_library_gives_the_fit_of_the_complete_rows(data, library):
    holes = with_holes(data)
    formula = "y ~ log(x) * g + C(k) + I(g == 'west'):z"
    fit = tf.rq(formula, LIBRARIES[library](holes), [0.3, 0.6], weights="w")
    clean = tf.rq(formula, holes.dropna(), [0.3, 0.6], weights=holes.dropna().w.to_numpy())
    assert fit.names == clean.names
    assert_array_equal(fit.coef, clean.coef)
    assert (fit.rows, fit.incomplete_rows) == (295, 5)
    assert_array_equal(fit.kept, holes.dropna().index)
    assert "5 incomplete" in repr(fit)
    expected = clean.predict(data)
    expected[[13, 23, 33]] = np.nan
    assert_array_equal(fit.predict(LIBRARIES[library](holes)), expected)
    assert np.isnan(fit.predict(LIBRARIES[library](holes[23:24]))).all()
    draws = clean.bootstrap(3, cluster=holes.dropna().firm, seed=1).draws
    for cluster in ("firm", ["firm"], holes.firm.to_numpy(), holes.dropna().firm.to_numpy()):
        assert_array_equal(fit.bootstrap(3, cluster=cluster, seed=1).draws, draws)


def test_options_reach_the_solver(data):
    fit = tf.rq("y ~ g + x", data, fit_intercept=False, method="fn", threads=1)
    assert (fit.method, fit.names) == ("fn", ["g[north]", "g[south]", "g[west]", "x"])
    assert_array_equal(fit.coef, tf.rq("y ~ g + x - 1", data, start=fit).coef)
    assert tf.rq("y ~ .", data[["x", "y", "w"]], weights="w").names == ["Intercept", "x"]
    with pytest.warns(tf.CollinearityWarning, match=r"I\(2 \* x\)") as caught:
        tf.rq("y ~ x + I(2 * x)", data)
    assert caught[0].filename == __file__


def test_declared_order_of_levels_and_unused_levels(data):
    order = ["west", "east", "south", "north"]
    frames = [
        data.assign(g=pd.Categorical(data.g, order)),
        pl.from_pandas(data).with_columns(pl.col("g").cast(pl.Enum(order))),
        pa.Table.from_pandas(data.assign(g=pd.Categorical(data.g, order, ordered=True))),
    ]
    expected = tf.rq("y ~ g + x", data).predict(data)
    for frame in frames:
        fit = tf.rq("y ~ g + x", frame)
        assert fit.names == ["Intercept", "g[T.south]", "g[T.north]", "x"]
        assert_allclose(fit.predict(data), expected)
    data.loc[0, ["g", "y"]] = "east", np.nan
    assert len(tf.rq("y ~ g", data).names) == 3


def test_dates_are_levels_only_when_asked(data):
    data["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(data.k, "D")
    fit = tf.rq("y ~ C(day) + x", data)
    assert fit.names[1] == "C(day)[T.2020-01-02]"
    dates = pl.from_pandas(data).with_columns(pl.col("day").cast(pl.Date))
    assert_array_equal(fit.predict(dates), fit.predict(data))
    assert_allclose(tf.rq("y ~ I(day.dt.day)", dates).loss, tf.rq("y ~ k", data).loss)
    with pytest.raises(TypeError, match="holds dates"):
        tf.rq("y ~ day", data)


def test_arithmetic_does_not_depend_on_the_type(data):
    data["n"] = (data.x * 20).astype(np.int8)
    fit = tf.rq("y ~ I(n**2) + I((z > 0) + (k > 0))", data)
    X = np.column_stack([data.n.astype(float) ** 2, 1.0 * (data.z > 0) + (data.k > 0)])
    assert_array_equal(fit.coef, tf.quantile_regression(X, data.y).coef)


def test_the_dot_leaves_out_the_responses_variables(data):
    frame = data[["x", "y"]].rename(columns={"y": "a.b"})
    assert tf.rq("scale(a.b) ~ .", frame).names == ["Intercept", "x"]


@pytest.mark.parametrize("library", ["pandas", "polars", "arrow"])
def test_large_labels_and_booleans_with_gaps(data, library):
    gap = data.z > 1
    odd = data.assign(
        id=(data.k + 2**60).astype("Int64").mask(gap), b=(data.x > 3).astype("boolean").mask(gap)
    )
    fit = tf.rq("y ~ C(id) + I(~b):z + C(b)", LIBRARIES[library](odd))
    assert_array_equal(fit.coef, tf.rq("y ~ C(k) + I(x <= 3):z + C(x > 3)", data[~gap]).coef)
    assert fit.names[3] == "C(b)[T.True]"
    assert len(fit.bootstrap(2, cluster="id").clusters) == 3


def test_missing_values_in_expressions(data):
    holes = with_holes(data)
    for terms, dropped in [
        ("I(x > 2)", [3, 13]),
        ("bs(x, df=4)", [3, 13]),
        ("cr(x, df=4)", [3, 13]),
        ("scale(x)", [3, 13]),
        ("I(x.fillna(0))", [3]),
        ("lag(x)", [0, 3, 14]),
        ("log(z)", sorted({3, *np.flatnonzero(data.z < 0)})),
    ]:
        assert_array_equal(np.setdiff1d(range(300), tf.rq(f"y ~ {terms}", holes).kept), dropped)


def cube(values):
    return values**3


def test_names_from_the_scope_are_kept_as_they_were(data):
    knots, outside, scale = [2.0, 3.0], np.cos(np.arange(300)), "not a function"  # noqa: F841
    fit = tf.rq("y ~ bs(x, knots=knots) + cube(scale(z)) + outside", data)
    new = data.assign(outside=outside)
    expected = fit.predict(new)
    assert_allclose(data.y - expected, fit.residuals, atol=1e-9)
    knots.clear()
    assert_array_equal(pickle.loads(pickle.dumps(fit)).predict(new[:4]), expected[:4])
    with pytest.raises(ValueError, match="X has no column 'outside'"):
        fit.predict(data)
    assert tf.rq("y ~ f(x)", data, context={"f": cube}).names[1] == "f(x)"


def test_summaries_of_a_column_are_those_of_the_training_rows(data):
    terms = "I((x - x.dropna().mean()) / np.std(x)) + bs(z, knots=np.quantile(z, [0.3, 0.6]))"
    fit = tf.rq(f"y ~ {terms}", data)
    assert_array_equal(fit.predict(data[:3]), fit.predict(data)[:3])


def test_odd_names(data):
    odd = data.rename(columns={"x": "a b$", "z": "log.z", "g": "C", "y": "class"})
    fit = tf.rq("`class` ~ log(`a b$`) + Q('a b$') + exp(log.z) + C(C)", odd)
    assert_array_equal(fit.coef, tf.rq("y ~ log(x) + x + exp(z) + g", data).coef)


def test_numeric_columns_are_not_copied_and_a_pickle_holds_no_rows():
    data = survey(20_000)
    fit = tf.rq("y ~ x + bs(z, df=4) + g + I(w - w.dropna().mean())", data)
    assert np.shares_memory(fit._training.data.x.values[0], data.x.to_numpy())
    saved = pickle.dumps(fit)
    assert len(saved) < 3000
    assert_array_equal(pickle.loads(saved).predict(data), fit.predict(data))


def test_clusters_stay_with_their_rows(data):
    fit = tf.rq("y ~ log(x)", data)
    expected = fit.bootstrap(3, cluster="firm", seed=1).draws
    fit = tf.rq("y ~ log(x)", data)
    shuffled = data.sort_values("z").firm
    data["firm"] = 0
    assert_array_equal(fit.bootstrap(3, cluster="firm", seed=1).draws, expected)
    for cluster, message in [
        (shuffled, "different indexes"),
        (np.arange(5), "cluster has 5 rows, but data has 300"),
        ("frim", "did you mean 'firm'"),
        (["firm", "g"], "must be one variable"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit.bootstrap(cluster=cluster)
    with pytest.raises(ValueError, match="missing value at row 23"):
        tf.rq("y ~ x", with_holes(survey(300))).bootstrap(cluster="g")
    with pytest.raises(TypeError, match=r"only a fit from tf\.rq"):
        tf.quantile_regression(data.x, data.y).bootstrap(cluster="firm")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y | g ~ x", "before the fixed effects"),
        ("x + z", "has no response"),
        ("y ~ x + y", "on both sides"),
        ("y + z ~ x", "one response"),
        ("g ~ x", "response g must be one column of numbers"),
        ("y ~ x +* (", "cannot be read"),
        ("y ~ frim", "no column 'frim'.*did you mean 'firm'"),
        ("y ~ nothing(x)", "calls 'nothing'"),
        ("y ~ I(x^2)", r"powers with \*\*"),
        ("y ~ log(k)", r"log\(k\) contains infinity at row \d"),
        ("y ~ log(g)", r"log\(g\) cannot be evaluated"),
        ("y ~ log(-x)", r"no complete rows: log\(-x\)"),
        ("y ~ I(x.mean())", "a value for each of the 300 rows"),
        ("y ~ I(x.sort_values())", "changes the order"),
        ("y ~ I(data.x)", "uses the table 'data'"),
        ("y ~ C(x > 0)", "only the level True"),
        ("y ~ C(g, levels=['north'])", "not among its levels"),
        ("y ~ C(g, Treatment('east'))", "bad contrasts"),
        ("y ~ C(x):C(z)", "limit is 4,096"),
        ("y ~ 0", "nothing to fit"),
        (None, "must be a string"),
    ],
)
def test_bad_formulas(data, formula, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tf.rq(formula, data)


def test_bad_data(data):
    holes = with_holes(data)
    holes.loc[100, ["w", "z"]] = -1, np.inf
    for arguments, weights, message in [
        (("y ~ x", holes), "w", r"weights contains a negative value \(-1\) at row 100"),
        (("y ~ z", holes), None, "z contains infinity at row 100"),
        (("y ~ x", data), "g", "weights must be numeric"),
        (("y ~ x", data), data.w[::-1], "different indexes"),
        (("y ~ x", data[:0]), None, "no rows"),
        (("y ~ x", data.to_numpy()), None, "must be a pandas, polars or Arrow"),
        (("y ~ x", data.rename(columns={"z": "x"})), None, "more than one column named 'x'"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            tf.rq(*arguments, weights=weights)


def test_bad_new_frames(data):
    fit = tf.rq("y ~ x + g + C(k)", data)
    new = {"x": [None, 1, 2], "g": ["west"] * 3, "k": [0, 1.0, 2]}
    assert_array_equal(np.isnan(fit.predict(new)), [True, False, False])
    for change, message in [
        ({"g": ["west", "west", "east"]}, "g has the level 'east' at row 2, which was not in"),
        ({"k": [0, 9, 1]}, r"C\(k\) has the level 9 at row 1"),
        ({"x": ["1", "2", "3"]}, "x was numeric in the fit"),
        ({"x": [None, 1, np.inf]}, "x contains infinity at row 2"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            fit.predict(new | change)


def test_without_the_extra():
    code = """
        import sys
        import taufit as tf
        assert not {"formulaic", "pandas", "narwhals", "matplotlib"} & set(sys.modules)
        sys.modules["formulaic"] = None
        try:
            tf.rq("y ~ x", {})
        except ImportError as error:
            print(error)
    """
    assert 'pip install ".[formula]"' in run_python(code)


def test_a_record_predicts_as_its_row_does(data):
    data = with_holes(data).assign(day=pd.Timestamp(0) + pd.to_timedelta(data.firm % 2, unit="D"))
    fit = tf.rq("y ~ log(x) * g + C(k) + C(day) + I(z > 0)", data)
    records = data[:40].to_dict("records")
    assert_array_equal([fit.predict(one)[0] for one in records], fit.predict(data[:40]))
    assert_array_equal(fit.predict(data[:40].to_dict()), fit.predict(data[:40]))


def test_arithmetic_on_arrays_is_that_of_series(data):
    data = data.assign(flag=data.z > 0, zero=data.k * (data.z > 1))
    context = {"same": lambda series: series.iloc[:]}
    for term in (
        "{} ** 2",
        "np.fmin(7 // {}, 9)",
        "7.5 % {}",
        "abs(-{})",
        "({} == 1) | (z > 1)",
    ):
        for name in ("x", "k", "flag", "zero"):
            one, other = (f"y ~ 0 + I({term.format(v)})" for v in (name, f"same({name})"))
            assert tf.rq(one, data).loss == tf.rq(other, data, context=context).loss


@pytest.mark.parametrize("options", [{}, {"l1": 10.0}, {"tau": [0.2, 0.8], "noncrossing": True}])
@pytest.mark.parametrize(("name", "weight"), [("y", 1), ("x", 1), ("x", 0), ("y", 0), ("w", 1)])
def test_one_gap_in_a_long_frame_is_dropped(name, weight, options):
    data = survey(50_000)[["y", "x", "z", "w"]]
    data.loc[40_001, "w"] = weight
    data.loc[40_001, name] = np.nan
    fit = tf.rq("y ~ x + z", data, weights="w", **options)
    assert fit.incomplete_rows == 1
    assert_array_equal(fit.coef, tf.rq("y ~ x + z", data.dropna(), weights="w", **options).coef)
    data.loc[40_001, name] = np.inf
    with pytest.raises(ValueError, match=r"^(y|x|weights) contains infinity at row 40001$"):
        tf.rq("y ~ x + z", data, weights="w", **options)
