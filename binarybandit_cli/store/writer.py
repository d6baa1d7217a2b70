"""Stream pieces into a design file's draft.

HDF5 can crash the process once a write has failed. So it never sees a failure: errors are held
back until it has returned, and it runs in a thread of its own, where no signal can interrupt it.

Each chunk is written once, whole. So a checkpoint can copy the chunks, and a resumed run can replay
them to the very same bytes.
"""

import io
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent import futures  # which loads its pool only when it is used
from typing import Any, BinaryIO, ClassVar, Self

import h5py
import numpy as np
from numpy.typing import NDArray
from zlib_ng import zlib_ng

from .header import FORMAT, Header, Layout, text

_BUNDLE = 64  # chunks in each array of a snapshot
_LEVEL = 4
_FILTERS = {"shuffle": True, "compression": "gzip", "compression_opts": _LEVEL}


class _ErrorHoldingFile(io.FileIO):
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


def deflate(rows: NDArray[Any], chunk_rows: int, level: int = _LEVEL) -> bytes:
    """Pad rows to a chunk, and filter it as HDF5 would. Any thread may call this."""
    padded = rows.tobytes().ljust(chunk_rows * rows.itemsize, b"\0")
    shuffled = np.frombuffer(padded, np.uint8).reshape(chunk_rows, -1).T.copy()
    return zlib_ng.compress(shuffled.data, level)


class _Stream:
    """A growing dataset, and the rows that do not yet fill a chunk of it."""

    def __init__(self, root: h5py.File, name: str, kind: np.dtype[Any], size: int) -> None:
        self.kind, self.chunk = kind, size // kind.itemsize
        self.dataset = root.create_dataset(
            name, (0,), kind, maxshape=(None,), chunks=(self.chunk,), **_FILTERS
        )
        self.written = self.taken = 0  # rows in the file, and those on their way there too
        self.tail = bytearray()

    def __len__(self) -> int:
        return self.taken + len(self.tail) // self.kind.itemsize

    def take_rows(self) -> NDArray[np.void]:
        """A chunk's, or the last."""
        size = self.chunk * self.kind.itemsize
        rows = np.frombuffer(self.tail[:size], f"V{self.kind.itemsize}")
        del self.tail[:size]
        return rows

    def put(self, chunk: bytes) -> None:
        self.dataset.id.set_extent((self.written + self.chunk,))
        self.dataset.id.write_direct_chunk((self.written,), chunk)
        self.written += self.chunk


class Writer(ABC):
    """Takes a design's rows, in streams, and then its header. Each layout has a subclass."""

    layout: ClassVar[Layout]
    streams: dict[str, np.dtype[Any]]
    index_name: ClassVar[str]
    _threads = 1

    def __init__(self, draft: BinaryIO, index: NDArray[Any], chunk_bytes: int) -> None:
        self._file = _ErrorHoldingFile(draft.fileno(), "r+", closefd=False)
        self._thread = futures.ThreadPoolExecutor(1)
        self._puts: deque[futures.Future[None]] = deque()
        self._index, self._chunk_bytes = index, chunk_bytes
        self._log: list[tuple[int, int]] = []  # each chunk's stream and first row

    def on(self, threads: int) -> Self:
        """Compress on so many threads."""
        self._threads = threads
        return self

    def __enter__(self) -> Self:
        self._packers = futures.ThreadPoolExecutor(self._threads)
        self._thread.submit(self._create).result()
        return self

    def __exit__(self, kind: object, *details: object) -> None:
        with self._packers, self._thread:
            closed = self._thread.submit(self._root.close)
        if kind is None:
            self._await(closed)

    @abstractmethod
    def add(self, piece: Any) -> None:
        """Take what the solver has packed, through `_extend` or `_add_chunk`."""

    def _extend(self, *arrays: NDArray[Any]) -> None:
        for number, (stream, rows) in enumerate(zip(self._streams, arrays, strict=True)):
            stream.tail += rows.view("u1").data
            while len(stream) - stream.taken >= stream.chunk:
                self._pack(number)

    def finish(self, header: Header) -> None:
        lengths = list(map(len, self._streams))
        for number, stream in enumerate(self._streams):
            if stream.tail:
                self._pack(number)
        self._settle(0)
        self._await(self._thread.submit(self._finish, lengths, header))

    def snapshot(self) -> Iterator[tuple[str, NDArray[Any]]]:
        """All that has been added, a few chunks at a time."""
        self._settle(0)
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
                self._add_chunk(number, chunk.tobytes())
        for number, stream in enumerate(self._streams):
            stream.tail += saved[f"tail{number}"].data

    def _read(self, log: list[tuple[int, int]]) -> list[bytes]:
        return [self._streams[at].dataset.id.read_direct_chunk((row,))[1] for at, row in log]

    def _add_chunk(self, number: int, chunk: bytes) -> None:
        """Append a chunk from `deflate`. A stream takes either these or rows, never both."""
        self._put(number, lambda: chunk)

    def _pack(self, number: int) -> None:
        stream = self._streams[number]
        self._put(number, self._packers.submit(deflate, stream.take_rows(), stream.chunk).result)

    def _put(self, number: int, chunk: Callable[[], bytes]) -> None:
        """Chunks reach the file in this order, whichever is ready first."""
        stream = self._streams[number]
        self._log.append((number, stream.taken))
        stream.taken += stream.chunk
        self._puts.append(self._thread.submit(lambda: stream.put(chunk())))
        self._settle(4 * self._threads)

    def _settle(self, waiting: int) -> None:
        """Wait until only so many chunks are on their way."""
        while len(self._puts) > waiting:
            self._await(self._puts.popleft())

    def _await(self, job: futures.Future[None]) -> None:
        try:
            job.result()
        finally:
            if self._file.error:
                raise self._file.error

    def _create(self) -> None:
        self._root = h5py.File(self._file, "w", libver=("v110", "v110"))
        self._streams = [_Stream(self._root, *x, self._chunk_bytes) for x in self.streams.items()]

    def _finish(self, lengths: list[int], header: Header) -> None:
        for stream, length in zip(self._streams, lengths, strict=True):
            stream.dataset.id.set_extent((length,))
        chunks = min(len(self._index), 16), *self._index.shape[1:]
        self._root.create_dataset(self.index_name, data=self._index, chunks=chunks, **_FILTERS)
        self._root.attrs.update(self._attributes(header))

    def _attributes(self, header: Header) -> dict[str, Any]:
        name, version, _ = self.layout
        kind = {"format": text(FORMAT), "format_version": version, "layout": text(name)}
        return kind | header.attributes()
