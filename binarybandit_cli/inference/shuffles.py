"""Repeat an allocation by coins or permuted blocks, with no step for each subject.

Blocks are independent, and those with the same counts of outcomes have one law of the counts on C.
So the sum over each kind of block is drawn at once, from a power of that law's Fourier transform.
"""

from math import sqrt
from typing import NamedTuple

import numpy as np
from scipy.fft import irfft2, next_fast_len, rfft2
from scipy.special import gammaln

from ..arrays import Floats, Ints
from ..design import Design, Split
from ..designs.named import NamedDesign
from ..runtime.progress import Progress
from ..runtime.workers import Workers


class Shuffle(NamedTuple):
    """Counts are of successes, failures and unknown outcomes."""

    tossed: Ints  # the counts among subjects who each have a coin
    kinds: Ints  # the counts in a block, half of which goes to C: a row for each kind
    copies: Ints  # the blocks of each kind

    def states(
        self, runs: int, rng: np.random.Generator, workers: Workers, progress: Progress
    ) -> Ints:
        on_c = rng.binomial(self.tossed[:2], 0.5, (runs, 2))
        jobs = list(zip(self.kinds, self.copies, rng.spawn(len(self.kinds)), strict=True))
        for counts in workers.map(lambda job: _on_c(*job, runs), jobs, progress):
            on_c += counts
        return np.hstack([on_c, (self.tossed + self.copies @ self.kinds)[:2] - on_c])


def shuffle_of(design: Design, outcomes: Ints) -> Shuffle | None:
    """If the design is made of coins or blocks. A burn-in is blocks of two."""
    scoring, subjects = design.scoring, len(outcomes)
    split = design.entry.split if isinstance(design, NamedDesign) else None
    paired = 2 * min(scoring.burn_in, (subjects + 1) // 2)
    edges = np.arange(0, paired + 1, 2)
    if split is Split.EVEN and not scoring.clip:
        size = int(scoring.settings.size) or 2
        edges = np.union1d(edges, np.arange(paired + -paired % size, subjects + size, size))
    elif not (
        split is Split.COINS
        or 0.5 in (scoring.clip, scoring.epsilon / 2, design.problem.randomize)
        or paired >= subjects
    ):
        return None
    so_far = np.zeros((subjects + 1, 3), np.int64)
    so_far[1:] = (np.minimum(outcomes, 2)[:, None] == np.arange(3)).cumsum(axis=0)
    at_edges = so_far[np.minimum(edges, subjects)]
    blocks = np.diff(at_edges, axis=0)
    blocks[:, 2] = np.diff(edges) - blocks[:, :2].sum(axis=1)  # with the places never filled
    return Shuffle(so_far[-1] - at_edges[-1], *np.unique(blocks, axis=0, return_counts=True))


def _likely(subjects: int) -> Ints:
    """How many of them may be on C. By Hoeffding's bound, the rest have a chance under 3e-14."""
    least = max(int(subjects / 2 - 4 * sqrt(subjects)), 0)
    return np.arange(least, subjects - least + 1)


def _log_ways(n: int, k: Ints) -> Floats:
    """Less ln n!."""
    return np.asarray(-gammaln(k + 1) - gammaln(n - k + 1))


def _on_c(kind: Ints, copies: int, rng: np.random.Generator, runs: int) -> Ints:
    """Draws of the successes and failures on C, in so many blocks of a kind."""
    (s, f, u), half = kind, kind.sum() // 2
    sC, uC = _likely(s)[:, None], _likely(u)
    logs = _log_ways(s, sC) + _log_ways(u, uC) + _log_ways(f, half - sC - uC)
    law = np.exp(logs - logs.max())
    sums = _likely(copies * s), _likely(copies * u)
    shape = [next_fast_len(len(x), real=True) for x in sums]
    law = np.maximum(irfft2(rfft2(law / law.sum(), shape) ** copies, shape), 0)
    law = np.roll(law, (copies * sC[0, 0] - sums[0][0], copies * uC[0] - sums[1][0]), (0, 1))
    cells = np.repeat(np.arange(law.size), rng.multinomial(runs, law.ravel() / law.sum()))
    rows, columns = np.divmod(rng.permutation(cells), shape[1])
    sC, uC = sums[0][0] + rows, sums[1][0] + columns
    return np.stack([sC, copies * half - sC - uC], axis=1)
