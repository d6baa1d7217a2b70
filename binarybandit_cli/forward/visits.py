"""Where a design's trials are, part of the way through."""

from collections.abc import Collection, Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..design import Design
from ..runtime.progress import Progress
from ..runtime.workers import Workers
from ..schedule import Stopping
from .endings import Course, needs_cohorts, pass_for
from .layer import Block, Layer, block_of, first_layer, live_blocks
from .outcomes import Outcomes

QUARTILES = 0.75, 0.5, 0.25


class Visit(NamedTuple):
    """The trials that are still running when a step, a subject or a cohort, is allocated."""

    on_d: Floats  # the law of the outcomes seen on D
    blocks: list[tuple[int, Block]]  # at each of its quartiles, the likeliest history and its mass


def visits(
    design: Design, outcomes: Outcomes, steps: Collection[int], workers: Workers, progress: Progress
) -> Iterator[Visit]:
    """At each of the steps, which count from 0, in order. A look has yet to stop any trial."""
    course, last, planned = Course(design, outcomes, workers), max(steps), needs_cohorts(design)
    pausing = design if planned else design.but(stopping=Stopping(tuple(sorted({*steps} - {0}))))
    layers = chain([first_layer()], pass_for(pausing, outcomes, workers).layers())
    for number, layer in enumerate(layers):
        if (step := number if planned else layer.t) in steps:
            yield _visit(layer)
        if step == last:
            return
        progress((step / last) ** 3.5)
        if layer.t in design.stopping.look:
            course.take_ended(layer, design.stopping)


def _visit(layer: Layer) -> Visit:
    masses, live = np.zeros(len(layer.boxes)), live_blocks(layer)
    masses[live] = [block_of(layer, matrix).mass.sum() for matrix in live]
    by_history = masses.reshape(-1, layer.t + 1)
    on_d, blocks = by_history.sum(axis=0), []
    quartiles = np.searchsorted(on_d.cumsum(), on_d.sum() * np.array(QUARTILES))
    for nD in dict.fromkeys(quartiles.tolist()) if on_d.any() else ():
        history = int(by_history[:, nD].argmax())
        block = block_of(layer, history * (layer.t + 1) + nD)
        blocks.append((history, block._replace(mass=block.mass.copy())))
    return Visit(on_d, blocks)
