"""Load and call a user's function of the state, such as a finale."""

import ast
import builtins
import hashlib
import inspect
import re
import runpy
import sys
import sysconfig
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints
from ..errors import InputError

_ONE_AT_A_TIME = threading.RLock()  # the function need not be safe under threads

_MATHEMATICS = "__future__", "math", "numpy", "scipy"
_OUTWARD = re.compile(  # the ways out of those libraries, and out of Python's built-ins
    r"_.*|open.*|load.*|.*file.*|genfromtxt|fromregex|memmap|lib|io|npyio|DataSource|datasets|ctypeslib"
    r"|f2py|testing|datetime64|random|os|sys|eval|exec|input|getattr|globals|locals|vars"
)


class UserFunction(NamedTuple):
    name: str
    call: Callable[..., Any]
    source: (
        bytes  # of its file and of the neighbours that the file imports, or else of what it holds
    )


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


def is_self_contained(source: bytes) -> bool:
    """Whether a file is plainly mathematics alone, so that its text settles what it computes."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return False
    modules = [x.module or "" for x in nodes if isinstance(x, ast.ImportFrom)]
    modules += [alias.name for x in nodes if isinstance(x, ast.Import) for alias in x.names]
    if any(name.partition(".")[0] not in _MATHEMATICS for name in modules):
        return False
    own = {x.id for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)}
    own |= {x.name for x in nodes if isinstance(x, ast.FunctionDef)}
    names = {x.id for x in nodes if isinstance(x, ast.Name)} - (own - vars(builtins).keys())
    names |= {x.attr for x in nodes if isinstance(x, ast.Attribute)}
    names |= {x.name for x in nodes if isinstance(x, ast.alias)}
    names |= {part for name in modules for part in name.split(".")[1:]}
    return not any(map(_OUTWARD.fullmatch, names))


def given_function(function: Callable[..., Any]) -> UserFunction:
    """A function at the top of a file is known by that file, and any other by what it holds too."""
    source = _file_of(function)
    if not source or not _is_top_level(function):
        source += _describe(function, {}).encode()
    return UserFunction(getattr(function, "__name__", type(function).__name__), function, source)


def _file_of(thing: Any) -> bytes:
    with suppress(OSError, TypeError):
        return Path(inspect.getfile(inspect.unwrap(thing))).read_bytes()
    return b""


def _is_top_level(function: Any) -> bool:
    inner = inspect.unwrap(function)
    return (
        isinstance(inner, FunctionType)
        and inner.__code__.co_qualname.isidentifier()
        and inner.__globals__.get(inner.__code__.co_name, inner) is function
    )


def _is_installed(thing: Any) -> bool:
    """Whether a class or function is Python's or a library's, so that its name is enough."""
    module = sys.modules.get(thing.__module__)
    if getattr(module, thing.__qualname__, None) is not thing:
        return False
    file = Path(getattr(module, "__file__", None) or "")
    homes = map(sysconfig.get_path, ("stdlib", "purelib", "platlib"))
    return thing.__module__ in sys.stdlib_module_names or any(map(file.is_relative_to, homes))


def _describe(thing: Any, seen: dict[int, tuple[Any, str]]) -> str:
    """A digest of a value that, unlike its pickle, is the same in every process."""
    if thing is None or type(thing) in (bool, int, float, complex, str, bytes):
        return repr(thing)
    if id(thing) not in seen:
        seen[id(thing)] = thing, "itself"
        try:
            parts = [_describe(part, seen) for part in _parts_of(thing)]
        except Exception:  # such as a lock or an open file, which has no value to copy
            parts = []
        if isinstance(thing, set | frozenset):
            parts.sort()
        digest = hashlib.sha256(repr((type(thing).__name__, parts)).encode())
        seen[id(thing)] = thing, digest.hexdigest()
    return seen[id(thing)][1]


def _names_in(code: CodeType) -> list[str]:
    inner = (name for x in code.co_consts if isinstance(x, CodeType) for name in _names_in(x))
    return [*code.co_names, *inner]


def _parts_of(thing: Any) -> Iterable[Any]:
    match thing:
        case _ if type(thing) in (tuple, list, set, frozenset):
            return list(thing)
        case _ if type(thing) is dict:
            return list(thing.items())
        case np.ndarray() if type(thing) is np.ndarray and not thing.dtype.hasobject:
            return str(thing.dtype), thing.shape, hashlib.sha256(thing.tobytes()).digest()
        case type() | FunctionType() if _is_installed(thing):
            return thing.__module__, thing.__qualname__
        case ModuleType():
            return [thing.__name__]
        case CodeType():
            return thing.co_code, thing.co_consts, thing.co_names
        case FunctionType():
            used = {x: thing.__globals__.get(x) for x in _names_in(thing.__code__)}
            held = thing.__defaults__, thing.__kwdefaults__, thing.__closure__, vars(thing)
            return thing.__code__, held, used
        case CellType():
            return [thing.cell_contents]
        case type():
            members = [x for x in vars(thing).items() if callable(x[1]) or x[0][:2] != "__"]
            return thing.__bases__, members
        case property():
            return [thing.fget]
        case _ if hasattr(thing, "__wrapped__") and not inspect.ismethod(thing):
            own = None if _is_installed(type(thing)) else vars(thing)  # a library's is its cache
            return type(thing), thing.__wrapped__, own
    reduced = thing.__reduce_ex__(4) if not isinstance(thing, np.ufunc) else thing.__name__
    return [list(x) if isinstance(x, Iterator) else x for x in reduced]


def call_on_states(
    label: str, function: Callable[..., Any], counts: list[Ints], *extra: Any
) -> Floats:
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
    counts: list[Ints],
    extra: tuple[Any, ...],
) -> Floats:
    for array in counts:
        array.flags.writeable = False
    try:
        with _ONE_AT_A_TIME, np.errstate(all="ignore"):
            result = function(*counts, *extra)
            values = np.array(np.ma.filled(result, np.nan))
    except (Exception, SystemExit) as error:
        given = (
            f" It is given the NumPy arrays sC, fC, sD and fD{', and the horizon' * len(extra)}."
        )
        hint = given if isinstance(error, ValueError | TypeError) else ""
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
