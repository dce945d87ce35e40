"""Large factors are held as a sparse matrix, and give what dense columns give."""

import pickle
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf
from taufit._formula import design, encoding
from taufit._input.sparse import SparseTable


# Up to 2,000 observations, a dense X also takes its degrees of freedom from all the rows.
def panel(rows=1900, levels=110, seed=0):
    rng = np.random.default_rng(seed)
    g, h = rng.permutation(rows) % levels, rng.integers(40, size=rows)
    x, z = rng.normal(size=(2, rows))
    y = x + rng.normal(size=levels)[g] + h / 40 + np.exp(z / 3) * rng.normal(size=rows)
    columns = {"y": y, "x": x, "z": z, "g": [f"g{code}" for code in g], "h": pd.Categorical(h)}
    return pd.DataFrame(columns).assign(
        town=rng.integers(150, size=rows),
        year=rng.integers(130, size=rows),
        w=rng.uniform(0.5, 2, rows) * (np.arange(rows) % 50 > 0),
        count=1 + (np.arange(rows) % 25 == 0),
        stamp=1.7e9 + 100 * x,
        coarse=np.round(y),
        zeros=np.maximum(y - 1, 0),
        rare=[f"r{i}" if i < 3 else f"g{code}" for i, code in enumerate(g)],
        of_g=np.sin(g),
        near_g=np.sin(g) + 1e-5 * z,
    )


DATA = panel()


@pytest.fixture
def both(monkeypatch):
    """Return a function that fits by the sparse route and by the dense one."""
    monkeypatch.setattr(encoding, "_SPARSE_TO_PREDICT", range(100, 10**9))

    def fit(formula, tau=0.5, data=DATA, **options):
        sparse = tf.rq(formula, data, tau, **options)
        with monkeypatch.context() as patch:
            patch.setattr(design, "_SPARSE_COLUMNS", 10**9)
            dense = tf.rq(formula, data, tau, **options)
        stored = [one._training.data.x for one in (sparse, dense)]
        assert [isinstance(x, SparseTable) for x in stored] == [True, False]
        assert type(sparse) is type(dense)
        assert sparse.names == dense.names
        assert_array_equal(sparse.aliased, dense.aliased)
        assert_allclose(sparse.loss, dense.loss, rtol=1e-9)
        assert_allclose(sparse.coef, dense.coef, rtol=1e-6, atol=1e-7)
        return sparse, dense

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tf.InferenceWarning)
        warnings.simplefilter("ignore", tf.CollinearityWarning)
        yield fit


def assert_same_errors(fits, **options):
    one, other = (fit.summary(**options) for fit in fits)
    assert one.notes == other.notes
    assert one.description == other.description
    assert (one.rows, one.df, one.clusters) == (other.rows, other.df, other.clusters)
    assert_allclose(one.std_err, other.std_err, rtol=1e-5)
    assert_allclose(one.coef_df, other.coef_df, rtol=1e-5)
    assert_allclose(one.cov, other.cov, rtol=1e-4, atol=1e-7)
    return one, other


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x + g",
        "y ~ g",
        "y ~ 0 + g + x",
        "y ~ h + x + g",
        "y ~ x * g",
        "y ~ z + x:g",
        "y ~ bs(x, df=4) + C(g, Treatment('g7'))",
        "y ~ x + C(g, contr.sum)",
        "y ~ x + g:C(z > 0)",
        "y ~ stamp + g",
        "y ~ of_g + x + g",
        "y ~ x + g + of_g",
        "y ~ near_g + g",
        "y ~ x + rare",
        "coarse ~ g",
        "zeros ~ x + g",
        "I(1e100 * y) ~ I(x / 1e100) + g",
    ],
)
def test_terms_and_their_errors(both, formula):
    fits = both(formula, 0.4)
    if "1e100" in formula:
        assert_allclose(*(fit.summary().std_err for fit in fits), rtol=1e-5)
    else:
        assert_same_errors(fits)
    assert_allclose(fits[0].predict(DATA), fitted(fits[1]), 1e-6, 1e-6)


def fitted(fit):
    return fit._training.data.y - fit.residuals


