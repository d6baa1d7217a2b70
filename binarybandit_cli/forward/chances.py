"""The chance of C along a row of two-arm states, for a design of any kind.

A row fixes nC, nD and sD. `prepare_block` does what the rows of one nD share, in all the levels of
a stage.
"""

from math import isnan, log
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..designs.dispatch import Loop, Scoring, for_each_rule
from ..designs.indices import new_work
from ..designs.rules import TIE, Arm, Others, Trial, mean, tempered
from ..designs.thompson import thompson_row
from ..model import Action, Prior
from ..runtime.jit import step
from ..runtime.simd import LANES, Vector, aligned_zeros, columns_for, load, one_if_below, store
from ..store.strips.expand import Layers, action_in, block_in, changes_between
from ..store.strips.shape import DEPTH, EITHER

SCORED, THOMPSON, STORED, GIVEN = range(4)
LEVELS = DEPTH + 1

Range = tuple[int, int]


class Chooser(NamedTuple):
    """A design, as kernels take it. Arrays that its kind does not use are empty."""

    kind: int
    horizon: int
    priors: tuple[Prior, Prior]
    scoring: Scoring
    #: Dear scores by arm (one for both, if their priors agree), n and s; NaN if unknown.
    memo: Floats
    tables: Floats  # Thompson's
    layers: Layers


class Rows(NamedTuple):
    """One thread's scratch, by number of successes."""

    chance: Floats  # of C. For a GIVEN design, the caller fills it before `fill_chances`
    scores: Floats  # by arm and level
    lowest: Floats  # by arm: of its scores at any level
    highest: Floats
    most: Floats  # by column: the highest of C's scores up to it
    least: Floats  # and the lowest from it on
    crossing: Ints  # the last stack's columns in which C's scores may meet D's
    irregular: Ints  # by level: how many of the block's stored rows before this one have lists
    work: Floats


def new_rows(horizon: int, pulls: int) -> Rows:
    size = LANES * (columns_for(horizon) + 3 | 1)
    chance, most, least = aligned_zeros(3 * size).reshape(3, size)
    scores = aligned_zeros(2 * DEPTH * size).reshape(2, DEPTH, size)
    lowest, highest = np.zeros((2, 2, size))
    crossing, irregular = np.zeros(2, np.int64), np.zeros((DEPTH, size), np.int64)
    return Rows(chance, scores, lowest, highest, most, least, crossing, irregular, new_work(pulls))


@step
def arm_of(chooser: Chooser, number: int, n: int, s: int) -> Arm:
    a, b = chooser.priors[0] if number == 0 else chooser.priors[1]
    return Arm(number, a, b, float(s), float(n - s), float(n))


@step
def moved(arm: Arm, by: float) -> Arm:
    return Arm(arm.number, arm.a, arm.b, arm.s + by, arm.f - by, arm.n)


def _loop_over(score: Any) -> Loop:
    def along(code: int, subjects: tuple[Arm, Arm, float], trial: Trial, out: Floats) -> None:
        """Score an arm as it (own = 1) or its rival (own = 0) has 0, 1, ... more successes."""
        first, second, own = subjects
        for i in range(len(out)):
            arm, rival = moved(first, own * i), moved(second, (1 - own) * i)
            out[i] = score(arm, Others(mean(rival), rival.b + rival.f, rival.f), trial)

    return along


score_along = for_each_rule(_loop_over)


@step
def trial_of(chooser: Chooser, rows: Rows, t: int) -> Trial:
    return Trial(t, t, log(t + 1), chooser.horizon, 2, chooser.scoring.settings, rows.work)


@step
def tabulate(chooser: Chooser, arm: Arm, trial: Trial, out: Floats, stop: int) -> None:
    """Score an arm with from arm.s up to `stop` successes."""
    start = int(arm.s)
    if not chooser.memo.size:
        score_along(chooser.scoring.code, (arm, arm, 1.0), trial, out[start:stop])
        return
    memo = chooser.memo[arm.number % len(chooser.memo), int(arm.n)]
    for s in range(start, stop):
        if isnan(memo[s]):  # two threads may both find it, and they will agree
            score_along(
                chooser.scoring.code, (moved(arm, s - start), arm, 1.0), trial, memo[s : s + 1]
            )
        out[s] = memo[s]


