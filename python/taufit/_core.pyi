"""The Rust core. Arrays must be aligned and in native byte order; any stride is read in place."""

from collections.abc import Callable
from typing import Any, Generic, TypeAlias, TypeVar, final

import numpy as np
from numpy.typing import NDArray

from taufit._base.options import Options
from taufit._base.types import Floats
from taufit._estimators.batch.solve import Outputs, Problems
from taufit._estimators.bayes.prior import Coordinates
from taufit._estimators.bayes.sampling import Proposal, Run
from taufit._estimators.censored.censoring import Censoring
from taufit._estimators.linear.request import Order
from taufit._estimators.linear.terms import Terms
from taufit._estimators.process import Pieces
from taufit._estimators.rolling.solve import Series, WindowFits
from taufit._estimators.spline.estimator import Problem
from taufit._input.data import Data
from taufit._sample.forecasts import Scored
from taufit._sklearn.conformal.calibration import Runs
from taufit._sklearn.forest.settings import Settings
from taufit._sklearn.forest.trees import Trees
from taufit._training.base import Scheme
from taufit._training.gradient import Tilts

# One dimension, of float64, float32, int64 or bool.
Column: TypeAlias = NDArray[Any]
# Two dimensions, of the same types; or a list of columns, which may be empty.
Matrix: TypeAlias = NDArray[Any] | list[Column]

# Called about every 50 ms of a long job, with the number of its parts that are finished.
Progress: TypeAlias = Callable[[int], object] | None
# A `SparseRows`, or a tuple of its fields.
SparseModel: TypeAlias = tuple[
    Matrix | tuple[Any, Any, Any, int],
    list[NDArray[np.int64]],
    Column,
    Column | None,
    NDArray[np.float64],
]

KEY_PRIME: int
VERSION: str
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

@final
class SparseProof:
    """As `Proof`, for the sparse solver. The first set's ``effects`` take the constant."""

    # The number of free coefficients and effects.
    rank: int
    def basis(self, level: int) -> NDArray[np.int64]: ...
    def effects(self, set: int) -> Floats: ...
    def require_unchanged(self, arrays: SparseModel, threads: int | None) -> None: ...
    def residuals(self, arrays: SparseModel, out: Floats, threads: int | None) -> None: ...
    def dual(self, arrays: SparseModel, out: Floats, threads: int | None) -> None: ...

@final
class Vertex:
    loss: float
    unique: bool
    basis: list[int]
    pivots: int
    iterations: int
    passes: int
    sample_size: int
    band_size: int

_Proof = TypeVar("_Proof")

@final
class Fitted(Generic[_Proof]):
    """An exact fit. ``coef`` is levels x coefficients, and ``aliased`` has positions in those."""

    coef: Floats
    aliased: list[int]
    method: str
    levels: list[Vertex]
    l1: None
    proof: _Proof

@final
class Touch:
    level: int
    row: int
    multiplier: float

@final
class Multipliers:
    binding: bool
    bounds: Floats
    constraints: Floats
    crossing: Floats
    active: list[Touch]

@final
class Traced:
    losses: list[float]
    aliased: list[int]

# These count the levels for ``options.report``. A restricted fit has a proof for each.
def fit(rows: Data, options: Options) -> Fitted[Proof]: ...
def sparse_fit(arrays: SparseModel, options: Options) -> Fitted[SparseProof]: ...
def fit_noncrossing(rows: Data, options: Options) -> tuple[Fitted[Proof], Multipliers]: ...
def fit_restricted_noncrossing(
    rows: Data, options: Options, given: Terms, order: Order
) -> tuple[Fitted[list[Proof]], Multipliers]: ...
def fit_restricted(
    rows: Data, options: Options, given: Terms
) -> tuple[Fitted[list[Proof]], Multipliers]: ...
def lasso_path(
    rows: Data | SparseModel, options: Options, penalties: Floats, scales: list[float], out: Floats
) -> Traced:
    """Fill ``out`` with the fit at each multiple of ``penalties``, one for each coefficient."""

def steered_lassos(
    rows: Data | SparseModel,
    options: Options,
    penalties: Floats,
    count: int,
    steer: Callable[[tuple[Floats, float] | None], tuple[float, Floats] | None],
) -> list[int]:
    """Solve about ``count`` lassos, each from the one before, and return the aliased columns.

    ``steer`` takes the last coefficients and loss, or None at first. It returns a factor on all the
    ``penalties`` and one on each, or None to end.
    """

def steered_levels(
    rows: Data,
    options: Options,
    penalties: Floats,
    steer: Callable[[tuple[Floats, list[int]] | None], tuple[float, Floats] | None],
) -> None:
    """Do the same at each level. ``steer`` takes all their coefficients, and each basis's size."""

