"""Runs that advance together, a run to a lane. Arrays are flat, by arm and then by run."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..model import Prior
from ..runtime.jit import step
from ..runtime.simd import LANES, aligned_zeros, columns_for
from .indices import new_work
from .rules import Arm

NOTES = len(Arm._fields)  # the first row of the notes in a batch's table


class Batch(NamedTuple):
    arms: int
    lanes: int
    runs: int  # the lanes in use
    table: Floats  # a row for each field of an Arm, then three of notes that a design may keep
    s: Floats  # these three are rows of the table
    f: Floats
    n: Floats
    scores: Floats
    prior: Ints  # which of the distinct priors
    phases: Ints  # elimination's, by run
    work: Floats


def new_batch(priors: Sequence[Prior], runs: int, pulls: int) -> Batch:
    arms, lanes = len(priors), LANES * columns_for(runs)
    classes = {prior: at for at, prior in enumerate(dict.fromkeys(priors))}
    table = aligned_zeros((NOTES + 4) * arms * lanes).reshape(NOTES + 4, -1)
    table[:3] = np.repeat([(arm, *prior) for arm, prior in enumerate(priors)], lanes, axis=0).T
    prior, phases = np.repeat([classes[x] for x in priors], lanes), np.zeros((runs, 4), np.int64)
    s, f, n = table[3:NOTES]
    return Batch(arms, lanes, runs, table[:-1], s, f, n, table[-1], prior, phases, new_work(pulls))


@step
def arm_at(table: Floats, at: int) -> Arm:
    i = np.uint64(at)
    return Arm(int(table[0, i]), table[1, i], table[2, i], table[3, i], table[4, i], table[5, i])


@step
def notes_in(table: Floats) -> tuple[Floats, Floats, Floats]:
    return table[NOTES], table[NOTES + 1], table[NOTES + 2]