@step
def tabulate_stored(
    layers: Layers, rows: Rows, level: int, n: tuple[int, int], ranges: tuple[Range, Range]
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
    chooser: Chooser, rows: Rows, nC: int, nD: int, levels: Range, box: tuple[int, int, int, int]
) -> bool:
    """Find the scores in a box of rows and columns, and say whether they settle every chance."""
    scoring, (r0, r1, lo, hi) = chooser.scoring, box
    scored = chooser.kind == STORED or chooser.kind == SCORED and not scoring.coupled
    burnt_in, irregular = min(max(nC, 0), nD) >= scoring.burn_in, 0
    cells, end = (lo * LANES, hi * LANES), hi + columns_for(DEPTH)
    for arm, (start, stop) in enumerate(((cells[0], end * LANES), (r0, r1))):
        rows.lowest[arm, start:stop], rows.highest[arm, start:stop] = np.inf, -np.inf
    for level in range(levels[0], levels[1] if scored and r0 < r1 else 0):
        n = nC + level, nD
        if min(n) < scoring.burn_in:
            continue
        ranges = (min(cells[0], n[0] + 1), min(cells[1] + level, n[0] + 1)), (r0, r1)
        if chooser.kind == STORED:
            irregular += tabulate_stored(chooser.layers, rows, level, n, ranges)
        for arm in range(2):
            (start, stop), scores = ranges[arm], rows.scores[arm, level]
            if chooser.kind == SCORED:
                trial = trial_of(chooser, rows, n[0] + nD)
                tabulate(chooser, arm_of(chooser, arm, n[arm], start), trial, scores, stop)
            lowest, highest = rows.lowest[arm], rows.highest[arm]
            for at in range(start, stop):
                s = np.uint64(at)
                lowest[s], highest[s] = min(lowest[s], scores[s]), max(highest[s], scores[s])

    certain = scored and burnt_in and not (scoring.weights or scoring.epsilon or scoring.clip)
    most, least = (-np.inf, np.inf) if certain else (np.inf, -np.inf)
    for i in range(end * LANES - cells[0]):
        left, right = np.uint64(cells[0] + i), np.uint64(end * LANES - 1 - i)
        most, least = max(most, rows.highest[0, left]), min(least, rows.lowest[0, right])
        rows.most[left // np.uint64(LANES)], rows.least[right // np.uint64(LANES)] = most, least
    return scored and burnt_in and not irregular


@step
def crossing_of(rows: Rows, sD: int, lo: int, hi: int) -> Range:
    """At every level, D is sure in the columns before the first of these, and C from the second."""
    first, last = min(max(rows.crossing[0], lo), hi), min(max(rows.crossing[1], lo), hi)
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
    rows.crossing[0], rows.crossing[1] = first, last
    return first, last


@step
def final(chooser: Chooser, chance: Vector) -> Vector:
    return tempered(chance, 2, chooser.scoring.epsilon, chooser.scoring.clip)


@step
def share_of(chooser: Chooser, c: Vector, d: Vector) -> Vector:
    if chooser.scoring.weights:
        return final(chooser, (c + 1e-300) / (c + d + 2e-300))  # so that 0 against 0 is even
    return final(chooser, 0.5 * (1 + one_if_below(TIE, c - d) - one_if_below(TIE, d - c)))


@step
def scored_chance(chooser: Chooser, rows: Rows, level: int, sD: int, j: int) -> Vector:
    score_c, score_d = rows.scores[0, np.uint64(level)], rows.scores[1, np.uint64(level)]
    return share_of(chooser, load(score_c, j), score_d[np.uint64(sD)])


@step
def fill_irregular(
    chooser: Chooser, rows: Rows, nC: int, nD: int, sD: int, start: int, stop: int
) -> None:
    """Look a row's cells up one by one, before they are tempered."""
    switch = chooser.layers.switch[block_in(chooser.layers, nC, nD)]
    for sC in range(start, stop):
        action = action_in(chooser.layers, switch, nC >= nD, sC, sD)
        rows.chance[np.uint64(sC)] = 0.5 if action == EITHER else 1.0 * (action == Action.C)


@step
def is_irregular(rows: Rows, level: int, row: tuple[int, int, int], start: int, stop: int) -> bool:
    """Whether a row meets any stored row that has a list."""
    nC, nD, sD = row
    first, last = (sD, sD + 1) if nC >= nD else (start, stop)
    counts = rows.irregular[np.uint64(level)]
    return bool(counts[np.uint64(last)] != counts[np.uint64(first)])


@step
def fill_chances(
    chooser: Chooser, rows: Rows, level: int, row: tuple[int, int, int], lo: int, hi: int
) -> None:
    """Set `rows.chance` in the columns lo to hi. Cells past the row's end are merely finite."""
    (nC, nD, sD), scoring = row, chooser.scoring
    start, stop = lo * LANES, min(hi * LANES, nC + 1)
    if start >= stop:
        return
    arm_c, arm_d = arm_of(chooser, 0, nC, start), arm_of(chooser, 1, nD, sD)
    score_c, score_d = rows.scores[0, np.uint64(level)], rows.scores[1, np.uint64(level)]
    if min(nC, nD) < scoring.burn_in:
        rows.chance[start:stop] = 0.5 if nC == nD else 1.0 * (nC < nD)
    elif chooser.kind in (THOMPSON, GIVEN) or is_irregular(rows, level, row, start, stop):
        if chooser.kind == THOMPSON:
            power = scoring.settings[0]
            thompson_row(chooser.tables, arm_c, arm_d, stop, power, rows.chance, score_d)
        elif chooser.kind == STORED:
            fill_irregular(chooser, rows, nC, nD, sD, start, stop)
        for j in range(lo, hi):
            store(rows.chance, j, final(chooser, load(rows.chance, j)))
    elif scoring.coupled:
        trial = trial_of(chooser, rows, nC + nD)
        score_along(scoring.code, (arm_c, arm_d, 1.0), trial, score_c[start:stop])
        score_along(scoring.code, (arm_d, arm_c, 0.0), trial, score_d[start:stop])
        for j in range(lo, hi):
            store(rows.chance, j, share_of(chooser, load(score_c, j), load(score_d, j)))
    else:
        for j in range(lo, hi):
            store(rows.chance, j, scored_chance(chooser, rows, level, sD, j))
