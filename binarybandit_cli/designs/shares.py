"""How a draw from 0 to 1 becomes an arm: each arm in turn has a share as wide as its chance."""

import numpy as np

from ..arrays import Floats, Ints


def ends_of(chances: Floats) -> Floats:
    """Where each arm's share ends. Rounding leaves nothing over for an arm with no chance."""
    ends = chances.cumsum(axis=-1)
    return np.where(ends == ends[..., -1:], 1.0, ends)


def arms_drawn(chances: Floats, draws: Floats | float) -> Ints:
    return np.asarray((ends_of(chances) <= np.expand_dims(draws, -1)).sum(axis=-1))
