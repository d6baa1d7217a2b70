"""The law of a trial's final state."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from ..checks import items, whole
from ..design import Design
from ..errors import InputError
from ..model import State
from ..runtime.progress import Progress
from ..runtime.workers import Workers
from .endings import Course, pass_for
from .layer import Block, Layer, block_of, groups_of, live_blocks, live_states
from .outcomes import Outcomes


class Law:
    """The probability of each state in which the trial ends. States left out total under 1e-10.

    A trial that stops at a look ends in the state that it has seen.
    """

    def __init__(self, layer: Layer, stopped: Sequence[Block] = ()) -> None:
        self.layer, self.horizon, self._stopped = layer, layer.t, stopped

    def blocks(self) -> Iterator[Block]:
        return chain(self._stopped, map(partial(block_of, self.layer), live_blocks(self.layer)))

    def _parts(self) -> Iterator[tuple[Ints, Floats]]:
        for nC, nD, cells, rows, mass in self._stopped:
            row, cell = mass.nonzero()
            yield (
                np.array([cells[cell], nC - cells[cell], rows[row], nD - rows[row]]),
                mass[row, cell],
            )
        for group in groups_of(self.layer):
            states, places = live_states(self.layer, group)
            yield states.T, self.layer.cells[places]

    def probability(self, state: Sequence[int] | Ints) -> float:
        """That of one final state, (sC, fC, sD, fD)."""
        named = zip(State._fields, items("A state", state, 4), strict=True)
        sC, fC, sD, fD = (whole(name, count, 0, 10**18) for name, count in named)
        blocks = (x for x in self.blocks() if (x.nC, x.nD) == (sC + fC, sD + fD))
        return float(sum(x.mass[x.sD == sD][:, x.sC == sC].sum() for x in blocks))

    def table(self) -> tuple[Ints, Floats]:
        """The states, as rows (sC, fC, sD, fD), and their probabilities."""
        counts, masses = zip(*self._parts(), strict=True)
        return np.concatenate(counts, axis=1).T, np.concatenate(masses)

    def expect(self, function: Callable[[Ints, Ints, Ints, Ints], Any]) -> float:
        """The mean of function(sC, fC, sD, fD), which is called on NumPy arrays."""
        return float(sum((function(*counts) * mass).sum() for counts, mass in self._parts()))

    def distribution(self, function: Callable[[Ints, Ints, Ints, Ints], Ints]) -> Floats:
        """The probability that function(sC, fC, sD, fD), a count, is 0, 1, ..., T."""
        total = np.zeros(self.horizon + 1)
        for counts, mass in self._parts():
            values = np.broadcast_to(function(*counts), mass.shape)
            if ((values < 0) | (values > self.horizon) | (values != np.rint(values))).any():
                raise InputError(f"The function must give whole numbers from 0 to {self.horizon}.")
            total += np.bincount(values.astype(np.intp), mass, len(total))
        return total


def final_law(design: Design, outcomes: Outcomes, workers: Workers, progress: Progress) -> Law:
    course, stopped = Course(design, outcomes, workers), dict[tuple[int, int], Block]()
    for layer in course.analyses(progress):
        for block, *_ in (
            course.take_ended(layer, design.stopping) if layer.t < course.horizon else ()
        ):
            if (kept := stopped.setdefault((block.nC, block.nD), block)) is not block:
                kept.mass[:] += block.mass
    return Law(layer, list(stopped.values()))


def can_reach(design: Design, state: State, workers: Workers) -> bool:
    """Whether a final state is possible, however improbable: each stage starts from 0s and 1s."""
    outcomes = Outcomes(True, (0.5, 0.0), (0.5, 0.0), cut=1e-290)  # just over the floor of weights
    for layer in pass_for(design.with_even_chances(), outcomes, workers).layers():
        possible = False
        for block in Law(layer).blocks():
            on_c = (block.sC <= state.sC) & (block.nC - block.sC <= state.fC)
            on_d = (block.sD <= state.sD) & (block.nD - block.sD <= state.fD)
            block.mass[:] = (block.mass > 0) & on_c & on_d[:, None]
            possible |= bool(block.mass.any())
        if not possible:
            return False
    return True
