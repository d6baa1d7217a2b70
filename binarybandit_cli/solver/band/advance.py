"""Carry a strip through a pass, a stack at a time, over only the columns that can matter."""

from ...runtime.jit import kernel, step
from ...runtime.simd import LANES, Vector, columns_for, load, prefetch, store
from ...store.strips.shape import DEPTH, WIDTH, place_in_strip
from .cells import (
    Band,
    Model,
    Window,
    closed_form,
    excess_at,
    keep_row,
    lanes_over,
    mean_of_d,
    page_is_full,
    row_number,
    switches_of,
    window_of,
)
from .signs import Record, Stack, note_signs, note_switch, record_levels, record_row, record_switch
from .stack import (
    Scratch,
    Span,
    add_c_term,
    both_terms,
    place_of,
    put_d_term,
    read_signs,
    spread_left,
    upper_of,
)

step(place_in_strip)

GROUP = DEPTH // 2  # a pass starts this many blocks lower than the last, so their groups agree


@step
def changes_per_stack(t: int) -> int:
    return DEPTH * (t + 2)


@step
def advantage_at(model: Model, stack: Stack, source: Band, window: Window, j: int) -> Vector:
    return closed_form(model, stack.nC, stack.pD, j) + excess_at(source, window, j)


@step
def record_source(
    model: Model, scratch: Scratch, stack: Stack, source: Band, record: Record
) -> tuple[int, int]:
    """Record level 0, whose signs need reading only if it has more than one change of action."""
    first, last = switches_of(source, stack.nD, stack.sD)
    if first == last:
        record_switch(stack, 0, first, record)
        return first, last
    window, lo, hi = window_of(source, stack.nD, stack.sD), first // LANES, columns_for(last)
    for j in range(lo, hi):
        note_signs(model, scratch.signs, 0, j - lo, advantage_at(model, stack, source, window, j))
    return record_row(model, scratch.signs, stack, 0, lo, hi, record)


@step
def span_of(
    model: Model, scratch: Scratch, stack: Stack, window: Window, first: int, last: int
) -> Span:
    """Where any level can leave the closed form, given level 0's window and changes of action.

    Each level can move a change of action one cell to the left. Without randomisation, `mixed`
    follows that as it happens.
    """
    (_, lo, hi), reach = window, columns_for(stack.depth)
    farthest, right = max(first - stack.depth, 0) // LANES, columns_for(last)
    mixed = farthest if model.odds else first // LANES
    if stack.depth:
        for slot in range(stack.slot, stack.slot + 2):
            extent = scratch.extents[slot]
            lo, mixed = min(lo, extent.lo), min(mixed, extent.mixed)
            hi, right = max(hi, extent.hi), max(right, extent.right)
    hi = max(hi, right)
    if model.odds:  # no sign stops an excess from spreading
        lo = lo - reach
    elif stack.depth < min(DEPTH, stack.nC):  # only its lowers are wanted, unlike the start's
        hi = min(hi, right + reach)
    return Span(max(min(lo, mixed - reach), 0), mixed, right, hi)


@step
def load_stack(
    model: Model, scratch: Scratch, stack: Stack, source: Band, window: Window, span: Span
) -> None:
    """Set level 0."""
    lo, hi = both_terms(model, span)
    for j in range(span.lo, hi):
        advantage = advantage_at(model, stack, source, window, j)
        store(scratch.slots, place_of(scratch, stack.slot, stack.nC, j), advantage)
    for j in range(max(lo - columns_for(DEPTH), span.lo), span.hi):
        store(scratch.upper, j, upper_of(model, advantage_at(model, stack, source, window, j)))


@step
def pad_source(model: Model, scratch: Scratch, stack: Stack, success: int, span: Span) -> None:
    """Extend the stack that follows an outcome on D over the span, as far as its lowers go."""
    slot, pD = stack.slot + success, mean_of_d(model, stack.nD + 1, stack.sD + success)
    left = span.lo, scratch.extents[slot].lo, 1.0
    right = scratch.extents[slot].hi, both_terms(model, span)[1], 1.0 * (model.odds > 0)
    for lo, hi, counts in left, right:
        for j in range(lo, hi):
            for nC in range(stack.nC - stack.depth, stack.nC):
                advantage = counts * closed_form(model, nC, pD, j)
                store(scratch.slots, place_of(scratch, slot, nC, j), advantage)


