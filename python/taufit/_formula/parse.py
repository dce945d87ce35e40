"""The terms of a formula, and which of their factors lose a level."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import formulaic
import pandas as pd
from formulaic.errors import FormulaicError
from formulaic.parser.types import Factor, Term

from taufit._formula.syntax import read

# A product of factors: the position of each, and whether it is coded without its base level.
Product = tuple[tuple[int, bool], ...]

# Parsing costs more than a small fit, and loops repeat a few formulas.
_REMEMBERED = 256


class Parsed(NamedTuple):
    """A formula's parts. A factor is an expression, in which a quoted name is in backticks."""

    response: str
    factors: tuple[str, ...]
    # The positions of each term's factors. The intercept is the empty term.
    terms: tuple[tuple[int, ...], ...]
    # The expressions whose combinations label each set of fixed effects.
    absorbed: tuple[tuple[str, ...], ...]


def parse(formula: object, columns: Iterable[str]) -> Parsed:
    """Parse ``response ~ terms``, where "." stands for the other ``columns``."""
    if not isinstance(formula, str):
        raise TypeError(f"formula must be a string such as 'y ~ x', not {type(formula).__name__}")
    if "." not in formula:
        return _parse(formula, ())
    # formulaic overlooks the response's variables in terms such as scale(y).
    names = list(columns)
    rough = _parse(formula, ("_",))
    texts = rough.response, *(text for term in rough.absorbed for text in term)
    used = {name for text in texts for name in read(text, names).values}
    return _parse(formula, tuple(name for name in names if name not in used))


@lru_cache(_REMEMBERED)
def _parse(formula: str, columns: tuple[str, ...]) -> Parsed:
    try:
        parts: Any = formulaic.Formula(
            formula, _context={"__formulaic_variables_available__": columns}
        )
    except (FormulaicError, SyntaxError) as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(f"the formula {formula!r} cannot be read: {reason}") from None
    if not hasattr(parts, "lhs"):
        raise ValueError(f"the formula {formula!r} has no response; write it as 'y ~ x'")
    right, *bars = parts.rhs if isinstance(parts.rhs, tuple) else (parts.rhs,)
    if isinstance(parts.lhs, tuple) or len(bars) > 1:
        raise ValueError(
            f"the formula {formula!r} may have one '|', before the fixed effects: 'y ~ x | a + b'"
        )
    absorbed = [
        tuple(map(_expression, term.factors)) for bar in bars for term in bar if term != "1"
    ]
    responses = [factor for term in parts.lhs for factor in term.factors]
    if len(responses) != 1:
        raise ValueError(
            f"the formula {formula!r} must have one response; for arithmetic write I(a - b) ~ x"
        )
    terms = [[] if term == "1" else list(map(_expression, term.factors)) for term in right]
    if [response := _expression(responses[0])] in terms or (response,) in absorbed:
        raise ValueError(f"the formula {formula!r} has its response on both sides")
    factors = {text: None for term in terms for text in term}
    position = {text: i for i, text in enumerate(factors)}
    return Parsed(
        response,
        tuple(factors),
        tuple(tuple(position[text] for text in term) for term in terms),
        tuple(absorbed),
    )


def _expression(factor: Any) -> str:
    text: str = factor.expr
    if factor.eval_method is Factor.EvalMethod.LITERAL:
        raise ValueError(f"the number {text} is not a variable; for arithmetic write I(2 * x)")
    return f"`{text}`" if factor.eval_method is Factor.EvalMethod.LOOKUP else text


@lru_cache(_REMEMBERED)
def full_rank(terms: tuple[tuple[int, ...], ...], spanning: tuple[bool, ...]) -> list[Product]:
    """Return products that span the terms without redundancy, the intercept left out.

    ``spanning`` says which factors have columns that sum to 1. That is all that formulaic's rule
    depends on, so it is applied to two rows that stand in for the data.
    """
    if not any(spanning):
        return [tuple((i, False) for i in term) for term in terms if term]
    levels = pd.Categorical(["a", "b"])
    stand_in = pd.DataFrame({f"f{i}": levels if s else [0.0, 1.0] for i, s in enumerate(spanning)})
    one = [Factor("1", eval_method="literal")]
    formula = [Term([Factor(f"f{i}", eval_method="lookup") for i in term] or one) for term in terms]
    matrix: Any = formulaic.Formula(formula, _ordering="none").get_model_matrix(stand_in)
    return [
        tuple((int(part.factor.expr[1:]), part.reduced) for part in product.factors)
        for term in matrix.model_spec.structure
        for product in term.scoped_terms
        if product.factors
    ]
