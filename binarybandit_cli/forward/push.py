"""Push probability forward through several layers at a time: block by block, stack by stack."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..runtime.jit import kernel, step
from ..runtime.simd import LANES, aligned_zeros, columns_for, load, splat, store
from .chances import LEVELS, Chooser, Rows, prepare_block
from .layer import NONE, Layer
from .stack import Flows, Stack, advance_stack, place_of


class Nature(NamedTuple):
    """An arm succeeds with probability (a + s) / (a + b + n) or, if `fixed`, a + b t."""

    fixed: bool
    c: tuple[float, float]
    d: tuple[float, float]
    cut: float


class Box(NamedTuple):
    r0: int
    r1: int
    lo: int
    hi: int


class Task(NamedTuple):
    first: int  # the blocks to fill, by nD
    stop: int
    free: int  # their first column in the target's cells
    row: int  # no sD on the way is lower
    stride: int  # between slots, which is enough for any window on the way


def stride_for(columns: int) -> int:
    return LEVELS * (columns + 2) | 1


def new_flows(horizon: int, columns: int) -> Flows:
    """With so many columns for the slots."""
    to_c, counts = (aligned_zeros(horizon + 4 * LANES) for _ in range(2))
    counts[:] = np.arange(len(counts))
    to_d = aligned_zeros(LANES * (columns + LEVELS * columns_for(len(counts)) + horizon))
    return Flows(to_c, to_d, np.zeros((horizon + 3, 4), np.int64), counts, np.zeros((LEVELS, 4)))


@step
def rate(nature: Nature, arm: tuple[float, float], t: int, n: int) -> tuple[float, float]:
    """The probability of success after s successes, as an intercept and a slope."""
    a, b = arm
    if nature.fixed:
        return min(max(a + b * t, 0.0), 1.0), 0.0
    return a / (a + b + max(n, 0)), 1 / (a + b + max(n, 0))


@step
def set_rates(nature: Nature, flows: Flows, t: int, nD: int) -> None:
    """Level 0 is reached by a certain failure on C."""
    for level in range(1, LEVELS):
        rates, before = flows.rates[level], t + level - 1
        rates[0], rates[1] = rate(nature, nature.c, before, before - nD)
        rates[2], rates[3] = rate(nature, nature.d, before, nD - 1)


@step
def widened(box: Box, r0: int, r1: int, lo: int, hi: int) -> Box:
    if lo >= hi:
        return box
    return Box(min(box.r0, r0), max(box.r1, r1), min(box.lo, lo), max(box.hi, hi))


@step
def slot_of(task: Task, sD: int) -> int:
    return (sD + 1 - task.row) * task.stride


@step
def keep_block(flows: Flows, task: Task, target: Layer, nD: int, box: Box, free: int) -> int:
    """Copy the stacks' last levels to the target from a column on, and return the next free one."""
    kept = target.boxes[nD]
    kept[0], kept[1], kept[2], kept[3], kept[4] = free, box.r0, box.r1, box.lo, box.hi
    for sD in range(box.r0, box.r1):
        lo, hi = flows.extents[sD + 1, 2], flows.extents[sD + 1, 3]
        for j in range(box.lo, box.hi):
            at = place_of(slot_of(task, sD), target.t - nD, j)
            store(target.cells, free, load(flows.to_d, at) if lo <= j < hi else splat(0.0))
            free += 1
    return free


@kernel
def push(
    nature: Nature,
    chooser: Chooser,
    layers: tuple[Layer, Layer],
    given: Floats,
    task: Task,
    scratch: tuple[Flows, Rows],
) -> None:
    """Fill a task's blocks of the target.

    The blocks before them are computed as far as these need them, so no task waits on another.
    """
    (source, target), (flows, rows), free = layers, scratch, task.free
    depth, nothing = target.t - source.t, Box(NONE, 0, NONE, 0)
    flows.extents[:, 0], flows.extents[:, 1], ahead = NONE, 0, nothing
    for nD in range(max(task.first - depth, 0), task.stop):
        box, ahead, final = ahead, nothing, nothing
        if nD <= source.t:
            own = source.boxes[nD]
            box = widened(box, own[1], own[2], own[3], own[4])
        nC, top = source.t - nD, depth - max(task.first - nD, 0)
        levels = max(-nC, 0), min(top + 1, depth)
        set_rates(nature, flows, source.t, nD)
        by_scores = prepare_block(chooser, rows, nC, nD, levels, box)
        for sD in range(box.r1 - 1, box.r0 - 1, -1):
            slots = slot_of(task, sD), slot_of(task, sD - 1)
            stack = Stack(nC, nD, sD, depth, top, slots[0], slots[1], by_scores)
            advance_stack(chooser, scratch, stack, source, given, nature.cut)
            extent = flows.extents[sD + 1]
            ahead = widened(ahead, sD, sD + 2, extent[0], extent[1])
            final = widened(final, sD, sD + 1, extent[2], extent[3])
        if top == depth and final.r1:
            free = keep_block(flows, task, target, nD, final, free)
