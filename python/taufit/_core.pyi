"""The Rust core. Arrays must be aligned and in native byte order; any stride is read in place."""

from collections.abc import Callable
from typing import Any, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from taufit._estimators.censored.censoring import Censoring
from taufit._sklearn.forest.settings import Settings
from taufit._sklearn.forest.trees import Trees

# One dimension, of float64, float32, int64 or bool.
Column: TypeAlias = NDArray[Any]
# Two dimensions, of the same types; or a list of columns, which may be empty.
Matrix: TypeAlias = NDArray[Any] | list[Column]

# Called about every 50 ms of a long job, with the number of its parts that are finished.
Progress: TypeAlias = Callable[[int], object] | None
# X (dense, or CSR's starts, columns, values and width), sets of codes, y, weights and penalties.
SparseModel: TypeAlias = tuple[
    Matrix | tuple[Any, Any, Any, int],
    list[NDArray[np.int64]],
    Column,
    Column | None,
    NDArray[np.float64],
]

KEY_PRIME: int
MAX_COLUMNS: int

class BadValue(ValueError):
    """The first NaN, infinity or negative weight: ``args`` is (argument, row, column, value).

    The argument is "X", "y" or "weights"; the column counts from 0 in X and is None otherwise.
    """

class SolverError(RuntimeError):
    """A solve could not prove its answer optimal."""

@final
class Proof:
    """What is needed to rebuild residuals and duals from the training arrays. No pickle.

    ``out`` is float64, in C order, levels x rows. Each method raises ValueError if the arrays
    differ from those that were fitted.
    """

    def to_bytes(self) -> bytes: ...
    @staticmethod
    def of_partition(bytes: bytes, intercept: bool, rows: int, checksum: int) -> Proof:
        """Return what gives the residuals and scores of some of the rows, from `to_bytes`."""
    def require_unchanged(
        self, x: Matrix, y: Column, weights: Column | None, threads: int | None
    ) -> None: ...
    def residuals(
        self,
        x: Matrix,
        y: Column,
        weights: Column | None,
        out: NDArray[np.float64],
        threads: int | None,
    ) -> None: ...
    def dual(
        self,
        x: Matrix,
        y: Column,
        weights: Column | None,
        out: NDArray[np.float64],
        threads: int | None,
    ) -> None: ...

def fit(
    x: Matrix,
    y: Column,
    weights: Column | None,
    taus: list[float],
    intercept: bool,
    method: str,
    settings: tuple[float, int, float] | None,
    threads: int | None,
    start: NDArray[np.float64] | None = None,
    progress: Progress = None,
) -> tuple[
    NDArray[np.float64],
    list[int],
    str,
    list[tuple[float, bool, list[int], int, int, int, int, int]],
    Proof,
]:
    """Return (coef, aliased positions in coef, method used, one record a level, proof).

    ``coef`` is levels x coefficients, the intercept first. A record is (loss, unique, basis,
    pivots, iterations, passes, sample rows, band rows). ``settings`` is (mm_factor,
    max_bad_fixups, eps), for "pfn". ``start`` is finite, with the shape of ``coef``. The parts of
    ``progress`` are levels.
    """

def fit_restricted(
    x: Matrix,
    y: Column,
    weights: Column | None,
    taus: list[float],
    intercept: bool,
    method: str,
    settings: tuple[float, int, float] | None,
    threads: int | None,
    start: NDArray[np.float64] | None,
    penalties: NDArray[np.float64] | None,
    bounds: tuple[NDArray[np.float64], NDArray[np.float64]] | None,
    constraints: tuple[NDArray[np.float64], tuple[NDArray[np.float64], NDArray[np.float64]]] | None,
    progress: Progress,
) -> tuple[Any, bool, NDArray[np.float64], NDArray[np.float64]]:
    """Fit with ``sum(penalties * abs(coef))`` added to the summed loss, within the limits.

    It returns what `fit` does, whether any limit binds, and the multipliers of the bounds and of
    the constraints. Each level has its own proof, with the positions that it was solved for.
    """

def fit_noncrossing(
    x: Matrix,
    y: Column,
    weights: Column | None,
    taus: list[float],
    intercept: bool,
    method: str,
    settings: tuple[float, int, float] | None,
    threads: int | None,
    start: NDArray[np.float64] | None,
    progress: Progress,
) -> tuple[Any, NDArray[np.float64], list[tuple[int, int, float]], bool]:
    """Return what `fit` does, the forces between rising levels, their rows, and if they bind."""

