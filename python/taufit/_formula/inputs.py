"""The columns that one factor reads, in the types that they had in the fit."""

from typing import Any

import numpy as np
import pandas as pd

from taufit._formula.columns import Column, Labels, Mask, missing_in, read_column
from taufit._formula.expression import Expression
from taufit._formula.frame import Frame
from taufit._formula.series import as_series, as_untyped, conform, type_of
from taufit._input.frames import pandas_values


def whole_column(
    expression: Expression, frame: Frame, name: str, learn: bool, labels: bool
) -> Column:
    """Return a column that is a factor as it stands."""
    types = {} if expression.types is None else expression.types
    if not learn and name in types:
        what = frame.describe(name)
        return read_column(conform(as_series(frame.held(name)), types[name], what), what, labels)
    column = frame.column(name)
    if labels and not isinstance(column, Labels):
        column = frame.column(name, labels)
    if learn and isinstance(column, Labels) and _depends_on_type(column):
        types[name] = type_of(frame.held(name))
    return column


def _depends_on_type(labels: Labels) -> bool:
    """Say whether new data must be brought to the fitted type before its levels can be found."""
    return not labels.declared and (labels.dates or labels.values.dtype == np.float32)


def operand(
    expression: Expression, frame: Frame, name: str, learn: bool
) -> tuple[Any, Mask | None]:
    """Return the array of a column inside a term, and its gaps."""
    array, types = frame.held(name), expression.types
    gaps = gaps_in(array)
    if types is None:
        return pandas_values(as_untyped(as_series(array), frame.is_arrow(name))), gaps
    if learn:
        types[name] = type_of(array)
    fitted = types.get(name)
    if learn or fitted is None or (isinstance(array, np.ndarray) and array.dtype is fitted):
        return array, gaps
    series, syntax = as_series(array), expression.syntax
    whole = getattr(fitted, "kind", "O") in "bi"
    if whole and gaps is not None and not (syntax.handles_missing or syntax.lags):
        # These rows give NaN anyway, and must not turn the integers of the others into floats.
        series = series.ffill().bfill()
    return pandas_values(conform(series, fitted, frame.describe(name))), gaps


def gaps_in(array: Any) -> Mask | None:
    """Return the mask of the missing values of any array, or None if there are none."""
    if type(array) is np.ndarray and array.dtype.kind in "biuf":
        return missing_in(array)
    gaps = np.asarray(pd.isna(array))
    return gaps if np.count_nonzero(gaps) else None
