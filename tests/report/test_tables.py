"""A summary's tables hold its numbers, keep names as text, and never show a bare NaN."""

import pickle
import re
from xml.etree import ElementTree

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf
from support import survey

DATA = survey(400)
ODD = r"<b>a_1 & $5% #{x}\~^"


def cells(html):
    table = ElementTree.fromstring(html.replace("<br>", "\n"))
    return [["".join(cell.itertext()) for cell in row] for row in table.iter("tr")]


def test_every_form_holds_the_numbers():
    summary = tf.rq("y ~ x + g", DATA, [0.7, 0.2]).summary(level=0.9)
    frame = summary.to_frame()
    assert frame.term.tolist() == summary.names * 2
    assert frame.tau.tolist() == [0.7] * 4 + [0.2] * 4
    for name in frame.columns[2:]:
        assert_array_equal(frame[name], getattr(summary, name).ravel())
    header, *rows = (row for row in cells(summary._repr_html_()) if len(row) > 1)
    assert header[-2:] == ["90% lower", "90% upper"]
    printed = [line.split() for line in repr(summary).splitlines()]
    assert [line for line in printed if line[0] in summary.names] == rows
    numbers = np.array([[float(cell.lstrip("<")) for cell in row[1:]] for row in rows])
    assert_allclose(numbers[:, 3], summary.coef_df.ravel(), rtol=5e-3, atol=0.05)
    numbers = np.delete(numbers, 3, axis=1)
    assert_allclose(numbers, frame.iloc[:, 2:], rtol=5e-3, atol=5e-3)
    latex = summary.to_latex("x", digits=4)
    (b, c), (e, f) = summary.coef[:, 1], summary.std_err[:, 1]
    assert f"x & ${b:.4f}$ & ${c:.4f}$ \\\\\n & $({e:.4f})$ & $({f:.4f})$ \\\\" in latex


def test_the_header_has_the_degrees_of_freedom_that_intervals_use():
    fit = tf.rq("y ~ x", DATA)
    assert "degrees of freedom" not in repr(fit.summary())
    assert "; 19 degrees of freedom" in repr(fit.summary("boot", draws=20, seed=0))


def test_the_table_says_what_was_done():
    data = DATA.assign(x=DATA.x.where(DATA.index > 2), twice=2 * DATA.z)
    with pytest.warns(tf.CollinearityWarning):
        summary = tf.rq("y ~ x + z + twice", data, weights="w").summary(cluster="firm")
    for text in (repr(summary), summary._repr_html_(), summary.to_text(), summary.to_latex()):
        words = " ".join(text.split())
        assert all(part in words for part in ("smoothed kernel", "40 clusters", "sampling", "397"))
        assert "Dropped as collinear: twice." in text
        assert re.search("3 incomplete|Incomplete rows dropped: 3", text)
        assert "nan" not in text.lower()


def test_a_withheld_error_is_a_dash_with_its_note():
    with pytest.warns(tf.InferenceWarning):
        summary = tf.rq("y ~ x", DATA).summary(cluster=np.arange(400) % 2)
    assert repr(summary).splitlines()[5].split()[2:] == ["-"] * 6
    for text in (repr(summary), summary._repr_html_(), summary.to_text(), summary.to_latex()):
        assert "too few clusters" in text
        assert "nan" not in text.lower()


def test_names_stay_text():
    summary = tf.quantile_regression(DATA[["x"]].set_axis([ODD], axis=1), DATA.y).summary()
    assert ODD in [row[0] for row in cells(summary._repr_html_())]
    escaped = (
        r"\textless{}b\textgreater{}a\_1 \& \$5\% \#\{x\}"
        r"\textbackslash{}\textasciitilde{}\textasciicircum{}"
    )
    assert summary.to_latex(caption=ODD).count(escaped) == 2
    with pytest.raises(ValueError, match="label must be"):
        summary.to_latex(label="a}b")


@pytest.mark.parametrize("unit", [1e-12, 1e-4, 1, 1e12])
def test_no_error_is_rounded_to_zero(unit):
    summary = tf.quantile_regression(DATA.x, unit * DATA.y).summary()
    shown = re.findall(r"\(([\d.e+-]+)\)", summary.to_text())
    assert_allclose(list(map(float, shown)), summary.std_err, rtol=0.05)


