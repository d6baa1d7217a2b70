"""The law of a cohort's successes on each arm at fixed rates, given its count on C.

Without drift it is a product of binomials. With drift it matters which subjects got C. So the law
is summed over their orders, and then split into a few products by its singular values.
"""

import numpy as np

from ...arrays import Floats, Ints
from ...design import ASKED, PLANNED, STORED, Design
from ...errors import InputError
from ...schedule import Cohort
from ..outcomes import Outcomes


def require_known_orders(design: Design) -> None:
    """Given a cohort's count on C, its order must not depend on the outcomes seen."""
    scoring = design.scoring
    counting = scoring.counting and not design.exploration
    if design.schedule.cohort > 1 and (
        counting or scoring.kind == STORED and design.problem.min_per_arm
    ):
        raise InputError(
            f"Within a cohort, {design.label} orders its subjects by the outcomes seen, so a drift "
            "cannot be evaluated exactly. Leave out --drift or --cohort."
        )


class Successes:
    def __init__(self, design: Design, outcomes: Outcomes) -> None:
        self.design, self.outcomes = design, outcomes
        self._laws: dict[tuple[int, bytes], Floats] = {}

    def factors(self, cohort: Cohort, counts: Ints) -> tuple[Floats, Ints]:
        """Those of a cohort, and its table after each of these counts on C."""
        size, tables = cohort.size, np.zeros(len(counts), np.int64)
        if not self.outcomes.drift or not size:
            rates = np.array(
                [self.outcomes.c[0], self.outcomes.d[0]] if self.outcomes.fixed else [0, 0]
            )
            return _binomials(size, *rates)[None, :, None], tables
        laws = [self.law(cohort, nC) for nC in counts.tolist()]
        distinct = list({id(law): law for law in laws}.values())
        tables[:] = [[id(x) for x in distinct].index(id(law)) for law in laws]
        by_c, weights, by_d = np.linalg.svd(np.array(distinct))
        terms = int((weights > 1e-15).sum(axis=-1).max())
        by_c = np.swapaxes(by_c, -1, -2) * weights[..., None]
        return np.stack([by_c, by_d], axis=-2)[:, :, :terms].copy(), tables

    def variance(self, cohort: Cohort, nC: int, count: int) -> float:
        """Of its total successes, under drift."""
        law, successes = self.law(cohort, nC)[count], np.arange(cohort.size + 1)
        total = successes[:, None] + successes
        return float((law * (total - (law * total).sum()) ** 2).sum())

    def law(self, cohort: Cohort, nC: int) -> Floats:
        """Under drift, by count on C, successes on C and successes on D."""
        chances = self._chances(cohort, nC)
        if (key := (cohort.number, chances.tobytes())) not in self._laws:
            law = np.zeros((cohort.size + 1,) * 3)
            law[0, 0, 0] = 1
            for before, chance in enumerate(chances[..., None, None]):
                pC, pD = self.outcomes.rates_at(cohort.start + before)
                to_c, to_d = np.roll(law * chance, 1, 0), law * (1 - chance)
                law = (1 - pC) * to_c + pC * np.roll(to_c, 1, 1)
                law += (1 - pD) * to_d + pD * np.roll(to_d, 1, 2)
            self._laws[key] = law / np.maximum(law.sum(axis=(1, 2), keepdims=True), 1e-300)
        return self._laws[key]

    def _chances(self, cohort: Cohort, nC: int) -> Floats:
        """Of C, by subjects so far and those on C. Any steady chance gives the orders of 0.5."""
        design, (before, count) = self.design, np.indices((cohort.size, cohort.size + 1))
        chances = np.full(before.shape, 0.5)
        if cohort.size > 1 and design.scoring.kind not in (PLANNED, ASKED):
            allocated = np.stack([nC + count, cohort.start - nC + before - count], axis=-1)
            blind = not cohort.seen or design.exploration > 0
            known = (count <= before) & (blind | (allocated.min(axis=-1) < design.scoring.burn_in))
            chances[known] = design.chances(np.zeros((known.sum(), 4), int), allocated[known])[:, 0]
        return chances


def _binomials(size: int, pC: float, pD: float) -> Floats:
    """By count on C, arm and successes."""
    laws, n = np.zeros((2, size + 1, size + 1)), np.array([[pC], [pD]])
    laws[:, 0, 0] = 1
    for count in range(size):
        laws[:, count + 1] = (1 - n) * laws[:, count] + n * np.roll(laws[:, count], 1, 1)
    return np.stack([laws[0], laws[1, ::-1]], axis=1)
