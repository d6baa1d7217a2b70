"""Scores that rank two arms as their Gittins or Whittle indices do.

A lower bound serves for an index, unless its bounds overlap those of a state of the other arm.
"""

import numpy as np

from ..designs.brackets import bounds_of
from ..designs.compiled import recall
from ..designs.rules import TIE
from ..model import MODEST_PRIOR
from ..runtime.jit import step
from ..runtime.linked import Linked
from .chooser import Chooser, Range, RowScratch, arm_of, examples, trial_of


@step
def sharpen(
    chooser: Chooser, rows: RowScratch, level: int, arm: int, n: Range, ranges: tuple[Range, Range]
) -> None:
    """Find those of an arm's indices that its bounds cannot rank."""
    low, high, (first, end) = rows.scores[1 - arm, level], rows.bounds[1 - arm], ranges[1 - arm]
    up_to, from_on, most, least = rows.bounds[2], rows.bounds[3], -np.inf, np.inf
    for i in range(end - first):  # of the rival: the highest bound up to each s, the lowest from it
        left, right = np.uint64(first + i), np.uint64(end - 1 - i)
        most, least = max(most, high[left]), min(least, low[right])
        up_to[left], from_on[right] = most, least
    low, high, rival = rows.scores[arm, level], rows.bounds[arm], first
    trial, prior = trial_of(chooser, rows, n[0] + n[1]), arm % len(chooser.brackets.codes)
    for at in range(ranges[arm][0], ranges[arm][1]):
        s = np.uint64(at)
        if high[s] < least or low[s] > most:
            continue
        while up_to[np.uint64(rival)] < low[s]:
            rival += 1
        while rival > first and up_to[np.uint64(rival - 1)] >= low[s]:
            rival -= 1
        if from_on[np.uint64(rival)] <= high[s]:
            recall(chooser.rule, prior, arm_of(chooser, arm, n[arm], at), trial, low[at:])
            high[s] = low[s] + 2 * TIE


def _rank(
    chooser: Chooser, rows: RowScratch, level: int, n: Range, ranges: tuple[Range, Range]
) -> None:
    """Score the successes in these ranges, with n outcomes on each arm."""
    brackets, (a, b), t = chooser.brackets, chooser.priors[0], n[0] + n[1]
    alike = len(brackets.codes) == 1 and n[0] == n[1] and a + b < MODEST_PRIOR
    for arm in range(2):
        low, high, prior = rows.scores[arm, level], rows.bounds[arm], arm % len(brackets.codes)
        for s in range(ranges[arm][0], ranges[arm][1]):
            low[np.uint64(s)], high[np.uint64(s)] = bounds_of(brackets, prior, t, n[arm], s)
        for s in range(ranges[arm][0], ranges[arm][1] if alike else 0):
            low[s] = (a + s) / (a + b + n[arm])  # the means rank them, and spare every tie
    if alike:
        return
    major = int(n[1] > n[0])  # whose bounds are the wider
    for arm in major, 1 - major:
        sharpen(chooser, rows, level, arm, n, ranges)


RANKING = Linked([_rank], lambda: (*examples(), 0, (0, 0), ((0, 0), (0, 0))))
rank = RANKING.call
