"""The prior of the coefficients, and the coordinates in which the samplers see it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from taufit._base.types import Floats
from taufit._input.alignment import by_name
from taufit._input.arrays import as_floats
from taufit._model.model import Model

# A covariance whose correlations differ by more across the diagonal is not symmetric.
_ASYMMETRY = 1e-8


class Prior(NamedTuple):
    """At level k, ``root @ (coef - mean[k])`` is standard normal. A flat prior has no rows."""

    mean: Floats
    root: Floats

    @property
    def flat(self) -> bool:
        """Whether it says nothing of any coefficient."""
        return not len(self.root)


class Coordinates:
    """Coordinates that are zero at the exact fit, in which ``J = I`` and the prior is independent.

    Attributes
    ----------
    axes, directions : ndarray of shapes (rank, rank) and (p, rank)
        The step along each coordinate: in the fit's frame, and in the caller's coefficients.
    precision, mean : ndarray of shapes (rank,) and (levels, rank)
        The prior.
    """

    def __init__(self, transform: Floats, directions: Floats, prior: Prior, coef: Floats) -> None:
        left, values, right = np.linalg.svd(prior.root @ directions)
        self.axes, self.directions = transform @ right.T, directions @ right.T
        self.precision, self.mean = np.zeros(len(right)), np.zeros((len(coef), len(right)))
        with np.errstate(all="ignore"):
            self.precision[: len(values)] = values**2
            self.mean[:, : len(values)] = (prior.mean - coef) @ prior.root.T @ left / values
        self.mean[:, self.precision == 0] = 0.0
        if not (np.isfinite(self.precision).all() and np.isfinite(self.mean).all()):
            raise ValueError("the prior is out of all proportion to the data")


def as_prior(mean: Any, sd: Any, cov: Any, model: Model) -> Prior:
    """Check the arguments. An aliased coefficient stays 0, so its prior is left out."""
    count, width = model.coef.shape
    if sd is not None and cov is not None:
        raise ValueError("give prior_sd or prior_cov, not both")
    if sd is None and cov is None:
        if mean is not None:
            raise ValueError("prior_mean needs prior_sd or prior_cov")
        return Prior(np.zeros((count, width)), np.empty((0, width)))
    mean, levels = 0.0 if mean is None else mean, model.levels
    centre = _shaped(mean, "prior_mean", model, (width,), (count, width), rows=levels)
    if not np.isfinite(centre).all():
        raise ValueError("prior_mean must be finite")
    if cov is None:
        spread = _shaped(sd, "prior_sd", model, (width,))
        if not (spread > 0).all():
            raise ValueError(f"prior_sd must be positive, or infinite for a flat prior, not {sd!r}")
        root = np.diag(1 / spread)[np.isfinite(spread) & ~model.aliased_mask]
    else:
        root = np.zeros((model.rank, width))
        root[:, ~model.aliased_mask] = _inverse_root(cov, model)
    return Prior(centre, root)


def _shaped(
    values: Any, name: str, model: Model, *shapes: tuple[int, ...], rows: Sequence[Any] = ()
) -> Floats:
    """Return the values in the last of the shapes, from any of them or from one number."""
    values = by_name(values, name, model.names, rows)
    array = as_floats(values, name)
    if np.ndim(values) and array.shape not in shapes:
        raise ValueError(
            f"{name} must have shape {shapes[0]}, for the coefficients"
            f"{' (the intercept is the first)' * model.schema.intercept}, but has shape "
            f"{array.shape}"
        )
    return np.broadcast_to(array, shapes[-1])


def _inverse_root(cov: Any, model: Model) -> Floats:
    if not np.ndim(cov):
        raise ValueError("prior_cov must be a matrix; for one number, use prior_sd")
    free = ~model.aliased_mask
    matrix = _shaped(cov, "prior_cov", model, (len(free), len(free)), rows=model.names)
    matrix = matrix[np.ix_(free, free)]
    refusal = ValueError("prior_cov must be finite, symmetric and positive definite")
    if not (np.isfinite(matrix).all() and (matrix.diagonal() > 0).all()):
        raise refusal
    spread = np.sqrt(matrix.diagonal())
    correlations = matrix / spread / spread[:, None]
    if np.abs(correlations - correlations.T).max() > _ASYMMETRY:
        raise refusal
    try:
        root: Floats = np.linalg.inv(np.linalg.cholesky(correlations)) / spread
    except np.linalg.LinAlgError:
        raise refusal from None
    return root
