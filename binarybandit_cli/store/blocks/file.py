"""Write and read a three-arm design."""

from functools import lru_cache
from typing import BinaryIO

import h5py
import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats, Ints, groups
from ...model import ManyArmProblem
from ..header import Layout, require
from ..reader import MISFIT, ActionFile
from ..writer import Writer
from .shape import Masks, axes_of, layer_of, layer_starts

LAYOUT = Layout("three-arm-blocks", 1, lambda problem: len(problem.priors) == 3)


class BlockWriter(Writer):
    layout, streams, index_name = LAYOUT, {"masks": np.dtype("u1")}, "layers"

    def __init__(self, draft: BinaryIO, problem: ManyArmProblem) -> None:
        starts = layer_starts(problem.horizon, problem.symmetric).astype("<i8")
        super().__init__(draft, starts, 2**16)

    def add(self, piece: NDArray[np.uint8]) -> None:
        self._extend(piece)


class ThreeArmDesign(ActionFile):
    """A stored three-arm design."""

    layout = LAYOUT
    problem: ManyArmProblem

    def chances(self, seen: Ints, allocated: Ints, recent: Ints | None = None) -> Floats:
        best = self.lookup_many(seen)[:, None] >> np.arange(3) & 1
        return np.asarray(best / best.sum(axis=1, keepdims=True))

    def masks_in(self, t: int) -> Masks:
        """A whole layer, two cells to a byte."""
        start, size = self._starts[t], layer_of(t, self.problem.symmetric).starts[-1]
        with self._reading():
            require(start + size == (self._starts[t - 1] if t else 2 * len(self._masks)), MISFIT)
            return self._pairs(start // 2, size // 2)

    def _read_all(self) -> None:
        starts = layer_starts(self.problem.horizon, self.problem.symmetric)
        require(np.array_equal(self._starts, starts), MISFIT)
        for number in range(-(-len(self._masks) // self._length)):
            self._read(number)

    def _attach(self, root: h5py.File) -> None:
        self._masks, self._starts = root["masks"], root["layers"][:]
        self._length: int = self._masks.chunks[0]
        self._chunk = lru_cache(2048)(self._read)
        if not self._starts[:-1].all():
            raise ValueError("the layers were never written")
        horizon, symmetric = self.problem.horizon, self.problem.symmetric
        require(self._starts.shape == (horizon,) and self._starts.dtype.kind == "i", MISFIT)
        require(self._masks.ndim == 1 and self._masks.dtype == np.uint8, MISFIT)
        sizes = -np.diff(self._starts[:2], prepend=2 * len(self._masks))
        require(all(x == layer_of(t, symmetric).starts[-1] for t, x in enumerate(sizes)), MISFIT)

    def _forget(self) -> None:
        self._chunk.cache_clear()

    def _read(self, number: int) -> Masks:
        return self._pairs(number * self._length, self._length)

    def _pairs(self, start: int, count: int) -> Masks:
        with self._reading():
            pairs: Masks = self._masks[start : start + count]
            if not pairs.min():
                raise ValueError("a chunk was never written")
        return pairs

    def _actions(self, states: Ints) -> NDArray[np.uint8]:
        s, n = states[:, ::2], states[:, ::2] + states[:, 1::2]
        cells = np.empty(len(n), np.int64)
        for t, some in groups(n.sum(axis=1)):
            start, strides = layer_of(t, self.problem.symmetric).locate(n[some])
            cells[some] = self._starts[t] + start + (strides * s[some]).sum(axis=1)
        masks = np.empty(len(n), np.uint8)
        for number, some in groups(cells // 2 // self._length):
            masks[some] = self._chunk(number)[cells[some] // 2 % self._length]
        by_axis = (masks >> 4 * (cells % 2))[:, None] >> np.arange(3) & 1
        return np.asarray((by_axis << axes_of(n)).sum(axis=1), np.uint8)
