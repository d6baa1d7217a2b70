"""The exact three-arm design: the recursion on values, over every block that is kept.

    Q_k = p_k (1 + V[a success on k]) + (1 - p_k) V[a failure on k]        V = max_k Q_k

An arm is among the best if its Q is within 1e-13 of V for each subject left.
"""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from math import comb
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints
from ..evidence.lead import expected_maximum
from ..model import AnyProblem, ManyArmProblem, Solution, State
from ..runtime.jit import kernel, step
from ..runtime.machine import LATE_SPACE, PROCESS, fits, require_memory
from ..runtime.progress import Progress
from ..runtime.simd import (
    LANES,
    Vector,
    aligned_zeros,
    load_from,
    maximum,
    mix,
    one_if_below,
    store_from,
)
from ..runtime.workers import Workers
from ..store.blocks.shape import Masks, axes_of, encode_masks, layer_of
from .protocol import START_UP, TIE_TOLERANCE, Arrays, Estimate, Job, Solver

if TYPE_CHECKING:
    from ..store.writer import Writer

PAGE = 2**17  # cells in each page of a checkpoint
CELLS_AT_ONCE = 2**21
# Seconds on one core of the faster machine in docs/benchmarks.md.
PER_STATE, PER_STORED = 2.4e-9, 1.3e-9


class Blocks(NamedTuple):
    """A layer's blocks, with each one's arms in the order of its axes."""

    n: Ints
    priors: Floats  # by block, axis, and a or b
    starts: Ints
    children: Ints  # by block and the axis that is pulled: where the next block starts
    strides: Ints  # there, by block, the axis that is pulled and axis
    counts: Floats  # 0, 1, 2, ...
    tie: float


@step
def rows_after(
    blocks: Blocks, block: int, axis: int, s: tuple[int, int], later: Floats, spare: Floats
) -> tuple[int, int]:
    """Where the rows after a failure and a success on an axis start; negative if in `spare`."""
    stride = blocks.strides[block, axis]
    failure = blocks.children[block, axis] + s[0] * stride[1] + s[1] * stride[2]
    if stride[0] == 1:
        return failure, failure + stride[axis]
    size, start = blocks.n[block, 0] + 1, len(spare) // 2 * (axis - 1)
    for i in range(size):  # the pull has reordered the axes
        spare[start + i] = later[failure + i * stride[0]]
        spare[start + size + i] = later[failure + stride[axis] + i * stride[0]]
    return -1 - start, -1 - start - size


@step
def worth(rows: tuple[int, int], i: int, p: Vector, later: Floats, spare: Floats) -> Vector:
    if rows[0] < 0:
        return p + mix(load_from(spare, i - 1 - rows[0]), load_from(spare, i - 1 - rows[1]), p)
    return p + mix(load_from(later, rows[0] + i), load_from(later, rows[1] + i), p)


@kernel
def advance_blocks(
    blocks: Blocks, task: tuple[int, int], later: Floats, now: Floats, spare: Floats, masks: Masks
) -> None:
    """Fill some blocks' values and, if there is room for them, the masks of their best axes."""
    for block in range(*task):
        n, prior, at = blocks.n[block], blocks.priors[block], blocks.starts[block]
        inverse = 1 / (prior[0, 0] + prior[0, 1] + n[0])
        for s2 in range(n[2] + 1):
            p2 = (prior[2, 0] + s2) / (prior[2, 0] + prior[2, 1] + n[2])
            for s1 in range(n[1] + 1):
                p1 = (prior[1, 0] + s1) / (prior[1, 0] + prior[1, 1] + n[1])
                first = rows_after(blocks, block, 0, (s1, s2), later, spare)
                second = rows_after(blocks, block, 1, (s1, s2), later, spare)
                third = rows_after(blocks, block, 2, (s1, s2), later, spare)
                for i in range(0, n[0] + 1, LANES):
                    p0 = (prior[0, 0] + load_from(blocks.counts, i)) * inverse
                    q0 = worth(first, i, p0, later, spare)
                    q1, q2 = worth(second, i, p1, later, spare), worth(third, i, p2, later, spare)
                    best = maximum(q0, maximum(q1, q2))
                    store_from(now, at + i, best)
                    if len(masks):
                        near = best - blocks.tie
                        mask = one_if_below(near, q0) + 2 * one_if_below(near, q1)
                        mask = mask + 4 * one_if_below(near, q2)
                        store_from(masks, at + i - blocks.starts[task[0]], mask)
                at += n[0] + 1
        for cell in range(at, blocks.starts[block + 1] if len(masks) else 0):
            masks[cell - blocks.starts[task[0]]] = 7  # padding, so that no stored mask is ever 0


