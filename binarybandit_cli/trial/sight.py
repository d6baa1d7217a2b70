"""What each subject sees of those before it, and the chance of C that follows."""

from functools import cached_property

import numpy as np

from ..arrays import Floats, Ints
from ..design import Design
from ..designs.commitment import EARLY, NEVER, SINCE, commitments
from ..store.cohorts.file import CohortDesign
from ..store.cohorts.situations import ABSENT, Plan, plan_from, plans_of
from .history import History, at_once
from .log import Log


class Sight:
    """The one rule by which subjects are allocated, and their allocations audited."""

    def __init__(self, design: Design, history: History) -> None:
        self.design, self.history, self.log = design, history, history.log
        self.moment = design.schedule.first_to_see(design.exploration)  # when it is due to commit

    def prob_c(self, before: Ints) -> Floats:
        """For the subjects with so many before them."""
        design, seen = self.design, self._seen[before]
        allocated, recent = self.log.allocated[before], _recent(design, self.log, before)
        if not design.exploration:
            return design.chances(seen, allocated, recent)[:, 0]
        judged, prob_c = self._judged[before], np.empty(len(before))
        seen = np.where(before[:, None] >= self.moment, judged[:, :4], seen)
        waits = self._commitments(before, judged) - design.exploration
        for wait in np.unique(waits).tolist():
            some = waits == wait
            prob_c[some] = design.waiting(wait).chances(seen[some], allocated[some])[:, 0]
        return prob_c

    @cached_property
    def _seen(self) -> Ints:
        return np.ascontiguousarray(self.history.tallies(len(self.log))[:, :4])

    @cached_property
    def _judged(self) -> Ints:
        return self.history.tallies(self.design.schedule.seen_by(self.moment))

    def _commitments(self, before: Ints, judged: Ints) -> Ints:
        design, moment, size = self.design, self.moment, len(self.log)
        out_of_turn = np.append(np.flatnonzero(self.log.arms != np.arange(size) % 2), size)
        committed = before > out_of_turn[out_of_turn >= min(moment, size)][0]
        waiting = judged.sum(axis=1) < design.schedule.seen_by(moment)
        strayed = np.select([committed, before > out_of_turn[0]], [SINCE, EARLY], NEVER)
        return commitments(design, before, judged[:, :4], waiting, strayed)


def _recent(design: Design, log: Log, before: Ints) -> Ints:
    size = design.schedule.cohort
    starts = np.maximum(before[:, None] // size - np.arange(design.recent)[::-1], 0) * size
    return np.asarray(np.diff(log.allocated[np.column_stack([starts, before]), 0]))


def next_chance(design: Design, log: Log) -> float:
    """Of C, for the subject after the log's last, who sees the outcomes in it that are due."""
    sight = Sight(design, History(log, design.schedule, at_once(log)))
    return float(sight.prob_c(np.array([len(log)]))[0])


def next_plan(design: CohortDesign, log: Log) -> Plan:
    """That of the next subject's cohort."""
    recent, schedule = _recent(design, log, np.array([len(log)])), design.schedule
    cohort, due = design.cohorts[len(log) // schedule.cohort], [schedule.seen_by(len(log))]
    (code,) = design.codes_for(cohort, log.seen[due], log.allocated[due, 0], recent[:, :-1])
    return plan_from(plans_of(np.array([[cohort.size, code, ABSENT]]), design.problem.randomize)[0])
