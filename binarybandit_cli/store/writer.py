"""Stream pieces into a design file's draft.

HDF5 can crash the process once a write has failed. So it never sees a failure: errors are held
back until it has returned, and it runs in a thread of its own, where no signal can interrupt it.

Each chunk is written once, whole. So a checkpoint can copy the chunks, and a resumed run can replay
them to the very same bytes.
"""

import io
import zlib
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, BinaryIO, ClassVar, Self

import h5py
import numpy as np
from numpy.typing import NDArray

from ..model import ManyArmProblem
from .blocks.shape import layer_starts
from .header import Header, text
from .strips.coding import (
    CHANGE,
    ENTRY,
    FORMAT,
    LAYOUTS,
    PATCH,
    VERSION,
    Piece,
    entry_of,
    index_shape,
)

_BUNDLE = 64  # chunks in each array of a snapshot
_LEVEL = 4
_FILTERS = {"shuffle": True, "compression": "gzip", "compression_opts": _LEVEL}


class _Forgiving(io.FileIO):
    """A file that keeps its first error to itself."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        try:
            while rest and not self.error:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = self.error or error
            return 0


class _Stream:
    """A growing dataset, and the rows that do not yet fill a chunk of it."""

    def __init__(self, root: h5py.File, name: str, kind: np.dtype[Any], size: int) -> None:
        self.width = kind.itemsize
        self.chunk = size // self.width
        self.dataset = root.create_dataset(
            name, (0,), kind, maxshape=(None,), chunks=(self.chunk,), **_FILTERS
        )
        self.written = 0  # rows
        self.tail = bytearray()

    def __len__(self) -> int:
        return self.written + len(self.tail) // self.width

    def deflate(self) -> bytes:
        """Take a chunk off the tail, and filter it as HDF5 would."""
        size = self.chunk * self.width
        rows = np.frombuffer(self.tail[:size].ljust(size, b"\0"), np.uint8).reshape(-1, self.width)
        del self.tail[:size]
        return zlib.compress(rows.T.tobytes(), _LEVEL)

    def put(self, chunk: bytes) -> None:
        self.dataset.id.set_extent((self.written + self.chunk,))
        self.dataset.id.write_direct_chunk((self.written,), chunk)
        self.written += self.chunk


class Writer:
    """Takes a design's rows, in streams, and then its header. Each layout has a subclass."""

    streams: ClassVar[dict[str, np.dtype[Any]]]
    index_name: ClassVar[str]

    def __init__(self, draft: BinaryIO, index: NDArray[Any], chunk_bytes: int) -> None:
        self._file = _Forgiving(draft.fileno(), "r+", closefd=False)
        self._thread = ThreadPoolExecutor(1)
        self._index, self._chunk_bytes = index, chunk_bytes
        self._log: list[tuple[int, int]] = []  # each chunk's stream and first row

    def __enter__(self) -> Self:
        self._thread.submit(self._create).result()
        return self

    def __exit__(self, kind: object, *details: object) -> None:
        with self._thread:
            closed = self._thread.submit(self._root.close)
        if kind is None:
            self._await(closed)

    def add(self, piece: Any) -> None:
        raise NotImplementedError

    def _extend(self, *arrays: NDArray[Any]) -> None:
        for number, (stream, rows) in enumerate(zip(self._streams, arrays, strict=True)):
            stream.tail += rows.view("u1").data
            while len(stream) - stream.written >= stream.chunk:
                self._put(number, stream.deflate())

    def finish(self, header: Header) -> None:
        lengths = list(map(len, self._streams))
        for number, stream in enumerate(self._streams):
            if stream.tail:
                self._put(number, stream.deflate())
        self._await(self._thread.submit(self._finish, lengths, header))

    def snapshot(self) -> Iterator[tuple[str, NDArray[Any]]]:
        """All that has been added, a few chunks at a time."""
        yield "index", self._index
        yield "log", np.array([number for number, _ in self._log])
        for number, stream in enumerate(self._streams):
            yield f"tail{number}", np.frombuffer(bytes(stream.tail), np.uint8)
        for at in range(0, len(self._log), _BUNDLE):
            chunks = self._thread.submit(self._read, self._log[at : at + _BUNDLE]).result()
            yield f"ends{at}", np.cumsum(list(map(len, chunks)))
            yield f"chunks{at}", np.frombuffer(b"".join(chunks), np.uint8)

    def restore(self, saved: Mapping[str, NDArray[Any]]) -> None:
        self._index[:], log = saved["index"], saved["log"].tolist()
        for at in range(0, len(log), _BUNDLE):
            chunks = np.split(saved[f"chunks{at}"], saved[f"ends{at}"][:-1])
            for number, chunk in zip(log[at : at + _BUNDLE], chunks, strict=True):
                self._put(number, chunk.tobytes())
        for number, stream in enumerate(self._streams):
            stream.tail += saved[f"tail{number}"].data

    def _read(self, log: list[tuple[int, int]]) -> list[bytes]:
        return [self._streams[at].dataset.id.read_direct_chunk((row,))[1] for at, row in log]

    def _put(self, number: int, chunk: bytes) -> None:
        self._log.append((number, self._streams[number].written))
        self._await(self._thread.submit(self._streams[number].put, chunk))

    def _await(self, job: Future[None]) -> None:
        try:
            job.result()
        finally:
            if self._file.error:
                raise self._file.error

    def _create(self) -> None:
        self._root = h5py.File(self._file, "w", libver=("v110", "v110"))
        self._streams = [
            _Stream(self._root, name, kind, self._chunk_bytes)
            for name, kind in self.streams.items()
        ]

    def _finish(self, lengths: list[int], header: Header) -> None:
        for stream, length in zip(self._streams, lengths, strict=True):
            stream.dataset.id.set_extent((length,))
        chunks = min(len(self._index), 16), *self._index.shape[1:]
        self._root.create_dataset(self.index_name, data=self._index, chunks=chunks, **_FILTERS)
        kind = {
            "format": text(FORMAT),
            "format_version": VERSION,
            "layout": text(LAYOUTS[len(header.problem.priors)]),
        }
        self._root.attrs.update(kind | header.attributes())


class StripWriter(Writer):
    streams, index_name = {"patches": PATCH, "changes": CHANGE}, "index"

    def __init__(self, draft: BinaryIO, horizon: int, halves: int) -> None:
        chunk_bytes = min(max(32 * horizon**2, 4096), max(2**17, 100 * horizon))
        super().__init__(draft, np.zeros(index_shape(horizon, halves), ENTRY), chunk_bytes)
        self._horizon = horizon

    def add(self, piece: Piece) -> None:
        entry = *map(len, self._streams), len(piece.changes), piece.crc
        self._index[entry_of(self._horizon, piece.strip)] = entry
        self._extend(piece.patches, piece.changes)


class BlockWriter(Writer):
    streams, index_name = {"masks": np.dtype("u1")}, "layers"

    def __init__(self, draft: BinaryIO, problem: ManyArmProblem) -> None:
        starts = layer_starts(problem.horizon, problem.symmetric).astype("<i8")
        super().__init__(draft, starts, 2**16)

    def add(self, piece: NDArray[np.uint8]) -> None:
        self._extend(piece)
