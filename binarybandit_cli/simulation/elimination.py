"""Phased elimination, the one design that needs more than the state."""

from math import ceil, log

from ..arrays import Floats
from ..designs.batch import Batch, spare_rows
from ..designs.rules import TIE, Trial
from ..runtime.jit import step


@step
def pulls_in_phase(phase: int, arms: int, horizon: int) -> int:
    """So many that, by Hoeffding's bound, noise exceeds 2^-phase with probability 1 / (arms T)."""
    return ceil(4.0**phase * log(arms * horizon))


@step
def rate_in_phase(batch: Batch, at: int) -> float:
    """Of the outcomes seen, or -1 if there are none."""
    _, won_before, pulled_before = spare_rows(batch.table)
    seen = batch.s[at] + batch.f[at] - pulled_before[at]
    return (batch.s[at] - won_before[at]) / seen if seen > 0 else -1.0


@step
def next_phase(batch: Batch, won: Floats, run: int, trial: Trial) -> None:
    phase, best, live = batch.phases[run], 0.0, 0
    dropped, won_before, pulled_before = spare_rows(batch.table)
    for at in range(run, len(batch.s), batch.lanes):
        if not dropped[at]:
            best = max(best, rate_in_phase(batch, at))
    for at in range(run, len(batch.s), batch.lanes):
        rate = rate_in_phase(batch, at)
        if rate >= 0 and best - rate > 0.5 ** phase["number"] + TIE:
            dropped[at] = 1
        live, won_before[at], pulled_before[at] = live + (not dropped[at]), won[at], batch.n[at]
    phase["number"] += 1
    phase["turn"] = -1
    phase["end"] = trial.allocated + live * pulls_in_phase(
        phase["number"], batch.arms, trial.horizon
    )


@step
def eliminate(batch: Batch, won: Floats, run: int, trial: Trial) -> None:
    """Give the next live arm its turn."""
    phase, dropped = batch.phases[run], spare_rows(batch.table)[0]
    if trial.allocated >= phase["end"]:
        next_phase(batch, won, run, trial)
    phase["turn"] = (phase["turn"] + 1) % batch.arms
    while dropped[phase["turn"] * batch.lanes + run]:
        phase["turn"] = (phase["turn"] + 1) % batch.arms
    for arm in range(batch.arms):
        batch.scores[arm * batch.lanes + run] = arm == phase["turn"]
