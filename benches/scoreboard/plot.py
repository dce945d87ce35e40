"""Plot time against the number of rows."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

from .row import Score


def plot_times(scores: Mapping[int, Score], title: str, path: Path) -> None:
    """Draw a line for each side through ``scores``, which are keyed by their number of rows."""
    figure = Figure(figsize=(8, 4.8), layout="constrained")
    axes = figure.subplots()
    row = next(iter(scores.values())).row
    for side in (*row.ours, *row.rivals):
        results = {n: s.results[side.name] for n, s in scores.items() if side.name in s.results}
        if not results:
            continue
        inexact = any(result.inexact for result in results.values())
        axes.loglog(
            list(results),
            [1000 * result.seconds for result in results.values()],
            label=side.name + (" (inexact)" if inexact else ""),
            color=None if side.is_peer else "black",
            linestyle="--" if side.kind == "yardstick" else ":" if inexact else "-",
            linewidth=2.5 if side in row.ours else 1.3,
            marker="o",
            markersize=3.5,
        )
    axes.set(title=title, xlabel="Rows", ylabel="Time (ms)")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    # Text stays text and the ids are fixed, which keeps the file and its diffs small.
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "taufit"}):
        figure.savefig(path, metadata={"Date": None})
