"""A study: every combination of designs, horizons, priors and drifts, into one folder.

Each task writes one file, named after what determines it. So a task is safe to run twice, a rerun
does only what is missing, and it makes no difference where a task runs.
"""

import hashlib
import json
import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from . import __version__
from .designs.sources import Source, gather_sources, names_a_file
from .errors import BanditError, BusyError, InputError
from .evaluating import Cases, Pair, cases_of
from .files import PathLike, new_file
from .model import Prior, Problem, listed
from .solving import solve
from .store.design import of_two_arms, open_design
from .store.header import fingerprint
from .workers import Progress, Workers, shares_of, thread_count, unwatched

MAX_CASES = 10_000


@dataclass(frozen=True)
class Solve:
    problem: Problem
    path: Path

    def __str__(self) -> str:
        return f"solving {self.path.name}"

    def run(self, threads: int) -> None:
        solve(**vars(self.problem), out=self.path, threads=threads)


@dataclass(frozen=True)
class Evaluate:
    label: str
    design: str  # with any file's whole path
    problem: Problem
    cases: Cases
    needs: Solve | None
    path: Path

    def __str__(self) -> str:
        (aC, bC), (aD, bD) = self.problem.priors
        where = f"priors {aC:g} {bC:g} and {aD:g} {bD:g}, drift {self.cases.drift:g}"
        return f"{self.label} at T = {self.problem.horizon}, {where}"

    def run(self, threads: int) -> None:
        if self.path.exists():
            return
        problem = self.problem
        with (
            new_file(self.path, force=True) as file,
            Workers(threads) as workers,
            ExitStack() as stack,
        ):
            (source,) = gather_sources(
                [self.design], [problem.horizon], (problem.prior_c, problem.prior_d), stack
            )
            if self.needs:
                design = stack.enter_context(open_design(self.needs.path))
                source = replace(source, stored=of_two_arms(design, "a study"))
            self.cases.require_room(source)
            results = self.cases.evaluate(source, workers, unwatched)
            file.writelines(json.dumps(vars(result)).encode() + b"\n" for result in results)

    def rows(self) -> Iterator[dict[str, Any]]:
        (aC, bC), (aD, bD) = self.problem.priors
        case = {"design": self.label, "horizon": self.problem.horizon}
        priors = {"prior_c_a": aC, "prior_c_b": bC, "prior_d_a": aD, "prior_d_b": bD}
        file = self.needs and f"designs/{self.needs.path.name}"
        with self.path.open() as lines:
            for line in lines:
                yield case | priors | json.loads(line) | case | {"file": file}


Task = Solve | Evaluate
Runner = Callable[[Sequence[Task]], Iterator[tuple[Task, str | None]]]


def attempt(task: Task, threads: int) -> str | None:
    """Run a task, waiting for any other run of it. Returns why it failed, if it did."""
    while True:
        try:
            task.run(threads)
        except BusyError:
            time.sleep(0.5)
        except (BanditError, OSError, MemoryError) as error:
            return str(error) or "There is not enough memory."
        else:
            return None


class Study(NamedTuple):
    finished: list[Evaluate]
    failures: list[str]
    ran: int  # tasks; the others had been done already

    def rows(self) -> Iterator[dict[str, Any]]:
        """The fields of an `Evaluation`, with the priors and the design's file."""
        return (row for task in self.finished for row in task.rows())


def _task(label: str, source: Source, cases: Cases, folder: Path) -> Evaluate:
    problem, design, needs = source.problem, label, None
    identity = fingerprint(problem, 64)
    if source.named and source.named.name == "optimal":
        needs = Solve(problem, folder / "designs" / f"T{problem.horizon}-{identity[:16]}.h5")
    points = [(x.c.tolist(), x.d.tolist(), x.crossed) for x in cases.points]
    digest = hashlib.sha256(
        repr((__version__, identity, label, points, cases.drift, cases.alpha)).encode()
    )
    if source.function:
        file, _, name = label.rpartition(":")
        design = f"{os.path.abspath(file)}:{name}"
        digest.update(Path(file).read_bytes())
    return Evaluate(
        label, design, problem, cases, needs, folder / "cases" / f"{digest.hexdigest()[:24]}.jsonl"
    )


def plan_study(folder: Path, lists: tuple[list[Any], ...], asked: dict[str, Any]) -> list[Evaluate]:
    """Check every case."""
    if not lists[0] or not lists[1]:
        raise InputError("A study needs at least one design and one T.")
    if (count := math.prod(map(len, lists))) > MAX_CASES:
        raise InputError(
            f"The study has {count:,} cases, and the limit is {MAX_CASES:,}. Split it."
        )
    tasks = {}
    for design, horizon, prior_c, prior_d, drift in product(*lists):
        if not isinstance(design, str) or names_a_file(design):
            raise InputError(f"A study takes named designs and FILE.py:NAME, not {design!r}.")
        with ExitStack() as stack:
            (source,) = gather_sources([design], [horizon], (prior_c, prior_d), stack)
        cases = cases_of(drift=drift, **asked)
        cases.first_nature(source)
        task = _task(design, source, cases, folder)
        tasks[task.path] = task
    return list(tasks.values())


def sweep(
    design: str | Sequence[str],
    horizon: int | Sequence[int],
    *,
    out: PathLike,
    prior_c: Pair | Sequence[Pair] = (),
    prior_d: Pair | Sequence[Pair] = (),
    drift: float | Sequence[float] = (),
    scheduler: str | None = None,
    threads: int | None = None,
    progress: Progress = unwatched,
    **asked: Any,
) -> Study:
    """Evaluate every combination, keeping designs and results in the folder `out`.

    It takes `theta`, `null`, `grid`, `tests` and `alpha` as `evaluate` does. With the address of a
    Dask `scheduler`, its workers do the work. A case that fails does not stop the others.
    """
    folder, count = Path(out).absolute(), thread_count(threads)
    priors = (listed(prior, 1) or [Prior()] for prior in (prior_c, prior_d))
    cases = plan_study(
        folder, (listed(design), listed(horizon), *priors, listed(drift) or [0.0]), asked
    )
    with ExitStack() as stack:
        run: Runner = lambda tasks: ((task, attempt(task, count)) for task in tasks)  # noqa: E731
        if scheduler is not None:
            from .cluster import on_cluster

            run = stack.enter_context(on_cluster(scheduler, attempt))
        try:
            for name in "designs", "cases":
                (folder / name).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot write in {out}: {error.strerror}.") from error
        return _run_missing(cases, run, progress)


def _run_missing(cases: list[Evaluate], run: Runner, progress: Progress) -> Study:
    solves = [
        task for task in dict.fromkeys(x.needs for x in cases) if task and not task.path.exists()
    ]
    missing = [case for case in cases if not case.path.exists()]
    stages: list[Sequence[Task]] = [solves, missing]
    work = [sum(task.problem.horizon**3.5 for task in stage) for stage in stages]
    failed: dict[Path, str] = {}
    for stage, total, report in zip(stages, work, shares_of(progress, work), strict=True):
        ready = [
            x for x in stage if not (isinstance(x, Evaluate) and x.needs and x.needs.path in failed)
        ]
        done = 0.0
        for task, fault in run(ready):
            if fault or not task.path.exists():
                failed[task.path] = (
                    f"{task}: {fault or 'Its file is missing. Is the folder shared?'}"
                )
            report((done := done + task.problem.horizon**3.5) / total)
    finished = [case for case in cases if case.path.exists()]
    return Study(finished, sorted(failed.values()), len(solves) + len(missing))
