"""The backward recursion on the advantage, DEPTH layers at a time.

With P the probability that the preferred arm is given, split an advantage Δ into

    upper = max(P Δ, (1 - P) Δ)        lower = Δ - upper

Then Δ = E_C[upper] + E_D[lower] over the next layer (docs/method.md). A *stack* is one (nD, sD) in
all the layers of a pass; its level k is layer t - k. Level k needs the uppers of the stack's own
level k - 1, and the lowers of level k - 1 in the stacks (nD + 1, sD) and (nD + 1, sD + 1). So
uppers live in a single row, and a stack's lowers overwrite those of (nD + 1, sD) in their slot.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats
from ...runtime.jit import kernel, step
from ...runtime.simd import (
    LANES,
    Vector,
    aligned_zeros,
    columns_for,
    load,
    maximum,
    mix,
    prefetch,
    shift,
    store,
)
from ...store.strips.shape import DEPTH, WIDTH, place_in_strip
from .cells import (
    Band,
    Model,
    closed_form,
    keep_row,
    lanes_over,
    mean_of_d,
    page_is_full,
    row_number,
    window_of,
)
from .signs import Record, Signs, Stack, new_signs, note_signs, record_levels, record_row

step(place_in_strip)

LEVELS = DEPTH + 1
GROUP = DEPTH // 2  # a pass starts this many blocks lower than the last, so their groups agree

#: The columns lo to hi that a slot holds, and the first that is not all D.
EXTENT = np.dtype([("lo", np.int64), ("hi", np.int64), ("mixed", np.int64)])


class Scratch(NamedTuple):
    """One thread's rows. They span every column, but only windows are touched."""

    upper: Floats
    lower: Floats  # see `place_of`
    stride: int  # between slots
    extents: NDArray[Any]  # an EXTENT for each slot
    signs: Signs


class Span(NamedTuple):
    """The columns to compute. Only lowers matter before `mixed`, and only uppers from `right`."""

    lo: int
    mixed: int
    right: int
    hi: int


def new_scratch(horizon: int) -> Scratch:
    columns, slots = columns_for(horizon) + 1, min(WIDTH + DEPTH, horizon) + 1
    stride = LEVELS * columns + horizon | 1  # odd, so that slots spread over the cache's sets
    upper, lower = aligned_zeros(columns * LANES), aligned_zeros(slots * stride * LANES)
    return Scratch(upper, lower, stride, np.zeros(slots, EXTENT), new_signs(LEVELS, columns))


@step
def changes_per_stack(t: int) -> int:
    return DEPTH * (t + 2)


@step
def place_of(scratch: Scratch, slot: int, nC: int, j: int) -> int:
    """Where a row's column j has its lowers.

    A stack's window is contiguous, and each row takes the place of the one with the same nC.
    """
    return slot * scratch.stride + LEVELS * j + nC


@step
def split(model: Model, scratch: Scratch, slot: int, nC: int, j: int, advantage: Vector) -> None:
    upper = maximum(model.randomize * advantage, (1 - model.randomize) * advantage)
    store(scratch.upper, j, upper)
    store(scratch.lower, place_of(scratch, slot, nC, j), advantage - upper)


@step
def load_stack(model: Model, scratch: Scratch, stack: Stack, source: Band) -> tuple[int, int]:
    """Set level 0 within the source row's window, and return that."""
    origin, lo, hi = window_of(source, stack.nD, stack.sD)
    for j in range(lo, hi):
        advantage = closed_form(model, stack.nC, stack.pD, j) + load(source.cells, origin + j)
        split(model, scratch, stack.slot, stack.nC, j, advantage)
        note_signs(model, scratch.signs, 0, j - lo, advantage)
    return lo, hi


@step
def span_of(
    model: Model, scratch: Scratch, stack: Stack, lo: int, hi: int, first: int, last: int
) -> Span:
    """Where any level can leave the closed form, given level 0's window and changes of action."""
    mixed, right = max(first - stack.depth, 0) // LANES, columns_for(last)
    if stack.depth:
        for slot in range(stack.slot, stack.slot + 2):
            lo = min(lo, scratch.extents[slot].lo)
            right = max(right, scratch.extents[slot].hi)
            mixed = min(mixed, scratch.extents[slot].mixed)
    hi = max(hi, right)
    if model.randomize < 1:  # no sign stops an excess from spreading
        lo = max(lo - columns_for(stack.depth), 0)
        return Span(lo, lo, hi, hi)
    return Span(min(lo, mixed), mixed, right, hi)


