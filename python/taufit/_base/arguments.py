"""Checks of the arguments that are not data."""

import math
import secrets
from decimal import Decimal
from numbers import Integral, Real
from typing import TypeGuard

import numpy as np
from numpy.typing import NDArray

# Far beyond any useful count, and within the core's integers on every platform.
_MAX_COUNT = 2**31 - 1
_SEED_BITS = 64


def is_real_type(kind: type) -> bool:
    """Say whether values of this type are real numbers (NumPy counts durations as integers)."""
    return issubclass(kind, (Real, Decimal, np.bool_)) and not issubclass(kind, np.timedelta64)


def as_number(value: object, name: str) -> float:
    """Return a real number, other than True or False, as a float."""
    if isinstance(value, (bool, np.bool_)) or not is_real_type(type(value)):
        raise TypeError(f"{name} must be a number, not {value!r}")
    return float(value)  # type: ignore[arg-type]


def as_positive(value: object, name: str) -> float:
    """Return a finite number above zero."""
    number = as_number(value, name)
    if not 0.0 < number < math.inf:
        raise ValueError(f"{name} must be positive and finite, not {number}")
    return number


def as_count(value: object, name: str, minimum: int) -> int:
    """Return an integer of at least ``minimum``."""
    if isinstance(value, bool) or not isinstance(value, (int, Integral)):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    count = int(value)
    if not minimum <= count <= _MAX_COUNT:
        bound = f"at least {minimum}" if count < minimum else f"at most {_MAX_COUNT}"
        raise ValueError(f"{name} must be {bound}, not {count}")
    return count


def as_flag(value: object, name: str) -> bool:
    """Return a bool; other objects are refused, since the text "False" would count as true."""
    if value is True or value is False:
        return value
    if isinstance(value, np.bool_):
        return bool(value)
    raise TypeError(f"{name} must be True or False, not {value!r}")


def as_choice(value: object, name: str, choices: tuple[str, ...]) -> str:
    """Return one of some strings."""
    if isinstance(value, str) and value in choices:
        return str(value)
    kind = ValueError if isinstance(value, str) else TypeError
    listed = ", ".join(map(repr, choices[:-1]))
    raise kind(f"{name} must be {listed} or {choices[-1]!r}, not {value!r}")


def as_threads(threads: object) -> int | None:
    """Return a thread count, or None to let the core choose."""
    return None if threads is None else as_count(threads, "threads", 1)


def as_levels(tau: object, name: str = "tau") -> tuple[list[float], bool]:
    """Return the levels in ``tau``, and whether it is one number rather than a sequence."""
    if type(tau) is float and 0.0 < tau < 1.0:
        return [tau], True
    if _is_grid(tau):
        return tau.tolist(), False
    if type(tau) is list and tau and all(type(one) is float and 0.0 < one < 1.0 for one in tau):
        return tau.copy(), False
    levels = np.asanyarray(tau, dtype=object)
    if levels.ndim == 0:
        return [as_level(levels.tolist(), name)], True
    if levels.ndim > 1 or levels.size == 0:
        raise ValueError(
            f"{name} must be a level or a non-empty sequence of levels, "
            f"but has shape {levels.shape}"
        )
    return [as_level(level, f"{name}[{i}]") for i, level in enumerate(levels.tolist())], False


def as_level_array(tau: object) -> tuple[NDArray[np.float64], bool]:
    """Return what `as_levels` does, with the levels in a new array."""
    levels, single = (tau, False) if _is_grid(tau) else as_levels(tau)
    return np.array(levels, dtype=np.float64), single


def _is_grid(tau: object) -> TypeGuard[NDArray[np.float64]]:
    """Say whether this is an array of valid levels, without a step in Python for each."""
    if type(tau) is not np.ndarray or tau.dtype != np.float64 or tau.ndim != 1 or not len(tau):
        return False
    return bool(tau[tau.argmin()] > 0.0 and tau[tau.argmax()] < 1.0)


def as_level(value: object, name: str) -> float:
    """Return one level, strictly between 0 and 1."""
    level = as_number(value, name)
    if not 0.0 < level < 1.0:
        raise ValueError(f"{name} must be strictly between 0 and 1, not {level}")
    return level


def as_seed(seed: object) -> int:
    """Return the key of the core's random streams; a new one for None."""
    if seed is None:
        return secrets.randbits(_SEED_BITS)
    if isinstance(seed, np.random.Generator):
        return int(seed.integers(2**_SEED_BITS, dtype=np.uint64))
    if isinstance(seed, bool) or not isinstance(seed, Integral):
        raise TypeError(f"seed must be an integer, a NumPy Generator or None, not {seed!r}")
    if not 0 <= int(seed) < 2**_SEED_BITS:
        raise ValueError(f"seed must be from 0 to 2**{_SEED_BITS} - 1, not {seed}")
    return int(seed)
