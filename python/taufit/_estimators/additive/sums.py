"""The default sandwich of a penalised fit, with a quadratic in place of its penalty.

With ``phi = tau (1 - tau) / density``, the summed penalty ``l |b|`` has the stand-in ``P b^2 / 2``,
where ``P = l^2 / (l |b| + phi)``. For a large coefficient that has the penalty's slope, and for a
small one it is a normal prior as wide as the penalty's Laplace prior. The covariance is

    (H + P)^-1 (J + phi P) (H + P)^-1,

in which ``phi P`` is the bias of smoothing, averaged over that prior (Wahba 1983, Nychka 1988).
Where rows are dependent, ``phi`` grows by the factor by which their summed scores vary more.
Each row's density and score are those of the default errors, on the columns that the fit uses.
Those errors also add the shift to their smoothed fit, which has no penalty and so shows its bias.
"""

from typing import NamedTuple, NoReturn

import numpy as np

from taufit import _core
from taufit._base.refusal import refuse
from taufit._base.stepwise import eigh, product, triangle_of, unit_rows
from taufit._base.types import Floats, Integers, Mask
from taufit._input.labels import Encoded
from taufit._model.model import Model
from taufit._training.base import Training
from taufit._training.scores import ClusterSums, Near, SumsInMemory
from taufit._training.sparse import WithEffects
from taufit._training.sums import Dependence, Sandwich, Scoring, Smoothed, SmoothedLevel, Sums
from taufit._training.within import Panel, free_columns, partial_out

# A curve that was shrunk to a line may only have been too faint to see. So the errors take no
# penalty as more than this share of the noise in the summed score, which leaves room for a wave.
_STIFFEST = 0.008
# With this many times that noise a penalty leaves no freedom, and a larger one could overflow.
_RIGID = 1e3
# The rows say nothing along a direction in which they have less than this share of the squares.
_UNSEEN = 1e-12
# A column depends on others if less than this share of it is left beside them.
_DEPENDENT = 1e-6
# Effects are removed under the densities, of which each row has at least this share of the mean.
_LEAST_DENSITY = 1e-6
# A row with more leverage than this lies on the fit whatever it holds.
_LONE = 1 - 1e-9


class Penalised(Training):
    """The rows of an additive fit, as one summary takes them.

    Attributes
    ----------
    terms : list
        The positions of each smooth term's coefficients.
    edf : ndarray
        Levels x p: each coefficient's effective degrees of freedom, once the sums are taken.
    """

    methods = ("ker",)

    def __init__(
        self, model: Model, training: Training, l1: Floats, terms: list[list[int]]
    ) -> None:
        self.terms = terms
        self.model, self.fitted, self.threads = model, training, training.threads
        self.data = training.rows("fit.summary")
        self.l1 = np.pad(l1, (int(model.schema.intercept), 0))
        self.edf = np.full(model.coef.shape, np.nan)

    def refuse(self, what: str) -> NoReturn:
        """Raise; see `Training`."""
        refuse(what, "for an additive model, whose errors are the default or se='hac'")

    def labels(self, value: object, name: str) -> Encoded:
        """Return the codes and labels; see `Training`."""
        return self.fitted.labels(value, name)

    def sums(self, frequency: bool, threads: int | None) -> Sums:
        """Return the source of the sums; see `Training`."""
        return _PenalisedSums(self, frequency, threads)


class _Pilot(NamedTuple):
    """What the default errors find at one level, on the columns that are in use."""

    found: Smoothed
    # The positions of those among the free columns, and the unit in which the core measures y.
    used: Integers
    spread: float
    # Each row's smoothed score and its density.
    scores: Floats
    densities: Floats


