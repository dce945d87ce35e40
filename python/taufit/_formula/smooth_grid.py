"""The columns of a fitted smooth term on a grid of its own variables."""

from typing import NamedTuple

import numpy as np

from taufit._base.types import Floats
from taufit._formula.basis import Basis
from taufit._formula.columns import Labels, take
from taufit._formula.design import Source
from taufit._formula.expression import Expression
from taufit._formula.factor import computed
from taufit._formula.functions import Categorical
from taufit._formula.smooth import STATE, Smooth
from taufit._formula.smooth_calls import Settings
from taufit._formula.values import bare
from taufit._formula.variables import Discrete, Numeric

# The points of a curve, and those along each side of a surface.
_CURVE_POINTS, _SIDE_POINTS = 200, 40


class Grid(NamedTuple):
    """A term's one or two variables at some points, and its columns there, as points x columns."""

    points: list[Floats]
    columns: Floats


def on_grid(term: Expression, by: bool, level: int) -> Grid:
    """Cover the fitted range or the period, with ``by`` at one of its levels, or else at 1."""
    state = term.states[STATE]
    bases = [Basis(*basis) for basis in state["bases"]]
    shares = np.linspace(0, 1, _SIDE_POINTS if bases[1:] else _CURVE_POINTS)
    sides = np.meshgrid(*(basis.origin + basis.span * shares for basis in bases), indexing="ij")
    points = [side.ravel() for side in sides]
    parts: dict[str, Numeric | Discrete] = {
        key: Numeric(key, {None: values}) for key, values in zip("xz", points, strict=False)
    }
    if state["levels"]:
        labels = Labels(np.full(len(points[0]), level), np.array(state["levels"], object))
        parts["by"] = Discrete("by", Categorical(labels), None)
    elif by:
        parts["by"] = Numeric("by", {None: np.ones(len(points[0]))})
    # The settings matter only to a term that has yet to learn.
    smooth = Smooth(term, Settings([], [], [], None), parts, None)
    smooth.keep(None)
    return Grid(points, np.column_stack(smooth.columns(False)))


def on_rows(term: Expression, source: Source) -> list[Floats]:
    """Return a term's one or two variables on the fitted rows."""
    call = computed(term, source.frame, False, None)[0]
    columns = (np.asarray(bare(call[key])) for key in "xz" if key in call)
    return [take(column, source.rows).astype(np.float64) for column in columns]


def shape_rows(term: Expression, shapes: list[str]) -> int:
    """Return the number of constraints that give a term these shapes."""
    state = term.states[STATE]
    return len(Basis(*state["bases"][0]).limits(shapes)) * (len(state["levels"]) or 1)
