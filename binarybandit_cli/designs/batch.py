"""Runs that advance together, a run to a lane. Arrays are flat, by arm and then by run."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints, record
from ..model import Prior
from ..runtime.jit import step
from ..runtime.simd import LANES, aligned_zeros, columns_for
from .indices import new_work
from .rules import Arm

NUMBER, A, B, S, F, N, SPARE = range(7)  # the rows of a batch's table
PHASE = record("number end turn")


class Batch(NamedTuple):
    arms: int
    lanes: int
    runs: int  # the lanes in use
    table: Floats  # a row for each field of an Arm, then three for the design to use
    s: Floats  # these three are rows of the table
    f: Floats
    n: Floats
    scores: Floats
    prior: Ints  # which of the distinct priors
    phases: NDArray[np.void]  # elimination's, by run
    work: Floats


def new_batch(priors: Sequence[Prior], runs: int, pulls: int) -> Batch:
    arms, lanes = len(priors), LANES * columns_for(runs)
    classes = {prior: at for at, prior in enumerate(dict.fromkeys(priors))}
    table = aligned_zeros((SPARE + 4) * arms * lanes).reshape(SPARE + 4, -1)
    table[:S] = np.repeat([(arm, *prior) for arm, prior in enumerate(priors)], lanes, axis=0).T
    prior, phases = np.repeat([classes[x] for x in priors], lanes), np.zeros(runs, PHASE)
    s, f, n = table[S:SPARE]
    return Batch(arms, lanes, runs, table[:-1], s, f, n, table[-1], prior, phases, new_work(pulls))


@step
def arm_at(table: Floats, at: int) -> Arm:
    i = np.uint64(at)
    return Arm(
        int(table[NUMBER, i]), table[A, i], table[B, i], table[S, i], table[F, i], table[N, i]
    )


@step
def spare_rows(table: Floats) -> tuple[Floats, Floats, Floats]:
    return table[SPARE], table[SPARE + 1], table[SPARE + 2]
