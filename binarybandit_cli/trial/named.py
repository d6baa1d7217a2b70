"""Follow a named design, with the simulator's own scoring."""

from collections.abc import Callable

import numpy as np

from ..arrays import Floats, Ints
from ..designs.batch import new_batch
from ..designs.sources import Source
from ..simulation.players import rule_of
from ..simulation.rounds import next_chances


def named_chances(source: Source, subjects: int) -> Callable[[Ints, Ints], Floats]:
    """For situations with up to so many subjects."""
    assert source.named
    horizon, priors = source.problem.horizon, source.problem.priors
    reach = subjects + 1 if source.name == "thompson" else horizon
    rule, pulls = rule_of(source.named, reach, priors, sampling=False)
    batch = new_batch(priors, 1, pulls)

    def chances(seen: Ints, allocated: Ints) -> Floats:
        out = source.stored.chances(seen, allocated) if source.stored else np.zeros(len(seen))
        next_chances(rule, batch, horizon, (seen, allocated), out)
        return out

    return chances
