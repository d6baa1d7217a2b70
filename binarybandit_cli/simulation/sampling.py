"""Gamma variates from a buffer of normal ones, by the method of Marsaglia and Tsang (2000).

With d = shape - 1/3 and z = x / sqrt(9 d), the variate d (1 + z)^3 is accepted with probability
exp(-cost). Costs are tiny, so rather than a uniform number for each try, an exponential budget is
spent on their upper bounds. It is memoryless, and needs renewing only when it runs out.
"""

from math import inf, log, log1p, sqrt
from typing import NamedTuple

import numpy as np

from ..jit import kernel, step
from ..vector import Floats


class Stream(NamedTuple):
    used: int  # of the buffer
    budget: float


def buffer_for(variates: int, small_shapes: bool) -> int:
    """Enough normal numbers, with ten standard deviations to spare."""
    return 2 * int(variates * (1.8 if small_shapes else 0.8) + 8 * sqrt(variates) + 25)


@kernel
def _rotate(logs: Floats, tangents: Floats) -> None:
    for i in range(len(logs)):
        t = tangents[i]
        scale = sqrt(-2 * logs[i]) / (1 + t * t)
        logs[i], tangents[i] = scale * (1 - t * t), scale * 2 * t


def refill(stream: np.random.Generator, normal: Floats, used: int) -> None:
    """Renew the numbers that were used, by the Box-Muller method: twice as fast as NumPy's."""
    first, second = stream.random(out=normal[: used + used % 2]).reshape(2, -1)
    np.log(np.subtract(1, first, out=first), out=first)
    _rotate(first, np.tan(np.multiply(second, np.pi, out=second), out=second))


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
