"""The backward recursion on the advantage, DEPTH layers at a time.

With P the probability that the preferred arm is given, split an advantage as

    upper = max(P Δ, (1 - P) Δ)        lower = Δ - upper

Then Δ = E_C[upper] + E_D[lower] over the next layer (docs/method.md). A *stack* is one (nD, sD) in
all the layers of a pass; its level k is layer t - k. Level k needs the uppers of the stack's own
level k - 1, and the lowers of level k - 1 in the stacks (nD + 1, sD) and (nD + 1, sD + 1). So
uppers live in a single row, and a stack's lowers overwrite those of (nD + 1, sD) in their slot.
"""

from typing import NamedTuple

import numpy as np

from ..jit import kernel, step
from ..policy import DEPTH, WIDTH
from ..vector import LANES, Vector, load, maximum, prefetch, shift, store
from .band import (
    CHANGES,
    FREE,
    Band,
    Floats,
    Ints,
    Model,
    N,
    S,
    closed_form,
    columns_for,
    keep_row,
    lanes_over,
    mean_of_d,
    page_is_full,
    window_of,
)
from .pool import aligned_zeros
from .signs import Record, Signs, new_signs, note_signs, note_tie, read_signs

LEVELS = DEPTH + 1


class Scratch(NamedTuple):
    """One thread's rows. They span every column, but only windows are touched."""

    upper: Floats
    lower: Floats  # see `origin_of`
    stride: int  # between slots
    extents: Ints  # by slot: the columns lo to hi that it holds, and the first that is not all D
    signs: Signs


class Stack(NamedTuple):
    slot: int
    nC: int  # at level 0
    pD: float
    depth: int  # its last level


class Span(NamedTuple):
    """The columns to compute. Only lowers matter before `mixed`, and only uppers from `plain`."""

    lo: int
    mixed: int
    plain: int
    hi: int


def new_scratch(horizon: int) -> Scratch:
    columns, slots = columns_for(horizon) + 1, min(WIDTH + DEPTH, horizon) + 1
    stride = LEVELS * columns + horizon | 1  # odd, so that slots spread over the cache's sets
    upper, lower = aligned_zeros(columns * LANES), aligned_zeros(slots * stride * LANES)
    return Scratch(upper, lower, stride, np.zeros((slots, 3), np.int64), new_signs(LEVELS, columns))


@step
def changes_per_stack(t: int) -> int:
    return DEPTH * (t + 2)


@step
def origin_of(scratch: Scratch, slot: int, nC: int) -> int:
    """The lowers of a row's column j are at this origin + LEVELS * j.

    A stack's window is thus contiguous, and a row takes the place of the one with the same nC.
    """
    return slot * scratch.stride + nC


@step
def mix(failure: Vector, success: Vector, p: Vector) -> Vector:
    return failure + p * (success - failure)


@step
def split(model: Model, scratch: Scratch, origin: int, j: int, advantage: Vector) -> None:
    upper = maximum(model.randomize * advantage, (1 - model.randomize) * advantage)
    store(scratch.upper, j, upper)
    store(scratch.lower, origin + LEVELS * j, advantage - upper)


@step
def load_row(model: Model, scratch: Scratch, stack: Stack, source: Band, window) -> None:
    """Set level 0 of a stack, within the source row's window."""
    start, lo, hi = window
    origin = origin_of(scratch, stack.slot, stack.nC)
    for j in range(lo, hi):
        advantage = closed_form(model, stack.nC, stack.pD, j) + load(source.cells, start + j)
        split(model, scratch, origin, j, advantage)
        note_signs(model, scratch.signs, 0, j - lo, advantage)


