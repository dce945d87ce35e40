"""Bayesian quantile regression: from the arguments to the result."""

import warnings
from functools import partial
from typing import Any

import numpy as np

from taufit._bayes.mixing import ConvergenceWarning
from taufit._bayes.prior import Coordinates, as_prior
from taufit._bayes.result import BayesianFit
from taufit._bayes.sampling import Settings, require_reachable, sample_level
from taufit._bayes.scale import matched_scale
from taufit._inference.findings import Findings
from taufit._inference.frequency import require_whole
from taufit._inference.sandwich import Sandwich
from taufit._input.arguments import as_choice, as_count, as_flag, as_positive, as_seed
from taufit._memory import allocate
from taufit._progress import reporting
from taufit._quantile.given import read
from taufit._quantile.regression import solve
from taufit._quantile.result import QuantileFit

# Each half of a chain needs a few draws to have a variance and a correlation.
_FEWEST_DRAWS = 8
# The arrays of the size of the draws that are held at once.
_COPIES = 6


def bayesian_quantile_regression(
    X: Any,
    y: Any,
    tau: Any = 0.5,
    *,
    likelihood: str = "laplace",
    weights: Any = None,
    weight_type: str = "sampling",
    fit_intercept: bool = True,
    prior_mean: Any = None,
    prior_sd: Any = None,
    prior_cov: Any = None,
    scale: float | str | None = None,
    adjust: bool | None = None,
    chains: int = 4,
    draws: int = 1000,
    warmup: int = 200,
    thin: int | None = None,
    seed: "int | np.random.Generator | None" = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> BayesianFit:
    """Sample the posterior of a linear model for the ``tau`` quantile of ``y`` given ``X``.

    The asymmetric Laplace likelihood, ``prod exp(-w_i rho(y_i - x_i'b) / scale) / scale``, is a
    working one: its posterior has the right centre and the wrong spread. By default the draws are
    stretched about their mean by Yang, Wang and He's adjustment, so that their intervals cover.

    Parameters
    ----------
    X, y : array-like or data frames
        As in `quantile_regression`. Or a formula and its data frame, as in `rq`.
    tau : float or sequence of float, default 0.5
        Levels strictly between 0 and 1. Each has chains of its own.
    likelihood : {"laplace", "empirical"}, default "laplace"
        The working likelihood, by Gibbs sampling; or Yang and He's empirical likelihood, by
        Metropolis-Hastings. That needs no adjustment, but is slower and needs many rows in the
        tail for each coefficient.
    weights : array-like of shape (n,), optional
        Non-negative weights. With a formula, a column's name will do.
    weight_type : {"sampling", "frequency"}, default "sampling"
        Whether a weighted row is one observation, as in a survey, or that many.
    fit_intercept : bool, default True
        Whether to fit an intercept, which is then the first coefficient.
    prior_mean : float or array-like of shape (p,) or (k, p), default 0
        The mean of a normal prior on ``coef``, the intercept included.
    prior_sd : float or array-like of shape (p,), optional
        Its standard deviations; infinity leaves a coefficient flat. The default prior is flat.
    prior_cov : array-like of shape (p, p), optional
        Its covariance, instead of ``prior_sd``.
    scale : float or "sampled", optional
        For "laplace", in the units of y. By default it is fixed at ``tau (1 - tau)`` over the
        density of the residuals at zero. "sampled" gives it the prior ``1 / scale``.
    adjust : bool, default True
        For "laplace": whether ``draws`` and ``summary`` are adjusted. ``raw_draws`` never are.
    chains, draws, warmup : int, default 4, 1000 and 200
        The chains of each level, and the draws that each keeps and first drops.
    thin : int, optional
        The steps from one draw to the next. By default it suits the level, and chains that have
        not mixed are run again with more.
    seed : int or numpy.random.Generator, optional
        The same seed gives the same bits on any number of threads. By default a new one is
        chosen, and kept in the result.
    threads : int, optional
        The most threads to use, as in `quantile_regression`.
    progress : bool, optional
        Whether to show a progress bar. By default, long work in a terminal or notebook does.

    Returns
    -------
    BayesianFit

    Raises
    ------
    ValueError, TypeError
        For bad input, a level too far beyond the data for the chains to mix, or if the empirical
        likelihood is zero all around the fit.

    Warns
    -----
    ConvergenceWarning
        If an R-hat is above 1.01, or an effective sample size is below 400.
    CollinearityWarning
        If columns are combinations of earlier ones. Their coefficients are 0 in every draw.

    Examples
    --------
    >>> import taufit as tf
    >>> engel = tf.datasets.load_engel()
    >>> fit = tf.bayesian_quantile_regression(engel.data, engel.target, 0.5, seed=1)
    >>> fit.draws.shape, fit.coef[1].round(1).item(), fit.converged
    ((4, 1000, 2), 0.6, True)
    """
    empirical = as_choice(likelihood, "likelihood", ("laplace", "empirical")) == "empirical"
    if empirical and (scale is not None or adjust is not None):
        unused = "adjust" if scale is None else "scale"
        raise ValueError(f"{unused} does not apply to likelihood='empirical'")
    if (sampled := isinstance(scale, str)) and scale != "sampled":
        raise ValueError(f"scale must be a positive number, 'sampled' or None, not {scale!r}")
    meaning = as_choice(weight_type, "weight_type", ("sampling", "frequency"))
    settings = Settings(
        empirical=empirical,
        adjust=not empirical if adjust is None else as_flag(adjust, "adjust"),
        scale=None if scale is None or sampled else as_positive(scale, "scale"),
        sample_scale=sampled,
        frequency=meaning == "frequency" and weights is not None,
        chains=as_count(chains, "chains", 1),
        draws=as_count(draws, "draws", _FEWEST_DRAWS),
        warmup=as_count(warmup, "warmup", 0),
        thin=None if thin is None else as_count(thin, "thin", 1),
        seed=as_seed(seed),
    )
    given = read(X, y, weights, fit_intercept)
    exact = solve(given.data, tau, given.intercept, "auto", threads, progress=False)
    given.attach(exact)
    if settings.frequency:
        require_whole(given.data.weights)
    _require_room(exact, settings)
    prior = as_prior(prior_mean, prior_sd, prior_cov, exact)

    sandwich = Sandwich(exact, ("unit", False, settings.frequency), exact._threads, False)
    if settings.thin is None:
        require_reachable(exact._levels, sandwich.rows)
    doubts = Findings(exact._levels, exact.names, exact.aliased)
    sandwich.breads(doubts)
    coordinates = Coordinates(sandwich.transform, sandwich.directions, prior, exact._coef)
    scales = [_scale(exact, k, sandwich, settings) for k in range(len(exact._levels))]
    parts, levels = settings.chains * (settings.warmup + settings.draws), []
    with reporting(progress, parts * len(scales), "draw") as report:
        for k, start in enumerate(scales):
            within = None if report is None else partial(_report_after, report, k * parts)
            levels.append(sample_level(exact, k, coordinates, start, settings, within))
    fit = BayesianFit(exact, levels, settings, prior.flat, doubts, sandwich.rows)
    if complaint := fit._complaint():
        warnings.warn(complaint, ConvergenceWarning, stacklevel=2)
    return fit


def _report_after(report: Any, earlier: int, done: int) -> None:
    report(earlier + done)


def _require_room(exact: QuantileFit, settings: Settings) -> None:
    if not exact._rank:
        raise ValueError("every column of X is zero, so there is no coefficient to sample")
    if settings.chains * settings.draws <= 2 * exact._rank:
        raise ValueError(
            f"chains times draws must be more than twice the {exact._rank:,} coefficients, "
            "or the draws cannot show their covariance"
        )
    shape = settings.chains, settings.draws, *exact._coef.shape
    allocate((_COPIES, *shape), "the draws and their working copies")


def _scale(exact: QuantileFit, level: int, sandwich: Sandwich, settings: Settings) -> float:
    rows = sandwich.rows, sandwich._effective_rows
    if scale := settings.scale or matched_scale(exact, level, sandwich.bandwidth[level], rows):
        return scale
    raise ValueError(
        "the fit passes through every row, so the data show no spread to base a posterior on"
        + "; pass a number as scale" * (not settings.empirical)
    )
