"""Repeat an allocation by coins or permuted blocks, with no step for each subject.

Blocks are independent, and those with the same counts of outcomes have one law of the counts on C.
So the sum over each kind of block is drawn at once, from a power of that law's Fourier transform.
With more arms that law has too many dimensions, and the blocks are dealt to one arm at a time.
"""

from collections import defaultdict
from math import sqrt
from typing import NamedTuple

import numpy as np
from scipy.fft import irfft2, next_fast_len, rfft2
from scipy.special import gammaln, softmax

from ..arrays import Floats, Ints
from ..design import Design, Split
from ..designs.named import NamedDesign
from ..runtime.progress import Progress
from ..runtime.workers import Workers

PART = 4096  # repeats for a thread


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


class Deal(NamedTuple):
    """Blocks, as in a `Shuffle`, that are shared among more than two arms."""

    arms: int
    kinds: Ints
    copies: Ints

    def states(
        self, runs: int, rng: np.random.Generator, workers: Workers, progress: Progress
    ) -> Ints:
        size, unknown = self.kinds.sum(axis=1).max(), self.kinds[:, 2].max()
        hands = size // self.arms * (1 + min(unknown, size // self.arms))
        deal = self._by_kind if size * (1 + unknown) * hands < self.copies.sum() else self._by_block
        sizes = np.diff([*range(0, runs, PART), runs])
        jobs = list(zip(sizes, rng.spawn(len(sizes)), strict=True))
        return np.vstack(list(workers.map(lambda job: deal(*job), jobs, progress)))

    def _by_block(self, runs: int, rng: np.random.Generator) -> Ints:
        states = np.zeros((self.arms, 2, runs), np.int64)
        for s, f, u in np.repeat(self.kinds, self.copies, axis=0).tolist():
            places = (s + f + u) // self.arms
            for counts in states:
                won = rng.hypergeometric(s, f + u, places, runs)
                lost = rng.hypergeometric(f, u, places - won) if np.any(u) else places - won
                counts += won, lost
                s, f, u = s - won, f - lost, u - (places - won - lost)
        return states.reshape(-1, runs).T

    def _by_kind(self, runs: int, rng: np.random.Generator) -> Ints:
        """Blocks with the same counts left are one pile, whose height varies by repeat."""
        states = np.zeros((runs, self.arms, 2), np.int64)
        piles = {tuple(x): np.full(runs, n) for x, n in zip(self.kinds, self.copies, strict=True)}
        for arm in range(self.arms):
            dealt, piles = piles, defaultdict(lambda: np.zeros(runs, np.int64))
            for kind, heights in dealt.items():
                hands, law = _hands(kind, sum(kind) // (self.arms - arm))
                times = rng.multinomial(heights, law)
                states[:, arm] += times @ hands[:, :2]
                for left, blocks in zip(kind - hands, times.T, strict=True):
                    piles[tuple(left)] += blocks
        return states.reshape(runs, -1)


def _hands(kind: tuple[int, ...], places: int) -> tuple[Ints, Floats]:
    """The counts that so many of a block's subjects may have, and their law."""
    s, f = np.indices((places + 1, places + 1)).reshape(2, -1)
    hands = np.column_stack([s, f, places - s - f])
    hands = hands[((hands >= 0) & (hands <= kind)).all(axis=1)]
    logs = sum(map(_log_ways, kind, hands.T))
    return hands, softmax(logs)


def shuffle_of(design: Design, outcomes: Ints) -> Shuffle | Deal | None:
    """If the design is made of coins or blocks. A burn-in is blocks with a place for each arm."""
    scoring, subjects, arms = design.scoring, len(outcomes), len(design.problem.priors)
    split = design.entry.split if isinstance(design, NamedDesign) else None
    paired = arms * min(scoring.burn_in, -(-subjects // arms))
    edges = np.arange(0, paired + 1, arms)
    coins = split is Split.COINS or 0.5 in (
        scoring.clip,
        scoring.epsilon / 2,
        design.problem.randomize,
    )
    if split is Split.EVEN and not scoring.floored:
        size = int(scoring.settings.size) or arms
        edges = np.union1d(edges, np.arange(paired + -paired % size, subjects + size, size))
    elif scoring.control or not (coins and arms == 2 or paired >= subjects):
        return None
    so_far = np.zeros((subjects + 1, 3), np.int64)
    so_far[1:] = (np.minimum(outcomes, 2)[:, None] == np.arange(3)).cumsum(axis=0)
    at_edges = so_far[np.minimum(edges, subjects)]
    blocks = np.diff(at_edges, axis=0)
    blocks[:, 2] = np.diff(edges) - blocks[:, :2].sum(axis=1)  # with the places never filled
    kinds, copies = np.unique(blocks, axis=0, return_counts=True)
    if arms > 2:
        return Deal(arms, kinds, copies)
    return Shuffle(so_far[-1] - at_edges[-1], kinds, copies)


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
