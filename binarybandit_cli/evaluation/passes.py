"""Schedule the forward pass: stages from the first layer on, with blocks across threads."""

import threading
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..arrays import Floats, Ints
from ..designs.sources import Source
from ..machine import require_memory
from ..model import Prior, State
from ..vector import LANES, aligned_zeros, columns_for
from ..workers import Progress, Workers
from .chances import new_rows
from .forward import Nature, Task, new_flows, push, stride_for
from .law import Law
from .layer import NONE, Layer, batches_of, live_blocks, live_states
from .stages import Stage, memory_for_stages, stages_of

ROW_COLUMNS = 25  # as dear as a row's set-up
TASK_COLUMNS = 2**21  # of a layer, so that a task ends soon after an interrupt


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


def memory_for(source: Source, nature: Nature) -> float:
    """Two layers in which every block is live, out to nine standard deviations at a fixed theta."""
    n = np.arange(source.problem.horizon + 1.0)
    widths = []
    for theta, step in nature.c, nature.d:
        variance = 0.25 if step else theta * (1 - theta)
        widths.append(np.minimum(n, 18 * np.sqrt(n * variance) + 24) if nature.fixed else n)
    layers = 3 if source.spec.rule else 2
    return float(
        250e6 + memory_for_stages(source) + 8 * layers * (widths[0] + LANES) @ (widths[1][::-1] + 1)
    )


def require_room(source: Source, nature: Nature) -> None:
    remedy = "Lower the horizon" + ("." if nature.fixed else ", or give one theta and no tests.")
    require_memory(f"Evaluating {source.spec.label}", memory_for(source, nature), remedy)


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
                spare = aligned_zeros(int(size * min((horizon / (stage.t + stage.depth)) ** 3, 4)))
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
