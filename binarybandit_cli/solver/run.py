"""Run a solver, online or into a file."""

import time
from collections import deque
from dataclasses import replace

from ..model import AnyProblem, Solution, State
from ..runtime.files import PathLike
from ..runtime.progress import Progress, unwatched
from ..runtime.workers import Workers
from .band.recursion import BandSolver
from .cohorts.recursion import CohortSolver
from .protocol import Solver
from .three_arms import ThreeArmSolver

#: A problem goes to the first that takes it.
SOLVERS: list[type[Solver]] = [BandSolver, ThreeArmSolver, CohortSolver]


def solver_for(problem: AnyProblem, start: State | None = None, precision: int = 64) -> Solver:
    return next(kind for kind in SOLVERS if kind.takes(problem))(problem, start, precision)


def run(
    solver: Solver,
    out: PathLike | None,
    threads: int | None,
    progress: Progress = unwatched,
    force: bool = False,
    checkpoint_every: float | None = None,
) -> Solution:
    began = time.perf_counter()
    with Workers(threads) as workers:
        if out is None:
            solver.set_up(workers, progress)
            solver.begin()
            while solver.top >= 0:
                deque(solver.advance(stored=False), maxlen=0)
            solution = solver.solution()
        else:
            from .to_file import solve_to_file

            solution = solve_to_file(solver, workers, progress, out, force, checkpoint_every)
    return replace(solution, seconds=time.perf_counter() - began)
