"""Unpack a whole pass of a design, for kernels that visit every row."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...runtime.jit import kernel, step
from ...runtime.workers import Workers
from .coding import PATCHES_ACROSS, Changes, Patch, Piece, predict
from .file import TwoArmDesign
from .shape import DEPTH, EITHER, MAJOR, MINOR, WIDTH, Strip, strips_of

step(predict)

IN_LIST = np.dtype([("cell", np.int16), ("action", np.int16)])


class PassActions(NamedTuple):
    """The actions in the layers of one pass."""

    top: int
    #: By half, top - t, n and s: the switch point, or -1 - i if the row's list starts at i.
    switch: NDArray[np.int32]
    #: A list is a record whose `cell` is its length, and then that many changes.
    lists: NDArray[Any]


def no_actions() -> PassActions:
    return PassActions(0, np.zeros((0, 0, 0, 0), np.int32), np.zeros(0, IN_LIST))


@step
def block_in(layers: PassActions, nC: int, nD: int) -> tuple[int, int, int]:
    """Where a block's rows are in `layers.switch`."""
    return min(int(nD > nC), len(layers.switch) - 1), layers.top - nC - nD, min(nC, nD)


@step
def action_at(layers: PassActions, switch: int, cell: int) -> int:
    """The action in a cell of the row with this entry in `layers.switch`."""
    if switch >= 0:
        return MINOR if cell < switch else MAJOR
    low, high = -switch, -switch + layers.lists[-1 - switch].cell
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if layers.lists[middle].cell <= cell else (low, middle)
    return MINOR if low == -switch else int(layers.lists[low - 1].action)


@step
def action_in(
    layers: PassActions, switch: NDArray[np.int32], c_is_major: bool, sC: int, sD: int
) -> int:
    """The code of the action in a state of the block with these entries in `layers.switch`."""
    if c_is_major:
        return action_at(layers, switch[np.uint64(sD)], sC)
    action = action_at(layers, switch[np.uint64(sC)], sD)
    return action if action == EITHER else EITHER - action


@step
def changes_between(layers: PassActions, switch: int, size: int) -> tuple[int, int]:
    """A listed row of so many cells is MINOR before the first, and MAJOR from the second on."""
    last = layers.lists[-1 - switch + layers.lists[-1 - switch].cell]
    return layers.lists[-switch].cell, last.cell if last.action == MAJOR else size


@kernel
def expand_strip(
    strip: Strip, patches: NDArray[np.int32], changes: Changes, layers: PassActions, free: int
) -> None:
    half, top, first = strip
    for block in range(len(patches)):
        n = top // 2 - block
        for k in range(min(top - 2 * n + 1, DEPTH)):
            row = layers.switch[half, k, n]
            for across in range(PATCHES_ACROSS):
                level, by_row, by_layer, twist = patches[block, across]
                patch, start = Patch(level, by_row, by_layer, twist), first + across * DEPTH
                for i in range(DEPTH):
                    row[np.uint64(start + i)] = predict(patch, i, k, top - k - n + 1)
    places, offsets, actions = changes
    at = 0
    while at < len(places):
        place, end = places[at], at + 1
        while end < len(places) and places[end] == place:
            end += 1
        line, k = divmod(place, DEPTH)
        row, s = layers.switch[half, k, top // 2 - line // WIDTH], first + line % WIDTH
        if end == at + 1 and actions[at] == MAJOR:
            row[s] += offsets[at]
        else:
            layers.lists[free].cell = end - at
            for i in range(at, end):
                layers.lists[free + 1 + i - at].cell = row[s] + offsets[i]
                layers.lists[free + 1 + i - at].action = actions[i]
            row[s], free = -1 - free, free + 1 + end - at
        at = end


def _expand(layers: PassActions, job: tuple[Piece, int]) -> None:
    piece, free = job
    expand_strip(piece.strip, piece.unpack_patches(), piece.unpack_changes(), layers, free)


def expanded(design: TwoArmDesign, tops: range, workers: Workers) -> Iterator[PassActions]:
    """The passes that start at these layers. Each overwrites the one before."""
    blocks = max(tops) // 2 + 1
    switch = np.zeros((design.halves, DEPTH, blocks, blocks + WIDTH), np.int32)
    for top in tops:
        pieces = [design.read(strip) for strip in strips_of(top, design.halves)]
        starts = np.cumsum([0, *(2 * len(piece.changes) for piece in pieces)])
        layers = PassActions(top, switch, np.empty(starts[-1], IN_LIST))
        workers.run(partial(_expand, layers), list(zip(pieces, starts.tolist(), strict=False)))
        yield layers
