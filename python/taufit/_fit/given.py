"""The data of any estimator: X and y, or a formula and its frame."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from taufit._base.arguments import as_flag
from taufit._base.public import caller
from taufit._base.refusal import refuse
from taufit._base.warnings import CollinearityWarning, warn
from taufit._input.absorb import Absorbed
from taufit._input.data import Data, Table, column_names, response_name
from taufit._input.sparse import as_training_design
from taufit._model.schema import Schema

if TYPE_CHECKING:
    from taufit._formula.call import Call
    from taufit._formula.design import Source
    from taufit._formula.smooth import Penalised

# A warning lists at most this many columns; `aliased` has them all.
_LISTED_COLUMNS = 20


class Given(NamedTuple):
    """The rows to fit, what a model should know of them, and what a formula adds."""

    data: Data
    schema: Schema
    source: "Source | None" = None
    absorbed: list[Absorbed] | None = None
    # Whether the rows were not searched for missing values; see `design`.
    unchecked: bool = False
    smooths: "Sequence[Penalised]" = ()


def read(
    X: Any,
    y: Any,
    data: Any,
    context: Mapping[str, Any] | None,
    weights: Any,
    fit_intercept: object,
    *,
    others: dict[str, Any] | None = None,
    sparse: bool = False,
    effects: bool = False,
    threads: int | None = 1,
    hopeful: bool = False,
    smooths: bool = False,
    reserved: Sequence[Any] = (),
    forecasting: bool = False,
    in_group: bool = False,
) -> Given:
    """Read the arguments that every estimator has.

    ``others`` are further numeric arguments that a formula's complete rows must have. ``sparse``,
    ``effects`` and ``smooths`` say whether the estimator takes a sparse X, effects after a bar,
    and smooth terms. A formula's dot leaves out the columns that ``reserved`` arguments name.
    `design` describes the rest.
    """
    if not isinstance(X, str):
        require_arrays(y, data, context)
        rows = Data(X if type(X) is np.ndarray else as_training_design(X, sparse), y, weights)
        return Given(rows, schema_of(rows.x, y, fit_intercept, effects))
    from taufit._formula.design import design

    frame, scope = frame_of(y, data), scope_of(context)
    options = (others, threads, hopeful, sparse, reserved, forecasting, in_group)
    made = design(X, frame, weights, fit_intercept, scope, *options)
    if made.absorbed and not effects:
        refuse("a term after '|'", "here: this model takes no fixed effects; write them as C(name)")
    if made.smooths and not smooths:
        refuse(
            f"the smooth term {made.smooths[0].name}",
            "here: only tf.rq applies its penalty. For a curve without one, write ns(x, df=5)",
        )
    x, formula = made.data.x, made.encoding
    schema = Schema(
        intercept=made.intercept,
        width=x.columns,
        columns=x.names,
        response=formula.response,
        rows=x.rows,
        incomplete_rows=made.source.frame.rows - x.rows,
        formula=formula,
    )
    return Given(made.data, schema, made.source, made.absorbed, made.unchecked, made.smooths)


def read_call(call: "Call", **options: Any) -> Given:
    """Return `read` of a formula's arguments."""
    formula, frame, scope, weights, fit_intercept, keys = call
    grouping: dict[str, Any] = {"reserved": keys or (), "in_group": keys is not None}
    return read(formula, frame, None, scope, weights, fit_intercept, **grouping, **options)


def frame_of(y: Any, data: Any) -> Any:
    """Return a formula's frame, which is the second argument or else ``data``."""
    if (y is None) == (data is None):
        raise TypeError(
            "a formula needs one data frame: either the second argument, or data= with tau= by name"
        )
    return y if data is None else data


def scope_of(context: Mapping[str, Any] | None) -> Mapping[str, Any]:
    """Return where a formula's names that are not columns are looked up."""
    if context is None:
        user = caller().frame
        return ChainMap(user.f_locals, user.f_globals)
    if not isinstance(context, Mapping):
        raise TypeError(f"context must be a dict or None, not {type(context).__name__}")
    return context


def require_arrays(y: Any, data: Any, context: object) -> None:
    """Raise for the arguments of a formula, in a call that has none."""
    if data is not None or context is not None:
        raise TypeError(f"{'context' if data is None else 'data'} applies only to a formula")
    if y is None:
        raise TypeError("y must be an array, a list or a data frame, not None")


def schema_of(x: Table, y: Any, fit_intercept: object, effects: bool = False) -> Schema:
    """Return the schema of rows that came without a formula. With effects, X may be empty."""
    intercept = as_flag(fit_intercept, "fit_intercept")
    if not (intercept or x.columns or effects):
        raise ValueError("X has no columns and fit_intercept is False, so there is nothing to fit")
    return Schema(intercept, x.columns, x.names, response_name(y), x.rows)


def of_arrays(data: Data, fit_intercept: object) -> Given:
    """Return rows that an estimator has made or read for itself."""
    return Given(data, schema_of(data.x, data.arguments["y"], fit_intercept))


def warn_of_aliased(
    schema: Schema, aliased: list[int], where: str = "", absorbing: bool = False
) -> None:
    """Name the columns at these positions among the coefficients, if there are any."""
    if not aliased:
        return
    names = column_names(schema.columns, schema.width)
    listed = ", ".join(repr(names[j - schema.intercept]) for j in aliased[:_LISTED_COLUMNS])
    if len(aliased) > _LISTED_COLUMNS:
        listed += f" and {len(aliased) - _LISTED_COLUMNS} more"
    earlier = "the intercept and earlier columns" if schema.intercept else "earlier columns"
    earlier = "the fixed effects and earlier columns" if absorbing else earlier
    warn(
        CollinearityWarning(
            f"X has collinear columns{where}. Dropped as combinations of {earlier}, "
            f"with coefficient 0: {listed}"
        )
    )
