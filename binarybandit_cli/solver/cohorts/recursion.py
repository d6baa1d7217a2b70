"""Schedule the kernel: cohorts from the last to the first, with runs of blocks across threads."""

import threading
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from ...arrays import Floats, Ints
from ...errors import InputError
from ...evidence.best import block_decider
from ...evidence.decisions import Decision
from ...evidence.lead import expected_maximum
from ...evidence.reveal import FOUR
from ...model import Action, AnyProblem, CohortProblem, Solution, State, require_modest
from ...runtime.machine import LATE_SPACE, PROCESS, fits
from ...runtime.progress import Progress, shares_of
from ...runtime.simd import LANES, aligned_zeros
from ...runtime.workers import Workers, runs_of
from ...schedule import Cohort
from ...store.cohorts.plans import laws_of
from ...store.cohorts.shape import blocks_in, cells_in, code_of, code_type, counts_on_c, plan_in
from ..finale import PER_REWARD, rewards_on, survey_finale
from ..protocol import START_UP, Arrays, Estimate, Job, Solver
from .limits import require_fit, require_listable
from .values import TALL, Choice, Values, carry_back, new_scratch

if TYPE_CHECKING:
    from ...store.writer import Writer

TIE, ROUNDING = 1e-10, 1e-14  # plans this close tie; the second is relative to the values' size
PAGE = 2**17  # cells in each page of a checkpoint
TASK_TERMS = 3e7

# Seconds on one core of the faster machine in docs/benchmarks.md.
PER_TERM, PER_CODE = 4e-11, 6e-9


