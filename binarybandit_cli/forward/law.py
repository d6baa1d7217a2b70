"""The law of a trial's final state."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from ..checks import items, whole
from ..errors import InputError
from ..model import State
from .layer import Block, Layer, block_of, groups_of, live_blocks, live_states


class Law:
    """The probability of each final state. States left out total under 1e-10."""

    def __init__(self, layer: Layer) -> None:
        self.layer, self.horizon = layer, layer.t

    def blocks(self) -> Iterator[Block]:
        return map(partial(block_of, self.layer), live_blocks(self.layer))

    def _parts(self) -> Iterator[tuple[Ints, Floats]]:
        for group in groups_of(self.layer):
            states, places = live_states(self.layer, group)
            yield states.T, self.layer.cells[places]

    def probability(self, state: Sequence[int] | Ints) -> float:
        """That of one final state, (sC, fC, sD, fD)."""
        named = zip(State._fields, items("A state", state, 4), strict=True)
        sC, fC, sD, fD = (whole(name, count, 0, 10**18) for name, count in named)
        if sC + fC + sD + fD != self.horizon or sD + fD not in live_blocks(self.layer):
            return 0.0
        block = block_of(self.layer, sD + fD)
        return float(block.mass[block.sD == sD][:, block.sC == sC].sum())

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
