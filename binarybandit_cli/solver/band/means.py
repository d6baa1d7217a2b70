"""Differences of posterior means, right to their last digits however close the means are.

Under strong priors the means hardly move, and many later patients multiply what little they do.
Sums and products here carry their rounding errors (Dekker 1971, Numerische Mathematik 18).
"""

from typing import NamedTuple

from ...runtime.jit import step


class Posterior(NamedTuple):
    """Beta(a + s, b + f). The parts are kept apart, since adding them would round."""

    a: float
    b: float
    s: int
    f: int


@step
def updated(arm: Posterior, s: int, f: int) -> Posterior:
    return Posterior(arm.a, arm.b, arm.s + s, arm.f + f)


@step
def weight(arm: Posterior) -> float:
    return arm.a + arm.b + (arm.s + arm.f)


@step
def exact_sum(x: float, y: float) -> tuple[float, float]:
    total = x + y
    part = total - x
    return total, (x - (total - part)) + (y - part)


@step
def halves_of(x: float) -> tuple[float, float]:
    """Two numbers of 26 bits that add up to x, so that their products are exact."""
    scaled = (2**27 + 1) * x
    high = scaled - (scaled - x)
    return high, x - high


@step
def odds(winner: Posterior, loser: Posterior) -> tuple[float, float]:
    """One arm's a + s times the other's b + f, and what rounding took from that."""
    (x, dx), (y, dy) = exact_sum(winner.a, winner.s), exact_sum(loser.b, loser.f)
    (x1, x2), (y1, y2) = halves_of(x), halves_of(y)
    return x * y, (x1 * y1 - x * y + x1 * y2 + x2 * y1 + x2 * y2) + (x * dy + y * dx)


@step
def lead(first: Posterior, second: Posterior) -> float:
    """The first arm's mean less the second's."""
    (x, dx), (y, dy) = odds(first, second), odds(second, first)
    return ((x - y) + (dx - dy)) / (weight(first) * weight(second))


@step
def gain(tried: Posterior, other: Posterior) -> float:
    """What one more subject on an arm adds to the larger mean, on average."""
    if lead(tried, other) > 0:
        return (tried.b + tried.f) / weight(tried) * max(lead(other, updated(tried, 0, 1)), 0.0)
    return (tried.a + tried.s) / weight(tried) * max(lead(updated(tried, 1, 0), other), 0.0)
