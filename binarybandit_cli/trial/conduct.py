"""Whether a log shows that the trial followed its design, as a p-value from that design assumes."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..design import Design
from .draws import draw_for
from .form import LogFormat, Outcome
from .log import Log
from .sight import sight_of

FIRST_PART = 128  # rows. Chances can be dear, so an early fault should end the work


class Audit(NamedTuple):
    checked: int | None = None  # rows
    line: int | None = None  # of the first that the design could not have produced
    doubt: str | None = None  # why the conduct is not confirmed


def _deviates(log: Log, part: slice, chances: Floats, key: bytes | None) -> Floats:
    on_d = log.arms[part] == 1
    if key:
        draws = np.array([draw_for(key, subject.id) for subject in log.subjects[part]])
        return np.asarray((draws >= chances) != on_d)
    return np.asarray(chances == on_d)  # the arm had no chance


def _checkable(design: Design, log: Log) -> int:
    """The subjects before the first who was due to see an outcome that is not known.

    Under a schedule, the check goes on past one that is missing.
    """
    unknown = log.outcomes == Outcome.PENDING
    unknown |= (log.outcomes == Outcome.MISSING) & design.schedule.immediate
    if design.ignores_outcomes or not unknown.any():
        return len(log)
    return min(design.schedule.first_to_see(int(unknown.argmax()) + 1), len(log))


def audit(design: Design, log: Log, form: LogFormat, key: bytes | None) -> Audit:
    """Check each allocation as if outcomes came on schedule, as far as those are known."""
    horizon, blind = design.problem.horizon, design.ignores_outcomes
    end, immediate = min(_checkable(design, log), horizon), design.schedule.immediate
    in_time = "before the next subject" if immediate else "when it was due"
    start, by_chance = 0, False
    while start < end:
        part = slice(start, start := min(2 * start + FIRST_PART, end))
        prob_c = design.chances(*sight_of(design, log, np.arange(part.start, part.stop)))[:, 0]
        by_chance |= not np.isin(prob_c, [0, 1] + [0.5] * design.only_tosses_for_ties).all()
        for at in part.start + np.flatnonzero(_deviates(log, part, prob_c, key))[:1]:
            subject, labels = log.subjects[at], form.arm_labels[:: 1 - 2 * log.arms[at]]
            causes = [f"an outcome was not known {in_time}"] * (not blind)
            causes += ["the rows are out of order", "this is another trial's design"]
            causes += ["the key is another trial's", "the ids have been changed"] * bool(key)
            doubt = (
                f"Line {subject.line}: {f'subject {subject.id}' if subject.id else 'the subject'} "
                f"got {labels[0]}, but the design{', with this key,' * bool(key)} gives "
                f"{labels[1]}. Perhaps {', or '.join(causes)}."
            )
            return Audit(int(at) + 1, subject.line, doubt)
    if len(log) > horizon:
        line = log.subjects[horizon].line
        return Audit(end, line, f"Line {line}: the trial was over, after {horizon} subjects.")
    if by_chance and not (key or blind):
        return Audit(
            end,
            doubt="This design draws arms by chance, so the log alone cannot show that it was "
            f"followed, with each outcome known {in_time}. Give the trial's "
            "--key-file. If you know that it was, give the final counts with --state.",
        )
    return Audit(end)
