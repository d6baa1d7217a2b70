"""The chance of C along a row of two-arm states, for a design of any kind.

A row fixes nC, nD and sD. `prepare_block` does what the rows of one nD share, in all the levels of
a stage.
"""

from typing import Any

import numpy as np

from ..arrays import Floats
from ..design import ASKED, CHEAP, SCORED, STORED, THOMPSON, Scoring
from ..designs.compiled import mixed_and_clipped, scoring_at, weight_of
from ..designs.dispatch import ANY_ARM, Loop, for_each_rule
from ..designs.rules import TIE, Arm, Others, Trial, mean
from ..model import Action
from ..runtime.jit import step
from ..runtime.simd import LANES, Vector, columns_for, load, maximum, splat, store
from ..store.strips.expand import PassActions, action_in, block_in, changes_between
from ..store.strips.shape import DEPTH, EITHER
from .chooser import LEVELS, Chooser, Range, RowScratch, arm_of, fewest_in, moved, trial_of
from .ranking import rank
from .thompson import Levels, tabulate_thompson


@step
def rivalry(rival: Arm) -> Others:
    return Others(mean(rival), rival.b + rival.f, rival.f)


def _loop_over(score: Any) -> Loop:
    def along(subjects: tuple[Arm, Arm, bool], trial: Trial, out: Floats) -> None:
        """Score an arm as it, or else its rival, has 0, 1, ... more successes."""
        arm, rival, own = subjects
        for i in range(len(out) if own else 0):
            out[i] = score(moved(arm, np.int32(i)), rivalry(rival), trial)
        for i in range(0 if own else len(out)):
            out[i] = score(arm, rivalry(moved(rival, np.int32(i))), trial)

    return along


score_along = for_each_rule(_loop_over, (ANY_ARM, ANY_ARM, True))


@step
def tabulate_stored(
    layers: PassActions,
    rows: RowScratch,
    level: int,
    n: tuple[int, int],
    ranges: tuple[Range, Range],
) -> int:
    """The major arm wins once its successes reach the switch point, so those serve as scores.

    Returns the number of rows that are not so simple.
    """
    major, minor = (0, 1) if n[0] >= n[1] else (1, 0)
    switch, count = layers.switch[block_in(layers, n[0], n[1])], 0
    for at in range(ranges[major][0], ranges[major][1]):
        rows.scores[major, level, np.uint64(at)] = at + 0.5
    scores, highest = rows.scores[minor, level], rows.highest[minor]
    irregular = rows.irregular[level]
    for at in range(ranges[minor][0], ranges[minor][1]):
        s = np.uint64(at)
        scores[s], irregular[s] = switch[s], count
        if switch[s] < 0:
            scores[s], last = changes_between(layers, switch[s], n[major] + 1)
            highest[s], count = max(highest[s], last), count + 1
    irregular[ranges[minor][1] :][:LEVELS] = count
    return count


