"""Forecast a job by starting it. Its pace gives the time, and its checks on memory the size."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from .clock import Clock
from .machine import PROCESS, NoRoomError, demands_noted, fits
from .progress import STEEPEST, Pace, Progress


class Forecast(NamedTuple):
    seconds: float | None  # None if the job does not fit
    memory_bytes: int
    fits: bool | None  # in the memory that is available; None if it is too close to tell


class _EnoughError(Exception):
    pass


def pilot(job: Callable[[Progress], object], patience: float, steepest: float = STEEPEST) -> float:
    """A job's seconds on this machine, apart from compiling. It is run for about `patience`."""
    pace = Pace(clock := Clock(), steepest)

    def watch(done: float) -> None:
        pace.note(done)
        if pace.watched > patience:
            raise _EnoughError

    with clock.running(), suppress(_EnoughError):
        job(watch)
        return pace.elapsed
    return pace.projected


def forecast_of(parts: Iterable[float]) -> Forecast:
    """`parts` finds the seconds of each part of a job as it goes, and checks its memory."""
    with demands_noted() as sizes:
        try:
            seconds = sum(parts)
        except NoRoomError as error:
            return Forecast(None, int(error.size), False)
    memory = int(max([PROCESS, *sizes]))
    return Forecast(seconds, memory, fits(memory))
