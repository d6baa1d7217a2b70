"""Simulate designs on any number of arms."""

import secrets
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats
from ..checks import listed, real, whole
from ..design import Design
from ..designs.bounds import regret_bound
from ..designs.resolve import DesignLike, designs_of
from ..errors import InputError
from ..model import arm_priors
from ..runtime.progress import Progress, shares_of, unwatched
from ..runtime.workers import Workers
from .runs import Game, compiled_for_runs, world_of

MAX_ARMS, MAX_RUNS, MAX_DELAY = 1000, 10**8, 10**6


class Curve(NamedTuple):
    """Pseudo-regret after each of up to 100 numbers of rounds."""

    rounds: Any
    mean: Floats
    se: Floats


@dataclass(frozen=True)
class Simulation:
    """One design on one set of arms. docs/simulate.md defines the fields."""

    design: str
    horizon: int
    means: tuple[float, ...]
    delay: int
    runs: int
    seed: int
    regret_mean: float
    regret_se: float | None
    regret_bound: float | None
    successes_mean: float
    successes_sd: float | None
    prob_best_arm: float
    pulls: tuple[float, ...]
    curve: Curve = field(compare=False, repr=False)


class Round(NamedTuple):
    round: int  # from 1, as arms are
    arm: int
    outcome: int
    regret: float  # so far
    seed: int


def simulate(
    design: DesignLike | Sequence[DesignLike],
    horizon: int | None = None,
    *,
    means: Sequence[float] | Sequence[Sequence[float]],
    runs: int = 1000,
    seed: int | None = None,
    delay: int = 0,
    prior_arm: Any = None,
    threads: int | None = None,
    progress: Progress = unwatched,
) -> list[Simulation]:
    """The pseudo-regret of each design, on each set of arms.

    Args:
        design: As for `evaluate`. A stored design brings its own horizon.
        means: Each arm's true success rate, or several such sets.
        seed: Gives the same results on any number of threads. By default one is drawn.
        delay: The subjects allocated before each outcome is known.
        prior_arm: A Beta prior (a, b) for every arm, or one for each. By default (1, 1).
    """
    runs = whole("The number of runs", runs, 1, MAX_RUNS)
    with ExitStack() as stack:
        workers = stack.enter_context(Workers(threads))
        games = _games(design, horizon, means, seed, delay, prior_arm, stack)
        games = _solved(games, threads, stack)
        stages = shares_of(progress, [game.world.horizon * game.arms for game in games])
        return [
            _summary(game, runs, delay, workers, stage)
            for game, stage in zip(games, stages, strict=True)
        ]


def trace(
    design: DesignLike,
    horizon: int | None = None,
    *,
    means: Sequence[float],
    seed: int | None = None,
    delay: int = 0,
    prior_arm: Any = None,
    threads: int | None = None,
) -> Iterator[Round]:
    """The first run that `simulate` would play with these arguments, round by round."""
    with ExitStack() as stack:
        game, *others = _games(design, horizon, means, seed, delay, prior_arm, stack)
        if others:
            raise InputError("A trace follows one run. Give one design and one set of means.")
        (game,) = _solved([game], threads, stack)
        gaps, regret = (game.world.means.max() - game.world.means).tolist(), 0.0
        for rounds, _, tally in game.stretches(range(1), kept=game.stretch):
            for t, code in zip(
                rounds, tally.log[:, 0].take(rounds, mode="wrap").tolist(), strict=True
            ):
                regret += gaps[code // 2]
                yield Round(t + 1, code // 2 + 1, code % 2, regret, game.seed)


def _checked_means(means: Any) -> tuple[float, ...]:
    if isinstance(means, str) or not hasattr(means, "__len__"):
        raise InputError(f"The means must be a sequence of numbers, not {means!r}.")
    if not 2 <= len(means) <= MAX_ARMS:
        raise InputError(f"Give from 2 to {MAX_ARMS:,} means, one for each arm, not {len(means)}.")
    return tuple(real("Each mean", mean, 0, 1) for mean in means)


def _games(
    design: Any,
    horizon: int | None,
    means: Any,
    seed: int | None,
    delay: int,
    prior_arm: Any,
    stack: ExitStack,
) -> list[Game]:
    """Every design on every set of arms, all checked before any is solved or played."""
    if not (sets := list(map(_checked_means, listed(means, 1)))):
        raise InputError("Give the arms' true success rates with --means.")
    seed = secrets.randbits(48) if seed is None else whole("The seed", seed, 0, 2**64 - 1)
    delay = whole("The delay", delay, 0, MAX_DELAY)

    @cache
    def designs_for(arms: int) -> list[Design]:
        priors = arm_priors(prior_arm, arms) if listed(prior_arm) else [None] * arms
        return designs_of(design, horizon, priors, stack, {"delay": delay})

    if len({x.problem.horizon for x in designs_for(len(sets[0]))}) > 1:
        raise InputError("A stored design has its own horizon, and all must agree.")
    shared, games = cache(compiled_for_runs), []  # it remembers dear scores
    for at, rates in product(range(len(listed(design))), sets):
        tuned = designs_for(len(rates))[at].tuned(rates)
        games.append(
            Game(tuned, shared(tuned), world_of(tuned.problem.horizon, delay, rates), seed)
        )
    return games


def _solved(games: list[Game], threads: int | None, stack: ExitStack) -> list[Game]:
    ready = cache(lambda design: stack.enter_context(design.ready(threads)))
    return [replace(game, design=ready(game.design)) for game in games]


def _summary(game: Game, runs: int, delay: int, workers: Workers, progress: Progress) -> Simulation:
    mean, sd = game.measure(runs, workers, progress)
    world, means = game.world, tuple(game.world.means.tolist())
    curve = Curve(world.marks, mean.regret, sd.regret / np.sqrt(runs))
    return Simulation(
        design=game.design.label,
        horizon=world.horizon,
        means=means,
        delay=delay,
        runs=runs,
        seed=game.seed,
        regret_mean=float(curve.mean[-1]),
        regret_se=float(curve.se[-1]) if runs > 1 else None,
        regret_bound=None if delay else regret_bound(game.design, means),
        successes_mean=mean.successes,
        successes_sd=sd.successes if runs > 1 else None,
        prob_best_arm=mean.found_best,
        pulls=tuple(mean.pulls.tolist()),
        curve=curve,
    )
