"""Combinations, contrasts, margins and columns of tables agree with closed forms and with peers."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import taufit as tf
from support import survey

DATA = survey(600)
LEVELS = [0.25, 0.75]


def summary_of(formula, **options):
    return tf.rq(formula, DATA, LEVELS, weights="w").summary("ker", **options)


def test_estimates_and_contrasts_follow_from_the_covariance():
    s, row = summary_of("y ~ x * z"), np.array([0, 1, 0, 40])
    found = s.estimate("x + 40 * x:z")
    assert_allclose(found.coef, s.coef @ row)
    assert_allclose(found.std_err**2, row @ s.cov @ row)
    gap, both = s.contrast(0.75, 0.25), np.hstack([-np.eye(4), np.eye(4)])
    assert_allclose(gap.coef, s.coef[1] - s.coef[0])
    assert_allclose(gap.std_err**2, np.diag(both @ s.joint_cov @ both.T))
    for result in (found, gap, s.at(0.25)):
        assert repr(tf.from_json(result.to_json())) == repr(result)
        assert len(result.to_frame()) == np.size(result.coef)
        assert len(result.plot(ax=Figure().subplots(), label="A")) == 1


@pytest.mark.parametrize("effects", ["", " | k"])
def test_margins_are_closed_forms(effects):
    s, mean = summary_of("y ~ log(x) + g * z" + effects), lambda v: np.average(v, weights=DATA.w)
    assert_allclose(s.margins("x").coef, s.estimate("log(x)").coef * mean(1 / DATA.x), rtol=1e-6)
    assert_allclose(s.margins("x", at={"x": 2}).coef, s.estimate("log(x) / 2").coef, rtol=1e-6)
    assert_allclose(s.margins("g").std_err, s.estimate(f"g + {mean(DATA.z):.15f} * g:z").std_err)
    assert_allclose(s.margins("z", at={"g": "west"}).coef, s.estimate("z + g[T.west]:z").coef)


def test_margins_of_a_spline_and_of_arrays():
    fit = tf.rq("y ~ bs(x, df=5)", DATA)
    above, below = np.minimum(DATA.x + 1e-6, DATA.x.max()), np.maximum(DATA.x - 1e-6, DATA.x.min())
    slopes = (fit.predict({"x": above}) - fit.predict({"x": below})) / (above - below)
    assert_allclose(fit.summary("ker").margins("x").coef, slopes.mean(), rtol=1e-5)
    s = tf.quantile_regression(DATA[["x", "z"]], DATA.y).summary("ker")
    assert_allclose(s.margins("z").lower, s.lower[2])


def test_a_factor_stands_for_its_columns():
    s = summary_of("y ~ C(k) + x")
    assert_allclose(s.wald_test("k").statistic, s.wald_test(np.eye(4)[1:3]).statistic)


@pytest.mark.parametrize("cluster", [None, "firm"])
@pytest.mark.parametrize("effects", [False, True])
def test_least_squares_is_that_of_statsmodels(cluster, effects):
    found = summary_of("y ~ x + z" + " | g" * effects, cluster=cluster).least_squares()
    errors = {"cov_type": "cluster", "cov_kwds": {"groups": DATA.firm}}
    model = smf.wls("y ~ x + z" + " + g" * effects, DATA, weights=DATA.w)
    expected = model.fit(**errors if cluster else {"cov_type": "HC1"})
    assert_allclose(found.coef, expected.params[found.names])
    assert_allclose(found.std_err, expected.bse[found.names])


def test_maketables_takes_the_columns():
    import maketables

    s = summary_of("y ~ x + g | k")
    text = maketables.ETable([s.least_squares(), s.at(0.25)]).make("tex")
    assert all(part in text for part in ("Mean", "0.25", "600", f"{s.coef[0, 0]:.3f}"))


def test_a_rank_table_shows_the_rank_interval():
    engel = tf.datasets.load_engel()
    s = tf.quantile_regression(engel.data, engel.target).summary("rank", level=0.9)
    assert "[0.487, 0.602]" in s.to_text()
    assert "$[0.487, 0.602]$" in s.to_latex()


def test_curves_by_group_have_bands():
    fit = tf.rq("y ~ x * g", DATA, LEVELS)
    ax = fit.plot_curves("x", by="g", band=fit.summary("ker"), points=False, ax=Figure().subplots())
    assert (len(ax.lines), len(ax.collections)) == (6, 6)
    assert ax.get_legend_handles_labels()[1] == ["g = north", "g = south", "g = west"]


@pytest.mark.parametrize(
    "options", [{"se": "hac", "lags": 4}, {"kind": "block", "block": 5, "draws": 20, "seed": 0}]
)
def test_least_squares_on_a_series_has_the_errors_of_newey_and_west(options):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({name: np.convolve(rng.normal(size=300), np.ones(4)) for name in "xy"})
    peer = smf.ols("y ~ x", data).fit(
        cov_type="HAC", cov_kwds={"maxlags": 4, "use_correction": True}
    )
    column = tf.rq("y ~ x", data).summary(**options).least_squares()
    assert_allclose(column.std_err, peer.bse)
    assert "HAC(4)" in repr(column)


@pytest.mark.parametrize("length", [1, 5])
def test_least_squares_takes_out_what_differs_between_strata(length):
    rng, unit = np.random.default_rng(0), np.arange(300) // length
    strata, x = np.arange(300) // 50, rng.normal(size=300)
    y = x + strata + rng.normal(size=300)
    summary = tf.quantile_regression(x, y).summary(
        strata=strata, cluster=unit if length > 1 else None
    )
    inverse = np.linalg.pinv(X := np.c_[np.ones(300), x])
    sums = (inverse * (y - X @ inverse @ y)).reshape(2, 6, -1, length).sum(axis=3)
    variance = sums.shape[2] * sums.var(axis=2, ddof=1).sum(axis=1) * 299 / 298
    assert_allclose(summary.least_squares().std_err, np.sqrt(variance))


def test_least_squares_is_refused_with_replicate_weights_and_left_out_of_plots():
    replicates = np.random.default_rng(0).exponential(size=(600, 20))
    summary = tf.rq("y ~ w", DATA, LEVELS).summary(replicates=replicates, scale=1 / 20)
    with pytest.raises(ValueError, match="replicate weights"):
        summary.least_squares()
    (default,), (without,) = (
        summary.plot("w", least_squares=choice, ax=Figure().subplots()) for choice in (None, False)
    )
    assert len(default.lines) == len(without.lines)
