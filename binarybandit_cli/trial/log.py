"""Read a subject log: rows that give each subject an arm, and perhaps an outcome."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np

from ..arrays import Ints
from ..errors import InputError, prefixed
from ..runtime.files import PathLike
from ..text.tables import SEPARATORS, Table, line_error, name_key, split
from .dates import When, when
from .form import BLANKS, LogFormat, Outcome
from .ids import ambiguous, canonical, likeness, spelling

MAX_SUBJECTS = 5_000_000

_ID_COLUMN = re.compile(
    r"u?subj(ect)?|patient|participant|record|user|case|id|mrn"
    r"|(u?subj(ect)?|patient|pat|pt|p|participant|record|user|case|study|screening)"
    r"[ _.-]?(id|no|number)"
)


@dataclass(slots=True)
class Subject:
    id: str  # empty if the log has no ids
    arm: int | None  # from 0, or None while waiting for one
    outcome: Outcome
    stated: bool  # the outcome's cell is not blank
    line: int  # the one that gives the arm, or 0 if only a journal does
    enrolled: When | None = None
    known: When | None = None

    def merge(self, later: "Subject") -> None:
        """Take in another row of this subject."""
        if canonical(self.id) in BLANKS:  # as R writes an empty cell
            raise InputError("the subject's id is missing.")
        if later.id != self.id:
            raise ambiguous(later.id, self.id, self.line)
        for what, clash in (
            ("arm", None not in (self.arm, later.arm) and self.arm != later.arm),
            ("outcome", self.stated and later.stated and self.outcome != later.outcome),
            ("date of enrolment", len({self.enrolled, later.enrolled} - {None}) > 1),
            ("date for its outcome", len({self.known, later.known} - {None}) > 1),
        ):
            if clash:
                raise InputError(
                    f"the subject {self.id!r} is listed twice, first on line {self.line}, "
                    f"with another {what}."
                )
        if self.arm is None and later.arm is not None:
            self.arm, self.line = later.arm, later.line
        if not self.stated and (later.stated or later.outcome != Outcome.PENDING):
            self.outcome, self.stated = later.outcome, later.stated
        self.enrolled, self.known = self.enrolled or later.enrolled, self.known or later.known


class Log:
    """The subjects who have an arm, in the order of allocation."""

    def __init__(self, listed: dict[object, Subject], subjects: list[Subject], width: int) -> None:
        self.width = width  # the trial's number of arms
        self._listed = listed  # by the likeness of their ids, with those who are waiting
        self.subjects = subjects
        self.arms = np.array([x.arm for x in self.subjects], np.int64)
        self.outcomes = np.array([x.outcome for x in self.subjects], np.int64)

    def __len__(self) -> int:
        return len(self.subjects)

    def with_subjects(self, subjects: list[Subject]) -> "Log":
        """The same subjects in another order, and perhaps more, who have no line."""
        unlisted = {likeness(x.id): x for x in subjects if not x.line}
        return Log(self._listed | unlisted, subjects, self.width)

    @property
    def has_ids(self) -> bool:
        return not self.subjects or bool(self.subjects[0].id)

    def arm_of(self, name: str) -> int | None:
        subject = self._listed.get(likeness(name))
        if subject and subject.id != name:
            raise ambiguous(name, subject.id, subject.line)
        return subject.arm if subject else None

    def count(self, outcome: Outcome, first: int | None = None) -> int:
        """Among the first so many subjects, or all."""
        return int((self.outcomes[:first] == outcome).sum())

    def tally(self, first: int) -> Ints:
        """The first so many subjects, by arm and outcome."""
        cells = len(Outcome) * self.arms[:first] + self.outcomes[:first]
        return np.bincount(cells, minlength=len(Outcome) * self.width).reshape(self.width, -1)

    def state_of(self, first: int) -> tuple[int, ...]:
        """The successes and failures on each arm in turn."""
        return tuple(self.tally(first)[:, : Outcome.PENDING].ravel().tolist())


def _open_table(descriptor: int, form: LogFormat, needs_ids: bool) -> Table:
    """Read past the header. Its columns are the arm's, the outcome's, any dates' and any id's."""
    named = name_key(form.subject_column) not in ("", "subject")
    names = [form.arm_column, form.outcome_column, *form.date_columns]
    names += [form.subject_column] * (named or needs_ids)
    table = Table(descriptor, names)
    titles = [line for line in table.seek_header() if line.text.strip(SEPARATORS + '"\n')]
    wanted = f"a header with {', '.join(names[2:] + names[:2])}"
    if not table.header:
        remedy = "For other names, see --subject-column, --arm-column and --outcome-column."
        raise (
            table.no_header(wanted, remedy)
            if titles
            else InputError(f"The input is empty. It needs {wanted}.")
        )
    if form.subject_column and not (named or needs_ids):
        if "subject" in table.header:
            table.columns.append(table.column_of("subject"))
        elif other := next(filter(_ID_COLUMN.fullmatch, table.header), None):
            raise InputError(
                f"The header has no column called subject. If the ids are in {other}, give "
                f"--subject-column '{other}'. If there are none, give --subject-column ''."
            )
    if any(form.is_arm(x) and form.is_outcome(y) for x, y in pairwise(table.header)):
        raise InputError("A subject's row has run into the header. Put it on a line of its own.")
    for line in titles:
        arm, outcome, *_ = table.pick(split(line.text, table.separator))
        if form.is_arm(arm) or form.is_outcome(outcome) or _is_foreign(line.text, table, form):
            raise line_error(
                line.number,
                "a subject stands above the header. Put the header first, and keep the rows in the "
                "order of allocation.",
            )
    return table


def _is_foreign(text: str, table: Table, form: LogFormat) -> bool:
    """Whether some text is a subject's row with another separator. An id may hold blanks."""
    for separator in SEPARATORS:
        cells = split(text, separator)
        arm, outcome, *_ = table.pick(cells)
        evidence = form.is_arm(arm) + form.is_outcome(outcome)
        if len(cells) > 1 and evidence > (separator == " "):
            return True
    return False


