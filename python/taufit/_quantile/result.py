"""The result of a quantile regression."""

from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._inference.methods import summarize
from taufit._inference.summary import Summary
from taufit._inference.sums import Sums
from taufit._input.data import Data
from taufit._input.labels import Codes, Encoded
from taufit._memory import allocate
from taufit._quantile.bootstrap import Bootstrap, resample
from taufit._quantile.display import aligned, read_only
from taufit._quantile.goodness import Totals, log_likelihood, null_losses, totals
from taufit._quantile.model import LinearModel
from taufit._quantile.saved import load, save
from taufit._report.curves import plot_curves
from taufit._saved import from_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# What the core reports for each level, and the position of each field in it.
Record = tuple[float, bool, list[int], int, int, int, int, int]
_LOSS, _UNIQUE, _BASIS, _PIVOTS, _ITERATIONS, PASSES, _SAMPLE_SIZE, _BAND_SIZE = range(8)


class QuantileFit(LinearModel):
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

    # For the goodness of fit, from the training rows on first use.
    _totals: Totals | None = None
    _null_losses: list[float] | None = None
    # Whether the weights give all residuals about one spread, which suits a narrow kernel.
    _equalised = False
    _sums = Sums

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
        return self._view(np.array([record[_BASIS] for record in self._records], dtype=np.intp))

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

    def summary(
        self,
        se: str | None = None,
        cluster: Any = None,
        level: float = 0.95,
        *,
        bandwidth: str | None = None,
        weight_type: str = "sampling",
        iid: bool | None = None,
        draws: int | None = None,
        kind: str | None = None,
        seed: "int | np.random.Generator | None" = None,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> Summary:
        """Estimate standard errors, confidence intervals and p-values.

        Parameters
        ----------
        se : {"nid", "iid", "ker", "rank", "boot"}, optional
            A sandwich with densities from two refits; one density for all rows; a sandwich with a
            kernel density; inversion of the rank-score test; or the bootstrap. The default is
            "nid", or "ker" for unweighted clusters and for dummies of many small groups.
        cluster : array-like of shape (n,), or two of them, optional
            Labels of groups whose rows may be dependent. A fit from `rq` takes column names too.
        level : float, default 0.95
            The confidence level.
        bandwidth : {"hall-sheather", "bofinger"}, default "hall-sheather"
            For "nid", "iid" and "ker".
        weight_type : {"sampling", "frequency"}, default "sampling"
            Whether a weighted row is one observation, as in a survey, or that many.
        iid : bool, default True
            For "rank": whether all rows are taken to have the same spread.
        draws, kind, seed : optional
            For "boot", as in `bootstrap`.
        threads, progress : optional
            As in `bootstrap`.

        Raises
        ------
        ValueError
            If an option does not apply to the method, the training arrays have changed, or the
            fit was unpickled.

        Warns
        -----
        InferenceWarning
            If errors cannot be estimated. They are NaN, and ``notes`` says why.

        Examples
        --------
        >>> import taufit as tf
        >>> engel = tf.datasets.load_engel()
        >>> summary = tf.quantile_regression(engel.data, engel.target).summary("ker")
        >>> summary.lower.round(3).tolist(), summary.upper.round(3).tolist()
        ([21.952, 0.487], [141.012, 0.634])
        """
        options = {"bandwidth": bandwidth, "iid": iid, "draws": draws, "kind": kind, "seed": seed}
        return summarize(
            self, se, level, weight_type, threads, progress, cluster=cluster, **options
        )

    def bootstrap(
        self,
        draws: int = 200,
        kind: str = "exponential",
        cluster: Any = None,
        seed: "int | np.random.Generator | None" = None,
        *,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> Bootstrap:
        """Refit on random perturbations of the training rows. All levels share each draw.

        Parameters
        ----------
        draws : int, default 200
            At least 2.
        kind : {"exponential", "pairs", "wild", "gradient", "multiplier"}, default "exponential"
            Random weights; resampling with replacement; random residuals on the fixed design;
            Hagemann's wild gradient, for few clusters; or a linear approximation without refits.
            Each draw of the first four is an exact optimum.
        cluster : array-like or str, optional
            A label for each row of the data or, after `rq`, a column's name. Rows with one label
            are perturbed together. Not for "wild".
        seed : int or numpy.random.Generator, optional
            The same seed gives the same bits on any number of threads. By default a new one is
            chosen, and kept in the result.
        threads : int, optional
            The most threads to use. The default is that of the fit.
        progress : bool, optional
            Whether to show a progress bar. By default, long work in a terminal or notebook does.

        Returns
        -------
        Bootstrap
            With ``draws``, ``std_err``, ``cov`` and ``interval(level)``.

        Raises
        ------
        ValueError
            If the training arrays have changed, or the fit was unpickled.

        Warns
        -----
        BootstrapWarning
            If draws lose rank ("pairs") or are unbounded ("gradient"). They are NaN.

        Examples
        --------
        >>> import taufit as tf
        >>> engel = tf.datasets.load_engel()
        >>> boot = tf.quantile_regression(engel.data, engel.target).bootstrap(1000, seed=1)
        >>> boot.draws.shape, boot.std_err[1].round(2).item()
        ((1000, 2), 0.04)
        """
        return resample(self, draws, kind, cluster, seed, threads, progress)

    def plot(
        self,
        terms: Any = None,
        *,
        band: str | None = "pointwise",
        least_squares: bool = True,
        ax: Any = None,
        **options: Any,
    ) -> NDArray[Any]:
        """Draw each coefficient against tau: `Summary.plot` of ``summary(**options)``."""
        return self.summary(**options).plot(terms, band=band, least_squares=least_squares, ax=ax)

    def plot_curves(
        self,
        x: str | int | None = None,
        *,
        at: Mapping[Any, Any] | None = None,
        points: bool = True,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw the fitted quantiles against one variable. This needs the ``plot`` extra.

        Parameters
        ----------
        x : str or int, optional
            A variable of the formula, or else a column of X by name or position. It may be left
            out if there is only one.
        at : dict, optional
            Values for other variables. The rest are held at their median or commonest level.
        points : bool, default True
            Whether to draw the training rows too, or a sample of 20,000 of them.
        ax : matplotlib.axes.Axes, optional
            By default, the axes of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        return plot_curves(self, x, at, points, ax)

    def to_json(self) -> str:
        """Return the model as JSON text, from which `from_json` restores every bit.

        Like a pickle, it holds no training rows.

        Raises
        ------
        ValueError
            If a term of the formula uses something that `from_json` would not run.

        Examples
        --------
        >>> import taufit as tf
        >>> fit = tf.rq("y ~ log(x)", {"x": [1, 10, 100], "y": [1, 2, 3]})
        >>> tf.QuantileFit.from_json(fit.to_json()).predict({"x": [1000]}).round(6)
        array([4.])
        """
        return save(self.__getstate__())

    @classmethod
    def from_json(cls, text: str | bytes, *, context: Mapping[str, Any] | None = None) -> Self:
        """Return the fit that `to_json` saved, or raise a ValueError that says what is wrong.

        Neither loading nor predicting runs any code but known functions and those in ``context``.

        Parameters
        ----------
        text : str or bytes
        context : dict, optional
            Your own functions that the formula calls, by name.
        """
        from taufit._restricted import result as restricted_result
        from taufit._sparse import result as sparse_result

        kinds = {
            restricted_result.FORMAT: restricted_result.RestrictedFit.from_json,
            sparse_result.FORMAT: sparse_result.SparseFit.from_json,
        }
        if isinstance(state := from_text(text), dict) and str(state.get("format")) in kinds:
            return cast("Self", kinds[state["format"]](text, context=context))
        fit = cls.__new__(cls)
        fit.__dict__.update(load(text, context), _training=None, _by_row={}, _threads=None)
        return fit

    def __repr__(self) -> str:
        unique = [record[_UNIQUE] for record in self._records]
        table = self._printed({"loss": (self._losses, ".6g"), "unique": (unique, "")})
        title = f"QuantileFit: {self._rows:,} rows"
        title += f" ({self._incomplete_rows:,} incomplete dropped)" * bool(self._incomplete_rows)
        title += f", method {self._method!r}"
        return "\n".join([title, *filter(None, [self.formula]), *aligned(table)])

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

    def _draw(
        self,
        scheme: tuple[str, Codes | None, int],
        out: NDArray[np.float64],
        threads: int | None,
        report: "_core.Progress",
    ) -> tuple[int, int]:
        """Fill ``out`` with draws of a kind, clusters and seed. Count the two sorts of failure."""
        data, proof = self._training_rows("bootstrap")
        rows = data.x.values, data.y, data.weights
        return _core.bootstrap(proof, *rows, *scheme, out, threads, report)

    def _row_labels(self, value: Any, name: str) -> Encoded:
        """Return `as_labels` of one variable, such as a cluster, for the training rows."""
        return self._labels_of(self._training_rows(name)[0], value, name)

    def _from_training(self, what: str) -> NDArray[np.float64]:
        if what not in self._by_row:
            data, proof = self._training_rows(what)
            out = allocate((len(self._levels), self._rows), f"fit.{what}")
            fill = proof.residuals if what == "residuals" else proof.dual
            fill(data.x.values, data.y, data.weights, out, self._threads)
            self._by_row[what] = out
        return self._view(self._by_row[what])
