"""Unpack a whole pass of a design, for kernels that visit every row."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...arrays import Ints
from ...runtime.jit import kernel, step
from ...runtime.workers import Workers
from ..layouts import TwoArmDesign
from .coding import predict
from .decode import unpack_changes, unpack_patches
from .shape import DEPTH, EITHER, MAJOR, MINOR, WIDTH, Strip, strips_of

step(predict)


class Layers(NamedTuple):
    """The actions in the layers of one pass."""

    top: int
    #: By half, top - t, n and s: the switch point, or -1 - i if the row's list starts at i.
    switch: NDArray[np.int32]
    #: A list is (length, 0) and then that many (cell, action).
    lists: NDArray[np.int16]


def no_layers() -> Layers:
    return Layers(0, np.zeros((0, 0, 0, 0), np.int32), np.zeros((0, 2), np.int16))


@step
def block_in(layers: Layers, nC: int, nD: int) -> tuple[int, int, int]:
    """Where a block's rows are in `layers.switch`."""
    return min(int(nD > nC), len(layers.switch) - 1), layers.top - nC - nD, min(nC, nD)


@step
def action_at(layers: Layers, switch: int, cell: int) -> int:
    """The action in a cell of the row with this entry in `layers.switch`."""
    if switch >= 0:
        return MINOR if cell < switch else MAJOR
    low, high = -switch, -switch + layers.lists[-1 - switch, 0]
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if layers.lists[middle, 0] <= cell else (low, middle)
    return MINOR if low == -switch else int(layers.lists[low - 1, 1])


@step
def action_in(layers: Layers, switch: NDArray[np.int32], c_is_major: bool, sC: int, sD: int) -> int:
    """The code of the action in a state of the block with these entries in `layers.switch`."""
    if c_is_major:
        return action_at(layers, switch[np.uint64(sD)], sC)
    action = action_at(layers, switch[np.uint64(sC)], sD)
    return action if action == EITHER else EITHER - action


@step
def changes_between(layers: Layers, switch: int, size: int) -> tuple[int, int]:
    """A row of so many cells is MINOR before the first of these, and MAJOR from the second on."""
    if switch >= 0:
        return switch, switch
    last = layers.lists[-1 - switch + layers.lists[-1 - switch, 0]]
    return layers.lists[-switch, 0], last[0] if last[1] == MAJOR else size


@kernel
def expand_strip(
    strip: Strip,
    patches: NDArray[np.int32],
    changes: tuple[Ints, Ints, NDArray[np.uint8]],
    layers: Layers,
    free: int,
) -> None:
    half, top, first = strip
    for block in range(len(patches)):
        n = top // 2 - block
        for k in range(min(top - 2 * n + 1, DEPTH)):
            row = layers.switch[half, k, n]
            for across in range(WIDTH // DEPTH):
                patch, start = patches[block, across], first + across * DEPTH
                a, b, c, d = patch[0], patch[1], patch[2], patch[3]
                for i in range(DEPTH):
                    row[np.uint64(start + i)] = predict(a, b, c, d, i, k, top - k - n + 1)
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
            layers.lists[free, 0] = end - at
            for i in range(at, end):
                layers.lists[free + 1 + i - at, 0] = row[s] + offsets[i]
                layers.lists[free + 1 + i - at, 1] = actions[i]
            row[s], free = -1 - free, free + 1 + end - at
        at = end


def expanded(design: TwoArmDesign, tops: range, workers: Workers) -> Iterator[Layers]:
    """The passes that start at these layers. Each overwrites the one before."""
    blocks = max(tops) // 2 + 1
    switch = np.zeros((design.halves, DEPTH, blocks, blocks + WIDTH), np.int32)
    for top in tops:
        pieces = [design.read(strip) for strip in strips_of(top, design.halves)]
        starts = np.cumsum([0, *(2 * len(piece.changes) for piece in pieces)])
        layers = Layers(top, switch, np.empty((starts[-1], 2), np.int16))
        jobs = [
            (piece, layers, int(start)) for piece, start in zip(pieces, starts[:-1], strict=True)
        ]
        workers.run(
            lambda job: expand_strip(
                job[0].strip, unpack_patches(job[0]), unpack_changes(job[0]), *job[1:]
            ),
            jobs,
        )
        yield layers
