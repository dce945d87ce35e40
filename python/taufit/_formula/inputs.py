"""The columns that one factor reads, in the types that they had in the fit."""

from typing import Any

import numpy as np
import pandas as pd

from taufit._formula.columns import Column, Labels, Mask, missing_in, read_column
from taufit._formula.expression import Expression
from taufit._formula.frame import Frame
from taufit._formula.series import EXACT_INTEGERS, as_series, to_held
from taufit._input.frames import pandas_values

# The types of columns that pandas may hold as objects. Any other type is a NumPy or pandas dtype.
TEXT, DATE, OBJECT = "text", "date", "object"


def whole_column(
    expression: Expression, frame: Frame, name: str, learn: bool, labels: bool
) -> Column:
    """Return a column that is a factor as it stands."""
    types = {} if expression.types is None else expression.types
    if not learn and name in types:
        what = frame.describe(name)
        return read_column(_conform(as_series(frame.held(name)), types[name], what), what, labels)
    column = frame.column(name)
    if labels and not isinstance(column, Labels):
        column = frame.column(name, labels)
    if learn and isinstance(column, Labels) and _depends_on_type(column):
        types[name] = _type_of(frame.held(name))
    return column


def _depends_on_type(labels: Labels) -> bool:
    """Say whether new data must be brought to the fitted type before its levels can be found."""
    return not labels.declared and (labels.dates or labels.values.dtype == np.float32)


def operand(
    expression: Expression, frame: Frame, name: str, learn: bool
) -> tuple[Any, Mask | None]:
    """Return the array of a column inside a term, and its gaps."""
    array, types = frame.held(name), expression.types
    gaps = missing_in(array)
    if types is None:
        return pandas_values(_as_untyped(as_series(array), frame.is_arrow(name))), gaps
    if learn:
        types[name] = _type_of(array)
    fitted = types.get(name)
    if learn or fitted is None or (isinstance(array, np.ndarray) and array.dtype is fitted):
        return array, gaps
    series, syntax = as_series(array), expression.syntax
    whole = getattr(fitted, "kind", "O") in "bi"
    if whole and gaps is not None and not (syntax.handles_missing or syntax.lags):
        # These rows give NaN anyway, and must not turn the integers of the others into floats.
        series = series.ffill().bfill()
    return pandas_values(_conform(series, fitted, frame.describe(name))), gaps


def _as_untyped(series: pd.Series, from_arrow: bool) -> pd.Series:
    """Return a column as it is read by a fit from taufit 0.1.0, which recorded no types."""
    if from_arrow and isinstance(series.dtype, pd.DatetimeTZDtype):
        return series.dt.tz_convert(None)
    if isinstance(series.dtype, pd.CategoricalDtype):
        text = from_arrow and not series.cat.ordered
        return series.astype(object) if text else series.cat.as_ordered()
    large = series.dtype == np.int64 and series.abs().max() > EXACT_INTEGERS
    return series.astype(np.float64) if series.dtype.kind in "iuf" and not large else series


def _type_of(series: Any) -> Any:
    """Return what `_conform` needs to know of a fitted column."""
    dtype = series.dtype
    if isinstance(dtype, pd.StringDtype):
        return TEXT
    if pd.api.types.is_object_dtype(dtype):
        return {"string": TEXT, "date": DATE}.get(pd.api.types.infer_dtype(series), OBJECT)
    return np.dtype(np.int64) if dtype.kind in "iu" else dtype


def _conform(series: pd.Series, fitted: Any, name: str) -> pd.Series:
    """Return a new column in the ``fitted`` type, so that a term reads it as it read that one."""
    if isinstance(fitted, pd.CategoricalDtype):
        return _as_categories(series, fitted, name)
    if isinstance(series.dtype, pd.CategoricalDtype):
        series = as_series(to_held(series.astype(object), name, False))
    if isinstance(fitted, str):
        if series.dtype.kind == "f" and series.isna().all():
            return series.astype(object)
        if fitted == TEXT and _type_of(series) is not TEXT:
            raise TypeError(f"{name} was text in the fit, but its type is {series.dtype}")
        if fitted == DATE:
            return _as_times(series, np.dtype("datetime64[s]"), name).dt.date
        return series
    if fitted.kind in "biuf":
        return _as_numbers(series, fitted, name)
    return _as_times(series, fitted, name) if fitted.kind in "mM" else series.astype(fitted)


def _as_numbers(series: pd.Series, fitted: Any, name: str) -> pd.Series:
    dtype = series.dtype
    if dtype == fitted or (dtype.kind in "iu" and fitted.kind == "i"):
        return series
    if dtype.kind not in "biuf":
        raise TypeError(f"{name} was numeric in the fit, but its type is {dtype}")
    floats = series.astype(np.float64)
    with np.errstate(all="ignore"):
        if fitted.kind == "f":
            return floats.astype(fitted)
        # Fractions and gaps, which integers and booleans cannot hold, stay floats.
        whole = floats.to_numpy().astype(fitted)
    return pd.Series(whole) if (whole == floats).all() else floats


def _as_times(series: pd.Series, fitted: Any, name: str) -> pd.Series:
    if series.dtype == fitted:
        return series
    if series.isna().all():
        return pd.Series(pd.NaT, series.index, fitted)
    if series.dtype.kind not in ("O", fitted.kind):
        what = "dates" if fitted.kind == "M" else "durations"
        raise TypeError(f"{name} held {what} in the fit, but its type is {series.dtype}")
    if fitted.kind == "m":
        return pd.to_timedelta(series).astype(fitted)
    if series.dtype.kind == "O":
        zoned = {pd.Timestamp(moment).tz is not None for moment in series.dropna().unique()}
        series = pd.to_datetime(series, format="mixed", utc=all(zoned))
    zone = getattr(fitted, "tz", None)
    if (zone is None) != (series.dt.tz is None):
        fitted_as = "no time zone" if zone is None else f"the time zone {zone}"
        raise ValueError(
            f"{name} had {fitted_as} in the fit, and times with and without one cannot be "
            "compared; say what they mean with .dt.tz_localize"
        )
    return series.astype(fitted)


def _as_categories(series: pd.Series, fitted: Any, name: str) -> pd.Series:
    categories = fitted.categories
    if isinstance(series.dtype, pd.CategoricalDtype) and series.cat.categories.equals(categories):
        return pd.Series(pd.Categorical.from_codes(series.array.codes, dtype=fitted))
    if categories.dtype.kind in "fmM":
        series = _conform(series, categories.dtype, name)
    values = pd.Index(series.astype(object), dtype=object)
    unseen = values[(categories.get_indexer(values) < 0) & values.notna()].unique()
    if len(unseen):
        if fitted.ordered:
            raise ValueError(
                f"{name} has the level {unseen[0]!r}, which has no place in the fitted order"
            )
        categories = categories.append(unseen)
    codes = categories.get_indexer(values)
    return pd.Series(pd.Categorical.from_codes(codes, categories, fitted.ordered))
