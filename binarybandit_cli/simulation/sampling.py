"""Thompson's samples: gamma variates from normal ones, by Marsaglia and Tsang's method (2000).

With d = shape - 1/3 and z = x / sqrt(9 d), the variate d (1 + z)^3 is accepted with probability
exp(-cost). Costs are tiny, so rather than a uniform number for each try, an exponential budget is
spent on their upper bounds. It is memoryless, and needs renewing only when it runs out.
"""

from math import inf, log, log1p, sqrt
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..designs.batch import Batch, arm_at, spare_rows
from ..runtime.jit import kernel, step


class Noise(NamedTuple):
    """Random numbers, by run."""

    uniform: Floats  # two a round
    normal: Floats
    used: Ints  # of the normal numbers
    budget: Floats
    in_logs: bool  # priors under 1 need logarithms


class Stream(NamedTuple):
    used: int  # of the buffer
    budget: float


def buffer_for(rounds: int, arms: int, in_logs: bool) -> int:
    """Enough normal numbers for a run, with ten standard deviations to spare.

    A variate takes under 1.4 on average, and 2 more in logarithms.
    """
    variates = 2 * arms * rounds
    return 2 * int(1 + variates * (1.7 if in_logs else 0.7) + 6 * sqrt(variates) + 20)


@kernel
def _rotate(halves: Floats) -> None:
    for run in range(len(halves)):
        logs, tangents = halves[run, 0], halves[run, 1]
        for i in range(len(logs)):
            t = tangents[i]
            scale = sqrt(-2 * logs[i]) / (1 + t * t)
            logs[i], tangents[i] = scale * (1 - t * t), scale * 2 * t


def make_normal(numbers: Floats) -> None:
    """Turn rows of uniform numbers into normal ones, by Box-Muller: twice as fast as NumPy's."""
    halves = numbers.reshape(len(numbers), 2, -1)
    first, second = halves[:, 0], halves[:, 1]
    np.log(np.subtract(1, first, out=first), out=first)
    np.tan(np.multiply(second, np.pi, out=second), out=second)
    _rotate(halves)


@step
def exponential(normal: Floats, used: int) -> tuple[float, int]:
    at = used if used + 2 <= len(normal) else 0
    return (normal[at] ** 2 + normal[at + 1] ** 2) / 2, at + 2


@step
def spread_of(shape: float) -> float:
    return 1 / sqrt(9 * shape - 3)


@step
def gamma(shape: float, spread: float, normal: Floats, stream: Stream) -> tuple[float, Stream]:
    """A variate of shape at least 1."""
    d, (used, budget) = shape - 1 / 3, stream
    while True:
        at = used if used < len(normal) else 0
        z, used = spread * normal[np.uint64(at)], at + 1
        variate, most = d * (1 + z) ** 3, 0.75 * d * z**4 * (1 + 2 * abs(z))
        if most < budget and z > -0.5:
            return variate, Stream(used, budget - most)
        accepted = budget > (3 * d * (z - z**2 / 2 + z**3 / 3 - log1p(z)) if z > -1 else inf)
        budget, used = exponential(normal, used)
        if accepted:
            return variate, Stream(used, budget)


@step
def log_gamma(shape: float, normal: Floats, stream: Stream) -> tuple[float, Stream]:
    """The logarithm of a variate of any shape, which may be too small for a double."""
    variate, (used, budget) = gamma(shape + 1, spread_of(shape + 1), normal, stream)
    drop, used = exponential(normal, used)
    return log(variate) - drop / shape, Stream(used, budget)


@step
def sample(batch: Batch, noise: Noise) -> None:
    """Draw each arm's odds of success from its posterior."""
    spread_a, spread_b, _ = spare_rows(batch.table)
    for at in range(len(batch.s)):
        arm = arm_at(batch.table, at)
        spread_a[at], spread_b[at] = spread_of(arm.a + arm.s), spread_of(arm.b + arm.f)
    for run in range(batch.runs):
        normal, stream = noise.normal[run], Stream(noise.used[run], noise.budget[run])
        if not stream.used:
            budget, used = exponential(normal, stream.used)
            stream = Stream(used, budget)
        for number in range(batch.arms):
            i = np.uint64(number * batch.lanes + run)
            arm = arm_at(batch.table, number * batch.lanes + run)
            if noise.in_logs:
                x, stream = log_gamma(arm.a + arm.s, normal, stream)
                y, stream = log_gamma(arm.b + arm.f, normal, stream)
                batch.scores[i] = x - y
            else:
                x, stream = gamma(arm.a + arm.s, spread_a[i], normal, stream)
                y, stream = gamma(arm.b + arm.f, spread_b[i], normal, stream)
                batch.scores[i] = 1e12 * x / y  # too large to tie
        noise.used[run], noise.budget[run] = stream
