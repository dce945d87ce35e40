"""A table of text, and its forms for a terminal, a notebook and LaTeX."""

import html
import re
import textwrap
from collections.abc import Sequence
from typing import NamedTuple

from taufit._base.display import aligned
from taufit._base.public import public

# Stands for a number that is withheld. A note says why.
DASH = "-"
# Notes hold users' names, which are broken only at spaces.
_NOTES = textwrap.TextWrapper(
    width=100, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
)

_LATEX = str.maketrans(
    {
        **{special: "\\" + special for special in "&%$#_{}"},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "`": r"\`{}",
        # At the start of a row, these would be read as part of the line break before it.
        "[": "{[}",
        "]": "{]}",
        "*": "{*}",
        "\N{MULTIPLICATION SIGN}": r"$\times$",
        "\n": " ",
        "\r": " ",
    }
)
_NUMBER = re.compile(r"(\(?)(<?-?\d[\d,.]*)(?:e([+-]\d+))?(\)?)(\**)")
_INTERVAL = re.compile(r"\[(\S+), (\S+)\]")


@public
class Latex(str):
    r"""Text that `Summary.to_latex` does not escape: a label, a caption or a note.

    In a plot, matplotlib sets its mathematics.

    Examples
    --------
    >>> import taufit as tf
    >>> engel = tf.datasets.load_engel()
    >>> summary = tf.quantile_regression(engel.data, engel.target).summary("nid")
    >>> r"$\beta_1$ & $0.560$" in summary.to_latex({"x0": tf.Latex(r"$\beta_1$")})
    True
    """

    __slots__ = ()


class Section(NamedTuple):
    """Rows under an optional heading. The first cell of each is its label."""

    heading: str
    rows: list[list[str]]


class Report(NamedTuple):
    """A table whose cells are plain text, escaped only when it is rendered."""

    title: Sequence[str]
    header: list[str]
    sections: list[Section]
    notes: Sequence[str]

    def text(self) -> str:
        """Return aligned text."""
        rows = [self.header, *(row for section in self.sections for row in section.rows)]
        header, *body = (line.rstrip() for line in aligned(rows))
        lines, remaining = [*self.title, header], iter(body)
        for section in self.sections:
            lines += [section.heading] * bool(section.heading)
            lines += [next(remaining) for _ in section.rows]
        return "\n".join([*lines, *map(_NOTES.fill, self.notes)])

    def html(self) -> str:
        """Return an HTML table."""

        def row(cells: list[str], tag: str) -> str:
            label, *others = map(html.escape, cells)
            rest = "".join(f'<{tag} style="text-align: right">{cell}</{tag}>' for cell in others)
            return f'<tr><th style="text-align: left">{label}</th>{rest}</tr>'

        def wide(text: str) -> str:
            style = f'colspan="{len(self.header)}" style="text-align: left"'
            return f"<tr><td {style}>{text}</td></tr>"

        # The classes keep a notebook from reading "$" in a name as the start of mathematics.
        lines = ['<table class="tex2jax_ignore mathjax_ignore">']
        title = "<br>".join(map(html.escape, self.title))
        lines += [f'<caption style="caption-side: top; text-align: left">{title}</caption>']
        lines += [f"<thead>{row(self.header, 'th')}</thead>"]
        for heading, rows in self.sections:
            lines += ["<tbody>", *[wide(f"<em>{html.escape(heading)}</em>")] * bool(heading)]
            lines += [*(row(cells, "td") for cells in rows), "</tbody>"]
        lines += ["<tfoot>", *(wide(html.escape(note)) for note in self.notes), "</tfoot>"]
        return "\n".join([*lines, "</table>"])

    def latex(self, caption: str | None = None, label: str | None = None) -> str:
        """Return a ``table`` environment, which needs the booktabs package."""
        if label is not None and not re.fullmatch(r"[\w:./ -]+", label):
            raise ValueError(f"label must be letters, digits and : . / _ -, not {label!r}")
        width = len(self.header)

        def row(cells: list[str]) -> str:
            return " & ".join([escaped(cells[0]), *map(_latex_cell, cells[1:])]) + r" \\"

        lines = [r"\begin{table}[htbp]", r"\centering\small\setlength{\tabcolsep}{4pt}"]
        lines += [] if caption is None else [rf"\caption{{{escaped(caption)}}}"]
        lines += [] if label is None else [rf"\label{{{label}}}"]
        lines += [rf"\begin{{tabular}}{{l{'c' * (width - 1)}}}", r"\toprule", row(self.header)]
        for heading, rows in self.sections:
            lines += [r"\midrule"]
            if heading:
                lines += [rf"\multicolumn{{{width}}}{{l}}{{{escaped(heading)}}} \\"]
            lines += map(row, rows)
        lines += [r"\bottomrule", r"\end{tabular}"]
        if self.notes:
            lines += [r"\par\smallskip", r"\begin{minipage}{0.9\linewidth}\footnotesize"]
            lines += [*map(escaped, self.notes), r"\end{minipage}"]
        return "\n".join([*lines, r"\end{table}", ""])


def escaped(text: str) -> str:
    """Return LaTeX that prints a text as it is, unless the text is `Latex` already."""
    if isinstance(text, Latex):
        return text
    # TeX would join two hyphens into a dash.
    return re.sub("-(?=-)", "-{}", text.translate(_LATEX))


def _latex_cell(cell: str) -> str:
    """Set a number as mathematics, for its minus sign, exponent and stars."""
    if cell == DASH:
        return "--"
    if interval := _INTERVAL.fullmatch(cell):
        return "$[" + ", ".join(_latex_cell(end).strip("$") for end in interval.groups()) + "]$"
    if cell in ("inf", "-inf"):
        return f"${cell[:-3]}\\infty$"
    if not (match := _NUMBER.fullmatch(cell)):
        return escaped(cell)
    opening, digits, exponent, closing, stars = match.groups()
    power = rf" \times 10^{{{int(exponent)}}}" if exponent else ""
    marks = f"{{}}^{{{stars}}}" if stars else ""
    return f"${opening}{digits.replace(',', '{,}')}{power}{closing}{marks}$"
