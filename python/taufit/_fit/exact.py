"""The result of an exact quantile regression: a linear fit with its loss, proof and effort."""

from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._base.display import read_only
from taufit._base.public import public
from taufit._base.records import require_shape
from taufit._base.types import Floats
from taufit._fit.linear import LinearFit
from taufit._model.model import Model
from taufit._model.penalty import TITLES, Reweighting, as_kind, penalty_values
from taufit._training.base import Training


class Vertex(NamedTuple):
    """What a solver reports for one level; `QuantileFit` describes each field."""

    loss: float
    unique: bool
    basis: list[int]
    pivots: int
    iterations: int
    passes: int
    sample_size: int
    band_size: int

    @classmethod
    def of(cls, level: "Vertex | _core.Vertex") -> "Vertex":
        """Return a copy of the core's record."""
        return cls._make(getattr(level, field) for field in cls._fields)


class Solution(NamedTuple):
    """How a model was solved. The core's `Fitted` has the same fields, and may stand for it."""

    method: str
    levels: list[Vertex] | list[_core.Vertex]
    # The penalty on each column of X, if there is any.
    l1: Floats | None = None


@public
class QuantileFit(LinearFit):
    """An exact quantile regression, as `quantile_regression` and `rq` return it.

    Shapes are given for one level, with p coefficients and n rows. If ``tau`` was a sequence of
    k levels, the results that depend on the level gain a leading axis of length k.

    A fit cannot be changed, and its arrays are read-only. It refers to the training arrays, from
    which `residuals` and `dual` are computed on first use. A pickle leaves those rows out.

    Examples
    --------
    >>> import taufit as tf
    >>> engel = tf.datasets.load_engel()
    >>> fit = tf.quantile_regression(engel.data, engel.target, 0.9)
    >>> fit.names, fit.coef.round(3).tolist()
    (['Intercept', 'x0'], [67.351, 0.686])
    >>> fit.residuals[fit.basis]
    array([0., 0.])
    """

    _saved: ClassVar = {"solution": Solution, "reweighting": Reweighting | None}
    _solution: "Solution | _core.Fitted[Any]"
    _reweighting: Reweighting | None = None

    def __init__(
        self, model: Model, training: Training, solution: "Solution | _core.Fitted[Any]"
    ) -> None:
        # This runs in every fit, however small, so all that can wait is left to the properties.
        own = self.__dict__
        own["_model"], own["_training"], own["_solution"] = model, training, solution

    @property
    def loss(self) -> Any:
        """The weighted sum of check losses, as a float. It leaves out any penalty."""
        return self._of_vertices("loss")

    @property
    def l1(self) -> Floats:
        """The penalty on each column of X, of shape (p,) less the intercept."""
        l1 = self._solution.l1
        return read_only(np.zeros(self._model.schema.width) if l1 is None else l1.view())

    @property
    def penalty_kind(self) -> str:
        """The argument ``penalty``: "lasso", "scad", "mcp" or "adaptive"."""
        return "lasso" if self._reweighting is None else self._reweighting.kind

    @property
    def weighted_l1(self) -> Floats:
        """The `l1` of the lasso that the fit solves exactly, and that `dual` proves, by level.

        For SCAD and MCP it is the penalty's derivative at each slope. For the adaptive lasso it is
        ``l1 / abs(pilot)``, which is infinite for a column that the pilot left out.
        """
        if self._reweighting is None:
            return self._model.by_level(np.tile(self.l1, (len(self._model.coef), 1)))
        return self._model.by_level(self._reweighting.l1)

    @property
    def penalty(self) -> Any:
        """The penalty's value, which for the lasso is ``sum(l1 * abs(slopes))``.

        The objective is this plus the weighted mean loss.
        """
        slopes, kind = self._model.coef[:, self._model.schema.intercept :], self.penalty_kind
        l1 = self.weighted_l1 if kind == "adaptive" else self.l1
        return self._model.each_level(penalty_values(kind, l1, slopes).tolist())

    @property
    def r1(self) -> Any:
        """Koenker and Machado's R1: 1 - loss / the loss of an intercept alone; NaN if that is 0."""
        return self._model.each_level(self._training.goodness("fit.r1").r1(self._losses_for_r1))

    @property
    def loglik(self) -> Any:
        """The asymmetric Laplace log-likelihood, at the best scale.

        Weights are rescaled to a mean of 1 over the rows where they are positive.
        """
        return self._model.each_level(self._log_likelihood("fit.loglik").tolist())

    @property
    def aic(self) -> Any:
        """-2 loglik + 2 p, where p counts the coefficients and effects that are free.

        Those that are aliased, held by a limit, or 0 under a penalty are not.
        """
        return self._criterion("fit.aic", 2.0)

    @property
    def bic(self) -> Any:
        """-2 loglik + p log n, with p as in `aic`, where n counts the rows of positive weight."""
        return self._criterion("fit.bic", np.log(self._training.goodness("fit.bic").rows))

    @property
    def kept(self) -> NDArray[np.intp]:
        """The position in the data of each row fitted, of shape (n,)."""
        return self._training.kept() if self.incomplete_rows else read_only(np.arange(self.rows))

    @property
    def unique(self) -> Any:
        """Whether no other coefficients have the same loss, aliased ones apart; a bool."""
        return self._of_vertices("unique")

    @property
    def basis(self) -> Any:
        """The positions of the rows that define the fit, sorted; one for each free coefficient.

        Under a penalty or limits their number varies, so several levels make a tuple.
        """
        rows = [read_only(np.array(level.basis, np.intp)) for level in self._solution.levels]
        if self._model.single:
            return rows[0]
        return tuple(rows) if self._basis_varies else read_only(np.array(rows))

    @property
    def residuals(self) -> Any:
        """The residuals, of shape (n,); exactly 0 on the basis, and where 0 but for rounding.

        On Dask they are a lazy collection, with the index and the partitions of y.
        """
        return self._training.residuals()

    @property
    def dual(self) -> Floats:
        """The proof, of shape (n,): d with X'd = 0, w (tau - 1) <= d <= w tau and y'd = loss."""
        return self._training.dual()

    @property
    def method(self) -> str:
        """The method used: "br", "fn" or "pfn"."""
        return self._solution.method

    @property
    def pivots(self) -> Any:
        """The number of simplex pivots."""
        return self._of_vertices("pivots")

    @property
    def iterations(self) -> Any:
        """The number of Newton iterations."""
        return self._of_vertices("iterations")

    @property
    def passes(self) -> Any:
        """The number of passes over all the rows."""
        return self._of_vertices("passes")

    @property
    def sample_size(self) -> Any:
        """The number of rows in the subsample that preprocessing fitted first."""
        return self._of_vertices("sample_size")

    @property
    def band_size(self) -> Any:
        """The number of rows that preprocessing kept in its band."""
        return self._of_vertices("band_size")

    @property
    def _losses_for_r1(self) -> list[float]:
        return [level.loss for level in self._solution.levels]

    @property
    def _basis_varies(self) -> bool:
        return bool(self.l1.any())

    def _no_inference(self) -> str | None:
        if self._solution.l1 is None or not self._solution.l1.any():
            return None
        return (
            "for a fit with l1: the penalty shrinks and selects, so the usual standard errors do "
            "not hold. Refit without l1 on the chosen columns (fit.coef != 0), ideally on rows "
            "that were not used to choose them"
        )

    def _printed_facts(self) -> list[str]:
        penalty = f"with {TITLES[self.penalty_kind]} penalty"
        return [f"method {self.method!r}"] + [penalty] * bool(self.l1.any())

    def _printed_rows(self) -> dict[str, list[Any]]:
        unique = [bool(level.unique) for level in self._solution.levels]
        return {"loss": self._losses_for_r1, "unique": unique}

    def _check(self) -> None:
        count, goodness = len(self._model.levels), self._training.known_goodness
        if len(self._solution.levels) != count or (goodness and len(goodness.null_losses) != count):
            raise ValueError("levels, null_losses and tau differ in length")
        require_shape(self.l1, (self._model.schema.width,), "l1")
        if self._reweighting is not None:
            as_kind(self._reweighting.kind)
            require_shape(self._reweighting.l1, (count, len(self.l1)), "the reweighted l1")

    def _of_vertices(self, field: str) -> Any:
        return self._model.each_level([getattr(level, field) for level in self._solution.levels])

    def _log_likelihood(self, what: str) -> Floats:
        rows, weight, _ = self._training.goodness(what)
        return log_likelihood(np.array(self._losses_for_r1), self._model.levels, rows, weight)

    def _criterion(self, what: str, price: float) -> Any:
        model = self._model
        free = np.array([len(level.basis) for level in self._solution.levels])
        if self.l1.any() and not model.effects:
            free = np.minimum(free, np.count_nonzero(model.coef, axis=1))
        return model.each_level((price * free - 2 * self._log_likelihood(what)).tolist())


class SolvedParts(NamedTuple):
    """What a `QuantileFit` is made of."""

    model: Model
    training: Training
    solution: "Solution | _core.Fitted[Any]"


def solved_parts(fit: QuantileFit) -> SolvedParts:
    """Return the parts of a fit, for an estimator that builds another from them."""
    return SolvedParts(fit._model, fit._training, fit._solution)  # noqa: SLF001


def mark_reweighted(fit: QuantileFit, reweighting: Reweighting) -> QuantileFit:
    """Record in a new fit that weighted lassos led to it, and return it."""
    vars(fit).update(_reweighting=reweighting)
    return fit


def log_likelihood(losses: Floats, levels: list[float], rows: int, weight: float) -> Floats:
    """Return n (log(tau (1 - tau)) - 1 - log(mean loss)), which is infinite for a perfect fit."""
    tau = np.array(levels)
    with np.errstate(divide="ignore"):
        return np.asarray(rows * (np.log(tau * (1 - tau)) - 1 - np.log(losses / weight)))
