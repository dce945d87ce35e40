"""The syntax tree of one factor, and the names in it."""

import ast
import keyword
import operator
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Container
from functools import lru_cache
from typing import Any, NamedTuple

from taufit._input.names import STRING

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
# pandas leaves these to NumPy. It has its own //, %, & and |.
_ARITHMETIC = (
    *(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.USub, ast.UAdd, ast.cmpop),
    *(ast.Name, ast.Load, ast.Call, ast.BinOp, ast.UnaryOp, ast.Compare),
)
# With one of these, an expression says itself what becomes of a missing value.
HANDLE_MISSING = frozenset({"fillna", "isna", "isnull", "notna", "notnull", "isnan", "nan_to_num"})
_HINTS = {
    ast.BitXor: "write powers with **, not ^",
    ast.BoolOp: "write & and |, not 'and' and 'or'",
    ast.Not: "write ~, not 'not'",
    ast.In: "write x.isin([...]), not 'in'",
}
# A string is matched first, so that backticks inside it stay as they are.
_DOTTED = re.compile(r"(?<![\w.)\]`'\"])[^\W\d]\w*\.[\w.]*")
_WORD = r"(?<![\w.])[^\W\d]\w*\b(?!\s*=[^=])"
_QUOTED = re.compile(rf"({STRING})|`([^`]*)`|({_DOTTED.pattern})|({_WORD})")
# These mean nothing in a term, so they name columns, as in C(class) and log(yield).
_FREE_WORDS = set(keyword.kwlist) - {
    *("True", "False", "None", "and", "or", "not", "in", "is", "if", "else", "for")
}
_STAND_IN = re.compile(rf"{STRING}|_quoted_\d+_")


class Syntax(NamedTuple):
    """A tree, with the names that it reads as values, calls, and takes as attributes."""

    tree: ast.expr
    # How often each is read, outermost first.
    values: Counter[str]
    called: tuple[str, ...]
    attributes: frozenset[str]
    # The calls that move values between rows, and the names that are read outside them.
    lags: tuple[ast.Call, ...]
    unlagged: frozenset[str]
    # Whether it has only numbers, names, calls, and the operators that pandas leaves to NumPy.
    arithmetic: bool

    @property
    def handles_missing(self) -> bool:
        """Whether the expression says itself what becomes of a missing value."""
        return not HANDLE_MISSING.isdisjoint((*self.called, *self.attributes))


def read(text: str, columns: Container[str]) -> Syntax:
    """Parse an expression. A name with dots that is among ``columns`` is not an attribute."""
    return _read(text, tuple(name for name in _dotted(text) if name in columns))


def standard(text: str) -> str:
    """Return an expression with the spaces and quotes that Python would print."""
    tree, quoted = _parse(text)
    return _STAND_IN.sub(
        lambda match: quoted[match[0]].typed if match[0] in quoted else match[0], ast.unparse(tree)
    )


def place(node: ast.expr) -> str:
    """Return the key under which a node's state is saved."""
    return f"{node.col_offset}:{node.end_col_offset}"


@lru_cache(4096)
def _dotted(text: str) -> tuple[str, ...]:
    words = [word.split(".") for word in _DOTTED.findall(text)]
    return tuple({".".join(word[: k + 1]): None for word in words for k in range(1, len(word))})


class _Quoted(NamedTuple):
    name: str
    typed: str


def _is_respelt(name: str) -> bool:
    """Say whether Python reads a name as another, as it reads the micro sign as a Greek mu."""
    return not unicodedata.is_normalized("NFKC", name)


def _parse(text: str) -> tuple[ast.expr, dict[str, _Quoted]]:
    """Return the tree in which a stand-in replaces each name that Python would not read."""
    quoted: dict[str, _Quoted] = {}

    def stand_in(match: re.Match[str]) -> str:
        string, name, dotted, word = match.groups()
        typed, method = match[0], ""
        if word:
            name = word
            function = word == "lambda" and re.match(r"\s*[\w:]", text[match.end() :])
            if function or not (word in _FREE_WORDS or _is_respelt(word)):
                return word
        if dotted:
            name = typed
            if text.startswith("(", match.end()) and dotted != "as.factor":
                name = typed = dotted.rpartition(".")[0]
                method = dotted[len(name) :]
            parts = name.split(".")
            plain = all(part.isidentifier() and not keyword.iskeyword(part) for part in parts)
            if plain and not _is_respelt(name):
                return match[0]
        if string:
            return match[0]
        quoted[key := f"_quoted_{len(quoted)}_"] = _Quoted(name, typed)
        return key + method

    try:
        return ast.parse(_QUOTED.sub(stand_in, text).strip(), mode="eval").body, quoted
    except (SyntaxError, RecursionError, MemoryError) as error:
        raise ValueError(f"the term {text} cannot be read: {error}") from None


@lru_cache(4096)
def _read(text: str, dotted: tuple[str, ...]) -> Syntax:
    tree, quoted = _parse(text)
    try:
        tree = _Names({key: one.name for key, one in quoted.items()}, dotted).visit(tree)
    except RecursionError:
        raise ValueError(f"the term {text} is nested too deeply") from None
    nodes = list(ast.walk(tree))
    for node in nodes:
        if not isinstance(node, _ALLOWED):
            hint = _HINTS.get(type(node), "put it in a function, and call that")
            raise ValueError(f"the term {text} has syntax that formulas do not take: {hint}")
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    names = [node for node in nodes if isinstance(node, ast.Name)]
    lags = tuple(node for node in nodes if isinstance(node, ast.Call) and _is_lag(node))
    lagged = {inner for node in lags for inner in ast.walk(node)}
    return Syntax(
        tree,
        Counter(node.id for node in names if node not in called),
        tuple(dict.fromkeys(node.id for node in names if node in called)),
        frozenset(node.attr for node in nodes if isinstance(node, ast.Attribute)),
        lags,
        frozenset(node.id for node in names if node not in lagged),
        all(map(_is_arithmetic, nodes)),
    )


def _is_arithmetic(node: ast.AST) -> bool:
    match node:
        case ast.Constant(int() | float()) | ast.Attribute(ast.Name("np")):
            return True
    return isinstance(node, _ARITHMETIC)


def _is_lag(node: ast.Call) -> bool:
    match node.func:
        case ast.Name("lag") | ast.Attribute(_, "shift"):
            return True
    return False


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
            case ast.Attribute() if self.dotted and ast.unparse(node) in self.dotted:
                name = ast.unparse(node)
            case _:
                return self.generic_visit(node)
        return ast.copy_location(ast.Name(name, ast.Load()), node)
