"""How kernels are compiled and cached.

Kernels release the GIL and never allocate, so they run without reference counts. Numba's cache
misses edits to a callee in another file, so its folder is keyed on the library's whole source.
"""

import fcntl
import os
import tempfile
import zlib
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "error_model": "numpy"}


@cache
def source_key() -> str:
    """Changes whenever the library's code does."""
    key = 0
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        if path.parent.name != "cli":
            key = zlib.crc32(path.read_bytes(), key)
    return f"{key:08x}"


@cache
def _cache_folder() -> str:
    """A writable folder for this version of the kernels, or "" if there is none."""
    chosen = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME")
    home = os.path.abspath(chosen) if chosen else os.path.expanduser("~/.cache")
    folder = Path(home, "binarybandit", source_key())
    if not folder.is_absolute():  # the user has no home
        return ""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return ""
    return str(folder)


def _in_turn(compile_for: Callable[[Any], Any], signature: Any) -> Any:
    """Compile or load a kernel. Processes take turns, or they could mix up the cache's files."""
    with ExitStack() as stack:
        with suppress(OSError):
            stack.callback(os.close, folder := os.open(_cache_folder(), os.O_RDONLY))
            fcntl.flock(folder, fcntl.LOCK_EX)
        with suppress(OSError):
            return compile_for(signature)
        return compile_for(signature)  # it was compiled, but the cache could not take it


def kernel(function: F) -> F:
    """Compile a function that Python calls."""
    config: Any = numba.config
    usual, config.CACHE_DIR = config.CACHE_DIR, _cache_folder()
    try:
        options = {"nogil": True, "cache": bool(config.CACHE_DIR), "no_cfunc_wrapper": True}
        dispatcher = numba.njit(**options, **_OPTIONS)(function)
    finally:
        config.CACHE_DIR = usual
    dispatcher.compile = partial(_in_turn, dispatcher.compile)
    if _cache_folder():  # Numba's own loader first sets up the compiler, which takes 0.15 s
        dispatcher._cache.load_overload = dispatcher._cache._load_overload
    return cast(F, dispatcher)


def step(function: F, inline: bool = True) -> F:
    """Compile a function into the kernels that call it."""
    return cast(F, register_jitable(forceinline=inline, **_OPTIONS)(function))
