"""The probabilities of the states with t subjects, and ways to visit them."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..runtime.jit import kernel, step
from ..runtime.simd import LANES, below, load, prefetch

NONE = 2**30  # the start of an empty range, whose end is 0
BATCH_COLUMNS = 2**13


class Layer(NamedTuple):
    """The mass of each block, as a matrix by sD and sC, outside which it is zero."""

    t: int
    cells: Floats
    boxes: Ints  # by nD: the column of `cells` where it starts, rows r0 to r1, columns lo to hi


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


@step
def source_window(source: Layer, nD: int, sD: int) -> tuple[int, int, int]:
    """Column j of the row, for lo <= j < hi, is column origin + j of the cells."""
    if nD > source.t or not source.boxes[nD, 1] <= sD < source.boxes[nD, 2]:
        return 0, NONE, 0
    box = source.boxes[nD]
    lo, hi = box[3], box[4]
    origin = box[0] + (sD - box[1]) * (hi - lo) - lo
    for j in range(lo, hi):
        prefetch(source.cells, origin + j - 2 * (hi - lo))
    while lo < hi and not below(0.0, load(source.cells, origin + lo)):
        lo += 1
    while lo < hi and not below(0.0, load(source.cells, origin + hi - 1)):
        hi -= 1
    return (origin, lo, hi) if lo < hi else (0, NONE, 0)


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


def _columns(layer: Layer) -> Ints:
    _, r0, r1, lo, hi = layer.boxes.T
    return np.asarray((r1 - r0) * (hi - lo))


def live_states(layer: Layer, blocks: Ints) -> tuple[list[Ints], Ints]:
    """The counts of the states with mass in these blocks, and their places in the cells."""
    out = np.empty((5, LANES * _columns(layer)[blocks].sum()), np.int64)
    *counts, places = out[:, : _list_live(layer, blocks, out)]
    return counts, places


def batches_of(layer: Layer) -> list[Ints]:
    """The live blocks, in groups whose states fit the cache."""
    live = np.array(live_blocks(layer))
    groups = np.cumsum(_columns(layer)[live]) // BATCH_COLUMNS
    return np.split(live, np.flatnonzero(np.diff(groups)) + 1)
