"""Stream pieces into a design file's draft.

HDF5 can crash the process once a write has failed. So it never sees a failure: errors are held
back until it has returned, and it runs in a thread of its own, where no signal can interrupt it.
"""

import io
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, BinaryIO, Self

import h5py
import numpy as np

from .header import Header, text
from .layout import CHANGE, ENTRY, FORMAT, LAYOUT, PATCH, VERSION, Piece, entry_of, index_shape

_BATCH = 2**17  # rows for each call into h5py
_FILTERS = {"shuffle": True, "compression": "gzip", "compression_opts": 4, "fletcher32": True}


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


class Writer:
    """Takes a design's pieces, and then its header."""

    def __init__(self, draft: BinaryIO, horizon: int, halves: int) -> None:
        self._file = _Forgiving(draft.fileno(), "r+", closefd=False)
        self._thread = ThreadPoolExecutor(1)
        self._horizon = horizon
        self._index = np.zeros(index_shape(horizon, halves), ENTRY)
        self._waiting: list[Piece] = []
        self._patch_count = self._change_count = self._written = 0

    def __enter__(self) -> Self:
        self._thread.submit(self._create).result()
        return self

    def __exit__(self, kind: object, *details: object) -> None:
        with self._thread:
            closed = self._thread.submit(self._root.close)
        if kind is None:
            self._await(closed)

    def add(self, piece: Piece) -> None:
        entry = self._patch_count, self._change_count, len(piece.changes), piece.crc
        self._index[entry_of(self._horizon, piece.strip)] = entry
        self._patch_count += len(piece.patches)
        self._change_count += len(piece.changes)
        self._waiting.append(piece)
        if self._patch_count + self._change_count > self._written + _BATCH:
            self._await(self._thread.submit(self._append))

    def finish(self, header: Header) -> None:
        self._await(self._thread.submit(self._finish, header))

    def _await(self, job: Future[None]) -> None:
        try:
            job.result()
        finally:
            if self._file.error:
                raise self._file.error

    def _create(self) -> None:
        self._root = h5py.File(self._file, "w", libver=("v110", "v110"), rdcc_nbytes=2**20)
        length = int(np.clip(self._horizon**2, 256, 2**15))
        for name, kind, chunk in ("patches", PATCH, length // 4), ("changes", CHANGE, length):
            self._root.create_dataset(
                name, (0,), kind, maxshape=(None,), chunks=(chunk,), **_FILTERS
            )
        self._datasets = {name: self._root[name] for name in self._root}

    def _append(self) -> None:
        for name, dataset in self._datasets.items() if self._waiting else ():
            rows = np.concatenate([getattr(piece, name).view("u1") for piece in self._waiting])
            end = len(dataset)
            dataset.resize((end + len(rows) // dataset.dtype.itemsize,))
            dataset[end:] = rows.view(dataset.dtype)
        self._waiting, self._written = [], self._patch_count + self._change_count

    def _finish(self, header: Header) -> None:
        self._append()
        chunks = min(len(self._index), 16), *self._index.shape[1:]
        self._root.create_dataset("index", data=self._index, chunks=chunks, **_FILTERS)
        kind = {"format": text(FORMAT), "format_version": VERSION, "layout": text(LAYOUT)}
        self._root.attrs.update(kind | header.attributes())
