"""Push probability forward through several layers at a time.

A block is one (nC, nD). Its mass splits into a flow that gets C and a flow that gets D, and the
next layer's blocks gather those. Blocks are visited by nD and then by layer, so that flows are
used while they are still in cache. Columns of a flow with no cell over the cut are dropped.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..jit import kernel, step
from ..policy import DEPTH
from ..vector import (
    LANES,
    Vector,
    aligned_zeros,
    below,
    columns_for,
    load,
    shift_back,
    splat,
    store,
)
from .chances import Chooser, Rows, fill_chances, prepare_block

RING = DEPTH + 2  # flows to D; two more, used in turn, are flows to C


class Nature(NamedTuple):
    """An arm succeeds with probability (a + s) / (a + b + n) or, if `fixed`, a + b t."""

    fixed: bool
    c: tuple[float, float]
    d: tuple[float, float]
    cut: float


class Layer(NamedTuple):
    """The mass of each block, as a matrix by sD and sC, outside which it is zero."""

    t: int
    cells: Floats
    boxes: Ints  # by nD: the column of `cells` where it starts, rows r0 to r1, columns lo to hi


class Flows(NamedTuple):
    """One thread's scratch."""

    cells: Floats
    capacity: int  # columns for each flow
    rows: Ints  # by flow and sD: the origin of its columns in `cells`, lo and hi
    boxes: Ints  # by flow: its next free column, then as in a Layer
    mass: Floats  # one row, which is all zeros between uses
    counts: Floats


def new_flows(horizon: int, capacity: int) -> Flows:
    mass, counts = (aligned_zeros(horizon + 3 * LANES) for _ in range(2))
    counts[:] = np.arange(len(counts))
    cells = aligned_zeros((RING + 2) * capacity * LANES)
    rows, boxes = np.zeros((RING + 2, horizon + 2, 3), np.int64), np.zeros((RING + 2, 5), np.int64)
    return Flows(cells, capacity, rows, boxes, mass, counts)


NONE = 2**30  # the start of an empty range, whose end is 0


@step
def set_box(boxes: Ints, at: int, start: int, r0: int, r1: int, lo: int, hi: int) -> None:
    boxes[at, 0], boxes[at, 1], boxes[at, 2], boxes[at, 3], boxes[at, 4] = start, r0, r1, lo, hi


@step
def empty(flows: Flows, flow: int) -> None:
    set_box(flows.boxes, flow, flow * flows.capacity, NONE, 0, NONE, 0)


@step
def window(flows: Flows, flow: int, sD: int) -> tuple[int, int, int]:
    box = flows.boxes[np.uint64(flow)]
    if not box[1] <= sD < box[2]:
        return 0, NONE, 0
    row = flows.rows[np.uint64(flow), np.uint64(sD)]
    return row[0], row[1], row[2]


@step
def rate(nature: Nature, arm: tuple[float, float], t: int, n: int) -> tuple[float, float]:
    """The probability of success after s successes, as an intercept and a slope."""
    a, b = arm
    return (
        (min(max(a + b * t, 0.0), 1.0), 0.0) if nature.fixed else (a / (a + b + n), 1 / (a + b + n))
    )


@step
def gather_row(
    flows: Flows,
    from_c: int,
    from_d: int,
    sD: int,
    rates: tuple[tuple[float, float], ...],
    end: int,
) -> tuple[int, int]:
    """Add up a row's mass from the flows into its block, and return its columns."""
    (base_c, slope_c), (base_d, slope_d) = rates
    origin, first, last = window(flows, from_c, sD)
    if first < last:
        won = splat(0.0)
        for j in range(first, last):
            flow, earlier = load(flows.cells, origin + j), won
            won = flow * (base_c + slope_c * load(flows.counts, j))
            store(flows.mass, j, flow - won + shift_back(earlier, won))
        if last < end:
            store(flows.mass, last, shift_back(won, 0.0))
            last += 1
    for success in range(2):
        origin, lo, hi = window(flows, from_d, sD - success)
        pD = base_d + slope_d * (sD - success)
        share = pD if success else 1 - pD
        for j in range(lo, hi):
            store(flows.mass, j, load(flows.mass, j) + share * load(flows.cells, origin + j))
        first, last = min(first, lo), max(last, hi)
    return first, last


@step
def part_of(flows: Flows, rows: Rows, j: int, to_c: bool) -> Vector:
    chance = load(rows.chance, j)
    return load(flows.mass, j) * (chance if to_c else 1 - chance)


