"""What a term sees of a column, what it may not do, lags, natural splines and spellings."""

import datetime
import pickle
import pickletools
import warnings
from decimal import Decimal

import duckdb
import formulaic
import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf
from support import survey

DATA = survey(120)
X = [0, 0, 0, 0, 0, 1, 2.5, 3, 4.5, 7, 9, 10]
# predict(ns(...), c(-2, 0.5, 5, 12)) in R, row by row.
R_SPLINES = {
    "ns(x, df=3)": [
        0.497399605327, -1.22915094778, 0.731751342453, -0.107674050753, 0.286203458111,
        -0.170385197293, 0.446002271993, 0.399194031687, -0.0463023871389, -0.551209685462,
        0.439047011189, 1.11216267427,
    ],
    "ns(x, knots=[2, 6], intercept=True)": [
        -1.07504213673, -0.347484660546, 1.04245398164, -0.694969321092, 0.0210730091457,
        -0.174445101006, 0.526460303018, -0.350973535346, 0.364898011916, 0.48938653238,
        0.18027790286, -0.0498727685736, 0, -0.678571428571, 0.535714285714, 1.14285714286,
    ],
    "ns(x)": [
        -0.160356745147, 0.0400891862869, 0.400891862869, 0.962140470885,
    ],
    "ns(x, df=2, lower_bound=1, upper_bound=8)": [
        -0.79553829072, 0.46406400292, -0.13258971512, 0.0773440004867, 0.568768978588,
        -0.0174961898906, -0.213609173365, 2.12460535113,
    ],
}  # fmt: skip


def columns(terms, data, **options):
    """Return the columns that the terms make of the complete rows."""
    return np.column_stack(tf.rq(f"y ~ {terms}", data, **options)._training.data.x.values)


def centred(x):
    return x - x.mean()


def trimmed(x):
    return x.clip(upper=x.quantile(0.995))


def panel():
    rng = np.random.default_rng(0)
    rows = pd.MultiIndex.from_product([list("abcde"), range(2000, 2012)], names=["unit", "year"])
    frame = rows.to_frame(index=False).assign(x=rng.normal(size=60), y=rng.normal(size=60))
    return frame.sample(50, random_state=0)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "i4", "i8", "u8", "Int8", "int16[pyarrow]"])
@pytest.mark.parametrize(
    "term",
    ["k**20", "k * k * k", "-k", "k - 200", "k**-1", "k * 10**20", "np.power(k, 12)", "f(k)"],
)
def test_integers_do_not_wrap(dtype, term):
    k, context = 90.0 + np.arange(30), {"f": lambda k: k**11 / 1e20}
    frame = pd.DataFrame({"k": pd.Series(k).astype(dtype), "y": np.sin(k)})
    expected = np.asarray(eval(term, {"k": k, "np": np, **context}), float)
    assert_allclose(columns(f"I({term})", frame, context=context)[:, 0], expected, rtol=1e-13)


def test_integers_stay_integers():
    frame = DATA.assign(id=2**60 + DATA.firm, t=pd.date_range("1990", periods=120, freq="YS"))
    assert_array_equal(columns("I(id % 7)", frame)[:, 0], frame.id % 7)
    assert_array_equal(columns("I(t.dt.year**4)", frame)[:, 0], np.arange(1990, 2110) ** 4)
    context = {"digits": lambda k: k.astype(str).str.len()}
    assert_array_equal(columns("digits(firm)", frame, context=context)[:, 0], 1 + (DATA.firm > 9))


