"""The next subject's arm."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass
from typing import Any, Unpack

from ..checks import listed
from ..design import Design
from ..designs.shares import arms_drawn
from ..errors import InputError
from ..evidence.decisions import Decision
from ..model import ManyArmProblem, Prior, State
from ..runtime.files import PathLike
from ..schedule import Flags
from ..store.cohorts.file import CohortDesign
from .draws import draw_for, read_key
from .form import LogFormat, Outcome
from .ids import checked_id
from .journal import Journal
from .journal_file import appending
from .log import Log, read_log
from .looks import Standing, overdue, stop_before_next
from .protocol import Given, protocol_of, require_fit_to_begin
from .sight import next_chances, next_plan


@dataclass(frozen=True)
class Allocation:
    """All that an auditor with the key needs to repeat an allocation."""

    subject: str
    arm: str  # C or D
    label: str  # as the log spells it
    recorded: bool  # the log or the journal had it already, so nothing was drawn
    sC: int
    fC: int
    sD: int
    fD: int
    pending: int
    missing: int
    prob_c: float | None
    draw: float | None
    fingerprint: str
    cohort: int | None = None  # from 1
    plan: int | None = None
    other_plan: int | None = None
    late: int | None = None  # outcomes that were due, but not in
    overdue: str | None = None  # what holds up a look
    _: KW_ONLY
    prior_c: Prior
    prior_d: Prior

    def record(self) -> dict[str, Any]:
        """The fields that apply."""
        absent = {
            name for name in ("cohort", "plan", "late", "overdue") if vars(self)[name] is None
        }
        absent |= {"other_plan"} if self.plan is None else set()
        return {name: x for name, x in vars(self).items() if name not in absent}


@dataclass(frozen=True)
class ManyArmAllocation:
    """The same with more than two arms."""

    subject: str
    arm: int  # from 1
    label: str
    recorded: bool
    state: dict[str, int]  # s1, f1, s2, ...
    pending: int
    missing: int
    chances: tuple[float | None, ...]  # by arm
    draw: float | None
    fingerprint: str
    cohort: int | None = None
    late: int | None = None
    overdue: str | None = None
    _: KW_ONLY
    priors: tuple[Prior, ...]

    def record(self) -> dict[str, Any]:
        """The fields that apply, with one for each count and each chance."""
        chances = {f"prob_{arm + 1}": x for arm, x in enumerate(self.chances)}
        parts: dict[str, dict[str, Any]] = {"state": self.state, "chances": chances}
        parts |= {name: {} for name in ("cohort", "late", "overdue") if vars(self)[name] is None}
        return {
            k: x for name, y in vars(self).items() for k, x in parts.get(name, {name: y}).items()
        }


def allocate(
    design: Any,
    log: PathLike,
    subject: str,
    key: PathLike | bytes,
    *,
    journal: PathLike | None = None,
    begin_journal: bool = False,
    correct: str | Sequence[str] = (),
    form: LogFormat | None = None,
    horizon: int | None = None,
    prior_c: tuple[float, float] | None = None,
    prior_d: tuple[float, float] | None = None,
    arms: int | None = None,
    prior_arm: Any = None,
    past_futility: bool = False,
    threads: int | None = None,
    **flags: Unpack[Flags],
) -> Allocation | ManyArmAllocation:
    """The arm of a subject, given the log so far, which is only read.

    Args:
        design: As for `evaluate`. One that is not stored needs a `horizon`.
        log: A CSV file, or "-" for stdin, whose columns and codes are as `form` says.
        subject: The subject's id, as text.
        key: The file that holds the trial's secret, or the secret itself as bytes.
        journal: The trial's journal, which is made if need be. It has the allocation on return.
        begin_journal: Let a new journal take in the log's subjects, in the log's order.
        correct: Subjects whose outcome in the log undoes a correction that the journal has.
        arms: Their number, unless a stored design, the labels or the priors give it. By default 2.
        prior_arm: A prior for all arms, or one for each.
        past_futility: Go on after a look that advised stopping for futility.
        flags: The schedule and the stops: `cohort`, `delay`, `look` and the rest.
    """
    subject, given = checked_id(subject), Given(horizon, arms, prior_c, prior_d, prior_arm)
    with ExitStack() as stack:
        design, form = protocol_of(design, form, given, stack, flags)
        trial, secret = read_log(log, form), read_key(key, log)
        book = None
        if journal is not None:
            tables = stack.enter_context(appending(journal, trial.width))
            book = Journal(journal, tables, design, form, secret)
            book.adopt(trial, begin_journal)
            trial = book.learn(trial, listed(correct))
        if not len(trial):
            require_fit_to_begin(design, form, arms)
        arm, chances, draw, scheduled = trial.arm_of(subject), None, None, {}
        if arm is None:
            if len(trial) >= design.problem.horizon:
                raise InputError(
                    f"The trial is over: the {'journal' if book else 'log'} has {len(trial)} "
                    f"subjects, and the horizon is {design.problem.horizon}."
                )
            design = stack.enter_context(design.ready(threads))
            stop = stop_before_next(design, trial, threads)
            if stop and not (past_futility and stop.decision is Decision.FUTILE):
                stack.close()  # the journal keeps the outcomes, so that every site stops
                raise InputError(_stopped(stop, form) + (book.dispute if book else ""))
            chances, draw = next_chances(design, trial), draw_for(secret, subject)
            arm, scheduled = int(arms_drawn(chances, draw)), _scheduled(design, trial)
            if book:
                book.add(subject, arm, chances, draw)
    due = design.schedule.seen_by(len(trial))
    state, shares = (
        trial.state_of(due),
        [None] * trial.width if chances is None else chances.tolist(),
    )
    fields: dict[str, Any] = scheduled | {
        "subject": subject,
        "label": form.arm_labels[arm],
        "recorded": draw is None,
        "pending": trial.count(Outcome.PENDING, due) + len(trial) - due,
        "missing": trial.count(Outcome.MISSING, due),
        "draw": draw,
        "fingerprint": design.fingerprint,
    }
    priors = design.problem.priors
    if isinstance(design.problem, ManyArmProblem):
        counts = dict(zip(design.problem.counts, state, strict=True))
        return ManyArmAllocation(
            arm=arm + 1, state=counts, chances=tuple(shares), priors=priors, **fields
        )
    fields |= {"prior_c": priors[0], "prior_d": priors[1]}
    return Allocation(arm="CD"[arm], **State(*state)._asdict(), prob_c=shares[0], **fields)


def _scheduled(design: Design, log: Log) -> dict[str, Any]:
    """The fields that a schedule adds for the next subject."""
    schedule, fields = design.schedule, dict[str, Any]()
    if isinstance(design, CohortDesign):
        plan = next_plan(design, log)
        fields = {"plan": plan.plan, "other_plan": plan.other_plan}
    if fields or not schedule.immediate:
        due = schedule.seen_by(len(log))
        fields |= {"cohort": len(log) // schedule.cohort + 1, "late": due - sum(log.state_of(due))}
    return fields | {"overdue": overdue(design, log)}


def _stopped(stop: Standing, form: LogFormat) -> str:
    rest, futile = form.arm_labels[stop.arm], stop.decision is Decision.FUTILE
    return (
        f"The trial stopped for {'futility' if futile else rest} at the look at {stop.look} "
        f"subjects. The remaining subjects get {rest}."
        + " To go on with the trial, give --past-futility."
        * futile
    )
