"""The terms of a formula, and which of their factors lose a level."""

import ast
import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any, NamedTuple

import formulaic
import pandas as pd
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode, Factor, Term

from taufit._core import MAX_COLUMNS
from taufit._formula.syntax import read, standard
from taufit._input.frames import STORED_INDEX
from taufit._input.names import operands

# A product of factors: the position of each, and whether it is coded without its base level.
Product = tuple[tuple[int, bool], ...]

# Parsing costs more than a small fit, and loops repeat a few formulas.
_REMEMBERED = 256
# A formula may name a variable only to remove it, but not so many that it could still be fitted.
_MOST_FACTORS = 2 * MAX_COLUMNS
# formulaic copies a sum for each term that it adds, so a long one is bracketed in runs.
_LONG_SUM = re.compile(r"(?<=\+)((?:\s*f\d+\s*\+){63}\s*f\d+\s*)(?=\+)")
# These methods of a series compare a row with its lag.
_CHANGES = ("diff", "pct_change")


class Parsed(NamedTuple):
    """A formula's parts. A factor is an expression, in which a quoted name is in backticks."""

    response: str
    factors: tuple[str, ...]
    # The positions of each term's factors. The intercept is the empty term.
    terms: tuple[tuple[int, ...], ...]
    # The expressions whose combinations label each set of fixed effects.
    absorbed: tuple[tuple[str, ...], ...]

    @property
    def labelling(self) -> list[str]:
        """The distinct expressions of the fixed effects."""
        return list(dict.fromkeys(text for term in self.absorbed for text in term))

    @property
    def texts(self) -> tuple[str, ...]:
        """Every expression: the response, the factors, and then the `labelling`."""
        return (self.response, *self.factors, *self.labelling)


def parse(formula: object, columns: Collection[str], reserved: Collection[str]) -> Parsed:
    """Parse ``response ~ terms``, where "." stands for the ``columns`` that have no other use."""
    if not isinstance(formula, str):
        raise TypeError(f"formula must be a string such as 'y ~ x', not {type(formula).__name__}")
    skeleton = _skeleton(formula)
    if "." not in skeleton.text:
        return _parse(formula, (), ())
    left, _, right = skeleton.text.partition("~")
    texts = [
        skeleton.factors[int(i)] for i in re.findall(r"f(\d+)", left + right.partition("|")[2])
    ]
    used = {*reserved, *(name for text in texts for name in read(text, columns).values)}
    used.update(filter(STORED_INDEX.fullmatch, columns))
    # A column that the formula adds or removes as Q('name') must be that same factor.
    spelt: dict[Any, str] = {
        name: f"Q({name!r})" if "`" in name else f"`{name}`" for name in columns
    }
    spelt |= {name: text for text in skeleton.factors if (name := _lone_name(text)) in spelt}
    others = tuple(text for name, text in spelt.items() if name not in used)
    return _parse(formula, others, tuple(text for name, text in spelt.items() if name in used))


def columns_used(formula: object, columns: Collection[str], reserved: Collection[str]) -> list[str]:
    """Return those of the ``columns`` that a formula reads, or that are ``reserved``."""
    texts = parse(formula, columns, reserved).texts
    used = {*reserved, *(name for text in texts for name in read(text, columns).values)}
    return [name for name in columns if name in used]


def _lone_name(text: str) -> str | None:
    tree = read(text, ()).tree
    return tree.id if isinstance(tree, ast.Name) else None


class _Skeleton(NamedTuple):
    """A formula with f0, f1... for its factors. formulaic sees only this, so it rewrites none."""

    text: str
    factors: tuple[str, ...]


@lru_cache(_REMEMBERED)
def _skeleton(formula: str) -> _Skeleton:
    factors: dict[str, int] = {}
    pieces, end = [], 0
    for place in operands(formula):
        text = formula[place]
        if formula[place.start - 1 : place.stop + 1] == "%in%":
            continue
        if re.fullmatch(r"[\w.]+", text):
            text = f"`{text}`"
        elif not re.fullmatch("`[^`]*`", text):
            text = standard(text[1:-1] if text[0] + text[-1] == "{}" else text)
        pieces += [formula[end : place.start], f" f{factors.setdefault(text, len(factors))} "]
        end = place.stop
    text = _LONG_SUM.sub(r"(\1)", "".join(pieces) + formula[end:])
    return _Skeleton(text, tuple(factors))


