"""Format scores as Markdown tables that also line up in a terminal."""

from collections.abc import Sequence

from .row import Score


def duration(seconds: float) -> str:
    """Format a time in milliseconds."""
    return f"{_rounded(1000 * seconds)} ms"


def times(ratio: float | None) -> str:
    """Format a ratio of times."""
    return "" if ratio is None else f"{_rounded(ratio)}x"


def table(header: Sequence[str], lines: Sequence[Sequence[str]]) -> str:
    """Lay out a table whose first column is a label. No lines give no table."""
    if not lines:
        return ""
    widths = [max(3, *map(len, column)) for column in zip(header, *lines, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]

    def lay_out(cells: Sequence[str]) -> str:
        padded = [cells[0].ljust(widths[0]), *map(str.rjust, cells[1:], widths[1:])]
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(lay_out, (header, rule, *lines)))


def score_table(scores: Sequence[Score]) -> str:
    """Show every side's time, the ratio and any target, with one line for each row."""
    names = _side_names(scores)
    header = ["Work", *names, "Ratio"]
    lines = [
        [score.row.name, *(_cell(score, name) for name in names), times(score.ratio)]
        for score in scores
    ]
    if any(score.row.target or score.verdict for score in scores):
        header += ["Target", "Verdict"]
        for line, score in zip(lines, scores, strict=True):
            line += _judgement(score)
    return table(header, lines)


def fastest_rival_table(scores: Sequence[Score]) -> str:
    """Show our time beside the fastest exact rival's alone, for rows with many rivals."""
    lines = []
    for score in scores:
        rival = score.fastest_rival
        lines.append(
            [
                score.row.name,
                ", ".join(_cell(score, side.name) for side in score.row.ours),
                rival.side.name if rival else "",
                duration(rival.seconds) if rival else "",
                times(score.ratio),
                *_judgement(score),
            ]
        )
    header = ["Work", "taufit", "Fastest exact peer", "Its time", "Ratio", "Target", "Verdict"]
    return table(header, lines)


def peer_table(scores: Sequence[Score]) -> str:
    """Show one line for each peer and one column for each row."""
    ours = {side.name for score in scores for side in score.row.ours}
    peers = [name for name in _side_names(scores) if name not in ours]
    lines = [[name, *(_cell(score, name) for score in scores)] for name in peers]
    return table(["Peer", *(score.row.name for score in scores)], lines)


def _side_names(scores: Sequence[Score]) -> list[str]:
    declared = [side.name for score in scores for side in score.row.ours]
    declared += [side.name for score in scores for side in score.row.rivals]
    tried = {name for score in scores for name in (*score.results, *score.failed)}
    return [name for name in dict.fromkeys(declared) if name in tried]


def _cell(score: Score, name: str) -> str:
    if name not in score.results:
        return "failed" if name in score.failed else ""
    result = score.results[name]
    return duration(result.seconds) + (f" (inexact, {result.excess:.0e})" if result.inexact else "")


def _judgement(score: Score) -> list[str]:
    return [f"{score.row.target:.3g}x" if score.row.target else "", score.verdict]


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"
