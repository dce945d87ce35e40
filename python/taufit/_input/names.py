"""The names of terms: where one ends in a longer text, and which spellings are the same name."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

STRING = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_QUOTED = re.compile(rf"({STRING})|`([^`]*)`")
_BRACKET = re.compile(rf"{STRING}|`[^`]*`|[][(){{}}]")
_START = re.compile(rf"{STRING}|`[^`]*`|[\d.]+[eE][-+]?\d+\b|[\w.]+|\{{")
_NUMBER = re.compile(r"[\d.]+([eE][-+]?\d+)?")
_ATTRIBUTE = re.compile(r"\.[\w.]+")
# What follows a factor in the name of one of its columns, such as [T.north].
_LEVEL = re.compile(r"(.+?)(\[[^][]*\])?", re.DOTALL)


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
        """Return the position of a name, or those of a factor's columns with the level of each."""
        if (place := self.find(term)) is not None:
            return {place: ""}
        wanted = {_factors(term), _factors(term.removeprefix("`").removesuffix("`"))}
        found = {}
        for place, name in enumerate(self._names):
            starts = (match.start() for match in re.finditer(r"\[", name) if "]:" not in name)
            if start := next((start for start in starts if _factors(name[:start]) in wanted), 0):
                found[place] = name[start:]
        return found


def _factors(name: str) -> tuple[str, ...]:
    """Return the factors of a column's name, each in one spelling, and sorted."""
    hidden = list(name)
    for place in operands(name):
        hidden[place] = "_" * (place.stop - place.start)
    parts = (name[slice(*match.span())].strip() for match in re.finditer("[^:]+", "".join(hidden)))
    matches = filter(None, map(_LEVEL.fullmatch, parts))
    return tuple(sorted(_spelling(match[1]) + (match[2] or "") for match in matches))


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
