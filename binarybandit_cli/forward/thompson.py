"""Thompson's chances in all the levels of a stack, from P(best) in the last.

A posterior probability is the mean of what it will be after one more subject on C. That mean has
no negative term, so it is as precise in the tails as the last level is.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats
from ..design import Scoring
from ..designs.compiled import mixed_and_clipped
from ..evidence.best import LOGS, Pair, best_row, leaning
from ..runtime.jit import step
from ..runtime.linked import Linked
from ..runtime.simd import LANES, columns_for, fused, load, load_from, store
from .chooser import Range

PLACES = np.arange(float(LANES))


class Levels(NamedTuple):
    """The rows with one nD and sD, and with nC + level outcomes on C."""

    nC: int
    nD: int
    sD: int
    levels: Range
    columns: Range  # in which chances are wanted
    cells: Range  # of the last level: all that matter to them. Rounding follows these alone


@step
def average_back(table: Floats, prior: Pair, stack: Levels) -> None:
    (a, b), (first, stop), (lo, hi) = prior, stack.levels, stack.columns
    for level in range(stop - 2, first - 1, -1):
        row, later, n = table[np.uint64(level)], table[np.uint64(level + 1)], stack.nC + level
        end = min(hi, columns_for(n + 2))
        scale, s = 1 / (a + b + n), load(PLACES, 0) + LANES * lo
        later[np.uint64(LANES * end)] = 0.0
        for j in range(lo, end):
            won, lost = load_from(later, LANES * j + 1), load(later, j)
            store(row, j, scale * fused(a + s, won, (b + (n - s)) * lost))
            s = s + LANES


def _tabulate(
    logs: NDArray[np.void],
    priors: tuple[Pair, Pair],
    scoring: Scoring,
    stack: Levels,
    tables: Floats,
) -> None:
    """Leave C's chances in tables[0], by level. Cells with no probability are merely finite."""
    (nC, nD, sD, (first, stop), (lo, hi), (start, end)) = stack
    n, ahead, behind = nC + stop - 1, tables[0, stop - 1], tables[1, stop - 1]
    end, power = min(end, n + 1), scoring.settings.power
    best_row(logs, priors, (start, n - start, sD, nD - sD), end, power, ahead, behind)
    for side in range(1 if power == 1 else 2):
        for s in range(end, LANES * hi):
            tables[side, stop - 1, np.uint64(s)] = 0.5
        average_back(tables[side], priors[0], stack)
    for level in range(first, stop if power != 1 or scoring.clip or scoring.control else 0):
        ahead, behind = tables[0, np.uint64(level)], tables[1, np.uint64(level)]
        for j in range(lo, min(hi, columns_for(nC + level + 1))):
            share = leaning(load(ahead, j), load(behind, j), power)
            store(ahead, j, mixed_and_clipped(scoring, share))


def _example() -> tuple[object, ...]:
    stack, pair = Levels(0, 0, 0, (0, 0), (0, 0), (0, 0)), (0.0, 0.0)
    return np.empty(0, LOGS), (pair, pair), Scoring(), stack, np.empty((0, 0, 0))


THOMPSONS = Linked([_tabulate], _example)
tabulate_thompson = THOMPSONS.call
