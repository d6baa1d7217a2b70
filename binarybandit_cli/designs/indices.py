"""Indices that take iteration: Gittins's, Whittle's and the Kullback-Leibler bound."""

from math import ceil, exp, expm1, log, log1p, sqrt

import numpy as np

from ..arrays import Floats
from ..runtime.jit import step
from ..runtime.simd import (
    LANES,
    Vector,
    aligned_zeros,
    below,
    columns_for,
    load,
    mix,
    one_if_below,
    shift,
    splat,
    store,
)

MAX_DISCOUNT = 0.999
ACCURACY = 1e-7  # `calibrate` is under the true index by less
COUNTS, VALUE, TIME = range(3)  # the rows of the scratch


def new_work(pulls: int) -> Floats:
    """Scratch for `calibrate`: counts, then a value and a number of pulls for each."""
    size = LANES * (columns_for(pulls) + 2)
    work = aligned_zeros(3 * size).reshape(3, size)
    work[COUNTS] = np.arange(size)
    return work


@step
def lookahead(discount: float) -> int:
    """The pulls after which learning adds under 1e-7 to a Gittins index."""
    return ceil(10 / (1 - discount))


@step
def _go_on(work: Floats, j: int, p: Vector, rate: float, annuity: float) -> None:
    """Set a column of arms that never stop."""
    store(work[VALUE], j, annuity * (p - rate))
    store(work[TIME], j, splat(annuity))


@step
def _stop_if_losing(work: Floats, j: int, gain: Vector, time: Vector) -> None:
    going = one_if_below(0.0, gain)
    store(work[VALUE], j, going * gain)
    store(work[TIME], j, going * time)


@step
def _gain(
    a: float, b: float, discount: float, pulls: int, annuity: float, rate: float, work: Floats
) -> float:
    """What each pull gains over a known rate, on average, if one pulls once and stops optimally.

    The last of the pulls counts `annuity` times. By Azuma's inequality, the arm rises to `margin`
    successes over the rate, and then falls back, with probability under exp(-18). So from there it
    is taken never to stop.
    """
    counts, value, time = work[COUNTS], work[VALUE], work[TIME]
    lo, hi, scale = 0, columns_for(pulls), 1 / (a + b + pulls - 1)
    for j in range(hi + 1):
        _stop_if_losing(work, j, annuity * ((a + load(counts, j)) * scale - rate), splat(annuity))
    for top in range(pulls - 2, 0, -LANES):  # in so many depths, stopping recedes a column at most
        while lo < hi and not below(0.0, load(value, lo)):
            lo += 1
        margin, known = 3 * sqrt(top * (pulls - top + LANES) / pulls), hi
        hi = columns_for(int(min(max(rate * (a + b + top) + margin - a, 0), top)) + 1)
        lo = max(min(lo, hi) - 1, 0)
        for j in range(known + 1, hi + 1):
            _go_on(work, j, (a + load(counts, j)) * scale, rate, annuity)
        for depth in range(top, max(top - LANES, 0), -1):
            scale, annuity = 1 / (a + b + depth), 1 + discount * annuity
            for j in range(lo, hi):
                p, here, spent = (a + load(counts, j)) * scale, load(value, j), load(time, j)
                gain = p - rate + discount * mix(here, shift(here, load(value, j + 1)), p)
                used = 1 + discount * mix(spent, shift(spent, load(time, j + 1)), p)
                _stop_if_losing(work, j, gain, used)
            _go_on(work, hi, (a + load(counts, hi)) * scale, rate, annuity)
    mean = a / (a + b)
    total = mean - rate + discount * mix(value[0], value[1], mean)
    return float(total / (1 + discount * mix(time[0], time[1], mean)))


@step
def calibrate(
    a: float, b: float, discount: float, pulls: int, annuity: float, work: Floats
) -> float:
    """The known rate that is worth as much as a Beta(a, b) arm, by Newton's method."""
    mean = a / (a + b)
    if pulls == 1:
        return mean
    patience = min(pulls, annuity if discount < 1 else pulls) / (a + b)
    bonus = 0.38 * log1p(2 * patience) ** 0.8 * sqrt(mean * (1 - mean) / (a + b + 1))
    rate = mean + min(bonus, 0.9 * (1 - mean))
    for _ in range(100):
        gain = _gain(a, b, discount, pulls, annuity, rate, work)
        rate += gain
        if abs(gain) < 2e-8:  # under a strong prior, the later steps add up to about as much
            break
    return rate


@step
def kl_bound(p: float, limit: float) -> float:
    """The largest q with KL(p, q) <= limit, by Newton's method in y = -ln(1 - q)."""
    if p == 0 or p == 1:
        return max(p, -expm1(-limit))
    offset = p * log(p) + (1 - p) * log1p(-p) - limit
    q = p + sqrt(2 * p * (1 - p) * limit) + 2 / 3 * (1 - 2 * p) * limit
    if p < q < 1:
        y = -log1p(-q)
    else:
        y = -offset / (1 - p)
        q = -expm1(-y)
    for _ in range(100):
        change = (offset - p * log(q) + (1 - p) * y) * q / (q - p)
        y -= change
        q = 1 - exp(-y)
        if abs(change) < 1e-7 * (q - p):
            break
    return q
