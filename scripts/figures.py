"""Draw the manual's pictures. `make figures` runs this; name pages to redraw only theirs.

A picture that directly follows a block of code is the figure that the block leaves open.
"""

import doctest
import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parent.parent / "docs"
BLOCK = re.compile(
    r"^```(?:python|pycon)\n(?P<code>.*?)^```\n(?:\n!\[[^]]*\]\((?P<picture>[^)]+)\))?",
    re.MULTILINE | re.DOTALL,
)


def draw(page):
    blocks, names = list(BLOCK.finditer(page.read_text(encoding="utf-8"))), {}
    while blocks and not blocks[-1]["picture"]:
        blocks.pop()
    for block in blocks:
        examples = doctest.DocTestParser().get_examples(block["code"])
        sources = [one.source for one in examples if not one.exc_msg]
        exec("".join(sources) if examples else block["code"], names)
        if block["picture"]:
            plt.savefig(page.parent / block["picture"], dpi=90, bbox_inches="tight")
            plt.close("all")


if __name__ == "__main__":
    for page in map(Path, sys.argv[1:] or sorted(DOCS.glob("**/*.md"))):
        draw(page)