@step
def pad_stack(model: Model, scratch: Scratch, stack: Stack, lo: int, hi: int) -> None:
    """Set level 0 to the closed form in these columns."""
    for j in range(lo, hi):
        split(model, scratch, stack.slot, stack.nC, j, closed_form(model, stack.nC, stack.pD, j))


@step
def pad_source(model: Model, scratch: Scratch, stack: Stack, success: int, span: Span) -> None:
    """Extend the lowers of the stack that follows an outcome on D over the span."""
    slot, pD = stack.slot + success, mean_of_d(model, stack.nD + 1, stack.sD + success)
    left = span.lo, scratch.extents[slot].lo, model.randomize
    right = scratch.extents[slot].hi, span.right, 1 - model.randomize
    for lo, hi, share in left, right:
        for j in range(lo, hi):
            for nC in range(stack.nC - stack.depth, stack.nC):
                lower = share * closed_form(model, nC, pD, j)
                store(scratch.lower, place_of(scratch, slot, nC, j), lower)


@step
def mean_over_d(scratch: Scratch, stack: Stack, nC: int, j: int) -> Vector:
    failure = load(scratch.lower, place_of(scratch, stack.slot, nC, j))
    success = load(scratch.lower, place_of(scratch, stack.slot + 1, nC, j))
    return mix(failure, success, stack.pD)


@step
def advance_row(model: Model, scratch: Scratch, stack: Stack, span: Span, level: int) -> None:
    """Compute a level from `mixed` on, right to left, so that each upper is loaded once."""
    nC = stack.nC - level
    inverse = model.inverse[np.uint64(nC)]
    beyond = model.randomize * closed_form(model, nC + 1, stack.pD, span.hi)
    for j in range(span.hi - 1, span.right - 1, -1):
        here = load(scratch.upper, j)
        store(scratch.upper, j, mix(here, shift(here, beyond), load(model.alpha, j) * inverse))
        beyond = here
    for j in range(span.right - 1, span.mixed - 1, -1):
        here = load(scratch.upper, j)
        via_c = load(model.alpha, j) * inverse * (shift(here, beyond) - here)
        advantage = here + mean_over_d(scratch, stack, nC, j) + via_c
        split(model, scratch, stack.slot, nC, j, advantage)
        note_signs(model, scratch.signs, level, j - span.mixed, advantage)
        beyond = here


@step
def advance_left(scratch: Scratch, stack: Stack, j: int) -> None:
    """Compute a column before `mixed`. Its uppers are zero, so its levels are independent."""
    for nC in range(stack.nC - stack.depth, stack.nC):
        lower = mean_over_d(scratch, stack, nC, j)
        store(scratch.lower, place_of(scratch, stack.slot, nC, j), lower)


@step
def is_closed_form(model: Model, scratch: Scratch, stack: Stack, j: int, share: float) -> bool:
    """Whether column j's lowers are this share of the closed form at every level."""
    for nC in range(stack.nC - min(stack.depth, DEPTH - 1), stack.nC + 1):
        lower = load(scratch.lower, place_of(scratch, stack.slot, nC, j))
        if lanes_over(lower - share * closed_form(model, nC, stack.pD, j), model.cut):
            return False
    return True


@step
def trim(model: Model, scratch: Scratch, stack: Stack, span: Span, first: int, last: int) -> None:
    """Note the columns in which later stacks must read this one's lowers."""
    P, mixed, right = model.randomize, first // LANES, columns_for(last)
    lo, hi = span.lo, span.right if P < 1 else right
    while lo < mixed and is_closed_form(model, scratch, stack, lo, P):
        lo += 1
    while hi > right and is_closed_form(model, scratch, stack, hi - 1, 1 - P):
        hi -= 1
    extent = scratch.extents[stack.slot]
    extent.lo, extent.hi, extent.mixed = lo, hi, mixed


