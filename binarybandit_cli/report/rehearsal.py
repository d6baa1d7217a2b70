"""Simulate trials in which outcomes are lost or late, and follow their allocation over time.

Each subject is allocated as `allocate` would, by the design's `chances` on the outcomes that are
due and not lost. Lost subjects are left out of z, as in `analyze`.
"""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats
from ..design import Design
from ..designs.recent import recent_edges
from ..evaluation.cases import Pair
from ..evidence.decisions import Decision, decisions_in
from ..runtime.progress import Progress


class Rehearsal(NamedTuple):
    """Means over the runs. Successes count all T subjects, whether lost or not."""

    for_d: float
    error: float  # the chance of deciding for either arm, if futility is ignored
    successes: float
    enrolled: float
    shares: Floats  # by subject: the mean share on D so far, and its 10th and 90th percentiles


def rehearse(
    design: Design, theta: Pair, dropout: float, runs: int, seed: int, progress: Progress
) -> Rehearsal:
    schedule, stopping, horizon = design.schedule, design.stopping, design.problem.horizon
    rng, rates, each = np.random.default_rng(seed), np.array(theta), np.arange(runs)
    known = np.zeros((horizon + 1, runs, 4), np.int16)  # the state of the first so many subjects
    on_d = np.zeros((horizon + 1, runs), np.int16)
    decisions, enrolled = np.zeros(runs, np.int8), np.full(runs, horizon)
    analyses = [(n, min(schedule.first_to_see(n), horizon)) for n in (*stopping.look, horizon)]
    live, rejected, shares = each, np.zeros(runs, bool), []
    for t in range(horizon):
        (edges,) = recent_edges(design, np.array([t]))
        on_c = edges - on_d[edges].T
        allocated = np.stack([on_c[:, -1], t - on_c[:, -1]], axis=1)
        seen = known[schedule.seen_by(t)].astype(np.int64)
        arm, outcome, loss = rng.random((3, runs))
        to_d = 1 * (arm >= design.chances(seen, allocated, np.diff(on_c))[:, 0])
        on_d[t + 1], known[t + 1] = on_d[t] + to_d, known[t]
        known[t + 1, each, 2 * to_d + (outcome >= rates[to_d])] += loss >= dropout
        if len(live):
            share = on_d[t + 1, live] / (t + 1)
            shares.append([share.mean(), *np.quantile(share, [0.1, 0.9])])
        for at in (at for at, (_, moment) in enumerate(analyses) if moment == t + 1):
            states = known[analyses[at][0]].astype(np.int64)
            made = decisions_in(stopping, at, design.problem.priors, states)
            rejected |= np.isin(made, [Decision.C, Decision.D])
            decisions[live] = made[live]
            enrolled[live[made[live] != Decision.CONTINUE]] = t + 1
            live = np.flatnonzero(decisions == Decision.CONTINUE)
        progress((t + 1) / horizon)
    for_d = decisions == Decision.D
    share_d = (on_d[enrolled, each] + for_d * (horizon - enrolled)).mean() / horizon
    successes = horizon * (rates @ [1 - share_d, share_d])
    return Rehearsal(for_d.mean(), rejected.mean(), successes, enrolled.mean(), np.array(shares))
