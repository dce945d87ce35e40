"""A formula on a Dask frame gives the fit in memory."""

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import taufit as tf

TAUS = [0.3, 0.8]


@pytest.fixture(scope="module")
def data():
    rng, n = np.random.default_rng(0), 3000
    frame = pd.DataFrame({"x": np.sort(rng.normal(size=n)), "z": rng.random(n), "w": rng.random(n)})
    frame["g"] = np.repeat(["d", "c", "a", "b"], [1, 999, 1000, 1000])
    frame["shop"], frame["unused"] = rng.integers(40, size=n), "text"
    frame["y"] = np.sin(frame.x) + frame.z + rng.normal(size=n) + 10
    frame.loc[[0, 5, 2000], "y"], frame.loc[[7, 2500], "x"], frame.loc[9, "w"] = (
        np.nan,
        np.nan,
        np.nan,
    )
    return frame


def cut(frame, ends=(1, 1, 700, 1900)):
    parts = [frame.iloc[a:b] for a, b in zip([0, *ends], [*ends, len(frame)], strict=True)]
    return dd.from_map(lambda place: parts[place], range(len(parts)), meta=frame.iloc[:0])


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x + z",
        "log(y) ~ x * g + C(shop % 3, contr.sum)",
        "y ~ bs(x, df=5) + scale(z) + g",
        "center(y) ~ poly(x, 2) + cr(z, df=4)",
        "y ~ ns(x, knots=[0], lower_bound=-4, upper_bound=4) + I(z - z.mean()):g",
        "y ~ log(x - x.median()) + C(z > z.quantile(0.3))",
        "y ~ x.fillna(x.mean()) - 1",
        "y ~ . - unused - shop",
    ],
)
@pytest.mark.parametrize("weights", [None, "w"])
def test_the_fit_is_that_in_memory(data, formula, weights):
    fit, expected = (tf.rq(formula, one, TAUS, weights=weights) for one in (cut(data), data))
    assert fit.names == expected.names
    assert (fit.rows, fit.incomplete_rows) == (expected.rows, expected.incomplete_rows)
    assert_allclose(fit.coef, expected.coef, atol=1e-8)
    new = data[1:]
    assert_allclose(fit.predict(cut(new)).compute(), expected.predict(new), atol=1e-8)
    if "fillna" not in formula:
        assert_allclose(tf.from_json(fit.to_json()).predict(new), expected.predict(new), atol=1e-8)


def test_errors_residuals_and_scores(data):
    lazy = cut(data)
    fit, expected = (tf.rq("y ~ x + g", one, TAUS) for one in (lazy, data))
    assert_allclose(fit.r1, expected.r1)
    for options in ({}, {"se": "ker", "cluster": "shop"}):
        assert_allclose(fit.summary(**options).std_err, expected.summary(**options).std_err, 1e-6)
    residuals = fit.residuals.compute()
    assert residuals.index.equals(data.index)
    assert_allclose(residuals.dropna().T, expected.residuals, atol=1e-9)
    score = tf.crps(lazy.y, fit.predict(lazy, unseen="nan"), TAUS, missing="drop")
    assert score == pytest.approx(
        tf.crps(data.y, fit.predict(data, unseen="nan"), TAUS, missing="drop")
    )


def test_the_formula_costs_one_read_and_only_its_columns(data, tmp_path):
    reads = []

    def part(place, columns=None):
        reads.append(columns)
        return data.dropna().iloc[place::2][columns or list(data)]

    def count(fit):
        reads.clear()
        with dask.config.set(scheduler="synchronous"):
            fit(dd.from_map(part, range(2), meta=data.iloc[:0]))
        return len(reads) / 2

    plain = count(lambda lazy: tf.quantile_regression(lazy[["x", "z"]], lazy.y))
    assert count(lambda lazy: tf.rq("y ~ bs(x, df=4) + g", lazy)) <= plain + 1
    assert {name for columns in reads for name in columns} == {"y", "x", "g"}


def test_categories_keep_their_order_and_groups_predict_lazily(data):
    frame = data[1:].astype({"g": pd.CategoricalDtype(["c", "b", "a"])})
    assert tf.rq("y ~ g", cut(frame)).names == ["Intercept", "g[T.b]", "g[T.a]"]
    fits = tf.rq("y ~ x", frame, TAUS, by="g")
    assert_allclose(fits.predict(cut(frame)).compute(), fits.predict(frame))


@pytest.mark.parametrize("formula", ["y ~ lag(x)", "y ~ x.rank()", "y ~ s(x)", "y ~ x | g"])
def test_terms_that_need_the_rows_together_are_refused(data, formula):
    with pytest.raises(tf.NotOfferedError, match="on Dask"):
        tf.rq(formula, cut(data))


def test_bad_input(data):
    with pytest.raises(ValueError, match="in partition 3, z contains infinity at row 100"):
        tf.rq("y ~ z", cut(data.assign(z=data.z.where(data.index != 800, np.inf))))
    with pytest.raises(ValueError, match="no complete rows"):
        tf.rq("y ~ z", cut(data.assign(z=np.nan)))
    with pytest.raises(ValueError, match="no column 'q'"):
        tf.rq("y ~ q", cut(data))
    with pytest.raises(tf.NotOfferedError, match="by is not offered on Dask"):
        tf.rq("y ~ z", cut(data), by="g")
