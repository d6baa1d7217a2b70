"""What a solve will cost, from a model of its windows on a sample of rows.

The excess fades like a normal tail in the distance between pC and pD, measured in standard
deviations of how far the two means can still move.
"""

from dataclasses import replace
from functools import partial
from math import comb
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats
from ...runtime import machine
from ...runtime.machine import LATE_SPACE, PROCESS, THREAD_SPACE
from ...runtime.simd import LANES
from ...store.strips.shape import DEPTH, WIDTH
from ..finale import PER_REWARD, rewards_in
from ..protocol import START_UP, Estimate, Job
from .pool import page_for
from .remainder import Remainder

DEVIATIONS = 7.3  # at which the excess falls under the cut
SAMPLES, BLOCKS = 24, 4

# Seconds on one core of the faster machine in docs/benchmarks.md.
PER_ROW, PER_CELL = 23e-9, 0.15e-9

SCRATCH = 13 * (WIDTH + DEPTH) * DEPTH  # bytes in each thread, for each subject
PER_CHANGE = 6  # bytes, for each change of action in the last layer, until its strip is written
MARGIN = 2.0  # by which a variant may beat the model of time and disk
HEADROOM = 1.1  # so that the memory of a forecast is enough


class Sample(NamedTuple):
    """What a few rows of a finale tell of the cost of solving with it."""

    symmetric: bool = False
    width: float = 0.0  # the share of a row between the first and last cell that the finale moves
    changes: float = 0.0  # of action, for each cell of the last layer


