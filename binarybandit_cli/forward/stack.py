"""Carry the probability of one stack of rows through a stage.

A *stack* is one (nD, sD) in all the layers of a stage; its level k is layer t + k. The mass of a
row splits into a flow to C and a flow to D. Level k gathers the stack's own flow to C, and the
flows to D of the stacks (nD - 1, sD) and (nD - 1, sD - 1), all from level k - 1. So the flow to C
lives in a single row, and a stack's flows to D overwrite those of (nD - 1, sD) in their slot.

Each cell under the cut is dropped. So its mass does not depend on how the work is divided.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, record
from ..runtime.jit import step
from ..runtime.simd import (
    LANES,
    Vector,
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
from .chances import crossing_of, fill_chances, fill_thompson, scored_chance
from .chooser import LEVELS, Chooser, Range, RowScratch
from .layer import NONE, Layer, source_window
from .thompson import Levels

#: The columns of a stack's flows to D, and of its last level.
EXTENT = record("lo hi last_lo last_hi")
#: Each arm's probability of success after none, and its rise with each success.
RATES = record("c c_slope d d_slope", float)


class Flows(NamedTuple):
    """One thread's scratch. It spans every column, but only windows are touched."""

    to_c: Floats
    to_d: Floats  # see `place_of`. The last level holds the whole mass
    extents: NDArray[np.void]  # by sD + 1
    counts: Floats
    rates: NDArray[np.void]  # by level, on the way to it


class FlowStack(NamedTuple):
    nC: int  # at level 0; levels at which it is negative hold no row
    nD: int
    sD: int
    depth: int  # of the stage
    top: int  # the last level that is needed
    slot: int  # where its place in `to_d` starts
    before: int  # and that of sD - 1
    by_scores: bool  # its chances follow from the block's scores
    by_table: bool  # they are Thompson's, and found for all its levels at once
    reach: Range  # the cells that its block can fill, however the work is divided


class FlowSpan(NamedTuple):
    """Everyone gets D before the column `mixed`. From `right` on, none comes from D or gets it."""

    mixed: int
    right: int
    hi: int


@step
def place_of(slot: int, nC: int, j: int) -> int:
    """A stack's window is contiguous, and each row takes the place of the one with the same nC."""
    return slot + LEVELS * j + nC


@step
def shares_of_d(flows: Flows, stack: FlowStack, level: int) -> tuple[float, float]:
    """Of the flows to D from sD and from sD - 1, the shares that arrive."""
    base, slope = flows.rates[np.uint64(level)]["d"], flows.rates[1]["d_slope"]
    return (1 - slope * stack.sD) - base, slope * (stack.sD - 1) + base


@step
def via_d(flows: Flows, stack: FlowStack, nC: int, j: int, shares: tuple[float, float]) -> Vector:
    prefetch(flows.to_d, place_of(2 * stack.before - stack.slot, nC, j))  # for the next stack
    failure = load(flows.to_d, place_of(stack.slot, nC, j))
    return fused(failure, shares[0], shares[1] * load(flows.to_d, place_of(stack.before, nC, j)))


@step
def via_c(flows: Flows, level: int, j: int, won: Vector) -> tuple[Vector, Vector]:
    """Column j's mass and successes, given the successes of the column before."""
    rates = flows.rates[np.uint64(level)]
    flow, p = load(flows.to_c, j), fused(load(flows.counts, j), rates["c_slope"], rates["c"])
    return fused(flow, 1 - p, shift_back(won, flow * p)), flow * p


@step
def pad_sources(flows: Flows, stack: FlowStack, lo: int, hi: int) -> None:
    """Extend the flows that reach a stack with zeros, over these columns."""
    for slot, extent in (
        (stack.slot, flows.extents[stack.sD + 1]),
        (stack.before, flows.extents[stack.sD]),
    ):
        for start, stop in (
            (lo, min(extent["lo"], hi)),
            (max(extent["hi"], min(extent["lo"], hi)), hi),
        ):
            for j in range(start, stop):
                for nC in range(max(stack.nC + 1, 0), stack.nC + stack.top + 1):
                    store(flows.to_d, place_of(slot, nC, j), splat(0.0))


@step
def advance_left(flows: Flows, stack: FlowStack, j: int, cut: float) -> None:
    """Compute a column in which everyone gets D. Its levels are independent."""
    if stack.nC >= 0:
        store(flows.to_d, place_of(stack.slot, stack.nC, j), load(flows.to_c, j))
    for level in range(max(-stack.nC, 1), stack.top + 1):
        nC = stack.nC + level
        mass = via_d(flows, stack, nC, j, shares_of_d(flows, stack, level))
        store(flows.to_d, place_of(stack.slot, nC, j), if_over(mass, cut))


