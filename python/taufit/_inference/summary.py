"""The standard errors of a fit, and the intervals and tests that follow from them."""

from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from taufit._inference import presentation
from taufit._inference.bands import LargestT, critical_value, prediction_errors
from taufit._inference.covariance import Array, lengths
from taufit._inference.errors import Errors
from taufit._inference.findings import Findings
from taufit._inference.hypothesis import HypothesisTest
from taufit._inference.wald import Wald
from taufit._input.arguments import as_flag
from taufit._memory import allocate
from taufit._quantile.display import read_only

if TYPE_CHECKING:
    from taufit._quantile.model import LinearModel


class Summary:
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
    [19.2507, 0.0283]
    """

    def __init__(
        self,
        fit: "LinearModel",
        errors: Errors,
        findings: Findings,
        sizes: tuple[int, int],
        level: float,
    ) -> None:
        self._fit, self._errors, self._findings = fit, errors, findings
        self._rows, self._df = sizes
        self._level = level

    @property
    def names(self) -> list[str]:
        """The names of the coefficients."""
        return self._fit.names

    @property
    def response(self) -> str | None:
        """The name of the response, if it has one."""
        return self._fit.response

    @property
    def tau(self) -> Any:
        """The fit's level or levels."""
        return self._fit.tau

    @property
    def coef(self) -> Array:
        """The coefficients, of shape (p,)."""
        return self._fit.coef

    @property
    def std_err(self) -> Array:
        """The standard errors. For ``se="rank"``, those that give a t interval the same length."""
        return self._fit._view(self._std_err)

    @property
    def t_value(self) -> Array:
        """The coefficients divided by their standard errors."""
        return self._fit._view(self._t_value)

    @property
    def lower(self) -> Array:
        """The lower ends of the confidence intervals."""
        return self._fit._view(self._table[0])

    @property
    def upper(self) -> Array:
        """The upper ends of the confidence intervals."""
        return self._fit._view(self._table[1])

    @property
    def p_value(self) -> Array:
        """The two-sided p-values of each coefficient being 0."""
        return self._fit._view(self._table[2])

    @property
    def cov(self) -> Array:
        """The covariance of the coefficients, of shape (p, p)."""
        roots = self._errors.covariance.roots
        roots = np.where(np.isfinite(self._std_err)[..., None], roots, np.nan)
        return self._fit._view(roots @ roots.transpose(0, 2, 1))

    @property
    def joint_cov(self) -> Array:
        """The covariance of ``coef.ravel()``, across all levels, of shape (k p, k p)."""
        root = self._errors.covariance.joint_root(slice(None))
        root = np.where(self._findings.missing[..., None], np.nan, root).reshape(-1, root.shape[2])
        joint = allocate((len(root), len(root)), "the joint covariance")
        return read_only(np.matmul(root, root.T, out=joint))

    @property
    def level(self) -> float:
        """The confidence level of intervals and bands."""
        return self._level

    @property
    def se(self) -> str:
        """The method."""
        return self._errors.se

    @property
    def description(self) -> str:
        """The method, bandwidth rule, clusters and kind of weights, in one line."""
        errors = self._errors
        parts = [f"{errors.se} ({errors.title})"]
        if errors.clusters:
            parts.append(" and ".join(f"{count:,}" for count in errors.clusters) + " clusters")
        if errors.weights:
            parts.append(f"{errors.weights} weights")
        return ", ".join(parts)

    @property
    def bandwidth(self) -> Any:
        """The bandwidth on the scale of tau, as a float; None if the method has none."""
        widths = self._errors.bandwidth
        return None if widths is None else self._fit._each_level(widths)

    @property
    def rows(self) -> int:
        """The observations used: rows of positive weight, or the total of frequency weights."""
        return self._rows

    @property
    def censored_rows(self) -> int | None:
        """The number of the `rows` that are censored; None unless the fit is a censored one."""
        return None

    @property
    def incomplete_rows(self) -> int:
        """The rows that `rq` dropped for missing values."""
        return self._fit._incomplete_rows

    @property
    def aliased(self) -> NDArray[np.bool_]:
        """A mask of shape (p,): the collinear columns that were dropped."""
        return self._fit.aliased

    @property
    def clusters(self) -> tuple[int, ...]:
        """The number of clusters of each clustering variable."""
        return self._errors.clusters

    @property
    def df(self) -> int:
        """The degrees of freedom: observations less coefficients, or the fewest clusters less 1."""
        return self._df

    @property
    def notes(self) -> list[str]:
        """Sentences that say why errors are missing or unreliable."""
        return self._findings.notes()

    def wald_test(
        self, restrictions: Any, values: Any = None, *, joint: bool = False
    ) -> HypothesisTest:
        """Test the linear restrictions ``R coef = values``.

        Parameters
        ----------
        restrictions : array-like, str or list of str
            ``R``, with a row for each restriction and p columns, or k p for ``coef.ravel()``. Or
            names of coefficients, one row each. Or equations such as ``"x0 = 2 * x1"``.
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
        Wald test, F(1, 233) = 4.529, p = 0.0344
        """
        return self._wald.linear(restrictions, values, as_flag(joint, "joint"))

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
        Wald test of equal slopes, F(2, 703) = 15.56, p = 2.45e-07
        """
        df = self._df if self.clusters else None
        chosen = list(presentation.estimates(self).select(terms))
        return self._wald.equal_slopes(chosen, as_flag(joint, "joint"), self._rows, df)

    def uniform_band(self) -> tuple[Array, Array]:
        """Return lower and upper bounds that cover a coefficient at all the fit's levels at once.

        Each coefficient has its own band, of its standard errors times one critical value.
        """
        count, width = self._std_err.shape
        largest, critical = LargestT(count, self._level, self._df), np.empty(width)
        for j, missing in enumerate(self._findings.missing.T):
            root = self._errors.covariance.joint_root([j])[~missing, 0]
            critical[j] = largest.critical_value(root)
        half = critical * self._std_err
        return self._fit._view(self._fit._coef - half), self._fit._view(self._fit._coef + half)

    def predict_interval(self, X: Any) -> tuple[Array, Array]:
        """Return confidence intervals for the fitted quantiles at the m rows of ``X``.

        They are about ``fit.predict(X, rearrange=False)``, and have its shape. They cover the
        conditional quantile, not a new response.

        Examples
        --------
        >>> import taufit as tf
        >>> engel = tf.datasets.load_engel()
        >>> summary = tf.quantile_regression(engel.data, engel.target).summary()
        >>> [end.round(1).item() for end in summary.predict_interval([1000])]
        [619.7, 663.6]
        """
        fit, covariance = self._fit, self._errors.covariance
        covariance.require_joint()
        centre = fit.predict(X, rearrange=False)
        model = covariance.roots, self._findings.missing & ~fit.aliased, fit._intercept
        half = fit._at_rows(X, lambda x: prediction_errors(x, *model, fit._threads))
        half *= critical_value(self._level, self._df)
        return centre - half, centre + half

    def to_frame(self) -> Any:
        """Return a pandas data frame with a row for each level and coefficient.

        Its columns are tau, term, coef, std_err, t_value, p_value, lower and upper.
        """
        return presentation.estimates(self).to_frame()

    def to_text(self, terms: Any = None, *, digits: int = 3, stars: bool = False) -> str:
        """Return a paper's table: the levels side by side, with errors in parentheses.

        Parameters
        ----------
        terms : str, int, list or dict, optional
            The coefficients to show, in order: names or positions, or a dict from them to labels.
            The name of a factor or a spline stands for all its columns.
        digits : int, default 3
            The decimals. A row gets more if an error would show fewer than two digits.
        stars : bool, default False
            Whether to mark p-values below 0.1, 0.05 and 0.01.

        Examples
        --------
        >>> import taufit as tf
        >>> engel = tf.datasets.load_engel()
        >>> fit = tf.quantile_regression(engel.data, engel.target, [0.25, 0.75])
        >>> print(fit.summary().to_text({"x0": "Income"}))
        Quantile                0.25     0.75
        Income                 0.474    0.644
                             (0.029)  (0.023)
        Observations             235      235
        ...
        """
        return presentation.paper_table(self, terms, digits, stars).text()

    def to_latex(
        self,
        terms: Any = None,
        *,
        digits: int = 3,
        stars: bool = False,
        caption: str | None = None,
        label: str | None = None,
    ) -> str:
        """Return the table of `to_text` as a LaTeX ``table``, which needs the booktabs package.

        Parameters
        ----------
        terms, digits, stars
            As in `to_text`.
        caption : str, optional
            Plain text. It is escaped, as names and labels are.
        label : str, optional
            The key for references to the table.
        """
        return presentation.paper_table(self, terms, digits, stars).latex(caption, label)

    def plot(
        self,
        terms: Any = None,
        *,
        band: str | None = "pointwise",
        least_squares: bool = True,
        ax: Any = None,
    ) -> NDArray[Any]:
        """Draw each coefficient against tau. This needs the ``plot`` extra.

        Parameters
        ----------
        terms : str, int, list or dict, optional
            As in `to_text`. Aliased coefficients are left out.
        band : {"pointwise", "uniform"} or None, default "pointwise"
            The confidence intervals, or `uniform_band`.
        least_squares : bool, default True
            Whether to draw the least-squares estimate and its robust interval, with the same
            weights and clusters. This needs the training rows.
        ax : matplotlib.axes.Axes or array of them, optional
            One for each coefficient. By default, those of a new figure with a legend.

        Returns
        -------
        ndarray of matplotlib.axes.Axes
            One for each coefficient drawn.
        """
        return presentation.plot(self, terms, band, least_squares, ax)

    def __repr__(self) -> str:
        return presentation.full_table(self).text()

    def _repr_html_(self) -> str:
        return presentation.full_table(self).html()

    @cached_property
    def _std_err(self) -> Array:
        own = self._errors.own_table
        return self._known(lengths(self._errors.covariance.roots) if own is None else own[0])

    @property
    def _t_value(self) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self._fit._coef / self._std_err

    @cached_property
    def _table(self) -> list[Array]:
        if own := self._errors.own_table:
            return list(map(self._known, own[1:]))
        coef, half = self._fit._coef, critical_value(self._level, self._df) * self._std_err
        tail = import_module("scipy.special").stdtr(self._df, -np.abs(self._t_value))
        return [coef - half, coef + half, 2 * tail]

    @property
    def _wald(self) -> Wald:
        return Wald(self._fit, self._errors.covariance, self._findings, self._df)

    def _known(self, values: Array) -> Array:
        return np.where(self._findings.missing, np.nan, values)
