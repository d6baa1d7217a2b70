"""The probabilities of the states with t subjects, and ways to visit them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints, record
from ..design import ASKED, Design
from ..runtime.jit import kernel, step
from ..runtime.simd import LANES, aligned_zeros, below, load, prefetch
from ..runtime.workers import Workers

NONE = 2**30  # the start of an empty range, whose end is 0
GROUP_COLUMNS = 2**13

#: A block's matrix: the column of the cells at its start, its rows r0 to r1 and columns lo to hi.
BOX = record("start r0 r1 lo hi")


class Layer(NamedTuple):
    """The mass of each block, as a matrix by sD and sC, outside which it is zero."""

    t: int
    cells: Floats
    boxes: NDArray[np.void]  # by nD; with unseen cohorts, by history and then by nD


class Box(NamedTuple):
    r0: int
    r1: int
    lo: int
    hi: int


class Block(NamedTuple):
    """The states with nC and nD subjects on the arms: mass[i, j] is that of sD[i] and sC[j]."""

    nC: int
    nD: int
    sC: Ints
    sD: Ints
    mass: Floats


@step
def widened(box: Box, other: Box) -> Box:
    r0, r1, lo, hi = other
    if lo >= hi:
        return box
    return Box(min(box.r0, r0), max(box.r1, r1), min(box.lo, lo), max(box.hi, hi))


@step
def box_of(box: np.void) -> Box:
    return Box(box["r0"], box["r1"], box["lo"], box["hi"])


@step
def set_box(kept: np.void, box: Box) -> None:
    kept["r0"], kept["r1"], kept["lo"], kept["hi"] = box


@step
def origin_of(layer: Layer, matrix: int) -> tuple[int, int]:
    """Column j of a matrix's row sD is column origin + sD stride + j of the cells."""
    box = layer.boxes[matrix]
    stride = box["hi"] - box["lo"]
    return box["start"] - box["r0"] * stride - box["lo"], stride


def first_layer() -> Layer:
    layer = Layer(0, aligned_zeros(LANES), np.array([(0, 0, 1, 0, 1)], BOX))
    layer.cells[0] = 1
    return layer


def block_of(layer: Layer, matrix: int) -> Block:
    (start, r0, r1, lo, hi), nD = layer.boxes[matrix].tolist(), matrix % (layer.t + 1)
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
    for matrix in blocks:
        box, nD = layer.boxes[matrix], matrix % (layer.t + 1)
        nC, place = layer.t - nD, box["start"] * LANES
        for sD in range(box["r0"], box["r1"]):
            for sC in range(box["lo"] * LANES, box["hi"] * LANES):
                if layer.cells[np.uint64(place)] > 0:
                    for at, value in enumerate((sC, nC - sC, sD, nD - sD)):
                        states[at, np.uint64(count)] = value
                    places[np.uint64(count)], count = place, count + 1
                place += 1
    return count


def columns_in(boxes: NDArray[np.void]) -> Ints:
    return np.asarray((boxes["r1"] - boxes["r0"]) * (boxes["hi"] - boxes["lo"]))


def live_states(layer: Layer, blocks: Ints) -> tuple[Ints, Ints]:
    """The states with mass in these blocks, a row each, and their places in the cells."""
    size = LANES * columns_in(layer.boxes[blocks]).sum()
    states, places = np.empty((4, size), np.int64), np.empty(size, np.int64)
    count = _list_live(layer, blocks, states, places)
    return states[:, :count].T, places[:count]


def groups_of(layer: Layer) -> list[Ints]:
    """The live blocks, in groups whose states fit the cache."""
    live = np.flatnonzero(layer.boxes["r1"])
    groups = np.cumsum(columns_in(layer.boxes[live])) // GROUP_COLUMNS
    return np.split(live, np.flatnonzero(np.diff(groups)) + 1) if len(live) else []


def asked_in(design: Design, layer: Layer, workers: Workers, out: Floats | None = None) -> Floats:
    """A user's rule in the live states, laid out as the layer's cells are."""
    if design.scoring.kind != ASKED:
        return np.empty(0)
    chances = aligned_zeros(len(layer.cells)) if out is None or len(out) < len(layer.cells) else out

    def ask(group: Ints) -> None:
        seen, places = live_states(layer, group)
        if len(places):
            chances[places] = design.chances(seen, seen[:, ::2] + seen[:, 1::2])[:, 0]

    workers.run(ask, groups_of(layer))
    return chances