@step
def gather_excess(model: Model, scratch: Scratch, stack: Stack, span: Span) -> None:
    """Write the excess at the last level over the uppers."""
    nC = stack.nC - DEPTH
    for j in range(span.lo, span.hi):
        excess = 0.0 - closed_form(model, nC, stack.pD, j)
        if j >= span.mixed:
            excess = excess + load(scratch.upper, j)
        if j < span.right:
            excess = excess + load(scratch.lower, place_of(scratch, stack.slot, nC, j))
        store(scratch.upper, j, excess)


@step
def gather_start(model: Model, scratch: Scratch, stack: Stack, span: Span) -> None:
    """Write the advantage in the starting state, which is this stack's last, over the uppers."""
    advantage = closed_form(model, 0, stack.pD, 0)
    if span.lo == 0 < span.hi:
        advantage = load(scratch.upper, 0)
        if span.right:
            advantage = advantage + load(scratch.lower, place_of(scratch, stack.slot, 0, 0))
    store(scratch.upper, 0, advantage)


@step
def advance_stack(
    model: Model, scratch: Scratch, stack: Stack, source: Band, record: Record
) -> Span:
    lo, hi = load_stack(model, scratch, stack, source)
    first, last = record_row(model, scratch.signs, stack, 0, lo, hi, record)
    span = span_of(model, scratch, stack, lo, hi, first, last)
    pad_stack(model, scratch, stack, span.lo, lo)
    pad_stack(model, scratch, stack, hi, span.hi)
    for success in range(2 if stack.depth else 0):
        pad_source(model, scratch, stack, success, span)

    # While this stack computes, memory delivers the next one's row and the place for this one's.
    ahead, free = window_of(source, stack.nD, stack.sD)[0] + hi, record.cursor.free
    words = 3 * row_number(stack.nD, stack.sD + LANES)  # a WINDOW has three
    prefetch(source.rows["start"], words // LANES)
    for level in range(1, stack.depth + 1):
        for j in range(2):
            prefetch(source.cells, ahead + 2 * (level - 1) + j)
            prefetch(source.cells, free + 2 * (level - 1) + j)
        advance_row(model, scratch, stack, span, level)
        if span.lo + level <= span.mixed:  # this waits on memory while the row waits on arithmetic
            advance_left(scratch, stack, span.lo + level - 1)
    for j in range(span.lo + stack.depth, span.mixed):
        advance_left(scratch, stack, j)

    start, stop = record_levels(model, scratch.signs, stack, span.mixed, span.right, record)
    trim(model, scratch, stack, span, min(first, start), max(last, stop))
    return span


@kernel
def advance_strip(
    model: Model, source: Band, target: Band, first: int, scratch: Scratch, record: Record
) -> bool:
    """Carry the rows with first <= sD < first + WIDTH from the source layer to the target.

    The next DEPTH values of sD are computed as far as these need them, so none waits on another.
    A GROUP of blocks advances together, each a row behind the last, while its sources are in cache.
    """
    t, cursor = source.t, record.cursor
    for group in range(cursor.nD, first - 1, -GROUP):
        for turn in range(cursor.step, GROUP * min(WIDTH + DEPTH + GROUP, group - first + 1)):
            spare = len(record.changes) - cursor.changes
            if page_is_full(target, cursor) or spare < changes_per_stack(t):
                cursor.nD, cursor.step = group, turn
                return False
            nD, slot = group - turn % GROUP, turn // GROUP - turn % GROUP
            if not 0 <= slot < WIDTH + DEPTH:
                continue
            sD = first + slot
            depth = min(DEPTH, t - nD, (t + DEPTH) // 2 - nD, WIDTH + DEPTH - 1 - slot)
            place = place_in_strip(t, nD, slot) if slot < WIDTH else -1
            stack = Stack(t - nD, nD, sD, mean_of_d(model, nD, sD), depth, slot, place)
            span = advance_stack(model, scratch, stack, source, record)
            if depth == DEPTH:
                gather_excess(model, scratch, stack, span)
                keep_row(model, target, nD, sD, scratch.upper, span.lo, span.hi, cursor)
            elif depth == t:
                gather_start(model, scratch, stack, span)
        cursor.step = 0
    return True
