"""R's conquer, which minimises a smoothed loss and adds the intercept itself."""

from ..side import Side
from .r import in_r

CONQUER = Side(
    "R conquer",
    in_r("conquer", "conquer(X, y, tau)$coeff", intercept_column=False),
    kind="approximate",
)
