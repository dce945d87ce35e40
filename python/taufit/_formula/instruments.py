"""A formula with instruments, ``y ~ x | effects | d ~ z``, as two ordinary ones."""

import re
from typing import NamedTuple

from taufit._formula.parse import parse
from taufit._input.names import operands


class Stages(NamedTuple):
    """Both have the response and the exogenous terms, with any fixed effects as dummies."""

    with_endogenous: str
    with_instruments: str


def stages(formula: str) -> Stages:
    """Split a formula at the tildes and bars that are not within a call or a quoted name."""
    outline = formula
    for place in operands(formula):
        outline = outline[: place.start] + "f" * len(formula[place]) + outline[place.stop :]
    parts = re.fullmatch(r"([^~|]+)~([^~|]+)(?:\|([^~|]+))?\|([^~|]+)~([^~|]+)", outline)
    if parts is None or not all(part is None or part.strip() for part in parts.groups()):
        raise ValueError(
            f"the formula {formula!r} must be 'y ~ x | d ~ z', for endogenous d and instruments z. "
            "Without x write 'y ~ 1 | d ~ z', and with fixed effects 'y ~ x | g | d ~ z'"
        )
    if re.search(r"(?<!\d)\.(?!\d)", outline):
        raise ValueError("a formula with instruments must name its terms, and cannot have '.'")
    y, x, effects, d, z = (formula[slice(*parts.span(i))].strip() for i in range(1, 6))
    own = [_terms(f"{y} ~ {part}") for part in (x, d, z)]
    if twice := (own[0] & own[1]) | (own[1] & own[2]):
        name = min(":".join(sorted(term)) for term in twice).replace("`", "")
        raise ValueError(f"{name} is endogenous, so it cannot also be exogenous or an instrument")
    if effects:
        absorbed = parse(f"{y} ~ {x} | {effects}", (), ()).absorbed
        dummies = [":".join(_as_factor(text) for text in term) for term in absorbed]
        x = " + ".join([x, *dummies])
    return Stages(f"{y} ~ {x} + ({d})", f"{y} ~ {x} + ({z})")


def _terms(formula: str) -> set[frozenset[str]]:
    parsed = parse(formula, (), ())
    return {frozenset(parsed.factors[i] for i in term) for term in parsed.terms if term}


def _as_factor(text: str) -> str:
    name = text.strip("`")
    return text if text.startswith("C(") else f"C({name if name.isidentifier() else text})"
