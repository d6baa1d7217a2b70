"""What a solve will cost, from a model of its windows on a sample of rows.

The excess fades like a normal tail in the distance between pC and pD, measured in standard
deviations of how far the two means can still move.
"""

from dataclasses import replace
from math import comb
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats
from ..model import ThreeArmProblem
from ..runtime.machine import (
    LATE_SPACE,
    PROCESS,
    THREAD_SPACE,
    address_space,
    available_memory,
    fits,
    require_memory,
)
from ..runtime.progress import Progress, between
from ..runtime.workers import Workers
from ..store.blocks.shape import layer_of
from ..store.strips.shape import DEPTH, WIDTH
from .band.plan import Plan, surveyed
from .band.sample import sample_of

DEVIATIONS = 7.3  # at which the excess falls under the cut
SAMPLES = 24

# Seconds on one core of the machine in docs/benchmarks.md.
START_UP, PER_ROW, PER_CELL = 0.35, 26e-9, 0.18e-9
PER_REWARD = 15e-9
PER_STATE, PER_STORED = 2.4e-9, 1.3e-9  # with three arms

SCRATCH = 13 * (WIDTH + DEPTH) * DEPTH  # bytes in each thread, for each subject
PER_CHANGE = 6  # bytes, for each change of action in the last layer, until its strip is written
FIRST_CHECKPOINT = 60.0  # seconds
MARGIN = 2.0  # by which a variant may beat the model of time and disk
HEADROOM = 1.1  # so that the memory of a forecast is enough


class Estimate(NamedTuple):
    seconds: float
    memory_bytes: int
    design_bytes: int
    checkpoint_bytes: int  # on the disk at once: the old checkpoint and the new
    fits: bool | None  # in the memory that is available; None if it is too close to tell


def _checkpoints(seconds: float, layer: int, design: int, every: float | None) -> int:
    saves = design and 2 * seconds > (FIRST_CHECKPOINT if every is None else every)
    return 2 * (layer + design) if saves else 0


