"""Answer states from stored pieces, with NumPy alone."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ...arrays import Ints
from .coding import Patch, Piece, entry_of, index_shape, predict
from .shape import DEPTH, MAJOR, MINOR, WIDTH, Strip, place_in_strip

CAPACITY = 2**25  # changes kept unpacked: all of a design of T = 3000

# A key packs the strip's slot, the row's place, the cell's offset from the prediction, and the
# action. So the keys of all unpacked strips form one sorted array.
SLOT, PLACE, OFFSET, BIAS = 42, 18, 2, 2**15


class Decoder:
    """Keeps strips unpacked, so that a batch of states costs a few array operations."""

    def __init__(self, horizon: int, halves: int, changes: int, patches: int) -> None:
        """For a design that stores so many changes and patches."""
        self.horizon, self.halves = horizon, halves
        self.room = min(changes, CAPACITY), min(patches, CAPACITY // 6)
        self.shape = index_shape(horizon, halves)
        self.clear()

    def actions(self, states: Ints, read: Callable[[Strip], Piece]) -> NDArray[np.uint8]:
        """The action in each of these valid states."""
        sC, fC, sD, fD = states.T
        nC, nD = sC + fC, sD + fD
        swapped = nD > nC
        t, n = nC + nD, np.minimum(nC, nD)
        s, cell = np.where(swapped, sC, sD), np.where(swapped, sD, sC)
        half = swapped * (self.halves - 1)
        entries = np.ravel_multi_index(entry_of(self.horizon, half, t, s), self.shape)
        actions = np.empty(len(states), np.uint8)
        waiting = np.argsort(entries * (self.horizon + 1) - n)  # nearly in the keys' order
        while len(waiting):
            self._unpack(np.flatnonzero(np.bincount(entries[waiting])), read)
            ready = self.slots[entries[waiting]] >= 0
            now, waiting = waiting[ready], waiting[~ready]
            actions[now] = self._search(entries[now], t[now], n[now], s[now], cell[now])
        return np.where(swapped, np.array([0, 2, 1, 3], np.uint8)[actions], actions)

    def clear(self, changes: int = 0, patches: int = 0) -> None:
        """Forget every strip, and make room for so many changes and patches."""
        self.slots = np.full(np.prod(self.shape), -1)
        self.starts = np.zeros_like(self.slots)
        self.keys = np.empty(changes + 2, np.int64)
        self.patches = np.empty((patches, 4), np.int32)
        self.keys[0], self.key_count, self.patch_count, self.slot_count = -1, 1, 0, 0

    def _unpack(self, entries: Ints, read: Callable[[Strip], Piece]) -> None:
        """Unpack as many of these strips as there is room for, and at least one."""
        missing = entries[self.slots[entries] < 0]
        useful = len(entries) - len(missing)
        for entry in missing:
            step, half, across = map(int, np.unravel_index(entry, self.shape))
            piece = read(Strip(half, self.horizon - 1 - step * DEPTH, across * WIDTH))
            changes, patches = len(piece.changes), len(piece.patches)
            spare = len(self.keys) - 1 - self.key_count, len(self.patches) - self.patch_count
            if changes > spare[0] or patches > spare[1]:
                if useful:
                    return
                self.clear(max(changes, self.room[0]), max(patches, self.room[1]))
            self._append(entry, piece)
            useful += 1

    def _append(self, entry: int, piece: Piece) -> None:
        places, offsets, actions = piece.unpack_changes()
        keys = (places << PLACE) + (offsets << OFFSET) + actions
        end = self.key_count + len(keys)
        self.keys[self.key_count : end] = keys + ((self.slot_count << SLOT) + (BIAS << OFFSET))
        self.keys[end] = -1
        stop = self.patch_count + len(piece.patches)
        self.patches[self.patch_count : stop] = piece.unpack_patches().reshape(-1, 4)
        self.slots[entry], self.starts[entry] = self.slot_count, self.patch_count
        self.key_count, self.patch_count, self.slot_count = end, stop, self.slot_count + 1

    def _search(self, entries: Ints, t: Ints, n: Ints, s: Ints, cell: Ints) -> Ints:
        k = (self.horizon - 1 - t) % DEPTH
        place = place_in_strip(t + k, n, s % WIDTH) + k
        patch = Patch(*self.patches[self.starts[entries] + place // DEPTH**2].astype(np.int64).T)
        offset = cell - predict(patch, s % DEPTH, k, t - n + 1)
        row = (self.slots[entries] << (SLOT - PLACE)) + place
        key = (row << PLACE) + ((offset + BIAS) << OFFSET) + 3
        after = np.searchsorted(self.keys[: self.key_count], key, "right")
        before = self.keys[after - 1]
        early = (self.keys[after] >> PLACE == row) | (offset < 0)
        return np.where(before >> PLACE == row, before & 3, np.where(early, MINOR, MAJOR))
