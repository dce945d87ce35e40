"""The basis of a smooth curve in one variable, written so that its roughness is a lasso penalty.

A curve is a cubic B-spline, and its coefficients over their Greville points make a polygon. The
first column is a line, and the second bends the polygon equally at every corner. Each other column
changes the bend from one corner on, so the sum of the sizes of all but the line's coefficient is
the mean bend plus its total variation. The curve rises, or is convex, if the polygon does or is.
"""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline  # type: ignore[import-untyped]

from taufit._base.types import Floats

_DEGREE = 3
# The order of the differences of the polygon that each shape limits, and their sign.
SHAPES = {"increasing": (1, 1), "decreasing": (1, -1), "convex": (2, 1), "concave": (2, -1)}
# Knots closer than this share of the range are one, since rounding would decide the slope between.
_CLOSEST = 1e-9
# The curvature that a coefficient of 1 adds. It gives the parabola about the size of the line.
_BEND = 4.0


class Basis(NamedTuple):
    """The curves in ``(x - origin) / span``. A cyclic basis has no line, and its period is 1."""

    origin: float
    span: float
    # Rising from 0 to 1.
    knots: list[float]
    cyclic: bool

    @classmethod
    def of(cls, x: Floats, count: int, period: float | None, name: str) -> "Basis":
        """Place up to ``count`` knots: evenly in a period, or else among the distinct values."""
        values = np.unique(x if period is None else x % period)
        if len(values) < 3:
            raise ValueError(
                f"{name} needs a variable with at least 3 distinct values, but has one with "
                f"{len(values)}; write it as a linear term"
            )
        if period is not None:
            return cls(0.0, period, np.linspace(0, 1, min(count, len(values)) + 1).tolist(), True)
        origin, span = float(values[0]), float(values[-1]) - float(values[0])
        if span == np.inf:
            raise ValueError(f"the range of the variable in {name} overflows float64: rescale it")
        ranks = np.linspace(0, len(values) - 1, min(count, len(values)))
        knots = np.interp(ranks, np.arange(len(values)), (values - origin) / span)
        inner = knots[1:-1][(np.diff(knots[:-1]) > _CLOSEST) & (knots[1:-1] < 1 - _CLOSEST)]
        return cls(origin, span, [0.0, *inner.tolist(), 1.0], False)

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.knots) + (-1 if self.cyclic else 1)

    def at(self, x: Floats) -> Floats:
        """Return rows x columns. Beyond the knots, each column goes on along its tangent."""
        knots, _, polygons = self._polygons()
        spline = BSpline.construct_fast(knots, polygons, _DEGREE)
        if self.cyclic:
            return np.asarray(spline(x % self.span / self.span))
        position = (x - self.origin) / self.span
        nearest = position.clip(0, 1)
        columns: Floats = spline(nearest)
        if (beyond := position != nearest).any():
            columns[beyond] += (position - nearest)[beyond, None] * spline(nearest[beyond], 1)
        return columns

    def limits(self, shapes: list[str]) -> Floats:
        """Return the matrix A for which ``A @ coef >= 0`` gives a curve these shapes."""
        _, points, polygons = self._polygons()
        slopes = np.diff(polygons, axis=0) / np.diff(points)[:, None]
        signs = dict(SHAPES[shape] for shape in shapes)
        if 2 not in signs:
            return np.asarray(signs[1] * slopes)
        bends = signs[2] * np.pad(_bends(self.width - 1), ((0, 0), (1, 0)))
        if 1 not in signs:
            return bends
        # The slopes are in order, so only the one at an end can have the wrong sign.
        return np.vstack([bends, signs[1] * slopes[0 if signs[1] == signs[2] else -1]])

    def _polygons(self) -> tuple[Floats, Floats, Floats]:
        """Return all the knots, the Greville points, and each column's B-spline coefficients."""
        if self.cyclic:
            knots = np.arange(-_DEGREE, self.width + _DEGREE + 1) / self.width
            points = knots[2:-2]
            # The bend steps up midway between two corners, and falls back evenly over the period.
            ahead = (points[:, None] - (np.arange(self.width) + 0.5) / self.width) % 1
            return knots, points, -_BEND * ahead * (ahead - 0.5) * (ahead - 1) / 6
        knots = np.array([0.0] * _DEGREE + self.knots + [1.0] * _DEGREE)
        points = (knots[1:-3] + knots[2:-2] + knots[3:-1]) / 3
        line = points - points.mean()
        bends = np.maximum(points[:, None] - points[1:-1], 0) @ _bends(len(points) - 2)
        # Without their own trends, the bends leave the trend of the curve to the line.
        bends -= bends.mean(axis=0)
        bends -= line[:, None] * (line[:, None] * bends).sum(axis=0) / (line * line).sum()
        return knots, points, np.column_stack([line, bends])


def _bends(corners: int) -> Floats:
    """Return the change of slope at each corner, for each column but the line."""
    steps = np.tri(corners)
    steps[:, 1:] -= steps[:, 1:].mean(axis=0)
    return _BEND / corners * steps
