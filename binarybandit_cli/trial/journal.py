"""A trial's journal: each allocation, and the outcomes that were known at its time."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from shlex import quote
from typing import Any

import numpy as np

from ..arrays import Floats
from ..design import Design
from ..errors import InputError, prefixed
from ..runtime.files import PathLike
from .binding import arms_in, binding_of, require_same
from .form import LogFormat, Outcome
from .history import Timing
from .journal_file import CHANCES, Entry, News, Tables, format_for
from .log import Log, Subject

_OUTCOMES = {outcome.name.lower(): outcome for outcome in Outcome}


class Journal:
    def __init__(
        self, path: PathLike, tables: Tables, design: Design, form: LogFormat, key: bytes | None
    ) -> None:
        self.name, self.form, (terms, self.entries, self.news) = f"The journal {path}", form, tables
        self.now = datetime.now(UTC).isoformat(timespec="milliseconds")
        self.overruled: list[str] = []  # subjects whose outcome in the log has since been corrected
        arms = len(form.arms)
        self.arm_names = ["C", "D"] if arms == 2 else [str(arm + 1) for arm in range(arms)]
        if key and not terms:
            terms.extend(binding_of(design, form, key))
        with prefixed(self.name):
            require_same(dict(terms), design, form, key)

    def add(
        self, subject: str, arm: int, chances: Floats | None = None, draw: float | None = None
    ) -> None:
        prob = None if chances is None else float(chances[arm if len(chances) > 2 else 0])
        self.entries.append(
            Entry(len(self.entries) + 1, self.now, subject, self.arm_names[arm], prob, draw)
        )

    def ordered(self, log: Log) -> Log:
        """The journal's subjects, with the log's outcomes. Those that it lacks are pending."""
        rest, subjects = {x.id: x for x in log.subjects}, []
        with prefixed(f"{self.name} and the log disagree"):
            for entry in self.entries:
                arm = self.arm_names.index(entry.arm)
                if (subject := rest.pop(entry.subject, None)) is None:
                    subject = Subject(entry.subject, arm, Outcome.PENDING, False, 0)
                elif subject.arm != arm:
                    other = "the other arm" if log.width == 2 else "another arm"
                    raise InputError(
                        f"the subject {subject.id!r} was allocated {self.form.arm_labels[arm]}, "
                        f"and line {subject.line} has {other}. The log must give the arm "
                        "allocated, whichever was received."
                    )
                subjects.append(subject)
            for subject in rest.values():
                raise InputError(
                    f"the subject {subject.id!r}, on line {subject.line}, was not allocated with "
                    "this journal. Check the id's spelling, and that both files are this trial's."
                )
        return log.with_subjects(subjects)

    def adopt(self, log: Log, allowed: bool) -> None:
        """Take in a trial that began without a journal. A mistyped name looks just the same."""
        if not self.entries and len(log):
            if not allowed:
                raise InputError(
                    f"{self.name} is new, but the log already has {len(log)} subjects. Check the "
                    "journal's name. To begin one now, list the subjects in the order of "
                    "allocation, and add --begin-journal."
                )
            for subject, arm in zip(log.subjects, log.arms, strict=True):
                self.add(subject.id, arm)

    def learn(self, log: Log, correct: Collection[str]) -> Log:
        """Take in the log's new outcomes, and give all that is known.

        For the subjects to `correct`, the log's outcome stands even if it was corrected before.
        """
        subjects = self.ordered(log).subjects
        past: list[list[News]] = [[] for _ in subjects]
        for news in self.news:
            past[news.number - 1].append(news)
        for at, (subject, told) in enumerate(zip(subjects, past, strict=True)):
            if subject.outcome == (_OUTCOMES[told[-1].outcome] if told else Outcome.PENDING):
                continue
            given = subject.outcome != Outcome.PENDING
            if (
                told
                and _is_stale(subject.outcome, told, subjects)
                and not (given and subject.id in correct)
            ):
                self.overruled += [subject.id] * given
                subjects[at] = replace(subject, outcome=_OUTCOMES[told[-1].outcome])
            else:
                self.news.append(
                    News(len(subjects), self.now, at + 1, subject.outcome.name.lower())
                )
        return log.with_subjects(subjects)

    @property
    def dispute(self) -> str:
        """After `learn`, any outcome in the log that was set aside, in words."""
        return "".join(
            f" The log gives the subject {x!r} an outcome that the journal has since corrected. "
            f"Use the latest log or, if this one is right, add --correct {quote(x)}."
            for x in self.overruled[:1]
        )

    @property
    def timing(self) -> Timing:
        """Outcomes that came before its first draw are taken to have come at once."""
        draws = np.array([entry.draw for entry in self.entries], float)
        rows = [(x.allocated, x.number - 1, _OUTCOMES[x.outcome]) for x in self.news]
        news, assumed = np.array(rows, np.int64).reshape(-1, 3), int(np.isnan(draws).sum())
        news[:, 0] = np.where(news[:, 0] <= assumed, news[:, 1] + 1, news[:, 0])
        return Timing(news, assumed, draws)


def _is_stale(outcome: Outcome, told: list[News], subjects: list[Subject]) -> bool:
    """Whether a log that differs from the journal's last word on a subject is only older.

    It may undo a correction only if it lists the subject who was allocated next after that.
    """
    newer = any(x.line for x in subjects[told[-1].allocated : told[-1].allocated + 1])
    corrected = any(_OUTCOMES[x.outcome] == outcome for x in told)
    return outcome == Outcome.PENDING or corrected and not newer


def journal_records(tables: Tables) -> Iterator[dict[str, Any]]:
    """A record for each allocation and each outcome, in the order in which they were written."""
    events = [(entry.number, "allocation", entry, entry.time, None) for entry in tables.allocations]
    news = [
        (x.allocated, "outcome", tables.allocations[x.number - 1], x.time, x.outcome)
        for x in tables.outcomes
    ]
    chance = CHANCES[format_for(arms_in(dict(tables.trial)))]
    for _, event, entry, time, outcome in sorted([*events, *news], key=lambda x: x[0]):
        yield {
            "event": event,
            "number": entry.number,
            "time": time,
            "subject": entry.subject,
            "arm": entry.arm,
            chance: None if outcome else entry.prob,
            "draw": None if outcome else entry.draw,
            "outcome": outcome,
        }
