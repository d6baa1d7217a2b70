"""Push probability forward through several layers at a time: block by block, stack by stack."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..design import THOMPSON
from ..runtime.jit import kernel, step
from ..runtime.simd import LANES, aligned_zeros, columns_for, load, splat, store
from .chances import prepare_block
from .chooser import LEVELS, Chooser, Range, RowScratch, fewest_in
from .layer import NONE, Box, Layer, box_of, set_box, widened
from .outcomes import Outcomes
from .stack import EXTENT, RATES, Flows, FlowStack, advance_stack, place_of


class Portion(NamedTuple):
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
    return Flows(to_c, to_d, np.zeros(horizon + 3, EXTENT), counts, np.zeros(LEVELS, RATES))


@step
def rate(outcomes: Outcomes, arm: tuple[float, float], t: int, n: int) -> tuple[float, float]:
    """The probability of success after s successes, as an intercept and a slope."""
    a, b = arm
    if outcomes.fixed:
        return min(max(a + b * t, 0.0), 1.0), 0.0
    return a / (a + b + max(n, 0)), 1 / (a + b + max(n, 0))


@step
def set_rates(outcomes: Outcomes, flows: Flows, t: int, nD: int) -> None:
    """Level 0 is reached by a certain failure on C."""
    for level in range(1, LEVELS):
        rates, before = flows.rates[level], t + level - 1
        rates["c"], rates["c_slope"] = rate(outcomes, outcomes.c, before, before - nD)
        rates["d"], rates["d_slope"] = rate(outcomes, outcomes.d, before, nD - 1)


@step
def slot_of(portion: Portion, sD: int) -> int:
    return (sD + 1 - portion.row) * portion.stride


@step
def reach_of(source: Layer, nD: int, depth: int) -> Range:
    """The cells of a block's rows that can hold probability within so many layers."""
    box = Box(NONE, 0, NONE, 0)
    for before in range(max(nD - depth, 0), min(nD, source.t) + 1):
        box = widened(box, box_of(source.boxes[before]))
    return LANES * box.lo, LANES * box.hi + depth - 1


@step
def keep_block(flows: Flows, portion: Portion, target: Layer, nD: int, box: Box, free: int) -> int:
    """Copy the stacks' last levels to the target from a column on, and return the next free one."""
    target.boxes[nD]["start"] = free
    set_box(target.boxes[nD], box)
    for sD in range(box.r0, box.r1):
        lo, hi = flows.extents[sD + 1]["last_lo"], flows.extents[sD + 1]["last_hi"]
        for j in range(box.lo, box.hi):
            at = place_of(slot_of(portion, sD), target.t - nD, j)
            store(target.cells, free, load(flows.to_d, at) if lo <= j < hi else splat(0.0))
            free += 1
    return free


@kernel
def push(
    outcomes: Outcomes,
    chooser: Chooser,
    layers: tuple[Layer, Layer],
    asked: Floats,
    portion: Portion,
    scratch: tuple[Flows, RowScratch],
) -> None:
    """Fill a portion's blocks of the target.

    The blocks before them are computed as far as these need them, so no portion waits on another.
    """
    (source, target), (flows, rows), free = layers, scratch, portion.free
    depth, nothing = target.t - source.t, Box(NONE, 0, NONE, 0)
    ahead, scoring = nothing, chooser.rule.scoring
    for extent in flows.extents:
        extent["lo"], extent["hi"] = NONE, 0
    for nD in range(max(portion.first - depth, 0), portion.stop):
        box, ahead, final = ahead, nothing, nothing
        if nD <= source.t:
            box = widened(box, box_of(source.boxes[nD]))
        nC, top = source.t - nD, depth - max(portion.first - nD, 0)
        levels = max(-nC, 0), min(top + 1, depth)
        set_rates(outcomes, flows, source.t, nD)
        by_scores = prepare_block(chooser, rows, nC, nD, levels, box)
        by_table = scoring.kind == THOMPSON and fewest_in(chooser, nC, nD) >= scoring.burn_in
        reach = reach_of(source, nD, depth)
        for sD in range(box.r1 - 1, box.r0 - 1, -1):
            slots = slot_of(portion, sD), slot_of(portion, sD - 1)
            stack = FlowStack(
                nC, nD, sD, depth, top, slots[0], slots[1], by_scores, by_table, reach
            )
            advance_stack(chooser, scratch, stack, source, asked, outcomes.cut)
            extent = flows.extents[sD + 1]
            ahead = widened(ahead, Box(sD, sD + 2, extent["lo"], extent["hi"]))
            final = widened(final, Box(sD, sD + 1, extent["last_lo"], extent["last_hi"]))
        if top == depth and final.r1:
            free = keep_block(flows, portion, target, nD, final, free)
