"""`decompose`: its arguments, and the errors of its parts."""

import math
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit._base.arguments import as_count, as_level, as_level_array, as_seed, as_threads
from taufit._base.stepwise import lengths
from taufit._base.types import Floats, Integers
from taufit._estimators.decomposition.gap import Gap
from taufit._estimators.decomposition.group import Group, fit_group
from taufit._estimators.decomposition.result import PARTS, Bands, Decomposition, Distributions
from taufit._estimators.decomposition.support import check_support
from taufit._fit.given import Given, read
from taufit._inference.bands import LargestT
from taufit._inference.combinations import t_intervals
from taufit._inference.estimate import Intervals
from taufit._inference.quantities import Quantities
from taufit._inference.roots import of_draws
from taufit._input.alignment import require_aligned
from taufit._input.data import Data, brief
from taufit._input.finite import finite_columns, response_and_weights
from taufit._report.subject import subject_lines
from taufit._training.base import Scheme
from taufit._training.memory import row_labels

_DECILES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
# The default grid has from the first to the second number of levels: enough to reach every tau.
_GRID_LEVELS = (100, 1000)
# Levels, or draws of a quantile, that differ by this share of their size differ by rounding.
_ROUNDING = 1e-12
# With fewer rows than this beyond a level, or fewer clusters in a group, the errors are rough.
_TAIL_ROWS, _FEW_CLUSTERS = 10, 20


def decompose(
    X: Any,
    y: Any = None,
    tau: Any = _DECILES,
    *,
    by: Any,
    reference: Any = None,
    weights: Any = None,
    cluster: Any = None,
    grid: Any = None,
    draws: int = 200,
    level: float = 0.95,
    seed: Any = None,
    fit_intercept: bool = True,
    threads: int | None = None,
    progress: bool | None = None,
    data: Any = None,
    context: Mapping[str, Any] | None = None,
) -> Decomposition:
    """Split the gap between two groups' quantiles into composition and structure.

    A grid of quantile regressions is fitted in each group. The counterfactual is the distribution
    of the reference group's fitted values at the other group's X. If selection into the groups is
    on X, the structure is the quantile treatment effect on the group that is not the reference.

    Parameters
    ----------
    X : array-like of shape (n, p), or str
        The columns, or a formula.
    y : array-like of shape (n,), or data frame
        The response, or a formula's data.
    tau : float or sequence of floats, default the nine deciles
        The levels at which the groups are compared.
    by : array-like of shape (n,), or str
        Two distinct labels, or their column in a formula's data. The gap is the group whose label
        sorts later less the other.
    reference : label, optional
        The group whose coefficients make the counterfactual. The default is the earlier.
    weights : array-like of shape (n,), or str, optional
        Sampling weights, for both the fits and the distribution of X.
    cluster : array-like of shape (n,), or str, optional
        Labels of rows that are drawn together. A cluster may have rows in both groups.
    grid : int or sequence of floats, optional
        The levels that are fitted. A number m means (k + 1/2) / m for k from 0. The default is
        100, or up to 1,000 if that is needed to reach every ``tau``.
    draws : int, default 200
        The draws of the exponential bootstrap. With 0 there are no errors.
    level : float, default 0.95
        The confidence level of the intervals and the bands.
    seed : int or numpy.random.Generator, optional
    fit_intercept, threads, data, context
        As in `quantile_regression`.
    progress : bool, optional
        Whether to show a progress bar over the draws. By default a long run shows one in a
        terminal or notebook.

    Returns
    -------
    Decomposition

    Raises
    ------
    ValueError
        If the reference group's fits do not determine those at the other group's rows, as when
        it lacks a level of a factor.

    Warns
    -----
    SupportWarning
        If the other group lacks a level, or its X lies well beyond the reference group's.

    Examples
    --------
    >>> import numpy as np, taufit as tf
    >>> rng, year = np.random.default_rng(0), np.repeat([1990, 2020], 2000)
    >>> school = rng.binomial(4, np.where(year == 1990, 0.25, 0.5))
    >>> wage = school + 2 * (year == 2020) + rng.normal(size=4000)
    >>> data = {"wage": wage, "school": school, "year": year}
    >>> parts = tf.decompose("wage ~ school", data, 0.5, by="year", draws=50, seed=1)
    >>> round(parts.total.coef), round(parts.composition.coef), round(parts.structure.coef)
    (3, 1, 2)
    """
    (levels, single), confidence = as_level_array(tau), as_level(level, "level")
    fitted_levels, key, workers = _as_grid(grid, levels), as_seed(seed), as_threads(threads)
    if (count := as_count(draws, "draws", 0)) == 1:
        raise ValueError("draws must be 0, for no errors, or at least 2, not 1")
    given = read(X, y, data, context, weights, fit_intercept, reserved=(by, cluster))
    codes, labels = row_labels(given.data, given.source, by, "by")
    if len(labels) != 2:
        found = f"{len(labels):,}: {brief(labels.tolist())}"
        raise ValueError(f"by must have exactly 2 distinct labels, but has {found}")
    base = _position(reference, labels)
    clusters = None
    if cluster is not None:
        clusters = row_labels(given.data, given.source, cluster, "cluster")[0]
        if given.source is None:
            require_aligned(given.data, {"by": by, "cluster": cluster})

    given = _as_floats(given)
    names = [f"{by if isinstance(by, str) else 'group'} = {label}" for label in labels]
    groups = [
        fit_group(name, codes == g, given, fitted_levels, workers) for g, name in enumerate(names)
    ]
    notes = check_support(given, groups[base], groups[1 - base], workers)
    gap = Gap(groups, base, fitted_levels, levels)
    if max(fitted_levels[0] - levels.min(), levels.max() - fitted_levels[-1]) > _ROUNDING:
        notes.append("Some levels lie beyond the grid, so their quantiles are too near the centre.")
    quantiles = gap.estimate()
    coef = gap.parts(quantiles)
    title = [
        f"Decomposition: {names[1]} less {names[0]}",
        *subject_lines(given.schema, []),
        "Rows: " + ", and ".join(f"{len(one.rows):,} with {one.name}" for one in groups),
        f"Counterfactual: the fits of {names[base]} at {len(fitted_levels):,} levels, "
        f"on the X of {names[1 - base]}",
    ]
    intervals, critical = Intervals(*np.full((4, *coef.shape), np.nan)), np.full(len(PARTS), np.nan)
    if count:
        df = min(count - 1, *(_degrees_of_freedom(one, clusters, levels, notes) for one in groups))
        scheme = Scheme("exponential", clusters, key)
        drawn = gap.bootstrap(quantiles, scheme, len(codes), count, progress)
        roots = of_draws(gap.parts(drawn)).roots
        std_err = lengths(roots)
        if (still := std_err <= _ROUNDING * np.abs(quantiles).max()).any():
            std_err[still] = np.nan
            notes.append("A part has no error at a level where it is the same in every draw.")
        intervals = t_intervals(coef, std_err, np.full(coef.shape, df), confidence)
        largest = LargestT(len(levels), confidence, df)
        critical[:] = [largest.critical_value(roots[~still[:, j], j]) for j in range(len(PARTS))]
        clustered = "" if clusters is None else f", {clusters.max() + 1:,} clusters"
        title.append(f"Errors: exponential bootstrap, {count:,} draws{clustered}, seed {key}")
    shaped = float(levels[0]) if single else levels.tolist()
    parts = Quantities(
        title, list(PARTS), shaped, coef, intervals, confidence, notes, has_errors=count > 0
    )
    return Decomposition(parts, bands=Bands(critical), distributions=Distributions(quantiles, key))


