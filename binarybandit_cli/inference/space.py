"""Every state that a trial can be analysed in, with its probability at any success rates.

A design sees only the data, so one pass under uniform priors gives each state a *reach*, at most 1:

    P(x) = reach(x) Binomial(sC; nC, thetaC) Binomial(sD; nD, thetaD)
"""

from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..design import Design
from ..errors import TooLargeError
from ..evidence.best import block_decider
from ..forward.blind import split_law
from ..forward.endings import Course, Histories, histories_in
from ..forward.layer import Block
from ..forward.memory import require_room
from ..forward.outcomes import for_reaching
from ..model import State
from ..runtime.machine import require_memory
from ..runtime.progress import Progress, unwatched
from ..runtime.workers import Workers

MOST_SUBJECTS = 5000
MOST_STATES = 2e8  # those of T = 1,060, for a design that can share its subjects in any way


class Reached(NamedTuple):
    block: Block  # whose mass is the reach
    decisions: NDArray[np.int8]  # by state. At the horizon none is made


Stages = dict[int, list[Reached]]  # by the subjects analysed


class Space:
    """Its passes are made when they are first needed.

    With `sizes`, the trial is taken as one with those arms, as it may be if it ignores outcomes.
    """

    def __init__(
        self,
        design: Design,
        workers: Workers,
        progress: Progress = unwatched,
        sizes: tuple[int, int] | None = None,
    ) -> None:
        self.design, self.workers, self.progress, self.sizes = design, workers, progress, sizes
        self.blind = design.ignores_outcomes and not design.stopping.look

    @cached_property
    def _splits(self) -> list[tuple[int, int, float]]:
        if self.sizes:
            return [(*self.sizes, 1.0)]
        law = split_law(self.design, horizon := self.design.problem.horizon)
        return [(horizon - nD, nD, law[nD]) for nD in np.flatnonzero(law).tolist()]

    @property
    def states(self) -> float:
        """The most that it can have."""
        if self.blind and self.design.problem.horizon <= MOST_SUBJECTS:
            return sum((nC + 1) * (nD + 1) for nC, nD, _ in self._splits)
        analyses = *self.design.stopping.look, self.design.problem.horizon
        return sum((t + 1) * (t + 2) * (t + 3) / 6 for t in analyses)

    @cached_property
    def obeying(self) -> Stages:
        """With every stop that the design has."""
        return self._stages(self.design)

    @cached_property
    def ignoring(self) -> Stages:
        """With no stops for futility."""
        if self.design.stopping.futility is None:
            return self.obeying
        return self._stages(self.design.but(stopping=replace(self.design.stopping, futility=None)))

    def reaches(self, state: State) -> bool:
        """With a probability that a pass can hold."""
        sC, fC, sD, fD = state
        blocks = (x for x, _ in self.ignoring[sum(state)] if x.nD == sD + fD)
        return any(x.mass[x.sD == sD][:, x.sC == sC].any() for x in blocks)

    def _stages(self, design: Design) -> Stages:
        if design.problem.horizon > MOST_SUBJECTS:
            raise TooLargeError(f"It is computed for up to {MOST_SUBJECTS:,} subjects.")
        if self.states > MOST_STATES:
            raise TooLargeError(
                f"The trial can end in {self.states:.2g} states, and the limit is {MOST_STATES:g}."
            )
        require_memory("Listing the trial's states", 32 * self.states, "")
        if self.blind:
            return {sum(self._splits[0][:2]): [_whole_block(*split) for split in self._splits]}
        require_room(design, outcomes := for_reaching())
        course, stages = Course(design, outcomes, self.workers), Stages()
        for layer in course.analyses(self.progress):
            found = self.workers.map(partial(_reached, layer.t), list(histories_in(layer)))
            stages[layer.t] = list(found)
            if layer.t < course.horizon:
                stopping = design.stopping
                at = stopping.look.index(layer.t)
                decider = block_decider(stopping, at, design.problem.priors, layer.t)
                stages[layer.t] = [
                    Reached(x, decider(x.nD, x.sC, x.sD)) for x, _ in stages[layer.t]
                ]
                course.take_ended(layer, stopping)
        return stages


def _undecided(block: Block) -> Reached:
    return Reached(block, np.broadcast_to(np.int8(0), block.mass.shape))


def _whole_block(nC: int, nD: int, reach: float) -> Reached:
    mass = np.broadcast_to(reach, (nD + 1, nC + 1))
    return _undecided(Block(nC, nD, np.arange(nC + 1), np.arange(nD + 1), mass))


def _reached(t: int, histories: Histories) -> Reached:
    block = histories.total(t)
    return _undecided(block._replace(mass=block.mass * ((block.nC + 1) * (block.nD + 1))))
