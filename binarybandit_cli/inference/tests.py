"""Three tests that the arms are equally good: z, Fisher's, and one that knows the design.

Under the null, the final state given the total successes S does not depend on the common rate:

    P(x | S) = P_uniform(x) (nC + 1) (nD + 1) Hypergeometric(sC; T, S, nC)

The exact test's p-value is the probability, under that law, of a z at least as extreme.
States are ordered by their *size*: z squared, with the sign of z if the test is one-sided.
"""

from functools import lru_cache
from math import exp, lgamma
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..evidence.decisions import SLACK
from ..forward.law import Law
from ..forward.layer import Block, Layer
from ..runtime.jit import kernel, step
from ..runtime.progress import Progress
from ..runtime.simd import LANES
from ..runtime.workers import Workers
from ..schedule import Stopping

TESTS = "z", "fisher", "exact"

# Exact equalities are common, so rounding must not decide them.
P_SLACK = 1 + 1e-9


class Thresholds(NamedTuple):
    alpha: float
    one_sided: bool
    z: float  # reject from this size on
    exact: Floats  # by S: reject above this size. Empty if there is no such test


@lru_cache(1)
def _log_factorials(count: int) -> Floats:
    return np.array([lgamma(n + 1) for n in range(count)])


def log_factorials(most: int) -> Floats:
    return _log_factorials(max(2 ** most.bit_length(), 2048))


@step
def size_of(nC: int, nD: int, sC: int, total: int, one_sided: bool) -> float:
    """0 where z is undefined."""
    t, lead = nC + nD, float(total * nC - sC * (nC + nD))
    spread = float(total * (t - total)) * (nC * nD)
    return t * lead * (abs(lead) if one_sided else lead) / spread if spread else 0.0


@kernel
def null_law(
    layer: Layer, total: int, one_sided: bool, log_factorial: Floats, z: Floats, mass: Floats
) -> int:
    """List the size and P(x | S) for the live states with this total, and return how many."""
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
                z[count], mass[count] = size_of(nC, nD, sC, total, one_sided), uniform * exp(weight)
                count += 1
    return count


def exact_tail(uniform: Law, total: int, one_sided: bool) -> tuple[Floats, Floats]:
    """The sizes, falling, and the null probability of each or a larger one.

    The mass that the pass left out counts as extreme, so the test stays valid.
    """
    t = uniform.horizon
    z, mass = np.empty((2, (min(total, t - total) + 1) * (t + 1)))
    count = null_law(uniform.layer, total, one_sided, log_factorials(t + 1), z, mass)
    order = z[:count].argsort()[::-1]
    tail = mass[order].cumsum()
    return np.append(np.inf, z[order]), np.append(0, tail) + max(1 - tail[-1], 1e-16)


def thresholds_for(
    stopping: Stopping, uniform: Law | None, workers: Workers, progress: Progress
) -> Thresholds:
    """The exact test needs the law under uniform priors, of a trial with no looks."""
    alpha, one_sided = stopping.alpha, stopping.one_sided

    def largest_accepted(total: int) -> float:
        assert uniform
        z, tail = exact_tail(uniform, total, one_sided)
        return float(z[np.searchsorted(tail[:-1], alpha * P_SLACK, "right")])

    exact = workers.map(largest_accepted, range(uniform.horizon + 1 if uniform else 0), progress)
    z = -NormalDist().inv_cdf(alpha * P_SLACK / (1 if one_sided else 2))
    return Thresholds(alpha, one_sided, z * abs(z), np.array(list(exact), float))


@step
def fisher_accepts(
    nC: int, nD: int, total: int, test: tuple[float, bool], mass: Floats
) -> tuple[int, int]:
    """The first and last sC that Fisher's test accepts, at a level and perhaps one-sided."""
    alpha, one_sided = test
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
        left = one_sided or mass[lo] * SLACK <= mass[hi]
        right = not one_sided and mass[hi] * SLACK <= mass[lo]
        allowed -= left * mass[lo] + right * mass[hi]
        if allowed < 0:
            break
        lo, hi = lo + left, hi - right
    return lo, nC if one_sided else hi


@kernel
def _mark(
    block: Block, thresholds: Thresholds, accepted: Ints, work: Floats, out: tuple[Floats, ...]
) -> None:
    (nC, nD, cells, rows, mass), (by_z, by_fisher, by_exact) = block, out
    for S in range(cells[0] + rows[0], cells[-1] + rows[-1] + 1):
        accepted[S, 0], accepted[S, 1] = fisher_accepts(
            nC, nD, S, (thresholds.alpha, thresholds.one_sided), work
        )
    for i in range(len(rows)):
        for j in range(len(cells)):
            sC, total = cells[j], np.uint64(cells[j] + rows[i])
            z = size_of(nC, nD, sC, cells[j] + rows[i], thresholds.one_sided)
            by_z[i, j] = mass[i, j] * (z >= thresholds.z)
            by_fisher[i, j] = mass[i, j] * ((sC < accepted[total, 0]) | (sC > accepted[total, 1]))
            if len(thresholds.exact):
                by_exact[i, j] = mass[i, j] * (min(z * SLACK, z / SLACK) > thresholds.exact[total])


def rejected(block: Block, thresholds: Thresholds) -> dict[str, Floats]:
    """For each test, the block's mass in the states that it rejects."""
    out, size = np.empty((len(TESTS), *block.mass.shape)), block.nC + block.nD + 1
    plain = block._replace(mass=np.ascontiguousarray(block.mass))
    _mark(plain, thresholds, np.empty((size, 2), np.int64), np.empty(size), tuple(out))
    return dict(zip(TESTS[: None if len(thresholds.exact) else -1], out, strict=False))
