"""The examples in docstrings, the README, docs/ and examples/ run, and print what they show."""

import doctest
import inspect
import pkgutil
import re
import runpy
from importlib import import_module

import pytest

import taufit as tf
from support import MANUAL, ROOT

FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
BLOCK = re.compile(r"^```(python|pycon)\n(.*?)^```", re.MULTILINE | re.DOTALL)
MODULES = ["taufit", *(module.name for module in pkgutil.walk_packages(tf.__path__, "taufit."))]
# A public class gives its module as "taufit", so a search by module would miss its methods.
PUBLIC = [getattr(tf, name) for name in tf.__all__]
DOCSTRINGS = [
    test
    for owner in [*map(import_module, MODULES), *filter(inspect.isclass, PUBLIC)]
    for test in doctest.DocTestFinder().find(owner, module=False if owner in PUBLIC else None)
    if test.examples
]
PAGES = [page for page in MANUAL if BLOCK.search(page.read_text(encoding="utf-8"))]


def run(test):
    assert doctest.DocTestRunner(optionflags=FLAGS).run(test, clear_globs=False).failed == 0
    return test.globs


@pytest.mark.parametrize("test", DOCSTRINGS, ids=lambda test: test.name)
def test_docstring(test):
    run(test)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    names = {}
    for _, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if code.startswith(">>>"):
            names = run(doctest.DocTestParser().get_doctest(code, names, page.name, str(page), 0))
        else:
            exec(compile(code, str(page), "exec"), names)


def test_demo(capsys):
    runpy.run_path(str(ROOT / "examples/demo.py"))["main"](["--rows", "5000"])
    printed = capsys.readouterr().out
    assert all(word in printed for word in ("81.4822", "5,000", "least squares", "pfn"))
