"""P(best), compiled: for two arms along a row of states, by the steps in greater.py, and for any
number of arms by the integral in lead.py."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import exp

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints, record
from ..model import Prior
from ..runtime.jit import kernel, step
from ..runtime.powers import raised, square_root
from ..runtime.simd import Vector, maximum
from ..schedule import Stopping
from . import lead
from .decisions import decide, z_of
from .greater import log_w, tail

#: The log-gamma terms of ln w, each by the count that it depends on.
LOGS = record("s f nC nD t sC fC sD fD", float)

Pair = tuple[float, float]


compiled_tail = kernel(step(tail))

for _function in lead.STEPS:
    step(_function, inline=False)


@kernel
def _sweep_each(posteriors: Floats, power: float, scratch: Floats, out: Floats) -> None:
    for row in range(len(out)):
        for arm in range(out.shape[1]):
            scratch[arm, lead.A] = posteriors[row, 2 * arm]
            scratch[arm, lead.B] = posteriors[row, 2 * arm + 1]
        lead.sweep(scratch, power)
        for arm in range(out.shape[1]):
            out[row, arm] = scratch[arm, lead.BEST]


def best_among(priors: Sequence[Prior], states: Ints, power: float = 1.0) -> Floats:
    """Each arm's P(best), by state, precise enough to be raised to a power."""
    out, posteriors = np.empty((len(states), len(priors))), states + np.ravel(priors)
    _sweep_each(np.ascontiguousarray(posteriors), power, lead.new_scratch(len(priors)), out)
    return out


@lru_cache(4)
def log_tables(prior_c: Prior, prior_d: Prior, horizon: int) -> NDArray[np.void]:
    (a, b), (c, d) = prior_c, prior_d
    starts = np.array([a + c, b + d, a + b, c + d, a + b + c + d, a, b, c, d], np.longdouble)
    logs = np.zeros((horizon + 1, len(starts)))
    logs[1:] = np.log(starts + np.arange(horizon)[:, None]).cumsum(axis=0)
    logs[:, 0] += log_w(prior_c, prior_d)
    return logs.view(LOGS).ravel()


@step
def _w(logs: NDArray[np.void], sC: int, fC: int, sD: int, fD: int) -> float:
    over = logs[sC + sD]["s"] + logs[fC + fD]["f"] + logs[sC + fC]["nC"] + logs[sD + fD]["nD"]
    under = logs[sC + fC + sD + fD]["t"] + logs[sC]["sC"] + logs[fC]["fC"] + logs[sD]["sD"]
    return exp(over - under - logs[fD]["fD"])


@step
def leaning(ahead: Vector, behind: Vector, power: float) -> Vector:
    """C's share, once the probabilities that it is ahead and behind are raised to a power."""
    if power == 1:
        return ahead
    ahead, behind = maximum(ahead, 1e-300), maximum(behind, 1e-300)
    if power == 0.5:
        return ahead / (ahead + square_root(ahead * behind))
    return 1 / (1 + raised(behind / ahead, power))


@step
def best_row(
    logs: NDArray[np.void],
    priors: tuple[Pair, Pair],
    first: tuple[int, int, int, int],
    stop: int,
    power: float,
    ahead: Floats,
    behind: Floats,
) -> None:
    """P(C is best) and its complement, from a first state on to sC = `stop`, with nC fixed.

    They are precise enough to be raised to the power.
    """
    (lo, fC, sD, fD), ((a, b), (aD, bD)) = first, priors
    nC, c, d, steps = lo + fC, aD + sD, bD + fD, behind
    even = c / (c + d) * (a + b + nC) - a
    middle = int(min(max(even + 1, lo), stop))  # from here on, C has the larger mean

    # steps[i] is the rise from sC = i to i + 1. They fall away from the middle, so start there.
    peak = min(max(middle - 1, lo), stop - 2)
    if peak >= lo:
        start = (
            _w(logs, peak, nC - peak - 1, sD, fD)
            * (a + b + (nC - 1))
            / ((a + peak) * (b + (nC - peak - 1)))
        )
        steps[peak] = rise = start
        for i in range(peak + 1, stop - 1):
            rise *= (a + c + (i - 1)) * (b + (nC - i)) / ((a + i) * (b + d + (nC - i - 1)))
            steps[np.uint64(i)] = rise
        rise = start
        for i in range(peak, lo, -1):
            rise *= (a + i) * (b + d + (nC - i - 1)) / ((a + c + (i - 1)) * (b + (nC - i)))
            steps[np.uint64(i - 1)] = rise

    # Each side of the middle sums its own tail. With power 1, one tail is precise enough for both.
    end = stop if power == 1 and middle - lo > stop - middle else lo if power == 1 else middle
    floor = 1e-15 if power >= 1 else 0.0
    if end > lo:
        chance = tail(a + lo, b + (nC - lo), c, d, _w(logs, lo, nC - lo, sD, fD), floor)
        for i in range(lo, end):
            at = np.uint64(i)
            ahead[at], behind[at], chance = min(chance, 1.0), 1 - chance, chance + steps[at]
    if end < stop:
        last = stop - 1
        chance = tail(c, d, a + last, b + (nC - last), _w(logs, last, nC - last, sD, fD), floor)
        for i in range(last, end - 1, -1):
            at, rise = np.uint64(i), steps[np.uint64(max(i - 1, 0))]
            ahead[at], behind[at], chance = max(1 - chance, 0.0), chance, chance + rise


@kernel
def _best_rows(
    logs: NDArray[np.void],
    priors: tuple[Pair, Pair],
    first: tuple[int, int, int, int],
    out: Floats,
    spare: Floats,
) -> None:
    sC, fC, sD, fD = first
    for row in range(len(out)):
        best_row(logs, priors, (sC, fC, sD + row, fD - row), out.shape[1], 1.0, out[row], spare)


def block_decider(
    stopping: Stopping, at: int, priors: Sequence[Prior], t: int
) -> Callable[[int, Ints, Ints], NDArray[np.int8]]:
    """The decisions in a layer, given nD and runs of sC and of sD: a row for each sD."""
    c, d = ((a, b) for a, b in priors)
    logs = log_tables(priors[0], priors[1], t) if stopping.stop_if_best else np.empty(0, LOGS)

    def decisions(nD: int, sC: Ints, sD: Ints) -> NDArray[np.int8]:
        def prob_d() -> Floats:
            prob_c = np.empty((len(sD), sC[-1] + 1))
            first = int(sC[0]), int(t - nD - sC[0]), int(sD[0]), int(nD - sD[0])
            _best_rows(logs, (c, d), first, prob_c, np.zeros(t + 1))
            return 1 - prob_c[:, sC[0] :]

        return decide(stopping, at, lambda: z_of(t - nD, nD, sC, sD[:, None]), prob_d)

    return decisions
