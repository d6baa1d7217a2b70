"""A study: every combination of designs, horizons, priors, drifts and schedules, into one folder.

Each task gives one file, named after what determines it and checked before it is trusted. So a task
is safe to run twice, a rerun does only what is missing, and a task may run anywhere.
"""

import hashlib
import json
import math
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, cast

from h5py import is_hdf5

from .. import __version__
from ..checks import listed
from ..design import Design
from ..designs.function import FunctionDesign
from ..designs.named import OptimalDesign
from ..designs.resolve import two_arm_designs
from ..errors import BanditError, BusyError, InputError, TooLargeError
from ..evaluation.cases import Cases, Pair, cases_of
from ..forward.endings import needs_cohorts
from ..model import Prior, Problem
from ..planning.api import solve
from ..runtime.files import PathLike, new_file
from ..runtime.identity import is_self_contained
from ..runtime.progress import Progress, shares_of, unwatched
from ..runtime.workers import Workers, thread_count
from ..schedule import Flags, Schedule, Stopping
from ..solver.cohorts.limits import require_listable
from ..store.header import fingerprint
from ..store.layouts import open_design
from .sampling import Sampling, sampling_of

MAX_CASES = 10_000
PATIENCE = 15  # seconds of waiting, before the user is told


@dataclass(frozen=True)
class Solve:
    problem: Problem
    path: Path
    force: bool  # discard a checkpoint that cannot be used

    def is_done(self) -> bool:
        with suppress(BanditError), open_design(self.path) as design:
            if design.fingerprint == fingerprint(self.problem, 64):
                design.verify()
                return True
        return False

    def is_present(self) -> bool:
        """Listing its folder makes NFS forget that the file was missing."""
        return self.path.name in os.listdir(self.path.parent) and self.path.exists()

    def run(self, threads: int) -> bytes:
        if self.is_present():
            if self.is_done():
                return b""
            with self.path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            self.path.rename(self.path.with_name(f"displaced-{digest[:16]}.h5"))
        solve(**vars(self.problem), out=self.path, force=self.force, threads=threads)
        return b""


def _in_words(stopping: Stopping) -> str:
    """As in `look=40,80 one-sided alpha=0.025 spending=pocock`. The tests' level has a column."""
    settings = vars(stopping) | {"alpha": stopping.alpha if stopping.spending else None}
    return " ".join(
        name.replace("_", "-") + ("" if x is True else "=" + ",".join(map(str, listed(x))))
        for name, x in settings.items()
        if x is not False and listed(x)
    )


@dataclass(frozen=True)
class Evaluate:
    label: str
    design: str  # with any file's whole path
    code: bytes | None  # of a user's rule, when the study was planned
    problem: Problem
    schedule: Schedule
    stopping: Stopping
    cases: Cases
    sampling: Sampling | None
    needs: Solve | None
    path: Path

    def __str__(self) -> str:
        (aC, bC), (aD, bD) = self.problem.priors
        where = f"priors {aC:g} {bC:g} and {aD:g} {bD:g}, drift {self.cases.drift:g}"
        if not self.schedule.immediate:
            where += f", {self.schedule}"
        return f"{self.label} at T = {self.problem.horizon}, {where}"

    def is_done(self) -> bool:
        if self.code is not None and not is_self_contained(self.code):
            return False  # whatever else it reads may have changed
        with suppress(OSError):
            lines = self.path.read_bytes()
            return lines.endswith(self._seal(lines[: -len(self._seal(b""))]))
        return False

    def run(self, threads: int) -> bytes:
        """Its rows, as lines of JSON."""
        problem = self.problem
        if self.needs and not self.needs.is_present():
            self.needs.run(threads)
        with Workers(threads) as workers, ExitStack() as stack:
            design = _design(self.design, problem.horizon, problem.prior_c, problem.prior_d, {})
            if _code(design) != self.code:
                raise BanditError("Its file has changed since the study began. Run it again.")
            if self.needs and isinstance(design, OptimalDesign):
                design = replace(design, solved=stack.enter_context(open_design(self.needs.path)))
                if design.base.fingerprint != fingerprint(problem, 64):
                    raise BanditError("Its design has changed since the study began. Run it again.")
            results = self._results(design.under(self.schedule, self.stopping), workers)
            return b"".join(json.dumps(result).encode() + b"\n" for result in results)

    def _results(self, design: Design, workers: Workers) -> Iterator[dict[str, Any]]:
        if self.sampling:
            return self.sampling.results(design, self.cases, workers)
        self.cases.require_room(design)
        return map(vars, self.cases.evaluate(design, workers, unwatched))

    def save(self, lines: bytes) -> bytes:
        with new_file(self.path, force=True) as file:
            file.writelines([lines, self._seal(lines)])
        return lines

    def _seal(self, lines: bytes) -> bytes:
        """A last line, which shows that the file is whole and is this case's."""
        digest = hashlib.sha256(self.path.name.encode() + lines).hexdigest()
        return json.dumps({"sha256": digest}).encode() + b"\n"

    @property
    def settings(self) -> dict[str, Any]:
        (aC, bC), (aD, bD) = self.problem.priors
        priors = {"prior_c_a": aC, "prior_c_b": bC, "prior_d_a": aD, "prior_d_b": bD}
        conduct = vars(self.schedule) | {"stopping": _in_words(self.stopping)}
        sampling = self.sampling._asdict() if self.sampling else {}
        return {"design": self.label, "horizon": self.problem.horizon} | priors | conduct | sampling

    def row(self, results: dict[str, Any]) -> dict[str, Any]:
        file = self.needs and f"designs/{self.needs.path.name}"
        return self.settings | results | self.settings | {"file": file}

    def rows(self) -> Iterator[dict[str, Any]]:
        return (self.row(json.loads(line)) for line in self.path.read_bytes().splitlines()[:-1])


