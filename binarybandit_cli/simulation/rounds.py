"""Play rounds: score the arms, draw one, draw its outcome, and reveal what is due."""

from math import log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints
from ..design import PHASED, RISING, SAMPLED, Scoring
from ..designs.batch import Batch
from ..designs.chances import find_chances
from ..designs.compiled import Compiled, scoring_at
from ..designs.rules import Trial
from ..runtime.jit import kernel, step
from ..runtime.simd import LANES, load, one_if_below, splat, store
from .contenders import score_contenders
from .elimination import eliminate, note_outcome
from .sampling import Noise, sample


class World(NamedTuple):
    horizon: int
    delay: int
    means: Floats
    marks: Ints  # the rounds after which regret is noted, ending with the horizon


class Tally(NamedTuple):
    """By run."""

    draws: Floats  # this round's uniform numbers, and then its arms
    log: NDArray[np.int16]  # by round, as far back as is needed: 2 * arm + outcome
    successes: Floats
    regret: Floats
    curve: Floats  # by mark


@step
def score_by_run(scoring: Scoring, batch: Batch, noise: Noise, trial: Trial) -> None:
    """The kinds of design that need a run's past, or its random numbers."""
    if scoring.kind == RISING:
        score_contenders(scoring.code, batch, trial)
    elif scoring.kind == SAMPLED:
        sample(batch, noise)
    elif scoring.kind == PHASED:
        for run in range(batch.runs):
            eliminate(batch, run, trial)


@step
def draw_arms(batch: Batch, draws: Floats) -> None:
    """Turn each run's uniform number into an arm."""
    across = batch.lanes // LANES
    for column in range(across):
        left, arm = load(draws, column), splat(0.0)
        for j in range(column, (batch.arms - 1) * across, across):
            left = left - load(batch.scores, j)
            arm = arm + 1 - one_if_below(left, 0.0)
        store(draws, column, arm)


@step
def reveal(rule: Compiled, batch: Batch, tally: Tally, subject: int) -> None:
    log = tally.log[subject % len(tally.log)]
    for run in range(batch.runs):
        at, success = np.uint64((log[run] >> 1) * batch.lanes + run), log[run] & 1
        batch.s[at] += success
        batch.f[at] += 1 - success
        if rule.scoring.kind == PHASED:
            note_outcome(batch, run, int(at), subject, success)


@kernel
def play(
    world: World, rule: Compiled, batch: Batch, noise: Noise, tally: Tally, rounds: tuple[int, int]
) -> None:
    """Play from one round up to another. Round t uses the noise at t modulo its length."""
    best, mark, settings = 0.0, 0, rule.scoring.settings
    for mean in world.means:
        best = max(best, mean)
    for t in range(*rounds):
        seen, turn = max(t - world.delay, 0), 2 * t % noise.uniform.shape[1]
        trial = Trial(seen, t, log(seen + 1), world.horizon, batch.arms, settings, batch.work)
        for run in range(batch.runs):
            tally.draws[run] = noise.uniform[run, np.uint64(turn)]
        scoring = scoring_at(rule.scoring, t // batch.arms)
        score_by_run(scoring, batch, noise, trial)
        find_chances(rule, scoring, batch, trial)
        draw_arms(batch, tally.draws)
        pulled = tally.log[t % len(tally.log)]
        for run in range(batch.runs):
            arm = int(tally.draws[run])
            mean = world.means[np.uint64(arm)]
            success = noise.uniform[run, np.uint64(turn + 1)] < mean
            batch.n[np.uint64(arm * batch.lanes + run)] += 1
            pulled[run] = 2 * arm + success
            tally.successes[run] += success
            tally.regret[run] += best - mean
        if t >= world.delay:
            reveal(rule, batch, tally, t - world.delay)
        while world.marks[mark] <= t:
            mark += 1
        for run in range(batch.runs if world.marks[mark] == t + 1 else 0):
            tally.curve[mark, run] = tally.regret[run]
