"""Thompson's samples. An arm's odds of success are a ratio of two gamma variates.

Those come from normal ones by Marsaglia and Tsang's method (2000). With r = sqrt(9 shape - 3) and a
normal x, the variate (r + x)^3 / 9r is accepted with probability exp(-cost). Every arm of every run
makes one try, in loops without branches, and a bound on the cost accepts nearly all. The rest are
settled one by one. Each arm of each run has its own random stream.
"""

from math import inf, log, log1p, sqrt
from typing import NamedTuple

from ..arrays import Floats
from ..designs.batch import Batch, arm_at, spare_rows
from ..runtime.jit import step
from ..runtime.simd import LANES, below, load, maximum, one_if_below, splat, store, trailing_zeros
from .variates import Words, direction_of, keep, ln, radius_of, state_at, uniform

IN_DOUBT = -1.0  # in place of the odds


class Noise(NamedTuple):
    uniform: Floats  # by run, two a round
    streams: Words  # Thompson's, laid out as a batch's table
    boost: float  # 1 if any prior is under 1, and otherwise 0


@step
def roots_at(table: Floats, at: int, boost: float) -> tuple[float, float]:
    arm = arm_at(table, at)
    return sqrt(9 * (arm.a + arm.s + boost) - 3), sqrt(9 * (arm.b + arm.f + boost) - 3)


@step
def odds_of(r: float, x: float, q: float, y: float) -> float:
    return (r + x) ** 3 * q / ((q + y) ** 3 * r)


@step
def cost(r: float, x: float) -> float:
    z = x / r
    return r * r / 3 * (z - z**2 / 2 + z**3 / 3 - log1p(z)) if z > -1 else inf


@step
def surely_accepted(r: float, x: float, q: float, y: float, u: float) -> bool:
    """A cost is at most x^4 / 12r(r + min(x, 0)), and exp(-cost) is at least 1 - cost."""
    under_x, under_y = r * min(r, r + x), q * min(q, q + y)
    cheap = x**4 * under_y + y**4 * under_x < 12 * (1 - u) * under_x * under_y
    return cheap & (min(under_x, under_y) > 0)


@step
def try_all(batch: Batch, noise: Noise) -> None:
    """Short loops keep more of the processor busy than one long one."""
    (xs, ys, us), streams = spare_rows(batch.table), noise.streams
    for i in range(len(xs)):
        xs[i], state = uniform(state_at(streams, i))
        ys[i], state = uniform(state)
        us[i], state = uniform(state)
        keep(streams, i, state)
    for i in range(len(xs)):
        xs[i] = radius_of(xs[i])
    for i in range(len(xs)):
        x, y = direction_of(ys[i])
        xs[i], ys[i] = xs[i] * x, xs[i] * y
    for i in range(len(xs)):
        (r, q), x, y = roots_at(batch.table, i, noise.boost), xs[i], ys[i]
        batch.scores[i] = odds_of(r, x, q, y) if surely_accepted(r, x, q, y, us[i]) else IN_DOUBT


@step
def settle(batch: Batch, noise: Noise, at: int) -> None:
    (xs, ys, us), (r, q) = spare_rows(batch.table), roots_at(batch.table, at, noise.boost)
    x, y, u, state = xs[at], ys[at], us[at], state_at(noise.streams, at)
    while not (surely_accepted(r, x, q, y, u) or cost(r, x) + cost(q, y) < -log(u)):
        first, state = uniform(state)
        second, state = uniform(state)
        u, state = uniform(state)
        radius, (x, y) = radius_of(first), direction_of(second)
        x, y = radius * x, radius * y
    batch.scores[at] = odds_of(r, x, q, y)
    keep(noise.streams, at, state)


@step
def settle_doubts(batch: Batch, noise: Noise) -> None:
    columns = len(batch.scores) // LANES
    for first in range(0, columns, 8):
        doubts = 0
        for j in range(min(8, columns - first)):
            doubts |= below(load(batch.scores, first + j), 0.0) << LANES * j
        while doubts:
            settle(batch, noise, LANES * first + trailing_zeros(doubts))
            doubts &= doubts - 1


@step
def remove_boost(batch: Batch, streams: Words) -> None:
    """A variate of shape a is one of shape a + 1, times u^(1/a). Only its logarithm may fit."""
    us, vs, _ = spare_rows(batch.table)
    for i in range(len(us)):
        us[i], state = uniform(state_at(streams, i))
        vs[i], state = uniform(state)
        keep(streams, i, state)
    for i in range(len(us)):
        arm = arm_at(batch.table, i)
        drop = ln(us[i]) / (arm.a + arm.s) - ln(vs[i]) / (arm.b + arm.f)
        batch.scores[i] = ln(batch.scores[i]) + drop


@step
def sample(batch: Batch, noise: Noise, arms: Floats) -> None:
    """Find each run's arm with the largest sample."""
    try_all(batch, noise)
    settle_doubts(batch, noise)
    if noise.boost:
        remove_boost(batch, noise.streams)
    across = batch.lanes // LANES
    for column in range(across):
        best, arm = load(batch.scores, column), splat(0.0)
        for number in range(1, batch.arms):
            score = load(batch.scores, number * across + column)
            best, arm = maximum(best, score), maximum(arm, number * one_if_below(best, score))
        store(arms, column, arm)