@step
def span_of(model: Model, scratch: Scratch, stack: Stack, lo, hi, first, last) -> Span:
    """Where any level can leave the closed form, given level 0's window and changes of action."""
    mixed, plain = max(first - stack.depth, 0) // LANES, columns_for(last)
    if stack.depth:
        for slot in range(stack.slot, stack.slot + 2):
            lo = min(lo, scratch.extents[slot, 0])
            plain = max(plain, scratch.extents[slot, 1])
            mixed = min(mixed, scratch.extents[slot, 2])
    hi = max(hi, plain)
    if model.randomize < 1:  # no sign stops an excess from spreading
        lo = max(lo - columns_for(stack.depth), 0)
        return Span(lo, lo, hi, hi)
    return Span(min(lo, mixed), mixed, plain, hi)


@step
def pad_source(model: Model, scratch: Scratch, stack: Stack, slot: int, pD: float, span: Span):
    """Extend a source's lowers over the span, with the closed form."""
    lo, hi = scratch.extents[slot, 0], scratch.extents[slot, 1]
    for j in range(span.lo, lo):
        for nC in range(stack.nC - stack.depth, stack.nC):
            lower = model.randomize * closed_form(model, nC, pD, j)
            store(scratch.lower, origin_of(scratch, slot, nC) + LEVELS * j, lower)
    for j in range(hi, span.plain):
        for nC in range(stack.nC - stack.depth, stack.nC):
            lower = (1 - model.randomize) * closed_form(model, nC, pD, j)
            store(scratch.lower, origin_of(scratch, slot, nC) + LEVELS * j, lower)


@step
def mean_over_d(scratch: Scratch, stack: Stack, at: int) -> Vector:
    return mix(load(scratch.lower, at), load(scratch.lower, at + scratch.stride), stack.pD)


@step
def advance_row(model: Model, scratch: Scratch, stack: Stack, span: Span, level: int) -> None:
    nC = stack.nC - level
    origin = origin_of(scratch, stack.slot, nC)
    upper, inverse = scratch.upper, model.inverse[np.uint64(nC)]
    right = model.randomize * closed_form(model, nC + 1, stack.pD, span.hi)
    for j in range(span.hi - 1, span.plain - 1, -1):
        here = load(upper, j)
        store(upper, j, mix(here, shift(here, right), load(model.alpha, j) * inverse))
        right = here
    for j in range(span.plain - 1, span.mixed - 1, -1):
        here = load(upper, j)
        via_c = mix(here, shift(here, right), load(model.alpha, j) * inverse)
        via_d = mean_over_d(scratch, stack, origin + LEVELS * j)
        split(model, scratch, origin, j, via_c + via_d)
        note_signs(model, scratch.signs, level, j - span.mixed, via_c + via_d)
        right = here


@step
def advance_left(scratch: Scratch, stack: Stack, span: Span) -> None:
    """Where every upper is zero, levels do not depend on each other."""
    for j in range(span.lo, span.mixed):
        top = origin_of(scratch, stack.slot, stack.nC) + LEVELS * j
        for at in range(top - stack.depth, top):
            store(scratch.lower, at, mean_over_d(scratch, stack, at))


@step
def is_closed_form(model: Model, scratch: Scratch, stack: Stack, j: int, share: float) -> bool:
    """Whether column j's lowers are this share of the closed form at every level."""
    for nC in range(stack.nC - min(stack.depth, DEPTH - 1), stack.nC + 1):
        lower = load(scratch.lower, origin_of(scratch, stack.slot, nC) + LEVELS * j)
        if lanes_over(lower - share * closed_form(model, nC, stack.pD, j), model.cut):
            return False
    return True


@step
def trim(model: Model, scratch: Scratch, stack: Stack, span: Span, first: int, last: int) -> None:
    """Note the columns in which later stacks must read this one's lowers."""
    lo, hi = span.lo, span.plain if model.randomize < 1 else columns_for(last)
    while lo < first // LANES and is_closed_form(model, scratch, stack, lo, model.randomize):
        lo += 1
    while hi > columns_for(last) and is_closed_form(
        model, scratch, stack, hi - 1, 1 - model.randomize
    ):
        hi -= 1
    extent = scratch.extents[stack.slot]
    extent[0], extent[1], extent[2] = lo, hi, first // LANES


