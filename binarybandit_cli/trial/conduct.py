"""Whether a log shows that the trial followed its design, as a p-value from that design assumes."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..design import Design
from .draws import draw_for
from .form import LogFormat, Outcome
from .log import Log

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


def audit(design: Design, log: Log, form: LogFormat, key: bytes | None) -> Audit:
    """Check each allocation as if outcomes were immediate, as far as those are known."""
    horizon, unknown = design.problem.horizon, np.flatnonzero(log.outcomes >= Outcome.PENDING)
    blind = design.ignores_outcomes
    end = min(len(log) if blind or not len(unknown) else int(unknown[0]) + 1, horizon)
    start, by_chance = 0, False
    while start < end:
        part = slice(start, start := min(2 * start + FIRST_PART, end))
        prob_c = design.chances(log.seen[part], log.allocated[part])[:, 0]
        by_chance |= not np.isin(prob_c, [0, 1] + [0.5] * design.only_tosses_for_ties).all()
        for at in part.start + np.flatnonzero(_deviates(log, part, prob_c, key))[:1]:
            subject, labels = log.subjects[at], form.arm_labels[:: 1 - 2 * log.arms[at]]
            causes = ["an outcome was not known before the next subject"] * (not blind)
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
            "followed, with each outcome known before the next subject. Give the trial's "
            "--key-file. If you know that it was, give the final counts with --state.",
        )
    return Audit(end)