@pytest.mark.parametrize(
    "term",
    [
        *(
            "x.rank()",
            "x.cumsum()",
            "x.diff()",
            "x.rolling(3).mean()",
            "np.sort(x)",
            "pd.cut(x, 3)",
        ),
        *("x.groupby(g).transform('mean')", "pd.qcut(x, 4)", "g.astype('category').cat.codes"),
        *("centred(x)", "trimmed(x)", "lag(x.rank())", "I(x * np.arange(120))", "I(x * held['z'])"),
    ],
)
def test_a_term_that_mixes_rows_is_fitted_and_does_not_predict(term):
    context = {"centred": centred, "trimmed": trimmed, "held": {"z": DATA.z}}
    names = {
        "np": np,
        "pd": pd,
        "lag": pd.Series.shift,
        "I": np.asarray,
        **context,
        **dict(DATA.items()),
    }
    expected = tf.rq("y ~ v", DATA.assign(v=eval(term, names)))
    fit = tf.rq(f"y ~ {term}", DATA, context={"pd": pd, **context})
    assert_array_equal(fit.coef, expected.coef)
    assert_array_equal(fit.summary("iid").cov, expected.summary("iid").cov)
    for one in (pickle.loads(pickle.dumps(fit)), fit):
        with pytest.raises(tf.NotOfferedError, match=r"on the other rows.*Make it a column"):
            one.predict(DATA)


def test_all_that_needs_new_rows_refuses_a_term_that_mixes_them():
    fit = tf.rq("y ~ centred(x)", DATA)
    for call in (
        lambda: tf.from_json(fit.to_json(), context={"centred": centred}).predict(DATA),
        lambda: fit.plot_curves(ax=Figure().subplots()),
        lambda: tf.quantile_process("y ~ x.rank()", DATA).predict(DATA, 0.5),
        lambda: tf.rq("y ~ x | pd.qcut(z, 4)", DATA).predict(DATA),
    ):
        with pytest.raises(tf.NotOfferedError, match="depends on the other rows"):
            call()


def test_filling_from_other_rows_does_not_predict():
    fit = tf.rq("y ~ x.ffill().fillna(0)", DATA.assign(x=DATA.x.mask(DATA.index == 50)))
    with pytest.raises(tf.NotOfferedError, match="depends on the other rows"):
        fit.predict(DATA)


def test_a_function_is_called_once_by_a_fit_and_its_rows_are_not_saved():
    frame = {"x": DATA.x.to_numpy(copy=True), "y": DATA.y.to_numpy()}
    calls = []
    fit = tf.rq("y ~ f(x)", frame, context={"f": lambda x: calls.append(x) or x * x})
    assert len(calls) == 1
    frame["x"][:] = 0
    assert_allclose(fit.predict(DATA), DATA.y - fit.residuals)
    saved = pickle.dumps(tf.rq("y ~ x.clip(0).pow(2)", DATA))
    assert DATA.x.to_numpy()[-1:].tobytes() not in saved


def test_only_a_term_that_is_there_is_removed():
    assert tf.rq("y ~ x - z - x:z", DATA).names == ["Intercept", "x"]
    assert tf.rq("y ~ . - Q('z')", DATA[["y", "x", "z"]]).names == ["Intercept", "x"]
    assert tf.rq("y ~ . - x:z", DATA[["y", "x", "z"]]).names == ["Intercept", "x", "z"]


@pytest.mark.parametrize("dtype", ["f8", "f4", "i8"])
@pytest.mark.parametrize(
    "term",
    [
        *("v**2 - 3 * v", "v**0.5", "2**-abs(v * 0.5)", "np.log(2) * v", "(v > 0) * np.exp(v / 9)"),
        *("1 / (1 + abs(v / 0))", "v // 2 + v % 3", "np.floor(v / 2) + np.sign(-v)", "v == 2.0"),
    ],
)
def test_arithmetic_is_that_of_pandas_to_the_bit(term, dtype):
    v = pd.Series(np.linspace(-9, 9, 120)).astype(dtype)
    frame = pd.DataFrame({"v": v, "y": DATA.y})
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore", tf.CollinearityWarning)
        assert_array_equal(columns(f"I({term})", frame)[:, 0], eval(term).dropna())


def test_periods_and_intervals_through_arrow_and_json():
    frame = DATA.assign(
        p=pd.period_range("2020-01", periods=4, freq="M").repeat(30), v=pd.cut(DATA.k, [-1, 1.5, 9])
    )
    frame.loc[5, ["p", "v"]] = None
    for terms in ("p + v", "I(p > p.min()) + I(v == v.max())"):
        expected = tf.rq(f"y ~ {terms}", frame).predict(frame)
        fit = tf.from_json(tf.rq(f"y ~ {terms}", pa.table(frame)).to_json())
        for new in (frame, pa.table(frame), {"p": list(frame.p), "v": list(frame.v)}):
            assert_array_equal(fit.predict(new), expected)


