"""How a log names its columns, arms and outcomes."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from shlex import quote
from string import ascii_uppercase

from ..checks import listed
from ..errors import InputError
from ..text.statelist import parse_count
from ..text.tables import NOT_UTF8, name_key, undecoded, with_numbers
from .ids import canonical

MAX_ARMS = 100
#: The default labels: a spreadsheet's columns, from C on.
LETTERS = tuple(x + y for x in ("", *"ABC") for y in ascii_uppercase)[2 : 2 + MAX_ARMS]
ANY_OTHER = "*"
BLANKS = "", "na", "n/a"
YES, NO = ["1", "yes", "true"], ["0", "no", "false"]
UNKNOWNS = ["#n/a", "nan", "<na>", "null", ".", "?"]  # in other programs


class Outcome(IntEnum):
    SUCCESS = 0
    FAILURE = 1
    PENDING = 2
    MISSING = 3  # it will never come


def _code(text: str) -> str:
    """A label as it is compared. 1.0 is 1, as spreadsheets make it."""
    if undecoded(text):
        raise InputError(f"The value {text[:40]!a} {NOT_UTF8}")
    sign, digits = ("-", text[1:]) if text.startswith("-") else ("", text)
    with suppress(InputError):
        return f"{sign}{parse_count('', digits)}"
    return canonical(text)


def _labels(given: Sequence[str]) -> list[str]:
    """One text may hold them all, with commas between, even if a shell has split it there."""
    labels = listed(given)
    if len(labels) == 1 or all(str(x).endswith(",") for x in labels[:-1]):
        return "".join(map(str, labels)).split(",")
    return labels


@dataclass(frozen=True)
class LogFormat:
    """Each of `success`, `failure` and `missing` is one code or several. * is any other value."""

    subject_column: str = "subject"  # empty if there is none
    arm_column: str = "arm"
    outcome_column: str = "outcome"
    arm_labels: Sequence[str] = LETTERS[:2]  # which go on with E, F, ... if there are more arms
    success: str | Sequence[str] | None = None  # by default 1, yes or true
    failure: str | Sequence[str] | None = None  # by default 0, no or false
    missing: str | Sequence[str] | None = None
    enrolled_column: str | None = None  # ISO 8601 dates or times
    known_column: str | None = None
    control_arm: str | None = None  # its label or number; by default the first

    def __post_init__(self) -> None:
        if len(set(map(name_key, (self.subject_column, self.arm_column, self.outcome_column)))) < 3:
            raise InputError(
                "The subject, arm and outcome columns must be three different columns."
            )
        if bool(self.enrolled_column) != bool(self.known_column):
            raise InputError("--enrolled-column and --known-column go together. Give both.")
        vars(self).update(arm_labels=tuple(str(x).strip() for x in _labels(self.arm_labels)))
        self._check_labels()
        if not listed(self.success) and name_key(self.outcome_column) != "outcome":
            raise InputError(
                f"Which value of {self.outcome_column} is the good outcome? Say it with --success, "
                "and the bad one with --failure, as in --success 1 --failure 0 for a cure, or "
                "--success 0 --failure 1 for a death."
            )
        if len(self.outcomes) < sum(map(len, self.codes.values())):
            raise InputError(
                f"Success, failure and missing need different codes, but {self.coding}. "
                "Give --success and --failure."
            )

    def _check_labels(self) -> None:
        labels = self.arm_labels
        if not 2 <= len(labels) <= MAX_ARMS or len(set(self.arms) - {""}) != len(labels):
            raise InputError(
                f"The arms need different labels, from two to {MAX_ARMS} of them, and none empty."
            )
        first, second, *more = labels
        if not more and (_code(first) == "d" or _code(second) == "c"):
            raise InputError(
                f"bb would call your {first} arm C and your {second} arm D, which invites giving "
                f"the wrong one. Swap the labels, and any priors: --arm-labels {second} {first}"
            )

    def require_meant(self, arms: int | None) -> None:
        """A shell splits a,b,c d at its blank. The number of `arms` may show that none did."""
        labels, whole = self.arm_labels, " ".join(self.arm_labels)
        if "," not in whole:
            return
        quoted = any(" " in label for label in labels)
        countable = quoted or len(whole.split(",")) != len(labels)
        if not (arms and countable):
            raise InputError(
                f"--arm-labels mixes commas and blanks, and reads as {len(labels)} arms: "
                f"{', '.join(map(repr, labels))}. If commas part the labels, quote the whole list: "
                f"--arm-labels {quote(whole)}. If a label does hold a comma, "
                f"{'' if countable else 'put a blank after it, and '}give --arms {len(labels)}."
            )

    @property
    def labelled(self) -> bool:
        """Whether its labels say how many arms there are."""
        return self.arm_labels != LETTERS[:2]

    def for_arms(self, arms: int) -> "LogFormat":
        return self if self.labelled else replace(self, arm_labels=LETTERS[:arms])

    @property
    def control(self) -> int:
        code = _code(str(self.arm_labels[0] if self.control_arm is None else self.control_arm))
        if code not in (places := with_numbers(self.arms)):
            raise InputError(f"--control-arm {self.control_arm} is {self._no_label}.")
        return places[code]

    @property
    def _no_label(self) -> str:
        *others, last = self.arm_labels
        if len(others) == 1:
            return f"neither {others[0]} nor {last}"
        return f"none of {', '.join(others)} and {last}"

    @property
    def date_columns(self) -> list[str]:
        return [name for name in (self.enrolled_column, self.known_column) if name]

    @cached_property
    def arms(self) -> dict[str, int]:
        return {_code(label): arm for arm, label in enumerate(self.arm_labels)}

    @cached_property
    def codes(self) -> dict[Outcome, list[str]]:
        given = {
            Outcome.SUCCESS: listed(self.success) or YES,
            Outcome.FAILURE: listed(self.failure) or NO,
            Outcome.MISSING: listed(self.missing),
        }
        return {kind: [*dict.fromkeys(_code(str(x)) for x in xs)] for kind, xs in given.items()}

    @cached_property
    def outcomes(self) -> dict[str, Outcome]:
        return {code: kind for kind, codes in self.codes.items() for code in codes}

    @property
    def coding(self) -> str:
        """In words."""
        words = {"": "empty", ANY_OTHER: "any other value"}
        return "; ".join(
            f"{kind.name.lower()} is {' or '.join(words.get(x, x) for x in codes)}"
            for kind, codes in self.codes.items()
            if codes
        )

    def is_arm(self, cell: str) -> bool:
        return not undecoded(cell) and _code(cell) in self.arms

    def is_outcome(self, cell: str) -> bool:
        """Whether a cell has a usual code, or one that was spelled out."""
        return bool(cell) and not undecoded(cell) and _code(cell) in {*self.outcomes, *YES, *NO}

    def arm(self, cell: str) -> int | None:
        """From 0, or None for a subject who is waiting."""
        if (code := _code(cell)) not in self.arms and code not in BLANKS:
            raise InputError(
                f"the arm {cell[:40]!r} is {self._no_label}. For other spellings, see "
                f"--arm-labels. For more than {len(self.arms)} arms, use a design that was solved "
                "for them, or a named one with --arms."
            )
        return self.arms.get(code)

    def outcome(self, cell: str) -> Outcome:
        code = _code(cell)
        otherwise = Outcome.PENDING if code in BLANKS else self._other(code)
        if (outcome := self.outcomes.get(code, otherwise)) is None:
            raise InputError(
                f"the outcome {cell[:40]!r} is not a known code: {self.coding}. "
                "Spell it out with --success, --failure or --missing, which may repeat."
            )
        return outcome

    def _other(self, code: str) -> Outcome | None:
        """What * makes of a code, unless that may well mean something else."""
        other = self.outcomes.get(ANY_OTHER)
        bare = re.sub("[.,]000$", "", code)  # 1.000 may be 1
        alike = next((words for words in (YES, NO) if bare in words), [bare])
        if any(self.outcomes.get(word, other) != other for word in alike):
            return None
        return None if code in UNKNOWNS and other != Outcome.MISSING else other

    def is_blank(self, cell: str) -> bool:
        return canonical(cell) in BLANKS
