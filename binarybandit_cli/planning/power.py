"""Solve for the most successes among designs whose test keeps its level and has a required power.

Each round prices some constraints, and then holds the design that results against them all, with
its own exact boundaries. Its worst points join the constraints of the next round. Only a design
that has passed is ever returned, so nothing rests on the optimiser.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Floats
from ..errors import InputError, PowerError
from ..evidence.decisions import decide, z_of
from ..evidence.lead import expected_maximum
from ..inference.power import Assessment, assess
from ..model import CohortProblem, Solution, State
from ..runtime.progress import Progress, unwatched
from ..runtime.workers import Workers
from ..schedule import Stopping
from ..solver.cohorts.recursion import CohortSolver
from ..solver.protocol import START_UP, Estimate, Job
from .constraints import Constraints
from .prices import Dual, Trial, priced_well
from .spending import PlansInMemory, SpendingSolver
from .tactics import GAP, Tactics

MOST_SUBJECTS = 600
ROUNDS = 12
STRAIN = 20  # the successes that all the power can be worth, for each subject
VAST = 1e5  # prices, for each subject, beside which successes hardly count
SURE = 1e6  # times the usual penalty, so that no price makes it worth breaking a minimum


class Found(NamedTuple):
    value: float
    bound: float
    assessment: Assessment


OPTIMISER = 60 * 10**6  # bytes, for loading SciPy's


class PowerSolver(SpendingSolver):
    def __init__(self, problem: CohortProblem, start: State | None, precision: int) -> None:
        if problem.horizon > MOST_SUBJECTS:
            raise InputError(f"--power is for up to {MOST_SUBJECTS} subjects.")
        super().__init__(problem, start, precision)
        assert problem.requirement
        self.requirement, self._steps = problem.requirement, 0
        self.subjects, self._refuted = problem.horizon + problem.after, set[Stopping]()

    def estimate(self, job: Job) -> Estimate:
        """It holds two designs, and the states of a trial with its futility stops and without."""
        rounds = super().estimate(job)
        more = OPTIMISER + 2 * self.codes_bytes + 4 * self.problem.horizon**3
        return self._costing(rounds, START_UP + 3 * (rounds.seconds - START_UP), more)

    def set_up(self, workers: Workers, progress: Progress) -> None:
        CohortSolver.set_up(self, workers, unwatched)
        sure, worst = self.problem.randomize == 1, min(a / (a + b) for a, b in self.problem.priors)
        #: A bound under this, the value of the worse arm alone, shows the power to be out of reach.
        self.floor = self.low + 0.9 * self.subjects * worst - self.penalty * (not sure)
        self.penalty *= SURE if sure else 1
        self._report, most, best, found = progress, 0.0, None, 0
        for assessment, trial in self._rounds():
            if not assessment.excesses:
                most = max(most, assessment.power)
            if assessment.excesses or assessment.power < self.requirement.required_power:
                continue
            value = self._value_of(assessment.design, unwatched)
            bound = self._bound(trial.prices, assessment.design.stopping)
            bound, found = min(bound, self._ceiling()), found + 1
            enough = bound - value < GAP * abs(bound) * found or found == 4
            if best is None or value > best.value:
                best = Found(value, max(bound, value), assessment)
            if enough:
                break
        if best is None:
            raise PowerError(
                f"No design for {self.problem.horizon} subjects was found with a power of "
                f"{self.requirement.required_power:g}. The most that was found is "
                f"{int(1000 * most) / 1000:g}. bb size finds how many subjects it takes.",
                most,
            )
        progress(1)
        self.best, self.value, self.exact = best, best.value, best.assessment.design.stopping

    def _ceiling(self) -> float:
        """The value of knowing the better arm."""
        known = self.subjects * expected_maximum(*self.problem.priors)
        return inf if self.problem.finale else known

    def _rounds(self) -> Iterator[tuple[Assessment, Trial]]:
        tactics = Tactics(self.problem)
        for _ in range(ROUNDS):
            before, trial = self._steps, self._priced(tactics)
            if trial.bound < self.floor and not tactics.straining:
                tactics.strain()
                continue
            design = self.design.but(stopping=self.problem.stopping)
            assessment = assess(design, self.requirement, self.workers, unwatched)
            yield assessment, trial
            refuted = trial.bound < trial.value and self._refutes(tactics.planned, trial.prices)
            refuted |= tactics.planned in self._refuted
            if not tactics.goes_on(trial, assessment, self._steps - before, refuted):
                return

    def _priced(self, tactics: Tactics) -> Trial:
        """It leaves its design in `self.design`."""
        stopping, margin = tactics.planned, None if tactics.straining else tactics.margin
        self.constraints = Constraints(self.problem, list(tactics.prices))
        floor = -inf if tactics.straining else self.floor
        dual = Dual(partial(self._try, stopping, margin), partial(self._refutes, stopping), floor)
        start = np.array(list(tactics.prices.values()))
        trial = priced_well(self.constraints, dual, start, STRAIN * self.subjects, tactics.gap)
        if trial.prices is not self.prices and trial.bound >= floor:
            self._bound(trial.prices, stopping)
        return trial

    def _refutes(self, stopping: Stopping, prices: Floats) -> bool:
        """Whether every design has a negative slack, on average by these prices.

        Then the bound falls without end as they all grow, and no design meets the constraints.
        """
        vast = prices * (VAST * self.subjects / prices.sum())
        if stopping not in self._refuted and self._bound(vast, stopping) < self.floor:
            self._refuted.add(stopping)
        return stopping in self._refuted

    def _try(self, stopping: Stopping, margin: float | None, prices: Floats) -> Trial:
        """In straining, the power that is asked falls from 1 as its total price rises."""
        constraints, bound = self.constraints, self._bound(prices, stopping)
        total = float(prices @ constraints.is_power)
        if margin is None:
            fall = total / (STRAIN * self.subjects)
            margin, bound = 1 - self.requirement.required_power - fall, bound - total * fall / 2
        chances = constraints.chances(self.design, self.workers)
        self._steps += 1
        self._report(1 - 0.92**self._steps)
        slack = constraints.signs * (chances - constraints.goals) - margin * constraints.is_power
        return Trial(prices, bound - total * margin, slack)

    def _bound(self, prices: Floats, stopping: Stopping) -> float:
        """Solve for the design that is best at these prices, with these boundaries."""
        self.prices, constraints = prices, self.constraints
        self.design = self._solve_for(stopping, unwatched).but(stopping=stopping)
        worth = float(self._values(0).cells[0]) + self.low
        return worth - float(prices * constraints.signs @ constraints.goals)

    def _rewards(self, t: int, nD: int) -> tuple[Floats, Floats, Floats | float]:
        pC, pD, finale = super()._rewards(t, nD)
        z = z_of(t - nD, nD, np.arange(t - nD + 1), np.arange(nD + 1)[:, None])
        decisions = decide(self.stopping, self.constraints.analyses.index(t), z.view, z.view)
        return pC, pD, finale + self.constraints.rewards(self.prices, t, nD, decisions)

    def begin(self) -> None:
        """The design that passed is the one that is stored: nothing is solved again."""
        self.top = self.count - 1

    def advance(self, stored: bool) -> Iterator[Any]:
        design, cohort = self.best.assessment.design, self.cohorts[self.top]
        assert isinstance(design, PlansInMemory)
        self.top, self.code = self.top - 1, int(design.codes_of(cohort)[0])
        return self._pieces(cohort, design.codes_of(cohort)) if stored else iter(())

    def solution(self) -> Solution:
        _, bound, assessment = self.best
        return replace(
            super().solution(),
            power=assessment.power,
            type_one_error=assessment.type_one_error,
            bound=bound,
        )