def test_terms_labels_and_stars():
    summary = tf.rq("y ~ x * g + z", DATA).summary()
    lines = summary.to_text({"z": "Zed", "g": "Area", 1: "Ex"}, stars=True).splitlines()[1:9:2]
    assert [line.split("  ")[0] for line in lines] == ["Zed", "Area: south", "Area: west", "Ex"]
    expected = [sum(p < np.array([0.1, 0.05, 0.01])) for p in summary.p_value[[4, 2, 3, 1]]]
    assert [line.count("*") for line in lines] == expected
    with pytest.raises(ValueError, match="terms has 'q'"):
        summary.to_text("q")


def test_a_long_table_is_cut_short():
    summary = tf.rq("y ~ x + z + g", DATA, np.linspace(0.2, 0.8, 200)).summary()
    lines = repr(summary).splitlines()
    assert len(lines) < 400
    assert "..." in lines
    assert len(summary.to_frame()) == 1000


def forms(summary):
    return repr(summary), summary._repr_html_(), summary.to_text(), summary.to_latex()


@pytest.mark.parametrize(
    ("estimator", "options", "summary_options"),
    [
        (tf.quantile_regression, {}, {}),
        (tf.efficient_quantile_regression, {}, {}),
        (tf.bayesian_quantile_regression, {"seed": 1}, {}),
        (tf.censored_quantile_regression, {"upper": np.inf}, {"draws": 5, "seed": 1}),
    ],
)
@pytest.mark.parametrize("formula", [False, True])
def test_tables_name_the_response(estimator, options, summary_options, formula):
    data = DATA.rename(columns={"y": "wage"})
    if formula and estimator is tf.quantile_regression:
        estimator = tf.rq
    fit = estimator(*(("wage ~ x", data) if formula else (data.x, data.wage)), **options)
    summary = pickle.loads(pickle.dumps(fit.summary(**summary_options)))
    assert all("wage" in text for text in (repr(fit), *forms(summary)))


def test_the_response_is_named_by_any_library():
    y = DATA.y.to_numpy()
    for named in (pl.Series("name", y), pl.DataFrame({"name": y}), pd.DataFrame({"name": y})):
        fit = tf.quantile_regression(DATA.x, named)
        assert fit.response == tf.QuantileFit.from_json(fit.to_json()).response == "name"
    assert tf.quantile_regression(DATA.x, pa.table({"name": y})).response == "name"
    for unnamed in (y, list(y), pl.Series(y), pd.Series(y)):
        assert "Response" not in "".join(forms(tf.quantile_regression(DATA.x, unnamed).summary()))


def test_the_response_on_dask_is_never_the_key_of_an_array():
    frame = dd.from_pandas(DATA[["x", "y"]], npartitions=2)
    assert tf.quantile_regression(frame[["x"]], frame.y).response == "y"
    assert (
        tf.quantile_regression(*map(da.from_array, DATA[["x", "y"]].to_numpy().T)).response is None
    )


@pytest.mark.filterwarnings("ignore::taufit.InferenceWarning")
def test_tables_name_the_effects_as_text():
    for text in forms(tf.rq("y ~ x | firm + g", DATA).summary()):
        assert "Fixed effects: firm (40), g (3)" in text
    summary = tf.quantile_regression(DATA.x, DATA.y.rename(ODD), absorb={ODD: DATA.g}).summary()
    caption = ElementTree.fromstring(summary._repr_html_().replace("<br>", "\n")).find("caption")
    assert caption.text.count(ODD) == summary.to_text().count(ODD) == 2
    assert summary.to_latex().count(r"\textless{}b\textgreater{}a\_1 \& \$5\%") == 2


def test_tables_count_the_censored_rows_that_were_used():
    cap, used = DATA.y.quantile(0.8), np.arange(400) >= 100
    fit = tf.censored_quantile_regression(DATA.x, DATA.y.clip(upper=cap), upper=cap, weights=used)
    count = (DATA.y[used] >= cap).sum()
    for text in forms(fit.summary(draws=5, seed=1)):
        assert re.search(rf"300 rows used, {count} censored|Censored[ &$]+{count}\b", text)
