"""Schedule the forward pass: stages from the first layer on, with blocks across threads."""

import threading
from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..arrays import Floats, Ints
from ..design import Design
from ..runtime.machine import (
    address_space,
)
from ..runtime.progress import Progress, unwatched
from ..runtime.simd import LANES, aligned_zeros, columns_for
from ..runtime.workers import Workers
from .chooser import new_rows
from .layer import BOX, NONE, Layer, asked_in, first_layer
from .outcomes import Outcomes
from .push import Portion, new_flows, push, stride_for
from .stages import Stage, stages_of

ROW_COLUMNS = 25  # as dear as a row's set-up
PORTION_COLUMNS = 2**21  # of a layer, so that a task ends soon after an interrupt


def bounds_after(layer: Layer, depth: int) -> tuple[Ints, Ints, Ints]:
    """The first row, and the most rows and columns, of each block up to `depth` layers on."""
    padded = np.pad(layer.boxes, depth)
    padded[["r0", "lo"]][padded["r1"] == 0] = NONE, NONE
    near = sliding_window_view(padded, depth + 1)
    r0, r1, lo, hi = near["r0"].min(1), near["r1"].max(1), near["lo"].min(1), near["hi"].max(1)
    nD = np.arange(len(near))
    rows = np.minimum(r1 + depth, nD + 1) - r0
    columns = np.minimum(hi + 2 * columns_for(depth), (layer.t + depth - nD) // LANES + 1) - lo
    return r0, np.maximum(rows, 0), np.maximum(columns, 0)


class ForwardPass:
    def __init__(self, design: Design, outcomes: Outcomes, workers: Workers) -> None:
        self.design, self.outcomes, self.workers = design, outcomes, workers
        self.horizon, self._local = design.problem.horizon, threading.local()

    def layers(self, preparing: Progress = unwatched) -> Iterator[Layer]:
        """The layer after each stage. The next stage starts from whatever it then holds."""
        horizon, spare = self.horizon, aligned_zeros(0)
        layer, asked = first_layer(), None
        for stage in stages_of(self.design, self.workers, preparing):
            firsts, rows, columns = bounds_after(layer, stage.depth)
            bounds = rows * columns
            if len(spare) < (size := LANES * int(bounds.sum())):
                del spare
                growth = min((horizon / (stage.t + stage.depth)) ** 3, 4)
                spare = aligned_zeros(int(size * (growth if address_space() > 128 * size else 1)))
            target = Layer(layer.t + stage.depth, spare, np.zeros(len(bounds), BOX))
            asked = asked_in(self.design, layer, self.workers, asked)
            task = partial(self._push, stage, (layer, target), asked)
            self.workers.run(task, list(self._portions(firsts, rows, columns, stage.depth)))
            layer, spare = target, layer.cells
            yield layer

    def _portions(
        self, firsts: Ints, rows: Ints, columns: Ints, depth: int
    ) -> Iterator[tuple[Portion, int]]:
        """Runs of blocks with equal work, and their slots. Few, as each repeats the last's end."""
        starts = np.cumsum(np.append(0, rows * columns))
        work = np.cumsum(np.append(0, rows * (columns + ROW_COLUMNS)))
        count = max(self.workers.threads * (2 if depth > 1 else 8), starts[-1] // PORTION_COLUMNS)
        count = min(count, 1 + starts[-1] * depth // 500)
        edges = np.searchsorted(work, np.linspace(0, work[-1], count + 1)).tolist()
        for first, stop in pairwise(edges):
            if rows[first:stop].any():
                way = slice(max(first - depth, 0), stop)
                low, high = firsts[way].min(), (firsts + rows)[way][rows[way] > 0].max()
                stride = stride_for(int(columns[way].max()))
                yield (
                    Portion(first, stop, int(starts[first]), int(low), stride),
                    int(high - low) + 2,
                )

    def _push(
        self, stage: Stage, layers: tuple[Layer, Layer], asked: Floats, job: tuple[Portion, int]
    ) -> None:
        (task, slots), local = job, self._local
        if not hasattr(local, "rows"):
            local.rows, local.columns = new_rows(self.horizon, self.design.scoring.lookahead), 0
        if local.columns < slots * task.stride:
            local.columns = 2 * slots * task.stride
            local.flows = new_flows(self.horizon, local.columns)
        push(self.outcomes, stage.chooser, layers, asked, task, (local.flows, local.rows))
