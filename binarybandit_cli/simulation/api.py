"""Simulate designs on any number of arms."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, fields, replace
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple, Unpack

import numpy as np

from ..arrays import Floats
from ..checks import listed, real, seed_of, whole
from ..design import Design
from ..designs.bounds import regret_bound
from ..designs.costs import solving_seconds
from ..designs.resolve import DesignLike, arms_implied, designs_of
from ..errors import InputError
from ..model import CohortProblem, Prior, arm_priors, require_arms, require_modest
from ..runtime.progress import Progress, foretell, shares_of, unwatched
from ..runtime.workers import Workers
from ..schedule import Flags
from .calibration import calibrated
from .cohorts import plays_by_cohort
from .monitor import Monitor, endings_of
from .runs import MAX_RUNS, Game, compiled_for_runs

MAX_ARMS = 1000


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
    means: tuple[float, ...] | None
    delay: int
    runs: int
    seed: int
    regret_mean: float
    regret_se: float | None
    regret_bound: float | None
    successes_mean: float
    successes_sd: float | None
    prob_best_arm: float
    prob_pick_best: float
    priors: tuple[Prior, ...]
    pulls: tuple[float, ...]
    curve: Curve = field(compare=False, repr=False)
    cohort: int = 1
    one_sided: bool | None = None
    looks: tuple[int, ...] | None = None
    subjects_mean: float | None = None
    subjects_mean_se: float | None = None
    reject_for_d: float | None = None
    reject_for_d_se: float | None = None
    reject_for_c: float | None = None
    reject_for_c_se: float | None = None
    prob_futile: float | None = None
    prob_futile_se: float | None = None
    prob_decide: tuple[float, ...] | None = None
    prob_decide_se: tuple[float, ...] | None = None
    prob_decide_wrong: float | None = None
    prob_decide_wrong_se: float | None = None
    prob_stop: tuple[float, ...] | None = None
    prob_stop_se: tuple[float, ...] | None = None
    efficacy: tuple[float | None, ...] | None = None
    efficacy_exact: bool | None = None
    prob_under_minimum: float | None = None
    prob_under_minimum_se: float | None = None
    alpha: float | None = None
    reject_z: float | None = None
    reject_z_se: float | None = None
    reject_fisher: float | None = None
    reject_fisher_se: float | None = None


def unused_fields(results: Sequence[Simulation]) -> set[str]:
    """The optional fields that no result has. A standard error goes with its mean."""
    unused = {
        x.name for x in fields(Simulation) if all(getattr(y, x.name) == x.default for y in results)
    }
    return {name for name in unused if name.removesuffix("_se") in unused}


class Round(NamedTuple):
    round: int  # from 1, as arms are
    arm: int
    outcome: int
    regret: float  # so far
    seed: int


def simulate(
    design: DesignLike | Sequence[DesignLike],
    horizon: int | Sequence[int] | None = None,
    *,
    means: Sequence[float] | Sequence[Sequence[float]] | None = None,
    arms: int | None = None,
    runs: int = 1000,
    seed: int | None = None,
    prior_arm: Any = None,
    tests: bool = False,
    threads: int | None = None,
    progress: Progress = unwatched,
    **flags: Unpack[Flags],
) -> list[Simulation]:
    """The pseudo-regret of each design, on each set of arms.

    Args:
        design: As for `evaluate`. A stored design brings its own horizon.
        means: Each arm's true success rate, or several such sets. Without them, each run draws
            its own from the priors.
        arms: How many there are, if neither the means, the priors nor a stored design tell.
        seed: Gives the same results on any number of threads. By default one is drawn.
        prior_arm: A Beta prior (a, b) for every arm, or one for each. By default (1, 1).
        tests: Add the rejection rates of the z test and of Fisher's.
        flags: The schedule and the stops, as for `evaluate`.
    """
    runs = whole("The number of runs", runs, 1, MAX_RUNS)
    with ExitStack() as stack:
        workers = stack.enter_context(Workers(threads))
        games = games_of(design, horizon, means, seed, prior_arm, tests, flags, stack, arms)
        return played(games, runs, workers, progress)


def trace(
    design: DesignLike,
    horizon: int | None = None,
    *,
    means: Sequence[float] | None = None,
    arms: int | None = None,
    seed: int | None = None,
    prior_arm: Any = None,
    threads: int | None = None,
    **flags: Unpack[Flags],
) -> Iterator[Round]:
    """The first run that `simulate` would play with these arguments, round by round.

    Where `simulate` plays whole cohorts at once, this is another run of the same trial.
    """
    with ExitStack() as stack:
        game, *others = games_of(design, horizon, means, seed, prior_arm, False, flags, stack, arms)
        if others:
            raise InputError("A trace follows one run. Give one design, horizon and set of means.")
        with Workers(threads) as workers:
            ready = stack.enter_context(game.design.ready(workers.threads))
            game = calibrated(replace(game, design=ready), workers, unwatched)
        monitor = Monitor(game.design, game.looks, 1)
        game, regret = replace(game, by_cohort=False), 0.0
        for rounds, position in game.stretches(range(1), kept=game.stretch):
            gaps = (position.tally.best[0] - position.means[0]).tolist()
            monitor.watch(rounds.stop, position)
            codes = position.tally.log[:, 0].take(rounds, mode="wrap").tolist()
            for t, code in zip(rounds, codes, strict=True):
                regret += gaps[code // 2]
                yield Round(t + 1, code // 2 + 1, code % 2, regret, game.seed)


def _checked_means(means: Any) -> tuple[float, ...]:
    if isinstance(means, str) or not hasattr(means, "__len__"):
        raise InputError(f"The means must be a sequence of numbers, not {means!r}.")
    if not 2 <= len(means) <= MAX_ARMS:
        raise InputError(f"Give from 2 to {MAX_ARMS:,} means, one for each arm, not {len(means)}.")
    return tuple(real("Each mean", mean, 0, 1) for mean in means)


def _exact(design: Design, flags: Flags) -> bool | None:
    """Under a longer delay, a stored design has its boundaries, but not their spending function."""
    if design.stopping.spending:
        return True
    spent = isinstance(design.problem, CohortProblem) and design.problem.stopping.spending
    return (
        False if spent and design.stopping.efficacy and not listed(flags.get("efficacy")) else None
    )


def games_of(
    design: Any,
    horizon: Any,
    means: Any,
    seed: int | None,
    prior_arm: Any,
    tests: bool,
    flags: Flags,
    stack: ExitStack,
    arms: int | None = None,
) -> list[Game]:
    """Every design on every set of arms, all checked before any is solved or played."""
    sets: list[Any] = list(map(_checked_means, listed(means, 1))) or [None]
    if arms is not None:
        arms = whole("The number of arms", arms, 2, MAX_ARMS)
        for rates in filter(None, sets):
            require_arms(f"--arms {arms}", (arms,), len(rates))
    seed = seed_of(seed)

    @cache
    def designs_for(arms: int) -> list[Design]:
        priors = arm_priors(prior_arm, arms) if listed(prior_arm) else [None] * arms
        if tests or flags.get("one_sided") or flags.get("alpha") is not None:
            require_arms("A test", (2,), arms)
        designs = designs_of(design, horizon, priors, stack, flags, simulated=True)
        for each in designs:
            if each.stopping.stop_if_best:
                require_modest(*each.problem.priors)
        return designs if tests else [x.but(stopping=x.stopping.with_a_test()) for x in designs]

    shared, games = cache(compiled_for_runs), dict[tuple[str, int], list[Game]]()
    for rates in sets:
        count = len(rates or ()) or arms or arms_implied(design, prior_arm)
        for each in designs_for(whole("The number of arms", count, 2, MAX_ARMS)):
            tuned = each.tuned(rates) if rates else each
            rule = shared(tuned)  # it remembers dear scores
            game = Game(
                tuned, rule, rates, seed, tests, _exact(tuned, flags), plays_by_cohort(tuned)
            )
            games.setdefault((each.label, each.problem.horizon), []).append(game)
    return [game for same in games.values() for game in same]


def played(games: list[Game], runs: int, workers: Workers, progress: Progress) -> list[Simulation]:
    """Each design is solved, and its boundaries are found, once."""
    results, by_design = [], [list(same) for _, same in groupby(games, lambda game: game.design)]
    sizes = [sum(game.work for game in same) for same in by_design]
    foretell(solving_seconds([same[0].design for same in by_design], workers.threads))
    for same, stage in zip(by_design, shares_of(progress, sizes), strict=True):
        finding = 3 * same[0].design.stopping.needs_boundaries
        first, *rest = shares_of(stage, [finding, *[1] * len(same)])
        with same[0].design.ready(workers.threads) as ready:
            found = calibrated(replace(same[0], design=ready), workers, first)
            for game, part in zip(same, rest, strict=True):
                results.append(_summary(replace(found, means=game.means), runs, workers, part))
    return results


def _endings(game: Game, means: Floats, errors: Floats | None) -> dict[str, Any]:
    stopping, found = game.design.stopping, dict[str, Any]()
    names = np.array(endings_of(game.design, game.tests))
    for suffix, values in {"": means, "_se": errors}.items():
        if values is not None:
            found |= {
                name + suffix: x for name, x in zip(names.tolist(), values.tolist(), strict=True)
            }
            for name in {"prob_decide"} & set(names) | {"prob_stop"} if stopping.decides else ():
                found[name + suffix] = tuple(values[names == name].tolist())
    if stopping.decides:
        found |= {"looks": stopping.look, "efficacy": stopping.boundaries}
    if stopping.decides or stopping.one_sided:
        found["one_sided"] = stopping.one_sided
    found["efficacy_exact"] = game.exact
    return found | {"alpha": stopping.alpha if game.tests or stopping.spending else None}


def _summary(game: Game, runs: int, workers: Workers, progress: Progress) -> Simulation:
    mean, sd = game.measure(runs, workers, progress)
    world, means = game.world, game.means
    curve = Curve(world.marks, mean.regret, sd.regret / np.sqrt(runs))
    schedule = game.design.schedule
    plain = schedule.immediate and not game.looks
    return Simulation(
        design=game.design.label,
        horizon=world.horizon,
        means=means,
        delay=schedule.delay,
        runs=runs,
        seed=game.seed,
        regret_mean=float(curve.mean[-1]),
        regret_se=float(curve.se[-1]) if runs > 1 else None,
        regret_bound=regret_bound(game.design, means) if plain and means else None,
        successes_mean=mean.successes,
        successes_sd=sd.successes if runs > 1 else None,
        prob_best_arm=mean.used_best,
        prob_pick_best=mean.picked_best,
        pulls=tuple(mean.pulls.tolist()),
        priors=game.design.problem.priors,
        curve=curve,
        cohort=schedule.cohort,
        **_endings(game, mean.endings, sd.endings / np.sqrt(runs) if runs > 1 else None),
    )
