"""Solve a problem, online or into a file."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Unpack

from ..checks import listed, real, whole
from ..errors import InputError
from ..model import (
    AnyProblem,
    CohortProblem,
    Finale,
    ManyArmProblem,
    Prior,
    Problem,
    Requirement,
    Solution,
    State,
    arm_priors,
    require_solvable,
)
from ..runtime.files import PathLike
from ..runtime.progress import Progress, unwatched
from ..runtime.usercode import given_function, load_function
from ..runtime.workers import thread_count
from ..schedule import SPENDINGS, Flags, Schedule, Stopping, conduct_of, given_in
from ..solver.protocol import Estimate, Job, Solver
from ..solver.run import run, solver_for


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
    arms: int = 2,
    prior_arm: Any = None,
    power: float | None = None,
    difference: float | None = None,
    control: tuple[float, float] | None = None,
    out: PathLike | None = None,
    force: bool = False,
    checkpoint_every: float | None = None,
    threads: int | None = None,
    progress: Progress = unwatched,
    **flags: Unpack[Flags],
) -> Solution:
    """Find the Bayes-optimal way to allocate `horizon` subjects between the arms.

    Args:
        prior_c, prior_d: The arms' Beta priors, as (a, b).
        after: Subjects who get the arm with the higher posterior mean when the trial ends.
        finale: A terminal reward f(sC, fC, sD, fD) on NumPy arrays, or "FILE.py:NAME".
        randomize: The probability that the preferred arm is given.
        min_per_arm: Ending with fewer subjects on an arm costs more than it can gain.
        start: The state of a running trial. The value then counts the remaining subjects.
        precision: The bits kept for each cell between passes, 64 or 32.
        arms: 2 or 3. Three arms take none of the arguments above, but `prior_arm`.
        prior_arm: A Beta prior for every arm, or one for each.
        power, difference, control: The test must have this power wherever θC is in the range
            `control`, and θD is at least `difference` above it.
        out: A file for the action of every state. If it holds this design, nothing is solved.
        force: Replace whatever `out` holds.
        checkpoint_every: Seconds between saves, from which the same call resumes.
        threads: By default, the CPUs that this process may use. Results do not depend on it.
        progress: Called now and then with the share of the work that is done.
        flags: The schedule and the stops to solve for: `cohort`, `delay`, `look` and the rest.
    """
    settings = dict(locals())
    solver = _solver(**settings.pop("flags"), **settings)
    return run(solver, out, threads, progress, force, math.inf if power else checkpoint_every)


def estimate(horizon: int, *, threads: int | None = None, **settings: Any) -> Estimate:
    """What `solve` would cost with the same arguments. For a variant, time and disk are bounds."""
    stored, every = settings.get("out") is not None, settings.get("checkpoint_every")
    return _solver(horizon, **settings).forecast(Job(thread_count(threads), stored, every))


def _solver(
    horizon: int,
    *,
    finale: Callable[..., Any] | str | None = None,
    start: Any = None,
    precision: int = 64,
    arms: int = 2,
    prior_arm: Any = None,
    out: PathLike | None = None,
    checkpoint_every: float | None = None,
    **fields: Any,
) -> Solver:
    require_solvable(horizon, arms)
    fields = {name: x for name, x in fields.items() if name not in ("force", "threads", "progress")}
    flags: Any = {name: fields.pop(name) for name in Flags.__annotations__ if name in fields}
    schedule, stopping = conduct_of(flags, Schedule(), Stopping())
    wanted = [fields.pop(name, None) for name in ("power", "difference", "control")]
    requirement = Requirement(*wanted) if any(x is not None for x in wanted) else None
    problem = Problem(horizon, finale=_finale(finale), **fields)
    if out is not None and start is not None:
        raise InputError("A stored design covers every state. Leave out either --from or --out.")
    if checkpoint_every is not None:
        real("The seconds between checkpoints", checkpoint_every, 0, math.inf)
        if out is None:
            raise InputError("Only a stored solve has checkpoints. Give --out too.")
    if whole("The number of arms", arms, 2, 3) == 3:
        usual = vars(Problem(horizon)) | {"from": False, "precision": 64}
        given = vars(problem) | {"from": start is not None, "precision": precision}
        changed = [name for name in usual if given[name] != usual[name]] + [*given_in(flags)]
        if changed := changed + ["power"] * bool(requirement):
            raise InputError(
                f"--{changed[0].replace('_', '-')} applies to two arms only. Leave it out."
            )
        return _solver_for(ManyArmProblem(horizon, arm_priors(prior_arm, 3)), None, precision)
    if listed(prior_arm):
        if problem.priors != (Prior(), Prior()):
            raise InputError(
                "Give the priors either with --prior-arm, or with --prior-c and --prior-d."
            )
        prior_c, prior_d = arm_priors(prior_arm, 2)
        problem = replace(problem, prior_c=prior_c, prior_d=prior_d)
    if requirement:
        from .power import PowerSolver

        if stopping.efficacy or stopping.stop_if_best or checkpoint_every is not None:
            raise InputError(
                "--power finds its own boundaries, and keeps no checkpoints. "
                "Leave out --efficacy, --stop-if-best and --checkpoint-every."
            )
        stopping = replace(stopping, spending=stopping.spending or SPENDINGS[0])
        posed = CohortProblem(
            **vars(problem), schedule=schedule, stopping=stopping, requirement=requirement
        )
        return PowerSolver(posed, start, precision)
    if (schedule, stopping) != (Schedule(), Stopping()):
        problem = CohortProblem(**vars(problem), schedule=schedule, stopping=stopping.with_a_test())
    return _solver_for(problem, None if start is None else problem.state(start), precision)


def _solver_for(problem: AnyProblem, start: State | None, precision: int) -> Solver:
    if isinstance(problem, CohortProblem) and problem.stopping.needs_boundaries:
        from .spending import SpendingSolver  # only this needs the forward pass

        return SpendingSolver(problem, start, precision)
    return solver_for(problem, start, precision)


def _finale(finale: Callable[..., Any] | str | None) -> Finale | None:
    if finale is None:
        return None
    if not isinstance(finale, str) and not callable(finale):
        raise InputError(f"A finale is a function or 'FILE.py:NAME', not {finale!r}.")
    function = load_function(finale) if isinstance(finale, str) else given_function(finale)
    return Finale(function.name, function.call)
