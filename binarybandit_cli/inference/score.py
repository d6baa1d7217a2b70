"""Miettinen and Nurminen's score for a difference in rates, θD − θC, and the interval from it."""

from bisect import bisect_left
from math import acos, copysign, cos, pi, sqrt
from statistics import NormalDist

from ..model import State
from ..runtime.jit import step

STEPS = 2**40  # of a bisection from -1 to 1


@step
def score(nC: int, nD: int, sC: int, sD: int, difference: float) -> float:
    """It rises with sD and falls with sC, and is 0 if an arm is empty."""
    if nC == 0 or nD == 0:
        return 0.0
    c, d, share = sC / nC, sD / nD, nD / (nC + nD)
    pooled = c + (d - c) * share
    # The likeliest θD with this difference is a root of x³ + 3 p x² + q x + r.
    p = -(1 + pooled + difference * (1 + share)) / 3
    q = difference * (share * (difference + 2 * d) + 1) + pooled
    r = -share * d * difference * (1 + difference)
    v = p**3 - p * q / 2 + r / 2
    u = copysign(sqrt(max(p * p - q / 3, 1e-100)), v)
    theta_d = 2 * u * cos((pi + acos(min(v / u**3, 1.0))) / 3) - p
    theta_c = theta_d - difference
    variance = max(theta_c * (1 - theta_c) / nC + theta_d * (1 - theta_d) / nD, 1e-100)
    return (d - c - difference) / sqrt(variance * (nC + nD) / (nC + nD - 1))


def score_interval(state: State, level: float) -> tuple[float, float]:
    """The differences whose score is within the normal quantile. It is approximate."""
    (sC, fC, sD, fD), z = state, NormalDist().inv_cdf((1 + level) / 2)

    def falling_to(height: float) -> float:
        def below(step: int) -> bool:
            return score(sC + fC, sD + fD, sC, sD, step / STEPS) < height

        return round(bisect_left(range(1 - STEPS, STEPS), True, key=below) / STEPS - 1, 9)

    return falling_to(z), falling_to(-z)
