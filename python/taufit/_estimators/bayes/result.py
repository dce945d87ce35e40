"""The result of a Bayesian quantile regression."""

from copy import deepcopy
from typing import Any, ClassVar, NamedTuple

import numpy as np

from taufit._base.arguments import as_level
from taufit._base.display import read_only
from taufit._base.public import public
from taufit._base.records import require_shape
from taufit._base.stepwise import lengths
from taufit._base.types import Floats
from taufit._base.warnings import InferenceWarning, silenced, warn
from taufit._estimators.bayes.mixing import LEAST_ESS, MOST_R_HAT
from taufit._estimators.bayes.sampling import Level, Settings
from taufit._fit.linear import LinearFit
from taufit._inference.doubts import Findings
from taufit._inference.estimate import Errors, Intervals, kind_of_weights
from taufit._inference.roots import Covariance
from taufit._inference.summary import Summary
from taufit._model.model import Model

_SAMPLED_APART = (
    "the levels were sampled apart, so a statement about several needs a flat prior and, for "
    "likelihood='laplace', adjust=True"
)


class Posterior(NamedTuple):
    """What the chains of every level found, and how they were run."""

    levels: list[Level]
    settings: Settings
    # Whether the prior is flat.
    flat: bool
    # What the rows of the exact fit cast doubt on.
    doubts: Findings
    observations: int
    weighted: bool

    def mean(self) -> Floats:
        """Return the mean of each level's draws."""
        # The mean of the steps from one draw, since that of the draws could overflow.
        firsts = [level.raw_draws[0, 0] for level in self.levels]
        steps = [(one.raw_draws - one.raw_draws[0, 0]).mean(axis=(0, 1)) for one in self.levels]
        return np.asarray(np.add(firsts, steps))

    def worst(self) -> tuple[float, float]:
        """Return the largest R-hat and the least effective sample size."""
        r_hat, ess = zip(*(level.mixing for level in self.levels), strict=True)
        return float(np.nanmax(r_hat)), float(np.nanmin(ess))

    def complaint(self) -> str:
        """Return a sentence if the chains have not mixed, and else nothing."""
        pairs = zip(self.doubts.taus, self.levels, strict=True)
        if not (bad := [f"{tau:g}" for tau, level in pairs if not level.mixing.good]):
            return ""
        (r_hat, ess), other = (
            self.worst(),
            ", or use likelihood='laplace'" * self.settings.empirical,
        )
        return (
            f"The chains have not mixed at tau = {', '.join(bad)}: R-hat reaches {r_hat:.3f} (the "
            f"limit is {MOST_R_HAT}) and the effective sample size falls to {ess:,.0f} "
            f"({LEAST_ESS} are needed). Raise draws or thin{other}."
        )

    def findings(self, model: Model, calibrated: bool) -> Findings:
        """Return the notes of a summary. It is ``calibrated`` if its intervals claim to cover."""
        # A posterior that claims no coverage, or leans on a prior, stands however few the rows.
        findings = deepcopy(self.doubts) if calibrated else Findings.of(model)
        if not calibrated and self.doubts.notes():
            findings.caution(None, "the rows near the quantile are few or tied")
        (r_hat, ess), settings = self.worst(), self.settings
        findings.caution(
            None,
            self.complaint().removesuffix(".")
            or f"{settings.chains} chains of {settings.draws:,} draws, seed {settings.seed}: R-hat "
            f"is at most {r_hat:.3f}, and the effective sample size at least {ess:,.0f}",
        )
        return findings


