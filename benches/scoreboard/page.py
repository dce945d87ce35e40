"""Rewrite the generated blocks of the benchmarks page, leaving its prose alone."""

from . import ROOT

PAGE = ROOT / "docs" / "benchmarks.md"


def write_block(name: str, title: str, markdown: str) -> None:
    """Replace the block called ``name``, or append it as a new section called ``title``."""
    opening, closing = f"<!-- begin {name} -->", f"<!-- end {name} -->"
    page = PAGE.read_text()
    if opening not in page:
        page += f"\n## {title}\n\n{opening}\n{closing}\n"
    start, end = page.index(opening), page.index(closing)
    PAGE.write_text(f"{page[:start]}{opening}\n\n{markdown}\n\n{page[end:]}")
