"""Read a subject log: a row for each subject, with an arm and perhaps an outcome."""

import os
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from ..arrays import Ints
from ..errors import InputError, prefixed
from ..files import PathLike
from ..model import State
from ..statelist import parse_count
from ..tables import Table, line_error

MAX_SUBJECTS = 100_000
SUCCESSES, FAILURES = ("1", "yes", "true"), ("0", "no", "false")


def canonical(text: str) -> str:
    """Text as it is compared: blanks around it and letter case do not count."""
    return unicodedata.normalize("NFC", text.strip().casefold())


def _code(text: str) -> str:
    """A label, where 1.0 is 1, as spreadsheets make it."""
    with suppress(InputError):
        return str(parse_count("", text))
    return canonical(text)


@dataclass(frozen=True)
class LogFormat:
    """How a log names its columns, arms and outcomes."""

    subject_column: str = "subject"
    arm_column: str = "arm"
    outcome_column: str = "outcome"
    arm_labels: tuple[str, str] = ("C", "D")
    success: str | None = None  # by default 1, yes or true
    failure: str | None = None  # by default 0, no or false

    def __post_init__(self) -> None:
        if len(set(map(canonical, self.columns))) < 3:
            raise InputError(
                "The subject, arm and outcome columns must be three different columns."
            )
        if len(set(map(_code, self.arm_labels)) - {""}) != 2:
            raise InputError("The arms need two different labels.")
        first, second = self.arm_labels
        if _code(first) == "d" or _code(second) == "c":
            raise InputError(
                f"bb would call your {first} arm C and your {second} arm D, which invites giving "
                f"the wrong one. Swap the labels, and any priors: --arm-labels {second} {first}"
            )
        successes, failures = self.outcomes
        if "" in successes + failures or set(successes) & set(failures):
            raise InputError(
                "Success and failure need different codes. Give --success and --failure."
            )

    @property
    def columns(self) -> tuple[str, str, str]:
        return self.subject_column, self.arm_column, self.outcome_column

    @property
    def outcomes(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        return (
            SUCCESSES if self.success is None else (_code(self.success),),
            FAILURES if self.failure is None else (_code(self.failure),),
        )


class Subject(NamedTuple):
    id: str
    arm: int  # 0 for C, 1 for D
    outcome: bool | None  # None while it is pending
    line: int


class Log(NamedTuple):
    """The subjects who have an arm, in the order of their rows."""

    subjects: list[Subject]

    @property
    def history(self) -> Ints:
        """The observed state before each subject, and after the last."""
        steps = [4 if x.outcome is None else 2 * x.arm + (not x.outcome) for x in self.subjects]
        return np.eye(5, 4, dtype=np.int64)[[4, *steps]].cumsum(axis=0)

    @property
    def state(self) -> State:
        return State(*self.history[-1].tolist())

    @property
    def allocated(self) -> tuple[int, int]:
        on_d = sum(subject.arm for subject in self.subjects)
        return len(self.subjects) - on_d, on_d

    @property
    def pending(self) -> int:
        return sum(subject.outcome is None for subject in self.subjects)


def _arm(form: LogFormat, cell: str) -> int | None:
    if not cell:
        return None
    for arm, label in enumerate(form.arm_labels):
        if _code(cell) == _code(label):
            return arm
    labels = " nor ".join(form.arm_labels)
    raise InputError(f"the arm {cell[:40]!r} is neither {labels}. See --arm-labels.")


def _outcome(form: LogFormat, cell: str) -> bool | None:
    if not cell:
        return None
    successes, failures = form.outcomes
    if _code(cell) not in successes + failures:
        raise InputError(
            f"the outcome {cell[:40]!r} is not a success ({', '.join(successes)}), "
            f"a failure ({', '.join(failures)}) or empty. See --success and --failure."
        )
    return _code(cell) in successes


def _subjects(table: Table, form: LogFormat) -> Iterator[Subject]:
    arm_in, outcome_in = cache(partial(_arm, form)), cache(partial(_outcome, form))
    lines: dict[str, int] = {}
    for row, line in (pair for batch in table.batches() for pair in zip(*batch, strict=True)):
        try:
            if not (cells := table.cells(row, ragged=True)):
                continue
            name, arm, outcome = cells[0], arm_in(cells[1]), outcome_in(cells[2])
            if not name:
                raise InputError("the subject's id is missing.")
            if (first := lines.setdefault(canonical(name), line)) != line:
                raise InputError(f"the subject {name!r} is listed twice, first on line {first}.")
            if arm is None and outcome is not None:
                raise InputError(f"the subject {name!r} has an outcome but no arm.")
            if len(lines) > MAX_SUBJECTS:
                raise InputError(f"a log may list {MAX_SUBJECTS:,} subjects at most.")
        except InputError as error:
            raise line_error(line, error) from None
        if arm is not None:
            yield Subject(name, arm, outcome, line)


def read_log(path: PathLike, form: LogFormat | None = None) -> Log:
    """Read a CSV file, or stdin for "-"."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A log is given by its file's name, not as {type(path).__name__}.")
    form, stdin = form or LogFormat(), path == "-"
    remedy = "For other names, see --subject-column, --arm-column and --outcome-column."
    try:
        with (
            open(0 if stdin else path, "rb", buffering=0, closefd=not stdin) as file,
            prefixed("The log on stdin" if stdin else path),
        ):
            return Log(list(_subjects(Table(file.fileno(), form.columns, remedy=remedy), form)))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
