"""The choice of solver."""

from dataclasses import dataclass

from taufit._base.arguments import as_count, as_positive
from taufit._base.public import public

_METHODS = ("auto", "br", "fn", "pfn")


@public
@dataclass(frozen=True)
class PreprocessingSolver:
    """The ``"pfn"`` method with settings of your own. They change the time, never the answer.

    The method fits a subsample, keeps the band of rows nearest to that fit, sums the others into
    globs, solves the small problem, and checks the answer on every row.

    Parameters
    ----------
    mm_factor : float, default 0.8
        The size of the first band, as a share of the subsample.
    max_bad_fixups : int, default 3
        How many repairs on the full data are tried before the subsample is doubled.
    eps : float, default 1e-6
        A floor on the leverage by which residuals are divided when the band is chosen.

    References
    ----------
    Portnoy and Koenker (1997), The Gaussian hare and the Laplacian tortoise, Statistical Science.

    Examples
    --------
    >>> import taufit as tf
    >>> engel = tf.datasets.load_engel()
    >>> solver = tf.PreprocessingSolver(mm_factor=2.0)
    >>> tf.quantile_regression(engel.data, engel.target, method=solver).method
    'pfn'
    """

    mm_factor: float = 0.8
    max_bad_fixups: int = 3
    eps: float = 1e-6

    def __post_init__(self) -> None:
        checked = {
            "mm_factor": as_positive(self.mm_factor, "mm_factor"),
            "max_bad_fixups": as_count(self.max_bad_fixups, "max_bad_fixups", 0),
            "eps": as_positive(self.eps, "eps"),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)


def as_method(method: object) -> str:
    """Return the name of a method, having checked it."""
    if isinstance(method, str) and method in _METHODS:
        return method
    if isinstance(method, PreprocessingSolver):
        return "pfn"
    raise (ValueError if isinstance(method, str) else TypeError)(
        f"method must be {', '.join(map(repr, _METHODS))} or a PreprocessingSolver(), "
        f"not {method!r}"
    )
