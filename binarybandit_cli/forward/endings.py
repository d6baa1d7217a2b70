"""The ways in which a trial ends: at a look, with subjects still unseen, or at its horizon."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints, groups
from ..design import BY_LAYER, FOR_EVER, PLANNED, Design
from ..evidence.best import block_decider
from ..evidence.decisions import Decision
from ..runtime.progress import Progress
from ..runtime.workers import Workers
from ..schedule import Stopping
from ..store.cohorts.shape import counts_on_c
from .blind import ProductPass
from .cohorts.passes import CohortPass
from .layer import Block, Layer, block_of, live_blocks
from .outcomes import Outcomes
from .passes import ForwardPass

PREPARING = {BY_LAYER: 0.55, FOR_EVER: 0.1}  # the share of a pass that bounds its indices

Window = tuple[slice, slice]


class Ending(NamedTuple):
    """Trials that end in one block of the states seen. After a stop, the rest get one arm."""

    block: Block
    decisions: Decision | NDArray[np.int8]  # one for all, or by state
    pending: Floats = np.ones(1)  # the law of the count on C among those enrolled but not seen
    variance: float = 0.0  # under drift, of the successes that are not seen, given that count

    @property
    def rest_on_d(self) -> bool:
        return self.decisions is Decision.D


class Histories(NamedTuple):
    """A block's matrices, each with its history and its window in the box that holds them all."""

    nD: int
    sC: Ints
    sD: Ints
    parts: list[tuple[int, Window, Floats]]

    def total(self, t: int) -> Block:
        mass = self.parts[0][2] if len(self.parts) == 1 else np.zeros((len(self.sD), len(self.sC)))
        for _, window, part in self.parts if len(self.parts) > 1 else ():
            mass[window] += part
        return Block(t - self.nD, self.nD, self.sC, self.sD, mass)


def needs_cohorts(design: Design) -> bool:
    """A design that ignores outcomes allocates alike under any schedule."""
    unaffected = design.schedule.immediate or design.ignores_outcomes
    return design.scoring.kind == PLANNED or not unaffected


def is_product(design: Design, drift: float = 0.0) -> bool:
    """Whether the last layer is all that is needed, and follows from the arms' sizes."""
    return design.ignores_outcomes and not (design.stopping.look or drift or needs_cohorts(design))


def pass_for(design: Design, outcomes: Outcomes, workers: Workers) -> ForwardPass | CohortPass:
    return (CohortPass if needs_cohorts(design) else ForwardPass)(design, outcomes, workers)


