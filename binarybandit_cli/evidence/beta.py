"""Quantiles of Beta distributions, and of the difference of two."""

from bisect import bisect_left

import numpy as np

from ..arrays import Floats
from ..model import Prior

STEPS = 2**40  # of a bisection from 0 to 1


def quantile(belief: Prior, level: float) -> float:
    """By bisection over the doubles, since SciPy's inverse is wrong for some parameters."""
    from scipy.special import betainc

    def double(bits: int) -> float:
        return float(np.int64(bits).view(np.float64))

    doubles = range(np.float64(1).view(np.int64))
    return double(bisect_left(doubles, level, key=lambda bits: betainc(*belief, double(bits))))


def _cuts(belief: Prior, steps: int = 64) -> Floats:
    """Points that crowd towards 0 and 1, with so many to each deviation around the mean."""
    halves = 0.5 ** np.arange(1, 52)
    a, b = belief
    deviation = np.sqrt(a * b / (a + b + 1)) / (a + b)
    around = a / (a + b) + deviation * np.linspace(-16, 16, 32 * steps + 1)
    edges = [np.linspace(0, 1, 16 * steps + 1), halves, 1 - halves, around]
    return np.unique(np.clip(np.concatenate(edges), 0, 1))


def difference_interval(c: Prior, d: Prior, level: float) -> tuple[float, float]:
    """The equal-tailed interval for d less c, to about 1e-4 of its width."""
    from scipy.special import betainc

    cuts_c, cuts_d = _cuts(c), _cuts(d)
    below_c, below_d = betainc(*c, cuts_c), betainc(*d, cuts_d)
    middles, masses = (cuts_c[:-1] + cuts_c[1:]) / 2, np.diff(below_c)

    def below(step: int) -> float:
        return float(masses @ np.interp(middles + step / STEPS, cuts_d, below_d))

    steps = range(-STEPS, STEPS)
    low, high = (bisect_left(steps, (1 + x * level) / 2, key=below) / STEPS - 1 for x in (-1, 1))
    return low, high