@step
def split(flows: Flows, stack: FlowStack, nC: int, j: int, mass: Vector, chance: Vector) -> None:
    store(flows.to_c, j, mass * chance)
    store(flows.to_d, place_of(stack.slot, nC, j), mass * (1 - chance))


@step
def advance_row(
    chooser: Chooser,
    scratch: tuple[Flows, RowScratch],
    stack: FlowStack,
    level: int,
    span: FlowSpan,
    cut: float,
) -> None:
    """Compute a level from `mixed` on. Unless its chances are at hand, all stays in `to_c`."""
    (flows, rows), nC, won = scratch, stack.nC + level, splat(0.0)
    shares = shares_of_d(flows, stack, level) if level else (0.0, 0.0)
    for j in range(span.mixed, span.right):
        mass, won = via_c(flows, level, j, won)
        mass = if_over(mass + via_d(flows, stack, nC, j, shares), cut)
        if stack.by_scores and level < stack.depth:
            split(flows, stack, nC, j, mass, scored_chance(chooser, rows, level, stack.sD, j))
        elif stack.by_table and level < stack.depth:
            split(flows, stack, nC, j, mass, load(rows.scores[0, np.uint64(level)], j))
        else:
            store(flows.to_c, j, mass)
    for j in range(span.right, span.hi):
        mass, won = via_c(flows, level, j, won)
        store(flows.to_c, j, if_over(mass, cut))


@step
def split_row(
    chooser: Chooser,
    scratch: tuple[Flows, RowScratch],
    stack: FlowStack,
    level: int,
    span: FlowSpan,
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
def is_empty(flows: Flows, stack: FlowStack, j: int, first: int, last: int) -> bool:
    """Whether a column of the stack's slot is zero from one level to another."""
    most = splat(0.0)
    for nC in range(max(stack.nC + first, 0), stack.nC + last + 1):
        most = maximum(most, load(flows.to_d, place_of(stack.slot, nC, j)))
    return not below(0.0, most)


@step
def trimmed(
    flows: Flows, stack: FlowStack, lo: int, hi: int, first: int, last: int
) -> tuple[int, int]:
    while lo < hi and is_empty(flows, stack, lo, first, last):
        lo += 1
    while lo < hi and is_empty(flows, stack, hi - 1, first, last):
        hi -= 1
    return (lo, hi) if lo < hi else (NONE, 0)


@step
def advance_stack(
    chooser: Chooser,
    scratch: tuple[Flows, RowScratch],
    stack: FlowStack,
    source: Layer,
    asked: Floats,
    cut: float,
) -> None:
    (flows, rows), (nC, nD, sD, depth, top, slot, _, _, _, _) = scratch, stack
    extent, other = flows.extents[sD + 1], flows.extents[sD]
    origin, first, last = source_window(source, nD, sD)
    fed = max(extent["hi"], other["hi"])
    lo, hi = min(first, extent["lo"], other["lo"]), max(last, fed)
    if lo >= hi:
        extent["last_lo"], extent["last_hi"] = NONE, 0
        return
    limit = min(hi + columns_for(top), columns_for(nC + top + 1))
    mixed, right = crossing_of(rows, sD, lo, limit)
    mixed, right, limit = (mixed, max(right, fed), limit) if mixed < hi else (hi, hi, hi)
    pad_sources(flows, stack, lo, right)
    for j in range(hi, right if nC >= 0 else 0):
        store(flows.to_d, place_of(slot, nC, j), splat(0.0))
    for j in range(lo, limit):
        store(flows.to_c, j, load(source.cells, origin + j) if first <= j < last else splat(0.0))
    for j in range(first, last if len(asked) else 0):
        store(rows.chance, j, load(asked, origin + j))
    if stack.by_table and nC + depth > 0:
        levels, columns = (max(-nC, 0), depth), (lo, hi + columns_for(depth))
        fill_thompson(chooser, rows, Levels(nC, nD, sD, levels, columns, stack.reach))

    for j in range(lo, mixed):
        advance_left(flows, stack, j, cut)
    for level in range(max(-nC, 0), top + 1 if mixed < limit else 0):
        if level and hi < limit and flows.to_c[np.uint64(hi * LANES - 1)]:
            hi += 1
        span = FlowSpan(mixed, min(right, hi), hi)
        advance_row(chooser, scratch, stack, level, span, cut)
        if level < depth and not (stack.by_scores or stack.by_table):
            split_row(chooser, scratch, stack, level, span)

    extent["lo"], extent["hi"] = trimmed(flows, stack, lo, min(right, hi), 0, min(top, depth - 1))
    if top == depth:
        for j in range(mixed, hi):
            store(flows.to_d, place_of(slot, nC + depth, j), load(flows.to_c, j))
        extent["last_lo"], extent["last_hi"] = trimmed(flows, stack, lo, hi, depth, depth)
