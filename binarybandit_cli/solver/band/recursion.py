"""Schedule the kernels: passes from the last layer to the first, with strips across threads."""

import threading
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats, Ints
from ...evidence.beta import expected_maximum
from ...model import Action, Solution
from ...runtime.progress import Progress, between
from ...runtime.simd import LANES, aligned_zeros
from ...runtime.workers import Workers
from ...store.strips.shape import DEPTH, Actions, Strip, strips_of
from ..estimate import Costs
from .cells import CHANGES, FREE, LIMIT, Band, Model, N, mirror_block, page_is_full, row_number
from .ends import Terminal, advance_edge, seed
from .plan import CUT, TIE, Plan
from .pool import Pool
from .signs import Record
from .sweep import Scratch, changes_per_stack, new_scratch, sweep

Packed = TypeVar("Packed")


def model_of(plan: Plan, half: int) -> Model:
    major, minor = plan.arms(half)
    counts = np.arange(plan.horizon + 3 * LANES)
    alpha = aligned_zeros(len(counts))
    alpha[:] = major.prior.a + counts
    inverse = 1 / (sum(major.prior) + counts)
    twins = plan.twins(half) or (plan.horizon, 0)
    tolerances = CUT * plan.scale, TIE * plan.scale
    return Model(alpha, inverse, *minor.prior, plan.problem.randomize, *tolerances, *twins)


