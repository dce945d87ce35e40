"""The value of one factor of a formula on the rows of a frame."""

import ast
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd
from formulaic.materializers.types import FactorValues

from taufit._formula.budget import Budget
from taufit._formula.columns import (
    Labels,
    Mask,
    either,
    missing_in,
    read_column,
    to_labels,
)
from taufit._formula.evaluation import Evaluation
from taufit._formula.expression import Expression
from taufit._formula.frame import Frame
from taufit._formula.functions import Categorical
from taufit._formula.inputs import operand, whole_column
from taufit._formula.mixing import doubt
from taufit._formula.smooth import Smooth, variable_name
from taufit._formula.smooth_calls import SmoothCall
from taufit._formula.values import bare, columns_of
from taufit._formula.variables import Discrete, Numeric
from taufit._input.arrays import is_readable


def evaluate(
    expression: Expression,
    frame: Frame,
    learn: bool,
    discrete: bool = False,
    budget: Budget | None = None,
) -> Numeric | Discrete:
    """Evaluate a factor on all the rows. If ``discrete``, even numbers are taken as labels."""
    name = expression.name
    if budget:
        budget.spend(frame.rows)
    value: Any
    missing = None
    if isinstance(tree := expression.syntax.tree, ast.Name):
        value = whole_column(expression, frame, tree.id, learn, discrete)
    else:
        value, missing = computed(expression, frame, learn, budget)
    plain = type(value) is np.ndarray and value.shape == (frame.rows,) and is_readable(value)
    if plain and not discrete:
        return Numeric(name, {None: value}, missing)
    metadata = None
    if type(value) is FactorValues:
        metadata, value = value.__formulaic_metadata__, value.__wrapped__
    discrete = discrete or bool(metadata and metadata.kind.value == "categorical")

    def column(part: Any) -> Any:
        if not isinstance(part, Labels):
            if np.shape(part) != (frame.rows,):
                raise ValueError(
                    f"the term {name} must give a value for each of the {frame.rows:,} rows, "
                    f"but has shape {np.shape(part)}"
                )
            if isinstance(part, pd.Series) and not part.index.is_monotonic_increasing:
                raise ValueError(f"the term {name} changes the order of the rows")
            part = read_column(part, name)
        return part

    if isinstance(value, SmoothCall) and isinstance(tree, ast.Call):
        nodes = dict(zip("xz", tree.args, strict=False)) | {k.arg: k.value for k in tree.keywords}
        parts: dict[Any, Any] = {}
        for key, part in value.items():
            own, data = variable_name(nodes[key]), column(bare(part))
            if not (
                isinstance(part, Categorical) or isinstance(data, Labels) or data.dtype == bool
            ):
                parts[key] = Numeric(own, {None: data}, missing)
            elif key == "by":
                parts[key] = Discrete(own, Categorical(to_labels(data, own)), missing)
            else:
                raise TypeError(f"{own} in {name} must be numeric, not text, dates or categories")
        return Smooth(expression, value.settings, parts, budget)
    if isinstance(value, Categorical):
        return Discrete(name, value._replace(data=to_labels(column(value.data), name)), missing)
    if isinstance(value, np.ndarray) and value.ndim == 2:
        keys = (metadata and metadata.column_names) or range(value.shape[1])
        value = dict(zip(keys, value.T, strict=True))
    several = isinstance(value, (dict, pd.DataFrame))
    parts = {key: column(part) for key, part in value.items()} if several else {None: column(value)}
    if not several and (discrete or isinstance(parts[None], Labels)):
        labels = to_labels(parts[None], name)
        if labels.dates and not discrete:
            raise TypeError(
                f"{name} holds dates or durations; make numbers of them, or write C({name}) for a "
                "level each"
            )
        return Discrete(name, Categorical(labels), missing)
    if any(isinstance(part, Labels) for part in parts.values()):
        raise TypeError(f"the term {name} gives several columns, so they must be numeric")
    return Numeric(name, parts, missing, metadata)


def computed(
    expression: Expression, frame: Frame, learn: bool, budget: Budget | None
) -> tuple[Any, Mask | None]:
    """Return a term's value, and the rows that are missing even if the value does not show it."""
    syntax, arrays, gaps = expression.syntax, {}, []
    labelled = next(iter(syntax.values)) if expression.is_labelled_column else None
    labels = None if labelled is None else whole_column(expression, frame, labelled, learn, True)
    for name, uses in syntax.values.items():
        if name not in expression.columns or (name == labelled and uses == 1):
            continue
        arrays[name], missing = operand(expression, frame, name, learn)
        gaps += [missing] if name in syntax.unlagged else []
        if budget:
            budget.credit(arrays[name])
    evaluation = Evaluation(expression, frame.rows, arrays, learn, budget, labels)
    # The log of a negative number is NaN, and the row then counts as incomplete.
    with np.errstate(all="ignore"):
        try:
            value = evaluation.value(syntax.tree)
        except MemoryError:
            raise
        except Exception as error:
            raise ValueError(f"the term {expression.text} cannot be evaluated: {error}") from error
        if learn:
            expression.mixing = doubt(evaluation, value)
    if syntax.handles_missing or (evaluation.lags and expression.types is None):
        return value, None
    gaps += (
        missing_in(one) for lag in evaluation.lags.values() for one in columns_of(lag).values()
    )
    return value, reduce(either, gaps, None)


def missing_in_any(values: list[Numeric | Discrete], threads: int | None = 1) -> Mask | None:
    """Return the mask of the rows that some factor has no value for, or None if there are none."""
    missing = None
    for value in values:
        if isinstance(value, Numeric):
            value.find_gaps(threads)
        missing = either(missing, value.missing)
    return missing
