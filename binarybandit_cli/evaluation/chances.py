"""The chance of C along a row of two-arm states, for a design of any kind.

A row fixes nC, nD and sD. `prepare_block` does what the rows of one (nC, nD) share.
"""

from math import isnan, log
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..designs.dispatch import Loop, Scoring, for_each_rule
from ..designs.indices import new_work
from ..designs.rules import TIE, Arm, Others, Trial, mean, tempered
from ..designs.thompson import thompson_row
from ..jit import step
from ..model import Prior
from ..policy import EITHER, MAJOR
from ..store.expand import Layers, action_at, block_in
from ..vector import LANES, Vector, aligned_zeros, load, one_if_below, splat, store

SCORED, THOMPSON, STORED, GIVEN = range(4)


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
    score_c: Floats
    score_d: Floats
    rival: Floats  # D's score along the row, if it depends on sC
    most: Floats  # by column: the highest of C's scores up to it
    least: Floats  # and the lowest from it on
    crossing: Ints  # the last row's columns in which C's scores may meet D's
    irregular: Ints  # how many of the block's stored rows before this one have lists
    work: Floats


def new_rows(horizon: int, pulls: int) -> Rows:
    chance, score_c, score_d, rival, most, least = (
        aligned_zeros(horizon + 2 * LANES) for _ in range(6)
    )
    crossing, irregular = np.zeros(2, np.int64), np.zeros(horizon + 2, np.int64)
    return Rows(chance, score_c, score_d, rival, most, least, crossing, irregular, new_work(pulls))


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
def prepare_block(
    chooser: Chooser,
    rows: Rows,
    nC: int,
    nD: int,
    range_c: tuple[int, int],
    range_d: tuple[int, int],
) -> None:
    if min(nC, nD) < chooser.scoring.burn_in:
        return
    if chooser.kind == SCORED and not chooser.scoring.coupled:
        trial = trial_of(chooser, rows, nC + nD)
        tabulate(chooser, arm_of(chooser, 0, nC, range_c[0]), trial, rows.score_c, range_c[1])
        tabulate(chooser, arm_of(chooser, 1, nD, range_d[0]), trial, rows.score_d, range_d[1])
    elif chooser.kind == STORED:
        # The major arm wins once its successes reach the switch point, so those serve as scores.
        major, minor = (rows.score_c, rows.score_d) if nC >= nD else (rows.score_d, rows.score_c)
        along, across = (range_c, range_d) if nC >= nD else (range_d, range_c)
        switch, count = chooser.layers.switch[block_in(chooser.layers, nC, nD)], 0
        for s in range(along[0], along[1]):
            major[np.uint64(s)] = s + 0.5
        for s in range(across[0], across[1]):
            minor[np.uint64(s)] = switch[np.uint64(s)]
            rows.irregular[np.uint64(s)] = count
            count += switch[np.uint64(s)] < 0
        rows.irregular[across[1]] = count
    else:
        return
    most, least = -np.inf, np.inf
    for i in range(range_c[1] - range_c[0]):
        left, right = np.uint64(range_c[0] + i), np.uint64(range_c[1] - 1 - i)
        most, least = max(most, rows.score_c[left]), min(least, rows.score_c[right])
        rows.most[left // np.uint64(LANES)], rows.least[right // np.uint64(LANES)] = most, least


@step
def crossing_of(rows: Rows, score_d: float, lo: int, hi: int) -> tuple[int, int]:
    """D wins in the columns before the first of these, and C from the second on."""
    first, last = min(max(rows.crossing[0], lo), hi), min(max(rows.crossing[1], lo), hi)
    while first > lo and rows.most[np.uint64(first - 1)] - score_d > -TIE:
        first -= 1
    while first < hi and rows.most[np.uint64(first)] - score_d <= -TIE:
        first += 1
    while last < hi and rows.least[np.uint64(last)] - score_d <= TIE:
        last += 1
    while last > first and rows.least[np.uint64(last - 1)] - score_d > TIE:
        last -= 1
    rows.crossing[0], rows.crossing[1] = first, last
    return first, last


@step
def set_chances(chooser: Chooser, rows: Rows, j: int, chance: Vector) -> None:
    store(rows.chance, j, tempered(chance, 2, chooser.scoring.epsilon, chooser.scoring.clip))


@step
def share_of(chooser: Chooser, c: Vector, d: Vector) -> Vector:
    if chooser.scoring.weights:
        return (c + 1e-300) / (c + d + 2e-300)  # so that 0 against 0 is even
    return 0.5 * (one_if_below(TIE, c - d) + one_if_below(-TIE, c - d))


@step
def stored_chance(chooser: Chooser, switch: int, cell: int, c_is_major: bool) -> float:
    action = action_at(chooser.layers, switch, cell)
    return 0.5 if action == EITHER else 1.0 * ((action == MAJOR) == c_is_major)


@step
def fill_irregular(
    chooser: Chooser, rows: Rows, nC: int, nD: int, sD: int, start: int, stop: int
) -> None:
    """Look a row's cells up one by one, before they are tempered."""
    switch = chooser.layers.switch[block_in(chooser.layers, nC, nD)]
    for sC in range(start, stop):
        s, cell = (sD, sC) if nC >= nD else (sC, sD)
        rows.chance[np.uint64(sC)] = stored_chance(chooser, switch[np.uint64(s)], cell, nC >= nD)


@step
def is_irregular(rows: Rows, nC: int, nD: int, sD: int, start: int, stop: int) -> bool:
    """Whether a row meets any stored row that has a list."""
    first, last = (sD, sD + 1) if nC >= nD else (start, stop)
    return bool(rows.irregular[np.uint64(last)] > rows.irregular[np.uint64(first)])


@step
def compare_scores(chooser: Chooser, rows: Rows, sD: int, lo: int, hi: int) -> tuple[int, int]:
    score_d, zero = rows.score_d[np.uint64(sD)], splat(0.0)
    first, last = (lo, hi) if chooser.scoring.weights else crossing_of(rows, score_d, lo, hi)
    for j in range(lo, first):
        set_chances(chooser, rows, j, zero)
    for j in range(first, last):
        set_chances(chooser, rows, j, share_of(chooser, load(rows.score_c, j), score_d))
    for j in range(last, hi):
        set_chances(chooser, rows, j, zero + 1)
    return (lo, hi) if chooser.scoring.epsilon or chooser.scoring.clip else (first, last)


@step
def fill_chances(
    chooser: Chooser, rows: Rows, nC: int, nD: int, sD: int, lo: int, hi: int
) -> tuple[int, int]:
    """Set `rows.chance` in the columns lo to hi. Cells past the row's end are merely finite.

    Returns a column before which the chance is 0, and one from which it is 1.
    """
    start, stop = lo * LANES, min(hi * LANES, nC + 1)
    arm_c, arm_d = arm_of(chooser, 0, nC, start), arm_of(chooser, 1, nD, sD)
    if min(nC, nD) < chooser.scoring.burn_in:
        rows.chance[start:stop] = 0.5 if nC == nD else 1.0 * (nC < nD)
    elif chooser.kind in (THOMPSON, GIVEN) or is_irregular(rows, nC, nD, sD, start, stop):
        if chooser.kind == THOMPSON:
            power = chooser.scoring.settings[0]
            thompson_row(chooser.tables, arm_c, arm_d, stop, power, rows.chance, rows.rival)
        elif chooser.kind == STORED:
            fill_irregular(chooser, rows, nC, nD, sD, start, stop)
        for j in range(lo, hi):
            set_chances(chooser, rows, j, load(rows.chance, j))
    elif chooser.scoring.coupled:
        trial = trial_of(chooser, rows, nC + nD)
        score_along(chooser.scoring.code, (arm_c, arm_d, 1.0), trial, rows.score_c[start:stop])
        score_along(chooser.scoring.code, (arm_d, arm_c, 0.0), trial, rows.rival[start:stop])
        for j in range(lo, hi):
            chance = share_of(chooser, load(rows.score_c, j), load(rows.rival, j))
            set_chances(chooser, rows, j, chance)
    else:
        return compare_scores(chooser, rows, sD, lo, hi)
    return lo, hi
