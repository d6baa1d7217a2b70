"""Estimates and valid p-values for a trial."""

from contextlib import ExitStack
from dataclasses import dataclass
from math import erfc, sqrt
from typing import Any, Unpack

from scipy.stats import fisher_exact

from ..checks import items, whole
from ..design import Design
from ..errors import InputError
from ..evidence.best import compiled_tail
from ..evidence.beta import quantile
from ..evidence.decisions import Decision, z_of
from ..evidence.greater import prob_greater
from ..inference.exact import Exact, exact_test
from ..model import MAX_ROUNDS, Prior, State
from ..runtime.files import PathLike
from ..runtime.progress import Progress, shares_of, unwatched
from ..runtime.workers import Workers
from ..schedule import Flags
from .conduct import Audit, audit
from .draws import read_key
from .form import LogFormat, Outcome
from .history import Timing, at_once, from_dates
from .journal import Journal
from .journal_file import read_journal
from .log import Log, read_log
from .looks import Standing, bounded, standing_in, standing_of
from .protocol import trial_design

DECIDING = "look", "z", "boundary", "efficacy", "decision", "caveat"


@dataclass(frozen=True)
class Analysis:
    """docs/trial.md defines the fields."""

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
    p_exact: float | None
    p_exact_is_bound: bool | None
    p_z: float | None
    p_fisher: float | None
    withheld: str | None
    checked: int | None
    deviation_line: int | None
    label_c: str
    label_d: str
    coding: str | None
    fingerprint: str
    one_sided: bool = False
    look: int | None = None
    z: float | None = None
    boundary: float | None = None
    efficacy: tuple[float | None, ...] | None = None  # None unless the design decides
    decision: str | None = None
    caveat: str | None = None
    later_sC: int | None = None
    later_fC: int | None = None
    later_sD: int | None = None
    later_fD: int | None = None
    later_pending: int | None = None
    later_missing: int | None = None

    def record(self) -> dict[str, Any]:
        """The fields that apply."""
        absent = {name for name, x in vars(self).items() if name.startswith("later_") and x is None}
        absent.update(DECIDING * (self.efficacy is None), ["one_sided"] * (not self.one_sided))
        return {name: x for name, x in vars(self).items() if name not in absent}


def analyze(
    design: Any,
    log: PathLike | None = None,
    *,
    state: tuple[int, int, int, int] | None = None,
    key: PathLike | bytes | None = None,
    journal: PathLike | None = None,
    form: LogFormat | None = None,
    horizon: int | None = None,
    prior_c: tuple[float, float] | None = None,
    prior_d: tuple[float, float] | None = None,
    threads: int | None = None,
    progress: Progress = unwatched,
    **flags: Unpack[Flags],
) -> Analysis:
    """Analyse a trial from its log or its `state`. Other arguments are as for `allocate`."""
    if (log is None) == (state is None) or log is None and (key, journal) != (None, None):
        raise InputError("Give either a log, with or without a key or a journal, or --state.")
    form, pending, missing, conduct = form or LogFormat(), 0, 0, Audit()
    with ExitStack() as stack:
        design = trial_design(design, horizon, prior_c, prior_d, stack, flags)
        trial = None if log is None else read_log(log, form, (key, journal) != (None, None))
        secret = None if key is None or log is None else read_key(key, log)
        if trial is not None:
            trial, timing = _timed(design, trial, form, secret, journal)
        counts = _checked(state) if trial is None else trial.state_of(len(trial))
        weights = [4 * design.stopping.needs_boundaries, 1]
        (bounding, testing), later = shares_of(progress, weights), {}
        design = bounded(stack.enter_context(design.ready(threads)), threads, bounding)
        if trial is None:
            standing = standing_in(design, counts)
        else:
            standing = standing_of(design, trial)
            analysed = standing.look if standing else len(trial)
            conduct = audit(design, trial, form, secret, timing, analysed)
            *_, pending, missing = _tally(trial, analysed).values()
            counts = trial.state_of(analysed)
            if standing and analysed < max(design.problem.horizon, len(trial)):
                first, whole_log = _tally(trial, analysed), _tally(trial, len(trial))
                later = {f"later_{name}": whole_log[name] - first[name] for name in first}
        exact = Exact(withheld=_withheld(design, conduct, sum(counts), pending, missing))
        if not exact.withheld:
            exact = exact_test(design, counts, stack.enter_context(Workers(threads)), testing)
    sC, fC, sD, fD = counts
    (aC, bC), (aD, bD) = design.problem.priors
    c, d = Prior(aC + sC, bC + fC), Prior(aD + sD, bD + fD)
    rate_c, rate_d = (s / (s + f) if s + f else None for s, f in ((sC, fC), (sD, fD)))
    return Analysis(
        horizon=design.problem.horizon,
        **counts._asdict(),
        pending=pending,
        missing=missing,
        rate_c=rate_c,
        rate_d=rate_d,
        difference=None if rate_c is None or rate_d is None else rate_d - rate_c,
        mean_c=c.a / sum(c),
        low_c=quantile(c, 0.025),
        high_c=quantile(c, 0.975),
        mean_d=d.a / sum(d),
        low_d=quantile(d, 0.025),
        high_d=quantile(d, 0.975),
        prob_d_better=prob_greater(d, c, compiled_tail),
        p_exact=exact.p,
        p_exact_is_bound=exact.is_bound,
        **_unadjusted(design, standing, counts),
        withheld=exact.withheld,
        checked=conduct.checked,
        deviation_line=conduct.line or None,
        label_c=form.arm_labels[0],
        label_d=form.arm_labels[1],
        coding=None if trial is None else _coding(form, trial),
        fingerprint=design.fingerprint,
        one_sided=design.stopping.one_sided,
        **_decided(design, standing, _caveat(design, conduct, sum(counts) + pending, missing)),
        **later,
    )


