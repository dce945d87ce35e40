"""The attributes of a `QuantileFit` as JSON, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from taufit._input.arguments import as_choice, as_levels, as_positive
from taufit._quantile.goodness import Totals
from taufit._saved import contents, fields, from_text, listed, to_text, typed

_FORMAT = "taufit.QuantileFit"
_VERSION = 2
_ADDED = {"response": None}
_FIELDS = (
    *("tau", "coef", "intercept", "columns", "aliased", "formula", "response"),
    *("rows", "incomplete_rows", "goodness", "method", "levels"),
)
_RECORD = ("loss", "unique", "basis", "pivots", "iterations", "passes", "sample_size", "band_size")
_GOODNESS = ("rows", "weight", "null_losses")


def save(fit: dict[str, Any]) -> str:
    """Return the JSON text of a fit's attributes."""
    formula = goodness = None
    if fit.get("_encoding"):
        from taufit._formula import saved

        formula = saved.save(fit["_encoding"])
    if fit.get("_totals"):
        goodness = dict(zip(_GOODNESS, (*fit["_totals"], fit["_null_losses"]), strict=True))
    state = {
        "format": _FORMAT,
        "version": _VERSION,
        "tau": fit["_levels"][0] if fit["_single"] else fit["_levels"],
        "coef": fit["_coef"].tolist(),
        "intercept": fit["_intercept"],
        "columns": fit["_column_names"],
        "aliased": fit["_aliased"],
        "formula": formula,
        "response": fit.get("_response"),
        "rows": fit["_rows"],
        "incomplete_rows": fit.get("_incomplete_rows", 0),
        "goodness": goodness,
        "method": fit["_method"],
        "levels": [dict(zip(_RECORD, record, strict=True)) for record in fit["_records"]],
    }
    return to_text(state, _ADDED)


def load(
    text: object, context: Mapping[str, Any] | None, may_be_empty: bool = False
) -> dict[str, Any]:
    """Return the attributes that `save` saved. With fixed effects, coef ``may_be_empty``."""
    if context is not None and not isinstance(context, Mapping):
        raise TypeError(f"context must be a dict or None, not {type(context).__name__}")
    state = contents(from_text(text), "fit", _FORMAT, _VERSION, _FIELDS, _ADDED)
    try:
        fit = _model(state, may_be_empty)
        if state["formula"] is not None:
            from taufit._formula import saved

            width = fit["_coef"].shape[1] - fit["_intercept"]
            fit["_encoding"] = saved.load(state["formula"], context or {}, width)
    except LookupError as error:
        raise ValueError(
            f"the saved formula calls your function {error.args[0]}, which is not saved with it; "
            f"pass context={{{error.args[0]!r}: {error.args[0]}}}"
        ) from None
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise ValueError(f"the saved fit is damaged: {error}") from None
    return fit


def _model(state: dict[str, Any], may_be_empty: bool) -> dict[str, Any]:
    levels, single = as_levels(state["tau"])
    intercept = typed(state["intercept"], bool, "intercept")
    rows = [listed(row, (float, int), "coef") for row in listed(state["coef"], list, "coef")]
    coef = np.array(rows, dtype=np.float64)
    if len(coef) != len(levels) or not (coef.size or may_be_empty) or not np.isfinite(coef).all():
        raise ValueError("coef must have a row of finite numbers for each level")
    names = None if state["columns"] is None else listed(state["columns"], str, "columns")
    if names is not None and len(names) + intercept != coef.shape[1]:
        raise ValueError("columns and coef differ in length")
    aliased = listed(state["aliased"], int, "aliased")
    if not all(0 <= position < coef.shape[1] for position in aliased):
        raise ValueError("aliased must hold positions in coef")
    records = list(map(_record, listed(state["levels"], dict, "levels")))
    if len(records) != len(levels):
        raise ValueError("levels and tau differ in length")
    fit = {
        "_levels": levels,
        "_single": single,
        "_coef": coef,
        "_intercept": intercept,
        "_column_names": names,
        "_response": typed(state["response"], (str, type(None)), "response"),
        "_aliased": aliased,
        "_rows": typed(state["rows"], int, "rows"),
        "_incomplete_rows": typed(state["incomplete_rows"], int, "incomplete_rows"),
        "_method": as_choice(state["method"], "method", ("br", "fn", "pfn")),
        "_records": records,
    }
    if state["goodness"] is not None:
        count, weight, null = fields(state["goodness"], _GOODNESS, "goodness")
        if len(listed(null, (float, int), "null_losses")) != len(levels):
            raise ValueError("null_losses and tau differ in length")
        fit["_totals"] = Totals(typed(count, int, "rows"), as_positive(weight, "weight"))
        fit["_null_losses"] = null
    return fit


def _record(level: object) -> tuple[Any, ...]:
    loss, unique, basis, *effort = fields(level, _RECORD, "a level")
    return (
        float(typed(loss, (float, int), "loss")),
        typed(unique, bool, "unique"),
        listed(basis, int, "basis"),
        *listed(effort, int, "a level's counts"),
    )
