"""Where a batch of runs stands, as Python sees it between the kernel's calls."""

from typing import NamedTuple

import numpy as np

from ..arrays import Floats, Ints
from ..designs.batch import Batch
from ..evidence.decisions import SLACK
from ..runtime.simd import aligned_zeros
from .rounds import Tally, World


def keeps_totals(cohort: int, arms: int) -> bool:
    """Pending outcomes wait in whichever form is smaller, so a cohort's size costs no memory."""
    return cohort > 8 * arms


def new_tally(world: World, batch: Batch, means: Floats, kept: int, stops: bool) -> Tally:
    """`means` has a row for each run."""
    runs, cells, pending = batch.runs, len(batch.s), world.lag + world.cohort
    by_cohort = keeps_totals(world.cohort, batch.arms)
    log = np.zeros((max(1 if by_cohort else pending, kept), runs), np.int16)
    totals = np.zeros((by_cohort * pending // world.cohort, 2, cells))
    regret, given = np.zeros((1 + len(world.marks), runs)), np.full(runs * stops, -1)
    draws, won = aligned_zeros(batch.lanes), aligned_zeros(cells)
    rates, best = np.zeros((batch.arms, batch.lanes)), means.max(axis=1)
    rates[:, :runs] = means.T
    return Tally(draws, log, totals, given, won, rates.ravel(), best, regret[0], regret[1:])


class Position(NamedTuple):
    """Its counts have a row for each run."""

    batch: Batch
    tally: Tally

    def by_run(self, cells: Floats) -> Floats:
        """A view, with a column for each arm."""
        return cells.reshape(self.batch.arms, -1)[:, : self.batch.runs].T

    def _states(self, s: Floats, f: Floats) -> Ints:
        counts = np.stack([self.by_run(s), self.by_run(f)], axis=2)
        return counts.reshape(self.batch.runs, -1).astype(int)

    @property
    def seen(self) -> Ints:
        return self._states(self.batch.s, self.batch.f)

    @property
    def complete(self) -> Ints:
        """The states once every pending outcome is known."""
        return self._states(self.tally.won, self.batch.n - self.tally.won)

    @property
    def allocated(self) -> Ints:
        return self.by_run(self.batch.n).astype(int)

    @property
    def means(self) -> Floats:
        return self.by_run(self.tally.means)

    def found_best(self, scores: Floats) -> Floats:
        """Whether the arm with the highest score is a best one. Arms that tie share the run."""
        top = scores >= scores.max(axis=1, keepdims=True) * SLACK
        return np.asarray((top & (self.means == self.tally.best[:, None])).sum(1) / top.sum(1))
