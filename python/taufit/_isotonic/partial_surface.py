"""A monotone function of several variables, fitted on points and defined everywhere."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._base.arguments import as_threads
from taufit._base.display import read_only
from taufit._base.memory import allocate
from taufit._base.public import public
from taufit._base.records import require_shape
from taufit._base.saved import Saved
from taufit._base.types import Floats
from taufit._input.alignment import by_name
from taufit._input.data import Data, Table, column_names
from taufit._isotonic.model import as_model
from taufit._isotonic.partial_input import as_directions


@public
class IsotonicSurface(Saved):
    """A step function that is monotone in each coordinate; `isotonic_surface` makes one.

    Attributes
    ----------
    x : ndarray of shape (k, d)
        The corners: the minimal and the maximal points of each level of the fit. Read-only.
    y : ndarray of shape (k,)
        The fit at the corners. Read-only.
    increasing : tuple of bool
        The direction in each coordinate.
    names : list of str or None
        The names of the fitted columns, if they had any.
    """

    _saved: ClassVar = {
        "x": Floats,
        "y": Floats,
        "increasing": tuple[bool, ...],
        "names": list[str] | None,
    }
    _version, _noun = 1, "surface"
    x: Floats
    y: Floats
    increasing: tuple[bool, ...]
    names: list[str] | None
    _index: _core.Surface

    def __init__(
        self,
        x: NDArray[np.float64],
        y: NDArray[np.float64],
        increasing: Sequence[bool],
        names: list[str] | None,
    ) -> None:
        x, y = (read_only(np.array(values, np.float64)) for values in (x, y))
        fields = {"x": x, "y": y, "increasing": tuple(increasing), "names": names}
        vars(self).update(fields, _index=_core.Surface(x, y, tuple(increasing)))
        vars(self).update({f"_{name}": value for name, value in fields.items()})

    def __call__(self, x: Any, *, threads: int | None = None) -> NDArray[np.float64]:
        """Return the value at each row of ``x``: the midpoint of its `bounds`."""
        return self._predict(Table(x, "x"), "middle", threads)

    def bounds(
        self, x: Any, *, threads: int | None = None
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the highest fit before each row of ``x``, and the lowest after it.

        Any value between them keeps the order with the fitted points, and both are monotone. Where
        no fitted point lies on one side, the least or greatest value of the fit stands in.
        """
        table = Table(x, "x")
        return self._predict(table, "lower", threads), self._predict(table, "upper", threads)

    def _predict(self, x: Table, choice: str, threads: int | None) -> NDArray[np.float64]:
        x.require_columns(len(self.increasing), self.names)
        out = allocate((x.rows,), "the predictions")
        try:
            self._index.predict(x.values, choice, out, as_threads(threads))
        except _core.BadValue as error:
            raise x.explain(error) from None
        return out

    def _check(self) -> None:
        x, y, increasing, names = (vars(self)[f"_{name}"] for name in self._saved)
        require_shape(x, (len(y), len(increasing)), "x")
        IsotonicSurface.__init__(self, x, y, increasing, names)

    def __repr__(self) -> str:
        return (
            f"<IsotonicSurface in {len(self.increasing)} dimension(s): {len(self.y):,} corner(s), "
            f"values from {self.y.min():g} to {self.y.max():g}>"
        )


def isotonic_surface(
    x: Any,
    y: Any,
    weights: Any = None,
    *,
    increasing: bool | Sequence[bool] = True,
    loss: str = "squared",
    tau: float | None = None,
    y_min: float | None = None,
    y_max: float | None = None,
    threads: int | None = None,
) -> IsotonicSurface:
    """Fit a function that is monotone in each column of ``x``, and that predicts at new points.

    Parameters
    ----------
    x : array-like of shape (n, d)
        The points. Equal rows share one fitted value.
    y : array-like of shape (n,)
        The responses.
    weights : array-like of shape (n,), optional
        Non-negative weights. A row of zero weight has no effect.
    increasing : bool or sequence of bool, default True
        The direction in all columns, or in each.
    loss, tau, y_min, y_max, threads
        As in `isotonic_regression`.

    Returns
    -------
    IsotonicSurface
        A callable. At ``x`` it gives the values of ``isotonic_regression(y, x)``.

    Examples
    --------
    >>> import taufit as tf
    >>> surface = tf.isotonic_surface([[0, 0], [0, 2], [2, 0], [2, 2]], [3, 1, 4, 8])
    >>> surface([[0, 2], [1, 1], [3, 3]])
    array([2., 5., 8.])
    >>> surface.bounds([[1, 1]])
    (array([2.]), array([8.]))
    """
    model, data = as_model(True, loss, tau, y_min, y_max), Data(x, y, weights, "x")
    increasing = by_name(increasing, "increasing", column_names(data.x.names, data.x.columns))
    directions = as_directions(increasing, data.x.columns, "columns of x")
    request = (data.y, data.weights, model, as_threads(threads))
    try:
        corners, values = _core.isotonic_corners(request, data.x.values, directions)
    except _core.BadValue as error:
        raise data.explain(error) from None
    return IsotonicSurface(corners.reshape(len(values), -1), values, directions, data.x.names)
