"""Push probability forward through several layers at a time.

A *stack* is one (nD, sD) in all the layers of a stage; its level k is layer t + k. The mass of a
row splits into a flow to C and a flow to D. Level k gathers the stack's own flow to C, and the
flows to D of the stacks (nD - 1, sD) and (nD - 1, sD - 1), all from level k - 1. So the flow to C
lives in a single row, and a stack's flows to D overwrite those of (nD - 1, sD) in their slot.

Each cell under the cut is dropped. So its mass does not depend on how the work is divided.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..jit import kernel, step
from ..vector import (
    LANES,
    Vector,
    aligned_zeros,
    below,
    columns_for,
    fused,
    if_over,
    load,
    maximum,
    prefetch,
    shift_back,
    splat,
    store,
)
from .chances import LEVELS, Chooser, Rows, crossing_of, fill_chances, prepare_block, scored_chance

NONE = 2**30  # the start of an empty range, whose end is 0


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


class Flows(NamedTuple):
    """One thread's scratch. It spans every column, but only windows are touched."""

    to_c: Floats
    to_d: Floats  # see `place_of`. The last level holds the whole mass
    extents: Ints  # by sD + 1: the columns lo to hi of its flows to D, and of its last level
    counts: Floats
    rates: Floats  # by level: the intercept and slope of each arm's rate, on the way to it


class Stack(NamedTuple):
    nC: int  # at level 0; levels at which it is negative hold no row
    nD: int
    sD: int
    depth: int  # of the stage
    top: int  # the last level that is needed
    slot: int  # where its place in `to_d` starts
    before: int  # and that of sD - 1
    by_scores: bool  # its chances follow from the block's scores


class Span(NamedTuple):
    """Everyone gets D before the column `mixed`. From `right` on, none comes from D or gets it."""

    mixed: int
    right: int
    hi: int


def stride_for(columns: int) -> int:
    return LEVELS * (columns + 2) | 1


def new_flows(horizon: int, columns: int) -> Flows:
    """With so many columns for the slots."""
    to_c, counts = (aligned_zeros(horizon + 4 * LANES) for _ in range(2))
    counts[:] = np.arange(len(counts))
    to_d = aligned_zeros(LANES * (columns + LEVELS * columns_for(len(counts)) + horizon))
    return Flows(to_c, to_d, np.zeros((horizon + 3, 4), np.int64), counts, np.zeros((LEVELS, 4)))


@step
def place_of(slot: int, nC: int, j: int) -> int:
    """A stack's window is contiguous, and each row takes the place of the one with the same nC."""
    return slot + LEVELS * j + nC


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
def shares_of_d(flows: Flows, stack: Stack, level: int) -> tuple[float, float]:
    """Of the flows to D from sD and from sD - 1, the shares that arrive."""
    base, slope = flows.rates[np.uint64(level), 2], flows.rates[1, 3]
    return (1 - slope * stack.sD) - base, slope * (stack.sD - 1) + base


@step
def via_d(flows: Flows, stack: Stack, nC: int, j: int, shares: tuple[float, float]) -> Vector:
    prefetch(flows.to_d, place_of(2 * stack.before - stack.slot, nC, j))  # for the next stack
    failure = load(flows.to_d, place_of(stack.slot, nC, j))
    return fused(failure, shares[0], shares[1] * load(flows.to_d, place_of(stack.before, nC, j)))


@step
def via_c(flows: Flows, level: int, j: int, won: Vector) -> tuple[Vector, Vector]:
    """Column j's mass and successes, given the successes of the column before."""
    rates = flows.rates[np.uint64(level)]
    flow, p = load(flows.to_c, j), fused(load(flows.counts, j), rates[1], rates[0])
    return fused(flow, 1 - p, shift_back(won, flow * p)), flow * p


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


@step
def pad_sources(flows: Flows, stack: Stack, lo: int, hi: int) -> None:
    """Extend the flows that reach a stack with zeros, over these columns."""
    for slot, extent in (
        (stack.slot, flows.extents[stack.sD + 1]),
        (stack.before, flows.extents[stack.sD]),
    ):
        for start, stop in (lo, min(extent[0], hi)), (max(extent[1], min(extent[0], hi)), hi):
            for j in range(start, stop):
                for nC in range(max(stack.nC + 1, 0), stack.nC + stack.top + 1):
                    store(flows.to_d, place_of(slot, nC, j), splat(0.0))


@step
def advance_left(flows: Flows, stack: Stack, j: int, cut: float) -> None:
    """Compute a column in which everyone gets D. Its levels are independent."""
    if stack.nC >= 0:
        store(flows.to_d, place_of(stack.slot, stack.nC, j), load(flows.to_c, j))
    for level in range(max(-stack.nC, 1), stack.top + 1):
        nC = stack.nC + level
        mass = via_d(flows, stack, nC, j, shares_of_d(flows, stack, level))
        store(flows.to_d, place_of(stack.slot, nC, j), if_over(mass, cut))


