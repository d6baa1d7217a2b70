"""Each arm's probability of being the best, among any number. It runs with or without Numba.

In log-odds y, an arm's Beta(a, b) density g(y) is smooth and log-concave for any a and b. With G
its integral, P(arm i is best) = ∫ g_i Π_{j ≠ i} G_j dy. One sweep from left to right finds every G
and every P, by Gauss-Legendre collocation, whose error falls as the 16th power of a panel's width.
"""

from functools import lru_cache
from math import exp, expm1, lgamma, log, log1p, sqrt
from typing import Any

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import ArrayLike

from ..arrays import Floats
from ..model import Prior

DEPTH = 24.0  # a density is followed until it has fallen by so many powers of e
WIDTH = 3.4  # of a panel, in standard deviations of the product of the densities

N = 8  # nodes in a panel
_NODES, _WEIGHTS = legendre.leggauss(N)
_INTEGRALS = legendre.legint(np.linalg.inv(legendre.legvander(_NODES, N - 1)), lbnd=-1)
NODES, WEIGHTS = (_NODES + 1) / 2, _WEIGHTS / 2  # from 0 to 1
PARTIAL = legendre.legval(_NODES, _INTEGRALS) / 2  # by node, its weight in the integral up to each

# The scratch has a row for each arm, and one more. These are the places in a row.
A, B, MODE, PEAK, LOW, HIGH, MASS, BEST = range(8)
DENSITY, BELOW = N, 2 * N  # g and G at the nodes
RISE, FALL, OTHERS = 0, N, 2 * N  # in the last row, at the nodes

Rows = Any  # an array in kernels, and nested lists in Python


def new_scratch(arms: int) -> Floats:
    return np.zeros((arms + 1, 3 * N))


def rate_at(y: float) -> float:
    return 1 / (1 + exp(min(-y, 700.0)))


def softplus(y: float) -> float:
    return max(y, 0.0) + log1p(exp(-abs(y)))


def changes(y: float, step: float) -> tuple[float, float]:
    """In ln θ and ln(1 - θ), over a step from y. Counts of 1e9 need both without cancellation."""
    left, move = -abs(y), -step if y > 0 else step
    if move < 30:
        lost = log1p(rate_at(left) * expm1(move))
    else:
        lost = softplus(left + move) - softplus(left)
    return (-lost, move - lost) if y > 0 else (move - lost, -lost)


def height(arm: Rows, y: float) -> float:
    """ln g, less its peak."""
    rise, fall = changes(arm[MODE], y - arm[MODE])
    return float(arm[A] * rise + arm[B] * fall)


def reach(arm: Rows, side: float, depth: float) -> float:
    """Where the density has fallen by about so much, by Newton's method."""
    y: float = arm[MODE] + side * sqrt(2 * depth * (1 / arm[A] + 1 / arm[B]))
    while True:
        excess = height(arm, y) + depth
        if abs(excess) <= 1:
            return y
        y -= excess / (arm[A] * rate_at(-y) - arm[B] * rate_at(y))


def prepare(rows: Rows, depth: float) -> tuple[float, float]:
    """The span of the arms that may be best. The others are taken to lie wholly below it."""
    least, first, last = -np.inf, np.inf, -np.inf
    for arm in rows[:-1]:
        a, b = arm[A], arm[B]
        arm[MODE] = mode = log(a / b)
        arm[PEAK] = lgamma(a + b) - lgamma(a) - lgamma(b) - a * softplus(-mode) - b * softplus(mode)
        arm[LOW], arm[HIGH] = reach(arm, -1.0, depth), reach(arm, 1.0, depth)
        least, last = max(least, arm[LOW]), max(last, arm[HIGH])
    for arm in rows[:-1]:
        arm[MASS], arm[BEST] = 0.0, 0.0
        if arm[HIGH] < least:
            arm[MASS], arm[LOW] = 1.0, np.inf
        first = min(first, arm[LOW])
    return first, last