@public
class BayesianFit(LinearFit):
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

    _saved: ClassVar = {"posterior": Posterior}
    _posterior: Posterior

    @property
    def draws(self) -> Floats:
        """The draws that `summary` describes, of shape (chains, draws, p); adjusted by default."""
        return self._stacked([level.draws for level in self._posterior.levels])

    @property
    def raw_draws(self) -> Floats:
        """The draws as the sampler made them. They have the mean of `draws`."""
        return self._stacked([level.raw_draws for level in self._posterior.levels])

    @property
    def scale(self) -> Floats | None:
        """The Laplace likelihood's scale in each draw, of shape (chains, draws); else None."""
        scales = [level.scale for level in self._posterior.levels if level.scale is not None]
        return self._stacked(scales) if scales else None

    @property
    def likelihood(self) -> str:
        """Either "laplace" or "empirical"."""
        return "empirical" if self._posterior.settings.empirical else "laplace"

    @property
    def adjusted(self) -> bool:
        """Whether `draws` have Yang, Wang and He's adjustment."""
        return self._posterior.settings.adjust

    @property
    def r_hat(self) -> Floats:
        """The rank-normalised split R-hat of `raw_draws`, of shape (p,); NaN if aliased."""
        return self._by_coefficient([level.mixing.r_hat for level in self._posterior.levels])

    @property
    def ess(self) -> Floats:
        """The bulk effective sample size of `raw_draws`, of shape (p,); NaN if aliased."""
        return self._by_coefficient([level.mixing.ess for level in self._posterior.levels])

    @property
    def converged(self) -> bool:
        """Whether every R-hat is at most 1.01, and every effective sample size at least 400."""
        return all(level.mixing.good for level in self._posterior.levels)

    @property
    def thin(self) -> Any:
        """The steps from one draw to the next, whether they were given or chosen."""
        return self._model.each_level([level.thin for level in self._posterior.levels])

    @property
    def seed(self) -> int:
        """The seed that repeats these draws, whether it was given or chosen."""
        return self._posterior.settings.seed

    def to_dict(self) -> dict[str, Floats]:
        """Return the `draws` of each coefficient that is not aliased, by name.

        ArviZ reads this, as in ``arviz.convert_to_dataset(fit.to_dict())``.
        """
        draws, names = self.draws, self.names
        if len(set(names)) < len(names):
            raise ValueError("some coefficients have the same name; use fit.draws")
        return {names[j]: draws[..., j] for j in np.flatnonzero(~self.aliased)}

    def summary(self, level: float = 0.95) -> Summary:  # type: ignore[override]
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
        confidence, model, posterior = as_level(level, "level"), self._model, self._posterior
        settings, found = posterior.settings, posterior.levels
        calibrated = posterior.flat and (settings.adjust or settings.empirical)
        roots = np.array([one.root for one in found])
        # The errors of levels that were sampled apart are linked through the rows' scores.
        breads = np.array([one.bread for one in found]) if calibrated and len(found) > 1 else None
        title = f"{'flat' if posterior.flat else 'normal'} prior, "
        if settings.empirical:
            title += "empirical likelihood"
        else:
            title += "Laplace likelihood, "
            title += "Yang-Wang-He adjustment" if settings.adjust else "unadjusted"
        intervals = None
        if not settings.adjust:
            draws = np.stack([one.draws for one in found], axis=2)
            tail = (1 - confidence) / 2
            lower, upper = np.quantile(draws, [tail, 1 - tail], axis=(0, 1))
            positive = ((draws > 0).sum(axis=(0, 1)) + 1) / (draws[..., 0, 0].size + 2)
            intervals = Intervals(
                lengths(roots), lower, upper, 2 * np.minimum(positive, 1 - positive)
            )
        errors = Errors(
            se="posterior",
            description=title,
            covariance=Covariance(roots, breads, unlinked=_SAMPLED_APART),
            findings=posterior.findings(model, calibrated),
            confidence=confidence,
            observations=posterior.observations,
            df=max(posterior.observations - model.rank, 1),
            intervals=intervals,
            weights=kind_of_weights(posterior.weighted, settings.frequency),
        )
        if reasons := errors.findings.reasons():
            warn(InferenceWarning(" ".join(reasons)))
        return Summary(model, self._training, errors)

    def __repr__(self) -> str:
        with silenced(InferenceWarning):
            return repr(self.summary())

    def _no_inference(self) -> str:
        return "for a Bayesian fit, whose own draws give its errors; use fit.draws or fit.summary()"

    def _check(self) -> None:
        if len(self._posterior.levels) != len(self._model.levels):
            raise ValueError("levels and tau differ in length")
        for level in self._posterior.levels:
            require_shape(level.draws, (None, None, self._model.coef.shape[1]), "draws")
            require_shape(level.raw_draws, level.draws.shape, "raw_draws")

    def _stacked(self, levels: list[Floats]) -> Floats:
        return read_only(levels[0].view() if self._model.single else np.stack(levels, axis=2))

    def _by_coefficient(self, levels: list[Floats]) -> Floats:
        values = np.full(self._model.coef.shape, np.nan)
        values[:, ~self.aliased] = levels
        return self._model.by_level(values)
