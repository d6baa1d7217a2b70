"""Phased elimination, the one design that needs more than the state."""

from math import ceil, log

from ..designs.batch import Batch, spare_rows
from ..designs.rules import TIE, Trial
from ..runtime.jit import step


@step
def pulls_in_phase(phase: int, arms: int, horizon: int) -> int:
    """So many that, by Hoeffding's bound, noise exceeds 2^-phase with probability 1 / (arms T)."""
    return ceil(4.0**phase * log(arms * horizon))


@step
def note_outcome(batch: Batch, run: int, at: int, subject: int, success: int) -> None:
    _, won, seen = spare_rows(batch.table)
    if subject >= batch.phases[run]["start"]:
        won[at] += success
        seen[at] += 1


@step
def next_phase(batch: Batch, run: int, trial: Trial) -> None:
    phase, best, live = batch.phases[run], 0.0, 0
    dropped, won, seen = spare_rows(batch.table)
    for at in range(run, len(batch.s), batch.lanes):
        if phase["number"] and seen[at] and not dropped[at]:
            best = max(best, won[at] / seen[at])
    for at in range(run, len(batch.s), batch.lanes):
        if seen[at] and best - won[at] / seen[at] > 0.5 ** phase["number"] + TIE:
            dropped[at] = 1
        live, won[at], seen[at] = live + (not dropped[at]), 0, 0
    phase["number"] += 1
    phase["start"], phase["turn"] = trial.allocated, -1
    phase["end"] = phase["start"] + live * pulls_in_phase(
        phase["number"], batch.arms, trial.horizon
    )


@step
def eliminate(batch: Batch, run: int, trial: Trial) -> None:
    """Give the next live arm its turn."""
    phase, dropped = batch.phases[run], spare_rows(batch.table)[0]
    if trial.allocated >= phase["end"]:
        next_phase(batch, run, trial)
    phase["turn"] = (phase["turn"] + 1) % batch.arms
    while dropped[phase["turn"] * batch.lanes + run]:
        phase["turn"] = (phase["turn"] + 1) % batch.arms
    for arm in range(batch.arms):
        batch.scores[arm * batch.lanes + run] = arm == phase["turn"]