@step
def is_closed_form(model: Model, scratch: Scratch, stack: Stack, j: int) -> bool:
    """Whether column j is the closed form at every level."""
    for nC in range(stack.nC - min(stack.depth, DEPTH - 1), stack.nC + 1):
        advantage = load(scratch.slots, place_of(scratch, stack.slot, nC, j))
        if lanes_over(advantage - closed_form(model, nC, stack.pD, j), model.cut):
            return False
    return True


@step
def trim(model: Model, scratch: Scratch, stack: Stack, span: Span, first: int, last: int) -> None:
    """Note the columns in which later stacks must read this one's lowers."""
    mixed, right = first // LANES, columns_for(last)
    lo, hi = span.lo, span.hi if model.odds else right
    while lo < mixed and is_closed_form(model, scratch, stack, lo):
        lo += 1
    while hi > right and is_closed_form(model, scratch, stack, hi - 1):
        hi -= 1
    extent = scratch.extents[stack.slot]
    extent.lo, extent.mixed, extent.right, extent.hi = lo, mixed, right, hi


@step
def gather_excess(model: Model, scratch: Scratch, stack: Stack, span: Span) -> None:
    """Write the excess at the last level over the uppers."""
    nC, hi = stack.nC - DEPTH, both_terms(model, span)[1]
    for j in range(span.lo, hi):
        advantage = load(scratch.slots, place_of(scratch, stack.slot, nC, j))
        store(scratch.upper, j, advantage - closed_form(model, nC, stack.pD, j))
    for j in range(hi, span.hi):
        store(scratch.upper, j, load(scratch.upper, j) - closed_form(model, nC, stack.pD, j))


@step
def gather_start(model: Model, scratch: Scratch, stack: Stack, span: Span) -> None:
    """Write the advantage in the starting state, which is this stack's last, over the uppers."""
    advantage = closed_form(model, 0, stack.pD, 0)
    if span.lo == 0 < both_terms(model, span)[1]:
        advantage = load(scratch.slots, place_of(scratch, stack.slot, 0, 0))
    elif span.lo == 0 < span.hi:
        advantage = load(scratch.upper, 0)
    store(scratch.upper, 0, advantage)


@step
def advance_stack(
    model: Model, scratch: Scratch, stack: Stack, source: Band, record: Record
) -> Span:
    window = window_of(source, stack.nD, stack.sD)
    first, last = record_source(model, scratch, stack, source, record)
    span = span_of(model, scratch, stack, window, first, last)
    load_stack(model, scratch, stack, source, window, span)
    for success in range(2 if stack.depth else 0):
        pad_source(model, scratch, stack, success, span)

    # While this stack computes, memory delivers the next one's row and the place for this one's.
    ahead, free = window[0] + window[2], record.cursor.free
    words = 3 * row_number(stack.nD, stack.sD + LANES)  # a WINDOW has three
    prefetch(source.rows["start"], words // LANES)
    put_d_term(model, scratch, stack, span.lo, span.mixed, True)
    put_d_term(model, scratch, stack, span.mixed, both_terms(model, span)[1], False)
    for level in range(1, stack.depth + 1):
        for j in range(2):
            prefetch(source.cells, ahead + 2 * (level - 1) + j)
            prefetch(source.cells, free + 2 * (level - 1) + j)
        if not model.odds:
            span = spread_left(scratch, span)
        add_c_term(model, scratch, stack, span, level)
    read_signs(model, scratch, stack, span)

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
                note_switch(model, scratch.signs, stack, span.mixed, span.right, target)
            elif depth == t:
                gather_start(model, scratch, stack, span)
        cursor.step = 0
    return True
