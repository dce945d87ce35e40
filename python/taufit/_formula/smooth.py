"""The columns of a smooth term, and what an estimator must know to penalise them."""

import ast
import math
from typing import Any, NamedTuple

import numpy as np

from taufit._base.memory import allocate
from taufit._base.types import Floats, Mask
from taufit._core import MAX_COLUMNS
from taufit._formula.basis import Basis
from taufit._formula.budget import Budget
from taufit._formula.columns import Level, Rows, either
from taufit._formula.expression import Expression
from taufit._formula.smooth_calls import Settings
from taufit._formula.variables import Discrete, Numeric

# Where an expression's states hold what its smooth term learnt.
STATE = "smooth"
# In a product, a bend is this much larger, which makes it about the size of the line.
_BEND_IN_PRODUCT = 4.0


class Penalised(NamedTuple):
    """A smooth term among the columns of X."""

    name: str
    # The text of each argument.
    variables: list[str]
    by: str | None
    by_levels: list[Level]
    columns: range
    # The mask of the term's columns that the penalty applies to.
    rough: Mask
    settings: Settings
    # With shapes, the matrix A for which ``A @ coef >= 0`` on the term's columns.
    limits: Floats | None


class Smooth(Numeric):
    """A factor that is ``s(...)`` or ``te(...)``. It has columns once it has learnt its knots.

    Attributes
    ----------
    variables : list of str
    by : str or None
        The text of the arguments.
    """

    def __init__(
        self,
        expression: Expression,
        settings: Settings,
        parts: dict[str, Numeric | Discrete],
        budget: Budget | None,
    ) -> None:
        super().__init__(expression.name, {})
        self.settings, self._states, self._budget = settings, expression.states, budget
        self._parts, self._by = parts, parts.get("by")
        self.variables = [part.name for key, part in parts.items() if key != "by"]
        self.by = None if self._by is None else self._by.name

    def find_gaps(self, threads: int | None) -> None:
        """Find the rows in which any argument is missing."""
        for part in self._parts.values():
            if isinstance(part, Numeric):
                part.find_gaps(threads)
            self.missing = either(self.missing, part.missing)

    def miss_unseen(self) -> None:
        """Count a row as missing if ``by`` has a level that was not fitted."""
        if isinstance(self._by, Discrete):
            self._by.miss_unseen(self._states[STATE]["levels"])

    def keep(self, rows: Rows) -> None:
        """Leave out the other rows, and make the columns if the knots are known."""
        state = self._states.get(STATE)
        if state and bool(state["levels"]) != isinstance(self._by, Discrete):
            raise TypeError(f"by in {self.name} must have the type that it had in the fit")
        for part in self._parts.values():
            if isinstance(part, Discrete):
                part.keep(rows, state["levels"] if state else None)
            else:
                part.keep(rows)
        if state:
            self._build(state)

    def learn(self, weights: Any, curves: "dict[str, Smooth]", spanned: set[Any]) -> None:
        """Choose the knots, and make the columns that the rest of the formula does not have.

        ``curves`` has the formula's plain ``s(x)`` by variable. ``spanned`` has the set of
        variables of each product that the formula has without a penalty, and gains this term's.
        """
        counted = slice(None) if weights is None else weights > 0
        share = None if weights is None else weights / weights.max()
        own = [curves.get(name) if len(self.variables) > 1 else None for name in self.variables]
        periods = [
            period or (curve.settings.periods[0] if curve else None)
            for period, curve in zip(self.settings.periods, own, strict=True)
        ]
        bases = [
            Basis.of(x[counted], count, period, self.name)
            for x, count, period in zip(self._numbers(), self.settings.knots, periods, strict=True)
        ]
        by = frozenset([self.by] if self.by else [])
        state: dict[str, Any] = {
            "bases": [list(basis) for basis in bases],
            "levels": self._by.levels if isinstance(self._by, Discrete) else [],
            "constant": bool(by) and by not in spanned,
            "sides": [bool(by) or curve is None for curve in own],
            "scale": 1.0,
        }
        spanned.add(by)
        if isinstance(self._by, Numeric):
            factor = self._by.columns(False)[0].astype(np.float64)
            if largest := np.abs(factor[counted]).max():
                mean_square = np.average((factor / largest) ** 2, weights=share)
                state["scale"] = float(largest * np.sqrt(mean_square))
        self._states[STATE] = state
        self._build(state, share)

        # A line that the formula already has is penalised here, which tells the two apart.
        sides = [[name] for name in self.variables]
        products = [one for one, wanted in zip(sides, state["sides"], strict=True) if wanted]
        rough: list[bool] = []
        for names in products + [self.variables] * (len(sides) > 1):
            used = [bases[self.variables.index(name)] for name in names]
            line = not any(basis.cyclic for basis in used)
            key = by.union(names)
            free = line and key not in spanned and (not by or frozenset(names) not in spanned)
            spanned.update([key] * line)
            rough += [not free] + [True] * (math.prod(basis.width for basis in used) - 1)
        rough *= len(state["levels"]) or 1
        self._rough = np.array([False] * (len(self._columns) - len(rough)) + rough)

    def penalised(self, start: int) -> Penalised:
        """Describe the term that has just learnt, whose first column is at ``start``."""
        state, width, limits = self._states[STATE], len(self._columns), None
        if self.settings.shapes:
            one = Basis(*state["bases"][0]).limits(self.settings.shapes)
            curves = np.kron(np.eye(len(state["levels"]) or 1), one)
            limits = np.hstack([np.zeros((len(curves), width - curves.shape[1])), curves])
        columns, described = range(start, start + width), (self.name, self.variables, self.by)
        return Penalised(*described, state["levels"], columns, self._rough, self.settings, limits)

    def _numbers(self) -> list[Floats]:
        parts = (part for key, part in self._parts.items() if key != "by")
        return [part.columns(False)[0].astype(np.float64, copy=False) for part in parts]

    def _build(self, state: dict[str, Any], share: Floats | None = None) -> None:
        """Make the columns. The first time, the state gains their means under these weights."""
        bases, numbers = [Basis(*basis) for basis in state["bases"]], self._numbers()
        rows, widths = len(numbers[0]), [basis.width for basis in bases]
        width = math.prod(widths) * (len(state["levels"]) or 1)
        if width > MAX_COLUMNS:
            raise ValueError(
                f"{self.name} makes {width:,} columns or more, and the limit is {MAX_COLUMNS:,}"
            )
        if self._budget:
            self._budget.require_width(width)
            self._budget.spend(rows * width + max(widths) ** 2)
        sides = [basis.at(x) for basis, x in zip(bases, numbers, strict=True)]
        if "centres" not in state:
            state["centres"] = [np.average(side, 0, share).tolist() for side in sides]
        for side, centre in zip(sides, state["centres"], strict=True):
            side -= centre
        blocks = [side.T for side, wanted in zip(sides, state["sides"], strict=True) if wanted]
        if len(sides) > 1:
            first, second = (
                (side * ([_BEND_IN_PRODUCT if j or basis.cyclic else 1 for j in range(count)])).T
                for side, basis, count in zip(sides, bases, widths, strict=True)
            )
            product = allocate((*widths, rows), self.name)
            blocks.append(np.multiply(first[:, None], second, out=product).reshape(-1, rows))
        curve = [column for block in blocks for column in np.ascontiguousarray(block)]
        self._columns = self._multiplied(curve, state)

    def _multiplied(self, curve: list[Floats], state: dict[str, Any]) -> dict[Any, Any]:
        """Return the columns of one curve times ``by``, after the constants that they need."""
        if self._by is None:
            return dict(enumerate(curve, 1))
        factors = self._by.columns(False)
        if isinstance(self._by, Numeric):
            factor = factors[0].astype(np.float64) / state["scale"]
            constant = {0: factor} if state["constant"] else {}
            return constant | {j: column * factor for j, column in enumerate(curve, 1)}
        groups = list(enumerate(zip(state["levels"], factors, strict=True)))
        # The levels 1 and "1" would have one name, so a key begins with the position.
        constants = {_Key(i, level, 0): one for i, (level, one) in groups[1:] if state["constant"]}
        return constants | {
            _Key(i, level, j): np.where(one, column, 0.0)
            for i, (level, one) in groups
            for j, column in enumerate(curve, 1)
        }


