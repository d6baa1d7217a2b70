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


def _dispatcher(function: Callable[..., Any], cached: bool, **options: Any) -> Any:
    dispatcher = numba.njit(function, pipeline_class=KernelCompiler, **_OPTIONS, **options)
    if dispatcher is function:
        return _refuse
    with suppress(ImportError, AttributeError, RuntimeError):  # Numba has changed, or no home
        from .kernel_cache import KernelCache

        if cached:
            dispatcher._cache = KernelCache(function, _cache_folder())
    return dispatcher


def kernel(function: F) -> F:
    """Compile a function that Python calls. A closure is not cached: its name does not tell all."""
    return cast(F, _dispatcher(function, not function.__closure__, nogil=True))


def is_missing(dispatcher: Any) -> bool:
    """Whether a kernel has yet to be compiled, into a cache that could keep it."""
    with suppress(AttributeError, OSError):
        return not dispatcher.signatures and dispatcher._cache.has_only_room()
    return False


def compiled_for(function: Callable[..., None], arguments: tuple[Any, ...]) -> Any:
    """Numba's result for these types, which only kernels can call. Its name must tell all."""
    if (dispatcher := _dispatcher(function, True, no_cpython_wrapper=True)) is _refuse:
        _refuse()
    dispatcher.compile(arguments)
    return dispatcher.overloads[arguments]


def step(function: F, inline: bool = True) -> F:
    """Compile a function into the kernels that call it."""
    register = register_jitable(forceinline=inline, pipeline_class=StepCompiler, **_OPTIONS)
    return cast(F, register(function))
