"""Divide a tile's mass by the number of the cohort who get C, under a rule or under plans."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats, Ints
from ...design import ASKED
from ...runtime.jit import kernel, step
from ...runtime.simd import LANES, below, load, maximum, splat, store
from ...schedule import Cohort
from ...store.cohorts.shape import cell_of, cells_before, filled_in, mirrored
from ..chances import fill_chances, prepare_block
from ..chooser import Chooser, RowScratch
from ..layer import Box, box_of, origin_of
from .spread import TALL, Intake, Masses, Scratch, Tile, predict, spread

for _shared in cell_of, cells_before, filled_in, mirrored:
    step(_shared)


class Rule(NamedTuple):
    """A design that acts subject by subject."""

    chooser: Chooser
    asked: Floats  # an ASKED design's chances, laid out as the cells are
    forced: Floats  # by the cohort's subjects so far and all subjects on C: a chance, or negative
    settled: int  # once each arm has so many subjects, their number changes no chance


class Plans(NamedTuple):
    cohort: Cohort  # as the design knows it, which may see more than the pass does
    codes: NDArray[Any]
    laws: Floats  # by count on C and code
    priors: tuple[tuple[float, float], tuple[float, float]]
    symmetric: bool


@step
def tile_of(whole: Tile, first: int) -> Tile:
    box = whole.box
    return Tile(whole.history, whole.nD, Box(first, min(first + TALL, box.r1), box.lo, box.hi))


@step
def copy_tile(cells: Floats, source: Masses, matrix: int, box: Box, out: Floats) -> int:
    """From cells that are laid out as the source's. Returns the number of columns."""
    (origin, stride), at = origin_of(source.layer, matrix), 0
    for row in range(box.r0, box.r1):
        for j in range(box.lo, box.hi):
            store(out, at, load(cells, origin + row * stride + j))
            at += 1
    return at


@step
def find_chances(
    rule: Rule, source: Masses, tile: Tile, pending: tuple[int, int], rows: RowScratch, out: Floats
) -> None:
    """The tile's chances of C, with so many more subjects on each arm than are seen."""
    (usual, t), (history, nD, box), at = (rule.chooser, source.layer.t), tile, 0
    chooser = Chooser(
        usual.rule, usual.horizon, usual.priors, usual.layers, usual.brackets, pending
    )
    origin, stride = origin_of(source.layer, history * (t + 1) + nD)
    prepare_block(chooser, rows, t - nD, nD, (0, 1), box)
    for sD in range(box.r0, box.r1):
        for j in range(box.lo, box.hi if usual.rule.scoring.kind == ASKED else 0):
            store(rows.chance, j, load(rule.asked, origin + sD * stride + j))
        fill_chances(chooser, rows, 0, (t - nD, nD, sD), box.lo, box.hi)
        for j in range(box.lo, box.hi):
            store(out, at, load(rows.chance, j))
            at += 1


@step
def divide_at_once(scratch: Scratch, size: int, columns: int) -> None:
    """Every subject of the cohort has the same chance, so the count is binomial."""
    for j in range(columns):
        chance, part = load(scratch.chances, j), load(scratch.parts[0], j)
        for count in range(1, size + 1):
            part = part * (chance * scratch.ratios[count])
            store(scratch.parts[count], j, part)
        rest = splat(1.0)
        for count in range(size - 1, -1, -1):
            rest = rest * (1 - chance)
            store(scratch.parts[count], j, rest * load(scratch.parts[count], j))
    scratch.alive[: size + 1] = True


@step
def move_on(scratch: Scratch, count: int, columns: int, cut: float) -> None:
    """Allocate one more subject in a part. The next part has had its turn."""
    stay, move, most_d, most_c = (
        scratch.parts[count],
        scratch.parts[count + 1],
        splat(0.0),
        splat(0.0),
    )
    for j in range(columns):
        mass, chance = load(stay, j), load(scratch.chances, j)
        to_d, to_c = mass * (1 - chance), mass * chance
        to_c = to_c + load(move, j) if scratch.alive[count + 1] else to_c
        most_d, most_c = maximum(most_d, to_d), maximum(most_c, to_c)
        store(stay, j, to_d)
        store(move, j, to_c)
    scratch.alive[count], scratch.alive[count + 1] = below(cut, most_d), below(cut, most_c)


