"""The unconditional p-value: the largest chance, over common rates, of a result as extreme.

Any earlier rejection is more extreme, and within a stage z decides. Futility is ignored. For
a one-sided design with a required power, the rates include those at which D is worse.
"""

from functools import partial

import numpy as np

from ..arrays import Floats
from ..evidence.decisions import Decision, z_of
from ..forward.layer import Block
from ..model import State
from .bernstein import given_their_totals, highest, raised_to
from .space import Reached, Space
from .surface import Surface, d_no_better
from .tests import P_SLACK, lowered

SMALLEST = 1e-150  # far above all that the pass leaves out


def _in_tail(tail: tuple[float, float], one_sided: bool, reached: Reached) -> Block:
    """The `tail` is the least size that counts, in states that reject and in those that do not."""
    x, decisions = reached
    z = z_of(x.nC, x.nD, x.sC, x.sD[:, None])
    return x._replace(mass=x.mass * ((z if one_sided else abs(z)) >= np.where(decisions, *tail)))


def _shares(block: Block) -> Floats:
    """By total successes, the chance of its states."""
    return np.asarray(np.bincount(*given_their_totals(block), block.nC + block.nD + 1), float)


def unconditional_p(space: Space, state: State, decision: Decision) -> float:
    """For a trial that ended in this state. At the horizon, the decision is CONTINUE."""
    stopping, (sC, fC, sD, fD) = space.design.stopping, state
    z = float(z_of(sC + fC, sD + fD, sC, sD))
    size = lowered(z if stopping.one_sided else abs(z))
    own = (size, np.inf) if decision in (Decision.C, Decision.D) else (-np.inf, size)
    problem, shares = space.design.problem, np.zeros(1)
    planned = stopping.one_sided and getattr(problem, "requirement", None)
    surface = Surface(problem.horizon) if planned else None
    for t, stage in space.ignoring.items():
        if t <= sum(state):
            tail = own if t == sum(state) else (-np.inf, np.inf)
            blocks = list(space.workers.map(partial(_in_tail, tail, stopping.one_sided), stage))
            shares = raised_to(shares, t) + sum(space.workers.map(_shares, blocks))
            if surface:
                surface.add(blocks, space.workers)
    worse = surface.extremes(d_no_better, 1)[0].chance / P_SLACK if surface else 0
    p = min(max(highest(shares), worse, SMALLEST), 1.0)
    if p > stopping.alpha * P_SLACK:
        return p
    return 1.0 if decision is Decision.FUTILE else min(p, stopping.alpha)
