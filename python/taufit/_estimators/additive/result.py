"""The result of a formula with smooth terms."""

from typing import ClassVar, NamedTuple

from taufit._base.public import public
from taufit._estimators.linear.restricted import Multipliers, RestrictedFit
from taufit._fit.exact import QuantileFit
from taufit._fit.linear import model_of


class SmoothTerm(NamedTuple):
    """One ``s(...)`` or ``te(...)`` of a fit; see `AdditiveFit.smooths`."""

    name: str
    # The text of its one or two variables, and of ``by``.
    variables: list[str]
    by: str | None
    # The levels of ``by`` as text, if it is a factor.
    by_levels: list[str]
    # The positions of its coefficients in ``coef``, and whether each is penalised.
    positions: list[int]
    penalised: list[bool]
    # The ``l1`` of the penalised ones, at all levels, and whether the data chose it.
    penalty: float
    tuned: bool
    shapes: list[str]


class Smoothing(NamedTuple):
    """The smooth terms of a fit, in the order of their coefficients."""

    smooths: list[SmoothTerm]


@public
class AdditiveFit(RestrictedFit):
    """The `RestrictedFit` of a formula with ``s(...)`` or ``te(...)``.

    A term's roughness is an ``l1`` on its coefficients, and its shape is rows of constraints after
    any that were given, so the proof is that of a `RestrictedFit`.

    Examples
    --------
    >>> import numpy as np, taufit as tf
    >>> x = np.linspace(0, 6, 500)
    >>> y = np.sin(x) + np.random.default_rng(0).normal(0, 0.1, 500)
    >>> fit = tf.rq("y ~ s(x)", {"x": x, "y": y})
    >>> fit.predict({"x": [1.57, 4.71]}).round(1)
    array([ 1., -1.])
    >>> list(fit.smooths)
    ['s(x)']
    """

    _saved: ClassVar = {"smoothing": Smoothing}
    _smoothing: Smoothing

    def __init__(self, fit: QuantileFit, smoothing: Smoothing) -> None:
        # A fit with effects has no limits, and so no multipliers of its own.
        vars(self).update(_multipliers=Multipliers.of_no_limits(model_of(fit)))
        vars(self).update(vars(fit), _smoothing=smoothing)

    @property
    def smooths(self) -> dict[str, SmoothTerm]:
        """A record for each smooth term, by name.

        It has the term's ``variables``, ``by``, ``by_levels`` and ``shapes``; the ``positions`` of
        its coefficients, and which are ``penalised``; its ``penalty``, and whether it was
        ``tuned``.
        """
        return {term.name: term for term in self._smoothing.smooths}

    def _check(self) -> None:
        super()._check()
        known = range(self._model.coef.shape[1])
        for term in self._smoothing.smooths:
            if len(term.positions) != len(term.penalised) or set(term.positions) - set(known):
                raise ValueError(f"the positions of {term.name} do not match the coefficients")
