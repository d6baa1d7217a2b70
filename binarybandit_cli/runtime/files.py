"""Write a file so that it appears whole or not at all."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from ..errors import BanditError, BusyError, InputError

PathLike = str | os.PathLike[str]

_UNSUPPORTED = errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, errno.EINVAL


def beside(path: PathLike, suffix: str) -> Path:
    """The name of a working file that belongs to a path."""
    target = Path(os.path.realpath(path))
    return target.with_name(f"{target.name}.bb-{suffix}")


def taken(path: PathLike) -> InputError:
    return InputError(f"{path} already exists. Choose another name, or add --force.")


def require_free(path: PathLike, force: bool) -> None:
    if os.path.exists(path) and not os.path.isfile(path) or os.path.basename(path) in ("", "-"):
        raise InputError(f"'{path}' is not a regular file. Name a file to write.")
    if os.path.exists(path) and not force:
        raise taken(path)


@contextmanager
def _if_supported() -> Iterator[None]:
    """Some network file systems cannot lock a file, or sync a folder."""
    try:
        yield
    except OSError as error:
        if error.errno not in _UNSUPPORTED:
            raise


def _claim(draft: Path, path: PathLike) -> BinaryIO:
    """Open a draft, lock it and empty it. The lock dies with the process."""
    while True:
        try:
            file = os.fdopen(os.open(draft, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666), "r+b")
        except OSError as error:
            kind = BanditError if error.errno in (errno.ENOSPC, errno.EDQUOT) else InputError
            raise kind(f"Cannot write {path}: {error.strerror}. Check its folder.") from error
        try:
            with _if_supported():
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            raise BusyError(
                f"Another run is writing {path}. Wait for it, or choose another name."
            ) from None
        with suppress(FileNotFoundError):  # its last holder may have just renamed it
            if os.path.samestat(os.fstat(file.fileno()), draft.stat()):
                file.truncate(0)
                return file
        file.close()


@contextmanager
def claimed(path: PathLike) -> Iterator[None]:
    """Keep other runs off a path, and remove any draft that a killed run left."""
    with _claim(draft := beside(path, "partial"), path):
        try:
            yield
        finally:
            draft.unlink()


@contextmanager
def new_file(path: PathLike, force: bool = False) -> Iterator[BinaryIO]:
    """A draft that takes the path's place if the block ends well. One run at a time gets it."""
    require_free(path, force)
    draft = beside(path, "partial")
    file = _claim(draft, path)
    try:
        with suppress(FileNotFoundError, PermissionError):  # a private file stays private
            os.fchmod(file.fileno(), os.stat(path).st_mode & 0o777 | 0o600)
        yield file
        file.flush()
        os.fsync(file.fileno())
        require_free(path, force)
        os.replace(draft, os.path.realpath(path))
    except BaseException as error:
        draft.unlink(missing_ok=True)
        if isinstance(error, OSError):
            raise BanditError(
                f"Could not write {path}: {error.strerror or error}. Nothing was replaced."
            ) from error
        raise
    finally:
        with suppress(OSError):  # a failed write fails again here
            file.close()
    folder = os.open(draft.parent, os.O_RDONLY)
    try:
        with _if_supported():
            os.fsync(folder)
    finally:
        os.close(folder)