class _PenalisedSums(SumsInMemory):
    """Sums over the rows of positive weight, in coordinates that whiten ``X'WX + l^2``."""

    def __init__(self, training: Penalised, frequency: bool, threads: int | None) -> None:
        from scipy.linalg import solve_triangular  # type: ignore[import-untyped]

        super().__init__(training, training.data, frequency)
        self._training, self._threads = training, threads
        model, data, fitted = training.model, training.data, training.fitted
        given = np.ones(len(data.y)) if data.weights is None else data.weights.astype(np.float64)
        self._ids = ids = np.flatnonzero(given)
        self._weights = weights = given[ids]
        if not self.frequency:
            # As in the core, sampling weights add up to the rows that they are worth.
            weights /= weights.max()
            weights *= weights.sum() / (weights * weights).sum()
        self._scales = np.ones(len(ids)) if self.frequency else weights
        sets = fitted.proof.codes if isinstance(fitted, WithEffects) else []
        self._sets = [np.unique(codes[ids], return_inverse=True)[1] for codes in sets]
        self._free = ~model.aliased_mask
        # The pilot always has a constant, which the core takes as an effect.
        self._pilot_sets = self._sets or [np.zeros(len(ids), np.int64)]
        columns = np.ascontiguousarray(free_columns(model, data)[:, ids])
        self._within = partial_out(self._pilot_sets, weights, columns.copy(), threads)
        columns = self._within if sets else columns

        self._penalties = weights.sum() * training.l1[self._free]
        # Beyond this a penalty would leave nothing of its column in the coordinates.
        penalties = np.diag(np.minimum(self._penalties, _STIFFEST * np.sqrt(weights.sum())))
        triangle = triangle_of(np.vstack([(columns * np.sqrt(weights)).T, penalties]))
        self._triangle, self._whitening = (
            triangle,
            solve_triangular(triangle, np.eye(len(triangle))),
        )
        self._x = product(columns.T, self._whitening)
        gram = _gram(self._x, weights)
        self._unseen = _unseen(gram, triangle)
        blocks = (np.isin(np.flatnonzero(self._free), own) for own in training.terms)
        self._unseen_in_terms = np.hstack([_unseen(gram, triangle[:, own]) for own in blocks])
        self._pilots: list[_Pilot] = []

    def smoothed(self, dependence: Dependence, report: "_core.Progress") -> Smoothed:
        """Return the sums; see `Sums`."""
        residuals = np.atleast_2d(self._training.fitted.residuals())
        self._pilots = [self._pilot(k, own[self._ids]) for k, own in enumerate(residuals)]
        first, directions = self._pilots[0], self._widened(self._whitening)
        found = first.found._replace(
            directions=first.spread * directions,
            levels=[self._level(k, directions, 1.0) for k in range(len(residuals))],
            lone=self._lone(),
            group_length=first.found.group_length if self._sets else None,
        )
        if not dependence.needs_scores:
            return found
        scores = self.scores(found.scoring, dependence)
        levels = [
            level and self._level(k, directions, _design_effect(level, scores.products([k])))
            for k, level in enumerate(found.levels)
        ]
        return found._replace(levels=levels)

    def sandwich(self, density: str, bofinger: bool, report: "_core.Progress") -> Sandwich:
        """Raise, since the classical formulas know no penalty."""
        self.training.refuse("a classical sandwich")

    def by_cluster(
        self, scoring: Scoring, codes: Integers, level: int, axes: Floats
    ) -> ClusterSums:
        """Return each cluster's share of the information. All of its score is in `near`."""
        values = np.column_stack([0 * self._weights, self._weights * self._scales, self._x])
        count = int(codes.max()) + 1
        squares = Near(self._ids, np.ascontiguousarray(values)).shares(codes, count, axes)
        if len(axes):
            # One bend may rest on few clusters, since its prior holds it. The curve's line may not.
            squares[:, self._training.l1 > 0] = np.bincount(codes[self._ids], None, count)[:, None]
        return ClusterSums(np.zeros((count, axes.shape[1])), squares)

    def near(self, level: int, window: bytes) -> Near:
        """Return all the rows of positive weight."""
        pilot, weights = self._pilots[level], self._weights
        values = [weights * pilot.scores, weights * pilot.densities, self._columns(pilot)]
        return Near(self._ids, np.ascontiguousarray(np.column_stack(values)))

    def _pilot(self, k: int, residuals: Floats) -> _Pilot:
        model, weights = self._training.model, self._weights
        in_use = ((model.coef[k] != 0) | (self._training.l1 == 0))[self._free]
        # The core needs a column, even if the fit is a constant.
        used = self._independent(in_use)
        used = used if len(used) else self._independent(~in_use)[:1]
        panel = Panel(
            columns=self._within[used],
            sets=self._pilot_sets,
            response=np.ascontiguousarray(self.data.y[self._ids], np.float64),
            weights=weights,
            frequency=self.frequency,
            taus=[model.levels[k]],
            residuals=residuals[None],
        )
        parts, (near, plain) = _core.smoothed_within(panel, True, self._threads, None)
        found = Smoothed.of_core(parts)
        # The core's columns are ours along its directions, divided by its unit of y.
        along = product(panel.columns.T, found.directions[:, :1])
        spread = float(np.abs(along).max() / np.abs(Near(**plain).values[:, 2]).max())
        terms = Near(**near).values[:, :2].T / weights if found.levels[0] else np.empty((2, 0))
        return _Pilot(found, used, spread, *terms)

    def _independent(self, wanted: Mask) -> Integers:
        """Return the positions of as many of these columns as vary, and span the others."""
        from scipy.linalg import qr

        positions = np.flatnonzero(wanted)
        positions = positions[np.ptp(self._within[positions], axis=1) > 0]
        if not len(positions):
            return np.empty(0, np.int64)
        columns = unit_rows(self._within[positions] * np.sqrt(self._weights))[0]
        triangle, order = qr(triangle_of(columns.T), mode="r", pivoting=True)
        rank = np.count_nonzero(np.abs(np.diag(triangle)) > _DEPENDENT)
        return np.array(sorted(positions[order[:rank]]), np.int64)

    def _columns(self, pilot: _Pilot) -> Floats:
        """Return rows x coordinates, less any effects under this level's densities."""
        if not self._sets:
            return self._x
        weights = self._weights * (pilot.densities + _LEAST_DENSITY * pilot.densities.mean())
        return partial_out(self._sets, weights, self._x.T.copy(), self._threads).T

    def _level(self, k: int, directions: Floats, design_effect: float) -> SmoothedLevel | None:
        pilot, training = self._pilots[k], self._training
        if (own := pilot.found.levels[0]) is None:
            return None
        tau, x = training.model.levels[k], self._columns(pilot)
        weights, scales, scores = self._weights, self._scales, pilot.scores
        phi = design_effect * tau * (1 - tau) * own.sparsity
        sizes = np.abs(training.model.coef[k, self._free]) / pilot.spread
        hessian = _gram(x, weights * pilot.densities)

        def stand_in(penalties: Floats) -> Floats:
            return _gram(penalties[:, None] * self._whitening, 1 / (penalties * sizes + phi))

        noise = np.sqrt(design_effect * tau * (1 - tau) * weights.sum())
        fitted = stand_in(np.minimum(self._penalties, _RIGID * noise))
        solved = np.linalg.solve(hessian + fitted, hessian)
        influence = product(self._whitening, np.asarray(solved, np.float64))
        training.edf[k] = self._widened((influence * self._triangle.T).sum(axis=1))

        penalty = stand_in(np.minimum(self._penalties, _STIFFEST * noise))
        inverse = np.asarray(np.linalg.inv(hessian + penalty), np.float64)
        # The mean square of a row's score, given its smoothed one.
        squares = scales * (tau * tau + (1 - 2 * tau) * (tau - scores))
        variance = _gram(x, weights * squares)

        # The pilot's shift, and what ties on the fit add, are in its own coordinates.
        moves = pilot.found.directions / pilot.spread
        link = product(product(moves.T, self._within[pilot.used] * weights), x)
        # How overlapping terms share a curve is a convention of the penalty, and so no error.
        prior = penalty - _along(penalty, self._unseen) + _along(penalty, self._unseen_in_terms)
        heap = phi * prior + product(link.T, product(own.heap, link))
        units = unit_rows(directions)[0]
        axes = product(units, inverse)
        axes /= np.sqrt(_or_one((axes * units).sum(axis=1)))[:, None]
        shares = product(x, axes.T) ** 2
        totals = _or_one((product(axes, variance + heap) * axes).sum(axis=1))
        return own._replace(
            inverse=inverse,
            variance=variance,
            smoothing=_gram(x, weights * scales * (tau - scores) * (1 - tau + scores)),
            shift=own.shift @ link,
            heap=heap,
            rival=own.rival @ link,
            axes=axes,
            bread_noise=_gram(shares, weights * scales * pilot.densities**2),
            meat_noise=_gram(shares / totals, weights * scales * squares**2),
        )

    def _lone(self) -> Mask:
        """Return the mask of the coefficients that depend on a row of leverage 1."""
        # A row's leverage in its largest effect is a lower bound on that in all of them.
        shares = [1 / np.bincount(codes, self._weights)[codes] for codes in self._sets]
        leverages = (self._x * self._x).sum(axis=1) + (np.max(shares, axis=0) if shares else 0)
        rows = self._x[self._scales * leverages > _LONE]
        moved = np.abs(product(unit_rows(self._whitening)[0], rows.T)) > _DEPENDENT
        return self._widened(np.asarray(moved.any(axis=1))) > 0

    def _widened(self, values: Floats) -> Floats:
        """Return a row for every coefficient, from one for each that is not aliased."""
        out = np.zeros((len(self._free), *values.shape[1:]))
        out[self._free] = values
        return out


def _gram(rows: Floats, weights: Floats) -> Floats:
    return product(rows.T * weights, rows)


def _design_effect(level: SmoothedLevel, products: list[Floats]) -> float:
    """Return how many times the scores' sum varies as much as if the rows were independent."""
    dependent = max((level.inverse * (own + level.smoothing)).sum() for own in products)
    return max(float(dependent / (level.inverse * level.variance).sum()), 1.0)


def _unseen(gram: Floats, span: Floats) -> Floats:
    """Return as columns the directions within a span that change the fit at no row."""
    basis = np.asarray(np.linalg.qr(span)[0], np.float64)
    values, vectors = eigh(product(basis.T, product(gram, basis)))
    return product(basis, vectors[:, values < _UNSEEN])


def _along(penalty: Floats, directions: Floats) -> Floats:
    """Return the part ``P N (N'PN)^-1 N'P`` of a penalty that lies along some directions."""
    pulls = product(penalty, directions)
    return np.asarray(pulls @ np.linalg.solve(product(directions.T, pulls), pulls.T))


def _or_one(values: Floats) -> Floats:
    return np.where(values > 0, values, 1.0)