class Recursion:
    """The state of a solve: the next pass's first layer, and the values on its edge."""

    def __init__(self, costs: Costs, workers: Workers, progress: Progress) -> None:
        self.costs, self.workers, self.progress = costs, workers, progress
        self.plan = plan = costs.plan
        self.problem = plan.problem
        self.pool = Pool(plan.horizon, plan.precision, costs.pool_bytes(workers.threads))
        self.models = [model_of(plan, half) for half in range(plan.halves)]
        self.bands = self.new_bands(plan.horizon - 1)
        self.edge = np.zeros(plan.horizon + 1)
        self.action = Action.EITHER
        self._local = threading.local()

    @property
    def top(self) -> int:
        """The next layer to decide, or a negative number at the end."""
        return self.bands[0].t

    def solution(self) -> Solution:
        plan, problem = self.plan, self.plan.problem
        value, proportion, regret = float(self.edge[0]) + plan.finale_low, None, None
        if not problem.finale and not problem.min_per_arm:
            subjects = plan.horizon + problem.after
            best = expected_maximum(*(arm.prior for arm in plan.arms(0)))
            proportion, regret = value / subjects, max(subjects * best - value, 0.0)
        return Solution(problem.horizon, self.action, value, proportion, regret, seconds=0.0)

    def snapshot(self) -> dict[str, NDArray[Any]]:
        """The state between two passes, apart from what the pool's pages hold."""
        rows = {f"rows{half}": band.rows for half, band in enumerate(self.bands)}
        return {"top": np.array(self.top), "edge": self.edge, "pages": self.pool.snapshot(), **rows}

    def pages(self, saved: Mapping[str, NDArray[Any]]) -> list[NDArray[Any]]:
        return self.pool.views(saved["pages"])

    def restore(self, saved: Mapping[str, NDArray[Any]]) -> None:
        top, halves = int(saved["top"]), range(self.plan.halves)
        self.bands = [Band(top, self.pool.cells, saved[f"rows{half}"].copy()) for half in halves]
        self.edge[:] = saved["edge"]
        self.pool.restore(saved["pages"])

    def new_bands(self, t: int) -> list[Band]:
        rows = row_number((t + DEPTH) // 2 + 1, 0)
        return [Band(t, self.pool.cells, np.zeros((rows, 3), np.uint32)) for _ in self.models]

    def begin(self) -> None:
        """Set up the last layer."""
        progress = between(self.progress, self.costs.finale_share, 2 * self.costs.finale_share)
        self.workers.run(self._seed, strips_of(self.top, self.plan.halves), progress)
        plan, model = self.plan, self.models[0]
        c, d = plan.arms(0)
        final_c = model.alpha[: plan.horizon + 1] * model.inverse[plan.horizon]
        self.edge[:] = plan.problem.after * np.maximum(final_c, d.prior.a / sum(d.prior))
        self.edge -= plan.penalty * (d.owed > 0 or c.owed > plan.horizon)
        if plan.problem.finale:
            self.edge += self._rewards(0, 0, 0)[0]

    def advance(self, pack: Callable[[Actions], Packed] | None) -> Iterator[Packed | None]:
        """Make one pass. Yields each strip's actions, packed in the thread that found them."""
        top, halves = self.top, self.plan.halves
        past_middle = range(top // 2 + 1, min((top + DEPTH) // 2, top) + 1)
        blocks = [(half, n) for half in range(halves) for n in past_middle]
        self.workers.run(self._mirror, blocks)
        targets = self.new_bands(top - DEPTH)
        yield from self.workers.map(partial(self._sweep, targets, pack), strips_of(top, halves))
        self.pool.end_pass(top)
        self.bands = targets
        self.progress(self.costs.share_done(self.top))

    @property
    def _scratch(self) -> Scratch:
        if not hasattr(self._local, "scratch"):
            self._local.scratch = new_scratch(self.plan.horizon)
        return self._local.scratch  # type: ignore[no-any-return]

    def _make_room(self, band: Band, cursor: Ints, owner: Strip | None) -> None:
        self.workers.check()
        if page_is_full(band, cursor):
            cursor[FREE] = self.pool.take(owner, int(cursor[N]))
            cursor[LIMIT] = cursor[FREE] + self.pool.page

    def _rewards(self, half: int, n: int, first: int) -> Floats:
        return self.plan.rewards(half, n, first) - self.plan.finale_low

    def _seed(self, strip: Strip) -> None:
        plan, (half, top, first) = self.plan, strip
        major, minor = plan.arms(half)
        model, band = self.models[half], self.bands[half]
        cursor = np.array([top // 2, first, 0, 0, 0])
        finale = plan.problem.finale
        after_c = self._rewards(half, top // 2 + 1, first) if finale else np.empty((0, 0))
        for end in range(top // 2, first - 1, -1) if finale else [first]:
            after_d, after_c = after_c, self._rewards(half, end, first) if finale else after_c
            rewards = float(plan.problem.after), plan.penalty, major.owed, minor.owed
            terminal = Terminal(*rewards, plan.strong, *plan.posteriors(half), after_c, after_d)
            while not seed(model, terminal, band, first, end, self._scratch.upper, cursor):
                self._make_room(band, cursor, strip)

    def _mirror(self, block: tuple[int, int]) -> None:
        half, n = block
        band, other = self.bands[half], self.bands[half - 1]
        cursor = np.array([n, 0, 0, 0, 0])
        while not mirror_block(self.models[half], band, other, self._scratch.upper, cursor):
            self._make_room(band, cursor, None)

    def _sweep(
        self, targets: list[Band], pack: Callable[[Actions], Packed] | None, strip: Strip
    ) -> Packed | None:
        half, top, first = strip
        model, source, target = self.models[half], self.bands[half], targets[half]
        cursor = np.array([min((top + DEPTH) // 2, top), 0, 0, 0, 0])
        switch = np.zeros(strip.shape, np.int16)
        changes = np.empty((2 * changes_per_stack(top), 3), np.int32)
        while not sweep(
            model, source, target, first, self._scratch, Record(switch.ravel(), changes, cursor)
        ):
            self.pool.reached(strip, int(cursor[N]))
            self._make_room(target, cursor, Strip(half, target.t, first))
            if len(changes) - cursor[CHANGES] < changes_per_stack(top):
                changes.resize((2 * len(changes), 3), refcheck=False)
        self.pool.reached(strip, -1)
        order = changes[: cursor[CHANGES], 0].argsort(kind="stable")
        actions = Actions(strip, switch, changes.take(order, axis=0))
        if half == 0 and first == 0:
            advance_edge(model, self._scratch, top, self.edge)
            if top < DEPTH:
                self.action = Action(actions.first_in_row((top // 2, 0, top)))
        return pack(actions) if pack else None