def lasso_path(
    x: Matrix,
    y: Column,
    weights: Column | None,
    tau: float,
    intercept: bool,
    penalties: NDArray[np.float64],
    scales: list[float],
    out: NDArray[np.float64],
    threads: int | None,
    progress: Progress,
) -> tuple[list[float], list[int]]:
    """Fill ``out`` with the fit at each multiple of ``penalties``; return (losses, aliased)."""

def largest_penalty(
    x: Matrix,
    y: Column,
    weights: Column | None,
    tau: float,
    intercept: bool,
    penalties: NDArray[np.float64],
    threads: int | None,
) -> float:
    """Return a multiple of ``penalties`` from which all penalised coefficients are 0."""

# X, y and the weights of a fit.
Training: TypeAlias = tuple[Matrix, Column, Column | None]

@final
class Remote:
    """Rows of this ``shape`` that other processes hold. A read should bring back about ``bytes``.

    ``read(requests, rows)`` returns the merged answer to each request, from every partition or from
    those that hold ``rows``. It must raise if one has changed. It runs on the calling thread.
    """

    def __new__(
        cls,
        shape: tuple[int, int],
        bytes: int,
        read: Callable[[list[bytes], list[int] | None], list[bytes]],
    ) -> Remote: ...
    def fit(
        self,
        taus: list[float],
        intercept: bool,
        method: tuple[str, tuple[float, int, float] | None],
        start: NDArray[np.float64] | None,
        progress: Progress,
    ) -> tuple[
        NDArray[np.float64],
        list[int],
        str,
        list[tuple[float, bool, list[int], int, int, int, int, int]],
        Proof,
    ]: ...
    def smoothed(self, proof: Proof, frequency: bool, progress: Progress) -> dict[str, Any]: ...
    def sandwich(
        self, proof: Proof, settings: tuple[str, bool, bool], progress: Progress
    ) -> Any: ...

def answer_requests(
    requests: list[bytes], rows: Training, intercept: bool, first: int, threads: int | None
) -> tuple[int, list[bytes]]:
    """Return the checksum of a partition whose rows are numbered from ``first``, and answers."""

def merge_answers(request: bytes, answers: tuple[bytes, ...]) -> bytes:
    """Return the answer to a request for a run of partitions, from theirs in order."""

def sandwich(
    proof: Proof,
    training: Training,
    settings: tuple[str, bool, bool],
    threads: int | None,
    progress: Progress,
) -> dict[str, Any]:
    """Return the fields of a `Sandwich`, the sums behind a classical covariance.

    ``settings`` is (density, Bofinger's rule or not, frequency weights or not). The density is
    "unit", "common", "quotient", "normal" or "uniform".
    """

def symmetric_eigen(
    matrix: NDArray[np.float64],
) -> tuple[NDArray[np.float64], NDArray[np.float64]]: ...
def bread(
    directions: NDArray[np.float64],
    hessian: NDArray[np.float64],
    on_fit: NDArray[np.float64] | None,
) -> dict[str, Any]:
    """Return ``directions @ inverse(hessian)`` as "bread", and two masks of coefficients.

    "without_density" have no density, and "only_on_fit" have none but that of the rows on the fit.
    """

def smoothed(
    proof: Proof, training: Training, frequency: bool, threads: int | None, progress: Progress
) -> dict[str, Any]:
    """Return the fields of a `Smoothed`, the sums behind the default covariance."""

def smoothed_within(
    panel: Any, keep_rows: bool, threads: int | None, progress: Progress
) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Return the same for the slopes of a fit with fixed effects.

    With ``keep_rows`` come the fields of a `Near` for each level, and of one more in which the
    squared weights take the place of the densities.
    """

def near_rows(
    proof: Proof, training: Training, window: bytes, threads: int | None
) -> dict[str, Any]:
    """Return the fields of a `Near`: the rows within one level's ``window``."""

def pool_scores(
    values: NDArray[np.float64],
    codes: NDArray[np.int64],
    inverse: NDArray[np.float64] | None,
    scores: NDArray[np.float64],
) -> None:
    """Add the scores in the ``values`` of a `Near` to those of their clusters.

    Given the ``inverse`` of H, then take each a Newton step towards the fit without its cluster.
    """