class _Key(NamedTuple):
    """A column of the curve of one level."""

    position: int
    level: Level
    column: int

    def __str__(self) -> str:
        return f"{self.level}:{self.column}"


def variable_name(node: ast.expr) -> str:
    """Return the text of a variable, without any ``C(...)`` around it."""
    match node:
        case ast.Call(ast.Name("C" | "factor"), [inner, *_]):
            return variable_name(inner)
        case ast.Name(name):
            return name
    return ast.unparse(node)


def learn_smooths(
    factors: list[Expression],
    values: list[Numeric | Discrete],
    terms: list[tuple[int, ...]],
    weights: Any,
) -> None:
    """Give each smooth factor its columns. ``terms`` has the sets of effects too."""
    if weights is not None and not (weights.min() >= 0 and weights.max() > 0):
        raise ValueError("weights must not be negative, and some must be positive")
    spanned = set()
    for term in terms:
        names = [values[i].name for i in term if isinstance(values[i], Smooth)]
        if names and len(term) > 1:
            raise ValueError(
                f"{names[0]} cannot be part of an interaction; write s(x, by=g) or te(x, z)"
            )
        spanned.add(frozenset(variable_name(factors[i].syntax.tree) for i in term))
    smooths = [value for value in values if isinstance(value, Smooth)]
    curves = {one.variables[0]: one for one in smooths if len(one.variables) == 1 and not one.by}
    # The simplest term that has a line keeps it free.
    for smooth in sorted(smooths, key=lambda one: (bool(one.by), len(one.variables))):
        smooth.learn(weights, curves, spanned)
