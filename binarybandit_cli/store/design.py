"""Read a design file."""

import os
import stat
import threading
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import BinaryIO, Self

import h5py
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import DamagedFileError, InputError
from ..files import PathLike
from ..model import Action
from ..policy import Strip, strips_of, tops_of
from .decode import Decoder
from .header import Header, fingerprint
from .layout import FORMAT, LAYOUT, PATCHES_ACROSS, VERSION, Piece, entry_of


class Design:
    """A stored design. It reads only what a question needs, and checks all that it reads."""

    def __init__(self, path: PathLike) -> None:
        self.path = os.fspath(path)
        file = self._open()
        self._close = weakref.finalize(self, (stack := ExitStack()).close)
        stack.enter_context(file)
        with self._trusting():
            self._root = stack.enter_context(h5py.File(file, "r"))  # so that HDF5 takes no lock
            attributes = dict(self._root.attrs)
            self._require_design(attributes)
            header = Header.from_attributes(attributes)
            self._index, self._patches, self._changes = (
                self._root[name] for name in ("index", "patches", "changes")
            )
        self.problem, self.precision, self.solution = (
            header.problem,
            header.precision,
            header.solution,
        )
        self.format_version = int(attributes["format_version"])
        self.halves: int = self._index.shape[1]
        self._entries = cache(self._index.__getitem__)
        self._decoder = Decoder(self.problem.horizon, self.halves, self.read)
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._close()

    @property
    def fingerprint(self) -> str:
        """The same for two files exactly when they solve the same problem."""
        return fingerprint(self.problem, self.precision)

    def lookup(self, sC: int, fC: int, sD: int, fD: int) -> Action:
        """The action in one state."""
        return Action(self.lookup_many([self.problem.state((sC, fC, sD, fD))])[0])

    def lookup_many(self, states: ArrayLike) -> NDArray[np.uint8]:
        """The code of the action for each row (sC, fC, sD, fD) of an integer array."""
        counts = np.asarray(states)
        if counts.shape[-1:] != (4,) or counts.dtype.kind not in "iu":
            raise InputError(
                "States must be integers in an array with four columns, "
                f"not {counts.dtype.name} values of shape {counts.shape}."
            )
        rows = counts.reshape(-1, 4)
        if (valid := self.count_valid(rows)) < len(rows):
            self.problem.state(rows[valid].tolist())
        with self._lock:
            return self._decoder.actions(rows.astype(np.int64)).reshape(counts.shape[:-1])

    def count_valid(self, states: NDArray[np.integer]) -> int:
        """How many states come before the first that lies outside the design."""
        outside = (states < 0).any(axis=1) | (
            states.sum(axis=1, dtype=float) >= self.problem.horizon
        )
        return int(outside.argmax()) if outside.any() else len(states)

    def verify(self) -> None:
        """Check every stored byte that an answer depends on."""
        for top in tops_of(self.problem.horizon):
            for strip in strips_of(top, self.halves):
                self.read(strip)

    def read(self, strip: Strip) -> Piece:
        if not self._close.alive:
            raise InputError(f"The design {self.path} has been closed.")
        with self._trusting():
            step, half, across = entry_of(self.problem.horizon, strip)
            patch, change, count, crc = self._entries(step)[half, across].item()
            patches = self._patches[patch : patch + strip.shape[0] * PATCHES_ACROSS]
            piece = Piece(strip, patches, self._changes[change : change + count])
            if piece.crc != crc:
                raise ValueError("a checksum does not match")
        return piece

    @contextmanager
    def _trusting(self) -> Iterator[None]:
        """Whatever HDF5 cannot make sense of is damage."""
        try:
            yield
        except InputError:
            raise
        except (
            OSError,
            KeyError,
            ValueError,
            RuntimeError,
            TypeError,
            IndexError,
            OverflowError,
        ) as error:
            fault = "truncated" if "truncated" in str(error) else "damaged"
            raise DamagedFileError(
                f"{self.path} is {fault}. Copy it again, or solve it again with --force."
            ) from error

    def _open(self) -> BinaryIO:
        try:
            if stat.S_ISREG(os.stat(self.path).st_mode) and h5py.is_hdf5(self.path):
                return open(self.path, "rb", buffering=0)
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno else "it is not a design file"
            raise InputError(f"Cannot read {self.path}: {reason}.") from error
        raise self._not_a_design()

    def _require_design(self, attributes: dict[str, np.generic]) -> None:
        if not np.array_equal(attributes.get("format", b""), FORMAT.encode()):
            raise self._not_a_design()
        version = int(attributes["format_version"])
        if version > VERSION or attributes["layout"] != LAYOUT.encode():
            raise InputError(
                f"{self.path} was written by a newer bb (format version {version}; this one reads "
                f"up to {VERSION}). Upgrade bb to read it."
            )

    def _not_a_design(self) -> InputError:
        return InputError(f"{self.path} is not a design file. Make one with bb solve --out.")


def open_design(path: PathLike) -> Design:
    """Open a file written by `solve`. Close it when done, or use it in a `with` block."""
    return Design(path)