def _rows(table: Table, form: LogFormat) -> Iterator[Subject]:
    arm_in, outcome_in, is_blank = cache(form.arm), cache(form.outcome), cache(form.is_blank)
    named = 2 + len(form.date_columns)
    for chunk in table.chunks(lambda cells: form.is_arm(cells[0])):
        for row, line in zip(*chunk, strict=True):
            try:
                if not (cells := table.cells(row, ragged=True)):
                    continue
                arm, outcome, *dates, name = (*cells, None)[: named + 1]
                if not (arm or outcome) and _is_foreign(name or "", table, form):
                    raise InputError("this row's separator is not the header's. Use one for all.")
                if name == "" and (arm or outcome):
                    raise InputError("the subject's id is missing.")
                yield Subject(
                    spelling(name or ""),
                    arm_in(arm),
                    outcome_in(outcome),
                    not is_blank(outcome),
                    line,
                    *(None if not x or is_blank(x) else when(x) for x in dates),
                )
            except InputError as error:
                raise line_error(line, error) from None


def _by_enrolment(subjects: list[Subject], form: LogFormat) -> list[Subject]:
    """Those enrolled at the same time keep their order."""
    dated: list[tuple[When, Subject]] = []
    for subject in subjects:
        enrolled, known, fault = subject.enrolled, subject.known, None
        if not enrolled:
            raise line_error(subject.line, f"the subject has no date in {form.enrolled_column}.")
        dated.append((enrolled, subject))
        first, line = dated[0][0], subjects[0].line
        if {enrolled.zoned, (known or enrolled).zoned} != {first.zoned}:
            fault = "some dates have a time zone and some have none. Give one to all, or to none."
        elif enrolled.is_day != first.is_day:
            fault = (
                f"of this date in {form.enrolled_column} and line {line}'s, only one has a time."
            )
        elif not known and subject.outcome <= Outcome.FAILURE:
            fault = f"the subject has an outcome, but no date in {form.known_column}."
        elif known and known.last < enrolled.first:
            fault = "the outcome is dated before the subject was enrolled."
        if fault:
            raise line_error(subject.line, fault)
    return [subject for _, subject in sorted(dated, key=lambda x: x[0])]


def _merged(rows: Iterator[Subject], form: LogFormat) -> Log:
    listed: dict[object, Subject] = {}
    for row in rows:
        first = listed.setdefault(likeness(row.id) if row.id else row.line, row)
        try:
            if first is not row:
                first.merge(row)
            elif len(listed) > MAX_SUBJECTS:
                raise InputError(f"a log may list {MAX_SUBJECTS:,} subjects at most.")
        except InputError as error:
            raise line_error(row.line, error) from None
    for subject in listed.values():
        if subject.arm is None and subject.stated:
            name = f" {subject.id!r}" * bool(subject.id)
            raise line_error(subject.line, f"the subject{name} has an outcome but no arm.")
    subjects = sorted((x for x in listed.values() if x.arm is not None), key=lambda x: x.line)
    ordered = _by_enrolment(subjects, form) if form.date_columns else subjects
    return Log(listed, ordered, len(form.arms))


def read_log(path: PathLike, form: LogFormat, needs_ids: bool = True) -> Log:
    """Read a CSV file, or stdin for "-"."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A log is given by its file's name, not as {type(path).__name__}.")
    if needs_ids and not form.subject_column:
        raise InputError("Draws depend on the subjects' ids. Name their --subject-column.")
    stdin = path == "-"
    try:
        with (
            open(0 if stdin else path, "rb", buffering=0, closefd=not stdin) as file,
            prefixed("The log on stdin" if stdin else path),
        ):
            return _merged(_rows(_open_table(file.fileno(), form, needs_ids), form), form)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