def histories_in(layer: Layer) -> Iterator[Histories]:
    matrices = np.array(live_blocks(layer), np.int64)
    for nD, some in groups(matrices % (layer.t + 1)):
        blocks = {x // (layer.t + 1): block_of(layer, x) for x in np.sort(matrices[some]).tolist()}
        r0, lo = min(x.sD[0] for x in blocks.values()), min(x.sC[0] for x in blocks.values())
        r1, hi = max(x.sD[-1] for x in blocks.values()), max(x.sC[-1] for x in blocks.values())
        parts = [
            (
                history,
                np.s_[x.sD[0] - r0 : x.sD[-1] + 1 - r0, x.sC[0] - lo : x.sC[-1] + 1 - lo],
                x.mass,
            )
            for history, x in blocks.items()
        ]
        yield Histories(nD, np.arange(lo, hi + 1), np.arange(r0, r1 + 1), parts)


class Course:
    """One forward pass, from analysis to analysis."""

    def __init__(self, design: Design, outcomes: Outcomes, workers: Workers) -> None:
        self.design, self.outcomes, self.workers = design, outcomes, workers
        kind = ProductPass if is_product(design, outcomes.drift) else pass_for
        self.horizon, self.forward = design.problem.horizon, kind(design, outcomes, workers)

    def analyses(self, progress: Progress) -> Iterator[Layer]:
        """The layer at each look, from which the caller takes the stops, and at the end."""
        share, done = PREPARING.get(self.design.scoring.memory, 0.0), [0.0, 0.0]

        def note(part: int, value: float) -> None:
            done[part] = value
            progress(done[1] + share * max(done[0] - done[1], 0))

        for layer in self.forward.layers(partial(note, 0)):
            note(1, (layer.t / self.horizon) ** (3.3 if self.outcomes.fixed else 4))
            if layer.t in self.design.stopping.look or layer.t == self.horizon:
                yield layer

    def endings(self, progress: Progress) -> Iterator[tuple[Layer, list[Ending]]]:
        """Those at each look, and then those at the horizon."""
        for layer in self.analyses(progress):
            yield layer, self.take_ended(layer, self.design.stopping)

    def take_ended(self, layer: Layer, stopping: Stopping) -> list[Ending]:
        if not stopping.decides:
            return [Ending(block_of(layer, nD), Decision.CONTINUE) for nD in live_blocks(layer)]
        at = (*stopping.look, self.horizon).index(layer.t)
        decider = block_decider(stopping, at, self.design.problem.priors, layer.t)

        def ended(block: Histories) -> list[Ending]:
            decisions = decider(block.nD, block.sC, block.sD)
            if layer.t == self.horizon:
                return [Ending(block.total(layer.t), decisions)]
            return list(self._take_stopped(layer.t, block, decisions)) if decisions.any() else []

        return [x for found in self.workers.map(ended, list(histories_in(layer))) for x in found]

    def _take_stopped(
        self, t: int, block: Histories, decisions: NDArray[np.int8]
    ) -> Iterator[Ending]:
        """Trials with the same count on C among their unseen subjects end alike."""
        schedule, enrolled = self.design.schedule, self.design.schedule.first_to_see(t)
        on_c = counts_on_c(block.parts[-1][0] + 1, schedule.cohort)
        for decision in Decision.C, Decision.D, Decision.FUTILE:
            stopped = decisions == decision.value
            masses: dict[int, Floats] = defaultdict(partial(np.zeros, decisions.shape))
            variances: dict[int, float] = defaultdict(float)
            for history, window, mass in block.parts if stopped.any() else ():
                if total := (taken := mass * stopped[window]).sum():
                    masses[on_c[history]][window] += taken
                    mass -= taken
                    if self.outcomes.drift and needs_cohorts(self.design):
                        variances[on_c[history]] += total * self._variance(t, block.nD, history)
            for count, mass in masses.items():
                pending, variance = (
                    1.0 * (np.arange(enrolled - t + 1) == count),
                    variances[count] / mass.sum(),
                )
                if not needs_cohorts(self.design):
                    pending, variance = self._blind_pending(t, block.nD, enrolled)
                if self.outcomes.drift:
                    rates = self.outcomes.rates_at(np.arange(enrolled, self.horizon))
                    variance += (rest := rates[decision is Decision.D]) @ (1 - rest)
                seen = Block(t - block.nD, block.nD, block.sC, block.sD, mass)
                yield Ending(seen, decision, pending, variance)

    def _variance(self, t: int, nD: int, history: int) -> float:
        """Of the successes in a history's cohorts."""
        assert isinstance(forward := self.forward, CohortPass)
        schedule, nC, total = self.design.schedule, t - nD, 0.0
        counts = np.unravel_index(history, (schedule.cohort + 1,) * schedule.unseen or (1,))
        for cohort, count in zip(
            forward.cohorts[t // schedule.cohort :][: schedule.unseen], counts, strict=False
        ):
            total, nC = total + forward.successes.variance(cohort, nC, int(count)), nC + int(count)
        return total

    def _blind_pending(self, t: int, nD: int, enrolled: int) -> tuple[Floats, float]:
        """For a design that ignores outcomes: the law of the unseen on C, and their variance."""
        law, variance = np.ones(1), 0.0
        for subject in range(t, enrolled):
            nC = t - nD + (counts := np.flatnonzero(law))
            seen, to_c = np.zeros((len(nC), 4), int), np.zeros(len(law))
            to_c[counts] = (
                law[counts] * self.design.chances(seen, np.stack([nC, subject - nC], 1))[:, 0]
            )
            pC, pD = self.outcomes.rates_at(subject)
            variance += to_c.sum() * pC * (1 - pC) + (1 - to_c.sum()) * pD * (1 - pD)
            law = np.append(law - to_c, 0) + np.append(0, to_c)
        return law, variance
