"""Estimates and valid p-values for a trial."""

from contextlib import ExitStack
from dataclasses import dataclass
from itertools import chain
from math import erfc, sqrt
from typing import Any

from scipy.special import betaincinv

from ..designs.sources import Source
from ..designs.thompson import prob_greater
from ..errors import BanditError, InputError
from ..evaluation.hypothesis import exact_p_value, z_squared
from ..evaluation.passes import ForwardPass, can_reach, for_reweighting, require_room
from ..files import PathLike
from ..model import Prior, State, items, whole
from ..workers import Progress, Workers, unwatched
from .draws import arm_for, draw_for, read_key
from .following import chances_of, fingerprint_of, source_for
from .log import MAX_SUBJECTS, Log, LogFormat, read_log

LONGEST_EXACT = 1500


@dataclass(frozen=True)
class Analysis:
    """docs/trial.md defines the fields."""

    horizon: int
    sC: int
    fC: int
    sD: int
    fD: int
    pending: int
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
    p_z: float
    p_fisher: float
    withheld: str | None
    checked: int | None
    deviation_line: int | None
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
    from scipy.stats import fisher_exact

    if (log is None) == (state is None) or log is None and key is not None:
        raise InputError("Give either a log, with or without a key, or --state.")
    with ExitStack() as stack:
        source = source_for(design, horizon, (prior_c, prior_d), stack)
        trial = None if log is None else read_log(log, form)
        secret = None if key is None or log is None else read_key(key, log)
        sC, fC, sD, fD = counts = trial.state if trial else _checked(state)
        pending, p_exact = trial.pending if trial else 0, None
        source = stack.enter_context(source.solved(threads))
        checked, line, withheld = _audit(source, trial, secret) if trial else (None, None, None)
        withheld = withheld or _incomplete(counts, pending, source.problem.horizon)
        if not withheld:
            p_exact, withheld = _exact(source, counts, trial is not None, threads, progress)
    (aC, bC), (aD, bD) = source.problem.priors
    c, d = Prior(aC + sC, bC + fC), Prior(aD + sD, bD + fD)
    rate_c, rate_d = (s / (s + f) if s + f else None for s, f in ((sC, fC), (sD, fD)))
    return Analysis(
        source.problem.horizon,
        *counts,
        pending,
        rate_c,
        rate_d,
        None if rate_c is None or rate_d is None else rate_d - rate_c,
        *_posterior(c),
        *_posterior(d),
        prob_d_better=prob_greater(d, c),
        p_exact=p_exact,
        p_z=erfc(sqrt(z_squared(sC + fC, sD + fD, sC, sC + sD) / 2)),
        p_fisher=float(fisher_exact([[sC, fC], [sD, fD]]).pvalue),
        withheld=withheld,
        checked=checked,
        deviation_line=line,
        fingerprint=fingerprint_of(source),
    )


def _checked(state: Any) -> State:
    named = zip(State._fields, items("A state", state, 4), strict=True)
    return State(*(whole(name, count, 0, MAX_SUBJECTS) for name, count in named))


def _posterior(belief: Prior) -> tuple[float, float, float]:
    low, high = betaincinv(*belief, [0.025, 0.975]).tolist()
    return belief.a / sum(belief), low, high


def _audit(source: Source, log: Log, key: bytes | None) -> tuple[int, int | None, str | None]:
    """The rows checked; and the line and fault of the first that the design could not have made.

    After a pending outcome, the state that immediate outcomes would give is unknown.
    """
    horizon, subjects = source.problem.horizon, log.subjects
    known = next((at + 1 for at, x in enumerate(subjects) if x.outcome is None), len(subjects))
    states = log.history[: min(known, horizon)]
    parts = (states[at : at + 128] for at in range(0, len(states), 128))  # chances can be dear
    chances = chain.from_iterable(chances_of(source, x, x[:, ::2] + x[:, 1::2]) for x in parts)
    for at, (subject, chance) in enumerate(zip(subjects, chances, strict=False), 1):
        impossible = (1 - chance if subject.arm else chance) == 0
        if impossible or key and arm_for(draw_for(key, subject.id), chance) != subject.arm:
            cause = "the design" if impossible else "the design, with this key,"
            fault = (
                f"Line {subject.line}: subject {subject.id} got {'CD'[subject.arm]}, "
                f"but {cause} gives {'DC'[subject.arm]} if outcomes are immediate."
                f" Is this the trial's design{' and key' * bool(key)}?"
            )
            return at, subject.line, fault
    if len(subjects) > horizon:
        line = subjects[horizon].line
        return len(states), line, f"Line {line}: the trial was over, after {horizon} subjects."
    return len(states), None, None


def _incomplete(state: State, pending: int, horizon: int) -> str | None:
    if sum(state) + pending != horizon:
        fault = "is unfinished" if sum(state) + pending < horizon else "ran past its horizon"
        return f"The trial {fault}: it has {sum(state) + pending} subjects of {horizon}."
    return f"Outcomes are still pending: {pending} of {horizon}." if pending else None


def _exact(
    source: Source, state: State, reached: bool, threads: int | None, progress: Progress
) -> tuple[float | None, str | None]:
    """The exact p-value, or why there is none."""
    problem = source.problem
    if problem.horizon > LONGEST_EXACT:
        return None, f"The exact test takes too long and too much memory past T = {LONGEST_EXACT}."
    try:
        require_room(source, nature := for_reweighting(problem.horizon))
    except BanditError:
        return None, "There is not enough memory for the exact test."
    with Workers(threads) as workers:
        law = ForwardPass(source, nature, workers).run(progress)
        p_value, reached = exact_p_value(law, state), reached or law.probability(state) > 0
        del law
        if reached or can_reach(source, state, workers):
            return p_value, None
    return None, "The design cannot reach this state."