def test_new_numbers_take_the_fitted_precision():
    r = np.tile(np.float32([0.1, 0.2, 0.3]), 9)
    for term in ("I(r <= 0.2)", "C(r)"):
        fit = tf.rq(f"y ~ {term}", {"r": r, "y": 10.0 * (r <= np.float32(0.2))})
        assert_allclose(fit.predict({"r": [0.1, 0.2, 0.3]}), [10, 10, 0], atol=1e-9)


def test_the_response_may_mix_rows():
    assert tf.rq("y.rank() ~ x", DATA).loss == tf.rq("y ~ x", DATA.assign(y=DATA.y.rank())).loss


@pytest.mark.parametrize(
    ("formula", "advice"),
    [
        ("y ~ x + x**2", r"write I\(x\*\*2\)"),
        ("y ~ x^3", r"write I\(x\*\*3\)"),
        ("y ~ g:log(x)**2", r"write I\(log\(x\)\*\*2\)"),
        ("y ~ x + x:x", r"write I\(x\*\*2\)"),
        ("y ~ x * x", r"write I\(x\*\*2\)"),
        ("y**2 ~ x", r"write I\(y\*\*2\)"),
        ("y ~ x | g^k", "write g:k"),
        ("y ~ . - frim", "removes frim"),
        ("y ~ x | firm[k]", r"C\(firm\):k \| firm"),
        ("y ~ lag(x) | firm", "by=unit, time=year"),
        ("y ~ x.diff() | firm", "by=unit, time=year"),
        ("y ~ x.shift(1) | firm", "by=unit, time=year"),
        ("y ~ lag(x, by=firm) | firm", "by=unit, time=year"),
        ("y ~ lag(x, by=g, time=k)", "repeats the unit and time"),
        ("y ~ lag(x, by='g', time='k')", "without quotes"),
        ("y ~ lag(x, time=z)", "whole numbers"),
    ],
)
def test_what_cannot_mean_what_it_does_is_refused(formula, advice):
    with pytest.raises(ValueError, match=advice):
        tf.rq(formula, DATA)


@pytest.mark.parametrize("library", [lambda frame: frame, pl.from_pandas, pa.table])
@pytest.mark.parametrize("k", [1, 2, -1])
def test_a_lag_is_found_by_unit_and_time(library, k):
    frame = panel()
    earlier = frame.assign(year=frame.year + k)[["unit", "year", "x"]]
    merged = frame.merge(earlier, "left", ["unit", "year"], suffixes=("", "_lag"))
    expected = tf.rq("y ~ x_lag | unit", merged)
    fit = tf.rq(f"y ~ lag(x, {k}, by=unit, time=year) | unit", library(frame))
    assert_array_equal(fit.kept, expected.kept)
    assert_array_equal(fit.coef, expected.coef)
    loaded = type(fit).from_json(fit.to_json())
    assert_allclose(loaded.predict(frame[::-1])[::-1], expected.predict(merged))


def test_lags_of_dates_labels_and_comparisons():
    frame = panel().assign(
        day=lambda f: pd.to_datetime(f.year.astype(str), format="%Y"), up=lambda f: f.x > 0
    )
    frame["sign"] = np.where(frame.up, "plus", "minus")
    expected = columns("lag(x, by=unit, time=year)", frame)
    assert_array_equal(columns("lag(x, '1YS', by=[unit], time=day)", frame), expected)
    for term in ("I(lag(x, {}) > 0)", "lag(up, {})", "lag(sign, {})"):
        assert_array_equal(columns(term.format("by=unit, time=year"), frame), expected > 0)