def _timed(
    design: Design, log: Log, form: LogFormat, key: bytes | None, journal: PathLike | None
) -> tuple[Log, Timing]:
    """The subjects in the order of allocation, and when their outcomes came."""
    if journal is None:
        return log, from_dates(log) if form.date_columns else at_once(log)
    if form.date_columns:
        raise InputError("The journal shows when each outcome came. Leave out the date columns.")
    book = Journal(journal, read_journal(journal), design, form, key)
    return book.ordered(log), book.timing


def _tally(log: Log, first: int) -> dict[str, Any]:
    unknown = {x.name.lower(): log.count(x, first) for x in (Outcome.PENDING, Outcome.MISSING)}
    return log.state_of(first)._asdict() | unknown


def _decided(design: Design, standing: Standing | None, caveat: str | None) -> dict[str, Any]:
    if not design.stopping.decides:
        return {}
    made = standing._asdict() | {"decision": standing.decision.word} if standing else {}
    return made | {"efficacy": design.stopping.boundaries, "caveat": caveat}


def _unadjusted(design: Design, standing: Standing | None, state: State) -> dict[str, Any]:
    """The tests that ignore the design. A trial with looks has none until it has ended."""
    ended = standing and (
        standing.decision is not Decision.CONTINUE or standing.look == design.problem.horizon
    )
    if design.stopping.look and not ended:
        return {"p_z": None, "p_fisher": None}
    (sC, fC, sD, fD), one_sided = state, design.stopping.one_sided
    z = z_of(sC + fC, sD + fD, sC, sD) / sqrt(2)
    fisher = fisher_exact([[sC, fC], [sD, fD]], "less" if one_sided else "two-sided")
    return {"p_z": erfc(z) / 2 if one_sided else erfc(abs(z)), "p_fisher": float(fisher.pvalue)}


def _coding(form: LogFormat, log: Log) -> str:
    rows = "" if log.has_ids else ". With no ids, each row is a subject"
    return f"{form.outcome_column}: {form.coding}{rows}"


def _checked(state: Any) -> State:
    named = zip(State._fields, items("A state", state, 4), strict=True)
    return State(*(whole(name, count, 0, MAX_ROUNDS) for name, count in named))


def _withheld(design: Design, conduct: Audit, seen: int, pending: int, missing: int) -> str | None:
    if design.stopping.look:
        return "The exact test does not allow for looks. The decision is this trial's test."
    if conduct.line is not None:
        return conduct.doubt
    subjects, horizon = seen + pending + missing, design.problem.horizon
    if subjects != horizon:
        fault = "is unfinished" if subjects < horizon else "ran past its horizon"
        return f"The trial {fault}: it has {subjects} subjects of {horizon}."
    if pending:
        return f"Outcomes are still pending: {pending} of {horizon}."
    return _caveat(design, conduct, seen, missing)


def _caveat(design: Design, conduct: Audit, others: int, missing: int) -> str | None:
    """Why the trial's counts may not have the design's law."""
    if conduct.line is not None or design.ignores_outcomes:
        return conduct.doubt
    if missing:
        return f"The design needs every outcome, and {missing} of {others + missing} are missing."
    if conduct.confirmed and not conduct.on_schedule:
        return (
            "The trial followed its design. But the design's law assumes that every outcome was "
            f"final when it was due, and {conduct.off_schedule} came late or changed later."
        )
    return conduct.doubt
