"""Where a summary's sums over the training rows come from."""

from typing import TYPE_CHECKING, Any

from taufit._inference.clusters import Scores
from taufit._inference.effects import EffectsSandwich, EffectsScores
from taufit._inference.frequency import require_whole
from taufit._inference.groups import Groups
from taufit._inference.sandwich import Sandwich

if TYPE_CHECKING:
    from taufit._quantile.result import QuantileFit


class Sums:
    """For rows in memory, which allow any ``se``. ``counts`` says that weights are frequencies."""

    # The weights, or at least the lightest and the heaviest of them.
    weights: Any
    frequency: bool
    # The small groups among dummy columns. Fixed effects have a sandwich of their own.
    groups: Groups | None
    sandwich: type[Sandwich]
    scores: type[Scores]

    def __init__(self, fit: "QuantileFit", se: object, counts: bool) -> None:
        self.weights = fit._training_rows("summary")[0].weights
        self.frequency = counts and self.weights is not None
        if self.frequency:
            require_whole(self.weights)
        self.groups = None if fit.effects else Groups(fit, self.frequency)
        self.sandwich = EffectsSandwich if fit.effects else Sandwich
        self.scores = EffectsScores if fit.effects else Scores
