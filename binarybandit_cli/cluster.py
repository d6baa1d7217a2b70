"""Run tasks on a Dask cluster: one at a time on each worker, with all of its threads and memory."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from .errors import BanditError, InputError
from .machine import available_cpus, memory_capped

try:
    import distributed
except ImportError as error:
    raise BanditError("--scheduler needs Dask. Install it: pip install distributed") from error

Attempt = Callable[[Any, int], str | None]

_ONE_AT_A_TIME = threading.Lock()


def _on_worker(attempt: Attempt, task: Any) -> str | None:
    worker = distributed.get_worker()
    with _ONE_AT_A_TIME, memory_capped(worker.memory_manager.memory_limit):
        return attempt(task, min(worker.state.nthreads, available_cpus()))


def _fault(future: Any) -> str | None:
    try:
        return future.result()  # type: ignore[no-any-return]
    except CancelledError:
        raise
    except Exception as error:  # such as a task that has killed several workers
        return f"{type(error).__name__}: {error}"


def _run(client: Any, attempt: Attempt, tasks: Sequence[Any]) -> Iterator[tuple[Any, str | None]]:
    """The largest tasks go first, and only as many at once as there are workers just then."""
    waiting = deque(sorted(tasks, key=lambda task: -task.problem.horizon))
    running: dict[Any, Any] = {}
    with suppress(CancelledError, OSError):
        while (waiting or running) and client.status == "running":
            while waiting and len(running) < max(len(client.nthreads()), 1):
                task = waiting.popleft()
                running[client.submit(partial(_on_worker, attempt, task), pure=False)] = task
            with suppress(TimeoutError):
                distributed.wait(list(running), timeout=1, return_when="FIRST_COMPLETED")
            for future in [future for future in running if future.done()]:
                yield running[future], _fault(future)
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
