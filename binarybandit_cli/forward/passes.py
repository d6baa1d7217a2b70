"""Schedule the forward pass: stages from the first layer on, with blocks across threads."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import pairwise, product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..arrays import Floats, Ints
from ..designs.sources import Source
from ..model import Prior, State
from ..runtime.machine import (
    PROCESS,
    THREAD_SPACE,
    address_space,
    available_memory,
    fits,
    require_memory,
)
from ..runtime.progress import Progress
from ..runtime.simd import LANES, aligned_zeros, columns_for
from ..runtime.workers import Workers, thread_count
from .chances import LEVELS, new_rows
from .law import Law
from .layer import NONE, Layer, batches_of, live_blocks, live_states
from .push import Nature, Task, new_flows, push, stride_for
from .stages import Stage, memory_for_stages, stages_of

ROW_COLUMNS = 25  # as dear as a row's set-up
TASK_COLUMNS = 2**21  # of a layer, so that a task ends soon after an interrupt
PILOT_BYTES = 200e6  # of the layer at which a forecast's pilot stops


def _cut(horizon: int) -> float:
    """Small enough that all the cells dropped add up to far less than 1e-10."""
    return min(1e-10 / horizon**3, 1e-19)


def at_theta(horizon: int, theta: tuple[float, float], drift: float) -> Nature:
    step = drift / max(horizon - 1, 1)
    return Nature(True, (theta[0], step), (theta[1], step), _cut(horizon))


def over_priors(horizon: int, prior_c: Prior, prior_d: Prior) -> Nature:
    return Nature(False, (prior_c.a, prior_c.b), (prior_d.a, prior_d.b), _cut(horizon))


def for_reweighting(horizon: int) -> Nature:
    """Uniform priors, with a cut that stays safe when a state's weight is multiplied."""
    return Nature(False, (1.0, 1.0), (1.0, 1.0), _cut(horizon) / 1e5)


def _block_bytes(nature: Nature, t: int) -> Floats:
    """Of each block of a layer, if it is live: out to nine standard deviations at a fixed theta."""
    n, widths = np.arange(t + 1.0), []
    for theta, step in nature.c, nature.d:
        variance = 0.25 if step else theta * (1 - theta)
        widths.append(np.minimum(n, 18 * np.sqrt(n * variance) + 24) if nature.fixed else n)
    return np.asarray(8 * (widths[0][::-1] + LANES) * (widths[1] + 1))


def _memory(source: Source, layer: float, block: float) -> float:
    """That of a pass whose largest layer and block take so many bytes."""
    layers, scratch = 3 if source.spec.rule else 2, thread_count(None) * LEVELS * block
    return PROCESS + memory_for_stages(source) + layers * layer + scratch


def _reach(source: Source, nature: Nature, workers: Workers) -> dict[int, slice]:
    """By layer, the blocks that a design reaches when outcomes are as one-sided as can be.

    Sure outcomes leave one state in a block, so these passes cost little.
    """
    horizon = source.problem.horizon
    live: defaultdict[int, list[int]] = defaultdict(list)
    for c, d in product((0.0, 1.0), repeat=2):
        sure = Nature(True, (c, 0.0), (d, 0.0), nature.cut * horizon**2)
        for layer in ForwardPass(source, sure, workers).layers():
            live[layer.t] += np.flatnonzero(layer.boxes[:, 2])[[0, -1]].tolist()
    return {t: slice(min(blocks), max(blocks) + 1) for t, blocks in live.items()}


def _likely_memory(source: Source, nature: Nature, workers: Workers) -> float:
    """Count the blocks within the design's reach, as full as a pilot finds them early on."""
    reach = _reach(source, nature, workers)
    sizes = {t: _block_bytes(nature, t)[blocks].sum() for t, blocks in reach.items()}
    horizon, enough = source.problem.horizon, min(PILOT_BYTES, available_memory() / 16)
    for layer in ForwardPass(source, nature, workers).layers():
        _, r0, r1, lo, hi = layer.boxes.T
        blocks = 8 * LANES * (r1 - r0) * (hi - lo)
        if blocks.sum() > enough or 2 * layer.t > horizon:
            break
    fill = blocks.sum() / sizes[layer.t]
    widest = _block_bytes(nature, horizon).max() / _block_bytes(nature, layer.t).max()
    return _memory(source, fill * max(sizes.values()), widest * blocks.max())


def memory_for(source: Source, nature: Nature, reserved: float = 0) -> float:
    """As if every block were live and full. If that may not fit, what is likely."""
    blocks = _block_bytes(nature, source.problem.horizon)
    most = _memory(source, blocks.sum(), blocks.max())
    if fits(most, reserved) or not fits(_memory(source, 0, 0), reserved):
        return most
    if source.name == "optimal" and not source.stored:
        held_back = source.problem.min_per_arm or source.problem.randomize < 1
        if not held_back or not fits(most / 10):  # then it is not worth a solve to know more
            return most
    with ExitStack() as stack:
        ready = source if source.stored else stack.enter_context(source.solved(None))
        return _likely_memory(ready, nature, stack.enter_context(Workers()))


def require_room(source: Source, nature: Nature) -> None:
    remedy = "Lower the horizon" + ("." if nature.fixed else ", or give one theta and no tests.")
    reserved = thread_count(None) * THREAD_SPACE
    size = memory_for(source, nature, reserved)
    require_memory(f"Evaluating {source.spec.label}", size, remedy, reserved)