@step
def split(flows: Flows, stack: Stack, nC: int, j: int, mass: Vector, chance: Vector) -> None:
    store(flows.to_c, j, mass * chance)
    store(flows.to_d, place_of(stack.slot, nC, j), mass * (1 - chance))


@step
def advance_row(
    chooser: Chooser, scratch: tuple[Flows, Rows], stack: Stack, level: int, span: Span, cut: float
) -> None:
    """Compute a level from `mixed` on. Unless scores settle its chances, all stays in `to_c`."""
    (flows, rows), nC, won = scratch, stack.nC + level, splat(0.0)
    shares = shares_of_d(flows, stack, level) if level else (0.0, 0.0)
    for j in range(span.mixed, span.right):
        mass, won = via_c(flows, level, j, won)
        mass = if_over(mass + via_d(flows, stack, nC, j, shares), cut)
        if stack.by_scores and level < stack.depth:
            split(flows, stack, nC, j, mass, scored_chance(chooser, rows, level, stack.sD, j))
        else:
            store(flows.to_c, j, mass)
    for j in range(span.right, span.hi):
        mass, won = via_c(flows, level, j, won)
        store(flows.to_c, j, if_over(mass, cut))


@step
def split_row(
    chooser: Chooser, scratch: tuple[Flows, Rows], stack: Stack, level: int, span: Span
) -> None:
    """These chances are dear, and their rounding follows the window, so that must be the row's."""
    (flows, rows), nC, (lo, hi, _) = scratch, stack.nC + level, span
    while lo < hi and not below(0.0, load(flows.to_c, lo)):
        lo += 1
    while lo < hi and not below(0.0, load(flows.to_c, hi - 1)):
        hi -= 1
    fill_chances(chooser, rows, level, (nC, stack.nD, stack.sD), lo, hi)
    for j in range(span.mixed, span.right):
        split(flows, stack, nC, j, load(flows.to_c, j), load(rows.chance, j))


@step
def is_empty(flows: Flows, stack: Stack, j: int, first: int, last: int) -> bool:
    """Whether a column of the stack's slot is zero from one level to another."""
    most = splat(0.0)
    for nC in range(max(stack.nC + first, 0), stack.nC + last + 1):
        most = maximum(most, load(flows.to_d, place_of(stack.slot, nC, j)))
    return not below(0.0, most)


@step
def trimmed(flows: Flows, stack: Stack, lo: int, hi: int, first: int, last: int) -> tuple[int, int]:
    while lo < hi and is_empty(flows, stack, lo, first, last):
        lo += 1
    while lo < hi and is_empty(flows, stack, hi - 1, first, last):
        hi -= 1
    return (lo, hi) if lo < hi else (NONE, 0)


@step
def advance_stack(
    chooser: Chooser,
    scratch: tuple[Flows, Rows],
    stack: Stack,
    source: Layer,
    given: Floats,
    cut: float,
) -> None:
    (flows, rows), (nC, nD, sD, depth, top, slot, _, _) = scratch, stack
    extent, other = flows.extents[sD + 1], flows.extents[sD]
    origin, first, last = source_window(source, nD, sD)
    fed = max(extent[1], other[1])
    lo, hi = min(first, extent[0], other[0]), max(last, fed)
    if lo >= hi:
        extent[2], extent[3] = NONE, 0
        return
    limit = min(hi + columns_for(top), columns_for(nC + top + 1))
    mixed, right = crossing_of(rows, sD, lo, limit)
    mixed, right, limit = (mixed, max(right, fed), limit) if mixed < hi else (hi, hi, hi)
    pad_sources(flows, stack, lo, right)
    for j in range(hi, right if nC >= 0 else 0):
        store(flows.to_d, place_of(slot, nC, j), splat(0.0))
    for j in range(lo, limit):
        store(flows.to_c, j, load(source.cells, origin + j) if first <= j < last else splat(0.0))
    for j in range(first, last if len(given) else 0):
        store(rows.chance, j, load(given, origin + j))

    for j in range(lo, mixed):
        advance_left(flows, stack, j, cut)
    for level in range(max(-nC, 0), top + 1 if mixed < limit else 0):
        if level and hi < limit and flows.to_c[np.uint64(hi * LANES - 1)]:
            hi += 1
        span = Span(mixed, min(right, hi), hi)
        advance_row(chooser, scratch, stack, level, span, cut)
        if level < depth and not stack.by_scores:
            split_row(chooser, scratch, stack, level, span)

    extent[0], extent[1] = trimmed(flows, stack, lo, min(right, hi), 0, min(top, depth - 1))
    if top == depth:
        for j in range(mixed, hi):
            store(flows.to_d, place_of(slot, nC + depth, j), load(flows.to_c, j))
        extent[2], extent[3] = trimmed(flows, stack, lo, hi, depth, depth)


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
