"""Keep a design's minimum per arm while outcomes are pending."""

import numpy as np
from numpy.typing import NDArray

from ...arrays import Ints
from ...model import Action, AnyProblem

RISK = 1e-5


def cannot_wait(problem: AnyProblem, allocated: Ints) -> NDArray[np.bool_]:
    """Whether the arm with fewer subjects must be preferred now.

    It must if, preferred only from the next subject on, it would miss the minimum with a chance
    over RISK.
    """
    nC, nD = allocated.T
    owed, left = problem.min_per_arm - np.minimum(nC, nD), problem.horizon - nC - nD
    urgent: NDArray[np.bool_] = (nC != nD) & (owed > 0) & (owed <= left)
    if problem.randomize == 1:
        urgent &= owed == left
    elif urgent.any():
        from scipy.special import bdtr

        urgent[urgent] = bdtr(owed[urgent] - 1, left[urgent] - 1, problem.randomize) > RISK
    return urgent


def with_minimum(
    problem: AnyProblem, actions: NDArray[np.uint8], seen: Ints, allocated: Ints
) -> NDArray[np.uint8]:
    """A design that sees only outcomes thinks that it has more subjects left than it has."""
    if not problem.min_per_arm or not (late := allocated.sum(axis=1) > seen.sum(axis=1)).any():
        return actions
    fewer = np.where(allocated[:, 0] < allocated[:, 1], Action.C, Action.D)
    return np.where(late & cannot_wait(problem, allocated), fewer, actions).astype(np.uint8)