def bounds_after(layer: Layer, depth: int) -> tuple[Ints, Ints, Ints]:
    """The first row, and the most rows and columns, of each block up to `depth` layers on."""
    padded = np.zeros((len(layer.boxes) + 2 * depth, 5), np.int64)
    padded[depth:-depth] = layer.boxes
    padded[padded[:, 2] == 0, 1::2] = NONE
    near = sliding_window_view(padded, depth + 1, axis=0)
    (r0, lo), (r1, hi) = near[:, 1::2].min(axis=2).T, near[:, 2::2].max(axis=2).T
    nD = np.arange(len(near))
    rows = np.minimum(r1 + depth, nD + 1) - r0
    columns = np.minimum(hi + 2 * columns_for(depth), (layer.t + depth - nD) // LANES + 1) - lo
    return r0, np.maximum(rows, 0), np.maximum(columns, 0)


class ForwardPass:
    def __init__(self, source: Source, nature: Nature, workers: Workers) -> None:
        self.source, self.nature, self.workers = source, nature, workers
        self.horizon, self._local = source.problem.horizon, threading.local()
        self._chances = aligned_zeros(0)

    def run(self, progress: Progress) -> Law:
        for layer in self.layers():
            progress((layer.t / self.horizon) ** (3.3 if self.nature.fixed else 4))
        return Law(layer)

    def layers(self) -> Iterator[Layer]:
        """The layer after each stage. The next stage starts from whatever it then holds."""
        horizon, spare = self.horizon, aligned_zeros(0)
        layer = Layer(0, aligned_zeros(LANES), np.array([[0, 0, 1, 0, 1]]))
        layer.cells[0] = 1
        for stage in stages_of(self.source, self.workers):
            firsts, rows, columns = bounds_after(layer, stage.depth)
            bounds = rows * columns
            if len(spare) < (size := LANES * int(bounds.sum())):
                del spare
                growth = min((horizon / (stage.t + stage.depth)) ** 3, 4)
                spare = aligned_zeros(int(size * (growth if address_space() > 128 * size else 1)))
            target = Layer(layer.t + stage.depth, spare, np.zeros((len(bounds), 5), np.int64))
            task = partial(self._push, stage, (layer, target), self._given(layer))
            self.workers.run(task, list(self._tasks(firsts, rows, columns, stage.depth)))
            layer, spare = target, layer.cells
            yield layer

    def _tasks(
        self, firsts: Ints, rows: Ints, columns: Ints, depth: int
    ) -> Iterator[tuple[Task, int]]:
        """Runs of blocks with equal work, and their slots. Few, as each repeats the last's end."""
        starts = np.cumsum(np.append(0, rows * columns))
        work = np.cumsum(np.append(0, rows * (columns + ROW_COLUMNS)))
        count = max(self.workers.threads * (2 if depth > 1 else 8), starts[-1] // TASK_COLUMNS)
        count = min(count, 1 + starts[-1] * depth // 500)
        edges = np.searchsorted(work, np.linspace(0, work[-1], count + 1)).tolist()
        for first, stop in pairwise(edges):
            if rows[first:stop].any():
                way = slice(max(first - depth, 0), stop)
                low, high = firsts[way].min(), (firsts + rows)[way][rows[way] > 0].max()
                stride = stride_for(int(columns[way].max()))
                yield Task(first, stop, int(starts[first]), int(low), stride), int(high - low) + 2

    def _given(self, layer: Layer) -> Floats:
        """A user's rule in the live states, laid out as the layer's cells are."""
        if not self.source.spec.rule:
            return np.empty(0)
        if len(self._chances) < len(layer.cells):
            self._chances = aligned_zeros(len(layer.cells))

        def ask(batch: Ints) -> None:
            counts, places = live_states(layer, batch)
            self._chances[places] = self.source.spec.chances(counts, self.horizon)

        self.workers.run(ask, batches_of(layer))
        return self._chances

    def _push(
        self, stage: Stage, layers: tuple[Layer, Layer], given: Floats, job: tuple[Task, int]
    ) -> None:
        (task, slots), local = job, self._local
        if not hasattr(local, "rows"):
            pulls = self.source.named.pulls(self.horizon) if self.source.named else 0
            local.rows, local.columns = new_rows(self.horizon, pulls), 0
        if local.columns < slots * task.stride:
            local.columns = 2 * slots * task.stride
            local.flows = new_flows(self.horizon, local.columns)
        push(self.nature, stage.chooser, layers, given, task, (local.flows, local.rows))


def can_reach(source: Source, state: State, workers: Workers) -> bool:
    """Whether a final state is possible, however improbable: each stage starts from 0s and 1s."""
    source = replace(source, named=source.named and source.named.evened())
    nature = Nature(True, (0.5, 0.0), (0.5, 0.0), cut=1e-290)  # just over the floor of weights
    for layer in ForwardPass(source, nature, workers).layers():
        for block in Law(layer).blocks():
            on_c = (block.sC <= state.sC) & (block.nC - block.sC <= state.fC)
            on_d = (block.sD <= state.sD) & (block.nD - block.sD <= state.fD)
            block.mass[:] = (block.mass > 0) & on_c & on_d[:, None]
            if not block.mass.any():
                layer.boxes[block.nD] = 0
        if not live_blocks(layer):
            return False
    return True
