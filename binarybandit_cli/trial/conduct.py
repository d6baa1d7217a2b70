"""Whether a trial followed its design, as a p-value from that design assumes."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..design import Design
from ..designs.shares import arms_drawn, ends_of
from ..inference.repeats import Record
from .draws import draw_for
from .form import LogFormat, Outcome
from .history import History, Timing
from .log import Log
from .sight import Sight

FIRST_PART = 128  # rows. Chances can be dear, so an early fault should end the work
LARGEST_PART = 2**21  # chances


class Audit(NamedTuple):
    """With no log there is nothing to audit, and all is taken on the user's word."""

    checked: int | None = None  # allocations
    line: int | None = None  # of the first that the design could not have made; 0 if not in the log
    doubt: str | None = None  # why the conduct is not confirmed
    off_schedule: int = 0  # due outcomes that the subjects analysed saw late, changed or never
    record: Record | None = None  # of the subjects analysed

    @property
    def confirmed(self) -> bool:
        return self.doubt is None

    @property
    def on_schedule(self) -> bool:
        return not self.off_schedule


def audit(
    design: Design, log: Log, form: LogFormat, key: bytes | None, timing: Timing, analysed: int
) -> Audit:
    """Check every allocation against the outcomes that were known at its time."""
    history = History(log, design.schedule, timing)
    events = history.events[history.events[:, 0] < analysed]
    return _check(Sight(design, history), form, key, timing, analysed)._replace(
        off_schedule=history.off_schedule(analysed),
        record=Record(log.arms[:analysed], log.outcomes[:analysed], events),
    )


def _check(
    sight: Sight, form: LogFormat, key: bytes | None, timing: Timing, analysed: int
) -> Audit:
    design, log, horizon = sight.design, sight.log, sight.design.problem.horizon
    end, start, by_chance = min(len(log), horizon), 0, False
    while start < end:
        size = min(start + FIRST_PART, LARGEST_PART // log.width)
        part = range(start, start := min(start + size, end))
        chances, draws = sight.chances(part), _draws(log, part, key, timing)
        drawn = ~np.isnan(draws)
        by_chance |= _leaves_to_chance(design, chances[~drawn])
        allowed = np.diff(ends_of(chances), prepend=0) > 0
        allowed[drawn] = arms_drawn(chances[drawn], draws[drawn])[:, None] == np.arange(log.width)
        for row in np.flatnonzero(~allowed[np.arange(len(part)), log.arms[part]])[:1]:
            if not (gap := _first_gap(design, log, timing)) <= (at := part[row]) < timing.assumed:
                got, due = form.arm_labels[log.arms[at]], [*compress(form.arm_labels, allowed[row])]
                doubt = _departure(design, log, got, due, bool(key), timing, at)
                return Audit(at + 1, log.subjects[at].line, doubt)
            if gap < analysed:
                return Audit(
                    gap,
                    doubt=f"The allocations after the first {gap} cannot be checked: they were due "
                    f"to see an outcome that the log does not have. {_TO_SHOW_WHEN}",
                )
            end = gap
    if len(log) > horizon:
        line = log.subjects[horizon].line
        return Audit(end, line, f"Line {line}: the trial was over, after {horizon} subjects.")
    if by_chance and not design.ignores_outcomes:
        return Audit(end, doubt=_unproven(design, timing))
    return Audit(end)


def _leaves_to_chance(design: Design, chances: Floats) -> bool:
    """Anything but a tie, in a design that tosses only for those."""
    most = chances.max(axis=1, keepdims=True)
    tied = ((chances == 0) | (chances == most)).all(axis=1) & design.only_tosses_for_ties
    return not (tied | (most[:, 0] == 1)).all()


def _draws(log: Log, part: range, key: bytes | None, timing: Timing) -> Floats:
    """NaN where neither the key nor a journal gives one."""
    if key:
        return np.array([draw_for(key, log.subjects[at].id) for at in part])
    return np.full(len(part), np.nan) if timing.draws is None else timing.draws[part]


def _first_gap(design: Design, log: Log, timing: Timing) -> int:
    """The first subject due to see an outcome that the log lacks, and may once have had."""
    unknown = np.flatnonzero(log.outcomes > Outcome.FAILURE)
    if design.ignores_outcomes or not len(unknown):
        return timing.assumed
    return int(design.schedule.first_to_see(unknown[0] + 1))


_TO_SHOW_WHEN = "To show when each outcome came, give --enrolled-column and --known-column."


def _in_time(design: Design) -> str:
    return "before the next subject" if design.schedule.immediate else "when it was due"


def _departure(
    design: Design, log: Log, got: str, due: list[str], keyed: bool, timing: Timing, at: int
) -> str:
    subject = log.subjects[at]
    assumed, adapts = at < timing.assumed, not design.ignores_outcomes
    if assumed:
        causes = [f"an outcome was not known {_in_time(design)}"] * adapts
    else:
        causes = ["an outcome reached the log at another time than its date says"] * adapts
    causes += ["the rows are out of order", "this is another trial's design"]
    causes += ["the arms' labels are in another order"] * (log.width > 2)
    causes += ["the key is another trial's", "the ids have been changed"] * keyed
    if timing.draws is not None and not assumed:
        causes = ["the design's code has changed since"]
    return (
        f"{f'Line {subject.line}' if subject.line else 'In the journal'}: "
        f"{f'subject {subject.id}' if subject.id else 'the subject'} got {got}, but the "
        f"design{', with this key,' * keyed} gives {' or '.join(due)}. "
        f"Perhaps {', or '.join(causes)}." + f" {_TO_SHOW_WHEN}" * (assumed and adapts)
    )


def _unproven(design: Design, timing: Timing) -> str:
    if timing.draws is not None:
        return (
            f"The first {timing.assumed} subjects were allocated before the journal began, and "
            "this design draws arms by chance. Give the trial's --key-file."
        )
    return (
        "This design draws arms by chance, so the log alone cannot show that it was followed"
        + f", with each outcome known {_in_time(design)}" * bool(timing.assumed)
        + ". Give the trial's --key-file or its --journal."
        + " If you know that it was, give the final counts with --state."
        * (bool(timing.assumed) and len(design.problem.priors) == 2)
    )