def largest_penalty(rows: Data | SparseModel, options: Options, penalties: Floats) -> float:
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
    def fit(self, options: Options) -> Fitted[Proof]: ...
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

class SparseGram:
    """Sums of ``v x x'`` over the rows of a CSR matrix of full rank, for any factors v."""

    def __init__(self, arrays: tuple[Any, Any, Any, int], threads: int | None) -> None: ...
    def inverse(self, weights: Floats, out: Floats) -> None:
        """Fill in the inverse of the sum."""

    def root(self, weights: Floats) -> tuple[Floats, Any, Any]:
        """Return the values, rows and column starts of its lower Cholesky factor."""

    def fourth_powers(self, axes: Floats, first: Floats, second: Floats) -> list[Floats]:
        """Return ``sum v (a'x)^4`` for each axis a, under each of two sets of factors."""

    def shares(self, axes: Floats, factors: Floats, codes: Any, clusters: int) -> Floats:
        """Return ``sum v (a'x)^2`` for each cluster, for one axis after another."""

    def smoothed(self, arrays: Any, progress: Progress) -> dict[str, Any]:
        """Return each row's factors in the default sandwich, at each level."""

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

def fit_many(problems: Problems, options: Options, out: Outputs) -> list[tuple[int, Exception]]:
    """Fill ``out``, and return each problem that failed with its error. It gets NaN and False.

    A BadValue's row counts in the whole data. Without groups, a bad value in X or in shared weights
    is raised. The parts of ``options.report`` are problems.
    """

def fit_windows(given: Series, options: Options, terms: Terms | None, out: WindowFits) -> None:
    """Fill ``out``, whose ``aliased`` starts as False. The penalties are for a total weight of 1.

    The parts of ``options.report`` are the levels of each window.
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

@final
class Spline:
    knots: Floats
    values: Floats
    penalty: float
    loss: float
    dual: Floats

def quantile_spline(problem: Problem, options: Options) -> list[Spline]: ...
def sample_quantiles(
    y: Column, weights: Column | None, taus: NDArray[np.float64], threads: int | None
) -> NDArray[np.float64]:
    """Return, for each level, the least ``y`` at which the cumulative weight reaches it."""

@final
class Censored:
    """A level that is not identified has NaN in ``coef``. The losses are Powell's."""

    coef: Floats
    loss: list[float]
    aliased: list[int]
    bandwidth: float | None
    checksum: int

def fit_censored(rows: Data, options: Options, censoring: Censoring) -> Censored: ...
def bootstrap_censored(
    x: Matrix,
    y: Column,
    weights: Column | None,
    intercept: bool,
    censoring: Censoring,
    fit: tuple[list[float], NDArray[np.float64], int],
    scheme: Scheme,
    out: NDArray[np.float64],
    threads: int | None,
    progress: Progress,
) -> None:
    """Fill ``out`` as `bootstrap` does. The parts of ``progress`` are the draws.

    ``fit`` is (levels, coefficients, checksum).
    """

def bootstrap(
    proof: Proof,
    x: Matrix,
    y: Column,
    weights: Column | None,
    scheme: Scheme,
    out: NDArray[np.float64],
    threads: int | None,
    progress: Progress,
) -> tuple[int, int]:
    """Fill ``out`` (C order, draws x levels x coefficients), with NaN where there is no solution.

    Return how many draws lost rank, and how many were unbounded.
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

def sparse_checksum(arrays: SparseModel, threads: int | None) -> int:
    """Return a checksum of the arrays, or raise for a bad value in them."""

def sparse_bootstrap(
    arrays: SparseModel,
    taus: list[float],
    aliased: int,
    scheme: Scheme,
    out: NDArray[np.float64],
    threads: int | None,
    progress: Progress,
) -> None:
    """Fill draws x levels x (constant and slopes). A draw with more ``aliased`` columns is NaN."""

def gradient_draws(
    arrays: SparseModel,
    tilts: Tilts,
    out: NDArray[np.float64],
    threads: int | None,
    progress: Progress,
) -> None:
    """Fill draws x levels x slopes with the optima under linear terms, or NaN if there is none."""

def null_keys(rows: NDArray[np.int64], labels: int) -> NDArray[np.int64]:
    """Return a random key for each label, such that each row's sum to 0 modulo `KEY_PRIME`."""

def partial_out(arrays: SparseModel, columns: NDArray[np.float64], threads: int | None) -> None:
    """Replace each row of ``columns`` by its weighted least-squares residuals on the effects."""