class ThreeArmSolver(Solver):
    """A layer at a time, in two arrays."""

    problem: ManyArmProblem

    @staticmethod
    def takes(problem: AnyProblem) -> bool:
        return len(problem.priors) == 3

    def __init__(self, problem: ManyArmProblem, start: State | None, precision: int) -> None:
        self.problem, self.top, self.action = problem, problem.horizon - 1, 0

    def estimate(self, job: Job) -> Estimate:
        horizon, share = self.problem.horizon, 1 / 5.5 if self.problem.symmetric else 1
        states, layer = share * comb(horizon + 5, 6), 8 * self._size(horizon)
        seconds = START_UP + states * (PER_STATE / job.threads + PER_STORED * job.stored)
        design = int(4e3 + 0.15 * share * horizon**4 + 0.0145 * states) * job.stored
        checkpoints = job.checkpoint_bytes(seconds, layer, design)
        memory = PROCESS + 2 * layer + min(layer // 2, job.threads * 2**25)  # the last is for masks
        return Estimate(seconds, memory, design, checkpoints, fits(memory, LATE_SPACE))

    def set_up(self, workers: Workers, progress: Progress) -> None:
        memory = self.estimate(Job(workers.threads)).memory_bytes
        require_memory("This solve", memory, "Lower the horizon.", LATE_SPACE)
        self.workers, self.progress = workers, progress
        size = self._size(self.problem.horizon) + PAGE
        self.values = aligned_zeros(size), aligned_zeros(size)  # the later layer, and the new one

    def begin(self) -> None:
        self.values = aligned_zeros(len(self.values[0])), self.values[1]

    def advance(self, stored: bool) -> Iterator[Masks | None]:
        blocks = self._blocks()
        cuts = np.arange(0, blocks.starts[-1] + CELLS_AT_ONCE, CELLS_AT_ONCE)
        edges = np.unique(np.searchsorted(blocks.starts[:-1], cuts))
        tasks = list(pairwise(edges.tolist()))
        yield from self.workers.map(partial(self._advance, blocks, stored), tasks)
        self.values, self.top = self.values[::-1], self.top - 1
        self.progress(1 - comb(self.top + 6, 6) / comb(self.problem.horizon + 5, 6))

    def solution(self) -> Solution:
        horizon, value = self.problem.horizon, float(self.values[0][0])
        regret = max(horizon * expected_maximum(*self.problem.priors) - value, 0.0)
        answer = value, value / horizon, regret
        return Solution(horizon, self.action, *answer, 0.0, arms=3, advantage=self._advantage())

    def _advantage(self) -> float:
        """From the values of layer 1, which the last advance has left in the spare array."""
        starts, _ = layer_of(1, self.problem.symmetric).locate(np.eye(3, dtype=int))
        p, later = np.array([a / (a + b) for a, b in self.problem.priors]), self.values[1]
        _, second, best = np.sort(p + mix(later[starts], later[starts + 1], p))
        return float(best - second) if self.action.bit_count() == 1 else 0.0

    def writer(self, draft: BinaryIO) -> "Writer":
        from ..store.blocks.file import BlockWriter

        return BlockWriter(draft, self.problem)

    def pages(self, saved: Arrays) -> list[NDArray[Any]]:
        size = self._size(int(saved["top"]) + 1)
        return [self.values[0][start : start + PAGE] for start in range(0, size, PAGE)]

    def _size(self, t: int) -> int:
        return int(layer_of(t, self.problem.symmetric).starts[-1])

    def _blocks(self) -> Blocks:
        problem = self.problem
        layer, later = (layer_of(t, problem.symmetric) for t in (self.top, self.top + 1))
        axes = axes_of(layer.n)
        children, strides = later.locate(layer.n[:, None] + np.eye(3, dtype=int)[axes])
        n = np.take_along_axis(layer.n, axes, 1)
        strides = np.take_along_axis(strides, axes[:, None], 2)
        priors, counts = np.array(problem.priors)[axes], np.arange(self.top + 2.0 * LANES)
        tie = TIE_TOLERANCE * (problem.horizon - self.top)
        return Blocks(n, priors, layer.starts, children, strides, counts, tie)

    def _advance(self, blocks: Blocks, stored: bool, task: tuple[int, int]) -> Masks | None:
        size = blocks.starts[task[1]] - blocks.starts[task[0]]
        masks = np.empty(size if stored or not self.top else 0, np.uint8)
        advance_blocks(blocks, task, *self.values, np.zeros(4 * len(blocks.counts)), masks)
        if not self.top:
            self.action = int(masks[0])
        return encode_masks(masks) if stored else None
