"""Four tests that the arms are equally good: z, Fisher's, and two that know the design.

States are ordered by their *size*: z squared, with the sign of z if the test is one-sided.
"""

from functools import lru_cache
from math import inf, lgamma
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..evidence.decisions import SLACK, Decision
from ..forward.layer import Block
from ..runtime.jit import kernel, step
from ..schedule import Stopping

TESTS = "z", "fisher", "exact", "unconditional"
TAILS = "d", "c"

# Exact equalities are common, so rounding must not decide them.
P_SLACK = 1 + 1e-9


class Thresholds(NamedTuple):
    stopping: Stopping
    exact: Floats  # by S: reject above this size. Empty if there is no such test
    unconditional: dict[int, float]  # by the subjects seen: reject from this z on. Or empty


class Rule(NamedTuple):
    """The thresholds, as sizes, for the trials that end in one way."""

    alpha: float
    one_sided: bool
    z: float  # reject from this size on
    exact: Floats
    unconditional: float  # likewise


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
def _mark(block: Block, rule: Rule, accepted: Ints, work: Floats, out: Floats) -> None:
    """`out` is by test and tail, and comes as zeros."""
    nC, nD, cells, rows, mass = block
    for S in range(cells[0] + rows[0], cells[-1] + rows[-1] + 1):
        accepted[S, 0], accepted[S, 1] = fisher_accepts(
            nC, nD, S, (rule.alpha, rule.one_sided), work
        )
    for i in range(len(rows)):
        for j in range(len(cells)):
            sC, total = cells[j], np.uint64(cells[j] + rows[i])
            size = size_of(nC, nD, sC, cells[j] + rows[i], rule.one_sided)
            tail = int(sC * nD > rows[i] * nC and not rule.one_sided)
            if size >= rule.z:
                out[0, tail, i, j] = mass[i, j]
            if not accepted[total, 0] <= sC <= accepted[total, 1]:
                out[1, tail, i, j] = mass[i, j]
            if len(rule.exact) and min(size * SLACK, size / SLACK) > rule.exact[total]:
                out[2, tail, i, j] = mass[i, j]
            if size >= rule.unconditional:
                out[3, tail, i, j] = mass[i, j]


def lowered(z: float) -> float:
    """The least that counts as equal to it."""
    return min(z * SLACK, z / SLACK)


def rejected(block: Block, decision: Decision, thresholds: Thresholds) -> dict[str, Floats]:
    """For each test and tail, the block's mass in the states that it rejects.

    The decision is that of a stop, or CONTINUE at the horizon.
    """
    (stopping, exact, boundaries), t = thresholds, block.nC + block.nD
    z = -NormalDist().inv_cdf(stopping.alpha * P_SLACK / (1 if stopping.one_sided else 2))
    boundary = inf if decision is Decision.FUTILE else lowered(boundaries.get(t, inf))
    rule = Rule(stopping.alpha, stopping.one_sided, z * abs(z), exact, boundary * abs(boundary))
    out = np.zeros((len(TESTS), len(TAILS), *block.mass.shape))
    plain = block._replace(mass=np.ascontiguousarray(block.mass))
    _mark(plain, rule, np.empty((t + 1, 2), np.int64), np.empty(t + 1), out)
    return {
        f"{test}_{tail}": part
        for test, parts, given in zip(TESTS, out, (1, 1, len(exact), len(boundaries)), strict=True)
        for tail, part in zip(TAILS, parts, strict=True)
        if given
    }
