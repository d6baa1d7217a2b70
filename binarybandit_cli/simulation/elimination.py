"""Phased elimination, the one design that needs more than the state."""

from math import ceil, log

from ..designs.batch import Batch, notes_in
from ..designs.rules import TIE, Trial
from ..runtime.jit import step

PHASE, START, END, TURN = range(4)  # a run's phase, its rounds, and the arm whose turn it was


@step
def pulls_in_phase(phase: int, arms: int, horizon: int) -> int:
    """So many that, by Hoeffding's bound, noise exceeds 2^-phase with probability 1 / (arms T)."""
    return ceil(4.0**phase * log(arms * horizon))


@step
def note_outcome(batch: Batch, run: int, at: int, subject: int, success: int) -> None:
    _, won, seen = notes_in(batch.table)
    if subject >= batch.phases[run, START]:
        won[at] += success
        seen[at] += 1


@step
def next_phase(batch: Batch, run: int, trial: Trial) -> None:
    phase, best, live = batch.phases[run], 0.0, 0
    dropped, won, seen = notes_in(batch.table)
    for at in range(run, len(batch.s), batch.lanes):
        if phase[PHASE] and seen[at] and not dropped[at]:
            best = max(best, won[at] / seen[at])
    for at in range(run, len(batch.s), batch.lanes):
        if seen[at] and best - won[at] / seen[at] > 0.5 ** phase[PHASE] + TIE:
            dropped[at] = 1
        live, won[at], seen[at] = live + (not dropped[at]), 0, 0
    phase[PHASE] += 1
    phase[START], phase[TURN] = trial.allocated, -1
    phase[END] = phase[START] + live * pulls_in_phase(phase[PHASE], batch.arms, trial.horizon)


@step
def eliminate(batch: Batch, run: int, trial: Trial) -> None:
    """Give the next live arm its turn."""
    phase, dropped = batch.phases[run], notes_in(batch.table)[0]
    if trial.allocated >= phase[END]:
        next_phase(batch, run, trial)
    phase[TURN] = (phase[TURN] + 1) % batch.arms
    while dropped[phase[TURN] * batch.lanes + run]:
        phase[TURN] = (phase[TURN] + 1) % batch.arms
    for arm in range(batch.arms):
        batch.scores[arm * batch.lanes + run] = arm == phase[TURN]
