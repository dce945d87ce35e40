"""The names of terms: where one ends in a longer text, and which spellings are the same name."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from numbers import Integral

STRING = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_QUOTED = re.compile(rf"({STRING})|`([^`]*)`")
_BRACKET = re.compile(rf"{STRING}|`[^`]*`|[][(){{}}]")
_START = re.compile(rf"{STRING}|`[^`]*`|[\d.]+[eE][-+]?\d+\b|[\w.]+|\{{")
_NUMBER = re.compile(r"[\d.]+([eE][-+]?\d+)?")
_ATTRIBUTE = re.compile(r"\.[\w.]+")
# What follows a factor in the name of one of its columns, such as [T.north].
_LEVEL = re.compile(r"(.+?)(\[[^][]*\]|\[T\..*\])?", re.DOTALL)
# A variable taken as a factor, once it has been spelled in the one way.
_AS_FACTOR = re.compile(r"(?:C|factor|as_factor)\(([\w.]+)(?:,.*)?\)", re.DOTALL)


def operands(text: str) -> Iterator[slice]:
    """Yield the places of the names and calls in a formula or an equation; numbers are not."""
    end = 0
    while match := _START.search(text, end):
        start, end = match.span()
        if _NUMBER.fullmatch(match[0]):
            continue
        if match[0] == "{":
            end = _closed(text, start)
        while True:
            if text.startswith(("(", "["), end):
                end = _closed(text, end)
            elif attribute := _ATTRIBUTE.match(text, end):
                end = attribute.end()
            else:
                break
        yield slice(start, end)


def _closed(text: str, start: int) -> int:
    """Return the place after the bracket that closes the one at ``start``, or else the end."""
    depth = 0
    for match in _BRACKET.finditer(text, start):
        depth += (match[0] in "([{") - (match[0] in ")]}")
        if not depth:
            return match.end()
    return len(text)


class Names:
    """Finds a name whatever its spaces, quotes and backticks, and the order in an interaction."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._exact = {name: place for place, name in reversed(list(enumerate(names)))}
        self._spelled: dict[tuple[str, ...], list[int]] = {}

    def find(self, name: str) -> int | None:
        """Return the position of a name, or None unless exactly one is spelled like it."""
        spellings = [name]
        if len(name) > 1 and name[0] == name[-1] == "`":
            spellings.append(name[1:-1])
        for spelling in spellings:
            if spelling in self._exact:
                return self._exact[spelling]
        if not self._spelled:
            for place, known in enumerate(self._names):
                self._spelled.setdefault(_factors(known), []).append(place)
        for spelling in spellings:
            if len(places := self._spelled.get(_factors(spelling), [])) == 1:
                return places[0]
        return None

    def expand(self, term: str) -> dict[int, str]:
        """Return the position of a name, or those of a term's columns with the levels of each.

        The term may be a factor, a spline or an interaction of them. ``g`` also finds ``C(g)``.
        """
        if (place := self.find(term)) is not None:
            return {place: ""}
        wanted = {_factors(term), _factors(term.removeprefix("`").removesuffix("`"))}
        found: dict[int, str] = {}
        unwrapped: dict[int, str] = {}
        for place, name in enumerate(self._names):
            parts = parts_of(name) if "[" in name else []
            factors = [_spelling(factor) for factor, _ in parts]
            levels = ", ".join(key[1:-1].removeprefix("T.") for _, key in parts if key)
            if parts and tuple(sorted(factors)) in wanted:
                found[place] = levels
            elif parts and tuple(sorted(map(_variable, factors))) in wanted:
                unwrapped[place] = levels
        return found or unwrapped


def find_variable(key: object, names: list[str], terms: Mapping[str, str], what: str) -> int:
    """Return the position of a variable, given as that, as its name or as one of ``terms``."""
    if isinstance(key, Integral) and 0 <= int(key) < len(names):
        return int(key)
    if isinstance(key, str) and (place := Names([*names, *terms]).find(key)) is not None:
        return names.index([*names, *terms.values()][place])
    raise ValueError(f"{what} must be one of the variables {names} or its position, not {key!r}")


def parts_of(name: str) -> list[tuple[str, str]]:
    """Return each factor in a column's name, and the key in brackets after it or else ""."""
    hidden = list(name)
    for place in operands(name):
        hidden[place] = "_" * (place.stop - place.start)
    parts = (name[slice(*match.span())].strip() for match in re.finditer("[^:]+", "".join(hidden)))
    return [(match[1], match[2] or "") for match in map(_LEVEL.fullmatch, parts) if match]


def _factors(name: str) -> tuple[str, ...]:
    """Return the factors of a column's name, each in one spelling, and sorted."""
    return tuple(sorted(_spelling(factor) + key for factor, key in parts_of(name)))


def _variable(factor: str) -> str:
    """Return the spelling of ``g`` for that of ``C(g)``, and any other factor as it is."""
    if not (match := _AS_FACTOR.fullmatch(factor)):
        return factor
    quoted = re.fullmatch(r"_((?:[0-9a-f]{2})+)", match[1])
    return _spelling(bytes.fromhex(quoted[1]).decode(errors="replace")) if quoted else match[1]


def _spelling(factor: str) -> str:
    if lone := re.fullmatch(r"""`([^`]*)`|Q\(\s*['"](.*)['"]\s*\)""", factor):
        factor = lone[1] or lone[2] or ""
    factor = factor[1:-1].strip() if factor.startswith("{") else factor

    def identifier(match: re.Match[str]) -> str:
        if match[1] or all(map(str.isidentifier, match[2].split("."))):
            return match[1] or match[2]
        return f"_{match[2].encode().hex()}"

    code = _QUOTED.sub(identifier, factor).replace("as.factor(", "as_factor(")
    with suppress(SyntaxError, ValueError, RecursionError):
        return ast.unparse(ast.parse(code, mode="eval"))
    return "".join(code.split()) if "(" in code else code
