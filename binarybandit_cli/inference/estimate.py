"""The difference in rates, less the bias that the design gives it."""

import numpy as np

from ..design import Design
from ..forward.law import final_law
from ..forward.memory import require_room
from ..forward.outcomes import at_theta
from ..model import State
from ..runtime.progress import Progress
from ..runtime.workers import Workers


def adjusted_difference(
    design: Design, state: State, workers: Workers, progress: Progress
) -> float:
    """Both arms need subjects. The bias is the exact one at the rates (s + 1) / (n + 2)."""
    sC, fC, sD, fD = state
    difference = sD / (sD + fD) - sC / (sC + fC)
    if design.ignores_outcomes and not design.stopping.look:
        return difference
    c, d = (sC + 1) / (sC + fC + 2), (sD + 1) / (sD + fD + 2)
    require_room(design, outcomes := at_theta(design.problem.horizon, (c, d), 0))
    both = error = 0.0
    for x in final_law(design, outcomes, workers, progress).blocks():
        if x.nC and x.nD:
            both += x.mass.sum()
            error += x.mass.sum(1) @ (x.sD / x.nD - d) - x.mass.sum(0) @ (x.sC / x.nC - c)
    return float(np.clip(difference - error / (both or 1), -1, 1))
