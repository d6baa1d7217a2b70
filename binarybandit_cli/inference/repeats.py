"""Allocate a trial's subjects again, many times at once, each keeping their outcome.

The repeats all see the same outcomes at the same moments, and differ only in how many of those
are on each arm. So they share few situations, and the design is asked once about each.

With more than two arms, subjects who have the same chances and the same fate are allocated as one
*lot*, so that a trial in cohorts costs by the cohort. With two, each subject is a lot: a log's
p-value depends on how the random numbers are used, and must not change.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints, groups
from ..design import SCORED, THOMPSON, Design
from ..designs.catalogue import is_plain_thompson
from ..designs.commitment import EARLY, NEVER, SINCE, commitments
from ..designs.shares import ends_of
from ..runtime.workers import Workers

SUCCESS, FAILURE, PENDING = range(3)
DENSE = 2**20  # up to so many possible rows are told apart by a table, and more by sorting
PART = 2048  # situations for a thread
SAMPLES = 16  # samples under Thompson's rule that cost as much as finding its chances


class Record(NamedTuple):
    """A trial as it was run, with its subjects in the order of allocation.

    An event (before, subject, outcome) says that the design saw that outcome for that earlier
    subject from the allocation of subject number `before` on. A correction is a second event.
    """

    arms: Ints  # from 0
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


class Lot(NamedTuple):
    """Subjects who are allocated together. Counts by arm leave out the last, which has the rest."""

    size: int
    counts: NDArray[Any]  # by arm and repeat


class Tally:
    """Each repeat's state, over some of the subjects."""

    def __init__(self, arms: int, runs: int) -> None:
        self.totals, self.counts = np.zeros(2, np.int64), np.zeros((arms - 1, 2, runs), np.int32)

    def add(self, outcome: int, lot: Lot, sign: int = 1) -> None:
        if outcome < PENDING:
            self.totals[outcome] += lot.size * sign
            self.counts[:, outcome] += lot.counts * sign

    def states(self, rows: Ints | slice = slice(None)) -> Ints:
        counts = self.counts[:, :, rows]
        return np.hstack([*(x.T for x in counts), self.totals - counts.sum(axis=0).T])


class Script:
    """What is the same in all the repeats of a trial."""

    def __init__(self, design: Design, record: Record) -> None:
        self.design, self.arms, scoring = design, len(design.problem.priors), design.scoring
        self.outcomes = record.outcomes
        self.events = record.events[: 0 if self.arms > 2 and design.ignores_outcomes else None]
        subjects = np.arange(len(self.outcomes) + 1)
        self.edges = self.events[:, 0].searchsorted(subjects)
        self.last = subjects[:-1]  # the last allocation before which one's outcome changes
        np.maximum.at(self.last, self.events[:, 1], self.events[:, 0])

        self.enough = None  # the subjects on an arm, past which the design does not count them
        if self.arms > 2 and scoring.kind in (SCORED, THOMPSON) and not scoring.counting:
            self.enough = max(scoring.burn_in, int(scoring.trying))
        untied = np.min(design.problem.priors) >= 0.5  # or samples may round to 0 or 1
        self.sampled = self.arms > 2 and is_plain_thompson(scoring) and untied
        self._lots = dict[int, list[tuple[int, int]]]()

    @property
    def most_held(self) -> int:
        """The most subjects whose arms a repeat must remember at once."""
        last = np.sort(self.last)
        return int((np.arange(1, len(last) + 1) - last.searchsorted(np.arange(len(last)))).max())

    def break_after(self, t: int) -> int:
        """When next the design sees something new, or the trial is analysed."""
        return int(self._breaks[self._breaks.searchsorted(t, "right")])

    def lots_from(self, t: int) -> list[tuple[int, int]]:
        """Up to the next break: the first subject with each fate, and how many share it."""
        if t not in self._lots:
            fates = self._fates[t : self.break_after(t)]
            _, firsts, sizes = np.unique(fates, return_index=True, return_counts=True)
            self._lots[t] = list(zip((t + firsts).tolist(), sizes.tolist(), strict=True))
        return self._lots[t]

    @cached_property
    def _breaks(self) -> Ints:
        return np.union1d(self.events[:, 0], [*self.design.stopping.look, len(self.outcomes)])

    @cached_property
    def _fates(self) -> Ints:
        """Equal for subjects with the same outcome, seen alike. A corrected one stands alone."""
        (before, subjects, outcomes), fates = self.events.T, self.outcomes.copy()
        fates[subjects] += 4 * outcomes + 16 * before
        corrected = np.flatnonzero(np.bincount(subjects) > 1)
        fates[corrected] = -1 - corrected
        return fates


