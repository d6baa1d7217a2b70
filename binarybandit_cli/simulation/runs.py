"""Play runs in batches, each with its own random stream, and pool their results."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats
from ..design import (
    ASKED,
    BY_LAYER,
    CHEAP,
    FOR_EVER,
    RISING,
    SAMPLED,
    SCORED,
    STORED,
    THOMPSON,
    Design,
)
from ..designs.batch import Batch, new_batch
from ..designs.compiled import Compiled, compiled
from ..errors import InputError
from ..model import MAX_HORIZON
from ..runtime.progress import Progress, unwatched
from ..runtime.simd import LANES, aligned_zeros
from ..runtime.workers import Workers
from .rounds import Tally, World, play
from .sampling import Noise, buffer_for, make_normal

MARKS = 100
MAX_REMEMBERED = {BY_LAYER: 300, FOR_EVER: 2000}  # rounds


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


def world_of(horizon: int, delay: int, means: tuple[float, ...]) -> World:
    marks = np.unique(np.ceil(horizon * np.arange(1, MARKS + 1) / MARKS).astype(int))
    return World(horizon, min(delay, horizon), np.array(means), marks)


def compiled_for_runs(design: Design) -> Compiled:
    """With the short cuts that only simulation allows."""
    scoring, horizon, arms = design.scoring, design.problem.horizon, len(design.problem.priors)
    if scoring.kind == THOMPSON and scoring.settings.power == 1 and not scoring.clip:
        return compiled(design, 0, 0)._replace(
            scoring=scoring._replace(kind=SAMPLED, weights=False)
        )
    if scoring.kind == THOMPSON and (arms > 2 or horizon > MAX_HORIZON):
        raise InputError(
            f"With a power or a clip, thompson takes two arms and up to {MAX_HORIZON:,} rounds."
        )
    if horizon > (limit := MAX_REMEMBERED.get(scoring.memory, horizon)):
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

    @property
    def asks(self) -> bool:
        """Whether Python must give the chances, round by round."""
        return self.rule.scoring.kind in (STORED, ASKED)

    @property
    def arms(self) -> int:
        return len(self.world.means)

    @property
    def stretch(self) -> int:
        """The rounds that one filling of the noise lasts."""
        usual = 128 if self.asks else 4096 // self.arms + 4
        return min(usual if self.rule.scoring.memory == CHEAP else 8, self.world.horizon)

    def _new_noise(self, runs: int) -> Noise:
        in_logs, size = min(map(min, self.design.problem.priors)) < 1, 0
        if self.rule.scoring.kind == SAMPLED:
            size = buffer_for(self.stretch, self.arms, in_logs)
        uniform, normal = np.empty((runs, 2 * self.stretch)), np.empty((runs, size))
        return Noise(uniform, normal, np.zeros(runs, np.int64), np.zeros(runs), in_logs)

    def _renew(self, noise: Noise, first_run: int, first_round: int) -> None:
        """A stretch has a stream for each kind of number, in which each run has its own part."""
        for kind, numbers in enumerate(
            [noise.uniform, noise.normal][: 1 + bool(noise.normal.size)]
        ):
            seeds = np.random.SeedSequence(self.seed, spawn_key=(first_round, kind))
            stream: Any = np.random.PCG64DXSM(seeds).advance(first_run * numbers.shape[1])
            np.random.Generator(stream).random(out=numbers)
        if noise.normal.size:
            make_normal(noise.normal)
            noise.used[:] = 0

    def stretches(self, runs: range, kept: int = 0) -> Iterator[tuple[range, Batch, Tally]]:
        """Play some runs, and pause after each stretch. The log holds `kept` rounds at least."""
        world, rule, count = self.world, self.rule, len(runs)
        pulls = max(rule.scoring.lookahead, len(rule.logs))
        batch, noise = new_batch(self.design.problem.priors, count, pulls), self._new_noise(count)
        log = np.zeros((max(world.delay + 1, kept), count), np.int16)
        totals = np.zeros((2 + len(world.marks), count))
        tally = Tally(aligned_zeros(batch.lanes), log, totals[0], totals[1], totals[2:])
        s, f, n, scores = (
            x.reshape(self.arms, -1)[:, :count] for x in (batch.s, batch.f, batch.n, batch.scores)
        )
        for start in range(0, world.horizon, self.stretch):
            rounds = range(start, min(start + self.stretch, world.horizon))
            self._renew(noise, runs.start, start)
            if self.asks:
                for t in rounds:
                    states = np.stack([s.T, f.T], axis=2).reshape(count, -1).astype(int)
                    scores[:] = self.design.base.chances(states, n.T.astype(int)).T
                    play(world, rule, batch, noise, tally, (t, t + 1))
            else:
                play(world, rule, batch, noise, tally, (rounds.start, rounds.stop))
            yield rounds, batch, tally

    def _moments(self, runs: range, workers: Workers, progress: Progress) -> Moments:
        """Of the `Measures`, end to end."""
        for rounds, batch, tally in self.stretches(runs):  # noqa: B007
            workers.check()
            progress(rounds.stop / self.world.horizon)
        pulls, means = batch.n.reshape(self.arms, -1)[:, : len(runs)], self.world.means
        most = pulls == pulls.max(axis=0)
        found = most[means == means.max()].sum(axis=0) / most.sum(axis=0)
        values = np.vstack([tally.successes, found, pulls, tally.curve])
        mean = values.mean(axis=1)
        values -= mean[:, None]
        return Moments(len(runs), mean, np.einsum("ij,ij->i", values, values))

    def _batch_size(self, runs: int) -> int:
        """It depends only on the job, so any number of threads gives the same sums."""
        if self.asks:
            return 4096
        quick = self.rule.scoring.kind == SCORED and self.rule.scoring.memory == CHEAP
        widest = 16 if quick and self.arms < 50 else 4
        brief = min(2**14 // (self.arms * self.world.horizon), 128)  # to spread a batch's set-up
        return LANES * min(1 + runs // 256, max(widest, brief))

    def measure(self, runs: int, workers: Workers, progress: Progress) -> tuple[Measures, Measures]:
        """The means and the standard deviations."""
        size = self._batch_size(runs)
        starts = range(0, runs, size)

        def moments(start: int) -> Moments:
            first = (lambda done: progress(done / len(starts))) if start == 0 else unwatched
            return self._moments(range(start, min(start + size, runs)), workers, first)

        _, mean, squares = reduce(Moments.merged, workers.map(moments, starts, progress))
        means, deviations = (
            Measures(float(x[0]), float(x[1]), *np.split(x[2:], [self.arms]))
            for x in (mean, np.sqrt(squares / max(runs - 1, 1)))
        )
        return means, deviations
