"""Fits with fixed effects or a sparse X, by the sparse solver."""

import numpy as np

from taufit import _core
from taufit._base.progress import reporting
from taufit._base.public import public
from taufit._estimators.linear.method import as_method
from taufit._estimators.linear.request import Request, Structure
from taufit._estimators.linear.restricted import Multipliers, RestrictedFit
from taufit._estimators.linear.terms import as_penalties, summed, total_weight
from taufit._fit.exact import QuantileFit, Solution
from taufit._fit.given import warn_of_aliased
from taufit._input.absorb import as_absorbed
from taufit._model.effects import EffectSet, null_keys
from taufit._model.model import Model
from taufit._training.sparse import Sparse, WithEffects
from taufit._training.sparse_proof import SparseProof, sparse_rows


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
    given, options, data = request.given, request.options, request.given.data
    if refused := structure.beyond_sparse(as_method(options.method), request.start):
        raise ValueError(f"{refused[0]} cannot be combined with absorb")
    sets = given.absorbed or (
        [] if structure.absorb is None else as_absorbed(structure.absorb, data)
    )
    # The effects take the place of the intercept.
    options.intercept &= not sets
    schema = given.schema._replace(intercept=options.intercept)
    l1, penalties = None, np.zeros(0)
    if structure.l1 is not None:
        l1 = as_penalties(structure.l1, data.x)
        penalties = summed(l1, total_weight(data), False)

    codes = [one.codes for one in sets]
    try:
        with reporting(request.progress, len(options.levels), "level") as options.report:
            found = _core.sparse_fit(sparse_rows(data, codes, schema.intercept, penalties), options)
    except _core.BadValue as error:
        raise data.explain(error) from None
    warn_of_aliased(schema, found.aliased, absorbing=bool(sets))

    proof = SparseProof(found.proof, codes, schema.intercept, penalties)
    solution = Solution(found.method, found.levels, l1)
    if not sets:
        model = request.model(found)
        training = Sparse(model, data, given.source, options.threads, proof)
        if l1 is None:
            return QuantileFit(model, training, solution)
        return RestrictedFit(model, training, solution, Multipliers.of_no_limits(model))
    # The rows of a basis span all the rows of positive weight, and are far fewer.
    basis = proof.core.basis(0)
    keys = null_keys([own[basis] for own in codes], [len(one.labels) for one in sets])
    effects = tuple(
        EffectSet(one.name, one.labels, found.proof.effects(position), keys[position])
        for position, one in enumerate(sets)
    )
    free = max(found.proof.rank - schema.width + len(found.aliased), 0)
    model = Model(
        schema, request.tau, found.coef, found.aliased, effects=effects, absorbed_rank=free
    )
    training = WithEffects(model, data, given.source, options.threads, proof)
    return SparseFit(model, training, solution)
