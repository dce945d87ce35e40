"""What the scikit-learn estimators of quantiles share: the rules for input, and the score."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from taufit._base.warnings import warn
from taufit._input.arrays import is_instance
from taufit._input.data import Data, Table, require_same_index
from taufit._input.frames import pandas_labels
from taufit._sample.loss import mean_losses
from taufit._sample.quantile import quantile

# The version of the attributes that estimators pickle. Those of 0.1.0 have none, and are the same.
_SAVED_VERSION = 1


class Estimator(BaseEstimator):  # type: ignore[misc]
    """An estimator whose pickle has a version."""

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_saved_version": _SAVED_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if (version := state.pop("_saved_version", _SAVED_VERSION)) != _SAVED_VERSION:
            raise ValueError(
                f"the saved estimator has version {version!r}, and this taufit reads "
                f"version {_SAVED_VERSION}"
            )
        super().__setstate__(state)


class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    """A regressor that reads input as the package does, and checks it as scikit-learn does."""

    def _training_data(self, X: Any, y: Any, sample_weight: Any) -> Data:
        self._require_target(y)
        data = Data(X, y, sample_weight, weights_name="sample_weight")
        require_matrix(data.x)
        return data

    def _require_target(self, y: Any) -> None:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        if is_instance(y, "pyarrow", "Array", "ChunkedArray"):  # flat, and may have no shape
            return
        shape = (y if hasattr(y, "shape") else np.asarray(y, dtype=object)).shape
        if shape[1:] == (1,):
            message = "A column-vector y was passed when a 1d array was expected"
            warn(DataConversionWarning(message))

    def _record_columns(self, X: Any, x: Table) -> None:
        # scikit-learn takes longer to find the names than a small fit does.
        if type(X) is np.ndarray:
            self.__dict__.pop("feature_names_in_", None)
        elif x.names and _labelled_by_text(X) and len(set(x.names)) == x.columns:
            self.feature_names_in_ = np.array(x.names, dtype=object)
        else:
            validate_data(self, X, skip_check_array=True, ensure_2d=False)
        self.n_features_in_ = x.columns
        self._column_names = x.names

    def _require_names(self, X: Any) -> None:
        """Apply scikit-learn's checks of the fit and of the names, unless they are sure to pass."""
        fitted = vars(self)
        if "n_features_in_" not in fitted:
            check_is_fitted(self)
        if "feature_names_in_" in fitted:
            same = _labelled_by_text(X) and _names(X) == self.feature_names_in_.tolist()
        else:
            same = type(X) is np.ndarray
        if not same:
            validate_data(self, X, reset=False, skip_check_array=True, ensure_2d=False)

    def _new_rows(self, X: Any, read: Callable[[Any, str], Table] = Table) -> Table:
        """Return the rows to predict at, which must have the fitted columns."""
        self._require_names(X)
        x = read(X, "X")
        require_matrix(x)
        if x.columns != self.n_features_in_:
            raise ValueError(
                f"X has {x.columns} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        # scikit-learn compares only names that are strings.
        x.require_columns(self.n_features_in_, self._column_names)
        return x


class QuantileEstimator(Regressor):
    """An estimator whose ``predict`` gives one column for each of its fitted ``_levels``."""

    tau: Any
    _levels: list[float]

    @property
    def quantile(self) -> Any:
        """The name of ``tau`` in scikit-learn."""
        return self.tau

    @quantile.setter
    def quantile(self, tau: Any) -> None:
        self.tau = tau

    def set_params(self, **params: Any) -> Self:
        """Set parameters. ``quantile``, the name that scikit-learn and MAPIE use, sets ``tau``."""
        if "quantile" in params:
            if "tau" in params:
                raise ValueError("quantile is another name for tau; set only one of them")
            params["tau"] = params.pop("quantile")
        super().set_params(**params)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return D², the share of the pinball loss that the model explains.

        This is 1 - (loss of the predictions) / (loss of the best constant), averaged over the
        levels: 1 is perfect, and 0 is no better than the sample quantile of ``y``. The usual R²
        would favour predictions of the mean, and so mislead a search over parameters.

        Parameters
        ----------
        X : array-like or data frame of shape (m, n_features)
        y : array-like of shape (m,)
        sample_weight : array-like of shape (m,), optional

        Returns
        -------
        float
            If ``y`` is constant, 1 for exact predictions and 0 for any others.
        """
        data = Data(self.predict(X), y, sample_weight, weights_name="sample_weight")
        require_same_index({"X": X, "y": y, "sample_weight": sample_weight})
        return explained_loss(data, self._levels)


def _labelled_by_text(X: Any) -> bool:
    """Say whether this is a pandas or polars frame whose columns are all named by strings."""
    if is_instance(X, "pandas", "DataFrame"):
        return bool(X.columns.inferred_type == "string" and not X.columns.hasnans)
    return is_instance(X, "polars", "DataFrame")


def _names(frame: Any) -> Any:
    return labels if isinstance(labels := frame.columns, list) else pandas_labels(frame)


def explained_loss(data: Data, levels: list[float]) -> float:
    """Return D² of the predictions in ``data.x``, averaged over the levels."""
    losses = mean_losses(data, levels)
    constants: NDArray[np.float64] = quantile(data.y, levels, weights=data.weights)
    baseline = np.broadcast_to(constants, (len(data.y), len(constants)))
    return explained_share(losses, mean_losses(Data(baseline, data.y, data.weights), levels))


def explained_share(losses: list[float], null_losses: list[float]) -> float:
    """Return D² from each level's loss and that of its best constant."""
    scores = [
        1.0 - loss / null if null else float(loss == 0.0)
        for loss, null in zip(losses, null_losses, strict=True)
    ]
    return sum(scores) / len(scores)


def require_matrix(x: Table) -> None:
    """Apply scikit-learn's rules for X, in the words that its checks look for."""
    if x.flat:
        raise ValueError(
            "X must have two dimensions. Reshape your data with X.reshape(-1, 1) if it is one "
            "column, or X.reshape(1, -1) if it is one row"
        )
    if x.columns == 0:
        raise ValueError(
            f"X has 0 feature(s) (shape=({x.rows}, 0)) while a minimum of 1 is required."
        )


def fitted_levels_of(estimator: QuantileEstimator) -> list[float]:
    """Return the levels that a fitted estimator predicts, which ``tau`` may no longer be."""
    return list(vars(estimator)["_levels"])
