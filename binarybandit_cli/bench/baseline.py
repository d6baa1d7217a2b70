"""Algorithm 1 of Jacko (2019), written plainly: every state, in place, for uniform priors."""

from math import comb

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats
from ..runtime.jit import kernel


@kernel
def recurse(horizon: int, value: Floats, policy: NDArray[np.uint8], at: int) -> None:
    for t in range(horizon - 1, -1, -1):
        for sD in range(t + 1):
            for fC in range(t - sD + 1):
                for sC in range(t - sD - fC + 1):
                    fD = t - sD - fC - sC
                    pC, pD = (1 + sC) / (2 + sC + fC), (1 + sD) / (2 + sD + fD)
                    with_c = pC * (1 + value[sD, fC, sC + 1]) + (1 - pC) * value[sD, fC + 1, sC]
                    with_d = pD * (1 + value[sD + 1, fC, sC]) + (1 - pD) * value[sD, fC, sC]
                    value[sD, fC, sC] = max(with_c, with_d)
                    if len(policy):
                        tied = abs(with_c - with_d) <= 1e-13 * (with_c + with_d)
                        action = 3 if tied else 1 if with_c > with_d else 2
                        policy[at // 4] |= action << 6 - 2 * (at % 4)
                        at += 1


def algorithm_1(horizon: int, offline: bool) -> tuple[float, NDArray[np.uint8]]:
    """The value and, if offline, the actions at four to a byte."""
    states = comb(horizon + 3, 4)
    value = np.zeros((horizon + 1,) * 3)
    policy = np.zeros((states + 3) // 4 if offline else 0, np.uint8)
    recurse(horizon, value, policy, -states % 4)
    return float(value[0, 0, 0]), policy
