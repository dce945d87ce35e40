"""Bootstrap draws of a fit, and what they say about its coefficients."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._base.arguments import as_choice, as_count, as_level, as_seed
from taufit._base.display import aligned, read_only, shown
from taufit._base.memory import allocate
from taufit._base.progress import reporting
from taufit._base.public import public
from taufit._base.records import require_shape
from taufit._base.saved import Saved
from taufit._base.types import Floats, Labels
from taufit._base.warnings import BootstrapWarning, warn
from taufit._inference.blocks import block_length
from taufit._model.model import Model
from taufit._report.subject import subject_lines
from taufit._training.base import Failures, Scheme, Training

_KINDS = ("exponential", "pairs", "wild", "gradient", "block", "multiplier")
# Longer tables are printed with their middle left out.
_PRINTED_COEFFICIENTS = 30
_PRINTED_LEVELS = 4


class Draws(NamedTuple):
    """What a bootstrap drew."""

    # Draws x levels x coefficients.
    draws: Floats
    kind: str
    seed: int
    # The number of rows or clusters that are perturbed, and the clusters' labels.
    units: int
    clusters: Labels | None
    failures: Failures
    # The length of the blocks, for that kind.
    block: int | None = None

    def complaint(self, model: Model) -> str:
        """Return the sentence that counts the draws without a solution."""
        lost_rank, unbounded = self.failures
        counts = f"{lost_rank or unbounded:,} of {len(self.draws):,} draws"
        if model.unidentified:
            return f"{counts} do not identify a level; they are NaN there and are left out"
        what = "lost rank" if lost_rank else "are unbounded"
        return f"{counts} {what}; they are NaN and are left out"


@public
class Bootstrap(Saved):
    """The draws of `QuantileFit.bootstrap`, with standard errors and intervals.

    Shapes are given for one level, with p coefficients. If the fit has a sequence of k levels,
    each gains an axis of length k before that of the coefficients.

    A draw without a solution is NaN at that level, and the summaries leave it out. An aliased
    coefficient is 0 in the draws, as in the fit, and NaN in the summaries.

    Examples
    --------
    >>> import taufit as tf
    >>> engel = tf.datasets.load_engel()
    >>> boot = tf.quantile_regression(engel.data, engel.target, [0.25, 0.75]).bootstrap(seed=1)
    >>> boot.draws.shape, boot.std_err.shape, boot.cov.shape
    ((200, 2, 2), (2, 2), (2, 2, 2))
    >>> lower, upper = boot.interval(0.9)
    >>> bool((lower < boot.coef).all() and (boot.coef < upper).all())
    True
    """

    _saved: ClassVar = {"model": Model, "drawn": Draws}
    _noun = "bootstrap"
    _model: Model
    _drawn: Draws

    def __init__(self, model: Model, drawn: Draws) -> None:
        vars(self).update(_model=model, _drawn=drawn)

    @property
    def draws(self) -> Floats:
        """The coefficients of each draw, of shape (draws, p)."""
        draws = self._drawn.draws
        return read_only(draws[:, 0] if self._model.single else draws.view())

    @property
    def coef(self) -> Floats:
        """The fit's own coefficients, of shape (p,)."""
        return self._model.by_level(self._model.coef)

    @property
    def names(self) -> list[str]:
        """The names of the coefficients."""
        return self._model.names

    @property
    def tau(self) -> Any:
        """The fit's level or levels."""
        return self._model.each_level(self._model.levels)

    @property
    def kind(self) -> str:
        """The kind of bootstrap."""
        return self._drawn.kind

    @property
    def block(self) -> int | None:
        """The length of the blocks, whether it was given or chosen; None for the other kinds."""
        return self._drawn.block

    @property
    def approximate(self) -> bool:
        """Whether the draws are linear approximations instead of exact refits."""
        return self.kind == "multiplier"

    @property
    def seed(self) -> int:
        """The seed that repeats these draws, whether it was given or chosen."""
        return self._drawn.seed

    @property
    def clusters(self) -> NDArray[Any] | None:
        """The distinct cluster labels, sorted; None without clusters."""
        return None if self._drawn.clusters is None else read_only(self._drawn.clusters.view())

    @property
    def lost_rank(self) -> int:
        """The number of draws that do not determine every coefficient that the fit does."""
        return self._drawn.failures.lost_rank

    @property
    def unbounded(self) -> int:
        """The number of draws whose objective has no minimum, at one level or more."""
        return self._drawn.failures.unbounded

    @property
    def std_err(self) -> Floats:
        """The standard deviation of the draws, of shape (p,), with divisor draws - 1."""
        return self._model.by_level(self._summary(_deviation))

    @property
    def cov(self) -> Floats:
        """The covariance of the draws, of shape (p, p), with divisor draws - 1."""
        cov = self._summary(lambda draws: np.cov(draws, rowvar=False), self._model.coef.shape[1])
        cov[:, self._model.aliased] = np.nan
        return self._model.by_level(cov)

    def interval(self, level: float = 0.95) -> tuple[Floats, Floats]:
        """Return the lower and the upper ends of percentile intervals, each of shape (p,).

        Parameters
        ----------
        level : float, default 0.95
            The share of the draws that each interval holds.
        """
        tail = (1 - as_level(level, "level")) / 2
        ends = self._summary(lambda draws: np.quantile(draws, [tail, 1 - tail], axis=0), 2)
        return self._model.by_level(ends[:, 0]), self._model.by_level(ends[:, 1])

    def multipliers(self, draw: int) -> Floats:
        """Return the random numbers of one draw: one for each of `clusters`, or else for each row.

        They are made again from the seed. All levels share them, but those of the wild bootstrap
        depend on the level, so they have an axis for several.

        Parameters
        ----------
        draw : int
            A position in `draws`.

        Examples
        --------
        >>> import taufit as tf
        >>> engel = tf.datasets.load_engel()
        >>> X, y = engel.data, engel.target
        >>> boot = tf.quantile_regression(X, y).bootstrap(seed=1)
        >>> refit = tf.quantile_regression(X, y, weights=boot.multipliers(7))
        >>> bool(abs(refit.coef - boot.draws[7]).max() < 1e-9)
        True
        """
        drawn, wild = self._drawn, self.kind == "wild"
        if (number := as_count(draw, "draw", 0)) >= len(drawn.draws):
            raise ValueError(f"draw must be below {len(drawn.draws)}, not {number}")
        levels = self._model.levels if wild else self._model.levels[:1]
        values = allocate((len(levels), drawn.units), "the multipliers")
        scheme = Scheme(drawn.kind, None, drawn.seed, drawn.block)
        for row, tau in zip(values, levels, strict=True):
            row[:] = _core.bootstrap_multipliers(scheme, drawn.units, number, tau)
        return values if wild and not self._model.single else values[0]

    def __repr__(self) -> str:
        model, drawn, names, errors = (
            self._model,
            self._drawn,
            self.names,
            self._summary(_deviation),
        )
        levels = shown(len(model.levels), _PRINTED_LEVELS)

        def line(label: str, cells: Any) -> list[str]:
            return [label, *("..." if k is None else cells(k) for k in levels)]

        def coefficient(j: int | None) -> list[str]:
            if j is None:
                return line("...", lambda _: "...")
            return line(names[j], lambda k: f"{model.coef[k, j]:.6g} ({errors[k, j]:.3g})")

        table = [line("tau", lambda k: f"{model.levels[k]:.6g}")]
        table += map(coefficient, shown(len(names), _PRINTED_COEFFICIENTS))
        title = f"Bootstrap: {len(drawn.draws):,} {drawn.kind} draws"
        title += " (approximate)" * self.approximate
        if drawn.block is not None:
            title += f", blocks of {drawn.block:,}"
        if drawn.clusters is not None:
            title += f", {drawn.units:,} clusters"
        lines = [f"{title}, seed {drawn.seed}", *subject_lines(model.schema, model.effects)]
        lines += [*aligned(table), "Standard errors in parentheses"]
        return "\n".join(lines + [drawn.complaint(model)] * any(drawn.failures))

    def _check(self) -> None:
        require_shape(self._drawn.draws, (None, *self._model.coef.shape), "draws")

    def _summary(self, statistic: Any, *shape: int) -> Floats:
        """Return a statistic of each level's solved draws; NaN where there are fewer than two."""
        draws = self._drawn.draws
        _, levels, width = draws.shape
        out = allocate((levels, *shape, width), "the summary of the draws")
        for k in range(levels):
            solved = draws[~np.isnan(draws[:, k, 0]), k]
            out[k] = statistic(solved) if len(solved) > 1 else np.nan
        out[..., self._model.aliased] = np.nan
        return out


