"""Score every arm of a batch of runs, by any kind of design.

Runs advance together, a run to a lane, so arrays are flat by arm and then by run.
"""

from math import ceil, log
from typing import Any, NamedTuple

import numpy as np

from ..designs.dispatch import Loop, for_each_rule
from ..designs.rules import TIE, Arm, Others, Trial, mean
from ..designs.thompson import thompson_row
from ..jit import step
from ..vector import Floats, Ints
from .sampling import Stream, exponential, gamma, log_gamma, spread_of

SCORED, REMEMBERED, RISING, SAMPLED, COMPUTED, PHASED, GIVEN = range(7)


class Rule(NamedTuple):
    """A design, as the simulator takes it. Arrays that its kind does not use are empty."""

    kind: int
    score: int
    settings: tuple[float, float]
    weights: bool
    coupled: bool
    burn_in: int
    clip: float
    epsilon: float
    memo: Floats  # dear scores by prior, t (or one for all t), n and s; 0 if unknown
    tables: Floats  # Thompson's


class Batch(NamedTuple):
    arms: int
    lanes: int
    runs: int  # the lanes in use
    number: Ints
    prior: Ints  # which of the distinct priors
    a: Floats
    b: Floats
    s: Floats  # observed
    f: Floats
    n: Floats  # allocated
    scores: Floats
    notes: Floats  # three more numbers for each arm, whose meaning depends on the kind of rule
    phases: Ints  # by run: the phase, its first round, its end, and the arm whose turn it was
    work: Floats


class Noise(NamedTuple):
    """Random numbers, by run."""

    uniform: Floats  # two a round
    normal: Floats  # for Thompson's samples
    used: Ints


@step
def arm_at(batch: Batch, at: int) -> Arm:
    i = np.uint64(at)
    return Arm(batch.number[i], batch.a[i], batch.b[i], batch.s[i], batch.f[i], batch.n[i])


def _loop_over(score: Any) -> Loop:
    def loop(code: int, subjects: tuple[Batch, int], trial: Trial, out: Floats) -> None:
        batch, start = subjects
        for i in range(len(out)):
            at = np.uint64(start + i)
            others = Others(batch.notes[0, at], batch.notes[1, at], batch.notes[2, at])
            out[i] = score(arm_at(batch, start + i), others, trial)

    return loop


score_arms = for_each_rule(_loop_over)


@step
def note_others(batch: Batch, run: int) -> None:
    """What a coupled rule knows of each arm's rivals."""
    best = second = failures = 0.0
    least = next_least = np.inf
    for at in range(run, len(batch.s), batch.lanes):
        p, lost = mean(arm_at(batch, at)), batch.b[at] + batch.f[at]
        best, second = max(best, p), max(second, min(best, p))
        least, next_least = min(least, lost), min(next_least, max(least, lost))
        failures += batch.f[at]
    for at in range(run, len(batch.s), batch.lanes):
        batch.notes[0, at] = second if mean(arm_at(batch, at)) == best else best
        batch.notes[1, at] = next_least if batch.b[at] + batch.f[at] == least else least
        batch.notes[2, at] = failures - batch.f[at]


@step
def recall(rule: Rule, batch: Batch, run: int, trial: Trial) -> None:
    for at in range(run, len(batch.s), batch.lanes):
        s, n = int(batch.s[at]), int(batch.s[at] + batch.f[at])
        memo = rule.memo[batch.prior[at], trial.t % rule.memo.shape[1], n]
        if not memo[s]:
            score_arms(rule.score, (batch, at), trial, memo[s : s + 1])
        batch.scores[at] = memo[s]


@step
def score_contenders(rule: Rule, batch: Batch, run: int, trial: Trial, later: Trial) -> None:
    """A score that only rises with t need not be found while its later value cannot win."""
    ceiling, stamp, top = batch.notes[0], batch.notes[1], run
    for at in range(run, len(batch.s), batch.lanes):
        version = 1 + later.t + batch.n[at] + batch.s[at] + batch.f[at]
        if stamp[at] != version:
            score_arms(rule.score, (batch, at), later, ceiling[at : at + 1])
            stamp[at] = version
        batch.scores[at], top = -1.0, at if ceiling[at] > ceiling[top] else top
    score_arms(rule.score, (batch, top), trial, batch.scores[top : top + 1])
    for at in range(run, len(batch.s), batch.lanes):
        if at != top and ceiling[at] >= batch.scores[top] - 2 * TIE:
            score_arms(rule.score, (batch, at), trial, batch.scores[at : at + 1])


