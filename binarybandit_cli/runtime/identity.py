"""Tell users' functions apart, alike in every process. A pickle, even cloudpickle's, varies."""

import ast
import builtins
import hashlib
import inspect
import re
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

_MATHEMATICS = "__future__", "math", "numpy", "scipy"
_OUTWARD = re.compile(  # the ways out of those libraries, and out of Python's built-ins
    r"_.*|open.*|load.*|.*file.*|genfromtxt|fromregex|memmap|lib|io|npyio|DataSource|datasets|ctypeslib"
    r"|f2py|testing|datetime64|random|os|sys|eval|exec|input|getattr|globals|locals|vars"
)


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


def identity_of(function: Any) -> bytes:
    """A function at the top of a file is known by that file, and any other by what it holds too."""
    inner, file = inspect.unwrap(function), b""
    with suppress(OSError, TypeError):
        file = Path(inspect.getfile(inner)).read_bytes()
    is_top_level = (
        isinstance(inner, FunctionType)
        and inner.__code__.co_qualname.isidentifier()
        and inner.__globals__.get(inner.__code__.co_name, inner) is function
    )
    return file if file and is_top_level else file + _describe(function, {}).encode()


def _is_installed(thing: Any) -> bool:
    """Whether a class or function is Python's or a library's, so that its name is enough."""
    module = sys.modules.get(thing.__module__)
    if getattr(module, thing.__qualname__, None) is not thing:
        return False
    file = Path(getattr(module, "__file__", None) or "")
    homes = map(sysconfig.get_path, ("stdlib", "purelib", "platlib"))
    return thing.__module__ in sys.stdlib_module_names or any(map(file.is_relative_to, homes))


def _describe(thing: Any, seen: dict[int, tuple[Any, str]]) -> str:
    if thing is None or type(thing) in (bool, int, float, complex, str, bytes):
        return repr(thing)
    if id(thing) not in seen:
        seen[id(thing)] = thing, "itself"
        parts = []
        with suppress(Exception):  # a lock or an open file has no value to copy
            parts = [_describe(part, seen) for part in _parts_of(thing)]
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
