"""The result of a penalised, constrained or non-crossing fit."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._input.data import Data
from taufit._quantile.display import read_only
from taufit._quantile.result import QuantileFit
from taufit._quantile.saved import load
from taufit._quantile.solved import BASIS
from taufit._restricted.terms import Floats
from taufit._saved import contents, from_text, listed, to_text, typed

FORMAT = "taufit.RestrictedFit"
_VERSION = 2
# The fields that version 1 lacks, with the values that they have for its files.
_ADDED: dict[str, Any] = {"active": []}
_ACTIVE = np.dtype([("level", np.intp), ("row", np.intp), ("multiplier", np.float64)])
# The uses of the training rows that describe the fit. Any other is inference.
_DESCRIPTIVE = frozenset(("residuals", "dual", "kept", "r1", "loglik", "aic", "bic", "plot_curves"))


class Restriction(NamedTuple):
    """The penalty of each column, whether any limit binds, and the multipliers by level."""

    l1: Floats
    binding: bool
    bounds: Floats
    constraints: Floats
    crossing: Floats
    # The records of `RestrictedFit.active`.
    active: Sequence[tuple[int, int, float]] = ()


class RestrictedFit(QuantileFit):
    """The `QuantileFit` of a model with ``l1``, ``bounds``, ``constraints`` or ``noncrossing``.

    `loss` leaves out the penalty. With d = `dual`, u = `constraint_multipliers`, v =
    `bound_multipliers` and W the total weight, the proof is that ``X'd + A'u + v`` equals
    ``W * l1 * sign(coef)`` where a coefficient is not 0, and is no larger in size where it is.
    Each d is ``w tau`` above the fit, ``w (tau - 1)`` below it, and between those on it.

    Standard errors are refused if there is a penalty or a limit binds.

    Examples
    --------
    >>> import taufit as tf
    >>> from scipy.optimize import Bounds
    >>> engel = tf.datasets.load_engel()
    >>> fit = tf.quantile_regression(engel.data, engel.target, bounds=Bounds(ub=[1e3, 0.5]))
    >>> fit.coef[1].item(), fit.binding, (fit.bound_multipliers < 0).tolist()
    (0.5, True, [False, True])
    """

    _restriction: Restriction
    # The proof of the plain fit, which is this one if nothing binds. Made for inference.
    _plain_proof: _core.Proof | None = None

    @property
    def l1(self) -> Floats:
        """The penalty on each column of X, of shape (p,) less the intercept."""
        return read_only(self._restriction.l1.view())

    @property
    def penalty(self) -> Any:
        """``sum(l1 * abs(slopes))``. The objective is this plus the weighted mean loss."""
        return self._each_level((np.abs(self._coef[:, self._intercept :]) @ self.l1).tolist())

    @property
    def binding(self) -> bool:
        """Whether a bound, a constraint or the order of the levels binds, at any level."""
        return self._restriction.binding

    @property
    def bound_multipliers(self) -> Floats:
        """How fast the summed objective rises with each coefficient's bound, of shape (p,).

        It is positive only at a lower bound, and negative only at an upper one.
        """
        return self._view(self._restriction.bounds)

    @property
    def constraint_multipliers(self) -> Floats:
        """The same for each row of the constraints, in the order given."""
        return self._view(self._restriction.constraints)

    @property
    def crossing_multipliers(self) -> Floats:
        """With ``noncrossing``, the force between neighbouring levels, of shape (k - 1, p).

        With the levels in increasing order, ``X'd[j] = m[j] - m[j - 1]``. Each ``m[j]`` is the
        sum of the rows that `active` lists for level j, times their multipliers.
        """
        return read_only(self._restriction.crossing.view())

    @property
    def active(self) -> NDArray[np.void]:
        """With ``noncrossing``, a record for each order constraint with a positive multiplier.

        With the levels in increasing order, ``level`` and the next touch at the position ``row``,
        and the summed loss falls at the rate ``multiplier`` if they may cross there. One row
        stands for all that have the same X.
        """
        return read_only(np.array(list(self._restriction.active), dtype=_ACTIVE))

    @property
    def dual(self) -> Floats:
        """The rows' part of the proof, of shape (n,); see the class."""
        return super().dual

    @property
    def basis(self) -> Any:
        """The rows that define the fit, sorted. Their number varies, so levels make a tuple."""
        rows = [read_only(np.array(record[BASIS], dtype=np.intp)) for record in self._records]
        return rows[0] if self._single else tuple(rows)

    @property
    def aic(self) -> Any:
        """-2 loglik + 2 p, where p counts the coefficients neither 0 nor held by a limit."""
        loglik, _ = self._log_likelihood("aic")
        return self._each_level((2 * self._free - 2 * loglik).tolist())

    @property
    def bic(self) -> Any:
        """-2 loglik + p log n, with p as in `aic`."""
        loglik, rows = self._log_likelihood("bic")
        return self._each_level((self._free * np.log(rows) - 2 * loglik).tolist())

    def to_json(self) -> str:
        """Return the model as JSON text, as `QuantileFit.to_json` does."""
        parts = {
            name: np.asarray(part).tolist() for name, part in self._restriction._asdict().items()
        }
        parts["active"] = [list(record) for record in self._restriction.active]
        state = {"format": FORMAT, "version": _VERSION, "fit": json.loads(super().to_json())}
        return to_text(state | parts, _ADDED)

    @classmethod
    def from_json(cls, text: str | bytes, *, context: Mapping[str, Any] | None = None) -> Self:
        """Return the fit that `to_json` saved; `QuantileFit.from_json` does so too."""
        names = ("fit", *Restriction._fields)
        state = contents(from_text(text), "fit", FORMAT, _VERSION, names, _ADDED)
        fit = cls.__new__(cls)
        plain = load(json.dumps(state["fit"]), context)
        fit.__dict__.update(plain, _training=None, _by_row={}, _threads=None)
        try:
            fit._restriction = _restored(state, fit._coef.shape, fit._columns)
        except (ValueError, OverflowError) as error:
            raise ValueError(f"the saved fit is damaged: {error}") from None
        return fit

    def __repr__(self) -> str:
        title, rest = super().__repr__().split("\n", 1)
        notes = ["with an l1 penalty"] * bool(self.l1.any()) + [
            "with binding limits"
        ] * self.binding
        return ", ".join([title, *notes]) + "\n" + rest

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_plain_proof": None}

    @property
    def _free(self) -> NDArray[np.intp]:
        fitted = np.array([np.size(record[BASIS]) for record in self._records])
        return np.minimum(fitted, np.count_nonzero(self._coef, axis=1)) if self.l1.any() else fitted

    def _training_rows(self, what: str) -> tuple[Data, _core.Proof]:
        if what in _DESCRIPTIVE:
            return super()._training_rows(what)
        require_unpenalised(self.l1, what)
        if self.binding and len(self._restriction.crossing):
            raise ValueError(
                f"{what} is not offered where noncrossing binds, since the usual standard errors "
                "do not hold there. Refit without noncrossing: if the true quantiles do not touch, "
                "the separate fits have the same limiting distribution"
            )
        if self.binding:
            raise ValueError(
                f"{what} is not offered where bounds or constraints bind, since the usual standard "
                "errors do not hold there. Refit without them, or substitute the binding ones into "
                "the model and refit on the columns that are left"
            )
        data, proof = super()._training_rows(what)
        if self._plain_proof is None:
            rows = data.x.values, data.y, data.weights
            proof.require_unchanged(*rows, self._threads)
            plain = _core.fit(*rows, self._levels, self._intercept, "auto", None, self._threads)
            if plain[1] != self._aliased or not np.allclose(
                plain[0], self._coef, rtol=1e-8, atol=0
            ):
                raise ValueError(
                    f"{what} is not offered here: the limits choose among several optima. "
                    "Refit without them"
                )
            self._plain_proof = plain[4]
        return data, self._plain_proof