def three_arm_estimate(
    problem: ThreeArmProblem, threads: int, stored: bool, every: float | None
) -> Estimate:
    horizon, share = problem.horizon, 1 / 5.5 if problem.symmetric else 1
    states, layer = (
        share * comb(horizon + 5, 6),
        8 * int(layer_of(horizon, problem.symmetric).starts[-1]),
    )
    seconds = START_UP + states * (PER_STATE / threads + PER_STORED * stored)
    design = int(4e3 + 0.15 * share * horizon**4 + 0.0145 * states) if stored else 0
    checkpoints = _checkpoints(seconds, layer, design, every)
    memory = PROCESS + 2 * layer + min(layer // 2, threads * 2**25)  # the last is for tasks
    return Estimate(seconds, memory, design, checkpoints, fits(memory, LATE_SPACE))


class Costs:
    """The cells and rows in a sample of a plan's layers."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.sample = plan, sample_of(plan)
        self.layers = (plan.horizon - 1) * np.linspace(0, 1, SAMPLES)
        self.rows = plan.halves * (self.layers / 2 + 1) * (self.layers / 2 + 2) / 2
        self.cells = np.sum([self._cells(half) for half in range(plan.halves)], axis=0)
        problem = plan.problem
        self.finale_share = 0.3 if problem.finale else 0.0  # for each of its two evaluations
        dearer = problem.randomize < 1 or problem.min_per_arm or problem.finale
        self.seconds = PER_ROW * self.rows + PER_CELL * (2 if dearer else 1) * self.cells

    def _cells(self, half: int) -> Floats:
        plan, (major, minor) = self.plan, self.plan.arms(half)
        shares = (np.arange(SAMPLES) + 0.5) / SAMPLES
        t = self.layers[:, None, None]
        nD = t / 2 * shares[:, None]
        nC, left = t - nD, plan.horizon - t
        weight_c, weight_d = sum(major.prior) + nC, sum(minor.prior) + nD
        p = (minor.prior.a + nD * shares) / weight_d
        move_c, move_d = (
            DEVIATIONS * np.sqrt(p * (1 - p) * left / (weight * (weight + left)))
            for weight in (weight_c, weight_d)
        )
        if plan.problem.randomize < 1:
            move_c = move_d = 0.82 * np.maximum(move_c, move_d)
        lo, hi = (np.clip(x * weight_c - major.prior.a, 0, nC) for x in (p - move_d, p + move_c))
        P = plan.problem.randomize
        doubt = 5 * np.sqrt(P * (1 - P) * left)  # in the subjects that an arm will get

        def short(n: Floats, owed: int, share: float, luck: Floats) -> NDArray[np.bool_]:
            return np.asarray((n < owed) & (n + share * left + luck < owed))

        # A side of a row is kept whole if giving its better arm may miss a minimum within reach.
        hope = ~short(nD, minor.owed, P, doubt) & ~short(nC, major.owed, P, doubt)
        left_side, right_side = (
            hope & (short(nD, minor.owed, to_d, -doubt) | short(nC, major.owed, 1 - to_d, -doubt))
            for to_d in (P, 1 - P)
        )
        width = np.where(right_side, nC, hi) - np.where(left_side, 0, lo)
        width = np.minimum(width + self.sample.width * nC, nC) + 8
        return np.asarray(
            (width.mean(axis=2) * (nD[..., 0] + 1)).mean(axis=1) * (t.ravel() / 2 + 1)
        )

    def share_done(self, top: float) -> float:
        """The share of the work that is done when a layer is the next to decide."""
        below = np.cumsum(self.seconds) - (self.seconds + self.seconds[0]) / 2
        left = float(np.interp(top, self.layers, below / max(below[-1], 1e-300)))
        return 1 - (1 - 2 * self.finale_share) * left

    @property
    def strips(self) -> int:
        return self.plan.halves * (self.plan.horizon // (2 * WIDTH) + 1)

    @property
    def layer_bytes(self) -> int:
        """Of the pool: the largest layer, and the pages that strips and mirrors leave part full."""
        pages = self.strips + self.plan.halves * DEPTH
        cells = HEADROOM * self.cells.max() + pages * WIDTH * self.plan.horizon
        return int(cells * self.plan.precision / 8)

    def overhead(self, threads: int) -> int:
        """The memory needed besides the process and the pool: row tables and threads' scratch."""
        horizon, busy = self.plan.horizon, min(threads, self.strips)
        scratch = SCRATCH * horizon
        actions = 2 * WIDTH * DEPTH * horizon
        changes = PER_CHANGE * self.sample.changes * WIDTH * DEPTH * horizon**2
        return int(24 * self.rows[-1] + busy * (scratch + actions + changes))

    def reserved(self, threads: int) -> int:
        """The address space needed beyond the memory: stacks, and scratch that is hardly used."""
        idle = min(max(threads - self.strips, 0), DEPTH)
        scratch = SCRATCH * self.plan.horizon
        return LATE_SPACE + min(threads, self.strips + DEPTH) * THREAD_SPACE // 4 + idle * scratch

    def pool_bytes(self, threads: int) -> int:
        """The most that the pool may reserve. It leaves half of any spare address space."""
        space = address_space() - self.overhead(threads) - self.reserved(threads)
        memory = available_memory() - 24 * self.rows[-1]
        return int(max(min(memory, space, (space + self.layer_bytes) / 2), 0))

    def estimate(self, threads: int, stored: bool = False, every: float | None = None) -> Estimate:
        """What is likely."""
        plan, horizon = self.plan, self.plan.horizon
        seconds = START_UP + self.seconds.mean() * horizon / min(threads, max(self.strips / 2, 1))
        if plan.problem.finale:  # it is called for each survey, and again for the last layer
            seconds += PER_REWARD * sum(x.horizon**3 / 6 for x in (plan, *plan.surveys))
        design = int(4e3 + plan.halves * (40 * horizon + 0.035 * horizon**2.6)) if stored else 0
        checkpoints = _checkpoints(seconds, self.layer_bytes, design, every)
        memory = PROCESS + self.overhead(threads) + self.layer_bytes
        return Estimate(
            float(seconds), memory, design, checkpoints, fits(memory, self.reserved(threads))
        )


def forecast(plan: Plan, threads: int, stored: bool, every: float | None) -> Estimate:
    """The likely costs, but for a variant upper bounds on its time and disk."""
    costs = Costs(replace(plan, finale_symmetric=sample_of(plan).symmetric))
    likely, problem = costs.estimate(threads, stored, every), plan.problem
    if not (problem.after or problem.finale or problem.min_per_arm or problem.randomize < 1):
        return likely
    switches = problem.after**0.25  # many later patients make rows switch several times
    design = MARGIN * likely.design_bytes * (1 + switches / 3)
    design *= 6 if problem.min_per_arm and problem.randomize < 1 else 1
    if problem.finale:  # its actions may be noise
        design = stored * (design + comb(problem.horizon + 3, 4) / 2)
    checkpoints = likely.checkpoint_bytes and MARGIN * likely.checkpoint_bytes + 2 * design
    return likely._replace(
        seconds=MARGIN * likely.seconds * (1 + switches / 20),
        design_bytes=int(design),
        checkpoint_bytes=int(checkpoints),
    )


def prepared(plan: Plan, workers: Workers, progress: Progress) -> Costs:
    """Survey a plan that fits in memory. That is slow, so first check the best that it may find."""
    costs = _affordable(replace(plan, finale_symmetric=True), workers)
    if plan.problem.finale:
        return _affordable(
            surveyed(plan, workers, between(progress, 0, costs.finale_share)), workers
        )
    return costs


def _affordable(plan: Plan, workers: Workers) -> Costs:
    costs = Costs(plan)
    remedy = "Lower the horizon" + (
        ", or use --precision 32." if plan.precision == 64 and not plan.problem.min_per_arm else "."
    )
    size = costs.estimate(workers.threads).memory_bytes
    require_memory("This solve", size, remedy, costs.reserved(workers.threads))
    return costs
