"""What every solver provides. `run.SOLVERS` lists them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..model import AnyProblem, Solution, State
from ..runtime.progress import Progress
from ..runtime.workers import Workers

if TYPE_CHECKING:
    from ..store.writer import Writer

Arrays = Mapping[str, NDArray[Any]]

TIE_TOLERANCE = 1e-13  # relative to the size of the rewards
START_UP, FIRST_CHECKPOINT = 0.35, 60.0  # seconds


class Estimate(NamedTuple):
    seconds: float
    memory_bytes: int
    design_bytes: int
    checkpoint_bytes: int  # on the disk at once: the old checkpoint and the new
    fits: bool | None  # in the memory that is available; None if it is too close to tell


class Job(NamedTuple):
    """How a solve is run."""

    threads: int
    stored: bool = False
    checkpoint_every: float | None = None

    def checkpoint_bytes(self, seconds: float, layer_bytes: int, design_bytes: int) -> int:
        every = FIRST_CHECKPOINT if self.checkpoint_every is None else self.checkpoint_every
        return 2 * (layer_bytes + design_bytes) if self.stored and 2 * seconds > every else 0


class Solver(ABC):
    """A backward recursion: `set_up`, `begin` or `restore`, and `advance` until `top` < 0."""

    problem: AnyProblem
    precision: int = 64
    top: int  # the next layer to decide

    @staticmethod
    @abstractmethod
    def takes(problem: AnyProblem) -> bool: ...

    @abstractmethod
    def __init__(self, problem: Any, start: State | None, precision: int) -> None:
        """Refuse what cannot be solved, and do no work."""

    @abstractmethod
    def estimate(self, job: Job) -> Estimate:
        """The likely costs."""

    def forecast(self, job: Job) -> Estimate:
        """The costs to tell a user before `set_up`. They may err on the safe side."""
        return self.estimate(job)

    @abstractmethod
    def set_up(self, workers: Workers, progress: Progress) -> None:
        """Require memory and reserve it. Survey any finale, so that `problem` has its digest."""

    @abstractmethod
    def begin(self) -> None:
        """Start at the horizon, whatever a damaged checkpoint has left in the pages."""

    @abstractmethod
    def advance(self, stored: bool) -> Iterator[Any]:
        """Lower `top`. If stored, yield pieces for the writer, packed by the worker threads."""

    @abstractmethod
    def solution(self) -> Solution: ...

    @abstractmethod
    def writer(self, draft: BinaryIO) -> "Writer":
        """Import it here, so that a solve with no file never loads HDF5."""

    def snapshot(self) -> Arrays:
        """The state between two advances, apart from what the pages hold."""
        return {"top": np.array(self.top)}

    @abstractmethod
    def pages(self, saved: Arrays) -> list[NDArray[Any]]:
        """Views of the large arrays at a snapshot, which a checkpoint writes and reads in place."""

    def restore(self, saved: Arrays) -> None:
        self.top = int(saved["top"])
