"""Play rounds: score the arms, draw one, draw its outcome, and reveal what is due."""

from math import log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints
from ..designs.batch import Batch
from ..designs.dispatch import Scoring, code_of
from ..designs.rules import TIE, Trial, tempered
from ..runtime.jit import kernel, step
from ..runtime.simd import LANES, load, maximum, one_if_below, splat, store
from .elimination import eliminate, note_outcome
from .sampling import Noise, sample
from .scores import (
    COMPUTED,
    PHASED,
    REMEMBERED,
    RISING,
    SAMPLED,
    SAMPLED_IN_LOGS,
    SCORED,
    Rule,
    compute_thompson,
    recall,
    score_all,
    score_contenders,
)

BURN_IN = Scoring(code_of("alternate"))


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
def scores_to_chances(batch: Batch, scoring: Scoring) -> None:
    across, scores = batch.lanes // LANES, batch.scores
    weights, epsilon, clip = scoring.weights, scoring.epsilon, scoring.clip
    for column in range(across):
        best, total, end = splat(-np.inf), splat(0.0), batch.arms * across
        for j in range(column, end, across):
            best = maximum(best, load(scores, j))
        for j in range(column, end, across):
            score = load(scores, j)
            weight = score + 1e-300 if weights else 1 - one_if_below(TIE, best - score)
            store(scores, j, weight)
            total = total + weight
        scale = 1 / total
        for j in range(column, end, across):
            store(scores, j, tempered(scale * load(scores, j), batch.arms, epsilon, clip))


@step
def score_by_run(rule: Rule, batch: Batch, noise: Noise, trial: Trial) -> None:
    """The kinds of design that need a run's past, or its random numbers."""
    if rule.kind == REMEMBERED:
        recall(rule, batch, trial)
    elif rule.kind == RISING:
        score_contenders(rule.scoring.code, batch, trial)
    elif rule.kind in (SAMPLED, SAMPLED_IN_LOGS):
        sample(batch, noise, rule.kind == SAMPLED_IN_LOGS)
    elif rule.kind == PHASED:
        for run in range(batch.runs):
            eliminate(batch, run, trial)


@step
def find_chances(rule: Rule, batch: Batch, trial: Trial, burning_in: bool) -> None:
    """Score by the state, unless the scores are in place. Then turn them into chances."""
    scoring = BURN_IN if burning_in else rule.scoring
    if burning_in or rule.kind == SCORED:
        score_all(scoring, batch, trial)
    elif rule.kind == COMPUTED:
        compute_thompson(rule, batch)
    scores_to_chances(batch, scoring)


@kernel
def next_chances(
    rule: Rule, batch: Batch, horizon: int, situations: tuple[Ints, Ints], out: Floats
) -> None:
    """The chance of C, given each state and allocation. A GIVEN design's own are in `out`."""
    (seen, allocated), scoring, d = situations, rule.scoring, batch.lanes
    for at in range(len(out)):
        for arm in range(2):
            batch.s[arm * d], batch.f[arm * d] = seen[at, 2 * arm], seen[at, 2 * arm + 1]
            batch.n[arm * d] = allocated[at, arm]
        batch.scores[0], batch.scores[d] = out[at], 1 - out[at]
        t, n = seen[at, 0] + seen[at, 1] + seen[at, 2] + seen[at, 3], allocated[at]
        trial = Trial(t, n[0] + n[1], log(t + 1), horizon, 2, scoring.settings, batch.work)
        find_chances(rule, batch, trial, min(n[0], n[1]) < scoring.burn_in)
        chance = batch.scores[0] / (batch.scores[0] + batch.scores[d])  # so that 1 is exact
        out[at] = chance if chance > 1e-200 else 0.0  # weights have a floor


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
def reveal(rule: Rule, batch: Batch, tally: Tally, subject: int) -> None:
    log = tally.log[subject % len(tally.log)]
    for run in range(batch.runs):
        at, success = np.uint64((log[run] >> 1) * batch.lanes + run), log[run] & 1
        batch.s[at] += success
        batch.f[at] += 1 - success
        if rule.kind == PHASED:
            note_outcome(batch, run, int(at), subject, success)


@kernel
def play(
    world: World, rule: Rule, batch: Batch, noise: Noise, tally: Tally, rounds: tuple[int, int]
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
        burning_in = t < rule.scoring.burn_in * batch.arms
        if not burning_in:
            score_by_run(rule, batch, noise, trial)
        find_chances(rule, batch, trial, burning_in)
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
