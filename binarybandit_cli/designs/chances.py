"""Each arm's chance in a batch of runs, with any number of arms."""

from math import log
from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from ..design import ASKED, BY_LAYER, CHEAP, SCORED, STORED, THOMPSON, Design, Scoring
from ..evidence.best import best_row, leaning
from ..runtime.jit import kernel, step
from ..runtime.simd import LANES, load, maximum, splat, store
from .batch import Batch, arm_at, new_batch, spare_rows
from .compiled import (
    Compiled,
    asked_scores,
    compiled,
    mixed,
    recall,
    scoring_at,
    shared_memo,
    weight_of,
)
from .dispatch import Loop, for_each_rule
from .floors import raise_to_floors
from .indices import TIME, VALUE
from .rules import Others, Trial, mean

step(raise_to_floors, inline=False)


def _loop_over(score: Any) -> Loop:
    def loop(subjects: tuple[Floats, int], trial: Trial, out: Floats) -> None:
        table, start = subjects
        best, least, failures = spare_rows(table)
        for i in range(len(out)):
            at = np.uint64(start + i)
            others = Others(best[at], least[at], failures[at])
            out[i] = score(arm_at(table, start + i), others, trial)

    return loop


score_arms = for_each_rule(_loop_over, (np.empty((0, 0)), 0))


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
    best_rival, least_of_rivals, failures_of_rivals = spare_rows(batch.table)
    for at in range(run, len(batch.s), batch.lanes):
        arm = arm_at(batch.table, at)
        best_rival[at] = second if mean(arm) == best else best
        least_of_rivals[at] = next_least if arm.b + arm.f == least else least
        failures_of_rivals[at] = failures - arm.f


@step
def score_thompson(rule: Compiled, batch: Batch) -> None:
    (ahead, behind), power = (batch.work[VALUE], batch.work[TIME]), rule.scoring.settings.power
    scores, across = batch.scores, batch.lanes // LANES
    for run in range(batch.runs):
        c, d = arm_at(batch.table, run), arm_at(batch.table, batch.lanes + run)
        seen = int(c.s), int(c.f), int(d.s), int(d.f)
        best_row(rule.logs, ((c.a, c.b), (d.a, d.b)), seen, seen[0] + 1, power, ahead, behind)
        scores[run], scores[batch.lanes + run] = ahead[seen[0]], behind[seen[0]]
    for j in range(across):
        share = leaning(load(scores, j), load(scores, across + j), power)
        store(scores, j, share)
        store(scores, across + j, 1 - share)


@step
def scores_to_chances(batch: Batch, scoring: Scoring) -> None:
    across, scores = batch.lanes // LANES, batch.scores
    for column in range(across):
        best, total, end = splat(-np.inf), splat(0.0), batch.arms * across
        for j in range(column, end, across):
            best = maximum(best, load(scores, j))
        for j in range(column, end, across):
            weight = weight_of(scoring, load(scores, j), best)
            store(scores, j, weight)
            total = total + weight
        scale = 1 / total
        for j in range(column, end, across):
            store(scores, j, mixed(scoring, scale * load(scores, j), batch.arms))
    for run in range(batch.runs if scoring.clip or scoring.control else 0):
        raise_to_floors(scores[run :: batch.lanes], scoring.clip, scoring.control)


@step
def find_chances(rule: Compiled, scoring: Scoring, batch: Batch, trial: Trial) -> None:
    """Score the arms, unless their scores are in place. Then turn the scores into chances."""
    if scoring.kind == THOMPSON:
        score_thompson(rule, batch)
    elif scoring.memory != CHEAP:
        for run in range(batch.runs):
            for at in range(run, len(batch.s), batch.lanes):
                recall(rule, batch.prior[at], arm_at(batch.table, at), trial, batch.scores[at:])
    elif scoring.kind == SCORED:
        for run in range(batch.runs if scoring.coupled else 0):
            note_others(batch, run)
        score_arms(scoring.code, (batch.table, np.int64(0)), trial, batch.scores)
    scores_to_chances(batch, scoring)


@kernel
def _one_by_one(
    rule: Compiled, batch: Batch, horizon: int, seen: Ints, allocated: Ints, out: Floats
) -> None:
    """`out` comes with the scores of a design that kernels cannot score."""
    for row in range(len(out)):
        t, subjects, fewest = 0, 0, allocated[row, 0]
        for arm in range(batch.arms):
            at = arm * batch.lanes
            s, f, n = seen[row, 2 * arm], seen[row, 2 * arm + 1], allocated[row, arm]
            batch.s[at], batch.f[at], batch.n[at], batch.scores[at] = s, f, n, out[row, arm]
            t, subjects, fewest = t + s + f, subjects + n, min(fewest, n)
        settings = rule.scoring.settings
        trial = Trial(t, subjects, log(t + 1), horizon, batch.arms, settings, batch.work)
        find_chances(rule, scoring_at(rule.scoring, fewest), batch, trial)
        for arm in range(batch.arms):
            out[row, arm] = batch.scores[arm * batch.lanes]


def chances_in(design: Design, seen: Ints, allocated: Ints) -> Floats:
    problem, out = design.problem, np.zeros(allocated.shape)
    size = 1 << int(allocated.sum(axis=1).max(initial=0)).bit_length()
    rule = compiled(design, size, 0)
    if rule.scoring.memory != CHEAP and len(seen):
        t = seen.sum(axis=1) * (rule.scoring.memory == BY_LAYER)
        layers = range(t.min(), t.max() + 1)
        rule = rule._replace(memo=shared_memo(rule.scoring, tuple(problem.priors), size, layers))
    if rule.scoring.kind in (STORED, ASKED):
        out[:] = asked_scores(design, seen, allocated)
    batch = new_batch(problem.priors, 1, max(rule.scoring.lookahead, len(rule.logs)))
    seen, allocated = (np.ascontiguousarray(x, np.int64) for x in (seen, allocated))
    _one_by_one(rule, batch, problem.horizon, seen, allocated, out)
    out /= out.sum(axis=1, keepdims=True)  # so that 1 is exact
    return np.where(out > 1e-200, out, 0.0)  # weights have a floor
