"""The exact interval for θD − θC: the span of the differences that neither one-sided test rejects.

The upper limit is the lower one of the mirrored trial. Futility may be overruled, so each limit
takes the safe view of it: the upper one counts those stops, and the lower one does not.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import pairwise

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
GRID = 400  # steps from -1 to 1, for the intervals of all states at once

Limits = Callable[[Block, Decision], tuple[Floats, Floats]]


def _tails(space: Space, mirror: bool, decision: Decision) -> Tails:
    return Tails(space.obeying if mirror or decision is Decision.FUTILE else space.ignoring, mirror)


def _lowest_kept(tails: Tails, state: State, decision: Decision, error: float) -> float:
    """A p-value jumps as states enter and leave its tail, so bisection alone could miss one.

    A range is passed over only if the states in the tail at either end are together too unlikely.
    """
    sC, fC, sD, fD = state
    own = (sC + fC, sD + fD, fC, fD) if tails.mirror else (sC + fC, sD + fD, sC, sD)
    group = tails.group_of(sum(state), decision)

    @cache
    def cuts(difference: float) -> Ints:
        least = score(*own, difference)
        return tails.cuts(difference, group, least - TIE * (1 + abs(least)))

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


def _critical(tails: Tails, error: float, job: tuple[float, float]) -> tuple[int, float]:
    """The group, and the score in it, down to which a difference is rejected."""
    (difference, precision), group = job, 0
    while group < tails.parts["group"].max():
        if tails.exceeds(tails.cuts(difference, group, -np.inf), difference, error):
            break
        group += 1
    kept, rejected, verdicts = -64.0, 64.0, dict[int, bool]()
    while rejected - kept > precision:
        cuts = tails.cuts(difference, group, middle := (kept + rejected) / 2 + TIE / 3)
        if (size := int(cuts.sum())) not in verdicts:
            verdicts[size] = tails.exceeds(cuts, difference, error)
        kept, rejected = (middle, rejected) if verdicts[size] else (kept, middle)
    return group, np.inf if rejected == 64 else rejected + TIE


class _LowerLimits:
    """Of all states. Each is halfway to the first difference on a grid that the state keeps."""

    def __init__(
        self, tails: Tails, error: float, wanted: Floats, workers: Workers, progress: Progress
    ) -> None:
        wanted = np.clip(-wanted if tails.mirror else wanted, -EDGE, EDGE)
        self.tails, self.grid = tails, np.union1d(np.linspace(-EDGE, EDGE, GRID + 1), wanted)
        jobs = list(zip(self.grid, np.where(np.isin(self.grid, wanted), TIE, 2e-3), strict=True))
        self.critical = list(workers.map(partial(_critical, tails, error), jobs, progress))
        self.limits = np.concatenate([[-1], (self.grid[:-1] + self.grid[1:]) / 2, [1]])

    def of(self, block: Block, decision: Decision) -> Floats:
        part = parts_of([self.tails.group_of(block.nC + block.nD, decision)], [block])
        cuts = np.empty((len(self.grid), len(block.sD)), np.int64)
        for difference, critical, out in zip(self.grid, self.critical, cuts, strict=True):
            staircase(part, difference, *critical, out)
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
