"""What a few rows of a finale tell of the cost of solving with it."""

from functools import partial
from typing import NamedTuple

import numpy as np

from ..finale import rewards_in
from .remainder import CUT, Remainder

BLOCKS = 4


class Sample(NamedTuple):
    symmetric: bool = False
    width: float = 0.0  # the share of a row between the first and last cell that the finale moves
    changes: float = 0.0  # of action, for each cell of the last layer


def sample_of(rest: Remainder) -> Sample:
    if not rest.problem.finale:
        return Sample()
    (c, d), top = (arm.prior for arm in rest.arms(0)), rest.horizon - 1
    rewards = partial(rewards_in, rest.problem, rest.start)
    symmetric, widths, changes = True, [], []
    for n in {top * block // (2 * BLOCKS) for block in range(1, BLOCKS + 1)}:
        first = n // 3
        after_c, after_d = rewards(0, n, first), rewards(0, n + 1, first)
        symmetric &= np.array_equal(after_c, rewards(1, n, first))
        rows = len(after_d) - 1
        pC = (c.a + np.arange(top - n + 1)) / (sum(c) + top - n)
        pD = (d.a + first + np.arange(rows)[:, None]) / (sum(d) + n)
        via_c = after_c[:rows, :-1] + pC * np.diff(after_c[:rows], axis=1)
        excess = via_c - after_d[:-1] - pD * np.diff(after_d, axis=0)
        moved = abs(excess) > CUT * rest.scale
        widths.append(np.mean((moved.cumsum(1) > 0) & (moved[:, ::-1].cumsum(1) > 0)[:, ::-1]))
        changes.append(np.diff(pC - pD + excess > 0).sum() / excess.size)
    return Sample(symmetric, float(np.mean(widths)), float(np.mean(changes)))
