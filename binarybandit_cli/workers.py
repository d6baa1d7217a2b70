"""Threads for kernels that release the GIL."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Self, TypeVar

from .machine import available_cpus
from .model import whole

MAX_THREADS = 1024

Item = TypeVar("Item")
Result = TypeVar("Result")

Progress = Callable[[float], None]  # told the share of the work that is done


def thread_count(threads: int | None) -> int:
    if threads is None:
        return available_cpus()
    return whole("The number of threads", threads, 1, MAX_THREADS)


class Workers:
    """A pool whose results come in order. The caller's thread stays free to take signals."""

    def __init__(self, threads: int | None = None) -> None:
        self.threads = thread_count(threads)
        self._pool = ThreadPoolExecutor(self.threads)
        self._closing = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._closing.set()
        self._pool.shutdown(cancel_futures=True)

    def map(self, task: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Run only so far ahead of the consumer, so that few results wait in memory."""
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(self._pool.submit(task, item))
            if len(pending) >= 3 * self.threads - 2:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def run(self, task: Callable[[Item], None], items: Iterable[Item]) -> None:
        deque(self._pool.map(task, items), maxlen=0)

    def check(self) -> None:
        """End the calling task if nobody waits for it any more."""
        if self._closing.is_set():
            raise CancelledError
