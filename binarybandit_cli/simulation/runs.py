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
    Design,
)
from ..designs.batch import Batch, new_batch
from ..designs.catalogue import LONGEST_SIMULATED, is_plain_thompson
from ..designs.compiled import Compiled, asked_scores, compiled
from ..errors import InputError
from ..runtime.progress import Progress, between, unwatched
from ..runtime.simd import LANES
from ..runtime.workers import Workers
from ..store.cohorts.plans import PlannedDesign
from .cohorts import BATCH, play_cohort
from .monitor import Monitor
from .planner import Planner
from .position import Position, new_tally
from .rounds import World, play, renews
from .sampling import Noise

MARKS, MAX_RUNS, DRAWN_TOGETHER = 100, 10**8, 256
UNIFORM, SAMPLES, PLANS, MEANS, COHORTS = range(5)  # the kinds of random stream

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
    used_best: float  # whether a best arm is the most pulled
    picked_best: float
    pulls: Floats  # by arm
    regret: Floats  # by mark
    endings: Floats  # as `endings_of` names them


def compiled_for_runs(design: Design) -> Compiled:
    """With the short cuts that only simulation allows."""
    scoring, horizon = design.scoring, design.problem.horizon
    if is_plain_thompson(scoring):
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
    means: tuple[float, ...] | None  # None if each run draws its own from the priors
    seed: int
    tests: bool = False
    exact: bool | None = None  # whether boundaries from spending are exact, if it has such
    by_cohort: bool = False

    @cached_property
    def world(self) -> World:
        horizon, schedule = self.design.problem.horizon, self.design.schedule
        step = schedule.cohort if self.by_cohort else 1
        marks = np.ceil(horizon * np.arange(1, MARKS + 1) / (MARKS * step)).astype(int) * step
        lag = schedule.cohort * min(schedule.unseen, schedule.count(horizon))
        return World(horizon, schedule.cohort, lag, np.unique(np.minimum(marks, horizon)))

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
        return len(self.design.problem.priors)

    @property
    def work(self) -> int:
        return self.design.problem.horizon * self.arms

    @property
    def stretch(self) -> int:
        """The rounds that one filling of the noise lasts."""
        usual = 128 if self.asks else 16 if self.plans else 4096 // self.arms + 4
        return min(usual if self.rule.scoring.memory == CHEAP else 8, self.world.horizon)

    def _new_noise(self, batch: Batch, first_run: int) -> Noise:
        words = 4 * self.arms * (self.rule.scoring.kind == SAMPLED)
        seeds = self._stream(0, SAMPLES).advance(first_run * words).random_raw((batch.lanes, words))
        boost = float(min(map(min, self.design.problem.priors)) < 1)
        return Noise(np.empty((batch.runs, 2 * self.stretch)), seeds.T.copy().reshape(4, -1), boost)

    def _stream(self, *key: int) -> Any:
        return np.random.PCG64DXSM(np.random.SeedSequence(self.seed, spawn_key=key))

    def _random(self, *key: int) -> np.random.Generator:
        return np.random.Generator(self._stream(*key))

    def _means(self, runs: range) -> Floats:
        """By run and arm. Every so many runs draw theirs from one stream, whatever the batch."""
        if self.means:
            return np.broadcast_to(self.means, (len(runs), self.arms))
        a, b = np.transpose(self.design.problem.priors)
        first, skipped = divmod(runs.start, DRAWN_TOGETHER)
        parts = range(first, runs[-1] // DRAWN_TOGETHER + 1)
        drawn = [self._random(x, MEANS).beta(a, b, (DRAWN_TOGETHER, self.arms)) for x in parts]
        return np.concatenate(drawn)[skipped:][: len(runs)]

    def _fill(self, numbers: Floats, first_run: int, first_round: int, kind: int) -> Floats:
        """A stretch has a stream for each kind of number, in which each run has its own part."""
        stream = self._stream(first_round, kind).advance(first_run * numbers[0].size)
        return np.random.Generator(stream).random(out=numbers)

    def _asks_at(self, t: int) -> bool:
        return self.asks and renews(self.rule.scoring, self.arms, t, t - t % self.world.cohort)

    def _parts(self, start: int) -> Iterator[tuple[int, int]]:
        """Those of a stretch that the kernel can play without Python."""
        stop, cohort = min(start + self.stretch, self.world.horizon), self.world.cohort
        pauses = {start, stop, *(t for t in self.looks if start < t < stop)}
        if self.asks:
            pauses.update(filter(self._asks_at, range(start, stop)))
        elif self.plans:
            pauses.update(range(start + -start % cohort, stop, cohort))
        return pairwise(sorted(pauses))

    def stretches(self, runs: range, kept: int = 0) -> Iterator[tuple[range, Position]]:
        """Play some runs, and pause after each stretch and at each look.

        The log holds `kept` rounds at least.
        """
        position, player = (
            self._start(runs, kept),
            self._cohorts if self.by_cohort else self._rounds,
        )
        return ((rounds, position) for rounds in player(position, runs.start))

    def _start(self, runs: range, kept: int = 0) -> Position:
        pulls = max(self.rule.scoring.lookahead, len(self.rule.logs))
        batch = new_batch(self.design.problem.priors, len(runs), pulls)
        tally = new_tally(self.world, batch, self._means(runs), kept, bool(self.looks))
        return Position(batch, tally)

    def memory_for(self, runs: int, threads: int) -> int:
        """The bytes of the batches that are played at once. Untouched, they cost next to none."""
        size = min(self._batch_size(runs), runs)
        batch, tally = self._start(range(size))
        parts = *batch, *tally, *self._new_noise(batch, 0)
        return min(threads, -(-runs // size)) * sum(getattr(x, "nbytes", 0) for x in parts)

    def _cohorts(self, position: Position, first_run: int) -> Iterator[range]:
        world = self.world
        for start in range(0, world.horizon, world.cohort):
            rounds = range(start, min(start + world.cohort, world.horizon))
            streams = partial(self._random, start, COHORTS, first_run)
            play_cohort(self.design, world, position, rounds, streams)
            yield rounds

    def _rounds(self, position: Position, first_run: int) -> Iterator[range]:
        design, world, (batch, tally) = self.design, self.world, position
        noise = self._new_noise(batch, first_run)
        planner = Planner(design, position) if isinstance(design, PlannedDesign) else None
        for start in range(0, world.horizon, self.stretch):
            self._fill(noise.uniform, first_run, start, UNIFORM)
            for t, stop in self._parts(start):
                if self._asks_at(t):
                    scores = asked_scores(design, position.seen, position.allocated)
                    position.by_run(batch.scores)[:] = scores
                elif planner and t % world.cohort == 0:
                    draws = self._fill(np.empty(batch.runs), first_run, t, PLANS)
                    planner.plan(t // world.cohort, draws)
                play(world, self.rule, batch, noise, tally, (t, stop))
                yield range(t, stop)

    def _moments(self, workers: Workers, runs: range, progress: Progress) -> Moments:
        """Of the `Measures`, end to end."""
        monitor = Monitor(self.design, self.looks, len(runs))
        for rounds, position in self.stretches(runs):
            monitor.watch(rounds.stop, position)
            workers.check()
            progress(rounds.stop / self.world.horizon)
        pulls, won = position.by_run(position.batch.n), position.by_run(position.tally.won)
        endings = monitor.endings(position, self.tests)
        found = position.found_best(pulls), position.found_best(monitor.picks(position))
        values = np.vstack([won.sum(axis=1), *found, pulls.T, position.tally.curve, *endings])
        mean = values.mean(axis=1)
        values -= mean[:, None]
        return Moments(len(runs), mean, np.einsum("ij,ij->i", values, values))

    def _batch_size(self, runs: int) -> int:
        """It depends only on the job, so any number of threads gives the same sums."""
        if self.by_cohort:
            return BATCH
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
        waves = -(-len(starts) // workers.threads)  # the first batch reports for the first wave

        def one(start: int) -> Result:
            first = between(progress, 0, 1 / waves) if start == 0 else unwatched
            return task(range(start, min(start + size, runs)), first)

        return workers.map(one, starts, lambda done: progress(max(done, 1 / waves)))

    def measure(self, runs: int, workers: Workers, progress: Progress) -> tuple[Measures, Measures]:
        """The means and the standard deviations."""
        batches = self.in_batches(partial(self._moments, workers), runs, workers, progress)
        _, mean, squares = reduce(Moments.merged, batches)
        edges = [self.arms, self.arms + len(self.world.marks)]
        means, deviations = (
            Measures(float(x[0]), float(x[1]), float(x[2]), *np.split(x[3:], edges))
            for x in (mean, np.sqrt(squares / max(runs - 1, 1)))
        )
        return means, deviations