@step
def divide_by_rule(
    intake: Intake,
    rule: Rule,
    source: Masses,
    tile: Tile,
    columns: int,
    scratch: tuple[Scratch, RowScratch],
) -> None:
    (own, rows), cohort, waiting = scratch, intake.cohort, intake.on_c[tile.history]
    nC = cohort.seen - tile.nD + waiting
    steady = min(nC, cohort.start - nC) >= rule.settled
    for before in range(min(cohort.size, 1) if steady else cohort.size):
        for count in range(before, -1, -1):
            if not own.alive[count]:
                continue
            if len(rule.forced) and rule.forced[before, nC + count] >= 0:
                own.chances[: LANES * columns] = rule.forced[before, nC + count]
            else:
                pending = waiting + count, cohort.start - cohort.seen - waiting + before - count
                find_chances(rule, source, tile, pending, rows, own.chances)
            if steady:
                divide_at_once(own, cohort.size, columns)
            else:
                move_on(own, count, columns, intake.outcomes.cut)


@step
def divide_by_plans(
    intake: Intake, plans: Plans, tile: Tile, columns: int, scratch: Scratch
) -> None:
    """Outcomes that are later than the design expects are filled in, as `allocate` does."""
    (cohort, own), ((aC, bC), (aD, bD)), box = (intake.cohort, plans.cohort), plans.priors, tile.box
    history, nC, nD = tile.history % own.histories, cohort.seen - tile.nD, tile.nD
    late_c = intake.on_c[tile.history] - intake.on_c[history]
    late_d, at = own.seen - cohort.seen - late_c, 0
    swapped = plans.symmetric and nD + late_d > nC + late_c
    for row in range(box.r0, box.r1):
        sD = filled_in(row, nD, late_d, aD, bD)
        first, apart = cell_of(own, history, nD + late_d, sD, 0), 1
        if swapped:
            first, apart = (
                cell_of(own, own.histories - 1 - history, nC + late_c, 0, sD),
                nD + late_d + 1,
            )
        for cell in range(LANES * box.lo, LANES * box.hi):
            sC = filled_in(min(cell, nC), nC, late_c, aC, bC) if late_c else min(cell, nC)
            code = np.int64(plans.codes[np.uint64(first + sC * apart)])
            scratch.codes[np.uint64(at)], at = mirrored(code, own.size) if swapped else code, at + 1
    for count in range(cohort.size, -1, -1):
        part, mass, law = scratch.parts[count], scratch.parts[0], plans.laws[count]
        for at in range(LANES * columns):
            part[at] = mass[at] * law[scratch.codes[at]]
    scratch.alive[: cohort.size + 1] = True


@step
def begin_tile(source: Masses, matrix: int, tile: Tile, scratch: Scratch) -> int:
    scratch.alive[:] = False
    scratch.alive[0] = True
    return copy_tile(source.layer.cells, source, matrix, tile.box, scratch.parts[0])


@step
def begin_matrix(intake: Intake, source: Masses, matrix: int, scratch: Scratch) -> Tile:
    history, nD = divmod(matrix, intake.cohort.seen + 1)
    whole = Tile(history, nD, box_of(source.live[matrix]))
    predict(intake, scratch, whole)
    return whole


@kernel
def push_rule(
    intake: Intake,
    rule: Rule,
    masses: tuple[Masses, Masses],
    matrices: Ints,
    scratch: tuple[Scratch, RowScratch],
) -> None:
    (source, target), own, size = masses, scratch[0], intake.cohort.size
    for count in range(1, size + 1):
        own.ratios[count] = (size + 1 - count) / count
    for matrix in matrices:
        whole = begin_matrix(intake, source, matrix, own)
        for first in range(whole.box.r0, whole.box.r1, TALL):
            tile = tile_of(whole, first)
            divide_by_rule(
                intake, rule, source, tile, begin_tile(source, matrix, tile, own), scratch
            )
            spread(intake, own, whole.box, tile, target)


@kernel
def push_plans(
    intake: Intake, plans: Plans, masses: tuple[Masses, Masses], matrices: Ints, scratch: Scratch
) -> None:
    source, target = masses
    for matrix in matrices:
        whole = begin_matrix(intake, source, matrix, scratch)
        for first in range(whole.box.r0, whole.box.r1, TALL):
            tile = tile_of(whole, first)
            columns = begin_tile(source, matrix, tile, scratch)
            if intake.cohort.size:
                divide_by_plans(intake, plans, tile, columns, scratch)
            spread(intake, scratch, whole.box, tile, target)