@pytest.mark.parametrize(
    ("weights", "options"),
    [
        ("w", {}),
        ("count", {"weight_type": "frequency"}),
        ("w", {"cluster": "town"}),
        (None, {"cluster": "g"}),
        (None, {"cluster": ["town", "year"]}),
        (None, {"cluster": "town", "strata": DATA.town % 3}),
        (None, {"strata": DATA.town}),
        (None, {"se": "hac", "lags": 3}),
        (None, {"se": "hac"}),
        (None, {"se": "ker", "cluster": "town"}),
        ("w", {"se": "boot", "draws": 4, "seed": 0}),
    ],
)
def test_weights_levels_and_dependence(both, weights, options):
    summaries = assert_same_errors(both("y ~ x + z + g", [0.3, 0.6], weights=weights), **options)
    one, other = (summary.equal_slopes_test(["x", "z"]) for summary in summaries)
    assert_allclose([one.statistic, *one.df], [other.statistic, *other.df], rtol=1e-4)


def test_what_a_summary_computes_later_is_saved(both):
    fits = both("y ~ x + g", [0.3, 0.6])
    sparse, dense = (fit.summary() for fit in fits)
    opened = pickle.loads(pickle.dumps(fits[0].summary()))
    for summary in (sparse, opened, tf.Summary.from_json(fits[0].summary().to_json())):
        assert_allclose(summary.joint_cov, dense.joint_cov, rtol=1e-4, atol=1e-7)
        one, other = (own.wald_test(own.names[1:9]) for own in (summary, dense))
        assert_allclose([one.statistic, one.df[1]], [other.statistic, other.df[1]], rtol=1e-4)
        assert_allclose(
            summary.quantile_interval(DATA[:5]), dense.quantile_interval(DATA[:5]), 1e-5
        )
    assert_allclose(sparse.margins("x").std_err, dense.margins("x").std_err, rtol=1e-5)
    assert_allclose(sparse.least_squares().coef, dense.least_squares().coef, atol=1e-9)


def test_prediction_saving_and_missing_values(both):
    data = DATA.assign(x=DATA.x.mask(DATA.index % 97 == 0))
    sparse, dense = both("y ~ x + g + z:g", data=data)
    assert_array_equal(sparse.kept, dense.kept)
    expected = np.full(len(data), np.nan)
    expected[dense.kept] = fitted(dense)
    for fit in (
        sparse,
        pickle.loads(pickle.dumps(sparse)),
        type(sparse).from_json(sparse.to_json()),
    ):
        assert_allclose(fit.predict(data), expected, atol=1e-8)
    assert sparse.predict(data[1:2]) == sparse.predict(data)[1]


def test_other_options(both):
    sparse, _ = both("y ~ x + g | h")
    assert sparse.effects["h"].values.shape == (40,)
    fits = both("y ~ x + g")
    assert_allclose(*(fit.bootstrap(3, seed=1, cluster="town").draws for fit in fits), atol=1e-7)
    assert_allclose(tf.rq("y ~ x + g", DATA, method="br").coef, fits[0].coef, atol=1e-8)
    smaller = tf.rq("y ~ g", DATA)
    assert_allclose(*(tf.nested_test(smaller, fit).statistic for fit in fits), rtol=1e-5)
    both("y ~ x + g", 0.37, l1=1.234e-3, weights="w")


def test_errors_on_more_rows_than_a_dense_band_holds(both):
    one, other = (fit.summary() for fit in both("y ~ x + g", 0.3, panel(8_000)))
    assert_allclose(one.std_err, other.std_err, rtol=1e-4)
    assert_allclose(one.coef_df, other.coef_df, rtol=0.15)


def test_factors_may_pass_the_limit_on_dense_columns():
    data = panel(30_000, 5_000)
    tracemalloc.start()
    fit = tf.rq("y ~ x + g", data, 0.4)
    predicted, peak = fit.predict(data), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    absorbed = tf.rq("y ~ x | g", data, 0.4)
    assert len(fit.names) == 5_001
    assert peak < 20e6
    assert_allclose(predicted, absorbed.predict(data), atol=1e-8)
    assert_array_equal(type(fit).from_json(fit.to_json()).predict(data), predicted)
