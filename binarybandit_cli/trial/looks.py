"""Where a trial stands: the analysis that counts, and what it decided."""

from math import inf
from typing import NamedTuple

import numpy as np

from ..design import Design
from ..errors import InputError
from ..evidence.decisions import Decision, decisions_in, winners, z_of
from ..runtime.progress import Progress, unwatched
from .form import Outcome
from .log import Log


class Standing(NamedTuple):
    look: int  # the subjects analysed
    z: float | None  # of two arms
    boundary: float | None
    decision: Decision  # D stands for any arm but the first
    arm: int  # the one that the rest get, if it stops


def bounded(design: Design, threads: int | None, progress: Progress = unwatched) -> Design:
    """The design, with any boundaries that are yet to be found. Only finding them needs Numba."""
    if not design.stopping.needs_boundaries:
        return design
    from ..inference.boundaries import with_boundaries
    from ..runtime.workers import Workers

    with Workers(threads) as workers:
        return with_boundaries(design, workers, progress)


def _analyses(design: Design) -> tuple[int, ...]:
    return (*design.stopping.look, design.problem.horizon) if design.stopping.decides else ()


def _standing_at(design: Design, look: int, state: tuple[int, ...]) -> Standing:
    stopping, priors = design.stopping, design.problem.priors
    if len(priors) > 2:
        from ..evidence.lead import standings

        prob_best, _ = standings(np.add(priors, np.reshape(state, (-1, 2))))
        (arm,) = winners(stopping, prob_best[None]).tolist()
        return Standing(look, None, stopping.stop_if_best, Decision(min(arm, 1) + 1), max(arm, 0))
    at, (sC, fC, sD, fD) = _analyses(design).index(look), state
    decision = Decision(decisions_in(stopping, at, priors, np.array([state]))[0])
    z, boundary = z_of(sC + fC, sD + fD, sC, sD), stopping.stop_if_best or stopping.boundaries[at]
    return Standing(look, float(z), boundary, decision, int(decision is Decision.D))


def standing_in(design: Design, state: tuple[int, ...]) -> Standing | None:
    """From the counts at a look or at the end, where no earlier look stopped the trial."""
    if sum(state) in _analyses(design):
        return _standing_at(design, sum(state), state)
    if design.stopping.look:
        raise InputError(
            f"The state has {sum(state)} outcomes, and this design is analysed at "
            f"{' or '.join(map(str, _analyses(design)))}. Give the counts there, or the log."
        )
    return None


def standing_of(design: Design, log: Log, due: float = inf) -> Standing | None:
    """That of the latest analysis that can be made, unless an earlier one ended the trial.

    Futility ended it only if nobody was enrolled after that look was due.
    """
    standing = None
    for look in _analyses(design):
        if look > min(len(log), due) or log.count(Outcome.PENDING, look):
            break
        standing = _standing_at(design, look, log.state_of(look))
        went_on = len(log) > design.schedule.first_to_see(look)
        if standing.decision and not (standing.decision is Decision.FUTILE and went_on):
            break
    return standing


def stop_before_next(design: Design, log: Log, threads: int | None) -> Standing | None:
    """The stop, if any, that bars another subject. None does until its look is due."""
    looks, due = design.stopping.look, design.schedule.seen_by(len(log))
    if not looks or len(log) > 0 and due < looks[0]:
        return None  # the first subject finds out whether there can be boundaries at all
    standing = standing_of(bounded(design, threads), log, due)
    return standing if standing and standing.decision else None


def overdue(design: Design, log: Log, standing: Standing | None = None) -> str | None:
    """What holds up a look that is due, in words."""
    pending = np.flatnonzero(log.outcomes == Outcome.PENDING)
    due = design.schedule.seen_by(len(log))
    held = [look for look in design.stopping.look if len(pending) and pending[0] < look <= due]
    if not held or standing and standing.decision:
        return None
    subject = log.subjects[pending[0]]
    return (
        f"The look at {held[0]} subjects is overdue, and no later one can be made. It waits for "
        f"the outcome {f'of subject {subject.id}' if subject.id else f'on line {subject.line}'}. "
        "Enter it, or declare it with --missing."
    )
