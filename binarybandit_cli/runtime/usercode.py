"""Load and call a user's function of the state, such as a finale."""

import runpy
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints
from ..errors import InputError
from .identity import identity_of

_ONE_AT_A_TIME = threading.RLock()  # the function need not be safe under threads


class UserFunction(NamedTuple):
    name: str
    call: Callable[..., Any]
    source: bytes  # its file and the neighbours that the file imports, or else its identity


@contextmanager
def _like_a_script(folder: Path, sources: list[bytes]) -> Iterator[None]:
    """Let a file import its neighbours, and then forget them: another folder has its own."""
    known = set(sys.modules)
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        for name in sorted(sys.modules.keys() - known):
            top, file = name.partition(".")[0], getattr(sys.modules[name], "__file__", None)
            homes = folder / top, folder / f"{top}.py"
            if top not in known and file and any(map(Path(file).is_relative_to, homes)):
                sources.append(Path(file).read_bytes())
                del sys.modules[name]


def load_function(spec: str) -> UserFunction:
    """The function that FILE.py:NAME names. Its name leaves out the folders."""
    path, _, name = spec.rpartition(":")
    if not path or not name.isidentifier():
        example = spec if spec.endswith(".py") else "FILE.py"
        raise InputError(f"'{spec}' does not name a function. Write it as {example}:NAME.")
    if not (file := Path(path)).is_file():
        raise InputError(f"There is no file {path}.")
    try:
        sources = [file.read_bytes()]
        with _ONE_AT_A_TIME, _like_a_script(file.resolve().parent, sources):
            function = runpy.run_path(path).get(name)
    except (Exception, SystemExit) as error:
        raise InputError(f"Running {path} raised {type(error).__name__}: {error}") from error
    if not callable(function):
        raise InputError(f"{path} defines no function called {name}.")
    return UserFunction(f"{file.name}:{name}", function, b"".join(sources))


def given_function(function: Callable[..., Any]) -> UserFunction:
    name = getattr(function, "__name__", type(function).__name__)
    return UserFunction(name, function, identity_of(function))


def call_on_states(
    label: str, function: Callable[..., Any], counts: list[Ints], *extra: Any
) -> Floats:
    """One finite number for each state, whose sC, fC, sD and fD are in four flat arrays.

    States come in batches, so a few are asked again in another to see that it makes no difference.
    """
    values = _call(label, function, counts, *extra)
    few = [len(values) // 2, len(values) // 3, 2 * len(values) // 3]
    first, again = values[few], _call(label, function, [array[few] for array in counts], *extra)
    if abs(again - first).max() > 1e-9 * max(abs(first).max(), 1):
        raise InputError(
            f"{label} gave two different values for one state. Each value must depend on its own "
            "state alone: not on chance, nor on the other states in the arrays."
        )
    return values


def _call(label: str, function: Callable[..., Any], counts: list[Ints], *extra: Any) -> Floats:
    for array in counts:
        array.flags.writeable = False
    try:
        with _ONE_AT_A_TIME, np.errstate(all="ignore"):
            result = function(*counts, *extra)
            values = np.array(np.ma.filled(result, np.nan))
    except (Exception, SystemExit) as error:
        given = "the NumPy arrays sC, fC, sD and fD" + ", and the horizon" * len(extra)
        hint = f" It is given {given}." if isinstance(error, ValueError | TypeError) else ""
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
