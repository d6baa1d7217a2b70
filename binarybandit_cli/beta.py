"""Integrals over two independent Beta distributions."""

import numpy as np
from scipy.special import betainc

from .model import Prior


def expected_maximum(first: Prior, second: Prior) -> float:
    """E[max(X, Y)] = E[X] + ∫ P(X < x) P(Y > x) dx, to about 1e-15.

    Gauss-Legendre panels shrink towards 0 and 1, where a density may be infinite, and follow each
    distribution's standard deviation around its mean.
    """
    halves = 0.5 ** np.arange(1, 52)
    edges = [np.array([0.0, 1.0]), halves, 1 - halves]
    for a, b in first, second:
        deviation = np.sqrt(a * b / (a + b + 1)) / (a + b)
        edges.append(a / (a + b) + deviation * np.arange(-16, 17))
    cuts = np.unique(np.clip(np.concatenate(edges), 0, 1))
    nodes, weights = np.polynomial.legendre.leggauss(16)
    radius = np.diff(cuts)[:, None] / 2
    x = cuts[:-1, None] + radius * (nodes + 1)
    between = betainc(*first, x) * (1 - betainc(*second, x))
    return first.a / sum(first) + float((between * radius * weights).sum())
