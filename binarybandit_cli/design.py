"""The one type of a design: what gives each arm's chance, from what is seen and what is allocated.

`designs.resolve` makes one from a file, a name or a function. Kernels cannot call `chances`, so a
design also describes itself to them, as its `scoring`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from enum import Enum, auto
from typing import Any, NamedTuple, Self

from .arrays import Floats, Ints
from .model import AnyProblem
from .schedule import Schedule, Stopping

# Where kernels get the arms' scores.
SCORED = 0  # from a function in designs/rules.py
THOMPSON = 1  # P(best), computed
PHASED = 2  # from the run's past, so only in simulation
STORED = 3  # from the switch points in the file that is the design's `base`
ASKED = 4  # from Python, which calls the `chances` of its `base`
PLANNED = 5  # from no scores: each cohort has a plan
RISING, SAMPLED = 6, 7  # the simulator's short cuts for SCORED and THOMPSON

# How long scores are worth remembering.
CHEAP, BY_LAYER, FOR_EVER = range(3)


class Settings(NamedTuple):
    """The named rules' parameters. Each rule reads its own."""

    alpha: float = 0.0
    balls: float = 0.0
    delta: float = 0.0
    discount: float = 0.0
    gamma: float = 0.0
    m: float = 0.0
    power: float = 0.0
    size: float = 0.0
    wait: float = 0.0  # see `Design.waiting`


class Scoring(NamedTuple):
    """How kernels find a design's scores, and turn them into chances."""

    kind: int = ASKED
    code: int = 0  # of the function that scores
    settings: Settings = Settings()
    weights: bool = True  # pull in proportion to the scores, rather than the largest
    coupled: bool = False  # a score depends on the other arms
    counting: bool = False  # a score depends on the subjects allocated, beyond the first
    trying: bool = False  # an arm with no subject comes first
    rising: bool = False  # a score is dear, and only rises with t
    memory: int = CHEAP
    lookahead: int = 0  # the pulls that a score's scratch must hold
    burn_in: int = 0
    clip: float = 0.0  # the floor of every arm's chance
    control: float = 0.0  # and of the first arm's
    epsilon: float = 0.0  # the chance of choosing at random instead

    @property
    def floored(self) -> bool:
        return bool(self.clip or self.control)


class Split(Enum):
    """Ways to share the subjects that ignore outcomes, and whose tests have closed forms."""

    COINS = auto()
    EVEN = auto()


class Design(ABC):
    label: str  # as the user gave it
    problem: AnyProblem  # its horizon and priors, and whatever else it was solved for
    schedule, stopping = Schedule(), Stopping()  # how it is run

    @abstractmethod
    def chances(self, seen: Ints, allocated: Ints, recent: Ints | None = None) -> Floats:
        """By row and arm. A row of `seen` is a state, and of `allocated` each arm's subjects.

        A row of `recent` is the count on C in each of the last `self.recent` cohorts, ending with
        the subject's own so far. Cohorts before the first count 0.
        """

    @property
    def recent(self) -> int:
        """The cohorts whose counts on C it must be told."""
        return 0

    @property
    @abstractmethod
    def fingerprint(self) -> str:
        """The same for two designs exactly when they have the same definition."""

    @property
    def scoring(self) -> Scoring:
        return Scoring()

    @property
    def base(self) -> "Design":
        """The design before its burn-in and floors, if it is STORED or ASKED."""
        return self

    @contextmanager
    def ready(self, threads: int | None) -> Iterator[Self]:
        """This design, solved if it must be."""
        yield self

    def under(self, schedule: Schedule, stopping: Stopping) -> Self:
        """This design, run in another way."""
        stopping.check(self.problem.horizon, schedule)
        return self.but(schedule=schedule, stopping=stopping)

    def but(self, **changes: Any) -> Self:
        other = copy(self)
        vars(other).pop("scoring", None)
        vars(other).update(changes)
        return other

    # What a trial's analysis may rely on. Each is false unless it is known.

    @property
    def ignores_outcomes(self) -> bool:
        return self.problem.randomize == 0.5

    @property
    def only_tosses_for_ties(self) -> bool:
        return False

    @property
    def split(self) -> Split | None:
        return None

    def with_even_chances(self) -> Self:
        """A design that can make the same choices, with no chance so small that it rounds to 0."""
        return self

    # For a design that explores and then commits.

    @property
    def exploration(self) -> int:
        """The subjects whose outcomes it waits for."""
        return 0

    def waiting(self, subjects: int) -> Self:
        """This design, taking so many more subjects in turn before it commits."""
        return self

    def tuned(self, means: tuple[float, ...]) -> Self:
        """This design, with any `m=optimal` set for the true means."""
        return self
