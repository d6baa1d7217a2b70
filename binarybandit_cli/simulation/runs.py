"""Play runs in batches, each with its own random stream, and pool their results."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats
from ..designs.batch import Batch, new_batch
from ..runtime.progress import Progress, unwatched
from ..runtime.simd import LANES, aligned_zeros
from ..runtime.workers import Workers
from .players import Player
from .rounds import Tally, World, play
from .sampling import Noise, buffer_for, make_normal
from .scores import GIVEN, REMEMBERED, SAMPLED, SAMPLED_IN_LOGS, SCORED

MARKS = 100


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


@dataclass(frozen=True)
class Game:
    label: str
    world: World
    player: Player
    seed: int

    @property
    def arms(self) -> int:
        return len(self.world.means)

    @property
    def stretch(self) -> int:
        """The rounds that one filling of the noise lasts."""
        usual = 4096 // self.arms + 4
        return min(
            {REMEMBERED: 8, GIVEN: 128}.get(self.player.rule.kind, usual), self.world.horizon
        )

    def _new_noise(self, runs: int) -> Noise:
        kind, size = self.player.rule.kind, 0
        if kind in (SAMPLED, SAMPLED_IN_LOGS):
            size = buffer_for(self.stretch, self.arms, kind == SAMPLED_IN_LOGS)
        uniform, normal = np.empty((runs, 2 * self.stretch)), np.empty((runs, size))
        return Noise(uniform, normal, np.zeros(runs, np.int64), np.zeros(runs))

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
        world, player, count = self.world, self.player, len(runs)
        batch, noise = new_batch(player.priors, count, player.pulls), self._new_noise(count)
        log = np.zeros((max(world.delay + 1, kept), count), np.int16)
        totals = np.zeros((2 + len(world.marks), count))
        tally = Tally(aligned_zeros(batch.lanes), log, totals[0], totals[1], totals[2:])
        s, f, n, scores = (
            x.reshape(self.arms, -1)[:, :count] for x in (batch.s, batch.f, batch.n, batch.scores)
        )
        for start in range(0, world.horizon, self.stretch):
            rounds = range(start, min(start + self.stretch, world.horizon))
            self._renew(noise, runs.start, start)
            if player.weigh:
                for t in rounds:
                    states = np.stack([s.T, f.T], axis=2).reshape(count, -1).astype(int)
                    scores[:] = player.weigh(states, n)
                    play(world, player.rule, batch, noise, tally, (t, t + 1))
            else:
                play(world, player.rule, batch, noise, tally, (rounds.start, rounds.stop))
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
        if self.player.weigh:
            return 4096
        widest = 16 if self.player.rule.kind == SCORED and self.arms < 50 else 4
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
