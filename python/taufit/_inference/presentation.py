"""A summary's tables and plot."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from taufit._inference.bands import critical_value
from taufit._inference.effects import within
from taufit._input.arguments import as_choice, as_count, as_flag
from taufit._report.coefficients import Estimates
from taufit._report.least_squares import least_squares
from taufit._report.paths import Comparison, plot_paths
from taufit._report.subject import effects_line, response_line
from taufit._report.table import DASH, Report

if TYPE_CHECKING:
    from taufit._inference.summary import Summary

# A float has no more.
_MOST_DIGITS = 17


def estimates(summary: "Summary") -> Estimates:
    """Return the summary's arrays, each with an axis for the levels."""
    fields = ("coef", "std_err", "t_value", "p_value", "lower", "upper")
    return Estimates(
        names=summary.names,
        levels=summary._fit._levels,
        aliased=summary.aliased,
        confidence=summary.level,
        **{field: np.atleast_2d(getattr(summary, field)) for field in fields},
    )


def full_table(summary: "Summary") -> Report:
    """Return the table that a summary prints."""
    fit = summary._fit
    counts = [f"{summary.rows:,} rows used"]
    if summary.censored_rows is not None:
        counts.append(f"{summary.censored_rows:,} censored")
    if summary.incomplete_rows:
        counts.append(f"{summary.incomplete_rows:,} incomplete dropped")
    title = [
        fit._title + (f": {fit.formula}" if fit.formula else ""),
        *response_line(None if fit.formula else fit.response),
        *effects_line(fit.effects),
        f"Standard errors: {summary.description}",
        f"{', '.join(counts)}; {summary.df:,} degrees of freedom",
    ]
    headings = [f"tau = {tau:g}" for tau in fit._levels]
    if summary.bandwidth is not None:
        widths = np.atleast_1d(summary.bandwidth)
        headings = [f"{h}, bandwidth {w:.3g}" for h, w in zip(headings, widths, strict=True)]
    return estimates(summary).by_level(title, headings, _notes(summary))


def paper_table(summary: "Summary", terms: Any, digits: object, stars: object) -> Report:
    """Return the table with the levels side by side."""
    table, fit = estimates(summary), summary._fit
    if (decimals := as_count(digits, "digits", 0)) > _MOST_DIGITS:
        raise ValueError(f"digits must be at most {_MOST_DIGITS}, not {decimals}")
    shown = table.select(terms)
    footer = [["Observations", *[f"{summary.rows:,}"] * len(table.levels)]]
    if summary.censored_rows is not None:
        footer.append(["Censored", *[f"{summary.censored_rows:,}"] * len(table.levels)])
    if (goodness := getattr(fit, "r1", None)) is not None:
        cells = (DASH if np.isnan(r1) else f"{r1:z.3f}" for r1 in np.atleast_1d(goodness))
        footer.append(["Goodness of fit, R1", *cells])
    notes = [f"{line}." for line in (*response_line(fit.response), *effects_line(fit.effects))]
    notes.append(f"Standard errors in parentheses: {summary.description}.")
    if hidden := len(table.names) - len(shown):
        notes.append(f"Coefficients not shown: {hidden:,}.")
    if summary.incomplete_rows:
        notes.append(f"Incomplete rows dropped: {summary.incomplete_rows:,}.")
    notes += _notes(summary)
    return table.side_by_side(shown, decimals, as_flag(stars, "stars"), footer, notes)


def plot(summary: "Summary", terms: Any, band: object, compare: object, ax: Any) -> NDArray[Any]:
    """Draw the coefficients against tau."""
    table, label, comparison = estimates(summary), None, None
    if band is not None:
        kind = as_choice(band, "band", ("pointwise", "uniform"))
        label = f"{100 * summary.level:g}% {kind} band"
        if kind == "uniform":
            lower, upper = map(np.atleast_2d, summary.uniform_band())
            table = table._replace(lower=lower, upper=upper)
    if as_flag(compare, "least_squares"):
        fit, errors = summary._fit, summary._errors
        if fit.effects:
            data, factor = within(fit, errors.ways)
        else:
            data, factor = fit._unchanged_rows("plot(least_squares=True)"), 1.0
        frequency = errors.weights == "frequency"
        coef, error = least_squares(data, fit._intercept, fit.aliased, errors.ways, frequency)
        half = critical_value(summary.level, summary.df) * factor * error
        comparison = Comparison(f"Least squares, {100 * summary.level:g}% interval", coef, half)
    return plot_paths(table, label, comparison, terms, ax)


def _notes(summary: "Summary") -> list[str]:
    dropped = [name for name, gone in zip(summary.names, summary.aliased, strict=True) if gone]
    return [f"Dropped as collinear: {', '.join(dropped)}."] * bool(dropped) + summary.notes
