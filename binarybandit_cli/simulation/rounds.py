"""Play rounds: score the arms, draw one, draw its outcome, and reveal what is due."""

from math import log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints
from ..design import ASKED, PHASED, PLANNED, RISING, SAMPLED, THOMPSON, Scoring
from ..designs.batch import Batch, spare_rows
from ..designs.chances import find_chances
from ..designs.compiled import Compiled, scoring_at
from ..designs.rules import Trial
from ..runtime.jit import kernel, step
from ..runtime.simd import LANES, load, one_if_below, splat, store
from .contenders import score_contenders
from .elimination import eliminate
from .sampling import Noise, sample


class World(NamedTuple):
    horizon: int
    cohort: int
    lag: int  # the subjects whom the first of a cohort does not see
    marks: Ints  # the rounds after which regret is noted, ending with the horizon


class Tally(NamedTuple):
    """By run. Pending outcomes wait in `totals` if it has room for any, and otherwise in `log`."""

    draws: Floats  # this round's uniform numbers, and then its arms
    log: NDArray[np.int16]  # by round, as far back as is needed: 2 * arm + outcome
    totals: Floats  # successes and subjects at the end of each recent cohort, laid out as `won`
    given: Ints  # the arm for the rest of a run that has stopped, or -1; empty without looks
    won: Floats  # successes, seen or not, by arm and then by run
    means: Floats  # the true rates, likewise
    best: Floats  # the highest of them
    regret: Floats
    curve: Floats  # by mark


@step
def score_by_run(scoring: Scoring, batch: Batch, won: Floats, trial: Trial) -> None:
    """The kinds of design that need a run's past."""
    if scoring.kind == RISING:
        score_contenders(scoring.code, batch, trial)
    elif scoring.kind == PHASED:
        for run in range(batch.runs):
            eliminate(batch, won, run, trial)
    elif scoring.kind == PLANNED:
        targets = spare_rows(batch.table)[0]
        for at in range(len(targets)):
            batch.scores[at] = max(targets[at] - batch.n[at], 0.0)


@step
def renews(scoring: Scoring, arms: int, t: int, start: int) -> bool:
    """Chances that rest only on the outcomes seen are dear, and last from a cohort's start."""
    return scoring.kind not in (THOMPSON, ASKED) or t in (start, scoring.burn_in * arms)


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
def reveal(batch: Batch, tally: Tally, subject: int) -> None:
    log = tally.log[subject % len(tally.log)]
    for run in range(batch.runs):
        at, success = np.uint64((log[run] >> 1) * batch.lanes + run), log[run] & 1
        batch.s[at] += success
        batch.f[at] += 1 - success


@step
def end_cohort(world: World, batch: Batch, tally: Tally, subjects: int) -> None:
    """Show what the next cohort sees."""
    due, kept = subjects - world.lag, len(tally.totals)
    if kept:
        number = subjects // world.cohort
        newest, oldest = tally.totals[number % kept], tally.totals[(number + 1) % kept]
        for at in range(len(batch.s)):
            newest[0, at], newest[1, at] = tally.won[at], batch.n[at]
            batch.s[at], batch.f[at] = oldest[0, at], oldest[1, at] - oldest[0, at]
    elif due > 0:
        for subject in range(due - world.cohort, due):
            reveal(batch, tally, subject)


@kernel
def play(
    world: World, rule: Compiled, batch: Batch, noise: Noise, tally: Tally, rounds: tuple[int, int]
) -> None:
    """Play from one round up to another. Round t uses the noise at t modulo its length."""
    mark, settings = 0, rule.scoring.settings
    start = rounds[0] - rounds[0] % world.cohort
    for t in range(*rounds):
        seen, turn = max(start - world.lag, 0), 2 * t % noise.uniform.shape[1]
        trial = Trial(seen, t, log(seen + 1), world.horizon, batch.arms, settings, batch.work)
        scoring = scoring_at(rule.scoring, t // batch.arms)
        if scoring.kind == SAMPLED:
            sample(batch, noise, tally.draws)
        else:
            for run in range(batch.runs):
                tally.draws[run] = noise.uniform[run, np.uint64(turn)]
            score_by_run(scoring, batch, tally.won, trial)
            if renews(scoring, batch.arms, t, start):
                find_chances(rule, scoring, batch, trial)
            draw_arms(batch, tally.draws)
        for run in range(len(tally.given)):
            if tally.given[run] >= 0:
                tally.draws[run] = tally.given[run]
        pulled = tally.log[t % len(tally.log)]
        for run in range(batch.runs):
            arm = int(tally.draws[run])
            at = np.uint64(arm * batch.lanes + run)
            mean = tally.means[at]
            success = noise.uniform[run, np.uint64(turn + 1)] < mean
            batch.n[at] += 1
            pulled[run] = 2 * arm + success
            tally.won[at] += success
            tally.regret[run] += tally.best[run] - mean
        if t + 1 == start + world.cohort:
            start = t + 1
            end_cohort(world, batch, tally, start)
        while world.marks[mark] <= t:
            mark += 1
        for run in range(batch.runs if world.marks[mark] == t + 1 else 0):
            tally.curve[mark, run] = tally.regret[run]
