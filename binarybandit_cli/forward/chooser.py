"""A two-arm design as the forward kernels take it, and their scratch for its chances."""

from math import log
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints, record
from ..design import Scoring
from ..designs.brackets import Brackets, no_brackets
from ..designs.compiled import Compiled
from ..designs.indices import new_work
from ..designs.rules import Arm, Trial
from ..evidence.best import LOGS, Pair
from ..runtime.jit import step
from ..runtime.simd import LANES, aligned_zeros, columns_for
from ..store.strips.expand import PassActions, no_actions
from ..store.strips.shape import DEPTH

LEVELS = DEPTH + 1

Range = tuple[int, int]


class Chooser(NamedTuple):
    """A two-arm design in some layers."""

    rule: Compiled
    horizon: int
    priors: tuple[Pair, Pair]
    layers: PassActions
    brackets: Brackets
    pending: tuple[int, int]  # the subjects on each arm who are not yet seen


class RowScratch(NamedTuple):
    """One thread's scratch, by number of successes."""

    chance: Floats  # of C. For an ASKED design, the caller fills it before `fill_chances`
    scores: Floats  # by arm and level
    lowest: Floats  # by arm: of its scores at any level
    highest: Floats
    most: Floats  # by column: the highest of C's scores up to it
    least: Floats  # and the lowest from it on
    crossing: NDArray[np.void]  # the last stack's columns in which C's scores may meet D's
    irregular: Ints  # by level: how many of the block's stored rows before this one have lists
    bounds: Floats  # by arm: the upper bounds of its indices, and two rows to spare
    work: Floats


def new_rows(horizon: int, pulls: int) -> RowScratch:
    size = LANES * (columns_for(horizon) + 5 | 1)
    chance, most, least = aligned_zeros(3 * size).reshape(3, size)
    scores = aligned_zeros(2 * DEPTH * size).reshape(2, DEPTH, size)
    lowest, highest = np.zeros((2, 2, size))
    crossing, irregular = (
        np.zeros(1, record("first last")),
        np.zeros((DEPTH, size), np.int64),
    )
    bounds, work = np.zeros((4, size)), new_work(pulls)
    return RowScratch(
        chance, scores, lowest, highest, most, least, crossing, irregular, bounds, work
    )


@step
def arm_of(chooser: Chooser, number: int, n: int, s: int) -> Arm:
    a, b = chooser.priors[0] if number == 0 else chooser.priors[1]
    return Arm(number, a, b, float(s), float(n - s), float(n + chooser.pending[number]))


@step
def fewest_in(chooser: Chooser, nC: int, nD: int) -> int:
    return min(max(nC, 0) + chooser.pending[0], nD + chooser.pending[1])


@step
def moved(arm: Arm, by: Any) -> Arm:
    return Arm(arm.number, arm.a, arm.b, arm.s + by, arm.f - by, arm.n)


@step
def trial_of(chooser: Chooser, rows: RowScratch, t: int) -> Trial:
    allocated = t + chooser.pending[0] + chooser.pending[1]
    return Trial(
        t, allocated, log(t + 1), chooser.horizon, 2, chooser.rule.scoring.settings, rows.work
    )


def examples() -> tuple[Chooser, RowScratch]:
    """For their types."""
    rule = Compiled(Scoring(), np.empty((0, 0, 0, 0)), np.empty(0, LOGS))
    chooser = Chooser(rule, 0, ((0.0, 0.0), (0.0, 0.0)), no_actions(), no_brackets(), (0, 0))
    return chooser, new_rows(0, 0)
