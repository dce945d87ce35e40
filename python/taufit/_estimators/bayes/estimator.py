"""Bayesian quantile regression: from the arguments to the result."""

from collections.abc import Mapping
from copy import copy
from functools import partial
from typing import Any

import numpy as np

from taufit._base.arguments import as_choice, as_count, as_flag, as_positive, as_seed
from taufit._base.memory import allocate
from taufit._base.progress import reporting
from taufit._base.warnings import ConvergenceWarning, warn
from taufit._estimators.bayes.prior import Coordinates, as_prior
from taufit._estimators.bayes.result import BayesianFit, Posterior
from taufit._estimators.bayes.sampling import Settings, require_reachable, sample_level
from taufit._estimators.bayes.scale import matched_scale
from taufit._estimators.linear.solve import solve_plain
from taufit._fit.given import read
from taufit._inference.doubts import Findings
from taufit._inference.sandwich import breads, check_rows
from taufit._model.model import Model
from taufit._training.exact import Dense
from taufit._training.sums import Sandwich

# Each half of a chain needs a few draws to have a variance and a correlation.
_FEWEST_DRAWS = 8
# The arrays of the size of the draws that are held at once.
_COPIES = 6


def bayesian_quantile_regression(
    X: Any,
    y: Any = None,
    tau: Any = 0.5,
    *,
    data: Any = None,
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
    context: Mapping[str, Any] | None = None,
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
    data : data frame, optional
        A formula's data, if it is not the second argument.
    context : dict, optional
        Where a formula's names that are not columns are looked up. The default is the caller's.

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
    given = read(X, y, data, context, weights, fit_intercept)
    exact, _ = solve_plain(given, tau, "auto", threads, None, False)
    model, sums = exact.model, exact.sums(settings.frequency, exact.threads)
    _require_room(model, settings)
    prior = as_prior(prior_mean, prior_sd, prior_cov, model)

    sandwich = sums.sandwich("unit", False, None)
    rows = round(sandwich.rows)
    if settings.thin is None:
        require_reachable(model.levels, rows)
    doubts = Findings.of(model)
    check_rows(sandwich, doubts, doubts.withhold)
    breads(sandwich, doubts, doubts.withhold)
    coordinates = Coordinates(sandwich.transform, sandwich.directions, prior, model.coef)
    # A twin holds the residuals that the scales need, so that the fit does not keep them.
    twin = copy(exact)
    scales = [_scale(twin, k, sandwich, settings) for k in range(len(model.levels))]
    parts, levels = settings.chains * (settings.warmup + settings.draws), []
    with reporting(progress, parts * len(scales), "draw") as report:
        for k, start in enumerate(scales):
            within = None if report is None else partial(_report_after, report, k * parts)
            levels.append(sample_level(exact, k, coordinates, start, settings, within))
    posterior = Posterior(levels, settings, prior.flat, doubts, rows, sums.weighted)
    if complaint := posterior.complaint():
        warn(ConvergenceWarning(complaint))
    model = model._replace(coef=posterior.mean(), title="Bayesian quantile regression")
    return BayesianFit(model, exact, posterior=posterior)


def _report_after(report: Any, earlier: int, done: int) -> None:
    report(earlier + done)


def _require_room(model: Model, settings: Settings) -> None:
    if not model.rank:
        raise ValueError("every column of X is zero, so there is no coefficient to sample")
    if settings.chains * settings.draws <= 2 * model.rank:
        raise ValueError(
            f"chains times draws must be more than twice the {model.rank:,} coefficients, "
            "or the draws cannot show their covariance"
        )
    shape = settings.chains, settings.draws, *model.coef.shape
    allocate((_COPIES, *shape), "the draws and their working copies")


def _scale(exact: Dense, level: int, sandwich: Sandwich, settings: Settings) -> float:
    if scale := settings.scale or matched_scale(exact, level, sandwich):
        return scale
    raise ValueError(
        "the fit passes through every row, so the data show no spread to base a posterior on"
        + "; pass a number as scale" * (not settings.empirical)
    )
