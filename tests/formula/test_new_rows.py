"""Lazy frames, and new rows with levels that were not fitted."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf

RNG = np.random.default_rng(0)
DATA = pl.DataFrame(
    {
        "x": RNG.random(300),
        "^g.*$": RNG.choice(["a", "b"], 300),
        "g": RNG.choice(["a", "b"], 300),
        "shop": np.arange(300) % 40,
        "y": RNG.normal(size=300),
    }
)


def test_a_lazy_frame_is_collected_once_for_the_columns_in_use():
    calls = []

    def noted(column):
        calls.append(column.name)
        return column

    watched = [pl.col(name).map_batches(noted, DATA.schema[name]) for name in ("x", "shop")]
    lazy = DATA.drop("^\\^.*$").lazy().with_columns(watched)
    fit, expected = tf.rq("y ~ log(x) + g", lazy), tf.rq("y ~ log(x) + g", DATA)
    assert_array_equal(fit.predict(lazy), expected.predict(DATA))
    assert calls == ["x", "x"]
    assert_array_equal(*(one.summary(cluster="shop").std_err for one in (fit, expected)))


def test_a_name_is_never_a_pattern():
    assert_array_equal(*(tf.rq("y ~ `^g.*$`", one).coef for one in (DATA.lazy(), DATA)))


def test_a_later_column_must_come_with_the_same_rows():
    shuffled = DATA.lazy().with_columns(pl.col("x").map_batches(pl.Series.shuffle, pl.Float64))
    with pytest.raises(ValueError, match="differ from run to run"):
        tf.rq("y ~ x", shuffled).summary(cluster="shop")


@pytest.mark.parametrize("formula", ["y ~ x * g", "y ~ x | g", "y ~ x | g:shop", "y ~ s(x, by=g)"])
def test_an_unseen_level_can_be_nan(formula):
    fit = tf.rq(formula, DATA, [0.25, 0.5])
    new = DATA[:3].with_columns(g=pl.Series([DATA["g"][0], "new", DATA["g"][2]]))
    with pytest.raises(ValueError, match="'new'"):
        fit.predict(new)
    found = fit.predict(new, unseen="nan")
    assert np.isnan(found[1]).all()
    assert_allclose(found[[0, 2]], fit.predict(DATA[[0, 2]]))


def test_an_unseen_label_of_arrays_can_be_nan():
    x, y, g = DATA["x"], DATA["y"], DATA["g"]
    found = [
        tf.quantile_regression(x, y, absorb=g).predict([1, 1], absorb=["c", "a"], unseen="nan"),
        tf.quantile_regression_many(x, y, groups=g).predict(
            [1, 1], groups=["c", "a"], unseen="nan"
        ),
    ]
    assert np.isnan(found).tolist() == [[True, False]] * 2