Task = Solve | Evaluate
Outcome = bytes | str  # what a task returned, or why it failed
Runner = Callable[[Sequence[Task]], Iterator[tuple[Task, Outcome]]]


def _patiently(job: Callable[[], bytes]) -> Outcome:
    """Wait for any other run that is writing the same file."""
    due = time.monotonic() + PATIENCE
    while True:
        try:
            return job()
        except BusyError as error:
            if time.monotonic() >= due:
                due = math.inf
                print(f"{str(error).rpartition('. ')[0]}. Waiting for it.", file=sys.stderr)
            time.sleep(0.5)
        except (BanditError, OSError, MemoryError) as error:
            return str(error) or "There is not enough memory."


def attempt(task: Task, threads: int) -> Outcome:
    return _patiently(partial(task.run, threads))


class Study(NamedTuple):
    finished: list[Evaluate]
    failures: list[str]
    ran: int  # tasks; the others had been done already

    def rows(self) -> Iterator[dict[str, Any]]:
        """The fields of an `Evaluation` or a `Simulation`, with the settings and any file."""
        return (row for task in self.finished for row in task.rows())


def _code(design: Design) -> bytes | None:
    return design.function.source if isinstance(design, FunctionDesign) else None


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
    problem, label, code = design.problem, design.label, _code(design)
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


def _design(name: Any, horizon: int, prior_c: Any, prior_d: Any, flags: Flags) -> Design:
    if not isinstance(name, str) or name.endswith((".h5", ".hdf5")) or is_hdf5(name):
        raise InputError(f"A study takes named designs and FILE.py:NAME, not {name!r}.")
    return two_arm_designs(name, [horizon], prior_c, prior_d, ExitStack(), flags)[0]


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
    designs, horizons, drifts = listed(design), listed(horizon), listed(drift) or [0.0]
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
        made = cases.tested(_design(name, T, c, d, cast(Flags, stops | schedule)))
        _check(made, cases, sampling, local)
        task = _task(made, cases, sampling, Path(out).absolute(), force)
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
    cohort: int | Sequence[int] = (),
    delay: int | Sequence[int] = (),
    runs: int | None = None,
    seed: int | None = None,
    force: bool = False,
    scheduler: str | None = None,
    threads: int | None = None,
    progress: Progress = unwatched,
    **asked: Any,
) -> Study:
    """Evaluate every combination, keeping designs and results in the folder `out`.

    It takes `theta`, `null`, `grid`, `tests`, `unconditional`, `interval`, `level` and the stops as
    `evaluate` does. With `runs` and `seed`, the cases are simulated instead. With the address of a
    Dask `scheduler`, its workers do the work. A case that fails does not stop the others.
    `force` discards checkpoints that another version of `bb` left.
    """
    asked |= {"prior_c": prior_c, "prior_d": prior_d, "drift": drift}
    asked |= {"cohort": cohort, "delay": delay, "runs": runs, "seed": seed}
    cases = planned(design, horizon, out=out, force=force, local=scheduler is None, **asked)
    return carry_out(cases, out, scheduler, threads, progress)


def carry_out(
    cases: list[Evaluate],
    out: PathLike,
    scheduler: str | None,
    threads: int | None,
    progress: Progress,
) -> Study:
    count = thread_count(threads)
    with ExitStack() as stack:
        run: Runner = lambda tasks: ((task, attempt(task, count)) for task in tasks)  # noqa: E731
        if scheduler is not None:
            from .cluster import on_cluster

            run = stack.enter_context(on_cluster(scheduler, attempt))
        try:
            for name in "designs", "cases":
                Path(out, name).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot write in {out}: {error.strerror}.") from error
        return _run_missing(cases, run, progress)


def _work(task: Task) -> float:
    return float(task.problem.horizon**3.5)


def _failures(tasks: Sequence[Task], run: Runner, progress: Progress) -> dict[Path, str]:
    failed, done, total = {}, 0.0, sum(map(_work, tasks))
    for task, outcome in run(tasks):
        if isinstance(task, Evaluate) and isinstance(outcome, bytes):
            outcome = _patiently(partial(task.save, outcome))
        if isinstance(outcome, str):
            failed[task.path] = outcome
        progress((done := done + _work(task)) / total)
    return failed


def _run_missing(cases: list[Evaluate], run: Runner, progress: Progress) -> Study:
    solves = [x for x in dict.fromkeys(case.needs for case in cases) if x and not x.is_done()]
    missing = [case for case in cases if not case.is_done()]
    solving, evaluating = shares_of(progress, [sum(map(_work, x)) for x in (solves, missing)])
    unsolved = _failures(solves, run, solving)
    failed = {x.path: unsolved[x.needs.path] for x in cases if x.needs and x.needs.path in unsolved}
    failed |= _failures([case for case in missing if case.path not in failed], run, evaluating)
    failures = [f"{case}: {failed[case.path]}" for case in cases if case.path in failed]
    finished = [case for case in cases if case.path not in failed]
    return Study(finished, failures, len(solves) + len(missing))
