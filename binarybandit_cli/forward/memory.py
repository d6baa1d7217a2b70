"""The memory that a forward pass will take."""

from collections import defaultdict
from itertools import pairwise, product

import numpy as np

from ..arrays import Floats
from ..design import ASKED, CHEAP, STORED, Design
from ..designs.brackets import bytes_for
from ..designs.named import OptimalDesign
from ..runtime.machine import PROCESS, THREAD_SPACE, available_memory, fits, require_memory
from ..runtime.simd import LANES
from ..runtime.workers import Workers, thread_count
from ..solver.cohorts.limits import require_fit, require_listable
from ..store.strips.shape import DEPTH, WIDTH
from .blind import split_law, splits_at_once
from .chooser import LEVELS
from .cohorts.successes import require_known_orders
from .counts import binomial
from .endings import is_product, needs_cohorts
from .layer import BOX, columns_in, live_blocks
from .outcomes import Outcomes
from .passes import ForwardPass

SCRATCH = 10  # copies of a block that a thread makes as it reads it
PILOT_BYTES = 200e6  # of the layer at which a forecast's pilot stops


def _block_bytes(outcomes: Outcomes, t: int) -> Floats:
    """Of each block of a layer, if it is live: out to nine standard deviations at a fixed theta."""
    n, widths = np.arange(t + 1.0), []
    for theta, step in outcomes.c, outcomes.d:
        variance = 0.25 if step else theta * (1 - theta)
        widths.append(np.minimum(n, 18 * np.sqrt(n * variance) + 24) if outcomes.fixed else n)
    return np.asarray(8 * (widths[0][::-1] + LANES) * (widths[1] + 1))


def _memory(design: Design, layer: float, block: float, kept: int = 0) -> float:
    """That of a pass whose largest layer and block take so many bytes."""
    problem, scoring = design.problem, design.scoring
    actions = 4 * len(set(problem.priors)) * DEPTH * (problem.horizon // 2 + WIDTH) ** 2
    indices = 0 if scoring.memory == CHEAP else bytes_for(design, thread_count(None))
    own = actions * (scoring.kind == STORED) + indices
    layers, scratch = 3 if scoring.kind == ASKED else 2, thread_count(None) * LEVELS * block
    return PROCESS + own + (layers + kept) * layer + scratch


def _reach(design: Design, outcomes: Outcomes, workers: Workers) -> dict[int, slice]:
    """By layer, the blocks that a design reaches when outcomes are as one-sided as can be.

    Sure outcomes leave one state in a block, so these passes cost little.
    """
    horizon = design.problem.horizon
    live: defaultdict[int, list[int]] = defaultdict(list)
    for c, d in product((0.0, 1.0), repeat=2):
        sure = Outcomes(True, (c, 0.0), (d, 0.0), outcomes.cut * horizon**2)
        for layer in ForwardPass(design, sure, workers).layers():
            live[layer.t] += live_blocks(layer)
    return {t: slice(min(blocks), max(blocks) + 1) for t, blocks in live.items()}


def _likely_memory(design: Design, outcomes: Outcomes, workers: Workers, kept: int) -> float:
    """Count the blocks within the design's reach, as full as a pilot finds them early on."""
    reach = _reach(design, outcomes, workers)
    sizes = {t: _block_bytes(outcomes, t)[blocks].sum() for t, blocks in reach.items()}
    horizon, enough = design.problem.horizon, min(PILOT_BYTES, available_memory() / 16)
    for layer in ForwardPass(design, outcomes, workers).layers():
        blocks = 8 * LANES * columns_in(layer.boxes)
        if blocks.sum() > enough or 2 * layer.t > horizon:
            break
    fill = blocks.sum() / sizes[layer.t]
    widest = _block_bytes(outcomes, horizon).max() / _block_bytes(outcomes, layer.t).max()
    return _memory(design, fill * max(sizes.values()), widest * blocks.max(), kept)


def _memory_for_cohorts(design: Design, outcomes: Outcomes) -> float:
    """The two largest layers, with every history of every block live."""
    schedule, horizon = design.schedule, design.problem.horizon
    require_listable(schedule, horizon)
    latest = schedule.cohorts(horizon)[max(schedule.count(horizon) - 2, 0) :]
    sizes = [
        x.histories * (_block_bytes(outcomes, x.seen) + 2 * BOX.itemsize).sum() for x in latest
    ]
    return _memory(design, max(map(sum, pairwise(sizes))) / 2, 20 * latest[0].size * horizon)


def _memory_for_product(design: Design, outcomes: Outcomes, kept: int) -> float:
    """No design that ignores outcomes spreads the arms' sizes more than fair coins do."""
    horizon = design.problem.horizon
    if splits_at_once(design):
        live = np.flatnonzero(split_law(design, horizon) > outcomes.cut)
    else:
        live = binomial(horizon, 0.5).over(outcomes.cut).values
    blocks = _block_bytes(outcomes, horizon)[live]
    return float(PROCESS + (1 + kept) * blocks.sum() + thread_count(None) * SCRATCH * blocks.max())


def memory_for(design: Design, outcomes: Outcomes, reserved: float = 0, kept: int = 0) -> float:
    """As if every block were live and full. If that may not fit, what is likely.

    The caller keeps as much as `kept` last layers beside the pass.
    """
    if is_product(design, outcomes.drift):
        return _memory_for_product(design, outcomes, kept)
    blocks = _block_bytes(outcomes, design.problem.horizon)
    if needs_cohorts(design):
        return _memory_for_cohorts(design, outcomes) + kept * float(blocks.sum())
    most = _memory(design, blocks.sum(), blocks.max(), kept)
    if fits(most, reserved) or not fits(_memory(design, 0, 0), reserved):
        return most
    problem = design.problem
    held_back = problem.min_per_arm or problem.randomize < 1
    if isinstance(design, OptimalDesign) and not (held_back and fits(most / 10) or design.solved):
        return most  # it is not worth a solve to know more
    with design.ready(None) as ready, Workers() as workers:
        return _likely_memory(ready, outcomes, workers, kept)


def require_room(design: Design, outcomes: Outcomes, kept: int = 0) -> None:
    remedy = "Lower the horizon" + ("." if outcomes.fixed else ", or give one theta.")
    reserved = thread_count(None) * THREAD_SPACE
    size = memory_for(design, outcomes, reserved, kept)
    if needs_cohorts(design):
        require_fit(design.schedule, design.problem.horizon, size, reserved)
        if outcomes.drift:
            require_known_orders(design)
    require_memory(f"Evaluating {design.label}", size, remedy, reserved)
