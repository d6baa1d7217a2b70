"""Estimates and valid p-values for a trial."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from math import erfc, sqrt
from typing import Any, Unpack

from ..arrays import Ints
from ..checks import items, listed, real, whole
from ..design import Design
from ..errors import InputError
from ..evidence.best import compiled_tail
from ..evidence.beta import difference_interval, quantile
from ..evidence.decisions import z_of
from ..evidence.greater import prob_greater
from ..inference.exact import UNREACHABLE, fisher_p
from ..model import MAX_ROUNDS, Prior, State
from ..runtime.files import PathLike
from ..runtime.progress import Progress, shares_of, unwatched
from ..runtime.workers import Workers
from ..schedule import Flags
from .comparisons import ManyArmAnalysis, compare
from .conduct import Audit
from .course import Course, course_in, course_of
from .draws import read_key
from .findings import RESULTS, Ended, Findings
from .form import LogFormat, Outcome
from .history import Timing, at_once, from_dates
from .journal import Journal
from .journal_file import read_journal
from .log import Log, read_log
from .looks import Standing, bounded
from .protocol import Given, protocol_of, require_fit_to_begin

DECIDING = "look", "z", "boundary", "efficacy", "decision", "caveat", "overdue", "futility"


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """docs/results.md defines the fields."""

    horizon: int
    sC: int
    fC: int
    sD: int
    fD: int
    pending: int
    missing: int
    rate_c: float | None
    rate_d: float | None
    difference: float | None
    mean_c: float
    low_c: float
    high_c: float
    mean_d: float
    low_d: float
    high_d: float
    prob_d_better: float
    p_exact: float | None = None
    p_exact_is_bound: bool | None = None
    p_z: float | None
    p_fisher: float | None
    withheld: str | None
    checked: int | None
    deviation_line: int | None
    label_c: str
    label_d: str
    coding: str | None
    fingerprint: str
    planned: str
    p_unconditional: float | None = None
    p_rerandomized: float | None = None
    runs: int | None = None
    estimate: float | None = None
    level: float
    interval: str | None = None
    low: float | None = None
    high: float | None = None
    posterior_low: float
    posterior_high: float
    doubt: str | None
    off_schedule: int
    reasons: dict[str, str]
    one_sided: bool = False
    look: int | None = None
    z: float | None = None
    boundary: float | None = None
    efficacy: tuple[float | None, ...] | None = None  # None unless the design decides
    decision: str | None = None
    caveat: str | None = None
    overdue: str | None = None
    futility: float | None = None
    later_sC: int | None = None
    later_fC: int | None = None
    later_sD: int | None = None
    later_fD: int | None = None
    later_pending: int | None = None
    later_missing: int | None = None
    prior_c: Prior
    prior_d: Prior

    def record(self) -> dict[str, Any]:
        """The fields that apply."""
        absent = {name for name, x in vars(self).items() if name.startswith("later_") and x is None}
        absent.update(DECIDING * (self.efficacy is None), ["one_sided"] * (not self.one_sided))
        reasons = " ".join(f"{name}: {reason}" for name, reason in self.reasons.items()) or None
        fields = vars(self) | {"reasons": reasons}
        return {name: x for name, x in fields.items() if name not in absent}


def analyze(
    design: Any,
    log: PathLike | None = None,
    *,
    state: tuple[int, int, int, int] | None = None,
    key: PathLike | bytes | None = None,
    journal: PathLike | None = None,
    form: LogFormat | None = None,
    correct: str | Sequence[str] = (),
    compute: str | Sequence[str] = (),
    level: float = 0.95,
    runs: int = 100_000,
    horizon: int | None = None,
    prior_c: tuple[float, float] | None = None,
    prior_d: tuple[float, float] | None = None,
    arms: int | None = None,
    prior_arm: Any = None,
    threads: int | None = None,
    progress: Progress = unwatched,
    **flags: Unpack[Flags],
) -> Analysis | ManyArmAnalysis:
    """Analyse a trial from its log, or two arms from their `state`. The rest is as for `allocate`.

    Args:
        compute: Any of exact, unconditional, rerandomized, interval and estimate, or all or none.
        level: That of the intervals.
        runs: The repeats in the re-randomisation test.
    """
    asked, level = _asked(compute), real("--level", level, 0.5, 0.9999)
    runs = whole("--runs", runs, 1, 10**9)
    if (log is None) == (state is None) or log is None and (key, journal) != (None, None):
        raise InputError("Give either a log, with or without a key or a journal, or --state.")
    given = Given(horizon, arms, prior_c, prior_d, prior_arm)
    with ExitStack() as stack:
        design, form = protocol_of(design, form, given, stack, flags)
        if many := len(form.arms) > 2:
            _require_comparable(state, listed(compute))
        if log is None:
            course = partial(course_in, form=form, state=_checked(state))
        else:
            trial = read_log(log, form, (key, journal) != (None, None))
            secret = None if key is None else read_key(key, log)
            trial, timing = _timed(design, trial, form, secret, journal, listed(correct))
            if not len(trial):
                require_fit_to_begin(design, form, arms)
            course = partial(course_of, form=form, log=trial, key=secret, timing=timing)
        bounding, testing = shares_of(progress, [4 * design.stopping.needs_boundaries, 1])
        design = bounded(stack.enter_context(design.ready(threads)), threads, bounding)
        workers, results = stack.enter_context(Workers(threads)), compare if many else _of_two
        return results(course(design), asked, level, runs, workers, testing)


def _of_two(
    course: Course, asked: list[str], level: float, runs: int, workers: Workers, progress: Progress
) -> Analysis:
    design, form, standing, stop = course.design, course.form, course.standing, course.stop
    counts, subjects = State(*course.tally[:, :2].ravel().tolist()), course.subjects
    pending, missing = course.count(Outcome.PENDING), course.count(Outcome.MISSING)
    caveat = _caveat(design, course.conduct, subjects, missing)
    lawless = None if design.ignores_outcomes and not design.stopping.look else caveat
    ended = Ended(counts, subjects, stop, course.conduct.record, course.bar, lawless)
    findings = Findings(design, ended, level, runs, workers)
    found, reasons = findings.fields(asked, progress)
    if findings.trial.bar == UNREACHABLE:
        caveat = UNREACHABLE
    sC, fC, sD, fD = counts
    (aC, bC), (aD, bD) = design.problem.priors
    c, d = Prior(aC + sC, bC + fC), Prior(aD + sD, bD + fD)
    rate_c, rate_d = (s / (s + f) if s + f else None for s, f in ((sC, fC), (sD, fD)))
    below, above = (1 - level) / 2, (1 + level) / 2
    posterior_low, posterior_high = difference_interval(c, d, level)
    return Analysis(
        **course.fields,
        level=level,
        **counts._asdict(),
        pending=pending,
        missing=missing,
        rate_c=rate_c,
        rate_d=rate_d,
        difference=None if rate_c is None or rate_d is None else rate_d - rate_c,
        mean_c=c.a / sum(c),
        low_c=quantile(c, below),
        high_c=quantile(c, above),
        mean_d=d.a / sum(d),
        low_d=quantile(d, below),
        high_d=quantile(d, above),
        prob_d_better=prob_greater(d, c, compiled_tail),
        **found,
        **_unadjusted(
            design, counts, bool(stop or standing and subjects == design.problem.horizon)
        ),
        planned=findings.planned,
        posterior_low=posterior_low,
        posterior_high=posterior_high,
        withheld=reasons.get("exact"),
        reasons=reasons,
        prior_c=Prior(aC, bC),
        prior_d=Prior(aD, bD),
        label_c=form.arm_labels[0],
        label_d=form.arm_labels[1],
        **_decided(design, standing, caveat or course.overrun),
        **_later(course.later),
    )


def _timed(
    design: Design,
    log: Log,
    form: LogFormat,
    key: bytes | None,
    journal: PathLike | None,
    correct: list[str],
) -> tuple[Log, Timing]:
    """The subjects in the order of allocation, and when their outcomes came."""
    if journal is None:
        return log, from_dates(log) if form.date_columns else at_once(log)
    if form.date_columns:
        raise InputError("The journal shows when each outcome came. Leave out the date columns.")
    book = Journal(journal, read_journal(journal), design, form, key)
    timing, _ = book.timing, book.learn(log, correct)  # which is never written
    if book.dispute:
        raise InputError(book.dispute.strip())
    return book.ordered(log), timing


def _require_comparable(state: Any, compute: list[str]) -> None:
    if state is not None:
        raise InputError("--state is for two arms. Give the log, or give the counts to bb next.")
    for name in sorted({*compute} & {*RESULTS} - {"rerandomized"}):
        raise InputError(f"--compute {name} is for two arms. With more, there is rerandomized.")


def _later(tally: Ints | None) -> dict[str, Any]:
    if tally is None:
        return {}
    counts = *tally[:, :2].ravel().tolist(), *tally[:, 2:].sum(axis=0).tolist()
    names = *State._fields, "pending", "missing"
    return {f"later_{name}": x for name, x in zip(names, counts, strict=True)}


def _decided(design: Design, standing: Standing | None, caveat: str | None) -> dict[str, Any]:
    if not design.stopping.decides:
        return {}
    made = standing._asdict() | {"decision": standing.decision.word} if standing else {}
    made.pop("arm", None)
    return made | {
        "efficacy": design.stopping.boundaries,
        "caveat": caveat,
        "futility": design.stopping.futility,
    }


def _unadjusted(design: Design, state: State, ended: bool) -> dict[str, Any]:
    """The tests that ignore the design. A trial with looks has none until it has ended."""
    if design.stopping.look and not ended:
        return {"p_z": None, "p_fisher": None}
    (sC, fC, sD, fD), one_sided = state, design.stopping.one_sided
    z = z_of(sC + fC, sD + fD, sC, sD) / sqrt(2)
    return {
        "p_z": erfc(z) / 2 if one_sided else erfc(abs(z)),
        "p_fisher": fisher_p(state, one_sided),
    }


def _asked(compute: Any) -> list[str]:
    for name in (names := listed(compute)):
        if name not in (*RESULTS, "all", "none"):
            raise InputError(f"--compute takes {', '.join(RESULTS)}, all or none, not {name!r}.")
    return list(RESULTS) if "all" in names else names


def _checked(state: Any) -> State:
    named = zip(State._fields, items("A state", state, 4), strict=True)
    return State(*(whole(name, count, 0, MAX_ROUNDS) for name, count in named))


def _caveat(design: Design, conduct: Audit, subjects: int, missing: int) -> str | None:
    """Why the trial's counts may not have the design's law."""
    if conduct.line is not None:
        return conduct.doubt
    if missing:
        return f"The design's law needs every outcome, and {missing} of {subjects} are missing."
    floored = design.scoring.floored
    if conduct.record and design.exploration and floored and design.schedule.immediate:
        return conduct.doubt or "With a floor, allocate does not keep to this design's law exactly."
    if conduct.confirmed and not conduct.on_schedule and not design.ignores_outcomes:
        return (
            "The design's law assumes that every outcome was final when it was due, and "
            f"{conduct.off_schedule} came late or changed later."
        )
    return conduct.doubt
