"""Play a large cohort at once: a multinomial draw for its arms, and a binomial one for each arm."""

import numpy as np

from ..design import CHEAP, Design
from ..designs.allotment import Streams, allotment, allots_at_once
from ..runtime.jit import kernel
from .position import Position, keeps_totals
from .rounds import World, end_cohort

LARGE = 300  # subjects: a smaller cohort is quicker one subject at a time
BATCH = 1024  # runs, which share their random streams

_end_cohort = kernel(end_cohort)


def plays_by_cohort(design: Design) -> bool:
    cohort, arms = min(design.schedule.cohort, design.problem.horizon), len(design.problem.priors)
    large = cohort >= LARGE and keeps_totals(cohort, arms)
    return large and design.scoring.memory == CHEAP and allots_at_once(design)


def play_cohort(
    design: Design, world: World, position: Position, rounds: range, streams: Streams
) -> None:
    (batch, tally), size = position, len(rounds)
    given = tally.given if len(tally.given) else np.full(batch.runs, -1)
    pulls, live = size * (given[:, None] == np.arange(batch.arms)), given < 0
    placed, rest, chances = allotment(
        design, position.seen[live], position.allocated[live], size, lambda step: streams(step + 2)
    )
    pulls[live] = placed + streams(0).multinomial(rest, chances)
    means = position.means
    position.by_run(batch.n)[:] += pulls
    position.by_run(tally.won)[:] += streams(1).binomial(pulls, means)
    tally.regret[:] += (pulls * (tally.best[:, None] - means)).sum(axis=1)
    tally.curve[world.marks == rounds.stop] = tally.regret
    if size == world.cohort:
        _end_cohort(world, batch, tally, rounds.stop)
