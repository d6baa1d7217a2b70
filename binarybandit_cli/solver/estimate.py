"""What a solve will cost, from a model of its windows on a sample of rows.

The excess fades like a normal tail in the distance between pC and pD, measured in standard
deviations of how far the two means can still move.
"""

from dataclasses import replace
from math import comb
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..blocks import layer_of
from ..machine import require_memory
from ..model import ThreeArmProblem
from ..policy import DEPTH, WIDTH
from ..workers import Progress, Workers, between
from .plan import Plan, surveyed

DEVIATIONS = 7.3  # at which the excess falls under the cut
SAMPLES = 24

# Seconds on one core of the machine in docs/benchmarks.md.
START_UP, PER_ROW, PER_CELL = 0.35, 26e-9, 0.18e-9
PER_REWARD = 30e-9
PER_STATE, PER_STORED = 2.4e-9, 1.3e-9  # with three arms

FIRST_CHECKPOINT = 60.0  # seconds
MARGIN = 2.0  # by which a variant may beat the model


class Estimate(NamedTuple):
    seconds: float
    memory_bytes: int
    design_bytes: int
    checkpoint_bytes: int  # on the disk at once: the old checkpoint and the new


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
    return Estimate(
        seconds, int(200e6) + 2 * layer, design, _checkpoints(seconds, layer, design, every)
    )


class Costs:
    """The cells and rows in a sample of a plan's layers."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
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
            move_c = move_d = np.maximum(move_c, move_d)
        lo, hi = (np.clip(x * weight_c - major.prior.a, 0, nC) for x in (p - move_d, p + move_c))
        whole = (nD < minor.owed) | (nC < major.owed) | bool(plan.problem.finale)
        width = np.where(whole, nC, hi - lo) + 8
        return np.asarray(
            (width.mean(axis=2) * (nD[..., 0] + 1)).mean(axis=1) * (t.ravel() / 2 + 1)
        )

    def share_done(self, top: float) -> float:
        """The share of the work that is done when a layer is the next to decide."""
        below = np.cumsum(self.seconds) - (self.seconds + self.seconds[0]) / 2
        left = float(np.interp(top, self.layers, below / max(below[-1], 1e-300)))
        return 1 - (1 - 2 * self.finale_share) * left

    def overhead(self, threads: int) -> int:
        """The memory needed besides the pool: libraries, row tables and threads' scratch."""
        horizon = self.plan.horizon
        busy = min(threads, self.plan.halves * (horizon // (2 * WIDTH) + 1))
        scratch = (WIDTH + DEPTH) * DEPTH * 8 * horizon + 2 * WIDTH * DEPTH * horizon
        return int(200e6 + 24 * self.rows[-1] + busy * scratch)

    def estimate(self, threads: int, stored: bool = False, every: float | None = None) -> Estimate:
        """What is likely."""
        plan, horizon = self.plan, self.plan.horizon
        strips = plan.halves * (horizon // (2 * WIDTH) + 1)
        seconds = START_UP + self.seconds.mean() * horizon / min(threads, max(strips / 2, 1))
        seconds += PER_REWARD * horizon**3 / 6 if plan.problem.finale else 0
        layer = int(self.cells.max() * plan.precision / 8)
        design = int(4e3 + plan.halves * (40 * horizon + 0.035 * horizon**2.6)) if stored else 0
        checkpoints = _checkpoints(seconds, layer, design, every)
        return Estimate(float(seconds), self.overhead(threads) + layer, design, checkpoints)

    def forecast(self, threads: int, stored: bool, every: float | None) -> Estimate:
        """The likely costs of the plain problem, and upper bounds for a variant."""
        likely, problem = self.estimate(threads, stored, every), self.plan.problem
        if not (problem.after or problem.finale or problem.min_per_arm or problem.randomize < 1):
            return likely
        seconds, memory, design, checkpoints = (MARGIN * x for x in likely)
        switches = problem.after**0.25  # many later patients make rows switch several times
        seconds, design = seconds * (1 + switches / 20), design * (1 + switches / 3)
        design *= 6 if problem.min_per_arm and problem.randomize < 1 else 1
        if problem.finale:  # its actions may be noise, even while they wait to be written
            design = stored * (design + comb(problem.horizon + 3, 4) / 2)
            memory += 10 * DEPTH * self.plan.horizon**3 / 6
        return Estimate(
            seconds, int(memory), int(design), int(checkpoints and checkpoints + 2 * design)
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
    require_memory("This solve", costs.estimate(workers.threads).memory_bytes, remedy)
    return costs