@step
def sample(batch: Batch, run: int, noise: Noise, small_priors: bool) -> None:
    """Draw each arm's odds of success, or their logarithm, from its posterior."""
    normal = noise.normal[run]
    budget, used = exponential(normal, noise.used[run])
    stream = Stream(used, budget)
    for arm in range(batch.arms):
        at = np.uint64(arm * batch.lanes + run)
        a, b = batch.a[at] + batch.s[at], batch.b[at] + batch.f[at]
        if small_priors:
            x, stream = log_gamma(a, normal, stream)
            y, stream = log_gamma(b, normal, stream)
            batch.scores[at] = x - y
        else:
            x, stream = gamma(a, batch.notes[0, at], normal, stream)
            y, stream = gamma(b, batch.notes[1, at], normal, stream)
            batch.scores[at] = 1e12 * x / y  # too large to tie
    noise.used[run] = stream.used


@step
def note_spreads(batch: Batch) -> None:
    for at in range(len(batch.s)):
        batch.notes[0, at] = spread_of(batch.a[at] + batch.s[at])
    for at in range(len(batch.s)):
        batch.notes[1, at] = spread_of(batch.b[at] + batch.f[at])


@step
def compute_thompson(rule: Rule, batch: Batch, run: int) -> None:
    c, d, out = arm_at(batch, run), arm_at(batch, batch.lanes + run), batch.work[1]
    thompson_row(rule.tables, c, d, int(c.s) + 1, rule.settings[0], out, batch.work[2])
    batch.scores[run], batch.scores[batch.lanes + run] = out[int(c.s)], 1 - out[int(c.s)]


@step
def pulls_in_phase(phase: int, arms: int, horizon: int) -> int:
    """So many that, by Hoeffding's bound, noise exceeds 2^-phase with probability 1 / (arms T)."""
    return ceil(4.0**phase * log(arms * horizon))


@step
def eliminate(batch: Batch, run: int, trial: Trial) -> None:
    """Give the next live arm its turn. `won` and `seen` count this phase's outcomes."""
    phase, (dropped, won, seen) = (
        batch.phases[run],
        (batch.notes[0], batch.notes[1], batch.notes[2]),
    )
    if trial.allocated >= phase[2]:
        best, live = 0.0, 0
        for at in range(run, len(batch.s), batch.lanes):
            if phase[0] and seen[at] and not dropped[at]:
                best = max(best, won[at] / seen[at])
        for at in range(run, len(batch.s), batch.lanes):
            if seen[at] and best - won[at] / seen[at] > 0.5 ** phase[0] + TIE:
                dropped[at] = 1
            live, won[at], seen[at] = live + (not dropped[at]), 0, 0
        length = live * pulls_in_phase(phase[0] + 1, batch.arms, trial.horizon)
        phase[0], phase[1], phase[2], phase[3] = (
            phase[0] + 1,
            trial.allocated,
            trial.allocated + length,
            -1,
        )
    phase[3] = (phase[3] + 1) % batch.arms
    while dropped[phase[3] * batch.lanes + run]:
        phase[3] = (phase[3] + 1) % batch.arms
    for arm in range(batch.arms):
        batch.scores[arm * batch.lanes + run] = arm == phase[3]


@step
def score_batch(rule: Rule, batch: Batch, trial: Trial, noise: Noise) -> None:
    if rule.kind == SCORED:
        for run in range(batch.runs if rule.coupled else 0):
            note_others(batch, run)
        score_arms(rule.score, (batch, 0), trial, batch.scores)
        return
    if rule.kind == SAMPLED:
        note_spreads(batch)
    soon = trial.t | (1 << int(max(1.44 * trial.log_t - 5, 0))) - 1  # the same for about 3% of t
    later = Trial(soon, soon, log(soon + 1), trial.horizon, trial.arms, trial.settings, trial.work)
    for run in range(batch.runs):
        if rule.kind == REMEMBERED:
            recall(rule, batch, run, trial)
        elif rule.kind == RISING:
            score_contenders(rule, batch, run, trial, later)
        elif rule.kind == SAMPLED:
            sample(batch, run, noise, rule.settings[1] < 1)
        elif rule.kind == COMPUTED:
            compute_thompson(rule, batch, run)
        elif rule.kind == PHASED:
            eliminate(batch, run, trial)
