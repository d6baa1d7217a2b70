"""Solve for boundaries from a spending function, which depend on the design that is being found.

The solver plans for some boundaries, and then those that are exact for its design are found. A few
such rounds are tried, and the best design is kept. Its boundaries are always its own exact ones.
"""

from dataclasses import dataclass, replace
from math import inf
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..design import Design
from ..forward.endings import Course, Ending
from ..forward.memory import memory_for
from ..forward.outcomes import for_reaching, over_priors
from ..inference.boundaries import allowances, with_boundaries
from ..model import CohortProblem, Solution
from ..runtime.machine import LATE_SPACE, PROCESS, fits
from ..runtime.progress import Progress, shares_of
from ..runtime.workers import Workers
from ..schedule import Cohort, Stopping
from ..solver.cohorts.recursion import CohortSolver
from ..solver.finale import rewards_on
from ..solver.protocol import START_UP, Estimate, Job
from ..store.cohorts.plans import PlannedDesign
from ..store.cohorts.shape import cells_in
from ..store.header import fingerprint

ROUNDS = 3


@dataclass(eq=False)
class PlansInMemory(PlannedDesign):
    problem: CohortProblem
    symmetric: bool
    codes: dict[int, NDArray[Any]]  # by cohort
    label = "this design"

    def codes_of(self, cohort: Cohort) -> NDArray[Any]:
        return self.codes[cohort.number]

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.problem, 64)


class SpendingSolver(CohortSolver):
    def estimate(self, job: Job) -> Estimate:
        """Each round is a solve and two forward passes, which gain nothing from symmetry."""
        once = super().estimate(job)
        more = self.codes_bytes + memory_for(self._design({}), for_reaching()) - PROCESS
        return self._costing(once, START_UP + (once.seconds - START_UP) * (1 + 8 * ROUNDS), more)

    @property
    def codes_bytes(self) -> int:
        return sum(cells_in(cohort, self.symmetric) for cohort in self.cohorts[: self.count])

    @staticmethod
    def _costing(less: Estimate, seconds: float, more_bytes: float) -> Estimate:
        memory = int(less.memory_bytes + more_bytes)
        return less._replace(seconds=seconds, memory_bytes=memory, fits=fits(memory, LATE_SPACE))

    def set_up(self, workers: Workers, progress: Progress) -> None:
        """Find the boundaries to plan for. The solve that follows repeats the best round's."""
        *rounds, last = shares_of(progress, [8] * ROUNDS + [1])
        super().set_up(workers, last)
        last, stopping, tried = self.progress, self.problem.stopping, {}
        planned = replace(stopping, efficacy=rough_boundaries(self.problem))
        for stage in rounds:
            solving, bounding, valuing = shares_of(stage, [1, 4, 3])
            design = with_boundaries(self._solve_for(planned, solving), workers, bounding)
            tried[planned] = self._value_of(design, valuing), design.stopping
            if any(x.efficacy[:-1] == design.stopping.efficacy[:-1] for x in tried):
                break
            planned = design.stopping
        self.stopping, self.progress = max(tried, key=lambda x: tried[x][0]), last
        self.value, self.exact = tried[self.stopping]

    def solution(self) -> Solution:
        return replace(self.solution_worth(self.value), efficacy=self.exact.boundaries)

    def _design(self, codes: dict[int, NDArray[Any]]) -> Design:
        problem = self.problem
        return PlansInMemory(problem, self.symmetric, codes).under(
            problem.schedule, problem.stopping
        )

    def _solve_for(self, stopping: Stopping, progress: Progress) -> Design:
        self.stopping, self.progress = stopping, progress
        CohortSolver.begin(self)
        return self._design({x.number: self.decide(x) for x in self.cohorts[self.first :: -1]})

    def _value_of(self, design: Design, progress: Progress) -> float:
        course = Course(
            design, over_priors(self.problem.horizon, *self.problem.priors), self.workers
        )
        parts = (self.workers.map(self._worth, found) for _, found in course.endings(progress))
        return sum(map(sum, parts)) + self.low

    def _worth(self, ending: Ending) -> float:
        problem, (nC, nD, sC, sD, mass) = self.problem, ending.block
        (aC, bC), (aD, bD) = problem.priors
        pC, pD = (aC + sC) / (aC + bC + nC), (aD + sD[:, None]) / (aD + bD + nD)
        worth = sC + sD[:, None] + (rewards_on(problem, nC, nD, sC, sD) - self.low)
        if nC + nD == problem.horizon:
            short = min(nC, nD) < problem.min_per_arm
            return float(
                np.vdot(mass, worth + problem.after * np.maximum(pC, pD) - self.penalty * short)
            )
        pending, on_c = len(ending.pending) - 1, ending.pending.argmax()
        rest = (problem.horizon + problem.after - nC - nD - pending) * (
            pD if ending.rest_on_d else pC
        )
        return float(np.vdot(mass, worth + on_c * pC + (pending - on_c) * pD + rest))


def rough_boundaries(problem: CohortProblem) -> tuple[float, ...]:
    """As if z were normal, and each look spent its own part of the allowance alone."""
    stopping, horizon = problem.stopping, problem.horizon
    parts = np.diff(allowances(stopping, horizon), prepend=0) / (2 - stopping.one_sided)
    return tuple(max(-NormalDist().inv_cdf(x), 0.1) if x > 0 else inf for x in parts.tolist())
