"""The probabilities of the states with t subjects, and ways to visit them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints, record
from ..runtime.jit import kernel, step
from ..runtime.simd import LANES, below, load, prefetch

NONE = 2**30  # the start of an empty range, whose end is 0
GROUP_COLUMNS = 2**13

#: A block's matrix: the column of the cells at its start, its rows r0 to r1 and columns lo to hi.
BOX = record("start r0 r1 lo hi")


class Layer(NamedTuple):
    """The mass of each block, as a matrix by sD and sC, outside which it is zero."""

    t: int
    cells: Floats
    boxes: NDArray[np.void]  # by nD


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
    return list(map(int, np.flatnonzero(layer.boxes["r1"])))


@step
def source_window(source: Layer, nD: int, sD: int) -> tuple[int, int, int]:
    """Column j of the row, for lo <= j < hi, is column origin + j of the cells."""
    if nD > source.t or not source.boxes[nD]["r0"] <= sD < source.boxes[nD]["r1"]:
        return 0, NONE, 0
    box = source.boxes[nD]
    lo, hi = box["lo"], box["hi"]
    origin = box["start"] + (sD - box["r0"]) * (hi - lo) - lo
    for j in range(lo, hi):
        prefetch(source.cells, origin + j - 2 * (hi - lo))
    while lo < hi and not below(0.0, load(source.cells, origin + lo)):
        lo += 1
    while lo < hi and not below(0.0, load(source.cells, origin + hi - 1)):
        hi -= 1
    return (origin, lo, hi) if lo < hi else (0, NONE, 0)


@kernel
def _list_live(layer: Layer, blocks: Ints, states: Ints, places: Ints) -> int:
    count = 0
    for nD in blocks:
        box, nC = layer.boxes[nD], layer.t - nD
        place = box["start"] * LANES
        for sD in range(box["r0"], box["r1"]):
            for sC in range(box["lo"] * LANES, box["hi"] * LANES):
                if layer.cells[np.uint64(place)] > 0:
                    for at, value in enumerate((sC, nC - sC, sD, nD - sD)):
                        states[at, np.uint64(count)] = value
                    places[np.uint64(count)], count = place, count + 1
                place += 1
    return count


def columns_in(layer: Layer) -> Ints:
    boxes = layer.boxes
    return np.asarray((boxes["r1"] - boxes["r0"]) * (boxes["hi"] - boxes["lo"]))


def live_states(layer: Layer, blocks: Ints) -> tuple[Ints, Ints]:
    """The states with mass in these blocks, a row each, and their places in the cells."""
    size = LANES * columns_in(layer)[blocks].sum()
    states, places = np.empty((4, size), np.int64), np.empty(size, np.int64)
    count = _list_live(layer, blocks, states, places)
    return states[:, :count].T, places[:count]


def groups_of(layer: Layer) -> list[Ints]:
    """The live blocks, in groups whose states fit the cache."""
    live = np.array(live_blocks(layer))
    groups = np.cumsum(columns_in(layer)[live]) // GROUP_COLUMNS
    return np.split(live, np.flatnonzero(np.diff(groups)) + 1)
