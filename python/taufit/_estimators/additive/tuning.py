"""The penalty of each smooth term, by empirical Bayes.

The check loss over a temperature T is a log-likelihood, and the penalty is a Laplace prior on a
term's bends, which are its penalised coefficients. With n observations, and k bends that are not
zero, the prior fits them best at

    penalty = k / (n * sum(|bend|) / T).

The bends depend on the penalty, so fits and updates alternate. All levels pool their sums.
"""

from statistics import NormalDist

import numpy as np

from taufit._base.types import Floats
from taufit._estimators.additive.repeats import distinct
from taufit._estimators.additive.trials import Program, Rows, Trial

# More rows than this say little more about how rough a curve is.
_MOST_ROWS = 20_000
_MOST_FITS = 8
# The search ends when no penalty would change by more than this factor, which curves barely show.
_SETTLED = 1.4
# No penalty changes by more than this factor at once.
_LONGEST_STEP = 8.0
# The first penalty, as a share of the noise in the mean score. It must leave real bends in.
_FIRST = 0.002
# The temperature as a share of tau (1 - tau) / density. Held-out loss is level from 0.3 to 0.7.
_COOLING = 0.5
# A residual counts as at most 3 times the size that 90% of them have: 5 deviations of a normal.
_BULK, _REACH = 0.9, 3.0


def tuned(program: Program, rows: Rows, fixed: Floats) -> Floats:
    """Return the penalty of each term. ``fixed`` is NaN for those that are to be chosen."""
    rows, everything = distinct(rows)
    count = everything
    # A sample would leave too few rows to each effect.
    if len(rows.y) > _MOST_ROWS and not rows.codes:
        count *= _MOST_ROWS / len(rows.y)
        rows = _sample(rows)
    tau, free = np.array(program.trial_levels), np.isnan(fixed)
    # The density at the quantile is taken to be that of a normal with the same mean loss.
    normal = NormalDist()
    ratios = tau * (1 - tau) / np.array([normal.pdf(normal.inv_cdf(one)) for one in tau]) ** 2
    noise = np.sqrt(np.mean(tau * (1 - tau)) / count)
    penalties = np.where(free, _FIRST * noise, fixed * everything / count)
    fits, bends = 0, np.zeros(len(fixed))

    def following(trial: Trial) -> Floats | None:
        nonlocal penalties, fits, bends
        residuals = _without_outliers(program.residuals(trial, rows), rows.weights)
        losses = program.losses(residuals, rows.weights) / rows.weights.sum()
        sizes = np.abs(trial.coef[:, program.intercept :])
        bends = ((sizes > 0) @ program.rough.T.astype(np.float64)).sum(axis=0)
        # Rows that the fit passes through have no loss, and would make the noise look smaller.
        spare = np.maximum(1 - trial.interpolated / len(rows.y), 1 / len(rows.y))
        temperatures = _COOLING * ratios * losses / spare
        with np.errstate(divide="ignore", invalid="ignore"):
            roughness = np.nansum(sizes @ program.rough.T / temperatures[:, None], axis=0)
            steps = np.where(free & (bends > 0), bends / (count * roughness * penalties), 1)
        penalties = penalties * steps.clip(1 / _LONGEST_STEP, _LONGEST_STEP)
        fits += 1
        settled = ((steps < _SETTLED) & (steps > 1 / _SETTLED)).all() or not losses.any()
        return None if settled or fits == _MOST_FITS else penalties

    program.follow(rows, penalties, following)
    # The prior is the same for all the rows as for a sample, and weighs less beside them.
    chosen = np.where(bends > 0, penalties * count / everything, penalties)
    return np.where(free, chosen, fixed)


def _sample(rows: Rows) -> Rows:
    """Return rows evenly spaced in the order of y, with ties in an order that has no units."""
    picks = (2 * np.arange(_MOST_ROWS) + 1) * len(rows.y) // (2 * _MOST_ROWS)
    if (rows.y[1:] > rows.y[:-1]).all():
        return rows.take(picks)
    ranges = np.ptp(rows.x, axis=0)
    # Unequal factors keep the dummies of a factor apart.
    factors = np.sqrt(2 + np.arange(len(ranges))) / np.where(ranges > 0, ranges, 1)
    return rows.take(np.lexsort((np.einsum("ij,j->i", rows.x, factors), rows.y))[picks])


def _without_outliers(residuals: Floats, weights: Floats) -> Floats:
    """Draw in the far residuals of each level, which move no quantile and so must not smooth it."""
    for own in residuals.T:
        order = np.argsort(np.abs(own))
        totals = weights[order].cumsum()
        reach = _REACH * abs(own[order[totals.searchsorted(_BULK * totals[-1])]])
        own.clip(-reach, reach, out=own)
    return residuals
