"""Tell a caller how much of a job is done, and how long it will take."""

import time
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import accumulate, pairwise
from math import log

Progress = Callable[[float], None]  # told the share of the work that is done

STEEPEST = 1.5  # work done grows as at most this power of the time, since small layers are slow
TELLING = 0.01  # a share of the work, from which one report shows the pace
TICK = 0.01  # seconds, within which one report is enough

_listener: ContextVar[Callable[[float], None] | None] = ContextVar("listener", default=None)


def unwatched(done: float) -> None:
    pass


def between(progress: Progress, start: float, end: float) -> Progress:
    """The progress of one stage of a job."""
    return lambda done: progress(start + (end - start) * done)


def shares_of(progress: Progress, work: Sequence[float]) -> list[Progress]:
    """The progress of each stage of a job, given their amounts of work."""
    edges = [done / (sum(work) or 1) for done in accumulate(work, initial=0)]
    return [between(progress, start, end) for start, end in pairwise(edges)]


@contextmanager
def listening(listener: Callable[[float], None]) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def foretell(seconds: float) -> None:
    """Tell any listener of work to come that will report no progress."""
    if listener := _listener.get():
        listener(seconds)


class Pace:
    """Projects a job's time from its reports of progress."""

    def __init__(
        self, clock: Callable[[], float] = time.monotonic, steepest: float = STEEPEST
    ) -> None:
        self.clock, self.steepest, self.began = clock, steepest, clock()
        self.reports: list[tuple[float, float]] = []  # the seconds elapsed, and the share done

    @property
    def elapsed(self) -> float:
        return self.clock() - self.began

    def note(self, done: float) -> None:
        latest, most = self.reports[-1] if self.reports else (-TICK, 0.0)
        if done > most and self.elapsed >= latest + TICK:
            self.reports.append((self.elapsed, done))

    @property
    def _evidence(self) -> list[tuple[float, float]]:
        """The first report is the best origin: start-up comes before it, as may a checkpoint."""
        telling = len(self.reports) == 1 and self.reports[0][1] > TELLING
        return [(0.0, 0.0)] * (telling or not self.reports) + self.reports

    @property
    def watched(self) -> float:
        """The seconds on which the projection rests."""
        return self._evidence[-1][0] - self._evidence[0][0]

    @property
    def projected(self) -> float:
        """The whole job's seconds, if its work grows as a power of the time. 0 if unknown."""
        reports, power = self._evidence, 1.0
        (start, first), (now, done) = reports[0], reports[-1]
        if now == start:
            return 0.0
        then, part = reports[bisect(reports, (start + (now - start) / 4, 1.0))]
        if now - start > 2 * (then - start):
            power = log((done - first) / (part - first)) / log((now - start) / (then - start))
        growth = ((1 - first) / (done - first)) ** (1 / min(max(power, 1), self.steepest))
        return float(start + (now - start) * growth)
