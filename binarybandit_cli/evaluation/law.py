"""The law of a trial's final state."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Floats, Ints
from ..model import State
from .layer import Block, Layer, batches_of, block_of, live_blocks, live_states


class Law:
    """The probability of each final state. States left out total under 1e-10."""

    def __init__(self, layer: Layer) -> None:
        self.layer, self.horizon = layer, layer.t

    def blocks(self) -> Iterator[Block]:
        return map(partial(block_of, self.layer), live_blocks(self.layer))

    def _parts(self) -> Iterator[tuple[list[Ints], Floats]]:
        for batch in batches_of(self.layer):
            counts, places = live_states(self.layer, batch)
            yield counts, self.layer.cells[places]

    def probability(self, state: State) -> float:
        """That of one final state."""
        nD = state.sD + state.fD
        if sum(state) != self.horizon or nD not in live_blocks(self.layer):
            return 0.0
        block = block_of(self.layer, nD)
        return float(block.mass[block.sD == state.sD][:, block.sC == state.sC].sum())

    def table(self) -> tuple[Ints, Floats]:
        """The states, as rows (sC, fC, sD, fD), and their probabilities."""
        counts, masses = zip(*self._parts(), strict=True)
        return np.concatenate(counts, axis=1).T, np.concatenate(masses)

    def expect(self, function: Callable[[Ints, Ints, Ints, Ints], Any]) -> float:
        """The mean of function(sC, fC, sD, fD), which is called on NumPy arrays."""
        return float(sum((function(*counts) * mass).sum() for counts, mass in self._parts()))

    def distribution(self, function: Callable[[Ints, Ints, Ints, Ints], Ints]) -> Floats:
        """The probability that function(sC, fC, sD, fD), a count, is 0, 1, ..., T."""
        size = self.horizon + 1
        parts = [np.bincount(function(*counts), mass, size) for counts, mass in self._parts()]
        return np.asarray(np.sum(parts, axis=0))