@step
def gather_excess(model: Model, scratch: Scratch, stack: Stack, span: Span) -> None:
    """Write the excess at the last level over the uppers."""
    nC = stack.nC - DEPTH
    origin = origin_of(scratch, stack.slot, nC)
    for j in range(span.lo, span.hi):
        excess = 0.0 - closed_form(model, nC, stack.pD, j)
        if j >= span.mixed:
            excess = excess + load(scratch.upper, j)
        if j < span.plain:
            excess = excess + load(scratch.lower, origin + LEVELS * j)
        store(scratch.upper, j, excess)


@step
def record_row(model, scratch, stack, nD, sD, level, lo, hi, record, place) -> tuple[int, int]:
    nC = stack.nC - level
    if nC - nD == model.twin_n and lo * LANES <= sD + model.twin_s < hi * LANES:
        note_tie(scratch.signs, level, sD + model.twin_s - lo * LANES)
    place = place + level if place >= 0 and nC >= nD else -1
    return read_signs(scratch.signs, level, lo * LANES, hi * LANES, nC + 1, record, place)


@step
def advance_stack(model, scratch, stack, nD, sD, source, record, place) -> Span:
    window = window_of(source, nD, sD)
    _, lo, hi = window
    load_row(model, scratch, stack, source, window)
    first, last = record_row(model, scratch, stack, nD, sD, 0, lo, hi, record, place)
    span = span_of(model, scratch, stack, lo, hi, first, last)
    origin = origin_of(scratch, stack.slot, stack.nC)
    for j in range(span.lo, lo):
        split(model, scratch, origin, j, closed_form(model, stack.nC, stack.pD, j))
    for j in range(hi, span.hi):
        split(model, scratch, origin, j, closed_form(model, stack.nC, stack.pD, j))
    for success in range(2 if stack.depth else 0):
        pD = mean_of_d(model, nD + 1, sD + success)
        pad_source(model, scratch, stack, stack.slot + success, pD, span)
    ahead, free, stride = window[0] + hi, record.cursor[FREE], (hi - lo) // DEPTH + 1
    for level in range(1, stack.depth + 1):
        for j in range(stride * (level - 1), stride * level):
            prefetch(source.cells, ahead + j)
            prefetch(source.cells, free + j)
        advance_row(model, scratch, stack, span, level)
    advance_left(scratch, stack, span)
    for level in range(1, min(stack.depth + 1, DEPTH)):
        start, stop = record_row(
            model, scratch, stack, nD, sD, level, span.mixed, span.plain, record, place
        )
        first, last = min(first, start), max(last, stop)
    trim(model, scratch, stack, span, first, last)
    return span


@kernel
def sweep(
    model: Model, source: Band, target: Band, first: int, scratch: Scratch, record: Record
) -> bool:
    """Carry the rows with first <= sD < first + WIDTH from the source layer to the target."""
    t, cursor = source.t, record.cursor
    last = min((t + DEPTH) // 2, t)
    for nD in range(cursor[N], first - 1, -1):
        for sD in range(cursor[S], min(first + WIDTH + DEPTH, nD + 1)):
            if page_is_full(target, cursor) or len(record.changes) - cursor[
                CHANGES
            ] < changes_per_stack(t):
                cursor[N], cursor[S] = nD, sD
                return False
            slot = sD - first
            depth = min(DEPTH, t - nD, (t + DEPTH) // 2 - nD, WIDTH + DEPTH - 1 - slot)
            stack = Stack(slot, t - nD, mean_of_d(model, nD, sD), depth)
            place = ((t // 2 - nD) * WIDTH + slot) * DEPTH if slot < WIDTH else -1
            span = advance_stack(model, scratch, stack, nD, sD, source, record, place)
            if depth == DEPTH:
                gather_excess(model, scratch, stack, span)
                keep_row(model, target, nD, sD, scratch.upper, span.lo, span.hi, cursor)
        cursor[S] = first
    return True
