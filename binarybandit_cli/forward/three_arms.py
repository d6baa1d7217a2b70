"""Push a three-arm design forward, over the states that it can reach.

A design sees only the data. So whatever the rates, a state's probability is

    weight(x) · Π_k θ_k^s_k (1 - θ_k)^f_k

where the weight sums, over the paths to x, the chances of their allocations. One pass finds the
weights, and drops nothing. With equal priors they are symmetric, and a *folded* pass keeps only the
blocks with falling n, as the solver does.
"""

from collections.abc import Iterable
from functools import partial
from itertools import permutations
from math import comb
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints
from ..model import ManyArmProblem
from ..runtime.jit import kernel, step
from ..runtime.machine import LATE_SPACE, PROCESS, require_memory
from ..runtime.progress import Progress
from ..runtime.simd import LANES, below, columns_for, load, splat, store, trailing_zeros
from ..runtime.workers import Workers, runs_of
from ..store.blocks.shape import Masks, axes_of, layer_of

CELLS_AT_ONCE = 2**22
BYTES_PER_CELL = 3  # two layers' lists, if the design reaches a twentieth of the states, and masks

#: A state's successes on its block's axes, the mask of its best axes, and its weight.
REACHED = np.dtype([(x, np.uint16) for x in ("s0", "s1", "s2", "mask")] + [("weight", np.float64)])
SHARES = np.array([0, 1, 1, 1 / 2, 1, 1 / 2, 1 / 2, 1 / 3])  # of each best axis, by mask


class Reached(NamedTuple):
    """The states of a layer that the design can reach."""

    states: NDArray[Any]
    spans: Ints  # by block: its first state, and the one after its last
    pulling: Ints  # by block and axis: the states in which that axis is among the best


class Arrivals(NamedTuple):
    """How a layer's blocks are reached, by block and by the arm that was pulled."""

    spans: Ints  # of the block before; empty if the arm has no subject
    axes: Ints  # the arm's axis there
    strides: Ints  # here, of each axis there
    n: Ints  # by block and axis
    masks: Ints  # by block: its first cell in the design's layer


class Ends(NamedTuple):
    """How a trial ends."""

    successes: Floats  # the chance of each total
    pulls: Floats  # by arm, on average


@step
def gather(arrivals: Arrivals, block: int, before: NDArray[Any], cells: Floats) -> None:
    """Add up the weights of a block's cells."""
    for arm in range(3):
        axis, stride = arrivals.axes[block, arm], arrivals.strides[block, arm]
        by0, by1, by2, success = stride[0], stride[1], stride[2], stride[axis]
        for at in range(arrivals.spans[block, arm, 0], arrivals.spans[block, arm, 1]):
            state = before[np.uint64(at)]
            if state.mask >> axis & 1:
                cell = state.s0 * by0 + state.s1 * by1 + state.s2 * by2
                weight = state.weight * SHARES[state.mask]
                cells[np.uint64(cell)] += weight
                cells[np.uint64(cell + success)] += weight


@step
def collect(n: Ints, masks: Masks, cells: Floats, now: Reached, block: int, free: int) -> int:
    """Move a block's cells that have any weight into the list, and return its new length."""
    length, row, s1, s2, on0, on1, on2 = n[0] + 1, 0, 0, 0, 0, 0, 0
    for j in range(columns_for(length * (n[1] + 1) * (n[2] + 1))):
        lanes = below(0.0, load(cells, j))
        if not lanes:
            continue
        while lanes:
            cell = j * LANES + trailing_zeros(lanes)
            while cell >= row + length:
                row, s1, s2 = (row + length, s1 + 1, s2) if s1 < n[1] else (row + length, 0, s2 + 1)
            state = now.states[np.uint64(free)]
            state.s0, state.s1, state.s2, state.weight = cell - row, s1, s2, cells[np.uint64(cell)]
            mask = masks[np.uint64(cell >> 1)] >> 4 * (cell & 1) & 7 if len(masks) else 0
            state.mask, on0, on1, on2 = mask, on0 + mask % 2, on1 + mask // 2 % 2, on2 + mask // 4
            free, lanes = free + 1, lanes & lanes - 1
        store(cells, j, splat(0.0))
    now.pulling[block, 0], now.pulling[block, 1], now.pulling[block, 2] = on0, on1, on2
    return free


