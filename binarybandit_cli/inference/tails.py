"""One-sided unconditional tests of a difference in rates, θD − θC, against a larger one.

The ways to end come in *groups*, from most in D's favour to least: its stops from first to last,
the horizon, and the other stops from last to first. Within a group the score decides. It falls as
sC rises, so a tail is given by its *cuts*: how many states it takes from the start of each row.
"""

from collections.abc import Iterator
from math import exp, log, sqrt

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints, record
from ..evidence.decisions import Decision
from ..forward.layer import Block
from ..runtime.jit import kernel, step
from .score import score
from .space import Stages
from .tests import log_factorials

#: A block: its first sC and sD, its shape, and where its reach and its cuts start.
PART = record("group nC nD sC sD rows columns start first")
NEGLIGIBLE = 1e-11  # a reach
FAINT = 1e-8  # a binomial probability, against that of the mode
Parts = NDArray[np.void]


def mirrored(block: Block) -> Block:
    """With successes and failures exchanged, which turns every difference round."""
    nC, nD, sC, sD, mass = block
    return Block(nC, nD, nC - sC[::-1], nD - sD[::-1], mass[::-1, ::-1])


def parts_of(groups: list[int], blocks: list[Block]) -> Parts:
    rows, columns = np.array([x.mass.shape for x in blocks]).T
    starts, firsts = (np.cumsum(x) - x for x in (rows * columns, rows))
    heads = [(x.nC, x.nD, x.sC[0], x.sD[0]) for x in blocks]
    table = np.column_stack([groups, heads, rows, columns, starts, firsts])
    return np.array(list(map(tuple, table.tolist())), PART)


@kernel
def staircase(parts: Parts, difference: float, group: int, least: float, cuts: Ints) -> None:
    """The tail of the earlier groups, and of the states in this one that score at least so much."""
    for x in parts:
        cut = x["columns"] if x["group"] < group else 0
        for row in range(x["rows"]):
            while x["group"] == group and cut < x["columns"]:
                if score(x["nC"], x["nD"], x["sC"] + cut, x["sD"] + row, difference) < least:
                    break
                cut += 1
            cuts[x["first"] + row] = cut


@kernel
def _least_score(parts: Parts, cuts: Ints, difference: float) -> float:
    """Within some cuts. It is at a corner of their staircase."""
    least = 1e300
    for x in parts:
        before = 0
        for row in range(x["rows"]):
            cut = cuts[x["first"] + row]
            if cut > before:
                corner = score(x["nC"], x["nD"], x["sC"] + cut - 1, x["sD"] + row, difference)
                least, before = min(least, corner), cut
    return least


@step
def _binomial(n: int, rate: float, f: Floats, out: Floats) -> tuple[int, int]:
    """Fill in the probabilities that matter, and return their range."""
    rate = min(max(rate, 1e-14), 1 - 1e-14)
    lo = hi = min(int((n + 1) * rate), n)
    top = exp(f[n] - f[lo] - f[n - lo] + lo * log(rate) + (n - lo) * log(1 - rate))
    out[lo], left, right, odds = top, top, top, rate / (1 - rate)
    while lo > 0 and left > FAINT * top:
        left *= lo / ((n - lo + 1) * odds)
        out[lo - 1], lo = left, lo - 1
    while hi < n and right > FAINT * top:
        right *= (n - hi) * odds / (hi + 1)
        out[hi + 1], hi = right, hi + 1
    return lo, hi + 1


@step
def _chance_in(
    x: np.void, reach: Floats, cuts: Ints, rates: tuple[float, float], f: Floats, work: Floats
) -> float:
    by_c, by_d, sums = work[0], work[1], work[2]
    sC, sD, total = x["sC"], x["sD"], 0.0
    lo, hi = _binomial(x["nC"], rates[0], f, by_c)
    r0, r1 = _binomial(x["nD"], rates[1], f, by_d)
    first = max(lo, sC)
    sums[: max(hi - first, 0)] = 0
    for row in range(max(r0 - sD, 0), min(r1 - sD, x["rows"])):
        cells, weight = reach[x["start"] + row * x["columns"] + first - sC :], by_d[sD + row]
        for at in range(min(hi, sC + cuts[x["first"] + row]) - first):
            sums[np.uint64(at)] += weight * cells[np.uint64(at)]
    for at in range(hi - first):
        total += sums[at] * by_c[first + at]
    return total


