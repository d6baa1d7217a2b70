"""List a study's cases, and check each before any work starts."""

import hashlib
import math
import os
from itertools import product
from pathlib import Path
from typing import Any, cast

from .. import __version__
from ..checks import listed
from ..design import Design
from ..designs.named import OptimalDesign
from ..designs.resolve import expanded
from ..errors import InputError, TooLargeError
from ..evaluation.cases import Cases, cases_of
from ..forward.endings import needs_cohorts
from ..model import Prior, Problem
from ..runtime.files import PathLike
from ..schedule import Flags
from ..solver.cohorts.limits import require_listable
from ..store.header import fingerprint
from .sampling import Sampling, sampling_of
from .tasks import Evaluate, Solve, code_of, design_of

MAX_CASES = 10_000


def _check(design: Design, cases: Cases, sampling: Sampling | None, local: bool) -> None:
    """A cluster's memory is known only to its workers."""
    if sampling:
        sampling.games(design, cases)
        return
    cases.require_horizon(design)
    try:
        if needs_cohorts(design):
            require_listable(design.schedule, design.problem.horizon)
            if local:
                cases.require_room(design)
    except TooLargeError as error:
        raise InputError(f"{error} A study is simulated with --runs N --seed S.") from error


def _task(
    design: Design, cases: Cases, sampling: Sampling | None, folder: Path, force: bool
) -> Evaluate:
    problem, label, code = design.problem, design.label, code_of(design)
    assert isinstance(problem, Problem)
    identity, absolute, needs = fingerprint(problem, 64), label, None
    if isinstance(design, OptimalDesign):
        name = f"T{problem.horizon}-{identity[:16]}.h5"
        needs = Solve(problem, folder / "designs" / name, force)
    if code is not None:
        file, _, name = label.rpartition(":")
        absolute = f"{os.path.abspath(file)}:{name}"
    points = [(x.c.tolist(), x.d.tolist(), x.crossed) for x in cases.points]
    conduct = design.schedule, design.stopping
    asked = cases.drift, cases.tests, cases.unconditional, cases.level
    key = __version__, identity, label, code, points, asked, conduct, sampling
    path = folder / "cases" / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:24]}.jsonl"
    return Evaluate(label, absolute, code, problem, *conduct, cases, sampling, needs, path)


def planned(
    design: Any,
    horizon: Any,
    *,
    out: PathLike,
    prior_c: Any,
    prior_d: Any,
    drift: Any,
    force: bool,
    local: bool,
    cohort: Any = (),
    delay: Any = (),
    runs: int | None = None,
    seed: int | None = None,
    **asked: Any,
) -> list[Evaluate]:
    """The cases of a study, each one checked."""
    horizons, drifts = listed(horizon), listed(drift) or [0.0]
    of_the_state = expanded(design, 2, horizons)  # even a simulated study takes only these
    designs = [x for x in expanded(design, 2, horizons, runs is not None) if x in of_the_state]
    priors = [listed(prior, 1) or [Prior()] for prior in (prior_c, prior_d)]
    schedules = [
        {"cohort": b, "delay": n} for b, n in product(listed(cohort) or [1], listed(delay) or [0])
    ]
    stops = {name: asked.pop(name) for name in Flags.__annotations__.keys() & asked.keys()}
    if not (size := math.prod(map(len, [designs, horizons, *priors, schedules, drifts]))):
        raise InputError("A study needs at least one design and one T.")
    if size > MAX_CASES:
        raise InputError(f"The study has {size:,} cases, and the limit is {MAX_CASES:,}. Split it.")
    tasks, by_drift, sampling = (
        {},
        [cases_of(drift=x, **asked) for x in drifts],
        sampling_of(runs, seed),
    )
    problems = product(horizons, *priors)
    for name, (T, c, d), schedule, cases in product(designs, problems, schedules, by_drift):
        made = cases.tested(design_of(name, T, c, d, cast(Flags, stops | schedule)))
        _check(made, cases, sampling, local)
        task = _task(made, cases, sampling, Path(out).absolute(), force)
        tasks[task.path] = task
    return list(tasks.values())