@kernel
def push_blocks(
    arrivals: Arrivals,
    task: tuple[int, int, int],
    before: NDArray[Any],
    masks: Masks,
    cells: Floats,
    now: Reached,
) -> None:
    """List the states of a run of blocks, from a free place on. `cells` is zero, and is left so."""
    first, stop, free = task
    for block in range(first, stop):
        gather(arrivals, block, before, cells)
        own = masks[arrivals.masks[block] // 2 :]
        now.spans[block, 0] = free
        now.spans[block, 1] = free = collect(arrivals.n[block], own, cells, now, block, free)


@kernel
def weigh_blocks(
    final: Reached, n: Ints, arms: Ints, tables: Floats, totals: Floats, masses: Floats
) -> None:
    """Add each state's probability to its block's mass, and to that of its total there."""
    for block in range(len(n)):
        by0, by1 = tables[arms[block, 0], n[block, 0]], tables[arms[block, 1], n[block, 1]]
        by2, total, mass = tables[arms[block, 2], n[block, 2]], totals[block], 0.0
        for at in range(final.spans[block, 0], final.spans[block, 1]):
            state = final.states[np.uint64(at)]
            chance = state.weight * by0[state.s0] * by1[state.s1] * by2[state.s2]
            total[state.s0 + state.s1 + state.s2] += chance
            mass += chance
        masses[block] += mass


def memory_for(problem: ManyArmProblem) -> int:
    return PROCESS + BYTES_PER_CELL * int(layer_of(problem.horizon, problem.symmetric).starts[-1])


def _arrivals(before: Reached, t: int, folded: bool, symmetric: bool) -> tuple[Arrivals, Ints]:
    """Into layer t, with the most states that each block can get."""
    layer, earlier = layer_of(t, folded), layer_of(t - 1, folded)
    pulled = layer.n > 0
    n = layer.n[:, None] - np.eye(3, dtype=int)
    n[~pulled] = earlier.n[0]
    numbers, axes = earlier.number_of(n), axes_of(n)
    axis = (axes == np.arange(3)[:, None]).argmax(axis=-1)
    masks, strides = layer_of(t, symmetric).locate(layer.n)
    strides = np.take_along_axis(strides[:, None], axes, 2)
    spans = before.spans[numbers] * pulled[..., None]
    arrivals = Arrivals(spans, axis, strides, -np.sort(-layer.n), masks)
    most = 2 * (before.pulling[numbers, axis] * pulled).sum(axis=1)
    return arrivals, np.minimum(most, np.diff(layer.starts))


def _start(masks: Masks) -> Reached:
    mask = int(masks[0]) & 7
    states = np.array([(0, 0, 0, mask, 1.0)], REACHED)
    return Reached(states, np.array([[0, 1]]), mask >> np.arange(3)[None] & 1)


def _push(
    arrivals: Arrivals, before: Reached, masks: Masks, now: Reached, task: tuple[int, int, int]
) -> None:
    cells = np.zeros((arrivals.n[task[0] : task[1]] + 1).prod(axis=1).max() + LANES)
    push_blocks(arrivals, task, before.states, masks, cells, now)


def final_weights(
    problem: ManyArmProblem,
    layers: Iterable[Masks],
    folded: bool,
    workers: Workers,
    progress: Progress,
) -> Reached:
    """From each layer's masks, two to a byte as in a file."""
    layers = iter(layers)
    now, forecast = _start(next(layers)), memory_for(problem) - PROCESS
    for t in range(1, problem.horizon + 1):
        before, masks = now, next(layers, np.empty(0, np.uint8))
        arrivals, most = _arrivals(before, t, folded, problem.symmetric)
        starts, sizes = np.append(0, most.cumsum()), np.diff(layer_of(t, folded).starts)
        if (size := starts[-1] * REACHED.itemsize) > forecast / 2:  # many ties
            require_memory("This evaluation", PROCESS + size, "Lower the horizon.", LATE_SPACE)
        spans, pulling = (np.empty((len(most), width), np.int64) for width in (2, 3))
        now = Reached(np.empty(starts[-1], REACHED), spans, pulling)
        tasks = [(a, b, int(starts[a])) for a, b in runs_of(sizes, sizes.sum() / CELLS_AT_ONCE)]
        workers.run(partial(_push, arrivals, before, masks, now), tasks)
        progress(comb(t + 6, 6) / comb(problem.horizon + 6, 6))
    return now


def ends_of(final: Reached, horizon: int, folded: bool, tables: Floats) -> Ends:
    """`tables` has the chance of any one order of an arm's outcomes, by arm, n and s."""
    n = layer_of(horizon, folded).n
    axes, ranked = axes_of(n), -np.sort(-n)
    totals, pulls = np.zeros((len(n), horizon + 1)), np.zeros(3)
    orders = np.array(list(permutations(range(3)) if folded else [range(3)]))
    share = 1 / (n[:, orders] == n[:, None]).all(axis=2).sum(axis=1)  # orders that give one block
    for order in orders:
        arms, masses = order[axes], np.zeros(len(n))
        weigh_blocks(final, ranked, arms, tables, totals, masses)
        pulls[order] += (masses * share) @ n
    return Ends(share @ totals, pulls)
