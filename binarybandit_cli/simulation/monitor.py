"""Make the looks of a batch of runs, stop those that should, and tell how each ended."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from ..arrays import Floats, Ints
from ..design import Design
from ..evidence.best import best_among, compiled_tail
from ..evidence.decisions import Decision, decisions_in, winners, z_in
from ..inference.tests import P_SLACK, fisher_accepts
from ..runtime.jit import kernel
from .position import Position


def endings_of(design: Design, tests: bool) -> list[str]:
    """The fields that are means over how runs end. One that has several values is repeated."""
    stopping, arms = design.stopping, len(design.problem.priors)
    decisions = (
        ["reject_for_d", "reject_for_c", "prob_futile"] if arms == 2 else ["prob_decide"] * arms
    )
    return [
        *["subjects_mean", *decisions] * stopping.decides,
        *["prob_stop"] * len(stopping.look),
        *["prob_decide_wrong"] * bool(stopping.stop_if_best),
        *["prob_under_minimum"] * bool(design.problem.min_per_arm),
        *["reject_z", "reject_fisher"] * tests,
    ]


@kernel
def _fisher(states: Ints, test: tuple[float, bool], work: Floats, out: Floats) -> None:
    for run in range(len(out)):
        sC, fC, sD, fD = states[run, 0], states[run, 1], states[run, 2], states[run, 3]
        first, last = fisher_accepts(sC + fC, sD + fD, sC + sD, test, work)
        out[run] = not first <= sC <= last


class Monitor:
    def __init__(self, design: Design, looks: dict[int, int], runs: int) -> None:
        self.design, self.looks = design, looks
        self.subjects = np.full(runs, design.problem.horizon)  # enrolled
        self.arms = len(design.problem.priors)
        self.chosen = np.full(runs, -1)  # the arm that it has decided for, or C if it is futile
        self.futile = np.zeros(runs, bool)
        self.states = np.zeros((runs, 2 * self.arms), int)  # at the latest analysis

    def watch(self, subjects: int, position: Position) -> None:
        """Make any look that is due."""
        if subjects in self.looks:
            stopped = self._analyse(self.looks[subjects], position.seen)
            self.subjects[stopped] = subjects
            position.tally.given[stopped] = self.chosen[stopped]

    def _analyse(self, at: int, states: Ints) -> NDArray[np.intp]:
        """The runs that decide now."""
        live = np.flatnonzero(self.chosen < 0)
        self.states[live] = states = states[live]
        stopping, priors = self.design.stopping, self.design.problem.priors
        if stopping.decides and self.arms > 2:
            self.chosen[live] = winners(stopping, best_among(priors, states))
        elif stopping.decides:
            decisions = decisions_in(stopping, at, priors, states, compiled_tail)
            self.chosen[live] = np.where(decisions, decisions == Decision.D, -1)
            self.futile[live] = decisions == Decision.FUTILE
        return live[self.chosen[live] >= 0]

    def _tests(self) -> list[Any]:
        stopping, z = self.design.stopping, z_in(self.states)
        critical = -ndtri(stopping.alpha * P_SLACK / (1 if stopping.one_sided else 2))
        by_fisher, work = np.empty(len(z)), np.empty(self.design.problem.horizon + 1)
        _fisher(self.states, (stopping.alpha, stopping.one_sided), work, by_fisher)
        return [(z if stopping.one_sided else abs(z)) >= critical, by_fisher]

    def endings(self, position: Position, tests: bool) -> list[Any]:
        """At the horizon: a value by run for each of `endings_of`."""
        stopping, problem, rows = self.design.stopping, self.design.problem, list[Any]()
        if stopping.decides or tests:
            self._analyse(len(self.looks), position.complete)
        if stopping.decides:
            rows.append(self.subjects)
            decided = [(self.chosen == arm) & ~self.futile for arm in range(self.arms)]
            rows += [*decided[::-1], self.futile] if self.arms == 2 else decided
            rows += [self.subjects == subjects for subjects in self.looks]
            if stopping.stop_if_best:
                worse = position.tally.best > position.means.T
                rows.append((worse & decided).any(axis=0))
        if problem.min_per_arm:
            short = position.allocated.min(axis=1) < problem.min_per_arm
            rows.append(short & (self.subjects == problem.horizon))
        return rows + self._tests() if tests else rows

    def picks(self, position: Position) -> Floats:
        """After `endings`: scores whose highest is the arm decided for, or else the best guess."""
        posteriors = position.complete + np.ravel(self.design.problem.priors)
        a, b = posteriors[:, ::2], posteriors[:, 1::2]
        return np.asarray(a / (a + b) + (self.chosen[:, None] == np.arange(self.arms)))
