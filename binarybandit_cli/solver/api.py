"""Solve a problem, online or into a file."""

import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..checks import listed, real, whole
from ..errors import InputError
from ..model import Finale, Prior, Problem, Solution, State, ThreeArmProblem, arm_priors
from ..runtime.files import PathLike
from ..runtime.progress import Progress, unwatched
from ..runtime.usercode import given_function, load_function
from ..runtime.workers import Workers, thread_count
from .band.plan import Plan
from .estimate import Estimate, forecast, three_arm_estimate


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
    out: PathLike | None = None,
    force: bool = False,
    checkpoint_every: float | None = None,
    threads: int | None = None,
    progress: Progress = unwatched,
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
        arms=arms,
        prior_arm=prior_arm,
        out=out,
        checkpoint_every=checkpoint_every,
        **variant,
    )
    with Workers(threads) as workers:
        if out is None:
            solution = _online(plan, workers, progress)
        else:
            from .to_file import store

            solution = store(plan, workers, progress, out, force, checkpoint_every)
    return replace(solution, seconds=time.perf_counter() - began)


def estimate(horizon: int, *, threads: int | None = None, **settings: Any) -> Estimate:
    """What `solve` would cost with the same arguments. For a variant, time and disk are bounds."""
    plan = _plan(
        horizon, **{name: x for name, x in settings.items() if name not in ("force", "progress")}
    )
    how = thread_count(threads), settings.get("out") is not None, settings.get("checkpoint_every")
    return forecast(plan, *how) if isinstance(plan, Plan) else three_arm_estimate(plan, *how)


def _plan(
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
) -> Plan | ThreeArmProblem:
    problem = Problem(horizon, finale=_finale(finale), **fields)
    if out is not None and start is not None:
        raise InputError("A stored design covers every state. Leave out either --from or --out.")
    if checkpoint_every is not None:
        real("The seconds between checkpoints", checkpoint_every, 0, math.inf)
        if out is None:
            raise InputError("Only a stored solve has checkpoints. Give --out too.")
    if whole("The number of arms", arms, 2, 3) == 3:
        given = {name: x != vars(Problem(horizon))[name] for name, x in vars(problem).items()}
        for name, used in (
            given | {"from": start is not None, "precision": precision != 64}
        ).items():
            if used:
                raise InputError(
                    f"--{name.replace('_', '-')} applies to two arms only. Leave it out."
                )
        return ThreeArmProblem(horizon, prior_arm)
    if listed(prior_arm):
        if problem.priors != (Prior(), Prior()):
            raise InputError(
                "Give the priors either with --prior-arm, or with --prior-c and --prior-d."
            )
        prior_c, prior_d = arm_priors(prior_arm, 2)
        problem = replace(problem, prior_c=prior_c, prior_d=prior_d)
    return Plan(problem, State() if start is None else problem.state(start), precision)


def _finale(finale: Callable[..., Any] | str | None) -> Finale | None:
    if finale is None:
        return None
    if not isinstance(finale, str) and not callable(finale):
        raise InputError(f"A finale is a function or 'FILE.py:NAME', not {finale!r}.")
    function = load_function(finale) if isinstance(finale, str) else given_function(finale)
    return Finale(function.name, function.call)


def _online(plan: Plan | ThreeArmProblem, workers: Workers, progress: Progress) -> Solution:
    from .choice import set_up

    recursion, _ = set_up(plan, workers, progress)
    recursion.begin()
    while recursion.top >= 0:
        deque(recursion.advance(None), maxlen=0)
    return recursion.solution()
