"""Which outcomes the design saw at each allocation."""

from bisect import bisect_right
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..schedule import Schedule
from .form import Outcome
from .log import Log


class Timing(NamedTuple):
    """When the outcomes became known, and how that is known."""

    news: Ints  # rows of (the subjects allocated by then, subject, outcome), oldest first
    assumed: int = 0  # the first subjects, who are only taken to have had their outcomes at once
    draws: Floats | None = None  # those of the other subjects, from a journal


def at_once(log: Log) -> Timing:
    subjects = np.arange(len(log))
    return Timing(np.column_stack([subjects + 1, subjects, log.outcomes]), len(log))


def from_dates(log: Log) -> Timing:
    """An outcome was known to those enrolled strictly later."""
    enrolled = [x.enrolled.first for x in log.subjects if x.enrolled]
    news = at_once(log).news
    for at, subject in enumerate(log.subjects):
        if subject.known:
            news[at, 0] = bisect_right(enrolled, subject.known.last)
    return Timing(news)


class History:
    """An event (before, subject, outcome) is seen from the allocation with so many before it on.

    The design sees an outcome once it is both known and due.
    """

    def __init__(self, log: Log, schedule: Schedule, timing: Timing) -> None:
        self.log, self.schedule, events = log, schedule, timing.news.copy()
        events[:, 0] = np.maximum(events[:, 0], schedule.first_to_see(events[:, 1] + 1))
        events = events[np.argsort(events[:, 1], kind="stable")]
        events = events[np.diff(events[:, :2], axis=0, append=-1).any(axis=1)]  # the last word
        again = np.diff(events[:, 1], prepend=-1) == 0
        earlier = np.where(again, np.roll(events[:, 2], 1), Outcome.PENDING)
        kept = np.flatnonzero((events[:, 2] != earlier) & (events[:, 0] <= len(log)))
        kept = kept[np.argsort(events[kept, 0], kind="stable")]
        self.events, self._earlier = events[kept], earlier[kept]

    def tallies(self, first: int, part: range) -> Ints:
        """Before each subject in a part: the state and then the missing, among the first."""
        width, among = 2 * self.log.width, (self.events[:, :2] < (part.stop, first)).all(axis=1)
        steps = np.zeros((len(part), width + 1), np.int64)
        before, subjects, outcomes = self.events[among].T
        rows, arms = np.maximum(before - part.start, 0), self.log.arms[subjects]
        for sign, outcome in (1, outcomes), (-1, self._earlier[among]):
            cells = np.where(outcome <= Outcome.FAILURE, 2 * arms + outcome, width)
            np.add.at(steps, (rows, cells), sign * (outcome != Outcome.PENDING))
        return steps.cumsum(axis=0)

    def allocated(self, part: range) -> Ints:
        """Likewise, the subjects on each arm."""
        arms, width = self.log.arms[: part.stop - 1], self.log.width
        steps = np.eye(width, dtype=np.int64)[arms[part.start :]]
        return np.vstack([np.bincount(arms[: part.start], minlength=width), steps]).cumsum(axis=0)

    def off_schedule(self, first: int) -> int:
        """The outcomes that the first subjects did not all see when due, as they finally stand."""
        final = self.log.outcomes[: self.schedule.seen_by(max(first - 1, 0))]
        before, subjects, outcomes = self.events[self.events[:, 0] < first].T
        right = (before == self.schedule.first_to_see(subjects + 1)) & (outcomes == final[subjects])
        faults = np.bincount(subjects[~right], minlength=len(final))
        unseen = np.bincount(subjects, minlength=len(final)) == 0
        return int(((faults > 0) | unseen | (final > Outcome.FAILURE)).sum())
