"""Rewrite the generated blocks of the benchmarks' pages, leaving their prose alone."""

from . import ROOT

PAGES = ROOT / "docs" / "benchmarks"
IMAGES = ROOT / "docs" / "images"


def write_block(name: str, markdown: str) -> None:
    """Replace the block called ``name``, on whichever page shows it."""
    opening, closing = f"<!-- begin {name} -->", f"<!-- end {name} -->"
    for page in PAGES.glob("*.md"):
        if opening in (text := page.read_text()):
            start, end = text.index(opening), text.index(closing)
            page.write_text(f"{text[:start]}{opening}\n\n{markdown}\n\n{text[end:]}")
