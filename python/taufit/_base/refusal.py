"""The one way in which a model declines what it cannot do."""

from typing import NoReturn

from taufit._base.public import public


@public
class NotOfferedError(ValueError):
    """The model does not offer what was asked of it. The message says why, and what to do."""


def refuse(what: str, reason: str) -> NoReturn:
    """Raise for ``what``, such as "summary". The reason follows "is not offered"."""
    raise NotOfferedError(f"{what} is not offered {reason}")
