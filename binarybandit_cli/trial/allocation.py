"""The next subject's arm."""

from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..files import PathLike
from .draws import arm_for, draw_for, read_key
from .following import chances_of, fingerprint_of, source_for
from .log import LogFormat, canonical, read_log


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
    if not isinstance(subject, str) or not subject.strip():
        raise InputError(f"A subject's id must be text that is not empty, not {subject!r}.")
    with ExitStack() as stack:
        source, form = source_for(design, horizon, (prior_c, prior_d), stack), form or LogFormat()
        trial, secret, wanted = read_log(log, form), read_key(key, log), canonical(subject)
        state, chance, draw = trial.state, None, None
        arm = next((x.arm for x in trial.subjects if canonical(x.id) == wanted), None)
        if arm is None:
            if len(trial.subjects) >= source.problem.horizon:
                raise InputError(
                    f"The trial is over: the log has {len(trial.subjects)} subjects, "
                    f"and the horizon is {source.problem.horizon}."
                )
            with source.solved(threads) as ready:
                chance = float(chances_of(ready, np.array([state]), np.array([trial.allocated]))[0])
            draw = draw_for(secret, subject)
            arm = arm_for(draw, chance)
    labels = "CD"[arm], form.arm_labels[arm]
    return Allocation(
        subject.strip(),
        *labels,
        draw is None,
        *state,
        trial.pending,
        chance,
        draw,
        fingerprint_of(source),
    )