def sample_of(rest: Remainder) -> Sample:
    if not rest.problem.finale:
        return Sample()
    (c, d), top = rest.priors(), rest.horizon - 1
    rewards = partial(rewards_in, rest.problem, rest.start)
    symmetric, widths, changes = True, [], []
    for n in {top * block // (2 * BLOCKS) for block in range(1, BLOCKS + 1)}:
        first = n // 3
        after_c, after_d = rewards(0, n, first), rewards(0, n + 1, first)
        symmetric &= np.array_equal(after_c, rewards(1, n, first))
        rows = len(after_d) - 1
        pC = (c.a + np.arange(top - n + 1)) / (sum(c) + top - n)
        pD = (d.a + first + np.arange(rows)[:, None]) / (sum(d) + n)
        via_c = after_c[:rows, :-1] + pC * np.diff(after_c[:rows], axis=1)
        excess = via_c - after_d[:-1] - pD * np.diff(after_d, axis=0)
        moved = abs(excess) > rest.cut
        widths.append(np.mean((moved.cumsum(1) > 0) & (moved[:, ::-1].cumsum(1) > 0)[:, ::-1]))
        changes.append(np.diff(pC - pD + excess > 0).sum() / excess.size)
    return Sample(symmetric, float(np.mean(widths)), float(np.mean(changes)))


class Costs:
    """The cells and rows in a sample of the layers."""

    def __init__(self, rest: Remainder) -> None:
        self.rest, self.sample = rest, sample_of(rest)
        self.layers = (rest.horizon - 1) * np.linspace(0, 1, SAMPLES)
        self.rows = rest.halves * (self.layers / 2 + 1) * (self.layers / 2 + 2) / 2
        self.cells = np.sum([self._cells(half) for half in range(rest.halves)], axis=0)
        problem = rest.problem
        self.finale_share = 0.3 if problem.finale else 0.0  # for each of its two evaluations
        dearer = problem.randomize < 1 or problem.min_per_arm or problem.finale
        self.seconds = PER_ROW * self.rows + PER_CELL * (2 if dearer else 1) * self.cells

    def _cells(self, half: int) -> Floats:
        rest, (c, d), (owed_c, owed_d) = self.rest, self.rest.priors(half), self.rest.owed(half)
        shares = (np.arange(SAMPLES) + 0.5) / SAMPLES
        t = self.layers[:, None, None]
        nD = t / 2 * shares[:, None]
        nC, left = t - nD, rest.horizon - t
        weight_c, weight_d = sum(c) + nC, sum(d) + nD
        p = (d.a + nD * shares) / weight_d
        move_c, move_d = (
            DEVIATIONS * np.sqrt(p * (1 - p) * left / (weight * (weight + left)))
            for weight in (weight_c, weight_d)
        )
        if rest.problem.randomize < 1:
            move_c = move_d = 0.82 * np.maximum(move_c, move_d)
        lo, hi = (np.clip(x * weight_c - c.a, 0, nC) for x in (p - move_d, p + move_c))
        P = rest.problem.randomize
        doubt = 5 * np.sqrt(P * (1 - P) * left)  # in the subjects that an arm will get

        def short(n: Floats, owed: int, share: float, luck: Floats) -> NDArray[np.bool_]:
            return np.asarray((n < owed) & (n + share * left + luck < owed))

        # A side of a row is kept whole if giving its better arm may miss a minimum within reach.
        hope = ~short(nD, owed_d, P, doubt) & ~short(nC, owed_c, P, doubt)
        left_side, right_side = (
            hope & (short(nD, owed_d, to_d, -doubt) | short(nC, owed_c, 1 - to_d, -doubt))
            for to_d in (P, 1 - P)
        )
        width = np.where(right_side, nC, hi) - np.where(left_side, 0, lo)
        width = np.minimum(width + self.sample.width * nC, nC) + 8
        per_block = (width.mean(axis=2) * (nD[..., 0] + 1)).mean(axis=1)
        return np.asarray(per_block * (t.ravel() / 2 + 1))

    def share_done(self, top: float) -> float:
        """The share of the work that is done when a layer is the next to decide."""
        below = np.cumsum(self.seconds) - (self.seconds + self.seconds[0]) / 2
        left = float(np.interp(top, self.layers, below / max(below[-1], 1e-300)))
        return 1 - (1 - 2 * self.finale_share) * left

    @property
    def strips(self) -> int:
        return self.rest.halves * (self.rest.horizon // (2 * WIDTH) + 1)

    @property
    def layer_bytes(self) -> int:
        """Of the pool: the largest layer, and the pages that strips and mirrors leave part full."""
        pages = self.strips + self.rest.halves * DEPTH
        cells = HEADROOM * self.cells.max() + pages * LANES * page_for(self.rest.horizon)
        return int(cells * self.rest.precision / 8)

    def overhead(self, threads: int) -> int:
        """The memory needed besides the process and the pool: row tables and threads' scratch."""
        horizon, busy = self.rest.horizon, min(threads, self.strips)
        actions = 2 * WIDTH * DEPTH * horizon
        changes = PER_CHANGE * self.sample.changes * WIDTH * DEPTH * horizon**2
        return int(24 * self.rows[-1] + busy * (SCRATCH * horizon + actions + changes))

    def reserved(self, threads: int) -> int:
        """The address space needed beyond the memory: stacks, and scratch that is hardly used."""
        idle = min(max(threads - self.strips, 0), DEPTH)
        stacks = min(threads, self.strips + DEPTH) * THREAD_SPACE // 4
        return LATE_SPACE + stacks + idle * SCRATCH * self.rest.horizon

    def pool_bytes(self, threads: int) -> int:
        """The most that the pool may reserve. It leaves half of any spare address space."""
        space = machine.address_space() - self.overhead(threads) - self.reserved(threads)
        memory = machine.available_memory() - 24 * self.rows[-1]
        return int(max(min(memory, space, (space + self.layer_bytes) / 2), 0))

    def estimate(self, job: Job) -> Estimate:
        """What is likely."""
        rest, horizon, threads = self.rest, self.rest.horizon, job.threads
        seconds = START_UP + self.seconds.mean() * horizon / min(threads, max(self.strips / 2, 1))
        if rest.problem.finale:  # it is called for each survey, and again for the last layer
            seconds += PER_REWARD * (horizon**3 / 6 + sum(rest.survey_sizes))
        design = int(4e3 + rest.halves * (40 * horizon + 0.035 * horizon**2.6)) * job.stored
        checkpoints = job.checkpoint_bytes(seconds, self.layer_bytes, design)
        memory = PROCESS + self.overhead(threads) + self.layer_bytes
        fitting = machine.fits(memory, self.reserved(threads))
        return Estimate(float(seconds), memory, design, checkpoints, fitting)

    def require_memory(self, threads: int) -> None:
        can_halve = self.rest.precision == 64 and not self.rest.problem.min_per_arm
        remedy = "Lower the horizon, or use --precision 32." if can_halve else "Lower the horizon."
        size = self.estimate(Job(threads)).memory_bytes
        machine.require_memory("This solve", size, remedy, self.reserved(threads))


def safe_estimate(rest: Remainder, job: Job) -> Estimate:
    """The likely costs, but for a variant upper bounds on its time and disk."""
    costs = Costs(replace(rest, finale_symmetric=sample_of(rest).symmetric))
    likely, problem = costs.estimate(job), rest.problem
    if not (problem.after or problem.finale or problem.min_per_arm or problem.randomize < 1):
        return likely
    switches = problem.after**0.25  # many later patients make rows switch several times
    design = MARGIN * likely.design_bytes * (1 + switches / 3)
    design *= 6 if problem.min_per_arm and problem.randomize < 1 else 1
    if problem.finale:  # its actions may be noise
        design = job.stored * (design + comb(problem.horizon + 3, 4) / 2)
    checkpoints = likely.checkpoint_bytes and MARGIN * likely.checkpoint_bytes + 2 * design
    seconds = MARGIN * likely.seconds * (1 + switches / 20)
    return Estimate(seconds, likely.memory_bytes, int(design), int(checkpoints), likely.fits)
