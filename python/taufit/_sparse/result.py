"""The result of a fit with fixed effects or a sparse X."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self, cast

import numpy as np

from taufit import _core
from taufit._input.data import Data, Table, require_same_index
from taufit._input.labels import Codes, find_labels
from taufit._memory import allocate
from taufit._quantile.display import read_only
from taufit._quantile.prediction import predict_with_effects, rising_order, with_gaps
from taufit._quantile.result import QuantileFit
from taufit._quantile.saved import load
from taufit._quantile.solved import BASIS
from taufit._report.subject import effects_line
from taufit._restricted.result import require_unpenalised
from taufit._saved import contents, from_text, listed, to_text, typed
from taufit._sparse.effects import Effects, by_argument, label_columns, require_rows, restored
from taufit._sparse.estimable import Integers, restored_keys, undetermined
from taufit._sparse.proof import Floats, SparseProof

FORMAT = "taufit.SparseFit"
_VERSION = 2
_ADDED: dict[str, Any] = {"keys": []}
# Standard errors for a sparse X work on a dense copy, of at most this many entries (1 GiB).
_DENSE_ENTRIES = 2**27
# Up to this many columns, the dense bootstrap of such a copy is the faster.
_DENSE_BOOTSTRAP = 100
# The uses of the training rows that need no dense copy.
_DESCRIPTIVE = frozenset(("residuals", "dual", "kept", "r1", "loglik", "aic", "bic", "cluster"))
_REWEIGHTING = ("exponential", "pairs")


class SparseFit(QuantileFit):
    """The `QuantileFit` of a model with fixed effects or a sparse X.

    With effects there is no intercept: the first set takes the constant, and each later one has a
    weighted mean of 0 over the rows. `basis`, `aic` and `bic` count the effects too.

    Examples
    --------
    >>> import taufit as tf
    >>> data = {"y": [2, 4, 6, 12, 14, 16], "x": [1, 2, 3, 1, 2, 3], "firm": list("aaabbb")}
    >>> fit = tf.rq("y ~ x | firm", data)
    >>> fit.names, fit.coef.tolist(), fit.effects["firm"].values.tolist()
    (['x'], [2.0], [0.0, 10.0])
    >>> fit.predict({"x": [5], "firm": ["b"]})
    array([20.])
    """

    _effects: dict[str, Effects]
    # For each set, the keys that tell which sums of effects are estimable; none if all are.
    _keys: Sequence[Integers] = ()
    # The free coefficients and effects, and the penalty of each column if there is any.
    _parameters: int
    _l1: Floats
    # A dense copy of a sparse X with the proof of its fit, made for inference.
    _dense: tuple[Data, _core.Proof] | None = None

    @property
    def effects(self) -> dict[str, Effects]:
        """Each set of fixed effects by name, in the order given."""
        return dict(self._effects)

    @property
    def l1(self) -> Floats:
        """The penalty on each column of X."""
        return read_only(self._l1.view() if len(self._l1) else np.zeros(self._columns))

    @property
    def penalty(self) -> Any:
        """``sum(l1 * abs(slopes))``. The objective is this plus the weighted mean loss."""
        return self._each_level((np.abs(self._coef[:, self._intercept :]) @ self.l1).tolist())

    @property
    def basis(self) -> Any:
        """The rows that define the fit, sorted. Under a penalty, several levels make a tuple."""
        if self._single or not self._l1.any():
            return super().basis
        return tuple(read_only(np.array(record[BASIS], np.intp)) for record in self._records)

    def predict(self, X: Any, *, absorb: Any = None, rearrange: bool = True) -> Floats:
        """Return the fitted quantiles at the rows of ``X``, as `QuantileFit.predict` does.

        A row is NaN if the fitted rows do not determine the sum of its effects, as for a worker
        and a firm that no chain of rows connects.

        Parameters
        ----------
        X : array-like, data frame or SciPy sparse matrix with m rows
            For a fit from `rq`, a frame with the formula's variables, its effects included.
        absorb : array-like of shape (m,), or several
            The rows' labels, as they were given to the fit. Each must have been fitted.
        rearrange : bool, default True
            Whether each row's predictions are sorted to rise with the level.
        """
        if absorb is not None and (self._encoding or not self._effects):
            reason = "the frame holds the labels" if self._effects else "it has no fixed effects"
            raise ValueError(f"absorb does not apply to this fit: {reason}")
        order = rising_order(self._levels, rearrange)
        if self._encoding:
            x, missing, sets = self._encoding.encode_with_labels(X, "X")
            columns: list[tuple[str | None, Any]] = [
                (n, labels[codes]) for n, codes, labels in sets
            ]
        else:
            x, missing = self._encode(X)
            columns = [] if absorb is None else label_columns(absorb)
        out = np.empty((0, len(self._levels)))
        if x is not None:
            given = None if self._encoding else X
            effects = self._effects_of(columns, ("X", given, x.rows))
            out = predict_with_effects(
                x, self._coef, self._intercept, effects, order, self._threads
            )
            if self._keys:
                out[undetermined(self._keys, [codes for _, codes in effects])] = np.nan
        out = with_gaps(out, missing)
        return out[:, 0] if self._single else out

    def to_json(self) -> str:
        """Return the model as JSON text, as `QuantileFit.to_json` does."""
        state = {
            "format": FORMAT,
            "version": _VERSION,
            "fit": json.loads(super().to_json()),
            "effects": [one._saved() for one in self._effects.values()],
            "keys": [own.tolist() for own in self._keys],
            "parameters": self._parameters,
            "l1": self._l1.tolist(),
        }
        return to_text(state, _ADDED)

    @classmethod
    def from_json(cls, text: str | bytes, *, context: Mapping[str, Any] | None = None) -> Self:
        """Return the fit that `to_json` saved; `QuantileFit.from_json` does so too."""
        names = "fit", "effects", "keys", "parameters", "l1"
        state = contents(from_text(text), "fit", FORMAT, _VERSION, names, _ADDED)
        fit = cls.__new__(cls)
        plain = load(json.dumps(state["fit"]), context, may_be_empty=bool(state["effects"]))
        fit.__dict__.update(plain, _training=None, _by_row={}, _threads=None)
        try:
            effects = [restored(one, fit.tau) for one in listed(state["effects"], dict, "effects")]
            fit._keys = restored_keys(state["keys"], list(map(len, effects)))
            fit._parameters = typed(state["parameters"], int, "parameters")
            fit._l1 = np.array(listed(state["l1"], (float, int), "l1"), np.float64)
            if len(fit._l1) not in (0, fit._columns):
                raise ValueError("l1 and coef differ in length")
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"the saved fit is damaged: {error}") from None
        fit._effects = {one._name: one for one in effects}
        return fit

    def __repr__(self) -> str:
        return "\n".join([super().__repr__(), *effects_line(self._effects)])

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_dense": None}

    @property
    def _rank(self) -> Any:
        if self._l1.any():
            return np.array([np.size(record[BASIS]) for record in self._records])
        return self._parameters

    def _effects_of(
        self, columns: list[tuple[str | None, Any]], rows: tuple[str, Any, int]
    ) -> list[tuple[Floats, Codes]]:
        """Return each set's values, with the position in them of each new row's label."""
        fitted = list(self._effects)
        if len(columns) != len(fitted):
            raise ValueError(
                f"the fit has the fixed effects {fitted}, so predict needs absorb with "
                f"{len(fitted)} column(s) of labels, not {len(columns)}"
            )
        found = []
        for position, ((name, column), own) in enumerate(zip(columns, fitted, strict=True)):
            if name not in (None, own) and own != f"absorb{position}":
                raise ValueError(f"absorb has {name!r} where the fit has {own!r}; pass {fitted}")
            what = own if self._encoding else f"absorb[{own!r}]" if len(fitted) > 1 else "absorb"
            codes = find_labels(column, self._effects[own]._labels, what)
            require_rows(what, column, len(codes), rows)
            found.append((self._effects[own]._values, codes))
        require_same_index(by_argument(columns))
        return found

    def _at_rows(self, X: Any, compute: Callable[[Table], Floats]) -> Floats:
        if self._effects:
            raise ValueError(
                "intervals for predictions are not offered with fixed effects, whose own errors "
                "are not estimated"
            )
        return super()._at_rows(X, compute)

    def _sparse_rows(self, what: str) -> tuple[Data, SparseProof]:
        """Return the training rows, after checking that they are unchanged, and their proof."""
        data, proof = cast("tuple[Data, SparseProof]", super()._training_rows(what))
        proof.require_same(data, self._threads)
        return data, proof

    def _unchanged_rows(self, what: str) -> Data:
        data = self._sparse_rows(what)[0]
        return data if what in _DESCRIPTIVE else self._training_rows(what)[0]

    def _from_training(self, what: str) -> Floats:
        if what not in self._by_row:
            data, proof = self._sparse_rows(what)
            out = allocate((len(self._levels), self._rows), f"fit.{what}")
            (proof.residuals if what == "residuals" else proof.dual)(data, out, self._threads)
            self._by_row[what] = out
        return self._view(self._by_row[what])

    def _training_rows(self, what: str) -> tuple[Data, _core.Proof]:
        if what not in (*_DESCRIPTIVE, "plot_curves"):
            require_unpenalised(self._l1, what)
        if what in _DESCRIPTIVE or (self._effects and what == "summary"):
            return super()._training_rows(what)
        if self._effects:
            raise ValueError(f"{what} is not offered for a fit with fixed effects")
        data = self._sparse_rows(what)[0]
        if self._dense is None:
            if not self._can_be_dense:
                raise ValueError(
                    f"{what} works on a dense copy of a sparse X, of at most {_DENSE_ENTRIES:,} "
                    f"entries and {_core.MAX_COLUMNS:,} coefficients. For standard errors, use "
                    "fit.bootstrap(), which keeps X sparse"
                )
            copy = Data(data.x.dense(), data.given_y, data.weights)
            copy.arguments = data.arguments
            options = self._levels, self._intercept, "auto", None, self._threads
            solution = _core.fit(copy.x.values, copy.y, copy.weights, *options, self._coef)
            if solution[1] != self._aliased and not self._l1.any():
                raise ValueError(f"{what} is not offered here: X has nearly collinear columns")
            self._dense = copy, solution[4]
        return self._dense

    @property
    def _can_be_dense(self) -> bool:
        width = self._coef.shape[1]
        return bool(self._rows * self._columns <= _DENSE_ENTRIES and width <= _core.MAX_COLUMNS)

    def _draw(
        self,
        scheme: tuple[str, Codes | None, int],
        out: Floats,
        threads: int | None,
        report: "_core.Progress",
    ) -> tuple[int, int]:
        require_unpenalised(self._l1, "bootstrap")
        kind = scheme[0]
        quicker = self._columns <= _DENSE_BOOTSTRAP or kind not in _REWEIGHTING
        if not self._effects and self._can_be_dense and quicker:
            return super()._draw(scheme, out, threads, report)
        if kind not in _REWEIGHTING:
            what = "fixed effects" if self._effects else "a sparse X of this size"
            raise ValueError(f"kind={kind!r} is not offered with {what}; use one of {_REWEIGHTING}")
        if not out.size:
            raise ValueError("the model has only fixed effects, so there is no coefficient to draw")
        data, proof = self._sparse_rows("bootstrap")
        draws = allocate((*out.shape[:2], 1 + self._columns), "the draws")
        fitted, flat = (self._levels, len(self._aliased)), draws.reshape(len(out), -1)
        _core.sparse_bootstrap(proof.arrays(data), fitted, scheme, flat, threads, report)
        out[:] = draws[..., 1 - self._intercept :]
        return int(np.isnan(flat[:, 0]).sum()), 0
