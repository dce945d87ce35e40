"""Standard errors from a survey's replicate weights."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from taufit._base.memory import allocate
from taufit._base.progress import reporting
from taufit._base.refusal import refuse
from taufit._base.stepwise import covariance_of
from taufit._base.types import Floats
from taufit._inference.estimate import Errors, Job
from taufit._inference.resampled import check_refits, errors_of, require_sampling_weights
from taufit._inference.roots import Covariance
from taufit._input.alignment import require_aligned
from taufit._input.arrays import as_floats
from taufit._input.data import Data, Table, bad_value, require_rows
from taufit._input.finite import columns_of
from taufit._training.base import Scheme, Training

_NAME = "replicates"
# Eigenvalues of the replicates' products below this share of the largest are rounding, even for
# weights that were stored in single precision.
_DEPENDENT = 1e-11
# Independent replicates have a mean that accounts for 1 / R of their squared distance from the
# fit's weights, and balanced ones for less. Beyond that plus this share, they are another fit's.
_OFF_CENTRE = 0.4


def by_replicates(job: Job, replicates: Any, scale: Any) -> Errors:
    """Return the errors whose variance is ``sum(scale (b_r - b)^2)`` over the refits ``b_r``."""
    model, training = job.model, job.training
    require_sampling_weights(job, _NAME)
    if training.equalised:
        refuse(_NAME, "for a fit that chooses its own weights")
    data = training.rows("fit.summary")
    factors = _factors(_columns(training, data, replicates), data.weights)
    count = len(factors)

    used = slice(None) if data.weights is None else data.weights > 0
    # The sum over the replicates of (factor - 1)^2, as a mean over the rows.
    spread = sum(float(np.mean((row[used] - 1) ** 2)) for row in factors)
    if spread < _DEPENDENT**2:
        raise ValueError(f"{_NAME} do not differ from the fit's weights")
    if count * np.mean((factors.mean(axis=0)[used] - 1) ** 2) > (1 / count + _OFF_CENTRE) * spread:
        job.findings.caution(
            None,
            "the replicates are not centred on the fit's weights, so the errors are in doubt: "
            "fit with the survey's full weights, and pass whole weights, not factors on them",
        )
    scales = np.full(count, 1 / spread) if scale is None else _as_scales(scale, count)

    draws = allocate((count, *model.coef.shape), "the refits")
    with reporting(job.progress, count * len(model.levels), "refit") as report:
        training.draw(Scheme(_NAME, None, 0, factors=factors), draws, job.threads, report)
    covariance = _about_the_fit(draws - model.coef, scales)
    check_refits(job, draws, covariance, "replicate", "")

    shown = f"{scales[0]:.4g}" if (scales == scales[0]).all() else "by replicate"
    title = f"{count:,} replicate weights, scale {shown}" + " from their spread" * (scale is None)
    return errors_of(job, _NAME, title, covariance, spreads=(max(_rank(factors) - 1, 1),))


def _columns(training: Training, data: Data, value: Any) -> list[NDArray[Any]]:
    """Return each replicate's weights at the rows that were fitted."""
    source = training.source
    names = [value] if isinstance(value, str) else value
    is_flat = isinstance(names, (list, tuple)) or getattr(names, "ndim", None) == 1
    if is_flat and len(names) and all(isinstance(name, str) for name in names):
        if source is None:
            raise TypeError(f"{_NAME} can be column names only after a formula; pass the columns")
        return [source.numbers(str(name), _NAME) for name in names]
    table = Table(value, _NAME)
    if source is None:
        require_rows(table.rows, len(data.y), _NAME)
        require_aligned(data, {_NAME: value})
    elif table.rows == len(data.y):
        source.frame.require_index(value, _NAME, source.rows)
    else:
        columns = [source.numbers(column, _NAME) for column in columns_of(table)]
        source.frame.require_index(value, _NAME)
        return columns
    return columns_of(table)


def _factors(columns: list[NDArray[Any]], weights: NDArray[Any] | None) -> Floats:
    """Return replicates x rows factors on the fit's weights, in units that make their mean 1."""
    if len(columns) < 2:
        raise ValueError(f"{_NAME} must have a column for each of at least 2 replicates")
    factors = allocate((len(columns), len(columns[0])), "the replicate weights")
    used = np.ones(len(columns[0]), np.bool_) if weights is None else weights > 0
    for number, (row, column) in enumerate(zip(factors, columns, strict=True)):
        row[:] = column
        if (bad := ~np.isfinite(row) | (row < 0)).any():
            raise bad_value(_NAME, f"row {bad.argmax()}, column {number}", row[bad.argmax()])
        if not row[used].any():
            raise ValueError(f"column {number} of {_NAME} is zero at every row of the fit")
        if weights is not None:
            np.divide(row, weights, out=row, where=used)
            row *= used
    factors /= factors.sum() / (len(factors) * used.sum())
    return factors


def _as_scales(scale: Any, count: int) -> Floats:
    scales = as_floats(scale, "scale")
    if scales.shape not in ((1,), (count,)):
        raise ValueError(f"scale must be one number, or one for each of the {count:,} replicates")
    if not (np.isfinite(scales).all() and scales.min() >= 0 and scales.any()):
        raise ValueError("scale must be positive and finite")
    return np.broadcast_to(scales, count)


def _about_the_fit(changes: Floats, scales: Floats) -> Covariance:
    """Return the covariance. The replicates with a solution stand for those without."""
    shares = scales[:, None, None] * ~np.isnan(changes[..., :1])
    solved = shares.sum(axis=0)
    shares *= scales.sum() / np.where(solved > 0, solved, 1.0)
    roots = np.moveaxis(np.nan_to_num(changes) * np.sqrt(shares), 0, -1)
    return Covariance(roots, joint=roots)


def _rank(factors: Floats) -> int:
    """Return the rank of the weights. Less 1, it is the sampling units less the strata."""
    root = factors if len(factors) <= factors.shape[1] else factors.T
    values = np.linalg.eigvalsh(covariance_of(root, np.empty((len(root), len(root)))))
    return int(np.count_nonzero(values > _DEPENDENT * values[-1]))
