"""What an exact solve gives beside the coefficients: its loss, its proof and its effort."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._input.data import Data
from taufit._memory import allocate
from taufit._quantile.display import read_only
from taufit._quantile.goodness import Totals, log_likelihood, null_losses, totals
from taufit._quantile.model import LinearModel
from taufit._report.subject import response_name

# What the core reports for each level, and the position of each field in it.
Record = tuple[float, bool, list[int], int, int, int, int, int]
_LOSS, _UNIQUE, BASIS, _PIVOTS, _ITERATIONS, PASSES, _SAMPLE_SIZE, _BAND_SIZE = range(8)


class SolvedModel(LinearModel):
    """A linear model at a vertex, with the training rows from which the rest follows on demand."""

    # For the goodness of fit, from the training rows on first use.
    _totals: Totals | None = None
    _null_losses: list[float] | None = None

    def __init__(
        self,
        data: Data,
        levels: list[float],
        single: bool,
        intercept: bool,
        threads: int | None,
        solution: tuple[NDArray[np.float64], list[int], str, list[Record], _core.Proof],
    ) -> None:
        # This runs in every fit, however small, so all that can wait is left to the properties.
        self._coef, self._aliased, self._method, self._records, proof = solution
        self._training: tuple[Data, _core.Proof] | None = (data, proof)
        self._by_row: dict[str, NDArray[np.float64]] = {}
        self._rows = data.x.rows
        self._column_names = data.x.names
        self._response = response_name(data.given_y)
        self._levels = levels
        self._single = single
        self._intercept = intercept
        self._threads = threads

    @property
    def loss(self) -> Any:
        """The weighted sum of check losses, as a float."""
        return self._field(_LOSS)

    @property
    def r1(self) -> Any:
        """Koenker and Machado's R1: 1 - loss / the loss of an intercept alone; NaN if that is 0."""
        self._measure("r1")
        null = np.array(self._null_losses)
        return self._each_level((1 - self._losses / np.where(null > 0, null, np.nan)).tolist())

    @property
    def loglik(self) -> Any:
        """The asymmetric Laplace log-likelihood, at the best scale.

        Weights are rescaled to a mean of 1 over the rows where they are positive.
        """
        return self._each_level(self._log_likelihood("loglik")[0].tolist())

    @property
    def aic(self) -> Any:
        """-2 loglik + 2 p, where p counts the coefficients that are not aliased."""
        loglik, _ = self._log_likelihood("aic")
        return self._each_level((2 * self._rank - 2 * loglik).tolist())

    @property
    def bic(self) -> Any:
        """-2 loglik + p log n, where n counts the rows of positive weight."""
        loglik, rows = self._log_likelihood("bic")
        return self._each_level((self._rank * np.log(rows) - 2 * loglik).tolist())

    @property
    def kept(self) -> NDArray[np.intp]:
        """The position in the data of each row fitted, of shape (n,)."""
        if not self._incomplete_rows:
            return read_only(np.arange(self._rows))
        self._training_rows("kept")
        assert self._source is not None
        return read_only(np.asarray(self._source.rows).view())

    @property
    def unique(self) -> Any:
        """Whether no other coefficients have the same loss, aliased ones apart; a bool."""
        return self._field(_UNIQUE)

    @property
    def basis(self) -> NDArray[np.intp]:
        """The positions of the rows that define the fit, sorted; one for each free coefficient."""
        return self._view(np.array([record[BASIS] for record in self._records], dtype=np.intp))

    @property
    def residuals(self) -> NDArray[np.float64]:
        """The residuals, of shape (n,); exactly 0 on the basis, and where 0 but for rounding."""
        return self._from_training("residuals")

    @property
    def dual(self) -> NDArray[np.float64]:
        """The proof, of shape (n,): d with X'd = 0, w (tau - 1) <= d <= w tau and y'd = loss."""
        return self._from_training("dual")

    @property
    def method(self) -> str:
        """The method used: "br", "fn" or "pfn"."""
        return self._method

    @property
    def pivots(self) -> Any:
        """The number of simplex pivots."""
        return self._field(_PIVOTS)

    @property
    def iterations(self) -> Any:
        """The number of Newton iterations."""
        return self._field(_ITERATIONS)

    @property
    def passes(self) -> Any:
        """The number of passes over all the rows."""
        return self._field(PASSES)

    @property
    def sample_size(self) -> Any:
        """The number of rows in the subsample that preprocessing fitted first."""
        return self._field(_SAMPLE_SIZE)

    @property
    def band_size(self) -> Any:
        """The number of rows that preprocessing kept in its band."""
        return self._field(_BAND_SIZE)

    def __getstate__(self) -> dict[str, Any]:
        # If the rows have changed, the model is still good, and only its goodness of fit is lost.
        with suppress(ValueError):
            self._measure("r1")
        return {**self.__dict__, "_training": None, "_source": None, "_by_row": {}}

    @property
    def _losses(self) -> NDArray[np.float64]:
        return np.array([record[_LOSS] for record in self._records])

    def _measure(self, what: str) -> Totals:
        if self._totals is None:
            data = self._unchanged_rows(what)
            self._null_losses = null_losses(data, self._levels, self._threads)
            self._totals = totals(data)
        return self._totals

    def _log_likelihood(self, what: str) -> tuple[NDArray[np.float64], int]:
        counts = self._measure(what)
        return log_likelihood(self._losses, self._levels, counts), counts.rows

    def _field(self, position: int) -> Any:
        return self._each_level([record[position] for record in self._records])

    def _training_rows(self, what: str) -> tuple[Data, _core.Proof]:
        if self._training is None:
            raise ValueError(
                f"fit.{what} needs the training rows, which a pickled fit does not hold, nor "
                "one from JSON; save the result itself, or fit again"
            )
        return self._training

    def _unchanged_rows(self, what: str) -> Data:
        data, proof = self._training_rows(what)
        proof.require_unchanged(data.x.values, data.y, data.weights, self._threads)
        return data

    def _from_training(self, what: str) -> NDArray[np.float64]:
        if what not in self._by_row:
            data, proof = self._training_rows(what)
            out = allocate((len(self._levels), self._rows), f"fit.{what}")
            fill = proof.residuals if what == "residuals" else proof.dual
            fill(data.x.values, data.y, data.weights, out, self._threads)
            self._by_row[what] = out
        return self._view(self._by_row[what])
