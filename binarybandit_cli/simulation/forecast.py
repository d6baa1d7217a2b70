"""What a simulation would cost."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any

from ..checks import whole
from ..designs.costs import QUICK_SOLVE, solving_seconds
from ..designs.named import named_design
from ..model import problem_of
from ..runtime.forecast import Forecast, forecast_of, pilot
from ..runtime.machine import PROCESS, require_memory
from ..runtime.progress import Progress
from ..runtime.workers import Workers, thread_count
from .api import games_of
from .calibration import calibrated
from .runs import MAX_RUNS, Game

PATIENCE = 0.7  # seconds, for each design
STAND_INS = {2: 500, 3: 40}  # by arms, the horizon of a design that stands in for a slow solve


def forecast_simulation(design: Any, **settings: Any) -> Forecast:
    """It takes every argument of `simulate`, but `progress`."""
    return forecast_of(_seconds(design, **settings))


def _seconds(
    design: Any,
    horizon: Any,
    means: Any,
    arms: int | None,
    runs: int,
    seed: int | None,
    prior_arm: Any,
    tests: bool,
    threads: int | None,
    **flags: Any,
) -> Iterator[float]:
    """Each design is tried in its largest game."""
    runs, by_label = whole("The number of runs", runs, 1, MAX_RUNS), defaultdict(list)
    with ExitStack() as stack:
        games = games_of(design, horizon, means, seed, prior_arm, tests, flags, stack, arms)  # type: ignore[arg-type]
        memos = sum({id(x.rule): x.rule.memo.nbytes for x in games}.values())
        for game in games:
            by_label[game.design.label].append(game)
        for same in by_label.values():
            tried, designs = max(same, key=lambda x: x.work), {x.design for x in same}
            memory = PROCESS + memos + tried.memory_for(runs, thread_count(threads))
            require_memory(f"Simulating {tried.design.label}", memory, "Use fewer threads.")
            yield solving_seconds(designs, threads)
            if solving_seconds([tried.design], threads) > QUICK_SOLVE:
                tried = _stand_in(tried)
            with tried.design.ready(threads) as ready:
                tried, horizon = replace(tried, design=ready), ready.problem.horizon
                finding = pilot(partial(_calibrate, tried, threads), 2 * PATIENCE)
                playing = pilot(partial(_play, tried, runs, threads), PATIENCE, steepest=1)
            yield finding * sum(x.problem.horizon for x in designs) / horizon
            yield playing * sum(x.work for x in same) / tried.work


def _stand_in(game: Game) -> Game:
    """The plain optimal design for a short trial, with no looks."""
    design = game.design
    problem = problem_of(min(STAND_INS[game.arms], design.problem.horizon), design.problem.priors)
    return replace(game, design=named_design("optimal", problem).but(schedule=design.schedule))


def _calibrate(game: Game, threads: int | None, progress: Progress) -> None:
    with Workers(threads) as workers:
        calibrated(game, workers, progress)


def _play(game: Game, runs: int, threads: int | None, progress: Progress) -> None:
    """Runs that stop are played to the end too, so any boundaries will do."""
    if (stopping := game.design.stopping).needs_boundaries:
        stopping = replace(stopping, efficacy=(inf,) * (len(stopping.look) + 1))
    with Workers(threads) as workers:
        replace(game, design=game.design.but(stopping=stopping)).measure(runs, workers, progress)
