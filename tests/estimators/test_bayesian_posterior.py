"""The samplers against numerical integration, and the adjustment against the sampling law."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import norm

import taufit as tf
from taufit._estimators.bayes.mixing import diagnose

LONG = {"draws": 5000, "thin": 4, "seed": 0}


def small_line(n=30):
    rng = np.random.default_rng(1)
    x = rng.normal(1, 1, n)
    return x, 1 + 2 * x + rng.standard_t(4, n), rng.integers(0, 4, n)


def grid_about(draws, points):
    flat = draws.reshape(-1, draws.shape[-1])
    axes = [np.linspace(-7, 7, points) * column.std() + column.mean() for column in flat.T]
    return np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes))


def assert_same_moments(draws, grid, log_density, within=0.04):
    mass = np.exp(log_density - log_density.max())
    mean, cov = np.average(grid, 0, mass), np.atleast_2d(np.cov(grid.T, aweights=mass, ddof=0))
    flat, sd = draws.reshape(-1, len(mean)), np.sqrt(cov.diagonal())
    assert np.abs((flat.mean(axis=0) - mean) / sd).max() < within
    assert np.abs((np.cov(flat.T) - cov) / np.outer(sd, sd)).max() < 2 * within


def losses(grid, x, y, tau, weights):
    residuals = y - grid[:, :1] - grid[:, 1:] * x
    return np.maximum(tau * residuals, (tau - 1) * residuals) @ weights


@pytest.mark.parametrize("tau", [0.05, 0.5, 0.8])
@pytest.mark.parametrize("weight_type", [None, "sampling", "frequency"])
@pytest.mark.parametrize("scale", [0.4, "sampled"])
def test_gibbs_is_the_laplace_posterior(tau, weight_type, scale):
    x, y, counts = small_line()
    options = {"weights": counts, "weight_type": weight_type} if weight_type else {}
    fit = tf.bayesian_quantile_regression(x, y, tau, scale=scale, **options, **LONG)
    weights = counts if weight_type else np.ones(len(y))
    if weight_type == "sampling":
        weights = counts / counts[counts > 0].mean()
    grid = grid_about(fit.raw_draws, 151)
    loss = losses(grid, x, y, tau, weights)
    log_density = -weights.sum() * np.log(loss) if scale == "sampled" else -loss / scale
    assert_same_moments(fit.raw_draws, grid, log_density)
    if scale == "sampled":
        mean_loss = np.average(loss, weights=np.exp(log_density - log_density.max()))
        scale = mean_loss / (weights.sum() - 1)
    assert fit.scale.mean() == pytest.approx(scale, rel=0.01)


@pytest.mark.parametrize(
    ("prior", "precision"),
    [
        ({"prior_sd": [np.inf, 0.2]}, np.diag([0, 25])),
        ({"prior_cov": [[0.2, 0.1], [0.1, 0.1]]}, np.linalg.inv([[0.2, 0.1], [0.1, 0.1]])),
    ],
)
def test_gibbs_with_a_normal_prior(prior, precision):
    x, y, _ = small_line()
    fit = tf.bayesian_quantile_regression(
        x, y, 0.3, scale=0.5, prior_mean=[0, 1], adjust=False, **prior, **LONG
    )
    grid = grid_about(fit.draws, 151)
    log_prior = -0.5 * np.einsum("gi,ij,gj->g", grid - [0, 1], precision, grid - [0, 1])
    assert_same_moments(fit.draws, grid, log_prior - losses(grid, x, y, 0.3, np.ones(30)) / 0.5)


@pytest.mark.parametrize("counted", [False, True])
def test_empirical_posterior_of_a_quantile(counted):
    _, y, counts = small_line(40)
    counts = counts if counted else np.ones(40)
    options = {"weights": counts, "weight_type": "frequency", "prior_mean": 3, "prior_sd": 1}
    fit = tf.bayesian_quantile_regression(
        np.empty((40, 0)), y, 0.3, likelihood="empirical", **options, **LONG
    )
    grid = grid_about(fit.draws, 4001)
    below, n = (y < grid) @ counts, counts.sum()
    inside = (below > 0) & (below < n)
    grid, below = grid[inside], below[inside]
    ratio = below * np.log(0.3 * n / below) + (n - below) * np.log(0.7 * n / (n - below))
    assert_same_moments(fit.draws, grid, ratio - 0.5 * (grid[:, 0] - 3) ** 2)


def log_ratio(scores):
    angles = np.sort(np.arctan2(*scores.T))
    if np.diff(angles, append=angles[0] + 2 * np.pi).max() >= np.pi:
        return -np.inf

    def objective(tilt):
        terms = 1 + scores @ tilt
        return -np.log(terms).sum() if terms.min() > 0 else np.inf

    return minimize(objective, [0, 0], method="Nelder-Mead", options={"xatol": 1e-2}).fun


def test_empirical_posterior_of_a_weighted_line():
    x, y, counts = small_line(24)
    weights, tau = 1 + counts / 2, 0.4
    options = {"weights": weights, "prior_mean": [1, 2], "prior_sd": 1, **LONG}
    fit = tf.bayesian_quantile_regression(x, y, tau, likelihood="empirical", **options)
    grid, design = grid_about(fit.draws, 301), np.column_stack([np.ones(24), x])
    # The ratio depends on the signs of the residuals alone.
    codes, cell = np.unique((y < grid @ design.T) @ 2 ** np.arange(24), return_inverse=True)
    signs = codes[:, None] >> np.arange(24) & 1
    ratios = np.array([log_ratio((weights * (tau - one))[:, None] * design) for one in signs])
    assert_same_moments(fit.draws, grid, ratios[cell] - 0.5 * ((grid - [1, 2]) ** 2).sum(axis=1))


@pytest.mark.parametrize("prior_sd", [np.inf, 0.2])
def test_the_adjustment_is_its_formula(prior_sd):
    x, y, counts = small_line(200)
    fit = tf.bayesian_quantile_regression(x, y, 0.3, weights=counts, prior_sd=prior_sd, seed=0)
    rows = np.column_stack([np.ones(200), x]) * (counts / counts[counts > 0].mean())[:, None]
    raw = np.cov(fit.raw_draws.reshape(-1, 2).T)
    meat = 0.21 * rows.T @ rows / fit.scale[0, 0] ** 2 + np.eye(2) / prior_sd**2
    np.testing.assert_allclose(fit.summary().cov, raw @ meat @ raw, rtol=1e-9)
    np.testing.assert_allclose(np.cov(fit.draws.reshape(-1, 2).T), fit.summary().cov, rtol=1e-9)
    np.testing.assert_allclose(fit.draws.mean(axis=(0, 1)), fit.coef, rtol=1e-12)


@pytest.mark.parametrize("options", [{}, {"scale": 5.0}, {"likelihood": "empirical"}])
def test_errors_are_those_of_the_sampling_law(options):
    rng, levels = np.random.default_rng(0), np.array([0.25, 0.5])
    # Evenly spaced errors, so that the estimate of their density is not noisy.
    y = rng.permutation(norm.ppf((np.arange(2000) + 0.5) / 2000))
    fit = tf.bayesian_quantile_regression(np.empty((2000, 0)), y, levels, seed=0, **options)
    density = norm.pdf(norm.ppf(levels))
    bridge = np.minimum.outer(levels, levels) - np.outer(levels, levels)
    expected = bridge / np.outer(density, density) / 2000
    np.testing.assert_allclose(fit.summary().joint_cov, expected, rtol=0.2)
    np.testing.assert_allclose(fit.coef[:, 0], norm.ppf(levels), atol=0.01)


def correlated_chains():
    chains = np.random.default_rng(0).normal(size=(4, 501, 4))
    for step in range(1, 501):
        chains[:, step] += [0.9, -0.4, 0.5, 0] * chains[:, step - 1]
    chains[..., 2] = chains[..., 2].round()
    chains[0, :, 3] *= 3
    return chains


def test_diagnostics_are_those_of_arviz():
    # arviz.rhat and arviz.ess of these chains, in version 0.23.4.
    mixing = diagnose(correlated_chains())
    np.testing.assert_allclose(mixing.r_hat, [1.0077719, 0.9998726, 1.002604, 1.1323939], rtol=1e-6)
    np.testing.assert_allclose(mixing.ess, [150.9921, 6287.2271, 531.1182, 1891.9835], rtol=1e-6)
