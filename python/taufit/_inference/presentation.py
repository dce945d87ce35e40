"""A summary's tables."""

from typing import Any, NamedTuple

import numpy as np

from taufit._base.arguments import as_count, as_flag
from taufit._base.types import Mask
from taufit._inference.doubts import Findings
from taufit._inference.estimate import Errors
from taufit._model.model import Model
from taufit._report.coefficients import STARS_NOTE, Estimates
from taufit._report.labels import readable_names
from taufit._report.subject import effects_line, response_line
from taufit._report.table import DASH, Report

# A float has no more.
_MOST_DIGITS = 17
# A note lists at most this many dropped columns.
_LISTED_COLUMNS = 6


class Layout(NamedTuple):
    """The options of a paper's table, as the user gave them; see `Summary.to_text`."""

    terms: Any
    digits: object
    stars: object
    intervals: object
    notes: object


def description(errors: Errors) -> str:
    """Return the method, bandwidth rule, clusters and kind of weights, in one line."""
    parts = [f"{errors.se} ({errors.description})"]
    if errors.clusters:
        parts.append(" and ".join(f"{count:,}" for count in errors.clusters) + " clusters")
    if errors.weights:
        parts.append(f"{errors.weights} weights")
    return ", ".join(parts)


def has_errors(errors: Errors) -> bool:
    """Say whether the standard errors are estimates, and not made up from intervals."""
    return errors.se != "rank"


def title(model: Model, errors: Errors) -> list[str]:
    """Return the lines that say what was fitted, and how the errors were found."""
    schema = model.schema
    return [
        model.title + (f": {schema.formula.formula}" if schema.formula else ""),
        *response_line(None if schema.formula else schema.response),
        *effects_line(model.effects),
        f"{'Standard errors' if has_errors(errors) else 'Intervals'}: {description(errors)}",
    ]


def full_table(
    model: Model, errors: Errors, table: Estimates, shown: list[int] | None = None
) -> Report:
    """Return the table that a summary prints, of the coefficients at some positions, or all."""
    schema, counts = model.schema, [f"{errors.observations:,} rows used"]
    if errors.censored_rows is not None:
        counts.append(f"{errors.censored_rows:,} censored")
    if schema.incomplete_rows:
        counts.append(f"{schema.incomplete_rows:,} incomplete dropped")
    sizes, df = ", ".join(counts), None
    if errors.noise is None:
        sizes += f"; {errors.common_df:,} degrees of freedom"
    else:
        df = np.where(errors.findings.missing, np.nan, errors.coefficient_df)
    headings = [f"tau = {tau:g}" for tau in model.levels]
    if errors.bandwidth is not None:
        pairs = zip(headings, errors.bandwidth, strict=True)
        headings = [f"{heading}, bandwidth {width:.3g}" for heading, width in pairs]
    if shown is not None:
        arrays = {k: v[..., shown] for k, v in table._asdict().items() if isinstance(v, np.ndarray)}
        changes: dict[str, Any] = {"names": [table.names[j] for j in shown], **arrays}
        table, df = table._replace(**changes), None if df is None else df[:, shown]
    return table.by_level([*title(model, errors), sizes], headings, notes_on(model, errors), df)


def paper_table(
    model: Model, errors: Errors, table: Estimates, r1: list[float] | None, layout: Layout
) -> Report:
    """Return the table with the levels side by side."""
    if (decimals := as_count(layout.digits, "digits", 0)) > _MOST_DIGITS:
        raise ValueError(f"digits must be at most {_MOST_DIGITS}, not {decimals}")
    stars, intervals = as_flag(layout.stars, "stars"), not table.has_errors
    if layout.intervals is not None:
        intervals = as_flag(layout.intervals, "intervals")
    if not (intervals or table.has_errors):
        raise ValueError("intervals cannot be False: se='rank' gives no standard errors")
    shown = table.select(layout.terms, readable_names(model.schema))
    footer = [["Observations", *[f"{errors.observations:,}"] * len(table.levels)]]
    if errors.censored_rows is not None:
        footer.append(["Censored", *[f"{errors.censored_rows:,}"] * len(table.levels)])
    if r1 is not None:
        footer.append(["Goodness of fit, R1", *(DASH if np.isnan(r) else f"{r:z.3f}" for r in r1)])
    notes = layout.notes
    if isinstance(notes, str):
        notes = [notes]
    elif not isinstance(notes, (list, tuple)):
        wanted = as_flag(notes, "notes")
        notes = _paper_notes(model, errors, list(shown), intervals, stars) if wanted else []
    elif not all(isinstance(note, str) for note in notes):
        raise TypeError("notes must be True, False, a string or a list of strings")
    return table.side_by_side(shown, decimals, stars, intervals, footer, notes)


def notes_on(
    model: Model, errors: Errors, columns: Mask | None = None, levels: list[int] | None = None
) -> list[str]:
    """Return the notes on the coefficients in a mask, at some levels. None stands for all."""
    columns = np.ones(len(model.names), np.bool_) if columns is None else columns
    return dropped_note(model, columns) + _only(errors.findings, columns, levels).notes()


def _only(findings: Findings, columns: Mask, levels: list[int] | None) -> Findings:
    """Return the findings that concern some coefficients at some levels."""
    quoted = list(map(repr, findings.terms))

    def about_others(text: str) -> bool:
        named = np.array([name in text for name in quoted], np.bool_)
        # A list that was cut short may hold any name.
        return bool(named.any() and not named[columns].any() and "..." not in text)

    def kept(sentences: dict[str, list[int]], holds: Any) -> dict[str, list[int]]:
        found = {
            text: [k for k in own if holds[k] and (levels is None or k in levels)]
            for text, own in sentences.items()
        }
        return {text: own for text, own in found.items() if own and not about_others(text)}

    missing = findings.missing[:, columns]
    return findings._replace(
        withheld=kept(findings.withheld, missing.any(axis=1)),
        cautions=kept(findings.cautions, ~missing.all(axis=1)),
    )


def dropped_note(model: Model, columns: Mask) -> list[str]:
    """Return the note on those of the coefficients in a mask that are aliased, if any are."""
    names = model.names
    dropped = [names[j] for j in sorted(model.aliased) if columns[j]]
    listed, more = ", ".join(dropped[:_LISTED_COLUMNS]), len(dropped) - _LISTED_COLUMNS
    return [f"Dropped as collinear: {listed}{f' and {more:,} more' * (more > 0)}."] * bool(dropped)


def _paper_notes(
    model: Model, errors: Errors, shown: list[int], intervals: bool, stars: bool
) -> list[str]:
    schema = model.schema
    notes = [f"{line}." for line in (*response_line(schema.response), *effects_line(model.effects))]
    beneath = f"{100 * errors.confidence:g}% intervals in brackets"
    notes.append(
        f"{beneath if intervals else 'Standard errors in parentheses'}: {description(errors)}."
    )
    if schema.incomplete_rows:
        notes.append(f"Incomplete rows dropped: {schema.incomplete_rows:,}.")
    notes += notes_on(model, errors, np.isin(np.arange(len(model.names)), shown))
    return notes + [STARS_NOTE] * stars
