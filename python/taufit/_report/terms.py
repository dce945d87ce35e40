"""The curves and surfaces of smooth terms, as panels and as a frame."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit._base.extras import PLAIN, import_extra
from taufit._base.types import Floats
from taufit._report.curves import draw_levels
from taufit._report.paths import given_panels, new_panels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# More marks than this only make a rug solid and the file large.
_MOST_MARKS = 2_000


class Piece(NamedTuple):
    """One term, or its part for one level of ``by``."""

    term: str
    by_level: str | None
    # The names of its one or two variables, and their values at each point.
    variables: list[str]
    points: list[Floats]
    # Points x levels. The half-widths are NaN where there is no band.
    effect: Floats
    half_widths: Floats

    @property
    def title(self) -> str:
        """The term, with any level of ``by``."""
        return self.term if self.by_level is None else f"{self.term}: {self.by_level}"


def terms_frame(pieces: list[Piece], levels: list[float]) -> Any:
    """Return a row for each piece, level and point."""
    pandas = import_extra("pandas", "formula", "terms_frame")
    frames = [
        pandas.DataFrame(
            {
                "term": piece.term,
                "by": pandas.Series([piece.by_level] * len(effect), dtype=object),
                "tau": tau,
                "x": piece.points[0],
                "z": piece.points[1] if piece.points[1:] else np.nan,
                "effect": effect,
                "lower": effect - half,
                "upper": effect + half,
            }
        )
        for piece in pieces
        for tau, effect, half in zip(levels, piece.effect.T, piece.half_widths.T, strict=True)
    ]
    return pandas.concat(frames, ignore_index=True)


def plot_terms(
    pieces: list[Piece], levels: list[float], rugs: dict[str, list[Floats]], ax: Any
) -> NDArray[Any]:
    """Draw a panel for each piece, over the rows that ``rugs`` has for its term."""
    panels = new_panels(len(pieces)) if ax is None else given_panels(ax, len(pieces))
    named = len(levels) == 1
    for panel, piece in zip(panels, pieces, strict=True):
        marks = [_thinned(values) for values in rugs.get(piece.term, [])]
        panel.set_xlabel(piece.variables[0], **PLAIN)
        if piece.points[1:]:
            _draw_surface(panel, piece, levels, marks)
            continue
        _draw_curve(panel, piece, levels, marks)
        # The levels have the same colours in every panel, so one legend serves.
        if named:
            panel.get_legend().remove()
        named = True
    return panels


def _thinned(values: Floats) -> Floats:
    if len(values) <= _MOST_MARKS:
        return values
    return values[np.random.default_rng(0).choice(len(values), _MOST_MARKS, replace=False)]


def _draw_curve(panel: "Axes", piece: Piece, levels: list[float], marks: list[Floats]) -> None:
    band = piece.effect - piece.half_widths, piece.effect + piece.half_widths
    shown = None if np.isnan(piece.half_widths).all() else band
    draw_levels(panel, piece.points[0], piece.effect, levels, {}, band=shown)
    for values in marks:
        panel.vlines(
            values, 0, 0.03, "0.3", lw=0.5, alpha=0.5, transform=panel.get_xaxis_transform()
        )
    panel.set_title(piece.title, fontsize="medium", **PLAIN)


def _draw_surface(panel: "Axes", piece: Piece, levels: list[float], marks: list[Floats]) -> None:
    """Draw the level nearest the median, hatched where its band includes 0."""
    k, side = int(np.abs(np.array(levels) - 0.5).argmin()), math.isqrt(len(piece.effect))
    x, z, effect, half = (
        values.reshape(side, side)
        for values in (*piece.points, piece.effect[:, k], piece.half_widths[:, k])
    )
    reach = np.abs(effect).max() or 1.0
    filled = panel.contourf(x, z, effect, 12, cmap="RdBu_r", vmin=-reach, vmax=reach)
    panel.figure.colorbar(filled, ax=panel)
    if (unsure := np.abs(effect) <= half).any():
        panel.contourf(x, z, 1.0 * unsure, [0.5, 1.5], colors="none", hatches=["//"])
    if marks:
        panel.scatter(marks[0], marks[1], s=2, c="0.2", alpha=0.3, linewidths=0, rasterized=True)
    panel.set_ylabel(piece.variables[1], **PLAIN)
    panel.set_title(f"{piece.title}, tau = {levels[k]:g}", fontsize="medium", **PLAIN)