@pytest.mark.filterwarnings("ignore::taufit.CollinearityWarning")
@pytest.mark.parametrize("term", R_SPLINES)
def test_natural_splines_are_those_of_r(term):
    fit = tf.rq(f"y ~ 0 + {term}", {"x": X, "y": np.sin(X)})
    table = tf.from_json(fit.to_json())._model.schema.read({"x": [-2, 0.5, 5, 12]}).x
    assert_allclose(np.column_stack(table.values).ravel(), R_SPLINES[term], atol=1e-10)


def test_three_names_for_a_factor():
    for function in ("factor", "as.factor"):
        fit = tf.rq(f"y ~ x:{function}(k) + {function}(firm > 3)", DATA)
        assert fit.names[-1] == f"x:{function}(k)[2]"
        assert_array_equal(fit.coef, tf.rq("y ~ x:C(k) + C(firm > 3)", DATA).coef)
    context = {"C": formulaic.transforms.C, "levels": formulaic.transforms.C}
    assert len(tf.rq("y ~ C(k) + levels(firm > 3)", DATA, context=context).names) == 4


def test_names_are_only_names():
    frame = pd.DataFrame(DATA[["x", "z", "k"]].to_numpy()).assign(y=DATA.y)
    assert tf.rq("y ~ .", frame).names == ["Intercept", "0", "1", "2"]
    assert "2" in tf.rq("y ~ `1` | `2`", frame).effects
    odd = {
        "net pay 2020": DATA.z,
        "net pay": DATA.x,
        "conc.": DATA.w,
        "x.1": DATA.x,
        "in.a": DATA.z,
    }
    terms = "I(`net pay 2020` / `net pay`) + log(conc.) + I(x.1 - x.1.mean()) + exp(in.a)"
    expected = columns("I(z / x) + log(w) + center(x) + exp(z)", DATA)
    assert_allclose(columns(terms, DATA.assign(**odd)), expected)
    big = DATA.assign(g=np.where(DATA.z > 0, "big (g", "small"))
    assert_allclose(
        columns("I(`g` == 'big (g') + exp(`x`)", big), np.c_[DATA.z > 0, np.exp(DATA.x)]
    )


@pytest.mark.parametrize(
    "name", ["class", "yield", "lambda", "dose_\u00b5g", "\uff58", "n\u00ba.1"]
)
def test_a_name_that_python_would_not_read_needs_no_quotes(name):
    frame = DATA.assign(**{name: DATA.z})
    fit = tf.rq(f"y ~ exp({name}) + I({name} * x - {name}.mean())", frame)
    assert fit.names[1] == f"exp({name})"
    expected = tf.rq("y ~ exp(z) + I(z * x - z.mean())", DATA).predict(DATA)
    assert_array_equal(tf.from_json(fit.to_json()).predict(frame), expected)


def test_a_dot_takes_every_variable_and_no_stored_index():
    frame = DATA[["y", "x"]].assign(**{"it`s": DATA.z}).sample(100, random_state=0)
    assert_array_equal(columns(".", pa.table(frame)), frame.iloc[:, 1:])


@pytest.mark.parametrize("library", [pl.from_pandas, pa.table, duckdb.from_df])
def test_dates_meet_dates_in_every_library(library):
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(i) for i in range(120)]
    frame, context = DATA.assign(t=days), {"a": days[9], "b": days[50]}
    terms = "t.isin([a, b]) + t.between(a, b) + I(t > b)"
    expected = columns(terms, frame, context=context)
    assert_array_equal(columns(terms, library(frame), context=context), expected)
    since = columns("I((t - a).dt.days)", library(frame), context=context)
    assert_array_equal(since[:, 0], np.arange(120) - 9)


def test_an_enum_of_duckdb_keeps_its_order():
    frame = DATA.assign(g=pd.Categorical(DATA.g, ["west", "north", "south"], ordered=True))
    for terms in ("g", "I(g > 'north')"):
        assert_array_equal(columns(terms, duckdb.from_df(frame)), columns(terms, frame))


