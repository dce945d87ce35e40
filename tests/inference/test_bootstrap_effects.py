"""The gradient bootstrap with fixed effects, against HiGHS on the design with dummies."""

import numpy as np
import pytest
from scipy import sparse

import taufit as tf
from oracles.bootstrap import gradient_optimum


def panel(firms=12, years=15, seed=0):
    rng = np.random.default_rng(seed)
    firm, year = np.divmod(np.arange(firms * years), years)
    X = rng.normal(size=(len(firm), 3)) + rng.normal(size=(firms, 3))[firm]
    y = X.sum(axis=1) + rng.normal(size=firms)[firm] + rng.standard_t(3, len(firm))
    return X, y, firm, year


def dummies(sets):
    return np.hstack([np.eye(codes.max() + 1)[codes] for codes in sets])


def assert_optimal(X, y, tau, weights, sets, slopes, linear):
    """Compare the least objective at these slopes with the least of all."""
    effects = dummies(sets)
    none = np.zeros(effects.shape[1])
    best = gradient_optimum(np.hstack([X, effects]), y, tau, weights, np.r_[linear, none])
    if best is None:
        assert np.isnan(slopes).all()
    else:
        own = gradient_optimum(effects, y - X @ slopes, tau, weights, none) + linear @ slopes
        assert own == pytest.approx(best, rel=1e-8)


@pytest.mark.filterwarnings("ignore::taufit.CollinearityWarning")
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("case", ["plain", "weights", "ties", "aliased"])
def test_draws_are_hagemanns_when_the_effects_lie_within_clusters(case, storage):
    X, y, firm, _ = panel()
    weights = np.arange(len(y)) % 4 / 2 if case == "weights" else np.ones(len(y))
    if case == "ties":
        X, y = X.round(), y.round()
    if case == "aliased":
        X = np.c_[X, X[:, 0] - X[:, 1], firm]
    fit = tf.quantile_regression(storage(X), y, [0.3, 0.6], weights=weights, absorb=firm)
    boot = fit.bootstrap(5, "gradient", firm // 2, seed=1)
    for number, draw in enumerate(boot.draws):
        for tau, dual, slopes in zip(fit.tau, fit.dual, draw, strict=True):
            linear = (boot.multipliers(number)[firm // 2] * dual) @ X
            assert_optimal(X, y, tau, weights, [firm], slopes, linear)
    assert not boot.draws[..., fit.aliased].any()


def test_crossed_effects_are_partialled_out():
    X, y, firm, year = panel()
    fit = tf.quantile_regression(X, y, 0.4, absorb=[firm, year])
    boot = fit.bootstrap(6, "gradient", firm, seed=1)
    effects = dummies([firm, year])
    within = X - effects @ np.linalg.lstsq(effects, X, rcond=None)[0]
    for number, slopes in enumerate(boot.draws):
        linear = np.sqrt(12 / 11) * (boot.multipliers(number)[firm] * fit.dual) @ within
        assert_optimal(X, y, 0.4, np.ones(len(y)), [firm, year], slopes, linear)


def test_unbounded_draws_are_counted():
    X, y, firm, _ = panel(3, 5)
    fit = tf.quantile_regression(X, y, 0.05, absorb=firm)
    with pytest.warns(tf.BootstrapWarning, match="unbounded"):
        boot = fit.bootstrap(30, "gradient", firm, seed=1)
    assert 0 < boot.unbounded == np.isnan(boot.draws[:, 0]).sum() < 30
    for number, slopes in enumerate(boot.draws):
        linear = (boot.multipliers(number)[firm] * fit.dual) @ X
        assert_optimal(X, y, 0.05, np.ones(len(y)), [firm], slopes, linear)


def test_draws_follow_the_units_on_any_threads():
    X, y, firm, _ = panel()
    units = np.array([1e-9, 1, 1e9])
    plain = tf.quantile_regression(X, y, 0.3, absorb=firm).bootstrap(8, "gradient", firm, 1)
    fit = tf.quantile_regression((X + 100) * units, 1e20 * y, 0.3, absorb=firm)
    one, two = (fit.bootstrap(8, "gradient", firm, 1, threads=count) for count in (1, 2))
    np.testing.assert_array_equal(one.draws, two.draws)
    np.testing.assert_allclose(one.draws * units / 1e20, plain.draws, 1e-7)


def test_intervals_cover_with_ten_clusters():
    hits = 0
    for seed in range(40):
        X, y, firm, _ = panel(10, 15, seed)
        fit = tf.quantile_regression(X, y, absorb=firm)
        summary = fit.summary("boot", firm, kind="gradient", draws=40, seed=seed)
        hits += np.sum((summary.lower <= 1) & (summary.upper >= 1))
    assert hits >= 0.9 * 120
