"""What can be asked of the rows behind a fit, wherever they are."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from taufit import _core
from taufit._base.arguments import as_positive, as_threads
from taufit._base.records import Reading
from taufit._base.refusal import NotOfferedError
from taufit._base.types import Floats, Integers
from taufit._input.data import Data
from taufit._input.labels import Encoded
from taufit._training.sums import Dependence, Sums

if TYPE_CHECKING:
    from taufit._formula.design import Source


class Goodness(NamedTuple):
    """What measures of fit need of the rows."""

    # The rows of positive weight, and the sum of their weights.
    rows: int
    weight: float
    # The loss of an intercept alone at each level.
    null_losses: list[float]

    def r1(self, losses: list[float]) -> list[float]:
        """Return 1 - loss / the loss of an intercept alone at each level; NaN where that is 0."""
        pairs = zip(losses, self.null_losses, strict=True)
        return [1 - loss / null if null > 0 else np.nan for loss, null in pairs]

    def unpacked(self, reading: Reading) -> "Goodness":
        """Return the record that was saved, having checked it."""
        return self._replace(weight=as_positive(self.weight, "weight"))


class Solved(NamedTuple):
    """Dense rows, and the core's proof of the plain fit to them."""

    data: Data
    proof: _core.Proof


class Scheme(NamedTuple):
    """How a bootstrap perturbs the rows."""

    kind: str
    # Each row's cluster, if rows are perturbed together.
    clusters: Integers | None
    seed: int
    # The length of the blocks, for that kind.
    block: int | None = None
    # Draws x rows multipliers of the weights, if they are given instead of drawn.
    factors: Floats | None = None

    def by_row(self, rows: int, draw: int) -> Floats:
        """Return each row's multiplier in one draw, for a kind that is the same at every level."""
        if self.factors is not None:
            return np.asarray(self.factors[draw])
        drawn = _core.bootstrap_multipliers(self, rows, draw, 0.5)
        return drawn if self.clusters is None else drawn[self.clusters]


class Failures(NamedTuple):
    """The numbers of a bootstrap's draws that have no solution."""

    lost_rank: int
    unbounded: int


class Training(ABC):
    """The rows behind a fit. A subclass overrides what its storage allows, and the rest is refused.

    The argument ``what`` is the user's call that needs the rows, for the refusal.
    """

    # The values of ``se`` that a summary may use, with the default first if there is no choice.
    methods: ClassVar[tuple[str, ...]] = ("nid", "iid", "ker", "rank", "boot")
    # Whether the weights give all residuals about one spread, which suits a narrow kernel.
    equalised: ClassVar[bool] = False

    threads: int | None = None
    # The frame that a formula made the rows from.
    source: "Source | None" = None
    known_goodness: Goodness | None = None
    # The number of the rows of positive weight that are censored, if any can be.
    censored_rows: int | None = None
    # Why least squares of y on X is no comparison for the estimator, if it is not.
    no_least_squares: str | None = None

    @abstractmethod
    def refuse(self, what: str) -> NoReturn:
        """Raise for something that this storage cannot give."""

    def workers(self, threads: object) -> int | None:
        """Return the threads for later work on the fit: those asked for, or else its own."""
        return self.threads if threads is None else as_threads(threads)

    def rows(self, what: str) -> Data:
        """Return the rows in memory, having checked that they are those that were fitted."""
        self.refuse(what)

    def given_weights(self, what: str) -> NDArray[Any] | None:
        """Return the weights that the user gave, without any that the estimator added."""
        return self.rows(what).weights

    def solved(self, what: str) -> Solved:
        """Return the rows as the core's inference takes them."""
        self.refuse(what)

    def for_least_squares(self, clusters: tuple[Integers, ...]) -> tuple[Data, float]:
        """Return dense rows less any effects, and the factor that their errors then need."""
        return self.rows("plot(least_squares=True)").made_dense(), 1.0

    def residuals(self) -> Any:
        """Return the residuals as users get them."""
        self.refuse("fit.residuals")

    def dual(self) -> Floats:
        """Return the dual as users get it."""
        self.refuse("fit.dual")

    def kept(self) -> NDArray[np.intp]:
        """Return the position of each row in a formula's frame, some of which were dropped."""
        self.refuse("fit.kept")

    def labels(self, value: Any, name: str) -> Encoded:
        """Return the codes and labels of a variable, such as a cluster, with a value a row."""
        self.refuse(name)

    def sums(self, frequency: bool, threads: int | None) -> Sums:
        """Return the source of a summary's sums. ``frequency`` says that weights are counts."""
        self.refuse("fit.summary")

    def doubt(self, dependence: Dependence) -> str | None:
        """Return why the estimator's errors may be far off for these rows, if they may."""
        return None

    def draw(
        self, scheme: Scheme, out: Floats, threads: int | None, report: "_core.Progress"
    ) -> Failures:
        """Fill in draws x levels x coefficients, with NaN where a draw has no solution."""
        self.refuse("fit.bootstrap")

    def goodness(self, what: str) -> Goodness:
        """Return what measures of fit need. The rows are read the first time."""
        if self.known_goodness is None:
            self.known_goodness = self._measure(what)
        return self.known_goodness

    def packed(self, as_text: bool) -> "Remains":
        """Return what a saved result keeps of its rows."""
        return Remains(self.known_goodness)

    def _measure(self, what: str) -> Goodness:
        self.refuse(what)


class Gone(Training):
    """The rows of a result that was saved and opened again."""

    def __init__(self, goodness: Goodness | None = None) -> None:
        self.known_goodness = goodness

    def refuse(self, what: str) -> NoReturn:
        """Raise for anything that needs the rows."""
        raise NotOfferedError(
            f"{what} needs the training rows, which a pickled fit does not hold, nor one from "
            "JSON; save the result itself, or fit again"
        )


class Remains(NamedTuple):
    """What is saved of a `Training`."""

    goodness: Goodness | None

    def unpacked(self, reading: Reading) -> Training:
        """Return the training of the result that is opened."""
        return Gone(self.goodness)
