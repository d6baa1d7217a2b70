"""How kernels are compiled and cached.

Kernels release the GIL and never allocate, so they run without reference counts. A kernel takes in
code from other files, so the cache's folder is keyed on the library's whole source.
"""

import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NoReturn, TypeVar, cast

import numba
from numba.extending import register_jitable

from ..errors import BanditError
from .pipeline import KernelCompiler, StepCompiler

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def source_key() -> str:
    """Changes whenever the code that kernels and solvers rest on does."""
    key, package = 0, Path(__file__).parents[1]
    for path in sorted(package.rglob("*.py")):
        if path.relative_to(package).parts[0] not in (
            "cli",
            "report",
            "study",
            "text",
            "totals",
            "trial",
        ):
            key = zlib.crc32(path.read_bytes(), key)
    return f"{key:08x}"


@cache
def _cache_folder() -> Path:
    chosen = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME")
    return Path(chosen or Path.home() / ".cache", "binarybandit", source_key()).absolute()


def _refuse(*arguments: Any) -> NoReturn:
    raise BanditError("bb cannot run without Numba's compiler. Unset NUMBA_DISABLE_JIT.")


def kernel(function: F) -> F:
    """Compile a function that Python calls. A closure is not cached: its name does not tell all."""
    dispatcher = numba.njit(function, nogil=True, pipeline_class=KernelCompiler, **_OPTIONS)
    if dispatcher is function:
        return cast(F, _refuse)
    with suppress(ImportError, AttributeError, RuntimeError):  # Numba has changed, or no home
        from .kernel_cache import KernelCache

        if not function.__closure__:
            dispatcher._cache = KernelCache(function, _cache_folder())
    return cast(F, dispatcher)


def step(function: F, inline: bool = True) -> F:
    """Compile a function into the kernels that call it."""
    register = register_jitable(forceinline=inline, pipeline_class=StepCompiler, **_OPTIONS)
    return cast(F, register(function))
