"""The standard errors of a fit, and the intervals and tests that follow from them."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from taufit._base.arguments import as_choice, as_flag
from taufit._base.cached import cached_property
from taufit._base.display import read_only
from taufit._base.memory import allocate
from taufit._base.public import public
from taufit._base.records import require_shape
from taufit._base.refusal import refuse
from taufit._base.saved import Saved
from taufit._base.stepwise import covariance_of, lengths
from taufit._base.types import Floats, Mask
from taufit._inference import presentation
from taufit._inference.bands import prediction_half_widths, uniform_critical_values
from taufit._inference.combinations import t_intervals
from taufit._inference.estimate import Errors, Grouping, Intervals
from taufit._inference.hypothesis import HypothesisTest
from taufit._inference.least_squares import least_squares as fit_least_squares
from taufit._inference.least_squares import obstacle
from taufit._inference.margins import margins
from taufit._inference.presentation import Layout
from taufit._inference.process_tests import ProcessTest, process_test
from taufit._inference.quantities import Estimate, TableColumn
from taufit._inference.reported import Reporter
from taufit._inference.restrictions import as_combinations
from taufit._inference.wald import Wald
from taufit._model.model import Model
from taufit._report.coefficients import Estimates
from taufit._report.look import Look
from taufit._report.paths import Comparison, plot_paths
from taufit._report.table import Report
from taufit._training.base import Gone, Remains, Training


@public
class Summary(Saved):
    """Standard errors, intervals and tests, as `QuantileFit.summary` returns them.

    Shapes are given for one level, with p coefficients. If the fit has a sequence of k levels, the
    arrays gain a leading axis of length k.

    An error is NaN if its coefficient is aliased, or if it cannot be estimated; `notes` says why.

    Examples
    --------
    >>> import taufit as tf
    >>> engel = tf.datasets.load_engel()
    >>> summary = tf.quantile_regression(engel.data, engel.target).summary()
    >>> summary.std_err.round(4).tolist()
    [23.3593, 0.0298]
    """

    _saved: ClassVar = {
        "model": Model,
        "errors": Errors,
        "losses": list[float] | None,
        "training": Remains,
    }
    _noun = "summary"
    _model: Model
    _training: Training
    _errors: Errors
    # The fit's loss at each level, if it has a goodness of fit.
    _losses: list[float] | None
    _grouping = Grouping()

    def __init__(
        self,
        model: Model,
        training: Training,
        errors: Errors,
        losses: list[float] | None = None,
        grouping: Grouping = _grouping,
    ) -> None:
        vars(self).update(
            _model=model, _training=training, _errors=errors, _losses=losses, _grouping=grouping
        )

    @property
    def names(self) -> list[str]:
        """The names of the coefficients."""
        return self._model.names

    @property
    def response(self) -> str | None:
        """The name of the response, if it has one."""
        return self._model.schema.response

    @property
    def tau(self) -> Any:
        """The fit's level or levels."""
        return self._model.each_level(self._model.levels)

    @property
    def coef(self) -> Floats:
        """The coefficients, of shape (p,)."""
        return self._model.by_level(self._model.coef)

    @property
    def std_err(self) -> Floats:
        """The standard errors. For ``se="rank"``, those that give a t interval the same length."""
        return self._model.by_level(self._std_err)

    @property
    def t_value(self) -> Floats:
        """The coefficients divided by their standard errors."""
        return self._model.by_level(self._t_value)

    @property
    def lower(self) -> Floats:
        """The lower ends of the confidence intervals."""
        return self._model.by_level(self._intervals.lower)

    @property
    def upper(self) -> Floats:
        """The upper ends of the confidence intervals."""
        return self._model.by_level(self._intervals.upper)

    @property
    def p_value(self) -> Floats:
        """The two-sided p-values of each coefficient being 0."""
        return self._model.by_level(self._intervals.p_value)

    @property
    def cov(self) -> Floats:
        """The covariance of the coefficients, of shape (p, p)."""
        roots = self._errors.covariance.roots
        roots = np.where(np.isfinite(self._std_err)[..., None], roots, np.nan)
        return self._model.by_level(roots @ roots.transpose(0, 2, 1))

    @property
    def joint_cov(self) -> Floats:
        """The covariance of ``coef.ravel()``, across all levels, of shape (k p, k p)."""
        root = self._errors.covariance.joint_root(self._model.levels, slice(None))
        root = np.where(self._missing[..., None], np.nan, root).reshape(-1, root.shape[2])
        joint = allocate((len(root), len(root)), "the joint covariance")
        return read_only(covariance_of(root, joint))

    @property
    def level(self) -> float:
        """The confidence level of intervals and bands."""
        return self._errors.confidence

    @property
    def se(self) -> str:
        """The method."""
        return self._errors.se

    @property
    def description(self) -> str:
        """The method, bandwidth rule, clusters and kind of weights, in one line."""
        return presentation.description(self._errors)

    @property
    def bandwidth(self) -> Any:
        """The bandwidth on the scale of tau, as a float; None if the method has none."""
        widths = self._errors.bandwidth
        return None if widths is None else self._model.each_level(widths)

    @property
    def rows(self) -> int:
        """The observations used: rows of positive weight, or the total of frequency weights."""
        return self._errors.observations

    @property
    def censored_rows(self) -> int | None:
        """The number of the `rows` that are censored; None unless the fit is a censored one."""
        return self._errors.censored_rows

    @property
    def incomplete_rows(self) -> int:
        """The rows that a formula dropped for missing values."""
        return self._model.schema.incomplete_rows

    @property
    def aliased(self) -> Mask:
        """A mask of shape (p,): the collinear columns that were dropped."""
        return self._model.aliased_mask

    @property
    def clusters(self) -> tuple[int, ...]:
        """The number of clusters of each clustering variable."""
        return self._errors.clusters

    @property
    def df(self) -> int:
        """Observations less coefficients, or the fewest clusters less 1. See also `coef_df`."""
        return self._errors.df

    @property
    def coef_df(self) -> Floats:
        """The degrees of freedom of each coefficient's t statistic, of shape (p,)."""
        return self._model.by_level(np.where(self._missing, np.nan, self._errors.coefficient_df))

    @property
    def notes(self) -> list[str]:
        """Sentences that say why errors are missing or unreliable."""
        return self._errors.findings.notes()

    def estimate(self, terms: Any) -> Estimate:
        """Estimate linear combinations of the coefficients, at each level.

        Parameters
        ----------
        terms : str, list, dict or array
            An expression such as ``"female + 40 * female:age"``, a list of them, or a dict from
            them to labels. With a factor's name in it, an expression is estimated for each of the
            factor's columns. Or an array of weights, with p in a row.

        Examples
        --------
        >>> import taufit as tf
        >>> engel = tf.datasets.load_engel()
        >>> summary = tf.quantile_regression(engel.data, engel.target, [0.1, 0.9]).summary("nid")
        >>> summary.estimate("100 * x0").coef.round(1).tolist()
        [40.2, 68.6]
        """
        return self._reporter.at_each_level(as_combinations(terms, self.names))

    def contrast(self, tau: float, base: float, terms: Any = None) -> Estimate:
        """Estimate the coefficients at one level less those at another, such as the 90-10 gap.

        Parameters
        ----------
        tau, base : float
            Two of the fit's levels.
        terms : str, list, dict or array, optional
            As in `estimate`. By default, every coefficient.

        Examples
        --------
        >>> import taufit as tf
        >>> engel = tf.datasets.load_engel()
        >>> summary = tf.quantile_regression(engel.data, engel.target, [0.1, 0.9]).summary("nid")
        >>> round(summary.contrast(0.9, 0.1, "x0").coef, 3)
        0.285
        """
        return self._reporter.contrast(tau, base, terms)

    def margins(self, variable: Any, at: Mapping[Any, Any] | None = None) -> Estimate:
        """Estimate how each quantile changes with a variable, on average over the training rows.

        For numbers this is the derivative through every term that holds the variable. For a factor
        it is the difference of each level from the base level. The mean uses the fit's weights,
        and the errors take the rows as given.

        Parameters
        ----------
        variable : str, int or list
            A variable of the formula, or else a column of X by name or position; or several.
        at : dict, optional
            Values that variables take in every row, in place of their own. A list of values gives
            a margin at each. It may fix ``variable`` too, for the derivative at a point.

        Examples
        --------
        >>> import taufit as tf
        >>> engel = tf.datasets.load_engel()
        >>> data = {"income": engel.data[:, 0], "food": engel.target}
        >>> summary = tf.rq("food ~ log(income)", data).summary("nid")
        >>> slope = summary.margins("income", at={"income": 1000})
        >>> round(1000 * slope.coef / summary.coef[1].item(), 6)
        1.0
        """
        wanted = margins(self._model, self._training, variable, at)
        return self._reporter.at_each_level(wanted, "Margins, averaged over the rows")

    def at(self, tau: float) -> TableColumn:
        """Return the coefficients at one of the fit's levels, as a column for ``maketables``."""
        return self._reporter.column(tau, self._intervals, self._r1())

    def least_squares(self) -> TableColumn:
        """Return least squares on the same rows, weights and effects, as a column like `at`.

        Its errors are HC1, or allow for the summary's clusters, strata, lags or blocks. This needs
        the training rows, and is not offered with replicate weights.
        """
        self._training.rows("a least-squares fit")
        fit = fit_least_squares(self._model, self._training, self._errors, self._grouping)
        return self._reporter.least_squares(fit)

    def wald_test(
        self, restrictions: Any, values: Any = None, *, joint: bool = False
    ) -> HypothesisTest:
        """Test the linear restrictions ``R coef = values``.

        Parameters
        ----------
        restrictions : array-like, str or list of str
            ``R``, with a row for each restriction and p columns, or k p for ``coef.ravel()``. Or
            names of coefficients, one row each; that of a factor stands for all its columns. Or
            equations such as ``"x0 = 2 * x1"``.
        values : float or array-like, default 0
            The right-hand side: one number, or one for each restriction.
        joint : bool, default False
            With several levels, whether to test that the restrictions hold at all of them, instead
            of testing at each.

        Examples
        --------
        >>> import taufit as tf
        >>> engel = tf.datasets.load_engel()
        >>> tf.quantile_regression(engel.data, engel.target).summary().wald_test("x0", 0.5)
        Wald test, F(1, 5.9) = 4.072, p = 0.0909
        """
        return Wald(self._model, self._errors).linear(restrictions, values, as_flag(joint, "joint"))

    def equal_slopes_test(self, terms: Any = None, *, joint: bool = True) -> HypothesisTest:
        """Test that the slopes are the same at every level, as they are if X only shifts y.

        Parameters
        ----------
        terms : str, int or list, optional
            The slopes to test, as in `to_text`. By default, all.
        joint : bool, default True
            Whether to test all slopes together, instead of each.

        Examples
        --------
        >>> import taufit as tf
        >>> engel = tf.datasets.load_engel()
        >>> fit = tf.quantile_regression(engel.data, engel.target, [0.25, 0.5, 0.75])
        >>> fit.summary().equal_slopes_test()
        Wald test of equal slopes, F(2, 7) = 10.7, p = 0.00747
        """
        chosen = list(self._estimates.select(terms))
        return Wald(self._model, self._errors).equal_slopes(chosen, as_flag(joint, "joint"))

    def process_test(self, null: str, terms: Any = None, *, joint: bool = True) -> ProcessTest:
        """Test a hypothesis about the slopes at all the fit's levels, by the largest t statistic.

        Parameters
        ----------
        null : {"location", "location-scale", "no effect", "dominance"}
            X only shifts y; X shifts and stretches y; the slopes are 0; or none is negative.
        terms, joint
            As in `equal_slopes_test`.

        Examples
        --------
        >>> import taufit as tf
        >>> engel = tf.datasets.load_engel()
        >>> fit = tf.quantile_regression(engel.data, engel.target, [0.1, 0.3, 0.5, 0.7, 0.9])
        >>> fit.summary("nid").process_test("location").p_value < 0.01
        True
        """
        chosen = list(self._estimates.select(terms))
        return process_test(self._model, self._errors, null, chosen, as_flag(joint, "joint"))

    def uniform_band(self) -> tuple[Floats, Floats]:
        """Return lower and upper bounds that cover a coefficient at all the fit's levels at once.

        Each coefficient has its own band, of its standard errors times one critical value.
        """
        model, half = self._model, uniform_critical_values(self._errors) * self._std_err
        return model.by_level(model.coef - half), model.by_level(model.coef + half)

    def quantile_interval(self, X: Any) -> tuple[Floats, Floats]:
        """Return confidence intervals for the fitted quantiles at the m rows of ``X``.

        They are about ``fit.predict(X, rearrange=False)``, and have its shape. They cover the
        conditional quantile, not a new response.

        Examples
        --------
        >>> import taufit as tf
        >>> engel = tf.datasets.load_engel()
        >>> summary = tf.quantile_regression(engel.data, engel.target).summary()
        >>> [end.round(1).item() for end in summary.quantile_interval([1000])]
        [619.3, 664.0]
        """
        model, covariance, threads = self._model, self._errors.covariance, self._training.threads
        covariance.require_joint()
        if model.effects:
            refuse("quantile_interval", "with fixed effects, whose own errors are not estimated")
        new, count = model.schema.read(X), len(model.levels)
        centre = new.filled(lambda x: model.at(x, False, threads), count)
        half = new.filled(lambda x: prediction_half_widths(x, self._errors, model, threads), count)
        levels = 0 if model.single else slice(None)
        return (centre - half)[:, levels], (centre + half)[:, levels]

    def to_frame(self) -> Any:
        """Return a pandas data frame with a row for each level and coefficient.

        Its columns are tau, term, coef, std_err, t_value, p_value, lower and upper.
        """
        return self._estimates.to_frame()

    def to_text(
        self,
        terms: Any = None,
        *,
        digits: int = 3,
        stars: bool = False,
        intervals: bool | None = None,
        notes: bool | str | Sequence[str] = True,
    ) -> str:
        """Return a paper's table: the levels side by side, with errors in parentheses.

        Parameters
        ----------
        terms : str, int, list or dict, optional
            The coefficients to show, in order: names or positions, or a dict from them to labels.
            The name of a factor, a spline or an interaction stands for all its columns.
        digits : int, default 3
            The decimals. A row gets more if an error would show fewer than two digits.
        stars : bool, default False
            Whether to mark p-values below 0.1, 0.05 and 0.01.
        intervals : bool, optional
            Whether to show confidence intervals in place of the errors. ``se="rank"`` always does.
        notes : bool, str or list of str, default True
            Whether to add notes on the method and on the rows that are shown; or your own notes.

        Examples
        --------
        >>> import taufit as tf
        >>> engel = tf.datasets.load_engel()
        >>> fit = tf.quantile_regression(engel.data, engel.target, [0.25, 0.75])
        >>> print(fit.summary().to_text({"x0": "Income"}))
        Quantile                0.25     0.75
        Income                 0.474    0.644
                             (0.031)  (0.032)
        Observations             235      235
        ...
        """
        return self._paper_table(Layout(terms, digits, stars, intervals, notes)).text()

    def to_latex(
        self,
        terms: Any = None,
        *,
        digits: int = 3,
        stars: bool = False,
        intervals: bool | None = None,
        notes: bool | str | Sequence[str] = True,
        caption: str | None = None,
        label: str | None = None,
    ) -> str:
        """Return the table of `to_text` as a LaTeX ``table``, which needs the booktabs package.

        Parameters
        ----------
        terms, digits, stars, intervals, notes
            As in `to_text`.
        caption : str, optional
            It is escaped, as names, labels and notes are, unless it is a `Latex`.
        label : str, optional
            The key for references to the table.
        """
        return self._paper_table(Layout(terms, digits, stars, intervals, notes)).latex(
            caption, label
        )

    def plot(
        self,
        terms: Any = None,
        *,
        band: str | None = "pointwise",
        least_squares: bool | None = None,
        label: str | None = None,
        color: Any = None,
        ax: Any = None,
    ) -> NDArray[Any]:
        """Draw each coefficient against tau. This needs the ``plot`` extra.

        Parameters
        ----------
        terms : str, int, list or dict, optional
            As in `to_text`. Aliased coefficients are left out.
        band : {"pointwise", "uniform"} or None, default "pointwise"
            The confidence intervals, or `uniform_band`.
        least_squares : bool, optional
            Whether to draw the least-squares estimate and its robust interval, with the errors of
            `least_squares`. This needs the training rows. By default it is drawn, unless the fit is
            censored or the errors come from replicate weights.
        label : str, optional
            The model's name in the legend, to tell it from others on the same axes.
        color : matplotlib colour, optional
            By default, the axes' next.
        ax : matplotlib.axes.Axes or array of them, optional
            One for each coefficient. By default, those of a new figure with a legend.

        Returns
        -------
        ndarray of matplotlib.axes.Axes
            One for each coefficient drawn.
        """
        table, shade, line = self._estimates, None, None
        if band is not None:
            kind = as_choice(band, "band", ("pointwise", "uniform"))
            shade = f"{100 * self.level:g}% {kind} band"
            if kind == "uniform":
                lower, upper = map(np.atleast_2d, self.uniform_band())
                table = table._replace(lower=lower, upper=upper)
        offered = obstacle(self._training, self._errors) is None
        if offered if least_squares is None else as_flag(least_squares, "least_squares"):
            mean = fit_least_squares(self._model, self._training, self._errors, self._grouping)
            name = "least squares" if label else f"Least squares, {100 * self.level:g}% interval"
            line = Comparison(name, mean.coef[0], (mean.intervals.upper - mean.coef)[0])
        return plot_paths(table, shade, line, terms, ax, Look(label, color))

    def __repr__(self) -> str:
        return self._full_table().text()

    def _repr_html_(self) -> str:
        return self._full_table().html()

    def _full_table(self) -> Report:
        return presentation.full_table(self._model, self._errors, self._estimates)

    def _check(self) -> None:
        errors, shape = self._errors, self._model.coef.shape
        require_shape(errors.covariance.roots, (*shape, None), "roots")
        for values in (errors.findings.missing, *(errors.intervals or ())):
            require_shape(values, shape, "a table of errors")

    def _paper_table(self, layout: Layout) -> Report:
        table = self._estimates
        return presentation.paper_table(self._model, self._errors, table, self._r1(), layout)

    def _r1(self) -> list[float] | None:
        training = self._training
        if self._losses is None or (isinstance(training, Gone) and not training.known_goodness):
            return None
        return training.goodness("fit.r1").r1(self._losses)

    @property
    def _reporter(self) -> Reporter:
        return Reporter(self._model, self._errors)

    @property
    def _missing(self) -> Mask:
        return self._errors.findings.missing

    @cached_property
    def _std_err(self) -> Floats:
        own = self._errors.intervals
        found = lengths(self._errors.covariance.roots) if own is None else own.std_err
        return np.where(self._missing, np.nan, found)

    @property
    def _t_value(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self._model.coef / self._std_err

    @cached_property
    def _intervals(self) -> Intervals:
        if own := self._errors.intervals:
            return Intervals._make(np.where(self._missing, np.nan, values) for values in own)
        return t_intervals(self._model.coef, self._std_err, self._errors.coefficient_df, self.level)

    @property
    def _estimates(self) -> Estimates:
        return Estimates(
            names=self.names,
            levels=self._model.levels,
            coef=self._model.coef,
            t_value=self._t_value,
            aliased=self.aliased,
            confidence=self.level,
            has_errors=presentation.has_errors(self._errors),
            **self._intervals._asdict(),
        )
