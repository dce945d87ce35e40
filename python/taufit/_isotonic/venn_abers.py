"""Venn-Abers calibration: a probability for each score, which is never 0 or 1."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._base.arguments import as_threads
from taufit._base.cached import cached_property
from taufit._base.display import read_only
from taufit._base.extras import axes_or_new, import_extra
from taufit._base.public import public
from taufit._base.records import require_shape
from taufit._base.saved import Saved
from taufit._base.types import Floats
from taufit._input.arrays import is_dask
from taufit._input.data import Data, Table, as_vector, brief, require_same_index
from taufit._input.frames import plain_values
from taufit._input.labels import as_labels
from taufit._input.points import Points
from taufit._isotonic.curve import IsotonicCurve, evaluate, fitted_curve

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The distance from 1 to the double before it. A probability stays this far from both 0 and 1, so
# that its complement is not 0 or 1 either. It takes weights that sum to 1e16 to come so near.
MARGIN = 2.0**-53


@public
class VennAbers(Saved):
    """A map from scores to calibrated probabilities. `venn_abers` fits one; call it to predict.

    It holds a table of steps, and no training rows.

    Attributes
    ----------
    curve : IsotonicCurve
        The probability, as a step function of the score.

    Examples
    --------
    >>> import taufit as tf
    >>> va = tf.venn_abers([1, 2, 3, 4], [0, 0, 1, 1])
    >>> va(2.5), va.interval(2.5)
    (0.5, (0.0, 1.0))
    """

    _saved: ClassVar = {"starts": Floats, "p0": Floats, "p1": Floats}
    _version, _noun = 1, "calibration"
    _starts: Floats
    _p0: Floats
    _p1: Floats

    def __init__(self, starts: Floats, p0: Floats, p1: Floats) -> None:
        vars(self).update(_starts=read_only(starts), _p0=read_only(p0), _p1=read_only(p1))

    @cached_property
    def curve(self) -> IsotonicCurve:
        """The probability, as a step function of the score."""
        # Rounding could otherwise make the ratio fall by its last digit.
        rising = np.maximum.accumulate(self._p1 / (1 - self._p0 + self._p1))
        return self._steps(rising.clip(MARGIN, 1 - MARGIN))

    def __call__(self, scores: Any, *, threads: int | None = None) -> Any:
        """Return the probability of the positive label, ``p1 / (1 - p0 + p1)``.

        Parameters
        ----------
        scores : float or array-like of any shape
        threads : int, optional
            The most threads to use. The result does not depend on it.

        Returns
        -------
        float or ndarray of float64
            Strictly between 0 and 1, in the shape of ``scores``. For a Dask collection, a lazy
            Dask array.
        """
        return _read(self.curve, scores, threads)

    def interval(self, scores: Any, *, threads: int | None = None) -> tuple[Any, Any]:
        """Return the isotonic fits at each score, if it joined the data as a 0 and as a 1.

        They are far apart where there are few rows to go by. This is not a confidence interval.

        Parameters
        ----------
        scores : float or array-like of any shape
        threads : int, optional

        Returns
        -------
        p0, p1 : float or ndarray
            In the shape of ``scores``. ``p0`` may be 0, and ``p1`` may be 1.
        """
        lower, upper = self._steps(self._p0), self._steps(self._p1)
        return _read(lower, scores, threads), _read(upper, scores, threads)

    def plot(self, ax: "Axes | None" = None, **style: Any) -> "Axes":
        """Draw the probability, in a band from p0 to p1. This needs the ``plot`` extra.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            By default, the axes of a new figure.
        **style
            Passed to ``Axes.plot``.

        Returns
        -------
        matplotlib.axes.Axes
        """
        ax = axes_or_new(ax, "Score", "Probability")
        colour = self.curve.plot(ax, **({"label": "Venn-Abers"} | style)).lines[-1].get_color()
        band: dict[str, Any] = {"color": colour, "alpha": 0.2, "linewidth": 0, "label": "p0 to p1"}
        ax.fill_between(self._starts, self._p0, self._p1, step="post", **band)
        ax.set_ylim(-0.05, 1.05)
        ax.legend(loc="upper left", fontsize="small")
        return ax

    def to_frame(self) -> Any:
        """Return a pandas frame with a row for each step: score, probability, p0 and p1.

        A step holds from its score up to the next. The first also holds below its score.
        """
        columns = {"score": self._starts, "probability": self.curve.y}
        pandas = import_extra("pandas", "formula", "to_frame")
        return pandas.DataFrame(columns | {"p0": self._p0, "p1": self._p1})

    def __repr__(self) -> str:
        x, y = self._starts, self.curve.y
        return f"VennAbers: {len(x):,} steps, from a probability of {y[0]:.3g} to {y[-1]:.3g}"

    def _steps(self, values: Floats) -> IsotonicCurve:
        return fitted_curve(self._starts, values, "step", "clip")

    def _check(self) -> None:
        starts, p0, p1 = self._starts, self._p0, self._p1
        for name, values in {"starts": starts, "p0": p0, "p1": p1}.items():
            require_shape(read_only(values), (max(len(starts), 1),), name)
        rising = (starts[1:] > starts[:-1]) & (p0[1:] >= p0[:-1]) & (p1[1:] >= p1[:-1])
        if not (rising.all() and ((p0 >= 0) & (p0 <= p1) & (p1 <= 1)).all()):
            raise ValueError("its steps must rise, with 0 <= p0 <= p1 <= 1")


def venn_abers(
    scores: Any,
    labels: Any,
    *,
    weights: Any = None,
    pos_label: Any = None,
    threads: int | None = None,
) -> VennAbers:
    """Calibrate a binary classifier's scores, on rows that it was not trained on.

    A new score is added to the rows once with each label, and the isotonic fits at that score are
    p0 and p1. Its probability is ``p1 / (1 - p0 + p1)``, which is never 0 or 1. All of these are
    found at once and exactly, in about the time of a sort.

    Parameters
    ----------
    scores : array-like of shape (n,)
        Any finite numbers that tend to be higher for the positive label. Only their order matters.
    labels : array-like of shape (n,)
        Booleans, 0 and 1, or -1 and 1; or any two labels, with ``pos_label``. One may be absent.
    weights : array-like of shape (n,), optional
        Counts: a weight of 2 is the row twice, and a new score counts as one row. So their scale
        matters. Give sampling weights a mean of 1.
    pos_label : optional
        The label whose probability is wanted. By default, 1 or True.
    threads : int, optional
        The most threads to use. The result does not depend on it.

    Returns
    -------
    VennAbers

    References
    ----------
    Vovk, Petej and Fedorova (2015), Large-scale probabilistic predictors with and without
    guarantees of validity, NeurIPS.

    Examples
    --------
    >>> import taufit as tf
    >>> va = tf.venn_abers([0.1, 0.3, 0.4, 0.6, 0.8, 0.9], [0, 0, 1, 0, 1, 1])
    >>> va([0.0, 0.5, 1.0]).round(3)
    array([0.25, 0.5 , 0.75])
    >>> va.interval(0.8)
    (0.5, 1.0)
    """
    arguments = {"scores": scores, "labels": labels, "weights": weights}
    table, positive = Table(scores, "scores"), _is_positive(labels, pos_label)
    weights = None if weights is None else as_vector(weights, "weights")
    for name, column in {"labels": positive, "weights": weights}.items():
        if column is not None and len(column) != table.rows:
            raise ValueError(f"{name} has {len(column)} rows, but scores has {table.rows}")
    require_same_index(arguments)
    try:
        steps = _core.venn_abers(table.only_column(), positive, weights, as_threads(threads))
    except _core.BadValue as error:
        raise Data(table, positive, weights).explain(error) from None
    return VennAbers(*steps)


def _read(steps: IsotonicCurve, scores: Any, threads: int | None) -> Any:
    """Return the steps at the scores, under that name in any error."""
    if is_dask(scores):
        return steps(scores, threads=threads)
    return evaluate(steps, Points(scores, "scores"), "clip", threads)


def _is_positive(labels: Any, pos_label: Any) -> NDArray[np.bool_]:
    """Return which rows have the positive label, having checked that there is at most one other."""
    wanted = 1 if pos_label is None else pos_label
    if np.ndim(wanted):
        raise TypeError(f"pos_label must be one label, not {pos_label!r}")
    values = labels if type(labels) is np.ndarray else plain_values(labels)
    # The usual labels are known by counting, where finding the distinct ones would cost a sort.
    if values is not None and values.ndim == 1 and values.dtype.kind in "biuf" and wanted == 1:
        positive: NDArray[np.bool_] = values if values.dtype.kind == "b" else values == 1
        others = len(values) - np.count_nonzero(positive)
        if values is positive or any(np.count_nonzero(values == no) == others for no in (0, -1)):
            return positive
    codes, distinct = as_labels(labels, "labels")
    found = distinct.tolist()
    if len(found) > 2:
        raise ValueError(
            f"labels must have at most two values, but has {len(found)}: {brief(found)}. "
            "CalibratedClassifier takes more classes"
        )
    if pos_label is None and not (set(found) <= {0, 1} or set(found) <= {-1, 1}):
        raise ValueError(f"labels has the values {found}; say which is positive with pos_label")
    matches = np.array([label == wanted for label in distinct], dtype=bool)
    if len(found) == 2 and not matches.any():
        raise ValueError(f"pos_label is {pos_label!r}, but labels has the values {found}")
    return matches[codes]
