"""The next subject's arm."""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from ..errors import InputError
from ..runtime.files import PathLike
from .draws import draw_for, read_key
from .following import fingerprint_of, next_chance, source_for
from .form import LogFormat, Outcome
from .ids import checked_id
from .log import read_log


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
        source = source_for(design, horizon, (prior_c, prior_d), stack)
        trial, secret = read_log(log, form), read_key(key, log)
        arm, chance, draw = trial.arm_of(subject), None, None
        if arm is None:
            if len(trial) >= source.problem.horizon:
                raise InputError(
                    f"The trial is over: the log has {len(trial)} subjects, "
                    f"and the horizon is {source.problem.horizon}."
                )
            with source.solved(threads) as ready:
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
        fingerprint=fingerprint_of(source),
    )
