"""Bootstrap draws of a quantile regression, and what they say about its coefficients."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._input.arguments import as_choice, as_count, as_level, as_seed
from taufit._memory import allocate
from taufit._progress import reporting
from taufit._quantile.display import aligned, read_only, shown
from taufit._report.subject import effects_line, response_line
from taufit._warnings import warn

if TYPE_CHECKING:
    from taufit._quantile.model import LinearModel
    from taufit._quantile.result import QuantileFit

_KINDS = ("exponential", "pairs", "wild", "gradient", "multiplier")
# Longer tables are printed with their middle left out.
_PRINTED_COEFFICIENTS = 30
_PRINTED_LEVELS = 4


class BootstrapWarning(UserWarning):
    """Some bootstrap draws have no solution. They are NaN, and the summaries leave them out."""


class Bootstrap:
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

    def __init__(
        self,
        fit: "LinearModel",
        draws: NDArray[np.float64],
        scheme: tuple[str, int, NDArray[Any] | None],
        failures: tuple[int, int],
    ) -> None:
        self._fit = fit
        self._draws = draws
        self._kind, self._seed, self._clusters = scheme
        self._lost_rank, self._unbounded = failures

    @property
    def draws(self) -> NDArray[np.float64]:
        """The coefficients of each draw, of shape (draws, p)."""
        return read_only(self._draws[:, 0] if self._fit._single else self._draws.view())

    @property
    def coef(self) -> NDArray[np.float64]:
        """The fit's own coefficients, of shape (p,)."""
        return self._fit.coef

    @property
    def names(self) -> list[str]:
        """The names of the coefficients."""
        return self._fit.names

    @property
    def tau(self) -> Any:
        """The fit's level or levels."""
        return self._fit.tau

    @property
    def kind(self) -> str:
        """The kind of bootstrap."""
        return self._kind

    @property
    def approximate(self) -> bool:
        """Whether the draws are linear approximations instead of exact refits."""
        return self._kind == "multiplier"

    @property
    def seed(self) -> int:
        """The seed that repeats these draws, whether it was given or chosen."""
        return self._seed

    @property
    def clusters(self) -> NDArray[Any] | None:
        """The distinct cluster labels, sorted; None without clusters."""
        return None if self._clusters is None else read_only(self._clusters.view())

    @property
    def lost_rank(self) -> int:
        """The number of draws whose rows do not determine every coefficient."""
        return self._lost_rank

    @property
    def unbounded(self) -> int:
        """The number of draws whose objective has no minimum, at one level or more."""
        return self._unbounded

    @property
    def std_err(self) -> NDArray[np.float64]:
        """The standard deviation of the draws, of shape (p,), with divisor draws - 1."""
        return self._fit._view(self._summary(_deviation))

    @property
    def cov(self) -> NDArray[np.float64]:
        """The covariance of the draws, of shape (p, p), with divisor draws - 1."""
        width = self._draws.shape[2]
        cov = self._summary(lambda draws: np.cov(draws, rowvar=False), width)
        cov[:, self._fit.aliased] = np.nan
        return self._fit._view(cov)

    def interval(self, level: float = 0.95) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the lower and the upper ends of percentile intervals, each of shape (p,).

        Parameters
        ----------
        level : float, default 0.95
            The share of the draws that each interval holds.
        """
        tail = (1 - as_level(level, "level")) / 2
        ends = self._summary(lambda draws: np.quantile(draws, [tail, 1 - tail], axis=0), 2)
        return self._fit._view(ends[:, 0]), self._fit._view(ends[:, 1])

    def multipliers(self, draw: int) -> NDArray[np.float64]:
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
        if (number := as_count(draw, "draw", 0)) >= len(self._draws):
            raise ValueError(f"draw must be below {len(self._draws)}, not {number}")
        fit = self._fit
        units = fit._rows if self._clusters is None else len(self._clusters)
        levels = fit._levels if self._kind == "wild" else fit._levels[:1]
        values = allocate((len(levels), units), "the multipliers")
        for row, tau in zip(values, levels, strict=True):
            row[:] = _core.bootstrap_multipliers(self._kind, self._seed, units, number, tau)
        return values if self._kind == "wild" and not fit._single else values[0]

    def __repr__(self) -> str:
        fit, names, errors = self._fit, self.names, self._summary(_deviation)
        levels = shown(len(fit._levels), _PRINTED_LEVELS)

        def line(label: str, cells: Any) -> list[str]:
            return [label, *("..." if k is None else cells(k) for k in levels)]

        def coefficient(j: int | None) -> list[str]:
            if j is None:
                return line("...", lambda _: "...")
            return line(names[j], lambda k: f"{fit._coef[k, j]:.6g} ({errors[k, j]:.3g})")

        table = [line("tau", lambda k: f"{fit._levels[k]:.6g}")]
        table += map(coefficient, shown(len(names), _PRINTED_COEFFICIENTS))
        title = f"Bootstrap: {len(self._draws):,} {self._kind} draws"
        title += " (approximate)" * self.approximate
        if self._clusters is not None:
            title += f", {len(self._clusters):,} clusters"
        lines = [f"{title}, seed {self._seed}", *response_line(fit.response)]
        lines += [*effects_line(fit.effects), *aligned(table), "Standard errors in parentheses"]
        return "\n".join(lines + [self._failures()] * bool(self._lost_rank or self._unbounded))

    def _failures(self) -> str:
        count = self._lost_rank or self._unbounded
        what = "lost rank" if self._lost_rank else "are unbounded"
        return f"{count:,} of {len(self._draws):,} draws {what}; they are NaN and are left out"

    def _summary(self, statistic: Any, *shape: int) -> NDArray[np.float64]:
        """Return a statistic of each level's solved draws; NaN where there are fewer than two."""
        _, levels, width = self._draws.shape
        out = allocate((levels, *shape, width), "the summary of the draws")
        for k in range(levels):
            solved = self._draws[~np.isnan(self._draws[:, k, 0]), k]
            out[k] = statistic(solved) if len(solved) > 1 else np.nan
        out[..., self._fit.aliased] = np.nan
        return out


def _deviation(draws: NDArray[np.float64]) -> Any:
    # Unlike a sum of squares, `hypot` neither overflows nor underflows.
    return np.hypot.reduce(draws - draws.mean(axis=0), axis=0) / np.sqrt(len(draws) - 1)


def resample(
    fit: "QuantileFit",
    draws: object,
    kind: object,
    cluster: Any,
    seed: object,
    threads: object,
    progress: object,
) -> Bootstrap:
    """Check the options and draw. Warnings point at the caller of this function's caller."""
    count = as_count(draws, "draws", 2)
    kind = as_choice(kind, "kind", _KINDS)
    key = as_seed(seed)
    workers = fit._workers(threads)
    codes, labels = (None, None) if cluster is None else fit._row_labels(cluster, "cluster")
    out = allocate((count, *fit._coef.shape), "the draws")
    with reporting(progress, count * len(fit._levels), "draw") as report:
        failures = fit._draw((kind, codes, key), out, workers, report)
    result = Bootstrap(fit, out, (kind, key, labels), failures)
    if any(failures):
        message = f"{result._failures()}. kind='exponential' always has a solution"
        warn(BootstrapWarning(message), stacklevel=3)
    return result
