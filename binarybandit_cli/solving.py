"""Solve a problem, online or into a file."""

import os
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from .errors import InputError
from .files import PathLike, new_file, require_free, taken
from .machine import available_memory, require_disk, require_memory
from .model import Finale, Prior, Problem, Solution, State
from .policy import Actions
from .solver.estimate import FINALE_SHARE, Costs
from .solver.plan import Plan, surveyed
from .usercode import load_function, name_of
from .workers import Progress, Workers, between, unwatched

Packed = TypeVar("Packed")


def solve(
    horizon: int,
    *,
    prior_c: tuple[float, float] = Prior(),
    prior_d: tuple[float, float] = Prior(),
    after: int = 0,
    finale: Callable[..., Any] | str | None = None,
    randomize: float = 1.0,
    min_per_arm: int = 0,
    start: tuple[int, int, int, int] | None = None,
    precision: int = 64,
    out: PathLike | None = None,
    force: bool = False,
    threads: int | None = None,
    progress: Progress = unwatched,
) -> Solution:
    """Find the Bayes-optimal way to allocate `horizon` subjects between arms C and D.

    Args:
        prior_c, prior_d: The arms' Beta priors, as (a, b).
        after: Subjects who get the arm with the higher posterior mean when the trial ends.
        finale: A terminal reward f(sC, fC, sD, fD) on NumPy arrays, or "FILE.py:NAME".
        randomize: The probability that the preferred arm is given.
        min_per_arm: Ending with fewer subjects on an arm costs more than it can gain.
        start: The state of a running trial. The value then counts the remaining subjects.
        precision: The bits kept for each cell between passes, 64 or 32.
        out: A file for the action of every state. If it holds this design, nothing is solved.
        force: Replace whatever `out` holds.
        threads: By default, the CPUs that this process may use. Results do not depend on it.
        progress: Called now and then with the share of the work that is done.
    """
    began = time.perf_counter()
    problem = Problem(horizon, prior_c, prior_d, after, as_finale(finale), randomize, min_per_arm)  # type: ignore[arg-type]
    plan = Plan(problem, State() if start is None else problem.state(start), precision)
    if out is not None and start is not None:
        raise InputError("A stored design covers every state. Leave out either --from or --out.")
    with Workers(threads) as workers:
        if out is None:
            plan = prepared(plan, workers, progress)
            solution = recurse(plan, workers, progress, lambda actions: None, lambda nothing: None)
        else:
            solution = store(plan, workers, progress, out, force)
    return replace(solution, seconds=time.perf_counter() - began)


def as_finale(finale: Callable[..., Any] | str | None) -> Finale | None:
    if finale is None:
        return None
    if isinstance(finale, str):
        return Finale(*load_function(finale))
    if not callable(finale):
        raise InputError(f"A finale is a function or 'FILE.py:NAME', not {finale!r}.")
    return Finale(name_of(finale), finale)


def prepared(plan: Plan, workers: Workers, progress: Progress) -> Plan:
    """The surveyed plan, if it fits in memory. The survey is slow, so check before it too."""
    require_room(replace(plan, finale_symmetric=True), workers)
    if plan.problem.finale:
        plan = surveyed(plan, workers, between(progress, 0, FINALE_SHARE))
        require_room(plan, workers)
    return plan


def require_room(plan: Plan, workers: Workers) -> None:
    need = Costs(plan).estimate(workers.threads, stored=False).memory
    require_memory("This solve", need, "Lower the horizon, or use a larger machine.")


def store(plan: Plan, workers: Workers, progress: Progress, out: PathLike, force: bool) -> Solution:
    from .store.header import Header

    require_free(out, force=True)
    if os.path.exists(out) and not force:
        return stored_solution(plan, workers, out)
    with new_file(out, force) as draft:
        plan = prepared(plan, workers, progress)
        require_disk(Path(out), Costs(plan).estimate(workers.threads, stored=True).disk)
        from .store.encode import encode
        from .store.writer import Writer

        with Writer(draft, plan.horizon, plan.halves) as writer:
            solution = recurse(plan, workers, progress, encode, writer.add)
            writer.finish(Header(plan.problem, plan.precision, solution))
    return solution


def stored_solution(plan: Plan, workers: Workers, path: PathLike) -> Solution:
    """The answer in an existing file, which must hold this very design, undamaged."""
    from .store.design import Design
    from .store.header import fingerprint

    try:
        design = Design(path)
    except InputError:
        raise taken(path) from None
    with design:
        same = replace(design.problem, finale=None) == replace(plan.problem, finale=None)
        if not same or design.fingerprint != fingerprint(
            surveyed(plan, workers).problem, plan.precision
        ):
            raise InputError(
                f"{path} already holds a different design. Choose another name, or add --force."
            )
        design.verify()
        return design.solution


def recurse(
    plan: Plan,
    workers: Workers,
    progress: Progress,
    pack: Callable[[Actions], Packed],
    keep: Callable[[Packed], None],
) -> Solution:
    from .beta import expected_maximum
    from .solver.pool import Pool
    from .solver.recursion import Recursion

    costs, problem = Costs(plan), plan.problem
    pool = Pool(plan.horizon, plan.precision, available_memory() - costs.overhead(workers.threads))
    recursion = Recursion(plan, workers, pool)
    share = FINALE_SHARE if problem.finale else 0
    recursion.begin(between(progress, share, 2 * share))
    progress = between(progress, 2 * share, 1)
    while recursion.top >= 0:
        for packed in recursion.advance(pack):
            keep(packed)
        progress(costs.share_done(recursion.top))
    proportion = regret = None
    if not problem.finale and not problem.min_per_arm:
        subjects = plan.horizon + problem.after
        best = expected_maximum(*(arm.prior for arm in plan.arms(0)))
        proportion, regret = recursion.value / subjects, max(subjects * best - recursion.value, 0.0)
    return Solution(problem.horizon, recursion.action, recursion.value, proportion, regret, 0.0)
