"""Each draw solves the problem that its multipliers define, and they have the right laws."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import taufit as tf
from hard_cases import CASES, Case
from oracles.bootstrap import gradient_optimum, kernel_hessian, scores, wild_sizes
from oracles.linear import check_loss, loss_tolerance
from support import fit_case, fit_quietly, noisy_plane, tied_counts, with_ones


def quiet_bootstrap(fit, *args, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tf.BootstrapWarning)
        return fit.bootstrap(*args, **options)


def weights_of(case):
    return np.ones(len(case.y)) if case.weights is None else case.weights


def by_row(boot, draw, cluster):
    values = boot.multipliers(draw)
    return values if cluster is None else values[np.searchsorted(boot.clusters, cluster)]


def plane(n, tau, weighted, p=3):
    X, y = noisy_plane(n, p)
    rng = np.random.default_rng(1)
    weights = rng.uniform(0.2, 3, n) * (rng.random(n) > 0.1) if weighted else None
    return Case(with_ones(X), y, tau, weights)


def assert_draws_match_refits(case, kind, cluster=None, draws=12):
    fit, w = fit_case(case, "auto"), weights_of(case)
    boot = quiet_bootstrap(fit, draws, kind, cluster, seed=5)
    if kind == "wild":
        X = case.well_scaled[0] if case.well_scaled else case.X[:, ~fit.aliased]
        sizes = wild_sizes(X, fit.residuals, case.tau, w)
    lost = 0
    for draw, coef in enumerate(boot.draws):
        m = by_row(boot, draw, cluster)
        if kind == "wild":
            drawn = Case(case.X, case.X @ fit.coef + m * sizes, case.tau, w)
        else:
            drawn = Case(case.X, case.y, case.tau, w * m)
        refit = fit_case(drawn, "auto")
        if refit.aliased.sum() > fit.aliased.sum():
            lost += 1
            assert np.isnan(coef).all()
            continue
        ours, best = (
            check_loss(case.X, drawn.y, b, case.tau, drawn.weights) for b in (coef, refit.coef)
        )
        assert abs(ours - best) <= loss_tolerance(drawn, refit.coef)
        assert np.all(coef[fit.aliased] == 0)
    assert (boot.lost_rank, boot.unbounded) == (lost, 0)
    return boot


@pytest.mark.parametrize("kind", ["exponential", "pairs", "wild"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("n", "tau"), [(30, 0.5), (700, 0.25), (20_000, 0.6), (20_000, 0.02)])
def test_draws_match_refits(n, tau, weighted, kind):
    assert_draws_match_refits(plane(n, tau, weighted), kind)


@pytest.mark.parametrize("kind", ["exponential", "pairs", "wild"])
@pytest.mark.parametrize("name", CASES)
def test_hard_cases_match_refits(name, kind):
    n = 300 if name == "many_columns" else 4000
    assert_draws_match_refits(CASES[name](n, 0), kind, draws=4)


@pytest.mark.parametrize("kind", ["exponential", "pairs", "wild"])
def test_many_draws_of_tied_or_wide_data_match_refits(kind):
    X, y = tied_counts(5000, 3)
    assert_draws_match_refits(Case(with_ones(X), y, 0.4), kind, draws=40)
    assert_draws_match_refits(plane(12_000, 0.5, False, p=25), kind)


@pytest.mark.parametrize("kind", ["exponential", "pairs"])
@pytest.mark.parametrize("clusters", [4, 300])
def test_clustered_draws_match_refits(clusters, kind):
    case, rng = plane(10_000, 0.3, True), np.random.default_rng(2)
    cluster = 7 * rng.integers(clusters, size=10_000)
    y = case.y + rng.standard_t(2, clusters)[cluster // 7]
    assert_draws_match_refits(Case(case.X, y, 0.3, case.weights), kind, cluster, draws=140)


@pytest.mark.parametrize("n", [60, 20_000])
def test_pairs_that_miss_a_rare_dummy_are_counted(n):
    case = plane(n, 0.5, False)
    X = np.column_stack([case.X, np.arange(n) == 17])
    assert assert_draws_match_refits(Case(X, case.y), "pairs", draws=20).lost_rank > 0


def assert_gradient_draws_match_highs(case, cluster, draws):
    fit, w = fit_case(case, "auto"), weights_of(case)
    boot = quiet_bootstrap(fit, draws, "gradient", cluster, seed=3)
    unbounded = 0
    for draw, coef in enumerate(boot.draws):
        linear = (by_row(boot, draw, cluster) * scores(fit.residuals, case.tau, w)) @ case.X
        best = gradient_optimum(case.X, case.y, case.tau, w, linear)
        if best is None:
            unbounded += 1
            assert np.isnan(coef).all()
        else:
            ours = check_loss(case.X, case.y, coef, case.tau, w) + linear @ coef
            assert float(ours) == pytest.approx(best, rel=1e-9)
    assert (boot.lost_rank, boot.unbounded) == (0, unbounded)
    return boot


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("n", "clusters"), [(200, None), (200, 10), (3000, None), (3000, 12)])
def test_gradient_draws_match_highs(n, clusters, weighted):
    case = plane(n, 0.35, weighted)
    cluster = None if clusters is None else np.arange(n) % clusters
    shocks = 0 if cluster is None else 0.3 * np.sin(cluster)
    assert_gradient_draws_match_highs(Case(case.X, case.y + shocks, 0.35, case.weights), cluster, 6)


@pytest.mark.parametrize("n", [100, 2000])
def test_unbounded_gradient_draws_are_counted(n):
    case = plane(n, 0.5, False)
    X = np.column_stack([case.X, np.arange(n) == 17])
    boot = assert_gradient_draws_match_highs(Case(X, case.y), np.arange(n) % 20, 12)
    assert 0 < boot.unbounded < 12


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("n", "tau"), [(100, 0.03), (5000, 0.7)])
def test_multiplier_draws_follow_their_formula(n, tau, weighted, clustered):
    case = plane(n, tau, weighted)
    fit, w = fit_case(case, "auto"), weights_of(case)
    cluster = np.arange(n) % 9 if clustered else None
    boot = fit.bootstrap(5, "multiplier", cluster, seed=0)
    g = case.X * (w * (tau - (fit.residuals <= 0)))[:, None]
    sums = np.array([by_row(boot, draw, cluster) for draw in range(5)]) @ (g - g.mean(axis=0))
    steps = np.linalg.solve(kernel_hessian(case.X, fit.residuals, tau, w), sums.T).T
    assert_allclose(boot.draws - fit.coef, steps, rtol=1e-7)


@pytest.mark.parametrize("kind", ["exponential", "pairs", "wild", "gradient", "multiplier"])
def test_levels_share_their_draws(kind):
    X, y = noisy_plane(3000, 2)
    levels = [0.8, 0.2, 0.5]
    together = fit_quietly(X, y, levels).bootstrap(10, kind, seed=4).draws
    for k, tau in enumerate(levels):
        alone = fit_quietly(X, y, tau).bootstrap(10, kind, seed=4).draws
        assert_allclose(together[:, k], alone, rtol=1e-10)


def test_multipliers_have_their_laws():
    n, tau = 1000, 0.3
    fit = tf.quantile_regression(*noisy_plane(n, 1), tau)

    def drawn(kind):
        boot = fit.bootstrap(100, kind, seed=0)
        values = np.array([boot.multipliers(draw) for draw in range(100)])
        # Neither draws, nor blocks of rows, repeat one another.
        for a, b in [(values[1:], values[:-1]), (values[:, 256:], values[:, :-256])]:
            assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.015
        return values

    assert stats.kstest(drawn("exponential").ravel(), "expon").pvalue > 1e-3
    assert stats.kstest(drawn("multiplier").ravel(), "norm").pvalue > 1e-3

    counts = drawn("pairs")
    assert_array_equal(counts.sum(axis=1), n)
    assert stats.chisquare(counts.sum(axis=0)).pvalue > 1e-3
    shares = [np.mean(counts == k) for k in range(4)]
    assert_allclose(shares, stats.binom.pmf(range(4), n, 1 / n), atol=0.005)
    assert counts[:, :256].sum(axis=1).var() == pytest.approx(256 * (1 - 0.256), rel=0.4)

    root = np.sqrt(5)
    for kind, points, chance in [
        ("wild", [-2 * tau, 2 * (1 - tau)], tau),
        ("gradient", [(1 - root) / 2, (1 + root) / 2], (root + 1) / (2 * root)),
    ]:
        values = drawn(kind)
        assert_allclose(np.unique(values), points)
        assert np.mean(values < 0) == pytest.approx(chance, abs=0.005)


@pytest.mark.parametrize(
    ("kind", "clustered"),
    [("wild", False)]
    + [(k, c) for k in ("exponential", "pairs", "gradient", "multiplier") for c in (False, True)],
)
def test_standard_errors_match_the_spread_over_new_samples(kind, clustered):
    rng, n, clusters = np.random.default_rng(0), 1000, 100
    cluster = np.arange(n) % clusters

    def noise():
        return rng.normal(size=n) + clustered * rng.normal(size=clusters)[cluster]

    def new_fit():
        x = noise()
        return tf.quantile_regression(x, x + (1 + 0.3 * abs(x)) * noise(), 0.4)

    spread = np.std([new_fit().coef for _ in range(1000)], axis=0)
    errors = [
        new_fit().bootstrap(50, kind, cluster if clustered else None, seed).std_err
        for seed in range(40)
    ]
    # Both sides have about 3% of noise. Ignoring the clusters would be off by half.
    assert_allclose(np.mean(errors, axis=0), spread, rtol=0.15)
