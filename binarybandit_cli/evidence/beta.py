"""Quantiles of Beta distributions, and integrals over independent ones."""

from bisect import bisect_left

import numpy as np

from ..model import Prior


def quantile(belief: Prior, level: float) -> float:
    """By bisection over the doubles, since SciPy's inverse is wrong for some parameters."""
    from scipy.special import betainc

    def double(bits: int) -> float:
        return float(np.int64(bits).view(np.float64))

    doubles = range(np.float64(1).view(np.int64))
    return double(bisect_left(doubles, level, key=lambda bits: betainc(*belief, double(bits))))


def expected_maximum(*priors: Prior) -> float:
    """The mean of the largest, E[X] + ∫ P(X < x) P(another > x) dx, to about 1e-15.

    Gauss-Legendre panels shrink towards 0 and 1, where a density may be infinite, and follow each
    distribution's standard deviation around its mean.
    """
    from scipy.special import betainc  # slow to import, and not every job needs it

    halves = 0.5 ** np.arange(1, 52)
    edges = [np.array([0.0, 1.0]), halves, 1 - halves]
    for a, b in priors:
        deviation = np.sqrt(a * b / (a + b + 1)) / (a + b)
        edges.append(a / (a + b) + deviation * np.arange(-16, 17))
    cuts = np.unique(np.clip(np.concatenate(edges), 0, 1))
    nodes, weights = np.polynomial.legendre.leggauss(16)
    radius = np.diff(cuts)[:, None] / 2
    x = cuts[:-1, None] + radius * (nodes + 1)
    first, *others = (betainc(*prior, x) for prior in priors)
    between = first * (1 - np.prod(others, axis=0))
    return priors[0].a / sum(priors[0]) + float((between * radius * weights).sum())
