"""A summary's tables."""

import numpy as np

from taufit._base.arguments import as_count, as_flag
from taufit._inference.estimate import Errors
from taufit._model.model import Model
from taufit._report.coefficients import Estimates
from taufit._report.subject import effects_line, response_line
from taufit._report.table import DASH, Report

# A float has no more.
_MOST_DIGITS = 17


def description(errors: Errors) -> str:
    """Return the method, bandwidth rule, clusters and kind of weights, in one line."""
    parts = [f"{errors.se} ({errors.description})"]
    if errors.clusters:
        parts.append(" and ".join(f"{count:,}" for count in errors.clusters) + " clusters")
    if errors.weights:
        parts.append(f"{errors.weights} weights")
    return ", ".join(parts)


def full_table(model: Model, errors: Errors, table: Estimates) -> Report:
    """Return the table that a summary prints."""
    schema, counts = model.schema, [f"{errors.observations:,} rows used"]
    if errors.censored_rows is not None:
        counts.append(f"{errors.censored_rows:,} censored")
    if schema.incomplete_rows:
        counts.append(f"{schema.incomplete_rows:,} incomplete dropped")
    title = [
        model.title + (f": {schema.formula.formula}" if schema.formula else ""),
        *response_line(None if schema.formula else schema.response),
        *effects_line(model.effects),
        f"Standard errors: {description(errors)}",
        f"{', '.join(counts)}; {errors.df:,} degrees of freedom",
    ]
    headings = [f"tau = {tau:g}" for tau in model.levels]
    if errors.bandwidth is not None:
        pairs = zip(headings, errors.bandwidth, strict=True)
        headings = [f"{heading}, bandwidth {width:.3g}" for heading, width in pairs]
    return table.by_level(title, headings, _notes(model, errors))


def paper_table(
    model: Model,
    errors: Errors,
    table: Estimates,
    r1: list[float] | None,
    terms: object,
    digits: object,
    stars: object,
) -> Report:
    """Return the table with the levels side by side."""
    if (decimals := as_count(digits, "digits", 0)) > _MOST_DIGITS:
        raise ValueError(f"digits must be at most {_MOST_DIGITS}, not {decimals}")
    schema, shown = model.schema, table.select(terms)
    footer = [["Observations", *[f"{errors.observations:,}"] * len(table.levels)]]
    if errors.censored_rows is not None:
        footer.append(["Censored", *[f"{errors.censored_rows:,}"] * len(table.levels)])
    if r1 is not None:
        footer.append(["Goodness of fit, R1", *(DASH if np.isnan(r) else f"{r:z.3f}" for r in r1)])
    notes = [f"{line}." for line in (*response_line(schema.response), *effects_line(model.effects))]
    notes.append(f"Standard errors in parentheses: {description(errors)}.")
    if hidden := len(table.names) - len(shown):
        notes.append(f"Coefficients not shown: {hidden:,}.")
    if schema.incomplete_rows:
        notes.append(f"Incomplete rows dropped: {schema.incomplete_rows:,}.")
    notes += _notes(model, errors)
    return table.side_by_side(shown, decimals, as_flag(stars, "stars"), footer, notes)


def _notes(model: Model, errors: Errors) -> list[str]:
    names = model.names
    dropped = ", ".join(names[j] for j in sorted(model.aliased))
    return [f"Dropped as collinear: {dropped}."] * bool(model.aliased) + errors.findings.notes()
