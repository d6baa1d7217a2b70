"""Bounds on the Gittins or Whittle index of every state of an arm, from few stopping problems.

Let U(rate) be what the right to leave an arm for a known rate is worth. With A the discounted
number of pulls left, and p the arm's mean,

    U = max(discount E[U after one pull], A (rate - p))

and the index is the rate at which the two terms meet. All the states whose pulls would end at the
same count share this recursion. It runs on a grid of rates, in the window where the arm may yet
be left but is not left at once. The gap between the terms is convex in the rate, so its chords
bound the index on both sides.
"""

import threading
from collections.abc import Iterator
from itertools import pairwise, repeat
from math import ceil, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints, record
from ..design import FOR_EVER, Design
from ..runtime.jit import kernel, step
from ..runtime.progress import Progress, shares_of, unwatched
from ..runtime.simd import (
    LANES,
    Vector,
    aligned_zeros,
    below,
    columns_for,
    fused,
    load,
    maximum,
    splat,
    store,
    trailing_zeros,
)
from ..runtime.workers import Workers
from .indices import ACCURACY
from .rules import TIE

RATES_A_PULL = 4  # in the grid. Bounds narrow with its square
FEWEST_RATES, MOST_CELLS = 512, 2**24
MARGIN = 2 * LANES  # rates beyond all that an index can be
TICKS = 2**24 - 2**21  # from the lowest mean to the highest
LEVELS, POINTS = 16, 4
DEPTH = record("scale annuity", float)  # 1 / (a + b + n), and the discounted pulls left
MOST_BYTES = 400e6  # of the bounds that are kept at one time


class Brackets(NamedTuple):
    """A code is 256 times the lower bound in ticks, plus the root of the width in ticks."""

    codes: NDArray[np.uint32]  # by distinct prior, and then by t, n and s
    starts: Ints  # of each t
    scales: Floats  # by distinct prior: the lowest mean, a tick, and the error of the recursion


class Stopper(NamedTuple):
    """When to leave a Beta(a, b) arm, whose mean stays as it is from `end` outcomes on."""

    a: float
    b: float
    discount: float
    end: int
    annuity: float  # the pulls from then on
    lowest: float  # mean
    spacing: float  # of the rates
    ticks: float  # from one rate to the next
    cut: float  # U is 0 where it is less, which moves an index by no more


class Windows(NamedTuple):
    """One thread's scratch."""

    rates: Floats
    worth: Floats  # U, by s and rate
    lo: Ints  # by s: the columns in which it is kept
    hi: Ints
    depths: NDArray[np.void]  # by n
    gaps: Floats  # by level, point and s; the last point is the place of the second in the grid


def no_brackets() -> Brackets:
    return Brackets(np.zeros((0, 0), np.uint32), np.zeros(0, np.int64), np.zeros((0, 3)))


