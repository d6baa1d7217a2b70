"""The law of a trial's final state."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..jit import kernel
from ..model import State
from ..vector import LANES
from .forward import Layer

BATCH_COLUMNS = 2**13


class Block(NamedTuple):
    """The states with nC and nD subjects on the arms: mass[i, j] is that of sD[i] and sC[j]."""

    nC: int
    nD: int
    sC: Ints
    sD: Ints
    mass: Floats


def block_of(layer: Layer, nD: int) -> Block:
    start, r0, r1, lo, hi = layer.boxes[nD].tolist()
    nC, width = layer.t - nD, (hi - lo) * LANES
    mass = layer.cells[start * LANES :][: (r1 - r0) * width].reshape(-1, width)
    sC = np.arange(lo * LANES, min(hi * LANES, nC + 1))
    return Block(nC, nD, sC, np.arange(r0, r1), mass[:, : len(sC)])


def live_blocks(layer: Layer) -> list[int]:
    return list(map(int, np.flatnonzero(layer.boxes[:, 2])))


@kernel
def _list_live(layer: Layer, blocks: Ints, out: Ints) -> int:
    count = 0
    for nD in blocks:
        box, nC = layer.boxes[nD], layer.t - nD
        place = box[0] * LANES
        for sD in range(box[1], box[2]):
            for sC in range(box[3] * LANES, box[4] * LANES):
                if layer.cells[np.uint64(place)] > 0:
                    state = out[:, np.uint64(count)]
                    state[0], state[1], state[2], state[3] = sC, nC - sC, sD, nD - sD
                    state[4], count = place, count + 1
                place += 1
    return count


def live_states(layer: Layer, blocks: Ints) -> tuple[list[Ints], Ints]:
    """The counts of the states with mass in these blocks, and their places in the cells."""
    _, r0, r1, lo, hi = layer.boxes[blocks].T
    out = np.empty((5, LANES * (r1 - r0) @ (hi - lo)), np.int64)
    *counts, places = out[:, : _list_live(layer, blocks, out)]
    return counts, places


def batches_of(layer: Layer) -> list[Ints]:
    """The live blocks, in groups whose states fit the cache."""
    live = np.flatnonzero(layer.boxes[:, 2])
    _, r0, r1, lo, hi = layer.boxes[live].T
    groups = np.cumsum((r1 - r0) * (hi - lo)) // BATCH_COLUMNS
    return np.split(live, np.flatnonzero(np.diff(groups)) + 1)


class Law:
    """The probability of each final state. States left out total under 1e-10."""

    def __init__(self, layer: Layer) -> None:
        self.layer, self.horizon = layer, layer.t

    def blocks(self) -> Iterator[Block]:
        return map(partial(block_of, self.layer), live_blocks(self.layer))

    def _parts(self) -> Iterator[tuple[list[Ints], Floats]]:
        for batch in batches_of(self.layer):
            counts, places = live_states(self.layer, batch)
            yield counts, self.layer.cells[places]

    def probability(self, state: State) -> float:
        """That of one final state."""
        nD = state.sD + state.fD
        if sum(state) != self.horizon or nD not in live_blocks(self.layer):
            return 0.0
        block = block_of(self.layer, nD)
        return float(block.mass[block.sD == state.sD][:, block.sC == state.sC].sum())

    def table(self) -> tuple[Ints, Floats]:
        """The states, as rows (sC, fC, sD, fD), and their probabilities."""
        counts, masses = zip(*self._parts(), strict=True)
        return np.concatenate(counts, axis=1).T, np.concatenate(masses)

    def expect(self, function: Callable[[Ints, Ints, Ints, Ints], Any]) -> float:
        """The mean of function(sC, fC, sD, fD), which is called on NumPy arrays."""
        return float(sum((function(*counts) * mass).sum() for counts, mass in self._parts()))

    def distribution(self, function: Callable[[Ints, Ints, Ints, Ints], Ints]) -> Floats:
        """The probability that function(sC, fC, sD, fD), a count, is 0, 1, ..., T."""
        size = self.horizon + 1
        parts = [np.bincount(function(*counts), mass, size) for counts, mass in self._parts()]
        return np.asarray(np.sum(parts, axis=0))