@kernel
def _add_chances(
    space: tuple[Parts, Floats, Floats],
    cuts: Ints,
    line: tuple[Floats, float],
    work: Floats,
    out: Floats,
) -> None:
    """Of the tail, at some θC and a difference. A block is done for all while it is cached."""
    (parts, reach, f), (c, difference) = space, line
    for x in parts:
        if cuts[x["first"] + x["rows"] - 1]:
            for point in range(len(out)):
                rates = c[point], c[point] + difference
                out[point] += _chance_in(x, reach, cuts, rates, f, work)


class Tails:
    """If `mirror`, of the trial with successes and failures exchanged."""

    def __init__(self, stages: Stages, mirror: bool) -> None:
        self.analyses, self.mirror, self.horizon = list(stages), mirror, max(stages)
        groups, blocks = map(list, zip(*self._grouped(stages), strict=True))
        self.parts = parts_of(groups, blocks)
        self._reach = np.empty(sum(x.mass.size for x in blocks))
        for start, block in zip(self.parts["start"], blocks, strict=True):
            self._reach[start:][: block.mass.size].reshape(block.mass.shape)[:] = block.mass
        self._rows, self._f = int(self.parts["rows"].sum()), log_factorials(self.horizon)
        self._places = np.linspace(0, 1, 12 + int(6 * sqrt(self.horizon)))
        self._worst = 0.5  # the place, from 0 to 1, of the rates that last kept a difference

    def group_of(self, t: int, decision: Decision) -> int:
        at, last = self.analyses.index(t), 2 * len(self.analyses) - 2
        return at if (decision is Decision.D) != self.mirror else last - at

    def _grouped(self, stages: Stages) -> Iterator[tuple[int, Block]]:
        for t, stage in stages.items():
            for block, decisions in stage:
                ways = {Decision.D: block.mass}
                if t < self.horizon:
                    for_d = decisions == Decision.D.value
                    ways = {Decision.D: for_d, Decision.C: (decisions > 0) & ~for_d}
                    ways = {way: block.mass * chosen for way, chosen in ways.items()}
                for way, reach in ways.items():
                    rows, cells = (np.flatnonzero(reach.max(x) > NEGLIGIBLE) for x in (1, 0))
                    if len(rows):
                        r, c = slice(rows[0], rows[-1] + 1), slice(cells[0], cells[-1] + 1)
                        kept = Block(block.nC, block.nD, block.sC[c], block.sD[r], reach[r, c])
                        yield self.group_of(t, way), mirrored(kept) if self.mirror else kept

    def cuts(self, difference: float, group: int, least: float) -> Ints:
        staircase(self.parts, difference, group, least, cuts := np.empty(self._rows, np.int64))
        return cuts

    def last_of(self, cuts: Ints, difference: float) -> tuple[int, float]:
        """The group and score of the least extreme state within some cuts."""
        parts = self.parts[cuts[self.parts["first"] + self.parts["rows"] - 1] > 0]
        group = int(parts["group"].max(initial=0))
        return group, _least_score(parts[parts["group"] == group], cuts, difference)

    def _chances(self, cuts: Ints, difference: float, places: Floats) -> Floats:
        """Evenly spread places crowd towards the rates 0 and 1, where laws change fastest."""
        c = max(-difference, 0) + (1 - abs(difference)) * np.sin(places * np.pi / 2) ** 2
        out, work = np.zeros(len(c)), np.empty((3, self.horizon + 1))
        space = self.parts, self._reach, self._f
        _add_chances(space, cuts, (c, float(difference)), work, out)
        return out

    def exceeds(self, cuts: Ints, difference: float, level: float) -> bool:
        """Whether any θC gives the tail more than this chance. Near misses get a closer look."""
        if self._chances(cuts, difference, np.array([self._worst]))[0] > level:
            return True
        places, spacing = self._places, self._places[1]
        for margin in 0.8, 0.99, 0.9995, 1.0:
            chances = self._chances(cuts, difference, places)
            if chances[top := chances.argmax()] > level:
                self._worst = places[top]
                return True
            if chances[top] <= margin * level:
                break
            around = np.concatenate([[0], chances, [0]])
            peaks = np.flatnonzero(chances >= np.maximum(around[:-2], around[2:]))
            peaks = peaks[chances[peaks] > margin * level]
            spacing /= 4
            places = np.unique(np.clip(places[peaks, None] + spacing * np.arange(-3, 4), 0, 1))
        return False