@pytest.mark.parametrize("k", ["1W", "1MS", "1B"])
def test_a_lag_that_would_vary_in_length_is_refused(k):
    frame = DATA.assign(t=pd.date_range("2020", periods=120))
    with pytest.raises(ValueError, match=r"not one of the times.*'7D'"):
        tf.rq(f"y ~ lag(x, '{k}', time=t)", frame)
    assert_array_equal(columns("lag(x, '7D', time=t)", frame)[:, 0], DATA.x[:-7])


def test_a_term_is_found_as_it_was_typed():
    frame = DATA.rename(columns={"z": "a b"})
    fit = tf.rq("y ~ I(x**2) * g + log(`w`) + I(`a b`*1e1>.5) + C(k,Treatment(1))", frame)
    summary = fit.summary("iid")
    for typed, name in [
        ("I(x**2)", "I(x ** 2)"),
        ("`I(x**2)`", "I(x ** 2)"),
        ("log(w)", "log(`w`)"),
        ("I(`a b`*1e1>.5)", "I(`a b` * 10.0 > 0.5)"),
        ("g[T.west]:I(x**2)", "I(x ** 2):g[T.west]"),
        ("C(k,Treatment(1))[T.2]", "C(k, Treatment(1))[T.2]"),
    ]:
        row = np.array(fit.names) == name
        assert summary.wald_test(typed).statistic == summary.wald_test(1.0 * row).statistic
        assert (
            summary.wald_test(f"2 * {typed} = 1").statistic
            == summary.wald_test(2.0 * row, 1).statistic
        )
        assert summary.to_text([typed]) == summary.to_text([name])
    assert summary.to_text("C(k,Treatment(1))") == summary.to_text("C(k, Treatment(1))")
    axes = Figure().subplots(2)
    fit.plot_curves("I(x**2)", at={"`a b`": 1, "C(k,Treatment(1))": 2}, ax=axes[0])
    fit.plot_curves("x", at={"a b": 1, "k": 2}, ax=axes[1])
    assert_array_equal(*(ax.lines[0].get_xydata() for ax in axes))


def test_custom_contrasts_stand_for_their_factor_everywhere():
    terms = "x:C(g, contr.custom({'lin': [-1, 0, 1]}))"
    matrix = formulaic.model_matrix(terms, DATA)
    assert tf.rq(f"y ~ {terms}", DATA).names == list(matrix)
    assert_allclose(columns(terms, DATA), matrix.to_numpy()[:, 1:])
    unused = DATA.assign(g=pd.Categorical(DATA.g, ["east", "north", "south", "west"]))
    expected = DATA.g.map({"north": -1, "south": 1, "west": 3})
    assert_array_equal(columns("C(g, {'lin': [-3, -1, 1, 3]})", unused)[:, 0], expected)


def test_columns_of_unusual_types():
    y, days = (
        DATA.y.to_numpy(),
        [datetime.date(2020, 1, 1) + datetime.timedelta(i) for i in range(120)],
    )
    prices = pd.Series([0, *(Decimal(i) / 10 for i in range(1, 120))])
    assert_allclose(columns("p", {"p": prices, "y": y})[:, 0], np.arange(120) / 10)
    dates = pa.table({"t": days, "y": y}).to_pandas(types_mapper=pd.ArrowDtype)
    fit = tf.rq("y ~ I(t.dt.month) + I(t > cut)", dates, context={"cut": days[50]})
    for new in (days, list(map(str, days))):
        assert_array_equal(fit.predict({"t": new}), fit.predict(dates))
    text = [None, *DATA.g[1:]]
    for g in (pa.array(text, pa.string_view()), pa.array(text).dictionary_encode("encode")):
        assert_array_equal(columns("g", pa.table({"g": g, "y": y})), columns("g", DATA[1:]))
    swapped = pd.Series(DATA.k.to_numpy().astype(">f8"))
    assert len(tf.quantile_regression_many(DATA.x, y, groups=swapped).coef) == 3


