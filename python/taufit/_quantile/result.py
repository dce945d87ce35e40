"""The result of a quantile regression, and what can be done with it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._inference.methods import summarize
from taufit._inference.summary import Summary
from taufit._inference.sums import Sums
from taufit._input.labels import Codes, Encoded
from taufit._quantile.bootstrap import Bootstrap, resample
from taufit._quantile.display import aligned
from taufit._quantile.saved import load, save
from taufit._quantile.solved import SolvedModel
from taufit._report.curves import plot_curves
from taufit._saved import from_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class QuantileFit(SolvedModel):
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

    # Whether the weights give all residuals about one spread, which suits a narrow kernel.
    _equalised = False
    _sums = Sums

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
            "nid", or "ker" for unweighted clusters and for dummies of many small groups. Where the
            refits cross, the default alone caps their densities by a kernel estimate.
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
        unique = np.atleast_1d(self.unique).tolist()
        table = self._printed({"loss": (self._losses, ".6g"), "unique": (unique, "")})
        title = f"QuantileFit: {self._rows:,} rows"
        title += f" ({self._incomplete_rows:,} incomplete dropped)" * bool(self._incomplete_rows)
        title += f", method {self._method!r}"
        return "\n".join([title, *self._subject(), *aligned(table)])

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
