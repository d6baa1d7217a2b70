"""What an evaluation would cost."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import groupby
from typing import Any

from ..design import Design
from ..designs.costs import QUICK_SOLVE, solving_seconds
from ..designs.named import named_design
from ..model import Problem
from ..runtime.forecast import Forecast, forecast_of, pilot
from ..runtime.progress import Progress
from ..runtime.workers import Workers
from .api import planned, rows_of, work_of
from .cases import Cases
from .three_arms import evaluate_three_arms

PATIENCE = 2.0  # seconds, for each design
STAND_IN, DEARER = "ucb", 2.0  # the optimal design takes so many times as long as this rule


def forecast_evaluation(design: Any, arms: int, **settings: Any) -> Forecast:
    """The settings are those from `by_arms`."""
    return forecast_of((_three_arms if arms == 3 else _two_arms)(design, **settings))


def _three_arms(design: Any, **settings: Any) -> Iterator[float]:
    yield pilot(lambda told: evaluate_three_arms(design, **settings, progress=told), PATIENCE)


def _two_arms(design: Any, threads: int | None, **settings: Any) -> Iterator[float]:
    """Each design is tried at its largest horizon."""
    with ExitStack() as stack:
        designs, asked = planned(design, stack, **settings)
        yield solving_seconds(designs, threads)
        for _, group in groupby(sorted(designs, key=lambda x: x.label), lambda x: x.label):
            tried = max(same := list(group), key=work_of)
            scale = sum(map(work_of, same)) / work_of(tried)
            if solving_seconds([tried], threads) > QUICK_SOLVE:
                tried, scale = _stand_in(tried), DEARER * scale
            with tried.ready(threads) as ready:
                yield scale * pilot(partial(_try, ready, asked, threads), PATIENCE)


def _stand_in(design: Design) -> Design:
    problem = Problem(design.problem.horizon, design.problem.priors[0], design.problem.priors[1])
    return named_design(STAND_IN, problem).under(design.schedule, design.stopping)


def _try(design: Design, asked: Sequence[Cases], threads: int | None, progress: Progress) -> None:
    with Workers(threads) as workers:
        rows_of(design, asked, workers, progress)
