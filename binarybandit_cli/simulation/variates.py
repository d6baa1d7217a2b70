"""Random numbers inside kernels.

A loop that calls the C library takes one number at a time. These steps are plain arithmetic, right
to within 1e-14, so the compiler can give each lane of a vector its own stream.
"""

from math import factorial, log, pi, sqrt

import numpy as np
from numpy.typing import NDArray

from ..runtime.jit import step

Words = NDArray[np.uint64]
State = tuple[np.uint64, np.uint64, np.uint64, np.uint64]

ONE, ROOT_HALF = np.array([1, sqrt(0.5)]).view(np.uint64)
FRACTION = np.uint64(52)  # the bits of a double below its exponent

ATANH = tuple(1 / (2 * k + 3) for k in range(8))
SIN = tuple((-1) ** k / factorial(2 * k + 1) for k in range(8))
COS = tuple((-1) ** k / factorial(2 * k) for k in range(8))


@step
def state_at(streams: Words, i: int) -> State:
    return streams[0, i], streams[1, i], streams[2, i], streams[3, i]


@step
def keep(streams: Words, i: int, state: State) -> None:
    streams[0, i], streams[1, i], streams[2, i], streams[3, i] = state


@step
def uniform(state: State) -> tuple[float, State]:
    """A number in (0, 1] from the generator SFC64, and its next state."""
    a, b, c, count = state
    word, turned = a + b + count, c << np.uint64(24) | c >> np.uint64(40)
    after = b ^ b >> np.uint64(11), c + (c << np.uint64(3)), turned + word, count + np.uint64(1)
    return 2 - np.uint64(ONE | word >> np.uint64(12)).view(np.float64), after


@step
def power_series(c: tuple[float, ...], x: float) -> float:
    """Eight terms, summed in pairs, so that few operations wait for each other."""
    square = x * x
    low = c[0] + c[1] * x + (c[2] + c[3] * x) * square
    high = c[4] + c[5] * x + (c[6] + c[7] * x) * square
    return low + high * (square * square)


@step
def ln(x: float) -> float:
    """With x = m 2^e and m near 1, this is e ln 2 + 2 atanh((m - 1) / (m + 1))."""
    bits = np.float64(x).view(np.uint64)
    e = np.int64(bits - ROOT_HALF) >> np.int64(FRACTION)
    m = np.uint64(bits - (np.uint64(e) << FRACTION)).view(np.float64)
    s = (m - 1) / (m + 1)
    return np.int32(e) * log(2) + 2 * s + 2 * s * (s * s) * power_series(ATANH, s * s)


@step
def radius_of(u: float) -> float:
    """Box and Muller's: with `direction_of` another uniform number, it makes two normal ones."""
    return sqrt(-2 * ln(u))


@step
def direction_of(u: float) -> tuple[float, float]:
    """The cosine and sine of 2 pi (u - 1/2), from those of a quarter of that angle."""
    angle = pi / 2 * (u - 0.5)
    x, y = power_series(COS, angle * angle), angle * power_series(SIN, angle * angle)
    x, y = x * x - y * y, 2 * x * y
    return x * x - y * y, 2 * x * y
