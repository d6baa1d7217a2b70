"""Solve a problem, online or into a file."""

import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .errors import InputError
from .files import PathLike
from .model import Finale, Prior, Problem, Solution, State, real
from .solver.estimate import Costs, Estimate, prepared
from .solver.plan import Plan
from .usercode import load_function, name_of
from .workers import Progress, Workers, thread_count, unwatched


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
    checkpoint_every: float | None = None,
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
        checkpoint_every: Seconds between saves, from which the same call resumes.
        threads: By default, the CPUs that this process may use. Results do not depend on it.
        progress: Called now and then with the share of the work that is done.
    """
    began = time.perf_counter()
    variant = {"after": after, "randomize": randomize, "min_per_arm": min_per_arm}
    plan = _plan(
        horizon,
        prior_c=prior_c,
        prior_d=prior_d,
        finale=finale,
        start=start,
        precision=precision,
        out=out,
        checkpoint_every=checkpoint_every,
        **variant,
    )
    with Workers(threads) as workers:
        if out is None:
            solution = _online(prepared(plan, workers, progress), workers, progress)
        else:
            from .storing import store

            solution = store(plan, workers, progress, out, force, checkpoint_every)
    return replace(solution, seconds=time.perf_counter() - began)


def estimate(
    horizon: int, *, threads: int | None = None, force: bool = False, **settings: Any
) -> Estimate:
    """What `solve` would cost with the same arguments. For a variant, these are upper bounds."""
    stored, every = settings.get("out") is not None, settings.get("checkpoint_every")
    return Costs(_plan(horizon, **settings)).forecast(thread_count(threads), stored, every)


def _plan(
    horizon: int,
    *,
    finale: Callable[..., Any] | str | None = None,
    start: Any = None,
    precision: int = 64,
    out: PathLike | None = None,
    checkpoint_every: float | None = None,
    **fields: Any,
) -> Plan:
    problem = Problem(horizon, finale=_finale(finale), **fields)
    if out is not None and start is not None:
        raise InputError("A stored design covers every state. Leave out either --from or --out.")
    if checkpoint_every is not None:
        real("The seconds between checkpoints", checkpoint_every, 0, math.inf)
        if out is None:
            raise InputError("Only a stored solve has checkpoints. Give --out too.")
    return Plan(problem, State() if start is None else problem.state(start), precision)


def _finale(finale: Callable[..., Any] | str | None) -> Finale | None:
    if finale is None:
        return None
    if isinstance(finale, str):
        return Finale(*load_function(finale))
    if not callable(finale):
        raise InputError(f"A finale is a function or 'FILE.py:NAME', not {finale!r}.")
    return Finale(name_of(finale), finale)


def _online(costs: Costs, workers: Workers, progress: Progress) -> Solution:
    from .solver.recursion import Recursion

    recursion = Recursion(costs, workers, progress)
    recursion.begin()
    while recursion.top >= 0:
        deque(recursion.advance(lambda actions: None), maxlen=0)
    return recursion.solution()
