"""Quantiles of Beta distributions, and integrals over independent ones."""

from bisect import bisect_left
from collections.abc import Sequence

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


def _cuts(priors: Sequence[Prior], steps: int) -> Floats:
    """Points that crowd towards 0 and 1, with so many to each standard deviation around a mean."""
    halves = 0.5 ** np.arange(1, 52)
    edges = [np.linspace(0, 1, 16 * steps + 1), halves, 1 - halves]
    for a, b in priors:
        deviation = np.sqrt(a * b / (a + b + 1)) / (a + b)
        edges.append(a / (a + b) + deviation * np.linspace(-16, 16, 32 * steps + 1))
    return np.unique(np.clip(np.concatenate(edges), 0, 1))


def difference_interval(c: Prior, d: Prior, level: float) -> tuple[float, float]:
    """The equal-tailed interval for d less c, to about 1e-4 of its width."""
    from scipy.special import betainc

    cuts_c, cuts_d = _cuts([c], 64), _cuts([d], 64)
    below_c, below_d = betainc(*c, cuts_c), betainc(*d, cuts_d)
    middles, masses = (cuts_c[:-1] + cuts_c[1:]) / 2, np.diff(below_c)

    def below(step: int) -> float:
        return float(masses @ np.interp(middles + step / STEPS, cuts_d, below_d))

    steps = range(-STEPS, STEPS)
    low, high = (bisect_left(steps, (1 + x * level) / 2, key=below) / STEPS - 1 for x in (-1, 1))
    return low, high


def expected_maximum(*priors: Prior) -> float:
    """The mean of the largest, E[X] + ∫ P(X < x) P(another > x) dx, to about 1e-15.

    Gauss-Legendre panels shrink towards 0 and 1, where a density may be infinite.
    """
    from scipy.special import betainc  # slow to import, and not every job needs it

    cuts = _cuts(priors, 1)
    nodes, weights = np.polynomial.legendre.leggauss(16)
    radius = np.diff(cuts)[:, None] / 2
    x = cuts[:-1, None] + radius * (nodes + 1)
    first, *others = (betainc(*prior, x) for prior in priors)
    between = first * (1 - np.prod(others, axis=0))
    return priors[0].a / sum(priors[0]) + float((between * radius * weights).sum())
