"""The result of a Bayesian quantile regression."""

from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit._bayes.adjustment import Levels
from taufit._bayes.mixing import LEAST_ESS, MOST_R_HAT
from taufit._bayes.sampling import Level, Settings
from taufit._inference.covariance import Array, lengths
from taufit._inference.errors import Errors
from taufit._inference.findings import Findings, InferenceWarning
from taufit._inference.summary import Summary
from taufit._input.arguments import as_level
from taufit._input.data import Data
from taufit._quantile.display import read_only
from taufit._quantile.model import LinearModel
from taufit._quantile.result import QuantileFit
from taufit._warnings import silenced, warn


class BayesianFit(LinearModel):
    """Draws from a posterior, as `bayesian_quantile_regression` returns them.

    `coef` is the posterior mean, and `predict` uses it. Shapes are given for one level, with p
    coefficients. If ``tau`` was a sequence of k levels, draws gain an axis of length k after
    those of the chain and the draw, and other results gain it first.

    A pickle holds the draws, and no training rows.

    Examples
    --------
    >>> import taufit as tf
    >>> engel = tf.datasets.load_engel()
    >>> fit = tf.bayesian_quantile_regression(engel.data, engel.target, [0.1, 0.9], seed=1)
    >>> fit.draws.shape, fit.r_hat.shape
    ((4, 1000, 2, 2), (2, 2))
    >>> bool((fit.draws[..., 1, 1] > 0.5).mean() > 0.99)
    True
    """

    _title = "Bayesian quantile regression"

    def __init__(
        self,
        exact: QuantileFit,
        levels: list[Level],
        settings: Settings,
        flat: bool,
        doubts: Findings,
        observations: int,
    ) -> None:
        self._aliased, self._levels, self._single = exact._aliased, exact._levels, exact._single
        self._intercept, self._column_names = exact._intercept, exact._column_names
        self._rows, self._threads = exact._rows, exact._threads
        self._encoding, self._incomplete_rows = exact._encoding, exact._incomplete_rows
        self._response = exact.response
        self._exact: QuantileFit | None = exact
        exact._by_row.clear()
        self._weighted = exact._training_rows("weights")[0].weights is not None
        self._found, self._settings, self._flat = levels, settings, flat
        self._doubts, self._observations = doubts, observations
        # The mean of the steps from one draw, since that of the draws could overflow.
        firsts = [level.raw_draws[0, 0] for level in levels]
        steps = [(one.raw_draws - one.raw_draws[0, 0]).mean(axis=(0, 1)) for one in levels]
        self._coef = np.add(firsts, steps)

    @property
    def draws(self) -> Array:
        """The draws that `summary` describes, of shape (chains, draws, p); adjusted by default."""
        return self._stacked([level.draws for level in self._found])

    @property
    def raw_draws(self) -> Array:
        """The draws as the sampler made them. They have the mean of `draws`."""
        return self._stacked([level.raw_draws for level in self._found])

    @property
    def scale(self) -> Array | None:
        """The Laplace likelihood's scale in each draw, of shape (chains, draws); else None."""
        scales = [level.scale for level in self._found if level.scale is not None]
        return self._stacked(scales) if scales else None

    @property
    def likelihood(self) -> str:
        """Either "laplace" or "empirical"."""
        return "empirical" if self._settings.empirical else "laplace"

    @property
    def adjusted(self) -> bool:
        """Whether `draws` have Yang, Wang and He's adjustment."""
        return self._settings.adjust

    @property
    def r_hat(self) -> Array:
        """The rank-normalised split R-hat of `raw_draws`, of shape (p,); NaN if aliased."""
        return self._by_coefficient([level.mixing.r_hat for level in self._found])

    @property
    def ess(self) -> Array:
        """The bulk effective sample size of `raw_draws`, of shape (p,); NaN if aliased."""
        return self._by_coefficient([level.mixing.ess for level in self._found])

    @property
    def converged(self) -> bool:
        """Whether every R-hat is at most 1.01, and every effective sample size at least 400."""
        return all(level.mixing.good for level in self._found)

    @property
    def thin(self) -> Any:
        """The steps from one draw to the next, whether they were given or chosen."""
        return self._each_level([level.thin for level in self._found])

    @property
    def seed(self) -> int:
        """The seed that repeats these draws, whether it was given or chosen."""
        return self._settings.seed

    def to_dict(self) -> dict[str, Array]:
        """Return the `draws` of each coefficient that is not aliased, by name.

        ArviZ reads this, as in ``arviz.convert_to_dataset(fit.to_dict())``.
        """
        draws, names = self.draws, self.names
        if len(set(names)) < len(names):
            raise ValueError("some coefficients have the same name; use fit.draws")
        return {names[j]: draws[..., j] for j in np.flatnonzero(~self.aliased)}

    def summary(self, level: float = 0.95) -> Summary:
        """Return the means, standard deviations and intervals of `draws`, with tests and tables.

        Adjusted draws give t intervals about the mean. Others give equal-tailed intervals, and
        as p-value twice the smaller of the probabilities of the two signs.

        Parameters
        ----------
        level : float, default 0.95
            The probability of the intervals.

        Warns
        -----
        InferenceWarning
            If the prior is flat and the data cannot give an error. It is NaN; ``notes`` says why.
        """
        confidence, settings = as_level(level, "level"), self._settings
        calibrated = self._flat and (settings.adjust or settings.empirical)
        roots = np.array([one.root for one in self._found])
        breads = np.array([one.bread for one in self._found]) if calibrated else None
        title = f"{'flat' if self._flat else 'normal'} prior, "
        if settings.empirical:
            title += "empirical likelihood"
        else:
            title += "Laplace likelihood, "
            title += "Yang-Wang-He adjustment" if settings.adjust else "unadjusted"
        errors = Errors("posterior", title, Levels(roots, breads, self._levels))
        if self._weighted:
            errors.weights = "frequency" if settings.frequency else "sampling"
        if not settings.adjust:
            draws = np.stack([one.draws for one in self._found], axis=2)
            tail = (1 - confidence) / 2
            lower, upper = np.quantile(draws, [tail, 1 - tail], axis=(0, 1))
            positive = ((draws > 0).sum(axis=(0, 1)) + 1) / (draws[..., 0, 0].size + 2)
            errors.own_table = lengths(roots), lower, upper, 2 * np.minimum(positive, 1 - positive)
        findings = self._findings(calibrated)
        if reasons := findings.reasons():
            warn(InferenceWarning(" ".join(reasons)), stacklevel=2)
        sizes = self._observations, max(self._observations - self._rank, 1)
        return Summary(self, errors, findings, sizes, confidence)

    def plot(
        self,
        terms: Any = None,
        *,
        band: str | None = "pointwise",
        least_squares: bool = True,
        ax: Any = None,
        level: float = 0.95,
    ) -> NDArray[Any]:
        """Draw each coefficient against tau: `Summary.plot` of ``summary(level)``."""
        return self.summary(level).plot(terms, band=band, least_squares=least_squares, ax=ax)

    def __repr__(self) -> str:
        with silenced(InferenceWarning):
            return repr(self.summary())

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "_exact": None}

    def _findings(self, calibrated: bool) -> Findings:
        # A posterior that claims no coverage, or leans on a prior, stands however few the rows.
        findings = deepcopy(self._doubts)
        if not calibrated:
            findings = Findings(self._levels, self.names, self.aliased)
            if self._doubts.notes():
                findings.caution(None, "the rows near the quantile are few or tied")
        chains, draws = self._found[0].draws.shape[:2]
        findings.caution(
            None,
            self._complaint().removesuffix(".")
            or f"{chains} chains of {draws:,} draws, seed {self.seed}: {self._diagnosis()}",
        )
        return findings

    def _diagnosis(self) -> str:
        return (
            f"R-hat is at most {np.nanmax(self.r_hat):.3f}, and the effective sample size at "
            f"least {np.nanmin(self.ess):,.0f}"
        )

    def _complaint(self) -> str:
        """Return a sentence if the chains have not mixed, and else nothing."""
        pairs = zip(self._levels, self._found, strict=True)
        if not (bad := [f"{tau:g}" for tau, level in pairs if not level.mixing.good]):
            return ""
        other = ", or use likelihood='laplace'" * self._settings.empirical
        return (
            f"The chains have not mixed at tau = {', '.join(bad)}: R-hat reaches "
            f"{np.nanmax(self.r_hat):.3f} (the limit is {MOST_R_HAT}) and the effective sample "
            f"size falls to {np.nanmin(self.ess):,.0f} ({LEAST_ESS} are needed). "
            f"Raise draws or thin{other}."
        )

    def _unchanged_rows(self, what: str) -> Data:
        if self._exact is None:
            return super()._unchanged_rows(what)
        return self._exact._unchanged_rows(what)

    def _stacked(self, levels: list[Array]) -> Array:
        return read_only(levels[0].view() if self._single else np.stack(levels, axis=2))

    def _by_coefficient(self, levels: list[Array]) -> Array:
        values = np.full(self._coef.shape, np.nan)
        values[:, ~self.aliased] = levels
        return self._view(values)
