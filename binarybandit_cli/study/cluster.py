"""Run tasks on a Dask cluster: one at a time on each worker, with all of its threads and memory."""

import pickle
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from ..errors import BanditError, InputError
from ..runtime.machine import available_cpus, memory_capped
from .running import PATIENCE, Outcome

try:
    import dask.config
    import distributed
except ImportError as error:
    raise BanditError("--scheduler needs Dask. Install it: pip install distributed") from error

Attempt = Callable[[Any, int], Outcome]

_ONE_AT_A_TIME = threading.Lock()


def _on_worker(attempt: Attempt, task: Any) -> Outcome:
    worker = distributed.get_worker()
    fatal = dask.config.get("distributed.worker.memory.terminate") or 1  # Dask kills it there
    with _ONE_AT_A_TIME, memory_capped(int(fatal * (worker.memory_manager.memory_limit or 0))):
        return attempt(task, min(worker.state.nthreads, available_cpus()))


def _submit(client: Any, attempt: Attempt, task: Any, worker: str | None) -> Any:
    """The scheduler unpickles what it is sent. Bytes and a lambda need no `bb` there."""
    job = pickle.dumps(partial(_on_worker, attempt, task))
    where = {"workers": [worker], "allow_other_workers": True} if worker else {}
    return client.submit(lambda job: pickle.loads(job)(), job, pure=False, **where)


def _outcome(future: Any) -> Outcome:
    try:
        return future.result()  # type: ignore[no-any-return]
    except CancelledError:
        raise
    except Exception as error:  # such as a task that has killed several workers
        return f"{type(error).__name__}: {error}"


def _run(client: Any, attempt: Attempt, tasks: Sequence[Any]) -> Iterator[tuple[Any, Outcome]]:
    """The largest tasks go first, each to a free worker, and only as many as there are workers.

    Dask itself would take a worker with a spare thread for a free one.
    """
    waiting = deque(sorted(tasks, key=lambda task: -task.problem.horizon))
    running: dict[Any, tuple[Any, str | None]] = {}
    due = time.monotonic() + PATIENCE
    with suppress(CancelledError, OSError):
        while (waiting or running) and client.status == "running":
            if loads := client.processing():
                due = time.monotonic() + PATIENCE
            elif time.monotonic() >= due:  # once for each long spell without workers
                due, address = float("inf"), client.scheduler.address
                print(f"Waiting for workers: the scheduler at {address} has none.", file=sys.stderr)
            chosen = {worker for _, worker in running.values()}
            free = (worker for worker, load in loads.items() if not load and worker not in chosen)
            while waiting and len(running) < max(len(loads), 1):
                task, worker = waiting.popleft(), next(free, None)
                running[_submit(client, attempt, task, worker)] = task, worker
            with suppress(TimeoutError):
                distributed.wait(list(running), timeout=1, return_when="FIRST_COMPLETED")
            for future in [future for future in running if future.done()]:
                yield running[future][0], _outcome(future)
                del running[future]
    if waiting or running:
        raise BanditError("The scheduler has gone. Run the study again to finish it.")


@contextmanager
def on_cluster(address: str, attempt: Attempt) -> Iterator[Callable[[Sequence[Any]], Any]]:
    try:
        client = distributed.Client(address, set_as_default=True)
    except ValueError as error:
        raise InputError(f"'{address}' is not an address such as tcp://HOST:8786.") from error
    except OSError as error:
        raise BanditError(f"No Dask scheduler answers at {address}. Is it running?") from error
    with client:
        yield partial(_run, client, attempt)
