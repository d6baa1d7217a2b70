"""Whether a trial followed its design, as a p-value from that design assumes."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..design import Design
from ..inference.repeats import Record
from .draws import draw_for
from .form import LogFormat, Outcome
from .history import History, Timing
from .log import Log
from .sight import Sight

FIRST_PART = 128  # rows. Chances can be dear, so an early fault should end the work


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
    sure = [0, 1] + [0.5] * design.only_tosses_for_ties
    while start < end:
        part = np.arange(start, start := min(2 * start + FIRST_PART, end))
        prob_c, on_d = sight.prob_c(part), log.arms[part] == 1
        draws = _draws(log, part, key, timing)
        by_chance |= not np.isin(prob_c[np.isnan(draws)], sure).all()
        for at in part[np.where(np.isnan(draws), prob_c == on_d, (draws >= prob_c) != on_d)][:1]:
            if not (gap := _first_gap(design, log, timing)) <= at < timing.assumed:
                doubt = _departure(design, log, form, bool(key), timing, int(at))
                return Audit(int(at) + 1, log.subjects[at].line, doubt)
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


def _draws(log: Log, part: Ints, key: bytes | None, timing: Timing) -> Floats:
    """NaN where neither the key nor a journal gives one."""
    if key:
        return np.array([draw_for(key, log.subjects[at].id) for at in part.tolist()])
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
    design: Design, log: Log, form: LogFormat, keyed: bool, timing: Timing, at: int
) -> str:
    subject, labels = log.subjects[at], form.arm_labels[:: 1 - 2 * log.arms[at]]
    assumed, adapts = at < timing.assumed, not design.ignores_outcomes
    if assumed:
        causes = [f"an outcome was not known {_in_time(design)}"] * adapts
    else:
        causes = ["an outcome reached the log at another time than its date says"] * adapts
    causes += ["the rows are out of order", "this is another trial's design"]
    causes += ["the key is another trial's", "the ids have been changed"] * keyed
    if timing.draws is not None and not assumed:
        causes = ["the design's code has changed since"]
    return (
        f"{f'Line {subject.line}' if subject.line else 'In the journal'}: "
        f"{f'subject {subject.id}' if subject.id else 'the subject'} got {labels[0]}, but the "
        f"design{', with this key,' * keyed} gives {labels[1]}. Perhaps {', or '.join(causes)}."
        + f" {_TO_SHOW_WHEN}"
        * (assumed and adapts)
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
        + " If you know that it was, give the final counts with --state." * bool(timing.assumed)
    )