def _deviation(draws: NDArray[np.float64]) -> Any:
    # Unlike a sum of squares, `hypot` neither overflows nor underflows.
    return np.hypot.reduce(draws - draws.mean(axis=0), axis=0) / np.sqrt(len(draws) - 1)


def resample(
    model: Model,
    training: Training,
    draws: object,
    kind: object,
    cluster: Any,
    seed: object,
    threads: object,
    progress: object,
    block: object = None,
) -> Bootstrap:
    """Check the options of ``fit.bootstrap``, and draw."""
    count, name, key = as_count(draws, "draws", 2), as_choice(kind, "kind", _KINDS), as_seed(seed)
    workers = training.workers(threads)
    codes, labels = (None, None) if cluster is None else training.labels(cluster, "cluster")
    units = model.schema.rows if labels is None else len(labels)
    if block is not None and name != "block":
        raise ValueError(f"block does not apply to kind={name!r}; use kind='block'")
    length = block_length(model, training, codes, units, block) if name == "block" else None
    out = allocate((count, *model.coef.shape), "the draws")
    with reporting(progress, count * len(model.levels), "draw") as report:
        failures = training.draw(Scheme(name, codes, key, length), out, workers, report)
    drawn = Draws(out, name, key, units, labels, failures, length)
    if any(failures):
        has_remedy = not model.unidentified and name != "block"
        advice = ". kind='exponential' always has a solution" * has_remedy
        warn(BootstrapWarning(drawn.complaint(model) + advice))
    return Bootstrap(model, drawn)
