"""The manual's links resolve, and its API reference is complete and current."""

import inspect
import re
import runpy
from types import SimpleNamespace

import pytest

import taufit as tf
from support import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
reference = SimpleNamespace(**runpy.run_path(str(ROOT / "scripts/reference.py")))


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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for target, anchor in links(page):
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{target.name} has no #{anchor}"


def test_the_readme_lists_every_page():
    listed = {target for target, _ in links(ROOT / "README.md")}
    assert {page.resolve() for page in ROOT.glob("docs/*.md")} <= listed


def test_every_figure_is_shown_once():
    shown = [target.name for page in PAGES for target, _ in links(page)]
    for figure in [*ROOT.glob("docs/*.png"), *ROOT.glob("docs/*.svg")]:
        assert shown.count(figure.name) == 1, figure.name


def test_the_reference_is_current():
    current = reference.PAGE.read_text(encoding="utf-8") == reference.render()
    assert current, "the docstrings have changed: run `make docs`"


def test_the_reference_covers_every_export():
    headings = re.findall(r"^### (\w+)", text(reference.PAGE), re.MULTILINE)
    assert set(headings) == set(tf.__all__)


@pytest.mark.parametrize("name", reference.public_objects())
def test_docstrings_list_the_parameters_of_their_signatures(name):
    value = reference.public_objects()[name]
    members = reference.members(value).values() if inspect.isclass(value) else []
    for documented in [value, *members]:
        _, *parts = reference.SECTION.split(inspect.getdoc(documented))
        if section := dict(zip(parts[::2], parts[1::2], strict=True)).get("Parameters"):
            heads = [head.partition(" : ")[0] for head, _ in reference.ENTRY.findall(section)]
            listed = set(re.findall(r"\w+", " ".join(heads)))
            assert listed == {p.name for p in reference.parameters(documented)}, documented