@step
def bounds_of(brackets: Brackets, prior: int, t: int, n: int, s: int) -> tuple[float, float]:
    """They hold the index as `calibrate` finds it, and all that ties with it."""
    code = brackets.codes[prior, np.uint64(brackets.starts[t] + n * (n + 1) // 2 + s)]
    lowest, tick, cut = (
        brackets.scales[prior, 0],
        brackets.scales[prior, 1],
        brackets.scales[prior, 2],
    )
    low, root = lowest + tick * np.int32(code >> 8), np.int32(code & 255)
    return low - (cut + ACCURACY), low + tick * (root * root) + (cut + 2 * TIE)


@step
def _leaving(rates: Floats, j: int, p: float, annuity: float) -> Vector:
    return annuity * (load(rates, j) - p)


@step
def _start(stopper: Stopper, windows: Windows) -> None:
    lo, annuity = 0, stopper.annuity
    for n in range(stopper.end, -1, -1):
        depth = windows.depths[n]
        depth["scale"], depth["annuity"] = 1 / (stopper.a + stopper.b + n), annuity
        annuity = 1 + stopper.discount * annuity
    for s in range(stopper.end + 1):
        p = (stopper.a + s) * windows.depths[stopper.end]["scale"]
        column = int(MARGIN + (p - stopper.lowest) / stopper.spacing) // LANES
        for j in range(lo, column + 2):
            store(windows.worth[s], j, maximum(_leaving(windows.rates, j, p, stopper.annuity), 0.0))
        windows.lo[s], windows.hi[s] = column - 1, column + 2
        lo = column - 1


@step
def _first_to_leave(rates: Floats, staying: Floats, hi: int, p: float, annuity: float) -> int:
    """The first rate that is worth leaving for, which is before column hi."""
    j, stays = hi, 0
    while not stays:
        j -= 1
        stays = below(_leaving(rates, j, p, annuity), load(staying, j))
    return int(LANES * j + trailing_zeros(~stays))


@step
def _advance(stopper: Stopper, windows: Windows, n: int, s: int, level: int) -> None:
    """Find U in one state, in place of that after a failure, and note the gaps around its index."""
    (rates, worth, los, his, depths, gaps), at, up = windows, np.uint64(s), np.uint64(s + 1)
    now, later = depths[np.uint64(n)], depths[np.uint64(n + 1)]
    own, won, lo, hi = worth[at], worth[up], los[at], his[up]
    p, annuity, discount = (stopper.a + s) * now["scale"], now["annuity"], stopper.discount
    for j in range(his[at], hi):
        store(own, j, _leaving(rates, j, (stopper.a + s) * later["scale"], later["annuity"]))
    for j in range(lo, hi):
        store(own, j, fused(load(won, j), discount * p, load(own, j) * (discount * (1 - p))))
    k = _first_to_leave(rates, own, hi, p, annuity)
    noted = gaps[np.uint64(level)]
    for i in range(POINTS):
        near = np.uint64(k - 2 + i)
        noted[i, at] = own[near] - annuity * (rates[near] - p)
    noted[POINTS, at], last, hi = k - 1 - MARGIN, (k - 1) // LANES, columns_for(k + 2)
    for j in range(last, hi):
        store(own, j, maximum(load(own, j), _leaving(rates, j, p, annuity)))
    while lo < last - 1 and own[np.uint64(LANES * lo + LANES - 1)] < stopper.cut:
        store(own, lo, splat(0.0))
        lo += 1
    los[at], his[at] = lo, hi


@step
def _encode(gaps: Floats, ticks: float, codes: NDArray[np.uint32]) -> None:
    """A convex function is under its chord, and over the chords on either side."""
    for s in range(len(codes)):
        far, before, after, beyond = gaps[0, s], gaps[1, s], gaps[2, s], gaps[3, s]
        high = before / (before - after)
        low = min(max(before / (far - before), 1 + after / (after - beyond)), high)
        first = np.int32(max((gaps[POINTS, s] + low) * ticks, 0.0))
        width = max((gaps[POINTS, s] + high) * ticks - first, 0.0)
        codes[s] = 256 * first + np.int32(sqrt(width)) + 1


@kernel
def _sweep(stopper: Stopper, windows: Windows, places: Ints, codes: NDArray[np.uint32]) -> None:
    """`places` has, for each of the last counts n, its first code's place, or -1 to keep none.

    Several counts go through the cache together, each two successes behind the one above.
    """
    _start(stopper, windows)
    least = stopper.end - len(places)
    for top in range(stopper.end - 1, least - 1, -LEVELS):
        levels = min(LEVELS, top + 1 - least)
        for lead in range(top + levels):
            for level in range(max(lead - top, 0), min(levels, lead // 2 + 1)):
                _advance(stopper, windows, top - level, lead - 2 * level, level)
        for n in range(top, top - levels, -1):
            place = places[n - least]
            if place >= 0:
                _encode(windows.gaps[top - n], stopper.ticks, codes[place : place + n + 1])


def _grid_of(design: Design) -> tuple[int, int]:
    """The most outcomes that an arm's index looks to, and the number of rates."""
    horizon, scoring = design.problem.horizon, design.scoring
    if scoring.memory != FOR_EVER:
        return horizon, max(RATES_A_PULL * horizon, FEWEST_RATES)
    end = horizon + scoring.lookahead  # one recursion serves every layer, so it can be finer
    return end, max(min(4 * RATES_A_PULL * horizon, MOST_CELLS // end), FEWEST_RATES)


def bytes_for(design: Design, threads: int) -> float:
    horizon, priors, (end, rates) = design.problem.horizon, design.problem.priors, _grid_of(design)
    if design.scoring.memory == FOR_EVER:
        return len(set(priors)) * (10 * horizon**2 + 8 * end * rates)
    return min(len(set(priors)) * horizon**3, 1.2 * MOST_BYTES) + threads * 8 * end * rates


def _fill(
    design: Design, brackets: Brackets, layers: range, workers: Workers, progress: Progress
) -> None:
    horizon, scoring, (most, count) = design.problem.horizon, design.scoring, _grid_of(design)
    priors, lasting = list(dict.fromkeys(design.problem.priors)), scoring.memory == FOR_EVER
    discount = scoring.settings.discount if lasting else 1.0
    annuity, local = 1 / (1 - discount) if lasting else 0.0, threading.local()

    def sweep(task: tuple[int, int]) -> None:
        (prior, end), width = task, LANES * (columns_for(count + 3 * MARGIN) | 1)
        if not hasattr(local, "worth"):
            local.worth = aligned_zeros((most + 1) * width).reshape(-1, width)
        behind = 0 if lasting else horizon - end  # the other arm's outcomes
        n = np.arange(max(layers.start - behind, 0), end)
        starts = brackets.starts.take(n + behind, mode="clip")
        places = np.where(n + behind < layers.stop, starts + n * (n + 1) // 2, -1)
        (lowest, tick, cut), ticks = brackets.scales[prior].tolist(), TICKS / count
        stopper = Stopper(*priors[prior], discount, end, annuity, lowest, tick * ticks, ticks, cut)
        rates = lowest + stopper.spacing * (np.arange(width) - MARGIN)
        (lo, hi), gaps = np.empty((2, end + 1), np.int64), np.empty((LEVELS, POINTS + 1, end))
        windows = Windows(rates, local.worth, lo, hi, np.empty(end + 1, DEPTH), gaps)
        _sweep(stopper, windows, places, brackets.codes[prior])

    ends = [most] if lasting else range(horizon, horizon - layers.stop, -1)
    mixed = np.random.default_rng(0).permutation(ends).tolist()  # so that progress is even
    workers.run(sweep, [(prior, end) for end in mixed for prior in range(len(priors))], progress)


def brackets_for(
    design: Design, edges: Ints, workers: Workers, progress: Progress = unwatched
) -> Iterator[Brackets]:
    """For the layers from each edge up to the next. Each is valid until the next is made."""
    horizon, (most, count) = design.problem.horizon, _grid_of(design)
    priors, t = dict.fromkeys(design.problem.priors), np.arange(horizon + 1)
    means = [(a / (a + b + most), most / (a + b + most)) for a, b in priors]
    scales = np.array([(lowest, span / TICKS, span / count / 1000) for lowest, span in means])
    if design.scoring.memory == FOR_EVER:  # all layers share one table
        starts = (t == horizon) * (horizon * (horizon + 1) // 2)
    else:
        starts = t * (t + 1) * (t + 2) // 6
    # The fewest runs of edges that fit. Each repeats the recursion over the later ones.
    runs = ceil(4 * len(priors) * starts[-1] / MOST_BYTES)
    cuts = np.unique(np.searchsorted(starts[edges], np.linspace(0, starts[-1], runs + 1)))
    codes = np.empty((len(priors), np.diff(starts[edges[cuts]]).max()), np.uint32)
    parts = shares_of(progress, ((starts[-1] - starts[edges[cuts[:-1]]]) ** 2.0).tolist())
    for (first, stop), part in zip(pairwise(cuts), parts, strict=True):
        brackets = Brackets(codes, starts - starts[edges[first]], scales)
        _fill(design, brackets, range(edges[first], edges[stop]), workers, part)
        yield from repeat(brackets, stop - first)
