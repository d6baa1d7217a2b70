"""Carry the values back over one cohort.

With c of its b subjects on C, a situation is worth

    W_c = c pC + (b - c) pD + E[the next cohort's values, once the due outcomes are revealed]

A plan is worth Σ_c law[plan, c] W_c. A block is worked in tiles, whose W_c all fit the cache.
"""

from math import exp
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats, Ints
from ...evidence.reveal import (
    FOUR,
    Prediction,
    across_rows,
    along_rows,
    count_ways,
    new_prediction,
    predict_from,
    store_four,
    weigh,
)
from ...runtime.jit import kernel, step
from ...runtime.simd import (
    LANES,
    Vector,
    aligned_zeros,
    below,
    columns_for,
    load_from,
    maximum,
    one_if_below,
    prefetch,
    splat,
    store_from,
)
from ...schedule import Cohort
from ...store.cohorts.shape import cell_of, cells_before, code_of

for _shared in cell_of, cells_before, code_of:
    step(_shared)

TALL = 64  # rows of a tile, which is FOUR cells wide


class Values(NamedTuple):
    """Of one cohort's situations: by nD, history, sD and sC, with rows padded to whole columns."""

    seen: int
    cells: Floats
    starts: Ints  # by nD, and then the end. Empty if no later value depends on the outcomes


class Choice(NamedTuple):
    """What a cohort's plans are judged by."""

    cohort: Cohort
    prior_c: tuple[float, float]
    prior_d: tuple[float, float]
    laws: Floats  # by plan and count on C; empty if each subject gets the planned arm
    penalties: Floats  # by the number on C, in this cohort and all before it
    on_c: Ints  # by history
    tie: float
    left: float  # the subjects after this cohort; negative if no plan may be ruled out unseen


class Tile(NamedTuple):
    history: int
    nD: int
    sD: int  # its first state
    sC: int
    rows: int
    width: int


Counts = tuple[int, int]  # on C: the first and the last


class Scratch(NamedTuple):
    c: Prediction
    d: Prediction
    halfway: Floats  # a tile's rows and those below, with C's outcomes revealed
    worth: Floats  # by count on C, row and cell
    mixed: Floats  # by plan and cell
    codes: Floats  # by cell


def new_scratch(horizon: int, size: int) -> Scratch:
    c, d = (new_prediction(size, horizon + FOUR) for _ in range(2))
    rows = TALL + size + 4, (size + 1) * (TALL + 1), size + 1, 1
    return Scratch(c, d, *(aligned_zeros(FOUR * count) for count in rows))


@step
def stride_of(values: Values, nD: int) -> int:
    return LANES * columns_for(values.seen - nD + 1)


@step
def place_of(values: Values, history: int, nD: int, sD: int, sC: int) -> int:
    return int(values.starts[nD] + (history * (nD + 1) + sD) * stride_of(values, nD) + sC)


@step
def contenders(choice: Choice, tile: Tile) -> Counts:
    """The plans that may be best somewhere in a tile.

    Each place for the arm that is behind costs the other's lead. It can gain no more than knowing
    both rates would: for each subject left, E[θ behind - θ ahead]+. A Beta(a, b) is sub-Gaussian
    with variance 1 / (4 (a + b + 1)) (Marchal and Arbel, 2017), which bounds that.
    """
    (aC, bC), (aD, bD), size = choice.prior_c, choice.prior_d, choice.cohort.size
    weight_c, weight_d = aC + bC + (choice.cohort.seen - tile.nD), aD + bD + tile.nD
    for_c = (aC + tile.sC) / weight_c - (aD + (tile.sD + tile.rows - 1)) / weight_d
    for_d = (aD + tile.sD) / weight_d - (aC + (tile.sC + tile.width - 1)) / weight_c
    lead = max(for_c, for_d)
    if choice.left < 0 or lead <= choice.tie:
        return 0, size
    variance = 0.25 / (weight_c + 1) + 0.25 / (weight_d + 1)
    gain = choice.left * variance / lead * exp(-lead * lead / (2 * variance))
    places = int(min((gain + 2 * choice.tie) / lead, size))
    return (size - places, size) if for_c > 0 else (0, places)


