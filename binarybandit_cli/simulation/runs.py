"""Play runs in batches, each with its own random stream, and pool their results."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..arrays import Floats
from ..design import (
    ASKED,
    CHEAP,
    PLANNED,
    RISING,
    SAMPLED,
    SCORED,
    STORED,
    THOMPSON,
    Design,
)
from ..designs.batch import new_batch
from ..designs.catalogue import LONGEST_SIMULATED
from ..designs.compiled import Compiled, asked_scores, compiled
from ..errors import InputError
from ..runtime.progress import Progress, unwatched
from ..runtime.simd import LANES
from ..runtime.workers import Workers
from ..store.cohorts.plans import PlannedDesign
from .monitor import Monitor
from .planner import Planner
from .position import Position, new_tally
from .rounds import World, play
from .sampling import Noise, buffer_for, make_normal

MARKS, MAX_RUNS = 100, 10**8

Result = TypeVar("Result")


class Moments(NamedTuple):
    """Of several measures over some runs."""

    runs: int
    mean: Floats
    squares: Floats  # about the mean

    def merged(self, other: "Moments") -> "Moments":
        runs, gap = self.runs + other.runs, other.mean - self.mean
        squares = self.squares + other.squares + gap**2 * (self.runs * other.runs / runs)
        return Moments(runs, self.mean + gap * (other.runs / runs), squares)


class Measures(NamedTuple):
    """The means, or the standard deviations, of what is measured in each run."""

    successes: float
    found_best: float  # whether a best arm is the most pulled
    pulls: Floats  # by arm
    regret: Floats  # by mark
    endings: Floats  # as `endings_of` names them


def world_of(design: Design, means: tuple[float, ...]) -> World:
    horizon, schedule = design.problem.horizon, design.schedule
    marks = np.unique(np.ceil(horizon * np.arange(1, MARKS + 1) / MARKS).astype(int))
    lag = schedule.cohort * min(schedule.unseen, schedule.count(horizon))
    return World(horizon, schedule.cohort, lag, np.array(means), marks)


def compiled_for_runs(design: Design) -> Compiled:
    """With the short cuts that only simulation allows."""
    scoring, horizon = design.scoring, design.problem.horizon
    if scoring.kind == THOMPSON and scoring.settings.power == 1 and not scoring.floored:
        return compiled(design, 0, 0)._replace(
            scoring=scoring._replace(kind=SAMPLED, weights=False)
        )
    if horizon > (limit := LONGEST_SIMULATED.get(scoring.memory, horizon)):
        raise InputError(f"{design.label} is too costly to simulate past T = {limit}.")
    rule = compiled(design, horizon, horizon)
    return rule._replace(scoring=scoring._replace(kind=RISING)) if scoring.rising else rule


@dataclass(frozen=True)
class Game:
    """A design on one set of arms."""

    design: Design
    rule: Compiled
    world: World
    seed: int
    tests: bool = False
    exact: bool | None = None  # whether boundaries from spending are exact, if it has such

    @property
    def asks(self) -> bool:
        """Whether Python must give the chances, round by round."""
        return self.rule.scoring.kind in (STORED, ASKED)

    @property
    def plans(self) -> bool:
        return self.rule.scoring.kind == PLANNED

    @cached_property
    def looks(self) -> dict[int, int]:
        """The number of each look, by the subjects who are enrolled when it is made."""
        design = self.design
        return {design.schedule.first_to_see(n): at for at, n in enumerate(design.stopping.look)}

    @property
    def arms(self) -> int:
        return len(self.world.means)

    @property
    def stretch(self) -> int:
        """The rounds that one filling of the noise lasts."""
        usual = 128 if self.asks else 16 if self.plans else 4096 // self.arms + 4
        return min(usual if self.rule.scoring.memory == CHEAP else 8, self.world.horizon)

    def _new_noise(self, runs: int) -> Noise:
        in_logs, size = min(map(min, self.design.problem.priors)) < 1, 0
        if self.rule.scoring.kind == SAMPLED:
            size = buffer_for(self.stretch, self.arms, in_logs)
        uniform, normal = np.empty((runs, 2 * self.stretch)), np.empty((runs, size))
        return Noise(uniform, normal, np.zeros(runs, np.int64), np.zeros(runs), in_logs)

    def _fill(self, numbers: Floats, first_run: int, first_round: int, kind: int) -> Floats:
        """A stretch has a stream for each kind of number, in which each run has its own part."""
        seeds = np.random.SeedSequence(self.seed, spawn_key=(first_round, kind))
        stream: Any = np.random.PCG64DXSM(seeds).advance(first_run * numbers[0].size)
        return np.random.Generator(stream).random(out=numbers)

    def _renew(self, noise: Noise, first_run: int, first_round: int) -> None:
        self._fill(noise.uniform, first_run, first_round, 0)
        if noise.normal.size:
            make_normal(self._fill(noise.normal, first_run, first_round, 1))
            noise.used[:] = 0

    def _parts(self, start: int) -> Iterator[tuple[int, int]]:
        """Those of a stretch that the kernel can play without Python."""
        stop, cohort = min(start + self.stretch, self.world.horizon), self.world.cohort
        pauses = {start, stop, *(t for t in self.looks if start < t < stop)}
        if self.asks:
            pauses.update(range(start, stop))
        elif self.plans:
            pauses.update(range(start + -start % cohort, stop, cohort))
        return pairwise(sorted(pauses))

    def stretches(self, runs: range, kept: int = 0) -> Iterator[tuple[range, Position]]:
        """Play some runs, and pause after each stretch and at each look.

        The log holds `kept` rounds at least.
        """
        design, world, rule, count = self.design, self.world, self.rule, len(runs)
        pulls = max(rule.scoring.lookahead, len(rule.logs))
        batch, noise = new_batch(design.problem.priors, count, pulls), self._new_noise(count)
        position = Position(batch, new_tally(world, batch, kept, bool(self.looks)))
        planner = Planner(design, position) if isinstance(design, PlannedDesign) else None
        for start in range(0, world.horizon, self.stretch):
            self._renew(noise, runs.start, start)
            for t, stop in self._parts(start):
                if self.asks:
                    chances = asked_scores(design, position.seen, position.allocated)
                    position.by_run(batch.scores)[:] = chances
                elif planner and t % world.cohort == 0:
                    planner.plan(t // world.cohort, self._fill(np.empty(count), runs.start, t, 2))
                play(world, rule, batch, noise, position.tally, (t, stop))
                yield range(t, stop), position

    def _moments(self, workers: Workers, runs: range, progress: Progress) -> Moments:
        """Of the `Measures`, end to end."""
        monitor = Monitor(self.design, self.looks, len(runs))
        for rounds, position in self.stretches(runs):
            monitor.watch(rounds.stop, position)
            workers.check()
            progress(rounds.stop / self.world.horizon)
        pulls, means = position.by_run(position.batch.n).T, self.world.means
        most = pulls == pulls.max(axis=0)
        found = most[means == means.max()].sum(axis=0) / most.sum(axis=0)
        successes = position.by_run(position.tally.won).sum(axis=1)
        endings = monitor.endings(position, self.tests)
        values = np.vstack([successes, found, pulls, position.tally.curve, *endings])
        mean = values.mean(axis=1)
        values -= mean[:, None]
        return Moments(len(runs), mean, np.einsum("ij,ij->i", values, values))

    def _batch_size(self, runs: int) -> int:
        """It depends only on the job, so any number of threads gives the same sums."""
        if self.asks:
            return 4096
        if self.plans:
            return 16384
        quick = self.rule.scoring.kind == SCORED and self.rule.scoring.memory == CHEAP
        widest = 32 if self.looks else 16 if quick and self.arms < 50 else 4
        brief = min(2**14 // (self.arms * self.world.horizon), 128)  # to spread a batch's set-up
        return LANES * min(1 + runs // 256, max(widest, brief))

    def in_batches(
        self,
        task: Callable[[range, Progress], Result],
        runs: int,
        workers: Workers,
        progress: Progress,
    ) -> Iterator[Result]:
        size = self._batch_size(runs)
        starts = range(0, runs, size)

        def one(start: int) -> Result:
            first = (lambda done: progress(done / len(starts))) if start == 0 else unwatched
            return task(range(start, min(start + size, runs)), first)

        return workers.map(one, starts, progress)

    def measure(self, runs: int, workers: Workers, progress: Progress) -> tuple[Measures, Measures]:
        """The means and the standard deviations."""
        batches = self.in_batches(partial(self._moments, workers), runs, workers, progress)
        _, mean, squares = reduce(Moments.merged, batches)
        edges = [self.arms, self.arms + len(self.world.marks)]
        means, deviations = (
            Measures(float(x[0]), float(x[1]), *np.split(x[2:], edges))
            for x in (mean, np.sqrt(squares / max(runs - 1, 1)))
        )
        return means, deviations
