"""Keep a design's minimum per arm while outcomes are pending."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...arrays import Ints
from ...model import Action, Problem

RISK = 1e-5


def with_minimum(
    problem: Problem, actions: NDArray[np.uint8], seen: Ints, allocated: NDArray[Any]
) -> NDArray[np.uint8]:
    """A design that sees only outcomes thinks that it has more subjects left than it has.

    So the arm that is further short is preferred if it cannot wait: if, preferred only from the
    subject after this one on, it would miss the minimum with a chance over RISK.
    """
    if not problem.min_per_arm or not (late := allocated.sum(axis=1) > seen.sum(axis=1)).any():
        return actions
    nC, nD = allocated.T.astype(np.int64)
    owed, left = problem.min_per_arm - np.minimum(nC, nD), problem.horizon - nC - nD
    urgent = late & (nC != nD) & (owed > 0) & (owed <= left)
    if problem.randomize == 1:
        urgent &= owed == left
    elif urgent.any():
        from scipy.special import bdtr

        urgent[urgent] = bdtr(owed[urgent] - 1, left[urgent] - 1, problem.randomize) > RISK
    return np.where(urgent, np.where(nC < nD, Action.C, Action.D), actions).astype(np.uint8)
