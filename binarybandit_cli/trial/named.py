"""Follow a named design, with the simulator's own scoring."""

import numpy as np

from ..arrays import Floats, Ints
from ..designs.sources import Source
from ..simulation.batch import new_batch
from ..simulation.players import rule_of
from ..simulation.rounds import next_chance


def named_chances(source: Source, states: Ints, allocated: Ints) -> Floats:
    assert source.named
    horizon, priors = source.problem.horizon, source.problem.priors
    rule, pulls = rule_of(source.named, horizon, priors, sampling=False)
    batch = new_batch(priors, 1, pulls)
    given = source.stored.chances(states, allocated) if source.stored else np.zeros(len(states))
    chances, lane = np.empty(len(states)), slice(None, None, batch.lanes)
    for at, state in enumerate(states):
        batch.s[lane], batch.f[lane], batch.n[lane] = state[::2], state[1::2], allocated[at]
        batch.scores[lane] = given[at], 1 - given[at]
        chances[at] = next_chance(rule, batch, horizon)
    return chances
