"""No modules of a Rust crate use each other in a circle.

Within each module, the parties are its own code and each of its children, with all that is below
that child. A module may declare and re-export its children without using them. A name counts for
the module that defines it, through any re-exports. Method calls name no module, and are not seen.
"""

import re
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from itertools import takewhile
from pathlib import Path

import pytest

SOURCES = Path(__file__).parents[2] / "src"
CRATES = ["linalg", "solver", "quantile", "isotonic"]

COMMENT_OR_STRING = re.compile(r'//[^\n]*|"(?:\\.|[^"\\])*"', re.DOTALL)
UNIT_TESTS = re.compile(r"^#\[cfg\(test\)\]\nmod \w+ \{.*?^\}", re.DOTALL | re.MULTILINE)
USE = re.compile(r"(pub(?:\([\w ]+\))? )?\buse ([^;]+);")
INLINE_PATH = re.compile(r"(?<![\w:])\w+(?:::\w+)+")
INNERMOST_BRACES = re.compile(r"([\w:]*)\{([^{}]*)\}")


def imported(tree):
    """The names that a ``use`` brings in, each with its path."""

    def spread(match):
        return ",".join(match[1] + leaf.strip() for leaf in match[2].split(",") if leaf.strip())

    while "{" in tree:
        tree = INNERMOST_BRACES.sub(spread, tree)
    for leaf in tree.split(","):
        path, _, alias = leaf.partition(" as ")
        path = tuple(path.removesuffix("::self").split("::"))
        yield alias or path[-1], path


class Module:
    def __init__(self, source):
        code = UNIT_TESTS.sub("", COMMENT_OR_STRING.sub("", source))
        body = USE.sub("", code)
        self.imports = {}
        self.paths = [tuple(path.split("::")) for path in INLINE_PATH.findall(body)]
        for public, tree in USE.findall(code):
            for name, path in imported(tree):
                self.imports[name] = path
                if not public or re.search(rf"(?<!mod )\b{re.escape(name)}\b", body):
                    self.paths.append(path)


def read_crate(root):
    """The modules by their paths, of which the root's is empty."""
    modules = {}
    for file in root.rglob("*.rs"):
        parts = file.relative_to(root).with_suffix("").parts
        if parts[0] != "tests":
            place = parts[:-1] if parts[-1] in ("lib", "mod") else parts
            modules[place] = Module(file.read_text(encoding="utf-8"))
    return modules


def home(modules, place, path):
    """The module that defines what ``path`` names at ``place``, or None for another crate."""
    first = path[0]
    known = first in ("crate", "super", "self") or first in modules[place].imports
    if not known and (*place, first) not in modules:
        return None
    for index, name in enumerate(path):
        target = modules[place].imports.get(name)
        if name == "crate":
            place = ()
        elif name == "super":
            place = place[:-1]
        elif (*place, name) in modules:
            place = (*place, name)
        elif target and target[0] != name and target != path[: index + 1]:
            return home(modules, place, target + path[index + 1 :])
        elif name != "self":
            break
    return place


def circles(root):
    """One circle from each module that has any among its parties."""
    modules = read_crate(root)
    graphs = defaultdict(lambda: defaultdict(set))
    for user, module in modules.items():
        for used in {home(modules, user, path) for path in module.paths} - {None, user}:
            pairs = zip(user, used, strict=False)
            depth = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
            party, other = ("::".join(("crate", *place[: depth + 1])) for place in (user, used))
            graphs[user[:depth]][party].add(other)
    found = []
    for graph in graphs.values():
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            found.append(sorted(set(error.args[1])))
    return found


@pytest.mark.parametrize("crate", CRATES)
def test_a_crate_has_no_circle_of_modules(crate):
    assert (SOURCES / crate / "lib.rs").exists()
    assert circles(SOURCES / crate) == []


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a": "use crate::b::B;", "b": "fn f() { super::a::g() }"}, ["a", "b"]),
        ({"lib": "pub use b::B;", "a": "use crate::{B};", "b": "use crate::a;"}, ["a", "b"]),
        ({"a/x": "use crate::{b::{self, B}};", "a/y": "", "b": "use crate::a::y::Y;"}, ["a", "b"]),
        ({"a/mod": "fn f() { x::g() }", "a/x": "use super::f;"}, ["a", "a::x"]),
        ({"a/mod": "pub use x::X; struct A;", "a/x": "use super::A;"}, None),
        ({"a": "use crate::b::B;", "b": "/// See [`crate::a`]."}, None),
    ],
)
def test_circles_are_found_however_they_are_written(tmp_path, files, expected):
    if "a" not in files:
        files = {"a/mod": ""} | files
    for name, source in ({"lib": ""} | files).items():
        file = tmp_path / f"{name}.rs"
        file.parent.mkdir(exist_ok=True)
        file.write_text(source)
    assert circles(tmp_path) == ([[f"crate::{name}" for name in expected]] if expected else [])