class CohortSolver(Solver):
    problem: CohortProblem

    @staticmethod
    def takes(problem: AnyProblem) -> bool:
        return isinstance(problem, CohortProblem)

    def __init__(self, problem: CohortProblem, start: State | None, precision: int) -> None:
        if start is not None or precision != 64:
            flag = "--precision" if start is None else "--from"
            raise InputError(f"{flag} is not for a design with cohorts, a delay or looks.")
        if problem.stopping.stop_if_best:
            require_modest(*problem.priors)
        require_listable(problem.schedule, problem.horizon)
        self.problem, self.stopping = problem, problem.stopping  # the stops that it plans for
        self.cohorts = problem.schedule.cohorts(problem.horizon)
        self.count = problem.schedule.count(problem.horizon)
        self.rewarded = bool(problem.after or problem.finale or problem.requirement)
        #: The first cohort to solve. With no terminal reward, the last outcomes do not matter.
        self.first = len(self.cohorts) - 2 if self.rewarded else self.count - 1
        one_sided = problem.stopping.one_sided and problem.stopping.look or problem.requirement
        self.symmetric = problem.prior_c == problem.prior_d and not one_sided
        self._local = threading.local()

    def estimate(self, job: Job) -> Estimate:
        problem, size = self.problem, self.cohorts[0].size
        codes = [cells_in(cohort, self.symmetric) for cohort in self.cohorts[: self.first + 1]]
        work = sum(map(self._work, self.cohorts[: self.first + 1]))
        seconds = START_UP + (work * PER_TERM + job.stored * sum(codes) * PER_CODE) / job.threads
        seconds += bool(problem.finale) * PER_REWARD * problem.horizon**3 / 3
        values = [8 * self._room(parity) for parity in range(2)]
        scratch = 8 * (size + 1) * (32 * TALL + 6 * problem.horizon)
        memory = (
            PROCESS + sum(values) + max(codes) * code_type(size).itemsize + job.threads * scratch
        )
        design = job.stored * int(6e3 + 0.72 * sum(x**0.8 for x in codes[: self.count]))
        checkpoints = job.checkpoint_bytes(seconds, max(values), design)
        return Estimate(seconds, memory, design, checkpoints, fits(memory, LATE_SPACE))

    def set_up(self, workers: Workers, progress: Progress) -> None:
        self._require_room(workers)
        surveying, self.progress = shares_of(progress, [bool(self.problem.finale), 2])
        survey = survey_finale(self.problem, State(), workers, surveying)
        assert isinstance(survey.problem, CohortProblem)
        self.workers, self.problem, self.low = workers, survey.problem, survey.low
        if self.symmetric and self.problem.finale and not survey.symmetric:
            self.symmetric = False
            self._require_room(workers)
        scale = self.problem.horizon + self.problem.after + survey.range
        self.penalty, self.tie = scale * bool(self.problem.min_per_arm), max(TIE, ROUNDING * scale)
        self.left = list(accumulate(map(self._work, self.cohorts[: self.first + 1]), initial=0))
        self.buffers = [aligned_zeros(self._room(parity)) for parity in range(2)]

    def begin(self) -> None:
        self.top = self.first
        if len((values := self._values(self.first + 1)).starts):
            self.workers.run(partial(self._end, values), range(len(values.starts) - 1))

    def advance(self, stored: bool) -> Iterator[Any]:
        cohort = self.cohorts[self.top]
        codes = self.decide(cohort)
        if stored and cohort.size:
            yield from self._pieces(cohort, codes)

    def _pieces(self, cohort: Cohort, codes: NDArray[Any]) -> Iterator[Any]:
        from ...store.cohorts.file import pieces_of

        return pieces_of(self.problem, cohort, codes, self.workers)

    def decide(self, cohort: Cohort) -> NDArray[Any]:
        """The codes of the top cohort's plans. Its values take the place of the next but one's."""
        later, now = self._values(cohort.number + 1), self._values(cohort.number)
        blocks, choice = blocks_in(cohort.seen, self.symmetric), self._choice(cohort)
        codes = np.empty(cells_in(cohort, self.symmetric), code_type(self.cohorts[0].size))

        def carry(task: tuple[int, int]) -> None:
            if not hasattr(self._local, "scratch"):
                self._local.scratch = new_scratch(self.problem.horizon, self.cohorts[0].size)
            carry_back(choice, later, now, codes, task, self._local.scratch)
            if not cohort.number:  # it has one situation
                self.first_worths = self._local.scratch.worth[::FOUR][:2].tolist()

        sizes = np.diff(now.starts[: blocks + 1]).repeat(cohort.histories)
        self.workers.run(carry, runs_of(sizes, self._work(cohort) / TASK_TERMS))
        if cohort.size and cohort.seen in self.stopping.look:
            self._stop(cohort, now, blocks)
        self.workers.run(partial(_mirror, now), range(blocks, len(now.starts) - 1))
        self.top, self.code = self.top - 1, int(codes[0])
        self.progress(1 - self.left[self.top + 1] / self.left[-1])
        return codes

    def solution(self) -> Solution:
        """Only a cohort of one has another arm, and so an advantage."""
        solution = self.solution_worth(float(self._values(0).cells[0]) + self.low)
        if self.cohorts[0].size > 1:
            return solution
        with_d, with_c = self.first_worths
        tied = solution.action == Action.EITHER
        return replace(solution, advantage=0.0 if tied else abs(with_c - with_d))

    def solution_worth(self, value: float) -> Solution:
        problem, size = self.problem, self.cohorts[0].size
        plan, coin = plan_in(self.code)
        action = Action.EITHER if coin or 2 * plan == size else Action(1 + (2 * plan < size))
        subjects, proportion, regret = problem.horizon + problem.after, None, None
        if not problem.finale and not problem.min_per_arm:
            proportion = value / subjects
            regret = max(subjects * expected_maximum(*problem.priors) - value, 0.0)
        return Solution(
            problem.horizon,
            action,
            value,
            proportion,
            regret,
            seconds=0.0,
            plan=plan,
            other_plan=size - plan if coin else None,
            efficacy=self.stopping.boundaries if self.stopping.decides else None,
        )

    def writer(self, draft: BinaryIO) -> "Writer":
        from ...store.cohorts.file import PlanWriter

        return PlanWriter(draft, self.problem, self.symmetric)

    def pages(self, saved: Arrays) -> list[NDArray[Any]]:
        values = self._values(int(saved["top"]) + 1)
        return [values.cells[at : at + PAGE] for at in range(0, values.starts[-1], PAGE)]

    def _require_room(self, workers: Workers) -> None:
        size = self.estimate(Job(workers.threads)).memory_bytes
        require_fit(self.problem.schedule, self.problem.horizon, size, LATE_SPACE)

    def _work(self, cohort: Cohort) -> int:
        """Roughly, in products of two numbers."""
        revealing = cohort.number < self.first or len(self._sizes(self.first + 1)) > 0
        mixing = (cohort.size + 1) * (self.problem.randomize < 1)
        terms = revealing * (cohort.revealed + 2) + mixing + 20
        return cells_in(cohort, self.symmetric) * (cohort.size + 1) * terms

    def _sizes(self, number: int) -> Ints:
        """By block. Past the middle, symmetry keeps only those that the cohort before reads."""
        cohort, before = self.cohorts[number], self.cohorts[number - 1]
        if number > self.first and not self.rewarded:
            return np.zeros(0, np.int64)
        last = before.seen // 2 + before.revealed if self.symmetric and number else cohort.seen
        nD = np.arange(last + 1)
        return (nD + 1) * ((cohort.seen - nD) // LANES + 1) * LANES

    def _room(self, parity: int) -> int:
        """The cells for every other cohort's values, and for vectors and pages to overrun."""
        numbers = range(self.first + 1, -1, -1)[(self.first + 1 - parity) % 2 :: 2]
        latest = numbers[: self.problem.schedule.unseen + 2]
        most = max(self.cohorts[x].histories * int(self._sizes(x).sum()) for x in latest)
        return most + max(PAGE, 8 * self.problem.horizon)

    def _values(self, number: int) -> Values:
        cohort, sizes = self.cohorts[number], self._sizes(number)
        starts = cohort.histories * np.append(0, sizes.cumsum()) if len(sizes) else sizes
        return Values(cohort.seen, self.buffers[number % 2], starts)

    def _choice(self, cohort: Cohort) -> Choice:
        problem, size = self.problem, cohort.size
        laws = laws_of(size, problem.randomize)[code_of(np.arange(size + 1), 0)]
        nC = np.arange(problem.horizon + 1)
        short = np.minimum(nC, problem.horizon - nC) < problem.min_per_arm
        penalties = np.where(short & (cohort.number == self.count - 1), self.penalty, 0.0)
        on_c = counts_on_c(cohort.histories, problem.schedule.cohort) * (size > 0)
        c, d = ((a, b) for a, b in problem.priors)
        left = problem.horizon - cohort.start - size + problem.after
        free = problem.randomize == 1 and cohort.number > 0  # the advantage needs both arms
        free &= not (
            problem.min_per_arm or problem.finale or problem.requirement or self.stopping.look
        )
        laws = laws[: len(laws) * (problem.randomize < 1)]
        return Choice(cohort, c, d, laws, penalties, on_c, self.tie, float(left) if free else -1.0)

    def _rewards(self, t: int, nD: int) -> tuple[Floats, Floats, Floats | float]:
        """In a block: each arm's posterior mean, and the finale."""
        (aC, bC), (aD, bD) = self.problem.priors
        sC, sD = np.arange(t - nD + 1), np.arange(nD + 1)
        finale = rewards_on(self.problem, t - nD, nD, sC, sD) - self.low
        return (aC + sC) / (aC + bC + t - nD), (aD + sD[:, None]) / (aD + bD + nD), finale

    def _end(self, values: Values, nD: int) -> None:
        pC, pD, finale = self._rewards(values.seen, nD)
        _matrices(values, nD)[:] = self.problem.after * np.maximum(pC, pD) + finale

    def _stop(self, cohort: Cohort, values: Values, blocks: int) -> None:
        """Where the look stops the trial, the rest get D if it stopped for D, and else C."""
        problem, t = self.problem, cohort.seen
        decider = block_decider(self.stopping, self.stopping.look.index(t), problem.priors, t)
        rest = problem.horizon - cohort.start + problem.after

        def stop(nD: int) -> None:
            decisions = decider(nD, np.arange(t - nD + 1), np.arange(nD + 1))
            pC, pD, finale = self._rewards(t, nD)
            worth = rest * np.where(decisions == Decision.D, pD, pC) + finale
            np.copyto(_matrices(values, nD), worth, where=decisions != Decision.CONTINUE)

        self.workers.run(stop, range(blocks))


def _matrices(values: Values, nD: int) -> Floats:
    """A block's values, by history, sD and sC."""
    width = values.seen - nD + 1
    cells = values.cells[values.starts[nD] : values.starts[nD + 1]]
    return cells.reshape(-1, nD + 1, -(-width // LANES) * LANES)[..., :width]


def _mirror(values: Values, nD: int) -> None:
    _matrices(values, nD)[:] = _matrices(values, values.seen - nD)[::-1].transpose(0, 2, 1)
