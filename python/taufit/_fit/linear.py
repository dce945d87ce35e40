"""A linear model with its training rows: the result of any estimator of coefficients by level."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit._base.display import aligned, shown
from taufit._base.refusal import refuse
from taufit._base.types import Floats, Mask
from taufit._fit.base import Fit
from taufit._fit.curves import Curves, plot_curves
from taufit._inference.bootstrap import Bootstrap, resample
from taufit._inference.doubts import Findings
from taufit._inference.methods import Request, summarize
from taufit._inference.summary import Summary
from taufit._input.labels import allows_unseen
from taufit._model.effects import Effects
from taufit._model.model import Model
from taufit._model.schema import Schema
from taufit._report.frames import coefficient_frame
from taufit._report.subject import subject_lines
from taufit._sample.pit import pit_of_fit
from taufit._training.base import Remains, Training

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Longer tables are printed with their middle left out.
_PRINTED_COEFFICIENTS = 30
_PRINTED_LEVELS = 7


class Parts(NamedTuple):
    """What inference takes of a fit."""

    model: Model
    training: Training


class LinearFit(Fit):
    """A `Model` and its `Training`, which together predict, summarise, plot and save.

    An estimator's subclass names a record of its own results in ``_saved``, and properties for it.
    """

    _saved: ClassVar = {"model": Model, "training": Remains}
    _model: Model
    _training: Training

    def __init__(self, model: Model, training: Training, **records: Any) -> None:
        vars(self).update({f"_{name}": record for name, record in records.items()})
        vars(self).update(_model=model, _training=training)

    @property
    def tau(self) -> Any:
        """The level, as a float."""
        return self._model.each_level(self._model.levels)

    @property
    def coef(self) -> Floats:
        """The coefficients, of shape (p,); the intercept is first if one was fitted."""
        return self._model.by_level(self._model.coef)

    @property
    def effects(self) -> dict[str, Effects]:
        """Each set of fixed effects by name, in the order given; empty if there are none."""
        return {one.name: Effects(one, self._model.tau) for one in self._model.effects}

    @property
    def aliased(self) -> Mask:
        """A mask of shape (p,): the coefficients set to 0 because their column is collinear."""
        return self._model.aliased_mask

    def predict(
        self, X: Any, *, absorb: Any = None, rearrange: bool = True, unseen: str = "raise"
    ) -> Floats:
        """Return the fitted quantiles at the rows of ``X``.

        Parameters
        ----------
        X : array-like, data frame or SciPy sparse matrix with m rows
            If both this and the fitted X have column names, they must be the same, in order.
            After a formula, a frame with its variables; a row in which one is missing gives NaN.
        absorb : array-like of shape (m,), or several
            The rows' labels, if the fit was given ``absorb``. A row is NaN if the fitted rows do
            not determine the sum of its effects, as for a worker and a firm that no chain of rows
            connects.
        rearrange : bool, default True
            Lines fitted at different levels can cross. If true, each row's predictions are
            sorted so that they rise with the level.
        unseen : {"raise", "nan"}, default "raise"
            Whether a level of a factor or of an effect that was not fitted is an error, or makes
            its row NaN.

        Returns
        -------
        ndarray of shape (m,), or (m, k) with the levels in the order given
            For a Dask collection, a lazy Dask array.

        Examples
        --------
        >>> import taufit as tf
        >>> fit = tf.quantile_regression([1, 1, 1, 2, 2, 2], [0, 5, 10, 4, 5, 6], [0.1, 0.5, 0.9])
        >>> fit.predict([3]).round(6)
        array([[2., 5., 8.]])
        >>> fit.predict([3], rearrange=False).round(6)
        array([[8., 5., 2.]])
        """
        threads, lenient = self._training.threads, allows_unseen(unseen)
        predictions: Floats = self._model.predict(X, absorb, rearrange, threads, lenient)
        return predictions

    def pit(self, X: Any, y: Any, *, absorb: Any = None) -> Floats:
        """Return the level at which each ``y`` lies among the quantiles at its row of ``X``.

        This is `pit` of `predict`, so the fit must have two or more levels.

        Examples
        --------
        >>> import taufit as tf
        >>> engel = tf.datasets.load_engel()
        >>> fit = tf.quantile_regression(engel.data, engel.target, [0.1, 0.5, 0.9])
        >>> fit.pit([1000, 1000], [600, 900]).round(3)
        array([0.34 , 0.998])
        """
        return pit_of_fit(X, y, self.predict(X, absorb=absorb, rearrange=False), self.tau)

    def to_frame(self) -> Any:
        """Return a pandas frame with the columns tau, term and coef, and a row for each pair."""
        return coefficient_frame(self._model.coef, self.names, tau=self._model.levels)

    def summary(
        self,
        se: str | None = None,
        cluster: Any = None,
        level: float = 0.95,
        *,
        strata: Any = None,
        lags: int | None = None,
        bandwidth: str | None = None,
        weight_type: str = "sampling",
        iid: bool | None = None,
        draws: int | None = None,
        kind: str | None = None,
        seed: "int | np.random.Generator | None" = None,
        block: int | None = None,
        replicates: Any = None,
        scale: Any = None,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> Summary:
        """Estimate standard errors, confidence intervals and p-values.

        Parameters
        ----------
        se : {"smooth", "hac", "nid", "iid", "ker", "rank", "boot", "stata"}, default "smooth"
            "smooth" is a kernel sandwich that holds when the model is only an approximation, and
            "hac" is the same for rows in the order of time. The rest are classical: a sandwich with
            densities from two refits; one density for all rows; Powell's kernel sandwich; inversion
            of the rank-score test; the bootstrap; and the default of Stata's ``qreg``. A censored
            fit has only "boot".
        cluster : array-like of shape (n,), or two of them, optional
            Labels of groups whose rows may be dependent. A fit from `rq` takes column names too.
        level : float, default 0.95
            The confidence level.
        strata : array-like of shape (n,), optional
            Labels of the strata within which a survey drew its clusters, or else its rows.
        lags : int, optional
            For "hac": the last lag that has any weight. By default the data choose it.
        bandwidth : {"hall-sheather", "bofinger"}, default "hall-sheather"
            For "nid", "iid" and "ker".
        weight_type : {"sampling", "frequency"}, default "sampling"
            Whether a weighted row is one observation, as in a survey, or that many.
        iid : bool, default True
            For "rank": whether all rows are taken to have the same spread.
        draws, kind, seed, block : optional
            For "boot", as in `bootstrap`.
        replicates : array-like of shape (n, R), or list of str, optional
            A survey's replicate weights or, after `rq`, the names of their columns. The variance
            is then ``scale * sum((b_r - b)**2)`` over the refits ``b_r`` under each.
        scale : float or array-like of shape (R,), optional
            The survey's factor for ``replicates``. By default it is read from their spread.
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
            If errors cannot be estimated. They are NaN, and ``notes`` says why. Also if a
            classical method gives errors that are in doubt.

        Examples
        --------
        >>> import taufit as tf
        >>> engel = tf.datasets.load_engel()
        >>> summary = tf.quantile_regression(engel.data, engel.target).summary("ker")
        >>> summary.lower.round(3).tolist(), summary.upper.round(3).tolist()
        ([21.952, 0.487], [141.012, 0.634])
        """
        options = {"cluster": cluster, "bandwidth": bandwidth, "iid": iid}
        options |= {"draws": draws, "kind": kind, "seed": seed, "strata": strata, "lags": lags}
        options |= {"block": block, "replicates": replicates, "scale": scale}
        given = {name: value for name, value in options.items() if value is not None}
        request = Request(se, level, weight_type, threads, progress, given)
        return summarize(*self._for_inference("summary"), self._losses_for_r1, request)

    def bootstrap(
        self,
        draws: int = 200,
        kind: str = "exponential",
        cluster: Any = None,
        seed: "int | np.random.Generator | None" = None,
        *,
        block: int | None = None,
        threads: int | None = None,
        progress: bool | None = None,
    ) -> Bootstrap:
        """Refit on random perturbations of the training rows. All levels share each draw.

        Parameters
        ----------
        draws : int, default 200
            At least 2.
        kind : {"exponential", "pairs", "wild", "gradient", "block", "multiplier"}
            Random weights, the default; resampling with replacement; random residuals on the fixed
            design; Hagemann's wild gradient, for few clusters; circular blocks, for a time series;
            or a linear approximation without refits. Each draw of the others is an exact optimum.
        cluster : array-like or str, optional
            A label for each row of the data or, after `rq`, a column's name. Rows with one label
            are perturbed together. Not for "wild".
        seed : int or numpy.random.Generator, optional
            The same seed gives the same bits on any number of threads. By default a new one is
            chosen, and kept in the result.
        block : int, optional
            For "block": the rows in a block, or the clusters in the order of their labels. By
            default it is chosen from the autocorrelation of the scores.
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
        model, training = self._for_inference("bootstrap")
        return resample(model, training, draws, kind, cluster, seed, threads, progress, block)

    def plot(
        self,
        terms: Any = None,
        *,
        band: str | None = "pointwise",
        least_squares: bool | None = None,
        label: str | None = None,
        color: Any = None,
        ax: Any = None,
        **options: Any,
    ) -> NDArray[Any]:
        """Draw each coefficient against tau: `Summary.plot` of ``summary(**options)``."""
        return self.summary(**options).plot(
            terms, band=band, least_squares=least_squares, label=label, color=color, ax=ax
        )

    def plot_curves(
        self,
        x: str | int | None = None,
        *,
        at: Mapping[Any, Any] | None = None,
        by: str | int | None = None,
        band: bool | str | Summary | None = None,
        points: bool = True,
        label: str | None = None,
        color: Any = None,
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
        by : str or int, optional
            A variable for whose values the curves are drawn in a colour each: a factor's levels,
            the quartiles of numbers, or a list in ``at``.
        band : bool, "pointwise" or Summary, optional
            Whether to shade `Summary.quantile_interval`: that of ``summary()``, or of this summary.
        points : bool, default True
            Whether to draw the training rows too, or a sample of 20,000 of them.
        label, color : optional
            A name in the legend and one colour for all levels, to tell the model from others on the
            same axes. With ``by``, ``color`` is a list.
        ax : matplotlib.axes.Axes, optional
            By default, the axes of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
        """
        if self._model.effects:
            refuse("plot_curves", "for a fit with fixed effects")
        wanted = Curves(x, at, by, band, points, label, color)
        return plot_curves(self._model, self._training, wanted, self.summary, ax)

    def __repr__(self) -> str:
        model, names = self._model, self.names
        levels = shown(len(model.levels), _PRINTED_LEVELS)

        def line(label: str, values: Any) -> list[str]:
            spec = "" if isinstance(values[0], bool) else ".6g"
            return [label, *("..." if k is None else format(values[k], spec) for k in levels)]

        table = [line("tau", model.levels)]
        for j in shown(len(names), _PRINTED_COEFFICIENTS):
            if j is None:
                table.append(["...", *("..." for _ in levels)])
            else:
                table.append(line(names[j] + " (aliased)" * (j in model.aliased), model.coef[:, j]))
        table += [line(label, values) for label, values in self._printed_rows().items()]
        rows = f"{type(self).__name__}: {self.rows:,} rows"
        rows += f" ({self.incomplete_rows:,} incomplete dropped)" * bool(self.incomplete_rows)
        title = ", ".join([rows, *self._printed_facts()])
        subject = subject_lines(model.schema, model.effects)
        return "\n".join([title, *subject, *aligned(table), *Findings.of(model).reasons()])

    @property
    def _variables(self) -> Schema:
        return self._model.schema

    @property
    def _losses_for_r1(self) -> list[float] | None:
        """The loss at each level, if it can be compared with that of an intercept alone."""
        return None

    def _no_inference(self) -> str | None:
        """Return why standard errors do not hold for this fit, if they do not."""
        return None

    def _for_inference(self, what: str) -> Parts:
        if reason := self._no_inference():
            refuse(what, reason)
        return Parts(self._model, self._training)

    def _printed_facts(self) -> list[str]:
        """Return what the first printed line says after the number of rows."""
        return []

    def _printed_rows(self) -> dict[str, list[Any]]:
        """Return the values by level that are printed below the coefficients."""
        return {}


def model_of(fit: LinearFit) -> Model:
    """Return the model of a fit that the user passed as an argument."""
    return fit._model  # noqa: SLF001


def parts_of(fit: LinearFit, what: str) -> Parts:
    """Return the model and the rows of such a fit, unless it refuses inference such as ``what``."""
    return fit._for_inference(what)  # noqa: SLF001
