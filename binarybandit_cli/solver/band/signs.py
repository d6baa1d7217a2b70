"""Turn the signs of a row's advantages into its switch point and its changes of action."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...arrays import Ints
from ...runtime.jit import step
from ...runtime.simd import LANES, Vector, below, trailing_zeros
from ...store.strips.shape import DEPTH, EITHER, MAJOR, MINOR
from .cells import Band, Cursor, Model, row_number


class Stack(NamedTuple):
    """The rows of one (nD, sD) in the layers of a pass. Level k has nC - k observations on C."""

    nC: int
    nD: int
    sD: int
    pD: float
    depth: int  # its last level
    slot: int  # in the scratch
    place: int  # of level 0 in the record, or negative if another strip records it


class Signs(NamedTuple):
    """A bit for each cell of a stretch of row, by level, as bytes and as 64-bit words."""

    negative: NDArray[np.uint8]
    positive: NDArray[np.uint8]
    negative_words: Ints
    positive_words: Ints


class Record(NamedTuple):
    """Where a strip's actions go: the arrays of `Actions`, with `switch` flat."""

    switch: NDArray[np.int16]
    changes: NDArray[Any]
    cursor: Cursor


def new_signs(levels: int, columns: int) -> Signs:
    words = np.zeros((2, levels, columns // 8 + 1), np.int64)
    return Signs(*words.view(np.uint8), *words)


@step
def note_signs(model: Model, signs: Signs, level: int, at: int, advantage: Vector) -> None:
    signs.negative[np.uint64(level), np.uint64(at)] = below(advantage, -model.tie)
    signs.positive[np.uint64(level), np.uint64(at)] = below(model.tie, advantage)


@step
def note_tie(signs: Signs, level: int, cell: int) -> None:
    others = ~(1 << cell % LANES)
    signs.negative[level, cell // LANES] &= others
    signs.positive[level, cell // LANES] &= others


@step
def add_change(record: Record, count: int, place: int, cell: int, action: int) -> None:
    change = record.changes[record.cursor.changes + count]
    change.place, change.cell, change.action = place, cell, action


@step
def place_at(stack: Stack, level: int) -> int:
    """In the record, or -1 if this strip and half do not hold the row."""
    return stack.place + level if stack.place >= 0 and stack.nC - level >= stack.nD else -1


@step
def record_switch(stack: Stack, level: int, cell: int, record: Record) -> None:
    place = place_at(stack, level)
    if place >= 0:
        record.switch[np.uint64(place)] = cell


@step
def single_switch(signs: Signs, level: int, cells: int) -> tuple[int, int]:
    """For under 64 cells: those before the first that is not D, and 0 if all the rest are C."""
    count = min(trailing_zeros(~signs.negative_words[np.uint64(level), 0]), cells)
    return count, ((1 << cells) - (1 << count)) & ~signs.positive_words[np.uint64(level), 0]


@step
def note_switch(model: Model, signs: Signs, stack: Stack, lo: int, hi: int, band: Band) -> None:
    """Narrow the changes of action in the row just kept, so that the next pass need not."""
    nC, window = stack.nC - DEPTH, band.rows[row_number(stack.nD, stack.sD)]
    first, last = min(lo * LANES, nC + 1), min(hi * LANES, nC + 1)
    if hi - lo < 8 and nC - stack.nD != model.twin_n:
        count, irregular = single_switch(signs, DEPTH, last - first)
        first, last = first + count, last if irregular else first + count
    window.first, window.last = first, last


@step
def record_row(
    model: Model, signs: Signs, stack: Stack, level: int, lo: int, hi: int, record: Record
) -> tuple[int, int]:
    """Record a row that is D before column lo and C from column hi on.

    Returns its first cell that is not D, and the cell from which all are C.
    """
    nC = stack.nC - level
    start, stop = min(lo * LANES, nC + 1), min(hi * LANES, nC + 1)
    place = place_at(stack, level)
    if nC - stack.nD == model.twin_n and start <= stack.sD + model.twin_s < stop:
        note_tie(signs, level, stack.sD + model.twin_s - start)  # however rounding fell

    count, action, first, last = 0, MINOR, stop, stop
    for word in range((stop - start + 63) // 64):
        negative, positive = signs.negative_words[level, word], signs.positive_words[level, word]
        changed = negative ^ (negative << 1 | (action == MINOR))
        changed |= positive ^ (positive << 1 | (action == MAJOR))
        while changed:
            bit = trailing_zeros(changed)
            cell = start + 64 * word + bit
            if cell >= stop:
                break
            action = EITHER - (negative >> bit & 1) - 2 * (positive >> bit & 1)
            add_change(record, count, place, cell, action)
            count, first, last = count + 1, min(first, cell), cell
            changed &= changed - 1
    if action != MAJOR:
        last = stop
        if stop <= nC:
            add_change(record, count, place, stop, MAJOR)
            count += 1
    if place >= 0:
        record.switch[place] = first
        if first != last:
            record.cursor.changes += count
    return first, last


@step
def record_levels(
    model: Model, signs: Signs, stack: Stack, lo: int, hi: int, record: Record
) -> tuple[int, int]:
    """Record the levels after 0 and before DEPTH, and return the widest of their bounds."""
    levels, start = min(stack.depth + 1, DEPTH), lo * LANES
    first, last, lead = stack.nC + 1, 0, stack.nC - stack.nD
    if hi - lo < 8 and lead >= DEPTH and not 0 < lead - model.twin_n < DEPTH:
        # Nearly every stack: each row's signs fit one word, and read D...D C...C.
        irregular = 0
        for level in range(1, levels):
            cells = min(hi * LANES, stack.nC - level + 1) - start
            count, others = single_switch(signs, level, cells)
            irregular |= others
            first, last = min(first, start + count), max(last, start + count)
            if stack.place >= 0:
                record.switch[np.uint64(stack.place + level)] = start + count
        if not irregular:
            return first, last
    for level in range(1, levels):
        bounds = record_row(model, signs, stack, level, lo, hi, record)
        first, last = min(first, bounds[0]), max(last, bounds[1])
    return first, last
