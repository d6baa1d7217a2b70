"""The unconditional p-value: the largest chance, over common rates, of a result as extreme.

Any earlier rejection is more extreme, and within a stage z decides. Futility is ignored.
"""

from functools import partial

import numpy as np

from ..arrays import Floats
from ..evidence.decisions import SLACK, Decision, z_of
from ..model import State
from .bernstein import highest, raised_to
from .space import Reached, Space
from .tests import P_SLACK, log_factorials

SMALLEST = 1e-150  # far above all that the pass leaves out


def _shares(t: int, tail: tuple[float, float], one_sided: bool, reached: Reached) -> Floats:
    """By total successes, the chance of being as extreme.

    The `tail` gives the least size that counts, in states that reject and in those that do not.
    """
    (nC, nD, sC, sD, reach), decisions = reached
    z, f = z_of(nC, nD, sC, sD[:, None]), log_factorials(t + 1)
    least = np.where(decisions, *tail)
    row, cell = np.nonzero(((z if one_sided else abs(z)) >= least) & (reach > 0))
    by_c, by_d = f[nC] - f[sC] - f[nC - sC], f[nD] - f[sD] - f[nD - sD]
    by_total, total = f[: t + 1] + f[t::-1] - f[t], sC[cell] + sD[row]
    ways = np.exp(by_c[cell] + by_d[row] + by_total[total])
    return np.asarray(np.bincount(total, reach[row, cell] * ways, t + 1), float)


def unconditional_p(space: Space, state: State, decision: Decision) -> float:
    """For a trial that ended in this state. At the horizon, the decision is CONTINUE."""
    stopping, (sC, fC, sD, fD) = space.design.stopping, state
    z = float(z_of(sC + fC, sD + fD, sC, sD))
    size = z if stopping.one_sided else abs(z)
    size = min(size * SLACK, size / SLACK)
    own = (size, np.inf) if decision in (Decision.C, Decision.D) else (-np.inf, size)
    shares = np.zeros(1)
    for t, stage in space.ignoring.items():
        if t <= sum(state):
            tail = own if t == sum(state) else (-np.inf, np.inf)
            parts = space.workers.map(partial(_shares, t, tail, stopping.one_sided), stage)
            shares = raised_to(shares, t) + sum(parts)
    p = min(max(highest(shares), SMALLEST), 1.0)
    if p > stopping.alpha * P_SLACK:
        return p
    return 1.0 if decision is Decision.FUTILE else min(p, stopping.alpha)
