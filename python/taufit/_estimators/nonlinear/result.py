"""A fitted nonlinear model, and its summary."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from taufit._base.memory import allocate
from taufit._base.public import public
from taufit._base.records import require_shape
from taufit._base.refusal import refuse
from taufit._base.types import Floats, Mask
from taufit._estimators.linear.terms import Limits
from taufit._estimators.nonlinear.function import Function
from taufit._estimators.nonlinear.jacobian import Jacobian
from taufit._fit.curves import Curves, plot_curves
from taufit._fit.linear import LinearFit
from taufit._inference.bands import prediction_half_widths
from taufit._inference.summary import Summary
from taufit._input.data import Table
from taufit._input.labels import allows_unseen
from taufit._model.model import Model
from taufit._sample.rearrange import rising

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Minima(NamedTuple):
    """What the search found at each level."""

    losses: list[float]
    steps: list[int]
    # Levels x parameters: those that the data do not determine, or that the bounds fix.
    held: Mask
    # Whether any other parameter is at a bound.
    binding: bool


class Predictor(Model):
    """A model whose quantiles are the values of a function. Its schema is that of x."""

    function: Function
    parameters: list[str]

    @classmethod
    def of(cls, model: Model, function: Function) -> "Predictor":
        """Return the predictor for a model whose schema names the parameters."""
        self = cls(function.inputs[0], model.tau, model.coef, [])
        self.function, self.parameters = function, model.names
        return self

    def at(self, x: Table, rearrange: bool, threads: int | None, codes: Any = ()) -> Floats:
        """Return rows x levels quantiles."""
        evaluator = self.function.on(x, self.parameters)
        out = allocate((x.rows, len(self.coef)), "the predictions")
        for column, parameters in zip(out.T, self.coef, strict=True):
            column[:] = evaluator.values(parameters)
        if rearrange and len(self.coef) > 1:
            # A row beyond the domain of f at some level has no order.
            whole = np.flatnonzero(~np.isnan(out).any(axis=1))
            out[whole[:, None], rising(self.levels)] = np.sort(out[whole], axis=1)
        return out


@public
class NonlinearSummary(Summary):
    """The `Summary` of a `NonlinearFit`. Its tests and estimates are of the parameters.

    Examples
    --------
    >>> import taufit as tf
    >>> engel = tf.datasets.load_engel()
    >>> def power(x, scale, elasticity):
    ...     return scale * x**elasticity
    >>> fit = tf.nonlinear_quantile_regression(power, engel.data, engel.target)
    >>> fit.summary().names
    ['scale', 'elasticity']
    """

    _saved: ClassVar = {"function": Function, "bounds": Limits}
    _function: Function
    _bounds: Limits

    def __init__(self, summary: Summary, function: Function, bounds: Limits) -> None:
        vars(self).update(vars(summary), _function=function, _bounds=bounds)

    def quantile_interval(self, X: Any) -> tuple[Floats, Floats]:
        """Return confidence intervals for the fitted quantiles at new x, by the delta method.

        They are about ``fit.predict(X, rearrange=False)``, and have its shape.
        """
        model, predictor = self._model, Predictor.of(self._model, self._function)
        new, count = predictor.schema.read(self._function.by_row(X)), len(model.levels)
        centre = new.filled(lambda x: predictor.at(x, False, None), count)
        half, levels = new.filled(self._half_widths, count), 0 if model.single else slice(None)
        return (centre - half)[:, levels], (centre + half)[:, levels]

    def margins(self, variable: Any, at: Mapping[Any, Any] | None = None) -> NoReturn:
        """Raise `NotOfferedError`: the margins are not linear in the parameters."""
        refuse("margins", "for a nonlinear model; compare its predictions at two values of x")

    def least_squares(self) -> NoReturn:
        """Raise `NotOfferedError`: least squares is fitted only beside linear models."""
        refuse("least_squares", "for a nonlinear model; use scipy.optimize.curve_fit")

    def plot(
        self, terms: Any = None, *, least_squares: bool | None = None, **options: Any
    ) -> NDArray[Any]:
        """Draw each parameter against tau, as `Summary.plot` does, without least squares."""
        if least_squares:
            self.least_squares()
        return super().plot(terms, least_squares=False, **options)

    def _half_widths(self, x: Table) -> Floats:
        model, evaluator = self._model, self._function.on(x, self.names)
        half = allocate((x.rows, len(model.levels)), "the intervals")
        for k, parameters in enumerate(model.coef):
            finite = np.isfinite(evaluator.values(parameters))
            # Rows at which f is not finite have no interval, and must not spoil the others.
            masked = evaluator._replace(
                f=lambda _, *at, keep=finite: np.where(keep, evaluator.values(np.array(at)), 0.0)
            )
            slopes = Jacobian(masked, self._bounds).at(parameters, masked.values(parameters))
            rows = Table(slopes.T, "the Jacobian")
            widths = prediction_half_widths(rows, self._errors, model, self._training.threads)
            half[:, k] = np.where(finite, widths[:, k], np.nan)
        return half


@public
class NonlinearFit(LinearFit):
    """A nonlinear quantile regression, as `nonlinear_quantile_regression` returns it.

    Shapes are given for one level, with p parameters and n rows. If ``tau`` was a sequence of k
    levels, the results that depend on the level gain a leading axis of length k.

    Examples
    --------
    >>> import taufit as tf
    >>> def power(x, scale, exponent):
    ...     return scale * x**exponent
    >>> fit = tf.nonlinear_quantile_regression(power, [1, 2, 3, 4, 5], [3, 12, 99, 48, 75])
    >>> fit.predict([10]).round(6), round(fit.loss, 6)
    (array([300.]), 36.0)
    """

    _saved: ClassVar = {"function": Function, "bounds": Limits, "minima": Minima}
    _function: Function
    _bounds: Limits
    _minima: Minima

    @property
    def coef(self) -> Floats:
        """The parameters, of shape (p,), in the order in which f takes them."""
        return super().coef

    @property
    def names(self) -> list[str]:
        """The names of the parameters, from the signature of f."""
        return super().names

    @property
    def formula(self) -> str | None:
        """The formula that made x and y, or None."""
        formula = self._function.inputs[0].formula
        return None if formula is None else formula.formula

    @property
    def aliased(self) -> Mask:
        """A mask of shape (p,): the parameters that are fixed, or not identified at some level."""
        return super().aliased

    @property
    def loss(self) -> Any:
        """The weighted sum of check losses, as a float."""
        return self._model.each_level(self._minima.losses)

    @property
    def residuals(self) -> Any:
        """The residuals, of shape (n,); exactly 0 where they are 0 but for rounding."""
        return self._training.residuals()

    @property
    def steps(self) -> Any:
        """The number of steps that the search tried."""
        return self._model.each_level(self._minima.steps)

    @property
    def binding(self) -> bool:
        """Whether a parameter that is not fixed is at a bound, at any level."""
        return self._minima.binding

    def predict(
        self, X: Any, *, absorb: Any = None, rearrange: bool = True, unseen: str = "raise"
    ) -> Floats:
        """Return the fitted quantiles at new x, in the form of the fitted x or formula.

        The shape is (m,), or (m, k) for k levels. With ``rearrange``, each row's predictions are
        sorted so that they rise with the level. ``absorb`` does not apply, and ``unseen`` is as in
        `QuantileFit.predict`.
        """
        predictor = Predictor.of(self._model, self._function)
        new, lenient = self._function.by_row(X), allows_unseen(unseen)
        predictions: Floats = predictor.predict(new, absorb, rearrange, None, lenient)
        return predictions

    def summary(
        self, se: str | None = None, cluster: Any = None, level: float = 0.95, **options: Any
    ) -> NonlinearSummary:
        """Estimate standard errors, as `QuantileFit.summary` does.

        ``se`` may be "smooth", the default, or "hac", which are sandwiches on the rows of the
        Jacobian; or "boot", which repeats the search for each draw.
        """
        summary = super().summary(se, cluster, level, **options)
        return NonlinearSummary(summary, self._function, self._bounds)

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
        """Draw the fitted quantiles against one variable, as `QuantileFit.plot_curves` does."""
        predictor = Predictor.of(self._model, self._function)
        wanted = Curves(x, at, by, band, points, label, color)
        return plot_curves(predictor, self._training, wanted, self.summary, ax)

    @property
    def _losses_for_r1(self) -> list[float]:
        return self._minima.losses

    def _no_inference(self) -> str | None:
        if self.binding:
            return (
                "where bounds bind, since the usual standard errors do not hold there. Refit "
                "without them, or fix the parameter with equal lower and upper bounds"
            )
        if (self._minima.held != self._minima.held[0]).any():
            return "where a parameter is identified at only some levels; fit those separately"
        return None

    def _printed_facts(self) -> list[str]:
        return [f"function {self._function.name!r}"] + ["with binding bounds"] * self.binding

    def _printed_rows(self) -> dict[str, list[Any]]:
        return {"loss": self._minima.losses}

    def _check(self) -> None:
        count, width = self._model.coef.shape
        require_shape(self._minima.held, (count, width), "held")
        require_shape(self._minima.losses, (count,), "losses")
        require_shape(self._minima.steps, (count,), "steps")
        require_shape(self._bounds, (2, width), "bounds")
