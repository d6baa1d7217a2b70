"""How large a schedule can be and still be worked exactly."""

from math import log10

from ...errors import TooLargeError
from ...runtime.machine import NoRoomError, granted, memory_for_job, size_text
from ...schedule import Schedule
from ...store.cohorts.shape import MAX_SIZE

MAX_HISTORIES = 2**24

WAYS_OUT = "Use a larger cohort, a shorter delay or a lower horizon, or use bb simulate."


class _NoRoomToBeExactError(NoRoomError, TooLargeError):
    pass


def require_listable(schedule: Schedule, horizon: int) -> None:
    """Refuse a schedule whose situations are far too many, before they are counted."""
    size, unseen = min(schedule.cohort, horizon), min(schedule.unseen, schedule.count(horizon))
    if size > MAX_SIZE:
        raise TooLargeError(
            f"Exact work takes cohorts of up to {MAX_SIZE}, not {size:,}. "
            "Use a smaller cohort, or use bb simulate."
        )
    if (digits := unseen * log10(size + 1)) > log10(MAX_HISTORIES):
        raise TooLargeError(
            f"{schedule} is too large to be exact. Its {unseen:,} unseen cohorts multiply "
            f"memory and time by about 1e{digits:.0f}, and the limit is {MAX_HISTORIES:,}. "
            f"{WAYS_OUT}"
        )


def require_fit(schedule: Schedule, horizon: int, size: float, reserved: float = 0) -> None:
    if not granted(size, reserved):
        raise _NoRoomToBeExactError(
            f"{schedule} at T = {horizon} is too large to be exact. It needs about "
            f"{size_text(size)} of memory, and {size_text(memory_for_job())} is available. "
            f"{WAYS_OUT}",
            size,
        )