def bandwidth(rows: float, tau: float, bofinger: bool) -> float:
    """Return the bandwidth on the scale of tau."""

def bootstrap_multipliers(scheme: Scheme, rows: int, draw: int, tau: float) -> NDArray[np.float64]:
    """Return one draw's multipliers for each cluster, or else for each row."""

def pinball_sums(scored: Scored, taus: list[float]) -> dict[str, Any]:
    """Return the weighted "sums" of each column's check loss, and the total "weight"."""

def pinball_rows(scored: Scored, taus: list[float], factors: list[float], out: Floats) -> None:
    """Fill rows x scores. Column j's loss times its factor goes to the score ``j % scores``."""

def coverage_sums(scored: Scored) -> dict[str, Any]:
    """Return the weights "below" and "reached" by each column, their total, and their "norm"."""

def positions(
    scored: Scored, taus: list[float], scores: list[float], out: Floats, tied: NDArray[np.bool_]
) -> None:
    """Fill in each y's normal score among its quantiles or, where it is ``tied``, its level."""

def shifted_quantiles(given: Runs, shifts: Floats, groups: NDArray[np.int64], out: Floats) -> None:
    """Fill in a quantile of each row's group's scores, each plus the row's shift for its fold."""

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
    """One level's rows, in coordinates that are zero at the fit.

    ``out`` is chains x draws x (rank + 1): the coordinates, and one more number.
    """

    # The caller's scale of the likelihood for each unit of the coordinates' scale.
    unit: float
    def __init__(
        self,
        rows: Data,
        proof: Proof,
        level: int,
        coordinates: Coordinates,
        frequency: bool,
        threads: int | None,
    ) -> None: ...
    def gibbs(self, scale: float, sampled: bool, run: Run, out: Floats) -> None:
        """Sample under the Laplace likelihood. The scale ends each draw."""

    def metropolis(self, given: Proposal, run: Run, out: Floats) -> None:
        """Sample under the empirical likelihood. The log posterior ends each draw."""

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

def isotonic_band(
    x: Column,
    y: Column,
    weights: Column | None,
    model: tuple[str, str, float, float, float],
    level: float,
    threads: int | None,
) -> list[NDArray[np.float64]]:
    """Return the x and y of the lower steps of a rising curve's band, then of the upper."""

@final
class Distribution:
    """An isotonic distributional regression, whose distributions move up as x rises."""

    def __new__(
        cls, x: Column, y: Column, weights: Column | None, threads: int | None
    ) -> Distribution: ...
    def places(self) -> NDArray[np.float64]: ...
    def support(self) -> NDArray[np.float64]: ...
    def read(
        self,
        what: str,
        x: NDArray[np.float64],
        second: NDArray[np.float64],
        out: NDArray[np.float64],
        threads: int | None,
    ) -> None:
        """Write a table of "cdf" or "quantiles", or the "jumps" or the "crps" of pairs (x, y)."""

def venn_abers(
    scores: Column, labels: NDArray[np.bool_], weights: Column | None, threads: int | None
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """Return the score at which each step starts, and its p0 and p1.

    The first step starts just below the least score, and also holds below that.
    """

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

@final
class Steps:
    """The fields of `Pieces` and of its `ScoreLog`, with ``coef`` flat."""

    tau: Floats
    coef: Floats
    loss: Floats
    aliased: list[int]
    changed_rows: NDArray[np.uint32]
    changed_scores: Floats
    changes: NDArray[np.uint64]

def process(rows: Data, options: Options) -> Steps:
    """Solve at every level. ``options.report`` counts up to ``PROCESS_PARTS``."""

def process_scores(pieces: Pieces, levels: Floats, out: Floats) -> None:
    """Fill ``out`` (levels x rows) with rank scores."""

def process_distribution(
    x: Matrix,
    pieces: Pieces,
    intercept: bool,
    cdf: bool,
    at: Floats,
    out: Floats,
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

def available_bytes() -> float:
    """Return the most that this process could be given now; infinite if the system will not say."""

def thread_count(asked: int | None) -> int:
    """Return the threads of a large call whose caller ``asked`` for so many at most."""

def limit_threads(limit: int) -> None:
    """Limit the threads of every later call. The default count, or 0, ends the limit."""

def forest_apply(trees: Trees, x: Matrix, out: NDArray[np.intp], threads: int | None) -> None:
    """Fill ``out`` (rows x trees) with the node at which each row ends."""

def forest_quantiles(
    trees: Trees, x: Matrix | None, taus: list[float], out: NDArray[np.float64], threads: int | None
) -> None:
    """Fill ``out`` (rows x levels) with quantiles at ``x``; without it, out of bag by rank."""
