"""Follow a design that plans its cohorts, with one look-up for each.

All orders of a cohort with the same count on C are equally likely. So that count is drawn from the
plan's law, and the kernel then gives out the places as from an urn.
"""

from collections import deque

import numpy as np

from ..arrays import Floats, groups
from ..designs.batch import spare_rows
from ..store.cohorts.plans import PlannedDesign, laws_of
from .position import Position


class Planner:
    def __init__(self, design: PlannedDesign, position: Position) -> None:
        self.design, self.position = design, position
        self.on_c = deque([position.allocated[:, 0]] * design.recent, design.recent)  # by start

    def plan(self, number: int, draws: Floats) -> None:
        """Set each arm's subjects at the end of a cohort, from a uniform number for each run."""
        design, position = self.design, self.position
        cohort, allocated = design.cohorts[number], position.allocated
        self.on_c.append(allocated[:, 0])
        codes = design.codes_for(cohort, position.seen, self.on_c[0], np.diff(self.on_c, axis=0).T)
        laws, places = laws_of(cohort.size, design.problem.randomize), np.empty(len(draws), int)
        for code, rows in groups(codes):
            below = laws[code].cumsum()
            places[rows] = below.searchsorted(draws[rows] * below[-1], "right")
        targets = position.by_run(spare_rows(position.batch.table)[0])
        targets[:] = allocated + np.stack([places, cohort.size - places], axis=1)
