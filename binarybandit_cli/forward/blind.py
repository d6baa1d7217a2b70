"""Designs that ignore outcomes: the arms' sizes have a law of their own, and need no pass."""

from collections.abc import Iterator

import numpy as np

from ..arrays import Floats
from ..design import Design, Split
from ..runtime.progress import Progress, unwatched
from ..runtime.simd import LANES, aligned_zeros
from ..runtime.workers import Workers
from .counts import Count, beta_binomial, binomial
from .layer import BOX, Layer, block_of, columns_in
from .outcomes import Outcomes

NEGLIGIBLE = 1e-300  # denormal products would be slow


def _period(design: Design) -> int:
    """The arms are level after every so many subjects. 0 if they need not be."""
    size = int(design.scoring.settings.size) * (not design.scoring.floored)
    return size or 2 * (design.split is Split.EVEN)


def splits_at_once(design: Design) -> bool:
    """Whether `split_law` is quick at any horizon."""
    return bool(design.split or _period(design))


def split_law(design: Design, subjects: int) -> Floats:
    """The probability that 0, 1, ... of the first so many subjects get D."""
    start = subjects - subjects % period if (period := _period(design)) else 0
    count = Count(np.array([start // 2]), np.ones(1))
    if design.split is Split.COINS:
        start, count = subjects, binomial(subjects, 0.5)
    for t in range(start, subjects):
        nD, mass = count.over(NEGLIGIBLE)
        allocated = np.stack([t - nD, nD], 1)
        failures, live = np.kron(allocated, [0, 1]), mass > 0
        to_c, to_d = chances = np.zeros((2, len(nD)))
        chances.T[live] = design.chances(failures[live], allocated[live])
        mass = np.append(mass * to_c, 0) + np.append(0, mass * to_d)
        count = Count(np.append(nD, nD[-1] + 1), mass)
    law = np.zeros(subjects + 1)
    law[count.values] = count.mass
    return law


class ProductPass:
    """The last layer alone: each block is its own chance, times each arm's law of successes."""

    def __init__(self, design: Design, outcomes: Outcomes, workers: Workers) -> None:
        self.design, self.outcomes, self.horizon = design, outcomes, design.problem.horizon

    def layers(self, preparing: Progress = unwatched) -> Iterator[Layer]:
        law, boxes = split_law(self.design, self.horizon), np.zeros(self.horizon + 1, BOX)
        live = np.flatnonzero(law > self.outcomes.cut).tolist()
        arms = {nD: self._arms(nD, law[nD]) for nD in live}
        for nD, ((sC, _), (sD, _)) in arms.items():
            boxes[nD] = 0, sD[0], sD[-1] + 1, sC[0] // LANES, sC[-1] // LANES + 1
        columns = columns_in(boxes)
        boxes["start"] = columns.cumsum() - columns
        layer = Layer(self.horizon, aligned_zeros(LANES * int(columns.sum())), boxes)
        for nD, (c, d) in arms.items():
            cells = block_of(layer, nD).mass[:, c.values[0] % LANES :][:, : len(c.values)]
            np.outer(law[nD] * d.mass, c.mass, out=cells)
        yield layer

    def _arms(self, nD: int, chance: float) -> tuple[Count, Count]:
        fixed, on_c, on_d, cut = self.outcomes
        c, d = (
            binomial(n, a, cut) if fixed else beta_binomial(n, a, b)
            for n, (a, b) in ((self.horizon - nD, on_c), (nD, on_d))
        )
        return c.over(cut / chance / d.mass.max()), d.over(cut / chance / c.mass.max())
