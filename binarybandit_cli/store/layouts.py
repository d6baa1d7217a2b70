"""Read a design file, of two arms or of three."""

from functools import cache, lru_cache
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints
from ..design import STORED, Scoring
from ..errors import InputError
from ..model import Action, ManyArmProblem, Problem
from ..runtime.files import PathLike
from .blocks.shape import axes_of, layer_of, layer_starts
from .header import require
from .reader import DesignFile, open_root
from .strips.coding import CHANGE, ENTRY, PATCH, PATCHES_ACROSS, Piece, entry_of, index_shape
from .strips.decode import Decoder
from .strips.minimum import with_minimum
from .strips.shape import Strip, strips_of, tops_of

_MISFIT = "its datasets do not fit the horizon and priors in its header"


class TwoArmDesign(DesignFile):
    """A stored two-arm design."""

    problem: Problem

    def lookup(self, *counts: Any) -> Action:
        """The action in the state sC, fC, sD, fD."""
        return Action(super().lookup(*counts))

    def chances(self, seen: Ints, allocated: Ints) -> Floats:
        actions = with_minimum(self.problem, self.lookup_many(seen), seen, allocated)
        prob_c = np.array([0, *map(self.problem.prob_c, Action)])[actions]
        return np.array([prob_c, 1 - prob_c]).T

    @property
    def scoring(self) -> Scoring:
        return Scoring(STORED)

    def _read_all(self) -> None:
        for top in tops_of(self.problem.horizon):
            for strip in strips_of(top, self.halves):
                self.read(strip)

    def read(self, strip: Strip) -> Piece:
        with self._reading():
            step, half, across = entry_of(self.problem.horizon, strip)
            patch, change, count, crc = self._entries(step)[half, across].item()
            patches = self._patches[patch : patch + strip.shape[0] * PATCHES_ACROSS]
            piece = Piece(strip, patches, self._changes[change : change + count])
            if piece.crc != crc:
                raise ValueError("a checksum does not match")
        return piece

    def _attach(self, root: h5py.File) -> None:
        index, self._patches, self._changes = root["index"], root["patches"], root["changes"]
        self.halves: int = index.shape[1]
        self._entries = cache(index.__getitem__)
        self._check_shapes(index)
        self._decoder = Decoder(
            self.problem.horizon, self.halves, len(self._changes), len(self._patches)
        )

    def _forget(self) -> None:
        self._decoder.clear()

    def _check_shapes(self, index: h5py.Dataset) -> None:
        problem, datasets = self.problem, (index, self._patches, self._changes)
        halves = (2,) if problem.prior_c != problem.prior_d else (1, 2) if problem.finale else (1,)
        require(index.shape in [index_shape(problem.horizon, x) for x in halves], _MISFIT)
        require([x.dtype for x in datasets] == [ENTRY, PATCH, CHANGE], _MISFIT)
        last = strips_of(tops_of(problem.horizon)[-1], self.halves)[-1]
        patch, change, count, _ = self._entries(len(index) - 1)[last.half, 0].item()
        ends = (patch + last.shape[0] * PATCHES_ACROSS,), (change + count,)
        require((self._patches.shape, self._changes.shape) == ends, _MISFIT)

    def _actions(self, states: Ints) -> NDArray[np.uint8]:
        return self._decoder.actions(states, self.read)


class ThreeArmDesign(DesignFile):
    """A stored three-arm design."""

    problem: ManyArmProblem

    def chances(self, seen: Ints, allocated: Ints) -> Floats:
        best = self.lookup_many(seen)[:, None] >> np.arange(3) & 1
        return np.asarray(best / best.sum(axis=1, keepdims=True))

    def _read_all(self) -> None:
        starts = layer_starts(self.problem.horizon, self.problem.symmetric)
        require(np.array_equal(self._starts, starts), _MISFIT)
        for number in range(-(-len(self._masks) // self._length)):
            self._read(number)

    def _attach(self, root: h5py.File) -> None:
        self._masks, self._starts = root["masks"], root["layers"][:]
        self._length: int = self._masks.chunks[0]
        self._chunk = lru_cache(2048)(self._read)
        if not self._starts[:-1].all():
            raise ValueError("the layers were never written")
        horizon, symmetric = self.problem.horizon, self.problem.symmetric
        require(self._starts.shape == (horizon,) and self._starts.dtype.kind == "i", _MISFIT)
        require(self._masks.ndim == 1 and self._masks.dtype == np.uint8, _MISFIT)
        sizes = -np.diff(self._starts[:2], prepend=2 * len(self._masks))
        require(all(x == layer_of(t, symmetric).starts[-1] for t, x in enumerate(sizes)), _MISFIT)

    def _forget(self) -> None:
        self._chunk.cache_clear()

    def _read(self, number: int) -> NDArray[np.uint8]:
        with self._reading():
            pairs: NDArray[np.uint8] = self._masks[
                number * self._length : (number + 1) * self._length
            ]
            if not pairs.min():
                raise ValueError("a chunk was never written")
        return pairs

    def _actions(self, states: Ints) -> NDArray[np.uint8]:
        s, n = states[:, ::2], states[:, ::2] + states[:, 1::2]
        cells = np.empty(len(n), np.int64)
        for t, some in _groups(n.sum(axis=1)):
            start, strides = layer_of(t, self.problem.symmetric).locate(n[some])
            cells[some] = self._starts[t] + start + (strides * s[some]).sum(axis=1)
        masks = np.empty(len(n), np.uint8)
        for number, some in _groups(cells // 2 // self._length):
            masks[some] = self._chunk(number)[cells[some] // 2 % self._length]
        by_axis = (masks >> 4 * (cells % 2))[:, None] >> np.arange(3) & 1
        return np.asarray((by_axis << axes_of(n)).sum(axis=1), np.uint8)


def _groups(keys: Ints) -> "zip[tuple[int, NDArray[np.intp]]]":
    """Each distinct key, with the places where it stands."""
    order = keys.argsort()
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    return zip(keys[order[firsts]].tolist(), np.split(order, firsts[1:]), strict=False)


def open_design(path: PathLike) -> TwoArmDesign | ThreeArmDesign:
    """Open a file written by `solve`. Close it when done, or use it in a `with` block."""
    root, header, stack = open_root(path)
    kind = TwoArmDesign if isinstance(header.problem, Problem) else ThreeArmDesign
    return kind(path, root, header, stack)


def of_two_arms(design: object) -> TwoArmDesign:
    if not isinstance(design, DesignFile):
        raise InputError(f"This needs a design from open_design, not {design!r}.")
    if not isinstance(design, TwoArmDesign):
        raise InputError(f"{design.path} has three arms, and this is for two only.")
    return design
