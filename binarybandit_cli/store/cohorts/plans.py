"""A design that gives each cohort a plan, and what a plan means for each of its subjects."""

from abc import abstractmethod
from functools import cached_property, lru_cache
from math import comb
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats, Ints, groups
from ...design import PLANNED, Design, Scoring
from ...errors import InputError
from ...model import CohortProblem
from ...schedule import Cohort, Schedule, Stopping
from .shape import cell_of, code_of, filled_in, mirrored, plan_in


@lru_cache(8)
def laws_of(size: int, randomize: float) -> Floats:
    """By code, the law of the number who get C, if each gets the planned arm with this chance."""
    kept = [np.ones(1)]
    for _ in range(size):
        kept.append(np.convolve(kept[-1], [1 - randomize, randomize]))
    by_plan = np.array([np.convolve(kept[k], kept[size - k][::-1]) for k in range(size + 1)])
    laws, places = np.zeros((code_of(size, 1) + 1, size + 1)), np.arange(size + 1)
    laws[code_of(places, 0)], laws[code_of(places, 1)] = by_plan, (by_plan + by_plan[::-1]) / 2
    return laws


@lru_cache(256)
def _in_turn(size: int, randomize: float, code: int) -> Floats:
    """The chance of C, by the cohort's subjects so far and those of them on C.

    All orders with one count are equally likely. Where the plan could not have led, the arm that is
    under its share of the plan is sure.
    """
    law, chances = laws_of(size, randomize)[code], np.zeros((size, size))
    order = law / [float(comb(size, c)) for c in range(size + 1)]
    places, coin = plan_in(code)
    for before in reversed(range(size)):
        to_c, order = order[1:], order[1:] + order[:-1]
        behind = 1.0 * (np.arange(before + 1) < (size / 2 if coin else places))
        chances[before, : before + 1] = np.divide(to_c, order, out=behind, where=order > 0)
    return chances


class PlannedDesign(Design):
    problem: CohortProblem
    symmetric: bool

    @abstractmethod
    def codes_of(self, cohort: Cohort) -> NDArray[Any]:
        """Those of all its situations."""

    def _codes_at(self, cohort: Cohort, cells: Ints) -> NDArray[Any]:
        return self.codes_of(cohort)[cells]

    @cached_property
    def cohorts(self) -> list[Cohort]:
        """Under the schedule that it was solved for."""
        schedule, horizon = self.problem.schedule, self.problem.horizon
        return schedule.cohorts(horizon)[: schedule.count(horizon)]

    @property
    def scoring(self) -> Scoring:
        return Scoring(PLANNED)

    @property
    def recent(self) -> int:
        return min(self.problem.schedule.unseen, len(self.cohorts) - 1) + 1

    def under(self, schedule: Schedule, stopping: Stopping) -> Self:
        own = self.problem.schedule
        if schedule.cohort != own.cohort:
            raise InputError(
                f"{self.label} was solved for cohorts of {own.cohort}, not {schedule.cohort}. "
                "Leave out --cohort, or solve for it."
            )
        if schedule.unseen < own.unseen:
            raise InputError(
                f"{self.label} was solved for a delay of {own.delay}, and cannot use outcomes that "
                "come sooner. Leave out --delay, or solve for it."
            )
        return super().under(schedule, stopping)

    def codes_in(self, cohort: Cohort, states: Ints, histories: Ints) -> Ints:
        """In some of a cohort's situations."""
        sC, fC, sD, fD = states.T
        swapped = (sD + fD > sC + fC) & self.symmetric
        nD = np.where(swapped, sC + fC, sD + fD)
        row, cell = np.where(swapped, sC, sD), np.where(swapped, sD, sC)
        histories = np.where(swapped, cohort.histories - 1 - histories, histories)
        codes = self._codes_at(cohort, cell_of(cohort, histories, nD, row, cell)).astype(np.int64)
        return np.where(swapped, mirrored(codes, cohort.size), codes)

    def codes_for(self, cohort: Cohort, seen: Ints, nC: Ints, unseen: Ints) -> Ints:
        """Given the count on C among those due to be seen, and in each of the cohorts since.

        Outcomes that are due, but are not among those seen, are filled in.
        """
        due, s = np.stack([nC, cohort.seen - nC], axis=1), seen[:, ::2]
        n = s + seen[:, 1::2]
        s = filled_in(s, n, due - n, *np.transpose(self.problem.priors))
        digits = (self.problem.schedule.cohort + 1) ** np.arange(self.recent - 1)[::-1]
        return self.codes_in(cohort, np.stack([s, due - s], axis=2).reshape(-1, 4), unseen @ digits)

    def chances(self, seen: Ints, allocated: Ints, recent: Ints | None = None) -> Floats:
        assert recent is not None
        prob_c, nC = np.empty(len(seen)), allocated[:, 0] - recent.sum(axis=1)
        for number, rows in groups(allocated.sum(axis=1) // self.problem.schedule.cohort):
            cohort = self.cohorts[number]
            before, on_c = allocated[rows].sum(axis=1) - cohort.start, recent[rows, -1]
            for code, some in groups(
                self.codes_for(cohort, seen[rows], nC[rows], recent[rows, :-1])
            ):
                in_turn = _in_turn(cohort.size, self.problem.randomize, code)
                prob_c[rows[some]] = in_turn[before[some], on_c[some]]
        return np.array([prob_c, 1 - prob_c]).T
