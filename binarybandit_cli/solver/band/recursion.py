"""Run the kernels: passes from the last layer to the first, with strips across threads."""

import threading
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats
from ...evidence.lead import expected_maximum
from ...model import Action, AnyProblem, Problem, Solution, State
from ...runtime.progress import Progress, between
from ...runtime.simd import LANES, aligned_zeros
from ...runtime.workers import Workers
from ...store.strips.coding import Piece
from ...store.strips.encode import encode
from ...store.strips.shape import DEPTH, LISTED, Actions, Strip, place_in_strip, strips_of
from ..finale import rewards_in
from ..protocol import TIE_TOLERANCE, Arrays, Estimate, Job, Solver
from .advance import advance_strip, changes_per_stack
from .cells import WINDOW, Band, Cursor, Model, cursor_at, mirror_block, page_is_full, row_number
from .ends import Terminal, advance_edge, seed
from .estimate import Costs, safe_estimate
from .pool import Pool
from .remainder import Remainder
from .signs import Record
from .stack import Scratch, new_scratch

if TYPE_CHECKING:
    from ...store.writer import Writer


def model_of(rest: Remainder, half: int) -> Model:
    c, d = rest.priors(half)
    counts = np.arange(rest.horizon + 3 * LANES)
    alpha = aligned_zeros(len(counts))
    alpha[:] = c.a + counts
    inverse = 1 / (sum(c) + counts)
    twins = rest.twins(half) or (rest.horizon, 0)
    P = rest.problem.randomize
    tolerances = rest.cut, TIE_TOLERANCE * rest.scale
    return Model(alpha, inverse, *d, P, (1 - P) / P, *tolerances, *twins)


