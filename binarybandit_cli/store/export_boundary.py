"""Write out the decision boundary as CSV: a line wherever the preferred arm switches.

Fix a block and sD, and let sC rise from 0. The arm is D until a line says otherwise.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..arrays import Ints
from ..model import Action
from ..runtime.jit import kernel, step
from ..runtime.progress import Progress, between, unwatched
from ..runtime.workers import Workers
from .export_csv import layer_range
from .reader import DesignFile
from .strips.expand import PassActions, action_in, block_in, changes_between, expanded
from .strips.file import of_two_arms
from .strips.shape import DEPTH, MAJOR, MINOR, tops_of

HEADER = b"t,nC,nD,sD,sC,arm\n"
ROWS_AT_ONCE = 2**17
BITS = 16  # of each of nD, sD, sC and the action in a key, which sorts as its line does
LONGEST = 48  # bytes of a line, with the eight that writing it may overrun


@step
def note(keys: Ints, count: int, nD: int, sD: int, sC: int, action: int) -> int:
    if count < len(keys):
        keys[np.uint64(count)] = ((nD << BITS | sD) << BITS | sC) << BITS | action
    return count + 1


@step
def along_rows(layers: PassActions, nC: int, nD: int, keys: Ints, count: int) -> int:
    """Where C is the major arm, the switches are the ones that are stored."""
    rows = layers.switch[block_in(layers, nC, nD)]
    for sD in range(nD + 1):
        if 0 <= rows[sD] <= nC:
            count = note(keys, count, nD, sD, rows[sD], MAJOR)
        action, first = MINOR, -rows[sD]
        for at in range(first, first + layers.lists[first - 1].cell if first > 0 else first):
            change = layers.lists[at]
            if change.action != action and change.cell <= nC:
                count, action = note(keys, count, nD, sD, change.cell, change.action), change.action
    return count


@step
def across_rows(layers: PassActions, nC: int, nD: int, keys: Ints, count: int) -> int:
    """Where D is, they are the cells in which a stored row differs from the one before."""
    rows, before = layers.switch[block_in(layers, nC, nD)], (0, 0)
    for sC in range(nC + 1):
        switch = int(rows[sC])
        now = (switch, switch) if switch >= 0 else changes_between(layers, switch, nD + 1)
        for sD in range(min(before[0], now[0]), min(max(before[1], now[1]), nD + 1)):
            action = action_in(layers, rows, False, sC, sD)
            if action != (action_in(layers, rows, False, sC - 1, sD) if sC else Action.D.value):
                count = note(keys, count, nD, sD, sC, action)
        before = now
    return count


@kernel
def list_switches(layers: PassActions, t: int, first: int, stop: int, keys: Ints) -> int:
    """Count those of the blocks with first <= nD < stop, and list as many as there is room for."""
    count = 0
    for nD in range(first, stop):
        if 2 * nD <= t:
            count = along_rows(layers, t - nD, nD, keys, count)
        else:
            count = across_rows(layers, t - nD, nD, keys, count)
    return count


@step
def put(out: NDArray[np.uint8], at: int, word: int) -> int:
    """A word holds up to seven letters, and then their number."""
    for i in range(8):
        out[np.uint64(at) + np.uint64(i)] = word >> 8 * i
    return at + (word >> 56)


@kernel
def write_lines(t: int, keys: Ints, numerals: Ints, arms: Ints, out: NDArray[np.uint8]) -> int:
    at, field = 0, 2**BITS - 1
    for key in keys:
        nD, sD, sC = key >> 3 * BITS, key >> 2 * BITS & field, key >> BITS & field
        at = put(out, put(out, put(out, at, numerals[t]), numerals[t - nD]), numerals[nD])
        at = put(out, put(out, put(out, at, numerals[sD]), numerals[sC]), arms[key & field])
    return at


def _words(texts: list[str]) -> Ints:
    return np.array([int.from_bytes(x.encode(), "little") | len(x) << 56 for x in texts])


def _lines(layers: PassActions, words: tuple[Ints, Ints], job: tuple[int, int, int]) -> bytes:
    keys = np.empty(2 * ROWS_AT_ONCE, np.int64)
    while (count := list_switches(layers, *job, keys)) > len(keys):
        keys = np.empty(count, np.int64)
    keys, out = keys[:count], np.empty(count * LONGEST, np.uint8)
    keys.sort(kind="stable")  # which is quick, since they are nearly in order
    return out[: write_lines(job[0], keys, *words, out)].tobytes()


def _rows_in(t: int) -> int:
    return (t + 1) * (t + 2) // 2


def boundary_bytes(design: DesignFile, layers: tuple[int, int] | None) -> int:
    """Roughly: most rows switch once."""
    chosen = layer_range(of_two_arms(design), layers)
    return sum(_rows_in(t) * (7 + len(str(t)) + 4 * len(str(t // 4))) for t in chosen)


def export_boundary(
    design: DesignFile,
    layers: tuple[int, int] | None = None,
    threads: int | None = None,
    progress: Progress = unwatched,
) -> Iterator[bytes]:
    """The switch points of the layers from first to last, by t, nD, sD and sC, as CSV in parts."""
    plain = of_two_arms(design)
    chosen, done = layer_range(plain, layers), 0
    total, horizon = sum(map(_rows_in, chosen)), plain.problem.horizon
    numerals = _words([f"{count}," for count in range(horizon)])
    words = numerals, _words(["", *(f"{action.arm}\n" for action in Action)])
    last, first = ((horizon - 1 - t) // DEPTH for t in (chosen[0], chosen[-1]))
    yield HEADER
    with Workers(threads) as workers:
        for actions in expanded(plain, tops_of(horizon)[first : last + 1][::-1], workers):
            here = [t for t in chosen if 0 <= actions.top - t < DEPTH]
            jobs = [
                (t, nD, min(nD + blocks, t + 1))
                for t in here
                for blocks in [1 + ROWS_AT_ONCE // (t + 1)]
                for nD in range(0, t + 1, blocks)
            ]
            before, done = done, done + sum(map(_rows_in, here))
            stage = between(progress, before / total, done / total)
            yield from workers.map(partial(_lines, actions, words), jobs, stage)