def pool_shares(
    values: NDArray[np.float64], codes: NDArray[np.int64], clusters: int, axes: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Return each cluster's part of ``a' H a``, for each row ``a`` of ``axes``."""

def cluster_sums(
    level: tuple[Proof, int],
    training: Training,
    clusters: tuple[NDArray[np.int64], bool],
    scores: NDArray[np.float64],
    squares: tuple[NDArray[np.float64], NDArray[np.float64]],
    threads: int | None,
) -> None:
    """Fill ``scores`` (clusters x rank) with one level's scores, in the proof's coordinates.

    ``clusters`` is (codes, frequency weights or not). ``squares`` is (directions x rank, out):
    ``out`` (clusters x directions) gets the sums of the squared weighted rows along each.
    """

def prediction_errors(
    x: Matrix,
    roots: NDArray[np.float64],
    intercept: bool,
    out: NDArray[np.float64],
    threads: int | None,
) -> None:
    """Fill ``out`` (rows x levels) with the length of x' root, for upper triangular roots."""

def fit_many(
    x: Matrix,
    y: Matrix,
    weights: Matrix | None,
    groups: NDArray[np.int64] | None,
    taus: list[float],
    intercept: bool,
    coef: NDArray[np.float64],
    loss: NDArray[np.float64],
    unique: NDArray[np.bool_],
    aliased: NDArray[np.bool_],
    threads: int | None,
    progress: Progress,
) -> list[tuple[int, Exception]]:
    """Fit each column of ``y``, or each group of the rows of its one column; return the failures.

    ``weights`` has one column, or one for each of ``y``. ``groups`` holds codes from 0, each in
    use. For m problems, k levels and p coefficients it fills the flat C-order arrays ``coef``
    (m, k, p), ``loss`` (m, k), ``unique`` (m, k) and ``aliased`` (m, p). A failed problem gets NaN
    and False, and is listed in order with its error; a BadValue's row counts in the whole data.
    Without groups, a bad value in ``x`` or in shared weights is raised. The parts of ``progress``
    are problems.
    """

def predict(
    x: Matrix,
    coef: NDArray[np.float64],
    intercept: bool,
    order: list[int] | None,
    out: NDArray[np.float64],
    threads: int | None,
) -> None:
    """Fill ``out`` (float64, C order, rows x levels) from ``coef`` (levels x coefficients).

    With ``order`` (the argsort of the levels), each row is rearranged to rise with the level.
    ``coef`` may hold those levels for one response after another.
    """

def predict_groups(
    x: Matrix,
    coef: NDArray[np.float64],
    groups: NDArray[np.int64],
    intercept: bool,
    order: list[int] | None,
    out: NDArray[np.float64],
    threads: int | None,
) -> None:
    """As `predict`, with ``coef`` as groups x levels x coefficients and a code for each row."""

def rearrange(
    predictions: Matrix, order: list[int] | None, out: NDArray[np.float64], threads: int | None
) -> None:
    """Copy ``predictions`` to ``out`` (C order), with each row sorted to rise along ``order``.

    None stands for the columns' own order.
    """

def is_finite(column: Column, threads: int | None) -> bool:
    """Say whether no value is infinite or NaN."""

def quantile_spline(
    x: NDArray[np.float64],
    y: NDArray[np.float64],
    weights: NDArray[np.float64] | None,
    levels: list[tuple[float, float | None]],
    shape: tuple[int, int],
    threads: int | None,
    progress: Progress,
) -> list[tuple[NDArray[np.float64], NDArray[np.float64], float, float, NDArray[np.float64]]]:
    """Return the knots, values, penalty, loss and dual for each level and its penalty, if any."""

def sample_quantiles(
    y: Column, weights: Column | None, taus: NDArray[np.float64], threads: int | None
) -> NDArray[np.float64]:
    """Return, for each level, the least ``y`` at which the cumulative weight reaches it."""

def fit_censored(
    x: Matrix,
    y: Column,
    weights: Column | None,
    intercept: bool,
    censoring: Censoring,
    taus: list[float],
    threads: int | None,
    progress: Progress,
) -> tuple[NDArray[np.float64], list[float], list[int], float | None, int]:
    """Return the coefficients (flat), Powell's losses, aliased columns, bandwidth and a checksum.

    A level that is not identified is NaN. The parts of ``progress`` are the levels.
    """

def bootstrap_censored(
    x: Matrix,
    y: Column,
    weights: Column | None,
    intercept: bool,
    censoring: Censoring,
    fit: tuple[list[float], NDArray[np.float64], int],
    draws: tuple[str, NDArray[np.int64] | None, int],
    out: NDArray[np.float64],
    threads: int | None,
    progress: Progress,
) -> None:
    """Fill ``out`` as `bootstrap` does. The parts of ``progress`` are the draws.

    ``fit`` is (levels, coefficients, checksum), and ``draws`` is (kind, clusters, seed).
    """

def bootstrap(
    proof: Proof,
    x: Matrix,
    y: Column,
    weights: Column | None,
    kind: str,
    clusters: NDArray[np.int64] | None,
    seed: int,
    out: NDArray[np.float64],
    threads: int | None,
    progress: Progress,
) -> tuple[int, int]:
    """Fill ``out`` (C order, draws x levels x coefficients), with NaN where there is no solution.

    Return how many draws lost rank, and how many were unbounded. ``clusters`` holds codes from 0.
    The parts of ``progress`` are the draws at each level.
    """

def rank_intervals(
    proof: Proof,
    x: Matrix,
    y: Column,
    weights: Column | None,
    cutoff: float,
    iid: bool,
    threads: int | None,
    progress: Progress,
) -> NDArray[np.float64]:
    """Return three rows: lower bounds, upper bounds, and squared statistics of the test at 0.

    Each is levels by coefficients, flattened. Those are the parts of ``progress`` too.
    """

def rank_test(
    proof: Proof,
    x: Matrix,
    y: Column,
    weights: Column | None,
    restricted: tuple[Matrix, bool],
    restrictions: NDArray[np.float64],
    iid: bool,
    threads: int | None,
    progress: Progress,
) -> list[float]:
    """Return each level's chi-squared statistic for ``restrictions @ coef == 0``.

    ``restricted`` is the X of the model that meets them, and whether it has an intercept.
    """

def sparse_fit(
    arrays: SparseModel, taus: list[float], threads: int | None, progress: Progress
) -> tuple[list[Any], list[int], int, int]:
    """Return each level's solution, the aliased columns, the rank and a checksum of the data.

    A solution is (constant, slopes, effects), (loss, unique, pivots, iterations) and (basis, its
    duals, bits of the rows above the fit, bits of the rows on it).
    """

def sparse_checksum(arrays: SparseModel, threads: int | None) -> int:
    """Return the checksum that `sparse_fit` does."""

def sparse_bootstrap(
    arrays: SparseModel,
    fitted: tuple[list[float], int],
    draw: tuple[str, NDArray[np.int64] | None, int],
    out: NDArray[np.float64],
    threads: int | None,
    progress: Progress,
) -> None:
    """Fill a row of ``out`` for each draw with each level's constant and slopes.

    ``fitted`` is the levels and the number of aliased columns; a draw with more is NaN. ``draw``
    is the kind, the clusters and the seed.
    """

def null_keys(rows: NDArray[np.int64], labels: int) -> NDArray[np.int64]:
    """Return a random key for each label, such that each row's sum to 0 modulo `KEY_PRIME`."""

def partial_out(arrays: SparseModel, columns: NDArray[np.float64], threads: int | None) -> None:
    """Replace each row of ``columns`` by its weighted least-squares residuals on the effects."""

def bootstrap_multipliers(
    kind: str, seed: int, units: int, draw: int, tau: float
) -> NDArray[np.float64]:
    """Return one draw's multipliers for this many rows or clusters."""

def pinball_loss(
    predictions: Matrix, y: Column, weights: Column | None, taus: list[float], threads: int | None
) -> list[float]:
    """Return the weighted mean check loss of each column of predictions, at its level."""

def isotonic(
    y: NDArray[Any],
    x: NDArray[Any] | None,
    weights: NDArray[Any] | None,
    groups: NDArray[np.int64] | None,
    model: tuple[str, str, float, float, float],
    out: NDArray[np.float64],
    threads: int | None,
) -> None:
    """Fill ``out`` (flat, contiguous) with fitted values, in the order of ``y``.

    ``y`` is a column, or a matrix with one series in each row; ``x`` and ``weights`` have its shape
    (they may be broadcast). ``groups``, for a column only, holds codes from 0. ``model`` is (shape,
    loss, tau, y_min, y_max): the shape is "increasing", "decreasing", "peak" or "valley", and the
    loss "squared", "quantile" or "max". A BadValue's row is the position in ``out``, and its
    argument for ``x`` is "X".
    """

def isotonic_knots(
    x: Column,
    y: Column,
    weights: Column | None,
    model: tuple[str, str, float, float, float],
    strict: bool,
    threads: int | None,
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the knots of the fit: the first and last x of each level, strictly increasing.

    With ``strict`` there is one knot a level: at its weighted mean x, or at the end of the range.
    """

def distinct_means(
    x: Column, y: Column, weights: Column | None, threads: int | None
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Return each distinct x of positive weight in order, with its mean y and its total weight."""

def centered_knots(
    x: Column,
    y: Column,
    weights: Column | None,
    model: tuple[str, str, float, float, float],
    binomial: bool | None,
    threads: int | None,
) -> list[NDArray[np.float64]]:
    """Return the x and y of the centered fit's knots. The model's loss must be "squared".

    ``binomial`` is `is_binomial` of the rows that these stand for, or None if they are the rows.
    """

def is_binomial(y: Column, weights: Column | None) -> bool:
    """Say whether each row that has weight is 0, 1, or a whole number of events over its weight."""

def event_rates(events: Column, trials: Column | None) -> NDArray[np.float64]:
    """Return events over trials (1 by default), or a ValueError if a row does not hold counts."""

@final
class Posterior:
    """One level's rows, in coordinates that are zero at the fit and step along the ``axes``.

    ``prior`` is each coordinate's mean and precision. ``settings`` are the seed, warm-up and
    thinning. ``out`` is chains x draws x (rank + 1): the coordinates, and one more number.
    """

    def __init__(
        self,
        level: tuple[Proof, int],
        training: tuple[Any, Any, Any],
        frequency: bool,
        axes: NDArray[np.float64],
        prior: tuple[list[float], list[float]],
        threads: int | None,
    ) -> None: ...
    @property
    def unit(self) -> float:
        """The caller's scale of the likelihood for each unit of the coordinates' scale."""

    def gibbs(
        self,
        scale: tuple[float, bool],
        settings: tuple[int, int, int],
        out: NDArray[np.float64],
        threads: int | None,
        progress: Progress,
    ) -> None:
        """Sample under the Laplace likelihood. The flag samples the scale, which ends each draw."""

    def metropolis(
        self,
        proposal: tuple[list[float], NDArray[np.float64], list[float]],
        settings: tuple[int, int, int],
        out: NDArray[np.float64],
        threads: int | None,
        progress: Progress,
    ) -> None:
        """Sample under the empirical likelihood. The log posterior ends each draw.

        ``proposal`` is a centre, a root of a covariance, and the fit in the units of that root.
        """

class Trial:
    """A dose-response fit to the result of `distinct_means`. No pickle.

    ``pooling`` is "interior", "all", "none" or "uncentered". Points are contiguous, finite and at
    least one, and ``out`` is flat, with one stretch of their length for each result.
    """

    def __new__(
        cls,
        doses: NDArray[np.float64],
        rates: NDArray[np.float64],
        trials: NDArray[np.float64],
        increasing: bool,
        shrink_to: float | None,
        pooling: str,
    ) -> Trial: ...
    def nodes(self) -> list[NDArray[np.float64]]:
        """Return the knots' doses, rates and pooled trials."""
    def rate_intervals(
        self, doses: NDArray[np.float64], level: float, out: NDArray[np.float64]
    ) -> None:
        """Fill ``out`` with the lower bounds, then the upper."""
    def doses(
        self, targets: NDArray[np.float64], level: float, method: str, out: NDArray[np.float64]
    ) -> None:
        """Fill ``out`` with the estimates, then the lower bounds, then the upper."""

def interpolate(
    knots_x: NDArray[np.float64],
    knots_y: NDArray[np.float64],
    step: bool,
    x: Column,
    out: NDArray[np.float64],
    threads: int | None,
) -> None:
    """Fill ``out`` with the curve at ``x``; it is constant beyond its ends.

    The knots are contiguous and finite, with x strictly increasing. A step holds from its knot up
    to the next. The result is exact at the knots, and monotone wherever they are.
    """

def invert(
    knots_x: NDArray[np.float64],
    knots_y: NDArray[np.float64],
    step: bool,
    y: Column,
    out: NDArray[np.float64],
    threads: int | None,
) -> None:
    """Fill ``out`` with the least x at which a monotone curve reaches ``y``; NaN outside its range.

    A BadValue's argument is "X".
    """

# (y, weights, model, threads). The model is that of `isotonic`, with the shape "increasing".
Request: TypeAlias = tuple[Column, Column | None, tuple[str, str, float, float, float], int | None]

def isotonic_dag(request: Request, edges: NDArray[np.int64]) -> NDArray[np.float64]:
    """Return the fit that rises along each edge; y may be NaN where it has no weight."""

def isotonic_grid(
    request: Request, shape: tuple[int, ...], increasing: list[bool]
) -> NDArray[np.float64]:
    """Return the fit on a grid, flat in C order as y is; y may be NaN where it has no weight."""

def isotonic_points(request: Request, x: Matrix, increasing: list[bool]) -> NDArray[np.float64]:
    """Return the fit that is monotone in each column of ``x``."""

def isotonic_corners(
    request: Request, x: Matrix, increasing: list[bool]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the extreme points of each level of that fit (flat, in C order), and their values."""

@final
class Surface:
    """A search index over points whose values are monotone. No pickle."""

    def __new__(
        cls, x: Matrix, y: NDArray[np.float64], increasing: tuple[bool, ...]
    ) -> Surface: ...
    def predict(
        self, x: Matrix, choice: str, out: NDArray[np.float64], threads: int | None
    ) -> None:
        """Fill ``out`` with the "lower", "middle" or "upper" value that keeps the order."""

PROCESS_PARTS: int
PROCESS_RESOLUTION: float

# Rows, their new rank scores, and how many of those changes lead up to each breakpoint.
ScoreLog: TypeAlias = tuple[NDArray[np.uint32], NDArray[np.float64], NDArray[np.uint64]]
# Breakpoints, coefficients (flat), losses, aliased columns and rank scores.
ProcessSolution: TypeAlias = tuple[
    NDArray[np.float64], NDArray[np.float64], NDArray[np.float64], list[int], ScoreLog
]

def process(
    x: Matrix,
    y: Column,
    weights: Column | None,
    intercept: bool,
    threads: int | None,
    progress: Progress,
) -> ProcessSolution:
    """Solve at every level. ``progress`` counts up to ``PROCESS_PARTS``."""

def process_scores(
    tau: NDArray[np.float64], log: ScoreLog, levels: NDArray[np.float64], out: NDArray[np.float64]
) -> None:
    """Fill ``out`` (levels x rows) with rank scores."""

def process_distribution(
    x: Matrix,
    tau: NDArray[np.float64],
    coef: NDArray[np.float64],
    intercept: bool,
    cdf: bool,
    at: NDArray[np.float64],
    out: NDArray[np.float64],
    threads: int | None,
) -> None:
    """Fill ``out`` with each row's CDF or rearranged quantile function at its row of ``at``."""

@final
class ForestSample:
    """A forest's training rows, coded once. No forest may take more than ``room`` bytes."""

    def __new__(
        cls,
        x: Matrix,
        y: NDArray[np.float64],
        weights: NDArray[np.float64],
        room: float,
        threads: int | None,
    ) -> ForestSample: ...
    def grow(self, settings: Settings, seeds: list[int]) -> dict[str, NDArray[Any]]:
        """Grow a tree for each seed, and return the fields of `Trees` as flat arrays."""

    def trial(
        self, settings: Settings, seeds: list[int], taus: list[float], rows: int, trees: int
    ) -> NDArray[np.float64]:
        """Grow likewise, and return some ``rows``' out-of-bag losses, as if with ``trees``."""

def forest_apply(trees: Trees, x: Matrix, out: NDArray[np.intp], threads: int | None) -> None:
    """Fill ``out`` (rows x trees) with the node at which each row ends."""

def forest_quantiles(
    trees: Trees, x: Matrix | None, taus: list[float], out: NDArray[np.float64], threads: int | None
) -> None:
    """Fill ``out`` (rows x levels) with quantiles at ``x``; without it, out of bag by rank."""
