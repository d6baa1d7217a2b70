"""Turn the signs of a row's advantages into its switch point and its changes of action."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..jit import step
from ..policy import EITHER, MAJOR, MINOR
from ..vector import LANES, Vector, below, trailing_zeros
from .band import CHANGES, Ints, Model


class Signs(NamedTuple):
    """A bit for each cell of a stretch of row, by level, as bytes and as 64-bit words."""

    negative: NDArray[np.uint8]
    positive: NDArray[np.uint8]
    negative_words: Ints
    positive_words: Ints


class Record(NamedTuple):
    """Where a strip's actions go: the arrays of `policy.Actions`, with `switch` flat."""

    switch: NDArray[np.int16]
    changes: NDArray[np.int32]
    cursor: Ints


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
    at = record.cursor[CHANGES] + count
    record.changes[at, 0], record.changes[at, 1], record.changes[at, 2] = place, cell, action


@step
def read_signs(
    signs: Signs, level: int, start: int, stop: int, size: int, record: Record, place: int
) -> tuple[int, int]:
    """Record a row of `size` cells that is D before `start` and C from `stop` on.

    A negative place records nothing. Returns the tightest such start and stop.
    """
    start, stop = min(start, size), min(stop, size)
    if stop - start < 64:  # nearly every row: a short stretch that reads D...D C...C
        negative = signs.negative_words[np.uint64(level), 0]
        count = min(trailing_zeros(~negative), stop - start)
        rest = (1 << stop - start) - (1 << count)
        if signs.positive_words[np.uint64(level), 0] & rest == rest:
            if place >= 0:
                record.switch[np.uint64(place)] = start + count
            return start + count, start + count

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
        if stop < size:
            add_change(record, count, place, stop, MAJOR)
            count += 1
    if place >= 0:
        record.switch[place] = first
        if first != last:
            record.cursor[CHANGES] += count
    return first, last
