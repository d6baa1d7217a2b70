"""Spread a tile's mass over the next cohort's situations, revealing the outcomes that fall due.

A layer here has a matrix for each history and block, numbered history * (t + 1) + nD.
"""

from functools import partial
from typing import NamedTuple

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
from ...runtime.simd import LANES, aligned_zeros, below, columns_for, if_over, load, splat, store
from ...schedule import Cohort
from ..layer import NONE, Box, Layer, box_of, origin_of, set_box, widened
from ..outcomes import Outcomes

TALL = 32  # rows of a tile, which is as wide as its matrix


class Masses(NamedTuple):
    layer: Layer
    live: NDArray[np.void]  # by matrix: the part of its box that is not zero


class Intake(NamedTuple):
    """What happens between one cohort's start and the next's."""

    cohort: Cohort
    outcomes: Outcomes
    on_c: Ints  # by history
    #: At fixed rates, the revealed successes' law is a sum of products over the arms. These are
    #: the factors, by table, count on C, term, arm and successes.
    factors: Floats
    tables: Ints  # by nD


class Tile(NamedTuple):
    history: int
    nD: int
    box: Box


class Scratch(NamedTuple):
    c: Prediction
    d: Prediction
    parts: Floats  # the tile's mass, by the cohort's count on C; then by row and column
    padded: Floats  # one part's rows, between zeros
    halfway: Floats  # with C's outcomes revealed
    chances: Floats  # by row and column
    codes: NDArray[np.uint32]  # of plans, by row and cell
    alive: NDArray[np.bool_]  # by part
    ratios: Floats  # of each binomial coefficient to the one before