@step
def keep_part(
    flows: Flows, rows: Rows, flow: int, sD: int, lo: int, hi: int, cut: float, to_c: bool
) -> None:
    """Add to a flow the part of the row's mass that gets one arm."""
    while lo < hi and not below(cut, part_of(flows, rows, lo, to_c)):
        lo += 1
    while lo < hi and not below(cut, part_of(flows, rows, hi - 1, to_c)):
        hi -= 1
    box, row = flows.boxes[np.uint64(flow)], flows.rows[np.uint64(flow), np.uint64(sD)]
    if lo >= hi:
        row[1], row[2] = NONE, 0
        return
    origin = box[0] - lo
    for j in range(lo, hi):
        store(flows.cells, origin + j, part_of(flows, rows, j, to_c))
    row[0], row[1], row[2] = origin, lo, hi
    box[0], box[1], box[2] = origin + hi, min(box[1], sD), sD + 1
    box[3], box[4] = min(box[3], lo), max(box[4], hi)


@step
def load_row(
    flows: Flows, rows: Rows, source: Layer, given: Floats, nD: int, sD: int
) -> tuple[int, int]:
    """Copy a row of the source into the mass, and its chances too if they are given."""
    box = source.boxes[nD]
    lo, hi = box[3], box[4]
    origin = box[0] + (sD - box[1]) * (hi - lo) - lo
    while lo < hi and not below(0.0, load(source.cells, origin + lo)):
        lo += 1
    while lo < hi and not below(0.0, load(source.cells, origin + hi - 1)):
        hi -= 1
    for j in range(lo, hi):
        store(flows.mass, j, load(source.cells, origin + j))
        if len(given):
            store(rows.chance, j, load(given, origin + j))
    return lo, hi


@step
def box_after(flows: Flows, from_c: int, from_d: int, end: int) -> tuple[int, int, int, int]:
    """The rows and columns that two flows can reach."""
    c, d = flows.boxes[from_c], flows.boxes[from_d]
    return min(c[1], d[1]), max(c[2], d[2] + 1), min(c[3], d[3]), min(max(c[4] + 1, d[4]), end)


@kernel
def push(
    nature: Nature,
    chooser: Chooser,
    layers: tuple[Layer, Layer],
    given: Floats,
    task: tuple[int, int, int],
    scratch: tuple[Flows, Rows],
) -> None:
    """Fill the target's blocks with first <= nD < stop, from the column `free` of its cells on.

    The blocks before `first` are computed as far as these need them, so no task waits on another.
    """
    (source, target), (first, stop, free), (flows, rows) = layers, task, scratch
    depth = target.t - source.t
    for flow in range(RING):
        empty(flows, flow)
    for nD in range(max(first - depth, 0), stop):
        for level in range(depth + 1 - max(first - nD, 0)):
            t, nC = source.t + level, source.t + level - nD
            to_c, from_c = RING + level % 2, RING + 1 - level % 2
            to_d, from_d = (level - 2 * nD) % RING, (level + 1 - 2 * nD) % RING
            empty(flows, to_c)
            empty(flows, to_d)
            if nC < 0:
                continue
            end = columns_for(nC + 1)
            if level:
                r0, r1, lo, hi = box_after(flows, from_c, from_d, end)
            else:
                box = source.boxes[nD]
                r0, r1, lo, hi = box[1], box[2], box[3], box[4]
            if r0 >= r1:
                continue
            rates = rate(nature, nature.c, t - 1, nC - 1), rate(nature, nature.d, t - 1, nD - 1)
            if level == depth:
                set_box(target.boxes, nD, free, r0, r1, lo, hi)
            else:
                prepare_block(
                    chooser, rows, nC, nD, (lo * LANES, min(hi * LANES, nC + 1)), (r0, r1)
                )
            for sD in range(r0, r1):
                if level:
                    start, last = gather_row(flows, from_c, from_d, sD, rates, end)
                else:
                    start, last = load_row(flows, rows, source, given, nD, sD)
                if level == depth:
                    for j in range(lo, hi):
                        store(target.cells, free + j - lo, load(flows.mass, j))
                    free += hi - lo
                else:
                    c_from, d_until = start, last
                    if start < last:
                        c_from, d_until = fill_chances(chooser, rows, nC, nD, sD, start, last)
                    keep_part(flows, rows, to_c, sD, c_from, last, nature.cut, True)
                    keep_part(flows, rows, to_d, sD, start, d_until, nature.cut, False)
                for j in range(start, last):
                    store(flows.mass, j, splat(0.0))
