"""A formula applied to its training frame: the data to fit, and the rows that they came from."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from taufit._base.arguments import as_flag
from taufit._formula.causal import require_causal
from taufit._formula.columns import Labels, Mask, Rows, require_none, take, to_labels
from taufit._formula.encoding import Encoding, complete
from taufit._formula.expression import Expression
from taufit._formula.factor import evaluate, missing_in_any
from taufit._formula.frame import Frame
from taufit._formula.parse import Parsed, columns_used, full_rank, parse
from taufit._formula.smooth import Penalised, Smooth, learn_smooths
from taufit._formula.variables import Discrete, Numeric
from taufit._input.absorb import Absorbed
from taufit._input.data import Data
from taufit._input.labels import Encoded, as_labels, places_among

# Shorter columns are searched in the cache, in the time of a glance.
_HOPEFUL_ROWS = 50_000
# With fewer columns, the dense solver is about as quick on dummies as the sparse one.
_SPARSE_COLUMNS = 100


class Source(NamedTuple):
    """A training frame, and its rows that were kept."""

    frame: Frame
    rows: Rows

    def labels(self, value: Any, name: str) -> Encoded:
        """Return `as_labels` of the kept rows, from a column's name or a value for each row."""
        frame = self.frame
        short = isinstance(value, (list, tuple)) and len(value) != frame.rows
        if short and value and all(isinstance(one, str) and one in frame.names for one in value):
            if len(value) > 1:
                raise ValueError(f"{name} must be one variable here, not {list(value)}")
            (value,) = value
        column = frame.variable(value, name, self.rows, labels=True)
        labels = to_labels(column, name)
        codes = take(labels.codes, self.rows if len(labels.codes) == frame.rows else None)
        require_none(codes < 0, np.broadcast_to(np.nan, len(codes)), self.rows, name)
        codes, used = as_labels(codes, name)
        order, values = as_labels(labels.values[used], name)
        return order[codes], values

    def among(self, rows: NDArray[Any]) -> "Source":
        """Return the source of some of the frame's rows, which are in order."""
        kept = None if self.rows is None else np.flatnonzero(places_among(rows, self.rows) >= 0)
        return Source(self.frame.take(rows), kept)

    def numbers(self, value: Any, name: str) -> NDArray[Any]:
        """Return a numeric argument at the kept rows. It is given as for `labels`."""
        return take(as_numeric(value, name, self.frame).columns(False)[0], self.rows)


class Design(NamedTuple):
    """What a model needs from a formula: its data, and how to encode later frames."""

    data: Data
    intercept: bool
    encoding: Encoding
    source: Source
    absorbed: list[Absorbed]
    unchecked: bool
    smooths: list[Penalised]


def design(
    formula: str,
    data: Any,
    weights: Any,
    fit_intercept: object,
    scope: Mapping[str, Any],
    others: Mapping[str, Any] | None = None,
    threads: int | None = 1,
    hopeful: bool = False,
    sparse: bool = False,
    reserved: Sequence[Any] = (),
    forecasting: bool = False,
    in_group: bool = False,
) -> Design:
    """Encode a frame's complete rows. Names that are not columns are looked up in ``scope``.

    ``others`` are further numeric arguments that a complete row has, for `Source.numbers`.
    With ``sparse``, large factors make a sparse X. A dot leaves out the ``reserved`` names.
    If ``forecasting``, a row may lack its response, which is then NaN, and no term may look ahead.
    If the rows are ``in_group``, a factor with one level among them is no error, and has no column.

    Searching long columns for gaps adds a third to a fit that reads them in place. If ``hopeful``,
    columns that look complete are left for the fit to check, and the design is ``unchecked``.
    """
    others = others or {}
    named = [one for one in (weights, *others.values(), *reserved) if isinstance(one, str)]
    frame = Frame.of(data, "data", needs=lambda columns: columns_used(formula, columns, named))
    parsed = parse(formula, frame.names, named)
    left, *factors = (Expression.bind(text, frame, scope) for text in parsed.texts)
    first = len(parsed.factors)
    response = evaluate_response(left, frame, learn=True)
    values = [evaluate(f, frame, learn=True, discrete=i >= first) for i, f in enumerate(factors)]
    weighted = [] if weights is None else [as_numeric(weights, "weights", frame)]
    everything = [response, *values, *weighted]

    required = [as_numeric(one, name, frame) for name, one in others.items()]
    unchecked = (
        hopeful
        and frame.rows >= _HOPEFUL_ROWS
        and all(factor.is_column for factor in (left, *factors))
        and all(isinstance(value, Numeric) and value.looks_complete() for value in everything)
    )
    needed = values if forecasting else [*everything, *required]
    rows = None if unchecked else complete(_incomplete(needed, threads))
    for value in everything:
        value.keep(rows)
    y = response.columns(False)[0]
    if forecasting:
        require_causal([left, *factors])
        y = y if response.missing is None else np.where(take(response.missing, rows), np.nan, y)
    w = weighted[0].columns(False)[0] if weighted else None
    if w is not None and rows is not None:
        require_none(w < 0, w, rows, "weights")

    encoding, intercept = encoding_of(
        formula, parsed, [left, *factors], values, fit_intercept, w, in_group
    )
    # More columns than rows are a mistake, such as a measurement that was read as text.
    sparse_widths = range(_SPARSE_COLUMNS, len(y) + 1 if sparse else 0)
    x = encoding.table(values, len(y), "the design", sparse_widths=sparse_widths)
    smooths = _smooth_terms(encoding, values) if any(isinstance(v, Smooth) for v in values) else []
    source, absorbed = Source(frame, rows), encoding.labels(values)
    return Design(Data(x, y, w), intercept, encoding, source, absorbed, unchecked, smooths)


