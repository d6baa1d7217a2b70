"""Check the values that users give, with errors that name them."""

import os
from numbers import Integral, Real
from typing import Any

from .errors import InputError


def whole(name: str, value: Any, low: int, high: int) -> int:
    """The value as an int, if it is a whole number within the limits."""
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low:,} to {high:,}, not {value!r}.")
    return int(value)


def real(name: str, value: Any, low: float, high: float) -> float:
    """The value as a float, if it is a number within the limits."""
    if isinstance(value, bool) or not isinstance(value, Real) or not low <= float(value) <= high:
        percent = isinstance(value, Real) and high <= 1 and 2 < float(value) < 100
        hint = f" For {value:g}%, write {value / 100:g}." if percent else ""
        raise InputError(f"{name} must be a number from {low:g} to {high:g}, not {value!r}.{hint}")
    return float(value)


def items(name: str, values: Any, count: int) -> tuple[Any, ...]:
    """The values as a tuple, if there are so many of them."""
    if not hasattr(values, "__len__") or len(values) != count:
        raise InputError(f"{name} must be {count} numbers, not {values!r}.")
    return tuple(values)


def listed(values: Any, depth: int = 0) -> list[Any]:
    """None, one value or several, as a list. A value is itself a sequence if `depth` is 1."""
    if values is None:
        return []
    if isinstance(values, str) or not hasattr(values, "__len__") or not getattr(values, "ndim", 1):
        return [values]
    parts = list(values)
    return [values] if depth and parts and not hasattr(parts[0], "__len__") else parts


def seed_of(seed: Any) -> int:
    """The seed given, or else a fresh one."""
    return int.from_bytes(os.urandom(6)) if seed is None else whole("The seed", seed, 0, 2**64 - 1)