class Repeats:
    def __init__(
        self, script: Script, runs: int, rng: np.random.Generator, workers: Workers
    ) -> None:
        design, subjects = script.design, len(script.outcomes)
        self.script, self.design, self.runs = script, design, runs
        self.rng, self.workers = rng, workers
        self.seen, self.final = Tally(script.arms, runs), Tally(script.arms, runs)
        self.known = np.full(subjects, PENDING, np.int8)
        self.held, self.is_held = dict[int, Lot](), np.zeros(subjects, bool)  # by first subject
        self.given = np.zeros((script.arms - 1, runs), np.int32)  # as a lot's counts
        self.starts = deque([self.given[0]] * design.recent, design.recent)  # nC, as cohorts began
        self.varied = False  # too few repeats share a situation for it to be worth finding them

        # A design that explores is due to commit at a moment, by the outcomes that it judges.
        self.moment = design.schedule.first_to_see(design.exploration)
        self.judged = design.schedule.seen_by(self.moment) or subjects
        self.strayed = np.full(runs, NEVER, np.int8)  # from taking the arms in turn

    def allocate(self) -> Iterator[int]:
        """Give the subjects their arms, and say how many have one: at each look, among others."""
        script, t = self.script, 0
        while t < len(script.outcomes):
            self._learn(t)
            if t % self.design.schedule.cohort == 0:
                self.starts.append(self.given[0])
            for subject, lot in self._next_lots(t):
                self.given = self.given + lot.counts
                self.final.add(script.outcomes[subject], lot)
                if script.last[subject] > subject:
                    self.held[subject], self.is_held[subject] = lot, True
                t += lot.size
            yield t

    def _learn(self, t: int) -> None:
        news = self.script.events[self.script.edges[t] : self.script.edges[t + 1], 1:]
        news = news[self.is_held[news[:, 0]]].tolist()
        for subject, now in news:
            if subject < self.judged:
                self.seen.add(self.known[subject], self.held[subject], -1)
                self.seen.add(now, self.held[subject])
                self.known[subject] = now
        for subject in {subject for subject, _ in news if self.script.last[subject] == t}:
            del self.held[subject]

    def _next_lots(self, t: int) -> Iterator[tuple[int, Lot]]:
        script, enough = self.script, self.script.enough
        alike = 1 if enough is None else script.break_after(t) - t
        if script.sampled and alike < SAMPLES and t >= script.arms * self.design.scoring.burn_in:
            yield t, self._one(t, self._sampled())
            return
        allocated, chances, places = self._chances(t)
        if alike > 1 and ((allocated >= (enough or 0)) | (chances == 0)).all():
            for subject, size in script.lots_from(t):
                counts = self.rng.multinomial(size, chances[places])
                yield subject, Lot(size, counts[:, :-1].T.astype(np.int32))
            return
        draws, ends = self.rng.random(self.runs), ends_of(chances).T[:-1]
        yield t, self._one(t, (ends.take(places, axis=1) <= draws).sum(axis=0, dtype=np.int8))

    def _one(self, t: int, arms: NDArray[Any]) -> Lot:
        if self.design.exploration:
            self.strayed[arms != t % self.script.arms] = EARLY if t < self.moment else SINCE
        return Lot(
            1, (arms == np.arange(self.script.arms - 1, dtype=np.int8)[:, None]).view(np.int8)
        )

    def _sampled(self) -> Ints:
        posteriors = self.seen.states() + np.ravel(self.design.problem.priors)

        def best(job: tuple[Floats, np.random.Generator]) -> Ints:
            part, rng = job
            return np.asarray(rng.beta(part[:, ::2], part[:, 1::2]).argmax(axis=1))

        parts = np.array_split(posteriors, posteriors.size // (32 * PART) + 1)
        jobs = list(zip(parts, self.rng.spawn(len(parts)), strict=True))
        return np.concatenate(list(self.workers.map(best, jobs)))

    def _chances(self, t: int) -> tuple[Ints, Floats, Ints]:
        """By situation, each arm's subjects and chance; and then each repeat's situation."""
        recent = np.diff([*self.starts, self.given[0]], axis=0)
        rows, places = self._situations(t, recent)
        given = self.given[:, rows].T.astype(np.int64)
        seen, allocated = self.seen.states(rows), np.column_stack([given, t - given.sum(axis=1)])
        recent = recent[:, rows].T.astype(np.int64)
        if not self.design.exploration or t < self.moment:
            return allocated, ask(self.workers, self.design, seen, allocated, recent), places
        chances = np.empty(allocated.shape)
        pending = PENDING in self.known[: self.judged]
        for moment, some in groups(commitments(self.design, t, seen, pending, self.strayed[rows])):
            design = self.design.waiting(moment - self.design.exploration)
            chances[some] = ask(self.workers, design, seen[some], allocated[some], recent[some])
        return allocated, chances, places

    def _situations(self, t: int, recent: Ints) -> tuple[Ints, Ints]:
        if self.varied:
            return np.arange(self.runs), np.arange(self.runs)
        s, n = self.seen.counts[:, 0], self.seen.counts[:, 0] + self.seen.counts[:, 1]
        if (enough := self.script.enough) is None:
            counted = self.given - n
        else:
            counted = np.minimum(np.vstack([self.given, t - self.given.sum(axis=0)]), enough)
        rows, places = distinct([*n, *s, *counted, *recent, self.strayed])
        self.varied = len(rows) > 0.8 * self.runs
        return rows, places


def ask(workers: Workers, design: Design, seen: Ints, allocated: Ints, recent: Ints) -> Floats:
    """Its chances. Only named rules gain from threads, and are known to be safe in them."""

    def chances(part: slice) -> Floats:
        return design.chances(seen[part], allocated[part], recent[part])

    if design.scoring.kind not in (SCORED, THOMPSON) or len(seen) <= PART:
        return chances(slice(None))
    parts = [slice(start, start + PART) for start in range(0, len(seen), PART)]
    return np.concatenate(list(workers.map(chances, parts)))
