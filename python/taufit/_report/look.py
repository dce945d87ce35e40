"""How a plot marks one model among several."""

from typing import Any, NamedTuple

from taufit._base.extras import PLAIN
from taufit._report.table import Latex


class Look(NamedTuple):
    """The user's label and colour, either of which may be None."""

    label: str | None = None
    color: Any = None

    def named(self, *parts: str) -> str | None:
        """Return the legend's entry for a part of the model's plot, or None if it has no words."""
        words = parts if self.label is None else (self.label, *parts)
        # A legend is drawn again for each model, so its entries carry their own escapes.
        texts = (one if isinstance(one, Latex) else str(one).replace("$", r"\$") for one in words)
        return ", ".join(texts) or None


DEFAULT_LOOK = Look()


def text_style(text: str) -> dict[str, Any]:
    """Return the options with which matplotlib draws a label as it is, unless it is `Latex`."""
    return {} if isinstance(text, Latex) else PLAIN
