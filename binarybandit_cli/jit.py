"""How kernels are compiled and cached.

Kernels release the GIL and never allocate, so they run without reference counts. Numba's cache
misses edits to a callee in another file, so its folder is keyed on the library's whole source.
"""

import os
import tempfile
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "error_model": "numpy"}


@cache
def _cache_folder() -> str:
    """A writable folder for this version of the kernels, or "" if there is none."""
    key = 0
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        if path.parent.name != "cli":
            key = zlib.crc32(path.read_bytes(), key)
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or home, "binarybandit", f"{key:08x}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return ""
    return str(folder)


def kernel(function: F) -> F:
    """Compile a function that Python calls."""
    config: Any = numba.config
    usual, config.CACHE_DIR = config.CACHE_DIR, _cache_folder()
    try:
        options = {"nogil": True, "cache": bool(config.CACHE_DIR), "no_cfunc_wrapper": True}
        return cast(F, numba.njit(**options, **_OPTIONS)(function))
    finally:
        config.CACHE_DIR = usual


def step(function: F, inline: bool = True) -> F:
    """Compile a function into the kernels that call it."""
    return cast(F, register_jitable(forceinline=inline, **_OPTIONS)(function))