def test_new_data_that_cannot_take_the_fitted_type():
    frame = DATA.assign(
        t=pd.date_range("2024", periods=120, freq="h", tz="Europe/Paris"),
        g=pd.Categorical(DATA.g, ordered=True),
    )
    fit = tf.rq("y ~ I(t.dt.hour) + I(g > 'north') + log(x)", frame)
    for change, message in [
        ({"t": frame.t.dt.tz_localize(None)}, "'t' of X had the time zone Europe/Paris"),
        ({"t": 5}, "held dates in the fit"),
        ({"g": "east"}, "'east', which has no place in the fitted order"),
        ({"x": "1"}, "was numeric in the fit"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            fit.predict(frame.assign(**change))


@pytest.mark.parametrize("wrap", [nw.from_native, duckdb.from_df])
def test_narwhals_and_duckdb_frames(wrap):
    x, y, w, g = (wrap(DATA[names]) for names in (["x", "z"], ["y"], ["w"], ["g"]))
    expected = tf.quantile_regression(DATA[["x", "z"]], DATA.y, weights=DATA.w)
    draws = expected.bootstrap(3, cluster=DATA.g, seed=0).draws
    for fit in (tf.quantile_regression(x, y, weights=w), tf.rq("y ~ x + z", wrap(DATA), weights=w)):
        assert fit.names == expected.names
        assert_array_equal(fit.predict(x), expected.predict(DATA[["x", "z"]]))
        assert_array_equal(fit.bootstrap(3, cluster=g, seed=0).draws, draws)


@pytest.mark.parametrize(
    "wrap", [lambda one: one, lambda one: nw.from_native(one, allow_series=True)]
)
def test_every_index_that_reaches_a_formula_is_checked(wrap):
    moved, straight = wrap(DATA.w[::-1]), wrap(DATA.z)
    unindexed = pl.from_pandas(DATA)
    for call in (
        lambda: tf.rq("y ~ v", wrap(DATA), context={"v": moved}),
        lambda: tf.rq("y ~ x", wrap(DATA), weights=moved),
        lambda: tf.rq("y ~ x", {"y": wrap(DATA.y), "x": moved}),
        lambda: tf.rq("y ~ x", dict(DATA.items()), weights=moved),
        lambda: tf.rq("y ~ v", unindexed, weights=moved, context={"v": straight}),
        lambda: tf.rq("y ~ x", unindexed, weights=moved).summary(cluster=wrap(DATA.firm)),
        lambda: tf.rq("y ~ x + z", DATA).predict({"x": moved, "z": straight}),
        lambda: tf.quantile_regression(straight, moved),
    ):
        with pytest.raises(ValueError, match="different indexes"):
            call()


def test_a_wide_mixed_frame():
    values = np.random.default_rng(0).normal(size=(60, 40_000))
    frame = pd.concat([pd.DataFrame(values[:, ::2]), pd.DataFrame(values[:, 1::2] > 0)], axis=1)
    frame.columns = [f"v.{j}" for j in range(40_000)]
    assert tf.rq("v.0 ~ exp(v.1) + v.39999", frame).rows == 60
    with pytest.raises(ValueError, match="limit is 4,096"):
        tf.rq("v.0 ~ .", frame)
    with pytest.raises(ValueError, match="limit is 4096"):
        tf.quantile_regression(frame, values[:, 0])
    names = list(frame)[1:200]
    with pytest.warns(tf.CollinearityWarning):
        assert tf.rq(f"v.0 ~ {' + '.join(names)} - v.7", frame).names[1:] == names[:6] + names[7:]


def test_a_function_cannot_change_the_frame():
    def doubled(x):
        x *= 2
        return x

    frame = DATA.copy()
    assert_array_equal(columns("f(x)", frame, context={"f": doubled})[:, 0], 2 * DATA.x)
    assert frame.equals(DATA)


def test_a_pickle_names_one_class_of_the_formula_code():
    fit = tf.rq("y ~ C(k, contr.sum) + ns(x, 3) + m.sin(z)", DATA, context={"m": np})
    words = [word for _, word, _ in pickletools.genops(pickle.dumps(fit)) if isinstance(word, str)]
    assert [word for word in words if "._formula" in word] == []
    assert_array_equal(pickle.loads(pickle.dumps(fit)).predict(DATA), fit.predict(DATA))
