"""Compiled kernels on disk.

Each signature of a kernel is one file, named after all that its code depends on, renamed into
place when whole, and checked before it is used. So there is no index and no lock, and any number
of processes and hosts can share the folder.

Numba has no public way to supply a cache. Wherever its private one fails, the kernel is compiled
as if there were no cache.
"""

import hashlib
import itertools
import os
import pickle
import shutil
import sys
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.bytecode import FunctionIdentity
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

KEPT_SECONDS = 30 * 24 * 3600  # after the last use of another version's folder

_VERSIONS = sys.implementation.cache_tag, numba.__version__, llvmlite.__version__, np.__version__
_SETTINGS = "BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT"


class KernelCache(NullCache):
    def __init__(self, function: Callable[..., Any], folder: Path) -> None:
        self.function, self.folder = function, folder
        self.name = f"{function.__module__}.{function.__qualname__}"

    def has_only_room(self) -> bool:
        self.folder.mkdir(parents=True, exist_ok=True)
        return os.access(self.folder, os.W_OK) and not any(self.folder.glob(f"{self.name}-*"))

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Unlike Numba's own loader, it does not first set up the compiler, which takes 0.15 s."""
        with suppress(Exception):
            path = self._path(signature, context)
            content = path.read_bytes()
            if content[:4] == _checksum(path, content[4:]):
                with suppress(OSError):
                    os.utime(self.folder)
                return CompileResult._rebuild(context, *pickle.loads(content[4:]))
        _renumber_symbols()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):
            if not result.library.has_dynamic_globals:  # which are addresses in this process
                path = self._path(signature, result.target_context)
                content = numba.core.serialize.dumps(result._reduce())
                _write(path, _checksum(path, content) + content)
                _prune(self.folder.parent)

    def _path(self, signature: Any, context: Any) -> Path:
        settings = [getattr(numba.config, setting, None) for setting in _SETTINGS]
        cpu = context.codegen().magic_tuple()
        key = self.function.__code__.co_code, signature, cpu, settings, _VERSIONS
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:32]
        return self.folder / f"{self.name}-{digest}.kernel"


def _renumber_symbols() -> None:
    """Code is linked by name, and Numba tells closures apart by a count that starts at 1.

    Two processes would give one name to different code, and a third might load both.
    """
    FunctionIdentity._unique_ids = itertools.count(int.from_bytes(os.urandom(7)))


def _checksum(path: Path, content: bytes) -> bytes:
    return zlib.crc32(content, zlib.crc32(path.name.encode())).to_bytes(4)


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{os.urandom(8).hex()}")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _prune(versions: Path) -> None:
    for folder in versions.glob("[0-9a-f]" * 8):
        if time.time() - folder.stat().st_mtime > KEPT_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)