def _as_grid(grid: object, tau: Floats) -> Floats:
    """Return the levels to fit, in order."""
    if grid is None:
        tail = min(tau.min(), 1 - tau.max())
        grid = math.ceil(np.clip(0.5 / (tail + _ROUNDING), *_GRID_LEVELS))
    if isinstance(grid, Integral):
        count = as_count(grid, "grid", 2)
        return (np.arange(count, dtype=np.float64) + 0.5) / count
    given = np.asarray(grid, dtype=object)
    if given.ndim != 1 or len(given) < 2:
        raise ValueError(f"grid must be a number of levels, or at least 2 levels, not {grid!r}")
    return np.unique([as_level(one, f"grid[{k}]") for k, one in enumerate(given)])


def _position(reference: Any, labels: NDArray[Any]) -> int:
    """Return which of the two groups is the reference."""
    if reference is None:
        return 0
    for position, label in enumerate(labels):
        if np.ndim(reference) == 0 and reference == label:
            return position
    raise ValueError(f"reference must be the label {labels[0]} or {labels[1]}, not {reference!r}")


def _as_floats(given: Given) -> Given:
    """Return checked rows, with X as one array and with a weight for each."""
    data = given.data
    x = np.column_stack([np.empty((data.x.rows, 0)), *finite_columns(data.x)])
    return given._replace(data=Data(x, *response_and_weights(data)))


def _degrees_of_freedom(
    group: Group, clusters: Integers | None, tau: Floats, notes: list[str]
) -> int:
    """Return those of one group's errors, and add to ``notes`` if the group is small."""
    rows = len(group.rows)
    if rows * min(tau.min(), 1 - tau.max()) < _TAIL_ROWS:
        notes.append(f"The errors are rough in the tails, where {group.name} has too few rows.")
    if clusters is None:
        if rows <= group.training.model.rank:
            raise ValueError(f"errors need more rows than coefficients where {group.name}")
        return rows - group.training.model.rank
    count = len(np.unique(clusters[group.rows]))
    if count < 2:
        raise ValueError(f"cluster must have at least 2 distinct labels where {group.name}")
    if count < _FEW_CLUSTERS:
        notes.append(f"The errors may be too small: {group.name} has only {count} clusters.")
    return count - 1
