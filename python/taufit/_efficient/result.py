"""The result of an efficient quantile regression."""

from typing import Any, Self

import numpy as np

from taufit._inference.covariance import Array
from taufit._quantile.display import read_only
from taufit._quantile.result import QuantileFit


class EfficientFit(QuantileFit):
    """A `QuantileFit` with estimated weights, as `efficient_quantile_regression` returns it.

    Its loss, dual, goodness of fit, standard errors and bootstrap are those of the weighted fit.
    The default errors are ``se="ker"``, with a uniform kernel.

    Examples
    --------
    >>> import taufit as tf
    >>> engel = tf.datasets.load_engel()
    >>> fit = tf.efficient_quantile_regression(engel.data, engel.target)
    >>> bool(fit.spread[engel.data.argmax()] > 3 * fit.spread[engel.data.argmin()])
    True
    """

    _title = "Efficient quantile regression"
    _equalised = True
    _spread: Array

    @classmethod
    def _of(cls, weighted: QuantileFit, spread: Array) -> Self:
        fit = cls.__new__(cls)
        fit.__dict__.update(weighted.__dict__, _spread=spread)
        return fit

    @property
    def spread(self) -> Array:
        """Each row's estimated spread relative to the median, of shape (n,)."""
        self._training_rows("spread")
        return read_only(self._spread.view())

    @property
    def weights(self) -> Array:
        """The weights of the fit, of shape (n,): any that were given, over `spread`."""
        return read_only(np.asarray(self._training_rows("weights")[0].weights).view())

    def __repr__(self) -> str:
        return "EfficientFit" + super().__repr__().removeprefix("QuantileFit")

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_spread": None}
