"""Score every arm of a batch of runs by a rule, sparing the dear scores where that is exact."""

from math import log
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats
from ..designs.batch import Batch, arm_at, notes_in
from ..designs.dispatch import Loop, Scoring, for_each_rule
from ..designs.rules import TIE, Others, Trial, mean
from ..designs.thompson import thompson_row
from ..runtime.jit import step

SCORED, REMEMBERED, RISING, SAMPLED, SAMPLED_IN_LOGS, COMPUTED, PHASED, GIVEN = range(8)


class Rule(NamedTuple):
    """A design, as the simulator takes it. Arrays that its kind does not use are empty."""

    kind: int
    scoring: Scoring
    #: Dear scores by prior, t (or one for all t), n and s; 0 if unknown.
    memo: Floats = np.zeros((0, 0, 0, 0))
    tables: Floats = np.zeros((0, 0))  # Thompson's


def _loop_over(score: Any) -> Loop:
    def loop(code: int, subjects: tuple[Floats, int], trial: Trial, out: Floats) -> None:
        table, start = subjects
        best, least, failures = notes_in(table)
        for i in range(len(out)):
            at = np.uint64(start + i)
            others = Others(best[at], least[at], failures[at])
            out[i] = score(arm_at(table, start + i), others, trial)

    return loop


score_arms = for_each_rule(_loop_over)


@step
def note_others(batch: Batch, run: int) -> None:
    """What a coupled rule knows of each arm's rivals."""
    best = second = failures = 0.0
    least = next_least = np.inf
    for at in range(run, len(batch.s), batch.lanes):
        arm = arm_at(batch.table, at)
        p, lost = mean(arm), arm.b + arm.f
        best, second = max(best, p), max(second, min(best, p))
        least, next_least = min(least, lost), min(next_least, max(least, lost))
        failures += arm.f
    best_rival, least_of_rivals, failures_of_rivals = notes_in(batch.table)
    for at in range(run, len(batch.s), batch.lanes):
        arm = arm_at(batch.table, at)
        best_rival[at] = second if mean(arm) == best else best
        least_of_rivals[at] = next_least if arm.b + arm.f == least else least
        failures_of_rivals[at] = failures - arm.f


@step
def score_all(scoring: Scoring, batch: Batch, trial: Trial) -> None:
    for run in range(batch.runs if scoring.coupled else 0):
        note_others(batch, run)
    score_arms(scoring.code, (batch.table, np.int64(0)), trial, batch.scores)


@step
def recall(rule: Rule, batch: Batch, trial: Trial) -> None:
    for run in range(batch.runs):
        for at in range(run, len(batch.s), batch.lanes):
            s, n = int(batch.s[at]), int(batch.s[at] + batch.f[at])
            memo = rule.memo[batch.prior[at], trial.t % rule.memo.shape[1], n]
            if not memo[s]:
                score_arms(rule.scoring.code, (batch.table, at), trial, memo[s : s + 1])
            batch.scores[at] = memo[s]


@step
def a_little_later(trial: Trial) -> Trial:
    """The trial up to 3% later, at a round that stays the same until it is reached."""
    t = trial.t | (1 << int(max(trial.log_t / log(2) - 5, 0))) - 1
    return Trial(t, t, log(t + 1), trial.horizon, trial.arms, trial.settings, trial.work)


@step
def score_contenders(code: int, batch: Batch, trial: Trial) -> None:
    """A score that only rises with t need not be found while its later value cannot win."""
    (ceiling, stamp, _), later = notes_in(batch.table), a_little_later(trial)
    for run in range(batch.runs):
        top = run
        for at in range(run, len(batch.s), batch.lanes):
            version = 1 + later.t + batch.n[at] + batch.s[at] + batch.f[at]
            if stamp[at] != version:
                score_arms(code, (batch.table, at), later, ceiling[at : at + 1])
                stamp[at] = version
            batch.scores[at], top = -1.0, at if ceiling[at] > ceiling[top] else top
        score_arms(code, (batch.table, top), trial, batch.scores[top : top + 1])
        for at in range(run, len(batch.s), batch.lanes):
            if at != top and ceiling[at] >= batch.scores[top] - 2 * TIE:
                score_arms(code, (batch.table, at), trial, batch.scores[at : at + 1])


@step
def compute_thompson(rule: Rule, batch: Batch) -> None:
    out, steps, power = batch.work[1], batch.work[2], rule.scoring.settings[0]
    for run in range(batch.runs):
        c, d = arm_at(batch.table, run), arm_at(batch.table, batch.lanes + run)
        thompson_row(rule.tables, c, d, int(c.s) + 1, power, out, steps)
        batch.scores[run], batch.scores[batch.lanes + run] = out[int(c.s)], 1 - out[int(c.s)]