@step
def reveal(
    choice: Choice, later: Values, scratch: Scratch, tile: Tile, count: int, again: bool
) -> None:
    """Set the tile's mean later value, if `count` of this cohort get C."""
    cohort, worth = choice.cohort, count * (tile.rows | 1) * FOUR
    c, history = divmod(tile.history * (cohort.size + 1) + count, cohort.next_histories)
    d = cohort.revealed - c
    if not again or cohort.next_histories == 1:  # else the same cohort is revealed as before
        count_ways(scratch.c, choice.prior_c, cohort.seen - tile.nD, c)
        count_ways(scratch.d, choice.prior_d, tile.nD, d)
        weigh(scratch.c, c, tile.sC, tile.width)
        weigh(scratch.d, d, tile.sD, tile.rows)
    start = place_of(later, history, tile.nD + d, tile.sD, tile.sC)
    stride, by_c, by_d = stride_of(later, tile.nD + d), scratch.c.weights, scratch.d.weights
    for row in range(0, tile.rows + d, 4):
        for at in range(0, tile.width + c, LANES):
            for ahead in range(row + 4, row + 8):
                prefetch(later.cells, (start + ahead * stride + at) // LANES)
        for at in range(0, tile.width, LANES):
            first = start + row * stride + at
            sums = along_rows(by_c, at, by_c.shape[1], later.cells, first, stride, c + 1)
            store_four(scratch.halfway, row * FOUR + at, FOUR, sums)
    for row in range(tile.rows):
        sums = across_rows(by_d, row, by_d.shape[1], scratch.halfway, row * FOUR, FOUR, d + 1)
        store_four(scratch.worth, worth + row * FOUR, LANES, sums)


@step
def best_plan(
    worth: Floats, at: int, stride: int, counts: Counts, choice: Choice
) -> tuple[Vector, Vector]:
    """A column's value, and the code of the most even plan that comes within a tie of it."""
    (first, last), size = counts, choice.cohort.size
    best = code = never = splat(-1e300)
    for plan in range(first, last + 1):
        best = maximum(best, load_from(worth, at + plan * stride))
    tie = maximum(splat(choice.tie), maximum(best * 1e-15, best * -1e-15))
    for few in range(min(last - first, size // 2) + 1):  # the contenders start from one end
        many = size - few
        low = load_from(worth, at + few * stride) if few >= first else never
        high = load_from(worth, at + many * stride) if many <= last else never
        if not below(best - tie, maximum(low, high)):
            continue
        low, high = one_if_below(best - tie, low), one_if_below(best - tie, high)
        both = code_of(few, few < many) - code_of(few, 0) - code_of(many, 0)
        code = code * (1 - maximum(low, high)) + low * code_of(few, 0)
        code = code + high * (code_of(many, 0) + low * both)
    return best, code


@step
def choose(
    choice: Choice,
    now: Values,
    codes: NDArray[Any],
    scratch: Scratch,
    tile: Tile,
    counts: Counts,
    later: bool,
) -> None:
    """Add what the cohort itself earns, and keep each situation's best plan."""
    cohort, (aC, bC), (aD, bD) = choice.cohort, choice.prior_c, choice.prior_d
    size, nC, stride = cohort.size, cohort.seen - tile.nD, (tile.rows | 1) * FOUR
    penalties, inverse = choice.penalties[nC + choice.on_c[tile.history] :], 1 / (aC + bC + nC)
    for row in range(tile.rows):
        sD, worth, first, apart = tile.sD + row, scratch.worth, row * FOUR, stride
        pD = (aD + sD) / (aD + bD + tile.nD)
        for at in range(0, tile.width, LANES):
            lead = (aC + load_from(scratch.c.counts, tile.sC + at)) * inverse - pD
            for count in range(counts[0], counts[1] + 1):
                i, earned = (
                    first + count * stride + at,
                    count * lead + (size * pD - penalties[count]),
                )
                store_from(worth, i, earned + load_from(worth, i) if later else earned)
        if len(choice.laws):
            for plan in range(size + 1):
                sums = across_rows(
                    choice.laws, plan * (size + 1), 1, worth, first, stride, size + 1
                )
                store_four(scratch.mixed, plan * FOUR, LANES, sums)
            worth, first, apart = scratch.mixed, 0, FOUR
        place = place_of(now, tile.history, tile.nD, sD, tile.sC)
        for at in range(0, tile.width, LANES):
            value, code = best_plan(worth, first + at, apart, counts, choice)
            store_from(now.cells, place + at, value)
            store_from(scratch.codes, at, code)
        cell = cell_of(cohort, tile.history, tile.nD, sD, tile.sC)
        for at in range(tile.width):
            codes[np.uint64(cell + at)] = np.int32(scratch.codes[np.uint64(at)])


@kernel
def carry_back(
    choice: Choice,
    later: Values,
    now: Values,
    codes: NDArray[Any],
    task: tuple[int, int],
    scratch: Scratch,
) -> None:
    """Fill a run of the matrices, which are numbered by nD and then by history."""
    cohort, revealing = choice.cohort, len(later.starts) > 0
    for matrix in range(*task):
        nD, history = divmod(matrix, cohort.histories)
        nC = cohort.seen - nD
        if revealing and (matrix == task[0] or not history):
            predict_from(scratch.c, choice.prior_c, nC, cohort.revealed, 0, nC + 1)
            predict_from(scratch.d, choice.prior_d, nD, cohort.revealed, 0, nD + 1)
        for sD in range(0, nD + 1, TALL):
            for sC in range(0, nC + 1, FOUR):
                tile = Tile(history, nD, sD, sC, min(nD + 1 - sD, TALL), min(nC + 1 - sC, FOUR))
                first, last = contenders(choice, tile)
                for count in range(first, last + 1 if revealing else 0):
                    reveal(choice, later, scratch, tile, count, count > first)
                choose(choice, now, codes, scratch, tile, (first, last), revealing)
