"""The manual's links resolve, its pictures are drawn by its examples, and its API is complete.

`make docs` checks the rest, such as that every page is in the navigation.
"""

import inspect
import re
import runpy

import pytest
from numpydoc.docscrape import NumpyDocString

import taufit as tf
from support import MANUAL, ROOT

FENCED = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
PUBLIC = {name: getattr(tf, name) for name in tf.__all__ if name != "datasets"} | {
    f"datasets.{name}": getattr(tf.datasets, name) for name in tf.datasets.__all__
}


def text(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def links(page):
    """Return the file and the anchor of each link within the repository."""
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", text(page)))
    parts = [target.partition("#") for target in targets if "://" not in target]
    return [((page.parent / path if path else page).resolve(), anchor) for path, _, anchor in parts]


def anchors(page):
    """Return the anchors that GitHub gives the headings."""
    headings = re.findall(r"^#+ (.*)", text(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_resolve(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{target.name} has no #{anchor}"


def test_every_picture_is_drawn_by_the_example_above_it():
    block = runpy.run_path(str(ROOT / "scripts/figures.py"))["BLOCK"]
    drawn = {
        (page.parent / found["picture"]).resolve()
        for page in MANUAL
        for found in block.finditer(page.read_text(encoding="utf-8"))
        if found["picture"]
    }
    assert drawn == set(ROOT.glob("docs/images/*.png"))


def test_the_api_page_lists_every_export_once():
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r"^   (\w[\w.]*)$", page, re.MULTILINE)) == sorted(PUBLIC)


@pytest.mark.parametrize("name", PUBLIC)
def test_docstrings_list_the_parameters_of_their_signatures(name):
    methods = [
        method
        for called, method in inspect.getmembers(PUBLIC[name], inspect.isfunction)
        if method.__module__.startswith("taufit") and (called[0] != "_" or called == "__call__")
    ]
    for documented in [PUBLIC[name], *methods]:
        assert inspect.getdoc(documented), documented
        if section := NumpyDocString(inspect.getdoc(documented))["Parameters"]:
            listed = set(re.findall(r"\w+", " ".join(entry.name for entry in section)))
            assert listed == set(inspect.signature(documented).parameters) - {"self"}, documented