def new_scratch(horizon: int, size: int) -> Scratch:
    width = FOUR * ((horizon + 2 * size) // FOUR + 3)
    c, d = (new_prediction(size, width) for _ in range(2))
    parts = aligned_zeros((size + 1) * (TALL * width + LANES)).reshape(size + 1, -1)
    padded, halfway, chances = (aligned_zeros((TALL + 4) * width) for _ in range(3))
    return Scratch(
        c,
        d,
        parts,
        padded,
        halfway,
        chances,
        np.zeros(TALL * width, np.uint32),
        np.zeros(size + 1, bool),
        np.zeros(size + 1),
    )


@step
def target_of(cohort: Cohort, tile: Tile, count: int) -> tuple[int, int]:
    """If `count` of the cohort get C: the revealed subjects on C, and the next matrix."""
    c, history = divmod(tile.history * (cohort.size + 1) + count, cohort.next_histories)
    return c, history * (cohort.seen + cohort.revealed + 1) + tile.nD + cohort.revealed - c


@step
def reach_of(cohort: Cohort, tile: Tile, box: Box, c: int) -> Box:
    """Where a box's mass may be, once c subjects on C and the rest on D are revealed."""
    hi = min(box.hi + columns_for(c), columns_for(cohort.seen - tile.nD + c + 1))
    return Box(box.r0, box.r1 + cohort.revealed - c, box.lo, hi)


@kernel
def bound_targets(cohort: Cohort, live: NDArray[np.void], boxes: NDArray[np.void]) -> None:
    for matrix in range(len(live)):
        history, nD = divmod(matrix, cohort.seen + 1)
        tile = Tile(history, nD, box_of(live[matrix]))
        for count in range(cohort.size + 1 if tile.box.r1 else 0):
            c, target = target_of(cohort, tile, count)
            set_box(
                boxes[target], widened(box_of(boxes[target]), reach_of(cohort, tile, tile.box, c))
            )


@step
def extent_of(cells: Floats, origin: int, stride: int, box: Box, cut: float) -> Box:
    """Of the cells over the cut. Column j of row r is column origin + r stride + j."""
    found = Box(NONE, 0, NONE, 0)
    for row in range(box.r0, box.r1):
        lo, hi, start = box.lo, box.hi, origin + row * stride
        while lo < hi and not below(cut, load(cells, start + lo)):
            lo += 1
        while lo < hi and not below(cut, load(cells, start + hi - 1)):
            hi -= 1
        found = widened(found, Box(row, row + 1, lo, hi))
    return found


@kernel
def trim(masses: Masses, matrices: Ints, cut: float) -> None:
    """Drop the cells under the cut."""
    cells = masses.layer.cells
    for matrix in matrices:
        (origin, stride), box = origin_of(masses.layer, matrix), box_of(masses.live[matrix])
        for row in range(box.r0, box.r1):
            for j in range(origin + row * stride + box.lo, origin + row * stride + box.hi):
                store(cells, j, if_over(load(cells, j), cut))
        set_box(masses.live[matrix], extent_of(cells, origin, stride, box, cut))


@step
def predict(intake: Intake, scratch: Scratch, tile: Tile) -> None:
    """Tabulate both arms' outcomes over a whole matrix, and C's over its margins too."""
    cohort, outcomes, box = intake.cohort, intake.outcomes, tile.box
    if not outcomes.fixed:
        size, margin, nC = cohort.revealed, columns_for(cohort.revealed), cohort.seen - tile.nD
        first, count = LANES * (box.lo - margin), LANES * (box.hi - box.lo + 2 * margin)
        predict_from(scratch.c, outcomes.c, nC, size, first, count)
        predict_from(scratch.d, outcomes.d, tile.nD, size, box.r0, box.r1 - box.r0)


@step
def set_ways(intake: Intake, scratch: Scratch, nD: int, c: int, term: int) -> None:
    cohort, outcomes = intake.cohort, intake.outcomes
    if outcomes.fixed:
        by_arm = intake.factors[intake.tables[nD], c, term]
        for k in range(cohort.revealed + 1):
            scratch.c.ways[k], scratch.d.ways[k] = by_arm[0, k], by_arm[1, k]
    else:
        count_ways(scratch.c, outcomes.c, cohort.seen - nD, c)
        count_ways(scratch.d, outcomes.d, nD, cohort.revealed - c)


@step
def add_revealed(
    scratch: Scratch, box: Box, reach: Box, c: int, margin: int, target: Layer, matrix: int
) -> None:
    """Add the padded part's mass to the target, after the outcomes of c on C and the rest on D."""
    rows, d, by_c, by_d = box.r1 - box.r0, reach.r1 - box.r1, scratch.c.weights, scratch.d.weights
    padded, wide = LANES * (box.hi - box.lo + 2 * margin), LANES * (reach.hi - reach.lo)
    for row in range(0, rows, 4):
        for at in range(0, wide, LANES):
            first, back = LANES * margin + at - c, 1 - by_c.shape[1]
            sums = along_rows(
                by_c,
                c * by_c.shape[1] + first,
                back,
                scratch.padded,
                row * padded + first,
                padded,
                c + 1,
            )
            store_four(scratch.halfway, row * wide + at, wide, sums)
    (origin, stride), on = origin_of(target, matrix), by_d.shape[1] - 1
    for row in range(rows + d):
        least, start = max(row - rows + 1, 0), origin + (box.r0 + row) * stride + box.lo
        for at in range(0, wide, FOUR):
            first, terms = (row - least) * wide + at, min(d, row) + 1 - least
            sums = across_rows(by_d, least * on + row, on, scratch.halfway, first, -wide, terms)
            for i in range(min((wide - at) // LANES, 4)):
                j = start + at // LANES + i
                store(target.cells, j, load(target.cells, j) + sums[i])


@partial(step, inline=False)
def spread(intake: Intake, scratch: Scratch, whole: Box, tile: Tile, target: Masses) -> None:
    """Spread each part of a tile, whose matrix is live in the box `whole`."""
    cohort, width, margin = intake.cohort, whole.hi - whole.lo, columns_for(intake.cohort.revealed)
    origin = -tile.box.r0 * width - whole.lo
    for count in range(cohort.size + 1):
        part = scratch.parts[count]
        if not scratch.alive[count]:
            continue
        box = extent_of(part, origin, width, tile.box, intake.outcomes.cut)
        if not box.r1:
            continue
        at = 0
        for row in range(box.r0, box.r1):
            for j in range(box.lo - margin, box.hi + margin):
                inside = box.lo <= j < box.hi
                store(
                    scratch.padded,
                    at,
                    load(part, origin + row * width + j) if inside else splat(0.0),
                )
                at += 1
        c, matrix = target_of(cohort, tile, count)
        reach = reach_of(cohort, tile, box, c)
        for term in range(intake.factors.shape[2]):
            set_ways(intake, scratch, tile.nD, c, term)
            weigh(scratch.c, c, LANES * (box.lo - whole.lo), LANES * (box.hi - box.lo + 2 * margin))
            weigh(scratch.d, cohort.revealed - c, box.r0 - whole.r0, box.r1 - box.r0)
            add_revealed(scratch, box, reach, c, margin, target.layer, matrix)
        set_box(target.live[matrix], widened(box_of(target.live[matrix]), reach))
