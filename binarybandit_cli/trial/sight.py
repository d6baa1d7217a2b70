"""What each subject sees of those before it, and the chance of C that follows."""

from typing import NamedTuple

import numpy as np

from ..arrays import Ints
from ..design import Design
from ..store.cohorts.file import CohortDesign
from ..store.cohorts.shape import filled_in
from ..store.cohorts.situations import Plan
from .form import Outcome
from .log import Log


class Sight(NamedTuple):
    """The arguments of `Design.chances`, with a row for each subject."""

    seen: Ints
    allocated: Ints
    recent: Ints


def sight_of(design: Design, log: Log, before: Ints) -> Sight:
    """For subjects with so many before them. Each sees the outcomes that are due and in the log."""
    size = design.schedule.cohort
    starts = np.maximum(before[:, None] // size - np.arange(design.recent)[::-1], 0) * size
    recent = np.diff(log.allocated[np.column_stack([starts, before]), 0])
    return Sight(log.seen[design.schedule.seen_by(before)], log.allocated[before], recent)


def next_chance(design: Design, log: Log) -> float:
    """Of C, for the subject after the log's last."""
    sight = sight_of(design, log, np.array([len(log)]))
    if design.exploration:
        moment = design.schedule.first_to_see(design.exploration)
        if len(log) >= moment:
            judged = design.schedule.seen_by(moment)
            sight = sight._replace(seen=log.seen[judged][None])
            design = design.waiting(_commitment(design, log, moment, judged) - design.exploration)
    return float(design.chances(*sight)[0, 0])


def _commitment(design: Design, log: Log, moment: int, judged: int) -> int:
    """When a design that explores commits: at its `moment`, or later if outcomes were late.

    While the log is in turn it may or may not have committed, so the same choice is made again.
    """
    in_turn = log.arms == np.arange(len(log)) % 2
    if not in_turn[moment:].all():
        return moment
    if (log.outcomes[:judged] == Outcome.PENDING).any():
        return len(log) + 1
    sC, _, sD, _ = log.seen[judged]
    by_chance = design.scoring.clip and not (design.schedule.immediate and in_turn.all())
    return moment if sC == sD or by_chance else len(log)


def next_plan(design: CohortDesign, log: Log) -> Plan:
    """That of the next subject's cohort."""
    (seen,), _, (recent,) = sight_of(design, log, np.array([len(log)]))
    due, known = log.allocated[design.schedule.seen_by(len(log))], seen[::2] + seen[1::2]
    sC, sD = filled_in(seen[::2], known, due - known, *np.transpose(design.problem.priors))
    unseen = recent[:-1][::-1][: len(log) // design.schedule.cohort][::-1]
    return design.lookup(sC, due[0] - sC, sD, due[1] - sD, pending=unseen.tolist())
