"""The next subject's arm."""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..design import Design
from ..designs.resolve import two_arm_designs
from ..errors import InputError
from ..model import State
from ..runtime.files import PathLike
from .draws import draw_for, read_key
from .form import LogFormat, Outcome
from .ids import checked_id
from .log import Log, read_log


@dataclass(frozen=True)
class Allocation:
    """All that an auditor with the key needs to repeat an allocation."""

    subject: str
    arm: str  # C or D
    label: str  # as the log spells it
    recorded: bool  # the log had it already, so nothing was drawn
    sC: int
    fC: int
    sD: int
    fD: int
    pending: int
    missing: int
    prob_c: float | None
    draw: float | None
    fingerprint: str


def allocate(
    design: Any,
    log: PathLike,
    subject: str,
    key: PathLike | bytes,
    *,
    form: LogFormat | None = None,
    horizon: int | None = None,
    prior_c: tuple[float, float] | None = None,
    prior_d: tuple[float, float] | None = None,
    threads: int | None = None,
) -> Allocation:
    """The arm of a subject, given the log so far, which is only read.

    Args:
        design: As for `evaluate`. One that is not stored needs a `horizon`.
        log: A CSV file, or "-" for stdin, whose columns and codes are as `form` says.
        subject: The subject's id, as text.
        key: The file that holds the trial's secret, or the secret itself as bytes.
    """
    subject, form = checked_id(subject), form or LogFormat()
    with ExitStack() as stack:
        (design,) = two_arm_designs(
            [design], [horizon] * (horizon is not None), prior_c, prior_d, stack, {}
        )
        trial, secret = read_log(log, form), read_key(key, log)
        arm, chance, draw = trial.arm_of(subject), None, None
        if arm is None:
            if len(trial) >= design.problem.horizon:
                raise InputError(
                    f"The trial is over: the log has {len(trial)} subjects, "
                    f"and the horizon is {design.problem.horizon}."
                )
            with design.ready(threads) as ready:
                chance, draw = next_chance(ready, trial), draw_for(secret, subject)
            arm = int(draw >= chance)
    return Allocation(
        subject=subject,
        arm="CD"[arm],
        label=form.arm_labels[arm],
        recorded=draw is None,
        **trial.state._asdict(),
        pending=trial.count(Outcome.PENDING),
        missing=trial.count(Outcome.MISSING),
        prob_c=chance,
        draw=draw,
        fingerprint=design.fingerprint,
    )


def next_chance(design: Design, log: Log) -> float:
    """P(C). A design that explores commits by those outcomes alone, once none of them is pending.

    While the log is in turn it may or may not have committed, so the same choice is made again.
    """
    seen = log.seen[-1]
    if explored := design.exploration:
        seen, wait = log.seen[min(explored, len(log))], max(len(log) - explored, 0)
        if wait and (log.arms != np.arange(len(log)) % 2).any():
            wait = 0
        elif (log.outcomes[:explored] == Outcome.PENDING).any():
            wait += 1
        elif State(*seen).sC == State(*seen).sD:
            wait = 0
        design = design.waiting(wait)
    return float(design.chances(seen[None], log.allocated[-1:])[0, 0])
