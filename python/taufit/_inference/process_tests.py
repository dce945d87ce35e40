"""Tests about slopes at all of a fit's levels, by the largest of their t statistics.

Each hypothesis says that some departures, one for each slope and level, are zero. Each departure's
t statistic becomes a normal score under its own degrees of freedom. The largest score is referred
to a fixed simulation of normals with the departures' correlations.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from taufit._base.arguments import as_choice
from taufit._base.cached import cached_property
from taufit._base.display import aligned
from taufit._base.memory import allocate
from taufit._base.public import public
from taufit._base.refusal import refuse
from taufit._base.stepwise import covariance_of, eigh, lengths, product, unit_rows
from taufit._base.types import Floats, Mask
from taufit._inference.estimate import Errors
from taufit._model.model import Model

# The levels that each hypothesis needs before it restricts anything.
_FEWEST_LEVELS = {"location": 2, "location-scale": 3, "no effect": 1, "dominance": 1}
# These give a p-value of 0.05 a standard error of 0.002. A batch of them is held at a time.
_BATCHES, _BATCH = 10, 1000


@public
@dataclass(frozen=True, repr=False, eq=False)
class ProcessTest:
    """A test at all levels at once, as `Summary.process_test` returns it.

    Attributes
    ----------
    name : str
        The test, in words.
    statistic, p_value, tau : float, or ndarray with one entry for each of ``labels``
        The largest departure from the hypothesis, in standard errors; the probability of a larger
        one under the hypothesis; and the level at which it lies.
    labels : list of str or None
        The slope that each entry tests, if they are tested one by one.
    """

    name: str
    statistic: Any
    p_value: Any
    tau: Any
    labels: list[str] | None = None

    def __repr__(self) -> str:
        if self.labels is None:
            largest = f"largest t = {self.statistic:.4g} at tau = {self.tau:.6g}"
            return f"{self.name}, {largest}, p = {self.p_value:.3g}"
        lines = zip(self.labels, self.statistic, self.tau, self.p_value, strict=True)
        rows = [[label, f"{t:.4g}", f"{tau:.6g}", f"{p:.3g}"] for label, t, tau, p in lines]
        return "\n".join([self.name, *aligned([["", "largest t", "at tau", "p"], *rows])])


class _Departures(NamedTuple):
    """What a hypothesis says is zero. Each field has an entry for each departure."""

    values: Floats
    # A root of their covariance.
    root: Floats
    df: Floats
    tau: Floats


class _Outcome(NamedTuple):
    statistic: float
    p_value: float
    tau: float


def process_test(
    model: Model, errors: Errors, null: object, chosen: list[int], joint: bool
) -> ProcessTest:
    """Test the slopes among the ``chosen`` coefficients; see `Summary.process_test`."""
    null = as_choice(null, "null", tuple(_FEWEST_LEVELS))
    slopes = [j for j in chosen if j >= model.schema.intercept and j not in model.aliased]
    if not slopes or len(set(model.levels)) < _FEWEST_LEVELS[null]:
        needs = f"a slope and at least {_FEWEST_LEVELS[null]} level(s)"
        raise ValueError(f"a test of {null!r} needs a fit with {needs}")
    errors.covariance.require_joint()
    known = ~np.asarray(errors.findings.missing.any(axis=0))
    for j in [*slopes, *([0] if null == "location-scale" and model.schema.intercept else [])]:
        if not known[j]:
            why = " ".join(errors.findings.reasons())
            raise ValueError(f"{model.names[j]!r} cannot be tested. {why}")

    process = _Process(model, errors, known if null == "location-scale" else slopes)
    each = [process.departures(null, j) for j in slopes]
    name, one_sided = f"Process test of {null}", null == "dominance"
    if joint:
        together = _Departures._make(map(np.concatenate, zip(*each, strict=True)))
        return ProcessTest(name, *_largest(together, one_sided))
    statistics, p_values, taus = np.array([_largest(one, one_sided) for one in each]).T
    return ProcessTest(name, statistics, p_values, taus, [model.names[j] for j in slopes])


class _Process:
    """Some coefficients at the distinct levels in increasing order, with their joint root."""

    def __init__(self, model: Model, errors: Errors, columns: Mask | list[int]) -> None:
        self._model, self._errors = model, errors
        self._columns = np.arange(len(model.names))[columns]
        self._taus, self._order = np.unique(model.levels, return_index=True)
        self._coef = model.coef[np.ix_(self._order, self._columns)]
        self._root = errors.covariance.joint_root(model.levels, self._columns)[self._order]

    def departures(self, null: str, slope: int) -> _Departures:
        """Return ``across @ coef @ within``, which mixes the levels and the coefficients."""
        count = len(self._taus)
        across, within = np.eye(count), 1.0 * (self._columns == slope)
        if null in ("location", "location-scale"):
            across -= 1 / count
        if null == "location-scale":
            # The slope's residuals on the quantiles at one point. To first order they change as
            # those of the slope less ``stretch`` times the quantiles do.
            centre = self._centre
            shape, size = unit_rows(across @ self._coef @ centre)
            stretch = shape @ self._coef @ within / (size or 1.0)
            across, within = across - np.outer(shape, shape), within - stretch * centre
        contrasts = np.zeros((count, *self._model.coef.shape))
        contrasts[:, self._order[:, None], self._columns] = across[:, :, None] * within
        return _Departures(
            values=across @ (self._coef @ within),
            root=product(across, within @ self._root),
            df=self._errors.degrees_of_freedom(contrasts),
            tau=self._taus,
        )

    @cached_property
    def _centre(self) -> Floats:
        """The row of X whose fitted quantiles vary least, which is near the mean row.

        Under the hypothesis any row would do. The intercept's own is often far from the data.
        """
        if not self._model.schema.intercept:
            refuse("a test of 'location-scale'", "without an intercept, or with fixed effects")
        roots = self._errors.covariance.roots[:, self._columns].swapaxes(0, 1)
        scaled, sizes = unit_rows(roots.reshape(len(roots), -1))
        shares = np.linalg.lstsq(scaled[1:].T, scaled[0], rcond=None)[0]
        return np.concatenate([[1.0], -shares * sizes[0] / sizes[1:]])


def _largest(departures: _Departures, one_sided: bool) -> _Outcome:
    """Test by the largest t statistic in size or, if ``one_sided``, by the most negative."""
    special = import_module("scipy.special")
    deviations = lengths(departures.root)
    if not (varies := deviations > 0).any():
        raise ValueError("the hypothesis cannot be tested: the departures from it have no variance")
    ratios = departures.values[varies] / deviations[varies]
    statistics = -ratios if one_sided else np.abs(ratios)
    tails = special.stdtr(departures.df[varies], -statistics)
    worst = np.lexsort((-statistics, tails))[0]

    simulated = _simulated_largest(departures.root[varies], one_sided)
    share = (1 + np.count_nonzero(simulated >= -special.ndtri(tails[worst]))) / (1 + len(simulated))
    # The p-value lies between that of the worst departure alone and Bonferroni's.
    alone = tails[worst] * (1 if one_sided else 2)
    p_value = np.clip(share, alone, min(alone * len(tails), 1.0))
    return _Outcome(float(statistics[worst]), float(p_value), float(departures.tau[varies][worst]))


def _simulated_largest(root: Floats, one_sided: bool) -> Floats:
    """Return fixed draws of the largest of some standard normals, given a root of them."""
    count = len(root)
    values, vectors = eigh(covariance_of(unit_rows(root)[0], allocate((count, count), "the test")))
    # The symmetric root, unlike others, moves little when the correlations do.
    symmetric = product(vectors * np.sqrt(values.clip(0)), vectors.T)
    rng, largest = np.random.default_rng(0), []
    for _ in range(_BATCHES):
        normals = product(symmetric, rng.standard_normal((count, _BATCH)))
        largest.append((normals if one_sided else np.abs(normals)).max(axis=0))
    return np.concatenate(largest)