@lru_cache(_REMEMBERED)
def _parse(formula: str, others: tuple[str, ...], used: tuple[str, ...]) -> Parsed:
    """Parse a formula in which "." stands for ``others``, and not for the ``used`` columns."""
    skeleton = _skeleton(formula)
    symbols = {text: f"f{i}" for i, text in enumerate(dict.fromkeys(skeleton.factors + others))}
    if len(symbols) > _MOST_FACTORS:
        raise ValueError(
            f"the formula has {len(symbols):,} variables, and the limit is {MAX_COLUMNS:,} columns"
        )
    texts = {symbol: text for text, symbol in symbols.items()}
    context = {"__formulaic_variables_available__": [symbols[text] for text in others]}
    try:
        _require_no_power(DefaultFormulaParser().get_ast(skeleton.text, context={}), texts, context)
        parts: Any = formulaic.Formula(skeleton.text, _context=context)
    except (FormulaicError, SyntaxError) as error:
        reason = _restored(str(error).partition("\n")[0], texts)
        raise ValueError(f"the formula {formula!r} cannot be read: {reason}") from None
    if not hasattr(parts, "lhs"):
        raise ValueError(f"the formula {formula!r} has no response; write it as 'y ~ x'")
    right, *bars = parts.rhs if isinstance(parts.rhs, tuple) else (parts.rhs,)
    if isinstance(parts.lhs, tuple) or len(bars) > 1:
        raise ValueError(
            f"the formula {formula!r} may have one '|', before the fixed effects: 'y ~ x | a + b'"
        )
    absorbed = [_factors(term, texts) for bar in bars for term in bar if term != "1"]
    responses = [text for term in parts.lhs for text in _factors(term, texts)]
    if len(responses) != 1:
        raise ValueError(
            f"the formula {formula!r} must have one response; for arithmetic write I(a - b) ~ x"
        )
    terms = [_factors(term, texts) for term in right]
    if (response := responses[0],) in terms + absorbed:
        raise ValueError(f"the formula {formula!r} has its response on both sides")
    factors = dict.fromkeys(text for term in terms for text in term)
    labelling = [text for term in absorbed for text in term]
    if others:
        _require_columns(skeleton, {response, *factors, *labelling, *others, *used})
    if absorbed:
        _require_panel_terms([response, *factors], labelling)
    position = {text: i for i, text in enumerate(factors)}
    return Parsed(
        response,
        tuple(factors),
        tuple(tuple(position[text] for text in term) for term in terms),
        tuple(absorbed),
    )


def _factors(term: Any, texts: dict[str, str]) -> tuple[str, ...]:
    if term == "1":
        return ()
    for factor in term.factors:
        if factor.expr not in texts:
            raise ValueError(
                f"the number {factor.expr} is not a variable; for arithmetic write I(2 * x)"
            )
    return tuple(texts[factor.expr] for factor in term.factors)


def _restored(text: str, texts: dict[str, str]) -> str:
    """Return a text with each factor, as one would type it, in place of its symbol."""
    restored = re.sub(r"\bf\d+\b", lambda match: texts.get(match[0], match[0]), text)
    return re.sub(r"`+([\w.]+)`+", r"\1", restored)


def _require_no_power(tree: Any, texts: dict[str, str], context: dict[str, Any]) -> None:
    """Raise for a term that is crossed with itself, which gives the term and not its square."""
    context = {**context, "__formulaic_variables_used_lhs__": []}
    pending = [tree]
    while pending:
        if not isinstance(node := pending.pop(), ASTNode):
            continue
        pending += node.args
        if (symbol := node.operator.symbol) not in ("**", "^", "*", ":"):
            continue
        left, right = (list(side.to_terms(context=context)) for side in node.args)
        if len(left) != 1 or not (symbol in ("**", "^") or left == right):
            continue
        base, other = (_restored(" + ".join(map(str, side)), texts) for side in (left, right))
        if symbol == "^" and not other[:1].isdigit():
            raise ValueError(f"for each combination of two variables, write {base}:{other}")
        power = f"I({base}**{other if symbol in ('**', '^') else 2})"
        raise ValueError(
            f"in a formula, {base}{symbol}{other} crosses {base} with itself, which is only "
            f"{base}; for the power write {power}"
        )


def _require_columns(skeleton: _Skeleton, known: set[str]) -> None:
    """Raise for a misspelt name that is removed from ".", since its column would stay in."""
    for text in skeleton.factors:
        if text not in known and (name := _lone_name(text)) is not None:
            raise ValueError(f"the formula removes {name}, which is not a column of data")


def _require_panel_terms(factors: list[str], labelling: list[str]) -> None:
    """Raise for what means something else beside fixed effects than it does in other software."""
    for text in labelling:
        match read(text, ()).tree:
            case ast.Subscript(ast.Name(group), slopes):
                slope = ast.unparse(slopes).strip("[]()")
                raise ValueError(
                    f"{text} after '|' does not give varying slopes; write them as terms: "
                    f"y ~ x + C({group}):{slope} | {group}"
                )
    for text in factors + labelling:
        syntax = read(text, ())
        changes = [
            node
            for node in ast.walk(syntax.tree)
            if isinstance(node, ast.Call) and getattr(node.func, "attr", "") in _CHANGES
            if ast.unparse(node.func) != "contr.diff"
        ]
        for call in (*syntax.lags, *changes):
            timed = len(call.args) > 3 or any(keyword.arg == "time" for keyword in call.keywords)
            if not (timed or "groupby" in ast.unparse(call.func)):
                raise ValueError(
                    f"beside fixed effects, {text} would take values from another unit's rows; "
                    "write lag(x, 1, by=unit, time=year)"
                )


@lru_cache(_REMEMBERED)
def full_rank(terms: tuple[tuple[int, ...], ...], spanning: tuple[bool, ...]) -> list[Product]:
    """Return products that span the terms without redundancy, the intercept left out.

    ``spanning`` says which factors have columns that sum to 1. That is all that formulaic's rule
    depends on, so it is applied to two rows that stand in for the data.
    """
    if not any(spanning):
        return [tuple((i, False) for i in term) for term in terms if term]
    if () in terms and max(map(len, terms)) == 1:
        return [((i, spanning[i]),) for term in terms for i in term]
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
