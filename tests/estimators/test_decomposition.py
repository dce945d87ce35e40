"""Decompositions against their definition, and against a known truth."""

import pickle
import tracemalloc
from statistics import NormalDist

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import taufit as tf
from taufit._estimators.decomposition import gap, mixture

TAUS = [0.5, 0.13, 0.77]
GRID = (np.arange(15) + 0.5) / 15


def sample(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    later = rng.random(rows) < 0.45
    x, f = rng.binomial(3, 0.4 + 0.15 * later), rng.choice(list("abc"), rows)
    y = x + (f == "b") + later + (1 + 0.2 * x) * rng.normal(size=rows)
    columns = {"y": y, "x": x, "f": f, "year": 1990 + 30 * later, "w": rng.uniform(0.2, 3, rows)}
    return pd.DataFrame(columns | {"town": rng.integers(0, 40, rows)})


DATA = sample()
X = np.column_stack([DATA.x, DATA.f == "b", DATA.f == "c"]).astype(float)


def decompose(data=DATA, formula="y ~ x + f", tau=TAUS, **options):
    options = {"by": "year", "grid": 15, "draws": 10, "seed": 3} | options
    return tf.decompose(formula, data, tau, **options)


def sorted_quantiles(values, weights, tau):
    order = np.argsort(values, axis=None)
    sums = np.cumsum(weights.ravel()[order]) / weights.sum()
    return np.array([values.ravel()[order][np.argmax(sums >= one - 1e-12)] for one in tau])


def by_definition(weights, reference=0, grid=GRID, widths=None):
    masks = [(DATA.year == year).to_numpy() for year in (1990, 2020)]
    fits = [tf.quantile_regression(X[m], DATA.y[m], grid, weights=weights[m]) for m in masks]

    def q(j, k):
        values = fits[j].predict(X[masks[k]], rearrange=False)
        shares = np.outer(weights[masks[k]], np.ones(len(grid)) if widths is None else widths)
        return sorted_quantiles(values, shares, TAUS)

    if reference == 0:
        return np.transpose([q(1, 1) - q(0, 0), q(0, 1) - q(0, 0), q(1, 1) - q(0, 1)])
    return np.transpose([q(1, 1) - q(0, 0), q(1, 1) - q(1, 0), q(1, 0) - q(0, 0)])


@pytest.mark.parametrize("reference", [0, 1])
@pytest.mark.parametrize("cluster", [None, "town"])
def test_estimates_and_errors_follow_the_definition(reference, cluster, monkeypatch):
    monkeypatch.setattr(gap, "_BATCH_NUMBERS", 1)
    parts = decompose(weights="w", reference=1990 + 30 * reference, cluster=cluster)
    weights = DATA.w.to_numpy()
    assert_allclose(parts.coef, by_definition(weights, reference), atol=1e-10)
    boot = tf.rq("y ~ x", DATA).bootstrap(10, cluster=cluster, seed=3)
    units = DATA.town if cluster else DATA.index
    draws = [by_definition(weights * boot.multipliers(k)[units], reference) for k in range(10)]
    assert_allclose(parts.std_err, np.std(draws, axis=0, ddof=1), atol=1e-10)


def test_an_uneven_grid_weighs_each_level_by_its_width():
    parts = decompose(weights="w", grid=[0.9, 0.1, 0.2, 0.6], draws=0)
    expected = by_definition(DATA.w.to_numpy(), 0, [0.1, 0.2, 0.6, 0.9], [0.15, 0.25, 0.35, 0.25])
    assert_allclose(parts.coef, expected, atol=1e-10)
    assert np.isnan(parts.std_err).all()
    assert "beyond the grid" in decompose(tau=0.01, draws=0).notes[0]
    assert "500 levels" in repr(decompose(tau=0.001, grid=None, draws=0))


@pytest.mark.parametrize("held", [1 << 19, 300])
@pytest.mark.parametrize("kind", ["normal", "cauchy", "ties", "mass", "constant"])
@pytest.mark.parametrize("near", [None, [50.0, 50.0], [-1e-9, 1e-9]])
def test_selection_equals_sorting(kind, held, near, monkeypatch):
    monkeypatch.setattr(mixture, "_HELD", held)
    monkeypatch.setattr(mixture, "_BLOCK", 500)
    rng = np.random.default_rng(1)
    rows, coef = rng.normal(size=(400, 2)), rng.normal(size=(50, 2))
    rows, coef = {
        "normal": (rows, coef),
        "cauchy": (rng.standard_cauchy((400, 2)) ** 5, coef),
        "ties": (rows.round(), coef.round()),
        "mass": (rows, coef * (np.arange(50) > 30)[:, None]),
        "constant": (rows, 0 * coef),
    }[kind]
    shares, levels = rng.dirichlet(np.ones(400)), np.full(50, 1 / 50)
    tau = np.r_[1e-9, rng.random(20), 1 - 1e-9]
    found = mixture.Mixture(rows, shares, coef, levels).quantiles(tau, near and np.array(near))
    expected = sorted_quantiles(rows @ coef.T, np.outer(shares, levels), tau)
    assert_allclose(found, expected, rtol=1e-12)


def test_rows_times_levels_are_never_held():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 40_000))
    decompose()
    tracemalloc.start()
    tf.decompose(x, x + y, by=np.arange(40_000) % 2, grid=500, draws=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 500 * 8 / 4


def test_every_form_of_the_data_gives_the_same_parts():
    parts = decompose(weights="w", cluster="town")
    options = {"by": DATA.year, "weights": DATA.w, "cluster": DATA.town, "grid": 15, "seed": 3}
    arrays = tf.decompose(X, DATA.y, TAUS, draws=10, threads=1, **options)
    polars = decompose(pl.from_pandas(DATA), weights="w", cluster="town")
    extra = DATA[:20].assign(y=[np.nan, 1e6] * 10, x=99, w=[1, 0] * 10)
    padded = decompose(pd.concat([extra, DATA[::-1]]), weights="w", cluster="town")
    dotted = decompose(formula="y ~ .", weights="w", cluster="town")
    for other in (arrays, polars, padded, dotted):
        assert_allclose(other.coef, parts.coef, atol=1e-10)
        assert_allclose(other.std_err, parts.std_err, atol=1e-10)


def test_the_parts_are_estimates_with_bands(capsys):
    parts = decompose(draws=50, progress=True)
    assert "50/50" in capsys.readouterr().err
    assert isinstance(parts.total, tf.Estimate)
    assert_allclose(parts.total.coef, parts.composition.coef + parts.structure.coef)
    assert_array_equal(parts.total.coef, parts.quantiles[:, 2] - parts.quantiles[:, 0])
    lower, upper = parts.structure.uniform_band()
    assert (lower < parts.structure.lower).all()
    assert (upper > parts.structure.upper).all()
    assert_array_equal(parts.to_frame().query("term == 'structure'").band_upper, upper)
    assert "year = 2020 less year = 1990" in repr(parts)
    assert "tau = 0.13" in parts.total._repr_html_()
    panels = parts.plot(ax=Figure().subplots(1, 3))
    assert [panel.get_title() for panel in panels] == parts.names
    assert panels[2].collections[0].get_paths()[0].vertices[:, 1].max() == upper.max()
    one = decompose(tau=0.5, draws=50)
    assert (one.total.coef, one.total.std_err) == (parts.total.coef[0], parts.total.std_err[0])
    assert one.total.uniform_band() == pytest.approx((one.total.lower, one.total.upper))
    assert len(one.plot(ax=Figure().subplots())) == 1


@pytest.mark.parametrize("options", [{}, {"draws": 0}, {"tau": 0.5}])
def test_saving_keeps_every_bit(options):
    parts = decompose(**options)
    for one in (parts, parts.structure):
        for opened in (tf.from_json(one.to_json()), pickle.loads(pickle.dumps(one))):
            assert (type(opened), repr(opened)) == (type(one), repr(one))
            assert opened.to_frame().equals(one.to_frame())


@pytest.mark.parametrize("level", "abc")
def test_a_level_that_one_group_lacks_is_reported(level):
    data = DATA[(DATA.f != level) | (DATA.year == 2020)]
    row = np.argmax(data.f == level)
    with pytest.raises(ValueError, match=f"lack common support: where year = 1990.* row {row}\\b"):
        decompose(data)
    with pytest.warns(tf.SupportWarning, match="where year = 1990"):
        assert "supports differ" in decompose(data, reference=2020).notes[0]


def test_extrapolation_is_reported():
    with pytest.warns(tf.SupportWarning, match=r"extrapolates .* \['x'\]"):
        decompose(DATA.assign(x=DATA.x + 2 * (DATA.year == 2020)))
    u, noise = np.random.default_rng(0).uniform(-1, 1, (2, len(DATA)))
    crossed = DATA.assign(x=u, z=np.where(DATA.year == 2020, -u, u) + 0.1 * noise)
    with pytest.warns(tf.SupportWarning, match="extrapolates"):
        decompose(crossed, "y ~ x + z")


def test_columns_that_are_collinear_in_both_groups_alike_are_dropped():
    with pytest.warns(tf.CollinearityWarning):
        parts = decompose(DATA.assign(z=2 * DATA.x), "y ~ x + z + f", weights="w")
    assert_allclose(parts.coef, decompose(weights="w").coef, atol=1e-10)


def test_without_columns_all_is_structure():
    parts = decompose(formula="y ~ 1")
    assert not parts.composition.coef.any()
    assert np.isnan(parts.composition.std_err).all()
    assert_array_equal(parts.structure.upper, parts.total.upper)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "f"}, "exactly 2 distinct labels, but has 3"),
        ({"reference": 2000}, "the label 1990 or 2020"),
        ({"reference": "1990"}, "the label 1990 or 2020"),
        ({"cluster": "year"}, "at least 2 distinct labels where year = 1990"),
        ({"weights": 1.0 * (DATA.year == 1990)}, "all zero where year = 2020"),
        ({"weights": -DATA.w}, "negative"),
        ({"formula": "y ~ x + year"}, r"common support.*\['year'\]"),
        ({"formula": "y ~ x | f"}, "fixed effects"),
        ({"draws": 1}, "draws must be 0"),
        ({"grid": 1}, "grid must be at least 2"),
        ({"grid": 0.5}, "grid must be a number of levels"),
        ({"grid": [0.5, 1]}, r"grid\[1\]"),
        ({"level": 95}, "level must be"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        decompose(**options)


def test_the_structure_is_the_effect_on_the_treated():
    rng, tau = np.random.default_rng(0), [0.1, 0.5, 0.9]
    treated = np.arange(40_000) % 2
    x = rng.normal(0.5 * treated)
    y = x + treated + (1 + treated) * rng.normal(size=len(x))
    parts = tf.decompose(x, y, tau, by=treated, draws=0)
    scores = np.array([NormalDist().inv_cdf(one) for one in tau])
    # Each is within three standard errors, the largest of which is 0.03.
    assert_allclose(parts.composition.coef, 0.5, atol=0.09)
    assert_allclose(parts.structure.coef, 1 + (5**0.5 - 2**0.5) * scores, atol=0.09)
