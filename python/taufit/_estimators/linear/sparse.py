"""Fits with fixed effects or a sparse X, by the sparse solver."""

import numpy as np

from taufit import _core
from taufit._base.progress import reporting
from taufit._base.public import public
from taufit._estimators.linear.columns import solve_columns
from taufit._estimators.linear.request import Request, Structure
from taufit._estimators.linear.restricted import Multipliers, RestrictedFit
from taufit._estimators.linear.terms import as_penalties, summed, total_weight
from taufit._fit.exact import QuantileFit, Solution, Vertex
from taufit._fit.given import warn_of_aliased
from taufit._input.absorb import as_absorbed
from taufit._model.effects import EffectSet, null_keys
from taufit._training.sparse import Sparse, WithEffects
from taufit._training.sparse_proof import SparseProof


@public
class SparseFit(QuantileFit):
    """The `QuantileFit` of a model with fixed effects, which the sparse solver fits.

    There is no intercept: the first set takes the constant, and each later one has a
    weighted mean of 0 over the rows. `basis`, `aic` and `bic` count the effects too.

    Examples
    --------
    >>> import taufit as tf
    >>> data = {"y": [2, 4, 6, 12, 14, 16], "x": [1, 2, 3, 1, 2, 3], "firm": list("aaabbb")}
    >>> fit = tf.rq("y ~ x | firm", data)
    >>> fit.names, fit.coef.tolist(), fit.effects["firm"].values.tolist()
    (['x'], [2.0], [0.0, 10.0])
    >>> fit.predict({"x": [5], "firm": ["b"]})
    array([20.])
    """


def solve_sparse(structure: Structure, request: Request) -> QuantileFit:
    """Fit with ``absorb``, a sparse X or both, and with ``l1`` if it is given."""
    given, levels, threads = request.given, request.levels, request.threads
    data = given.data
    if refused := structure.beyond_sparse(request.method, request.start):
        raise ValueError(f"{refused[0]} cannot be combined with absorb")
    sets = given.absorbed or (
        [] if structure.absorb is None else as_absorbed(structure.absorb, data)
    )
    # The effects take the place of the intercept.
    schema = given.schema._replace(intercept=given.schema.intercept and not sets)
    l1, penalties = None, np.zeros(0)
    if structure.l1 is not None:
        l1 = as_penalties(structure.l1, data.x)
        penalties = summed(l1, total_weight(data), False)

    proof = SparseProof([one.codes for one in sets], schema.intercept, penalties, levels)
    try:
        with reporting(request.progress, len(levels), "level") as report:
            solved, aliased, rank, proof.checksum = solve_columns(data, proof, threads, report)
    except _core.BadValue as error:
        raise data.explain(error) from None
    aliased = [column + schema.intercept for column in aliased]
    warn_of_aliased(schema, aliased, absorbing=bool(sets))

    proof.record(solved)
    vertices = [
        Vertex(loss, unique, basis.tolist(), pivots, iterations, iterations, 0, 0)
        for _, (loss, unique, pivots, iterations), (basis, *_) in solved
    ]
    solution, model = Solution("fn", vertices, l1), request.model(proof.coef, aliased)
    if not sets:
        training = Sparse(model, data, given.source, threads, proof)
        if l1 is None:
            return QuantileFit(model, training, solution)
        return RestrictedFit(model, training, solution, Multipliers.of_no_limits(model))
    # The rows of a basis span all the rows of positive weight, and are far fewer.
    spanning = [one.codes[vertices[0].basis] for one in sets]
    keys = null_keys(spanning, [len(one.labels) for one in sets])
    effects = tuple(
        EffectSet(one.name, one.labels, values, own)
        for one, values, own in zip(sets, proof.effects, keys, strict=True)
    )
    model = model._replace(schema=schema, effects=effects, absorbed_rank=max(rank - model.rank, 0))
    return SparseFit(model, WithEffects(model, data, given.source, threads, proof), solution)