class BandSolver(Solver):
    """The state of a solve: the next pass's first layer, and the values on its edge."""

    @staticmethod
    def takes(problem: AnyProblem) -> bool:
        return type(problem) is Problem

    def __init__(self, problem: Problem, start: State | None, precision: int) -> None:
        self.rest = Remainder(problem, start or State(), precision)
        self.problem, self.precision = problem, precision

    def estimate(self, job: Job) -> Estimate:
        return Costs(self.rest).estimate(job)

    def forecast(self, job: Job) -> Estimate:
        return safe_estimate(self.rest, job)

    def set_up(self, workers: Workers, progress: Progress) -> None:
        rest, costs = self.rest, Costs(replace(self.rest, finale_symmetric=True))
        costs.require_memory(workers.threads)  # at best, before the slow survey
        if rest.problem.finale:
            rest = rest.with_survey(workers, between(progress, 0, costs.finale_share))
            costs = Costs(rest)
            costs.require_memory(workers.threads)
        self.rest, self.problem, self.top = rest, rest.problem, rest.horizon - 1
        self.costs, self.workers, self.progress = costs, workers, progress
        self.pool = Pool(rest.horizon, rest.precision, costs.pool_bytes(workers.threads))
        self.models = [model_of(rest, half) for half in range(rest.halves)]
        self.bands = self.new_bands(self.top)
        self.edge = np.zeros(rest.horizon + 1)
        self.action, self.advantage = Action.EITHER, 0.0
        self._local = threading.local()

    def writer(self, draft: BinaryIO) -> "Writer":
        from ...store.strips.file import StripWriter

        return StripWriter(draft, self.rest.horizon, self.rest.halves)

    def solution(self) -> Solution:
        rest, problem = self.rest, self.rest.problem
        value, proportion, regret = float(self.edge[0]) + rest.finale_low, None, None
        if not problem.finale and not problem.min_per_arm:
            subjects = rest.horizon + problem.after
            best = expected_maximum(*rest.priors())
            proportion, regret = value / subjects, max(subjects * best - value, 0.0)
        answer = value, proportion, regret
        return Solution(problem.horizon, self.action, *answer, 0.0, advantage=self.advantage)

    def snapshot(self) -> Arrays:
        rows = {f"rows{half}": band.rows for half, band in enumerate(self.bands)}
        return {**super().snapshot(), "edge": self.edge, "pages": self.pool.snapshot(), **rows}

    def pages(self, saved: Arrays) -> list[NDArray[Any]]:
        return self.pool.views(saved["pages"])

    def restore(self, saved: Arrays) -> None:
        super().restore(saved)
        tables = [saved[f"rows{half}"].copy() for half in range(self.rest.halves)]
        self.bands = [Band(self.top, self.pool.cells, rows) for rows in tables]
        self.edge[:] = saved["edge"]
        self.pool.restore(saved["pages"])

    def new_bands(self, t: int) -> list[Band]:
        rows = row_number((t + DEPTH) // 2 + 1, 0)
        return [Band(t, self.pool.cells, np.zeros(rows, WINDOW)) for _ in self.models]

    def begin(self) -> None:
        progress = between(self.progress, self.costs.finale_share, 2 * self.costs.finale_share)
        self.workers.run(self._seed, strips_of(self.top, self.rest.halves), progress)
        rest, model = self.rest, self.models[0]
        (_, d), (owed_c, owed_d) = rest.priors(), rest.owed()
        final_c = model.alpha[: rest.horizon + 1] * model.inverse[rest.horizon]
        self.edge[:] = rest.problem.after * np.maximum(final_c, d.a / sum(d))
        self.edge -= rest.penalty * (owed_d > 0 or owed_c > rest.horizon)
        if rest.problem.finale:
            self.edge += self._rewards(0, 0, 0)[0] - rest.finale_low

    def advance(self, stored: bool) -> Iterator[Piece | None]:
        """Make one pass."""
        top, halves = self.top, self.rest.halves
        past_middle = range(top // 2 + 1, min((top + DEPTH) // 2, top) + 1)
        blocks = [(half, n) for half in range(halves) for n in past_middle]
        self.workers.run(self._mirror, blocks)
        targets = self.new_bands(top - DEPTH)
        yield from self.workers.map(partial(self._advance, targets, stored), strips_of(top, halves))
        self.pool.end_pass(top)
        self.bands, self.top = targets, top - DEPTH
        self.progress(self.costs.share_done(self.top))

    @property
    def _scratch(self) -> Scratch:
        if not hasattr(self._local, "scratch"):
            self._local.scratch = new_scratch(self.rest.horizon)
        return self._local.scratch  # type: ignore[no-any-return]

    def _make_room(self, band: Band, cursor: Cursor, owner: Strip | None) -> None:
        self.workers.check()
        if page_is_full(band, cursor):
            cursor["free"] = self.pool.take(owner, int(cursor["nD"]))
            cursor["limit"] = cursor["free"] + self.pool.page

    def _rewards(self, half: int, n: int, first: int) -> Floats:
        return rewards_in(self.rest.problem, self.rest.start, half, n, first)

    def _seed(self, strip: Strip) -> None:
        rest, (half, top, first) = self.rest, strip
        model, band = self.models[half], self.bands[half]
        cursor = cursor_at(top // 2, first)
        finale, (owed_c, owed_d) = rest.problem.finale, rest.owed(half)
        rewards = float(rest.problem.after), rest.penalty, owed_c, owed_d
        after_c = self._rewards(half, top // 2 + 1, first) if finale else np.empty((0, 0))
        for end in range(top // 2, first - 1, -1) if finale else [first]:
            after_d, after_c = after_c, self._rewards(half, end, first) if finale else after_c
            final = Terminal(
                *rewards, rest.strong, *rest.posteriors(half), rest.finale_low, after_c, after_d
            )
            while not seed(model, final, band, first, end, self._scratch.upper, cursor):
                self._make_room(band, cursor, strip)

    def _mirror(self, block: tuple[int, int]) -> None:
        half, n = block
        band, other = self.bands[half], self.bands[half - 1]
        cursor = cursor_at(n)
        while not mirror_block(self.models[half], band, other, self._scratch.upper, cursor):
            self._make_room(band, cursor, None)

    def _advance(self, targets: list[Band], stored: bool, strip: Strip) -> Piece | None:
        half, top, first = strip
        model, source, target = self.models[half], self.bands[half], targets[half]
        cursor = cursor_at(min((top + DEPTH) // 2, top))
        switch = np.zeros(strip.shape, np.int16)
        changes = vars(self._local).setdefault(
            "changes", np.empty(2 * changes_per_stack(top), LISTED)
        )
        while not advance_strip(
            model, source, target, first, self._scratch, Record(switch.ravel(), changes, cursor)
        ):
            self.pool.reached(strip, int(cursor["nD"]))
            self._make_room(target, cursor, Strip(half, target.t, first))
            if len(changes) - cursor["changes"] < changes_per_stack(top):
                changes.resize(2 * len(changes), refcheck=False)
        self.pool.reached(strip, -1)
        order = changes["place"][: cursor["changes"]].argsort(kind="stable")
        actions = Actions(strip, switch, changes.take(order))
        if half == 0 and first == 0:
            advance_edge(model, self._scratch, top, self.edge)
            if top < DEPTH:
                self.action = Action(actions.first_in_row(place_in_strip(top, 0, 0) + top))
                if self.action != Action.EITHER:
                    self.advantage = abs(float(self._scratch.upper[0]))
        return encode(actions) if stored else None
