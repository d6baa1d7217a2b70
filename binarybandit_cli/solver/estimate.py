"""What a solve will cost, from a model of its windows on a sample of rows.

The excess fades like a normal tail in the distance between pC and pD, measured in standard
deviations of how far the two means can still move.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..policy import DEPTH, WIDTH
from .plan import Plan

DEVIATIONS = 7.3  # at which the excess falls under the cut
SAMPLES = 24

# Seconds on one core of the machine in docs/benchmarks.md.
START_UP, PER_ROW, PER_CELL = 0.6, 22e-9, 0.16e-9
PER_REWARD = 30e-9
FINALE_SHARE = 0.3  # of the work, for each of a finale's two evaluations


class Estimate(NamedTuple):
    seconds: float
    memory: int
    disk: int


class Costs:
    """The cells and rows in a sample of a plan's layers."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.layers = (plan.horizon - 1) * np.linspace(0, 1, SAMPLES)
        self.rows = plan.halves * (self.layers / 2 + 1) * (self.layers / 2 + 2) / 2
        self.cells = np.sum([self._cells(half) for half in range(plan.halves)], axis=0)
        problem = plan.problem
        dearer = problem.randomize < 1 or problem.min_per_arm or problem.finale
        self.seconds = PER_ROW * self.rows + PER_CELL * (2 if dearer else 1) * self.cells

    def _cells(self, half: int) -> NDArray[np.float64]:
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
        return 1.0 if top < 0 else 1 - float(np.interp(top, self.layers, below / below[-1]))

    def overhead(self, threads: int) -> int:
        """The memory needed besides the pool: libraries, row tables and threads' scratch."""
        horizon = self.plan.horizon
        busy = min(threads, self.plan.halves * (horizon // (2 * WIDTH) + 1))
        scratch = (WIDTH + DEPTH) * DEPTH * 8 * horizon + 2 * WIDTH * DEPTH * horizon
        return int(180e6 + 24 * self.rows[-1] + busy * scratch)

    def estimate(self, threads: int, stored: bool) -> Estimate:
        plan, horizon = self.plan, self.plan.horizon
        strips = plan.halves * (horizon // (2 * WIDTH) + 1)
        layer = self.cells.max() * plan.precision / 8
        seconds = self.seconds.mean() * horizon / min(threads, max(strips / 2, 1))
        seconds += PER_REWARD * horizon**3 / 6 if plan.problem.finale else 0
        memory = self.overhead(threads) + layer
        return Estimate(START_UP + seconds, int(memory), self._disk() if stored else 0)

    def _disk(self) -> int:
        plan, problem = self.plan, self.plan.problem
        plain = plan.halves * 0.035 * plan.horizon**2.6
        variant = problem.after or problem.finale or problem.min_per_arm or problem.randomize < 1
        return int(12e3 + plain * (8 if variant else 1))
