"""The laws of single counts, from the ratios of neighbouring terms, which stay accurate."""

from math import log, sqrt
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints

TINY = 1e-320


class Count(NamedTuple):
    """A run of values, and their probabilities."""

    values: Ints
    mass: Floats

    def over(self, cut: float) -> "Count":
        """The shortest run that holds every probability over the cut, and the largest."""
        kept = np.flatnonzero(self.mass >= min(cut, self.mass.max()))
        return Count(self.values[kept[0] : kept[-1] + 1], self.mass[kept[0] : kept[-1] + 1])


def _from_steps(values: Ints, steps: Floats) -> Count:
    """Given the log of each term over the one before. Sums start at the peak, to lose least."""
    peak = np.append(0, steps.cumsum()).argmax()
    logs = np.concatenate([-steps[:peak][::-1].cumsum()[::-1], [0], steps[peak:].cumsum()])
    mass = np.exp(logs)
    return Count(values, mass / mass.sum())


def _likely(n: int, rate: float, cut: float) -> Ints:
    """By Bernstein's inequality, which also holds for draws without replacement."""
    reach = sqrt(-2 * log(cut) * n * rate * (1 - rate)) - log(cut)
    return np.arange(int(max(n * rate - reach, 0)), int(min(n * rate + reach, n)) + 1)


def binomial(n: int, rate: float, cut: float = TINY) -> Count:
    if rate in (0, 1):
        return Count(np.array([int(n * rate)]), np.ones(1))
    s = (values := _likely(n, rate, cut))[:-1]
    return _from_steps(values, np.log((n - s) / (s + 1)) + log(rate / (1 - rate)))


def beta_binomial(n: int, a: float, b: float) -> Count:
    s = (values := np.arange(n + 1))[:-1]
    return _from_steps(values, np.log((n - s) * (a + s) / ((s + 1) * (b + (n - 1 - s)))))


def hypergeometric(subjects: int, total: int, n: int) -> Count:
    """The successes among n of the subjects, who have so many in total."""
    values = _likely(n, total / max(subjects, 1), TINY)
    s = (values := values[(n + total - subjects <= values) & (values <= total)])[:-1]
    ratios = (total - s) * (n - s) / ((s + 1) * (subjects - total - n + s + 1))
    return _from_steps(values, np.log(ratios))
