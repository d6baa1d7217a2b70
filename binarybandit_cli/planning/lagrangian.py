"""The solver with a price on each constraint."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..evidence.decisions import decide, z_of
from ..runtime.progress import Progress, unwatched
from ..runtime.workers import Workers
from ..schedule import Stopping
from ..solver.cohorts.recursion import CohortSolver
from .constraints import Constraints
from .spending import PlansInMemory, SpendingSolver

SURE = 1e6  # times the usual penalty, so that no price makes it worth breaking a minimum


class Priced(NamedTuple):
    """The design that is best at some prices."""

    design: PlansInMemory
    worth: float  # its value, with the prices times its signed chances


class PricedSolver(SpendingSolver):
    def set_up(self, workers: Workers, progress: Progress) -> None:
        CohortSolver.set_up(self, workers, progress)
        self.penalty *= SURE if self.problem.randomize == 1 else 1

    def priced(self, constraints: Constraints, prices: Floats, stopping: Stopping) -> Priced:
        """For a trial with these boundaries."""
        self.constraints, self.prices = constraints, prices
        design = self._solve_for(stopping, unwatched).but(stopping=stopping)
        return Priced(design, float(self._values(0).cells[0]) + self.low)

    def _rewards(self, t: int, nD: int) -> tuple[Floats, Floats, Floats | float]:
        pC, pD, finale = super()._rewards(t, nD)
        z = z_of(t - nD, nD, np.arange(t - nD + 1), np.arange(nD + 1)[:, None])
        decisions = decide(self.stopping, self.constraints.analyses.index(t), z.view, z.view)
        return pC, pD, finale + self.constraints.rewards(self.prices, t, nD, decisions)
