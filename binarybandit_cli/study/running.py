"""Run those of a study's tasks that are not done, here or on a cluster."""

import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import BanditError, BusyError, InputError
from ..runtime.files import PathLike
from ..runtime.machine import require_disk
from ..runtime.progress import Progress, shares_of, unwatched
from ..runtime.workers import thread_count
from .tasks import Evaluate, Task

PATIENCE = 15  # seconds of waiting, before the user is told

Outcome = bytes | str  # what a task returned, or why it failed
Runner = Callable[[Sequence[Task], Progress], Iterator[tuple[Task, Outcome]]]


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


def attempt(task: Task, threads: int, progress: Progress = unwatched) -> Outcome:
    return _patiently(partial(task.run, threads, progress))


class Study(NamedTuple):
    finished: list[Evaluate]
    failures: list[str]
    ran: int  # tasks; the others had been done already

    def rows(self) -> Iterator[dict[str, Any]]:
        """The fields of an `Evaluation` or a `Simulation`, with the settings and any file."""
        return (row for task in self.finished for row in task.rows())


def make_folders(out: PathLike) -> None:
    try:
        for name in "designs", "cases":
            Path(out, name).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write in {out}: {error.strerror}.") from error


def carry_out(
    cases: list[Evaluate],
    out: PathLike,
    scheduler: str | None,
    threads: int | None,
    progress: Progress,
) -> Study:
    with ExitStack() as stack:
        run: Runner = partial(_here, thread_count(threads))
        if scheduler is not None:
            from .cluster import on_cluster

            on_workers = stack.enter_context(on_cluster(scheduler, attempt))
            run = lambda tasks, progress: on_workers(tasks)  # noqa: E731
        make_folders(out)
        return _run_missing(cases, Path(out), run, progress)


def _work(task: Task) -> float:
    return float(task.problem.horizon**3.5)


def _here(
    threads: int, tasks: Sequence[Task], progress: Progress
) -> Iterator[tuple[Task, Outcome]]:
    for task, stage in zip(tasks, shares_of(progress, [*map(_work, tasks)]), strict=True):
        yield task, attempt(task, threads, stage)


def _failures(tasks: Sequence[Task], run: Runner, progress: Progress) -> dict[Path, str]:
    failed, done, total = {}, 0.0, sum(map(_work, tasks))
    for task, outcome in run(tasks, progress):
        if isinstance(task, Evaluate) and isinstance(outcome, bytes):
            outcome = _patiently(partial(task.save, outcome))
        if isinstance(outcome, str):
            failed[task.path] = outcome
        progress((done := done + _work(task)) / total)
    return failed


def _run_missing(cases: list[Evaluate], out: Path, run: Runner, progress: Progress) -> Study:
    solves = [x for x in dict.fromkeys(case.needs for case in cases) if x and not x.is_done()]
    missing = [case for case in cases if not case.is_done()]
    size = sum(x.disk_bytes for x in solves) + sum(x.disk_bytes for x in missing)
    require_disk(out, size, "Free some space, make the study smaller, or write somewhere else.")
    solving, evaluating = shares_of(progress, [sum(map(_work, x)) for x in (solves, missing)])
    unsolved = _failures(solves, run, solving)
    failed = {x.path: unsolved[x.needs.path] for x in cases if x.needs and x.needs.path in unsolved}
    failed |= _failures([case for case in missing if case.path not in failed], run, evaluating)
    failures = [f"{case}: {failed[case.path]}" for case in cases if case.path in failed]
    finished = [case for case in cases if case.path not in failed]
    return Study(finished, failures, len(solves) + len(missing))
