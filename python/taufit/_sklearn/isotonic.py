"""The scikit-learn estimators over `isotonic_curve`."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin, TransformerMixin
from sklearn.isotonic import check_increasing
from sklearn.metrics import r2_score
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted

from taufit._base.arguments import as_choice
from taufit._base.public import public
from taufit._input.data import Data, Table, require_same_index
from taufit._input.points import Points
from taufit._isotonic.curve import OUT_OF_BOUNDS, IsotonicCurve, evaluate
from taufit._isotonic.curve_fit import fit_curve
from taufit._isotonic.model import as_model
from taufit._sklearn.base import Estimator


class _CurveEstimator(RegressorMixin, TransformerMixin, Estimator):  # type: ignore[misc]
    """What the two estimators share: all but the placing of the knots."""

    # scikit-learn would take any argument not named X or y for metadata to be routed.
    __metadata_request__predict: ClassVar = {"T": UNUSED}
    __metadata_request__transform: ClassVar = {"T": UNUSED}

    def __init__(
        self,
        *,
        y_min: float | None = None,
        y_max: float | None = None,
        increasing: bool | str = True,
        out_of_bounds: str = "clip",
    ) -> None:
        self.y_min = y_min
        self.y_max = y_max
        self.increasing = increasing
        self.out_of_bounds = out_of_bounds

    def _fit(self, X: Any, y: Any, sample_weight: Any, centered: bool, strict: bool) -> Self:
        automatic = isinstance(self.increasing, str)
        if automatic and self.increasing != "auto":
            raise ValueError(f"increasing must be True, False or 'auto', not {self.increasing!r}")
        if y is None:
            name = type(self).__name__
            raise ValueError(f"{name} requires y to be passed, but the target y is None")
        data = Data(X, y, sample_weight, weights_name="sample_weight")

        def fit(increasing: object) -> IsotonicCurve:
            model = as_model(increasing, "squared", None, self.y_min, self.y_max)
            return fit_curve(data, model, centered, strict, "linear", self.out_of_bounds, None)

        # The fit finds bad values, so it comes before the much slower rank correlation.
        increasing = automatic or self.increasing
        curve = fit(increasing)
        if automatic and not (increasing := check_increasing(data.x.only_column(), data.y)):
            curve = fit(False)

        self.curve_ = self.f_ = curve
        self.increasing_ = bool(increasing)
        self.X_thresholds_, self.y_thresholds_ = curve.x, curve.y
        self.X_min_, self.X_max_ = curve.x[0], curve.x[-1]
        self.n_features_in_ = 1
        # The name of a Series often describes the sample ("train"), so only a frame's is binding.
        self._column_names = None if data.x.flat else data.x.names
        return self

    def predict(self, T: Any) -> NDArray[np.float64]:
        """Return the fitted curve at ``T``.

        Parameters
        ----------
        T : array-like of shape (m,) or (m, 1)

        Returns
        -------
        ndarray of shape (m,)
        """
        check_is_fitted(self)
        table = Table(T, "T")
        column = table.only_column()
        if not table.flat:
            table.require_columns(1, self._column_names)
        values: NDArray[np.float64] = evaluate(
            self.curve_,
            Points(column, "T"),
            as_choice(self.out_of_bounds, "out_of_bounds", OUT_OF_BOUNDS),
            None,
        )
        return values

    def transform(self, T: Any) -> NDArray[np.float64]:
        """Return the fitted curve at ``T``, as `predict` does; ``set_output`` applies to it."""
        return self.predict(T)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², the share of the weighted variance of ``y`` that the curve explains."""
        data = Data(self.predict(X), y, sample_weight, weights_name="sample_weight")
        require_same_index({"X": X, "y": y, "sample_weight": sample_weight})
        return float(r2_score(data.y, data.x.only_column(), sample_weight=data.weights))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return the name of the one output column, which does not depend on the input's."""
        check_is_fitted(self)
        return np.array([f"{type(self).__name__.lower()}0"], dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, False
        return tags


@public
class IsotonicRegression(_CurveEstimator):
    """Isotonic regression with the parameters and attributes of scikit-learn's estimator.

    It differs in that it clips out of range by default, computes and returns float64 whatever the
    input, and treats only equal X as ties.

    Parameters
    ----------
    y_min, y_max : float, optional
        Bounds on the predictions.
    increasing : bool or "auto", default True
        "auto" takes the sign of the unweighted Spearman correlation, and warns if it is in doubt.
    out_of_bounds : {"clip", "nan", "raise"}, default "clip"
        What a point beyond the fitted range gives.
    strict : bool, default False
        Make the curve strictly monotone, so that calibration keeps the ranking of the scores.

    Attributes
    ----------
    curve_, f_ : IsotonicCurve
        The fitted curve, with its inverse, plot and JSON form.
    X_thresholds_, y_thresholds_ : ndarray
        Its knots.
    X_min_, X_max_ : float
        The fitted range.
    increasing_ : bool
        The direction that was fitted.
    n_features_in_ : int
        Always 1.

    Examples
    --------
    >>> import taufit as tf
    >>> model = tf.IsotonicRegression().fit([1, 2, 3, 4], [1, 4, 2, 7])
    >>> model.predict([0, 2.5, 3.5])
    array([1., 3., 5.])
    """

    def __init__(
        self,
        *,
        y_min: float | None = None,
        y_max: float | None = None,
        increasing: bool | str = True,
        out_of_bounds: str = "clip",
        strict: bool = False,
    ) -> None:
        super().__init__(
            y_min=y_min, y_max=y_max, increasing=increasing, out_of_bounds=out_of_bounds
        )
        self.strict = strict

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the curve to ``X`` of shape (n,) or (n, 1); rows of zero weight are left out."""
        return self._fit(X, y, sample_weight, False, self.strict)


@public
class CenteredIsotonicRegression(_CurveEstimator):
    """Centered isotonic regression: each flat stretch shrinks to a knot at its centre of mass.

    The attributes are those of `IsotonicRegression`.

    Parameters
    ----------
    y_min, y_max : float, optional
        Bounds on the predictions. Runs at a bound stay flat, as do runs of 0 or 1 in binomial data.
    increasing : bool or "auto", default True
        As in `IsotonicRegression`.
    out_of_bounds : {"clip", "nan", "raise"}, default "clip"
        What a point beyond the fitted range gives.

    Examples
    --------
    >>> import taufit as tf
    >>> model = tf.CenteredIsotonicRegression().fit([1, 2, 3, 4], [1, 4, 2, 7])
    >>> model.X_thresholds_, model.y_thresholds_
    (array([1. , 2.5, 4. ]), array([1., 3., 7.]))
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the curve to ``X`` of shape (n,) or (n, 1); rows of zero weight are left out."""
        return self._fit(X, y, sample_weight, True, False)
