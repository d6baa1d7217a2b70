"""Spare the scores that cannot win, for a rule whose scores are dear and only rise with t."""

from math import log

from ..designs.batch import Batch, spare_rows
from ..designs.chances import score_arms
from ..designs.rules import TIE, Trial
from ..runtime.jit import step


@step
def trial_ahead(trial: Trial) -> Trial:
    """The trial up to 3% later, at a round that stays the same until it is reached."""
    t = trial.t | (1 << int(max(trial.log_t / log(2) - 5, 0))) - 1
    return Trial(t, t, log(t + 1), trial.horizon, trial.arms, trial.settings, trial.work)


@step
def score_contenders(code: int, batch: Batch, trial: Trial) -> None:
    """A score need not be found while its later value cannot win."""
    (ceiling, stamp, _), later = spare_rows(batch.table), trial_ahead(trial)
    for run in range(batch.runs):
        top = run
        for at in range(run, len(batch.s), batch.lanes):
            version = 1 + later.t + batch.n[at] + batch.s[at] + batch.f[at]
            if stamp[at] != version:
                score_arms(code, (batch.table, at), later, ceiling[at : at + 1])
                stamp[at] = version
            batch.scores[at], top = -1.0, at if ceiling[at] > ceiling[top] else top
        score_arms(code, (batch.table, top), trial, batch.scores[top : top + 1])
        for at in range(run, len(batch.s), batch.lanes):
            if at != top and ceiling[at] >= batch.scores[top] - 2 * TIE:
                score_arms(code, (batch.table, at), trial, batch.scores[at : at + 1])