@step
def prepare_block(
    chooser: Chooser,
    rows: RowScratch,
    nC: int,
    nD: int,
    levels: Range,
    box: tuple[int, int, int, int],
) -> bool:
    """Find the scores in a box of rows and columns, and say whether they settle every chance."""
    scoring, (r0, r1, lo, hi) = chooser.rule.scoring, box
    scored = scoring.kind == STORED or scoring.kind == SCORED and not scoring.coupled
    burnt_in, irregular = fewest_in(chooser, nC, nD) >= scoring.burn_in, 0
    cells, end = (lo * LANES, hi * LANES), hi + columns_for(DEPTH)
    for arm, (start, stop) in enumerate(((cells[0], end * LANES), (r0, r1))):
        rows.lowest[arm, start:stop], rows.highest[arm, start:stop] = np.inf, -np.inf
    for level in range(levels[0], levels[1] if scored and r0 < r1 else 0):
        n = nC + level, nD
        if fewest_in(chooser, n[0], nD) < scoring.burn_in:
            continue
        ranges = (min(cells[0], n[0] + 1), min(cells[1] + level, n[0] + 1)), (r0, r1)
        if scoring.kind == STORED:
            irregular += tabulate_stored(chooser.layers, rows, level, n, ranges)
        elif scoring.memory != CHEAP:
            rank(0, (chooser, rows, level, n, ranges))
        for arm in range(2):
            (start, stop), scores = ranges[arm], rows.scores[arm, level]
            if scoring.kind == SCORED and scoring.memory == CHEAP:
                first = arm_of(chooser, arm, n[arm], start)
                trial = trial_of(chooser, rows, n[0] + nD)
                score_along(scoring.code, (first, first, True), trial, scores[start:stop])
            lowest, highest = rows.lowest[arm], rows.highest[arm]
            for at in range(start, stop):
                s = np.uint64(at)
                lowest[s], highest[s] = min(lowest[s], scores[s]), max(highest[s], scores[s])

    mixed = scoring.epsilon + scoring.clip + scoring.control
    certain = scored and burnt_in and not (scoring.weights or mixed)
    most, least = (-np.inf, np.inf) if certain else (np.inf, -np.inf)
    for i in range(end * LANES - cells[0]):
        left, right = np.uint64(cells[0] + i), np.uint64(end * LANES - 1 - i)
        most, least = max(most, rows.highest[0, left]), min(least, rows.lowest[0, right])
        rows.most[left // np.uint64(LANES)], rows.least[right // np.uint64(LANES)] = most, least
    return scored and burnt_in and not irregular


@step
def crossing_of(rows: RowScratch, sD: int, lo: int, hi: int) -> Range:
    """At every level, D is sure in the columns before the first of these, and C from the second."""
    crossing = rows.crossing[0]
    first, last = min(max(crossing["first"], lo), hi), min(max(crossing["last"], lo), hi)
    lowest, highest = rows.lowest[1, np.uint64(sD)], rows.highest[1, np.uint64(sD)]
    while first > lo and not rows.most[np.uint64(first - 1)] - lowest < -TIE:
        first -= 1
    while first < hi and rows.most[np.uint64(first)] - lowest < -TIE:
        first += 1
    last = max(last, first)
    while last < hi and not rows.least[np.uint64(last)] - highest > TIE:
        last += 1
    while last > first and rows.least[np.uint64(last - 1)] - highest > TIE:
        last -= 1
    crossing["first"], crossing["last"] = first, last
    return first, last


@step
def share_of(scoring: Scoring, c: Vector, d: Vector) -> Vector:
    """C's chance, from both arms' scores. Weights of 0 and 1 need no division."""
    best = maximum(c, d)
    c, d = weight_of(scoring, c, best), weight_of(scoring, d, best)
    return mixed_and_clipped(scoring, c / (c + d) if scoring.weights else 0.5 * (1 + c - d))


@step
def scored_chance(chooser: Chooser, rows: RowScratch, level: int, sD: int, j: int) -> Vector:
    score_c, score_d = rows.scores[0, np.uint64(level)], rows.scores[1, np.uint64(level)]
    return share_of(chooser.rule.scoring, load(score_c, j), splat(score_d[np.uint64(sD)]))


@step
def fill_thompson(chooser: Chooser, rows: RowScratch, stack: Levels) -> None:
    """C's scores are then its chances."""
    rule = chooser.rule
    tabulate_thompson(0, (rule.logs, chooser.priors, rule.scoring, stack, rows.scores))


@step
def fill_irregular(
    chooser: Chooser, rows: RowScratch, nC: int, nD: int, sD: int, start: int, stop: int
) -> None:
    """Look a row's cells up one by one, before they are mixed and clipped."""
    switch = chooser.layers.switch[block_in(chooser.layers, nC, nD)]
    for sC in range(start, stop):
        action = action_in(chooser.layers, switch, nC >= nD, sC, sD)
        rows.chance[np.uint64(sC)] = 0.5 if action == EITHER else 1.0 * (action == Action.C)


@step
def is_irregular(
    rows: RowScratch, level: int, row: tuple[int, int, int], start: int, stop: int
) -> bool:
    """Whether a row meets any stored row that has a list."""
    nC, nD, sD = row
    first, last = (sD, sD + 1) if nC >= nD else (start, stop)
    counts = rows.irregular[np.uint64(level)]
    return bool(counts[np.uint64(last)] != counts[np.uint64(first)])


@step
def fill_chances(
    chooser: Chooser, rows: RowScratch, level: int, row: tuple[int, int, int], lo: int, hi: int
) -> None:
    """Set `rows.chance` in the columns lo to hi. Cells past the row's end are merely finite."""
    nC, nD, sD = row
    scoring = scoring_at(chooser.rule.scoring, fewest_in(chooser, nC, nD))
    start, stop = lo * LANES, min(hi * LANES, nC + 1)
    if start >= stop:
        return
    arm_c, arm_d = arm_of(chooser, 0, nC, start), arm_of(chooser, 1, nD, sD)
    score_c, score_d = rows.scores[0, np.uint64(level)], rows.scores[1, np.uint64(level)]
    if scoring.kind == THOMPSON:
        stack = Levels(nC - level, nD, sD, (level, level + 1), (lo, hi), (start, stop))
        fill_thompson(chooser, rows, stack)
        for j in range(lo, hi):
            store(rows.chance, j, load(score_c, j))
    elif (
        scoring.kind == ASKED
        or scoring.kind == STORED
        and is_irregular(rows, level, row, start, stop)
    ):
        if scoring.kind == STORED:
            fill_irregular(chooser, rows, nC, nD, sD, start, stop)
        for j in range(lo, hi):
            store(rows.chance, j, mixed_and_clipped(scoring, load(rows.chance, j)))
    elif (
        scoring.coupled or fewest_in(chooser, nC, nD) < chooser.rule.scoring.burn_in
    ):  # no scores were prepared
        trial = trial_of(chooser, rows, nC + nD)
        score_along(scoring.code, (arm_c, arm_d, True), trial, score_c[start:stop])
        score_along(scoring.code, (arm_d, arm_c, False), trial, score_d[start:stop])
        for j in range(lo, hi):
            store(rows.chance, j, share_of(scoring, load(score_c, j), load(score_d, j)))
    else:
        for j in range(lo, hi):
            store(rows.chance, j, scored_chance(chooser, rows, level, sD, j))
