"""A solve's progress, in a file beside its output.

The file holds the layer's pages, and then a zip archive of NumPy arrays. The archive names the
problem and the code that wrote it, and has a CRC of each page; zip keeps a CRC of each array.
"""

import fcntl
import os
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..model import AnyProblem
from ..runtime.files import PathLike, beside, new_file
from ..runtime.jit import source_key
from ..store.header import fingerprint, flags_of
from .protocol import Arrays

_DAMAGE = OSError, KeyError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error


@contextmanager
def _past_the_cache(file: BinaryIO) -> Iterator[None]:
    """Where the system allows it, move pages with no copy, which would cost time and memory."""
    flags = fcntl.fcntl(file, fcntl.F_GETFL)
    with suppress(OSError):
        fcntl.fcntl(file, fcntl.F_SETFL, flags | getattr(os, "O_DIRECT", 0))
    yield
    fcntl.fcntl(file, fcntl.F_SETFL, flags)


def _flags_in(saved: Arrays) -> str:
    """A checkpoint's problem. One that does not name it still shows its horizon."""
    if "flags" in saved:
        return str(saved["flags"])
    known = len(saved["edge"]) - 1 if "edge" in saved else f"{len(saved['index'])} --arms 3"
    return f"another problem with --T {known}"


class Checkpoint:
    def __init__(self, out: PathLike, problem: AnyProblem, precision: int) -> None:
        self.path = beside(out, "checkpoint")
        self.fingerprint, self.flags = fingerprint(problem, precision), flags_of(problem, precision)
        self.identity = f"{self.fingerprint} {source_key()}"

    def save(self, pages: list[NDArray[Any]], arrays: Iterable[tuple[str, NDArray[Any]]]) -> None:
        """Replace the checkpoint. Pages are equal in size, and aligned to the disk's blocks."""
        with new_file(self.path, force=True) as file:

            def write(at: int) -> int:
                rest, end = pages[at].data.cast("B"), (at + 1) * pages[at].nbytes
                while rest:
                    rest = rest[os.pwrite(file.fileno(), rest, end - len(rest)) :]
                return zlib.crc32(pages[at].data)

            with _past_the_cache(file), ThreadPoolExecutor(4) as writers:
                crcs = np.array(list(writers.map(write, range(len(pages)))))
            file.seek(0, os.SEEK_END)
            with zipfile.ZipFile(file, "w") as archive:
                own = {"identity": self.identity, "flags": self.flags, "crcs": crcs}
                for name, array in chain(own.items(), arrays):
                    with archive.open(name, "w", force_zip64=True) as member:
                        np.save(member, np.asarray(array))
                archive.comment = b"%d" % len(archive.filelist)

    def load(self, pages_for: Callable[[Arrays], list[NDArray[Any]]]) -> Arrays | None:
        """Read the pages into place and return the arrays, if all of it is sound and is ours."""
        with suppress(*_DAMAGE), self.path.open("rb", buffering=0) as file:
            saved = self._archive()
            whole = len(saved) == int(saved.zip.comment) and saved.zip.testzip() is None
            if whole and saved["identity"] == self.identity:
                with _past_the_cache(file):
                    for page, crc in zip(pages_for(saved), saved["crcs"], strict=True):
                        if file.readinto(page.data) != page.nbytes or zlib.crc32(page.data) != crc:
                            return None
                return saved  # type: ignore[no-any-return]
        return None

    def is_ours(self) -> bool:
        with suppress(*_DAMAGE):
            return bool(self._archive()["identity"] == self.identity)
        return False

    def require_no_other(self) -> None:
        """Refuse to go on over work that another command, or another version, could finish."""
        try:
            saved = self._archive()
            identity, flags = str(saved["identity"]), _flags_in(saved)
        except PermissionError as error:
            raise InputError(
                f"Cannot read {self.path}: {error.strerror}. Add --force to discard it."
            ) from error
        except _DAMAGE:
            return
        if identity == self.identity:
            return
        if identity.startswith(self.fingerprint):
            held, remedy = f"{self.flags}, by another version of bb", "Finish it with that version"
        else:
            held = flags + " (with other values of the finale)" * (flags == self.flags)
            held += ", by another version of bb" * (not identity.endswith(source_key()))
            remedy = "Repeat that command to finish it"
        raise InputError(
            f"{self.path} holds an unfinished solve of {held}. "
            f"{remedy}, choose another name, or add --force to discard it."
        )

    def clear(self) -> None:
        for path in self.path, beside(self.path, "partial"):
            path.unlink(missing_ok=True)

    def _archive(self) -> Any:
        return np.lib.npyio.NpzFile(self.path.open("rb"), own_fid=True)