def evaluate_response(expression: Expression, frame: Frame, learn: bool) -> Numeric:
    """Return the value of a formula's left side."""
    response = evaluate(expression, frame, learn)
    if not isinstance(response, Numeric) or response.width(False) != 1:
        raise TypeError(f"the response {expression.name} must be one column of numbers")
    return response


def encoding_of(
    formula: str,
    parsed: Parsed,
    expressions: list[Expression],
    values: list[Numeric | Discrete],
    fit_intercept: object,
    weights: Any = None,
    in_group: bool = False,
) -> tuple[Encoding, bool]:
    """Return the encoding of factors whose rows have been kept, and whether it has an intercept.

    ``expressions`` start with the response, which has none of the ``values``.
    """
    (left, *factors), first, labelling = expressions, len(parsed.factors), parsed.labelling
    levels = [value.levels if isinstance(value, Discrete) else None for value in values]
    terms = parsed.terms
    if not as_flag(fit_intercept, "fit_intercept"):
        terms = tuple(filter(None, terms))
    sets = [tuple(first + labelling.index(text) for text in term) for term in parsed.absorbed]
    if sets and () not in terms:
        # The effects span the intercept, so factors lose a level as they would beside one.
        terms = ((), *terms)
    if any(isinstance(value, Smooth) for value in values):
        learn_smooths(factors, values, [*terms, *sets], weights)
    products = full_rank(terms, tuple(value.spanning for value in values[:first]))
    # Contrasts that the user wrote stand for their factor wherever it occurs.
    if own := {i for i, value in enumerate(values) if isinstance(value, Discrete) and value.custom}:
        products = [tuple((i, less or i in own) for i, less in product) for product in products]
    if in_group:
        constant = {(i, True) for i, found in enumerate(levels) if len(found or ()) == 1}
        products = [product for product in products if constant.isdisjoint(product)]
    if not (() in terms or products):
        raise ValueError(f"the formula {formula!r} has no terms, so there is nothing to fit")
    return Encoding(formula, left.name, factors, levels, products, sets), () in terms


def _smooth_terms(encoding: Encoding, values: list[Numeric | Discrete]) -> list[Penalised]:
    terms, start = [], 0
    for product, width in zip(encoding.products, encoding.widths(values), strict=True):
        if isinstance(value := values[product[0][0]], Smooth):
            terms.append(value.penalised(start))
        start += width
    return terms


def as_numeric(value: Any, name: str, frame: Frame) -> Numeric:
    """Return a numeric argument: the name of a column, or a value for each row."""
    column = frame.variable(value, name)
    if isinstance(column, Labels):
        raise TypeError(f"{name} must be numeric, not text, dates or categories")
    return Numeric(name, {None: column})


def _incomplete(values: list[Numeric | Discrete], threads: int | None) -> Mask | None:
    missing = missing_in_any(values, threads)
    if missing is not None and missing.all():
        counts = {v.name: int(v.missing.sum()) for v in values if v.missing is not None}
        worst, count = max(counts.items(), key=lambda item: item[1])
        raise ValueError(
            f"data has no complete rows: {worst} is missing in {count:,} of {len(missing):,}"
        )
    return missing