def _restored(state: dict[str, Any], shape: tuple[int, ...], columns: int) -> Restriction:
    def matrix(name: str) -> Floats:
        rows = [listed(row, (float, int), name) for row in listed(state[name], list, name)]
        return np.array(rows, dtype=np.float64) if rows else np.empty((0, shape[1]))

    l1 = np.array(listed(state["l1"], (float, int), "l1"), dtype=np.float64)
    bounds, constraints, crossing = map(matrix, ("bounds", "constraints", "crossing"))
    if (len(l1), bounds.shape, len(constraints)) != (columns, shape, shape[0]):
        raise ValueError("l1 and the multipliers do not match coef")
    active = [
        (typed(level, int, "a level"), typed(row, int, "a row"), typed(size, float, "a multiplier"))
        for level, row, size in listed(state["active"], list, "active")
    ]
    if not all(0 <= level < len(crossing) and 0 <= row < 2**63 for level, row, _ in active):
        raise ValueError("active names a level or a row that cannot exist")
    binding = typed(state["binding"], bool, "binding")
    return Restriction(l1, binding, bounds, constraints, crossing, active)


def require_unpenalised(l1: Floats, what: str) -> None:
    """Raise if there is a penalty, under which ``what`` would not be valid inference."""
    if l1.any():
        raise ValueError(
            f"{what} is not offered for a fit with l1: the penalty shrinks and selects, so the "
            "usual standard errors do not hold. Refit without l1 on the chosen columns "
            "(fit.coef != 0), ideally on rows that were not used to choose them"
        )
