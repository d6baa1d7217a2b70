"""Estimates and valid p-values for a trial."""

from contextlib import ExitStack
from dataclasses import dataclass
from math import erfc, sqrt
from typing import Any

from scipy.stats import fisher_exact

from ..checks import items, whole
from ..design import Design
from ..designs.resolve import two_arm_designs
from ..errors import InputError
from ..evidence.best import compiled_tail
from ..evidence.beta import quantile
from ..evidence.decisions import z_of
from ..evidence.greater import prob_greater
from ..inference.exact import Exact, exact_test
from ..model import MAX_ROUNDS, Prior, State
from ..runtime.files import PathLike
from ..runtime.progress import Progress, unwatched
from ..runtime.workers import Workers
from .conduct import Audit, audit
from .draws import read_key
from .form import LogFormat, Outcome
from .log import Log, read_log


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
    p_z: float
    p_fisher: float
    withheld: str | None
    checked: int | None
    deviation_line: int | None
    label_c: str
    label_d: str
    coding: str | None
    fingerprint: str


def analyze(
    design: Any,
    log: PathLike | None = None,
    *,
    state: tuple[int, int, int, int] | None = None,
    key: PathLike | bytes | None = None,
    form: LogFormat | None = None,
    horizon: int | None = None,
    prior_c: tuple[float, float] | None = None,
    prior_d: tuple[float, float] | None = None,
    threads: int | None = None,
    progress: Progress = unwatched,
) -> Analysis:
    """Analyse a trial from its log or its final `state`. Other arguments are as for `allocate`."""
    if (log is None) == (state is None) or log is None and key is not None:
        raise InputError("Give either a log, with or without a key, or --state.")
    form, pending, missing, conduct = form or LogFormat(), 0, 0, Audit()
    with ExitStack() as stack:
        (design,) = two_arm_designs(
            [design], [horizon] * (horizon is not None), prior_c, prior_d, stack, {}
        )
        trial = None if log is None else read_log(log, form, needs_ids=key is not None)
        secret = None if key is None or log is None else read_key(key, log)
        sC, fC, sD, fD = counts = _checked(state) if trial is None else trial.state
        design = stack.enter_context(design.ready(threads))
        if trial is not None:
            pending, missing = trial.count(Outcome.PENDING), trial.count(Outcome.MISSING)
            conduct = audit(design, trial, form, secret)
        incomplete = _incomplete(design, sum(counts), pending, missing)
        exact = Exact(withheld=conduct.doubt if conduct.line else incomplete or conduct.doubt)
        if not exact.withheld:
            exact = exact_test(design, counts, stack.enter_context(Workers(threads)), progress)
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
        p_z=erfc(abs(z_of(sC + fC, sD + fD, sC, sD)) / sqrt(2)),
        p_fisher=float(fisher_exact([[sC, fC], [sD, fD]]).pvalue),
        withheld=exact.withheld,
        checked=conduct.checked,
        deviation_line=conduct.line,
        label_c=form.arm_labels[0],
        label_d=form.arm_labels[1],
        coding=None if trial is None else _coding(form, trial),
        fingerprint=design.fingerprint,
    )


def _coding(form: LogFormat, log: Log) -> str:
    rows = "" if log.has_ids else ". With no ids, each row is a subject"
    return f"{form.outcome_column}: {form.coding}{rows}"


def _checked(state: Any) -> State:
    named = zip(State._fields, items("A state", state, 4), strict=True)
    return State(*(whole(name, count, 0, MAX_ROUNDS) for name, count in named))


def _incomplete(design: Design, seen: int, pending: int, missing: int) -> str | None:
    subjects, horizon = seen + pending + missing, design.problem.horizon
    if subjects != horizon:
        fault = "is unfinished" if subjects < horizon else "ran past its horizon"
        return f"The trial {fault}: it has {subjects} subjects of {horizon}."
    if pending:
        return f"Outcomes are still pending: {pending} of {horizon}."
    if missing and not design.ignores_outcomes:
        return f"The design needs every outcome, and {missing} of {horizon} are missing."
    return None
