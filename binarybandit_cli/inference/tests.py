"""Three two-sided tests that the arms are equally good: z, Fisher's, and one that knows the design.

Under the null, the final state given the total successes S does not depend on the common rate:

    P(x | S) = P_uniform(x) (nC + 1) (nD + 1) Hypergeometric(sC; T, S, nC)

The exact test's p-value is the probability, under that law, of a |z| at least as large.
"""

from math import exp
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, ndtri

from ..arrays import Floats, Ints
from ..forward.law import Law
from ..forward.layer import Block, Layer
from ..runtime.jit import kernel, step
from ..runtime.progress import Progress
from ..runtime.simd import LANES
from ..runtime.workers import Workers

TESTS = "z", "fisher", "exact"

# Exact equalities are common, so rounding must not decide them.
Z_SLACK = 1 - 1e-12
P_SLACK = 1 + 1e-9


class Thresholds(NamedTuple):
    alpha: float
    z: float  # reject from this z squared on
    exact: Floats  # by S: reject above this z squared


@step
def z_squared(nC: int, nD: int, sC: int, total: int) -> float:
    """Of the pooled test, or 0 where that is undefined."""
    t = nC + nD
    spread = float(total * (t - total)) * (nC * nD)
    return t * float(sC * t - total * nC) ** 2 / spread if spread else 0.0


@kernel
def null_law(layer: Layer, total: int, log_factorial: Floats, z: Floats, mass: Floats) -> int:
    """List z squared and P(x | S) for the live states with this total, and return how many."""
    count, t, f = 0, layer.t, log_factorial
    for nD in range(t + 1):
        box, nC = layer.boxes[nD], t - nD
        origin, width = (box["start"] - box["lo"]) * LANES, (box["hi"] - box["lo"]) * LANES
        shared = f[nC + 1] + f[nD + 1] + f[total] + f[t - total] - f[t]
        first = max(box["r0"], total - min(box["hi"] * LANES - 1, nC))
        for sD in range(first, min(box["r1"], total - box["lo"] * LANES + 1)):
            sC = total - sD
            weight = shared - f[sC] - f[nC - sC] - f[sD] - f[nD - sD]
            uniform = layer.cells[origin + (sD - box["r0"]) * width + sC]
            if weight > -70 and uniform > 0:
                z[count], mass[count] = z_squared(nC, nD, sC, total), uniform * exp(weight)
                count += 1
    return count


def exact_tail(uniform: Law, total: int) -> tuple[Floats, Floats]:
    """The values of z squared, falling, and the null probability of each or a larger one.

    The mass that the pass left out counts as extreme, so the test stays valid.
    """
    t = uniform.horizon
    z, mass = np.empty((2, (min(total, t - total) + 1) * (t + 1)))
    count = null_law(uniform.layer, total, gammaln(np.arange(1, t + 3)), z, mass)
    order = z[:count].argsort()[::-1]
    tail = mass[order].cumsum()
    return np.append(np.inf, z[order]), np.append(0, tail) + max(1 - tail[-1], 1e-16)


def thresholds_for(uniform: Law, alpha: float, workers: Workers, progress: Progress) -> Thresholds:
    def largest_accepted(total: int) -> float:
        z, tail = exact_tail(uniform, total)
        return float(z[np.searchsorted(tail[:-1], alpha * P_SLACK, "right")])

    exact = list(workers.map(largest_accepted, range(uniform.horizon + 1), progress))
    return Thresholds(alpha, float(ndtri(alpha * P_SLACK / 2)) ** 2, np.array(exact))


@step
def fisher_accepts(nC: int, nD: int, total: int, alpha: float, mass: Floats) -> tuple[int, int]:
    """The first and last sC that Fisher's test accepts."""
    lo = hi = (total + 1) * (nC + 1) // (nC + nD + 2)
    mass[lo] = whole = 1.0
    while lo > max(total - nD, 0) and mass[lo] > 1e-15 * alpha:
        mass[lo - 1] = mass[lo] * (lo * (nD - total + lo) / ((nC - lo + 1) * (total - lo + 1)))
        lo, whole = lo - 1, whole + mass[lo - 1]
    while hi < min(total, nC) and mass[hi] > 1e-15 * alpha:
        mass[hi + 1] = mass[hi] * ((nC - hi) * (total - hi) / ((hi + 1) * (nD - total + hi + 1)))
        hi, whole = hi + 1, whole + mass[hi + 1]
    allowed = alpha * P_SLACK * whole
    while lo < hi:  # reject the least likely tables, equally likely ones together
        left, right = mass[lo] * Z_SLACK <= mass[hi], mass[hi] * Z_SLACK <= mass[lo]
        allowed -= left * mass[lo] + right * mass[hi]
        if allowed < 0:
            break
        lo, hi = lo + left, hi - right
    return lo, hi


@kernel
def _mark(
    block: Block, thresholds: Thresholds, accepted: Ints, work: Floats, out: tuple[Floats, ...]
) -> None:
    (nC, nD, cells, rows, mass), (by_z, by_fisher, by_exact) = block, out
    for S in range(cells[0] + rows[0], cells[-1] + rows[-1] + 1):
        accepted[S, 0], accepted[S, 1] = fisher_accepts(nC, nD, S, thresholds.alpha, work)
    for i in range(len(rows)):
        for j in range(len(cells)):
            sC, total = cells[j], np.uint64(cells[j] + rows[i])
            z = z_squared(nC, nD, sC, cells[j] + rows[i])
            by_z[i, j] = mass[i, j] * (z >= thresholds.z)
            by_fisher[i, j] = mass[i, j] * ((sC < accepted[total, 0]) | (sC > accepted[total, 1]))
            by_exact[i, j] = mass[i, j] * (z * Z_SLACK > thresholds.exact[total])


def rejected(block: Block, thresholds: Thresholds) -> Floats:
    """For each test, the block's mass in the states that it rejects."""
    out, size = np.empty((len(TESTS), *block.mass.shape)), block.nC + block.nD + 1
    plain = block._replace(mass=np.ascontiguousarray(block.mass))
    _mark(plain, thresholds, np.empty((size, 2), np.int64), np.empty(size), tuple(out))
    return out
