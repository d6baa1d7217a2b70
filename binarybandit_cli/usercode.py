"""Load and call a user's function of the state, such as a finale."""

import runpy
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import InputError

_ONE_AT_A_TIME = threading.Lock()  # the function need not be safe under threads


def load_function(spec: str) -> tuple[str, Callable[..., Any]]:
    """The function that FILE.py:NAME names, and a name for it that leaves out the folders."""
    path, _, name = spec.rpartition(":")
    if not path or not name.isidentifier():
        raise InputError(f"'{spec}' does not name a function. Write it as FILE.py:NAME.")
    if not Path(path).is_file():
        raise InputError(f"There is no file {path}.")
    sys.path.append(str(Path(path).resolve().parent))  # like a script, it may import its neighbours
    try:
        function = runpy.run_path(path).get(name)
    except (Exception, SystemExit) as error:
        raise InputError(f"Running {path} raised {type(error).__name__}: {error}") from error
    if not callable(function):
        raise InputError(f"{path} defines no function called {name}.")
    return f"{Path(path).name}:{name}", function


def name_of(function: Callable[..., Any]) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def call_on_states(
    label: str, function: Callable[..., Any], counts: list[NDArray[np.int64]], *extra: Any
) -> NDArray[np.float64]:
    """One finite number for each state, whose sC, fC, sD and fD are in four flat arrays.

    States come in batches, so a few are asked again in another to see that it makes no difference.
    """
    values = _call(label, function, counts, extra)
    few = [len(values) // 2, len(values) // 3, 2 * len(values) // 3]
    first, again = values[few], _call(label, function, [array[few] for array in counts], extra)
    if abs(again - first).max() > 1e-9 * max(abs(first).max(), 1):
        raise InputError(
            f"{label} gave two different values for one state. Each value must depend on its own "
            "state alone: not on chance, nor on the other states in the arrays."
        )
    return values


def _call(
    label: str,
    function: Callable[..., Any],
    counts: list[NDArray[np.int64]],
    extra: tuple[Any, ...],
) -> NDArray[np.float64]:
    for array in counts:
        array.flags.writeable = False
    try:
        with _ONE_AT_A_TIME, np.errstate(all="ignore"):
            result = function(*counts, *extra)
            values = np.array(np.ma.filled(result, np.nan))
    except (Exception, SystemExit) as error:
        hint = " It is given NumPy arrays." if isinstance(error, ValueError | TypeError) else ""
        cause = f"{type(error).__name__}: {str(error).rstrip('.')}."
        raise InputError(f"{label} raised {cause}{hint}") from error
    if values.dtype.kind not in "biuf":
        raise InputError(f"{label} must return real numbers, not {values.dtype.name} values.")
    if values.shape != counts[0].shape:
        raise InputError(
            f"{label} returned the shape {values.shape} for arrays of shape {counts[0].shape}. "
            "It must return one number for each state."
        )
    require_all(label, np.isfinite(values), values, counts, "a finite number")
    return values.astype(np.float64, copy=False)


def require_all(
    label: str, good: NDArray[np.bool_], values: NDArray[Any], counts: list[Any], wanted: str
) -> None:
    """Name the first state at which a function's value is not good."""
    if not good.all():
        at = good.argmin()
        state = " ".join(str(array[at]) for array in counts)
        raise InputError(
            f"{label} returned {values[at]:g} at the state {state}. It must return {wanted}."
        )
