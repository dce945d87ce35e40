"""The syntax tree of one factor, and the names in it."""

import ast
import operator
import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_ALLOWED = (
    *OPERATORS,
    *(ast.Constant, ast.Name, ast.Load, ast.Attribute, ast.Subscript, ast.Slice, ast.Call),
    *(ast.keyword, ast.BinOp, ast.UnaryOp, ast.Compare, ast.List, ast.Tuple, ast.Dict),
)
_HINTS = {
    ast.BitXor: "write powers with **, not ^",
    ast.BoolOp: "write & and |, not 'and' and 'or'",
    ast.Not: "write ~, not 'not'",
    ast.In: "write x.isin([...]), not 'in'",
}
# A string is matched first, so that backticks inside it stay as they are.
_QUOTED = re.compile(r"""('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")|`([^`]*)`""")


class Syntax(NamedTuple):
    """A tree, with the names that it reads as values, calls, and takes as attributes."""

    tree: ast.expr
    values: tuple[str, ...]
    called: tuple[str, ...]
    attributes: frozenset[str]
    # Whether it has only operators and calls such as f(x) and np.f(x), so no method of a series.
    arithmetic: bool


def read(text: str, columns: Iterable[str]) -> Syntax:
    """Parse an expression. A name with dots that is among ``columns`` is not an attribute."""
    dotted = (name for name in columns if "." in name and name in text) if "." in text else ()
    return _read(text, tuple(dotted))


@lru_cache(4096)
def _read(text: str, dotted: tuple[str, ...]) -> Syntax:
    quoted: dict[str, str] = {}

    def stand_in(match: re.Match[str]) -> str:
        if match[1]:
            return match[1]
        quoted[name := f"_quoted_{len(quoted)}_"] = match[2]
        return name

    try:
        tree = ast.parse(_QUOTED.sub(stand_in, text), mode="eval").body
        tree = _Names(quoted, dotted).visit(tree)
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError(f"the term {text} cannot be read: {error}") from None
    nodes = list(ast.walk(tree))
    for node in nodes:
        if not isinstance(node, _ALLOWED):
            hint = _HINTS.get(type(node), "put it in a function, and call that")
            raise ValueError(f"the term {text} has syntax that formulas do not take: {hint}")
    called = [node.func for node in nodes if isinstance(node, ast.Call)]
    names = [node for node in nodes if isinstance(node, ast.Name)]
    return Syntax(
        tree,
        tuple(dict.fromkeys(node.id for node in names if node not in called)),
        tuple(dict.fromkeys(node.id for node in names if node in called)),
        frozenset(node.attr for node in nodes if isinstance(node, ast.Attribute)),
        not any(map(_looks_inside, nodes)),
    )


def _looks_inside(node: ast.AST) -> bool:
    match node:
        case ast.Attribute(ast.Name("np"), name):
            return not isinstance(getattr(np, name, None), np.ufunc)
    return isinstance(node, (ast.Attribute, ast.Subscript))


class _Names(ast.NodeTransformer):
    """Makes plain names of `a b`, Q("a b") and a column's name with dots."""

    def __init__(self, quoted: dict[str, str], dotted: tuple[str, ...]) -> None:
        self.quoted, self.dotted = quoted, dotted

    def visit(self, node: ast.AST) -> Any:
        match node:
            case ast.Name(name) if name in self.quoted:
                name = self.quoted[name]
            case ast.Call(ast.Name("Q"), [ast.Constant(str(name))], []):
                pass
            case ast.Attribute() if ast.unparse(node) in self.dotted:
                name = ast.unparse(node)
            case _:
                return self.generic_visit(node)
        return ast.copy_location(ast.Name(name, ast.Load()), node)
