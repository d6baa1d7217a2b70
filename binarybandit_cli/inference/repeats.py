"""Allocate a trial's subjects again, many times at once, each keeping their outcome.

The repeats all see the same outcomes at the same moments, and differ only in how many of those
are on C. So they share few situations, and the design is asked once about each.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints, groups
from ..design import Design
from ..designs.commitment import EARLY, NEVER, SINCE, commitments

SUCCESS, FAILURE, PENDING = range(3)
DENSE = 2**20  # up to so many possible rows are told apart by a table, and more by sorting


class Record(NamedTuple):
    """A trial as it was run, with its subjects in the order of allocation.

    An event (before, subject, outcome) says that the design saw that outcome for that earlier
    subject from the allocation of subject number `before` on. A correction is a second event.
    """

    arms: Ints  # 0 for C, 1 for D
    outcomes: Ints  # as finally known: 0 success, 1 failure, 2 pending, 3 missing
    events: Ints  # a row each, sorted by `before`


def distinct(columns: Sequence[NDArray[Any]]) -> tuple[Ints, Ints]:
    """A place of each distinct row, and for each row which of those it equals."""
    keys, size = np.zeros(len(columns[0]), np.int64), 1
    for column in columns:
        low, span = column.min(), int(column.max()) - int(column.min()) + 1
        if size * span > 2**62:
            keys, size = np.unique(keys, return_inverse=True)[1], len(keys)
        if span > 1:
            keys *= span
            keys += column - low
            size *= span
    if size > DENSE:
        values, keys = np.unique(keys, return_inverse=True)
        size = len(values)
    table = np.full(size, -1)
    table[keys] = np.arange(len(keys))
    used = np.flatnonzero(table >= 0)
    places, table[used] = table[used], np.arange(len(used))
    return places, table[keys]


class Tally:
    """Each repeat's state, over some of the subjects."""

    def __init__(self, runs: int) -> None:
        self.totals, self.on_c = np.zeros(2, np.int64), np.zeros((2, runs), np.int32)

    def add(self, outcome: int, on_c: NDArray[np.bool_], sign: int = 1) -> None:
        if outcome < PENDING:
            self.totals[outcome] += sign
            self.on_c[outcome] += on_c.view(np.int8) * sign

    def states(self, rows: Ints | slice = slice(None)) -> Ints:
        on_c = self.on_c[:, rows].T
        return np.hstack([on_c, self.totals - on_c])


def last_uses(record: Record) -> Ints:
    """By subject, the last allocation before which their outcome changes, or else their own."""
    last = np.arange(len(record.arms))
    np.maximum.at(last, record.events[:, 1], record.events[:, 0])
    return last


def most_held(record: Record) -> int:
    """The most subjects whose arms a repeat must remember at once."""
    last = np.sort(last_uses(record))
    return int((np.arange(1, len(last) + 1) - last.searchsorted(np.arange(len(last)))).max())


Ask = Callable[[Design, Ints, Ints, Ints], Floats]  # P(C), from the arguments of `chances`


class Repeats:
    def __init__(self, design: Design, record: Record, runs: int, ask: Ask) -> None:
        self.design, self.record, self.ask = design, record, ask
        self.seen, self.final = Tally(runs), Tally(runs)
        self.known = np.full(len(record.arms), PENDING)
        self.nC = np.zeros(runs, np.int32)
        self.starts = deque([self.nC] * design.recent, design.recent)  # nC as each cohort began

        # A design that explores is due to commit at a moment, by the outcomes that it judges.
        self.moment = design.schedule.first_to_see(design.exploration)
        self.judged = design.schedule.seen_by(self.moment) or len(record.arms)
        self.strayed = np.full(runs, NEVER, np.int8)  # from taking the arms in turn

    def allocate(self, rng: np.random.Generator) -> Iterator[int]:
        """Give the subjects their arms, and say after each how many have one."""
        design, (_, outcomes, events) = self.design, self.record
        last, held = last_uses(self.record), dict[int, NDArray[np.bool_]]()
        edges = events[:, 0].searchsorted(np.arange(len(outcomes) + 1))
        for t, outcome in enumerate(outcomes):
            news = events[edges[t] : edges[t + 1], 1:].tolist()
            for subject, now in news:
                if subject < self.judged:
                    self.seen.add(self.known[subject], held[subject], -1)
                    self.seen.add(now, held[subject])
                    self.known[subject] = now
            for subject in {subject for subject, _ in news if last[subject] == t}:
                del held[subject]
            if t % design.schedule.cohort == 0:
                self.starts.append(self.nC)
            on_c = rng.random(len(self.nC)) < self._prob_c(t)
            self.nC = self.nC + on_c
            self.final.add(outcome, on_c)
            if design.exploration:
                self.strayed[on_c == t % 2] = EARLY if t < self.moment else SINCE
            if last[t] > t:
                held[t] = on_c
            yield t + 1

    def _prob_c(self, t: int) -> Floats:
        sC, fC = self.seen.on_c
        counts = np.diff([*self.starts, self.nC], axis=0)
        rows, places = distinct([sC + fC, sC, self.nC - sC - fC, *counts, self.strayed])
        nC = self.nC[rows].astype(np.int64)
        seen, allocated = self.seen.states(rows), np.stack([nC, t - nC], axis=1)
        recent = counts[:, rows].T.astype(np.int64)
        if not self.design.exploration or t < self.moment:
            return self.ask(self.design, seen, allocated, recent)[places]
        prob_c = np.empty(len(rows))
        pending = PENDING in self.known[: self.judged]
        for moment, some in groups(commitments(self.design, t, seen, pending, self.strayed[rows])):
            design = self.design.waiting(moment - self.design.exploration)
            prob_c[some] = self.ask(design, seen[some], allocated[some], recent[some])
        return prob_c[places]
