"""The exact interval for θD − θC: the span of the differences that neither one-sided test rejects.

The upper limit is the lower one of the mirrored trial. Futility may be overruled, so each limit
takes the safe view of it: the upper one counts those stops, and the lower one does not.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import chain, pairwise
from math import sinh, sqrt
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..design import Design
from ..evidence.decisions import Decision
from ..forward.layer import Block
from ..model import State
from ..runtime.progress import Progress, shares_of
from ..runtime.workers import Workers
from .score import score
from .space import Space
from .tails import Tails, mirrored, parts_of, staircase

EDGE = 1 - 1e-9  # the score is undefined at a difference of ±1
PRECISION, FINEST = 2.5e-4, 1e-7
TIE = 1e-7  # scores that are equal differ by less, though they come from a cubic's root
GRID = 200  # steps from -1 to 1, for the intervals of all states at once
FEW = 24  # up to so many subjects the steps are halved: rounding has few states to average over
FARTHEST = 16.0  # the asinh of a critical score

Limits = Callable[[Block, Decision], tuple[Floats, Floats]]


def _tails(space: Space, mirror: bool, decision: Decision) -> Tails:
    return Tails(space.obeying if mirror or decision is Decision.FUTILE else space.ignoring, mirror)


def _tail(tails: Tails, difference: float, group: int, own: float) -> Ints:
    """The states that are at least as extreme as one with this group and score."""
    return tails.cuts(difference, group, own - TIE * (1 + abs(own)))


def _lowest_kept(tails: Tails, state: State, decision: Decision, error: float) -> float:
    """A p-value jumps as states enter and leave its tail, so bisection alone could miss one.

    A range is passed over only if the states in the tail at either end are together too unlikely.
    """
    sC, fC, sD, fD = state
    own = (sC + fC, sD + fD, fC, fD) if tails.mirror else (sC + fC, sD + fD, sC, sD)
    group = tails.group_of(sum(state), decision)

    @cache
    def cuts(difference: float) -> Ints:
        return _tail(tails, difference, group, score(*own, difference))

    def within(a: float, b: float) -> float | None:
        if not tails.exceeds(np.maximum(cuts(a), cuts(b)), b, error):
            return None
        if b - a < FINEST or b - a < PRECISION and tails.exceeds(cuts(b), b, error):
            return a
        first = within(a, (a + b) / 2)
        return within((a + b) / 2, b) if first is None else first

    found = (within(a, b) for a, b in pairwise(np.linspace(-EDGE, EDGE, 17).tolist()))
    return round(next((x for x in found if x is not None), 1.0), 8)


def exact_interval(
    space: Space, state: State, decision: Decision, level: float
) -> tuple[float, float]:
    """For a trial that ended in this state, with this decision."""
    sides = [_tails(space, mirror, decision) for mirror in (False, True)]
    task = partial(_lowest_kept, state=state, decision=decision, error=(1 - level) / 2)
    low, high = space.workers.map(task, sides)
    return low + 0.0, 0.0 - high


class _Critical(NamedTuple):
    """A difference, with the group and the score in it below which every state keeps it."""

    difference: float
    group: int
    least: float


def _critical(tails: Tails, error: float, a: float, b: float, precision: float = 0) -> _Critical:
    """Scores fall as the difference rises, so with `a` just under `b` it serves all between."""
    group = 0
    while group < tails.parts["group"].max():
        if tails.exceeds(tails.cuts(a, group, -np.inf), b, error):
            break
        group += 1
    kept, rejected, verdicts = -FARTHEST, FARTHEST, dict[int, bool]()
    while rejected - kept > TIE:
        cuts = _tail(tails, a, group, sinh(middle := (kept + rejected) / 2))
        if (size := int(cuts.sum())) not in verdicts:
            if rejected - kept < precision:
                break
            verdicts[size] = tails.exceeds(cuts, b, error)
        kept, rejected = (middle, rejected) if verdicts[size] else (kept, middle)
    return _Critical(b, group, sinh(min(kept + TIE, rejected)))


def _kept_between(tails: Tails, error: float, points: Sequence[_Critical]) -> list[_Critical]:
    """Differences between the first two points, for the states that keep one there but no point.

    It is the search of `_lowest_kept`, with the least extreme of those states standing for all.
    """
    left, found = np.min([tails.cuts(*x) for x in points], axis=0), list[_Critical]()

    @cache
    def cuts(difference: float) -> Ints:
        return _tail(tails, difference, *tails.last_of(left, difference))

    def take(a: float, b: float) -> None:
        found.append(point := _critical(tails, error, a, b))
        np.minimum(left, tails.cuts(*point), out=left)
        cuts.cache_clear()

    def search(a: float, b: float) -> None:
        if not tails.exceeds(np.maximum(cuts(a), cuts(b)), b, error):
            return
        if b - a < FINEST:
            take(a, b)
            return
        middle = (a + b) / 2
        if b - a < PRECISION and tails.exceeds(cuts(middle), middle, error):
            take(middle, middle)
        search(a, middle)
        search(middle, b)

    search(points[0].difference, points[1].difference)
    return found


class _LowerLimits:
    """Of all states. Each is near the first difference that the state keeps.

    It is on the true limit's side of every `wanted` difference, so coverage is exact there.
    Elsewhere a step of the grid is searched only for the states that outlast the next one too.
    """

    def __init__(
        self, tails: Tails, error: float, wanted: Floats, workers: Workers, progress: Progress
    ) -> None:
        wanted = np.clip(-wanted if tails.mirror else wanted, -EDGE, EDGE)
        even = np.linspace(-EDGE, EDGE, GRID * (1 + (tails.horizon <= FEW)) + 1)
        grid = np.union1d(even[~np.isin(even.round(6), wanted.round(6))], wanted)
        exact, (first, second) = np.isin(grid, wanted), shares_of(progress, [1, 1])
        rough = PRECISION * sqrt(tails.horizon)  # about what that much difference adds to a score

        def at(x: int) -> _Critical:
            return _critical(tails, error, grid[x], grid[x], 0 if exact[x] else rough)

        points = list(workers.map(at, range(len(grid)), first))
        steps = [points[x - 1 : x + 2 - exact[x]] for x in range(1, len(grid))]
        more = workers.map(partial(_kept_between, tails, error), steps, second)
        self.tails, self.points = tails, sorted(chain(points, *more))
        middles = [(a.difference + b.difference) / 2 for a, b in pairwise(self.points)]
        self.limits = np.array([-1, *middles, 1])

    def of(self, block: Block, decision: Decision) -> Floats:
        part = parts_of([self.tails.group_of(block.nC + block.nD, decision)], [block])
        cuts = np.empty((len(self.points), len(block.sD)), np.int64)
        for point, out in zip(self.points, cuts, strict=True):
            staircase(part, *point, out)
        rejected, columns = np.minimum.accumulate(cuts).T, np.arange(len(block.sC))
        return np.array([self.limits[np.searchsorted(-row, -columns)] for row in rejected])


def all_intervals(
    design: Design, level: float, differences: Sequence[float], workers: Workers, progress: Progress
) -> Limits:
    """A function that gives the intervals of a block's states, as ending with a decision."""
    space, futile = Space(design, workers), design.stopping.futility is not None
    kinds = [(False, Decision.D), (True, Decision.D)] + [(False, Decision.FUTILE)] * futile
    error, wanted = (1 - level) / 2, np.array(differences, float)
    stages = shares_of(progress, [1] * len(kinds))
    lower, upper, *others = (
        _LowerLimits(_tails(space, *kind), error, wanted, workers, stage)
        for kind, stage in zip(kinds, stages, strict=True)
    )

    def limits(block: Block, decision: Decision) -> tuple[Floats, Floats]:
        low = (others[0] if decision is Decision.FUTILE else lower).of(block, decision)
        return low, -upper.of(mirrored(block), decision)[::-1, ::-1]

    return limits