def meets(arm: Rows, y: float, width: float) -> bool:
    return bool(arm[LOW] < y + width and y < arm[HIGH])


def roughness(rows: Rows, y: float, width: float) -> float:
    """A panel's width in standard deviations, allowing for the curvature's growth towards y = 0."""
    subjects = 1.0
    for arm in rows[:-1]:
        subjects += (arm[A] + arm[B]) * meets(arm, y, width)
    return width * sqrt(subjects) * exp(min(width / 4 - max(y, -y - width, log(4)) / 2, 50.0))


def cross(rows: Rows, y: float, width: float) -> float:
    """Add a panel to each arm's mass and P(best). Returns its part of the largest rate's mean."""
    arms, shared = len(rows) - 1, rows[-1]
    for q in range(N):
        shared[RISE + q], shared[FALL + q] = changes(y, width * NODES[q])
    for j in range(arms):
        arm = rows[j]
        for q in range(N):
            arm[DENSITY + q], arm[BELOW + q] = 0.0, arm[MASS]
        if meets(arm, y, width):
            start = arm[PEAK] + height(arm, y)
            for q in range(N):
                g = width * exp(start + arm[A] * shared[RISE + q] + arm[B] * shared[FALL + q])
                arm[DENSITY + q] = part = g * WEIGHTS[q]
                arm[MASS] += part
                for node in range(N):
                    arm[BELOW + node] += g * PARTIAL[q, node]
    for backwards in range(2):  # times the G of the arms before it, and then of those after
        for q in range(N):
            shared[OTHERS + q] = 1.0
        for j in range(arms):
            arm = rows[arms - 1 - j if backwards else j]
            for q in range(N):
                arm[DENSITY + q] *= shared[OTHERS + q]
                shared[OTHERS + q] *= arm[BELOW + q]
    largest = 0.0
    for q in range(N):
        rate = rate_at(y + width * NODES[q])
        for j in range(arms):
            rows[j][BEST] += rows[j][DENSITY + q]
            largest += rate * rows[j][DENSITY + q]
    return largest


def sweep(rows: Rows, power: float, parts: int = 1) -> float:
    """From each row's A and B, set its BEST, and return the mean of the largest rate.

    Both are right to about 1e-9, even after P(best) is raised to this power. Each panel is
    crossed in so many parts.
    """
    power = min(power, 1.0)
    y, last = prepare(rows, DEPTH / power)
    width, largest, total = last - y, 0.0, 0.0
    while y < last:
        excess = roughness(rows, y, width) / (WIDTH * sqrt(power))
        if excess <= 1:
            for part in range(parts):
                largest += cross(rows, y + part * width / parts, width / parts)
            y += width
        width *= 0.95 / min(max(excess, 0.5), 2.0)
    for arm in rows[:-1]:
        total += arm[BEST]
    for arm in rows[:-1]:
        arm[BEST] = min(max(arm[BEST] / total, 0.0), 1.0)
    return largest / total


STEPS = rate_at, softplus, changes, height, reach, prepare, meets, roughness, cross, sweep


def _rows_for(posteriors: ArrayLike) -> Rows:
    pairs = np.asarray(posteriors, float)
    scratch = new_scratch(len(pairs))
    scratch[:-1, [A, B]] = pairs
    return scratch.tolist()


def standings(posteriors: ArrayLike) -> tuple[Floats, Floats]:
    """Each arm's P(best), and its expected loss: the largest rate's mean, less its own."""
    largest = sweep(rows := _rows_for(posteriors), 1.0)
    a, b, best = np.transpose(rows[:-1])[[A, B, BEST]]
    return best, np.maximum(largest - a / (a + b), 0)


@lru_cache
def expected_maximum(*priors: Prior) -> float:
    """The mean of the largest rate, to about 1e-14."""
    return float(sweep(_rows_for(priors), 0.6, 2))
