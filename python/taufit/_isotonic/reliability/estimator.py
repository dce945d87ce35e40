"""Reliability diagrams by isotonic regression (Dimitriadis, Gneiting and Jordan 2021)."""

import math
from functools import partial
from typing import Any

from taufit._base.arguments import as_count, as_level, as_seed, as_threads
from taufit._input.arrays import is_dask
from taufit._input.data import Data
from taufit._isotonic.curve_fit import fit_curve
from taufit._isotonic.model import as_model
from taufit._isotonic.reliability.band import Simulation
from taufit._isotonic.reliability.result import Diagram, Reliability
from taufit._isotonic.reliability.sums import SAMPLE_ROWS, added, sums_of
from taufit._sample.forecasts import Forecasts, Scored


def reliability(
    y: Any,
    forecast: Any,
    tau: float | None = None,
    *,
    weights: Any = None,
    level: float = 0.95,
    draws: int = 500,
    seed: Any = 0,
    threads: int | None = None,
) -> Reliability:
    """Measure how well forecasts of a probability, a mean or a quantile are calibrated.

    The diagram needs no bins. Its curve c is the isotonic fit of the outcomes on the forecasts, and
    lies on the diagonal if they are calibrated. With S the mean score and m the best constant::

        miscalibration = S(forecast) - S(c),   discrimination = S(m) - S(c),   uncertainty = S(m).

    Parameters
    ----------
    y : array-like of shape (n,)
        The outcomes. If all are 0 or 1, and the forecasts lie between, these are probabilities.
        The outcomes, the forecasts and the weights may be Dask collections.
    forecast : array-like of shape (n,)
        Forecasts that were made without these outcomes.
    tau : float, optional
        The level, if the forecasts are quantiles. S is then the pinball loss, and otherwise the
        squared error, which for probabilities is the Brier score.
    weights : array-like of shape (n,), optional
        Non-negative weights. Only their ratios matter; for the band, each row is one outcome.
    level : float, default 0.95
        The coverage of the consistency band at each forecast, if the rows are independent.
    draws : int, default 500
        The number of simulated curves behind the band.
    seed : int, numpy.random.Generator or None, default 0
        Seeds those.
    threads : int, optional
        The most threads to use. The result does not depend on it.

    Returns
    -------
    Reliability

    References
    ----------
    Dimitriadis, Gneiting and Jordan (2021), Stable reliability diagrams for probabilistic
    classifiers, PNAS.

    Examples
    --------
    >>> import taufit as tf
    >>> r = tf.reliability([0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9])
    >>> round(r.miscalibration, 6), r.curve(0.5)
    (0.06, 0.5)
    """
    model = as_model(True, "squared" if tau is None else "quantile", tau, None, None)
    tau, level = None if tau is None else float(tau), as_level(level, "level")
    draws = as_count(draws, "draws", math.ceil(2 / (1 - level)))
    seed, threads = as_seed(seed), as_threads(threads)
    arguments = {"forecast": forecast, "y": y, "weights": weights}
    if tau is not None and is_dask(*arguments.values()):
        from taufit._dask.collect import collected

        arguments = collected(arguments, "a reliability diagram of quantiles")
    forecast, y, weights = arguments.values()

    if is_dask(forecast, y, weights):
        curve = fit_curve((forecast, y, weights), model, False, False, "linear", "clip", threads)
        parts = max(one.npartitions for one in arguments.values() if is_dask(one))
        sampled = math.ceil(SAMPLE_ROWS / parts)
        rows = Forecasts(y, {"forecast": forecast}, [0.5], weights)
        sums = rows.summed(partial(sums_of, curve, None, sampled), added)
    else:
        data = Data(forecast, y, weights, "forecast")
        curve = fit_curve(data, model, False, False, "linear", "clip", threads)
        sums = sums_of(curve, tau, SAMPLE_ROWS, Scored(data, threads=threads))
    assert sums is not None
    if not math.isfinite(sums.score + sums.uncertainty + sums.weight):
        raise ValueError("the score overflows float64: rescale y and forecast, or the weights")

    binary = bool(sums.binary and curve.x[0] >= 0 and curve.x[-1] <= 1)
    # The curve is the best monotone map, so only rounding can put its score above another's.
    best = min(sums.recalibrated, sums.score, sums.uncertainty)
    diagram = Diagram(
        kind="quantile" if tau else "probability" if binary else "mean",
        tau=tau,
        rows=sums.rows,
        score=sums.score,
        miscalibration=sums.score - best,
        discrimination=sums.uncertainty - best,
        uncertainty=sums.uncertainty,
        curve=curve,
        histogram=sums.histogram / sums.weight,
        level=level,
    )
    return Reliability(diagram, Simulation(sums.sample, tau, binary, draws, seed, threads))
