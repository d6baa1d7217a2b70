"""P(X > Y) for Beta variables, with a small relative error in both tails. It needs no Numba.

For X ~ Beta(a, b) and Y ~ Beta(c, d), let w = B(a + c, b + d) / (B(a, b) B(c, d)). Adding 1 to a or
d raises P(X > Y) by w / a or w / d, and adding 1 to b or c lowers it by w / b or w / c. So either
tail is a sum of positive terms, for any real parameters.
"""

from collections.abc import Callable
from math import exp, lgamma, log

from ..model import Prior

Tail = Callable[[float, float, float, float, float, float], float]


def tail(a: float, b: float, c: float, d: float, w: float, floor: float) -> float:
    """P(X > Y): all that it loses as X is given failures and Y successes without end."""
    total = 0.0
    while True:
        n = a + b + c + d
        shared = 1 / (b * c * n * (n + 1))
        by_b = (b + d) * (a + b)
        term = w * (shared * (n + 1) * (c * n + by_b))
        w *= shared * by_b * (a + c) * (c + d)
        total, b, c = total + term, b + 1, c + 1
        if term <= 1e-15 * total + floor:
            return total


def _rough_log_w(x: Prior, y: Prior) -> float:
    """Large parameters leave it inexact, but the two tails must add up to 1."""

    def log_beta(a: float, b: float) -> float:
        return lgamma(a) + lgamma(b) - lgamma(a + b)

    return log_beta(x.a + y.a, x.b + y.b) - log_beta(*x) - log_beta(*y)


def log_w(x: Prior, y: Prior) -> float:
    if (rough := _rough_log_w(x, y)) < -600:
        return rough
    return rough - log(tail(*x, *y, exp(rough), 0.0) + tail(*y, *x, exp(rough), 0.0))


def prob_greater(x: Prior, y: Prior, tail: Tail = tail) -> float:
    """The sums have about sqrt(a + b) terms, so huge parameters call for a compiled `tail`."""
    if (rough := _rough_log_w(x, y)) < -600:
        return float(x.a * y.b > y.a * x.b)
    greater, less = tail(*x, *y, exp(rough), 0.0), tail(*y, *x, exp(rough), 0.0)
    return greater / (greater + less)
