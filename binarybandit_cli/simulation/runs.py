"""Play runs in batches, each with its own random stream, and pool their results."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from ..designs.indices import new_work
from ..model import Prior
from ..vector import LANES, Floats, aligned_zeros, columns_for
from ..workers import Progress, Workers, unwatched
from .players import Player, solved
from .rounds import Tally, World, play
from .sampling import buffer_for, refill
from .scores import GIVEN, REMEMBERED, SAMPLED, SCORED, Batch, Noise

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


def world_of(horizon: int, delay: int, means: tuple[float, ...]) -> World:
    marks = np.unique(np.ceil(horizon * np.arange(1, MARKS + 1) / MARKS).astype(int))
    return World(horizon, min(delay, horizon), np.array(means), marks)


def new_batch(priors: list[Prior], runs: int, pulls: int) -> Batch:
    arms, lanes = len(priors), LANES * columns_for(runs)
    classes = {prior: at for at, prior in enumerate(dict.fromkeys(priors))}
    number, prior = (np.repeat(x, lanes) for x in (range(arms), [classes[x] for x in priors]))
    a, b, s, f, n, scores, *_ = table = aligned_zeros(9 * arms * lanes).reshape(9, -1)
    table[:2] = np.repeat(priors, lanes, axis=0).T
    phases, work = np.zeros((runs, 4), np.int64), new_work(pulls)
    return Batch(arms, lanes, runs, number, prior, a, b, s, f, n, scores, table[6:], phases, work)


@dataclass(frozen=True)
class Game:
    world: World
    player: Player
    priors: list[Prior]
    seed: int

    @property
    def stretch(self) -> int:
        """The rounds that one filling of the noise lasts."""
        arms, kind = len(self.priors), self.player.rule.kind
        rounds = {REMEMBERED: 8, GIVEN: 128}.get(kind, 10_000 // arms)
        return min(rounds, self.world.horizon)

    @contextmanager
    def solved(self, workers: Workers) -> Iterator["Game"]:
        with solved(self.player, self.world.horizon, self.priors, workers.threads) as player:
            yield replace(self, player=player)

    def _noise(self, runs: int) -> Noise:
        rule, variates = self.player.rule, 2 * (len(self.priors) + 1) * self.stretch
        size = buffer_for(variates, rule.settings[1] < 1) if rule.kind == SAMPLED else 0
        return Noise(
            np.empty((runs, 2 * self.stretch)), np.empty((runs, size)), np.full(runs, size)
        )

    def stretches(self, runs: range, kept: int = 0) -> Iterator[tuple[range, Batch, Tally]]:
        """Play some runs, and pause after each stretch. The log holds `kept` rounds at least."""
        world, player = self.world, self.player
        batch, noise = new_batch(self.priors, len(runs), player.pulls), self._noise(len(runs))
        log = np.zeros((max(world.delay + 1, kept), len(runs)), np.int16)
        totals = np.zeros((2 + len(world.marks), len(runs)))
        tally = Tally(aligned_zeros(batch.lanes), log, totals[0], totals[1], totals[2:])
        seeds = (np.random.SeedSequence(self.seed, spawn_key=(run,)) for run in runs)
        streams = [np.random.Generator(np.random.SFC64(seed)) for seed in seeds]
        s, f, n, scores = (
            x.reshape(batch.arms, -1)[:, : len(runs)]
            for x in (batch.s, batch.f, batch.n, batch.scores)
        )
        for start in range(0, world.horizon, self.stretch):
            rounds = range(start, min(start + self.stretch, world.horizon))
            for at, stream in enumerate(streams):
                stream.random(out=noise.uniform[at])
                if noise.normal.size:
                    refill(stream, noise.normal[at], noise.used[at])
            noise.used[:] = 0
            if player.choose:
                for t in rounds:
                    scores[:] = player.choose(
                        np.stack([s.T, f.T], axis=2).reshape(len(runs), -1).astype(int), n
                    )
                    play(world, player.rule, batch, noise, tally, (t, t + 1))
            else:
                play(world, player.rule, batch, noise, tally, (rounds.start, rounds.stop))
            yield rounds, batch, tally

    def _measure(self, runs: range, workers: Workers, progress: Progress) -> Moments:
        """Of successes, a best arm being the most pulled, each arm's pulls, and regret by mark."""
        for rounds, batch, tally in self.stretches(runs):  # noqa: B007
            workers.check()
            progress(rounds.stop / self.world.horizon)
        pulls, means = batch.n.reshape(batch.arms, -1)[:, : len(runs)], self.world.means
        most = pulls == pulls.max(axis=0)
        found = most[means == means.max()].sum(axis=0) / most.sum(axis=0)
        values = np.vstack([tally.successes, found, pulls, tally.curve])
        mean = values.mean(axis=1)
        return Moments(len(runs), mean, ((values - mean[:, None]) ** 2).sum(axis=1))

    def moments(self, runs: int, workers: Workers, progress: Progress) -> Moments:
        """The batches depend only on the job, so any number of threads gives the same sums."""
        widest = 16 if self.player.rule.kind == SCORED and len(self.priors) < 50 else 4
        size = 4096 if self.player.choose else LANES * min(1 + runs // 256, widest)
        starts = range(0, runs, size)

        def measure(start: int) -> Moments:
            first = (lambda done: progress(done / len(starts))) if start == 0 else unwatched
            return self._measure(range(start, min(start + size, runs)), workers, first)

        return reduce(Moments.merged, workers.map(measure, starts, progress))
