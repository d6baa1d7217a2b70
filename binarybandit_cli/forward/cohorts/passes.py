"""Schedule the pass: cohorts from the first to the last, with runs of blocks across threads."""

import threading
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ...arrays import Floats, Ints, groups
from ...design import STORED, Design
from ...runtime.progress import Progress, unwatched
from ...runtime.simd import LANES, aligned_zeros
from ...runtime.workers import Workers
from ...schedule import Cohort
from ...store.cohorts.plans import PlannedDesign, laws_of
from ...store.cohorts.shape import counts_on_c
from ...store.strips.minimum import cannot_wait
from ..chooser import Chooser, new_rows
from ..layer import BOX, NONE, Layer, asked_in, columns_in, first_layer
from ..outcomes import Outcomes
from ..stages import stages_of
from .divide import Plans, Rule, push_plans, push_rule
from .spread import Intake, Masses, Scratch, bound_targets, new_scratch, trim
from .successes import Successes

TASK_TERMS, MOST_RUNS = 1e7, 64

Push = Callable[[Intake, tuple[Masses, Masses], Ints], None]


class CohortPass:
    def __init__(self, design: Design, outcomes: Outcomes, workers: Workers) -> None:
        self.design, self.outcomes, self.workers = design, outcomes, workers
        self.horizon, self._local = design.problem.horizon, threading.local()
        self.cohorts = design.schedule.cohorts(self.horizon)
        self.successes = Successes(design, outcomes)

    def layers(self, preparing: Progress = unwatched) -> Iterator[Layer]:
        """The layer after each cohort. The pass goes on from whatever it then holds."""
        source = Masses(layer := first_layer(), layer.boxes.copy())
        for cohort, push_from in zip(self.cohorts[:-1], self._pushes(preparing), strict=False):
            matrices, target = np.flatnonzero(source.live["r1"]), self._target(cohort, source)
            if len(matrices):
                push = partial(
                    push_from(source.layer), self._intake(cohort, matrices), (source, target)
                )
                for tasks in self._rounds(cohort, source, matrices):
                    self.workers.run(push, tasks)
            touched = np.flatnonzero(target.live["r1"])
            parts = np.array_split(touched, min(1 + len(target.layer.cells) // 2**20, MOST_RUNS))
            self.workers.run(partial(trim, target, cut=self.outcomes.cut), parts)
            target.layer.boxes[target.live["r1"] == 0] = 0
            source = target
            yield source.layer

    def _target(self, cohort: Cohort, source: Masses) -> Masses:
        t = cohort.seen + cohort.revealed
        live = np.full(cohort.next_histories * (t + 1), np.array((0, NONE, 0, NONE, 0), BOX))
        bound_targets(cohort, source.live, boxes := live.copy())
        boxes[boxes["r1"] == 0] = 0
        ends = columns_in(boxes).cumsum()
        boxes["start"][1:] = ends[:-1]
        return Masses(Layer(t, aligned_zeros(LANES * int(ends[-1])), boxes), live)

    def _intake(self, cohort: Cohort, matrices: Ints) -> Intake:
        size, tables = self.design.schedule.cohort, np.zeros(cohort.seen + 1, np.int64)
        due = self.cohorts[cohort.seen // size]._replace(size=cohort.revealed)
        nD = np.unique(matrices % (cohort.seen + 1))
        factors, tables[nD] = self.successes.factors(due, cohort.seen - nD)
        on_c = (
            counts_on_c(cohort.histories, size) if cohort.size else np.zeros(cohort.histories, int)
        )
        return Intake(cohort, self.outcomes, on_c, factors, tables)

    def _rounds(self, cohort: Cohort, source: Masses, matrices: Ints) -> Iterator[list[Ints]]:
        """Two rounds of tasks. In each, no two add to one matrix, so threads change no sum."""
        history, nD = np.divmod(matrices, cohort.seen + 1)
        terms = LANES * (cohort.size + 1) * (cohort.revealed + 20)
        count = int(
            min(1 + terms * columns_in(source.live[matrices]).sum() / TASK_TERMS, MOST_RUNS)
        )
        run = nD // max(cohort.revealed + 1, cohort.seen // count + 1)
        lines = min(
            max(cohort.next_histories // (cohort.size + 1), 1), count // (run.max() + 1) or 1
        )
        line = history % max(cohort.next_histories // (cohort.size + 1), 1) % lines
        for parity in range(2):
            mine = run % 2 == parity
            yield [matrices[mine][some] for _, some in groups((run * lines + line)[mine])]

    def _scratch(self) -> Scratch:
        if not hasattr(self._local, "scratch"):
            self._local.scratch = new_scratch(self.horizon, self.cohorts[0].size)
            self._local.rows = new_rows(self.horizon, self.design.scoring.lookahead)
        return self._local.scratch  # type: ignore[no-any-return]

    def _pushes(self, preparing: Progress) -> Iterator[Callable[[Layer], Push]]:
        """For each cohort, what makes its kernel's call from the layer that it starts in."""
        if isinstance(design := self.design, PlannedDesign):
            for cohort in self.cohorts:
                yield partial(self._by_plans, design, cohort)
            return
        stages = stages_of(design, self.workers, preparing)
        stage = next(stages)
        for cohort in self.cohorts:
            while cohort.size and cohort.seen >= stage.t + stage.depth:
                stage = next(stages)
            yield partial(self._by_rule, stage.chooser, cohort)

    def _by_plans(self, design: PlannedDesign, cohort: Cohort, layer: Layer) -> Push:
        own = design.cohorts[cohort.number if cohort.size else 0]
        laws, (c, d) = (
            laws_of(own.size, design.problem.randomize),
            ((a, b) for a, b in design.problem.priors),
        )
        plans = Plans(own, design.codes_of(own), laws.T.copy(), (c, d), design.symmetric)
        return lambda intake, masses, some: push_plans(intake, plans, masses, some, self._scratch())

    def _by_rule(self, chooser: Chooser, cohort: Cohort, layer: Layer) -> Push:
        design, scoring = self.design, self.design.scoring
        minimum = design.problem.min_per_arm * (scoring.kind == STORED)
        settled = self.horizon if scoring.counting else max(scoring.burn_in, minimum, 1)
        asked = asked_in(design, layer, self.workers) if cohort.size else np.empty(0)
        rule = Rule(chooser, asked, self._forced(cohort) if minimum else np.empty((0, 0)), settled)
        return lambda intake, masses, some: push_rule(
            intake, rule, masses, some, (self._scratch(), self._local.rows)
        )

    def _forced(self, cohort: Cohort) -> Floats:
        """The chances where the minimum per arm overrules the design's action."""
        before, nC = np.indices((cohort.size, self.horizon + 1))
        allocated = np.stack([nC, cohort.start + before - nC], axis=-1).reshape(-1, 2)
        pending = (allocated.min(axis=1) >= 0) & (allocated.sum(axis=1) > cohort.seen)
        forced = np.full(len(allocated), -1.0)
        if (urgent := pending & cannot_wait(self.design.problem, allocated)).any():
            forced[urgent] = self.design.chances(
                np.zeros((urgent.sum(), 4), int), allocated[urgent]
            )[:, 0]
        return forced.reshape(before.shape)
