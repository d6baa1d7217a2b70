"""Tell a caller how much of a job is done."""

from collections.abc import Callable, Sequence
from itertools import accumulate, pairwise

Progress = Callable[[float], None]  # told the share of the work that is done


def unwatched(done: float) -> None:
    pass


def between(progress: Progress, start: float, end: float) -> Progress:
    """The progress of one stage of a job."""
    return lambda done: progress(start + (end - start) * done)


def shares_of(progress: Progress, work: Sequence[float]) -> list[Progress]:
    """The progress of each stage of a job, given their amounts of work."""
    edges = [done / (sum(work) or 1) for done in accumulate(work, initial=0)]
    return [between(progress, start, end) for start, end in pairwise(edges)]
