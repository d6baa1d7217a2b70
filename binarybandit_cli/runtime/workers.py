"""Threads for kernels that release the GIL."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from itertools import islice, pairwise
from typing import Self, TypeVar

import numpy as np

from ..arrays import Ints
from ..checks import whole
from .machine import THREAD_SPACE, address_space, available_cpus, share_one_heap
from .progress import Progress, unwatched

MAX_THREADS = 1024

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_count(threads: int | None) -> int:
    """As many as are asked for, if a quarter of the address space can hold them."""
    if threads is not None:
        threads = whole("The number of threads", threads, 1, MAX_THREADS)
    return int(min(threads or available_cpus(), max(address_space() / 4 / THREAD_SPACE, 1)))


class Workers:
    """A pool whose results come in order. The caller's thread stays free to take signals."""

    def __init__(self, threads: int | None = None) -> None:
        self.threads = thread_count(threads)
        share_one_heap()
        self._pool = ThreadPoolExecutor(self.threads)
        self._closing = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *details: object) -> None:
        self._closing.set()
        self._pool.shutdown(wait=error is None, cancel_futures=True)

    def map(
        self, task: Callable[[Item], Result], items: Sequence[Item], progress: Progress = unwatched
    ) -> Iterator[Result]:
        """Run only so far ahead of the consumer, so that few results wait in memory."""
        waiting = iter(items)
        pending: deque[Future[Result]] = deque()
        for done in range(len(items)):
            room = 3 * self.threads - 2 - len(pending)
            pending.extend(self._pool.submit(task, item) for item in islice(waiting, room))
            yield pending.popleft().result()
            progress((done + 1) / len(items))

    def run(
        self, task: Callable[[Item], None], items: Sequence[Item], progress: Progress = unwatched
    ) -> None:
        deque(self.map(task, items, progress), maxlen=0)

    def check(self) -> None:
        """End the calling task if nobody waits for it any more."""
        if self._closing.is_set():
            raise CancelledError


def runs_of(sizes: Ints, count: float) -> list[tuple[int, int]]:
    """About so many runs of items, with equal sizes in all."""
    ends = np.cumsum(sizes)
    edges = np.searchsorted(ends, np.linspace(0, ends[-1], int(min(count, len(sizes))) + 2)[1:]) + 1
    return list(pairwise([0, *np.unique(np.minimum(edges, len(sizes))).tolist()]))
