"""What each subject sees of those before it, and the arms' chances that follow."""

import numpy as np

from ..arrays import Floats, Ints
from ..design import THOMPSON, Design
from ..designs.commitment import EARLY, NEVER, SINCE, commitments
from ..designs.recent import recent_edges
from ..store.cohorts.file import CohortDesign
from ..store.cohorts.situations import ABSENT, Plan, plan_from, plans_of
from .history import History, at_once
from .log import Log


class Sight:
    """The one rule by which subjects are allocated, and their allocations audited."""

    def __init__(self, design: Design, history: History) -> None:
        self.design, self.history, self.log = design, history, history.log
        self.moment = design.schedule.first_to_see(design.exploration)  # when it is due to commit

    def chances(self, part: range) -> Floats:
        """By arm, for the subjects with so many before them."""
        design, history, before = self.design, self.history, np.arange(part.start, part.stop)
        seen = np.ascontiguousarray(history.tallies(len(self.log), part)[:, :-1])
        allocated = history.allocated(part)
        if design.scoring.kind == THOMPSON:  # which is dear, and the same throughout a cohort
            new = np.count_nonzero(np.diff(seen, axis=0, prepend=-1), axis=1) > 0
            new[1:] |= allocated[:-1].min(axis=1) < design.scoring.burn_in
            return np.asarray(design.chances(seen[new], allocated[new])[new.cumsum() - 1])
        if not design.exploration:
            return design.chances(seen, allocated, _recent(design, self.log, before))
        judged = history.tallies(design.schedule.seen_by(self.moment), part)
        seen = np.where(before[:, None] >= self.moment, judged[:, :-1], seen)
        waits = self._commitments(before, judged) - design.exploration
        chances = np.empty(allocated.shape)
        for wait in np.unique(waits).tolist():
            some = waits == wait
            chances[some] = design.waiting(wait).chances(seen[some], allocated[some])
        return chances

    def _commitments(self, before: Ints, judged: Ints) -> Ints:
        design, moment, size = self.design, self.moment, len(self.log)
        turns = np.arange(size) % self.log.width
        out_of_turn = np.append(np.flatnonzero(self.log.arms != turns), size)
        committed = before > out_of_turn[out_of_turn >= min(moment, size)][0]
        waiting = judged.sum(axis=1) < design.schedule.seen_by(moment)
        strayed = np.select([committed, before > out_of_turn[0]], [SINCE, EARLY], NEVER)
        return commitments(design, before, judged[:, :-1], waiting, strayed)


def _recent(design: Design, log: Log, before: Ints) -> Ints:
    on_c = np.append(0, log.arms == 0).cumsum()
    return np.asarray(np.diff(on_c[recent_edges(design, before)]))


def next_chances(design: Design, log: Log) -> Floats:
    """For the subject after the log's last, who sees the outcomes in it that are due."""
    sight = Sight(design, History(log, design.schedule, at_once(log)))
    return np.asarray(sight.chances(range(len(log), len(log) + 1))[0])


def next_plan(design: CohortDesign, log: Log) -> Plan:
    """That of the next subject's cohort."""
    recent, schedule = _recent(design, log, np.array([len(log)])), design.schedule
    cohort, due = design.cohorts[len(log) // schedule.cohort], schedule.seen_by(len(log))
    seen, on_c = np.array([log.state_of(due)]), log.tally(due).sum(axis=1)[:1]
    (code,) = design.codes_for(cohort, seen, on_c, recent[:, :-1])
    return plan_from(plans_of(np.array([[cohort.size, code, ABSENT]]), design.problem.randomize)[0])
